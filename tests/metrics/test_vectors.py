"""A column of vectors is one block of coordinates, under every metric and in every view."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import fairlab
from fairlab import InputError, Metric, Pairs, Spec, fit_metric
from fairlab.metrics.maps import break_down, neighbours, sample_distances
from fairlab.metrics.registry import METRICS

pytestmark = pytest.mark.usefixtures("quick_track")
SPEC = Spec("hired", True, ["sex"])
ROWS, WIDTH = 600, 24


@pytest.fixture(scope="module")
def vectors():
    """Rows 2i and 2i + 1 are one document under two names. The name moves the first two coordinates alone."""
    found = (np.random.default_rng(0).normal(size=(ROWS // 2, WIDTH)) * np.linspace(0.2, 3, WIDTH)).repeat(2, axis=0)
    found[1::2, :2] += [2, -1]
    return found


@pytest.fixture(scope="module")
def table(vectors):
    return pd.DataFrame({"sex": ["M", "F"] * (ROWS // 2), "text": list(vectors), "hired": vectors[:, -1] > 0})


@pytest.fixture(scope="module")
def pairs():
    return Pairs([(row, row + 1, True) for row in range(0, 80, 2)] + [(row, row + 2, False) for row in range(80, 120)])


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_block_keeps_its_geometry_and_counts_as_one_column(table, vectors, unit):
    table = table.assign(text=(vectors * unit).tolist())
    expected = cdist(vectors[:9], vectors[:9]) / vectors.var(axis=0).sum() ** 0.5
    np.testing.assert_allclose(fit_metric(table, SPEC).pairwise(table[:9]), expected, atol=1e-9)


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_and_view_takes_it(table, pairs, name, tmp_path):
    metric = fit_metric(table, SPEC, name, pairs=pairs)
    assert "text[" not in metric.summary
    assert list(metric.contributions(0, 2).index) == ["sex", "text"]
    assert break_down(metric, 0, 2).distance == pytest.approx(metric.pairwise(table.loc[[0, 2]]).iloc[0, 1])
    assert neighbours(metric, 0, "sex", 3).fair.index[0] == metric.nearest(table[:1], k=1)["neighbour"].item()
    assert sample_distances(metric, "sex", 20, "group").fair.lengths.any()
    assert fairlab.project(metric).places["x"].std() > 0
    assert len(metric.suggest_pairs(2)) == 2
    metric.save(tmp_path / "metric")
    pd.testing.assert_frame_equal(Metric.load(tmp_path / "metric").transform(table[:5]), metric.transform(table[:5]))


@pytest.mark.parametrize("name", ["mean_difference", "transport", "svd"])
def test_the_two_versions_of_a_document_come_together(table, pairs, name):
    unseen = [(row, row + 1, True) for row in range(200, 300, 2)]
    assert fit_metric(table, SPEC).between(unseen)["distance"].min() > 0.1
    assert fit_metric(table, SPEC, name, pairs=pairs).between(unseen)["distance"].max() < 0.01


def test_pairs_are_suggested_where_vectors_are_all_there_is(table):
    assert len(fit_metric(table.drop(columns="sex"), Spec("hired", True)).suggest_pairs(3)) == 3


def test_the_check_sees_the_leak_and_its_removal(table):
    leaks = fairlab.check_metrics(table, SPEC, ["protected_euclidean", "mean_difference"]).table["sex, trees"]
    assert leaks["protected_euclidean"] > 0.95 > 0.7 > leaks["mean_difference"]


def test_pairs_on_it_are_saved_and_a_vector_of_another_length_is_refused(table, pairs, tmp_path):
    pairs.to_csv(tmp_path / "pairs.csv", table, SPEC)
    assert [pair.people for pair in Pairs.from_csv(tmp_path / "pairs.csv", table, SPEC)] == [p.people for p in pairs]
    with pytest.raises(InputError, match="vectors of 24 numbers"):
        fit_metric(table, SPEC).transform(table[:2].assign(text=[[1.0, 2.0]] * 2))
