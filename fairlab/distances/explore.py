"""A metric learned from pairs labelled comparable or not."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import softplus

from fairlab._utils.arguments import whole_number
from fairlab._utils.progress import task
from fairlab.distances.base import as_numbers, finite_matrix, float_type
from fairlab.distances.mahalanobis import QuadraticDistance, square_matrix, square_roots
from fairlab.errors import InputError

_DEFAULT_SHRINKAGE = 1.0
# Added to every distance: a pair at distance 0 that is marked not comparable has likelihood 0.
_FLOOR = 1e-8
_WALL = 1e3
_MOST_STEPS = 2_000
_TOLERANCE = 1e-6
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
    >>> import torch
    >>> from fairlab.distances import EXPLOREDistance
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
        """Learn from the pairs (X1[i], X2[i]).

        Parameters
        ----------
        X1, X2 : Tensor of shape (n, d)
        Y : Tensor of shape (n,)
            1 for comparable and 0 for not.
        iters : int, optional
            The most steps. By default the fit runs to convergence.
        batchsize : int, optional
            Pairs read at a time. With `iters`, each step learns from one batch; without, from all of them.
        autoinfer_device : bool
            Whether the metric stays on the data's device; otherwise on the CPU.
        prior : Tensor of shape (d, d), optional
            A few dozen pairs cannot settle d² numbers. Σ is shrunk toward this matrix's shape, though not its scale,
            and what it ignores stays ignored.
        shrinkage : float, optional
            The prior's weight, roughly in pairs for each direction: 1 by default with a prior. Without a prior, it is
            toward the identity.
        seed : int
            For the batches.

        Returns
        -------
        self

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import EXPLOREDistance
        >>> x, y = torch.randn(2, 200, 2, generator=torch.Generator().manual_seed(0))
        >>> alike = (x - y)[:, 0].abs() < 1
        >>> EXPLOREDistance().fit(x, y, alike, prior=torch.tensor([1.0, 0.0]).diag()).sigma[1, 1]
        tensor(0.)
        """
        first, second = finite_matrix(X1, "X1"), finite_matrix(X2, "X2")
        if first.shape != second.shape:
            raise InputError(
                f"X1 has shape {tuple(first.shape)} and X2 {tuple(second.shape)}. Give one row a pair in each."
            )
        comparable = _labels(Y, len(first)).to(first.device)
        steps = None if iters is None else whole_number(iters, "iters")
        batch = len(first) if batchsize is None else whole_number(batchsize, "batchsize")
        if shrinkage is None:
            shrinkage = 0.0 if prior is None else _DEFAULT_SHRINKAGE
        if not 0 <= shrinkage < math.inf:
            raise InputError(f"shrinkage must be a number, 0 or more, not {shrinkage!r}.")

        differences = first.double() - second.double()
        allowed = _prior_factor(prior, differences)
        whiten = not shrinkage or _uneven(differences.norm(dim=0) * allowed.norm(dim=1))
        differences = differences if prior is None else differences @ allowed
        if not differences[~comparable].any():
            raise InputError(
                "The pairs marked not comparable do not differ in any column that the metric may use. "
                "Mark some pairs that differ in what should matter."
            )
        moments = differences.T @ differences
        seen, unseen = _subspaces(moments, whiten)
        problem = _Problem(differences @ seen, comparable, shrinkage, seen if whiten else None, batch)
        problem, scale = problem.rescaled()
        if steps is not None and batch < len(first):
            factor = _descend_in_batches(problem, steps, seed)
        else:
            factor = _descend(problem, steps or _MOST_STEPS)
        learned = scale * seen @ factor
        # The pairs say nothing of directions in which none of them differs, so those get an average weight.
        average = (
            ((learned * (moments @ learned)).sum() / moments.trace()).sqrt()
            if not shrinkage
            else learned.norm() / len(factor) ** 0.5
        )
        whole = allowed @ torch.cat([learned, average * unseen], dim=1)
        self.sigma = (whole @ whole.T).to(first.device if autoinfer_device else "cpu", float_type(first, second))
        return self


@dataclass(frozen=True)
class _Problem:
    """The mean negative log posterior of a square factor F, under which a pair's squared distance is ‖z F‖².

    If the differences were whitened, `whitening` takes F back to the coordinates in which the prior is the identity.
    """

    differences: Tensor
    comparable: Tensor
    shrinkage: float
    whitening: Tensor | None
    batch: int

    def rescaled(self) -> tuple["_Problem", float]:
        """The same problem in float32, scaled so that the identity is the best of its multiples; and that scale."""
        lengths = self.differences.square().sum(1)
        lengths, mean = lengths / lengths.mean(), float(lengths.mean())
        best = minimize_scalar(
            lambda log: float(_losses(lengths * math.exp(log), self.comparable)[0].sum()),
            bounds=(-10, 10),
            options={"xatol": 1e-3},
        )
        scale = math.sqrt(math.exp(best.x) / mean)
        return replace(self, differences=(self.differences * scale).float()), scale

    def evaluate(self, factor: Tensor, chosen: Tensor | None = None) -> tuple[float, Tensor]:
        """The value and its gradient, on all pairs or the chosen ones."""
        differences = self.differences if chosen is None else self.differences[chosen]
        comparable = self.comparable if chosen is None else self.comparable[chosen]
        total, gradient, single = factor.new_zeros(()), torch.zeros_like(factor), factor.float()
        for rows, labels in zip(differences.split(self.batch), comparable.split(self.batch), strict=True):
            mapped = rows @ single
            losses, slopes = _losses(torch.linalg.vector_norm(mapped, dim=1).double().square(), labels)
            total += losses.sum()
            gradient += rows.T @ mapped.mul_(2 * slopes.float()[:, None])
        total, gradient = total / len(differences), gradient / len(differences)
        if self.shrinkage:
            # The LogDet divergence of FFᵀ from the nearest multiple of the identity: a Wishart prior of free scale.
            pull = factor if self.whitening is None else self.whitening.T @ (self.whitening @ factor)
            weight, rank, trace = self.shrinkage / len(self.differences), len(factor), (factor * pull).sum()
            inverse, singular = torch.linalg.inv_ex(factor)
            if singular:  # A line search can land here, as its first step does with one feature. It must turn back.
                return float(total) + _WALL, gradient
            total += weight * (rank / 2 * (trace / rank).log() - torch.linalg.slogdet(factor).logabsdet)
            gradient += weight * (rank / trace * pull - inverse.T)
        return float(total), gradient

    def start(self) -> Tensor:
        return torch.eye(self.differences.shape[1], dtype=torch.float64, device=self.differences.device)


def _losses(squares: Tensor, comparable: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair's negative log likelihood and its slope in the squared distance, in forms that cannot overflow."""
    d = squares + _FLOOR
    losses = torch.where(comparable, softplus(d) - math.log(2), -(d / 2).tanh().log())
    # Far pairs get a slope that is tiny but not subnormal in float32, which would slow the matrix product.
    return losses, torch.where(comparable, d.sigmoid(), -1 / d.clamp(max=40).sinh())


