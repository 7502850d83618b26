"""What little fairlab reads into the words of a column's name or a value. It serves questions and guesses."""

import re

from fairlab.io.cells import MISSING_WORDS

_UNKNOWN = re.compile(
    r"\bnot? (?:available|applicable|provided|stated|reported|specified|recorded|disclosed|given|known|answer|response)"
    r"|\bun(?:known|specified|disclosed|recorded|reported|available|stated)\b|\bmissing\b|^(?:9{2,}|8{3,}|-9+)$"
)
_WITHHELD = re.compile(r"\bprefer(?:s|red)? not\b|^(?:declined?|refused)\b|\bdo(?:n.t| not) (?:know|wish)")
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
_PROTECTED = {
    "sex": {"sex", "gender", "male", "female"},
    "race": {"race"},
    "ethnicity": {"ethnicity", "ethnic"},
    "disability": {"disability", "disabled"},
    "pregnancy": {"pregnant", "pregnancy"},
    **{word: {word} for word in ("age", "religion", "nationality", "orientation", "caste")},
}


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def attributes_in(name: str) -> set[str]:
    """The commonly protected attributes that a column's name mentions."""
    words = words_of(name)
    return {attribute for attribute, names in _PROTECTED.items() if words & names}


def is_age(name: str) -> bool:
    return bool(words_of(name) & {"age", "years", "birth", "born"})


def means_unknown(level: str) -> bool:
    """Whether a value says that nothing was recorded. "None" does not: it is a religion too."""
    text = level.lower().replace("_", " ").strip()
    return text in MISSING_WORDS - {"none"} or not text or bool(_UNKNOWN.search(text))


def is_unknown_group(level: str) -> bool:
    """The same, or that people would not say. Among outcomes, "declined" means something else."""
    return means_unknown(level) or bool(_WITHHELD.search(level.lower()))


def answer(level: str) -> int:
    """1 for a way to write yes, -1 for no or a negation, and otherwise 0."""
    word = level.strip().lower()
    return (word in _YES) - (word in _NO or bool(words_of(level) & _NEGATIONS))


def names_harm(text: str) -> bool:
    return any(re.fullmatch(_ADVERSE, word) for word in words_of(text))


def tone(text: str) -> int:
    """1 for good news ("Approved", "No default"), -1 for bad ("Ineligible", "Not hired"), and otherwise 0."""
    words = words_of(text)
    if adverse := [word for word in words if re.fullmatch(_ADVERSE, word)]:
        # Only a negation directly in front counts: "Rejected, no income" is still bad news.
        negated = rf"(?<![^\W_])(?:{'|'.join(_NEGATIONS)}|low)[ _-]?"
        return 1 if all(re.search(negated + word, text.lower()) for word in adverse) else -1
    if any(re.fullmatch(_GOOD, word) for word in words):
        return -1 if words & _NEGATIONS else 1
    return 0
