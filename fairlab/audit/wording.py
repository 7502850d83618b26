"""The audit's results in sentences. None of them calls anything fair: an absent finding is not an acquittal."""

from collections.abc import Mapping, Sequence

import pandas as pd

from fairlab.audit.comparable.balance import UNEVEN
from fairlab.data.groups import of_group
from fairlab.io.frames import counted
from fairlab.stats.estimates import LEVEL, MIN_ROWS

LIMITS = [
    "A gap is not proof of discrimination. Something that the deciders saw and the table lacks may explain it.",
    "No gap is not proof of equal treatment. The interval shows how large a gap could have gone unseen, and a mean "
    "can hide harm to some members of a group.",
    "The metric decides which differences count as legitimate. If a column that it accepts stands in for a protected "
    "attribute, or records earlier discrimination, bias that works through that column does not show.",
    "Only people in the table are compared. Those who never applied, or were turned away earlier, are not.",
    "The per-person gap ranks files for reading. It proves nothing about any one decision.",
    "Intervals and p-values treat rows as independent, and are corrected for the groups in one audit but not for "
    "other settings that were tried.",
]
EXACT_ONLY = (
    "Nearly everyone in the reference group has an exact double there, so only exact matches count as close. If the "
    "table holds the same people more than once, remove the repeats: they also make every interval too narrow."
)
MANY_UNMATCHED = 0.05
_MOST_LISTED = 3


def points(share: float) -> str:
    """A difference of shares in percentage points, with a true minus sign."""
    return f"{round(100 * share, 1) + 0:.1f}".replace("-", "−")


def named(attribute: str, group: str) -> str:
    """A group in a sentence: "sex = Female", or "age ≤ 25" for a bin."""
    return f"{attribute} {group}" if group.startswith(("≤ ", "> ")) else f"{attribute} = {group}"


def leading(gaps: pd.DataFrame) -> pd.Series:
    """The group to speak of first: the surest gap if any stands out from chance, else the surest raw gap."""
    estimated = gaps.dropna(subset="gap")
    if estimated.empty:
        return gaps.iloc[0]
    low, high = ("low", "high") if (estimated["p_value"] < LEVEL).any() else ("raw_low", "raw_high")
    return estimated.loc[pd.concat([estimated[low], -estimated[high]], axis=1).max(axis=1).idxmax()]


def finding(gaps: pd.DataFrame, outcome: str) -> str:
    """The result of `compare_cases` in one sentence."""
    if gaps.empty:
        return "Everyone is in the same group, so there is not enough data for a comparison."
    if gaps["gap"].isna().all():
        return (
            f"There is not enough data to compare: no group has {MIN_ROWS} people with a close match in a reference "
            f"group of at least {MIN_ROWS}."
        )
    lead = leading(gaps)
    who, whom = named(lead["attribute"], lead["group"]), named(lead["attribute"], lead["reference"])
    figure = f"{points(abs(lead['gap']))} percentage points {_side(lead['gap'])} for {who} than for {whom}"
    raw = f"before matching, {_sided(lead['raw_gap'])}"
    if _many_unmatched(lead):
        raw += f"; {lead['unmatched']:,} with no close match left out"
    untested = int(gaps["gap"].isna().sum())
    unknown = f"; there is not enough data for {counted(untested, 'other group')}" if untested else ""
    if lead["p_value"] < LEVEL:
        low, high = sorted([abs(lead["low"]), abs(lead["high"])])
        others = int((gaps["p_value"] < LEVEL).sum()) - 1
        also = f", and a gap also remains for {counted(others, 'other group')}" if others else ""
        return (
            f"Among comparable people, the rate of {outcome} is {figure} "
            f"(95% interval {points(low)} to {points(high)}; {raw}){also}{unknown}."
        )
    return (
        f"Among comparable people, no gap stands out from chance, which does not rule one out: the rate of {outcome} "
        f"is {figure} (95% interval {_sided(lead['high'])} to {_sided(lead['low'])}; {raw}){unknown}."
    )


