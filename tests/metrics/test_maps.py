"""The figures behind the pictures of a metric."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab import InputError, Pairs, Spec, fit_metric
from fairlab.data.dataset import prepare
from fairlab.metrics.maps import (
    SUGGESTIONS,
    break_down,
    closer_than,
    draw_people,
    group_distances,
    neighbours,
    pairs_to_label,
    project,
    sample_distances,
)
from fairlab.metrics.registry import METRICS

pytestmark = pytest.mark.usefixtures("quick_track")


def test_a_distance_by_hand():
    table = pd.DataFrame({"x": [0, 2, 0, 2], "c": list("abab"), "s": list("ffmm"), "y": [1, 0, 1, 0]})
    found = break_down(fit_metric(table, Spec("y", 1, ["s"])), "0", "3")
    assert found.parts.to_dict() == pytest.approx({"x": 4, "c": 2})
    assert found.distance == pytest.approx(6**0.5)


@pytest.mark.parametrize("name", ["mean_difference", "transport"])
def test_neighbours_under_both_metrics(people, name, device):
    table, spec = people
    fair, plain = (fit_metric(table, spec, kind, scaling="rank", device=device) for kind in (name, "euclidean"))
    found = neighbours(fair, table["ref"][0], "sex", 10)
    for listed, metric in ((found.plain, plain), (found.fair, fair)):
        expected = metric.pairwise(table.head(1), table.iloc[1:]).iloc[0]
        np.testing.assert_allclose(listed, expected.nsmallest(10), atol=1e-7)
        np.testing.assert_allclose(listed, expected[listed.index], atol=1e-7)
    sexes = table.set_index("ref")["sex"]
    assert found.outsiders == (0, (sexes[found.fair.index] != table["sex"][0]).sum())
    assert set(found.counterparts) == ({"F", "M"} - {table["sex"][0]} if name == "transport" else set())


def test_the_median_distance_is_closer_than_half_of_random_pairs(people):
    metric = fit_metric(*people)
    middle = np.median(metric.pairwise(people[0]))
    np.testing.assert_allclose(closer_than(metric, [0, middle, 99, np.nan]), [1, 0.5, 0, np.nan], atol=0.06)


def test_labelling_can_start_before_a_metric_can_be_fitted(people):
    found = pairs_to_label(prepare(*people), Pairs(), (), None, InputError("There are no pairs."))
    assert found == fit_metric(*people).suggest_pairs(SUGGESTIONS)


def test_plain_rows_are_drawn_once_and_counted_rows_as_often_as_their_people(people):
    rng = np.random.default_rng(0)
    assert sorted(draw_people(prepare(*people), 1_000, rng)) == list(range(600))
    assert len(set(draw_people(prepare(*people), 599, rng))) == 599
    counted = prepare(pd.DataFrame({"x": [1, 2, 3], "n": [5, 1, 14], "y": [0, 1, 1]}), Spec("y", 1, count="n"))
    assert np.bincount(draw_people(counted, 1_000, rng)).tolist() == [5, 1, 14]


@pytest.fixture(scope="module")
def case():
    groups = np.repeat(["a", "b", "c", "tiny"], [400, 400, 400, 5])
    x = np.random.default_rng(0).normal(size=len(groups)) + 6 * (groups == "b")
    table, spec = pd.DataFrame({"x": x, "g": groups, "y": np.arange(len(x)) % 2}), fairlab.Spec("y", 1, ["g"])
    return table, fairlab.fit_metric(table, spec)


@pytest.mark.parametrize("order", ["group", "cluster"])
def test_each_cell_is_the_distance_between_the_people_that_it_names(case, order):
    table, metric = case
    found = sample_distances(metric, "g", 65, order)
    people = table.loc[found.groups.index]
    x, g = people["x"].to_numpy() / table["x"].std(ddof=0), people["g"].to_numpy()
    apart = np.abs(x[:, None] - x)
    np.testing.assert_allclose(found.fair.lengths, apart, atol=1e-9)
    np.testing.assert_allclose(found.plain.lengths, np.sqrt(apart**2 + 2 * (g[:, None] != g)), atol=1e-9)
    assert list(found.groups) == list(g)
    assert pd.Series(g[found.shown]).value_counts().to_dict() == {"a": 20, "b": 20, "c": 20, "tiny": 5}
    assert (list(g[found.shown]) == sorted(g[found.shown])) == (order == "group")

    pairs = np.triu_indices(len(g), 1)
    lengths, across = apart[pairs], (g[:, None] != g)[pairs]
    assert found.fair.closeness[3, 8] == pytest.approx(100 * (lengths > apart[3, 8]).mean())
    assert found.fair.excess == pytest.approx(lengths[across].mean() / lengths[~across].mean() - 1)


def test_the_margin_of_the_excess_is_its_spread_over_tables():
    found = []
    for seed in range(40):
        rng, g = np.random.default_rng(seed), np.arange(120) % 2
        table = pd.DataFrame({"x": rng.normal(size=120) + g, "z": rng.normal(size=120), "g": g, "y": g})
        found.append(sample_distances(fairlab.fit_metric(table, fairlab.Spec("y", 1, ["g"])), "g", 10, "group").fair)
    spread = np.std([side.excess for side in found])
    assert np.mean([side.margin for side in found]) == pytest.approx(1.96 * spread, rel=0.3)


def test_too_few_people_give_no_figure(case):
    few = case[0].iloc[395:405]
    found = sample_distances(fairlab.fit_metric(few, fairlab.Spec("y", 1, ["g"])), "g", 50, "group")
    assert np.isnan([found.fair.excess, found.plain.excess]).all()
    assert len(found.shown) == 10


@pytest.mark.parametrize("setting", ["count", "weight"])
def test_people_are_drawn_by_count_and_weight(setting):
    """By rows the groups are the same; by people, nine in ten of one stand where one in ten of the other does."""
    cells = pd.DataFrame({"x": [0, 1, 0, 1], "g": list("aabb"), "n": [9, 1, 1, 9], "y": [0, 1, 1, 0]})
    table = pd.concat([cells] * 200, ignore_index=True)
    metric = fairlab.fit_metric(table, fairlab.Spec("y", 1, ["g"], **{setting: "n"}))
    assert sample_distances(metric, "g", 10, "group").fair.excess == pytest.approx(0.82 / 0.18 - 1, rel=0.3)
    distance = group_distances(metric, "g").table.set_index(["first", "second"])["distance"]
    assert distance["a", "b"] == pytest.approx(2 * 0.8**0.5, rel=0.05)


def test_a_shifted_group_is_as_far_as_its_shift(case):
    table, metric = case
    found = group_distances(metric, "g")
    distance = found.table.set_index(["first", "second"])["distance"]
    assert distance["a", "b"] == distance["b", "a"] == pytest.approx(6 / table["x"].std(), rel=0.04)
    assert 0 < distance["a", "a"] < 0.1
    assert distance["a", "c"] < 0.1
    assert "not enough data" in found.note
    assert found.note.endswith("tiny.")


def test_the_projection_shows_the_columns_set_aside(people, device):
    table, spec = people
    found = project(fit_metric(table, spec, "subspace", stand_ins="height", device=device))
    spread = {name: pd.get_dummies(table[name], dtype=float).var(ddof=0).sum() for name in ("sex", "role", "job")}
    inside = 1 + spread["sex"]
    assert found.weights.to_dict() == pytest.approx({"height": 1 / inside, "sex": spread["sex"] / inside})
    assert f"{inside / (2 + sum(spread.values())):.0%} of the variance" in found.summary
    assert abs(np.corrcoef(found.places["x"], table["height"])[0, 1]) > 0.95
    assert list(found.places.index) == list(table["ref"])


def test_two_groups_span_one_axis(people):
    found = project(fit_metric(*people))
    assert found.axes == {"x": "sex"}
    assert np.ptp(found.places["x"]) == pytest.approx(2**0.5)


def test_explore_is_projected_on_what_it_shrinks(people, by_income):
    found = project(fit_metric(*people, "explore", pairs=by_income))
    assert found.weights.index[0] in ("sex", "height")
    assert "income" not in found.weights[found.weights > 0.05]


@pytest.mark.parametrize(
    ("name", "protected"),
    [(name, ["height"]) for name in METRICS] + [(name, []) for name in ("euclidean", "mahalanobis", "svd", "explore")],
)
def test_every_metric_can_be_projected(people, by_income, name, protected):
    table, spec = people
    found = project(fit_metric(table, replace(spec, protected=protected), name, pairs=by_income))
    assert np.isfinite(found.places).all(axis=None)


def test_transport_sets_aside_the_proxies_that_it_moves(people):
    weights = project(fit_metric(*people, "transport")).weights
    assert set(weights.index[:3]) == {"sex", "role", "height"}
