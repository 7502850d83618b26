"""A guess at which value of an outcome is the favourable one, from the words in it and in the column's name."""

import re
from typing import Any

import pandas as pd

from fairlab.data.binning import FEW_VALUES, choose_edges
from fairlab.data.looks import words_of
from fairlab.errors import InputError
from fairlab.io.cells import MISSING_WORDS
from fairlab.io.frames import as_category, fold, kind_of

_GOOD = (
    r"(?:approv|grant|accept|admit|hire|select|promot|success|eligib|qualif|offer|award|shortlist|favou?rab|suitab"
    r"|satisf|genehmig|bewillig|angenommen|accord|aprobad|aceptad|goedgekeurd)\w*|good|pass(?:ed)?|(?:re)?paid"
)
_ADVERSE = (
    r"(?:reject|refus|declin|fail|default|recid|reoffen|fraud|dismiss|terminat|revok|arrest|convict|delinquen"
    r"|abgelehnt|rejet|rechaz|deneg|afgewezen)\w*|den(?:y|ie[ds]|ial)|bad|poor|fired|adverse|risky?"
    rf"|(?:un|in|dis|non)(?:{_GOOD})"
)
_NEGATIONS = {"not", "no", "non", "never", "nicht"}
_YES, _NO = {"yes", "y", "true", "1", "ja", "oui", "sí", "si"}, {"no", "n", "false", "0", "nein", "nee", "non"}


def suggest_favourable(values: pd.Series) -> dict[str, Any]:
    """A guess for a cleaned outcome column, as Spec keywords: a favourable value, or a cut-off for a score."""
    if values.isna().all():
        raise InputError(f"The column {values.name!r} is empty. Choose another outcome.")
    asks = _tone(str(values.name)) or 1  # "yes" is bad news in a column called "defaulted"
    if kind_of(values) == "number" and values.nunique() > FEW_VALUES:
        middle = choose_edges(values, 2)[0]
        if asks < 0:
            return {"cutoff": middle, "favourable_side": "below"}
        # A score at the cut-off is favourable, so one at the lowest score would favour everyone.
        return {"cutoff": middle if middle > values.min() else values[values > middle].min()}

    def names_harm(level: str) -> bool:
        return any(re.fullmatch(_ADVERSE, word) for word in words_of(level))

    def merit(level: str) -> tuple[int, bool, bool]:
        word = fold(level)
        answer = (word in _YES) - (word in _NO or bool(words_of(level) & _NEGATIONS))
        return (
            _tone(level) or (word == "low") or asks * answer,
            not names_harm(level),
            level.lower() not in MISSING_WORDS,
        )

    levels = as_category(values).cat.categories
    return {"favourable": max(reversed(levels[:1_000]), key=merit)}  # among equals, the last


def _tone(text: str) -> int:
    """1 for good news ("Approved", "No default"), -1 for bad ("Ineligible", "Not hired"), and otherwise 0."""
    words = words_of(text)
    if adverse := [word for word in words if re.fullmatch(_ADVERSE, word)]:
        # Only a negation directly in front counts: "Rejected, no income" is still bad news.
        negated = rf"(?<![^\W_])(?:{'|'.join(_NEGATIONS)}|low)[ _-]?"
        return 1 if all(re.search(negated + word, text.lower()) for word in adverse) else -1
    if any(re.fullmatch(_GOOD, word) for word in words):
        return -1 if words & _NEGATIONS else 1
    return 0