def _descend(problem: _Problem, steps: int) -> Tensor:
    start = problem.start()
    # SciPy's BLAS threads would spin against torch's between its small steps.
    with task("Learning from the pairs") as advance, threadpool_limits({"libscipy_openblas": 1}):

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            advance()
            value, gradient = problem.evaluate(start.new_tensor(flat).view_as(start))
            return value, gradient.cpu().numpy().ravel()

        options = {"maxiter": steps, "ftol": _TOLERANCE, "gtol": 0}
        found = minimize(objective, start.cpu().numpy().ravel(), jac=True, method="L-BFGS-B", options=options)
    return start.new_tensor(found.x).view_as(start)


def _descend_in_batches(problem: _Problem, steps: int, seed: int) -> Tensor:
    factor = problem.start()
    optimiser = torch.optim.Adam([factor])
    random = np.random.default_rng(seed)
    with task("Learning from the pairs", steps) as advance:
        for step in range(steps):
            chosen = torch.from_numpy(random.choice(len(problem.differences), problem.batch, replace=False))
            optimiser.param_groups[0]["lr"] = 0.2 / len(factor) ** 0.5 * (1 - step / steps)
            factor.grad = problem.evaluate(factor, chosen.to(factor.device))[1]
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
    _, values, vectors = torch.linalg.svd(torch.nn.functional.normalize(root, dim=1, eps=1e-300))
    return root @ vectors[values > 1e-12 * values[0]].T


def _uneven(spreads: Tensor) -> bool:
    return bool((spreads.max() > _UNEVEN * spreads[spreads > 0]).any())


def _subspaces(moments: Tensor, whiten: bool) -> tuple[Tensor, Tensor]:
    """From the pairs' second moments, bases for the directions in which they differ and for the rest.

    Whitening evens out the likelihood's curvature. Without it the search starts from the prior, which suits few pairs.
    """
    scale = moments.diagonal().sqrt() if whiten else torch.ones_like(moments[0])
    scale = scale.where(scale > 0, 1)
    values, vectors = torch.linalg.eigh(moments / scale / scale[:, None])
    seen = values > 1e-11 * values[-1]
    vectors = vectors / scale[:, None]
    return vectors[:, seen] / (values[seen].sqrt() if whiten else 1), torch.linalg.qr(vectors[:, ~seen]).Q
