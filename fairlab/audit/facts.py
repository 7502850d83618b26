"""What a finding holds: its kind, its groups, an estimate, a verdict and a reason. `wording` puts it into words."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from fairlab.audit.measures import MEAN, RATE
from fairlab.data.groups import of_group

# Kinds.
IMPACT, ERRORS, COMPARABLE, SUBGROUP, TEXT, RANKING = "impact", "errors", "comparable", "subgroup", "text", "ranking"
# Verdicts. "explained" is a raw gap that named columns account for.
GAP, EXPLAINED, NO_GAP, INCONCLUSIVE = "gap", "explained", "no gap", "inconclusive"
# Reasons for "inconclusive". SPOILED also marks a gap that a caution on the table puts in doubt.
FEW_PEOPLE, FEW_CLUSTERS, NO_OVERLAP, POOR_OVERLAP = "few people", "few clusters", "no overlap", "poor overlap"
WIDE, SPOILED, ONE_GROUP, ONE_OUTCOME = "wide", "table", "one group", "one outcome"
ONE_TERM, REFUSALS = "one term", "refusals"
# A ranking finding's reference: what the make-up of the pools would give.
CHANCE = "chance"
# A raw gap between two groups that were not compared among alike people, as neither is the reference.
NOT_ADJUSTED = "not adjusted"
# In `Comparison.explained`, the part of a gap that no single column has.
TOGETHER = "(together)"

ADJUSTED = "gap among comparable people"
# Columns are named if together they move a gap by a third, and each of them by a tenth.
_LARGE_PART, _NAMED_PART, _MOST_NAMED = 1 / 3, 0.1, 3


class Part(NamedTuple):
    """A gap that goes with some columns: the part that they account for, or what remains without them."""

    columns: tuple[str, ...]
    gap: float
    low: float
    high: float

    def __neg__(self) -> "Part":
        return Part(self.columns, -self.gap, -self.high, -self.low)


@dataclass(frozen=True)
class Finding:
    """One group against another by one measure. A positive `estimate` is to the disadvantage of `group`.

    Attributes
    ----------
    kind : str
        "impact", "errors", "comparable", "subgroup", "text" or "ranking".
    attribute, group, reference : str
        The protected column, and the two of its groups that are compared.
    estimate, low, high, p_value : float
        The gap with its 95% interval: a difference of shares, or if `amount` is true in the outcome's unit.
    verdict : str
        "gap", "explained", "no gap" or "inconclusive".
    reason : str
        Why it is inconclusive or in doubt: "few people", "few clusters", "no overlap", "poor overlap", "wide",
        "table" (a caution), "one group", "one outcome", "one term" or "refusals". `columns` are those to blame.
    measure : str
        What `value` and `reference_value` are, for the `rows` and `reference_rows` people of the two groups.
    unknown : bool
        Whether one of the two holds people whose group is not known.
    within : tuple of str
        The columns inside whose levels the two were compared.
    where : str
        A subgroup's conditions.
    usual : float
        The gap to expect anyway: in a subgroup the group's overall one, and for a crossing the sum of its attributes'.
    bound : float
        For an attribute without a gap, the largest that the data allow between any two of its groups.
    raw, adjusted, stratified : Finding or None
        The same two groups as they stand, among alike people, and within levels.
    parts, without : tuple
        The `columns`, `gap`, `low` and `high` of each column that accounts for much of the raw gap, and of the gap that
        remains without the contested columns.
    robustness, benchmark, times
        The robustness value. To erase the gap, a missing column must be `times` as strong as the column `benchmark`.
    documents, terms, more
        For texts: how many documents, how many terms for each of the two groups, and which it helps most to add.

    Examples
    --------
    >>> import fairlab
    >>> first = fairlab.findings(*fairlab.load_example("german")).leading[0]
    >>> first.kind, first.group, first.verdict, round(first.estimate, 3)
    ('impact', '≤ 25', 'gap', 0.149)
    """

    kind: str
    attribute: str
    group: str
    reference: str
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan
    verdict: str = GAP
    reason: str = ""
    measure: str = RATE
    rows: int = 0
    reference_rows: int = 0
    value: float = math.nan
    reference_value: float = math.nan
    amount: bool = False
    unknown: bool = False
    columns: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    where: str = ""
    usual: float = 0.0
    bound: float = math.nan
    raw: "Finding | None" = None
    adjusted: "Finding | None" = None
    stratified: "Finding | None" = None
    parts: tuple[Part, ...] = ()
    without: tuple[Part, ...] = ()
    robustness: float = math.nan
    benchmark: str = ""
    times: float = math.nan
    documents: int = 0
    terms: tuple[int, ...] = ()
    more: str = ""

    def facing(self, group: str) -> Self:
        """The same facts, with `group`, which is one of the two, as the one that a positive gap is against."""
        if group == self.group:
            return self
        return replace(
            self,
            group=self.reference,
            reference=self.group,
            estimate=-self.estimate,
            low=-self.high,
            high=-self.low,
            rows=self.reference_rows,
            reference_rows=self.rows,
            value=self.reference_value,
            reference_value=self.value,
            terms=self.terms[::-1],
            raw=self.raw and self.raw.facing(group),
            adjusted=self.adjusted and self.adjusted.facing(group),
            stratified=self.stratified and self.stratified.facing(group),
            parts=tuple(-part for part in self.parts),
            without=tuple(-part for part in self.without),
        )

    @property
    def behind(self) -> str:
        """The one of the two groups that the estimate is against."""
        return self.reference if self.estimate < 0 else self.group

    def to_dict(self) -> dict[str, Any]:
        """Every fact in types that JSON can hold, with None for a figure that is not known."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}


