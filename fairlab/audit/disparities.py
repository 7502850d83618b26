"""Which groups are behind another by more than chance, in their outcomes or in the decision's errors."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from fairlab.audit import facts
from fairlab.audit.facts import ERRORS, IMPACT, INCONCLUSIVE, NO_GAP, Finding
from fairlab.audit.measures import (
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    MEAN,
    MEDIAN,
    WITHIN,
    AuditSettings,
    Measured,
    Strata,
    across_strata,
    measure,
    share_of,
)
from fairlab.audit.rates import calibrations
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping, groupings
from fairlab.data.labels import CROSS
from fairlab.stats.estimates import LEVEL, MIN_ROWS

# More crossings than this hold too few people each, and are looked at only on request.
_MOST_CROSSINGS = 300
# A bound inside this many points, or this share of an amount, is narrow enough to say that no raw gap shows.
_NARROW = 0.1


class Disparities:
    """The findings on a dataset that take no more than counting.

    A gap can hide in the crossings of attributes, so their outcomes are looked at unasked if they are few: `crossed`.
    """

    def __init__(self, dataset: Dataset, settings: AuditSettings) -> None:
        self._dataset, self._settings, self._strata = dataset, settings, Strata(dataset, settings)
        self.singles = groupings(dataset, False)
        self.crossed = settings.crossed or prod(len(split.groups) for split in self.singles) <= _MOST_CROSSINGS

    def all(self) -> list[Finding]:
        """Every gap that stands out from chance, and for each attribute without one, what can be said of it."""
        found = [] if self._dataset.spec.pool else list(self._raw())  # Pools of different sizes would fake a raw gap.
        if self._strata.columns:
            found += self._confirmed(IMPACT, [self._pooled(*pair) for pair in _pairs(self.singles)])
        if self._dataset.truth is not None and self._dataset.has_favourable:
            found += self._confirmed(ERRORS, list(self._errors()))
        with_gap = {one.attribute for one in found if one.kind == IMPACT and not one.unknown}
        return found + [self._without_gap(split) for split in self.singles if split.attribute not in with_gap]

    def _raw(self) -> Iterator[Finding]:
        """In rates, or in means and medians. A crossing counts only where it is behind by more than its parts."""
        dataset = self._dataset
        splits = {split.attribute: split for split in groupings(dataset, self.crossed)}
        if dataset.spec.amount:
            family = [
                measure(dataset, split, name).reportable() for split in splits.values() for name in (MEAN, MEDIAN)
            ]
        else:
            family = [measure(dataset, split) for split in splits.values()]
        alone = {
            (one.grouping.attribute, group): gap
            for one in family
            if one.measure != MEDIAN
            for group, gap in zip(one.grouping.groups, one.gaps().value, strict=True)
        }
        found: dict[tuple[str, str], Finding] = {}
        for one in self._confirmed(IMPACT, family):
            usual = _added_up(one, alone) if len(splits[one.attribute].columns) > 1 else 0.0
            found.setdefault((one.attribute, one.group), replace(one, usual=usual))
        for one in (one for one in found.values() if one.low > one.usual):
            if self._strata.columns:
                split = splits[one.attribute]
                split = replace(split, reference=split.groups.index(one.reference))
                one = replace(one, stratified=self._finding(IMPACT, self._pooled(split, split.groups.index(one.group))))
            yield one

    def _pooled(self, split: Grouping, group: int) -> Measured:
        """The reference and one group, over the same mix of levels."""
        dataset = self._dataset
        return across_strata(dataset, split, group, dataset.values, self._strata.pooled_codes, WITHIN, dataset.sign)

    def _errors(self) -> Iterator[Measured]:
        """The two kinds of error, and calibration. Precision follows the base rates, and so accuses nobody."""
        dataset, splits = self._dataset, groupings(self._dataset, self._settings.crossed)
        for name in (FALSE_NEGATIVES, FALSE_POSITIVES):
            if self._strata.columns:
                hits, among, sign = share_of(dataset, name)
                strata = np.where(among, self._strata.pooled_codes, -1)
                yield from (across_strata(dataset, *pair, hits, strata, name, sign) for pair in _pairs(splits))
            else:
                yield from (measure(dataset, split, name) for split in splits)
        for split in splits:
            yield from calibrations(dataset, split, self._strata.pooled_codes)

    def _confirmed(self, kind: str, family: list[Measured]) -> Iterator[Finding]:
        """Each group against the first that is surely ahead of it: its reference, or else the largest such group.

        The highest group is often a small one, and a finding against it would hide the one that touches most people.
        """
        for measured in family:
            reference, comparators = measured.grouping.reference, measured.comparators().tolist()
            unnamed = ~np.isnan(measured.figures.value)
            present, is_reference = np.flatnonzero(unnamed).tolist(), np.arange(len(unnamed)) == reference
            tests = len(family) * max(len(comparators) * (2 * len(present) - len(comparators) - 1) // 2, 1)
            for other in dict.fromkeys([reference, *comparators, *present]):
                # A small group is no comparator for everyone, but it may be favoured over the reference.
                asked = unnamed if other in (reference, *comparators) else unnamed & is_reference
                if asked.any() and not measured.grouping.unknown[other]:
                    p_values = tests * measured.p_values(other, asked & (measured.gaps(other).low > 0))
                    for group in np.flatnonzero(p_values < LEVEL).tolist():
                        unnamed[group] = False
                        yield replace(self._finding(kind, measured, group, other), p_value=float(p_values[group]))

    def _finding(self, kind: str, measured: Measured, group: int = 1, other: int = 0) -> Finding:
        one = Finding.of(kind, measured, group, other, amount=kind == IMPACT and self._dataset.spec.amount)
        if measured.tested is None:
            return one
        return replace(one, within=self._strata.columns, p_value=float(measured.p_values(other)[group]))

    def _without_gap(self, split: Grouping) -> Finding:
        """The pair that comes nearest to a gap, with the largest gap that the data allow between any two groups."""
        dataset, known = self._dataset, np.flatnonzero((split.sizes > 0) & ~split.unknown).tolist()
        others = [code for code in known if code != split.reference and split.sizes[code] >= MIN_ROWS]
        measured = measure(dataset, split)
        nothing = Finding(IMPACT, split.attribute, "", "", verdict=INCONCLUSIVE, measure=measured.measure)
        if len(known) < 2:
            return replace(nothing, reason=facts.ONE_GROUP)
        if dataset.values.min() == dataset.values.max():
            return replace(nothing, reason=facts.ONE_OUTCOME)
        if not others or split.sizes[split.reference] < MIN_ROWS:
            return replace(nothing, reason=facts.FEW_PEOPLE)

        if dataset.spec.pool:
            pairs = [self._finding(IMPACT, self._pooled(split, code)) for code in others]
            bound = max(one.high for one in pairs) - min(one.low for one in pairs) if known[2:] else np.nan
            bound = np.fmax.reduce([bound, *(max(one.high, -one.low) for one in pairs)])
        else:
            pairs = [self._finding(IMPACT, measured, code, split.reference) for code in others]
            bound = np.max([np.delete(measured.gaps(code).high[known], place) for place, code in enumerate(known)])
        one = max((one.facing(one.behind) for one in pairs), key=lambda one: np.nan_to_num(one.low, nan=-np.inf))
        one = replace(one, bound=float(bound), verdict=INCONCLUSIVE, reason=facts.WIDE)
        if dataset.design.df + 1 < facts.LEAST_CLUSTERS:
            return replace(one, reason=facts.FEW_CLUSTERS)
        if spoiling := [caution for caution in dataset.rate_cautions if caution.spoils]:
            return replace(one, reason=facts.SPOILED, columns=spoiling[0].columns)
        if bound <= _NARROW * (max(abs(one.value), abs(one.reference_value)) if one.amount else 1):
            return replace(one, verdict=NO_GAP, reason="")
        return one


def _pairs(splits: list[Grouping]) -> list[tuple[Grouping, int]]:
    """Each group that has people, other than the reference."""
    return [(split, int(code)) for split in splits for code in np.flatnonzero(split.sizes) if code != split.reference]


def _added_up(crossing: Finding, alone: dict[tuple[str, str], float]) -> float:
    """The gap that two crossings would have if each attribute simply added its own."""
    names = (text.split(CROSS) for text in (crossing.attribute, crossing.group, crossing.reference))
    gaps = [alone.get((name, own), 0) - alone.get((name, other), 0) for name, own, other in zip(*names, strict=False)]
    return float(np.nansum(np.maximum(gaps, 0)))
