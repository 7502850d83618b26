"""Estimates with their uncertainty: the design of the rows, means and shares, ranks, tests and association."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, stats

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]

LEVEL = 0.05
Z95 = 1.959963984540054
MIN_ROWS = 20
NOT_ENOUGH = "not enough data"


@dataclass(frozen=True, eq=False)
class Design:
    """By row: how many people it `counts` for, the sampling weight of each of them, and the code of their cluster.

    None means one person a row, equal weights and independent people.
    """

    counts: Floats | None = None
    weights: Floats | None = None
    clusters: Positions | None = None

    @property
    def simple(self) -> bool:
        """Whether people are independent and weigh the same, so that exact tests on their counts hold."""
        return self.weights is None and self.clusters is None

    def take(self, rows: Any) -> "Design":
        """The design of the rows at these positions, or under this mask."""
        return Design(*(None if part is None else part[rows] for part in (self.counts, self.weights, self.clusters)))

    def people(self, rows: int) -> Floats:
        """The number of people in each row."""
        return np.ones(rows) if self.counts is None else self.counts

    def mass(self, rows: int) -> Floats:
        """How much each row weighs in a mean."""
        return self.people(rows) if self.weights is None else self.people(rows) * self.weights

    def variance(self, influence: Floats) -> Floats:
        """The sandwich variance of an estimate, from each row's whole part in its error.

        A row's part includes its `mass`. With (rows, k) parts the result is the variance of each of k estimates.
        """
        if self.clusters is None:
            return (1 / self.people(len(influence))) @ influence**2
        present, places = np.unique(self.clusters, return_inverse=True)
        totals = np.zeros((len(present), *influence.shape[1:]))
        np.add.at(totals, places, influence)
        return (totals**2).sum(axis=0) * (len(present) / (len(present) - 1) if len(present) > 1 else np.nan)

    @property
    def df(self) -> float:
        """The degrees of freedom of such a variance."""
        return np.inf if self.clusters is None else len(np.unique(self.clusters)) - 1


@dataclass(frozen=True, eq=False)
class Estimate:
    """One figure or an array of them, each with its 95% interval, its standard `error` and the people behind it.

    `df` is the degrees of freedom of the error. `correlation` is that of the figures with each other, which
    they have only if their groups share clusters.
    """

    value: Floats
    low: Floats
    high: Floats
    error: Floats
    rows: Floats
    df: Any = np.inf
    correlation: Floats | None = None

    @classmethod
    def normal(cls, value: ArrayLike, error: ArrayLike, rows: ArrayLike, df: Any = np.inf, tests: int = 1) -> Self:
        """A figure with a symmetric interval, Bonferroni-corrected for the number of `tests`."""
        value, error, rows = (np.asarray(part, dtype=float) for part in (value, error, rows))
        half = stats.t.isf(LEVEL / 2 / max(tests, 1), df) * error
        return cls(value, value - half, value + half, error, rows, df)

    @classmethod
    def share(cls, hits: ArrayLike, rows: ArrayLike) -> Self:
        """hits / rows with Wilson's interval, or with Clopper and Pearson's for a few rows. NaN without rows."""
        hits, rows = np.broadcast_arrays(np.asarray(hits, dtype=float), np.asarray(rows, dtype=float))
        size = np.where(rows > 0, rows, np.nan)
        value = hits / size
        error = np.sqrt(value * (1 - value) / size)
        centre, half = hits + Z95**2 / 2, Z95 * np.hypot(size * error, Z95 / 2)
        low, high = (centre - half) / (size + Z95**2), (centre + half) / (size + Z95**2)
        if (few := size < MIN_ROWS).any():
            low = np.where(few, np.nan_to_num(stats.beta.ppf(LEVEL / 2, hits, size - hits + 1), nan=0), low)
            high = np.where(few, np.nan_to_num(stats.beta.isf(LEVEL / 2, hits + 1, size - hits), nan=1), high)
        return cls(value, np.clip(low, 0, value), np.clip(high, value, 1), error, rows)

    @property
    def p_value(self) -> Floats:
        """Two-sided, against a true value of 0, and uncorrected."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * stats.t.sf(np.where(self.value == 0, 0, np.abs(self.value) / self.error), self.df)

    @property
    def interval_p_value(self) -> Floats:
        """The test that agrees with the interval. A standard error would be 0 where a few people all fared alike."""
        margin = np.where(self.value > 0, self.value - self.low, self.high - self.value)
        return replace(self, error=margin / stats.t.isf(LEVEL / 2, self.df)).p_value

    def where(self, known: ArrayLike) -> Self:
        """NaN wherever `known` is false. The numbers of people stay."""
        figures = self.value, self.low, self.high, self.error
        value, low, high, error = (np.where(known, figure, np.nan) for figure in figures)
        return replace(self, value=value, low=low, high=high, error=error)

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
        df = np.minimum(self.df, np.broadcast_to(self.df, gap.shape)[reference])
        low, high = gap - combined(above, base_below), gap + combined(below, base_above)
        return Estimate(gap, low, high, error, self.rows, df)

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
        df = np.where(units > 1, units - 1, np.nan)
        error = np.sqrt(variance)
        if not binary:
            return replace(Estimate.normal(mean, error, people, df), correlation=correlation)
        # Where everyone had the same outcome there is no variance to go by, and Kish's size stands in.
        kish = 1 / _spread(part, codes, groups, design)[0]
        size = np.where((variance > 1e-20) & (mean * (1 - mean) > 1e-12), mean * (1 - mean) / variance, kish)
        size = np.minimum(size, people) if residuals is None else size
    size = np.nan_to_num(size * (Z95 / stats.t.isf(LEVEL / 2, df)) ** 2)
    shares = Estimate.share(np.clip(mean, 0, 1) * size, size)
    return Estimate(mean, shares.low, shares.high, error, people, df, correlation)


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
    correlation = np.nan_to_num(products / np.sqrt(np.outer(squares, squares)))
    return squares * units / np.where(units > 1, units - 1, np.nan), units, correlation


