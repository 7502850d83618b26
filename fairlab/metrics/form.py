"""The linear step of a metric: what it makes of the difference between two encoded rows."""

from functools import cached_property

import torch
from torch import Tensor

from fairlab.distances.base import RowDistance
from fairlab.distances.subspace import SubspaceDistance, orthonormal

# Relative size below which a weight is rounding error.
ROUNDING = 1e-10
# Coordinates are rounded to this share of the largest weight: far above rounding error, far below any difference.
GRID = 2.0**-36


class Form:
    """The squared distance δ Σ δᵀ of a module from `fairlab.distances`, over `width` coordinates.

    `root` is the symmetric root of Σ, which stays closest to the columns, so that coordinates keep their names.
    `counted` marks the coordinates that it does not ignore wholly.
    """

    def __init__(self, distance: RowDistance, width: int, device: torch.device) -> None:
        self._distance = distance
        root = distance.root(device)
        root = torch.ones(width, dtype=torch.float64, device=device) if root is None else root
        self._scales = root if root.ndim == 1 else None
        root = root.diag() if root.ndim == 1 else root
        self.largest = float(root.abs().max())
        self.root = torch.where(root.abs() > ROUNDING * self.largest, root, 0)
        self.counted = self.root.any(dim=0)

    @property
    def is_diagonal(self) -> bool:
        """Whether it only weighs each coordinate, and so discounts no mix of them."""
        return self._scales is not None

    def place(self, encoded: Tensor) -> Tensor:
        """The counted coordinates of encoded rows, between which the metric is Euclidean."""
        if self._scales is not None:
            return encoded[:, self.counted].mul_(self._scales[self.counted])
        # Left in, rounding error would be a faint but perfect copy of whatever was removed, and trees would read it.
        step = GRID * 2.0 ** round(float(torch.tensor(self.largest).log2()))
        return (encoded @ self.root[:, self.counted]).div_(step).round_().mul_(step).add_(0.0)

    @cached_property
    def low_rank(self) -> tuple[Tensor, Tensor] | None:
        """Weights w, shape (d,), and directions L, shape (d, r), with Σ = diag(w) − LLᵀ. None if Σ is dense."""
        if self._scales is not None:
            return self._scales.square(), self.root[:, :0]
        if not isinstance(self._distance, SubspaceDistance):
            return None
        # Less the axes that are ignored wholly, each direction of the subspace keeps all of its length or none.
        inside = orthonormal(self._distance.basis_vectors_).to(self.root) * self.counted[:, None]
        directions, lengths, _ = torch.linalg.svd(inside, full_matrices=False)
        return self.counted.double(), directions[:, lengths > 0.5] * self.counted[:, None]

    @cached_property
    def spectrum(self) -> tuple[Tensor, Tensor]:
        """The eigenvalues of Σ, rising, and its eigenvectors as columns."""
        roots, directions = torch.linalg.eigh(self.root)
        return torch.where(roots.square() > ROUNDING * roots.max().square(), roots.square(), 0), directions

    @cached_property
    def typical_weight(self) -> float:
        """The median weight of the directions that count."""
        weights = self.spectrum[0] if self.low_rank is None else self.low_rank[0]
        return float(weights[weights > 0].median())
