"""Optimal transport between sets of rows."""

import math

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fairlab._utils.progress import task
from fairlab._utils.resources import enforce
from fairlab.distances.base import all_pairs, as_array, float_type, in_step
from fairlab.distances.mahalanobis import GivenSigmaDistance
from fairlab.distances.search import coordinates, require_finite
from fairlab.errors import InputError

# Past this size POT's network simplex overtakes the assignment solver.
_LARGEST_ASSIGNMENT = 500
# Plain products rank the matchings rightly unless the best one costs this little beside them.
_CANCELLED = 1e-7
# Costs, the plan and the network simplex's own arrays.
_BYTES_A_PAIR = 48
# So many costs are taken at once, which keeps them in the cache and torch on one thread.
_BLOCK_ENTRIES = 2**15


class WassersteinDistance(GivenSigmaDistance):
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
    >>> x, y = torch.tensor([[0.0], [10.0]]), torch.tensor([[11.0], [3.0]])
    >>> WassersteinDistance().fit(torch.eye(1))(x, y)
    tensor([5.])
    """

    def forward(self, X1: Tensor, X2: Tensor) -> Tensor:
        """Sets (B, N, D) and (B, M, D), taken in step, give (B,). A matrix is one set. Plans are found on the CPU."""
        x, y = self._sets(X1, "X1"), self._sets(X2, "X2")
        if len(x) != len(y):
            raise InputError(f"X1 holds {len(x):,} sets and X2 {len(y):,}. Give equally many.")
        n, m = x.shape[1], y.shape[1]
        size = n * m * _BYTES_A_PAIR / 1e6
        problem = f"Transport between sets of {n:,} and {m:,} rows would take {size:,.0f} MB"
        enforce("matrix_mb", size, problem, "Compare samples of the sets")
        root, negative = self._roots()
        step = max(1, _BLOCK_ENTRIES // (n * m))
        totals = _by_products(x, y, root, step) if n == m <= _LARGEST_ASSIGNMENT and negative is None else None
        if totals is None:
            parts = []
            with task("Transporting sets", len(x)) as advance:
                for first, second in zip(x.split(step), y.split(step), strict=True):
                    parts.append(self._by_plans(first, second))
                    advance(len(first))
            totals = torch.cat(parts)
        return totals.to(x.device, float_type(x, y))

    def _sets(self, values: Tensor, name: str) -> Tensor:
        sets = self._rows(values, name)
        if sets.ndim > 3 or not sets.shape[-2]:
            raise InputError(f"{name} must have shape (sets, rows, columns) with a row or more, not {(*sets.shape,)}.")
        require_finite(as_array(sets), name)
        return sets if sets.ndim == 3 else sets[None]

    def _by_plans(self, x: Tensor, y: Tensor) -> Tensor:
        """The general way: exact costs, the best plan for each, and the cost of its few moves."""
        costs = self._form(lambda root: all_pairs(x.detach(), y.detach(), root, torch.float64), x.device).cpu().numpy()
        plans = np.reshape([_best_plan(cost - cost.min()) for cost in costs], costs.shape)
        sets, rows, columns = (torch.from_numpy(part).to(x.device) for part in plans.nonzero())
        moves = self._form(lambda root: in_step(x[sets, rows], y[sets, columns], root), x.device)[:, 0]
        return moves.new_zeros(len(x)).index_add(0, sets, moves * moves.new_tensor(plans[plans != 0]))


def _by_products(x: Tensor, y: Tensor, root: Tensor, step: int) -> Tensor | None:
    """The quick way between sets of one size. None if a best matching costs too little for products to rank it.

    Of ‖a‖² + ‖b‖² − 2a·b, every matching pays all the squares, so the products alone decide. They are taken in NumPy,
    which on arrays this small wakes no threads.
    """
    count, n, width = x.shape
    first = as_array(x)
    second = as_array(y)
    matrix = as_array(root)
    chosen = np.empty((count, n), dtype=np.int64)
    totals = np.empty(count)
    sizes = np.empty((count, n, 1))
    with task("Transporting sets", count) as advance:
        for block in (slice(start, start + step) for start in range(0, count, step)):
            centre = np.full((1, n), 1 / n) @ first[block]
            minus_a = coordinates((centre - first[block]).reshape(-1, width), matrix)
            b = coordinates((second[block] - centre).reshape(-1, width), matrix)
            costs = torch.from_numpy(minus_a.reshape(-1, n, width) @ b.reshape(-1, n, width).mT)
            # A constant off each row and column changes no matching's rank, and leaves the solver less to search.
            costs -= torch.amin(costs, dim=2, keepdim=True, out=torch.from_numpy(sizes[block]))
            costs -= costs.amin(dim=1, keepdim=True)
            chosen[block] = [linear_sum_assignment(cost)[1] for cost in costs.numpy()]
            minus_a += b.take((chosen[block] + n * np.arange(len(costs))[:, None]).ravel(), axis=0)
            moves = minus_a.reshape(len(costs), -1)
            totals[block] = np.vecdot(moves, moves) / n
            advance(len(costs))
    if not (totals > _CANCELLED * abs(sizes).max(axis=(1, 2))).all():
        return None
    if not (x.requires_grad or y.requires_grad):
        return torch.from_numpy(totals)
    partners = y.take_along_dim(torch.from_numpy(chosen).to(y.device)[..., None], dim=1)
    return in_step(x, partners, root.to(x.device)).mean(dim=(1, 2))


def _best_plan(costs: np.ndarray) -> np.ndarray:
    """The best plan for (n, m) costs that are not negative, however far apart their sizes.

    POT tells costs apart only to a share of the largest. But mass moves in whole parcels, so the best plan uses no
    cell in which one parcel costs more than a whole plan that is known. Such cells are capped, and it solves again.
    """
    (n, m), parcels = costs.shape, math.lcm(*costs.shape)
    if n == m <= _LARGEST_ASSIGNMENT:
        return np.eye(n)[linear_sum_assignment(costs)[1]] / n
    import ot  # Slow to import, and most uses never get here.

    # Whole numbers of parcels leave no rounding error to be sent through a costly cell.
    supply, demand = np.full(n, float(parcels // n)), np.full(m, float(parcels // m))
    while True:
        largest = costs.max()
        plan = ot.emd(supply, demand, costs / (largest or 1), numItermax=2**62)  # The default stops large ones short.
        cap = 2 * np.vdot(plan, costs)
        if not 0 < 16 * cap < largest:
            return plan / parcels
        costs = np.minimum(costs, cap)