def quantiles(values: Floats, shares: Floats | list[float], design: Design) -> Floats:
    """Quantiles by weight. One that falls between two people lies midway, as the usual median does."""
    order = np.argsort(values)
    reached = np.cumsum(design.mass(len(values))[order])
    wanted = np.clip(shares, 0, 1) * reached[-1]
    ends = [np.searchsorted(reached, wanted * slack).clip(max=len(order) - 1) for slack in (1 - 1e-12, 1 + 1e-12)]
    return values[order[ends]].mean(axis=0)


def group_medians(values: Floats, codes: np.ndarray, groups: int, design: Design) -> Estimate:
    """Each group's median, with Woodruff's interval: the values at the ends of the interval of a share of one half."""

    def at(shares: Floats) -> Floats:
        """Each group's quantiles at its own row of `shares`."""
        found = np.full(shares.shape, np.nan)
        for code in np.unique(codes):
            found[code] = quantiles(values[codes == code], shares[code], design.take(codes == code))
        return found

    median = at(np.full((groups, 1), 0.5))[:, 0]
    below = group_means(values < median[codes], codes, groups, design)
    # Ties make the share below the median less than a half, and its interval too narrow.
    half = np.fmax((below.high - below.low) / 2, Z95 / 2 / np.sqrt(below.rows + Z95**2))
    low, high = at(0.5 + np.outer(half, [-1, 1])).T
    return replace(below, value=median, low=low, high=high, error=(high - low) / (2 * Z95))


def group_aucs(scores: Floats, truth: np.ndarray, codes: np.ndarray, groups: int, design: Design) -> Estimate:
    """How often a true case outscores a false one in each group, with DeLong's error. `rows` is the rarer kind."""
    figures = np.tile([np.nan, np.nan, 0], (groups, 1))
    for code in np.unique(codes):
        rows = codes == code
        figures[code] = _auc(scores[rows], truth[rows], design.take(rows))
    area, error, rarer = figures.T
    found = Estimate.normal(area, error, rarer)
    return replace(found, low=found.low.clip(min=0), high=found.high.clip(max=1))


def _auc(scores: Floats, truth: np.ndarray, design: Design) -> tuple[float, float, float]:
    people, mass = design.people(len(truth)), design.mass(len(truth))
    rarer = min(people[truth].sum(), people[~truth].sum())
    if not rarer:
        return np.nan, np.nan, 0
    rank = np.unique(scores, return_inverse=True)[1]
    part = mass / np.where(truth, mass[truth].sum(), mass[~truth].sum())
    true, false = np.bincount(rank, part * truth), np.bincount(rank, part * ~truth)
    # Each person's share of the other kind that they are rightly ordered against. A tie counts half.
    placement = np.where(truth, (false.cumsum() - false / 2)[rank], (1 - true.cumsum() + true / 2)[rank])
    area = float(part[truth] @ placement[truth])
    # A perfect score on a few people would otherwise have no error at all.
    return area, max(float(design.variance(part * (placement - area))) ** 0.5, 0.5 / rarer), rarer


