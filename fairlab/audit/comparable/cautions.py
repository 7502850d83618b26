"""What about the matching itself could make its result mislead."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairlab._utils.frames import counted, name_some
from fairlab.audit.comparable.balance import UNEVEN
from fairlab.audit.comparable.outcomes import Outcome
from fairlab.audit.comparable.samples import Sample
from fairlab.audit.comparable.verdicts import GAP, Traits, disagrees, many_unmatched
from fairlab.audit.wording import figure, named, with_unit
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping

EXACT_ONLY = (
    "Nearly everyone in the reference group has an exact double there, so only exact matches count as close. If the "
    "table holds the same people more than once, remove the repeats or name the column that identifies them as the "
    "cluster: repeats also make every interval too narrow."
)
_MOST_GROUPS, _MOST_COLUMNS = 2, 3
# Standard errors of a standardised difference. Few of a table's levels pass this by chance.
_BEYOND_CHANCE = 3.5


def _listed(parts: list[str]) -> str:
    more = [f"and more in {counted(len(parts) - _MOST_GROUPS, 'other group')}"] * (len(parts) > _MOST_GROUPS)
    return "; ".join(parts[:_MOST_GROUPS] + more)


def capped(dataset: Dataset, outcome: Outcome) -> list[str]:
    """How many amounts were held at the cap."""
    if not dataset.spec.amount:
        return []
    people = int(dataset.design.people(len(dataset)) @ (np.abs(dataset.values) > outcome.cap))
    text = (
        f"Among comparable people, {counted(people, 'extreme amount')} of {dataset.spec.outcome!r} counted as "
        f"{figure(outcome.cap, amount=True)}, so that a few do not outweigh everyone else. Raw means take them in full."
    )
    return [text] if people else []


def sampled(samples: Sequence[Sample]) -> list[str]:
    """Which groups were compared through some of their rows."""
    parts = [part for sample in samples for part in _sampled(sample.grouping, sample.spans)]
    return [f"Matching used a random sample: {_listed(parts)}. Raw gaps use everyone."] if parts else []


def _sampled(grouping: Grouping, spans: dict[int, slice]) -> list[str]:
    return [
        f"{taken:,} of {size:,} rows with {named(grouping.attribute, grouping.groups[code])}"
        for code, size in enumerate(np.bincount(grouping.codes))
        if (taken := spans[code].stop - spans[code].start) < size
    ]


def unmatched(gaps: pd.DataFrame, traits: Traits) -> list[str]:
    """Who has no close match, and what most of them have in common. Known groups that lost most come first."""
    many = gaps[many_unmatched(gaps) & gaps["raw_gap"].notna()]
    parts = []
    for row in sorted(many.itertuples(), key=lambda row: (row.unknown, row.matched / row.unmatched)):
        own = traits.get((row.attribute, row.group))
        why = f" (most have {own[0].text}, which is rare in the reference group)" if own else ""
        number = f"{row.unmatched:,} of {row.matched + row.unmatched:,}" if row.matched else f"all {row.unmatched:,}"
        parts.append(f"{number} with {named(row.attribute, row.group)}{why}")
    return [f"The gaps say nothing about people with no close match: {_listed(parts)}."] if parts else []


def uneven(balance: pd.DataFrame, gaps: pd.DataFrame, protected: Sequence[str]) -> list[str]:
    """Where the gap of a known, mostly matched group rests on matches that are more unlike than chance makes them."""
    reported = gaps[gaps["gap"].notna() & ~gaps["unknown"] & (gaps["matched"] > gaps["unmatched"])]
    lines = balance.merge(reported[["attribute", "group", "matched", "verdict"]])
    unlike = lines[lines["after"] > np.maximum(UNEVEN, _BEYOND_CHANCE / np.sqrt(lines["matched"]))]
    unlike = unlike[~unlike["column"].isin(protected) | (unlike["verdict"] == GAP)]
    unlike = unlike.sort_values("after", ascending=False, kind="stable")
    cautions = []
    for is_protected, consequence in [
        (False, "Unless the metric discounts them on purpose, the gap relies on a model to make up for these."),
        (True, "A gap may belong to that attribute instead; cross the attributes to tell them apart."),
    ]:
        chosen = unlike[unlike["column"].isin(protected) == is_protected]
        places = [
            f"{name_some(rows['column'], _MOST_COLUMNS)} for {named(attribute, group)}"
            for (attribute, group), rows in chosen.groupby(["attribute", "group"], sort=False)
        ]
        if places:
            cautions.append(f"Matched people still differ in {_listed(places)}. {consequence}")
    return cautions


def disagreeing(gaps: pd.DataFrame) -> list[str]:
    """Where the two estimators of what remains are further apart than chance allows."""
    amount = "mean" in gaps
    parts = [
        f"{figure(row.gap, amount)} against {with_unit(row.remainder, amount)} for {named(row.attribute, row.group)}"
        for row in gaps[disagrees(gaps)].itertuples()
    ]
    text = (
        f"Matching and regression disagree on the gap that remains: {_listed(parts)}. The regression takes in people "
        "with no close match and accepts each column in full, as the metric may not, so the gap depends on who counts "
        "as comparable."
    )
    return [text] if parts else []
