"""An audit's settings, the levels inside which it compares, and what it measures of each group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.arguments import choice, several, whole_number
from fairlab._utils.frames import kind_of, require_column
from fairlab._utils.progress import checkpoint
from fairlab._utils.resources import enforce
from fairlab.data.binning import show_missing
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping
from fairlab.data.labels import CROSS
from fairlab.errors import InputError
from fairlab.stats.estimates import (
    MIN_ROWS,
    Estimate,
    fisher_p_values,
    group_aucs,
    group_means,
    group_medians,
    stratified_means,
)

Within = str | Sequence[str] | None
Rows = np.ndarray | slice

RATE, MEAN, MEDIAN, WITHIN = "favourable rate", "mean", "median", "within levels"
FALSE_NEGATIVES, FALSE_POSITIVES, PRECISION, AUC = "false negative rate", "false positive rate", "precision", "AUC"
CALIBRATION, MEAN_ERROR, UNANSWERED = "truly favourable at equal scores", "prediction less truth", "unanswered texts"
TOP_PLACES, EXPOSURE = "top places", "exposure"

PERIODS = {"month": "M", "quarter": "Q", "year": "Y"}
FOUR_FIFTHS = 0.8
# New York City's rule lets a group this small go without a ratio, and so others are not held against it either.
_TINY_SHARE = 0.02
_MOST_K = 256


@dataclass(frozen=True)
class AuditSettings:
    """The arguments of `compare_cases`. The report leaves out the `sensitivity` or the `subgroups` if told to."""

    k: int = 16
    crossed: bool = False
    within: str | Sequence | None = None
    sample: int | None = 20_000
    period: str | None = None
    sensitivity: bool = True
    subgroups: bool = True

    def __post_init__(self) -> None:
        if whole_number(self.k, "k") > _MOST_K:
            raise InputError(f"With k = {self.k:,} the neighbours are no longer near. Choose {_MOST_K} or fewer.")
        if self.sample is not None:
            whole_number(self.sample, "sample", least=100)
        if self.period is not None:
            choice("The period", self.period, tuple(PERIODS))
        if not isinstance(self.within, str):
            object.__setattr__(self, "within", tuple(several(self.within)) or None)


DEFAULTS = AuditSettings()


class Strata:
    """The combinations of the settings' `within` columns that occur. Without any, everyone is in one stratum.

    `codes` gives each row's position in `levels`, and `name` is that of the columns. People are compared inside their
    pool too, though pools are too many to list: `columns` and `pooled_codes` take the pool in.
    """

    def __init__(self, dataset: Dataset, settings: AuditSettings) -> None:
        columns = list(dict.fromkeys(require_column(dataset.frame, name) for name in several(settings.within)))
        self.name, self.levels, self.codes = CROSS.join(columns), [""], np.zeros(len(dataset), dtype=np.intp)
        for place, column in enumerate(columns):
            labels = _labels(dataset, column, settings.period)
            names, joint = labels.categories, CROSS if place else ""
            self.codes, present = pd.factorize(self.codes * len(names) + labels.codes, sort=True)
            enforce("levels", len(present), f"{self.name!r} has {len(present):,} levels", "Compare within fewer")
            self.levels = [self.levels[at // len(names)] + joint + names[at % len(names)] for at in present]
        self.columns, self.pooled_codes = tuple(dict.fromkeys([*several(dataset.spec.pool), *columns])), self.codes
        if dataset.spec.pool is not None:
            pools, names = pd.factorize(dataset.frame[dataset.spec.pool], use_na_sentinel=False)
            self.pooled_codes = pd.factorize(self.codes * len(names) + pools)[0]

    def __iter__(self) -> Iterator[tuple[str, Rows]]:
        """Each level with the positions of its rows."""
        members = pd.Series(self.codes).groupby(self.codes).indices if self.name else {0: slice(None)}
        return ((self.levels[code], rows) for code, rows in members.items())


def _labels(dataset: Dataset, column: str, period: str | None) -> pd.Categorical:
    if column == dataset.spec.outcome:
        raise InputError(f"{column!r} is the outcome. To compare within levels, choose another column.")
    if column in dataset.spec.protected:
        raise InputError(f"{column!r} is protected. To split by two protected attributes, cross them instead.")
    values = dataset.frame[column]
    if period is None or kind_of(values) != "date":
        return pd.Categorical(dataset.groups(column))
    return show_missing(pd.Categorical(values.dt.to_period(PERIODS[period])).rename_categories(str))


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

    def names(self, level: str) -> dict[str, Any]:
        """The columns with which every table of groups starts."""
        split, rows = self.grouping, self.figures.rows.astype(int)
        names = {"attribute": split.attribute, "within": level, "group": split.groups}
        return names | {"reference": split.groups[split.reference], "rows": rows}

    def gaps(self, reference: int | None = None) -> Estimate:
        """How far each group is behind another, by default the reference: a positive gap is a disadvantage."""
        gaps = self.figures.gaps(self.grouping.reference if reference is None else reference)
        return gaps if self.sign > 0 else -gaps

    def p_values(self, reference: int | None = None, asked: Any = True) -> np.ndarray:
        """Two-sided, against another group or the reference, and exact if `counted`. NaN for those not `asked`."""
        figures, other = self.figures, self.grouping.reference if reference is None else reference
        asked = asked & ~np.isnan(figures.value - figures.value[other]) & (np.arange(len(figures.rows)) != other)
        p_values, hits = np.full(len(asked), np.nan), np.rint(figures.value * figures.rows)
        if self.counted:
            p_values[asked] = fisher_p_values(hits[asked], figures.rows[asked], hits[other], figures.rows[other])
        else:
            p_values[asked] = figures.gaps(other).interval_p_value[asked] if self.tested is None else self.tested
        return p_values

    def comparators(self, least: int = MIN_ROWS) -> np.ndarray:
        """The groups to hold others against, largest first: not unknown, nor under `least` people or 2% of all.

        Where all are that small, the larger ones count.
        """
        rows = np.where(self.grouping.unknown | np.isnan(self.figures.value), 0, self.figures.rows)
        enough = min(max(least, _TINY_SHARE * rows.sum()), rows.max() / 2)
        order = np.argsort(-rows, kind="stable")
        return order[(rows[order] >= enough) & (rows[order] > 0)]

    def reportable(self) -> "Measured":
        return self._replace(figures=self.figures.reportable())


def measure(dataset: Dataset, grouping: Grouping, name: str = "", rows: Rows = slice(None)) -> Measured:
    """The named measure among these rows: by default the favourable rate, or an amount's mean."""
    checkpoint()
    name, side = name or (MEAN if dataset.spec.amount else RATE), 1 if dataset.spec.favourable_side == "above" else -1
    codes, groups, design = grouping.codes[rows], len(grouping.groups), dataset.design.take(rows)
    if name == MEAN:
        return Measured(name, grouping, group_means(dataset.values[rows], codes, groups, design), side)
    if name == MEDIAN:
        return Measured(name, grouping, group_medians(dataset.values[rows], codes, groups, design), side)
    if name == AUC:
        scores, known, truly = (values[rows] for values in (*scores_of(dataset), truth_of(dataset)[0]))
        areas = group_aucs(side * scores[known], truly[known], codes[known], groups, design.take(known))
        return Measured(name, grouping, areas)
    hits, among, sign = share_of(dataset, name)
    among = slice(None) if among is None else among[rows]
    shares = group_means(hits[rows][among], codes[among], groups, design.take(among))
    return Measured(name, grouping, shares, sign, design.simple)


