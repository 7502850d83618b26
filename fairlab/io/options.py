"""The choices that override the reader's own. `read_table` documents them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fairlab.errors import InputError
from fairlab.io.arguments import choice

_SPELLED = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class Options:
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    header_row: int | None = None
    ragged_rows: str = "refuse"
    missing_values: Iterable[Any] = ()
    types: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        choice("decimal", self.decimal, (".", ",", None))
        choice("day_first", self.day_first, (True, False, None))
        choice("ragged_rows", self.ragged_rows, ("refuse", "skip", "pad"))
        if self.delimiter is not None:
            self.delimiter = _SPELLED.get(self.delimiter, str(self.delimiter))
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise InputError(f"delimiter must be one character, such as ';' or 'tab', not {self.delimiter!r}.")
