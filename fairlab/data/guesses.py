"""A first guess at the roles of a table's columns, from their names and values."""

from contextlib import suppress

import pandas as pd

from fairlab import limits
from fairlab.data.binning import FEW_VALUES
from fairlab.data.favourable import suggest_favourable
from fairlab.data.looks import is_free_text, is_id, mistyped, words_of
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.convert import convert
from fairlab.io.frames import clean_column, kind_of, named_frame

_PROTECTED = {
    *("sex", "gender", "race", "ethnicity", "ethnic", "age", "religion", "disability", "disabled", "nationality"),
    *("orientation", "pregnant", "pregnancy", "caste"),
}
# Strongest hints first.
_OUTCOMES = (
    *("decision", "outcome", "approved", "granted", "accepted", "admitted", "hired", "selected", "promoted", "passed"),
    *("denied", "rejected", "refused", "declined", "prediction", "label", "target", "result"),
)


def suggest_spec(table: pd.DataFrame) -> Spec:
    """A first guess at the roles, from names and values, that `prepare` accepts. The analyst must check it."""
    source = named_frame(table)
    columns = {name: clean_column(values) for name, values in source.items()}
    id_like = [name for name, values in columns.items() if is_id(name, values)]
    retyped = _retyped({name: values for name, values in columns.items() if name not in id_like})
    columns |= retyped
    distinct = {name: values.nunique() for name, values in columns.items()}
    if not any(distinct.values()):
        raise InputError("The table holds no values, so it has no outcome to analyse.")
    free_text = [name for name, values in columns.items() if is_free_text(values)]
    ids = [name for name in id_like if name not in free_text]
    crowded = [name for name, values in columns.items() if is_crowded(values)]
    unusable = {*free_text, *ids, *crowded, *(name for name in columns if not distinct[name])}

    def fitness(name: str) -> tuple[int, ...]:
        hint = max((len(_OUTCOMES) - _OUTCOMES.index(word) for word in words_of(name) if word in _OUTCOMES), default=0)
        plausible = name not in unusable and not words_of(name) & _PROTECTED and kind_of(columns[name]) != "date"
        return distinct[name] > 0, plausible, hint, distinct[name] == 2, 1 < distinct[name] <= FEW_VALUES

    outcome = max(reversed(columns), key=fitness)  # among equals, the last column
    others = [name for name in columns if name != outcome]
    protected = [name for name in others if name not in unusable and words_of(name) & _PROTECTED and distinct[name] > 1]
    row_id = next((name for name in ids if name != outcome and distinct[name] == len(source)), None)
    ignore = [name for name in others if name in unusable and name != row_id]
    types = {name: kind_of(values) for name, values in retyped.items()}
    return Spec(
        outcome, protected=protected, ignore=ignore, id=row_id, types=types, **suggest_favourable(columns[outcome])
    )


def is_crowded(values: pd.Series) -> bool:
    """Whether a cleaned column has too many categories to be a feature."""
    return kind_of(values) == "category" and values.nunique() > limits.limit("levels")


def _retyped(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """The columns that only stray texts keep from being numbers or dates, with those texts missing."""
    retyped = {}
    for name, values in columns.items():
        found = mistyped(values) if values.nunique() > FEW_VALUES else None
        if found and found.strays and not found.mixed_units:
            with suppress(InputError):  # it can be read in two ways
                retyped[name] = convert(values, found.kind)
    return retyped
