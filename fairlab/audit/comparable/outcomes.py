"""Decisions and amounts on one footing: numbers of about 1, and the link under which a model of them is linear."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairlab.data.dataset import Dataset
from fairlab.stats.design import Floats

# An amount is extreme beyond Tukey's far fence on a log scale, and then only if it is this many times the median.
_FENCE, _LEAST_EXTREME = 3.0, 5.0


class Link(NamedTuple):
    """A canonical link: the `mean` is the derivative of the `cumulant`, and the `slope` that of the mean, by mean."""

    cumulant: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    binary: bool = False


def _exp(linear: Floats) -> Floats:
    return np.exp(np.minimum(linear, 100))


LOGIT = Link(lambda linear: np.logaddexp(0, linear), expit, lambda mean: mean * (1 - mean), binary=True)
LOG = Link(_exp, _exp, lambda mean: mean)
IDENTITY = Link(lambda linear: linear**2 / 2, lambda linear: linear, np.ones_like)


@dataclass(frozen=True)
class Outcome:
    """An outcome is `origin + unit × scaled`, once held within ± `cap`. `sign` is −1 where less is better."""

    link: Link = LOGIT
    unit: float = 1.0
    origin: float = 0.0
    sign: float = 1.0
    cap: float = np.inf

    @classmethod
    def of(cls, dataset: Dataset) -> "Outcome":
        """Amounts that are never negative multiply, as pay does; others add."""
        if not dataset.spec.amount:
            return cls()
        values, people = dataset.values, dataset.design.people(len(dataset))
        sign, cap = dataset.sign, _cap(np.abs(values), people)
        values = np.clip(values, -cap, cap)
        mean = float(np.average(values, weights=people))
        if values.min() >= 0 and mean > 0:
            return cls(LOG, mean, 0.0, sign, cap)
        return cls(IDENTITY, float(np.average((values - mean) ** 2, weights=people)) ** 0.5 or 1.0, mean, sign, cap)

    def scaled(self, values: np.ndarray) -> Floats:
        return (np.clip(values.astype(float), -self.cap, self.cap) - self.origin) / self.unit

    def restored(self, scaled: Floats) -> Floats:
        return self.origin + self.unit * scaled


def _cap(sizes: Floats, people: Floats) -> float:
    """One mistyped salary would otherwise outweigh everyone else. The same cap holds in every group."""
    known = sizes > 0
    if not known.any():
        return np.inf
    low, median, high = np.quantile(sizes[known], [0.25, 0.5, 0.75], weights=people[known], method="inverted_cdf")
    return float(max(high * (high / low) ** _FENCE, _LEAST_EXTREME * median))
