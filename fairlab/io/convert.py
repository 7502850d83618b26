"""A column turned into the type that the analyst asked for."""

import pandas as pd

from fairlab.errors import InputError
from fairlab.io.cells import Cells
from fairlab.io.frames import as_category, clean_column, kind_of
from fairlab.io.inference import Inference
from fairlab.io.log import Log
from fairlab.io.options import Options

# What is a date or a number only because the analyst says so.
_SPELLINGS = {"date": {r"^(\d{4})(\d\d)(\d\d)$": r"\1-\2-\3"}, "number": {"^False$": "0", "^True$": "1"}}


def convert(values: pd.Series, kind: str) -> pd.Series:
    """The cleaned column as a "number", "category" or "date". A cell that is not one becomes missing."""
    values = clean_column(values)
    if kind_of(values) == kind:
        return values
    if kind == "category":
        return as_category(values)
    name, texts = str(values.name), as_category(values).astype("str").str.strip()
    texts = texts.replace(_SPELLINGS[kind], regex=True)
    try:
        read = Inference(Log(), Options(), {name: kind}).run({name: Cells(texts)})[name]
    except InputError as error:
        raise InputError(f"Read the file again to choose between two different {kind}s. {error}") from None
    return clean_column(read.set_axis(values.index).rename(values.name))
