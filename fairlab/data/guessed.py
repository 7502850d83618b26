"""Which settings are still fairlab's own guess, and how to tell the analyst."""

from typing import Any

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import clean_column, label, listing, name_some, named_frame
from fairlab.data.favourable import speaks_for_itself
from fairlab.data.looks import mistyped
from fairlab.data.spec import Spec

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
    favourable = (spec.outcome, spec.favourable, spec.cutoff, spec.favourable_side, spec.amount)
    return {
        "outcome": favourable,  # whoever chooses the favourable value has seen the outcome
        "favourable": favourable,
        "protected": spec.protected,
        "role": spec.role(column),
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
    if names := _left_out(guessed, spec):
        found.append(f"Left out of the comparison by a guess: {names}. Roles are set under Data, Columns.")
    return [*found, *filter(None, guessed.values())]


def _left_out(guessed: Guessed, spec: Spec) -> str:
    names = [column for setting, column in guessed if setting == "role"]
    return name_some((listing([name]) + " (as the id)" * (name == spec.id) for name in names), 4)


def is_unsure(guessed: Guessed, spec: Spec) -> bool:
    """Whether the favourable side is a guess that no word in the table supports."""
    return FAVOURABLE in guessed and not speaks_for_itself(spec.outcome, list(map(label, several(spec.favourable))))


def unconfirmed(guessed: Guessed, spec: Spec) -> list[str]:
    """The guesses in full, for a reader who cannot see the settings. Empty once they are confirmed."""
    if spec.favourable is not None:
        favourable = f"{listing(several(spec.favourable))} is favourable"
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
    if names := _left_out(guessed, spec):
        parts.append(f"people are not compared on {names}")
    found = [f"These results rest on guesses that nobody has confirmed: {'; '.join(parts)}."] if parts else []
    if is_unsure(guessed, spec):
        found.append(
            "Nothing in the table says which outcome is favourable. If it is the other, every gap is reversed."
        )
    return [*found, *(text for (setting, _), text in guessed.items() if setting == "type")]
