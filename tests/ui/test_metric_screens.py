"""The Pairs, Metric and Distances screens, without a browser."""

import json
import re
from dataclasses import replace
from functools import partial

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import pyarrow as pa
import pytest

from fairlab import Pairs, Spec
from fairlab.analysis.settings import Source
from fairlab.metrics.registry import MetricSettings, metric_title
from fairlab.ui import DistancesScreen, MetricScreen, PairsScreen
from fairlab.ui.screens.labelling import Deck, Lesson, each_html
from fairlab.ui.screens.metric_choice import BarSliders
from fairlab.ui.state import from_file, from_frame
from tests.ui.driving import Desk, before_jobs_end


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


def press(page, key):
    """Returns the card that the key was for."""
    deck = page.one(Deck)
    queue, past = ([card["id"] for card in deck.hand[part]] for part in ("queue", "past"))
    card, following = (past[-1], past[-1]) if key == "u" else queue[:2]
    deck.moves = json.dumps([[deck.hand["heard"] + 1, key, card, following]])
    return Lesson.of(page.state).cards[card]


def gesture(plot, kind, **values):
    """Tell a plot of a tap or a drag, as the browser would."""
    layers = hv.renderer("bokeh").get_plot(plot).traverse()
    streams = (stream for layer in layers for callback in layer.callbacks for stream in callback.streams)
    next(stream for stream in streams if type(stream) is kind).event(**values)


@pytest.fixture
def pairs(staff):
    return Desk(PairsScreen(*staff))


def test_moves_that_come_together_or_twice_count_once(pairs):
    deck = pairs.one(Deck)
    first, second, third = (card["id"] for card in deck.hand["queue"][:3])
    moves = [[1, "y", first, second], [2, "u", first, first], [3, "n", first, second], [4, "y", second, third]]
    for sent in (moves[:1], moves[:3], moves):
        deck.moves = json.dumps(sent)
    assert [pair.comparable for pair in pairs.screen.pairs] == [False, True]
    assert [card["id"] for card in deck.hand["past"]] == [first, second]
    assert deck.hand["queue"][0]["id"] == third


@pytest.mark.parametrize("key", ["s", "y"])
def test_an_undo_leaves_a_pair_that_was_imported_since(pairs, key):
    card = press(pairs, key)
    pairs.state.pairs = imported = pairs.state.pairs.add(card.a, card.b, True, origin="imported")
    press(pairs, "u")
    assert pairs.screen.pairs == imported


def test_suggestions_outlast_many_skips(pairs):
    deck, skipped = pairs.one(Deck), []
    for _ in range(4):
        cards = [card["id"] for card in deck.hand["queue"]]
        deck.moves = json.dumps([[len(skipped) + turn, "s", card, None] for turn, card in enumerate(cards, 1)])
        skipped += cards
    assert len(set(skipped)) == len(skipped) > 150
    assert deck.hand["queue"]


def test_the_taught_metric_is_used_only_once_adopted(pairs):
    press(pairs, "y")
    pairs.one(BarSliders).held = json.dumps([0, [[0, 3]]])
    assert pairs.screen.metric.name == "protected_euclidean"
    pairs.click("Use Weighted everywhere")
    assert pairs.screen.metric.weights.table.set_index("column").at["height", "weight"] == 3
    assert len(pairs.screen.metric.pairs) == 1
    assert not pairs.all("Use Weighted")


def test_pairs_are_put_back_on_their_own_people_after_a_change_of_id(pairs, staff):
    pairs.state.pairs = Pairs([(3, 4, True)])
    pairs.open("All pairs")
    pairs.click("Remove all")
    pairs.state.change_spec(id="badge", ignore=[])
    pairs.click("Put back 1 pair")
    assert [(pair.a, pair.b) for pair in pairs.screen.pairs] == [tuple(staff[0]["badge"][[3, 4]])]


