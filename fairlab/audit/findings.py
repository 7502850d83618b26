"""The findings: raw gaps that stand out from chance, ranked with those among alike people and in subgroups."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairlab._utils.resources import Device
from fairlab.audit import facts, rates, wording
from fairlab.audit.comparison import Comparison, compare, given_metric
from fairlab.audit.facts import COMPARABLE, ERRORS, GAP, IMPACT, INCONCLUSIVE, NO_GAP, RANKING, SUBGROUP, Finding
from fairlab.audit.measures import (
    DEFAULTS,
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    MEAN,
    MEDIAN,
    WITHIN,
    AuditSettings,
    Measured,
    Strata,
    Within,
    across_strata,
    measure,
    share_of,
)
from fairlab.audit.rankings import ranking_findings, shares_of
from fairlab.audit.subgroups import Subgroups, subgroups_of
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.labels import CROSS, Words
from fairlab.data.spec import Spec
from fairlab.errors import describe, warn_all
from fairlab.results import Caution, as_html, attempt
from fairlab.stats.estimates import LEVEL, MIN_ROWS

if TYPE_CHECKING:
    from fairlab.metrics.metric import Metric

# A gap between people who are alike, in their columns or in the truth, says more than a raw gap of the same size.
_LIKE_FOR_LIKE = 2
_LEADING, _MOST_STRATA = 3, 10
# More crossings than this hold too few people each, and are looked at only on request.
_MOST_CROSSINGS = 300
# A bound inside this many points, or this share of an amount, is narrow enough to say that no raw gap shows.
_NARROW = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What `findings` found.

    Attributes
    ----------
    summary : str
        The leading findings in words, each with the answer on its first line.
    leading : list of Finding
        The facts behind the summary, in its order. An attribute without a gap has one too, which says why.
    table : DataFrame
        Every gap that stands out from chance, the most important first. `kind` is "impact", "errors", "comparable" or
        "subgroup". `group` of `attribute` is the one that is behind its `reference`, by a positive `estimate` (95%
        interval `low` to `high`) of the `measure`. `p_value` is corrected for the other tests of its kind. `text` is
        one sentence, which the lines of `detail` qualify. `rows` and `reference_rows` count the people, and `leads`
        marks those in the summary.
    cautions : list of Caution
        What could make the findings mislead, and any part that could not be computed.
    impact, errors, calibration : DataFrame or None
        What `impact_ratios` and `error_rates` give, and for a score the share that was truly favourable in each group
        and band of scores. None where they do not apply.
    rankings, comparison, subgroups
        What `rank_shares` (with a pool), `compare_cases` and `find_subgroups` give, or None.
    strata : DataFrame or None
        Where one column accounts for most of the first finding: its two groups' figures inside each of its levels.

    Examples
    --------
    >>> import fairlab
    >>> found = fairlab.findings(*fairlab.load_example("german"))
    >>> found.table.loc[0, ["kind", "group", "reference"]].tolist()
    ['impact', '≤ 25', '> 25']
    """

    found: list[Finding]
    words: Words
    cautions: list[Caution] = field(default_factory=list)
    impact: pd.DataFrame | None = None
    errors: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    rankings: pd.DataFrame | None = None
    comparison: Comparison | None = None
    subgroups: Subgroups | None = None
    groups: pd.DataFrame | None = None
    strata: pd.DataFrame | None = None
    dataset: Dataset | None = None
    settings: AuditSettings = DEFAULTS

    @cached_property
    def _topics(self) -> list[list[Finding]]:
        """The gaps, with those together that say one thing of two groups. The first of each is the one to tell."""
        topics: dict[tuple[object, ...], list[Finding]] = {}
        for one in sorted((one for one in self.found if one.verdict == GAP), key=_importance, reverse=True):
            topics.setdefault(_topic(one), []).append(one)
        return [sorted(topic, key=lambda one: _telling_order(one, topic)) for topic in topics.values()]

    @cached_property
    def leading(self) -> list[Finding]:
        told, seen = list[Finding](), set[str]()
        for place, (one, *rest) in enumerate(self._topics):
            news = {other.kind for other in (one, *rest)} | ({one.attribute} if CROSS not in one.attribute else set())
            repeats = any(_nested_crossings(one, other) for other in told)
            if not (one.unknown or repeats) and (place < _LEADING or news - seen):
                told.append(one)
                seen |= news
        overall = {one.attribute for one in told if one.kind not in (SUBGROUP, ERRORS, RANKING)}
        # Doubts come before an absence of gaps, lest that read as an all-clear.
        quiet = [one for one in self.found if one.verdict != GAP and one.attribute not in overall]
        quiet.sort(key=lambda one: one.alike.verdict == NO_GAP)
        return sorted(told + quiet, key=lambda one: one.kind == SUBGROUP)

    @cached_property
    def further(self) -> list[Finding]:
        """The other gaps, without those that only repeat one of their own topic."""
        return [topic[0] for topic in self._topics if topic[0] not in self.leading]

    def compared_as(self, one: Finding) -> Finding | None:
        """The entry of `comparison.found` in which a finding's two groups were compared, if they were."""
        compared = self.comparison.found.values() if self.comparison else ()
        return next((raw for raw in compared if raw.pair == one.pair), None)

    @cached_property
    def compared(self) -> list[Finding]:
        """Those entries for the leading findings."""
        return list({raw.pair: raw for raw in map(self.compared_as, self.leading) if raw}.values())

    def statement(self, one: Finding) -> wording.Statement:
        """One of these findings in words."""
        return wording.statement(one, self.words)

    def in_brief(self, one: Finding, most: int) -> list[str]:
        """Its first `most` lines, and also the one with its interval unless they give that among alike people."""
        said = self.statement(one)
        adjusted = one.alike.kind == COMPARABLE and np.isfinite(one.alike.low)
        return list(dict.fromkeys(filter(None, [*said.lines[:most], "" if adjusted else said.basis])))

    @cached_property
    def table(self) -> pd.DataFrame:
        gaps = [one for topic in self._topics for one in topic]
        said = [self.statement(one).lines for one in gaps]
        table = facts.as_table(gaps, "kind", "attribute", "group", "reference", "estimate", "low", "high", "p_value")
        table = table.assign(text=[lines[0] for lines in said], detail=["\n".join(lines[1:]) for lines in said])
        table = table.join(facts.as_table(gaps, "measure", "rows", "reference_rows"))
        table["leads"] = pd.array([one in self.leading for one in gaps], bool)
        return table.astype({"text": "str", "detail": "str"})

    @property
    def left_out(self) -> str:
        """Which columns fairlab left out of the comparison, and why."""
        return "" if self.dataset is None else self.dataset.left_out_text

    @property
    def summary(self) -> str:
        return wording.findings_summary(self.leading, len(self.further), self.words)

    def under_limit(self, least: float) -> str:
        """Why the impact ratios do not meet this limit, or "" if they do.

        Unknown groups do not count, nor do small ones within chance. A ratio that cannot be checked does not meet it.
        """
        if (impact := self.impact) is None:
            return wording.limit_not_met(least, None, [], self.words)
        single = ~impact["attribute"].str.contains(CROSS, regex=False)
        asked = (single | self.settings.crossed) & (impact.get("within", rates.POOLED) == rates.POOLED)
        asked &= (impact["group"] != impact["reference"]) & (impact["note"] != rates.UNKNOWN)
        lines = impact[asked & ((impact["note"] != rates.SMALL) | (impact["p_value"] < LEVEL))].dropna(subset="ratio")
        unchecked = [name for name in impact["attribute"][single].unique() if name not in set(lines["attribute"])]
        return wording.limit_not_met(least, lines[lines["ratio"].round(12) < least], unchecked, self.words)

    def to_dict(self) -> dict[str, Any]:
        """The facts, with their sentences beside them, in types that JSON can hold."""
        sentences = self.table[["text", "detail", "leads"]].to_dict("records")
        gaps = [one for topic in self._topics for one in topic]
        return {
            "finding": self.summary,
            "findings": [one.to_dict() | said for one, said in zip(gaps, sentences, strict=True)],
            "leading": [one.to_dict() | {"lines": self.statement(one).lines} for one in self.leading],
            "cautions": list(map(str, self.cautions)),
            "caution_facts": [caution.to_dict() for caution in self.cautions],
        }

    def __repr__(self) -> str:
        cautions = (f"Caution: {caution}" for caution in self.cautions)
        return "\n".join(filter(None, [self.summary, *wording.account_note(self.dataset), self.left_out, *cautions]))

    def _repr_html_(self) -> str:
        said = [self.statement(one).lines for one in self.leading]
        leading = pd.DataFrame([(lines[0], " ".join(lines[1:])) for lines in said], columns=["Finding", "Detail"])
        rest = wording.findings_summary([], len(self.further), self.words)
        notes = [rest, *wording.account_note(self.dataset), self.left_out]
        return as_html(" ".join(filter(None, notes)), leading, cautions=self.cautions)


