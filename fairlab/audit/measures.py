"""An audit's settings, the levels inside which it compares, and what it measures of each group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.arguments import choice, several, whole_number
from fairlab._utils.frames import kind_of, require_column
from fairlab._utils.resources import enforce
from fairlab.data.binning import show_missing
from fairlab.data.dataset import Dataset
from fairlab.data.groups import CROSS, Grouping
from fairlab.errors import InputError
from fairlab.stats.estimates import (
    MIN_ROWS,
    Estimate,
    difference_p_value,
    group_aucs,
    group_means,
    group_medians,
    stratified_means,
)

Within = str | Sequence[str] | None
PERIODS = {"month": "M", "quarter": "Q", "year": "Y"}


class Strata(NamedTuple):
    """`codes` gives each row's position in `levels`. `name` is that of the columns, or empty if there are none."""

    name: str
    levels: list[str]
    codes: np.ndarray

    def members(self) -> Iterator[tuple[str, np.ndarray | slice]]:
        """Each level with the positions of its rows."""
        if not self.name:
            yield "", slice(None)
            return
        for code, rows in pd.Series(self.codes).groupby(self.codes).indices.items():
            yield self.levels[code], rows


def strata_of(dataset: Dataset, within: Within, period: str | None = None) -> Strata:
    """The combinations of these columns that occur. Without columns, everyone is in one stratum."""
    columns = list(dict.fromkeys(require_column(dataset.frame, name) for name in several(within)))
    if period is not None:
        choice("The period", period, tuple(PERIODS))
    name, levels, codes = CROSS.join(columns), [""], np.zeros(len(dataset), dtype=np.intp)
    for place, column in enumerate(columns):
        labels = _labels(dataset, column, period)
        width = len(labels.categories)
        codes, present = pd.factorize(codes * width + labels.codes, sort=True)
        enforce("levels", len(present), f"{name!r} has {len(present):,} levels", "Compare within fewer")
        levels = [f"{levels[at // width]}{CROSS if place else ''}{labels.categories[at % width]}" for at in present]
    return Strata(name, levels, codes)


def competing(dataset: Dataset, strata: Strata) -> np.ndarray:
    """Each row's code among the strata, split further by the pool if there is one. Pools are too many to list."""
    if dataset.spec.pool is None:
        return strata.codes
    pools, names = pd.factorize(dataset.frame[dataset.spec.pool], use_na_sentinel=False)
    return pd.factorize(strata.codes * len(names) + pools)[0]


def _labels(dataset: Dataset, column: str, period: str | None) -> pd.Categorical:
    if column == dataset.spec.outcome:
        raise InputError(f"{column!r} is the outcome. To compare within levels, choose another column.")
    if column in dataset.spec.protected:
        raise InputError(f"{column!r} is protected. To split by two protected attributes, cross them instead.")
    values = dataset.frame[column]
    if period is None or kind_of(values) != "date":
        return pd.Categorical(dataset.groups(column))
    periods = pd.Categorical(values.dt.tz_localize(None).dt.to_period(PERIODS[period]))
    return show_missing(periods.rename_categories(str))


RATE, MEAN, MEDIAN = "favourable rate", "mean", "median"
FALSE_NEGATIVES, FALSE_POSITIVES, PRECISION, AUC = "false negative rate", "false positive rate", "precision", "AUC"
CALIBRATION = "truly favourable at equal scores"
WITHIN = "within levels"
MEAN_ERROR, UNANSWERED = "prediction less truth", "unanswered texts"
TOP_PLACES, EXPOSURE = "top places", "exposure"
# New York City's rule lets a group this small go without a ratio, and so it is no yardstick either.
TINY_SHARE = 0.02
FOUR_FIFTHS = 0.8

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

    def yardsticks(self, least: int = MIN_ROWS) -> np.ndarray:
        """The groups to hold others against, largest first: not unknown, nor under `least` people or 2% of all.

        Where all are that small, the larger ones count.
        """
        rows = np.where(self.grouping.unknown | np.isnan(self.figures.value), 0, self.figures.rows)
        enough = min(max(least, TINY_SHARE * rows.sum()), rows.max() / 2)
        order = np.argsort(-rows, kind="stable")
        return order[(rows[order] >= enough) & (rows[order] > 0)]

    def reportable(self) -> "Measured":
        return self._replace(figures=self.figures.reportable())


def measure(dataset: Dataset, grouping: Grouping, name: str, rows: Rows = slice(None)) -> Measured:
    """The named measure among these rows."""
    codes, groups, design = grouping.codes[rows], len(grouping.groups), dataset.design.take(rows)
    side = 1 if dataset.spec.favourable_side == "above" else -1
    if name in (MEAN, MEDIAN):
        summarise: Callable[..., Estimate] = group_means if name == MEAN else group_medians
        return Measured(name, grouping, summarise(dataset.values[rows], codes, groups, design), side)
    if name == RATE:
        favourable = dataset.favourable.to_numpy(dtype=bool)[rows]
        return Measured(name, grouping, group_means(favourable, codes, groups, design), 1, design.simple)
    if name == AUC:
        scores, known = (values[rows] for values in scores_of(dataset))
        truly = truth_of(dataset)[0][rows]
        areas = group_aucs(side * scores[known], truly[known], codes[known], groups, design.take(known))
        return Measured(name, grouping, areas)
    hits, among, sign = error_share(dataset, name)
    hits, among = hits[rows], among[rows]
    shares = group_means(hits[among], codes[among], groups, design.take(among))
    return Measured(name, grouping, shares, sign, design.simple)


def error_share(dataset: Dataset, name: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Who counts towards an error rate or the precision, among whom, and whether more is better (1) or worse (−1)."""
    favourable, (truly, truly_not) = dataset.favourable.to_numpy(dtype=bool), truth_of(dataset)
    if name == FALSE_NEGATIVES:
        return ~favourable, truly, -1
    if name == FALSE_POSITIVES:
        return favourable, truly_not, 1
    # A group whose favoured members are more often right is being held to a higher bar.
    return truly, favourable & (truly | truly_not), -1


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


MOST_K = 256


@dataclass(frozen=True)
class AuditSettings:
    """`k` neighbours a person; `crossed` adds crossings of the protected attributes; `within` splits the rates.

    A group of more than `sample` people is compared through a random sample of that size; None takes everyone.
    `period` cuts the dates among `within`. The report leaves out the `sensitivity` or the `subgroups` if told to.
    """

    k: int = 16
    crossed: bool = False
    within: str | list | tuple | None = None
    sample: int | None = 20_000
    period: str | None = None
    sensitivity: bool = True
    subgroups: bool = True

    def __post_init__(self) -> None:
        if whole_number(self.k, "k") > MOST_K:
            raise InputError(f"With k = {self.k:,} the neighbours are no longer near. Choose {MOST_K} or fewer.")
        if self.sample is not None:
            whole_number(self.sample, "sample", least=100)
        if self.period is not None:
            choice("The period", self.period, tuple(PERIODS))
        if not isinstance(self.within, str | None):
            object.__setattr__(self, "within", tuple(self.within) or None)
