"""Where a table came from, in enough detail to load it the same way again."""

from dataclasses import dataclass, field
from typing import IO, Any

import pandas as pd

from fairlab.io.options import Options
from fairlab.io.reading import read

READ_OPTIONS = ("sheet", "encoding", "delimiter", "decimal", "day_first", "header_row", "ragged_rows", "missing_values")


@dataclass(frozen=True)
class Source:
    """An "example", a "file" or a "frame", the options with which it was loaded, and what the reader had to say."""

    kind: str = "frame"
    name: str = "your table"
    options: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()


def read_file(name: str, content: bytes | IO[bytes], options: dict[str, Any]) -> tuple[pd.DataFrame, Source]:
    reading = read(content, Options(**options), name)
    return reading.table, Source("file", name, options, tuple(reading.notes), tuple(reading.cautions))