def _importance(one: Finding) -> tuple[bool, bool, float]:
    """The least size that the data allow, by the root of the people on whom it rests.

    A crossing counts only by what it adds to its attributes, or it would crowd them out. Subgroups come after every
    overall finding, and unknown groups last.
    """
    people = one.rows * one.reference_rows / max(one.rows + one.reference_rows, 1)
    size = (one.low - one.usual) * people**0.5 * (1 if one.kind in (IMPACT, RANKING) else _LIKE_FOR_LIKE)
    return not one.unknown, one.kind != SUBGROUP, size


def _topic(one: Finding) -> tuple[object, ...]:
    """A raw gap is told together with what remains of it, and one error rate stands for a group's others."""
    if one.kind in (IMPACT, COMPARABLE):
        return one.pair
    return one.kind, one.attribute, one.group, one.reference, one.where


def _nested_crossings(one: Finding, other: Finding) -> bool:
    """Whether two findings of one kind are about a crossing and about a part of that crossing."""
    pairs = (set(zip(each.attribute.split(CROSS), each.group.split(CROSS), strict=False)) for each in (one, other))
    wider, narrower = sorted(pairs, key=len)
    return one.kind == other.kind and len(wider) > 1 and wider < narrower


def _telling_order(one: Finding, topic: list[Finding]) -> tuple[bool, bool, bool]:
    """The raw gap comes first, unless the gap among alike people is against the other group."""
    contradicted = any(other.kind == COMPARABLE and other.group != one.group for other in topic)
    return contradicted, one.kind == COMPARABLE, bool(one.within)


