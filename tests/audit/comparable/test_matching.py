import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.spatial.distance import cdist

from fairlab.audit.comparable.matching import Match, Reference
from fairlab.audit.comparable.outcomes import LOGIT
from fairlab.audit.comparable.search import Search
from fairlab.audit.comparable.space import Placed, Points
from fairlab.stats.design import Design


def matched(x, y, split, ks, device="cpu", numeric=True):
    """The rows from `split` on, matched to those before."""
    placed, y = Placed.of(sparse.csr_array(x), np.eye(x.shape[1])), y.astype(float)
    others, group = (Points.of(placed[rows], y[rows], Design()) for rows in (slice(split), slice(split, None)))
    numbers = x[:split] if numeric else np.empty((split, 0))
    return Match(Reference(others, numbers, [group], LOGIT, 0, torch.device(device)), group, ks)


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
    match = matched(x, y, 250, (1, 5, 16), device, numeric=False)
    across, within = cdist(x[250:], x[:250]), cdist(x[250:], x[250:])
    np.fill_diagonal(within, np.inf)
    assert match.distance * match.reference.unit == pytest.approx(across.min(axis=1))
    for k in (1, 5, 16):
        theirs, own = match.neighbour_means(k)
        assert theirs == pytest.approx(shared_ties(across, k) @ y[:250])
        assert own == pytest.approx(shared_ties(within, k) @ y[250:])
        assert match.reference_weights(k) == pytest.approx(shared_ties(across, k)[match.close].mean(axis=0))


@pytest.mark.parametrize("kind", ["categories", "dense metric", "far and fine", "projection"])
def test_a_search_through_many_boxes_finds_exactly_the_nearest_people(kind, device):
    random = np.random.default_rng(0)
    levels = [np.eye(size)[random.zipf(1.5, 9_300) % size] for size in (3, 8, 40)]
    x = np.hstack([*levels, random.normal(size=(9_300, 2)).round(0 if kind == "categories" else 3)])
    root = random.normal(size=(53, 53)) / 7 if kind == "dense metric" else np.eye(53)
    if kind == "far and fine":
        x[::2, -1] += 300  # float32 then cannot tell these people's distances apart
    if kind == "projection":
        root -= 1 / 53
    placed, people = Placed.of(sparse.csr_array(x), root), random.integers(1, 4, 9_000).astype(float)
    truth, seen = cdist(x[9_000:] @ root, x[:9_000] @ root), []
    for found in Search(placed[:9_000], people, torch.device(device)).nearest(placed[9_000:], 10):
        weights = np.zeros((len(found.queries), 9_000))
        weights[found.owner, found.points] = found.weights(10) * found.people
        apart = truth[found.queries].repeat(people.astype(int), axis=1)
        assert found.radius(10) == pytest.approx(np.partition(apart, 9)[:, 9], abs=1e-6)
        assert np.array_equal(weights > 0, truth[found.queries] <= found.radius(10)[:, None] + 1e-6)
        assert weights.sum(axis=1) == pytest.approx(1)
        seen += found.queries.tolist()
    assert sorted(seen) == list(range(300))


def test_more_neighbours_than_people_means_everyone():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 2)), random.random(50) < 0.5
    match = matched(x, y, 25, [64])
    theirs, own = match.neighbour_means(64)
    assert theirs == pytest.approx(y[:25].mean())
    assert own == pytest.approx((y[25:].sum() - y[25:]) / 24)


def standard_scores(reference_rows, group_rows, columns, probability, tables):
    scores = []
    for seed in range(tables):
        random = np.random.default_rng(seed)
        x = random.normal(size=(reference_rows + group_rows, columns))
        x[reference_rows:, 0] -= 0.5
        y = random.random(len(x)) < probability(x)
        gap = matched(x, y, reference_rows, [16]).gaps()[16][0]
        scores.append(gap.value / gap.error)
    return np.array(scores)


@pytest.mark.parametrize(
    ("reference_rows", "group_rows", "columns", "probability"),
    [
        pytest.param(200, 25, 2, lambda x: 0.04, id="a small group that is mostly refused"),
        pytest.param(22, 200, 2, lambda x: 0.92, id="a small reference that is mostly favoured"),
        pytest.param(60, 200, 50, lambda x: 0.5, id="a model with room to learn the noise"),
    ],
)
def test_little_data_raises_few_false_alarms(reference_rows, group_rows, columns, probability):
    scores = standard_scores(reference_rows, group_rows, columns, probability, tables=50)
    assert (np.abs(scores) > 1.96).sum() <= 4
    assert np.nanstd(scores) > 0.3  # nor are the intervals so wide as to be useless
