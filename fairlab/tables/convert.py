"""A column turned into the type that the analyst asked for."""

import pandas as pd

from fairlab.tables.frames import as_category, clean_column, kind_of


def convert(values: pd.Series, kind: str) -> pd.Series:
    """The cleaned column as a "number", "category" or "date". A cell that is not one becomes missing."""
    values = clean_column(values)
    if kind_of(values) == kind:
        return values
    if kind == "category":
        return as_category(values)
    text = as_category(values).astype("str")
    return clean_column(
        pd.to_numeric(text, errors="coerce") if kind == "number" else pd.to_datetime(text, errors="coerce")
    )