def fisher_p_values(hits: Floats, rows: Floats, other_hits: float, other_rows: float) -> Floats:
    """Fisher's exact test of each group against one other: the chance of a table that is no likelier than theirs.

    Given the margins, each count's chance follows from that of the count before it. For the hundreds of crossings of
    a few attributes, that is many times as fast as asking SciPy about each.
    """
    hits, rows = hits[:, None], rows[:, None]
    total = hits + other_hits
    mean = total * rows / (rows + other_rows)
    reach = 40 * mean**0.5 + 200  # Chances further out are too small for a float.
    first, last = np.maximum(total - other_rows, np.ceil(mean - reach)).clip(min=0), np.minimum(total, rows)
    counts = first + np.arange(np.max(np.minimum(last, mean + reach) - first, initial=0) + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (rows - counts + 1) * (total - counts + 1) / (counts * (other_rows - total + counts))
        logs = np.log(np.select([counts == first, counts <= last], [1, ratios])).cumsum(axis=1)
    own = np.where(counts == hits, logs, -np.inf).max(axis=1, keepdims=True)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    return (chances * (logs <= own + 1e-9)).sum(axis=1) / chances.sum(axis=1)


def stratified_means(
    values: np.ndarray, second: np.ndarray, strata: np.ndarray, design: Design
) -> tuple[Estimate, float]:
    """The means of two groups over the same mix of strata, and the p-value of their difference.

    `second` marks the second group's rows. The mix is Mantel and Haenszel's, so a stratum that lacks either group
    counts for nothing. For shares of counted people the test is Cochran, Mantel and Haenszel's, without continuity
    correction.
    """
    cells, size = 2 * strata + second, 2 * (strata.max(initial=0) + 1)
    mass = np.bincount(cells, design.mass(len(values)), size).reshape(-1, 2)
    shared = mass.min(axis=1) > 0
    kept = shared[strata]
    values, second, strata, cells, design = values[kept], second[kept], strata[kept], cells[kept], design.take(kept)
    total = mass.sum(axis=1)[strata]
    sums = np.bincount(cells, design.mass(len(values)) * values, size).reshape(-1, 2)
    people = np.bincount(strata, design.people(len(values)))[strata]
    # What a stratum's own level explains is no part of the error.
    residuals = (values - sums.sum(axis=1)[strata] / total) * np.sqrt(people / (people - 1))
    weights = mass.ravel()[cells ^ 1] / total * (1 if design.weights is None else design.weights)
    means = group_means(values, second.astype(np.intp), 2, replace(design, weights=weights), residuals=residuals)
    if values.dtype != bool or not design.simple or not residuals.any():
        return means, float(means.gaps(0).interval_p_value[1])
    (firsts, seconds), hits = mass[shared].T, sums[shared].sum(axis=1)
    sizes = firsts + seconds
    excess = sums[shared, 1] - hits * seconds / sizes
    variance = firsts * seconds * hits * (sizes - hits) / (sizes**2 * (sizes - 1))
    return means, float(stats.chi2.sf(excess.sum() ** 2 / variance.sum(), 1))


def cross_counts(first: np.ndarray, second: np.ndarray, people: Floats | None = None) -> Floats:
    """How many people have each pair of codes. `people` is the number in each row, by default one."""
    shape = (int(first.max(initial=0)) + 1, int(second.max(initial=0)) + 1)
    cells = np.ravel_multi_index((first, second), shape)
    return np.bincount(cells, people, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def cramers_v(counts: Floats) -> float:
    """Cramér's V of a table of counts, from 0 to 1. Empty rows and columns do not count.

    It has Bergsma's correction, without which a column with many values looks like a proxy by chance alone.
    """
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    n, (rows, columns) = counts.sum(), counts.shape
    room = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in counts.shape) if n > 1 else 0
    if room <= 0:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / n
    phi2 = ((counts - expected) ** 2 / expected).sum() / n - (rows - 1) * (columns - 1) / (n - 1)
    return float(np.sqrt(np.clip(phi2 / room, 0, 1)))
