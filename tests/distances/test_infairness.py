"""fairlab's modules give inFairness's values, and work inside its trainers, auditors and post-processing."""

import warnings

import numpy as np
import pytest
import torch
from torch.nn.functional import mse_loss
from torch.testing import assert_close

from fairlab import FairlabWarning
from fairlab import distances as ours

pytestmark = pytest.mark.filterwarnings("ignore:.*(vmap|functorch)")
pytest.importorskip("inFairness")
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*(vmap|functorch)")  # inFairness uses names that torch has deprecated
    from inFairness import auditor, fairalgo, postprocessing
    from inFairness import distances as theirs

X, OTHER = torch.randn(2, 24, 4, generator=torch.Generator().manual_seed(0))
BASIS, Y = X[:2].T, X[:, :1] + 1


def fitted(library, name, *arguments):
    metric = getattr(library, name)()
    metric.fit(*arguments)
    return metric


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("EuclideanDistance", []),
        ("ProtectedEuclideanDistance", [[1], 4]),
        ("SquaredEuclideanDistance", [4]),
        ("MahalanobisDistances", [X.T @ X]),
        ("SensitiveSubspaceDistance", [BASIS]),
        ("SVDSensitiveSubspaceDistance", [X.numpy(), 2]),
        ("SVDSensitiveSubspaceDistance", [list(X.view(6, 4, 4).numpy()), 2]),
    ],
)
def test_the_same_fit_gives_the_same_distances(name, arguments):
    with torch.random.fork_rng():
        assert_close(*(fitted(library, name, *arguments)(X, OTHER) for library in (ours, theirs)), atol=1e-4, rtol=1e-4)


def test_wasserstein_agrees():
    sets = X.view(4, 6, 4), OTHER.view(4, 6, 4)
    assert_close(*(fitted(library, "WassersteinDistance", X.T @ X)(*sets) for library in (ours, theirs)))


def step(trainer, *batch):
    trainer(*batch).loss.backward()
    return trainer.network.weight.grad


def smoothed(metric):
    graph = postprocessing.GraphLaplacianIF(metric, is_output_probas=False)
    graph.add_datapoints(X, Y)
    return graph.postprocess("exact", lambda_param=1.0, scale=0.5, threshold=20.0).y_solution


USES = {
    "SenSeI": lambda net, dx, dy: step(fairalgo.SenSeI(net, dx, dy, mse_loss, 2.0, 0.1, 3, 0.05), X, Y),
    "SenSR": lambda net, dx, dy: step(fairalgo.SenSR(net, dx, mse_loss, 0.1, 1.0, 1.0, 3, 0.05), X, Y),
    "SenSTIR": lambda net, dx, dy: step(
        fairalgo.SenSTIR(net, dx, fitted_like(dy, 6), 1.0, 0.1, 2, 0.05, 4), X.view(4, 6, 4), Y.abs().view(4, 6)
    ),
    "SenSeIAuditor": lambda net, dx, dy: (
        auditor.SenSeIAuditor(dx, dy, 3, 0.05).audit(net, X, Y, mse_loss).lossratio_mean
    ),
    "SenSRAuditor": lambda net, dx, dy: auditor.SenSRAuditor(mse_loss, dx, 3, 0.05).audit(net, X, Y).lossratio_mean,
    "GraphLaplacianIF": lambda net, dx, dy: smoothed(dx),
}


def fitted_like(metric, width):
    other = type(metric)()
    other.fit(width)
    return other


@pytest.mark.parametrize("use", USES)
def test_inside_infairness_the_result_is_that_of_its_own_metrics(use):
    results = []
    for library in (ours, theirs):
        metrics = fitted(library, "SensitiveSubspaceDistance", BASIS), fitted(library, "SquaredEuclideanDistance", 1)
        with torch.random.fork_rng():  # inFairness draws from the global generator
            torch.manual_seed(0)
            results.append(np.asarray(USES[use](torch.nn.Linear(4, 1), *metrics)))
    assert results[0].any()
    np.testing.assert_allclose(*results, rtol=1e-3, atol=1e-5)


def test_state_dicts_go_both_ways():
    peer = fitted(theirs, "SensitiveSubspaceDistance", BASIS)
    metric = ours.LogisticRegSensitiveSubspace().fit(X, Y > 1)
    back = fitted(theirs, "SensitiveSubspaceDistance", BASIS)
    back.load_state_dict(metric.state_dict(), strict=False)
    assert_close(back(X, OTHER), metric(X, OTHER))
    metric.load_state_dict(peer.state_dict())
    assert_close(metric(X, OTHER), peer(X, OTHER))
    assert_close(metric.compute_projection_complement(metric.basis_vectors_), peer.sigma)
    assert (metric.logistic_regression_models, metric.device) == ([], peer.device)


def test_a_sigma_that_wants_a_gradient_is_told_that_it_gets_none():
    with pytest.warns(FairlabWarning, match="no gradient reaches it"):
        ours.MahalanobisDistances().fit(torch.eye(2, requires_grad=True))
