"""A column of numbers as its distinct values and the people at each, so that counted rows need not be repeated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairlab.stats.design import Floats


@dataclass(frozen=True, eq=False)
class Tally:
    """Rising distinct `values`, and the `people` at each."""

    values: Floats
    people: Floats

    @classmethod
    def of(cls, numbers: Floats, counts: Floats | None = None) -> Self:
        """Missing numbers are passed over. `counts` are the people in each row, by default one."""
        if counts is None:
            values, rows = np.unique(numbers, return_counts=True)
            people = rows.astype(float)
        else:
            values, places = np.unique(numbers, return_inverse=True)
            people = np.bincount(places, counts, len(values)).astype(float)
        known = ~np.isnan(values)
        return cls(values[known], people[known])

    @cached_property
    def _running(self) -> Floats:
        return np.r_[0, self.people.cumsum()]

    @property
    def total(self) -> float:
        return float(self._running[-1])

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(self.values[chosen], self.people[chosen])

    def up_to(self, value: float) -> float:
        """The people at or below a value."""
        return float(self._running[np.searchsorted(self.values, value, side="right")])

    def quantiles(self, shares: ArrayLike) -> Floats:
        """The lowest values that have these shares of the people at or below them."""
        return self.values[np.searchsorted(self._running[1:], self.total * np.asarray(shares))]

    def ranks(self) -> Floats:
        """For each value, the share of people below it plus half of those at it."""
        return (self._running[1:] - self.people / 2) / self.total

    def mean_and_spread(self) -> tuple[float, float]:
        """The mean and the standard deviation, however large or small the unit."""
        size = np.abs(self.values).max() or 1.0
        mean = np.average(self.values / size, weights=self.people)
        variance = np.average((self.values / size - mean) ** 2, weights=self.people)
        return float(size * mean), float(size * np.sqrt(variance))
