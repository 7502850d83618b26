"""The page that keeps components in step with a view."""

import asyncio
import threading
from types import SimpleNamespace

import holoviews as hv
import panel as pn
import pytest
from bokeh.document import Document
from panel.io import document

from fairlab import InputError
from fairlab.plots.style import frame
from fairlab.ui.parts import column, plot
from fairlab.ui.state import State, from_frame
from fairlab.ui.view import Page, cached, fold, result
from fairlab.ui.widgets import Grid, button, entry, select
from tests.ui.driving import Desk, before_jobs_end


@pytest.fixture
def state(german):
    return State(**from_frame(*german))


def test_a_control_stays_while_its_neighbours_come_and_go_and_shows_the_state_after_a_refusal(state):
    def refuse(value):
        raise InputError(f"Not <b>{value}</b>.")

    def view(state):
        if state.view_state.get("more"):
            yield "A sentence", select("Other", "ab", *state.choice("other"))
        yield entry("Name", "kept", refuse), button("More", lambda: state.remember(more=True))

    desk = Desk(Page(state, view))
    field = desk["Name"]
    field.value = "new"
    assert (field.value, desk.text) == ("kept", "Not <b>new</b>.")
    desk.click("More")
    assert (desk["Name"], desk["Other"].value, desk.text) == (field, "a", "A sentence")
    assert "other" not in state.view_state


def test_a_list_with_nothing_on_offer_yet_is_drawn_without_choosing_anything(state):
    desk = Desk(Page(state, lambda state: select("Group", [], *state.choice("group"))))
    desk.layout.get_root(Document())
    assert (desk.text, state.view_state) == ("", {})


def test_a_slow_part_is_described_once_and_a_fold_only_when_open(state):
    calls = []

    def slow(_, number):
        calls.append(number)
        raise InputError(f"No {number}.")

    desk = Desk(Page(state, lambda state: ["Still here.", fold("More", cached(slow, state.view_state.get("n")))]))
    state.remember(n=1)
    desk.click("More")
    state.remember(other=1)
    state.remember(n=2)
    assert (calls, desk.text) == ([1, 2], "Still here. No 2.")


def test_the_tables_own_words_get_no_tooltip(state, german):
    desk = Desk(Page(state, lambda _: "support and confidence"))
    assert desk.markup.count("<abbr") == 2
    state.load(lambda: from_frame(german[0].rename(columns={"job": "family support"}), german[1]))
    assert (desk.markup.count("<abbr"), ">confidence</abbr>" in desk.markup) == (1, True)


def test_ticks_stay_on_their_rows_through_searches(state, german):
    grid = Grid(german[0][["purpose"]].astype(str), search="find", ticks="ticked")
    desk = Desk(Page(state, grid))
    table, business = desk.one(pn.widgets.Tabulator), german[0].index[german[0]["purpose"] == "business"]
    table.selection = [0]
    desk.search.value = "business"
    table.selection = [1]
    desk.search.value = ""
    assert state.view_state["ticked"] == table.selection == [0, business[1]]


def test_a_drawn_plot_can_be_replaced_and_resized(state):
    def view(state):
        height = state.view_state.get("height", 200)
        return plot(hv.Curve([1, height]).opts(**frame()), height)

    page = Page(state, view).__panel__().get_root(Document())
    state.remember(height=260)
    figure = page.children[1].children[0]
    assert (figure.height, list(figure.renderers[0].data_source.data["y"])) == (260, [1, 260])


def test_a_plot_that_cannot_be_rendered_leaves_the_rest_of_the_page_working(state):
    def fail(*_):
        raise InputError("No such plot.")

    desk = Desk(Page(state, lambda _: ["Still here.", fold("More", lambda _: column(plot(hv.DynamicMap(fail), 200)))]))
    desk.layout.get_root(Document())
    desk.click("More")
    assert desk.text == "Still here. No such plot."


def test_progress_shows_at_once_only_without_a_result_and_a_result_is_dimmed_while_it_is_not_current(state):
    gate = threading.Event()

    def work(number):
        return gate.wait(30) and number

    def shown(_, number):
        return f"Result {number}."

    def view(state):
        return result(state.job("Working", work, state.view_state.get("number", 1)), shown)

    async def until(text, opacity):
        while (desk.text, desk.layout[1][0][1].styles["opacity"]) != (text, opacity):
            await asyncio.sleep(0.01)

    async def scenario():
        nonlocal desk
        desk = Desk(Page(state, view))
        assert desk.text == "Working…"
        gate.set()
        await until("Result 1.", "1")
        gate.clear()
        state.remember(number=2)
        assert desk.text == "Result 1."
        await until("Working… Result 1.", "0.45")
        desk.click("Cancel")
        await until("Cancelled. The result below is outdated. Result 1.", "0.45")
        gate.set()
        desk.click("Update")
        await until("Result 2.", "1")
        gate.clear()
        state.load(lambda: gate.wait(30) and {})
        await until("Result 2.", "0.45")
        gate.set()
        await until("Result 2.", "1")

    desk = None
    asyncio.run(asyncio.wait_for(scenario(), 60))


def test_a_result_that_was_outdated_while_hidden_is_not_drawn_again(state):
    desk = Desk(Page(state, fold("More", result(state.jobs["rates"], lambda _, rates: f"{len(rates)} lines"), True)))
    assert desk.text == "2 lines"
    desk.click("More")
    state.setting("audit_settings", "within")[1](("telephone",))

    def reopen():
        desk.click("More")
        return desk.text

    assert before_jobs_end(reopen) == "Counting…"


def test_an_update_that_is_queued_while_another_is_being_written_is_sent(monkeypatch):
    class Connection:
        _socket, protocol = None, SimpleNamespace(create=lambda _, events: events)

    async def scenario():
        written = asyncio.get_running_loop().create_future()
        monkeypatch.setattr(document, "dispatch_django", lambda _, msg: sent.append(msg) or [written])
        document.schedule_write_events(page, [connection], "first")
        await asyncio.sleep(0.01)
        written.set_result(None)
        document.schedule_write_events(page, [connection], "last")
        await asyncio.sleep(0.05)

    page, connection, sent = Document(), Connection(), []
    asyncio.run(scenario())
    assert sent == ["first", "last"]
