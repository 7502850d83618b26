"""What holds for every metric between rows."""

import copy
import pickle

import pytest
import torch
from torch.testing import assert_close

from fairlab import InputError
from fairlab import distances as d


def test_rows_in_step_all_pairs_and_batches_follow_the_formula(metric, by_definition, randn):
    x, y = randn(3, 7, 5), randn(3, 4, 5)
    assert_close(metric(x, y, itemwise_dist=False), by_definition(x, y))
    assert_close(metric(x[0], y[0], itemwise_dist=False), by_definition(x[0], y[0]))
    assert_close(metric(x[0, :4], y[0]), by_definition(x[0, :4], y[0]).diagonal()[:, None])
    assert_close(metric(x[0, 0], y[0, 0]), by_definition(x[0, :1], y[0, :1]))
    assert metric(x[0], y[0], itemwise_dist=False).shape == (7, 4)
    assert metric(x[0, :0], y[0], itemwise_dist=False).shape == (0, 4)


@pytest.mark.parametrize("offset", [0, 1e3, 5e5])
def test_float32_keeps_its_digits_among_far_apart_clusters(metric, by_definition, randn, offset):
    x = (randn(300, 5) + offset * randn(300, 1).sign()).float()
    x[7] = x[250]
    found = metric(x, x.clone(), itemwise_dist=False)
    assert found.dtype == torch.float32
    assert_close(found.double(), by_definition(x, x), rtol=2e-4, atol=1e-6)
    assert not found.diagonal().any()
    assert found[7, 250] == 0


def test_gradients_are_right_and_finite_at_zero(metric, randn):
    x, y = randn(4, 5).requires_grad_(), randn(4, 5).requires_grad_()
    for itemwise in (True, False):
        assert torch.autograd.gradcheck(lambda a, b, itemwise=itemwise: metric(a, b, itemwise), (x, y))
        (gradient,) = torch.autograd.grad(metric(x, x.detach(), itemwise).sum(), x)
        assert gradient.isfinite().all()


def test_the_transformed_coordinates_are_euclidean(metric, by_definition, randn):
    x = randn(9, 5)
    placed = metric.transform(x)
    plain = (placed[:, None] - placed).norm(dim=-1)
    assert_close(plain.square() if metric.squared else plain, by_definition(x, x))


def test_a_fitted_metric_survives_copying_and_moving(metric, randn, device):
    x, y = randn(2, 6, 5)
    fresh = type(metric)()
    fresh.load_state_dict(metric.state_dict())
    assert metric.to(device) is metric
    for twin in (fresh, copy.deepcopy(metric), pickle.loads(pickle.dumps(metric))):
        assert_close(twin(x, y), metric(x, y))
    assert metric(x, y).min() > 0


def test_a_new_state_replaces_the_old_one(randn):
    x, y = randn(2, 3, 2)
    metric = d.SquaredEuclideanDistance().fit(2)
    before = metric(x, y)
    metric.load_state_dict({"sigma": 3 * torch.eye(2)})
    assert_close(metric(x, y), 3 * before)


def test_all_pairs_build_no_tensor_of_differences(metric, randn):
    x = randn(400, 5).cpu()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        found = metric.cpu()(x, x, itemwise_dist=False)
    assert found.nbytes <= max(event.self_cpu_memory_usage for event in profile.events()) < 2 * found.nbytes


def test_too_many_pairs_are_refused_and_point_to_nearest(metric, randn):
    x = randn(1, 5).expand(1_000_000, 5)
    with pytest.raises(InputError, match=r"nearest.*FAIRLAB_MAX_MATRIX_MB"):
        metric(x, x, itemwise_dist=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: d.MahalanobisDistances()(torch.ones(2), torch.ones(2)), "not fitted"),
        (lambda: d.SquaredEuclideanDistance().fit(3)(torch.ones(2), torch.ones(2)), "2 columns.*fitted for 3"),
        (lambda: d.EuclideanDistance()(torch.ones(2, 3), torch.ones(4, 3)), "itemwise_dist=False"),
        (lambda: d.EuclideanDistance()([["a"]], [["b"]]), "fit_metric"),
        (lambda: d.ProtectedEuclideanDistance().fit([3], 3), "from 0 to 2"),
        (lambda: d.MahalanobisDistances().fit(torch.ones(2, 3)), "square"),
        (lambda: d.MahalanobisDistances().fit(torch.full((2, 2), torch.nan)), "missing or infinite"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
