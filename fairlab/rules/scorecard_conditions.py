"""The conditions from which a scorecard's rules are made: "is", "is not", "at most" and "over"."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairlab.data.binning import MISSING
from fairlab.mining.items import Items
from fairlab.progress import task

N_BINS = 12
MOST_CONDITIONS = 400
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


def fit_items(frame: pd.DataFrame, bins: Mapping[str, Sequence[Any]]) -> Items:
    """Finer ranges than DAAR's, since a condition joins all the ranges on one side of an edge."""
    whole = {
        name: np.unique(values.dropna())[:-1].tolist()
        for name, values in frame.select_dtypes("number").items()
        if 2 < values.nunique() <= N_BINS
    }
    return Items.fit(frame, {**whole, **bins}, N_BINS)


def choose_conditions(items: Items, codes: np.ndarray, targets: np.ndarray, least: float) -> list[Condition]:
    """Conditions that at least `least` rows meet and as many miss.

    If there are too many, those most correlated with one of the (rows, k) `targets` are kept.
    """
    rows = codes.shape[1]
    counts = np.bincount(codes.ravel(), minlength=len(items))
    found = [c for c in _conditions(items, counts / rows) if least <= counts[c.items].sum() <= rows - least]
    if len(found) <= MOST_CONDITIONS:
        return found
    scaled = ((targets - targets.mean(0)) / targets.std(0).clip(min=1e-9)).astype(np.float32)
    strength = []
    with task("Screening conditions", len(found)) as advance:
        for condition in found:
            holds = condition.holds(codes).astype(np.float32)
            strength.append(np.abs(holds @ scaled).max() / holds.std())
            advance()
    return [found[position] for position in np.sort(np.argsort(strength, stable=True)[-MOST_CONDITIONS:])]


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
