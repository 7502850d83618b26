"""A metric learned from pairs labelled comparable or not."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import normalize, softplus

from fairlab._utils.arguments import whole_number
from fairlab._utils.progress import task
from fairlab.distances.base import as_numbers, finite_matrix, float_type
from fairlab.distances.mahalanobis import QuadraticDistance, square_matrix, square_roots
from fairlab.errors import InputError

_MOST_STEPS, _TOLERANCE = 2_000, 1e-6
# Columns whose spreads under the prior differ by more than this are too uneven for the optimiser, until whitened.
_UNEVEN = 1e3


class EXPLOREDistance(QuadraticDistance):
    """Σ ⪰ 0 by maximum likelihood, with P(comparable) = 2 / (1 + exp d) for the squared distance d.

    For the n pairs' differences zᵢ, each of shape (d,), let dᵢ = zᵢ Σ zᵢᵀ. The fit maximises

        ∑ᵢ yᵢ log(2 / (1 + exp dᵢ)) + (1 − yᵢ) log tanh(dᵢ / 2)

    over Σ = FFᵀ, by L-BFGS on the square factor F, so that Σ is semidefinite at every step. With `shrinkage` s and a
    prior Σ₀ of rank r, it subtracts s/2 · (r log(tr M / r) − log det M) for M = Σ₀⁺Σ: the LogDet divergence of Σ from
    the nearest multiple of Σ₀. Directions in which no pair differs get the average weight of the others.

    References
    ----------
    Mukherjee, Yurochkin, Banerjee and Sun (2020). Two simple ways to learn individual fairness metrics from data. ICML.

    Examples
    --------
    >>> x, y = torch.randn(2, 200, 2, generator=torch.Generator().manual_seed(0))
    >>> alike = (x - y)[:, 0].abs() < 1
    >>> EXPLOREDistance().fit(x, y, alike).sigma.diag().argmax()
    tensor(0)
    """

    def fit(
        self,
        X1: Tensor,
        X2: Tensor,
        Y: Tensor,
        iters: int | None = None,
        batchsize: int | None = None,
        autoinfer_device: bool = True,
        *,
        prior: Tensor | None = None,
        shrinkage: float | None = None,
        seed: int = 0,
    ) -> Self:
        """Learn from the pairs (X1[i], X2[i]), each of shape (n, d). Y[i] is 1 if a pair is comparable and 0 if not.

        Parameters
        ----------
        iters : int, optional
            The most steps. By default the fit runs to convergence.
        batchsize : int, optional
            Pairs read at a time. With `iters`, each step learns from one batch, drawn by `seed`; without, from all.
        prior : Tensor of shape (d, d), optional
            A few dozen pairs cannot settle d² numbers. Σ is shrunk toward this matrix's shape, though not its scale,
            and what it ignores stays ignored.
        shrinkage : float, optional
            The prior's weight, roughly in pairs for each direction: 1 by default with a prior. Without a prior, it is
            toward the identity.
        """
        first, second = finite_matrix(X1, "X1"), finite_matrix(X2, "X2")
        if first.shape != second.shape:
            raise InputError(f"X1 has shape {(*first.shape,)} and X2 {(*second.shape,)}. Give one row a pair in each.")
        comparable = _labels(Y, len(first)).to(first.device)
        steps = _MOST_STEPS if iters is None else whole_number(iters, "iters")
        batch = len(first) if batchsize is None else whole_number(batchsize, "batchsize")
        if shrinkage is None:
            shrinkage = 0.0 if prior is None else 1.0
        if not 0 <= shrinkage < math.inf:
            raise InputError(f"shrinkage must be a number, 0 or more, not {shrinkage!r}.")

        differences = first.double() - second.double()
        allowed = _prior_factor(prior, differences)
        spreads = differences.norm(dim=0) * allowed.norm(dim=1)
        whiten = not shrinkage or bool((spreads.max() > _UNEVEN * spreads[spreads > 0]).any())
        differences = differences if prior is None else differences @ allowed
        if not differences[~comparable].any():
            raise InputError(
                "The pairs marked not comparable do not differ in any column that the metric may use. "
                "Mark some pairs that differ in what should matter."
            )
        moments = differences.T @ differences
        seen, unseen = _subspaces(moments, whiten)
        differences = differences @ seen
        scale = _best_scale(differences, comparable)
        loss = _Loss((differences * scale).float(), comparable, shrinkage, seen if whiten else None, batch)
        start = torch.eye(seen.shape[1]).to(seen)
        in_batches = iters is not None and batch < len(first)
        learned = scale * seen @ (_adam(loss, start, steps, seed) if in_batches else _lbfgs(loss, start, steps))
        if shrinkage:
            average = learned.norm() / len(start) ** 0.5
        else:
            average = ((learned * (moments @ learned)).sum() / moments.trace()).sqrt()
        whole = allowed @ torch.cat([learned, average * unseen], dim=1)
        self.sigma = (whole @ whole.T).to(first.device if autoinfer_device else "cpu", float_type(first, second))
        return self


@dataclass(frozen=True)
class _Loss:
    """The mean negative log posterior of a square factor F, under which a pair's squared distance is ‖z F‖².

    If the differences were whitened, `whitening` takes F back to the coordinates in which the prior is the identity.
    """

    differences: Tensor
    comparable: Tensor
    shrinkage: float
    whitening: Tensor | None
    batch: int

    def __call__(self, factor: Tensor, chosen: Tensor | slice = slice(None)) -> tuple[float, Tensor]:
        """The value and its gradient, on the chosen pairs."""
        differences, comparable = self.differences[chosen], self.comparable[chosen]
        total, gradient = factor.new_zeros(()), torch.zeros_like(factor)
        for rows, labels in zip(differences.split(self.batch), comparable.split(self.batch), strict=True):
            mapped = rows @ factor.float()
            losses, slopes = _losses(torch.linalg.vector_norm(mapped, dim=1).double().square(), labels)
            total += losses.sum()
            gradient += rows.T @ mapped.mul_(2 * slopes.float()[:, None])
        total, gradient = total / len(differences), gradient / len(differences)
        if self.shrinkage:
            pull = factor if self.whitening is None else self.whitening.T @ (self.whitening @ factor)
            weight, rank, trace = self.shrinkage / len(self.differences), len(factor), (factor * pull).sum()
            inverse, singular = torch.linalg.inv_ex(factor)
            if singular:  # A line search can land here, as its first step does with one feature. It must turn back.
                return float(total) + 1e3, gradient
            total += weight * (rank / 2 * (trace / rank).log() - torch.linalg.slogdet(factor).logabsdet)
            gradient += weight * (rank / trace * pull - inverse.T)
        return float(total), gradient


def _losses(squares: Tensor, comparable: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair's negative log likelihood and its slope in the squared distance, in forms that cannot overflow."""
    d = squares + 1e-8  # A pair at distance 0 that is marked not comparable has likelihood 0.
    losses = torch.where(comparable, softplus(d) - math.log(2), -(d / 2).tanh().log())
    # Far pairs get a slope that is tiny but not subnormal in float32, which would slow the matrix product.
    return losses, torch.where(comparable, d.sigmoid(), -1 / d.clamp(max=40).sinh())


