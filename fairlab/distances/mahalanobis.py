"""Squared distances (x − y) Σ (x − y)ᵀ."""

import warnings
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor

from fairlab.distances.base import Distance, RowDistance
from fairlab.distances.roots import Roots, square_roots
from fairlab.distances.tensors import finite_matrix, float_type
from fairlab.errors import FairlabWarning, InputError, whole_number


def square_matrix(values: Tensor, name: str) -> Tensor:
    matrix = finite_matrix(values, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be square, with a row for each column of the data, not {tuple(matrix.shape)}.")
    return matrix.to(float_type(matrix), copy=True)


class SigmaDistance(Distance):
    """A metric defined by the buffer `sigma`."""

    squared = True
    sigma: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sigma", None)
        self._factored: tuple[Tensor, Roots] | None = None

    def width(self) -> int:
        return len(self._fitted(self.sigma))

    def _roots(self) -> Roots:
        # Compared by value, because loading, casting, assigning and editing in place all change the buffer.
        sigma, held = self.sigma.detach(), self._factored
        if held is None or held[0].device != sigma.device or not torch.equal(held[0], sigma):
            with torch.inference_mode(False):
                held = self._factored = (sigma.clone(), square_roots(sigma))
        return held[1]

    def _form(self, squares: Callable[[Tensor], Tensor], device: torch.device) -> Tensor:
        """The quadratic form of Σ, from `squares(root)`, which gives that of root²."""
        positive, negative = self._roots()
        value = squares(positive.to(device))
        return value if negative is None else value - squares(negative.to(device))

    def _take(self, sigma: Tensor) -> Self:
        self.sigma = square_matrix(sigma, "sigma")
        if getattr(sigma, "requires_grad", False):
            message = (
                "The metric keeps a copy of sigma, so no gradient reaches it. Pass sigma.detach() if that is meant."
            )
            warnings.warn(message, FairlabWarning, stacklevel=3)
        if self._roots().negative is not None:
            warnings.warn(
                "sigma is not positive semidefinite, so some squared distances will be negative.",
                FairlabWarning,
                stacklevel=3,
            )
        return self


class QuadraticDistance(SigmaDistance, RowDistance):
    """(x − y) Σ (x − y)ᵀ between rows, however Σ was found."""

    def forward(self, X1: Tensor, X2: Tensor, itemwise_dist: bool = True) -> Tensor:
        """Squared distances.

        Parameters
        ----------
        X1, X2 : Tensor of shape (..., n, d)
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
        >>> from fairlab.distances import SquaredEuclideanDistance
        >>> SquaredEuclideanDistance().fit(4)(torch.zeros(2, 4), torch.ones(2, 4)).tolist()
        [[4.0], [4.0]]
        """
        x, y = self._pair(X1, X2)
        return self._form(lambda root: self._squares(x, y, itemwise_dist, root), x.device).to(float_type(x, y))

    def root(self, device: torch.device) -> Tensor:
        positive, negative = self._roots()
        if negative is not None:
            raise InputError(
                "sigma is not positive semidefinite, so no coordinates make this metric Euclidean. "
                "Fit it with a matrix that has no negative eigenvalue."
            )
        return positive.to(device)


class MahalanobisDistances(QuadraticDistance):
    """(x − y) Σ (x − y)ᵀ: a **squared** distance, with Σ, the buffer `sigma`, used as given and not inverted.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import MahalanobisDistances
    >>> MahalanobisDistances().fit(2 * torch.eye(2))(torch.zeros(2), torch.ones(2))
    tensor([[4.]])
    """

    def fit(self, sigma: Tensor) -> Self:
        """Take a copy of Σ.

        Parameters
        ----------
        sigma : Tensor of shape (d, d)
            Warns if it is not positive semidefinite, or if it asks for a gradient, which never reaches it.

        Returns
        -------
        self

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import MahalanobisDistances
        >>> MahalanobisDistances().fit(torch.eye(3))
        MahalanobisDistances(3 columns, squared distances)
        """
        return self._take(sigma)


class SquaredEuclideanDistance(QuadraticDistance):
    """‖x − y‖²: the Mahalanobis form with Σ = I.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import SquaredEuclideanDistance
    >>> SquaredEuclideanDistance().fit(2)(torch.zeros(2), torch.tensor([3.0, 4.0]))
    tensor([[25.]])
    """

    def fit(self, num_dims: int) -> Self:
        """Set the number of columns.

        Parameters
        ----------
        num_dims : int

        Returns
        -------
        self

        Examples
        --------
        >>> from fairlab.distances import SquaredEuclideanDistance
        >>> SquaredEuclideanDistance().fit(3).sigma.shape
        torch.Size([3, 3])
        """
        self.sigma = torch.eye(whole_number(num_dims, "num_dims"))
        return self
