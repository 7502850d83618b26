"""The one type behind every share, mean, gap and ratio, and the point below which none is reported."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, stats

from fairlab.stats.design import Design, Floats

LEVEL = 0.05
Z95 = 1.959963984540054
MIN_ROWS = 20
NOT_ENOUGH = "not enough data"


@dataclass(frozen=True, eq=False)
class Estimate:
    """One figure or an array of them, each with its 95% interval, its standard `error` and the people behind it.

    `freedom` is the degrees of freedom of the error. `correlation` is that of the figures with each other, which
    they have only if their groups share clusters.
    """

    value: Floats
    low: Floats
    high: Floats
    error: Floats
    rows: Floats
    freedom: Any = np.inf
    correlation: Floats | None = None

    @classmethod
    def normal(cls, value: ArrayLike, error: ArrayLike, rows: ArrayLike, freedom: Any = np.inf, tests: int = 1) -> Self:
        """A figure with a symmetric interval, Bonferroni-corrected for the number of `tests`."""
        value, error, rows = (np.asarray(part, dtype=float) for part in (value, error, rows))
        half = stats.t.isf(LEVEL / 2 / max(tests, 1), freedom) * error
        return cls(value, value - half, value + half, error, rows, freedom)

    @classmethod
    def share(cls, hits: ArrayLike, rows: ArrayLike) -> Self:
        """hits / rows with Wilson's interval, or with the exact one for a few rows. NaN without rows."""
        from statsmodels.stats.proportion import proportion_confint  # slow to import

        hits, rows = np.broadcast_arrays(np.asarray(hits, dtype=float), np.asarray(rows, dtype=float))
        size = np.where(rows > 0, rows, np.nan)
        value = hits / size
        low, high = proportion_confint(hits, size, LEVEL, "wilson")
        if (size < MIN_ROWS).any():
            low, high = np.where(size < MIN_ROWS, proportion_confint(hits, size, LEVEL, "beta"), (low, high))
        return cls(value, np.clip(low, 0, value), np.clip(high, value, 1), np.sqrt(value * (1 - value) / size), rows)

    @property
    def p_value(self) -> Floats:
        """Two-sided, against a true value of 0, and uncorrected."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * stats.t.sf(np.where(self.value == 0, 0, np.abs(self.value) / self.error), self.freedom)

    def where(self, known: ArrayLike) -> Self:
        """NaN wherever `known` is false. The numbers of people stay."""
        figures: dict[str, Any] = {
            part.name: np.where(known, getattr(self, part.name), np.nan) for part in fields(self)[:4]
        }
        return replace(self, **figures)

    def reportable(self) -> Self:
        """NaN for figures on too few people."""
        return self.where(self.rows >= MIN_ROWS)

    def columns(self, name: str, prefix: str | None = None) -> dict[str, Floats]:
        """As the columns `name`, `name_low` and `name_high`, or with another `prefix` for the two ends."""
        prefix = f"{name}_" if prefix is None else prefix
        return {name: self.value, f"{prefix}low": self.low, f"{prefix}high": self.high}

    def __neg__(self) -> Self:
        return replace(self, value=0 - self.value, low=0 - self.high, high=0 - self.low)

    def gaps(self, reference: int) -> "Estimate":
        """The figure at `reference` minus each, by Newcombe's combination of the two intervals."""
        below, above, base_below, base_above, r = self._margins(reference)

        def combined(a: Floats, b: Floats) -> Floats:
            return np.sqrt(np.maximum(a**2 + b**2 - 2 * r * a * b, 0))

        gap, error = self.value[reference] - self.value, combined(self.error, self.error[reference])
        freedom = np.minimum(self.freedom, np.broadcast_to(self.freedom, gap.shape)[reference])
        low, high = gap - combined(above, base_below), gap + combined(below, base_above)
        return Estimate(gap, low, high, error, self.rows, freedom)

    def ratios(self, reference: int) -> "Estimate":
        """Each figure over that at `reference`. The ends are the t at which the interval of figure − t × base is 0."""
        below, above, base_below, base_above, r = self._margins(reference)
        value, base = self.value, self.value[reference] if self.value[reference] > 0 else np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            least, middle = value**2 - below**2, value * base - r * below * base_above
            root = np.sqrt(np.maximum(middle**2 - least * (base**2 - base_above**2), 0))
            low = np.where(value > below, least / (middle + root), 0 * below * base)
            bottom, middle = base**2 - base_below**2, value * base - r * above * base_below
            root = np.sqrt(np.maximum(middle**2 - (value**2 - above**2) * bottom, 0))
            high = np.where(bottom <= 0, np.inf + 0 * above, (middle + root) / bottom)
        return Estimate(value / base, low, high, np.full(len(value), np.nan), self.rows)

    def _margins(self, reference: int) -> tuple[Floats, ...]:
        """How far the intervals reach down and up, the same for the reference, and the correlation with it."""
        below, above = self.value - self.low, self.high - self.value
        others = np.where(np.arange(len(below)) == reference, np.nan, 1.0)
        correlation = np.zeros(len(below)) if self.correlation is None else self.correlation[reference]
        return below * others, above * others, below[reference], above[reference], correlation


