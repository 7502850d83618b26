"""What the metrics share: checks of input, fitted state, and squared distances in step and for all pairs.

A metric between rows is ‖(x − y) R‖ for a `root` R in float64: a matrix, a vector for a diagonal one, or None for the
identity. Rows meet R in float64, so that a large value in a direction that R ignores leaves no error in the others.
"""

from collections.abc import Iterable
from itertools import product
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fairlab._utils.progress import task
from fairlab._utils.resources import enforce, product_type
from fairlab.distances.search import coordinates, nearest, require_finite
from fairlab.errors import InputError

# A matrix product gives ‖a‖² + ‖b‖² − 2a·b with an error of a few eps·‖a‖². Results under this share of ‖a‖² have
# lost too many digits to that and are recomputed from differences.
_CANCELLED = {torch.float32: 2.0**-7, torch.float64: 2.0**-14}
_BLOCK_ENTRIES, _GATHERED_VALUES, _GROUP = 2**22, 2**17, 16


def as_numbers(values: Any, name: str) -> Tensor:
    """`values` as a tensor. A tensor passes through, with its gradient."""
    try:
        return values if isinstance(values, Tensor) else torch.from_numpy(np.array(values, order="C"))
    except (TypeError, ValueError) as error:
        advice = "For a table with categories, use fit_metric."
        raise InputError(f"{name} must hold numbers only, in rows of one length. {advice}") from error


def as_array(values: Tensor) -> np.ndarray:
    """On the CPU, in float32 or float64, since NumPy has no bfloat16."""
    return (values if values.dtype == torch.float32 else values.double()).numpy(force=True)


def float_type(*tensors: Tensor) -> torch.dtype:
    """The dtype of a result: the widest floating type given, or torch's default for whole numbers."""
    floating = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    return max(floating, key=lambda dtype: dtype.itemsize, default=torch.get_default_dtype())


def finite_matrix(values: Any, name: str) -> Tensor:
    """A matrix to fit on: two-dimensional, not empty, finite and without a gradient."""
    matrix = as_numbers(values, name).detach()
    if matrix.ndim != 2 or not matrix.numel():
        raise InputError(f"{name} must be a matrix with at least one row and column, not shape {tuple(matrix.shape)}.")
    require_finite(as_array(torch.stack(matrix.aminmax())), name)
    return matrix


def column_positions(positions: Iterable[int], width: int, name: str) -> list[int]:
    """Distinct positions among `width` columns, in the order given. Negative ones count from the end."""
    given = positions.tolist() if isinstance(positions, Tensor | np.ndarray) else positions
    if not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list of column positions, such as [{given!r}].")
    listed = list(given)
    for position in listed:
        if isinstance(position, bool) or not hasattr(position, "__index__") or not -width <= position < width:
            raise InputError(f"{name} must hold column positions from 0 to {width - 1}, not {position!r}.")
    return list(dict.fromkeys(int(position) % width for position in listed))


def in_step(x: Tensor, y: Tensor, root: Tensor | None) -> Tensor:
    """Squared distances: (..., d) and (..., d) give (..., 1), in float64."""
    return coordinates(x.double() - y.double(), root).square().sum(-1, keepdim=True)


