"""Squared distances (x − y) Σ (x − y)ᵀ, the square root of Σ, and the plain Euclidean distances."""

import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import torch
from torch import Tensor

from fairlab._utils.arguments import whole_number
from fairlab.distances.base import Distance, RowDistance, column_positions, finite_matrix, float_type
from fairlab.errors import FairlabWarning, InputError
from fairlab.moved import Migrated


class Roots(NamedTuple):
    """Σ = P Pᵀ − N Nᵀ for P `positive` and N `negative`, in float64. A vector stands for a diagonal matrix.

    `negative` is None if Σ ⪰ 0.
    """

    positive: Tensor
    negative: Tensor | None


def square_roots(sigma: Tensor) -> Roots:
    """The symmetric roots, so that a transformed coordinate keeps its meaning and an ignored one is exactly 0.

    The weight of a column in large units is tiny, and is not rounding noise. So each entry Σᵢⱼ is judged against
    √(Σᵢᵢ Σⱼⱼ), which no unit changes. Only a matrix that is not semidefinite in those terms is judged as a whole.
    """
    if not sigma.isfinite().all():
        raise InputError(f"sigma has entries that {sigma.dtype} cannot hold. Keep the metric in a wider type.")
    terms = 4 + len(sigma) ** 0.5
    noise = terms * torch.finfo(torch.promote_types(sigma.dtype, torch.float32)).eps
    # The entries show whether the matrix has been through half precision. It has often been through float32.
    coarse = [kind for kind in (torch.bfloat16, torch.float16) if torch.equal(sigma.to(kind).to(sigma), sigma)]
    rounding = terms / 4 * torch.finfo(coarse[0]).eps if coarse else max(noise, 1e-6)
    # A quadratic form sees only the symmetric part.
    sigma = (sigma.double() + sigma.double().T) / 2
    diagonal = sigma.diagonal()
    if (diagonal >= 0).all() and torch.equal(sigma, diagonal.diag()):
        return Roots(diagonal.sqrt(), None)
    if _is_projection(sigma):
        return Roots(sigma, None)
    if (root := _root_by_correlations(sigma, noise, rounding)) is not None:
        return Roots(root, None)
    values, vectors = torch.linalg.eigh(sigma)
    # Near zero, float16 is rounded to fixed steps.
    step = terms * 2.0**-24 if torch.float16 in coarse and values.abs().max() < 2.0**-10 else 0
    indefinite = values[0] < -rounding * values.abs().max() - step
    values = values * (values.abs() > noise * values.abs().max())
    positive, negative = ((vectors * part.clamp(min=0).sqrt()) @ vectors.T for part in (values, -values))
    return Roots(positive, negative if indefinite else None)


def _is_projection(sigma: Tensor) -> bool:
    """Whether Σ is its own root. Its trace is then that of its square, which spares most matrices the product."""
    scale, trace = sigma.diagonal().abs().sqrt(), sigma.trace()
    if abs(trace - sigma.square().sum()) > 1e-9 * trace:
        return False
    return bool(((sigma @ sigma - sigma).abs() <= 1e-13 * scale * scale[:, None]).all())


def _root_by_correlations(sigma: Tensor, noise: float, rounding: float) -> Tensor | None:
    """The root of Σ if, scaled to a unit diagonal, it is semidefinite but for `rounding`."""
    live = sigma.diagonal() > 0
    if sigma[~live].any():
        return None
    scale = sigma.diagonal()[live].sqrt()
    even = bool(scale.max() < 10 * scale.min())
    scale = scale.max().expand_as(scale) if even else scale
    values, vectors = torch.linalg.eigh(sigma[live][:, live] / scale / scale[:, None])
    if values[0] < -rounding * values[-1]:
        return None
    kept = values > max(noise, -2 * float(values[0]))
    factor = scale[:, None] * vectors[:, kept] * values[kept].sqrt()
    # Under one scale the eigenvectors are Σ's own, which spares the dearest step.
    turn = vectors[:, kept] if even else torch.matmul(*torch.linalg.svd(factor, full_matrices=False)[::2])
    root = torch.zeros_like(sigma)
    root[live[:, None] & live] = (factor @ turn.T).flatten()
    return root


def square_matrix(values: Tensor, name: str) -> Tensor:
    matrix = finite_matrix(values, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be square, with a row for each column of the data, not {tuple(matrix.shape)}.")
    return matrix.to(float_type(matrix), copy=True)


class SigmaDistance(Migrated, Distance):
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
        """The quadratic form of Σ, from `squares(root)`, which gives that of root rootᵀ."""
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
