"""What a repair knows of each row: its group, or the probability of each group, and of each true outcome."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from fairlab.models.parity import Cells, Family
from fairlab.models.trees import TreeColumns, grow_trees
from fairlab.models.wrapped import is_coarse
from fairlab.stats.design import Floats


class Known(NamedTuple):
    """Rows as `Membership` reads them. `gain` is the model's score less its cut-off; `groups` holds codes."""

    matrix: Floats
    gain: Floats
    groups: dict[str, np.ndarray]

    def take(self, rows: NDArray[np.intp]) -> "Known":
        return Known(self.matrix[rows], self.gain[rows], {name: codes[rows] for name, codes in self.groups.items()})


class _Probabilities:
    """Trees for labels from 0 to `count` − 1, of which some or all but one may be absent."""

    def __init__(
        self, matrix: Floats, labels: np.ndarray, count: int, grow: Callable[..., HistGradientBoostingClassifier]
    ) -> None:
        self._count, self._present = count, np.unique(labels)
        self._trees = grow(matrix, labels) if len(self._present) > 1 else None

    def __call__(self, matrix: Floats) -> Floats:
        found = np.zeros((len(matrix), self._count))
        found[:, self._present] = 1 if self._trees is None else self._trees.predict_proba(matrix)
        return found


class Membership:
    """P(cell | x) for the kept cells of `families`, learned from the `rows` of `known`.

    A cell is a group, or a group with one true outcome. A `blind` one estimates the group from the other columns.
    """

    def __init__(
        self,
        known: Known,
        rows: NDArray[np.intp],
        cells: Cells,
        families: list[Family],
        columns: TreeColumns,
        blind: bool,
        seed: int,
    ) -> None:
        self._families, self._coarse = families, is_coarse(known.gain)
        self._by_outcome = any(family.outcome is not None for family in families)
        known, truth, weights = known.take(rows), cells.truth[rows], cells.design.take(rows).weights

        def grow(matrix: Floats, labels: np.ndarray) -> HistGradientBoostingClassifier:
            return grow_trees(matrix, labels, weights, columns.categorical, seed, quick=True)

        self._outcome = None
        if self._by_outcome or self._coarse:
            self._outcome = _Probabilities(np.column_stack([known.matrix, known.gain]), truth.astype(int), 2, grow)
        self._groups: dict[str, _Probabilities] = {}
        for attribute in dict.fromkeys(family.attribute for family in families if blind):
            # Groups too small for any limit are pooled, since trees are grown for each.
            kept = np.concatenate([family.kept for family in families if family.attribute == attribute])
            codes, count = known.groups[attribute], len(cells.groups[attribute].categories)
            labels = np.where(np.isin(codes, kept), codes, count)
            self._groups[attribute] = _Probabilities(self._given(known.matrix, truth), labels, count + 1, grow)

    def _given(self, matrix: Floats, outcome: NDArray[np.bool_] | bool | None) -> Floats:
        return np.column_stack([matrix, np.full(len(matrix), outcome, dtype=float)]) if self._by_outcome else matrix

    def __call__(self, known: Known) -> tuple[Floats, Floats]:
        """The gain, with its ties broken but every sign kept, and the probabilities (rows, cells)."""
        gain, favourable = known.gain, np.ones(len(known.gain))
        if self._outcome is not None:
            favourable = self._outcome(np.column_stack([known.matrix, gain]))[:, 1]
        if self._coarse:
            gain = gain + np.abs(gain) * (favourable - 0.5)
        parts = [np.zeros((len(gain), 0))]
        for attribute, _, outcome, kept in self._families:
            if self._groups:
                group = self._groups[attribute](self._given(known.matrix, outcome))[:, kept]
            else:
                group = known.groups[attribute][:, None] == kept
            parts.append(group * {None: np.ones(len(gain)), True: favourable, False: 1 - favourable}[outcome][:, None])
        return gain, np.hstack(parts)
