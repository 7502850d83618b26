"""The error and the warning that fairlab raises for its users, and the check on counts that every part needs."""

import logging
import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """The input cannot be analysed as given. The message names the cause and the fix.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.Spec("hired", "yes", ["hired"])
    Traceback (most recent call last):
    fairlab.errors.InputError: The column 'hired' cannot be both the outcome and protected. Give it one role.
    """


class FairlabWarning(UserWarning):
    """A result was produced, but it is easy to misread. The message says why.

    Examples
    --------
    To stop on any of them, as in a scheduled job:

    >>> import warnings, fairlab
    >>> with warnings.catch_warnings(action="error", category=fairlab.FairlabWarning):
    ...     rates = fairlab.group_rates(*fairlab.load_example("german"))
    """


def describe(error: BaseException) -> str:
    """What to tell the analyst. Tracebacks go to the log, never to a page."""
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger("fairlab").error("Unexpected failure", exc_info=error)
    return f"fairlab failed unexpectedly ({type(error).__name__}). Your work is intact; the log has the details."


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """`value` as an int, unless it is no whole number or is below `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def warn_all(cautions: Iterable[str]) -> None:
    """Warn the caller of a public function."""
    for caution in cautions:
        warnings.warn(caution, FairlabWarning, stacklevel=3)
