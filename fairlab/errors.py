"""The errors and the warning that fairlab raises for its users."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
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


class Question(InputError):
    """The input has two readings that give different figures, so fairlab asks which is meant.

    Attributes
    ----------
    question : str
        In words that suit Python, the command and the screen alike. The message adds how to answer in Python.
    setting : str
        The argument that answers it.
    choices : dict
        By each answer in words, the arguments that give it. A plain list is taken as the values of `setting`.
    columns : tuple of str
        The columns concerned.
    kind : str
        What it is about; by default the setting.

    Examples
    --------
    >>> import fairlab, pandas as pd
    >>> table = pd.DataFrame({"sex": ["F", "M"], "approved": [1, 0], "defaulted": [0, 1]})
    >>> try:
    ...     fairlab.error_rates(table, fairlab.Spec("approved", 1, ["sex"], truth="defaulted"))
    ... except fairlab.Question as asked:
    ...     print(asked.choices)
    {'0': {'truth_favourable': '0'}, '1': {'truth_favourable': '1'}}
    """

    def __init__(
        self,
        question: str,
        setting: str,
        choices: Mapping[str, Mapping[str, Any]] | Iterable[Any] = (),
        columns: Iterable[str] = (),
        kind: str = "",
    ) -> None:
        if not isinstance(choices, Mapping):
            choices = {str(value): {setting: value} for value in choices}
        self.question, self.setting, self.columns, self.kind = question, setting, tuple(columns), kind or setting
        self.choices = {answer: dict(arguments) for answer, arguments in choices.items()}
        super().__init__(question, setting, self.choices, self.columns, self.kind)

    def __str__(self) -> str:
        answers = []
        for answer, arguments in self.choices.items():
            written = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
            answers.append(written if answer in map(str, arguments.values()) else f"{written} ({answer})")
        return f"{self.question} Answer with {' or '.join(answers) or self.setting + '='}."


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


_hushed = ContextVar("hushed", default=False)


@contextmanager
def hushed() -> Iterator[None]:
    """Hold back `warn_all` in this thread, for a caller that shows a result's cautions itself."""
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)


def warn_all(cautions: Iterable[str]) -> None:
    """Warn the caller of a public function."""
    if _hushed.get():
        return
    for caution in cautions:
        warnings.warn(caution, FairlabWarning, stacklevel=3)
