"""A table's rows: their ids, their cleaned cells, which are in use, and the side on which each outcome falls."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils import progress
from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category, as_floats, clean_lightly, kind_of, matching_levels, warn_of_infinities
from fairlab._utils.text import counted, label, listing
from fairlab.data.binning import FEW_VALUES, MISSING
from fairlab.data.columns import answer, count_distinct, extremes_in, is_crowded, means_unknown, mistyped
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, MEDIAN, UNFAVOURABLE, Spec
from fairlab.errors import InputError, Question
from fairlab.io.columns import convert
from fairlab.stats.estimates import Design, Floats, quantiles

AMOUNT = "amount"
_MOST_LISTED = 20  # a score with more values is listed as its two sides
_ROWS_A_CODE = 5


def can_name_rows(index: pd.Index) -> bool:
    return index.nlevels == 1 and index.is_unique and not index.hasnans


def row_ids(source: pd.DataFrame, id_column: str | None) -> pd.Index:
    if id_column is None:
        return source.index.rename(None) if can_name_rows(source.index) else pd.RangeIndex(len(source))
    ids = source[id_column]
    _require_filled(ids, "id", "Give each row its own id, or ignore the column instead")
    if count_distinct(ids) < len(ids):
        raise InputError(
            f"The id column {id_column!r} repeats {listing(ids[ids.duplicated()].unique(), 3)}. Are those rows about "
            "the same person? Then make it the cluster instead. Otherwise give each row its own id, or ignore it."
        )
    return pd.Index(ids.array if ids.dtype == "str" else ids.to_numpy())


def _require_filled(values: pd.Series, role: str, fix: str = "Fill it in, or choose to drop those rows") -> None:
    if values.hasnans:
        raise InputError(f"The {role} column {values.name!r} is empty in {counted(values.isna().sum(), 'row')}. {fix}.")


def levels_meant(levels: list[str], asked: Any) -> list[str]:
    """The levels that one typed value or a tuple of them mean. Sheets pasted together mix TRUE with 1."""
    return list(dict.fromkeys(level for value in several(asked) for level in matching_levels(levels, value)))


def people_among(rows: Any, counts: Floats | None) -> int:
    """The people in the rows under a mask."""
    # Handed a Series, NumPy looks for its hooks among the row ids, which hashes millions of them.
    mask = rows.to_numpy() if isinstance(rows, pd.Series) else rows
    return int(np.count_nonzero(mask) if counts is None else counts[mask].sum())


# Cells


def clean_cells(source: pd.DataFrame, spec: Spec) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The cleaned columns; those that their role has changed, as they were before; and the cells that went missing."""
    infinite = warn_of_infinities(source)
    columns, as_read, blanked = {}, {}, {}
    for name, given in source.items():
        progress.checkpoint()
        kind, role = spec.types.get(name), spec.role(name)
        values = used = convert(given, kind) if kind else clean_lightly(given)
        if kind and values.isna().all() and given.notna().any():
            found = listing(given.dropna().head(3))
            raise InputError(f"No value of {name!r} is a {kind}: it holds {found} and the like. Choose another type.")
        if kind_of(values) == "vector" and name in spec.columns and role not in ("feature", "ignored"):
            raise InputError(f"{name!r} holds vectors, which can only be a feature. Choose another column.")
        if role == "protected" and name in spec.value_labels:
            used = _merged_by_label(values, spec)
        elif role in ("feature", "protected") and given.dtype != "category":
            used = values if kind or name in (*spec.as_is, *spec.value_labels) else _retyped(values)
        if used is not values:
            as_read[name] = values
        if used is not values or kind or name in infinite:
            blanked[name] = given.notna() & used.isna()
        columns[name] = used
    frame, before, gone = (pd.DataFrame(part, source.index, copy=False) for part in (columns, as_read, blanked))
    return frame, before, gone


def _retyped(values: pd.Series) -> pd.Series:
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


