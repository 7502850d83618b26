"""Which conditions a scorecard's rules may use, and which way each may count."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_floats, kind_of, listing, require_column
from fairlab.data.binning import choose_edges
from fairlab.errors import InputError
from fairlab.mining.conditions import Condition, Indicators, conditions_of, fit_items
from fairlab.mining.items import Items

# Finer ranges than DAAR's, since a condition joins all the ranges on one side of an edge.
N_BINS = 12
MOST_CONDITIONS = 400


def directions_of(frame: pd.DataFrame, monotone: Any, favourable: np.ndarray, weights: np.ndarray) -> dict[str, int]:
    """The setting `monotone` as 1 or -1 by column."""
    ordered = [name for name, values in frame.items() if kind_of(values) != "category"]
    asked = dict.fromkeys(ordered if monotone else [], True) if isinstance(monotone, bool | np.bool_) else monotone
    if not isinstance(asked, Mapping) or any(np.ndim(way) or way not in (-1, 0, 1) for way in asked.values()):
        raise InputError(f"monotone must be True, False or by column, as {{'income': 1, 'debt': -1}}, not {asked!r}.")
    ways = {require_column(frame, name): way for name, way in asked.items() if way}
    if unordered := [name for name in ways if name not in ordered]:
        raise InputError(f"monotone needs numbers or dates, and {listing(unordered)} holds categories. Leave it out.")
    return {
        name: _own_direction(as_floats(frame[name]), favourable, weights) if way is True else int(way)
        for name, way in ways.items()
    }


def _own_direction(values: np.ndarray, favourable: np.ndarray, weights: np.ndarray) -> int:
    """The sign of the rank correlation with the outcome, which no extreme value can turn."""
    known = ~np.isnan(values)
    places = pd.factorize(values[known], sort=True)[0]
    rows, hits = (np.bincount(places, part[known]) for part in (weights, weights * favourable))
    ranks = rows.cumsum() - rows / 2 - rows.sum() / 2
    return 1 if ranks @ hits >= 0 else -1


def card_items(
    frame: pd.DataFrame, bins: Mapping[str, Sequence[Any]], monotone: Collection[str], weights: np.ndarray | None
) -> Items:
    """A monotone number is cut into ranges even if it has two values, as "= 1" would not hold for a later 2."""
    numbers = frame[list(monotone)].select_dtypes("number")
    few = (name for name, values in numbers.items() if 0 < values.nunique() <= 2)
    edges = {name: choose_edges(numbers[name]) or [numbers[name].min()] for name in few}
    return fit_items(frame, edges | {name: given for name, given in bins.items() if name in frame}, N_BINS, weights)


def required_sign(condition: Condition, items: Items, directions: Mapping[str, int]) -> int:
    """The sign that the points of any rule with this condition must have, or 0 if either will do."""
    name = list(items.levels)[condition.column]
    if name not in directions:
        return 0
    lowest = items.pairs.index((name, items.levels[name][0]))
    ends = np.tile([lowest, lowest + len(items.edges.get(name, ()))], (condition.column + 1, 1))
    return directions[name] * int(np.diff(condition.holds(ends).astype(int))[0])


def choose_conditions(
    items: Items, codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, least: float
) -> list[Condition]:
    """Conditions that at least `least` rows meet and as many miss.

    If there are too many, those most correlated with one of the (rows, k) true-or-false `targets` are kept.
    """
    found = conditions_of(items, codes, weights, least)
    if len(found) <= MOST_CONDITIONS:
        return found
    shares = weights @ targets / weights.sum()
    scaled = (targets - shares) / np.sqrt(shares * (1 - shares)).clip(min=1e-9)
    sums = Indicators(found, items, codes).sums(np.column_stack([weights, scaled * weights[:, None]]))
    strength = np.abs(sums[:, 1:]).max(1) / np.sqrt(sums[:, 0] * (weights.sum() - sums[:, 0]))
    return [found[position] for position in np.sort(np.argsort(strength, stable=True)[-MOST_CONDITIONS:])]
