"""The cells of a text file or a sheet, as text, before anything is known about headers and types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairlab.io.sources import enforce_columns

Row = tuple[int, Sequence[str]]  # its number in the file, and its cells

_BATCH_CELLS = 100_000
_PADDING = " \t\r\n\0\xa0\u2007\u202f\u3000\u200b\ufeff"


@dataclass(frozen=True)
class Grid:
    """The rows that hold anything, each with its own width. Cells are trimmed and stored end to end."""

    unit: str  # what the analyst calls a row of this file: "line" or "row"
    cells: pa.Array
    numbers: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    filled: np.ndarray  # how many cells of the row hold something
    reach: np.ndarray  # the row's width without its trailing empty cells
    delimiter: str | None = None  # of a text file
    quoted: bool = False  # whether a text file starts with a quotation mark
    fractions: Mapping[int, list[int]] = field(default_factory=dict)  # of a sheet, by column: rows with true numbers

    @classmethod
    def collect(cls, rows: Iterable[Row], unit: str, **about: Any) -> Self:
        """Pack rows in batches, so that few cells are Python objects at any one time."""
        batches, batch, size = [], [], 0
        for row in rows:
            if row[1]:
                batch.append(row)
                size += len(row[1])
            if size >= _BATCH_CELLS:
                batches.append(_pack(batch))
                batch, size = [], 0
        cells, *figures = zip(*batches, _pack(batch), strict=True)
        numbers, widths, filled, reach = map(np.concatenate, figures)
        grid = cls(unit, pa.concat_arrays(cells), numbers, np.cumsum(widths) - widths, widths, filled, reach, **about)
        return grid.rows(filled > 0)

    def __len__(self) -> int:
        return len(self.numbers)

    def rows(self, which: Any) -> Self:
        """The rows under a slice or a mask."""
        per_row = ("numbers", "starts", "widths", "filled", "reach")
        return replace(self, **{name: getattr(self, name)[which] for name in per_row})

    def row(self, position: int) -> list[str]:
        return list(self.cells.slice(self.starts[position], self.reach[position]).to_pylist())

    def column(self, position: int) -> pd.Series:
        """One cell of each row; "" where the row is too short."""
        places = pa.array(self.starts + position, mask=self.widths <= position)
        return pd.Series(self.cells.take(places).fill_null(""), dtype="str")

    def stored(self, position: int) -> np.ndarray:
        """Which cells of a column are true numbers of a sheet, now written with a decimal point."""
        return np.isin(self.numbers, self.fractions.get(position, []))

    def place(self, position: int) -> str:
        """Where the analyst finds a row: "line 7"."""
        return f"{self.unit} {self.numbers[position]}"


def trimmed(cells: pa.Array) -> pa.Array:
    """Text without the spaces and invisible padding around it."""
    return pc.utf8_trim(cells, _PADDING)


def _pack(batch: list[Row]) -> tuple[pa.Array, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    cells = trimmed(pa.array(list(chain.from_iterable(row for _, row in batch)), pa.large_string()))
    widths = np.array([len(row) for _, row in batch], dtype=np.int64)
    starts = np.cumsum(widths) - widths
    holds = pc.binary_length(cells).to_numpy() > 0
    reach = np.maximum.reduceat(holds * (np.arange(1, len(cells) + 1) - np.repeat(starts, widths)), starts)
    enforce_columns(reach.max(initial=0))
    numbers = np.array([number for number, _ in batch], dtype=np.int64)
    return cells, numbers, widths, np.add.reduceat(holds, starts, dtype=np.int32), reach.astype(np.int32)
