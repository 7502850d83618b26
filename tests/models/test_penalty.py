import pytest
import torch

import fairlab
from fairlab import InputError, distances
from fairlab.models.penalty import FairPenalty

FREE = torch.tensor([[1.0], [1.0], [0.0]])


def subspace():
    return distances.SensitiveSubspaceDistance().fit(FREE)


def test_for_a_linear_network_it_is_the_largest_change_over_the_ellipsoid(device):
    sigma = torch.tensor([[2.0, 1, 0], [1, 1, 0], [0, 0, 0]], dtype=torch.float64)
    w = torch.tensor([1.0, -2, 0.5], dtype=torch.float64)
    largest = w @ torch.linalg.solve(torch.eye(3) / 9 + sigma / sigma.diag().mean() / 0.5**2, w)
    batch = torch.arange(12.0, dtype=torch.float64, device=device).reshape(4, 3)
    for scale in (1, 1_000):
        penalty = FairPenalty(distances.MahalanobisDistances().fit(scale * sigma).to(device), 2, reach=3, radius=0.5)
        assert penalty(lambda rows: rows @ w.to(device), batch).item() == pytest.approx(2 * float(largest))


def test_training_with_it_drops_the_sensitive_direction_and_keeps_the_rest():
    x = torch.randn(500, 3, generator=torch.Generator().manual_seed(0))
    y = x @ torch.tensor([2.0, 0, 1])
    w = torch.zeros(3, requires_grad=True)
    penalty = FairPenalty(subspace(), 5, reach=3, radius=0.01)
    for _ in range(300):
        loss = (x @ w - y).square().mean() + penalty(lambda rows: rows @ w, x)
        w.data -= 0.01 * torch.autograd.grad(loss, w)[0]
    assert w.tolist() == pytest.approx([1, -1, 1], abs=0.12)


def test_it_is_seeded_and_leaves_the_network_and_the_global_state_alone():
    network = torch.nn.Sequential(
        torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Tanh(), torch.nn.Dropout(), torch.nn.Linear(8, 2)
    )
    network[2].eval()
    batch, state = torch.arange(60.0).reshape(20, 3).sin(), torch.get_rng_state()
    values = [FairPenalty(subspace(), seed=seed)(network, batch).item() for seed in (0, 0, 1)]
    assert values[0] == values[1] != values[2]
    assert torch.equal(torch.get_rng_state(), state)
    assert [part.training for part in network] == [True, True, False, True, True]
    assert network[1].num_batches_tracked == 0
    assert all(parameter.grad is None for parameter in network.parameters())
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            value = FairPenalty(subspace())(network, batch.clone())
        assert (value.item(), value.requires_grad) == (values[0], False)


def test_it_takes_every_linear_metric_and_refuses_the_others_by_name(german):
    table, spec = german[0][:200], german[1]
    for name in ("euclidean", "protected_euclidean", "mahalanobis", "logistic", "weighted"):
        metric = fairlab.fit_metric(table, spec, name)
        age = metric.encoding.coordinates("age")
        value = FairPenalty(metric.distance, 1, reach=3, radius=0.01)(
            lambda rows, age=age: rows[:, age], metric.encode(table).float()
        )
        assert value.item() == pytest.approx(0.01**2 if name == "euclidean" else 9, rel=1e-3)
    transport = fairlab.fit_metric(table, spec, "transport")
    for given in (transport, transport.distance):
        with pytest.raises(InputError, match=r"linear metric.*transport"):
            FairPenalty(given)
    with pytest.raises(InputError, match="WassersteinDistance is not one"):
        FairPenalty(distances.WassersteinDistance().fit(torch.eye(2)))


def test_bad_input_is_named():
    with pytest.raises(InputError, match="weight must be at least 0"):
        FairPenalty(subspace(), -1)
    with pytest.raises(InputError, match="has 2 columns, but the metric takes 3"):
        FairPenalty(subspace())(lambda rows: rows, torch.ones(4, 2))
    with pytest.raises(InputError, match="logits, not its decisions"):
        FairPenalty(subspace())(lambda rows: rows > 0, torch.ones(4, 3))
