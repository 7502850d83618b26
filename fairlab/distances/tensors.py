"""Checks on what callers hand to a metric."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairlab.errors import InputError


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