def _best_scale(differences: Tensor, comparable: Tensor) -> float:
    """The multiple of the identity that is the most likely factor."""
    lengths = differences.square().sum(1)
    relative = lengths / lengths.mean()

    def loss(log: float) -> float:
        return float(_losses(relative * math.exp(log), comparable)[0].sum())

    best = minimize_scalar(loss, bounds=(-10, 10), options={"xatol": 1e-3})
    return math.sqrt(math.exp(best.x) / float(lengths.mean()))


def _lbfgs(loss: _Loss, start: Tensor, steps: int) -> Tensor:
    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        advance()
        value, gradient = loss(start.new_tensor(flat).view_as(start))
        return value, gradient.cpu().numpy().ravel()

    # SciPy's BLAS threads would spin against torch's between its small steps.
    with task("Learning from the pairs") as advance, threadpool_limits({"libscipy_openblas": 1}):
        options = {"maxiter": steps, "ftol": _TOLERANCE, "gtol": 0}
        found = minimize(objective, start.cpu().numpy().ravel(), jac=True, method="L-BFGS-B", options=options)
    return start.new_tensor(found.x).view_as(start)


def _adam(loss: _Loss, factor: Tensor, steps: int, seed: int) -> Tensor:
    optimiser, random = torch.optim.Adam([factor]), np.random.default_rng(seed)
    with task("Learning from the pairs", steps) as advance:
        for step in range(steps):
            chosen = torch.from_numpy(random.choice(len(loss.differences), loss.batch, replace=False))
            optimiser.param_groups[0]["lr"] = 0.2 / len(factor) ** 0.5 * (1 - step / steps)
            factor.grad = loss(factor, chosen.to(factor.device))[1]
            optimiser.step()
            advance()
    return factor


def _labels(values: Tensor, pairs: int) -> Tensor:
    labels = as_numbers(values, "Y").detach().flatten()
    if len(labels) != pairs:
        raise InputError(f"There are {pairs:,} pairs but {len(labels):,} labels in Y. Give one label a pair.")
    if not ((labels == 0) | (labels == 1)).all():
        raise InputError("Y must hold 1 for a comparable pair and 0 for one that is not, and nothing else.")
    if labels.all() or not labels.any():
        given, missing = ("comparable", "not comparable") if labels.all() else ("not comparable", "comparable")
        raise InputError(f"Every pair is marked {given}. EXPLORE needs both kinds: mark some pairs as {missing}.")
    return labels == 1


def _prior_factor(prior: Tensor | None, differences: Tensor) -> Tensor:
    """A (d, rank) matrix P with PPᵀ = prior."""
    width = differences.shape[1]
    matrix = torch.eye(width) if prior is None else square_matrix(prior, "prior")
    root, negative = square_roots(matrix.to(differences.device))
    if len(matrix) != width or negative is not None:
        raise InputError(f"prior must be a positive semidefinite matrix of shape ({width}, {width}).")
    if root.ndim == 1:
        return root.diag()[:, root > 0]
    # Rows of one length, or a column in large units would seem to be ignored.
    _, values, vectors = torch.linalg.svd(normalize(root, dim=1, eps=1e-300))
    return root @ vectors[values > 1e-12 * values[0]].T


def _subspaces(moments: Tensor, whiten: bool) -> tuple[Tensor, Tensor]:
    """From the pairs' second moments, bases for the directions in which they differ and for the rest.

    Whitening evens out the likelihood's curvature. Without it the search starts from the prior, which suits few pairs.
    """
    scale = moments.diagonal().sqrt() if whiten else torch.ones_like(moments[0])
    scale = scale.where(scale > 0, 1)
    values, vectors = torch.linalg.eigh(moments / scale / scale[:, None])
    seen, vectors = values > 1e-11 * values[-1], vectors / scale[:, None]
    return vectors[:, seen] / (values[seen].sqrt() if whiten else 1), torch.linalg.qr(vectors[:, ~seen]).Q
