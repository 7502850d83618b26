"""A tall matrix whose cost follows the table's columns, not the number of their levels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairlab._utils.progress import checkpoint
from fairlab.stats.design import Floats

_CHUNK_VALUES = 2**21


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows whose dense form is small. The work can be cancelled before each."""
    step = max(1, _CHUNK_VALUES // max(width, 1))
    for start in range(0, rows, step):
        checkpoint()
        yield slice(start, start + step)


@dataclass(frozen=True, eq=False)
class Hybrid:
    """The `dense` columns, then the `rare` ones, which are nearly all zeros."""

    dense: Floats
    rare: sparse.csr_array

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice) -> "Hybrid":
        return Hybrid(self.dense[rows], self.rare[rows])

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.rare.shape[1]

    def __matmul__(self, other: Floats) -> Floats:
        split = self.dense.shape[1]
        return self.dense @ other[:split] + self.rare @ other[split:]

    def total(self, weights: Floats) -> Floats:
        """The weighted sum of the rows."""
        return np.concatenate([weights @ self.dense, self.rare.T @ weights])

    def totals(self, weights: sparse.csr_array) -> "Hybrid":
        """A weighted sum of the rows for each row of `weights`."""
        return Hybrid(weights @ self.dense, weights @ self.rare)

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ diag(weights) X."""
        split, gram, roots = self.dense.shape[1], np.zeros((self.width, self.width)), np.sqrt(weights)[:, None]
        for part in chunks(len(self), split):
            dense = self.dense[part] * roots[part]
            gram[:split, :split] += dense.T @ dense
            if self.rare.nnz:
                rare = self.rare[part]
                scaled = rare.data * roots[part, 0].repeat(np.diff(rare.indptr))
                rare = sparse.csr_array((scaled, rare.indices, rare.indptr), rare.shape)
                gram[split:, :split] += rare.T @ dense
                gram[split:, split:] += (rare.T @ rare).toarray()
        gram[:split, split:] = gram[split:, :split].T
        return gram

    def squares(self, matrix: Floats) -> Floats:
        """x M xᵀ for each row x, with M symmetric."""
        split, squares = self.dense.shape[1], np.empty(len(self))
        across, among = 2 * matrix[split:, :split], np.ascontiguousarray(matrix[split:, split:])
        for part in chunks(len(self), self.width):
            dense = self.dense[part]
            squares[part] = np.einsum("ij,ij->i", dense @ matrix[:split, :split], dense)
            if self.rare.nnz:
                rare = self.rare[part]
                rows = np.arange(len(dense)).repeat(np.diff(rare.indptr))
                squares[part] += np.einsum("ij,ij->i", rare @ across, dense)
                squares[part] += np.bincount(rows, rare.data * (rare @ among)[rows, rare.indices], len(dense))
        return squares
