"""Squared distances ‖(x − y) R‖² for rows in step and for all pairs.

R, the root of a metric, is None for the identity, a vector for a diagonal matrix, or a matrix. It is applied in
float64, so a large value in a direction that the metric ignores leaves no rounding error in the others.
"""

import torch
from torch import Tensor

from fairlab._utils.devices import product_type
from fairlab._utils.progress import task

# A matrix product gives ‖a‖² + ‖b‖² − 2a·b with an error of a few eps·‖a‖². Results under this share of ‖a‖² have
# lost too many digits to that and are recomputed from differences.
_CANCELLED = {torch.float32: 2.0**-7, torch.float64: 2.0**-14}
_BLOCK_ENTRIES = 2**22
_GATHERED_VALUES = 2**17
GROUP = 16


def coordinates(rows: Tensor, root: Tensor | None) -> Tensor:
    """rows · R in float64."""
    if root is None:
        return rows.double()
    return rows.double() * root if root.ndim == 1 else rows.double() @ root


def in_step(x: Tensor, y: Tensor, root: Tensor | None) -> Tensor:
    """(..., d) and (..., d) give (..., 1), in float64."""
    return coordinates(x.double() - y.double(), root).square().sum(-1, keepdim=True)


def all_pairs(x: Tensor, y: Tensor, root: Tensor | None, dtype: torch.dtype) -> Tensor:
    """(B, n, d) and (B, m, d) give (B, n, m), in float32 or float64. Equal rows are at exactly 0."""
    if not (len(x) and x.shape[1] and y.shape[1]):
        return (x @ y.to(x.dtype).mT).to(dtype)
    centre = typical_row(y.detach()).double()
    a = coordinates(x - centre, root)
    b = a if y is x else coordinates(y - centre, root)
    working = torch.promote_types(dtype, product_type())
    squares = _exact_squares(x.detach(), y.detach(), a.detach(), b.detach(), working).to(dtype)
    if not (a.requires_grad or b.requires_grad):
        return squares
    # The plain formula has the right derivatives of every order; it adds exactly 0 to the value.
    plain = a.square().sum(-1, keepdim=True) + b.square().sum(-1).unsqueeze(1) - 2 * a @ b.mT
    return squares + (plain - plain.detach()).to(dtype)


def typical_row(rows: Tensor) -> Tensor:
    """A centre (..., 1, d) that keeps most rows short whatever the outliers: the median of a few of them."""
    few = rows[..., :: max(1, rows.shape[-2] // 15), :].double()
    return few.nanmedian(dim=-2, keepdim=True).values.nan_to_num(0, 0, 0)


def product_factors(a: Tensor, b: Tensor, dtype: torch.dtype, discount: float = 0.0) -> tuple[Tensor, Tensor]:
    """Rows `left` and `right` with left · right = (1 − discount)(‖a‖² + ‖b‖²) − 2a·b. left[..., -2] is a's term."""
    left, right = (rows.new_ones((*rows.shape[:-1], rows.shape[-1] + 2), dtype=dtype) for rows in (a, b))
    left[..., :-2], right[..., :-2] = a, b
    left[..., :-2] *= -2
    left[..., -2] = torch.linalg.vector_norm(a, dim=-1).square() * (1 - discount)
    right[..., -1] = torch.linalg.vector_norm(b, dim=-1).square() * (1 - discount)
    return left, right


def group_minima(matrix: Tensor) -> Tensor:
    """For a matrix of GROUP · w columns, the (rows, w) minima over the columns that are equal modulo w."""
    return matrix.unflatten(1, (GROUP, -1)).amin(1)


def entries_within(matrix: Tensor, minima: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
    """Rows and columns of the entries that are not over their row's bound. Only groups that hold one are read."""
    rows, groups = (minima > bounds[:, None]).logical_not_().nonzero(as_tuple=True)
    members = matrix.unflatten(1, (GROUP, -1))[rows, :, groups]
    found, member = (members > bounds[rows, None]).logical_not_().nonzero(as_tuple=True)
    return rows[found], member * minima.shape[1] + groups[found]


def squares_between(a: Tensor, b: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """‖a[rows] − b[columns]‖² from the differences themselves, a cache-sized piece at a time."""
    step = max(1, _GATHERED_VALUES // max(1, a.shape[1]))
    pieces = zip(rows.split(step), columns.split(step), strict=True)
    return torch.cat([a.index_select(0, i).sub_(b.index_select(0, j)).square_().sum(1) for i, j in pieces])


def _exact_squares(x: Tensor, y: Tensor, a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    batches, n, m = len(a), a.shape[1], b.shape[1]
    left, right = product_factors(a, b, dtype)
    squares = left.new_empty(batches, n, m)
    x, y, a, b = (rows.flatten(0, 1) for rows in (x, y, a, b))
    row_step = max(1, _BLOCK_ENTRIES // m)
    batch_step = max(1, row_step // n)
    with task("Measuring distances", batches * n) as advance:
        for batch in range(0, batches, batch_step):
            for row in range(0, n, row_step):
                part = (slice(batch, batch + batch_step), slice(row, row + row_step))
                block = torch.bmm(left[part], right[part[0]].mT, out=squares[part]).view(-1, m)
                rows, columns = _cancelled(block, left[part][..., -2].flatten() * _CANCELLED[dtype])
                i = rows + batch * n + row
                j = columns + i // n * m
                exact = squares_between(a, b, i, j)
                # A matrix product may round equal rows differently, depending on where in the matrix they stand.
                (tiny,) = ((exact > 0) & (exact < 1e-12 * left.flatten(0, 1)[i, -2] + 1e-12)).nonzero(as_tuple=True)
                exact[tiny[squares_between(x.double(), y.double(), i[tiny], j[tiny]) == 0]] = 0
                block[rows, columns] = exact.to(dtype)
                advance(len(block))
    return squares


def _cancelled(block: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
    whole = block.shape[1] // GROUP * GROUP if block.shape[1] > GROUP**2 else 0
    rows, columns = (block[:, whole:] > bounds[:, None]).logical_not_().nonzero(as_tuple=True)
    if not whole:
        return rows, columns
    more_rows, more_columns = entries_within(block[:, :whole], group_minima(block[:, :whole]), bounds)
    return torch.cat([rows, more_rows]), torch.cat([columns + whole, more_columns])
