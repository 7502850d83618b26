import pytest
import torch

from fairlab import InputError
from fairlab._utils.resources import product_type, resolve_device
from fairlab.distances import EuclideanDistance


@pytest.mark.parametrize(("name", "cards"), [("cuda:7", 2), ("cuda", 0), ("cuda:x", 1), ("cpu:x", 0), ("tpu", 0)])
def test_a_device_that_is_not_there_is_refused(name, cards, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    with pytest.raises(InputError, match="Choose from cpu" + ", cuda, cuda:0" * (cards > 0)):
        resolve_device(name)
    if cards:
        assert resolve_device(f"cuda:{cards - 1}").index == cards - 1


def test_the_cpu_is_resolved_without_asking_the_driver(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", pytest.fail)
    assert resolve_device(None) == resolve_device("cpu") == torch.device("cpu")


def test_neighbours_are_exact_when_the_user_has_allowed_tf32(device, monkeypatch):
    def rounded(matrix):
        return (
            (matrix.contiguous().view(torch.int32) & -(2**13)).view(torch.float32)
            if matrix.dtype == torch.float32
            else matrix
        )

    rows = torch.randn(600, 6, generator=torch.Generator().manual_seed(0), dtype=torch.float64).to(device)
    rows[::2] += 30
    product = torch.bmm
    monkeypatch.setattr(torch, "bmm", lambda a, b, **out: product(rounded(a), rounded(b), **out))
    assert product_type() == torch.float32
    torch.set_float32_matmul_precision("high")
    try:
        found = EuclideanDistance()(rows.float(), rows.float(), itemwise_dist=False)
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
    torch.testing.assert_close(found, (rows[:, None] - rows).norm(dim=2).float(), rtol=1e-5, atol=1e-5)
