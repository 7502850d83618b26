"""Metrics that charge nothing for moves inside a sensitive subspace, given or learned.

Yurochkin, Bower and Sun (2020). Training individually fair ML models with sensitive subspace robustness. ICLR.
"""

import warnings
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import qr, svdvals
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor

from fairlab._utils.arguments import whole_number
from fairlab._utils.progress import task
from fairlab.distances.base import as_array, as_numbers, column_positions, finite_matrix, float_type
from fairlab.distances.mahalanobis import QuadraticDistance
from fairlab.distances.search import Rows, require_finite
from fairlab.errors import FairlabWarning, InputError

Matrix = Tensor | np.ndarray
_MOST_LEVELS = 20
# Up to this width a dense, centred copy is small, and the solver needs fewer steps on it.
_DENSE_COLUMNS = 200


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > 0, lengths, 1)


def _ranks(matrix: np.ndarray, evened: np.ndarray, dtype: torch.dtype) -> tuple[int, int]:
    """How many directions stand clear of the rounding in `dtype`: as given, and with the units `evened` out.

    One column in large units hides all the others from the first count. The second also magnifies what is mere noise,
    so it takes only the directions that are far above it.
    """
    noise = max(8 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps, 1e-10)
    given, even = svdvals(matrix), svdvals(evened)
    return int((given > noise * given[0]).sum()), int((even > noise**0.5 * even[0]).sum())


def _complement(directions: Tensor) -> np.ndarray:
    """I − A(AᵀA)⁺Aᵀ for (d, k) directions A, with all its digits even in the row of a column in large units.

    Householder's QR has that accuracy once the rows are sorted by size and the columns pivoted.
    """
    basis, axes = directions.double().cpu().numpy(), np.eye(len(directions))
    basis = _unit_columns(basis[:, basis.any(axis=0)])  # A short direction counts as much as a long one.
    if not basis.size:
        return axes
    evened = _unit_columns(_unit_columns(basis.T).T)
    plain_rank, even_rank = _ranks(basis, evened, directions.dtype)
    chosen = qr(evened if even_rank > plain_rank else basis, mode="r", pivoting=True)[1][: max(plain_rank, even_rank)]
    order = np.argsort(-np.abs(basis[:, chosen]).max(axis=1), kind="stable")
    rotation, triangle, _ = qr(basis[order][:, chosen], pivoting=True)
    inside, outside = np.hsplit(rotation[order.argsort()], [len(chosen)])
    rest = axes - inside @ inside.T
    # Where an axis lies nearly inside the subspace, that difference has cancelled.
    near = rest.diagonal() < 0.5
    rest[near] = outside[near] @ outside.T
    rest[:, near] = rest[near].T
    # An axis inside the subspace must vanish exactly: a model that rescales its inputs could read the residue. It is
    # inside if it stays so with the units evened out, or if what is left of it is within the rounding of A itself.
    span, lengths = qr(evened[:, chosen], mode="economic")[0], np.linalg.norm(outside, axis=1)
    gone = lengths < 1e-9
    gone[gone] = np.linalg.norm(axes[gone] - span[gone] @ span.T, axis=1) < 1e-10
    gone |= lengths < 1e-13 * abs(triangle.diagonal()[-1])
    rest[gone] = rest[:, gone] = 0
    return rest


def _directions(basis_vectors: Tensor) -> Tensor:
    basis = as_numbers(basis_vectors, "basis_vectors").detach()
    if basis.ndim not in (1, 2) or not len(basis):
        raise InputError(f"basis_vectors must have shape (d, k), one direction a column, not {tuple(basis.shape)}.")
    require_finite(as_array(basis), "basis_vectors")
    return (basis[:, None] if basis.ndim == 1 else basis).to(float_type(basis), copy=True)


