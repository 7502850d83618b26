"""A column of text, and the evidence on what it holds. Work is done once for each distinct text."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairlab.io.dates import SHAPE, parse_dates
from fairlab.io.missing_codes import MissingCodes
from fairlab.io.numerals import Numbers, parse_numbers

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Missing among numbers, dates and true/false. Among words they are values: None is a religion and NA a region.
MISSING_WORDS = SPREADSHEET_ERRORS | {
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "missing", "unknown"),
    *("?", ".", "..", "-", "--", "–", "—"),
}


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

    def __init__(
        self, values: pd.Series, missing: MissingCodes | None = None, stored: np.ndarray | None = None
    ) -> None:
        self.codes, texts = pd.factorize(values.fillna(""))
        self.stored = np.zeros(len(texts), dtype=bool)
        if stored is not None and stored.any():
            self.codes, distinct = pd.factorize(2 * self.codes + stored)
            texts, self.stored = texts[distinct // 2], distinct % 2 == 1
        self.texts = pd.Series(texts, dtype="str")
        self.counts = np.bincount(self.codes, minlength=len(texts))
        self.lower = self.texts.str.lower()
        self.missing = missing or MissingCodes(())
        self.blank = (self.texts == "").to_numpy() | self.missing.in_texts(self.texts)
        self.absent = self.blank | self.lower.isin(MISSING_WORDS).to_numpy()

    @cached_property
    def numbers(self) -> Numbers:
        numbers = parse_numbers(self.texts.where(~self.absent, ""))
        point, comma = numbers.readings.values()
        return replace(numbers, readings={".": point, ",": np.where(self.stored, point, comma)})

    @cached_property
    def _dates(self) -> dict[bool, np.ndarray]:
        return parse_dates(self.lower.where(~self.absent, ""))

    def evidence(self, kind: str) -> Evidence:
        """How the texts read as a "number" or as a "date"."""
        return Evidence(self.numbers.readings if kind == "number" else self._dates, self.counts)

    @cached_property
    def likely_kind(self) -> str:
        """The kind that at least half of the filled rows have: "date", "number", or else "category"."""
        half = max(self.counts[~self.absent].sum() / 2, 1)
        if self.counts[self.texts.str.contains("[0-9０-９]") | (self.lower == "inf")].sum() < half:
            return "category"
        if self.counts[self.lower.str.match(SHAPE)].sum() >= half:
            return "date" if self.counts[self.evidence("date").readable].sum() >= half else "category"
        return "number" if self.counts[self.evidence("number").readable].sum() >= half else "category"

    def first_row(self, which: np.ndarray) -> int:
        """The position of the first row whose text is among `which`."""
        return int(np.argmax(which[self.codes]))


def are_values(texts: list[str]) -> np.ndarray:
    """Which of these texts are numbers or dates."""
    cells = Cells(pd.Series(texts, dtype="str"))
    return (cells.evidence("number").readable | cells.lower.str.match(SHAPE).to_numpy())[cells.codes]
