"""A first guess at the roles of a table's columns, from their names and values."""

from contextlib import suppress

import pandas as pd

from fairlab._utils.frames import kind_of, named_frame
from fairlab.data.binning import FEW_VALUES, categorise, decide_edges
from fairlab.data.favourable import suggest_favourable
from fairlab.data.looks import count_distinct, is_free_text, is_id, mistyped, named_as_id
from fairlab.data.rows import clean_lightly, is_crowded
from fairlab.data.spec import Spec
from fairlab.data.words import attributes_in, words_of
from fairlab.errors import InputError
from fairlab.io.convert import convert
from fairlab.stats.association import cramers_v, cross_counts
from fairlab.stats.estimates import MIN_ROWS

# Strongest hints first.
_OUTCOMES = (
    *("decision", "outcome", "approved", "granted", "accepted", "admitted", "hired", "selected", "promoted", "passed"),
    *("denied", "rejected", "refused", "declined", "prediction", "label", "target", "result", "action"),
)
_SAMPLE_ROWS = 20_000
_RELATED = 0.3  # Cramér's V


def suggest_spec(table: pd.DataFrame) -> Spec:
    """A first guess at the roles, from names and values, that `prepare` accepts. The analyst must check it."""
    columns = {name: clean_lightly(values) for name, values in named_frame(table).items()}
    id_like = [name for name, values in columns.items() if is_id(name, values)]
    retyped = _retyped({name: values for name, values in columns.items() if name not in id_like})
    columns |= retyped
    distinct = {name: _few_distinct(values) for name, values in columns.items()}
    if not any(distinct.values()):
        raise InputError("The table holds no values, so it has no outcome to analyse.")
    free_text = [name for name, values in columns.items() if is_free_text(values)]
    ids = [name for name in id_like if name not in free_text]
    keys = [name for name in columns if named_as_id(name) and distinct[name] >= MIN_ROWS]
    crowded = [name for name, values in columns.items() if is_crowded(values)]
    unusable = {*free_text, *ids, *keys, *crowded, *(name for name in columns if not distinct[name])}

    def fitness(name: str) -> tuple[int, ...]:
        hint = max((len(_OUTCOMES) - _OUTCOMES.index(word) for word in words_of(name) if word in _OUTCOMES), default=0)
        plausible = name not in unusable and not attributes_in(name) and kind_of(columns[name]) != "date"
        alone = bool(hint) and len(words_of(name)) == 1  # "decision" rather than "decision reason"
        return distinct[name] > 0, plausible, hint, alone, distinct[name] == 2, 1 < distinct[name] <= FEW_VALUES

    outcome = max(reversed(columns), key=fitness)  # among equals, the last column
    others = [name for name in columns if name != outcome]
    protected, namesakes = _protected({n: columns[n] for n in others if n not in unusable and distinct[n] > 1})
    row_id = next((name for name in ids if name != outcome and count_distinct(columns[name]) == len(table)), None)
    ignore = [name for name in others if (name in unusable or name in namesakes) and name != row_id]
    types = {name: kind_of(values) for name, values in retyped.items()}
    return Spec(
        outcome, protected=protected, ignore=ignore, id=row_id, types=types, **suggest_favourable(columns[outcome])
    )


def _sample(values: pd.Series) -> pd.Series:
    return values.iloc[:: max(len(values) // _SAMPLE_ROWS, 1)]


def _few_distinct(values: pd.Series) -> int:
    """The number of different values: exactly if they are few, and otherwise at least."""
    seen = _sample(values).nunique()
    return seen if seen > MIN_ROWS else values.nunique()


def _protected(columns: dict[str, pd.Series]) -> tuple[list[str], list[str]]:
    """For each attribute that the names mention, the plainest column that holds it; and its other codings."""

    def plainness(name: str) -> tuple[bool, int, bool]:
        values = _sample(columns[name])
        return values.count() >= len(values) / 2, -len(words_of(name)), kind_of(values) == "category"

    def groups(name: str) -> pd.Categorical:
        values = _sample(columns[name])
        return categorise(values, decide_edges(values))

    chosen, namesakes = set(), []
    for attribute in set().union(*map(attributes_in, columns)):
        names = [name for name in columns if attribute in attributes_in(name)]
        chosen.add(best := max(names, key=plainness))
        # Accounts and houses have an age too.
        namesakes += [
            name
            for name in names
            if attribute != "age" or cramers_v(cross_counts(groups(name).codes, groups(best).codes)) >= _RELATED
        ]
    return [name for name in columns if name in chosen], [name for name in namesakes if name not in chosen]


def _retyped(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """The columns that only stray texts keep from being numbers or dates, with those texts missing."""
    retyped = {}
    for name, values in columns.items():
        found = mistyped(values)
        if found and found.strays and not found.lossy and values.nunique() > FEW_VALUES:
            with suppress(InputError):  # it can be read in two ways
                retyped[name] = convert(values, found.kind)
    return retyped
