"""Whether a gap remains, none does or nothing can be said; and each group's result in words."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fairlab._utils.frames import counted, name_some
from fairlab.audit.comparable.balance import Trait
from fairlab.audit.comparable.decomposition import REMAINDER
from fairlab.audit.wording import Statement, figure, leading, named, named_second, points, with_unit
from fairlab.data.groups import of_group
from fairlab.results import Caution
from fairlab.stats.estimates import LEVEL, MIN_ROWS

Traits = Mapping[tuple[str, str], list[Trait]]

GAP, NO_GAP, INCONCLUSIVE = "gap", "no gap", "inconclusive"
MANY_UNMATCHED = 0.05
_MOST_OF_A_GROUP = 0.8
# "No gap" must rule out five points, or five per cent of an amount. Where one outcome is rare, five points are much,
# and it must rule out a quarter of that outcome's rate.
_MARGIN, _MARGIN_OF_RARE = 0.05, 0.25
# Columns are named if together they move a gap by a third, and each of them by a tenth.
_LARGE_PART, _NAMED_PART, _MOST_NAMED = 1 / 3, 0.1, 3
_UNCONFIRMED = "A regression that accepts each column in full does not confirm this gap."


def many_unmatched(gaps: pd.DataFrame | pd.Series) -> pd.Series:
    return gaps["unmatched"] > MANY_UNMATCHED * (gaps["matched"] + gaps["unmatched"])


def _joined(names: list[str]) -> str:
    if 1 < len(names) <= _MOST_NAMED:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return name_some(names, _MOST_NAMED)


def _margin(gaps: pd.DataFrame) -> pd.Series:
    """The largest gap that still counts as none."""
    if "mean" in gaps:
        return _MARGIN * np.minimum(gaps["mean"].abs(), gaps["reference_mean"].abs())
    return np.minimum(_MARGIN_OF_RARE * np.minimum(gaps["reference_rate"], 1 - gaps["reference_rate"]), _MARGIN)


def disagrees(gaps: pd.DataFrame) -> pd.Series:
    """Where the matched gap and the remainder differ by more than their intervals allow, and by enough to matter."""
    chance = np.hypot(gaps["high"] - gaps["low"], gaps["remainder_high"] - gaps["remainder_low"]) / 2
    return (gaps["gap"] - gaps["remainder"]).abs() > np.maximum(chance, _margin(gaps) / 2)


def judged(gaps: pd.DataFrame, traits: Traits, cautions: Sequence[str], in_full: bool) -> pd.DataFrame:
    """With the `verdict`, and the `reason` why it is inconclusive or why a gap is in doubt.

    `in_full` says that the metric accepts each of its columns in full, as the regression behind the remainder does.
    """
    spoiling = [caution for caution in cautions if isinstance(caution, Caution) and caution.spoils]
    verdicts, reasons = [], []
    for (_, row), margin, disputed in zip(gaps.iterrows(), _margin(gaps), disagrees(gaps), strict=True):
        own = traits.get((row["attribute"], row["group"]), [])
        stands_out = row["p_value"] < LEVEL
        contradicted = stands_out and disputed and min(row["gap"] * row[end] for end in REMAINDER) <= 0
        # Where the groups overlap poorly, the outcome model reaches beyond its data and can be too sure of itself.
        shaky = spoiling or (in_full and many_unmatched(row))
        if stands_out and not (contradicted and shaky):
            verdict, reason = GAP, _UNCONFIRMED if contradicted else _spoiled(spoiling, "may have changed this gap")
        else:
            reason = _too_few(row, own) or _spoiled(spoiling, "may hide or fake a gap")
            reason = reason or (_overreaching(row) if contradicted else _unsure(row, margin, disputed))
            verdict = INCONCLUSIVE if reason else NO_GAP
        verdicts.append(verdict)
        reasons.append(reason)
    return gaps.assign(verdict=pd.Series(verdicts, dtype="str"), reason=pd.Series(reasons, dtype="str"))


def _too_few(row: pd.Series, traits: list[Trait]) -> str:
    people = row["matched"] + row["unmatched"]
    if np.isnan(row["raw_gap"]):
        whose = f"{row['rows']:,}" if row["rows"] < MIN_ROWS else f"the reference group under {MIN_ROWS}"
        fix = "Add rows or merge groups" if row["rows"] < MIN_ROWS else "Choose a larger reference group"
        return f"There is not enough data, with {whose} {'person' if whose == '1' else 'people'}. {fix}."
    if row["matched"] < max(_MOST_OF_A_GROUP * people, MIN_ROWS):
        few = f"Only {row['matched']:,}" if row["matched"] else "None"
        start = f"{few} of {people:,} had a close match{', which is not enough data' * (row['matched'] < MIN_ROWS)}"
        if not traits:
            return f"{start}. Compare on fewer columns, or add rows."
        columns = _joined([repr(trait.column) for trait in traits])
        return (
            f"{start}: most of the others have {traits[0].text}, which is rare in the reference group. Leave out "
            f"{columns}, unless {'they are legitimate grounds' if traits[1:] else 'it is a legitimate ground'}."
        )
    if np.isnan(row["gap"]):
        return "There is not enough data, with a whole group in a single cluster. Choose a finer cluster column."
    return ""


def _spoiled(cautions: list[Caution], harm: str) -> str:
    if not cautions:
        return ""
    columns = list(dict.fromkeys(repr(column) for caution in cautions for column in caution.columns))
    them = "them" if columns[1:] else "it"
    removable = all(caution.of_features for caution in cautions)
    fix = f"Leave {them} out or correct {them}" if removable else "Follow their advice"
    return f"As the cautions say, {_joined(columns) if columns else 'the table'} {harm}. {fix}, and compare again."


def _overreaching(row: pd.Series) -> str:
    return (
        f"Matching finds {with_unit(abs(row['gap']), 'mean' in row)}, but a regression does not confirm it, and the "
        f"groups overlap poorly: {row['unmatched']:,} had no close match. Choose a reference group that is more alike."
    )


def _unsure(row: pd.Series, margin: float, disputed: bool) -> str:
    amount = "mean" in row
    if not max(row["high"], -row["low"]) <= margin:
        low, high = with_unit(-row["low"], amount), with_unit(row["high"], amount)
        return f"The former may fare anything from {low} better to {high} worse. Add rows, or compare on fewer columns."
    if disputed and row["remainder_low"] * row["remainder_high"] > 0:
        return (
            f"Matching finds no gap, but a regression leaves {with_unit(abs(row['remainder']), amount)}. "
            "Try other metrics in the sensitivity."
        )
    return ""


def absorbing(row: pd.Series, explained: pd.DataFrame) -> pd.DataFrame:
    """The largest of a group's parts, if its columns make much of a gap vanish, or appear."""
    parts, moved = of_group(explained, row["attribute"], row["group"]), row["raw_gap"] - row["remainder"]
    size = max(abs(row["raw_gap"]), abs(row["remainder"]))
    matters = row["raw_low"] * row["raw_high"] > 0 or row["verdict"] == GAP
    if not (matters and abs(moved) >= _LARGE_PART * size):
        return parts.head(0)
    parts = parts[parts["gap"] * moved > 0].head(_MOST_NAMED)
    return parts.head(max(int((parts["gap"].abs() >= _NAMED_PART * size).sum()), 1))


