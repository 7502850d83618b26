"""A first guess at the roles of a table's columns, and which of those guesses nobody has confirmed."""

import re
from typing import Any, NamedTuple

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category, clean_lightly, kind_of, named_frame
from fairlab._utils.progress import checkpoint
from fairlab._utils.text import fold, label, listing
from fairlab.data.binning import FEW_VALUES, choose_edges
from fairlab.data.columns import (
    answer,
    attributes_in,
    count_distinct,
    is_constant,
    is_crowded,
    is_free_text,
    is_id,
    means_unknown,
    named_as_id,
    names_harm,
    tone,
    words_of,
)
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.stats.estimates import MIN_ROWS

# By setting and column ("" where the setting is not one column's): why the guess is in doubt, or "" if it is sure.
# It is saved and shared, so it quotes no cell.
Guessed = dict[tuple[str, str], str]

OUTCOME, FAVOURABLE, PROTECTED = ("outcome", ""), ("favourable", ""), ("protected", "")
_MAIN = {OUTCOME: "the outcome", FAVOURABLE: "the favourable value", PROTECTED: "the protected attributes"}
# How strongly a word in a column's name says that it is the outcome.
_DECISION, _LIKELY, _AMOUNT = 3, 2, 1
_HINTS = {
    **dict.fromkeys(("decision", "outcome"), _DECISION),
    **dict.fromkeys(("prediction", "label", "target", "result", "action", "class", "call", "callback"), _LIKELY),
    **dict.fromkeys(("salary", "wage", "wages", "pay", "earnings"), _AMOUNT),
}
_DECIDED = re.compile(
    r"(?:approv|grant|accept|admit|hire|select|promot|shortlist|releas|reject|refus|declin)\w*|pass(?:ed)?|den(?:y|ied)"
)
_HEIGHT = {"high": 1, "low": -1}
_GROUP_WORDS = {"sex": {"male", "female"}, "race": {"black", "white"}}
_SAMPLE_ROWS = 20_000


def guess_roles(table: pd.DataFrame) -> tuple[Spec, Guessed]:
    """A first guess at the outcome, its favourable side, the protected attributes and the id, from names and values.

    The outcome is sure if one column alone is called as decisions are. No column is ignored: what is no ground for
    comparing people follows from the roles, whenever they are set.
    """
    columns = {name: clean_lightly(values) for name, values in named_frame(table).items()}
    columns = {name: values for name, values in columns.items() if kind_of(values) != "vector" and values.count()}
    if not columns:
        raise InputError("The table holds no values, so it has no outcome to analyse.")
    fitness = {name: _fitness(name, values) for name, values in columns.items()}
    outcome = max(reversed(columns), key=fitness.__getitem__)  # among equals, the last column
    others = {name: values for name, values in columns.items() if name != outcome}
    ids = (name for name, values in others.items() if is_id(name, values) and not is_free_text(values))
    row_id = next((name for name in ids if count_distinct(columns[name]) == len(columns[name])), None)
    protected = _protected({name: values for name, values in others.items() if fitness[name].usable})
    spec = Spec(outcome, protected=protected, id=row_id, **suggest_favourable(columns[outcome]))
    decisions = [name for name, fit in fitness.items() if fit.plausible and fit.hint == _DECISION]
    return spec, {
        OUTCOME: "" if decisions == [outcome] else "No column is plainly the decision.",
        FAVOURABLE: side_doubt(columns[outcome], spec),
        PROTECTED: "" if protected else "No column is plainly a protected attribute.",
    }


