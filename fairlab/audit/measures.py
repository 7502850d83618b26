"""What is measured of each group. Rates, impact, errors and findings all take their figures from here."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping
from fairlab.stats.estimates import MIN_ROWS, Estimate, group_means
from fairlab.stats.ranks import group_aucs, group_medians
from fairlab.stats.significance import difference_p_value, stratified_means

RATE, MEAN, MEDIAN = "favourable rate", "mean", "median"
FALSE_NEGATIVES, FALSE_POSITIVES, PRECISION, AUC = "false negative rate", "false positive rate", "precision", "AUC"
# New York City's rule lets a group this small go without a ratio, and so it is no yardstick either.
TINY_SHARE = 0.02

Rows = np.ndarray | slice


class Measured(NamedTuple):
    """One measure by group. `sign` is 1 if a higher figure is better for the people in it, and else −1.

    `counted` says that the figures are shares of independent people, who weigh the same. Two groups that were compared
    across strata come with the p-value of that comparison, as `tested`.
    """

    measure: str
    grouping: Grouping
    figures: Estimate
    sign: int = 1
    counted: bool = False
    tested: float | None = None

    def gaps(self, reference: int) -> Estimate:
        """How far each group is behind the one at `reference`: a positive gap is a disadvantage."""
        gaps = self.figures.gaps(reference)
        return gaps if self.sign > 0 else -gaps

    def p_value(self, group: int, reference: int) -> float:
        if self.tested is not None and group != reference and not np.isnan(self.figures.value).any():
            return self.tested
        return difference_p_value(self.figures, group, reference, self.counted)

    def yardsticks(self) -> np.ndarray:
        """The groups that others can be held against, largest first: neither unknown nor tiny, unless all are."""
        rows = np.where(self.grouping.unknown | np.isnan(self.figures.value), 0, self.figures.rows)
        least = min(max(MIN_ROWS, TINY_SHARE * rows.sum()), rows.max() / 2)
        order = np.argsort(-rows, kind="stable")
        return order[(rows[order] >= least) & (rows[order] > 0)]

    def reportable(self) -> "Measured":
        return self._replace(figures=self.figures.reportable())


def measure(dataset: Dataset, grouping: Grouping, name: str, rows: Rows = slice(None)) -> Measured:
    """The named measure among these rows."""
    codes, groups, design = grouping.codes[rows], len(grouping.groups), dataset.design.take(rows)
    side = 1 if dataset.spec.favourable_side == "above" else -1
    if name in (MEAN, MEDIAN):
        summarise: Callable[..., Estimate] = group_means if name == MEAN else group_medians
        return Measured(name, grouping, summarise(dataset.values[rows], codes, groups, design), side)
    favourable = dataset.favourable.to_numpy(dtype=bool)[rows]
    if name == RATE:
        return Measured(name, grouping, group_means(favourable, codes, groups, design), 1, design.simple)

    deserved, undeserved = (flags[rows] for flags in truth_of(dataset))
    if name == AUC:
        scores, known = (values[rows] for values in scores_of(dataset))
        areas = group_aucs(side * scores[known], deserved[known], codes[known], groups, design.take(known))
        return Measured(name, grouping, areas)
    # A group whose favoured members are more often right is being held to a higher bar.
    hits, among, sign = {
        FALSE_NEGATIVES: (~favourable, deserved, -1),
        FALSE_POSITIVES: (favourable, undeserved, 1),
        PRECISION: (deserved, favourable & (deserved | undeserved), -1),
    }[name]
    shares = group_means(hits[among], codes[among], groups, design.take(among))
    return Measured(name, grouping, shares, sign, design.simple)


def across_strata(
    dataset: Dataset, grouping: Grouping, pair: list[int], values: np.ndarray, strata: np.ndarray, name: str, sign: int
) -> Measured:
    """The means of a `pair` of groups, the reference first, over the same mix of strata. Stratum −1 is left out."""
    rows = np.isin(grouping.codes, pair) & (strata >= 0)
    means, p_value = stratified_means(
        values[rows], grouping.codes[rows] == pair[1], strata[rows], dataset.design.take(rows)
    )
    two = replace(
        grouping, groups=[grouping.groups[code] for code in pair], reference=0, unknown=grouping.unknown[pair]
    )
    return Measured(name, two, means, sign, tested=p_value)


def truth_of(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Who was truly favourable, and who truly was not. A row with no truth is in neither."""
    assert dataset.truth is not None
    return dataset.truth.to_numpy(dtype=bool, na_value=False), (~dataset.truth).to_numpy(dtype=bool, na_value=False)


def scores_of(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score, and who has both that and a truth. A blank can be given a side, but it has no rank."""
    scores = dataset.frame[dataset.spec.outcome].to_numpy(dtype=float)
    return scores, np.logical_or(*truth_of(dataset)) & ~np.isnan(scores)
