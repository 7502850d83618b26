import pytest
import torch
from torch.testing import assert_close

from fairlab import InputError
from fairlab.distances import EuclideanDistance


def test_every_metric_finds_what_brute_force_finds(metric, by_definition, randn):
    x, y = randn(40, 5), randn(300, 5)
    expected = by_definition(x, y).sort(dim=1)
    found, indices = metric.nearest(x, y, 7)
    assert_close(found, expected.values[:, :7])
    assert torch.equal(indices, expected.indices[:, :7])


TABLES = {
    "ties and repeats": lambda x: x.round(),
    "all equal": lambda x: 0 * x,
    "tight clusters far apart": lambda x: x + 1e7 * x[:, :1].sign(),
    "one wild outlier": lambda x: torch.cat([x[1:], 1e30 * x[:1].sign()]),
    "tiny": lambda x: 1e-30 * x,
    "huge": lambda x: 1e30 * x,
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("rows", "k"), [(1, 1), (9, 9), (33, 5), (1_300, 20)])
@pytest.mark.parametrize("boxed", [False, True])
def test_it_is_exact_on_awkward_tables_and_breaks_ties_by_position(table, rows, k, boxed, randn, monkeypatch):
    for name in ("MANY_ASKING", "MANY_A_NEIGHBOUR") if boxed else ():
        monkeypatch.setattr(f"fairlab.distances.sieve._{name}", 0)
    x = TABLES[table](randn(rows, 3))
    expected = (x[:, None] - x).square().sum(-1).sort(dim=1, stable=True)
    for others in (x, x.clone()):
        found, indices = EuclideanDistance().nearest(x, others, k)
        assert_close(found, expected.values[:, :k].sqrt(), atol=0, rtol=1e-12)
        assert torch.equal(indices, expected.indices[:, :k])


@pytest.mark.parametrize("seed", range(3))
def test_many_small_boxes_and_a_cap_on_candidates_change_nothing(seed, monkeypatch, device):
    for name, value in {"LEAST_BOX": 16, "MOST_CANDIDATES": 2_000, "MANY_ASKING": 0, "MANY_A_NEIGHBOUR": 0}.items():
        monkeypatch.setattr(f"fairlab.distances.sieve._{name}", value)
    random = torch.Generator().manual_seed(seed)
    levels = torch.eye(12)[torch.randint(12, (900, 3), generator=random)].flatten(1)
    rows = torch.cat([levels, torch.randint(5, (900, 2), generator=random) ** 3 / 8], dim=1).double().to(device)
    x, y = rows[:400], rows[200:]
    expected = (x[:, None] - y).square().sum(-1).sort(dim=1, stable=True)
    assert torch.equal(EuclideanDistance().nearest(x, y, 3)[1], expected.indices[:, :3])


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
