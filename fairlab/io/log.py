"""What the reader did to a file, in sentences for the analyst."""

from typing import Any

from fairlab._utils.frames import listing
from fairlab.io.options import Wording, as_argument


class Log:
    """Notes in the order they arose. A caution is a note about something that the reader could have got wrong."""

    def __init__(self, wording: Wording = as_argument) -> None:
        self._wording = wording
        self._columns: dict[str, list[str]] = {}
        self._cautions: set[str] = set()
        self.untyped: list[str] = []

    def option(self, name: str, value: Any = None) -> str:
        """An option, or its setting to `value`, as this analyst knows it: an argument, a flag or a control."""
        return self._wording(name, value)

    def note(self, text: str, column: str | None = None) -> None:
        """Record a sentence. With `column`, `text` is a heading under which all such columns are listed."""
        self._columns.setdefault(text, []).extend([] if column is None else [column])

    def caution(self, text: str, column: str | None = None) -> None:
        self.note(text, column)
        self._cautions.add(text)

    def _sentence(self, text: str) -> str:
        return f"{text}: {listing(self._columns[text], 12)}." if self._columns[text] else text

    @property
    def notes(self) -> list[str]:
        return [self._sentence(text) for text in self._columns]

    @property
    def cautions(self) -> list[str]:
        return [self._sentence(text) for text in self._columns if text in self._cautions]
