"""Sums of any values over every conjunction of one or two conditions, and over chosen longer ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.progress import task
from fairlab.mining.conditions import Indicators, conditions_of, fit_items, match

Body = tuple[int, ...]  # rising positions in `Conjunctions.conditions`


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
        found = conditions_of(self._items, self._codes, self._people, least)
        if len(found) > most:
            sizes = Indicators(found, self._items, self._codes).sums(self._people)
            found = [found[at] for at in np.sort(np.argsort(abs(sizes - self._people.sum() / 2), stable=True)[:most])]
        self.conditions, self._indicators = found, Indicators(found, self._items, self._codes)

    def sums(self, values: np.ndarray) -> tuple[list[Body], np.ndarray]:
        """Every conjunction of one condition and then of two, and the (conjunctions, k) sums of (rows, k) `values`."""
        values, size = np.column_stack([self._people, values]), len(self.conditions)
        together = np.empty((size, size, values.shape[1]))
        with task("Summing over pairs of conditions", values.shape[1]) as advance:
            for place, column in enumerate(values.T):
                together[..., place] = self._indicators.pair_sums(column)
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
            sums = self._indicators.sums(values * rows[:, None])
            parts = self.members([parent[:at] + parent[at + 1 :] for at in range(len(parent))])
            wider = [self._indicators.sums(self._people * part) for part in parts.T]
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