def _side(gap: float) -> str:
    return "lower" if gap >= 0 else "higher"


def _sided(gap: float) -> str:
    return f"{points(abs(gap))} {_side(gap)}"


def _many_unmatched(gaps: pd.DataFrame | pd.Series) -> pd.Series | bool:
    return gaps["unmatched"] > MANY_UNMATCHED * (gaps["matched"] + gaps["unmatched"])


def _listed(parts: list[str]) -> str:
    more = [f"and more in {counted(len(parts) - _MOST_LISTED, 'other group')}"] * (len(parts) > _MOST_LISTED)
    return "; ".join(parts[:_MOST_LISTED] + more)


def unmatched_cautions(gaps: pd.DataFrame, traits: Mapping[tuple[str, str], str | None]) -> list[str]:
    """Who has no close match. `traits` gives, by attribute and group, what most of them have in common."""
    many = gaps[_many_unmatched(gaps) & gaps["raw_gap"].notna()].sort_values("unmatched", ascending=False)
    parts = []
    for row in many.itertuples():
        trait = traits.get((row.attribute, row.group))
        why = f" (most have {trait}, which is rare in the reference group)" if trait else ""
        parts.append(
            f"{row.unmatched:,} of {row.matched + row.unmatched:,} with {named(row.attribute, row.group)}{why}"
        )
    return [f"The gaps say nothing about people with no close match: {_listed(parts)}."] if parts else []


def balance_cautions(balance: pd.DataFrame, gaps: pd.DataFrame, protected: Sequence[str]) -> list[str]:
    """Where a reported gap rests on matches that are still unlike."""
    reported = balance.merge(gaps.dropna(subset="gap")[["attribute", "group"]])
    uneven = reported[reported["after"] > UNEVEN]
    cautions = []
    for is_protected, consequence in [
        (False, "Unless the metric discounts them on purpose, the gap relies on a model to make up for these."),
        (True, "A gap may belong to that attribute instead; cross the attributes to tell them apart."),
    ]:
        chosen = uneven[uneven["column"].isin(protected) == is_protected]
        places = [
            f"{', '.join(rows['column'])} for {named(attribute, group)}"
            for (attribute, group), rows in chosen.groupby(["attribute", "group"], sort=False)
        ]
        if places:
            cautions.append(f"Matched people still differ in {_listed(places)}. {consequence}")
    return cautions


def sensitivity_summary(table: pd.DataFrame, attribute: str, group: str) -> str:
    """Whether one group's result holds under every metric and k of a `sensitivity` table."""
    rows = of_group(table, attribute, group)
    known = rows.dropna(subset="gap")
    if known.empty:
        return f"For {named(attribute, group)} there is not enough data under any metric."
    clear = known[known["p_value"] < LEVEL]
    if clear.empty:
        verdict = "it stands out from chance under none"
    elif clear["gap"].min() < 0 < clear["gap"].max():
        verdict = "even its direction depends on the choice"
    elif len(clear) == len(rows):
        verdict = "it stands out from chance under all of them"
    else:
        verdict = f"it stands out from chance under {len(clear)} of them, so the finding depends on the choice"
    return (
        f"For {named(attribute, group)} the gap runs from {points(known['gap'].min())} to {points(known['gap'].max())} "
        f"percentage points over {len(rows)} choices of metric and k; {verdict}."
    )


def case_reason(case: pd.DataFrame) -> str:
    """Why one case of a review stands out."""
    person, apart = case.iloc[0], ", ".join(f"{distance:.2f}" for distance in case["distance"].iloc[1:])
    beside = f" Shown beside are the nearest in the reference group with the other outcome, at distances {apart}."
    return (
        f"Of the people nearest to this one, {person['reference_rate']:.0%} in the reference group had the "
        f"favourable outcome, and {person['own_rate']:.0%} in the person's own.{beside if apart else ''}"
    )