def _sample(values: pd.Series) -> pd.Series:
    return values.iloc[:: max(len(values) // _SAMPLE_ROWS, 1)]


class _Fitness(NamedTuple):
    """What speaks for a column as the outcome, the weightiest first."""

    plausible: bool  # usable, and neither a protected attribute nor a date
    usable: bool  # it varies, and is no id or free text
    hint: int
    hint_alone: bool  # "decision" rather than "decision reason"
    two_values: bool
    few_values: bool


def _fitness(name: str, values: pd.Series) -> _Fitness:
    checkpoint()
    distinct = _sample(values).nunique()
    key = named_as_id(name) and distinct >= MIN_ROWS
    usable = not (key or is_crowded(values) or is_free_text(values) or is_id(name, values) or is_constant(values))
    plausible = usable and not _attributes(name, values) and kind_of(values) != "date"
    hint = _hint(name, values, distinct)
    alone = bool(hint) and len(words_of(name)) == 1
    return _Fitness(plausible, usable, hint, alone, distinct == 2, 1 < distinct <= FEW_VALUES)


def _hint(name: str, values: pd.Series, distinct: int) -> int:
    hint = max((_HINTS.get(word, 0) for word in words_of(name)), default=0)
    if distinct > FEW_VALUES:
        return hint if kind_of(values) == "number" else 0
    if tone(name) and "reason" not in words_of(name):
        return _DECISION if any(map(_DECIDED.fullmatch, words_of(name))) else max(hint, _LIKELY)
    worded = kind_of(values) == "category" and {1, -1} <= set(map(tone, _sample(values).dropna().unique()))
    return max(hint, _LIKELY if worded else 0)


def _attributes(name: str, values: pd.Series) -> set[str]:
    """The commonly protected attributes that a column's name, or else its few values, speak of."""
    if named := attributes_in(name):
        return named
    levels = values.cat.categories if values.dtype == "category" else ()
    said = set(map(fold, levels)) if len(levels) <= FEW_VALUES else set()
    return {attribute for attribute, words in _GROUP_WORDS.items() if words <= said}


def _protected(columns: dict[str, pd.Series]) -> list[str]:
    """For each attribute that the table speaks of, the plainest column that holds it."""

    def plainness(name: str) -> tuple[bool, int, bool]:
        values = _sample(columns[name])
        return values.count() >= len(values) / 2, -len(words_of(name)), kind_of(values) == "category"

    spoken_of = {name: _attributes(name, values) for name, values in columns.items() if values.count() > 1}
    attributes = set().union(*spoken_of.values())
    chosen = {
        max((n for n, found in spoken_of.items() if attribute in found), key=plainness) for attribute in attributes
    }
    return [name for name in columns if name in chosen]


def suggest_favourable(values: pd.Series) -> dict[str, Any]:
    """A guess for a cleaned outcome column, as Spec keywords: a favourable value, a cut-off or an amount."""
    if values.isna().all():
        raise InputError(f"The column {values.name!r} is empty. Choose another outcome.")
    asks = tone(str(values.name)) or 1  # "yes" is bad news in a column called "defaulted", and so is "high"
    if kind_of(values) == "number" and values.nunique() > FEW_VALUES:
        if any(_HINTS.get(word) == _AMOUNT for word in words_of(str(values.name))):
            return {"amount": True}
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


def side_doubt(outcome: pd.Series, spec: Spec) -> str:
    """Why the guessed favourable side is in doubt, unless the words of the column's name or values bear it out."""
    named = bool(tone(spec.outcome))
    values = list(map(label, several(spec.favourable)))
    said = spec.amount or any(
        tone(value) > 0 or (named and answer(value) and outcome.nunique() <= 2) for value in values
    )
    return "" if said else "Nothing in the table says which outcome is favourable."


def doubts(guessed: Guessed) -> list[str]:
    """Why the guesses must be confirmed before any finding. Empty if they are sure enough to go on with."""
    return [guessed[key] for key in _MAIN if guessed.get(key)]


def still_guessed(guessed: Guessed, old: Spec, new: Spec) -> Guessed:
    """The guesses that a change from `old` to `new` leaves untouched."""

    def chosen(spec: Spec, key: tuple[str, str]) -> Any:
        # Whoever chooses the favourable value has seen the outcome.
        side = (spec.outcome, spec.favourable, spec.cutoff, spec.favourable_side, spec.amount)
        return {OUTCOME: side, FAVOURABLE: side, PROTECTED: spec.protected}.get(key) or spec.role(key[1])

    return {key: text for key, text in guessed.items() if chosen(old, key) == chosen(new, key)}


def sentences(guessed: Guessed) -> list[str]:
    """The guesses in short, for an analyst who has the settings beside them."""
    found = []
    if main := [words for key, words in _MAIN.items() if key in guessed]:
        named = " and ".join(filter(None, [", ".join(main[:-1]), main[-1]])).capitalize()
        verb = "are guesses. Check them" if len(main) > 1 or PROTECTED in guessed else "is a guess. Check it"
        found.append(f"{named} {verb} in the sidebar.")
    return [*found, *(text for key, text in guessed.items() if text and key not in _MAIN)]


def unconfirmed(guessed: Guessed, spec: Spec) -> list[str]:
    """The guesses in full, for a reader who cannot see the settings. Empty once they are confirmed."""
    if spec.favourable is not None:
        favourable = f"{listing(several(spec.favourable))} is favourable"
    elif spec.amount:
        favourable = f"{'more' if spec.favourable_side == 'above' else 'less'} of it is favourable"
    elif spec.cutoff is not None:
        favourable = f"{spec.favourable_side} {spec.cutoff} is favourable"
    else:
        favourable = "a blank is favourable"
    main = {
        OUTCOME: f"the outcome is {spec.outcome!r}",
        FAVOURABLE: favourable,
        PROTECTED: f"the protected attributes are {listing(spec.protected) or 'none'}",
    }
    parts = [words for key, words in main.items() if key in guessed]
    if ignored := [name for setting, name in guessed if setting == "role" and name in spec.ignore]:
        parts.append(f"people are not compared on {listing(ignored, 4)}")
    stated = [f"These results rest on guesses that nobody has confirmed: {'; '.join(parts)}."] if parts else []
    return [*stated, *doubts(guessed)]
