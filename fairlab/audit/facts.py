"""What a finding holds: its kind, its groups, an estimate, a verdict and a reason. `wording` puts it into words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from fairlab.audit.measures import RATE, Measured

# Kinds.
IMPACT, ERRORS, COMPARABLE, SUBGROUP, TEXT, RANKING = "impact", "errors", "comparable", "subgroup", "text", "ranking"
# Verdicts. "explained" is a raw gap that named columns account for.
GAP, EXPLAINED, NO_GAP, INCONCLUSIVE = "gap", "explained", "no gap", "inconclusive"
# Reasons for "inconclusive". SPOILED also marks a gap that a caution on the table puts in doubt.
FEW_PEOPLE, FEW_CLUSTERS, NO_OVERLAP, POOR_OVERLAP = "few people", "few clusters", "no overlap", "poor overlap"
WIDE, SPOILED, ONE_GROUP, ONE_OUTCOME = "wide", "table", "one group", "one outcome"
ONE_TERM, REFUSALS = "one term", "refusals"
# A raw gap between two groups that were not compared among alike people, as neither is the reference.
NOT_ADJUSTED = "not adjusted"
# A ranking finding's reference, a comparable finding's measure, and the part of a gap that no single column has.
CHANCE, ADJUSTED, TOGETHER = "chance", "gap among comparable people", "(together)"
# With fewer clusters than this, it is their number that keeps an interval wide.
LEAST_CLUSTERS = 10


class Part(NamedTuple):
    """A gap that goes with some columns: the part that they account for, or what remains without them."""

    columns: tuple[str, ...]
    gap: float
    low: float
    high: float

    def __neg__(self) -> "Part":
        return Part(self.columns, -self.gap, -self.high, -self.low)


class Strength(NamedTuple):
    """A known column as a benchmark for a missing one. `Comparison.strengths` describes the fields."""

    column: str
    outcome_share: float
    group_share: float
    times: float
    gap_left: float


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
    in_full : Part or None
        Under a metric that discounts or moves columns: the gap that remains when each is taken as it is.
    robustness, benchmark, times
        The robustness value. To erase the gap, a missing column must be `times` as strong as the column `benchmark`.
    unmatched, p_uncorrected, explained, strengths
        Among alike people: these two groups' part of `Comparison.gaps`, `.explained` and `.strengths`.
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
    in_full: Part | None = None
    robustness: float = math.nan
    benchmark: str = ""
    times: float = math.nan
    documents: int = 0
    terms: tuple[int, ...] = ()
    more: str = ""
    unmatched: int = 0
    p_uncorrected: float = math.nan
    explained: tuple[Part, ...] = field(default=(), repr=False)
    strengths: tuple[Strength, ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, kind: str, measured: Measured, group: int, other: int, **more: Any) -> Self:
        """One of the measured groups against another."""
        split, figures, gaps = measured.grouping, measured.figures, measured.gaps(other)
        names = split.attribute, split.groups[group], split.groups[other]
        estimate, low, high = (float(part[group]) for part in (gaps.value, gaps.low, gaps.high))
        more |= {"rows": int(figures.rows[group]), "reference_rows": int(figures.rows[other])}
        more |= {"value": float(figures.value[group]), "reference_value": float(figures.value[other])}
        more |= {"measure": measured.measure, "unknown": bool(split.unknown[group])}
        return cls(kind, *names, estimate, low, high, verdict=GAP if low > 0 or high < 0 else INCONCLUSIVE, **more)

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
            in_full=self.in_full and -self.in_full,
            explained=tuple(-part for part in self.explained),
        )

    @property
    def behind(self) -> str:
        """The one of the two groups that the estimate is against."""
        return self.reference if self.estimate < 0 else self.group

    @property
    def alike(self) -> "Finding":
        """The gap among alike people if that is known, and else this finding itself."""
        return self.adjusted or self

    @property
    def pair(self) -> tuple[str, frozenset[str]]:
        """The attribute and the two groups, whichever way they face."""
        return self.attribute, frozenset([self.group, self.reference])

    def adjusted_first(self) -> "Finding":
        """A raw gap's `adjusted` one, facing the group that it is against, with the raw gap beside it."""
        return replace(self.alike, raw=replace(self, adjusted=None)).facing(self.alike.behind)

    def as_told(self) -> "Finding":
        """A raw gap facing the group that it is against, unless it hides a gap among alike people."""
        hidden = self.alike.verdict == GAP and not (self.verdict == GAP and self.alike.estimate * self.estimate > 0)
        return self.adjusted_first() if hidden else self.facing(self.behind)

    def to_dict(self) -> dict[str, Any]:
        """The facts in types that JSON can hold, with None for a figure that is not known."""
        return {one.name: _plain(getattr(self, one.name)) for one in fields(self) if one.repr}


def _plain(value: Any) -> Any:
    if isinstance(value, Finding):
        return value.to_dict()
    if isinstance(value, Part):
        return {name: _plain(item) for name, item in value._asdict().items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_table(found: Iterable[Any], *names: str, **renamed: str) -> pd.DataFrame:
    """A row a finding, with a column for each of these fields. A keyword gives a field another heading."""
    columns = dict(zip(names, names, strict=True)) | renamed
    found = [*found, Finding("", "", "", "")]  # The blank one gives the columns their types even if it is alone.
    return pd.DataFrame({name: [getattr(one, fact) for one in found] for name, fact in columns.items()})[:-1]
