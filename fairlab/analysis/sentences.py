"""Findings in words. Each names the group that is behind, and none calls anything fair."""

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import counted, name_some
from fairlab.audit.comparable.comparison import Comparison
from fairlab.audit.comparable.verdicts import NO_GAP
from fairlab.audit.disparities import WITHIN, Disparity, pooled
from fairlab.audit.errors import CALIBRATION
from fairlab.audit.impact import FOUR_FIFTHS
from fairlab.audit.measures import FALSE_NEGATIVES, FALSE_POSITIVES, MEAN, MEDIAN, RATE
from fairlab.audit.settings import AuditSettings
from fairlab.audit.wording import figure, named, named_second, with_unit
from fairlab.data.dataset import Dataset
from fairlab.data.groups import CROSS, groupings
from fairlab.data.outcomes import TIE_NOTE
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

# An interval inside this many points, or per cent of an amount, is narrow enough to say that no gap shows.
NARROW = 0.1
# Under this many people, a rate comes with its counts.
_FEW = 100
NO_GAP_SHOWS = "No gap shows among comparable people either, which is not proof of equal treatment."


def headline(one: Disparity, dataset: Dataset, settings: AuditSettings) -> str:
    """Two figures, and whose they are."""
    amount = dataset.spec.amount and one.measure in (MEAN, MEDIAN, WITHIN)
    own, theirs = (level(value, amount) for value in (one.value, one.reference_value))
    if one.measure == RATE and dataset.design.weights is None and min(one.rows, one.reference_rows) < _FEW:
        own = f"{round(one.value * one.rows):,} of {one.rows:,} ({own})"
        theirs = f"{round(one.reference_value * one.reference_rows):,} of {one.reference_rows:,} ({theirs})"
    outcome, truth = dataset.outcome_text.removesuffix(TIE_NOTE), dataset.truth_text
    fared = (
        f"the {MEDIAN if one.measure == MEDIAN else MEAN} {dataset.spec.outcome} is {own}"
        if amount
        else f"{own} have {outcome}"
    )
    what = {
        WITHIN: f"over the same mix of {CROSS.join(several(settings.within))}, {fared}",
        FALSE_NEGATIVES: f"{own} of those with {truth} were wrongly denied",
        FALSE_POSITIVES: f"{own} of those without {truth} got the benefit of the doubt",
        CALIBRATION: f"the score underrates them, since at equal scores {own} have {truth}",
    }.get(one.measure, fared)
    who, whom = named(one.attribute, one.group), named_second(one.attribute, one.reference)
    return f"{who}: {what}, against {theirs} for {whom}."


def detail(one: Disparity, dataset: Dataset, settings: AuditSettings) -> str:
    """The gap with its interval and its people, the ratio, and what is left of it within levels."""
    amount = dataset.spec.amount and one.measure in (MEAN, MEDIAN, WITHIN)
    parts = [
        f"The gap is {interval(one.estimate, one.low, one.high, amount)}, from {one.rows:,} and "
        f"{one.reference_rows:,} people."
    ]
    ratio = one.value / one.reference_value if one.reference_value > 0 else None
    if ratio is not None and amount:
        parts.append(f"That is {abs(1 - ratio):.1%} {'less' if ratio < 1 else 'more'}.")
    elif ratio is not None and one.measure == FALSE_NEGATIVES:
        parts.append(f"That is {ratio:.1f} times as often.")
    elif ratio is not None and one.measure == RATE and round(ratio, 12) < FOUR_FIFTHS:
        parts.append(f"The ratio, {min(ratio, 0.79):.2f}, is under the four-fifths rule of thumb.")
    if settings.within and one.measure in (RATE, MEAN, MEDIAN):
        return f"{' '.join(parts)}\n{_within(one, dataset, settings, amount)}"
    return " ".join(parts)


def _within(one: Disparity, dataset: Dataset, settings: AuditSettings, amount: bool) -> str:
    splits = groupings(dataset, one.attribute not in dataset.spec.protected)
    split = next(split for split in splits if split.attribute == one.attribute)
    gaps = pooled(dataset, settings, split, [split.groups.index(name) for name in (one.reference, one.group)]).gaps(0)
    within = CROSS.join(several(settings.within))
    if pd.isna(gaps.low[1]):
        return f"There is {NOT_ENOUGH} to compare the two within {within}."
    turned = f", so there it is {one.reference} that is behind" if gaps.high[1] < 0 else ""
    return f"Within {within} it is {interval(gaps.value[1], gaps.low[1], gaps.high[1], amount)}{turned}."


def level(value: float, amount: bool) -> str:
    """A rate or an amount."""
    return figure(value, True) if amount else f"{value:.1%}"


