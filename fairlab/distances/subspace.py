"""Metrics that charge nothing for moves inside a sensitive subspace, given or learned.

Yurochkin, Bower and Sun 2020, "Training individually fair ML models with sensitive subspace robustness".
"""

import warnings
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import qr, svdvals
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor

from fairlab._utils.arguments import whole_number
from fairlab._utils.progress import task
from fairlab.distances.base import as_numbers, column_positions, finite_matrix, float_type, require_finite
from fairlab.distances.mahalanobis import QuadraticDistance
from fairlab.errors import FairlabWarning, InputError

Matrix = Tensor | np.ndarray
_MOST_LEVELS = 20
# Up to this width a dense, centred copy is small, and the solver needs fewer steps on it.
_DENSE_COLUMNS = 200
Rows: TypeAlias = np.ndarray | sparse.csr_array


def _rank(singular_values: np.ndarray, noise: float) -> int:
    return int((singular_values > noise * singular_values[:1]).sum())


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > 0, lengths, 1)


def _ranks(matrix: np.ndarray, evened: np.ndarray, dtype: torch.dtype) -> tuple[int, int]:
    """How many directions stand clear of the rounding in `dtype`: as given, and with the units `evened` out.

    One column in large units hides all the others from the first count. The second also magnifies what is mere noise,
    so it takes only the directions that are far above it.
    """
    noise = max(8 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps, 1e-10)
    return _rank(svdvals(matrix), noise), _rank(svdvals(evened), noise**0.5)


class _Bases(NamedTuple):
    """Orthonormal bases `inside` a subspace, (d, rank), and `outside` it. The axes that lie inside it are `gone`."""

    inside: np.ndarray
    outside: np.ndarray
    gone: np.ndarray


def _bases(directions: Tensor) -> _Bases:
    """From (d, k) directions, which may be dependent or zero. Even the row of a column in large units has its digits.

    Householder's QR has that accuracy once the rows are sorted by size and the columns pivoted.
    """
    basis, axes = directions.double().cpu().numpy(), np.eye(len(directions))
    # Unit lengths, so that a short direction counts as much as a long one.
    basis = _unit_columns(basis[:, basis.any(axis=0)])
    if not basis.size:
        return _Bases(basis, axes, np.zeros(len(axes), dtype=bool))
    evened = _unit_columns(_unit_columns(basis.T).T)
    plain, clear = _ranks(basis, evened, directions.dtype)
    chosen = qr(evened if clear > plain else basis, mode="r", pivoting=True)[1][: max(plain, clear)]
    order = np.argsort(-np.abs(basis[:, chosen]).max(axis=1), kind="stable")
    turn, triangle, _ = qr(basis[order][:, chosen], pivoting=True)
    inside, outside = np.hsplit(turn[order.argsort()], [len(chosen)])
    # Whether an axis lies inside does not depend on units. Rounding in the directions as given is no way out.
    span, lengths = qr(evened[:, chosen], mode="economic")[0], np.linalg.norm(outside, axis=1)
    gone = lengths < 1e-9
    gone[gone] = np.linalg.norm(axes[gone] - span[gone] @ span.T, axis=1) < 1e-10
    return _Bases(inside, outside, gone | (lengths < 1e-13 * abs(triangle.diagonal()[-1])))


def orthonormal(basis: Tensor) -> Tensor:
    """An orthonormal basis, in float64, of the span of these columns, which may be dependent or zero."""
    return torch.from_numpy(_bases(basis).inside.copy()).to(basis.device)


def _directions(basis_vectors: Tensor) -> Tensor:
    basis = as_numbers(basis_vectors, "basis_vectors").detach()
    if basis.ndim not in (1, 2) or not len(basis):
        raise InputError(f"basis_vectors must have shape (d, k), one direction a column, not {tuple(basis.shape)}.")
    require_finite(basis, "basis_vectors")
    return (basis[:, None] if basis.ndim == 1 else basis).to(float_type(basis), copy=True)