class SubspaceDistance(QuadraticDistance):
    """Σ = I − A(AᵀA)⁺Aᵀ, however the (d, k) directions A, the buffer `basis_vectors_`, were found."""

    basis_vectors_: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basis_vectors_", None)

    def compute_projection_complement(self, basis_vectors: Tensor) -> Tensor:
        """The (d, d) projection away from the columns of a (d, k) matrix, which may be dependent or zero."""
        basis = _directions(basis_vectors)
        return torch.from_numpy(_complement(basis)).to(basis)

    def span(self, basis: Tensor, device: torch.device | str, dtype: torch.dtype) -> Self:
        """Ignore these directions. Every `fit` ends here."""
        self.sigma = self.compute_projection_complement(basis).to(device, dtype)
        self.basis_vectors_ = basis.to(device, dtype)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        # inFairness saves only Σ, whose null space is the subspace.
        if (sigma := state_dict.get(f"{prefix}sigma")) is not None and f"{prefix}basis_vectors_" not in state_dict:
            values, vectors = torch.linalg.eigh(sigma)
            state_dict[f"{prefix}basis_vectors_"] = vectors[:, values < 0.5]
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class SensitiveSubspaceDistance(SubspaceDistance):
    """The squared Euclidean distance that remains once given directions are projected out.

    With the directions as the columns of A, of shape (d, k), it is (x − y) Σ (x − y)ᵀ for Σ = I − A(AᵀA)⁺Aᵀ.

    Examples
    --------
    >>> distance = SensitiveSubspaceDistance().fit(torch.tensor([[1.0], [0.0]]))
    >>> distance(torch.zeros(2), torch.tensor([5.0, 2.0]))
    tensor([[4.]])
    """

    def fit(self, basis_vectors: Tensor) -> Self:
        """Ignore the span of the columns of a (d, k) matrix, which may be dependent or zero."""
        basis = _directions(basis_vectors)
        return self.span(basis, basis.device, basis.dtype)


class SVDSensitiveSubspaceDistance(SubspaceDistance):
    """Projects out the directions in which comparable people differ most.

    `X_train` lists comparable sets, as tensors or arrays of shapes (nᵢ, d). Each is centred on its own mean, and they
    are stacked into H. One matrix is used as H **uncentred**, as in inFairness, so it should hold differences between
    comparable rows. With A the top right singular vectors of H, the squared distance is (x − y) (I − AAᵀ) (x − y)ᵀ.

    Examples
    --------
    >>> alike = torch.tensor([[0.0, 1.0], [3.0, 1.0]])
    >>> SVDSensitiveSubspaceDistance().fit([alike], 1)(alike[0], alike[1])
    tensor([[0.]])
    """

    def fit(self, X_train: Matrix | Sequence[Matrix], n_components: int, autoinfer_device: bool = True) -> Self:
        """Ignore the directions that `compute_basis_vectors` finds."""
        basis = self.compute_basis_vectors(X_train, n_components)
        return self.span(basis, basis.device if autoinfer_device else "cpu", basis.dtype)

    def compute_basis_vectors(self, X_train: Matrix | Sequence[Matrix], n_components: int) -> Tensor:
        """A, of shape (d, n_components). If H has fewer directions, the other columns are zero, with a warning."""
        if isinstance(X_train, Matrix):
            given = finite_matrix(X_train, "X_train")
            rows, dtype = given.double(), float_type(given)
        elif isinstance(X_train, list | tuple) and all(isinstance(part, Matrix) for part in X_train):
            sets = [as_numbers(part, "X_train") for part in X_train]
            rows, dtype = _centred_sets(sets), float_type(*sets)
        else:
            raise TypeError("X_train must be a tensor or an array, or a list of them with one comparable set in each.")
        count, width = whole_number(n_components, "n_components"), rows.shape[1]
        if count > width:
            raise InputError(f"n_components is {count}, but the data has only {width} columns. Ask for fewer.")
        triangle = torch.linalg.qr(rows, mode="r").R
        vectors, moments = torch.linalg.svd(triangle, full_matrices=False).Vh, triangle.cpu().numpy()
        found = min(count, max(_ranks(moments, _unit_columns(moments), dtype)))
        if found < count:
            text = f"The comparable rows differ in only {found} of the {count} directions asked for"
            warnings.warn(f"{text}, so no others are projected out.", FairlabWarning, stacklevel=2)
        return torch.nn.functional.pad(vectors[:found].T, (0, count - found)).to(dtype)


def _centred_sets(sets: list[Tensor]) -> Tensor:
    if not sets or any(part.ndim != 2 or part.shape[1] != sets[0].shape[1] for part in sets):
        raise InputError("X_train must list at least one comparable set, each a matrix with the same columns.")
    parts = finite_matrix(torch.cat(sets), "X_train").double().split([len(part) for part in sets])
    # Taken from each set's first row, so that a column on which a set agrees is exactly 0.
    shifted = (part - part[:1] for part in parts)
    return torch.cat([part - part.mean(dim=0) for part in shifted])


