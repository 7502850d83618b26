"""A column turned into the type that the analyst asked for."""

import pandas as pd

from fairlab._utils.frames import as_category, clean_column, kind_of
from fairlab.errors import InputError
from fairlab.io.cells import Cells
from fairlab.io.inference import Inference
from fairlab.io.log import Log
from fairlab.io.options import Options

_CONVENTION = {"number": "the decimal mark", "date": "the order of day and month"}


def convert(values: pd.Series, kind: str) -> pd.Series:
    """The cleaned column as a "number", "category" or "date". A cell that is not one becomes missing."""
    values = clean_column(values)
    if kind_of(values) == kind:
        return values
    if kind == "category":
        return as_category(values)
    name = str(values.name)
    try:
        read = Inference(Log(), Options(), {name: kind}).run({name: Cells(as_category(values))})[name]
    except InputError:
        raise InputError(
            f"Some texts in {name!r} can be read as two different {kind}s. Read the file again with "
            f"{_CONVENTION[kind]} set and any stray texts listed as missing, or convert the column yourself."
        ) from None
    return clean_column(read.set_axis(values.index).rename(values.name))
