"""The choices that override the reader's own, what messages call them, and the log of what the reader did."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fairlab._utils.arguments import by_column, choice, several
from fairlab._utils.frames import KINDS
from fairlab._utils.text import label, listing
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
        for option in ("decimal", "day_first", "totals", "dash"):
            choice(option, getattr(self, option), (*CHOICES[option], None))
        choice("ragged_rows", self.ragged_rows, ("refuse", *CHOICES["ragged_rows"]))
        if not isinstance(self.header_row, Integral | None):
            raise InputError(f"header_row must be the number of a line, not {self.header_row!r}.")
        if not isinstance(self.encoding, str | None):
            raise InputError(f"encoding must be a name, such as 'cp1250', not {self.encoding!r}.")
        if self.delimiter is not None:
            self.delimiter = _SPELLED.get(str(self.delimiter), str(self.delimiter))
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise InputError(f"delimiter must be one character, such as ';' or 'tab', not {self.delimiter!r}.")

    def codes_for(self, column: str) -> list[str]:
        """What also means missing in a column, as lower-case text."""
        return [label(code).strip().lower() for name in (EVERY_COLUMN, column) for code in self.codes.get(name, [])]


class Log:
    """What the reader did, in the order that it arose. A caution is a note on something that it may have got wrong."""

    def __init__(self, wording: Wording = as_argument) -> None:
        self._wording = wording
        self._columns: dict[str, list[str]] = {}
        self._cautions: set[str] = set()
        self.codes_found: set[tuple[str, str]] = set()  # each column with each of its codes for missing that it holds
        self.untyped: list[str] = []  # a sentence on each column that stray texts kept from being numbers or dates
        self.unfinished: dict[str, dict[str, Any]] = {}  # by such a column, the options under which it can be converted

    def option(self, name: str, value: Any = None) -> str:
        """An option, or its setting to `value`, as this analyst knows it: an argument, a flag or a control."""
        return self._wording(name, value)

    def note(self, text: str, column: str | None = None) -> None:
        """Record a sentence. With `column`, `text` is a heading under which all such columns are listed."""
        self._columns.setdefault(text, []).extend([] if column is None else [column])

    def caution(self, text: str, column: str | None = None) -> None:
        self.note(text, column)
        self._cautions.add(text)

    def sentences(self) -> tuple[list[str], list[Caution]]:
        """All the notes, and those of them that are cautions."""
        notes = {text: f"{text}: {listing(names, 12)}." if names else text for text, names in self._columns.items()}
        cautions = [Caution(notes[text], "reading", self._columns[text]) for text in notes if text in self._cautions]
        return list(notes.values()), cautions