def _merged_by_label(values: pd.Series, spec: Spec) -> pd.Series:
    """A protected column in which the groups that share a label are one group, under its commonest value."""
    category = as_category(values)
    names = {level: spec.value_label(str(values.name), level) for level in category.value_counts().index}
    commonest = {name: level for level, name in reversed(names.items()) if name is not None}
    merged = {level: level if name is None else commonest[name] for level, name in names.items()}
    return as_category(category.map(merged)) if len(set(merged.values())) < len(merged) else values


# Which rows are in use


def select_rows(frame: pd.DataFrame, spec: Spec) -> tuple[np.ndarray, dict[str, int], list[Any]]:
    """The rows to keep; by reason, the people left out; and the lines of `Dataset.outcomes` that have no side."""
    outcome = frame[spec.outcome]
    unwanted = _holds(outcome, (*spec.leave_out, *spec.unknown.get(spec.outcome, ())))
    if unwanted.any() and (both := levels_meant(_levels(outcome[unwanted]), spec.favourable)):
        raise InputError(f"{listing(sorted(both))} cannot be both favourable and left out. Choose one.")
    blank = outcome.isna().to_numpy() & (_blank_side(outcome, spec) == LEFT_OUT)
    reasons = []  # each in words, with its rows and what to do if it leaves none
    for name, wanted in spec.only.items():
        _require_values(name, _levels(frame[name]), wanted)
        others = ~_holds(frame[name], wanted)
        reasons.append((f"with {name!r} other than {listing(wanted)}", others, "Choose other values"))
    reasons += [
        (f"with no value for {spec.outcome!r}", blank, "Choose another outcome"),
        (f"with {spec.outcome!r} = {listing(outcome[unwanted].unique())}", unwanted, "Leave out fewer values"),
    ]
    for name, how in spec.missing.items():
        if how == "drop" and name != spec.outcome:
            reasons.append((f"with no value for {name!r}", _lacks_value(frame[name], spec), "Keep its missing values"))
    used = ~np.any([rows for _, rows, _ in reasons], axis=0)
    counts = _sizes(frame, spec.count, "count", used)
    for column, sizes in ((spec.count, counts), (spec.weight, _sizes(frame, spec.weight, "weight", used))):
        if sizes is not None:
            reasons.append((f"with {column!r} = 0", sizes == 0, "Choose another column"))
    keep, left_out = np.ones(len(frame), dtype=bool), {}
    for why, rows, fix in reasons:
        left_out[why] = people_among(rows & keep, counts)
        keep &= ~rows
        if not keep.any():
            raise InputError(f"No row is left once those {why} are left out. {fix}.")
    return keep, left_out, _outcome_lines(outcome, counts, blank | unwanted, LEFT_OUT)


def _levels(values: pd.Series) -> list[str]:
    return list(as_category(values).cat.categories)


def _holds(values: pd.Series, asked: Any) -> np.ndarray:
    """Which cells hold one of the typed values."""
    if not asked:
        return np.zeros(len(values), dtype=bool)
    category = as_category(values)
    return category.isin(levels_meant(_levels(category), asked)).to_numpy()


def _require_values(name: str, levels: list[str], asked: Any, advice: str = "") -> None:
    if absent := [value for value in several(asked) if not matching_levels(levels, value)]:
        raise InputError(f"The column {name!r} has no value {listing(absent)}. Choose from {listing(levels)}{advice}.")


def _blank_side(values: pd.Series, spec: Spec) -> str:
    """What an empty outcome means. Where only the chosen are marked, leaving out the rest would hide every gap."""
    if spec.blank is not None or spec.favourable is None or not values.hasnans:
        return spec.blank or LEFT_OUT
    levels = _levels(values)
    favourable = levels_meant(levels, spec.favourable)
    only_marks = favourable and set(levels) <= {*favourable, *levels_meant(levels, spec.leave_out)}
    return UNFAVOURABLE if only_marks else LEFT_OUT


def _lacks_value(values: pd.Series, spec: Spec) -> np.ndarray:
    """Which cells are empty, or hold a code for unknown."""
    named = spec.unknown.get(str(values.name), ())
    codes = extremes_in(values, None, named, values.name in spec.as_is).codes
    return values.isna().to_numpy() | (np.isin(as_floats(values), codes) if codes else _holds(values, named))


