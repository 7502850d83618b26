"""The texts and numbers that the analyst says mean missing."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.arguments import by_column, several
from fairlab._utils.frames import label, require_column
from fairlab.io.numerals import parse_numbers

EVERY_COLUMN = "*"


def codes_by_column(missing_values: Any) -> dict[str, list[Any]]:
    """`missing_values` in its general form, in which a plain list stands under EVERY_COLUMN."""
    given = missing_values if isinstance(missing_values, Mapping) else {EVERY_COLUMN: missing_values}
    return {name: found for name, codes in by_column("missing_values", given) if (found := several(codes))}


class MissingCodes:
    """A code matches its text in any letter case and, if it is a number, that number however it is written."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._given = list(dict.fromkeys(map(_key, values)))
        texts = pd.Series(self._given, dtype="str")
        self._numbers = pd.Series(_plain_numbers(texts) if len(texts) else [], index=texts, dtype=float).dropna()
        self._found = {""}

    def __bool__(self) -> bool:
        return bool(self._given)

    def has_matched(self, code: Any) -> bool:
        return _key(code) in self._found

    def in_texts(self, texts: pd.Series) -> np.ndarray:
        """Which trimmed texts are codes, whatever the decimal mark."""
        if not self:
            return np.zeros(len(texts), dtype=bool)
        lower = texts.str.lower()
        found = lower.isin(self._given).to_numpy()
        self._found.update(lower[found])
        return found | self.in_numbers(_plain_numbers(texts)) if len(self._numbers) else found

    def in_numbers(self, values: np.ndarray) -> np.ndarray:
        found = np.isin(values, self._numbers)
        self._found.update(self._numbers.index[self._numbers.isin(values[found])])
        return found


class FileCodes(dict[str, MissingCodes]):
    """The codes of each column of one file."""

    def __init__(self, missing_values: Any, columns: Iterable[str]) -> None:
        self._given, names = codes_by_column(missing_values), pd.DataFrame(columns=list(columns))
        for name in self._given.keys() - {EVERY_COLUMN}:
            require_column(names, name)
        everywhere = self._given.get(EVERY_COLUMN, [])
        super().__init__({name: MissingCodes([*everywhere, *self._given.get(name, [])]) for name in names})

    @property
    def unused(self) -> dict[str, list[Any]]:
        """The codes that have matched nothing so far, under the column for which they were given."""
        unused: dict[str, list[Any]] = {}
        for name, codes in self._given.items():
            sought = self.values() if name == EVERY_COLUMN else [self[name]]
            if idle := [code for code in codes if not any(column.has_matched(code) for column in sought)]:
                unused[name] = idle
        return unused


def _key(code: Any) -> str:
    return label(code).strip().lower()


def _plain_numbers(texts: pd.Series) -> np.ndarray:
    """NaN for a text that is no number, could be two (1.000), or is a label with a leading zero (099)."""
    point, comma = parse_numbers(texts).readings.values()
    values = np.where(np.isnan(point), comma, np.where(np.isnan(comma) | (comma == point), point, np.nan))
    return np.where(texts.str.fullmatch("0[0-9]+"), np.nan, values)
