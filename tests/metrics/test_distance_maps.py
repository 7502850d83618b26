import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab.metrics.distance_maps import group_distances, sample_distances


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
    people = table.loc[found.fair.index]
    x, g = people["x"].to_numpy() / table["x"].std(ddof=0), people["g"].to_numpy()
    apart = np.abs(x[:, None] - x)
    assert found.fair.to_numpy() == pytest.approx(apart, abs=1e-9)
    assert found.plain.to_numpy() == pytest.approx(np.sqrt(apart**2 + 2 * (g[:, None] != g)), abs=1e-9)
    assert list(found.groups) == list(g)
    assert found.groups.value_counts().to_dict() == {"a": 20, "b": 20, "c": 20, "tiny": 5}
    assert (list(g) == sorted(g)) == (order == "group")


def test_a_shifted_group_is_as_far_as_its_shift(case):
    table, metric = case
    found = group_distances(metric, "g")
    distance = found.table.set_index(["first", "second"])["distance"]
    assert distance["a", "b"] == distance["b", "a"] == pytest.approx(6 / table["x"].std(), rel=0.04)
    assert 0 < distance["a", "a"] < 0.1
    assert distance["a", "c"] < 0.1
    assert "not enough data" in found.note
    assert found.note.endswith("tiny.")