class SubspaceDistance(QuadraticDistance):
    """Σ = I − A(AᵀA)⁺Aᵀ, however the (d, k) directions A, the buffer `basis_vectors_`, were found."""

    basis_vectors_: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basis_vectors_", None)

    def compute_projection_complement(self, basis_vectors: Tensor) -> Tensor:
        """The projection away from some directions.

        Parameters
        ----------
        basis_vectors : Tensor of shape (d, k)
            One direction a column. They may be dependent or zero.

        Returns
        -------
        Tensor of shape (d, d)

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import SensitiveSubspaceDistance
        >>> SensitiveSubspaceDistance().compute_projection_complement(torch.tensor([[2.0], [0.0]])).diag()
        tensor([0., 1.])
        """
        basis = _directions(basis_vectors)
        inside, outside, gone = _bases(basis)
        rest = np.eye(len(basis)) - inside @ inside.T
        # Where an axis lies nearly inside the subspace, that difference has cancelled.
        near = rest.diagonal() < 0.5
        rest[near] = outside[near] @ outside.T
        rest[:, near] = rest[near].T
        # An axis inside the subspace must vanish exactly: a model that rescales its inputs could read the residue.
        return torch.from_numpy(rest * ~gone * ~gone[:, None]).to(basis)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        # inFairness saves only Σ, whose null space is the subspace.
        if (sigma := state_dict.get(f"{prefix}sigma")) is not None and f"{prefix}basis_vectors_" not in state_dict:
            values, vectors = torch.linalg.eigh(sigma)
            state_dict[f"{prefix}basis_vectors_"] = vectors[:, values < 0.5]
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def span(self, basis: Tensor, device: torch.device | str, dtype: torch.dtype) -> Self:
        """Ignore these directions. Every `fit` ends here."""
        self.sigma = self.compute_projection_complement(basis).to(device, dtype)
        self.basis_vectors_ = basis.to(device, dtype)
        return self


class SensitiveSubspaceDistance(SubspaceDistance):
    """The squared Euclidean distance that remains once given directions are projected out.

    With the directions as the columns of A, of shape (d, k), it is (x − y) Σ (x − y)ᵀ for Σ = I − A(AᵀA)⁺Aᵀ.

    References
    ----------
    Yurochkin, Bower and Sun (2020). Training individually fair ML models with sensitive subspace robustness. ICLR.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import SensitiveSubspaceDistance
    >>> distance = SensitiveSubspaceDistance().fit(torch.tensor([[1.0], [0.0]]))
    >>> distance(torch.zeros(2), torch.tensor([5.0, 2.0]))
    tensor([[4.]])
    """

    def fit(self, basis_vectors: Tensor) -> Self:
        """Ignore the span of some directions.

        Parameters
        ----------
        basis_vectors : Tensor of shape (d, k)
            One direction a column. They may be dependent or zero.

        Returns
        -------
        self

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import SensitiveSubspaceDistance
        >>> SensitiveSubspaceDistance().fit(torch.ones(3, 2)).sigma.trace().round()
        tensor(2.)
        """
        basis = _directions(basis_vectors)
        return self.span(basis, basis.device, basis.dtype)


class SVDSensitiveSubspaceDistance(SubspaceDistance):
    """Projects out the directions in which comparable people differ most.

    Each comparable set is centred on its own mean, and the sets are stacked into H, of shape (n, d). With A the top k
    right singular vectors of H, the squared distance is (x − y) (I − AAᵀ) (x − y)ᵀ.

    References
    ----------
    Yurochkin, Bower and Sun (2020). Training individually fair ML models with sensitive subspace robustness. ICLR.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import SVDSensitiveSubspaceDistance
    >>> alike = torch.tensor([[0.0, 1.0], [3.0, 1.0]])
    >>> SVDSensitiveSubspaceDistance().fit([alike], 1)(alike[0], alike[1])
    tensor([[0.]])
    """

    def fit(self, X_train: Matrix | Sequence[Matrix], n_components: int, autoinfer_device: bool = True) -> Self:
        """Ignore the directions that `compute_basis_vectors` finds.

        Parameters
        ----------
        X_train : list of (n_i, d) matrices, or one (n, d) matrix
            Tensors or arrays. Comparable sets are centred set by set and stacked. One matrix is used **uncentred**,
            as in inFairness, so it should hold differences between comparable rows.
        n_components : int
        autoinfer_device : bool
            Whether the metric stays on the data's device; otherwise on the CPU.

        Returns
        -------
        self

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import SVDSensitiveSubspaceDistance
        >>> SVDSensitiveSubspaceDistance().fit(torch.tensor([[3.0, 0.0]]), 1).sigma.diag()
        tensor([0., 1.])
        """
        basis = self.compute_basis_vectors(X_train, n_components)
        return self.span(basis, basis.device if autoinfer_device else "cpu", basis.dtype)

    def compute_basis_vectors(self, X_train: Matrix | Sequence[Matrix], n_components: int) -> Tensor:
        """The top right singular vectors.

        Parameters
        ----------
        X_train : list of (n_i, d) matrices, or one (n, d) matrix
            Tensors or arrays. Comparable sets are centred set by set and stacked. One matrix is used **uncentred**,
            as in inFairness, so it should hold differences between comparable rows.
        n_components : int

        Returns
        -------
        Tensor of shape (d, n_components)
            If the rows vary in fewer directions than asked for, the other columns are zero, with a warning.

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import SVDSensitiveSubspaceDistance
        >>> SVDSensitiveSubspaceDistance().compute_basis_vectors(torch.tensor([[3.0, 0.0]]), 1).abs().tolist()
        [[1.0], [0.0]]
        """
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
            warnings.warn(
                f"The comparable rows differ in only {found} of the {count} directions asked for, "
                "so no others are projected out.",
                FairlabWarning,
                stacklevel=2,
            )
        return torch.nn.functional.pad(vectors[:found].T, (0, count - found)).to(dtype)


