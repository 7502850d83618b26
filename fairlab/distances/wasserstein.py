"""Optimal transport between sets of rows.

Bower, Eftekhari, Yurochkin and Sun 2021, "Individually fair rankings".
"""

from typing import Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fairlab.distances.mahalanobis import SigmaDistance
from fairlab.distances.pairwise import all_pairs, coordinates, in_step
from fairlab.distances.tensors import float_type, require_finite
from fairlab.errors import InputError
from fairlab.limits import enforce
from fairlab.progress import task

# Past this size POT's network simplex overtakes the assignment solver.
_LARGEST_ASSIGNMENT = 500
# Up to this many values a set, differences are quicker than a matrix product and its repairs.
_SMALL_SET = 1_024
# Costs, the plan and the network simplex's own arrays.
_BYTES_A_PAIR = 48


class WassersteinDistance(SigmaDistance):
    """The least mean of (x − y) Σ (x − y)ᵀ at which one set of rows can be moved onto another.

    Every row of a set has the same weight. The value is exact, and is the **square** of the 2-Wasserstein distance.
    """

    def fit(self, sigma: Tensor) -> Self:
        """Take a copy of the ground metric's (d, d) matrix Σ. Warns if it is not positive semidefinite."""
        return self._take(sigma)

    def forward(self, X1: Tensor, X2: Tensor) -> Tensor:
        """Sets (B, N, D) and (B, M, D) give (B,). A matrix is one set. The transport plans are found on the CPU."""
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
        costs = self._form(lambda root: _costs(x.detach(), y.detach(), root), x.device)
        sets, rows, columns, masses = (torch.from_numpy(part).to(x.device) for part in _plans(costs.cpu().numpy()))
        # The best plan is locally constant, so the gradient is that of its few moves.
        moves = self._form(lambda root: in_step(x[sets, rows], y[sets, columns], root), x.device)
        return moves.new_zeros(len(x)).index_add(0, sets, moves[:, 0] * masses)


def _costs(x: Tensor, y: Tensor, root: Tensor) -> Tensor:
    if max(x.shape[1], y.shape[1]) * x.shape[2] > _SMALL_SET:
        return all_pairs(x, y, root, torch.float64)
    a, b = coordinates(x, root), coordinates(y, root)
    return torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist").square_()


def _plans(costs: np.ndarray) -> tuple[np.ndarray, ...]:
    """The moves of the best plan for each (n, m) cost matrix: set, row, column and mass."""
    count, n, m = costs.shape
    if n == m <= _LARGEST_ASSIGNMENT:
        # Between sets of one size, some best plan is a matching. A constant off each column changes no
        # matching's rank, and leaves the solver shorter paths to search.
        costs = costs - costs.min(axis=1, keepdims=True)
        columns = np.array([linear_sum_assignment(cost)[1] for cost in costs], dtype=np.int64).ravel()
        return *np.divmod(np.arange(count * n), n), columns, np.full(count * n, 1 / n)
    import ot  # Slow to import, and most uses never get here.

    plans = np.zeros_like(costs)
    for plan, cost in zip(plans, costs, strict=True):
        # The solver's tolerances are absolute, and its default cap on pivots would stop large problems short.
        unit_cost = (cost - cost.min()) / (np.ptp(cost) or 1)
        plan[:] = ot.emd(np.full(n, 1 / n), np.full(m, 1 / m), unit_cost, numItermax=2**62)
    moves = plans.nonzero()
    return *moves, plans[moves]
