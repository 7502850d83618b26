"""The two metrics that return plain, not squared, distances."""

from collections.abc import Iterable
from typing import Self

import torch
from torch import Tensor

from fairlab.distances.base import RowDistance
from fairlab.distances.tensors import column_positions, float_type
from fairlab.errors import whole_number


class _PlainDistance(RowDistance):
    squared = False

    def forward(self, x: Tensor, y: Tensor, itemwise_dist: bool = True) -> Tensor:
        """Plain distances. The gradient at distance 0 is 0.

        Parameters
        ----------
        x, y : Tensor of shape (..., n, d)
            A 1-D input is one row.
        itemwise_dist : bool
            Whether to take the rows in step; otherwise all pairs.

        Returns
        -------
        Tensor
            (n, 1) in step, and (n1, n2) for all pairs. Batches (B, n1, d) and (B, n2, d) give (B, n1, n2).

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import EuclideanDistance
        >>> EuclideanDistance()(torch.zeros(2, 4), torch.ones(3, 4), itemwise_dist=False).shape
        torch.Size([2, 3])
        """
        x, y = self._pair(x, y)
        squares = self._squares(x, y, itemwise_dist, self.root(x.device))
        if not squares.requires_grad:
            return squares.sqrt_().to(float_type(x, y))
        # The root has an infinite slope at 0, so it must not see those entries at all.
        zero = squares == 0
        return squares.masked_fill(zero, 1).sqrt().masked_fill(zero, 0).to(float_type(x, y))


class EuclideanDistance(_PlainDistance):
    """‖x − y‖.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import EuclideanDistance
    >>> EuclideanDistance()(torch.zeros(2), torch.tensor([3.0, 4.0]))
    tensor([[5.]])
    """

    def fit(self) -> Self:
        """There is nothing to fit.

        Returns
        -------
        self

        Examples
        --------
        >>> from fairlab.distances import EuclideanDistance
        >>> EuclideanDistance().fit()
        EuclideanDistance(any columns, plain distances)
        """
        return self


class ProtectedEuclideanDistance(_PlainDistance):
    """‖x − y‖ without the protected coordinates. The buffer `protected_vector` is 0 at those and 1 elsewhere.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import ProtectedEuclideanDistance
    >>> ProtectedEuclideanDistance().fit([0], 2)(torch.zeros(2), torch.tensor([3.0, 4.0]))
    tensor([[4.]])
    """

    protected_vector: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("protected_vector", None)

    def fit(self, protected_attributes: Iterable[int], num_attributes: int) -> Self:
        """Choose the columns to ignore.

        Parameters
        ----------
        protected_attributes : list of int
            Their positions.
        num_attributes : int
            How many columns there are.

        Returns
        -------
        self

        Examples
        --------
        >>> from fairlab.distances import ProtectedEuclideanDistance
        >>> ProtectedEuclideanDistance().fit([1], 3).protected_vector
        tensor([1., 0., 1.])
        """
        vector = torch.ones(whole_number(num_attributes, "num_attributes"))
        vector[column_positions(protected_attributes, len(vector), "protected_attributes")] = 0
        self.protected_vector = vector
        return self

    def width(self) -> int:
        return len(self._fitted(self.protected_vector))

    def root(self, device: torch.device) -> Tensor:
        return self.protected_vector.to(device, torch.float64)