def _centred_sets(sets: Sequence[Tensor]) -> Tensor:
    if not sets or any(part.ndim != 2 or part.shape[1] != sets[0].shape[1] for part in sets):
        raise InputError("X_train must list at least one comparable set, each a matrix with the same columns.")
    rows = finite_matrix(torch.cat(list(sets)), "X_train").double()
    sizes = torch.tensor([len(part) for part in sets if len(part)], device=rows.device)
    owner = torch.repeat_interleave(sizes)
    # Taken from each set's first row, so that a column on which a set agrees is exactly 0.
    rows = rows - rows[sizes.cumsum(0) - sizes][owner]
    sums = rows.new_zeros(len(sizes), rows.shape[1]).index_add_(0, owner, rows)
    return rows - (sums / sizes[:, None])[owner]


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
        autoinfer_device : bool
            Whether the metric stays on the data's device; otherwise on the CPU.
        continuous : list of bool, optional
            Whether each attribute is a quantity and not a code for groups. By default it is a code if it has two
            values, or up to 20 that are whole numbers.

        Returns
        -------
        self

        Examples
        --------
        >>> import torch
        >>> from fairlab.distances import MeanDifferenceSubspace
        >>> X, group = torch.tensor([[0.0, 1], [0, 2], [4, 1], [4, 2]]), torch.tensor([0, 0, 1, 1])
        >>> MeanDifferenceSubspace().fit(X, group).basis_vectors_.tolist()
        [[4.0], [0.0]]
        """
        data = finite_matrix(data_X, "data_X")
        width = data.shape[1]
        if data_SensitiveAttrs is not None and protected_idxs is None:
            protected, values = [], _attribute_matrix(data_SensitiveAttrs, len(data)).to(data.device)
        elif protected_idxs is not None and data_SensitiveAttrs is None:
            protected = column_positions(protected_idxs, width, "protected_idxs")
            if not 0 < len(protected) < width:
                raise InputError("protected_idxs must name at least one column and leave at least one other.")
            values = data[:, protected]
        else:
            raise InputError("Give exactly one of data_SensitiveAttrs and protected_idxs.")
        others = sorted(set(range(width)) - set(protected))
        features, attributes = data[:, others].double().cpu().numpy(), _attributes(values.double().cpu(), continuous)
        basis = torch.from_numpy(self.directions(features, attributes)).to(data.device)
        if keep_protected_idxs:
            axes = torch.eye(width, dtype=basis.dtype, device=basis.device)
            basis = torch.cat([axes[:, others] @ basis, axes[:, protected]], dim=1)
        return self.span(basis, data.device if autoinfer_device else "cpu", float_type(data))

    def directions(self, features: Rows, attributes: list[Attribute]) -> np.ndarray:
        """The directions, as the columns of a float64 matrix."""
        raise NotImplementedError


class LogisticRegSensitiveSubspace(AttributeSubspace):
    """Projects out the coefficients of linear models that predict the protected attributes.

    Two groups take a logistic regression, k groups a softmax regression (k − 1 directions), and a continuous attribute
    a ridge regression. `logistic_regression_models` holds the scikit-learn models, one an attribute; `state_dict` does
    not. Other directions may still reveal the attribute: see `MeanDifferenceSubspace`.

    With the coefficients as the columns of A, the squared distance is (x − y) (I − A(AᵀA)⁺Aᵀ) (x − y)ᵀ. The models are
    fitted on scaled columns, so that no unit changes their penalty, and A is given in the caller's units.

    References
    ----------
    Yurochkin, Bower and Sun (2020). Training individually fair ML models with sensitive subspace robustness. ICLR.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import LogisticRegSensitiveSubspace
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
        scale, centre = _column_scales(sparse.csc_array(features), attributes[0].mass), np.zeros(features.shape[1])
        if isinstance(features, sparse.csr_array) and features.shape[1] > _DENSE_COLUMNS:
            rows = features @ sparse.diags_array(1 / scale)
        else:
            centre = features.mean(axis=0)
            rows = (features - centre) / scale
        models, directions = [], []
        with task("Predicting the protected attributes", len(attributes)) as advance:
            for attribute in attributes:
                model = _fit_model(rows, attribute)
                # Back in the caller's units, so that the model predicts from the columns as given.
                model.coef_ = model.coef_ / scale
                model.intercept_ = model.intercept_ - model.coef_ @ centre
                weights = np.atleast_2d(model.coef_)
                # A softmax is unchanged by a shift common to all groups, so only contrasts mean anything.
                directions.append(weights if len(weights) == 1 else weights[1:] - weights[0])
                models.append(model)
                advance()
        self.logistic_regression_models = models
        return np.concatenate(directions).T


