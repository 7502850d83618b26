"""What the metrics share: checks of input, fitted state, and squared distances in step and for all pairs."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fairlab._utils.progress import task
from fairlab._utils.resources import enforce, product_type
from fairlab.distances import search
from fairlab.errors import InputError

# A matrix product gives ‖a‖² + ‖b‖² − 2a·b with an error of a few eps·‖a‖². Results under this share of ‖a‖² have
# lost too many digits to that and are recomputed from differences.
_CANCELLED = {torch.float32: 2.0**-7, torch.float64: 2.0**-14}
_BLOCK_ENTRIES = 2**22
_GATHERED_VALUES = 2**17
_GROUP = 16


def as_numbers(values: Any, name: str) -> Tensor:
    """`values` as a tensor. A tensor passes through, with its gradient."""
    if isinstance(values, Tensor):
        return values
    try:
        return torch.from_numpy(np.array(values, order="C"))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers only, in rows of one length. For a table with categories, use fit_metric."
        ) from error


def float_type(*tensors: Tensor) -> torch.dtype:
    """The dtype of a result: the widest floating type given, or torch's default for whole numbers."""
    floating = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    return max(floating, key=lambda dtype: dtype.itemsize, default=torch.get_default_dtype())


def finite_matrix(values: Any, name: str) -> Tensor:
    """A matrix to fit on: two-dimensional, not empty, finite and without a gradient."""
    matrix = as_numbers(values, name).detach()
    if matrix.ndim != 2 or not matrix.numel():
        raise InputError(f"{name} must be a matrix with at least one row and column, not shape {tuple(matrix.shape)}.")
    require_finite(matrix, name)
    return matrix


def require_finite(values: Tensor, name: str) -> None:
    # The extremes carry any NaN or infinity, and need no mask as large as the data.
    if values.numel() and values.is_floating_point() and not torch.stack(values.detach().aminmax()).isfinite().all():
        raise InputError(f"{name} holds missing or infinite values. Fill them in or leave those rows out.")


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


def coordinates(rows: Tensor, root: Tensor | None) -> Tensor:
    """rows · R, where R is None for the identity, a vector for a diagonal matrix, or a matrix.

    It is done in float64, so that a large value in a direction that R ignores leaves no rounding error in the others.
    """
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
    centre = _typical_row(y.detach()).double()
    a = coordinates(x - centre, root)
    b = a if y is x else coordinates(y - centre, root)
    working = torch.promote_types(dtype, product_type())
    squares = _exact_squares(x.detach(), y.detach(), a.detach(), b.detach(), root, working).to(dtype)
    if not (a.requires_grad or b.requires_grad):
        return squares
    # The plain formula has the right derivatives of every order; it adds exactly 0 to the value.
    plain = a.square().sum(-1, keepdim=True) + b.square().sum(-1).unsqueeze(1) - 2 * a @ b.mT
    return squares + (plain - plain.detach()).to(dtype)


