"""Estimates that rest on order alone: medians and the area under the ROC curve."""

from dataclasses import replace

import numpy as np

from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import Z95, Estimate, group_means


def quantiles(values: Floats, shares: Floats | list[float], design: Design) -> Floats:
    """Quantiles by weight. One that falls between two people lies midway, as the usual median does."""
    order = np.argsort(values)
    reached = np.cumsum(design.mass(len(values))[order])
    wanted = np.clip(shares, 0, 1) * reached[-1]
    ends = [np.searchsorted(reached, wanted * slack).clip(max=len(order) - 1) for slack in (1 - 1e-12, 1 + 1e-12)]
    return values[order[ends]].mean(axis=0)


def group_medians(values: Floats, codes: np.ndarray, groups: int, design: Design) -> Estimate:
    """Each group's median, with Woodruff's interval: the values at the ends of the interval of a share of one half."""
    members = [np.flatnonzero(codes == code) for code in range(groups)]

    def at(shares: Floats) -> Floats:
        return np.array(
            [
                quantiles(values[rows], wanted, design.take(rows)) if len(rows) else wanted * np.nan
                for rows, wanted in zip(members, shares, strict=True)
            ]
        )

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
