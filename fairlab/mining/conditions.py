"""The conditions from which scorecards and subgroups are made: "is", "is not", "at most" and "over"."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from fairlab.data.binning import MISSING, choose_edges
from fairlab.mining.items import Items

# "Is not" is offered only for a value that is common enough for its absence to say something.
NEGATED_SHARE = 0.1


@dataclass(frozen=True)
class Condition:
    """Holds where the column has one of `items`; with `negated`, where it has none, as an unseen value does."""

    column: int
    items: range
    negated: bool
    text: str

    def holds(self, codes: np.ndarray) -> np.ndarray:
        """For each row of `Items.codes`."""
        found = codes[self.column]
        return ((found >= self.items.start) & (found < self.items.stop)) != self.negated


def fit_items(frame: pd.DataFrame, bins: Mapping[str, Sequence[Any]], n_bins: int, weights: np.ndarray | None) -> Items:
    """Items in which every number is cut into ranges, however few its values, so that conditions can order them."""
    numbers = frame.select_dtypes("number").items()
    few = {name: choose_edges(values, n_bins) for name, values in numbers if 2 < values.nunique() <= n_bins}
    return Items.fit(frame, {**few, **bins}, n_bins, weights=weights)


def conditions_of(items: Items, codes: np.ndarray, people: np.ndarray, least: float) -> list[Condition]:
    """The conditions that at least `least` people meet and as many miss. `people` is how many each row stands for."""
    by_item, total = np.sum([np.bincount(column, people, len(items)) for column in codes], axis=0), people.sum()
    return [c for c in _conditions(items, by_item / total) if least <= by_item[c.items].sum() <= total - least]


class Indicators:
    """Which rows meet which conditions, as a sparse matrix of items and a small dense one from items to conditions.

    Each column's most common item is left out, as it holds wherever no other does. So a row costs only as much as it
    is unusual, however many thresholds a number has. `codes` are those of rows on which `items` were fitted.
    """

    def __init__(self, conditions: Sequence[Condition], items: Items, codes: np.ndarray) -> None:
        n_items, columns = len(items), items.columns.numpy()
        common = np.array([np.bincount(column).argmax() for column in codes])
        # The last of the sparse columns holds for every row.
        numbers = np.vstack([codes, np.full(codes.shape[1], n_items, dtype=codes.dtype)]).T
        stored = numbers != np.append(common, -1)
        starts = np.append(0, stored.sum(1).cumsum())
        self._by_row = csr_array((np.ones(starts[-1]), numbers[stored], starts), shape=(len(numbers), n_items + 1))
        self._by_item = self._by_row.T.tocsr()
        self._map = np.zeros((len(conditions), n_items + 1))
        every_item = np.broadcast_to(np.arange(n_items), (len(codes), n_items))
        for line, condition in zip(self._map, conditions, strict=True):
            holds = condition.holds(every_item).astype(float)
            line[-1] = holds[common[condition.column]]
            line[:-1] = (holds - line[-1]) * (columns == condition.column)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(conditions, k): the sums of (rows, k) `values` over the rows that meet each."""
        return self._map @ (self._by_row.T @ values)

    def pair_sums(self, values: np.ndarray) -> np.ndarray:
        """(conditions, conditions): the sums of one value a row over the rows that meet both."""
        scaled = self._by_row.copy()
        scaled.data = np.repeat(values.astype(float), np.diff(scaled.indptr))
        return self._map @ ((self._by_item @ scaled) @ self._map.T)


def match(rules: Sequence[Sequence[Condition]], codes: np.ndarray) -> np.ndarray:
    """(rows, rules): whether each row meets all of each rule's conditions."""
    matches = np.ones((len(rules), codes.shape[1]), dtype=bool)
    for into, rule in zip(matches, rules, strict=True):
        for condition in rule:
            into &= condition.holds(codes)
    return matches.T


def _conditions(items: Items, shares: np.ndarray) -> Iterator[Condition]:
    first = 0
    for column, (name, levels) in enumerate(items.levels.items()):
        ranges = [level for level in levels if level != MISSING] if name in items.edges else []
        for position, level in enumerate(levels):
            item = first + position
            if position >= len(ranges):
                yield Condition(column, range(item, item + 1), False, f"{name} = {level}")
                if len(levels) > 2 and shares[item] >= NEGATED_SHARE:
                    yield Condition(column, range(item, item + 1), True, f"{name} ≠ {level}")
            elif position:
                # A range reads "> 25 to 60" or "> 60", so it begins with the edge below it.
                edge = level.split()[1]
                yield Condition(column, range(first, item), False, f"{name} ≤ {edge}")
                yield Condition(column, range(item, first + len(ranges)), False, f"{name} > {edge}")
        first += len(levels)