def test_options_and_scaling_survive_a_switch_of_metric(staff):
    page = Desk(MetricScreen(*staff))
    for label, value in [
        ("Metric", metric_title("subspace")),
        ("Proxies", ["height"]),
        ("Metric", metric_title("mahalanobis")),
    ]:
        page[label] = value
    assert page.state.metric_settings.scaling == "standard"
    page["Compare numbers"] = "by rank"
    page["Metric"] = metric_title("subspace")
    assert page.state.metric_settings == MetricSettings("subspace", {"stand_ins": ["height"], "scaling": "rank"})


def test_the_typed_person_stays_and_has_a_counterpart_under_transport(staff):
    table, spec = staff
    page, person = Desk(MetricScreen(table, spec)), table.index[table["years"].isna() & (table["sex"] == "F")][0]
    page.open("People")
    page["Person"] = str(person)
    page.state.change_spec(ignore=["badge", "job"])
    page["Metric"] = metric_title("transport")
    assert f"Nearest to row {person}:" in page.text
    (height,) = page.screen.metric.counterparts(table.loc[[person]], {"sex": "M"})["height"]
    assert f">{height:g}<" in page.markup.partition("Nearest to")[0]
    assert "legitimate differences" in page.text
    # Every neighbour's group is spelled out, since a ditto mark would read as the line above.
    groups = re.findall(r'<td class="( faint)?">([FM])<', page.markup.partition("Nearest to")[2])
    assert len(groups) == 11
    assert set(groups[1:]) == {(" faint", "F"), ("", "M")}
    assert "nan" not in page.text.lower().split()


def test_the_evidence_describes_the_chosen_metric(staff):
    page = Desk(MetricScreen(*staff))
    page.open("Evidence")
    page["Metric"] = metric_title("euclidean")
    assert "Under Euclidean, a linear probe finds sex at AUC 1.00" in page.text
    bar = re.search(r'>Euclidean</div>.*?bar tone-adjusted" style="left: [\d.]+%; width: ([\d.]+)%', page.markup)
    assert float(bar[1]) > 50, "its bar is marked, and the longest"


def test_marking_a_tapped_cell_keeps_the_order_and_shows_no_outcome(staff, by_job):
    page = Desk(DistancesScreen(*staff, pairs=by_job))
    page["Metric"] = metric_title("explore")

    def tap():
        gesture(page.plots[1], hv.streams.Tap, x=0.805, y=-0.105)
        return re.search(r"Tapped: row (\d+) and row (\d+) EXPLORE: ([\d.]+) apart", page.text).groups()

    *ids, before = tap()
    assert "hired" not in page.text
    page.click("Mark comparable")
    last = list(page.screen.pairs)[-1]
    assert "Marked comparable" in page.text
    assert len(page.plots[1][()].Points.I) == 2, "the ring stays"
    *again, after = tap()
    assert [str(last.a), str(last.b)] == ids == again
    assert float(after) < float(before)


@pytest.fixture
def by_job(staff):
    jobs = staff[0]["job"]
    return Pairs((a, a + 1, jobs[a] == jobs[a + 1]) for a in range(0, 40, 2))


@pytest.mark.parametrize("kind", [PairsScreen, MetricScreen, DistancesScreen])
@pytest.mark.parametrize(("rows", "protected"), [(4, ["sex"]), (60, [])])
def test_a_table_with_little_to_show_fails_nowhere(staff, kind, rows, protected, caplog):
    page = Desk(kind(staff[0].head(rows), replace(staff[1], protected=protected)))
    for tabs in page.layout.select(pn.Tabs):
        for place in range(len(tabs)):
            tabs.active = place
    assert "Unexpected failure" not in caplog.text
    assert "hardly" not in page.text


def test_a_metric_that_changes_nothing_says_so_in_place_of_the_third_map(staff):
    page = Desk(DistancesScreen(*staff))
    assert (len(page.plots), "Choose another metric" in page.text) == (4, False)
    page["Metric"] = metric_title("euclidean")
    assert (len(page.plots), "Choose another metric" in page.text) == (3, True)


