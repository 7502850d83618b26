import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.spatial.distance import cdist
from torch.testing import assert_close

from fairlab import InputError
from fairlab.distances import EuclideanDistance
from fairlab.distances.search import nearest, search


def test_every_metric_finds_what_brute_force_finds(metric, by_definition, randn):
    x, y = randn(40, 5), randn(300, 5)
    expected = by_definition(x, y).sort(dim=1)
    found, indices = metric.nearest(x, y, 7)
    assert_close(found, expected.values[:, :7])
    assert torch.equal(indices, expected.indices[:, :7])


TABLES = {
    "ties and repeats": lambda x: x.round(),
    "all equal": lambda x: 0 * x,
    "tight clusters far apart": lambda x: x + 1e7 * np.sign(x[:, :1]),
    "one wild outlier": lambda x: np.vstack([x[1:], 1e30 * np.sign(x[:1])]),
    "tiny": lambda x: 1e-30 * x,
    "huge": lambda x: 1e30 * x,
    "units from 1e-9 to 1e9": lambda x: x * [1e-9, 1, 1e9],
    "float32": lambda x: x.astype(np.float32),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("rows", "k"), [(1, 1), (9, 9), (33, 5), (500, 20)])
def test_it_is_exact_on_awkward_tables_and_breaks_ties_by_position(table, rows, k):
    x = TABLES[table](np.random.default_rng(rows).normal(size=(rows, 3)))
    expected = cdist(x, x)
    for form in (np.asarray, sparse.csr_array):
        found, indices = nearest(form(x), form(x), k)
        np.testing.assert_allclose(found, np.sort(expected)[:, :k], rtol=1e-12)
        np.testing.assert_array_equal(indices, expected.argsort(kind="stable")[:, :k])


def categories(seed):
    random = np.random.default_rng(seed)
    levels = np.eye(6)[random.integers(6, size=(900, 3))].reshape(900, -1)
    return np.hstack([levels, random.integers(5, size=(900, 2)) ** 3 / 8]), random


@pytest.mark.parametrize("seed", range(2))
def test_many_small_boxes_and_a_cap_on_candidates_change_nothing(seed, monkeypatch):
    for name, value in {"LEAST_BOX": 16, "MOST_PAIRS": 2_000}.items():
        monkeypatch.setattr(f"fairlab.distances.search._{name}", value)
    rows, _ = categories(seed)
    expected = cdist(rows, rows[200:]).argsort(kind="stable")[:, :3]
    np.testing.assert_array_equal(nearest(rows, rows[200:], 3)[1], expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_tied_people_share_the_last_places_under_a_projection(form, scale):
    rows, random = categories(0)
    apart = np.zeros(rows.shape[1])
    apart[:2] = [1, -1]
    root = scale * (np.eye(len(apart)) - np.outer(apart, apart) / 2) / 3
    people, k = random.integers(4, size=600), 7
    distances = cdist(rows[:300] @ root / scale, rows[300:] @ root / scale).round(9)
    radius = np.sort(distances.repeat(people, axis=1))[:, k - 1 : k]
    inside, tied = (distances < radius) * people, (distances == radius) * people
    expected = (inside + tied * (k - inside.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)) / k
    weights = np.zeros_like(expected)
    for found in search(form(rows[:300]), form(rows[300:]), k, ties="all", root=root, people=people):
        weights[found.queries[found.owner], found.points] = found.weights(k) * found.people
        np.testing.assert_allclose(found.radius(k) / scale, radius[found.queries, 0], atol=1e-9)
    np.testing.assert_allclose(weights, expected, atol=1e-12)


def test_arrays_are_searched_without_loading_torch():
    program = "import sys, fairlab.distances.search as s; s.nearest(x := s.np.eye(2), x, 1)"
    program += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("x", "k", "message"),
    [
        (torch.ones(3, 2), 4, "only 3 rows"),
        (torch.ones(3, 2), 0, "whole number"),
        (torch.full((3, 2), torch.nan), 1, "missing or infinite"),
        (torch.ones(1, 3, 2), 1, "not batches"),
    ],
)
def test_bad_input_is_refused(x, k, message):
    with pytest.raises(InputError, match=message):
        EuclideanDistance().nearest(x, x, k)
