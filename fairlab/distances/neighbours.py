"""Exact nearest neighbours in bounded memory.

The few candidates that the sieve leaves are measured in float64 from their differences. Equal rows are searched once.
"""

import torch
from torch import Tensor

from fairlab._utils.limits import enforce
from fairlab._utils.progress import task
from fairlab.distances.duplicates import Copies, find_copies
from fairlab.distances.pairwise import coordinates, squares_between
from fairlab.distances.sieve import Sieve
from fairlab.distances.tensors import require_finite
from fairlab.errors import InputError, whole_number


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
    sieve = Sieve(a, b, k)
    squares, indices = a.new_empty(len(a), k), a.new_empty(len(a), k, dtype=torch.int64)
    start, step = 0, sieve.step
    with task("Finding neighbours", len(a)) as advance:
        while start < len(a):
            part = slice(start, start + step)
            if (found := sieve.candidates(part)) is None:
                step = max(1, len(a[part]) // 4)
                continue
            rows, sets = found
            squares[part], indices[part] = _closest(rows, sets, squares_between(a[part], b, rows, sets), targets, k)
            advance(len(a[part]))
            start += step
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
