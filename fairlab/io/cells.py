"""A column of text, and the evidence on what it holds. Work is done once for each distinct text."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from fairlab.io.dates import SHAPE, parse_dates, written_as_dates
from fairlab.io.grid import trimmed
from fairlab.io.missing_codes import MissingCodes
from fairlab.io.numerals import Numbers, parse_numbers, with_open_bands

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Missing among numbers, dates and true/false. Among words they are values: None is a religion and NA a region.
MISSING_WORDS = SPREADSHEET_ERRORS | {
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "missing", "unknown"),
    *("?", ".", "..", "-", "--", "–", "—"),
}
_SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class Evidence:
    """A column's texts under two conventions: the decimal marks "." and ",", or day first True and False."""

    readings: dict[Any, np.ndarray]
    counts: np.ndarray

    @property
    def readable(self) -> np.ndarray:
        """Which texts have a value under either convention."""
        return np.any([pd.notna(values) for values in self.readings.values()], axis=0)

    @property
    def disputed(self) -> np.ndarray:
        """Which texts have two different values, as 1.234 and 01/02/2024 do."""
        one, other = self.readings.values()
        return pd.notna(one) & pd.notna(other) & (one != other)

    @property
    def matters(self) -> bool:
        """Whether the convention changes anything."""
        one, other = self.readings.values()
        return not np.array_equal(one, other, equal_nan=True)

    @property
    def shown(self) -> Any:
        """The convention that reads more rows, or None if neither does."""
        rows = {convention: self.counts[pd.notna(values)].sum() for convention, values in self.readings.items()}
        return max(rows, key=rows.__getitem__) if len(set(rows.values())) > 1 else None


class Cells:
    """`texts` are the distinct trimmed cells, `counts` their rows, and `codes` each row's place among them.

    `stored` marks the rows that a workbook holds as true numbers. They have a decimal point under either convention,
    and so are kept apart from typed text that looks the same.
    """

    fewest_for_bands = 9  # 0, 1, 2, 3+ are better kept as the groups that they are

    def __init__(
        self, values: pd.Series, missing: MissingCodes | None = None, stored: np.ndarray | None = None
    ) -> None:
        codes, written = _distinct(values)
        written = pd.Index(written.astype("str"))
        texts = pd.Index(trimmed(pa.array(written).fill_null("")), dtype="str")
        if not texts.equals(written):
            merged, texts = pd.factorize(texts)
            codes = merged[codes]
        self.stored = np.zeros(len(texts), dtype=bool)
        if stored is not None and stored.any():
            codes, distinct = pd.factorize(2 * codes + stored)
            texts, self.stored = texts[distinct // 2], distinct % 2 == 1
        self.codes, self.counts = codes.astype(np.min_scalar_type(-len(texts))), np.bincount(codes)
        self.texts = pd.Series(texts, dtype="str")
        self.lower = self.texts.str.lower()
        self.missing = missing or MissingCodes()
        self.blank = (self.texts == "").to_numpy() | self.missing.in_texts(self.texts)
        self.absent = self.blank | self.lower.isin(MISSING_WORDS).to_numpy()

    def meant_as(self, kind: str | None) -> Self:
        """With the texts rewritten that are dates or numbers only because the analyst says so: 45322, TRUE, 3+."""
        if kind not in ("date", "number"):
            return self
        cells = copy.copy(self)
        if kind == "date":
            cells.texts = written_as_dates(self.texts)
        else:
            cells.texts = self.texts.mask(self.lower == "true", "1").mask(self.lower == "false", "0")
            cells.fewest_for_bands = 1
        cells.lower = cells.texts.str.lower()
        return cells

    @cached_property
    def numbers(self) -> Numbers:
        texts = self.texts.where(~self.absent, "")
        numbers = parse_numbers(texts)
        point, comma = numbers.readings.values()
        numbers = replace(numbers, readings={".": point, ",": np.where(self.stored, point, comma)})
        return with_open_bands(numbers, texts, self.fewest_for_bands)

    @cached_property
    def _dates(self) -> dict[bool, np.ndarray]:
        return parse_dates(self.lower.where(~self.absent, ""))

    def evidence(self, kind: str) -> Evidence:
        """How the texts read as a "number" or as a "date"."""
        return Evidence(self.numbers.readings if kind == "number" else self._dates, self.counts)

    @cached_property
    def likely_kind(self) -> str:
        """The kind that at least half of the filled rows have: "date", "number", or else "category"."""
        if len(self.texts) > 4 * _SAMPLE_ROWS:  # spares a long column of names or ids from being parsed
            filled = self.codes[~self.absent[self.codes]]
            sample = self.texts.iloc[filled[:: len(filled) // _SAMPLE_ROWS + 1]]
            if Cells(sample).likely_kind == "category":
                return "category"
        half = max(self.counts[~self.absent].sum() / 2, 1)
        if self.counts[self.texts.str.contains("[0-9０-９]") | (self.lower == "inf")].sum() < half:
            return "category"
        if self.counts[self.lower.str.match(SHAPE)].sum() >= half:
            return "date" if self.counts[self.evidence("date").readable].sum() >= half else "category"
        return "number" if self.counts[self.evidence("number").readable].sum() >= half else "category"

    def first_row(self, which: np.ndarray) -> int:
        """The position of the first row whose text is among `which`."""
        return int(np.argmax(which[self.codes]))


def _distinct(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes and texts. Millions of ids are not searched for repeats: one that stands twice is only read twice."""
    if len(values) > 200 * _SAMPLE_ROWS and values.iloc[:: len(values) // (20 * _SAMPLE_ROWS)].is_unique:
        return np.arange(len(values)), pd.Index(values)
    return pd.factorize(values, use_na_sentinel=False)


def are_values(texts: list[str]) -> np.ndarray:
    """Which of these texts are numbers or dates."""
    cells = Cells(pd.Series(texts, dtype="str"))
    return (cells.evidence("number").readable | cells.lower.str.match(SHAPE).to_numpy())[cells.codes]