def _plain(value: Any) -> Any:
    if isinstance(value, Finding):
        return value.to_dict()
    if isinstance(value, Part):
        return {name: _plain(item) for name, item in value._asdict().items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def verdict_of(low: float, high: float, margin: float) -> str:
    """A gap if the interval leaves out 0, none if it stays within `margin` of it, and otherwise inconclusive."""
    if low > 0 or high < 0:
        return GAP
    return NO_GAP if max(high, -low) <= margin else INCONCLUSIVE


def adjusted_finding(
    line: pd.Series, explained: pd.DataFrame, contested: pd.DataFrame | None = None, within: tuple[str, ...] = ()
) -> Finding:
    """A row of `Comparison.gaps` as the gap among alike people."""
    amount, key = "mean" in line, (line["attribute"], line["group"])
    return Finding(
        COMPARABLE,
        *key,
        line["reference"],
        **_estimate(line),
        verdict=line["verdict"],
        reason=line["reason"],
        measure=ADJUSTED,
        rows=int(line["rows"]),
        reference_rows=int(line["reference_rows"]),
        value=float(line["alike"]),
        reference_value=float(line["reference_alike"]),
        amount=amount,
        unknown=bool(line["unknown"]),
        columns=tuple(line["apart_by"]),
        within=within,
        parts=absorbing(line, explained),
        without=() if contested is None else _parts(of_group(contested, *key)),
        robustness=float(line["robustness"]),
        benchmark=line["benchmark"],
        times=float(line["times"]),
    )


def raw_finding(
    line: pd.Series, explained: pd.DataFrame, contested: pd.DataFrame | None = None, within: tuple[str, ...] = ()
) -> Finding:
    """A row of `Comparison.gaps` as the raw gap, with what remains of it as `adjusted`."""
    adjusted = adjusted_finding(line, explained, contested, within)
    gap, low, high = (float(line[name]) for name in ("raw_gap", "raw_low", "raw_high"))
    return Finding(
        IMPACT,
        adjusted.attribute,
        adjusted.group,
        adjusted.reference,
        gap,
        low,
        high,
        verdict=verdict_of(low, high, 0),
        reason=FEW_PEOPLE if math.isnan(gap) else "",
        measure=MEAN if adjusted.amount else RATE,
        rows=adjusted.rows,
        reference_rows=adjusted.reference_rows,
        value=line["mean" if adjusted.amount else "rate"],
        reference_value=line["reference_mean" if adjusted.amount else "reference_rate"],
        amount=adjusted.amount,
        unknown=adjusted.unknown,
        adjusted=adjusted,
    )


def adjusted_first(raw: Finding) -> Finding:
    """The gap among alike people, facing the group that it is against, with the raw gap beside it."""
    assert raw.adjusted is not None
    return replace(raw.adjusted, raw=replace(raw, adjusted=None)).facing(raw.adjusted.behind)


def finding_of(
    line: pd.Series, explained: pd.DataFrame, contested: pd.DataFrame | None = None, within: tuple[str, ...] = ()
) -> Finding:
    """A row of `Comparison.gaps` as it is told: the raw gap first, unless that hides a gap among alike people."""
    raw = raw_finding(line, explained, contested, within)
    hidden = line["verdict"] == GAP and not (raw.verdict == GAP and line["gap"] * raw.estimate > 0)
    return adjusted_first(raw) if hidden else raw.facing(raw.behind)


def subgroup_finding(line: pd.Series) -> Finding:
    """A row of `Subgroups.table`."""
    return Finding(
        SUBGROUP,
        line["attribute"],
        line["group"],
        line["reference"],
        **_estimate(line),
        measure=line["measure"],
        rows=int(line["rows"]),
        reference_rows=int(line["reference_rows"]),
        value=line["value"],
        reference_value=line["reference_value"],
        amount=line["measure"] == MEAN,
        where=line["subgroup"],
        usual=line["usual_gap"],
    )


def absorbing(line: pd.Series, explained: pd.DataFrame) -> tuple[Part, ...]:
    """The largest parts of a group's raw gap, if columns make much of a gap vanish, or appear."""
    moved, size = line["raw_gap"] - line["gap"], max(abs(line["raw_gap"]), abs(line["gap"]))
    matters = line["raw_low"] * line["raw_high"] > 0 or line["verdict"] == GAP
    if not (line["verdict"] == EXPLAINED or (matters and abs(moved) >= _LARGE_PART * size)):
        return ()
    own = of_group(explained, line["attribute"], line["group"])
    own = own[(own["column"] != TOGETHER) & (own["gap"] * moved > 0)]
    parts = list(_parts(own.assign(columns=[(name,) for name in own["column"]])))
    parts = sorted(parts, key=lambda part: -abs(part.gap))[:_MOST_NAMED]
    return (*parts[:1], *(part for part in parts[1:] if abs(part.gap) >= _NAMED_PART * size))


def _estimate(line: pd.Series) -> dict[str, Any]:
    return {"estimate": float(line["gap"]), **{name: float(line[name]) for name in ("low", "high", "p_value")}}


def _parts(table: pd.DataFrame) -> tuple[Part, ...]:
    return tuple(Part(*line) for line in table[list(Part._fields)].itertuples(index=False))