def _sizes(frame: pd.DataFrame, name: str | None, role: str, used: np.ndarray) -> Floats | None:
    """A column of counts or weights, which must be sound in the rows that are `used`. Elsewhere a bad one is 1."""
    if name is None:
        return None
    values = frame[name]
    sizes = as_floats(values) if kind_of(values) == "number" else np.full(len(values), -1.0)
    sound = (sizes >= 0) & ((sizes % 1 == 0) & (sizes < 1e15) if role == "count" else sizes < 1e100)
    _require_filled(values[used], role)
    if not sound[used].all():
        wanted, other = ("whole numbers", ", or make it the weight") if role == "count" else ("numbers", "")
        found = listing(values[used & ~sound].unique(), 3)
        raise InputError(
            f"The {role} column {name!r} must hold {wanted} from 0 up, but has {found}. Correct it{other}."
        )
    return np.where(sound, sizes, 1)


def design_of(frame: pd.DataFrame, spec: Spec) -> Design:
    """Of the rows in use. A pool is the cluster, unless one is named or everyone is in one pool."""
    counts, weights = (None if name is None else as_floats(frame[name]) for name in (spec.count, spec.weight))
    clusters = None
    for role, name in (("pool", spec.pool), ("cluster", spec.cluster)):
        if name is not None:
            _require_filled(frame[name], role)
            clusters = pd.factorize(frame[name], sort=True)[0]
    if spec.cluster is not None and not np.any(clusters):
        raise InputError(f"Every row has the same {spec.cluster!r}, so it cannot be the cluster. Choose another.")
    return Design(counts, weights, clusters if np.any(clusters) else None)


# The sides of the outcome and of the truth. `frame` has the rows in use, and `source` is the table as given.


def settle_sides(frame: pd.DataFrame, source: pd.DataFrame, spec: Spec, design: Design) -> tuple[pd.Series | None, str]:
    """Who has the favourable outcome (None for an amount without a cut-off), and that outcome in words."""
    name, values = spec.outcome, frame[spec.outcome]
    if spec.cutoff is not None or spec.amount:
        favourable, text = _by_cutoff(values, spec, design)
    elif spec.favourable is None and spec.blank == FAVOURABLE:
        return values.isna(), f"{name} left blank"
    else:
        category = as_category(values)
        levels = _possible_levels(source[name], category)
        if spec.truth is not None and len(category.cat.categories) < 2:
            # A model may refuse everyone; the truth column then shows that the favourable value is no slip.
            levels = list(dict.fromkeys(levels + _possible_levels(source[spec.truth], source[spec.truth])))
        is_score = len(levels) > FEW_VALUES
        if spec.favourable is None:
            scale = {"a higher amount": {"amount": True}, "those above the median": {"cutoff": MEDIAN}}
            question = f"Which value of {name!r} is the favourable one?"
            raise Question(question, "favourable", scale if is_score else levels, [name])
        advice = ", or give a cutoff if the column is a score, or say that it is an amount" if is_score else ""
        _require_values(name, levels, spec.favourable, advice)
        wanted = levels_meant(levels, spec.favourable)
        favourable, text = category.isin(wanted), f"{name} = {' or '.join(wanted)}"
    if favourable is not None and spec.blank == FAVOURABLE:
        return favourable | values.isna(), f"{text} or blank"
    return favourable, text


def _by_cutoff(values: pd.Series, spec: Spec, design: Design) -> tuple[pd.Series | None, str]:
    if kind_of(values) != "number":
        what, other = ("An amount", "Set") if spec.amount else ("A cutoff", "Name a favourable value instead, or set")
        raise InputError(
            f"{what} needs a numeric outcome, but {spec.outcome!r} holds {listing(values.unique(), 3)}. "
            f"{other} the column's type to 'number'."
        )
    above, known = spec.favourable_side == "above", values.notna().to_numpy()
    if spec.cutoff is None:
        return None, spec.outcome
    if spec.cutoff != MEDIAN:
        text = f"{spec.outcome} {'≥' if above else '≤'} {spec.cutoff} (a tie is favourable)"
        return values >= spec.cutoff if above else values <= spec.cutoff, text
    if not known.any():
        raise InputError(f"The column {spec.outcome!r} is empty. Choose another outcome.")
    (median,) = quantiles(as_floats(values)[known], [0.5], design.take(known))
    text = f"{spec.outcome} {'>' if above else '<'} {_figure(median)} (the median)"
    return values > median if above else values < median, text


