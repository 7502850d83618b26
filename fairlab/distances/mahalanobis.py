"""Squared distances (x − y) Σ (x − y)ᵀ, the square root of Σ, and the plain Euclidean distances."""

import warnings
from collections.abc import Callable, Iterable
from typing import Self

import torch
from torch import Tensor

from fairlab._utils.arguments import whole_number
from fairlab.distances.base import Distance, RowDistance, column_positions, finite_matrix, float_type
from fairlab.errors import FairlabWarning, InputError
from fairlab.moved import Migrated

Roots = tuple[Tensor, Tensor | None]


def square_roots(sigma: Tensor) -> Roots:
    """P and N with Σ = PPᵀ − NNᵀ, in float64. N is None if Σ ⪰ 0, and a vector stands for a diagonal matrix.

    They are the symmetric roots, so that a transformed coordinate keeps its meaning and an ignored one is exactly 0.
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
    sigma = (sigma.double() + sigma.double().T) / 2  # A quadratic form sees only the symmetric part.
    scale, trace = sigma.diagonal().abs().sqrt(), sigma.trace()
    if torch.equal(sigma, sigma.diagonal().abs().diag()):
        return scale, None
    # A projection is its own root. Its trace is that of its square, a test that spares other matrices the product.
    like_its_square = abs(trace - sigma.square().sum()) <= 1e-9 * trace
    if like_its_square and ((sigma @ sigma - sigma).abs() <= 1e-13 * scale * scale[:, None]).all():
        return sigma, None
    if (root := _root_by_correlations(sigma, noise, rounding)) is not None:
        return root, None
    values, vectors = torch.linalg.eigh(sigma)
    largest = values.abs().max()
    step = terms * 2.0**-24 if torch.float16 in coarse and largest < 2.0**-10 else 0  # float16's spacing near zero
    clear = values.where(values.abs() > noise * largest, 0)
    positive, negative = ((vectors * part.clamp(min=0).sqrt()) @ vectors.T for part in (clear, -clear))
    return positive, negative if values[0] < -rounding * largest - step else None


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
    # The factor's polar rotation makes it symmetric. Under one scale the eigenvectors are that, without an SVD.
    rotation = vectors[:, kept] if even else torch.matmul(*torch.linalg.svd(factor, full_matrices=False)[::2])
    return torch.zeros_like(sigma).masked_scatter(live[:, None] & live, factor @ rotation.T)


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


class GivenSigmaDistance(SigmaDistance):
    """A metric whose Σ the caller gives."""

    def fit(self, sigma: Tensor) -> Self:
        """Take a copy of the (d, d) matrix Σ. Warns if it is not positive semidefinite or asks for a gradient."""
        self.sigma = square_matrix(sigma, "sigma")
        if getattr(sigma, "requires_grad", False):
            text = "The metric keeps a copy of sigma, so no gradient reaches it. Pass sigma.detach() if that is meant."
            warnings.warn(text, FairlabWarning, stacklevel=2)
        if self._roots()[1] is not None:
            text = "sigma is not positive semidefinite, so some squared distances will be negative."
            warnings.warn(text, FairlabWarning, stacklevel=2)
        return self


class QuadraticDistance(SigmaDistance, RowDistance):
    """(x − y) Σ (x − y)ᵀ between rows, however Σ was found."""

    def forward(self, X1: Tensor, X2: Tensor, itemwise_dist: bool = True) -> Tensor:
        """Squared distances: (n, 1) for rows in step, else (n1, n2) for all pairs, or (B, n1, n2) for batches."""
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


class MahalanobisDistances(GivenSigmaDistance, QuadraticDistance):
    """(x − y) Σ (x − y)ᵀ: a **squared** distance, with Σ, the buffer `sigma`, used as given and not inverted.

    Examples
    --------
    >>> MahalanobisDistances().fit(2 * torch.eye(2))(torch.zeros(2), torch.ones(2))
    tensor([[4.]])
    """


class SquaredEuclideanDistance(QuadraticDistance):
    """‖x − y‖²: the Mahalanobis form with Σ = I.

    Examples
    --------
    >>> SquaredEuclideanDistance().fit(2)(torch.zeros(2), torch.tensor([3.0, 4.0]))
    tensor([[25.]])
    """

    def fit(self, num_dims: int) -> Self:
        """Set the number of columns."""
        self.sigma = torch.eye(whole_number(num_dims, "num_dims"))
        return self


class _PlainDistance(RowDistance):
    def forward(self, x: Tensor, y: Tensor, itemwise_dist: bool = True) -> Tensor:
        """Plain distances: (n, 1) for rows in step, else (n1, n2) for all pairs, or (B, n1, n2) for batches."""
        x, y = self._pair(x, y)
        squares = self._squares(x, y, itemwise_dist, self.root(x.device))
        if not squares.requires_grad:
            return squares.sqrt_().to(float_type(x, y))
        # The root has an infinite slope at 0, so it must not see those entries at all. Their gradient is 0.
        zero = squares == 0
        return squares.masked_fill(zero, 1).sqrt().masked_fill(zero, 0).to(float_type(x, y))


class EuclideanDistance(_PlainDistance):
    """‖x − y‖.

    Examples
    --------
    >>> EuclideanDistance()(torch.zeros(2), torch.tensor([[3.0, 4.0], [0.0, 1.0]]), itemwise_dist=False)
    tensor([[5., 1.]])
    """

    def fit(self) -> Self:
        """There is nothing to fit."""
        return self


class ProtectedEuclideanDistance(_PlainDistance):
    """‖x − y‖ without the protected coordinates. The buffer `protected_vector` is 0 at those and 1 elsewhere.

    Examples
    --------
    >>> ProtectedEuclideanDistance().fit([0], 2)(torch.zeros(2), torch.tensor([3.0, 4.0]))
    tensor([[4.]])
    """

    protected_vector: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("protected_vector", None)

    def fit(self, protected_attributes: Iterable[int], num_attributes: int) -> Self:
        """Ignore the columns at the positions `protected_attributes`, of `num_attributes` in all."""
        vector = torch.ones(whole_number(num_attributes, "num_attributes"))
        vector[column_positions(protected_attributes, len(vector), "protected_attributes")] = 0
        self.protected_vector = vector
        return self

    def root(self, device: torch.device) -> Tensor:
        return self.protected_vector.to(device, torch.float64)
