"""Metrics that charge nothing for moves inside a sensitive subspace.

Yurochkin, Bower and Sun 2020, "Training individually fair ML models with sensitive subspace robustness".
"""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fairlab.distances.mahalanobis import QuadraticDistance
from fairlab.distances.tensors import as_numbers, finite_matrix, float_type, require_finite
from fairlab.errors import FairlabWarning, InputError, whole_number

Matrix = Tensor | np.ndarray


def _rank(singular_values: Tensor, dtype: torch.dtype) -> int:
    """How many directions stand clear of the rounding in data of this dtype."""
    noise = max(8 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps, 1e-10)
    return int((singular_values > noise * singular_values[:1]).sum())


def orthonormal(basis: Tensor) -> Tensor:
    """An orthonormal basis, in float64, of the span of these columns, which may be dependent or zero."""
    lengths = torch.linalg.vector_norm(basis.double(), dim=0)
    # Unit lengths, so that a short direction counts as much as a long one. SVD rather than an inverse, because
    # directions from one-hot columns are usually dependent.
    vectors, values, _ = torch.linalg.svd((basis.double() / lengths)[:, lengths > 0], full_matrices=False)
    return vectors[:, : _rank(values, basis.dtype)]


def _directions(basis_vectors: Tensor) -> Tensor:
    basis = as_numbers(basis_vectors, "basis_vectors").detach()
    if basis.ndim not in (1, 2) or not len(basis):
        raise InputError(f"basis_vectors must have shape (d, k), one direction a column, not {tuple(basis.shape)}.")
    require_finite(basis, "basis_vectors")
    return (basis[:, None] if basis.ndim == 1 else basis).to(float_type(basis), copy=True)


class SubspaceDistance(QuadraticDistance):
    """Σ = I − A(AᵀA)⁺Aᵀ, however the directions A, the buffer `basis_vectors_`, were found."""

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
        inside = orthonormal(basis)
        rest = torch.eye(len(basis), dtype=inside.dtype, device=inside.device) - inside @ inside.T
        # An axis inside the subspace must vanish exactly: a model that rescales its inputs could read the residue.
        outside = torch.linalg.vector_norm(rest, dim=1) > 1e-10
        return (rest * outside * outside[:, None]).to(basis.dtype)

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
        _, values, vectors = torch.linalg.svd(torch.linalg.qr(rows, mode="r").R, full_matrices=False)
        found = min(count, _rank(values, dtype))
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
