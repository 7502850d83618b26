"""Numbers that stand far apart from the rest of their column: slips of the pen, and codes for unknown."""

import re
from dataclasses import dataclass

import numpy as np

from fairlab._utils.frames import label
from fairlab.data.tally import Tally
from fairlab.stats.estimates import MIN_ROWS

# A value stands apart beyond a gap this many times as wide as the range of the rest. A long tail has no such gap.
_GAP = 3
_MOST_SLIPS = 0.02  # as a share of the people; more than that are a population, not slips
_OUTERMOST = 6
_CODE = re.compile(r"9+[6-8]?|77+|88+|1111+")


@dataclass(frozen=True)
class Extremes:
    """The ordinary values run from `low` to `high`. Outside lie `codes` for unknown and other `outliers`."""

    low: float = -np.inf
    high: float = np.inf
    codes: tuple[float, ...] = ()
    outliers: tuple[float, ...] = ()
    people: int = 0

    def __bool__(self) -> bool:
        return bool(self.people)


def find_extremes(tally: Tally) -> Extremes:
    """What stands apart in a column, if it has enough other values to tell."""
    if len(tally.values) < 3 or tally.total < MIN_ROWS:
        return Extremes()
    suspect = _may_be_codes(tally)
    rest = tally.where(~suspect)
    if len(rest.values) < 2:
        return Extremes()
    mirrored = Tally(-rest.values[::-1], rest.people[::-1])
    low, high = -_highest_ordinary(mirrored), _highest_ordinary(rest)
    values, reach = tally.values, _GAP * (high - low)
    # Among counts and amounts, a negative code needs no gap. But -1 may be a step of a scale that has a 0.
    coded = suspect & ((values > high + reach) | (values < low - reach) | ((values < 0) & (low >= (values == -1))))
    outlying = ~suspect & ((values < low) | (values > high))
    ordinary = values[~coded & ~outlying]
    codes, outliers = tuple(values[coded].tolist()), tuple(values[outlying].tolist())
    return Extremes(float(ordinary[0]), float(ordinary[-1]), codes, outliers, int(tally.people[coded | outlying].sum()))


def _may_be_codes(tally: Tally) -> np.ndarray:
    """Which values are written as codes are (-9, 998, 8888, 999.9), or lie at an end and are too common for slips."""
    values = tally.values
    suspect = np.zeros(len(values), dtype=bool)
    for place in {*range(len(values))[:_OUTERMOST], *range(len(values))[-_OUTERMOST:]}:
        value = values[place]
        digits = label(abs(value)).replace(".", "")
        common = tally.people[place] > max(_MOST_SLIPS * tally.total, 2) and len(values) > MIN_ROWS
        at_an_end = place in (0, len(values) - 1) and value != 0
        suspect[place] = value == -1 or bool(_CODE.fullmatch(digits)) or (common and at_an_end)
    return suspect


def _highest_ordinary(tally: Tally) -> float:
    """The last value before the first wide gap that only a few people lie beyond."""
    values, few = tally.values, max(_MOST_SLIPS * tally.total, 2)
    beyond = tally.total - tally.people.cumsum()[:-1]
    # Slips at the other end must not widen the range. Where nearly all share one value, such as 0, the others are
    # all that shows the range, and they have to be many.
    floor = values.take(np.searchsorted(tally.people.cumsum(), few, side="right"), mode="clip")
    varied = tally.total - beyond - tally.people.max()
    span = values[:-1] - floor
    wide = (span > 0) & (np.diff(values) > _GAP * span) & (beyond <= few) & (varied >= 10 * beyond)
    return float(values[np.argmax(wide)] if wide.any() else values[-1])
