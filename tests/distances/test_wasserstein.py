import numpy as np
import ot
import pytest
import torch

from fairlab import InputError
from fairlab.distances import WassersteinDistance


@pytest.fixture
def transport(randn):
    factor = randn(3, 2)
    return WassersteinDistance().fit(factor @ factor.T)


def test_by_hand(device):
    metric = WassersteinDistance().fit(torch.tensor([[2.0]])).to(device)
    x, y = torch.tensor([[[0.0], [10.0]], [[11.0], [3.0]]], device=device)
    assert metric(x, y).tolist() == pytest.approx([2 * (9 + 1) / 2])
    assert metric(x, y[:1]).tolist() == pytest.approx([2 * (121 + 1) / 2])
    assert metric(x, x.flip(0)).tolist() == [0]


@pytest.mark.parametrize(("n", "m"), [(1, 1), (12, 12), (5, 9), (9, 1), (350, 350)])
def test_it_matches_pot(transport, randn, n, m):
    x, y = randn(4, n, 3), randn(4, m, 3)
    apart = (x[:, :, None] - y[:, None]).cpu().numpy()
    costs = np.einsum("bnmi,ij,bnmj->bnm", apart, transport.sigma.cpu().numpy(), apart)
    assert transport(x, y).tolist() == pytest.approx([ot.emd2([], [], np.ascontiguousarray(cost)) for cost in costs])


@pytest.mark.parametrize("m", [4, 3])
def test_gradcheck(transport, randn, m):
    assert torch.autograd.gradcheck(transport, (randn(2, 4, 3).requires_grad_(), randn(2, m, 3).requires_grad_()))


def test_it_survives_a_state_dict(transport, randn):
    fresh, (x, y) = WassersteinDistance(), randn(2, 3, 4, 3)
    fresh.load_state_dict(transport.state_dict())
    assert fresh(x, y).tolist() == transport(x, y).tolist()


def test_sets_that_cannot_be_compared_are_refused(transport, randn):
    huge = randn(1, 3).expand(50_000, 3)
    for x, y, message in [
        (randn(2, 4, 3), randn(3, 4, 3), "equally many"),
        (randn(0, 3), randn(4, 3), "a row or more"),
        (huge, huge, "Compare samples"),
    ]:
        with pytest.raises(InputError, match=message):
            transport(x, y)


def test_an_outlier_in_both_sets_costs_the_others_no_digits(transport, randn):
    x, y = randn(2, 3, 12, 3)
    far = torch.full_like(x[:, :1], 1e9)
    found = transport(torch.cat([x, far], dim=1), torch.cat([far, y], dim=1))
    assert (13 * found).tolist() == pytest.approx((12 * transport(x, y)).tolist())
