import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab.metrics.maps import group_distances, sample_distances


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