def share_of(dataset: Dataset, name: str) -> tuple[np.ndarray, Any, int]:
    """Who counts towards a rate, among whom (None for everyone), and whether more is better (1) or worse (−1)."""
    favourable = dataset.favourable.to_numpy(dtype=bool)
    if name == RATE:
        return favourable, None, 1
    truly, truly_not = truth_of(dataset)
    if name == FALSE_NEGATIVES:
        return ~favourable, truly, -1
    if name == FALSE_POSITIVES:
        return favourable, truly_not, 1
    # Precision. A group whose favoured members are more often right is being held to a higher bar.
    return truly, favourable & (truly | truly_not), -1


def across_strata(
    dataset: Dataset, grouping: Grouping, group: int, values: np.ndarray, strata: np.ndarray, name: str, sign: int
) -> Measured:
    """The means of the reference and of one group, in that order, over the same mix of strata. −1 is no stratum."""
    pair = [grouping.reference, group]
    rows = np.isin(grouping.codes, pair) & (strata >= 0)
    design, member = dataset.design.take(rows), grouping.codes[rows] == group
    means, p_value = stratified_means(values[rows], member, strata[rows], design)
    names = [grouping.groups[code] for code in pair]
    two = replace(grouping, groups=names, reference=0, unknown=grouping.unknown[pair])
    return Measured(name, two, means, sign, tested=p_value)


def truth_of(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Who was truly favourable, and who truly was not. A row with no truth is in neither."""
    assert dataset.truth is not None
    return dataset.truth.to_numpy(dtype=bool, na_value=False), (~dataset.truth).to_numpy(dtype=bool, na_value=False)


def scores_of(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score, and who has both that and a truth. A blank can be given a side, but it has no rank."""
    scores = dataset.frame[dataset.spec.outcome].to_numpy(dtype=float)
    return scores, np.logical_or(*truth_of(dataset)) & ~np.isnan(scores)
