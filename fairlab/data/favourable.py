"""A guess at which value of an outcome is the favourable one, from the words in it and in the column's name."""

from typing import Any

import pandas as pd

from fairlab._utils.frames import as_category, fold, kind_of
from fairlab.data.binning import FEW_VALUES, choose_edges
from fairlab.data.words import answer, means_unknown, names_harm, tone
from fairlab.errors import InputError

_HEIGHT = {"high": 1, "low": -1}


def suggest_favourable(values: pd.Series) -> dict[str, Any]:
    """A guess for a cleaned outcome column, as Spec keywords: a favourable value, or a cut-off for a score."""
    if values.isna().all():
        raise InputError(f"The column {values.name!r} is empty. Choose another outcome.")
    asks = tone(str(values.name)) or 1  # "yes" is bad news in a column called "defaulted", and so is "high"
    if kind_of(values) == "number" and values.nunique() > FEW_VALUES:
        middle = choose_edges(values, 2)[0]
        if asks < 0:
            return {"cutoff": middle, "favourable_side": "below"}
        # A score at the cut-off is favourable, so one at the lowest score would favour everyone.
        return {"cutoff": middle if middle > values.min() else values[values > middle].min()}

    def merit(level: str) -> tuple[int, bool, bool]:
        news = tone(level) or asks * (answer(level) or _HEIGHT.get(fold(level), 0))
        return news, not names_harm(level), not means_unknown(level)

    levels = as_category(values).cat.categories
    if len(levels) == 1 and values.hasnans and (tone(levels[0]) or asks) < 0:
        return {"favourable": None, "blank": "favourable"}  # only the refused are marked
    return {"favourable": max(reversed(levels[:1_000]), key=merit)}  # among equals, the last


def speaks_for_itself(outcome: str, values: list[str]) -> bool:
    """Whether the words of an outcome's name or values say which side is the good one."""
    return any(map(tone, [outcome, *values]))