class MeanDifferenceSubspace(AttributeSubspace):
    """Projects out the differences between group means; for a continuous attribute, its covariance with the columns.

    Afterwards the groups' means coincide on the fitted rows, so no linear model predicts the attribute better than a
    constant. A nonlinear model still may.

    Examples
    --------
    >>> import torch
    >>> from fairlab.distances import MeanDifferenceSubspace
    >>> X, group = torch.tensor([[0.0, 1], [0, 2], [4, 1], [4, 2]]), torch.tensor([0, 0, 1, 1])
    >>> MeanDifferenceSubspace().fit(X, group)(X[0], X[2])
    tensor([[0.]])
    """

    def directions(self, features: Rows, attributes: list[Attribute]) -> np.ndarray:
        directions = []
        for values, continuous, mass in attributes:
            shares = mass / mass.sum()
            if continuous:
                deviations = values - shares @ values
                directions.append(((shares * deviations) @ features)[None] / ((shares @ deviations**2) ** 0.5 or 1))
            else:
                rows = np.flatnonzero(mass)
                groups = np.unique(values[rows], return_inverse=True)[1]
                parts = mass[rows] / np.bincount(groups, mass[rows])[groups]
                means = sparse.csr_array((parts, (groups, rows)), shape=(groups.max() + 1, len(mass))) @ features
                means = sparse.csr_array(means).toarray()
                directions.append(means[1:] - means[0])
        found = np.concatenate(directions)
        # Means that agree but for rounding point nowhere in particular.
        return (found * (np.abs(found) > 1e-12 * abs(features).mean(axis=0))).T


def _attribute_matrix(values: Tensor, rows: int) -> Tensor:
    given = as_numbers(values, "data_SensitiveAttrs")
    matrix = finite_matrix(given[:, None] if given.ndim == 1 else given, "data_SensitiveAttrs")
    if len(matrix) != rows:
        raise InputError(f"data_X has {rows:,} rows and data_SensitiveAttrs {len(matrix):,}. Give one for each row.")
    return matrix


def _attributes(matrix: Tensor, continuous: Sequence[bool] | None) -> list[Attribute]:
    if continuous is not None and np.shape(continuous) != (matrix.shape[1],):
        raise InputError(f"continuous must list True or False for each of the {matrix.shape[1]} protected attributes.")
    attributes, mass = [], np.ones(len(matrix))
    for position, values in enumerate(matrix.T):
        levels = values.unique()
        if len(levels) == 1:
            warnings.warn(
                f"Protected attribute {position} has one value only, so no direction is learned for it.",
                FairlabWarning,
                stacklevel=3,
            )
            attributes.append(Attribute(np.zeros(len(values)), True, mass))
            continue
        coded = len(levels) == 2 or (len(levels) <= _MOST_LEVELS and torch.equal(levels, levels.round()))
        quantity = not coded if continuous is None else bool(continuous[position])
        attributes.append(Attribute(values.numpy(), quantity, mass))
    return attributes


def _column_scales(rows: sparse.csc_array, mass: np.ndarray) -> np.ndarray:
    """Scales that free the penalty from units: the range of a two-valued column, else the standard deviation.

    Standardising a rare indicator would all but lift its penalty, and its noisy coefficient would lead the direction.
    """
    scales = []
    for start, end in pairwise(rows.indptr):
        values = np.zeros(len(mass))
        values[rows.indices[start:end]] = rows.data[start:end]
        low, high = values.min(), values.max()
        two_valued = ((values == low) | (values == high)).all()
        scale = high - low if two_valued else np.cov(values, aweights=mass, bias=True) ** 0.5
        # A constant that rounding has split, as 0.3 and 0.1 + 0.2 are, must get no coefficient.
        scales.append(scale if scale > 1e-14 * max(-low, high) else np.inf)
    return np.array(scales)


def _fit_model(rows: Rows, attribute: Attribute) -> LogisticRegression | Ridge:
    used = np.flatnonzero(attribute.mass)
    rows, values, mass = rows[used], attribute.values[used], attribute.mass[used]
    if attribute.continuous:
        return Ridge().fit(rows, values, mass)
    levels, codes = np.unique(values, return_inverse=True)
    # scikit-learn refuses fractions as classes, which a standardised indicator has.
    model = LogisticRegression(max_iter=1_000).fit(rows, codes, mass)
    model.classes_ = levels
    return model
