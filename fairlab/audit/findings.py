"""What matters most across impact, errors, alike people and subgroups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.progress import Cancelled
from fairlab._utils.resources import Device
from fairlab._utils.text import counted, name_some
from fairlab.audit import facts, rates, wording
from fairlab.audit.comparison import Comparison, compare, given_metric
from fairlab.audit.disparities import Disparities, crosses, within_of
from fairlab.audit.facts import COMPARABLE, ERRORS, GAP, IMPACT, NO_GAP, SUBGROUP, Finding
from fairlab.audit.measures import AuditSettings, Within
from fairlab.audit.rankings import ranking_findings, shares_of
from fairlab.audit.subgroups import Subgroups, subgroups_of
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.labels import CROSS, Words
from fairlab.data.spec import Spec
from fairlab.errors import describe, warn_all
from fairlab.results import Caution, as_html
from fairlab.stats.estimates import LEVEL

if TYPE_CHECKING:
    from fairlab.metrics.metric import Metric

# A gap between people who are alike, in their columns or in the truth, says more than a raw gap of the same size.
_LIKE_FOR_LIKE = 2
_LEADING = 3
_MOST_STRATA = 10
_COLUMNS = {
    **dict.fromkeys(["kind", "attribute", "group", "reference"], "str"),
    **dict.fromkeys(["estimate", "low", "high", "p_value"], float),
    **dict.fromkeys(["text", "detail", "measure"], "str"),
    **dict.fromkeys(["rows", "reference_rows"], int),
    "leads": bool,
}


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
    rankings : DataFrame or None
        With a pool, what `rank_shares` gives.
    comparison : Comparison or None
        What `compare_cases` gives.
    subgroups : Subgroups or None
        What `find_subgroups` gives.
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
    settings: AuditSettings = field(default_factory=AuditSettings)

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
            if not one.unknown and (place < _LEADING or news - seen):
                told.append(one)
                seen |= news
        overall = {one.attribute for one in told if one.kind not in (SUBGROUP, ERRORS, facts.RANKING)}
        # Doubts come before an absence of gaps, lest that read as an all-clear.
        quiet = [one for one in self.found if one.verdict != GAP and one.attribute not in overall]
        quiet.sort(key=lambda one: (one.adjusted or one).verdict == NO_GAP)
        return sorted(told + quiet, key=lambda one: one.kind == SUBGROUP)

    @cached_property
    def further(self) -> list[Finding]:
        """The other gaps, without those that only repeat one of their own topic."""
        return [topic[0] for topic in self._topics if topic[0] not in self.leading]

    def line_of(self, one: Finding) -> pd.Series | None:
        """The row of `comparison.gaps` in which a finding's two groups were compared, if they were."""
        if self.comparison is None:
            return None
        gaps, pair = self.comparison.gaps, [one.group, one.reference]
        lines = gaps[(gaps["attribute"] == one.attribute) & gaps["group"].isin(pair) & gaps["reference"].isin(pair)]
        return lines.iloc[0] if len(lines) else None

    @cached_property
    def compared(self) -> list[pd.Series]:
        """The rows of `comparison.gaps` behind the leading findings."""
        return list({line.name: line for line in map(self.line_of, self.leading) if line is not None}.values())

    def statement(self, one: Finding) -> wording.Statement:
        """One of these findings in words."""
        return wording.statement(one, self.words)

    @cached_property
    def table(self) -> pd.DataFrame:
        lines = []
        for one in (one for topic in self._topics for one in topic):
            text, *detail = self.statement(one).lines
            lines.append(vars(one) | {"text": text, "detail": "\n".join(detail), "leads": one in self.leading})
        return pd.DataFrame(lines, columns=list(_COLUMNS)).astype(_COLUMNS)

    @property
    def left_out(self) -> str:
        """Which columns fairlab left out of the comparison, and why."""
        return "" if self.dataset is None else self.dataset.left_out_text

    @property
    def summary(self) -> str:
        lines = ["\n  ".join(self.statement(one).lines) for one in self.leading]
        if self.further:
            lines.append(f"The table holds {counted(len(self.further), 'further finding')}.")
        return "\n".join(lines)

    def under_limit(self, least: float) -> str:
        """Why the impact ratios do not meet this limit, or "" if they do.

        Unknown groups do not count, nor do small ones within chance. A ratio that cannot be checked does not meet it.
        """
        impact, words = self.impact, self.words
        if impact is None:
            return "The least impact ratio cannot be checked: an amount or a score needs a cut-off for that."
        single = ~impact["attribute"].str.contains(CROSS, regex=False)
        asked = (single | self.settings.crossed) & (impact.get("within", rates.POOLED) == rates.POOLED)
        asked &= (impact["group"] != impact["reference"]) & (impact["note"] != rates.UNKNOWN)
        lines = impact[asked & ((impact["note"] != rates.SMALL) | (impact["p_value"] < LEVEL))].dropna(subset="ratio")
        under = lines[lines["ratio"].round(12) < least].sort_values("ratio")
        if len(under):
            groups = (f"{words.group(line.attribute, line.group)} ({line.ratio:.3f})" for line in under.itertuples())
            return f"The impact ratio is under {least} for {name_some(groups)}."
        if unchecked := [name for name in impact["attribute"][single].unique() if name not in set(lines["attribute"])]:
            return f"The least impact ratio cannot be checked by {words.columns(unchecked)}: there is not enough data."
        return ""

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
        return "\n".join(filter(None, [self.summary, self.left_out, *cautions]))

    def _repr_html_(self) -> str:
        said = [self.statement(one).lines for one in self.leading]
        leading = pd.DataFrame([(lines[0], " ".join(lines[1:])) for lines in said], columns=["Finding", "Detail"])
        count = f"{counted(len(self._topics), 'finding')}. {self.left_out}"
        return as_html(count.strip(), leading, cautions=self.cautions)