def findings(
    table: pd.DataFrame,
    spec: Spec,
    metric: "Metric | str | None" = None,
    *,
    crossed: bool = False,
    within: Within = None,
    period: str | None = None,
    device: Device = None,
) -> Findings:
    """Rank what matters across impact, error rates, alike people and subgroups.

    A finding is a gap that stands out from chance. They are ranked by size, people affected and certainty.

    Parameters
    ----------
    table, spec, metric, within, period, device
        As for `compare_cases`. `within` applies to every kind of finding.
    crossed : bool
        Also compare alike people, and errors, in the crossings of the protected attributes. The rates of crossings
        are compared in any case.

    Returns
    -------
    Findings

    Examples
    --------
    >>> import fairlab
    >>> print(fairlab.findings(*fairlab.load_example("german")).table.loc[0, "text"])
    Rated a bad risk: 42% of people aged 25 or under and 27% of those aged over 25, 1.6 times as often.
    """
    settings = AuditSettings(crossed=crossed, within=within, period=period)
    found = findings_of(prepare(table, spec), settings, device, metric)
    warn_all(caution for caution in found.cautions if caution.spoils)
    return found


def findings_of(
    dataset: Dataset, settings: AuditSettings = DEFAULTS, device: Device = None, metric: "Metric | str | None" = None
) -> Findings:
    """`findings` of a prepared dataset."""
    first = first_findings(dataset, settings)
    comparison = attempt(compare, dataset, given_metric(dataset, metric, device), settings, device)
    return completed(first, comparison, attempt(subgroups_of, dataset, settings, comparison))


