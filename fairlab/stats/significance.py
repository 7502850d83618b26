"""Whether two groups differ by more than chance, alone or across strata."""

from dataclasses import replace

import numpy as np
from scipy.stats import fisher_exact, t

from fairlab.stats.design import Design
from fairlab.stats.estimates import LEVEL, Estimate, group_means


def difference_p_value(means: Estimate, group: int, reference: int, counted: bool) -> float:
    """Two-sided. For shares of `counted` people, who are independent and weigh the same, it is Fisher's exact test."""
    both = [group, reference]
    if group == reference or np.isnan(means.value[both]).any():
        return np.nan
    if not counted:
        return _from_interval(means.gaps(reference), group)
    rows = means.rows[both]
    hits = np.rint(means.value[both] * rows)
    return float(fisher_exact(np.array([hits, rows - hits], dtype=np.int64)).pvalue)


def _from_interval(gaps: Estimate, place: int) -> float:
    """The test that agrees with the interval. A standard error would be 0 where a few people all fared alike."""
    margin = np.where(gaps.value > 0, gaps.value - gaps.low, gaps.high - gaps.value)
    return float(replace(gaps, error=margin / t.isf(LEVEL / 2, gaps.freedom)).p_value[place])


def stratified_means(
    values: np.ndarray, second: np.ndarray, strata: np.ndarray, design: Design
) -> tuple[Estimate, float]:
    """The means of two groups over the same mix of strata, and the p-value of their difference.

    `second` marks the second group's rows. The mix is Mantel and Haenszel's, so a stratum that lacks either group
    counts for nothing. For shares of counted people the test is Cochran, Mantel and Haenszel's, without continuity
    correction.
    """
    from statsmodels.stats.contingency_tables import StratifiedTable  # slow to import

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
        return means, _from_interval(means.gaps(0), 1)
    tables = np.array([sums[shared].T, (mass - sums)[shared].T]).swapaxes(0, 1)
    return means, float(StratifiedTable(tables).test_null_odds(correction=False).pvalue)
