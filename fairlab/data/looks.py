"""What a cleaned column looks like: an id, free text, or numbers or dates that are held as text."""

import re
from typing import NamedTuple

import pandas as pd

from fairlab.io.cells import Cells
from fairlab.io.frames import kind_of
from fairlab.stats.estimates import MIN_ROWS

_ID_WORDS = {"id", "uuid", "guid", "identifier"}


class Mistyped(NamedTuple):
    kind: str  # what most rows hold: "number" or "date"
    strays: list[str]  # the texts that are not of that kind
    mixed_units: bool


def mistyped(values: pd.Series) -> Mistyped | None:
    """What a category really holds, if most of its rows are dates, or numbers that are not codes."""
    if kind_of(values) != "category":
        return None
    cells = Cells(values.astype("str").str.strip())
    kind = cells.likely_kind
    if kind == "category" or (kind == "number" and cells.numbers.is_code):
        return None
    evidence = cells.evidence(kind)
    read = evidence.readable if evidence.shown is None else pd.notna(evidence.readings[evidence.shown])
    return Mistyped(kind, list(cells.texts[~read & ~cells.blank]), kind == "number" and cells.numbers.mixes_units)


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_free_text(values: pd.Series) -> bool:
    if kind_of(values) != "category" or values.nunique() < max(MIN_ROWS, values.count() / 2):
        return False
    return bool(values.cat.categories[:1_000].str.count(" ").to_numpy().mean() >= 2) and mistyped(values) is None


def is_id(name: str, values: pd.Series) -> bool:
    known, kind = values.dropna(), kind_of(values)
    if kind == "date" or len(known) < 2 or known.nunique() < 0.9 * len(known):
        return False
    if words_of(name) & _ID_WORDS:
        return True
    if len(known) < MIN_ROWS:
        return False
    if kind == "category":
        return mistyped(values) is None
    # Amounts are all different too, but they do not fill their range as a counter does.
    return bool((known % 1 == 0).all() and known.max() - known.min() < 1.1 * known.nunique())
