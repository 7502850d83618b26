"""Which groups are behind another by more than chance, in their outcomes or in the decision's errors."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from fairlab.audit import errors
from fairlab.audit.measures import (
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    MEAN,
    MEDIAN,
    RATE,
    Measured,
    across_strata,
    measure,
)
from fairlab.audit.settings import AuditSettings
from fairlab.audit.strata import strata_of
from fairlab.data.dataset import Dataset
from fairlab.data.groups import CROSS, Grouping, groupings
from fairlab.stats.estimates import LEVEL

WITHIN = "within levels"
# More crossings than this hold too few people each, and are looked at only on request.
_MOST_CROSSINGS = 300


class Disparity(NamedTuple):
    """A group against a `reference`. The gap is `estimate`, and `p_value` is corrected for its family of tests.

    For a crossing, `parts` is what the gaps of its attributes add up to.
    """

    measure: str
    attribute: str
    group: str
    reference: str
    rows: int
    reference_rows: int
    value: float
    reference_value: float
    estimate: float
    low: float
    high: float
    p_value: float
    unknown: bool
    parts: float = 0.0


def crosses(dataset: Dataset, settings: AuditSettings) -> bool:
    """Whether to look at crossings: a gap can hide there, so they count unasked wherever there are few enough."""
    sizes = [len(dataset.groups(name).cat.categories) for name in dataset.spec.protected]
    return settings.crossed or prod(sizes) <= _MOST_CROSSINGS


def outcome_disparities(dataset: Dataset, settings: AuditSettings) -> list[Disparity]:
    """In rates, or in means and medians. A crossing counts only where it is further behind than its parts add up to."""
    splits = groupings(dataset, crosses(dataset, settings))
    if dataset.spec.amount:
        family = [measure(dataset, split, name).reportable() for split in splits for name in (MEAN, MEDIAN)]
    else:
        family = [measure(dataset, split, RATE) for split in splits]
    found: dict[tuple[str, str], Disparity] = {}
    for disparity in _confirmed(family):
        found.setdefault((disparity.attribute, disparity.group), disparity)
    alone = {(split.attribute, group): 0.0 for split in splits for group in split.groups}
    for measured in family[:: len(family) // len(splits)]:
        gaps = measured.gaps(measured.grouping.reference).value
        alone |= {
            (measured.grouping.attribute, name): gap for name, gap in zip(measured.grouping.groups, gaps, strict=True)
        }
    protected = dataset.spec.protected
    every = (one if one.attribute in protected else one._replace(parts=_parts(one, alone)) for one in found.values())
    beyond = [one for one in every if one.low > one.parts]
    singles = [split for split in splits if len(split.columns) == 1]
    pairs = [(split, [split.reference, code]) for split in singles for code in range(len(split.groups))]
    within = [pooled(dataset, settings, *pair) for pair in pairs if settings.within and len(set(pair[1])) > 1]
    return beyond + list(_confirmed(within))


def _parts(crossing: Disparity, alone: dict[tuple[str, str], float]) -> float:
    """The gap that the two crossings would have if each attribute simply added its own."""
    names = (text.split(CROSS) for text in (crossing.attribute, crossing.group, crossing.reference))
    gaps = [alone.get((name, own), 0) - alone.get((name, other), 0) for name, own, other in zip(*names, strict=False)]
    return float(np.nansum(np.maximum(gaps, 0)))


def pooled(dataset: Dataset, settings: AuditSettings, grouping: Grouping, pair: list[int]) -> Measured:
    """A pair of groups, the reference first, over the same mix of the levels that the audit compares within."""
    strata = strata_of(dataset, settings.within, settings.period).codes
    return across_strata(dataset, grouping, pair, dataset.values, strata, WITHIN, dataset.sign)


def error_disparities(dataset: Dataset, settings: AuditSettings) -> list[Disparity]:
    """In the two kinds of error, and in calibration. Precision follows the base rates, and so accuses nobody."""
    splits = groupings(dataset, settings.crossed)
    family = [measure(dataset, split, name) for split in splits for name in (FALSE_NEGATIVES, FALSE_POSITIVES)]
    calibrated = [pair for split in splits if errors.is_score(dataset) for pair in errors.calibrations(dataset, split)]
    return list(_confirmed(family + calibrated))


def _confirmed(family: list[Measured]) -> Iterator[Disparity]:
    """Each group against the first that is surely ahead of it: its reference, or else the largest such group.

    The highest group is often a small one, and a finding against it would hide the one that touches most people.
    """
    for measured in family:
        grouping, figures = measured.grouping, measured.figures
        present, yardsticks = np.flatnonzero(~np.isnan(figures.value)).tolist(), measured.yardsticks().tolist()
        # A small group is no yardstick for everyone, but it may be favoured over the reference.
        rivals = [code for code in present if not grouping.unknown[code]]
        tests = len(family) * max(len(yardsticks) * (2 * len(present) - len(yardsticks) - 1) // 2, 1)
        open_groups = set(present)
        for other in dict.fromkeys([grouping.reference, *yardsticks, *rivals]):
            gaps = measured.gaps(other)
            asked = open_groups if other in (grouping.reference, *yardsticks) else open_groups & {grouping.reference}
            for group in sorted(asked & set(np.flatnonzero(gaps.low > 0).tolist())):
                if (p_value := measured.p_value(group, other) * tests) < LEVEL:
                    open_groups.remove(group)
                    yield Disparity(
                        measured.measure,
                        grouping.attribute,
                        grouping.groups[group],
                        grouping.groups[other],
                        int(figures.rows[group]),
                        int(figures.rows[other]),
                        figures.value[group],
                        figures.value[other],
                        gaps.value[group],
                        gaps.low[group],
                        gaps.high[group],
                        p_value,
                        bool(grouping.unknown[group]),
                    )
