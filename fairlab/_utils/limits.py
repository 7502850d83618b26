"""Sizes past which work is refused. The environment variable FAIRLAB_MAX_<NAME> changes each."""

import os

from fairlab.errors import InputError

DEFAULTS = {
    "upload_mb": 200,
    "unpacked_mb": 1_000,
    "saved_mb": 50,
    "columns": 500,
    "levels": 1_000,
    "rules": 1_000_000,
    "matrix_mb": 2_000,
    "pages": 200,
    "kept_hours": 12,
    "kept_mb": 1_000,
}
# Tells the widgets in a kernel that this Jupyter takes messages as large as an upload.
LARGE_MESSAGES = "FAIRLAB_LARGE_MESSAGES"


def _variable(name: str) -> str:
    return f"FAIRLAB_MAX_{name.upper()}"


def limit(name: str) -> int:
    """The limit now in force."""
    text = os.environ.get(_variable(name), str(DEFAULTS[name]))
    if not text.isdecimal():
        raise InputError(f"{_variable(name)} must be a whole number, not {text!r}.")
    return int(text)


def enforce(name: str, amount: float, problem: str, remedy: str) -> None:
    """Refuse an `amount` over the limit. `problem` is a clause and `remedy` an imperative, without full stops."""
    most = limit(name)
    if amount > most:
        unit = " MB" if name.endswith("_mb") else ""
        raise InputError(f"{problem}; the limit is {most:,}{unit}. {remedy}, or raise {_variable(name)}.")
