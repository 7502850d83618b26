import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fairlab import InputError
from fairlab.distances import EXPLOREDistance


@pytest.fixture
def planted(randn):
    """Pairs labelled by EXPLORE's own model, under a metric that ignores one direction."""
    direction = torch.nn.functional.normalize(randn(4), dim=0)
    sigma = (torch.eye(4).to(direction) - direction.outer(direction)) / 4
    x, y = randn(2, 8_000, 4)
    chance = 2 / (1 + (((x - y) @ sigma) * (x - y)).sum(1).exp())
    return x, y, torch.special.ndtr(randn(8_000)) < chance, sigma, direction


def test_one_column_has_the_likelihood_s_closed_form(device):
    # Every pair is 2 apart and a quarter are comparable, so 2 / (1 + exp 4σ) = 1/4.
    x = torch.full((100, 1), 2.0, device=device)
    metric = EXPLOREDistance().fit(x, 0 * x, torch.arange(100) < 25)
    assert metric.sigma.item() == pytest.approx(math.log(7) / 4, rel=1e-3)


@pytest.mark.parametrize("options", [{}, {"batchsize": 1_000}, {"iters": 300, "batchsize": 1_000}])
def test_the_planted_metric_is_recovered(planted, options):
    x, y, labels, sigma, direction = planted
    metric = EXPLOREDistance().fit(x, y, labels, **options)
    assert_close(metric.sigma, sigma, atol=0.03, rtol=0)
    assert metric(direction, 0 * direction).item() < 0.01


def test_iters_is_honoured(planted):
    x, y, labels, sigma, _ = planted
    early, late = (EXPLOREDistance().fit(x, y, labels, iters=n, batchsize=500).sigma - sigma for n in (1, 200))
    assert late.norm() < early.norm() / 2


def test_batches_follow_the_seed_and_leave_global_state_alone(planted):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (EXPLOREDistance().fit(*planted[:3], 20, 100, seed=seed).sigma for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()  # noqa: NPY002


def test_huge_distances_and_a_contradictory_pair_do_not_overflow(planted):
    x, y, labels, sigma, _ = planted
    x[0], labels[0] = 1e3, False
    x[1], labels[1] = y[1], False
    metric = EXPLOREDistance().fit(1e5 * x, 1e5 * y, labels)
    assert_close(1e10 * metric.sigma, sigma, atol=0.03, rtol=0)


def test_shrinkage_tends_to_the_prior_s_shape(planted):
    x, y, labels = (part[:40] for part in planted[:3])
    prior = torch.tensor([1.0, 4.0, 0.0, 1.0]).diag().to(x)
    strong, weak = (EXPLOREDistance().fit(x, y, labels, prior=prior, shrinkage=s).sigma for s in (1e4, 0.1))
    assert_close(strong / strong[0, 0], prior, atol=0.02, rtol=0)
    assert (weak / weak[0, 0] - prior).abs().max() > 0.2
    assert not weak[2].any()


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1, 1], "as not comparable"), ([0, 0], "as comparable"), ([0, 2], "nothing else"), ([1], "one label a pair")],
)
def test_unusable_labels_say_what_is_missing(labels, message):
    with pytest.raises(InputError, match=message):
        EXPLOREDistance().fit(torch.eye(2), -torch.eye(2), torch.tensor(labels))
