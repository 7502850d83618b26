"""Stata files, read by pandas."""

import io
import re

import pandas as pd

from fairlab._utils.frames import named_frame
from fairlab.io.sources import CELL_BYTES, enforce_columns, enforce_size, refusing, rows_at_once

# From Stata 13 a tag; before that the version, the byte order and the type of file.
STATA = re.compile(rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01[\x00\x01]")


def read_stata(data: bytes) -> pd.DataFrame:
    """The table, with the labels of its values in place of their codes."""
    with refusing("The Stata file is damaged, or gives two values the same label. Export it from Stata as CSV."):
        with pd.read_stata(io.BytesIO(data), iterator=True) as reader:
            columns = len(reader.variable_labels())
        enforce_columns(columns)
        # A long text is stored once, however many cells use it, so the table is measured a few rows at a time.
        rows = rows_at_once(columns * (CELL_BYTES + data.rfind(b"</strls>") - data.find(b"<strls>")))
        size = 0
        with pd.read_stata(io.BytesIO(data), chunksize=rows, convert_categoricals=False, convert_dates=False) as parts:
            for part in parts:
                size += max(CELL_BYTES * part.size, part.memory_usage(deep=True).sum())
                enforce_size(size)
        return named_frame(pd.read_stata(io.BytesIO(data)))
