"""Which conditions a scorecard's rules may use."""

import numpy as np

from fairlab.mining.conditions import Condition, conditions_of, coverage, item_sums
from fairlab.mining.items import Items

# Finer ranges than DAAR's, since a condition joins all the ranges on one side of an edge.
N_BINS = 12
MOST_CONDITIONS = 400


def choose_conditions(items: Items, codes: np.ndarray, targets: np.ndarray, least: float) -> list[Condition]:
    """Conditions that at least `least` rows meet and as many miss.

    If there are too many, those most correlated with one of the (rows, k) `targets` are kept.
    """
    scaled = (targets - targets.mean(0)) / targets.std(0).clip(min=1e-9)
    by_item = item_sums(codes, len(items), np.column_stack([np.ones(len(scaled)), scaled]))
    found = conditions_of(items, by_item[:, 0], least)
    sums = coverage(found, items) @ by_item
    strength = np.abs(sums[:, 1:]).max(1) / np.sqrt(sums[:, 0] * (len(scaled) - sums[:, 0]))
    return [found[position] for position in np.sort(np.argsort(strength, stable=True)[-MOST_CONDITIONS:])]
