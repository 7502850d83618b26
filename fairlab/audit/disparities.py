"""Which groups are behind another by more than chance, in their outcomes or in the decision's errors."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from fairlab._utils.arguments import several
from fairlab.audit import facts
from fairlab.audit.facts import ERRORS, IMPACT, INCONCLUSIVE, NO_GAP, Finding
from fairlab.audit.measures import (
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    MEAN,
    MEDIAN,
    RATE,
    WITHIN,
    AuditSettings,
    Measured,
    across_strata,
    competing,
    error_share,
    measure,
    strata_of,
)
from fairlab.audit.rates import calibrations, is_score
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping, groupings
from fairlab.data.labels import CROSS
from fairlab.stats.estimates import LEVEL, MIN_ROWS

# More crossings than this hold too few people each, and are looked at only on request.
_MOST_CROSSINGS = 300
# A bound inside this many points, or this share of an amount, is narrow enough to say that no raw gap shows.
_NARROW = 0.1
# With fewer clusters than this, it is their number that keeps an interval wide.
_FEW_CLUSTERS = 10


def crosses(dataset: Dataset, settings: AuditSettings) -> bool:
    """Whether to look at crossings: a gap can hide there, so they count unasked wherever there are few enough."""
    sizes = [len(dataset.groups(name).cat.categories) for name in dataset.spec.protected]
    return settings.crossed or prod(sizes) <= _MOST_CROSSINGS


def within_of(dataset: Dataset, settings: AuditSettings) -> tuple[str, ...]:
    """The columns inside whose levels people are compared: the pool, and those that the settings name."""
    return tuple(dict.fromkeys([*several(dataset.spec.pool), *several(settings.within)]))


class Disparities:
    """The findings on a dataset that take no more than counting."""

    def __init__(self, dataset: Dataset, settings: AuditSettings) -> None:
        self.dataset, self.settings, self.within = dataset, settings, within_of(dataset, settings)
        self._strata = competing(dataset, strata_of(dataset, settings.within, settings.period))
        self._splits = groupings(dataset, crosses(dataset, settings))
        self._singles = [split for split in self._splits if len(split.columns) == 1]
        self._main = MEAN if dataset.spec.amount else RATE

    def all(self) -> list[Finding]:
        """Every gap that stands out from chance, and for each attribute without one, what can be said of it."""
        # Pools of different sizes would fake a raw gap.
        found = self._within_levels() if self.dataset.spec.pool else self._raw() + self._within_levels()
        if self.dataset.truth is not None and self.dataset.has_favourable:
            found += self._errors()
        with_gap = {one.attribute for one in found if one.kind == IMPACT and not one.unknown}
        return found + [self._without_gap(split) for split in self._singles if split.attribute not in with_gap]

    def _raw(self) -> list[Finding]:
        """In rates, or in means and medians. A crossing counts only where it is behind by more than its parts."""
        dataset, splits = self.dataset, {split.attribute: split for split in self._splits}
        if dataset.spec.amount:
            family = [measure(dataset, split, name).reportable() for split in self._splits for name in (MEAN, MEDIAN)]
        else:
            family = [measure(dataset, split, RATE) for split in self._splits]
        alone = {
            (one.grouping.attribute, group): gap
            for one in family
            if one.measure == self._main and len(one.grouping.columns) == 1
            for group, gap in zip(one.grouping.groups, one.gaps(one.grouping.reference).value, strict=True)
        }
        found: dict[tuple[str, str], Finding] = {}
        for one in self._confirmed(IMPACT, family):
            crossed = len(splits[one.attribute].columns) > 1
            found.setdefault((one.attribute, one.group), replace(one, usual=_added_up(one, alone)) if crossed else one)
        beyond = [one for one in found.values() if one.low > one.usual]
        if not self.within:
            return beyond
        return [replace(one, stratified=self._stratified(splits[one.attribute], one)) for one in beyond]

    def _pooled(self, split: Grouping, pair: list[int]) -> Measured:
        """Two groups, the reference first, over the same mix of levels."""
        return across_strata(self.dataset, split, pair, self.dataset.values, self._strata, WITHIN, self.dataset.sign)

    def _stratified(self, split: Grouping, raw: Finding) -> Finding:
        pair = self._pooled(split, [split.groups.index(name) for name in (raw.reference, raw.group)])
        one = self._finding(IMPACT, pair, 1, 0, pair.p_value(1, 0))
        return replace(one, verdict=facts.verdict_of(one.low, one.high, 0))

    def _within_levels(self) -> list[Finding]:
        if not self.within:
            return []
        return list(self._confirmed(IMPACT, [self._pooled(*pair) for pair in _pairs(self._singles)]))

    def _errors(self) -> list[Finding]:
        """In the two kinds of error, and in calibration. Precision follows the base rates, and so accuses nobody."""
        dataset, splits, family = self.dataset, groupings(self.dataset, self.settings.crossed), []
        for name in (FALSE_NEGATIVES, FALSE_POSITIVES):
            if self.within:
                hits, among, sign = error_share(dataset, name)
                strata = np.where(among, self._strata, -1)
                family += [across_strata(dataset, *pair, hits, strata, name, sign) for pair in _pairs(splits)]
            else:
                family += [measure(dataset, split, name) for split in splits]
        if is_score(dataset):
            family += [pair for split in splits for pair in calibrations(dataset, split, self._strata)]
        return list(self._confirmed(ERRORS, family))

    def _confirmed(self, kind: str, family: list[Measured]) -> Iterator[Finding]:
        """Each group against the first that is surely ahead of it: its reference, or else the largest such group.

        The highest group is often a small one, and a finding against it would hide the one that touches most people.
        """
        for measured in family:
            grouping = measured.grouping
            present = np.flatnonzero(~np.isnan(measured.figures.value)).tolist()
            yardsticks = measured.yardsticks().tolist()
            # A small group is no yardstick for everyone, but it may be favoured over the reference.
            rivals = [code for code in present if not grouping.unknown[code]]
            tests = len(family) * max(len(yardsticks) * (2 * len(present) - len(yardsticks) - 1) // 2, 1)
            open_groups = set(present)
            for other in dict.fromkeys([grouping.reference, *yardsticks, *rivals]):
                if grouping.unknown[other]:
                    continue
                asked = (
                    open_groups if other in (grouping.reference, *yardsticks) else open_groups & {grouping.reference}
                )
                possible = measured.gaps(other).low > 0
                for group in sorted(asked & set(np.flatnonzero(possible).tolist())):
                    if (p_value := measured.p_value(group, other) * tests) < LEVEL:
                        open_groups.remove(group)
                        yield self._finding(kind, measured, group, other, p_value)

    def _finding(self, kind: str, measured: Measured, group: int, other: int, p_value: float) -> Finding:
        grouping, figures, gaps = measured.grouping, measured.figures, measured.gaps(other)
        return Finding(
            kind,
            grouping.attribute,
            grouping.groups[group],
            grouping.groups[other],
            estimate=float(gaps.value[group]),
            low=float(gaps.low[group]),
            high=float(gaps.high[group]),
            p_value=p_value,
            measure=measured.measure,
            rows=int(figures.rows[group]),
            reference_rows=int(figures.rows[other]),
            value=float(figures.value[group]),
            reference_value=float(figures.value[other]),
            amount=kind == IMPACT and self.dataset.spec.amount,
            unknown=bool(grouping.unknown[group]),
            within=self.within if measured.tested is not None else (),
        )

    def _without_gap(self, split: Grouping) -> Finding:
        """The pair that comes nearest to a gap, with the largest gap that the data allow between any two groups."""
        dataset = self.dataset
        known = np.flatnonzero((split.sizes > 0) & ~split.unknown).tolist()
        others = [code for code in known if code != split.reference and split.sizes[code] >= MIN_ROWS]
        nothing = Finding(IMPACT, split.attribute, "", "", verdict=INCONCLUSIVE, measure=self._main)
        if len(known) < 2:
            return replace(nothing, reason=facts.ONE_GROUP)
        if dataset.values.min() == dataset.values.max():
            return replace(nothing, reason=facts.ONE_OUTCOME)
        if not others or split.sizes[split.reference] < MIN_ROWS:
            return replace(nothing, reason=facts.FEW_PEOPLE)

        measured = measure(dataset, split, self._main)
        if dataset.spec.pool:
            pooled = [self._pooled(split, [split.reference, code]) for code in others]
            pairs = [self._finding(IMPACT, pair, 1, 0, pair.p_value(1, 0)) for pair in pooled]
            bound = max(one.high for one in pairs) - min(one.low for one in pairs) if known[2:] else np.nan
            bound = np.fmax.reduce([bound, *(max(one.high, -one.low) for one in pairs)])
        else:
            pairs = [self._finding(IMPACT, measured, code, split.reference, np.nan) for code in others]
            bound = np.max([np.delete(measured.gaps(code).high[known], place) for place, code in enumerate(known)])
        one = max((one.facing(one.behind) for one in pairs), key=lambda one: np.nan_to_num(one.low, nan=-np.inf))
        one = replace(one, bound=float(bound), verdict=INCONCLUSIVE, reason=facts.WIDE)
        if dataset.design.clusters is not None and len(np.unique(dataset.design.clusters)) < _FEW_CLUSTERS:
            return replace(one, reason=facts.FEW_CLUSTERS)
        if spoiling := [caution for caution in dataset.rate_cautions if caution.spoils]:
            return replace(one, reason=facts.SPOILED, columns=spoiling[0].columns)
        if bound <= _NARROW * (max(abs(one.value), abs(one.reference_value)) if one.amount else 1):
            return replace(one, verdict=NO_GAP, reason="")
        return one


def _pairs(splits: list[Grouping]) -> list[tuple[Grouping, list[int]]]:
    """Each group that has people, after its reference."""
    others = ((split, code) for split in splits for code in np.flatnonzero(split.sizes).tolist())
    return [(split, [split.reference, code]) for split, code in others if code != split.reference]


def _added_up(crossing: Finding, alone: dict[tuple[str, str], float]) -> float:
    """The gap that two crossings would have if each attribute simply added its own."""
    names = (text.split(CROSS) for text in (crossing.attribute, crossing.group, crossing.reference))
    gaps = [alone.get((name, own), 0) - alone.get((name, other), 0) for name, own, other in zip(*names, strict=False)]
    return float(np.nansum(np.maximum(gaps, 0)))
