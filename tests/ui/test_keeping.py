from functools import partial

import pytest

import fairlab
from fairlab.rules.settings import Thresholds
from fairlab.ui.keeping import Keeper
from fairlab.ui.shelf import Shelf
from fairlab.ui.state import State, from_example, from_frame


class Clock:
    now = 0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(german):
    return State(**from_frame(*german))


def test_work_expires_unless_its_page_is_open(clock):
    shelf = Shelf(1_000, 100, clock)
    for page in "ab":
        shelf.put("ada", page, {"x": b"1"}, whole=True)
    clock.now = 600
    assert shelf.put("ada", "a", {})
    clock.now = 1_100
    assert (shelf.copy("ada", "a", "c"), shelf.copy("ada", "b", "d")) == ({"x": b"1"}, None)
    assert not shelf.put("ada", "b", {"y": b"2"})  # half of the work would pass for all of it


def test_the_budget_drops_the_oldest_idle_work_and_never_an_open_page(clock):
    shelf = Shelf(10_000, 100, clock)
    for owner in ("ada", "bo"):
        assert shelf.put(owner, "a", {"x": bytes(40)}, owner, whole=True)
    assert shelf.copy("bo", "a", "b")  # costs nothing
    assert not shelf.put("cy", "a", {"x": bytes(40)}, "cy", whole=True)
    clock.now = 1_000
    assert not shelf.put("cy", "a", {"x": bytes(101)}, "cy", whole=True)
    assert shelf.put("cy", "a", {"x": bytes(40)}, "cy", whole=True)
    assert [shelf.latest(owner) for owner in ("ada", "bo", "cy")] == [None, ("b", "bo"), ("a", "cy")]


def test_a_page_resumes_with_everything_for_its_owner_alone(start):
    shelf = Shelf(1_000, 10**7)
    first = Keeper(shelf, "ada", "", start)
    state = first.state
    state.load(partial(from_example, "loans", rows=300))
    state.change_spec(protected=["sex"])
    state.param.update(pairs=fairlab.Pairs([(1, 2, True)]), thresholds=Thresholds(max_dci=0.3), tabs={(): "Rules"})
    again = Keeper(shelf, "ada", first.page, start).state
    assert again.dataset.frame.equals(state.dataset.frame)
    assert (again.dataset.spec, again.choices, again.tabs) == (state.dataset.spec, state.choices, state.tabs)
    assert (len(again.previous["dataset"]), again.unsaved_labels) == (1_000, 1)

    stranger = Keeper(shelf, "bo", first.page, start)
    assert (stranger.missing, stranger.earlier, stranger.state.dataset) == (True, None, start.dataset)
    first.forget()
    state.pairs = fairlab.Pairs()
    assert not first.kept
    assert Keeper(shelf, "ada", first.page, start).missing


def test_a_page_learns_when_its_table_does_not_fit_and_when_a_smaller_one_does(start):
    keeper = Keeper(Shelf(1_000, 50_000), "ada", "", start)
    keeper.state.load(partial(from_example, "loans", rows=5_000))
    assert not keeper.kept
    for _ in range(2):  # the previous table is kept too
        keeper.state.load(partial(from_example, "loans", rows=200))
    assert keeper.kept


def test_no_visitor_keeps_a_copy_of_the_starting_table(adult):
    start, shelf = State(**from_frame(*adult)), Shelf(1_000, 100_000)
    keeper = Keeper(shelf, "ada", "", start)
    keeper.state.change_spec(protected=["race"])
    keeper.state.load(partial(from_example, "loans", rows=100))
    assert keeper.kept
    assert Keeper(shelf, "ada", keeper.page, start).state.previous["dataset"].table is start.dataset.table
