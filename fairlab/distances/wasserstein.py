"""Optimal transport between sets of rows."""

import math
from typing import Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fairlab._utils.progress import task
from fairlab._utils.resources import enforce
from fairlab.distances.base import all_pairs, coordinates, float_type, in_step, require_finite
from fairlab.distances.mahalanobis import SigmaDistance
from fairlab.errors import InputError

# Past this size POT's network simplex overtakes the assignment solver.
_LARGEST_ASSIGNMENT = 500
# Plain products rank the matchings rightly unless the best one costs this little beside them.
_CANCELLED = 1e-7
# Costs, the plan and the network simplex's own arrays.
_BYTES_A_PAIR = 48


class WassersteinDistance(SigmaDistance):
    """The least mean of (x − y) Σ (x − y)ᵀ at which one set of rows can be moved onto another.

    Every row of a set has the same weight. The value is exact, and is the **square** of the 2-Wasserstein distance:

        min over plans π of ∑ᵢⱼ πᵢⱼ (xᵢ − yⱼ) Σ (xᵢ − yⱼ)ᵀ, where π ≥ 0 has row sums 1/N and column sums 1/M

    for sets x and y of shapes (N, D) and (M, D). Small sets of one size are matched by SciPy's assignment solver, and
    others by POT's network simplex. The gradient is that of the best plan's cost, with the plan held still.

    References
    ----------
    Bower, Eftekhari, Yurochkin and Sun (2021). Individually fair rankings. ICLR.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import WassersteinDistance
    >>> x, y = torch.tensor([[0.0], [10.0]]), torch.tensor([[11.0], [3.0]])
    >>> WassersteinDistance().fit(torch.eye(1))(x, y)
    tensor([5.])
    """

    def fit(self, sigma: Tensor) -> Self:
        """Take a copy of the ground metric's Σ.

        Parameters
        ----------
        sigma : Tensor of shape (d, d)
            Warns if it is not positive semidefinite, or if it asks for a gradient, which never reaches it.

        Returns
        -------
        self

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import WassersteinDistance
        >>> WassersteinDistance().fit(torch.eye(3))
        WassersteinDistance(3 columns, squared distances)
        """
        return self._take(sigma)

    def forward(self, X1: Tensor, X2: Tensor) -> Tensor:
        """The cost of transport between sets taken in step. The plans are found on the CPU.

        Parameters
        ----------
        X1, X2 : Tensor of shape (B, N, D) and (B, M, D)
            A matrix is one set.

        Returns
        -------
        Tensor of shape (B,)

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import WassersteinDistance
        >>> WassersteinDistance().fit(torch.eye(2))(torch.zeros(3, 4, 2), torch.ones(3, 5, 2))
        tensor([2., 2., 2.])
        """
        x, y = self._sets(X1, "X1"), self._sets(X2, "X2")
        if len(x) != len(y):
            raise InputError(f"X1 holds {len(x):,} sets and X2 {len(y):,}. Give equally many.")
        n, m = x.shape[1], y.shape[1]
        size = n * m * _BYTES_A_PAIR / 1e6
        problem = f"Transport between sets of {n:,} and {m:,} rows would take {size:,.0f} MB"
        enforce("matrix_mb", size, problem, "Compare samples of the sets")
        step = max(1, 2**20 // (n * m))
        totals = []
        with task("Transporting sets", len(x)) as advance:
            for first, second in zip(x.split(step), y.split(step), strict=True):
                totals.append(self._transport(first, second))
                advance(len(first))
        return torch.cat(totals).to(float_type(x, y))

    def _sets(self, values: Tensor, name: str) -> Tensor:
        sets = self._rows(values, name)
        if sets.ndim > 3 or not sets.shape[-2]:
            raise InputError(
                f"{name} must have shape (sets, rows, columns) with a row or more, not {tuple(sets.shape)}."
            )
        require_finite(sets, name)
        return sets if sets.ndim == 3 else sets[None]

    def _transport(self, x: Tensor, y: Tensor) -> Tensor:
        """The best plan is locally constant, so the gradient is that of its few moves."""
        matching, (root, negative) = x.shape[1] == y.shape[1] <= _LARGEST_ASSIGNMENT, self._roots()
        if matching and negative is None and (totals := _by_products(x, y, root.to(x.device))) is not None:
            return totals
        costs = self._form(lambda root: all_pairs(x.detach(), y.detach(), root, torch.float64), x.device)
        if matching:
            partners = _partners(costs, y)[0]
            return self._form(lambda root: in_step(x, partners, root), x.device).mean(dim=(1, 2))
        sets, rows, columns, masses = (torch.from_numpy(part).to(x.device) for part in _plans(costs.cpu().numpy()))
        moves = self._form(lambda root: in_step(x[sets, rows], y[sets, columns], root), x.device)
        return moves.new_zeros(len(x)).index_add(0, sets, moves[:, 0] * masses)


def _by_products(x: Tensor, y: Tensor, root: Tensor) -> Tensor | None:
    """The quick way between sets of one size. None if the best matching costs too little for products to rank it.

    Of ‖a‖² + ‖b‖² − 2a·b, every matching pays all the squares, so the products alone decide.
    """
    x, y = x.to(torch.float64, copy=True), y.to(torch.float64, copy=True)
    centre = y.detach().mean(dim=1, keepdim=True)
    a, minus_b = coordinates(x.sub_(centre), root), coordinates(y.sub_(centre), -root)
    partners, size = _partners(a.detach() @ minus_b.detach().mT, minus_b)
    moves = partners.add_(a).flatten(1)
    totals = torch.linalg.vecdot(moves, moves) / x.shape[1]
    return totals if (totals > _CANCELLED * size).all() else None


def _partners(costs: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The (B, n, d) `rows` in the order of the best matching under (B, n, n) `costs`, and the size of those costs."""
    count, n, _ = costs.shape
    # A constant off each row and column changes no matching's rank, and leaves the solver shorter paths to search.
    least = costs.amin(dim=2, keepdim=True)
    costs -= costs.sub_(least).amin(dim=1, keepdim=True)
    chosen = np.array([linear_sum_assignment(cost)[1] for cost in costs.cpu().numpy()], dtype=np.int64)
    places = torch.from_numpy(chosen.reshape(count, n) + n * np.arange(count)[:, None]).to(rows.device)
    return rows.flatten(0, 1).index_select(0, places.flatten()).view_as(rows), least.abs().amax(dim=(1, 2))


def _plans(costs: np.ndarray) -> tuple[np.ndarray, ...]:
    """The moves of the best plan for each (n, m) cost matrix: set, row, column and mass."""
    plans = np.zeros_like(costs)
    for plan, cost in zip(plans, costs, strict=True):
        plan[:] = _best_plan(cost - cost.min())
    moves = plans.nonzero()
    return *moves, plans[moves]


def _best_plan(costs: np.ndarray) -> np.ndarray:
    """The best plan for costs that are not negative, however far apart their sizes.

    The solver tells costs apart only to a share of the largest. But mass moves in whole parcels, so the best plan uses
    no cell in which one parcel costs more than a whole plan that is known. Such cells are capped, and it solves again.
    """
    import ot  # Slow to import, and most uses never get here.

    (n, m), parcels = costs.shape, math.lcm(*costs.shape)
    # Whole numbers of parcels leave no rounding error to be sent through a dear cell.
    supply, demand = np.full(n, float(parcels // n)), np.full(m, float(parcels // m))
    while True:
        largest = costs.max()
        # The default cap on pivots would stop large problems short.
        plan = ot.emd(supply, demand, costs / (largest or 1), numItermax=2**62)
        cap = 2 * np.vdot(plan, costs)
        if not 0 < 16 * cap < largest:
            return plan / parcels
        costs = np.minimum(costs, cap)
