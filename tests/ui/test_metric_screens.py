"""The Pairs, Metric and Distances screens, without a browser."""

import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import panel as pn
import pyarrow as pa
import pytest

from fairlab import Pairs, Spec
from fairlab.analysis.settings import Source
from fairlab.data.dataset import prepare
from fairlab.metrics.registry import MetricSettings
from fairlab.ui import DistancesScreen, MetricScreen, PairsScreen
from fairlab.ui.screens.labelling import Deck, rows_html
from fairlab.ui.screens.metric_choice import BarSliders
from fairlab.ui.state import from_file, from_frame


@pytest.fixture(scope="module")
def staff():
    rng, n = np.random.default_rng(0), 200
    sex = rng.choice(["F", "M"], n)
    table = pd.DataFrame(
        {
            "badge": rng.permutation(n),
            "sex": sex,
            "height": (rng.normal(165, 6, n) + 12 * (sex == "M")).round(),
            "years": np.where(rng.random(n) < 0.2, np.nan, rng.integers(0, 30, n)),
            "job": rng.choice(["clerk", "cook"], n),
            "hired": rng.integers(0, 2, n),
        }
    )
    return table, Spec("hired", 1, ["sex"], ignore=["badge"])


class Page:
    """A screen, driven through its widgets."""

    def __init__(self, screen):
        self.screen, self.state, self.layout = screen, screen._state, screen.__panel__()

    def find(self, kind, label=""):
        return next(part for part in self.layout.select(kind) if not label or part.label.startswith(label))

    def tab(self, title):
        tabs = self.find(pn.Tabs)
        tabs.active = tabs._names.index(title)

    def click(self, label):
        self.find(pn.widgets.Button, label).clicks += 1

    def choose(self, label, value):
        self.find(pn.widgets.Widget, label).value = value

    def press(self, key):
        """Returns the card that the key was for."""
        deck = self.find(Deck)
        queue, past = ([card["id"] for card in deck.hand[part]] for part in ("queue", "past"))
        card, following = (past[-1], past[-1]) if key == "u" else queue[:2]
        deck.moves = json.dumps([[deck.hand["heard"] + 1, key, card, following]])
        return self.screen._open_children[0]._cards[card]

    @property
    def text(self):
        shown = " ".join(pane.object for pane in self.layout.select(pn.pane.HTML) if pane.visible)
        return re.sub("</?abbr[^>]*>", "", shown)


@pytest.fixture
def pairs(staff):
    return Page(PairsScreen(*staff))


def test_moves_that_come_together_or_twice_count_once(pairs):
    deck = pairs.find(Deck)
    first, second, third = (card["id"] for card in deck.hand["queue"][:3])
    moves = [[1, "y", first, second], [2, "u", first, first], [3, "n", first, second], [4, "y", second, third]]
    for sent in (moves[:1], moves[:3], moves):
        deck.moves = json.dumps(sent)
    assert [pair.comparable for pair in pairs.screen.pairs] == [False, True]
    assert [card["id"] for card in deck.hand["past"]] == [first, second]
    assert deck.hand["queue"][0]["id"] == third


@pytest.mark.parametrize("key", ["s", "y"])
def test_an_undo_leaves_a_pair_that_was_imported_since(pairs, key):
    card = pairs.press(key)
    pairs.state.pairs = imported = pairs.state.pairs.add(card.a, card.b, True, origin="imported")
    pairs.press("u")
    assert pairs.screen.pairs == imported


def test_suggestions_outlast_many_skips(pairs):
    deck, skipped = pairs.find(Deck), []
    for _ in range(4):
        cards = [card["id"] for card in deck.hand["queue"]]
        deck.moves = json.dumps([[len(skipped) + turn, "s", card, None] for turn, card in enumerate(cards, 1)])
        skipped += cards
    assert len(set(skipped)) == len(skipped) > 150
    assert deck.hand["queue"]