def settle_truth(frame: pd.DataFrame, source: pd.DataFrame, spec: Spec) -> tuple[pd.Series | None, str | None]:
    """Whose true outcome is favourable, missing where it is not known, and that outcome in words.

    Both are None while the truth's favourable value has yet to be asked for.
    """
    if spec.truth is None:
        return None, None
    values, asked = as_category(frame[spec.truth]), spec.truth_favourable
    answers = known_levels(frame[spec.truth], spec)
    levels = _possible_levels(source[spec.truth], values)
    if asked is None:
        if not answers:
            raise InputError(f"The truth column {spec.truth!r} holds no answer. Choose another.")
        # "Approved" means the same in both columns. A yes or a 1 does not: approved = 1, but defaulted = 1.
        asked = list(map(label, several(spec.favourable)))
        if not asked or not all(v[:1].isalpha() and not answer(v) and matching_levels(levels, v) for v in asked):
            return None, None
    _require_values(spec.truth, levels, asked)
    wanted = levels_meant(levels, asked)
    truth = values.isin(wanted).astype("boolean").where(values.isin([*wanted, *answers]))
    return truth, f"{spec.truth} = {' or '.join(wanted)}"


def known_levels(values: pd.Series, spec: Spec) -> list[str]:
    """The values of a column of answers, less those that say that nothing was recorded."""
    name, levels = str(values.name), _levels(values)
    unknown = levels_meant(levels, spec.unknown.get(name, ()))
    if name not in spec.as_is:
        unknown += [*filter(means_unknown, levels), *map(label, extremes_in(values, None).codes)]
    return [level for level in levels if level not in unknown]


def _possible_levels(source: pd.Series, values: pd.Series) -> list[str]:
    """The values that a column holds, and those that its dtype says it could hold."""
    declared = [False, True] if pd.api.types.is_bool_dtype(source) else getattr(source.dtype, "categories", [])
    return list(dict.fromkeys([*_levels(values), *map(label, declared)]))


def _figure(number: float) -> str:
    return label(float(f"{number:.10g}"))


def outcome_table(
    values: pd.Series, counts: Floats | None, favourable: pd.Series | None, spec: Spec, left_out: list[Any]
) -> pd.DataFrame:
    """Every value of the outcome with its people and its side. `left_out` are the lines of the rows not in use."""
    values, score = values.reset_index(drop=True), spec.amount or spec.cutoff is not None
    sides = {AMOUNT: np.ones(len(values), dtype=bool)}
    if favourable is not None:
        sides = {FAVOURABLE: favourable.to_numpy(), UNFAVOURABLE: ~favourable.to_numpy()}
    lines = [line for side, rows in sides.items() for line in _outcome_lines(values, counts, rows, side, score)]
    return pd.DataFrame([*lines, *left_out], columns=["value", "rows", "side"])


def _outcome_lines(
    values: pd.Series, counts: Floats | None, rows: np.ndarray, side: str, score: bool = False
) -> list[tuple[str, int, str]]:
    """For the `rows` of one side. A `score` with many values takes one line."""
    progress.checkpoint()
    values, counts = values[rows], None if counts is None else counts[rows]
    if score and values.nunique() > _MOST_LISTED:
        lines = {f"{_figure(values.min())} to {_figure(values.max())}": people_among(values.notna(), counts)}
    else:
        category = as_category(values).array
        sizes = np.bincount(category.codes + 1, counts, len(category.categories) + 1)[1:]
        lines = dict(zip(category.categories, sizes, strict=True))
    lines[MISSING] = lines.get(MISSING, 0) + people_among(values.isna(), counts)
    return [(value, int(people), side) for value, people in lines.items() if people]
