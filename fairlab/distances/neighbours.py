"""Exact nearest neighbours in bounded memory."""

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
from fairlab.distances.tensors import require_finite, whole_number
from fairlab.errors import InputError
from fairlab.limits import enforce
from fairlab.progress import task


def nearest(A: Tensor, B: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """For each row of A, the plain Euclidean distances (float64) and indices of its k nearest rows of B.

    Nearest first; of rows at the same distance, the earlier comes first.
    """
    squares, indices = nearest_squares(A, B, k, None)
    return squares.sqrt_(), indices


@torch.no_grad()
def nearest_squares(x: Tensor, y: Tensor, k: int, root: Tensor | None) -> tuple[Tensor, Tensor]:
    k = _checked(x, y, k)
    if not len(x):
        return x.new_empty(0, k, dtype=torch.float64), x.new_empty(0, k, dtype=torch.int64)
    targets = find_copies(y)
    queries = targets if x is y else find_copies(x)
    b = coordinates(y[targets.firsts()], root)
    a = b if x is y else coordinates(x[queries.firsts()], root)
    centre = typical_row(b)
    error = (a.shape[1] + 8) * 2.0**-23
    left, right = product_factors(a - centre, b - centre, torch.float32, error)
    pad = right.new_zeros(-len(b) % GROUP + (GROUP * k if len(b) < GROUP * k else 0), right.shape[1])
    pad[:, -1] = 1e37
    right = torch.cat([right, pad])
    out = []
    with task("Finding neighbours", len(a)) as advance:
        for start in range(0, len(a), 256):
            part = left[start : start + 256]
            scores = part @ right.T
            minima = group_minima(scores)
            kth = minima.topk(k, largest=False, sorted=False).values.amax(1)
            rows, columns = entries_within(
                scores, minima, ((kth + 7 * error * part[:, -2]) / (1 - 5 * error)).clamp(max=1e36)
            )
            out.append(_first(rows, columns, squares_between(a, b, rows + start, columns), targets, k))
            advance(len(part))
    return torch.cat([o[0] for o in out])[queries.set_of_row], torch.cat([o[1] for o in out])[queries.set_of_row]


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


def _first(rows: Tensor, sets: Tensor, squares: Tensor, targets: Copies, k: int) -> tuple[Tensor, Tensor]:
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
