"""What the metrics share: fitted state, and the shapes of a metric between rows."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fairlab._utils.limits import enforce
from fairlab.distances import neighbours
from fairlab.distances.pairwise import all_pairs, coordinates, in_step
from fairlab.distances.tensors import as_numbers, float_type
from fairlab.errors import InputError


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
        """For each row of X1, its k nearest rows of X2. The search is exact, in memory that grows with the rows.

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
        squares, indices = neighbours.nearest_squares(x, y, k, self.root(x.device))
        return (squares if self.squared else squares.sqrt_()).to(float_type(x, y)), indices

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