def _importance(one: Finding) -> tuple[bool, bool, float]:
    """The least size that the data allow, by the root of the people on whom it rests.

    A crossing counts only by what it adds to its attributes, or it would crowd them out. Subgroups come after every
    overall finding, and unknown groups last.
    """
    people = one.rows * one.reference_rows / max(one.rows + one.reference_rows, 1)
    size = (one.low - one.usual) * people**0.5 * (1 if one.kind in (IMPACT, facts.RANKING) else _LIKE_FOR_LIKE)
    return not one.unknown, one.kind != SUBGROUP, size


def _topic(one: Finding) -> tuple[object, ...]:
    """A raw gap is told together with what remains of it, and one error rate stands for a group's others."""
    if one.kind in (IMPACT, COMPARABLE):
        return IMPACT, one.attribute, frozenset([one.group, one.reference])
    return one.kind, one.attribute, one.group, one.reference, one.where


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
    table : DataFrame
        The decisions.
    spec : Spec
        The roles of its columns.
    metric : Metric or str, optional
        Who is alike, as for `compare_cases`.
    crossed : bool
        Also compare alike people, and errors, in the crossings of the protected attributes. The rates of crossings
        are compared in any case.
    within : str or list of str, optional
        Compare people only inside each level of these columns, in every kind of finding.
    period : {"month", "quarter", "year"}, optional
        How to cut the dates among `within`.
    device : str, optional
        "cpu" or "cuda".

    Returns
    -------
    Findings

    Examples
    --------
    >>> import fairlab
    >>> print(fairlab.findings(*fairlab.load_example("german")).table.loc[0, "text"])
    Credit “bad”: 42% of people aged 25 or under and 27% of those aged over 25, 1.6 times as often.
    """
    dataset = prepare(table, spec)
    settings = AuditSettings(crossed=crossed, within=tuple(several(within)), period=period)
    found = findings_of(dataset, settings, device, metric)
    warn_all(caution for caution in found.cautions if caution.spoils)
    return found


def findings_of(
    dataset: Dataset, settings: AuditSettings | None = None, device: Device = None, metric: "Metric | str | None" = None
) -> Findings:
    """`findings` of a prepared dataset."""
    settings = settings or AuditSettings()
    first = first_findings(dataset, settings)
    comparison = _attempt(compare, dataset, given_metric(dataset, metric, device), settings, device)
    return completed(first, comparison, _attempt(subgroups_of, dataset, settings, comparison))


def _attempt(part: Callable[..., Any], *arguments: Any) -> Any:
    """A part's result or its error, so that the other parts are not lost with it."""
    try:
        return part(*arguments)
    except Cancelled:
        raise
    except Exception as error:
        return error


