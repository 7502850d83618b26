"""Which values of the outcome and of the truth are favourable, which are not, and which are left out."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category, as_floats, kind_of, label, listing, matching_levels
from fairlab.data.binning import FEW_VALUES, MISSING
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, MEDIAN, UNFAVOURABLE, Spec
from fairlab.errors import InputError
from fairlab.stats.design import Design, Floats
from fairlab.stats.ranks import quantiles

AMOUNT = "amount"
# Ends the outcome in words where a cut-off is given. A headline or an axis leaves it off.
TIE_NOTE = " (a tie is favourable)"
COLUMNS = ["value", "rows", "side"]
_MOST_LISTED = 20  # a score with more values is listed as its two sides


class Sides(NamedTuple):
    """Who has the favourable outcome (None for an amount without a cut-off), and that outcome in words."""

    favourable: pd.Series | None
    text: str


def levels_meant(levels: list[str], asked: Any) -> list[str]:
    """The levels that one typed value or a tuple of them mean. Sheets pasted together mix TRUE with 1."""
    return list(dict.fromkeys(level for value in several(asked) for level in matching_levels(levels, value)))


def left_out_by_value(values: pd.Series, spec: Spec) -> np.ndarray:
    """Which rows hold one of `spec.leave_out`."""
    if not spec.leave_out:
        return np.zeros(len(values), dtype=bool)
    category = as_category(values)
    levels = list(category.cat.categories)
    unwanted = levels_meant(levels, spec.leave_out)
    if both := set(unwanted) & set(levels_meant(levels, spec.favourable)):
        raise InputError(f"{listing(sorted(both))} cannot be both favourable and left out. Choose one.")
    return category.isin(unwanted).to_numpy()


def blank_side(values: pd.Series, spec: Spec) -> str:
    """What an empty outcome means. Where only the chosen are marked, leaving out the rest would hide every gap."""
    if spec.blank is not None or spec.favourable is None or not values.hasnans:
        return spec.blank or LEFT_OUT
    levels = list(as_category(values).cat.categories)
    favourable = levels_meant(levels, spec.favourable)
    only_marks = favourable and set(levels) <= {*favourable, *levels_meant(levels, spec.leave_out)}
    return UNFAVOURABLE if only_marks else LEFT_OUT


def settle_sides(frame: pd.DataFrame, source: pd.DataFrame, spec: Spec, design: Design) -> Sides:
    """For the rows in use, in `frame`; `source` is the table as given."""
    values = frame[spec.outcome]
    if spec.cutoff is not None or spec.amount:
        favourable, text = _by_cutoff(values, spec, design)
    elif spec.favourable is None and spec.blank == FAVOURABLE:
        return Sides(values.isna(), f"{spec.outcome} left blank")
    else:
        category = as_category(values)
        # A model may refuse everyone; the truth column then shows that the favourable value is no slip.
        one_sided = spec.truth is not None and len(category.cat.categories) < 2
        others = _levels(source[spec.truth], as_category(source[spec.truth])) if one_sided else []
        wanted = _wanted(spec.outcome, _levels(source[spec.outcome], category) + others, spec.favourable, "favourable")
        favourable, text = category.isin(wanted), f"{spec.outcome} = {' or '.join(wanted)}"
    if favourable is not None and spec.blank == FAVOURABLE:
        return Sides(favourable | values.isna(), f"{text} or blank")
    return Sides(favourable, text)


def _by_cutoff(values: pd.Series, spec: Spec, design: Design) -> Sides:
    if kind_of(values) != "number":
        other = "" if spec.amount else "Name a favourable value instead, or set"
        raise InputError(
            f"{'An amount' if spec.amount else 'A cutoff'} needs a numeric outcome, but {spec.outcome!r} holds "
            f"{listing(values.unique(), 3)}. {other or 'Set'} the column's type to 'number'."
        )
    above = spec.favourable_side == "above"
    if spec.cutoff is None:
        return Sides(None, spec.outcome)
    if spec.cutoff == MEDIAN:
        if values.isna().all():
            raise InputError(f"The column {spec.outcome!r} is empty. Choose another outcome.")
        known = values.notna().to_numpy()
        (median,) = quantiles(as_floats(values)[known], [0.5], design.take(known))
        text = f"{spec.outcome} {'>' if above else '<'} {_figure(median)} (the median)"
        return Sides(values > median if above else values < median, text)
    text = f"{spec.outcome} {'≥' if above else '≤'} {spec.cutoff}{TIE_NOTE}"
    return Sides(values >= spec.cutoff if above else values <= spec.cutoff, text)


def settle_truth(frame: pd.DataFrame, source: pd.DataFrame, spec: Spec) -> tuple[pd.Series | None, str | None]:
    """Whose true outcome is favourable, missing where it is not known, and that outcome in words."""
    if spec.truth is None:
        return None, None
    values = as_category(frame[spec.truth])
    asked = spec.favourable if spec.truth_favourable is None else spec.truth_favourable
    wanted = _wanted(spec.truth, _levels(source[spec.truth], values), asked, "truth_favourable")
    return values.isin(wanted).astype("boolean").mask(values.isna()), f"{spec.truth} = {' or '.join(wanted)}"


def _levels(source: pd.Series, category: pd.Series) -> list[str]:
    """The values that a column holds, and those that its dtype says it could hold."""
    declared = [False, True] if pd.api.types.is_bool_dtype(source) else getattr(source.dtype, "categories", [])
    return [*category.cat.categories, *map(label, declared)]


def _wanted(column: str, levels: list[str], asked: Any, setting: str) -> list[str]:
    levels = list(dict.fromkeys(levels))
    fix = f"Set {setting} to one of {listing(levels)}"
    if setting == "favourable" and len(levels) > FEW_VALUES:
        fix += ", or give a cutoff if the column is a score, or say that it is an amount"
    if asked is None:
        raise InputError(f"Which value of {column!r} is the favourable one? {fix}.")
    for value in several(asked):
        if not matching_levels(levels, value):
            raise InputError(f"The column {column!r} has no value {label(value)!r}. {fix}.")
    return levels_meant(levels, asked)


def _figure(number: float) -> str:
    return label(float(f"{number:.10g}"))


def count_values(
    values: pd.Series, counts: Floats | None, side: str, score: bool = False
) -> list[tuple[str, int, str]]:
    """Lines of `Dataset.outcomes` for rows that all fall on one side. A `score` with many values takes one line."""
    people, blank = pd.Series(1 if counts is None else counts, index=values.index), values.isna()
    if score and values.nunique() > _MOST_LISTED:
        lines = {f"{_figure(values.min())} to {_figure(values.max())}": people[~blank].sum()}
    else:
        category = as_category(values).array
        sizes = np.bincount(category.codes + 1, people, len(category.categories) + 1)[1:]
        lines = dict(zip(category.categories, sizes, strict=True))
    lines[MISSING] = lines.get(MISSING, 0) + people[blank].sum()
    return [(value, int(rows), side) for value, rows in lines.items() if rows]


def outcome_table(
    values: pd.Series, counts: Floats | None, favourable: pd.Series | None, spec: Spec, left_out: list[Any]
) -> pd.DataFrame:
    """Every value of the outcome with its people and its side. `left_out` are the lines of the rows not in use."""
    values, score = values.reset_index(drop=True), spec.amount or spec.cutoff is not None
    if favourable is None:
        lines = count_values(values, counts, AMOUNT, score)
    else:
        lines = []
        for side, rows in ((FAVOURABLE, favourable.to_numpy()), (UNFAVOURABLE, ~favourable.to_numpy())):
            lines += count_values(values[rows], None if counts is None else counts[rows], side, score)
    return pd.DataFrame([*lines, *left_out], columns=COLUMNS)