class Attribute(NamedTuple):
    """A protected attribute's values, whether they are a quantity, and how much each row weighs: 0 leaves it out."""

    values: np.ndarray
    continuous: bool
    mass: np.ndarray


class AttributeSubspace(SubspaceDistance):
    """A subspace whose directions are learned from protected attributes."""

    def fit(
        self,
        data_X: Tensor,
        data_SensitiveAttrs: Tensor | None = None,
        protected_idxs: Iterable[int] | None = None,
        keep_protected_idxs: bool = True,
        autoinfer_device: bool = True,
        *,
        continuous: Sequence[bool] | None = None,
    ) -> Self:
        """Learn the directions that go with the protected attributes. Give them in exactly one of the two ways.

        Parameters
        ----------
        data_X : Tensor of shape (n, d)
        data_SensitiveAttrs : Tensor of shape (n,) or (n, p), optional
        protected_idxs : list of int, optional
            The positions of the attributes among the columns of `data_X`. Directions are learned from the others.
        keep_protected_idxs : bool
            Whether the metric takes all d columns and ignores the protected ones; otherwise it takes only the others.
        continuous : list of bool, optional
            Whether each attribute is a quantity and not a code for groups. By default it is a code if it has two
            values, or up to 20 that are whole numbers.
        """
        data = finite_matrix(data_X, "data_X")
        rows, width = data.shape
        if data_SensitiveAttrs is not None and protected_idxs is None:
            given = as_numbers(data_SensitiveAttrs, "data_SensitiveAttrs")
            protected, values = [], finite_matrix(given[:, None] if given.ndim == 1 else given, "data_SensitiveAttrs")
            if len(values) != rows:
                raise InputError(f"data_X has {rows:,} rows and data_SensitiveAttrs {len(values):,}. Give one a row.")
        elif protected_idxs is not None and data_SensitiveAttrs is None:
            protected = column_positions(protected_idxs, width, "protected_idxs")
            if not 0 < len(protected) < width:
                raise InputError("protected_idxs must name at least one column and leave at least one other.")
            values = data[:, protected]
        else:
            raise InputError("Give exactly one of data_SensitiveAttrs and protected_idxs.")
        others = np.delete(np.arange(width), protected)
        attributes = _attributes(as_array(values.double()), continuous)
        basis = self.directions(as_array(data.double())[:, others], attributes)
        if keep_protected_idxs:
            basis = with_axes(basis, protected)
        return self.span(torch.from_numpy(basis), data.device if autoinfer_device else "cpu", float_type(data))

    def directions(self, features: Rows, attributes: list[Attribute]) -> np.ndarray:
        """The directions, as the columns of a float64 matrix."""
        raise NotImplementedError


def with_axes(directions: np.ndarray, protected: list[int]) -> np.ndarray:
    """Directions that were learned without the `protected` coordinates, among all coordinates, and then those axes."""
    axes = np.eye(len(directions) + len(protected))
    return np.hstack([np.delete(axes, protected, axis=1) @ directions, axes[:, protected]])


def _attributes(matrix: np.ndarray, continuous: Sequence[bool] | None) -> list[Attribute]:
    if continuous is not None and np.shape(continuous) != (matrix.shape[1],):
        raise InputError(f"continuous must list True or False for each of the {matrix.shape[1]} protected attributes.")
    attributes, mass = [], np.ones(len(matrix))
    for position, values in enumerate(matrix.T):
        levels = np.unique(values)
        if len(levels) == 1:
            text = f"Protected attribute {position} has one value only, so no direction is learned for it."
            warnings.warn(text, FairlabWarning, stacklevel=3)
            attributes.append(Attribute(np.zeros(len(values)), True, mass))
        else:
            coded = len(levels) == 2 or (len(levels) <= _MOST_LEVELS and (levels == levels.round()).all())
            attributes.append(Attribute(values, not coded if continuous is None else bool(continuous[position]), mass))
    return attributes


