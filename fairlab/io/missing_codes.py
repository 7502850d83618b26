"""The texts and numbers that the analyst says mean missing."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairlab.io.frames import label
from fairlab.io.numerals import parse_numbers


class MissingCodes:
    """A code matches its text in any letter case and, if it is a number, that number however it is written."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._given = {label(value).strip().lower(): label(value) for value in values}
        texts = pd.Series(list(self._given), dtype="str")
        self._numbers = pd.Series(_plain_numbers(texts) if len(texts) else [], index=texts, dtype=float).dropna()
        self._found = {""}

    def __bool__(self) -> bool:
        return bool(self._given)

    @property
    def unused(self) -> list[str]:
        """The codes that have matched nothing so far."""
        return [code for text, code in self._given.items() if text not in self._found]

    def in_texts(self, texts: pd.Series) -> np.ndarray:
        """Which trimmed texts are codes, whatever the decimal mark."""
        lower = texts.str.lower()
        found = lower.isin(list(self._given)).to_numpy()
        self._found.update(lower[found])
        return found | self.in_numbers(_plain_numbers(texts)) if len(self._numbers) else found

    def in_numbers(self, values: np.ndarray) -> np.ndarray:
        found = np.isin(values, self._numbers)
        self._found.update(self._numbers.index[self._numbers.isin(values[found])])
        return found


def _plain_numbers(texts: pd.Series) -> np.ndarray:
    """NaN for a text that is no number, could be two (1.000), or is a label with a leading zero (099)."""
    point, comma = parse_numbers(texts).readings.values()
    values = np.where(np.isnan(point), comma, np.where(np.isnan(comma) | (comma == point), point, np.nan))
    return np.where(texts.str.fullmatch("0[0-9]+"), np.nan, values)
