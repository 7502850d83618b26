"""No distance goes wrong because of a column's unit or the precision, on either side of a switch between methods."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fairlab import InputError
from fairlab import distances as d

UNITS = {
    **{f"all {unit:g}": [unit] * 4 for unit in (1e-9, 1e-4, 1, 1e7, 1e9)},
    "nearly even": [1, 2, 3, 5],
    "one large": [1e9, 1, 1, 1],
    "two large": [1, 1e8, 1, 1e9],
    "one small": [1, 1, 1e-9, 1],
    "both ends": [1e-9, 1, 1e9, 1e3],
}
in_any_units = pytest.mark.parametrize(
    "units", [np.array(units, dtype=float) for units in UNITS.values()], ids=list(UNITS)
)
in_either_type = pytest.mark.parametrize(
    ("dtype", "rtol"), [(torch.float64, 1e-8), (torch.float32, 2e-4)], ids=["float64", "float32"]
)


def correlated(rows, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, 4)) @ (np.eye(4) + np.triu(np.full((4, 4), 0.4), 1)) + 3


@in_any_units
@in_either_type
@pytest.mark.parametrize("rows", [256, 257])  # From 257 columns on, all pairs are screened in groups.
def test_the_inverse_covariance_gives_scipys_distances(units, dtype, rtol, rows):
    x = torch.tensor(correlated(rows) * units).to(dtype)
    plain = x.double().numpy() / units
    inverse = np.linalg.inv(np.cov(plain.T))
    expected = cdist(plain, plain, "mahalanobis", VI=inverse) ** 2
    metric = d.MahalanobisDistances().fit(torch.tensor(inverse / units / units[:, None]).to(dtype))
    assert_allclose(metric(x, x, itemwise_dist=False), expected, rtol=rtol)
    assert_allclose(metric(x[1:], x[:-1])[:, 0], expected.diagonal(1), rtol=rtol)
    assert_allclose(metric.nearest(x, x, 3)[0], np.sort(expected)[:, :3], rtol=rtol)
    placed = metric.transform(x.double())
    assert_allclose(cdist(placed, placed, "sqeuclidean"), expected, rtol=rtol)


@in_any_units
@in_either_type
def test_people_who_share_a_large_value_are_told_apart_by_the_small_ones(units, dtype, rtol):
    table = correlated(300)
    table[:, units.argmax()] = table[:, units.argmax()].round()
    x = torch.tensor(table * units).to(dtype)
    exact = x.double().numpy()
    assert_allclose(d.EuclideanDistance()(x, x, itemwise_dist=False), cdist(exact, exact), rtol=rtol)
    blind = d.ProtectedEuclideanDistance().fit([1], 4)(x, x, itemwise_dist=False)
    assert_allclose(blind, cdist(exact[:, [0, 2, 3]], exact[:, [0, 2, 3]]), rtol=rtol)
    sigma = np.cov(correlated(50).T)
    expected = cdist(exact, exact, "mahalanobis", VI=sigma) ** 2
    assert_allclose(d.MahalanobisDistances().fit(sigma)(x, x, itemwise_dist=False), expected, rtol=rtol)


def test_a_projection_beside_a_tiny_block_is_not_taken_for_its_own_root():
    sigma = torch.block_diag(torch.full((2, 2), 0.5), 1e-16 * torch.tensor([[2.0, 1], [1, 2]])).double()
    found = d.MahalanobisDistances().fit(sigma)(torch.tensor([0, 0, 1e8, 0]).double(), torch.zeros(4))
    assert found.item() == pytest.approx(2)


def exactly_outside(basis, apart):
    """The squared length of what Gram-Schmidt leaves of each difference, in fractions."""
    exact, done = np.vectorize(Fraction, otypes=[object]), []

    def rest(vector):
        for other in done:
            vector = vector - other * (vector @ other / (other @ other))
        return vector

    for direction in exact(basis.T):
        done.append(rest(direction))
    return [float((left := rest(row)) @ left) for row in exact(apart)]


@in_any_units
@in_either_type
@pytest.mark.parametrize("directions", [1, 2, 3])
def test_a_subspace_leaves_what_exact_arithmetic_leaves(units, dtype, rtol, directions):
    basis, x = (torch.tensor(correlated(rows, rows) - 3).mul(torch.tensor(units)).to(dtype) for rows in (directions, 9))
    found = d.SensitiveSubspaceDistance().fit(torch.cat([basis, 2 * basis[:1]]).T)(x, 0 * x)[:, 0]
    expected = exactly_outside(basis.double().numpy().T, x.double().numpy())
    assert_allclose(found, expected, rtol=10 * rtol, atol=rtol * np.mean(expected))


@in_any_units
def test_group_means_coincide_in_every_column(units):
    groups = np.arange(600) % 3
    x = torch.tensor((correlated(600) + correlated(3, 1)[groups]) * units)
    metric = d.MeanDifferenceSubspace().fit(x, groups)
    means = torch.stack([x[groups == group].mean(0) for group in range(3)])
    assert metric.sigma.trace().item() == pytest.approx(2)
    assert metric(means[1:], means[:1]).max() < 1e-10 * metric(x[1:], x[:-1]).mean()


@in_any_units
def test_the_logistic_model_is_the_same_in_any_units(units):
    table = correlated(400)
    groups = table[:, 0] - table[:, 3] + np.random.default_rng(1).normal(size=400) > 0
    found, expected = (d.LogisticRegSensitiveSubspace().fit(table * by, groups).basis_vectors_ for by in (units, 1))
    assert_allclose(found[:, 0].numpy() * units, expected[:, 0], rtol=1e-6)


def test_a_constant_that_rounding_has_split_does_not_lead_the_direction():
    table = correlated(400)
    table[:, 1] = np.where(np.arange(400) % 3, 0.3, 0.1 + 0.2)
    basis = d.LogisticRegSensitiveSubspace().fit(table, table[:, 0] > 3).basis_vectors_
    assert basis.abs().argmax() == 0


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@in_either_type
def test_svd_finds_a_second_direction_beside_a_column_of_another_size(unit, dtype, rtol):
    differences = torch.tensor(correlated(50) * [unit, 1, 0, 0]).to(dtype)
    assert_allclose(d.SVDSensitiveSubspaceDistance().fit(differences, 2).sigma, np.diag([0, 0, 1, 1]), atol=rtol)


@in_any_units
@pytest.mark.parametrize("prior", ["none", "identity", "inverse covariance"])
def test_explore_learns_the_same_distances(units, prior):
    x, y = correlated(3_000), correlated(3_000, 1)
    squares = np.square(x - y) @ [0.3, 0.05, 0.1, 0.02]
    alike = np.random.default_rng(2).random(3_000) < 2 / (1 + np.exp(squares))

    def learned(by):
        inverse = np.linalg.inv(np.cov(x.T)) / by / by[:, None]
        options = {"none": {}, "identity": {"shrinkage": 0.1}, "inverse covariance": {"prior": inverse}}[prior]
        return d.EXPLOREDistance().fit(x * by, y * by, alike, **options)(x * by, y * by)

    # The fit stops within about a hundredth, and the identity is another prior in other units.
    assert_allclose(learned(units), learned(np.ones(4)), rtol=0.06)


def best_matching(x, y):
    """The cost of transport, with each row repeated until the sets are equally large."""
    size = np.lcm(len(x), len(y))
    costs = cdist(x.repeat(size // len(x), axis=0), y.repeat(size // len(y), axis=0), "sqeuclidean")
    return costs[linear_sum_assignment(costs)].mean()


@pytest.mark.parametrize(("large", "small"), [(1, 1), (1e-9, 1e-9), (1e9, 1e9), (1e4, 1), (1e7, 1), (1e9, 1e-9)])
@pytest.mark.parametrize(("n", "m"), [(20, 20), (12, 18), (500, 500), (501, 501)])
def test_transport_is_exact_when_both_sets_hold_the_same_large_values(large, small, n, m):
    x, y = (correlated(rows, seed) * small for seed, rows in enumerate((n, m)))
    x[:, 0], y[:, 0] = np.arange(n) % 3 * large, np.arange(m) % 3 * large
    found = d.WassersteinDistance().fit(torch.eye(4))(x, y)
    assert found.item() == pytest.approx(best_matching(x, y), rel=1e-9, abs=0)


@in_any_units
@pytest.mark.parametrize("m", [12, 18])
def test_transport_under_the_inverse_covariance_is_the_same_in_any_units(units, m):
    x, y = correlated(12), correlated(m, 1)
    root = np.linalg.cholesky(np.linalg.inv(np.cov(y.T)))
    found = d.WassersteinDistance().fit(root @ root.T / units / units[:, None])(x * units, y * units)
    assert found.item() == pytest.approx(best_matching(x @ root, y @ root), rel=1e-8)


def test_transport_is_blind_to_large_moves_that_the_metric_ignores():
    direction, (x, y) = np.array([1.0, 2, -1, 0.5]), np.split(correlated(40), 2)
    sigma, moves = d.SensitiveSubspaceDistance().fit(direction).sigma, 1e9 * correlated(40, 1)[:, :1] * direction
    found = d.WassersteinDistance().fit(sigma)(x + moves[:20], y + moves[20:])
    assert found.item() == pytest.approx(best_matching(x @ sigma.numpy(), y @ sigma.numpy()), rel=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [3, 8, 100])
@pytest.mark.parametrize("scale", [1, 1e-5])
def test_no_distance_is_negative_in_half_precision_or_after_it(dtype, width, scale):
    random = torch.Generator().manual_seed(width)
    for _ in range(3):
        basis, x = torch.randn(width, 2, generator=random), torch.randn(20, width, generator=random)
        subspace = d.SensitiveSubspaceDistance().fit(basis)
        moved, sigma = x + 5 * basis[:, 0], scale * subspace.sigma
        for kind in (dtype, torch.float32):
            for metric in (subspace, d.MahalanobisDistances().fit(sigma), d.WassersteinDistance().fit(sigma)):
                assert metric.to(dtype).to(kind)(x.to(kind), moved.to(kind)).min() >= 0
            assert subspace(x.to(kind), moved.to(kind), itemwise_dist=False).min() >= 0


def test_a_matrix_that_half_precision_cannot_hold_is_refused():
    with pytest.raises(InputError, match="wider type"):
        d.MahalanobisDistances().fit(1e6 * torch.eye(2)).half()(torch.ones(2), torch.zeros(2))
