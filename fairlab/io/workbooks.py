"""Excel workbooks, read by calamine."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fairlab import progress
from fairlab.errors import InputError
from fairlab.io.frames import fold, label, listing
from fairlab.io.grid import Grid, Row
from fairlab.io.log import Log
from fairlab.io.sources import enforce_columns, enforce_size

# A cell with content: its column letters, its row, and the number of its shared string if it has one.
_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"(?:[^>/]* t="s"[^>/]*><[\w:]*v>(\d{1,9})|[^>/]*>)')
_STRING_END = re.compile(rb"</(?:\w+:)?si>")
_CALAMINE_CELL_BYTES = 32
_WINDOW = 1 << 21


class SheetNeeded(InputError):
    """The workbook has several sheets, named in `sheets`, and none was chosen."""

    sheets: list[str]


def read_workbook(data: bytes, sheet: str | int | None, log: Log) -> Grid:
    """The chosen sheet, or the only visible one that holds anything."""
    try:
        if data.startswith(b"PK"):
            _check_archive(data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            worksheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
            names = [about.name for about in worksheets]
            visible = [about.name for about in worksheets if about.visible == SheetVisibleEnum.Visible]
            page = _only(book, visible) if sheet is None else book.get_sheet_by_name(_named(names, sheet))
            log.note(f"Read from the Excel sheet {page.name!r}.")
            fractions: dict[int, list[int]] = {}
            return Grid.collect(_rows(page, fractions, log), "row", fractions=fractions)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            "The workbook is damaged, protected by a password, or not a workbook. Save it again as .xlsx or CSV."
        ) from None


def _named(names: list[str], sheet: str | int) -> str:
    found = [name for name in names if fold(name) == fold(str(sheet))]
    if found:
        return sheet if sheet in found and isinstance(sheet, str) else found[0]
    raise InputError(f"The workbook has no sheet named {sheet!r}. Set sheet to one of {listing(names, 12)}.")


def _only(book: CalamineWorkbook, names: list[str]) -> CalamineSheet:
    used, only = [], None
    for name in names:
        if (page := book.get_sheet_by_name(name)).height:
            used.append(name)
            only = page
    if only is None:
        raise InputError("The workbook is empty: no visible sheet holds a cell.")
    if len(used) > 1:
        error = SheetNeeded(f"The workbook has {len(used)} sheets. Set sheet to one of {listing(used, 12)}.")
        error.sheets = used
        raise error
    return only


def _rows(page: CalamineSheet, fractions: dict[int, list[int]], log: Log) -> Iterator[Row]:
    if page.end is None:
        return
    enforce_columns(page.width)
    rows = page.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in page.merged_cell_ranges or []:
        if top < min(bottom, len(rows) - 1) and left < len(rows[top]):
            log.note("A cell merged across rows gives its value to each of them.")
            for row in rows[top + 1 : bottom + 1]:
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


def _check_archive(data: bytes) -> None:
    """Refuse, before calamine allocates it, a workbook that is small only while it is packed."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        if "xl/workbook.xml" not in names:
            raise InputError(
                "The file is a zip archive but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV."
            )
        enforce_size(sum(member.file_size for member in archive.infolist()))
        strings = b"".join(archive.read(name) for name in names if name.lower().endswith("sharedstrings.xml"))
        ends = np.fromiter((match.end() for match in _STRING_END.finditer(strings)), dtype=np.int64)
        lengths = np.diff(ends, prepend=strings.find(b"<si"), append=ends[-1:] if len(ends) else 0)
        for name in names:
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_sheet(archive.read(name), lengths)


def _check_sheet(xml: bytes, string_lengths: np.ndarray) -> None:
    # calamine holds the whole rectangle up to the farthest cell, and a copy of a shared string for each use.
    height = width = text = start = 0
    with progress.task("Checking the workbook", len(xml)) as advance:
        while start < len(xml):
            end = xml.find(b"c>", start + _WINDOW) + 1 or len(xml)
            if cells := _CELL.findall(xml, start, end):
                letters, rows, shared = zip(*cells, strict=True)
                width = max(width, *map(_column_number, set(letters)))
                height = max(height, *map(int, set(rows)))
                text += string_lengths.take([int(number) for number in shared if number], mode="clip").sum()
                enforce_columns(width)
                enforce_size(height * width * _CALAMINE_CELL_BYTES + text)
            advance(end - start)
            start = end


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