def all_pairs(x: Tensor, y: Tensor, root: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Squared distances: (B, n, d) and (B, m, d) give (B, n, m), in float32 or float64. Equal rows are at exactly 0.

    With a and b the centred coordinates, [−2a, ‖a‖², 1] · [b, 1, ‖b‖²] gives them all in one matrix product. The few
    entries in which that has cancelled are then measured from their differences.
    """
    batches, n, _ = x.shape
    m = y.shape[1]
    if not (batches and n and m):
        return (x @ y.to(x.dtype).mT).to(dtype)
    # The median of a few rows keeps most rows short, whatever the outliers.
    centre = y.detach()[:, :: max(1, m // 15)].double().nanmedian(dim=1, keepdim=True).values.nan_to_num(0, 0, 0)
    a = coordinates(x - centre, root)
    b = a if y is x else coordinates(y - centre, root)
    working = torch.promote_types(dtype, product_type())
    with torch.no_grad(), task("Measuring distances", batches * n) as advance:
        left, right = (rows.new_ones((*rows.shape[:2], rows.shape[2] + 2), dtype=working) for rows in (a, b))
        left[..., :-2], left[..., -2] = a, torch.linalg.vector_norm(a, dim=-1).square()
        right[..., :-2], right[..., -1] = b, torch.linalg.vector_norm(b, dim=-1).square()
        left[..., :-2] *= -2
        squares, firsts, seconds = left.new_empty(batches, n, m), x.flatten(0, 1), y.flatten(0, 1)
        row_step = max(1, _BLOCK_ENTRIES // m)
        batch_step = max(1, row_step // n)
        for batch, row in product(range(0, batches, batch_step), range(0, n, row_step)):
            part = (slice(batch, batch + batch_step), slice(row, row + row_step))
            block = torch.bmm(left[part], right[part[0]].mT, out=squares[part]).view(-1, m)
            rows, columns = _not_above(block, left[part][..., -2].flatten() * _CANCELLED[working])
            i = rows + batch * n + row
            block[rows, columns] = _from_differences(firsts, seconds, i, columns + i // n * m, root).to(working)
            advance(len(block))
    if not (a.requires_grad or b.requires_grad):
        return squares.to(dtype)
    # The plain formula has the right derivatives of every order; it adds exactly 0 to the value.
    plain = a.square().sum(-1, keepdim=True) + b.square().sum(-1).unsqueeze(1) - 2 * a @ b.mT
    return squares.to(dtype) + (plain - plain.detach()).to(dtype)


def _not_above(block: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
    """Rows and columns of the entries that are NaN or at most their row's bound.

    In a wide block the minimum of each group of columns is taken first, and only groups that hold one are read again.
    """
    whole = block.shape[1] // _GROUP * _GROUP if block.shape[1] > _GROUP**2 else 0
    rows, columns = torch.where(~(block[:, whole:] > bounds[:, None]))
    grouped = block[:, :whole].unflatten(1, (_GROUP, whole // _GROUP))
    near, groups = torch.where(~(grouped.amin(1) > bounds[:, None]))
    found, member = torch.where(~(grouped[near, :, groups] > bounds[near, None]))
    return torch.cat([rows, near[found]]), torch.cat([columns + whole, member * grouped.shape[2] + groups[found]])


def _from_differences(x: Tensor, y: Tensor, rows: Tensor, columns: Tensor, root: Tensor | None) -> Tensor:
    """‖(x[rows] − y[columns]) R‖², a cache-sized piece at a time. Equal rows, which may be many, skip the product."""
    step, parts = max(1, _GATHERED_VALUES // max(1, x.shape[1])), []
    for i, j in zip(rows.split(step), columns.split(step), strict=True):
        apart = x.index_select(0, i).double().sub_(y.index_select(0, j))
        differing = apart.any(1)
        apart[differing] = coordinates(apart[differing], root)
        parts.append(apart.square_().sum(1))
    return torch.cat(parts)


class Distance(torch.nn.Module):
    """The base of every metric: a module whose buffers are None until `fit` or `load_state_dict` fills them.

    Every `fit` returns the metric. Where it takes `autoinfer_device`, True leaves the metric on the data's device, and
    False on the CPU.

    Examples
    --------
    >>> class Manhattan(Distance):
    ...     def forward(self, x, y):
    ...         return (x - y).abs().sum(-1, keepdim=True)
    >>> Manhattan()(torch.zeros(1, 2), torch.ones(1, 2))
    tensor([[2.]])
    """

    squared: ClassVar[bool] = False
    """Whether a call returns squared distances."""
    last_step_of: str | None = None
    """The name of a metric that moves rows before this module sees them, and so is more than the module."""

    @property
    def device(self) -> torch.device:
        """Where the fitted state is."""
        return next((buffer.device for buffer in self.buffers()), torch.device("cpu"))

    def width(self) -> int | None:
        """How many columns the metric takes: the length of its first buffer, or None for any number."""
        if any(buffer is None for buffer in self._buffers.values()):
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return next(map(len, self.buffers()), None)

    def _rows(self, values: Any, name: str) -> Tensor:
        rows, width = as_numbers(values, name), self.width()
        if not rows.ndim:
            raise InputError(f"{name} is a single number. Give a row of numbers, or a matrix of rows.")
        if width not in (None, rows.shape[-1]):
            raise InputError(f"{name} has {rows.shape[-1]} columns, but the metric was fitted for {width}.")
        return rows[None] if rows.ndim == 1 else rows

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        for name, held in self._buffers.items():
            if (saved := state_dict.get(prefix + name)) is not None:
                self._buffers[name] = torch.empty_like(saved, device=saved.device if held is None else held.device)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def extra_repr(self) -> str:
        if any(buffer is None for buffer in self._buffers.values()):
            return "not fitted"
        return f"{self.width() or 'any'} columns, {'squared' if self.squared else 'plain'} distances"


class RowDistance(Distance):
    """A metric that is Euclidean after a linear map.

    A call takes two tensors of rows, and a 1-D input is one row. Rows taken in step give shape (n, 1). With
    `itemwise_dist=False` all pairs give (n1, n2), and batches (B, n1, d) and (B, n2, d) give (B, n1, n2).
    """

    def root(self, device: torch.device) -> Tensor | None:
        """The linear map."""
        return None

    def transform(self, X: Tensor) -> Tensor:
        """Coordinates, in the shape of X, whose Euclidean distances are this metric's plain distances."""
        given = as_numbers(X, "X")
        placed = coordinates(self._rows(given, "X").double(), self.root(given.device))
        return placed.to(float_type(given)).reshape(given.shape)

    def nearest(self, X1: Tensor, X2: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """For each row of the matrix X1, its k nearest rows of X2. The search is exact, and runs on the CPU.

        Returns
        -------
        distances, indices : Tensor of shape (n1, k)
            Nearest first, and of rows at the same distance the earlier. The distances are those that a call returns, so
            squared if `squared`, and carry no gradient.
        """
        x, y = self._pair(X1, X2)
        root = self.root(torch.device("cpu"))
        lengths, indices = nearest(as_array(x), as_array(y), k, None if root is None else as_array(root))
        distances = torch.from_numpy(lengths**2 if self.squared else lengths)
        return distances.to(x.device, float_type(x, y)), torch.from_numpy(indices).to(x.device)

    def _pair(self, first: Any, second: Any) -> tuple[Tensor, Tensor]:
        x, y = self._rows(first, "The first input"), self._rows(second, "The second input")
        if x.shape[-1] != y.shape[-1]:
            raise InputError(f"The inputs have {x.shape[-1]} and {y.shape[-1]} columns. Give both the same columns.")
        return x, y

    def _squares(self, x: Tensor, y: Tensor, itemwise: bool, root: Tensor | None) -> Tensor:
        kept = -1 if itemwise else -2
        try:
            leading = torch.Size(np.broadcast_shapes(x.shape[:kept], y.shape[:kept]))
        except ValueError as error:
            fix = "Give equally many rows, or pass itemwise_dist=False" if itemwise else "Give equally many batches"
            raise InputError(f"Shapes {tuple(x.shape)} and {tuple(y.shape)} do not pair up. {fix}.") from error
        if itemwise:
            return in_step(x, y, root)
        dtype, n, m = torch.promote_types(float_type(x, y), torch.float32), x.shape[-2], y.shape[-2]
        size = leading.numel() * n * m * dtype.itemsize / 1e6
        problem = f"All distances between {leading.numel() * n:,} and {m:,} rows would take {size:,.0f} MB"
        enforce("matrix_mb", size, problem, "Use nearest(X1, X2, k), which keeps only the k closest rows")
        a = x.expand(*leading, -1, -1).reshape(leading.numel(), *x.shape[-2:])
        b = a if y is x else y.expand(*leading, -1, -1).reshape(leading.numel(), *y.shape[-2:])
        return all_pairs(a, b, root, dtype).view(*leading, n, m)