def _typical_row(rows: Tensor) -> Tensor:
    """A centre (..., 1, d) that keeps most rows short whatever the outliers: the median of a few of them."""
    few = rows[..., :: max(1, rows.shape[-2] // 15), :].double()
    return few.nanmedian(dim=-2, keepdim=True).values.nan_to_num(0, 0, 0)


def _product_factors(a: Tensor, b: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Rows `left` and `right` with left · right = ‖a‖² + ‖b‖² − 2a·b. left[..., -2] is a's term."""
    left, right = (rows.new_ones((*rows.shape[:-1], rows.shape[-1] + 2), dtype=dtype) for rows in (a, b))
    left[..., :-2], right[..., :-2] = a, b
    left[..., :-2] *= -2
    left[..., -2] = torch.linalg.vector_norm(a, dim=-1).square()
    right[..., -1] = torch.linalg.vector_norm(b, dim=-1).square()
    return left, right


def _squares_between(a: Tensor, b: Tensor, rows: Tensor, columns: Tensor, root: Tensor | None = None) -> Tensor:
    """‖(a[rows] − b[columns]) R‖² from the differences themselves, a cache-sized piece at a time."""
    step, parts = max(1, _GATHERED_VALUES // max(1, a.shape[1])), []
    for i, j in zip(rows.split(step), columns.split(step), strict=True):
        apart = a.index_select(0, i).double().sub_(b.index_select(0, j))
        if root is not None:
            differing = apart.any(1)
            apart[differing] = coordinates(apart[differing], root)
        parts.append(apart.square_().sum(1))
    return torch.cat(parts)


def _exact_squares(x: Tensor, y: Tensor, a: Tensor, b: Tensor, root: Tensor | None, dtype: torch.dtype) -> Tensor:
    batches, n, m = len(a), a.shape[1], b.shape[1]
    left, right = _product_factors(a, b, dtype)
    squares = left.new_empty(batches, n, m)
    x, y, a, b = (rows.flatten(0, 1) for rows in (x, y, a, b))
    lengths = left[..., -2].flatten()
    typical = lengths.nanmedian()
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
                exact = _squares_between(a, b, i, j)
                # Closer still, the coordinates' own rounding shows. It can even differ between equal rows.
                (tiny,) = (exact <= 1e-12 * (lengths[i] + typical)).nonzero(as_tuple=True)
                exact[tiny] = _squares_between(x, y, i[tiny], j[tiny], root)
                block[rows, columns] = exact.to(dtype)
                advance(len(block))
    return squares


def _cancelled(block: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
    """Rows and columns of the entries that are not over their row's bound.

    In a wide block the minimum of each group of columns is taken first, and only groups that hold one are read again.
    """
    whole = block.shape[1] // _GROUP * _GROUP if block.shape[1] > _GROUP**2 else 0
    rows, columns = (block[:, whole:] > bounds[:, None]).logical_not_().nonzero(as_tuple=True)
    if not whole:
        return rows, columns
    grouped = block[:, :whole].unflatten(1, (_GROUP, -1))
    near, groups = (grouped.amin(1) > bounds[:, None]).logical_not_().nonzero(as_tuple=True)
    found, member = (grouped[near, :, groups] > bounds[near, None]).logical_not_().nonzero(as_tuple=True)
    return torch.cat([rows, near[found]]), torch.cat([columns + whole, member * grouped.shape[2] + groups[found]])


class Distance(torch.nn.Module):
    """The base of every metric: a module whose buffers are None until `fit` or `load_state_dict` fills them.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import Distance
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
        """How many columns the metric takes; None for any number."""
        return None

    def _fitted(self, buffer: Tensor | None) -> Tensor:
        if buffer is None:
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return buffer

    def _rows(self, values: Any, name: str) -> Tensor:
        rows, width = as_numbers(values, name), self.width()
        if not rows.ndim:
            raise InputError(f"{name} is a single number. Give a row of numbers, or a matrix of rows.")
        if width not in (None, rows.shape[-1]):
            raise InputError(f"{name} has {rows.shape[-1]} columns, but the metric was fitted for {width}.")
        return torch.atleast_2d(rows) if rows.ndim == 1 else rows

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
    """A metric that is Euclidean after a linear map."""

    def root(self, device: torch.device) -> Tensor | None:
        """The map, in float64: None for the identity, a vector for a diagonal matrix, or a matrix."""
        return None

    def transform(self, X: Tensor) -> Tensor:
        """Coordinates whose Euclidean distances are this metric's plain distances.

        Parameters
        ----------
        X : Tensor of shape (..., d)

        Returns
        -------
        Tensor
            Of the same shape.

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import ProtectedEuclideanDistance
        >>> ProtectedEuclideanDistance().fit([0], 2).transform(torch.tensor([5.0, 2.0]))
        tensor([0., 2.])
        """
        given = as_numbers(X, "X")
        rows = self._rows(given, "X")
        return coordinates(rows, self.root(rows.device)).to(float_type(rows)).reshape(given.shape)

    def nearest(self, X1: Tensor, X2: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """For each row of X1, its k nearest rows of X2. The search is exact, and runs on the CPU.

        Parameters
        ----------
        X1, X2 : Tensor of shape (n1, d) and (n2, d)
        k : int

        Returns
        -------
        distances, indices : Tensor of shape (n1, k)
            Nearest first, and of rows at the same distance the earlier. The distances are those that a call returns, so
            squared if `squared`, and carry no gradient.

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import EuclideanDistance
        >>> EuclideanDistance().nearest(torch.zeros(1, 1), torch.tensor([[3.0], [2.0]]), k=1)
        (tensor([[2.]]), tensor([[1]]))
        """
        x, y = self._pair(X1, X2)
        root, dtype = self.root(torch.device("cpu")), float_type(x, y)
        # NumPy has no bfloat16, and float32 rows need no copy.
        queries = (x if x.dtype == torch.float32 else x.double()).numpy(force=True)
        points = queries if y is x else (y if y.dtype == torch.float32 else y.double()).numpy(force=True)
        lengths, indices = search.nearest(queries, points, k, None if root is None else root.numpy(force=True))
        distances = torch.from_numpy(lengths**2 if self.squared else lengths)
        return distances.to(x.device, dtype), torch.from_numpy(indices).to(x.device)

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
        dtype = torch.promote_types(float_type(x, y), torch.float32)
        n, m = x.shape[-2], y.shape[-2]
        size = leading.numel() * n * m * dtype.itemsize / 1e6
        enforce(
            "matrix_mb",
            size,
            f"All distances between {leading.numel() * n:,} and {m:,} rows would take {size:,.0f} MB",
            "Use nearest(X1, X2, k), which keeps only the k closest rows",
        )
        a = x.expand(*leading, -1, -1).reshape(leading.numel(), *x.shape[-2:])
        b = a if y is x else y.expand(*leading, -1, -1).reshape(leading.numel(), *y.shape[-2:])
        return all_pairs(a, b, root, dtype).view(*leading, n, m)