def first_findings(dataset: Dataset, settings: AuditSettings, cautions: tuple[Caution, ...] = ()) -> Findings:
    """What counting alone shows. `cautions` are those from reading the table."""
    if dataset.questions:
        raise dataset.questions[0]
    levels: dict[str, Any] = {"within": settings.within, "period": settings.period}
    judged = dataset.truth is not None and dataset.has_favourable
    shares = shares_of(dataset, crosses(dataset, settings)) if dataset.spec.pool else None
    return Findings(
        Disparities(dataset, settings).all() + ([] if shares is None else ranking_findings(shares, dataset)),
        dataset.words,
        [*cautions, *dataset.cautions],
        impact=rates.impact_of(dataset, crossed=crosses(dataset, settings), **levels)
        if dataset.has_favourable
        else None,
        errors=rates.errors_of(dataset, crossed=settings.crossed, **levels) if judged else None,
        calibration=rates.calibration_curve(dataset) if judged and rates.is_score(dataset) else None,
        rankings=shares,
        groups=rates.overview_of(dataset),
        dataset=dataset,
        settings=settings,
    )


def completed(
    first: Findings, comparison: Comparison | BaseException, subgroups: Subgroups | BaseException | None
) -> Findings:
    """With the slower parts. One that failed is named among the cautions."""
    result, cautions = first, list(first.cautions)
    if isinstance(comparison, Comparison):
        cautions += comparison.cautions
        result = replace(result, comparison=comparison, found=_with_adjusted(first.found, comparison))
        result = replace(result, strata=_strata_behind(result.leading[0], comparison))
    if isinstance(subgroups, Subgroups):
        cautions += subgroups.cautions
        places = [facts.subgroup_finding(line) for _, line in subgroups.table.iterrows()]
        result = replace(result, subgroups=subgroups, found=result.found + places)
    parts = {"Alike people could not be compared.": comparison, "Subgroups could not be searched.": subgroups}
    failed = [
        Caution(f"{what} {describe(part)}", "failed") for what, part in parts.items() if isinstance(part, BaseException)
    ]
    return replace(result, cautions=list(dict.fromkeys(failed + cautions)))


def _strata_behind(lead: Finding, comparison: Comparison) -> pd.DataFrame | None:
    """The two groups inside the levels of the column that moves their gap most, if it moves it by half."""
    raw, adjusted = (lead.raw, lead) if lead.raw else (lead, lead.adjusted)
    if adjusted is None or not adjusted.parts or abs(adjusted.parts[0].gap) < abs(raw.estimate) / 2:
        return None
    dataset, (column,) = comparison.dataset, adjusted.parts[0].columns
    if column not in dataset.features or len(dataset.groups(column).cat.categories) > _MOST_STRATA:
        return None
    return rates.levels_of(dataset, lead.attribute, [lead.group, lead.reference], column)


def _with_adjusted(found: list[Finding], comparison: Comparison) -> list[Finding]:
    """Each raw gap with what remains of it, and each gap among alike people as a finding of its own."""
    within, contested = within_of(comparison.dataset, comparison.settings), comparison.contested
    lines = [facts.raw_finding(line, comparison.explained, contested, within) for _, line in comparison.gaps.iterrows()]
    remains = {_topic(raw): raw.adjusted for raw in lines}

    def with_remainder(one: Finding) -> Finding:
        if adjusted := remains.get(_topic(one)):
            # A gap within levels has had those columns' part taken out already.
            parts = tuple(part for part in adjusted.parts if part.columns != (CROSS.join(one.within),))
            return replace(one, adjusted=replace(adjusted, parts=parts).facing(one.group))
        return replace(one, reason=facts.NOT_ADJUSTED) if one.verdict == GAP else one

    gaps = [facts.adjusted_first(raw) for raw in lines if raw.adjusted and raw.adjusted.verdict == GAP]
    return [with_remainder(one) if one.kind == IMPACT else one for one in found] + gaps
