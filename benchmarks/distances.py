"""All pairs, neighbours, Wasserstein and EXPLORE beside inFairness and scikit-learn.

python -m benchmarks.distances [--device cuda] [--only pairs neighbours wasserstein explore]

Only fairlab runs on the device, and neighbours are always searched on the CPU.
Without inFairness, its rows give fairlab's time alone.
"""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import expit, log_expit
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

import fairlab
from benchmarks.memory import extra_memory, in_fresh_process
from benchmarks.timing import print_ratio, raced, timed
from fairlab import distances

try:
    from inFairness import distances as peer
except ImportError:
    peer = None

K = 10
# fairlab is timed to the likelihood that inFairness has reached after each of these.
PEER_STEPS = (100, 1_000)


def adult_rows() -> Tensor:
    """Adult with one-hot categories and standardised numbers, in float32."""
    table, spec = fairlab.load_example("adult")
    return fairlab.fit_metric(table, spec).encode(table).float()


def some_sigma(width: int) -> Tensor:
    """A dense matrix, so that neither side can take a short cut."""
    basis = torch.randn(width, 3, generator=torch.Generator().manual_seed(0))
    return distances.SensitiveSubspaceDistance().fit(basis).sigma


def require(same: bool, work: str) -> None:
    if not same:
        raise SystemExit(f"{work}: fairlab and its peer give different answers.")


def alone(work: str, seconds: float) -> None:
    print(f"{work}: fairlab {seconds:.3g} s (inFairness is not installed)", flush=True)


def pairs(device: str) -> None:
    rows = adult_rows()
    x, y, sigma = rows[:2_000], rows[1_000:3_000], some_sigma(rows.shape[1])
    metric, a, b = distances.MahalanobisDistances().fit(sigma).to(device), x.to(device), y.to(device)
    ours, found = timed(lambda: metric(a, b, itemwise_dist=False).cpu(), 41)
    bare, _ = timed(lambda: (a @ b.T).cpu(), 41)
    work = f"All pairs, {len(x):,} × {len(y):,} × {rows.shape[1]}"
    verdict = "met" if ours <= 2.5 * bare else "MISSED"
    print(f"{work}: {ours / bare:.2g} times one bare matrix product of {bare:.3g} s (target 2.5, {verdict})")
    if peer is None:
        alone(work, ours)
        return
    their_metric = peer.MahalanobisDistances()
    their_metric.fit(sigma)
    theirs, their_found = timed(lambda: their_metric(x, y, itemwise_dist=False)[0], 3)
    require(torch.allclose(found, their_found, rtol=1e-4, atol=1e-5) and not found.diagonal(-1_000).any(), work)
    print_ratio(work, ours, "inFairness", theirs, 150)


def _neighbour_memory(device: str) -> float:
    rows = adult_rows().to(device)
    return extra_memory(lambda: distances.EuclideanDistance().nearest(rows, rows, K))[0]


def neighbours(device: str) -> None:
    rows = adult_rows()
    placed = rows.to(device)
    search = NearestNeighbors(n_neighbors=K, algorithm="brute")
    ours, found, theirs, their_found = raced(
        lambda: distances.EuclideanDistance().nearest(placed, placed, K)[0].cpu(),
        lambda: search.fit(rows.numpy()).kneighbors(rows.numpy())[0],
        3,
    )
    work = f"{K} nearest neighbours of {len(rows):,} rows"
    require(np.allclose(found, their_found, atol=1e-4), work)
    print_ratio(work, ours, "scikit-learn", theirs, 3)
    print(f"{work}: {in_fresh_process(_neighbour_memory, device):,.0f} MB extra (target 1,000 MB)")


def wasserstein(device: str) -> None:
    x, y = torch.randn(2, 256, 20, 16, generator=torch.Generator().manual_seed(0))
    metric, a, b = distances.WassersteinDistance().fit(some_sigma(16)).to(device), x.to(device), y.to(device)
    work = "Wasserstein, 256 sets of 20 × 16"
    if peer is None:
        alone(work, timed(lambda: metric(a, b).cpu(), 41)[0])
        return
    their_metric = peer.WassersteinDistance()
    their_metric.fit(some_sigma(16))
    # Three calls a turn, since the first call after inFairness also hands the memory that it freed back to the system.
    ours, found, theirs, their_found = raced(lambda: metric(a, b).cpu(), lambda: their_metric(x, y), 15, calls=3)
    require(torch.allclose(found, their_found, rtol=1e-4), work)
    print_ratio(work, ours, "inFairness", theirs, 20)


def _labelled_pairs(count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Random pairs of Adult's rows, with synthetic labels drawn from EXPLORE's model under a known metric."""
    rows, random = adult_rows(), np.random.default_rng(0)
    first, second = rows[random.integers(len(rows), size=(2, count))]
    squares = np.square((first - second).numpy() @ random.normal(size=(rows.shape[1], 10))).sum(1)
    return first, second, torch.from_numpy(random.random(count) < 2 * expit(-squares / np.median(squares))).float()


def _log_likelihood(sigma: Tensor, first: Tensor, second: Tensor, labels: Tensor) -> float:
    apart = (first - second).double()
    squares = ((apart @ sigma.cpu().double()) * apart).sum(1).clamp(min=1e-8).numpy()
    return float(np.where(labels, np.log(2) + log_expit(-squares), np.log(np.tanh(squares / 2))).mean())


def explore(device: str) -> None:
    both = _labelled_pairs(40_000)
    train, test = ([part[half] for part in both] for half in (slice(20_000), slice(20_000, None)))
    first, second, labels = (part.to(device) for part in train)

    def fit(**options: Any) -> Tensor:
        return distances.EXPLOREDistance().fit(first, second, labels, **options).sigma.cpu()

    work = "EXPLORE, 20,000 Adult pairs"
    seconds, converged = timed(fit, 3)
    sigmas = {f"fairlab to convergence, in {seconds:.3g} s": converged, "fairlab with shrinkage=1": fit(shrinkage=1)}
    for steps in PEER_STEPS if peer else ():
        their_metric = peer.EXPLOREDistance()
        np.random.seed(0)  # noqa: NPY002 (inFairness draws from the global generator)
        theirs, _ = timed(partial(their_metric.fit, *train, iters=steps, batchsize=10_000), 1)
        sigmas[f"inFairness after {steps:,} steps"] = their_metric.sigma
        goal = _log_likelihood(their_metric.sigma, *train)
        needed = next((iters for iters in range(1, 100) if _log_likelihood(fit(iters=iters), *train) >= goal), 0)
        require(needed > 0, work)
        ours, _ = timed(partial(fit, iters=needed), 3)
        print_ratio(f"{work}, to the log likelihood {goal:.4f}", ours, f"inFairness ({steps:,} steps)", theirs, 10)
    for name, sigma in sigmas.items():
        seen, new = (_log_likelihood(sigma, *part) for part in (train, test))
        print(f"{work}: mean log likelihood {seen:.4f}, and {new:.4f} on as many new pairs, for {name}", flush=True)


def main() -> None:
    works = {work.__name__: work for work in (pairs, neighbours, wasserstein, explore)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", choices=works, default=list(works))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="inFairness")  # deprecated calls, and exponentials that overflow
    for name in arguments.only:
        works[name](arguments.device)


if __name__ == "__main__":
    main()