def test_the_taught_metric_is_used_only_once_adopted(pairs):
    pairs.press("y")
    pairs.find(BarSliders).held = json.dumps([0, [[0, 3]]])
    assert pairs.screen.metric.name == "protected_euclidean"
    pairs.click("Use Weighted everywhere")
    assert pairs.screen.metric.weights.table.set_index("column").at["height", "weight"] == 3
    assert len(pairs.screen.metric.pairs) == 1
    assert not pairs.find(pn.widgets.Button, "Use Weighted").visible


def test_pairs_are_put_back_on_their_own_people_after_a_change_of_id(pairs, staff):
    pairs.state.pairs = Pairs([(3, 4, True)])
    pairs.tab("All pairs")
    pairs.click("Remove all")
    pairs.state.change_spec(id="badge", ignore=[])
    pairs.click("Put back 1 pair")
    assert [(pair.a, pair.b) for pair in pairs.screen.pairs] == [tuple(staff[0]["badge"][[3, 4]])]


def test_options_and_scaling_survive_a_switch_of_metric(staff):
    page = Page(MetricScreen(*staff))
    for label, value in [("Metric", "subspace"), ("Proxies", ["height"]), ("Metric", "mahalanobis")]:
        page.choose(label, value)
    assert page.state.metric_settings.scaling == "standard"
    page.choose("Compare numbers", "rank")
    page.choose("Metric", "subspace")
    assert page.state.metric_settings == MetricSettings("subspace", {"stand_ins": ["height"], "scaling": "rank"})


def test_the_typed_person_stays_and_has_a_counterpart_under_transport(staff):
    table, spec = staff
    page, person = Page(MetricScreen(table, spec)), table.index[table["years"].isna() & (table["sex"] == "F")][0]
    page.tab("People")
    page.choose("Person", str(person))
    page.state.change_spec(ignore=["badge", "job"])
    page.choose("Metric", "transport")
    assert f"Nearest to row {person}:" in page.text
    (height,) = page.screen.metric.counterparts(table.loc[[person]], {"sex": "M"})["height"]
    assert f">{height:g}<" in page.screen._open_children[-1]._counterparts.object
    assert "legitimate differences" in page.text
    assert "nan" not in page.text.lower().replace("<", " ").replace(">", " ").split()


def test_the_evidence_describes_the_chosen_metric(staff):
    page = Page(MetricScreen(*staff))
    page.tab("Evidence")
    page.choose("Metric", "euclidean")
    assert "Under Euclidean, a linear probe finds sex at AUC 1.00" in page.text


def test_marking_a_tapped_cell_keeps_the_order_and_shows_no_outcome(staff, by_job):
    page = Page(DistancesScreen(*staff, pairs=by_job))
    page.choose("Metric", "explore")
    maps = page.screen._maps
    before, shown = maps.drawn, maps._shown.copy()
    maps._tap(0.805, -0.105)
    ids = before.groups.index[shown[[10, 80]]].tolist()
    assert f"row {ids[0]} and row {ids[1]}" in page.text
    assert "hired" not in maps._people.object
    page.click("Mark comparable")
    last = list(page.screen.pairs)[-1]
    assert [last.a, last.b] == ids == maps._tapped
    assert maps.drawn.fair.lengths[*shown[[10, 80]]] < before.fair.lengths[*shown[[10, 80]]]
    assert (maps._shown == shown).all()
    assert maps._ring.data == (10, 80, 100)


@pytest.fixture
def by_job(staff):
    jobs = staff[0]["job"]
    return Pairs((a, a + 1, jobs[a] == jobs[a + 1]) for a in range(0, 40, 2))


@pytest.mark.parametrize("kind", [PairsScreen, MetricScreen, DistancesScreen])
@pytest.mark.parametrize(("rows", "protected"), [(4, ["sex"]), (60, [])])
def test_a_table_with_little_to_show_fails_nowhere(staff, kind, rows, protected, caplog):
    page = Page(kind(staff[0].head(rows), replace(staff[1], protected=protected)))
    for tabs in page.layout.select(pn.Tabs):
        for place in range(len(tabs)):
            tabs.active = place
    assert "Unexpected failure" not in caplog.text
    assert "hardly" not in page.text