def interval(gap: float, low: float, high: float, amount: bool) -> str:
    return f"{with_unit(gap, amount)} (95% interval {figure(low, amount)} to {figure(high, amount)})"


def subgroup_detail(line: pd.Series, amount: bool) -> str:
    """The interval, the gap to compare it with, and the plain figures."""
    return (
        f"The 95% interval is {figure(line['low'], amount)} to {figure(line['high'], amount)}, where the group's "
        f"overall gap would give {figure(line['usual_gap'], amount)}. The {line['measure']} there is "
        f"{level(line['value'], amount)} for {line['rows']:,} people, against {level(line['reference_value'], amount)} "
        f"for {line['reference']}."
    )


def no_finding(attribute: str, rates: pd.DataFrame, dataset: Dataset, comparison: Comparison | None) -> str:
    """Why an attribute has no finding: no gap shows, or no conclusion is possible."""
    lines = rates[(rates["attribute"] == attribute) & (rates["rows"] > 0) & ~rates["unknown"]]
    start, amount = f"No conclusion is possible by {attribute}", dataset.spec.amount
    if len(lines) < 2:
        return f"{start}: there is {NOT_ENOUGH}, with only one known group. Choose another attribute, or other bins."
    if dataset.values.min() == dataset.values.max():
        return f"{start}: everyone has the same outcome. Check what counts as favourable."
    others = lines[(lines["group"] != lines["reference"]) & (lines["rows"] >= MIN_ROWS)]
    reach = others[["gap_low", "gap_high"]].abs().max(axis="columns")
    small = lines[lines["rows"] < MIN_ROWS]
    if reach.isna().all() or len(lines) - len(small) < 2:
        return (
            f"{start}: there is {NOT_ENOUGH}, as it takes two groups of {MIN_ROWS} people. Add rows, or merge groups."
        )
    if spoiling := [caution for caution in dataset.rate_cautions if caution.spoils]:
        return f"{start} until this is settled. {spoiling[0]}"
    reference = lines[lines["group"] == lines["reference"]]
    size, unmatched = with_unit(reach.max(), amount), _unmatched(attribute, comparison)
    doubtful = others[reach > NARROW * (lines["value"].abs().max() if amount else 1)]
    if len(doubtful):
        # The group most likely to be behind says more than the smallest does.
        widest = doubtful.loc[doubtful["gap_low"].idxmax()]
        figures = " and ".join(
            f"{line.group} ({level(line.value, amount)}, {line.rows:,} people)"
            for line in pd.concat([doubtful.loc[[widest.name]], reference]).itertuples()
        )
        # A plain interval that leaves out 0 stands in the table of rates, and would seem to say otherwise.
        alone = ((others["gap_low"] > 0) | (others["gap_high"] < 0)).any()
        among = " among so many comparisons" if alone else ""
        remedy = "Add rows, or merge groups." if len(lines) > 2 else "It takes more rows to tell."
        return (
            f"{start}: no gap stands out from chance{among}, but the one between {figures} could be as large as "
            f"{with_unit(reach[widest.name], amount)}. {unmatched or remedy}"
        )
    rest = f" There is {NOT_ENOUGH} for {counted(len(small), 'small group')}." if len(small) else ""
    raw = f"By {attribute}, the raw {'means' if amount else 'rates'} differ by at most {size} (95% interval).{rest}"
    return f"{raw} {unmatched or _among_comparable(attribute, list(others['group']), comparison)}"


def _unmatched(attribute: str, comparison: Comparison | None) -> str:
    """The known groups that were large enough to compare and still could not be."""
    if comparison is None:
        return ""
    gaps = comparison.gaps[(comparison.gaps["attribute"] == attribute) & ~comparison.gaps["unknown"]]
    lost = gaps[gaps["raw_gap"].notna() & (gaps["matched"] < gaps["unmatched"])].sort_values("rows", ascending=False)
    if lost.empty:
        return ""
    counts = name_some(
        (f"{line.matched:,} of {line.matched + line.unmatched:,} {line.group}" for line in lost.itertuples()), 4
    )
    return f"Too few had a close match to compare like with like: {counts}. The cautions say why."


def _among_comparable(attribute: str, groups: list[str], comparison: Comparison | None) -> str:
    if comparison is None:
        return "That says nothing yet about comparable people."
    gaps = comparison.gaps[(comparison.gaps["attribute"] == attribute) & comparison.gaps["group"].isin(groups)]
    undecided = gaps[gaps["verdict"] != NO_GAP]
    if len(undecided):
        return comparison.statement(attribute, undecided.loc[undecided["rows"].idxmax(), "group"]).comparable
    return NO_GAP_SHOWS
