"""The choices that override the reader's own, what messages call them, and the log of what the reader did."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fairlab._utils.arguments import by_column, choice, several
from fairlab._utils.frames import KINDS
from fairlab._utils.text import listing
from fairlab.errors import InputError
from fairlab.results import Caution

# Names an option, or with a value its setting, so as to follow "Set": decimal, or decimal=','.
Wording = Callable[[str, Any], str]

CONTROLS = {
    "sheet": "Sheet",
    "encoding": "Encoding",
    "delimiter": "Between columns",
    "decimal": "Decimal mark",
    "day_first": "Dates start with",
    "header_row": "Line of the names",
    "ragged_rows": "Uneven lines",
    "totals": "Doubtful totals",
    "dash": "A dash among amounts",
    "missing_values": "Also means missing",
}
CHOICES: dict[str, dict[Any, str]] = {
    "delimiter": {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"},
    "decimal": {".": "point", ",": "comma"},
    "day_first": {True: "the day", False: "the month"},
    "ragged_rows": {"skip": "leave out", "pad": "fill up"},
    "totals": {"skip": "leave out", "keep": "keep"},
    "dash": {"zero": "zero", "missing": "missing"},
}
AS_WRITTEN = "text as written"  # what the workbench calls a column that is read as a category
EVERY_COLUMN = "*"
_SPELLED = {word: mark for mark, word in CHOICES["delimiter"].items()} | {"\\t": "\t"}


def as_argument(option: str, value: Any) -> str:
    return option if value is None else f"{option}={value!r}"


def as_control(option: str, value: Any) -> str:
    if option == "types":
        kinds = {name: AS_WRITTEN if kind == "category" else kind for name, kind in value.items()}
        return " and ".join(f"the type of {name!r} to “{kind}”" for name, kind in kinds.items())
    control = f"“{CONTROLS[option]}”"
    return control if value is None else f"{control} to {CHOICES.get(option, {}).get(value, value)}"


def codes_by_column(missing_values: Any) -> dict[str, list[Any]]:
    """`missing_values` in its general form, in which a plain list stands under EVERY_COLUMN."""
    given = missing_values if isinstance(missing_values, Mapping) else {EVERY_COLUMN: missing_values}
    return {name: found for name, codes in by_column("missing_values", given) if (found := several(codes))}


@dataclass
class Options:
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    header_row: int | None = None
    ragged_rows: str = "refuse"
    missing_values: Iterable[Any] | Mapping[str, Any] = ()
    types: Mapping[str, str] | None = None
    totals: str | None = None
    dash: str | None = None

    def __post_init__(self) -> None:
        self.kinds = {name: choice("A type", kind, KINDS) for name, kind in by_column("types", self.types)}
        self.codes = codes_by_column(self.missing_values)
        choice("decimal", self.decimal, (".", ",", None))
        choice("day_first", self.day_first, (True, False, None))
        choice("ragged_rows", self.ragged_rows, ("refuse", "skip", "pad"))
        choice("totals", self.totals, ("skip", "keep", None))
        choice("dash", self.dash, ("zero", "missing", None))
        if not isinstance(self.header_row, Integral | None):
            raise InputError(f"header_row must be the number of a line, not {self.header_row!r}.")
        if not isinstance(self.encoding, str | None):
            raise InputError(f"encoding must be a name, such as 'cp1250', not {self.encoding!r}.")
        if self.delimiter is not None:
            self.delimiter = _SPELLED.get(str(self.delimiter), str(self.delimiter))
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise InputError(f"delimiter must be one character, such as ';' or 'tab', not {self.delimiter!r}.")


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
    def cautions(self) -> list[Caution]:
        found = {text: columns for text, columns in self._columns.items() if text in self._cautions}
        return [Caution(self._sentence(text), "reading", columns) for text, columns in found.items()]
