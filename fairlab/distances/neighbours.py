"""Exact nearest neighbours in bounded memory.

A float32 matrix product, with its rounding error allowed for, rules out all but a few candidates for each row.
Those are then measured in float64 from their differences. Equal rows are searched only once.
"""

import torch
from torch import Tensor

from fairlab.distances.duplicates import Copies, find_copies
from fairlab.distances.pairwise import (
    GROUP,
    coordinates,
    entries_within,
    group_minima,
    product_factors,
    squares_between,
    typical_row,
)
from fairlab.distances.tensors import require_finite
from fairlab.errors import InputError, whole_number
from fairlab.limits import enforce
from fairlab.progress import task

_BLOCK_ENTRIES = 2**23
_LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 64, 1_024
# Coordinates are scaled to at most 1, so these lie above every real score and above what underflow can lose.
_PADDING, _UNDERFLOW = 1e30, 1e-30


def nearest(A: Tensor, B: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """For each row of A, the plain Euclidean distances (float64) and indices of its k nearest rows of B.

    Nearest first; of rows at the same distance, the earlier comes first.
    """
    squares, indices = nearest_squares(A, B, k, None)
    return squares.sqrt_(), indices


@torch.no_grad()
def nearest_squares(x: Tensor, y: Tensor, k: int, root: Tensor | None) -> tuple[Tensor, Tensor]:
    """As `nearest`, but squared and under the metric with this root."""
    k = _checked(x, y, k)
    if not len(x):
        return x.new_empty(0, k, dtype=torch.float64), x.new_empty(0, k, dtype=torch.int64)
    targets = find_copies(y)
    queries = targets if x is y else find_copies(x)
    b = coordinates(y[targets.firsts()], root)
    a = b if x is y else coordinates(x[queries.firsts()], root)
    sieve = _Sieve(a, b, k)
    squares, indices = a.new_empty(len(a), k), a.new_empty(len(a), k, dtype=torch.int64)
    with task("Finding neighbours", len(a)) as advance:
        for start in range(0, len(a), sieve.step):
            part = slice(start, start + sieve.step)
            rows, sets = sieve.candidates(part)
            squares[part], indices[part] = _closest(rows, sets, squares_between(a[part], b, rows, sets), targets, k)
            advance(len(a[part]))
    return squares[queries.set_of_row], indices[queries.set_of_row]


def _checked(x: Tensor, y: Tensor, k: int) -> int:
    if x.ndim != 2 or y.ndim != 2:
        raise InputError("nearest takes two matrices of rows, not batches. Call it once for each batch.")
    k = whole_number(k, "k")
    if k > len(y):
        raise InputError(f"k is {k:,}, but there are only {len(y):,} rows to choose neighbours from. Lower k.")
    size = len(x) * k * 16 / 1e6
    enforce("matrix_mb", size, f"{k:,} neighbours for each of {len(x):,} rows would take {size:,.0f} MB", "Lower k")
    require_finite(x, "The first input")
    require_finite(y, "The second input")
    return k


class _Sieve:
    """Scores that never exceed the squared distance d, and fall short of it by at most 2·error·(‖a‖² + ‖b‖²).

    As ‖b‖² ≤ 2‖a‖² + 2d, a row with score s has d ≤ (s + 6·error·‖a‖²) / (1 − 4·error). So any k scores bound the
    distance to the k-th neighbour, and no row with a score above that bound can be among the k nearest.
    """

    def __init__(self, a: Tensor, b: Tensor, k: int) -> None:
        self._k, self._error = k, (a.shape[1] + 8) * torch.finfo(torch.float32).eps
        centre = typical_row(b)
        first = a - centre
        second = first if b is a else b - centre
        scale = max(float(torch.linalg.vector_norm(rows, torch.inf)) if rows.numel() else 0 for rows in (first, second))
        self._left, right = product_factors(first / (scale or 1), second / (scale or 1), torch.float32, self._error)
        # Whole groups of columns, and at least k of them.
        padding = right.new_zeros(max(-len(b) % GROUP, GROUP * k - len(b)), right.shape[1])
        padding[:, -1] = _PADDING
        self._right = torch.cat([right, padding])
        self.step = min(max(_BLOCK_ENTRIES // len(self._right), _LEAST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
        self._scores = right.new_empty(min(self.step, len(a)), len(self._right))

    def candidates(self, part: slice) -> tuple[Tensor, Tensor]:
        """Pairs (row within the part, row of b) that include the k nearest of each row."""
        left = self._left[part]
        scores = torch.mm(left, self._right.T, out=self._scores[: len(left)])
        minima = group_minima(scores)
        kth = minima.topk(self._k, largest=False, sorted=False).values.amax(1)
        bounds = (kth + 7 * self._error * left[:, -2]) / (1 - 5 * self._error) + _UNDERFLOW
        return entries_within(scores, minima, bounds.clamp(max=_PADDING / 2))


def _closest(rows: Tensor, sets: Tensor, squares: Tensor, targets: Copies, k: int) -> tuple[Tensor, Tensor]:
    """Each row's k closest, once its candidate sets of equal targets are spread out into their members."""
    counts = targets.counts[sets].clamp(max=k)
    owner = torch.repeat_interleave(counts)
    within = torch.arange(len(owner), device=owner.device) - (counts.cumsum(0) - counts)[owner]
    indices = targets.members[targets.starts[sets][owner] + within]
    rows, squares = rows[owner], squares[owner]
    order = indices.argsort(stable=True)
    order = order[squares[order].argsort(stable=True)]
    order = order[rows[order].argsort(stable=True)]
    sizes = rows.bincount()
    chosen = order[(sizes.cumsum(0) - sizes)[:, None] + torch.arange(k, device=rows.device)]
    return squares[chosen], indices[chosen]
