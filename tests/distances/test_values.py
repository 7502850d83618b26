"""Hand calculations, and directions planted for the learned subspaces to find."""

import pytest
import torch
from torch.testing import assert_close

from fairlab import FairlabWarning, InputError
from fairlab import distances as d


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (d.EuclideanDistance(), 13),
        (d.ProtectedEuclideanDistance().fit([2], 3), 5),
        (d.SquaredEuclideanDistance().fit(3), 169),
        (d.MahalanobisDistances().fit(torch.tensor([[2, 1, 0], [1, 3, 0], [0, 0, 0.5]])), 18 + 24 + 48 + 72),
        (d.SensitiveSubspaceDistance().fit(torch.tensor([[1.0], [1.0], [0.0]])), 169 - 49 / 2),
    ],
)
def test_a_difference_of_3_4_12(metric, expected, device):
    x, y = torch.tensor([[4.0, 6.0, 15.0], [1.0, 2.0, 3.0]], device=device)
    assert metric.to(device)(x, y).item() == pytest.approx(expected)


def test_two_large_loans_are_100_apart(device):
    loans = torch.tensor([[500_000.0], [500_100.0], [0.0], [1.0], [2.0]], device=device)
    found = d.EuclideanDistance()(x=loans, y=loans, itemwise_dist=False)
    assert found[:2, :2].tolist() == [[0, 100], [100, 0]]


def test_an_indefinite_matrix_warns_and_is_used_as_given():
    with pytest.warns(FairlabWarning, match="not positive semidefinite"):
        metric = d.MahalanobisDistances().fit(torch.tensor([[1.0, 0], [0, -1]]))
    assert metric(torch.tensor([1.0, 2]), torch.zeros(2)).item() == pytest.approx(-3)
    with pytest.raises(InputError, match="no coordinates"):
        metric.transform(torch.ones(2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_moves_inside_a_dependent_basis_cost_nothing_and_never_less(randn, dtype):
    inside, other, across = torch.linalg.qr(randn(6, 3)).Q.T.to(dtype)
    basis = torch.stack([inside, 2 * inside, 0 * inside, 1e-6 * other], dim=1)
    metric, x = d.SensitiveSubspaceDistance().fit(basis), randn(50, 6).to(dtype)
    moved = x + 7 * inside - 3 * other
    for found in (metric(x, moved), metric(x, moved, itemwise_dist=False).diagonal()):
        assert 0 <= found.min() <= found.max() < 1e-9
    assert_close(metric(x, x + 2 * across), torch.full_like(x[:, :1], 4), rtol=1e-4, atol=0)
    expected = torch.eye(6).to(x) - inside.outer(inside) - other.outer(other)
    assert_close(metric.compute_projection_complement(basis), expected)


def cosine(found, planted):
    return float(torch.cosine_similarity(found.flatten(), planted, dim=0).abs())


def test_svd_centres_each_set_and_finds_the_planted_direction(randn):
    planted = randn(8)
    sets = list(20 * randn(30, 1, 8) + randn(30, 4, 1) * planted + 0.02 * randn(30, 4, 8))
    metric = d.SVDSensitiveSubspaceDistance()
    assert cosine(metric.fit(sets, 1).basis_vectors_, planted) > 0.999
    assert cosine(metric.compute_basis_vectors(torch.cat(sets), 1), planted) < 0.9


def test_svd_takes_one_matrix_uncentred_and_no_nested_lists(randn):
    rows = randn(100, 3) / 10 + randn(1, 3).sign()
    assert cosine(d.SVDSensitiveSubspaceDistance().fit(rows, 1).basis_vectors_, rows.mean(0)) > 0.999
    with pytest.raises(TypeError):
        d.SVDSensitiveSubspaceDistance().fit(rows.tolist(), 1)


LEARNERS = [d.LogisticRegSensitiveSubspace, d.MeanDifferenceSubspace]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("kind", ["binary", "three groups", "continuous"])
def test_the_directions_of_an_attribute_are_found(learner, kind, randn, device):
    x, axes, noise = randn(4_000, 6), torch.linalg.qr(randn(6, 3)).Q, randn(4_000, 3) / 3
    scores = torch.cat([x @ axes[:, :2], 0 * x[:, :1]], dim=1) + noise
    attribute = {"binary": scores[:, 0] > 0, "three groups": scores.argmax(1), "continuous": scores[:, 0]}[kind]
    metric = learner().fit(x, attribute)
    costs = metric(axes.T, 0 * axes.T).flatten().tolist()
    assert costs == pytest.approx([0, 0 if kind == "three groups" else 1, 1], abs=0.02)
    assert metric.sigma.device.type == device
    assert learner().fit(x, attribute, autoinfer_device=False).sigma.device.type == "cpu"


@pytest.mark.parametrize("learner", LEARNERS)
def test_protected_columns_are_ignored_or_left_out(learner, randn):
    x = randn(2_000, 4)
    x[:, 1] = x[:, 0] + randn(2_000) / 3 > 0
    steps = torch.eye(4).to(x)
    kept = learner().fit(x, protected_idxs=[1])
    assert kept(steps, 0 * steps).flatten().tolist() == pytest.approx([0, 0, 1, 1], abs=0.02)
    others = learner().fit(x, protected_idxs=[1], keep_protected_idxs=False)
    assert_close(others.sigma, kept.sigma[[0, 2, 3]][:, [0, 2, 3]])
    for inputs in ({}, {"data_SensitiveAttrs": x[:, 1], "protected_idxs": [1]}):
        with pytest.raises(InputError, match="exactly one"):
            learner().fit(x, **inputs)


def test_the_logistic_models_predict_from_the_columns_as_given(randn):
    x = 100 * randn(500, 3) + 1_000
    attributes = torch.stack([x[:, 0] > 1_000, x[:, 2] > 1_050], dim=1)
    models = d.LogisticRegSensitiveSubspace().fit(x, attributes).logistic_regression_models
    assert [model.score(x.cpu(), attributes[:, i].cpu()) > 0.97 for i, model in enumerate(models)] == [True, True]


def test_group_means_coincide_after_the_mean_difference_is_projected_out(randn):
    groups = randn(900, 3).argmax(1)
    x = randn(900, 6) @ randn(6, 6) + randn(3, 6)[groups]
    placed = d.MeanDifferenceSubspace().fit(x, groups).transform(x)
    means = torch.stack([placed[groups == group].mean(0) for group in range(3)])
    assert_close(means, means[:1].expand(3, -1))
    assert torch.linalg.matrix_rank(placed, atol=1e-8) == 4
