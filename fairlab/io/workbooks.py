"""Excel workbooks, read by calamine."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fairlab._utils import progress
from fairlab._utils.frames import fold, label, listing
from fairlab.errors import InputError
from fairlab.io.grid import Grid, Row
from fairlab.io.log import Log
from fairlab.io.sources import CELL_BYTES, enforce_columns, enforce_size, refusing
from fairlab.io.xlsx import Archive

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(data: bytes, sheet: str | None, log: Log) -> Grid:
    """The chosen sheet, or the only visible one that holds anything."""
    with _opened(data) as book:
        name = _only(book, log) if sheet is None else _named(book, str(sheet), log)
        log.note(f"Read from the Excel sheet {name!r}.")
        fractions: dict[int, list[int]] = {}
        return Grid.collect(_rows(book.sheet(name), fractions, log), "row", fractions=fractions)


def sheets_in(data: bytes) -> list[str]:
    """The sheets to choose from; none if the file is no workbook."""
    if not data.startswith(WORKBOOKS):
        return []
    with _opened(data) as book:
        return book.in_use()


class _Book:
    """A workbook whose sheets are measured before calamine unpacks them."""

    def __init__(self, book: CalamineWorkbook, archive: Archive | None) -> None:
        self._book, self._archive = book, archive
        self.sheets = {about.name: about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet}

    def sheet(self, name: str) -> CalamineSheet:
        if self._archive:
            self._archive.check(name)
        return self._book.get_sheet_by_name(name)

    def in_use(self) -> list[str]:
        visible = [name for name, about in self.sheets.items() if about.visible == SheetVisibleEnum.Visible]
        return [name for name in visible if (self._archive.is_used(name) if self._archive else self.sheet(name).height)]


@contextmanager
def _opened(data: bytes) -> Iterator[_Book]:
    with refusing("The workbook is damaged, protected by a password, or no workbook. Save it again as .xlsx or CSV."):
        archive = Archive(data) if data.startswith(b"PK") else None
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            yield _Book(book, archive)


def _named(book: _Book, sheet: str, log: Log) -> str:
    if found := [name for name in book.sheets if fold(name) == fold(sheet)]:
        return sheet if sheet in found else found[0]
    choices = listing(book.sheets, 12)
    raise InputError(f"The workbook has no sheet named {sheet!r}. Set {log.option('sheet')} to one of {choices}.")


def _only(book: _Book, log: Log) -> str:
    used = book.in_use()
    if not used:
        raise InputError("The workbook is empty: no visible sheet holds a cell.")
    if len(used) > 1:
        choices = listing(used, 12)
        raise InputError(f"The workbook has {len(used)} sheets. Set {log.option('sheet')} to one of {choices}.")
    return used[0]


def _values(page: CalamineSheet) -> list[list[Any]]:
    """Every row from the first, with every column from A."""
    rows: list[list[Any]] = []
    margin = [""] * (page.start or (0, 0))[1]

    def problem() -> str:
        return (
            f"Row {len(rows) + 1} has a cell that is formatted as a date or a time, but whose number is too large "
            "to be one. Correct the cell, or format it as a number."
        )

    with refusing(problem):
        rows.extend(margin + row for row in page.iter_rows())
    return rows


def _rows(page: CalamineSheet, fractions: dict[int, list[int]], log: Log) -> Iterator[Row]:
    if page.end is None:
        return
    enforce_columns(page.width)
    rows, copied = _values(page), 0
    for (top, left), (bottom, _) in page.merged_cell_ranges or []:
        if top < min(bottom, len(rows) - 1) and left < len(rows[top]):
            log.note("A cell merged across rows gives its value to each of them.")
            below = rows[top + 1 : bottom + 1]
            copied += len(below) * (CELL_BYTES + len(str(rows[top][left])))
            enforce_size(copied)
            for row in below:
                row[left] = rows[top][left]

    def text(number: int, column: int, cell: Any) -> str:
        if type(cell) is float and not cell.is_integer():
            fractions.setdefault(column, []).append(number)
        return label(cell)

    with progress.task("Reading the sheet", len(rows)) as advance:
        for number, row in enumerate(rows, 1):
            yield number, [cell if type(cell) is str else text(number, column, cell) for column, cell in enumerate(row)]
            if not number % 1_000:
                advance(1_000)
