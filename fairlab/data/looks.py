"""What a cleaned column looks like: an id, free text, or numbers or dates that are held as text."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.frames import kind_of
from fairlab.data.words import words_of
from fairlab.io.cells import Cells
from fairlab.stats.estimates import MIN_ROWS

_ID_WORDS = {"id", "uuid", "guid", "identifier"}
_FIRST_ROWS = 2_000
_MOST_BANDS = 50


class Mistyped(NamedTuple):
    kind: str  # what most rows hold: "number" or "date"
    strays: list[str]  # the texts that are not of that kind
    lossy: bool  # whether converting it would mix units or blank bands


def mistyped(values: pd.Series) -> Mistyped | None:
    """What a category really holds, if most of its rows are dates, or numbers that are neither codes nor bands."""
    if kind_of(values) != "category":
        return None
    if values.dtype == "category" and not values.cat.categories.str.contains("[0-9０-９]").any():
        return None
    step = len(values) // _FIRST_ROWS
    if step > 1 and (some := values.iloc[::step].dropna()).size and Cells(some).likely_kind == "category":
        return None
    cells = Cells(values)
    kind = cells.likely_kind
    if kind == "category" or (kind == "number" and cells.numbers.is_code):
        return None
    evidence = cells.evidence(kind)
    read = evidence.readable if evidence.shown is None else pd.notna(evidence.readings[evidence.shown])
    stray = ~read & ~cells.blank
    # "25-34" and ">60%" say something about a person, where "pending" does not.
    bands = stray & cells.texts.str.contains("[0-9]").to_numpy()
    banded = bands.sum() > 1 or cells.counts[bands].sum() > 0.02 * len(values)
    if kind == "number" and banded and len(cells.texts) <= _MOST_BANDS:
        return None
    return Mistyped(kind, list(cells.texts[stray]), bool(banded) or (kind == "number" and cells.numbers.mixes_units))


def named_as_id(name: str) -> bool:
    return bool(words_of(name) & _ID_WORDS)


def count_distinct(values: pd.Series) -> int:
    """As `nunique`, without a table of millions of texts if they count upward as ids do: "A9", "A10"."""
    if values.dtype == "str" and len(values) > _FIRST_ROWS and not values.hasnans:
        growth = np.diff(values.str.len())
        if ((growth > 0) | ((growth == 0) & (values.array[1:] > values.array[:-1]))).all():
            return len(values)
    return values.nunique()


def _mostly_distinct(values: pd.Series, share: float) -> bool:
    # The first rows settle it for most columns, without a pass over millions.
    first = values.iloc[:_FIRST_ROWS]
    return first.nunique() >= share * first.count() and count_distinct(values) >= share * values.count()


def is_free_text(values: pd.Series) -> bool:
    if kind_of(values) != "category":
        return False
    texts = pd.Series(values.iloc[: 10 * _FIRST_ROWS].dropna().unique()).astype("str")
    wordy = len(texts) >= MIN_ROWS and texts.str.count(" ").mean() >= 2
    return bool(wordy and _mostly_distinct(values, 0.5) and mistyped(values) is None)


def is_id(name: str, values: pd.Series) -> bool:
    rows, kind = values.count(), kind_of(values)
    if kind == "date" or rows < (2 if named_as_id(name) else MIN_ROWS):
        return False
    if named_as_id(name):
        return _mostly_distinct(values, 0.9)
    if kind == "category":
        return _mostly_distinct(values, 0.9) and mistyped(values) is None
    # Amounts are all different too, but they do not fill their range as a counter does.
    span = float(values.max()) - float(values.min())
    counter = 0.9 * rows - 1 <= span < 1.1 * rows and not (values % 1).any()
    return bool(counter and _mostly_distinct(values, 0.9) and span < 1.1 * values.nunique())
