"""Sums of any values over every conjunction of one or two conditions, and over chosen longer ones.

A condition is a set of one column's items. So the rows are read once for each two columns, into a table by item, and
the sums of all conditions on those columns follow from that table, however many thresholds a number has.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairlab.mining.conditions import conditions_of, coverage, fit_items, item_sums, match
from fairlab.progress import task

Body = tuple[int, ...]  # rising positions in `Conjunctions.conditions`
BLOCK_ROWS = 1 << 16


class Conjunctions:
    """The conditions on the columns of a cleaned frame, with numbers and dates cut at `bins` or into `n_bins` ranges.

    A conjunction is offered if at least `least` people meet it, and fewer than meet any part of it. `people` says
    how many each row stands for. Of more than `most` conditions, those that split the people most evenly are kept.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        least: float,
        *,
        bins: Mapping[str, Sequence[Any]] | None = None,
        n_bins: int = 4,
        people: np.ndarray | None = None,
        most: int = 600,
    ) -> None:
        self._items, self._least = fit_items(frame, bins or {}, n_bins, people), least
        self._codes = self._items.codes(frame).numpy()
        self._people = np.ones(len(frame)) if people is None else people
        item_rows = sum(np.bincount(column, self._people, len(self._items)) for column in self._codes)
        found = conditions_of(self._items, np.asarray(item_rows), least)
        uneven = [abs(item_rows[condition.items].sum() - self._people.sum() / 2) for condition in found]
        self.conditions = [found[position] for position in np.sort(np.argsort(uneven, stable=True)[:most])]
        self._covered = coverage(self.conditions, self._items)

    def sums(self, values: np.ndarray) -> tuple[list[Body], np.ndarray]:
        """Every conjunction of one condition and then of two, and the (conjunctions, k) sums of (rows, k) `values`."""
        values, columns = np.column_stack([self._people, values]), self._items.columns.numpy()
        size = len(self.conditions)
        owners, together = np.array([c.column for c in self.conditions]), np.zeros((size, size, values.shape[1]))
        with task("Summing over pairs of conditions", len(np.unique(owners))) as advance:
            for column in np.unique(owners):
                by_item = self._cross(column, values)
                ours = self._covered[owners == column][:, columns == column]
                together[owners == column] = self._covered @ np.tensordot(ours, by_item, 1)
                advance()
        alone, (first, second) = together.diagonal().T, np.triu_indices(size, 1)
        offered = self._offered(together[first, second, 0], np.minimum(alone[first, 0], alone[second, 0]))
        first, second = first[offered], second[offered]
        bodies = [*((single,) for single in range(size)), *zip(first.tolist(), second.tolist(), strict=True)]
        return bodies, np.concatenate([alone, together[first, second]])[:, 1:]

    def extensions(self, parents: Sequence[Body], values: np.ndarray) -> tuple[list[Body], np.ndarray]:
        """As `sums`, for the distinct conjunctions made of one of `parents` and one more condition."""
        values = np.column_stack([self._people, values])
        found: dict[Body, np.ndarray] = {}
        for parent in parents:
            rows = self.members([parent])[:, 0]
            sums = self._within(rows, values)
            parts = self.members([parent[:at] + parent[at + 1 :] for at in range(len(parent))])
            wider = [self._within(part, values[:, :1])[:, 0] for part in parts.T]
            for added in np.flatnonzero(self._offered(sums[:, 0], np.min(wider, 0).clip(max=values[rows, 0].sum()))):
                found[tuple(sorted((*parent, int(added))))] = sums[added, 1:]
        return list(found), np.array(list(found.values())).reshape(-1, values.shape[1] - 1)

    def members(self, bodies: Sequence[Body], frame: pd.DataFrame | None = None) -> np.ndarray:
        """(rows, bodies): who meets each conjunction, among these rows or in another cleaned `frame`."""
        codes = self._codes if frame is None else self._items.codes(frame).numpy()
        return match([[self.conditions[number] for number in body] for body in bodies], codes)

    def text(self, body: Body) -> str:
        """A conjunction in words: "age > 37 and occupation = Sales"."""
        return " and ".join(self.conditions[number].text for number in body)

    def _offered(self, people: np.ndarray, in_parts: np.ndarray) -> np.ndarray:
        return (people >= self._least) & (people < in_parts - 1e-6)

    def _within(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._covered @ item_sums(self._codes[:, rows], len(self._items), values[rows])

    def _cross(self, column: int, values: np.ndarray) -> np.ndarray:
        """(the column's items, all items, k) sums, filled in for this column and the later ones."""
        (own,), n_items = np.nonzero(self._items.columns.numpy() == column), len(self._items)
        sums = np.zeros((len(own) * n_items, values.shape[1]))
        for start in range(0, len(values), BLOCK_ROWS):
            codes = self._codes[column:, start : start + BLOCK_ROWS]
            sums += item_sums((codes[0] - int(own[0])) * n_items + codes, len(sums), values[start : start + BLOCK_ROWS])
        return sums.reshape(len(own), n_items, -1)
