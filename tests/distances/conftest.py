import pytest
import torch

from fairlab import distances as d


@pytest.fixture
def randn(device):
    """Seeded normal float64 tensors on the device under test."""
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator, dtype=torch.float64).to(device)


def _square(randn):
    factor = randn(5, 5)
    return factor @ factor.T


def _explore(randn):
    x, y = randn(2, 200, 5)
    return d.EXPLOREDistance().fit(x, y, (x - y + randn(200, 5) / 2)[:, :2].norm(dim=1) < 1.5)


FITS = {
    "euclidean": lambda randn: d.EuclideanDistance().fit(),
    "protected": lambda randn: d.ProtectedEuclideanDistance().fit([1, 3], 5),
    "squared": lambda randn: d.SquaredEuclideanDistance().fit(5),
    "mahalanobis": lambda randn: d.MahalanobisDistances().fit(_square(randn)),
    "subspace": lambda randn: d.SensitiveSubspaceDistance().fit(randn(5, 2)),
    "svd": lambda randn: d.SVDSensitiveSubspaceDistance().fit(list(randn(6, 3, 5)), 2),
    "logistic": lambda randn: d.LogisticRegSensitiveSubspace().fit(randn(80, 5), randn(80, 1) > 0),
    "mean_difference": lambda randn: d.MeanDifferenceSubspace().fit(randn(80, 5), randn(80, 1) > 0),
    "explore": _explore,
}


@pytest.fixture(params=FITS)
def metric(request, randn, device):
    """Each metric between rows, fitted on five columns."""
    return FITS[request.param](randn).to(device)


@pytest.fixture
def by_definition(metric):
    """All distances under `metric`, from the n × m × d differences and the formula."""

    def compute(x, y):
        apart = x.double()[..., :, None, :] - y.double()[..., None, :, :]
        if hasattr(metric, "sigma"):
            return torch.einsum("...i,ij,...j->...", apart, metric.sigma.double(), apart)
        return (apart * getattr(metric, "protected_vector", 1)).norm(dim=-1)

    return compute
