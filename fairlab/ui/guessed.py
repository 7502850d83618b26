"""Which settings are still fairlab's own guess, and how to tell the analyst."""

from typing import Any

import pandas as pd

from fairlab.data.looks import mistyped
from fairlab.data.spec import Spec
from fairlab.io.frames import clean_column, listing, named_frame

# By setting and column ("" where the setting is not one column's): a sentence, if the guess needs one of its own.
Guessed = dict[tuple[str, str], str]

OUTCOME, FAVOURABLE, PROTECTED = ("outcome", ""), ("favourable", ""), ("protected", "")
_MAIN = {OUTCOME: "the outcome", FAVOURABLE: "the favourable value", PROTECTED: "the protected attributes"}


def guessed_in(table: pd.DataFrame, spec: Spec) -> Guessed:
    """Every guess in what `suggest_spec` gave."""
    guessed = dict.fromkeys(_MAIN, "") | {("role", name): "" for name in (spec.id, *spec.ignore) if name is not None}
    for name, kind in spec.types.items():
        if found := mistyped(clean_column(named_frame(table)[name])):
            guessed["type", name] = (
                f"{name!r} is taken to hold {kind}s, with {listing(found.strays, 3)} as missing. "
                "If that is wrong, set its type under Data, Columns."
            )
    return guessed


def _setting(spec: Spec, setting: str, column: str) -> Any:
    favourable = (spec.outcome, spec.favourable, spec.cutoff, spec.favourable_side)
    return {
        "outcome": favourable,  # whoever chooses the favourable value has seen the outcome
        "favourable": favourable,
        "protected": spec.protected,
        "role": (column == spec.id, column in spec.ignore),
        "type": spec.types.get(column),
    }.get(setting)


def still_guessed(guessed: Guessed, old: Spec, new: Spec) -> Guessed:
    """The guesses that a change from `old` to `new` leaves untouched."""
    return {key: text for key, text in guessed.items() if _setting(old, *key) == _setting(new, *key)}


def sentences(guessed: Guessed, spec: Spec) -> list[str]:
    found = []
    if main := [words for key, words in _MAIN.items() if key in guessed]:
        named = " and ".join(filter(None, [", ".join(main[:-1]), main[-1]])).capitalize()
        verb = "are guesses. Check them" if len(main) > 1 or PROTECTED in guessed else "is a guess. Check it"
        found.append(f"{named} {verb} in the sidebar.")
    if left_out := [column for setting, column in guessed if setting == "role"]:
        names = ", ".join(listing([name]) + " (as the id)" * (name == spec.id) for name in left_out)
        found.append(f"Left out of the comparison by a guess: {names}. Roles are set under Data, Columns.")
    return [*found, *filter(None, guessed.values())]
