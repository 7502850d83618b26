"""The audit's results in sentences. None of them calls anything fair: an absent finding is not an acquittal."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab.data.groups import CROSS, of_group
from fairlab.stats.estimates import LEVEL

LIMITS = [
    "A gap is not proof of discrimination. Something that the deciders saw and the table lacks may explain it.",
    "No gap is not proof of equal treatment. The interval shows how large a gap could have gone unseen, and a mean "
    "can hide harm to some members of a group.",
    "The metric decides which differences count as legitimate. If a column that it accepts stands in for a protected "
    "attribute, or records earlier discrimination, bias that works through that column does not show.",
    "Only people in the table are compared. Those who never applied, or were turned away earlier, are not.",
    "The per-person gap ranks files for reading. It proves nothing about any one decision.",
    "Intervals and p-values treat people as independent unless a cluster column is named. They are corrected for the "
    "groups in one audit, but not for other settings that were tried.",
]


class Statement(NamedTuple):
    """One group's result in short sentences. `str` joins them.

    Attributes
    ----------
    raw : str
        How the group and its reference fared, before any matching.
    comparable : str
        What remains among comparable people and who is the worse off, or why no conclusion is possible.
    explained : str
        The columns that account for much of the difference between the two, or "" if none does.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.compare_cases(*fairlab.load_example("german")).statement().raw
    'age ≤ 25: 57.9% have credit = good, against 72.8% for age > 25.'
    """

    raw: str
    comparable: str
    explained: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def points(share: float) -> str:
    """A difference of shares in percentage points, with a true minus sign."""
    return f"{round(100 * share, 1) + 0:.1f}".replace("-", "−")


def named(attribute: str, group: str) -> str:
    """A group in a sentence: "sex = Female", "age ≤ 25" for a bin, or "sex = Female × age ≤ 25" for a crossing."""
    attributes, groups = attribute.split(CROSS), group.split(CROSS)
    if len(attributes) == len(groups) > 1:
        return CROSS.join(map(named, attributes, groups))
    return f"{attribute} {group}" if group.startswith(("≤ ", "> ")) else f"{attribute} = {group}"


def named_second(attribute: str, group: str) -> str:
    """The second group of a sentence, which needs its attribute again only if it is a range or a bare code."""
    clear = all(part[:1].isalpha() and part not in ("True", "False") for part in group.split(CROSS))
    return group if clear else named(attribute, group)


def figure(value: float, amount: bool) -> str:
    """A gap in points, or in an amount's own unit with at least three digits."""
    if not amount:
        return points(value)
    decimals = max(2 - int(np.floor(np.log10(abs(value)))), 0) if np.isfinite(value) and value else 0
    return f"{round(value, min(decimals, 8)) + 0:,.{min(decimals, 8)}f}".replace("-", "−")


def with_unit(value: float, amount: bool) -> str:
    """`figure`, followed by "points" where it is in points."""
    return figure(value, amount) + " points" * (not amount)


def leading(gaps: pd.DataFrame) -> pd.Series:
    """The group to speak of first: that whose raw gap and remaining gap, counted twice, are surely largest.

    People of unknown group lead only where there are no others.
    """
    raw, remaining = (np.fmax(gaps[f"{kind}low"], -gaps[f"{kind}high"]) for kind in ("raw_", ""))
    sure = raw.clip(lower=0).fillna(0) + 2 * remaining.clip(lower=0).fillna(0)
    keys = [raw.fillna(-np.inf), gaps["gap"].notna(), sure, ~gaps["unknown"] & raw.notna()]
    return gaps.iloc[np.lexsort([-np.arange(len(gaps)), *keys])[-1]]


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
    amount = "relative" in table
    return (
        f"For {named(attribute, group)} the gap runs from {figure(known['gap'].min(), amount)} to "
        f"{with_unit(known['gap'].max(), amount)} over {len(rows)} choices of metric and k; {verdict}."
    )


def case_reason(case: pd.DataFrame) -> str:
    """Why one case of a review stands out."""
    person, apart = case.iloc[0], ", ".join(f"{distance:.2f}" for distance in case["distance"].iloc[1:])
    if "reference_mean" in case:
        theirs, own = (figure(person[name], amount=True) for name in ("reference_mean", "own_mean"))
        return (
            f"Someone like this person has about {theirs} in the reference group, and {own} in the person's own: the "
            f"mean of the nearest, corrected for how they differ. Beside them are the nearest in the reference group, "
            f"at distances {apart}."
        )
    beside = f" Shown beside are the nearest in the reference group with the other outcome, at distances {apart}."
    return (
        f"Of the people nearest to this one, {person['reference_rate']:.0%} in the reference group had the "
        f"favourable outcome, and {person['own_rate']:.0%} in the person's own.{beside if apart else ''}"
    )