def statement(row: pd.Series, explained: pd.DataFrame, outcome: str) -> Statement:
    """One row of the gaps in words."""
    return Statement(_raw(row, outcome), _comparable(row), _explained(row, absorbing(row, explained)))


def _raw(row: pd.Series, outcome: str) -> str:
    who, whom = named(row["attribute"], row["group"]), named_second(row["attribute"], row["reference"])
    if np.isnan(row["raw_gap"]):
        return ""
    if "mean" in row:
        own, theirs = figure(row["mean"], amount=True), figure(row["reference_mean"], amount=True)
        return f"{who}: the mean {outcome} is {own}, against {theirs} for {whom}."
    return f"{who}: {points(row['rate'])}% have {outcome}, against {points(row['reference_rate'])}% for {whom}."


def _comparable(row: pd.Series) -> str:
    amount, attribute = "mean" in row, row["attribute"]
    both = f"between {named(attribute, row['group'])} and {named_second(attribute, row['reference'])}"
    if row["verdict"] == INCONCLUSIVE:
        return f"Among comparable people, no conclusion is possible about a gap {both}. {row['reason']}"
    left_out = f"; {row['unmatched']:,} with no close match left out" if many_unmatched(row) else ""
    if row["verdict"] == NO_GAP:
        low, high = figure(row["low"], amount), with_unit(row["high"], amount)
        return f"Among comparable people, no gap shows {both} (95% interval {low} to {high}{left_out})."
    worse, better = (row["group"], row["reference"]) if row["gap"] > 0 else (row["reference"], row["group"])
    low, high = (figure(end, amount) for end in sorted([abs(row["low"]), abs(row["high"])]))
    size = with_unit(abs(row["gap"]), amount)
    if pd.notna(row.get("relative")):
        size += f", or {points(abs(row['relative']))}%"
    return (
        f"Among comparable people, {named(attribute, worse)} fares worse than {named_second(attribute, better)} "
        f"by {size} (95% interval {low} to {high}{left_out}). {row['reason']}"
    ).strip()


def _explained(row: pd.Series, parts: pd.DataFrame) -> str:
    if parts.empty:
        return ""
    amount, names = "mean" in row, [repr(column) for column in parts["column"]]
    question = "Are they legitimate grounds, and were they" if names[1:] else "Is it a legitimate ground, and was it"
    if parts["gap"].iloc[0] * row["raw_gap"] <= 0 or row["raw_low"] * row["raw_high"] <= 0:
        said = f"The gap among comparable people differs from the raw one mainly because of {_joined(names)}"
    else:
        sizes = [figure(abs(gap), amount) for gap in parts["gap"]]
        shares = [f"{name} {'' if place else 'accounts '}for {sizes[place]}" for place, name in enumerate(names)]
        said = f"Of the raw gap of {with_unit(abs(row['raw_gap']), amount)}, {_joined(shares)}"
        share = float(parts["gap"].sum() / row["raw_gap"])
        said += ", which is all of it" * (share > 0.995) + " and more" * (share > 1.05)
    return f"{said}. {question} known before the decision?"


def summary(gaps: pd.DataFrame, explained: pd.DataFrame, outcome: str) -> str:
    """The leading group's statement, and what became of the others."""
    if gaps.empty:
        return "Everyone is in the same group, so there is not enough data for a comparison."
    lead = leading(gaps)
    said, others = [str(statement(lead, explained, outcome))], gaps.drop(index=lead.name)
    if len(found := others[others["verdict"] == GAP]):
        worse = [named(row.attribute, row.group if row.gap > 0 else row.reference) for row in found.itertuples()]
        also = "also " if lead["verdict"] == GAP else ""
        said.append(f"A gap {also}remains against {_joined(list(dict.fromkeys(worse)))}.")
    if undecided := int(((others["verdict"] == INCONCLUSIVE) & (others["rows"] > 0)).sum()):
        said.append(f"No conclusion is possible for {counted(undecided, 'other group')}.")
    return " ".join(said)
