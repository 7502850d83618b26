"""A table's rows: their ids, their cleaned cells, which of them are in use, and the people that each stands for."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils import limits
from fairlab._utils.frames import as_floats, clean_column, counted, kind_of, listing, warn_of_infinities
from fairlab.data.looks import count_distinct
from fairlab.data.outcomes import blank_side, count_values, left_out_by_value
from fairlab.data.spec import LEFT_OUT, Spec
from fairlab.errors import InputError
from fairlab.io.convert import convert
from fairlab.stats.design import Design, Floats

_FIRST_ROWS = 20_000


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
    return values.dtype != "category" or len(values.cat.categories) > limits.limit("levels")


def clean_lightly(values: pd.Series) -> pd.Series:
    """As `clean_column`, but names and ids stay text: sorting millions of them into levels would serve no result."""
    if values.dtype == "str" and len(values) > limits.limit("levels"):
        first = values.iloc[:_FIRST_ROWS]
        if first.nunique() > limits.limit("levels") and kind_of(clean_column(first)) == "category":
            return values
    return clean_column(values)


def clean_cells(source: pd.DataFrame, spec: Spec) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cleaned columns, and for those that had any, which cells were unusable and now count as missing."""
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
    frame = pd.DataFrame(columns, copy=False)
    suspect = [name for name in source if name in spec.types or name in infinite]
    return frame, source[suspect].notna() & frame[suspect].isna()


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
        (f"with no value for {spec.outcome!r}", blank, "Choose another outcome"),
        (f"with {spec.outcome!r} = {listing(outcome[unwanted].unique())}", unwanted, "Leave out fewer values"),
        *(
            (f"with no value for {name!r}", frame[name].isna().to_numpy(), "Keep its missing values")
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
    if len(names) < 2:
        raise InputError(f"Every row has the same {name!r}, so it cannot be the {role}. Choose another.")
    return Design(counts, weights, clusters)