def test_people_are_shown_with_labels_and_without_the_noise_of_short_floats(staff):
    table = staff[0].assign(height=np.float32(0.266) * (1 + staff[0].index % 2)).astype({"height": float})
    spec = replace(staff[1], labels={"height": "debt ratio"}, value_labels={"job": {"cook": "chef", "clerk": "aide"}})
    (shown,) = each_html(PairsScreen(table, spec)._state, [0, 1])
    assert all(text in shown for text in (">debt ratio<", ">0.266<", ">0.532<"))
    assert not re.search("cook|clerk", shown)


def test_people_whose_vectors_differ_do_not_differ_in_nothing(staff):
    table = staff[0][["sex", "hired"]].assign(
        sex=["F", "F", "M", "M"] * 50, cv=list(np.arange(800.0).reshape(200, 4) % 7)
    )
    (shown,) = each_html(PairsScreen(table, Spec("hired", 1, ["sex"]))._state, [0, 1])
    assert ">cv</td>" in shown


def test_searches_and_look_ups_end_with_their_table(staff):
    people, pairs = Desk(MetricScreen(*staff)), Desk(PairsScreen(*staff))
    people.open("People")
    people["Person"] = "7"
    pairs.open("Add more")
    pairs.search.value = "cook"
    for page in (people, pairs):
        page.state.load(partial(from_frame, staff[0][::-1], staff[1], Source(name="another table")))
    assert pairs.search.value == ""
    assert people["Person"].value != "7"


def test_a_person_who_is_not_in_use_goes_by_their_line(staff):
    page = Desk(PairsScreen(*staff))
    page.state.load(partial(from_file, "staff.csv", staff[0].drop(columns="badge").to_csv(index=False).encode()))
    cook, clerk = (int(staff[0].index[staff[0]["job"] == job][0]) for job in ("cook", "clerk"))
    page.state.change_spec(only={"job": ["clerk"]})
    page.state.pairs = Pairs([(cook, clerk, True)])
    page.open("All pairs")
    listed = page.table()
    assert listed.iloc[0, :2].tolist() == [f"line {cook + 2}, not in use", str(clerk + 2)]
    assert f"({cook}" not in page.text


def test_the_listed_distances_are_dimmed_while_the_metric_is_fitted_again(pairs, by_job):
    pairs.state.pairs = by_job
    pairs.open("All pairs")

    def refit():
        pairs.state.pairs = by_job.add(50, 51, True)
        return [part.styles["opacity"] for part in pairs.layout.select(pn.Column) if "opacity" in part.styles]

    assert before_jobs_end(refit) == ["0.45"]
    assert "The distances are those of the last fit" in pairs.text


def test_pairs_are_made_by_a_rule_and_ticked_ones_removed(pairs):
    pairs.open("Add more")
    pairs.click("Make many by a rule")
    pairs["Rule"], pairs["Columns to agree on"], pairs["Pairs, at most"] = (
        "Rows from different groups that agree",
        ["job"],
        "20",
    )
    pairs.click("Add 20 pairs")
    made, jobs = list(pairs.screen.pairs), pairs.screen.table["job"]
    assert [jobs[pair.a] == jobs[pair.b] for pair in made] == [True] * 20
    pairs.open("All pairs")
    pairs.tap(0)
    assert f"They differ in row {made[-1].a} row {made[-1].b}" in pairs.text
    pairs.one(pn.widgets.Tabulator).selection = [0, 1]
    pairs.click("Remove ticked")
    assert list(pairs.screen.pairs) == made[:-2]


def test_a_table_of_counts_is_drawn_and_counted_as_people():
    cells = {"sex": list("FM") * 4, "job": list("aabb") * 2, "hired": [1] * 4 + [0] * 4, "n": [30, 50, 70, 20] * 2}
    page = Desk(MetricScreen(pd.DataFrame(cells), Spec("hired", 1, ["sex"], count="n")))
    dots = page.plots[1]
    assert len(dots) == 340
    gesture(dots, hv.streams.BoundsXY, bounds=(-1e9, -1e9, 1e9, 1e9))
    assert "340 people in the box" in page.text
    assert len(page.table()) == 8


def test_a_screen_takes_an_arrow_table(staff):
    assert PairsScreen(pa.Table.from_pandas(staff[0]), staff[1]).table.equals(staff[0])