class LogisticRegSensitiveSubspace(AttributeSubspace):
    """Projects out the coefficients of linear models that predict the protected attributes.

    Two groups take a logistic regression, k groups a softmax regression (k − 1 directions), and a continuous attribute
    a ridge regression. `logistic_regression_models` holds the scikit-learn models, one an attribute; `state_dict` does
    not. Other directions may still reveal the attribute: see `MeanDifferenceSubspace`.

    With the coefficients as the columns of A, the squared distance is (x − y) (I − A(AᵀA)⁺Aᵀ) (x − y)ᵀ. The models are
    fitted on scaled columns, so that no unit changes their penalty, and A is given in the caller's units.

    Examples
    --------
    >>> X, group = torch.tensor([[0.0, 1], [0, 2], [4, 1], [4, 2]]), torch.tensor([0, 0, 1, 1])
    >>> LogisticRegSensitiveSubspace().fit(X, group).sigma.diag().round()
    tensor([0., 1.])
    """

    def __init__(self) -> None:
        super().__init__()
        self.logistic_regression_models: list[LogisticRegression | Ridge] = []

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self.logistic_regression_models = []  # They belong to the fit that is being replaced.
        super()._load_from_state_dict(*args, **kwargs)

    def directions(self, features: Rows, attributes: list[Attribute]) -> np.ndarray:
        scale = _column_scales(sparse.csc_array(features), attributes[0].mass)
        if isinstance(features, sparse.csr_array) and features.shape[1] > _DENSE_COLUMNS:
            centre, rows = np.zeros(features.shape[1]), features @ sparse.diags_array(1 / scale)
        else:
            centre = features.mean(axis=0)
            rows = (features - centre) / scale
        models, directions = [], []
        with task("Predicting the protected attributes", len(attributes)) as advance:
            for values, continuous, mass in attributes:
                used = np.flatnonzero(mass)
                if continuous:
                    model = Ridge().fit(rows[used], values[used], mass[used])
                else:  # scikit-learn refuses fractions as classes, which a standardised indicator has.
                    levels, codes = np.unique(values[used], return_inverse=True)
                    model = LogisticRegression(max_iter=1_000).fit(rows[used], codes, mass[used])
                    model.classes_ = levels
                # Back in the caller's units, so that the model predicts from the columns as given.
                model.coef_ = model.coef_ / scale
                model.intercept_ = model.intercept_ - model.coef_ @ centre
                # A softmax is unchanged by a shift common to all groups, so only contrasts mean anything.
                weights = np.atleast_2d(model.coef_)
                directions.append(weights if len(weights) == 1 else weights[1:] - weights[0])
                models.append(model)
                advance()
        self.logistic_regression_models = models
        return np.concatenate(directions).T


def _column_scales(rows: sparse.csc_array, mass: np.ndarray) -> np.ndarray:
    """Scales that free the penalty from units: the range of a two-valued column, else the standard deviation.

    Standardising a rare indicator would all but lift its penalty, and its noisy coefficient would lead the direction.
    """
    scales = []
    for start, end in pairwise(rows.indptr):
        values = np.bincount(rows.indices[start:end], rows.data[start:end], len(mass))
        low, high = values.min(), values.max()
        two_valued = ((values == low) | (values == high)).all()
        scale = high - low if two_valued else np.cov(values, aweights=mass, bias=True) ** 0.5
        # A constant that rounding has split, as 0.3 and 0.1 + 0.2 are, must get no coefficient.
        scales.append(scale if scale > 1e-14 * max(-low, high) else np.inf)
    return np.array(scales)


class MeanDifferenceSubspace(AttributeSubspace):
    """Projects out the differences between group means; for a continuous attribute, its covariance with the columns.

    Afterwards the groups' means coincide on the fitted rows, so no linear model predicts the attribute better than a
    constant. A nonlinear model still may.

    Examples
    --------
    >>> X, group = torch.tensor([[0.0, 1], [0, 2], [4, 1], [4, 2]]), torch.tensor([0, 0, 1, 1])
    >>> MeanDifferenceSubspace().fit(X, group)(X[0], X[2])
    tensor([[0.]])
    """

    def directions(self, features: Rows, attributes: list[Attribute]) -> np.ndarray:
        directions = []
        for values, continuous, mass in attributes:
            if continuous:
                shares = mass / mass.sum()
                deviations = values - shares @ values
                directions.append(((shares * deviations) @ features)[None] / ((shares @ deviations**2) ** 0.5 or 1))
            else:
                rows = np.flatnonzero(mass)
                groups = np.unique(values[rows], return_inverse=True)[1]
                shares = mass[rows] / np.bincount(groups, mass[rows])[groups]
                means = sparse.csr_array((shares, (groups, rows)), shape=(groups.max() + 1, len(mass))) @ features
                means = sparse.csr_array(means).toarray()
                directions.append(means[1:] - means[0])
        found = np.concatenate(directions)
        # Means that agree but for rounding point nowhere in particular.
        return np.where(np.abs(found) > 1e-12 * abs(features).mean(axis=0), found, 0).T
