"""A column turned into the type that the analyst asked for."""

import numpy as np
import pandas as pd

from fairlab.errors import InputError
from fairlab.io.cells import Cells
from fairlab.io.frames import as_category, clean_column, kind_of


def convert(values: pd.Series, kind: str) -> pd.Series:
    """The cleaned column as a "number", "category" or "date". A cell that is not one becomes missing."""
    values = clean_column(values)
    if kind_of(values) == kind:
        return values
    if kind == "category":
        return as_category(values)
    texts = as_category(values).astype("str").str.strip()
    if kind == "date":
        texts = texts.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    else:
        texts = texts.replace({"False": "0", "True": "1"})
    cells = Cells(texts)
    evidence = cells.evidence(kind)
    if evidence.shown is None and evidence.disputed.any():
        raise InputError(
            f"{cells.texts[np.argmax(evidence.disputed)]!r} in {values.name!r} can be read as two different {kind}s. "
            f"Read the file again with {'decimal' if kind == 'number' else 'day_first'} set and any stray texts "
            "in missing_values, or convert the column yourself."
        )
    read = evidence.readings.get(evidence.shown, next(iter(evidence.readings.values())))
    return clean_column(pd.Series(read[cells.codes], index=values.index, name=values.name))
