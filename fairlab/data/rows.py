"""A table's rows: their ids, their cleaned cells, which are in use, and the side on which each outcome falls."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils import resources
from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category, as_floats, clean_column, kind_of, matching_levels, warn_of_infinities
from fairlab._utils.text import counted, label, listing
from fairlab.data.binning import FEW_VALUES, MISSING
from fairlab.data.columns import answer, count_distinct, extremes_in, means_unknown, mistyped
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, MEDIAN, UNFAVOURABLE, Spec
from fairlab.errors import InputError, Question
from fairlab.io.columns import convert
from fairlab.stats.estimates import Design, Floats, quantiles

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
    """Which rows hold an outcome that the Spec leaves out, or calls unknown."""
    named = (*spec.leave_out, *spec.unknown.get(spec.outcome, ()))
    if not named:
        return np.zeros(len(values), dtype=bool)
    category = as_category(values)
    levels = list(category.cat.categories)
    unwanted = levels_meant(levels, named)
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
    """Whose true outcome is favourable, missing where it is not known, and that outcome in words.

    Both are None while the truth's favourable value has yet to be asked for.
    """
    if spec.truth is None:
        return None, None
    values = as_category(frame[spec.truth])
    levels, asked = _levels(source[spec.truth], values), spec.truth_favourable
    answers = known_levels(frame[spec.truth], spec)
    if not answers and asked is None:
        raise InputError(f"The truth column {spec.truth!r} holds no answer. Choose another.")
    if asked is None:
        # "Approved" means the same in both columns. A yes or a 1 does not: approved = 1, but defaulted = 1.
        asked = several(spec.favourable)
        worded = all(label(value)[:1].isalpha() and not answer(label(value)) for value in asked)
        if not (asked and worded and all(matching_levels(levels, value) for value in asked)):
            return None, None
    wanted = _wanted(spec.truth, levels, asked, "truth_favourable")
    known = [*wanted, *answers]
    return values.isin(wanted).astype("boolean").where(values.isin(known)), f"{spec.truth} = {' or '.join(wanted)}"


def known_levels(values: pd.Series, spec: Spec) -> list[str]:
    """The values of a column of answers, less those that say that nothing was recorded."""
    name, levels = str(values.name), list(as_category(values).cat.categories)
    unknown = levels_meant(levels, spec.unknown.get(name, ()))
    if name not in spec.as_is:
        unknown += [*filter(means_unknown, levels), *map(label, extremes_in(values, None).codes)]
    return [level for level in levels if level not in unknown]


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
        scale = {"a higher amount": {"amount": True}, "those above the median": {"cutoff": MEDIAN}}
        choices = scale if len(levels) > FEW_VALUES else levels
        raise Question(f"Which value of {column!r} is the favourable one?", setting, choices, [column])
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


_FIRST_ROWS = 20_000
_ROWS_A_CODE = 5


def can_name_rows(index: pd.Index) -> bool:
    return index.nlevels == 1 and index.is_unique and not index.hasnans


def row_ids(source: pd.DataFrame, id_column: str | None) -> pd.Index:
    if id_column is None:
        return source.index.rename(None) if can_name_rows(source.index) else pd.RangeIndex(len(source))
    ids = source[id_column]
    if ids.hasnans:
        raise InputError(
            f"The id column {id_column!r} is empty in {counted(ids.isna().sum(), 'row')}. "
            "Give each row its own id, or ignore the column instead."
        )
    if count_distinct(ids) < len(ids):
        raise InputError(
            f"The id column {id_column!r} repeats {listing(ids[ids.duplicated()].unique(), 3)}. Are those rows about "
            "the same person? Then make it the cluster instead. Otherwise give each row its own id, or ignore it."
        )
    return pd.Index(ids.array if ids.dtype == "str" else ids.to_numpy())


def is_crowded(values: pd.Series) -> bool:
    """Whether a cleaned column has too many categories to be a feature."""
    if kind_of(values) != "category":
        return kind_of(values) == "vector"
    return values.dtype != "category" or len(values.cat.categories) > resources.limit("levels")


def clean_lightly(values: pd.Series) -> pd.Series:
    """As `clean_column`, but names and ids stay text: sorting millions of them into levels would serve no result."""
    if values.dtype == "str" and len(values) > resources.limit("levels"):
        first = values.iloc[:_FIRST_ROWS]
        if first.nunique() > resources.limit("levels") and kind_of(clean_column(first)) == "category":
            return values
    return clean_column(values)


def retyped(values: pd.Series) -> pd.Series:
    """A cleaned column as the numbers or dates that it holds, if only stray texts kept it from being those.

    Where that would mix units, blank bands or choose between two readings, the column stays as it is.
    """
    found = mistyped(values)
    if found is None or found.lossy or values.nunique() <= FEW_VALUES:
        return values
    with suppress(InputError):
        read = convert(values, found.kind)
        # Whole numbers that were given as text, with no stray among them, and that repeat, are codes.
        whole = found.kind == "number" and not (read % 1).any()
        if found.strays or not whole or is_crowded(values) or values.nunique() > len(values) / _ROWS_A_CODE:
            return read
    return values


def clean_cells(source: pd.DataFrame, spec: Spec) -> tuple[pd.DataFrame, list[str]]:
    """The cleaned columns in the types that the Spec sets, and those of them in which a cell may have gone missing."""
    infinite, columns = warn_of_infinities(source), {}
    for name, values in source.items():
        if name not in spec.types:
            columns[name] = clean_lightly(values)
            continue
        columns[name] = convert(values, spec.types[name])
        if columns[name].isna().all() and values.notna().any():
            raise InputError(
                f"No value of {name!r} is a {spec.types[name]}: it holds {listing(values.dropna().head(3))} and the "
                "like. Choose another type."
            )
    return pd.DataFrame(columns, copy=False), [name for name in source if name in spec.types or name in infinite]


def merge_labelled(values: pd.Series, spec: Spec) -> pd.Series:
    """A protected column in which the groups that share a label are one group, under its commonest value."""
    labels = spec.value_labels.get(str(values.name), {})
    if len(set(labels.values())) == len(labels):
        return values
    category = as_category(values)
    names = {level: spec.value_label(str(values.name), level) for level in category.value_counts().index}
    commonest = {name: level for level, name in reversed(names.items()) if name is not None}
    merged = {level: level if name is None else commonest[name] for level, name in names.items()}
    return as_category(category.map(merged)) if len(set(merged.values())) < len(merged) else values


class Selection(NamedTuple):
    """The rows to `keep`; by reason, the people `left_out`; and those of them that `Dataset.outcomes` lists."""

    keep: np.ndarray
    left_out: dict[str, int]
    outcomes: list[Any]


def select_rows(frame: pd.DataFrame, spec: Spec) -> Selection:
    outcome = frame[spec.outcome]
    unwanted = left_out_by_value(outcome, spec)
    blank = outcome.isna().to_numpy() & (blank_side(outcome, spec) == LEFT_OUT)
    reasons = [
        *(
            (f"with {name!r} other than {listing(wanted)}", ~_holds(frame[name], wanted), "Choose other values")
            for name, wanted in spec.only.items()
        ),
        (f"with no value for {spec.outcome!r}", blank, "Choose another outcome"),
        (f"with {spec.outcome!r} = {listing(outcome[unwanted].unique())}", unwanted, "Leave out fewer values"),
        *(
            (f"with no value for {name!r}", _lacks_value(frame[name], spec), "Keep its missing values")
            for name, how in spec.missing.items()
            if how == "drop" and name != spec.outcome
        ),
    ]
    used = ~np.any([rows for _, rows, _ in reasons], axis=0)
    counts = _sizes(frame, spec.count, "count", used)
    for name, sizes in ((spec.count, counts), (spec.weight, _sizes(frame, spec.weight, "weight", used))):
        if sizes is not None:
            reasons.append((f"with {name!r} = 0", sizes == 0, "Choose another column"))
    keep, left_out = np.ones(len(frame), dtype=bool), {}
    for why, rows, fix in reasons:
        left_out[why] = people_among(rows & keep, counts)
        keep &= ~rows
        if not keep.any():
            raise InputError(f"No row is left once those {why} are left out. {fix}.")
    unused = blank | unwanted
    return Selection(
        keep, left_out, count_values(outcome[unused], None if counts is None else counts[unused], LEFT_OUT)
    )


def _holds(values: pd.Series, wanted: Any) -> np.ndarray:
    category = as_category(values)
    levels = list(category.cat.categories)
    if absent := [value for value in wanted if not matching_levels(levels, value)]:
        raise InputError(f"The column {values.name!r} has no value {listing(absent)}. Choose from {listing(levels)}.")
    return category.isin(levels_meant(levels, wanted)).to_numpy()


def _lacks_value(values: pd.Series, spec: Spec) -> np.ndarray:
    """Which cells are empty, or hold a code for unknown."""
    named = spec.unknown.get(str(values.name), ())
    if values.dtype == "category":
        coded = values.isin(levels_meant(list(values.cat.categories), named)).to_numpy()
    else:
        codes = extremes_in(values, None, named, values.name in spec.as_is).codes
        coded = np.isin(as_floats(values), codes) if codes else False
    return values.isna().to_numpy() | coded


def people_among(rows: Any, counts: Floats | None) -> int:
    """The people in the rows under a mask."""
    # Handed a Series, NumPy looks for its hooks among the row ids, which hashes millions of them.
    mask = rows.to_numpy() if isinstance(rows, pd.Series) else rows
    return int(np.count_nonzero(mask) if counts is None else counts[mask].sum())


def _sizes(frame: pd.DataFrame, name: str | None, role: str, used: np.ndarray) -> Floats | None:
    """A column of counts or weights, which must be sound in the rows that are `used`. Elsewhere a bad one is 1."""
    if name is None:
        return None
    values, wanted = frame[name], "whole numbers" if role == "count" else "numbers"
    sizes = as_floats(values) if kind_of(values) == "number" else np.full(len(values), -1.0)
    sound = (sizes >= 0) & ((sizes % 1 == 0) & (sizes < 1e15) if role == "count" else sizes < 1e100)
    _require_filled(values[used], role)
    if not sound[used].all():
        found = listing(values[used & ~sound].unique(), 3)
        raise InputError(
            f"The {role} column {name!r} must hold {wanted} from 0 up, but has {found}. "
            f"Correct it{', or make it the weight' if role == 'count' else ''}."
        )
    return np.where(sound, sizes, 1)


def _require_filled(values: pd.Series, role: str) -> None:
    if values.hasnans:
        raise InputError(
            f"The {role} column {values.name!r} is empty in {counted(values.isna().sum(), 'row')}. "
            "Fill it in, or choose to drop the rows with a missing value there."
        )


def design_of(frame: pd.DataFrame, spec: Spec) -> Design:
    """Of the rows in use."""
    counts, weights = (None if name is None else as_floats(frame[name]) for name in (spec.count, spec.weight))
    if spec.pool is not None:
        _require_filled(frame[spec.pool], "pool")
    role, name = ("pool", spec.pool) if spec.cluster is None else ("cluster", spec.cluster)
    if name is None:
        return Design(counts, weights)
    _require_filled(frame[name], role)
    clusters, names = pd.factorize(frame[name], sort=True)
    if len(names) < 2 and role == "cluster":
        raise InputError(f"Every row has the same {name!r}, so it cannot be the cluster. Choose another.")
    # The people of a single pool are compared like those of any table.
    return Design(counts, weights, clusters if len(names) > 1 else None)
