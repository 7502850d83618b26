import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from fairlab.audit.comparable.gaps import Match, Reference


def shared_ties(distances, k):
    """Brute force: for each row, 1/k for those nearer than the k-th, and the rest shared among those as near."""
    distances = distances.round(9)
    radius = np.sort(distances, axis=1)[:, [k - 1]]
    inside, tied = distances < radius, distances == radius
    return (inside + tied * (k - inside.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)) / k


@pytest.mark.parametrize(("columns", "levels"), [(1, 2), (3, 3), (12, 2), (3, 40), (2, 10**6)])
def test_neighbours_match_brute_force_whatever_the_ties(columns, levels, device):
    random = np.random.default_rng(columns)
    codes = random.integers(levels, size=(400, columns))
    x = np.eye(levels)[codes].reshape(400, -1) if levels < 100 else codes / levels
    y = random.random(400) < 0.5
    reference = Reference(x[:250], np.empty((250, 0)), y[:250], 0, torch.device(device))
    match = Match(reference, x[250:], y[250:], most_k=16)
    across, within = cdist(x[250:], x[:250]), cdist(x[250:], x[250:])
    np.fill_diagonal(within, np.inf)
    assert match.distance == pytest.approx(across.min(axis=1))
    for k in (1, 5, 16):
        theirs, own = match.neighbour_rates(k)
        assert theirs == pytest.approx(shared_ties(across, k) @ y[:250])
        assert own == pytest.approx(shared_ties(within, k) @ y[250:])
        assert match.reference_weights(k) == pytest.approx(shared_ties(across, k)[match.close].mean(axis=0))


def test_more_neighbours_than_people_means_everyone():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 2)), random.random(50) < 0.5
    match = Match(Reference(x[:25], x[:25], y[:25], 0, torch.device("cpu")), x[25:], y[25:], most_k=64)
    theirs, own = match.neighbour_rates(64)
    assert theirs == pytest.approx(y[:25].mean())
    assert own == pytest.approx((y[25:].sum() - y[25:]) / 24)


def standard_scores(reference_rows, group_rows, columns, chance, tables):
    scores = []
    for seed in range(tables):
        random = np.random.default_rng(seed)
        x = random.normal(size=(reference_rows + group_rows, columns))
        x[reference_rows:, 0] -= 0.5
        y = random.random(len(x)) < chance(x)
        others = x[:reference_rows]
        reference = Reference(others, others, y[:reference_rows], 0, torch.device("cpu"))
        gap = Match(reference, x[reference_rows:], y[reference_rows:], 16).gap(16)
        scores.append(gap.value / gap.error)
    return np.array(scores)


@pytest.mark.parametrize(
    ("reference_rows", "group_rows", "columns", "chance"),
    [
        pytest.param(200, 25, 2, lambda x: 0.04, id="a small group that is mostly refused"),
        pytest.param(22, 200, 2, lambda x: 0.92, id="a small reference that is mostly favoured"),
        pytest.param(60, 200, 50, lambda x: 0.5, id="a model with room to learn the noise"),
    ],
)
def test_little_data_raises_few_false_alarms(reference_rows, group_rows, columns, chance):
    scores = standard_scores(reference_rows, group_rows, columns, chance, tables=50)
    assert (np.abs(scores) > 1.96).sum() <= 4
    assert np.nanstd(scores) > 0.3  # nor are the intervals so wide as to be useless