def first_findings(dataset: Dataset, settings: AuditSettings, cautions: tuple[Caution, ...] = ()) -> Findings:
    """What counting alone shows. `cautions` are those from reading the table."""
    if dataset.questions:
        raise dataset.questions[0]
    disparities = Disparities(dataset, settings)
    found, tables = disparities.all(), {"groups": rates.outcomes_of(dataset, disparities.singles)}
    if dataset.spec.pool:
        tables["rankings"] = shares_of(dataset, disparities.crossed)
        found += ranking_findings(tables["rankings"], dataset)
    if dataset.has_favourable:
        tables["impact"] = rates.impact_of(dataset, replace(settings, crossed=disparities.crossed))
    if dataset.has_favourable and dataset.truth is not None:
        tables["errors"] = rates.errors_of(dataset, settings)
        tables["calibration"] = None if dataset.spec.cutoff is None else rates.calibration_curve(dataset)
    return Findings(found, dataset.words, [*cautions, *dataset.cautions], dataset=dataset, settings=settings, **tables)


def completed(
    first: Findings, comparison: Comparison | BaseException, subgroups: Subgroups | BaseException | None
) -> Findings:
    """With the slower parts. One that failed is named among the cautions."""
    result, cautions = first, first.cautions
    if isinstance(comparison, Comparison):
        result = replace(result, comparison=comparison, found=_with_adjusted(first.found, comparison))
        result = replace(result, strata=_strata_behind(result.leading[0], comparison.dataset))
    if isinstance(subgroups, Subgroups):
        result = replace(result, subgroups=subgroups, found=result.found + subgroups.found)
    for name, part in {"search for subgroups": subgroups, "comparison of alike people": comparison}.items():
        if isinstance(part, BaseException):
            cautions = [wording.caution("failed", [], first.words, part=name, cause=describe(part)), *cautions]
        elif part is not None:
            cautions = [*cautions, *part.cautions]
    return replace(result, cautions=list(dict.fromkeys(cautions)))


def _strata_behind(lead: Finding, dataset: Dataset) -> pd.DataFrame | None:
    """The two groups inside the levels of the column that moves their gap most, if it moves it by half."""
    parts = lead.alike.parts
    if not parts or abs(parts[0].gap) < abs((lead.raw or lead).estimate) / 2:
        return None
    (column,) = parts[0].columns
    if column not in dataset.features or len(dataset.groups(column).cat.categories) > _MOST_STRATA:
        return None
    splits = groupings(dataset, lead.attribute not in dataset.spec.protected)
    table = rates.outcomes_of(dataset, [split for split in splits if split.attribute == lead.attribute], column)
    table = table.rename(columns={"within": "level"}).assign(column=column)
    pairs = zip(*(table.index[table["group"] == name] for name in (lead.group, lead.reference)), strict=True)
    return table.loc[[line for pair in pairs for line in pair]].reset_index(drop=True)


def _with_adjusted(found: list[Finding], comparison: Comparison) -> list[Finding]:
    """Each raw gap with what remains of it, and each gap among alike people as a finding of its own."""
    remains = {raw.pair: raw.alike for raw in comparison.found.values()}

    def with_remainder(one: Finding) -> Finding:
        if adjusted := remains.get(one.pair):
            # A gap within levels has had those columns' part taken out already.
            parts = tuple(part for part in adjusted.parts if part.columns != (CROSS.join(one.within),))
            return replace(one, adjusted=replace(adjusted, parts=parts).facing(one.group))
        return replace(one, reason=facts.NOT_ADJUSTED) if one.verdict == GAP else one

    gaps = [raw.adjusted_first() for raw in comparison.found.values() if raw.alike.verdict == GAP]
    return [with_remainder(one) if one.kind == IMPACT else one for one in found] + gaps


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
            yield from rates.calibrations(dataset, split, self._strata.pooled_codes)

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
