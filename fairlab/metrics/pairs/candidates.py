"""Pairs of people who differ in few columns, since only those can be judged at a glance."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.frames import as_floats, kind_of
from fairlab.stats.design import Positions

ANCHORS = 200
# Each anchor is offered with the people at these ranks of likeness...
RANKS = (1, 4, 16, 64)
# ...and with the most alike person who clearly differs in a column, for this many columns drawn at random.
CONTRASTS = 6
# Two numbers count as a whole difference once this share of people lies between them. Nearer, they still catch the eye.
CLEAR = 0.15
GLANCE = 0.5


class Differences:
    """How many columns two of these people differ in."""

    def __init__(self, people: pd.DataFrame) -> None:
        # Categories stand a whole unit apart, and so does a missing number from any other.
        self._places = np.array(
            [
                values.cat.codes
                if kind_of(values) == "category"
                else pd.Series(as_floats(values)).rank(pct=True).fillna(-1)
                for _, values in people.items()
            ],
            dtype=np.float32,
        )

    def count(self, first: Positions, second: Positions) -> NDArray[np.float32]:
        """For positions that broadcast against each other."""
        total = np.zeros(np.broadcast_shapes(first.shape, second.shape), dtype=np.float32)
        for places in self._places:
            apart = np.abs(places[first] - places[second])
            total += np.minimum(apart * np.float32((1 - GLANCE) / CLEAR) + (apart > 0) * np.float32(GLANCE), 1)
        return total

    def close_pairs(self, anchors: int, random: np.random.Generator) -> Positions:
        """Shape (pairs, 2): each of the first `anchors` people with a few who are much like them."""
        columns, size = self._places.shape
        first = np.arange(min(anchors, size))
        counts = self.count(first[:, None], np.arange(size))
        ranks = [min(rank, size - 1) for rank in RANKS]
        partners = [*counts.argsort(axis=1)[:, ranks].T]
        for chosen in random.integers(columns, size=(CONTRASTS, len(first))):
            apart = np.abs(self._places[chosen] - self._places[chosen, first][:, None])
            partners.append(np.where(apart > 2 * CLEAR, counts, np.inf).argmin(axis=1))
        return np.column_stack([np.tile(first, len(partners)), np.concatenate(partners)])