def group_means(
    values: np.ndarray, codes: np.ndarray, groups: int, design: Design, residuals: Floats | None = None
) -> Estimate:
    """The mean in each of `groups`; for true and false, the share, with the interval of `Estimate.share`.

    Under weights or clusters a share's interval is that of as many independent people as give the same variance
    (Korn and Graubard 1998). `residuals` are the part of the values that varies by chance, where that is not all
    of their spread.
    """
    binary = values.dtype == bool
    people = np.bincount(codes, design.counts, groups).astype(float)
    if binary and design.simple:
        hits = np.bincount(codes[values], None if design.counts is None else design.counts[values], groups)
        return Estimate.share(hits, people)
    mass = design.mass(len(values))
    with np.errstate(divide="ignore", invalid="ignore"):
        total = np.bincount(codes, mass, groups)
        mean = np.bincount(codes, mass * values, groups) / total
        part = np.nan_to_num(mass / total[codes])
        influence = part * (np.nan_to_num(values - mean[codes]) if residuals is None else residuals)
        variance, units, correlation = _spread(influence, codes, groups, design)
        freedom = np.where(units > 1, units - 1, np.nan)
        error = np.sqrt(variance)
        if not binary:
            return replace(Estimate.normal(mean, error, people, freedom), correlation=correlation)
        # Where everyone had the same outcome there is no variance to go by, and Kish's size stands in.
        kish = 1 / _spread(part, codes, groups, design)[0]
        size = np.where((variance > 1e-20) & (mean * (1 - mean) > 1e-12), mean * (1 - mean) / variance, kish)
        size = np.minimum(size, people) if residuals is None else size
    size = np.nan_to_num(size * (Z95 / stats.t.isf(LEVEL / 2, freedom)) ** 2)
    shares = Estimate.share(np.clip(mean, 0, 1) * size, size)
    return Estimate(mean, shares.low, shares.high, error, people, freedom, correlation)


def _spread(influence: Floats, codes: np.ndarray, groups: int, design: Design) -> tuple[Floats, Floats, Floats | None]:
    """Each group's variance and number of independent units, and the correlation between groups."""
    if design.clusters is None:
        people = np.bincount(codes, design.counts, groups).astype(float)
        squares = np.bincount(codes, influence**2 / design.people(len(codes)), groups)
        return squares * people / (people - 1), people, None
    places = (design.clusters, codes)
    shape = (design.clusters.max(initial=0) + 1, groups)
    totals, sizes = (sparse.csr_array((part, places), shape) for part in (influence, np.ones(len(codes))))
    units, products = (sizes > 0).sum(axis=0), (totals.T @ totals).toarray()
    squares = products.diagonal()
    return (
        squares * units / np.where(units > 1, units - 1, np.nan),
        units,
        np.nan_to_num(products / np.sqrt(np.outer(squares, squares))),
    )