def test_the_distances_headline_follows_new_data_before_the_slow_maps_are_drawn(staff):
    screen = DistancesScreen(*staff)
    screen.__panel__()
    shown = []
    screen._maps.param.watch(lambda _: shown.append(screen._lead.object), "drawn")
    screen._state.dataset = prepare(staff[0], replace(staff[1], protected=["job"]))
    assert shown
    assert all("job" in headline for headline in shown)


def test_a_metric_that_changes_nothing_says_so_in_place_of_the_third_map(staff):
    page = Page(DistancesScreen(*staff))
    maps = page.screen._maps
    assert (maps._panes[2].visible, maps._unchanged.visible) == (True, False)
    page.choose("Metric", "euclidean")
    assert (maps._panes[2].visible, maps._unchanged.visible) == (False, True)


def test_people_are_shown_with_labels_and_without_the_noise_of_short_floats(staff):
    table = staff[0].assign(height=np.float32(0.266) * (1 + staff[0].index % 2)).astype({"height": float})
    spec = replace(staff[1], labels={"height": "debt ratio"}, value_labels={"job": {"cook": "chef", "clerk": "aide"}})
    shown = rows_html(Page(PairsScreen(table, spec)).state, [0, 1])
    assert all(text in shown for text in (">debt ratio<", ">0.266<", ">0.532<"))
    assert not re.search("cook|clerk", shown)


def test_people_whose_vectors_differ_do_not_differ_in_nothing(staff):
    table = staff[0][["sex", "hired"]].assign(
        sex=["F", "F", "M", "M"] * 50, cv=list(np.arange(800.0).reshape(200, 4) % 7)
    )
    assert "<td>cv</td>" in re.sub(
        ' class="[^"]*"', "", rows_html(Page(PairsScreen(table, Spec("hired", 1, ["sex"]))).state, [0, 1])
    )


def test_searches_and_look_ups_end_with_their_table(staff):
    people, pairs = Page(MetricScreen(*staff)), Page(PairsScreen(*staff))
    people.tab("People")
    people.choose("Person", "7")
    pairs.tab("Add more")
    (search := pairs.screen._open_children[0]._grid._search).value = "cook"
    for page in (people, pairs):
        page.state.load(partial(from_frame, staff[0][::-1], staff[1], Source(name="another table")))
    assert search.value == ""
    assert people.find(pn.widgets.TextInput, "Person").value != "7"


def test_a_person_who_is_not_in_use_goes_by_their_line(staff):
    page = Page(PairsScreen(*staff))
    page.state.load(partial(from_file, "staff.csv", staff[0].drop(columns="badge").to_csv(index=False).encode()))
    cook, clerk = (int(staff[0].index[staff[0]["job"] == job][0]) for job in ("cook", "clerk"))
    page.state.change_spec(only={"job": ["clerk"]})
    page.state.pairs = Pairs([(cook, clerk, True)])
    page.tab("All pairs")
    listed = page.screen._open_children[0]._grid._rows
    assert listed.iloc[0, :2].tolist() == [f"line {cook + 2}, not in use", str(clerk + 2)]
    assert f"({cook}" not in page.text


def test_the_listed_distances_are_dimmed_while_the_metric_is_fitted_again(pairs, by_job):
    pairs.state.pairs = by_job
    pairs.tab("All pairs")
    table, fit = pairs.screen._open_children[0]._table, pairs.screen._learner.fit
    assert table.styles["opacity"] == "1"
    fit.status = "running"
    assert float(table.styles["opacity"]) < 0.5


def test_a_table_of_counts_is_drawn_and_counted_as_people():
    cells = {"sex": list("FM") * 4, "job": list("aabb") * 2, "hired": [1] * 4 + [0] * 4, "n": [30, 50, 70, 20] * 2}
    page = Page(MetricScreen(pd.DataFrame(cells), Spec("hired", 1, ["sex"], count="n")))
    view = page.screen._open_children[-1]
    assert len(view._picture.object) == 340
    view._select(pd.DataFrame({"x": [0, 0, 5], "y": 0}, [0, 0, 1]), (-1, -1, 1, 1))
    assert "30 people in the box" in page.text


def test_a_screen_takes_an_arrow_table(staff):
    assert PairsScreen(pa.Table.from_pandas(staff[0]), staff[1]).table.equals(staff[0])
