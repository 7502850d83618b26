"""The conditions from which scorecards and subgroups are made: "is", "is not", "at most" and "over"."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from fairlab.data.binning import MISSING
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
    distinct = {name: values.dropna().unique() for name, values in frame.select_dtypes("number").items()}
    whole = {name: np.sort(values)[:-1].tolist() for name, values in distinct.items() if 2 < len(values) <= n_bins}
    return Items.fit(frame, {**whole, **bins}, n_bins, weights=weights)


def conditions_of(items: Items, item_rows: np.ndarray, least: float) -> list[Condition]:
    """The conditions that at least `least` rows meet and as many miss. `item_rows` counts the rows of each item."""
    rows = item_rows.sum() / len(items.levels)
    return [c for c in _conditions(items, item_rows / rows) if least <= item_rows[c.items].sum() <= rows - least]


def item_sums(codes: np.ndarray, n_items: int, values: np.ndarray) -> np.ndarray:
    """(items, k): the sums of (rows, k) `values` over the rows that hold each item. `codes` is (columns, rows)."""
    width, rows = codes.shape
    holds = csc_array((np.ones(codes.size), codes.T.ravel(), np.arange(rows + 1) * width), shape=(n_items, rows))
    return holds @ values


def coverage(conditions: Sequence[Condition], items: Items) -> np.ndarray:
    """(conditions, items) of 0 and 1, which turns sums by item into sums by condition."""
    columns = items.columns.numpy()
    every_item = np.broadcast_to(np.arange(len(items)), (len(items.levels), len(items)))
    covered = [condition.holds(every_item) & (columns == condition.column) for condition in conditions]
    return np.array(covered, dtype=float).reshape(-1, len(items))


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
