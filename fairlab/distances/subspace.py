"""Metrics that charge nothing for moves inside a sensitive subspace.

Yurochkin, Bower and Sun 2020, "Training individually fair ML models with sensitive subspace robustness".
"""

import warnings
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from fairlab.distances.mahalanobis import QuadraticDistance
from fairlab.distances.tensors import as_numbers, finite_matrix, float_type, require_finite
from fairlab.errors import FairlabWarning, InputError, whole_number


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
        """The (d, d) projection away from the columns of `basis_vectors`, which may be dependent or zero."""
        basis = _directions(basis_vectors)
        inside = orthonormal(basis)
        rest = torch.eye(len(basis), dtype=inside.dtype, device=inside.device) - inside @ inside.T
        # An axis inside the subspace must vanish exactly: a model that rescales its inputs could read the residue.
        outside = torch.linalg.vector_norm(rest, dim=1) > 1e-10
        return (rest * outside * outside[:, None]).to(basis.dtype)

    def _span(self, basis: Tensor, device: torch.device | str, dtype: torch.dtype) -> Self:
        self.sigma = self.compute_projection_complement(basis).to(device, dtype)
        self.basis_vectors_ = basis.to(device, dtype)
        return self


class SensitiveSubspaceDistance(SubspaceDistance):
    """The squared Euclidean distance that remains once given directions are projected out."""

    def fit(self, basis_vectors: Tensor) -> Self:
        """Ignore the span of the columns of `basis_vectors`, shape (d, k). They may be dependent or zero."""
        basis = _directions(basis_vectors)
        return self._span(basis, basis.device, basis.dtype)


class SVDSensitiveSubspaceDistance(SubspaceDistance):
    """Projects out the directions in which comparable people differ most."""

    def fit(self, X_train: Tensor | Sequence[Tensor], n_components: int, autoinfer_device: bool = True) -> Self:
        """Ignore the directions that `compute_basis_vectors` finds.

        `X_train` is a list of comparable sets, or one tensor, which is used **uncentred**. The metric stays on the
        data's device, or with `autoinfer_device=False` on the CPU.
        """
        basis = self.compute_basis_vectors(X_train, n_components)
        return self._span(basis, basis.device if autoinfer_device else "cpu", basis.dtype)

    def compute_basis_vectors(self, X_train: Tensor | Sequence[Tensor], n_components: int) -> Tensor:
        """The top right singular vectors, as columns: (d, n_components).

        A list of comparable sets, each (n_i, d), is centred set by set and stacked. One (n, d) tensor is used
        **uncentred**, as in inFairness, so it should hold differences between comparable rows. If the rows vary in
        fewer directions than asked for, the other columns are zero, with a warning.
        """
        if isinstance(X_train, Tensor):
            rows, dtype = finite_matrix(X_train, "X_train").double(), float_type(X_train)
        elif isinstance(X_train, list | tuple) and all(isinstance(part, Tensor) for part in X_train):
            rows, dtype = _centred_sets(X_train), float_type(*X_train)
        else:
            raise TypeError("X_train must be a tensor, or a list of tensors with one comparable set in each.")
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
