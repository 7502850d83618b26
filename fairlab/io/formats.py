"""From a file's bytes to its cells, within the limits: text, Excel, Parquet and Stata."""

import csv
import gzip
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self, TextIO
from xml.etree import ElementTree
from xml.parsers import expat

import chardet
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fairlab._utils import limits, progress
from fairlab._utils.frames import EXACT_FLOATS, fold, label, listing, name_some, named_frame
from fairlab.errors import InputError
from fairlab.io.options import Log

Source = str | os.PathLike[str] | bytes | IO[Any]

# What a cell costs in memory besides its text. Without it, a small file of empty cells could unpack to any size.
CELL_BYTES = 8


def enforce_size(size: float) -> None:
    """Refuse a table that takes `size` bytes or more, if that is past the limit."""
    problem = f"Unpacked, the file takes {size / 1e6:,.0f} MB or more"
    limits.enforce("unpacked_mb", size / 1e6, problem, "Save fewer rows or columns")


def enforce_columns(count: int) -> None:
    limits.enforce("columns", count, f"The file has {count:,} columns", "Save only those you need")


def rows_at_once(longest: int) -> int:
    """How many rows of up to `longest` bytes can be unpacked together, to be measured, without passing the limit."""
    return max(1, min(1 << 16, limits.limit("unpacked_mb") * 500_000 // max(1, longest)))


@contextmanager
def refusing(problem: str | Callable[[], str]) -> Iterator[None]:
    """Turn whatever a library raises on a file into an InputError, even a Rust panic, which is no Exception."""
    try:
        yield
    except (InputError, Warning, progress.Cancelled, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        raise InputError(problem() if callable(problem) else problem) from error


def unpacked_bytes(source: Source, log: Log) -> bytes:
    data = _content(source)
    if not data.startswith(b"\x1f\x8b"):
        return data
    log.note("Unpacked from gzip.")
    damaged = "The gzip file is damaged or cut short. Download or compress it again."
    with refusing(damaged), gzip.open(io.BytesIO(data)) as file:
        # A first pass keeps nothing, so that refusing a file costs no memory.
        while file.read(_BLOCK):
            enforce_size(file.tell())
        file.seek(0)
        return file.read()


def _content(source: Source) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        enforce_size(len(source))
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        if "\0" in str(source):
            raise InputError("A path cannot hold a NUL character. Pass a file's content as bytes.")
        try:
            path = Path(source).expanduser()
            enforce_size(path.stat().st_size)
            with path.open("rb") as file:
                return _drain(file)
        except OSError as error:
            raise InputError(f"Cannot open {os.fspath(source)[:200]!r}: {error.strerror}. Check the path.") from None
    if not hasattr(source, "read") or getattr(source, "closed", False):
        raise InputError(f"Expected a path, bytes or an open file; this {type(source).__name__} is none of them.")
    try:
        return _drain(source)
    except UnicodeDecodeError:
        raise InputError("The file was opened as text in the wrong encoding. Open it with mode 'rb'.") from None


def _drain(file: IO[Any]) -> bytes:
    content = io.BytesIO()
    while block := file.read(_BLOCK):
        content.write(block.encode() if isinstance(block, str) else block)
        enforce_size(content.tell())
    return content.getvalue()


Row = tuple[int, Sequence[str]]  # its number in the file, and its cells

_BATCH_CELLS = 100_000
_PADDING = " \t\r\n\0\xa0\u2007\u202f\u3000\u200b\ufeff"


@dataclass(frozen=True)
class Grid:
    """The rows that hold anything, each with its own width. Cells are trimmed and stored end to end."""

    unit: str  # what the analyst calls a row of this file: "line" or "row"
    cells: pa.Array
    numbers: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    filled: np.ndarray  # how many cells of the row hold something
    reach: np.ndarray  # the row's width without its trailing empty cells
    delimiter: str | None = None  # of a text file
    quoted: bool = False  # whether a text file starts with a quotation mark
    fractions: Mapping[int, list[int]] = field(default_factory=dict)  # of a sheet, by column: rows with true numbers

    @classmethod
    def collect(cls, rows: Iterable[Row], unit: str, **about: Any) -> Self:
        """Pack rows in batches, so that few cells are Python objects at any one time."""
        batches, batch, size = [], [], 0
        for row in rows:
            if row[1]:
                batch.append(row)
                size += len(row[1])
            if size >= _BATCH_CELLS:
                batches.append(_pack(batch))
                batch, size = [], 0
        cells, *figures = zip(*batches, _pack(batch), strict=True)
        numbers, widths, filled, reach = map(np.concatenate, figures)
        grid = cls(unit, pa.concat_arrays(cells), numbers, np.cumsum(widths) - widths, widths, filled, reach, **about)
        return grid.rows(filled > 0)

    def __len__(self) -> int:
        return len(self.numbers)

    def rows(self, which: Any) -> Self:
        """The rows under a slice or a mask."""
        per_row = ("numbers", "starts", "widths", "filled", "reach")
        return replace(self, **{name: getattr(self, name)[which] for name in per_row})

    def row(self, position: int) -> list[str]:
        return list(self.cells.slice(self.starts[position], self.reach[position]).to_pylist())

    def column(self, position: int) -> pd.Series:
        """One cell of each row; "" where the row is too short."""
        places = pa.array(self.starts + position, mask=self.widths <= position)
        return pd.Series(self.cells.take(places).fill_null(""), dtype="str")

    def stored(self, position: int) -> np.ndarray:
        """Which cells of a column are true numbers of a sheet, now written with a decimal point."""
        return np.isin(self.numbers, self.fractions.get(position, []))

    def place(self, position: int) -> str:
        """Where the analyst finds a row: "line 7"."""
        return f"{self.unit} {self.numbers[position]}"


def trimmed(cells: pa.Array) -> pa.Array:
    """Text without the spaces and invisible padding around it."""
    return pc.utf8_trim(cells, _PADDING)


def _pack(batch: list[Row]) -> tuple[pa.Array, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    cells = trimmed(pa.array(list(chain.from_iterable(row for _, row in batch)), pa.large_string()))
    widths = np.array([len(row) for _, row in batch], dtype=np.int64)
    starts = np.cumsum(widths) - widths
    holds = pc.binary_length(cells).to_numpy() > 0
    reach = np.maximum.reduceat(holds * (np.arange(1, len(cells) + 1) - np.repeat(starts, widths)), starts)
    enforce_columns(reach.max(initial=0))
    numbers = np.array([number for number, _ in batch], dtype=np.int64)
    return cells, numbers, widths, np.add.reduceat(holds, starts, dtype=np.int32), reach.astype(np.int32)


# Single-byte encodings cannot be told apart on a few accents, so any but the Western one must be named.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars", " ": "spaces"}
_DOCUMENT = re.compile(r'\s*(<!doctype|<html|<\?xml|<table|%pdf|\{\\rtf|(\[\s*)?\{\s*")', re.IGNORECASE)
_SAMPLE_CHARACTERS = 20_000


def read_delimited(data: bytes, encoding: str | None, delimiter: str | None, log: Log) -> Grid:
    if not data:
        raise InputError("The file is empty.")
    named = encoding or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    try:
        return _read(data, named or "utf-8", delimiter, log)
    except LookupError:
        raise InputError(f"There is no text encoding {encoding!r}. Try 'utf-8', 'cp1252' or 'utf-16'.") from None
    except clevercsv.Error:  # it parses anything else
        raise InputError(
            "The file holds NUL characters, so it is not a table as it stands. Remove them, or save it again as CSV."
        ) from None
    except UnicodeError:
        cause = f"is not valid {named} text" if named else "is not a table: it holds binary data, as an image does"
        raise InputError(
            f"The file {cause}. Save the table as CSV UTF-8, Excel or Parquet, "
            f"or set {log.option('encoding')} to the one it was saved in, such as 'cp1250'."
        ) from None


def _read(data: bytes, encoding: str, delimiter: str | None, log: Log) -> Grid:
    text = io.TextIOWrapper(io.BytesIO(data), encoding)  # which also turns every kind of line end into "\n"
    sample = text.read(_SAMPLE_CHARACTERS)
    if _DOCUMENT.match(sample):
        raise InputError("The file is a web page, JSON, XML or a document. Save the table as CSV, Excel or Parquet.")
    # Neither is part of the table: a byte order mark, and the line that tells Excel the delimiter.
    declared = re.match(r'\ufeff?"?sep=(.)"?\n', sample)
    text.seek(0)
    text.read(declared.end() if declared else sample.startswith("\ufeff"))
    delimiter = delimiter or (declared[1] if declared else None)
    dialect = clevercsv.Detector().detect(sample, delimiters=list(delimiter or _DELIMITERS))
    delimiter = delimiter or (dialect and dialect.delimiter) or ","
    escape = "\\" if dialect and dialect.escapechar == "\\" and dialect.quotechar == '"' else None
    enforce_size(CELL_BYTES * (data.count(delimiter.strip(" ").encode() or b"\n") + data.count(b"\n")))

    log.note(f"Read as {encoding} text with {_DELIMITERS.get(delimiter, repr(delimiter))} between columns.")
    if encoding == "Windows-1252":
        log.note(f"If letters look wrong, set {log.option('encoding')}, for example to 'cp1250' or 'cp1251'.")
    rows = _rows(text, len(data), delimiter, escape, first_line=2 if declared else 1, log=log)
    return Grid.collect(rows, "line", delimiter=delimiter, quoted=sample.startswith('"'))


def _holds_rows(cell: str, width: int, delimiter: str) -> bool:
    """Whether a quoted cell has a row's worth of delimiters on each line. One comma in prose is too common to count."""
    fits = cell.count(delimiter) == (width - 1) * cell.count("\n") > 0
    return fits and (width > 2 or cell[0] in (delimiter, "\n"))


def _rows(text: TextIO, size: int, delimiter: str, escape: str | None, first_line: int, log: Log) -> Iterator[Row]:
    lines = (line.strip(" \n") + "\n" for line in text) if delimiter == " " else text
    # Strict, or a stray quotation mark would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, escapechar=escape, skipinitialspace=True, strict=True)
    line, done, joined = first_line, 0, []
    with progress.task("Reading the file", size) as advance:
        try:
            for count, row in enumerate(reader, 1):
                yield line, row
                if first_line + reader.line_num > line + 1 and any(_holds_rows(c, len(row), delimiter) for c in row):
                    joined.append(f"line {line}")
                line = first_line + reader.line_num
                if not count % 2_000:
                    advance(text.buffer.tell() - done)
                    done = text.buffer.tell()
        except csv.Error as error:
            if "field limit" in str(error):
                cause = f"A cell that starts on line {line} runs past {csv.field_size_limit():,} characters"
            else:
                cause = f"A quotation mark on line {line} is not closed at the end of its cell"
            raise InputError(
                f'{cause}. Put the whole cell in quotation marks and double any inside it ("5"" disk"), '
                f"or set {log.option('delimiter')} if it is not {delimiter!r}."
            ) from None
    if joined:
        log.caution(
            f"From {name_some(joined)}, quotation marks join what look like separate rows into one cell. "
            "If they are ditto marks or stray, rows were lost: correct the file."
        )


_CALAMINE_CELL_BYTES = 32
_BLOCK = 1 << 18


class Archive:
    """The parts of a workbook. Those that every sheet needs are checked at once, and a sheet when it is asked for."""

    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        shared = self._parts(".rels", "workbook.xml", "workbook.xml.rels", "sharedStrings.xml", "styles.xml")
        self._shared_size = sum(part.file_size for part in shared)
        enforce_size(self._shared_size)
        links = self._elements(".rels", "Relationship")
        books = {_file_name(link["Target"]) for link in links if link["Type"].endswith("/officeDocument")}
        # calamine would read the other kinds too, unmeasured.
        if books != {"workbook.xml"} or self._parts("workbook.bin", "content.xml"):
            raise InputError(
                "The file is a zip archive but not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV."
            )

    def check(self, sheet: str) -> None:
        """Refuse a sheet that is small only while it is packed."""
        parts = self._parts_of(sheet)
        packed = sum(part.file_size for part in parts)
        enforce_size(self._shared_size + packed)
        with progress.task("Checking the workbook", packed) as advance:
            for extent in self._scan(parts, self._string_lengths):
                enforce_columns(extent.width)
                enforce_size(extent.height * extent.width * _CALAMINE_CELL_BYTES + extent.text)
                advance(_BLOCK)

    def is_used(self, sheet: str) -> bool:
        """Whether any cell holds something. The search ends at the first."""
        for blocks, extent in enumerate(self._scan(self._parts_of(sheet), [])):
            if extent.height:
                return True
            enforce_size(blocks * _BLOCK)
        return False

    def _parts(self, *names: str) -> list[zipfile.ZipInfo]:
        """The parts of these names in any folder and letter case, so that none which calamine finds is missed."""
        wanted = set(map(_file_name, names))
        return [part for part in self._zip.infolist() if _file_name(part.filename) in wanted]

    def _elements(self, part: str, tag: str) -> Iterator[dict[str, str]]:
        for found in self._parts(part):
            for element in ElementTree.fromstring(self._zip.read(found)).iterfind(f".//{{*}}{tag}"):
                yield {name.rpartition("}")[2]: value for name, value in element.items()}

    def _parts_of(self, sheet: str) -> list[zipfile.ZipInfo]:
        ids = {found.get("id") for found in self._elements("workbook.xml", "sheet") if found.get("name") == sheet}
        links = self._elements("workbook.xml.rels", "Relationship")
        if parts := self._parts(*(link["Target"] for link in links if link.get("Id") in ids)):
            return parts
        raise KeyError(sheet)

    @cached_property
    def _string_lengths(self) -> list[int]:
        lengths = []
        for part in self._parts("sharedStrings.xml"):
            for _, element in ElementTree.iterparse(self._zip.open(part)):
                if element.tag.rpartition("}")[2] == "si":
                    lengths.append(len("".join(element.itertext()).encode()))
                    element.clear()
        return lengths

    def _scan(self, parts: list[zipfile.ZipInfo], string_lengths: list[int]) -> Iterator["_Extent"]:
        for part in parts:
            extent = _Extent(string_lengths)
            with self._zip.open(part) as file:
                while block := file.read(_BLOCK):
                    extent.parser.Parse(block)
                    yield extent


class _Extent:
    """How far the filled cells reach, and their shared text. A row or cell without an address follows the last."""

    def __init__(self, string_lengths: list[int]) -> None:
        self.height = self.width = self.text = 0
        self._lengths = string_lengths
        self._line = self._row = self._column = 0
        self._shared = False
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self._row, self._column = self._line, self._column + 1
            if address := attributes.get("r"):
                letters = address.rstrip("0123456789")
                self._row, self._column = int(address[len(letters) :]), _column_number(letters)
            self._shared = attributes.get("t") == "s"
        elif tag in ("v", "is"):
            self.height, self.width = max(self.height, self._row), max(self.width, self._column)
            self.parser.CharacterDataHandler = self._string_used if self._shared else None
        elif tag == "row":
            self._line, self._column = int(attributes.get("r", self._line + 1)), 0

    def _string_used(self, number: str) -> None:
        if self._shared and self._lengths:
            # calamine takes what is no number for the first string.
            self.text += self._lengths[int(number) % len(self._lengths) if number.isdecimal() else 0]
        self._shared = False


def _file_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name.lower()


@lru_cache(maxsize=1_000)
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters.upper()[-8:])))


WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(data: bytes, sheet: str | None, log: Log) -> Grid:
    """The chosen sheet, or the only visible one that holds anything."""
    with _opened(data) as book:
        name = _only(book, log) if sheet is None else _named(book, str(sheet), log)
        log.note(f"Read from the Excel sheet {name!r}.")
        fractions: dict[int, list[int]] = {}
        return Grid.collect(_sheet_rows(book.sheet(name), fractions, log), "row", fractions=fractions)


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


def _sheet_rows(page: CalamineSheet, fractions: dict[int, list[int]], log: Log) -> Iterator[Row]:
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


# Past this many rows, text that repeats is handed over as a category, which takes a tenth of the room.
LONG_TABLE = 1_000_000
_CODE_BYTES = 4
_SHORT_TEXT = 40


def read_parquet(data: bytes) -> tuple[pd.DataFrame, list[str]]:
    """The table with its saved types, and its columns of plain text that came as categories to save room.

    A named index becomes a column, so that it can be the id.
    """
    with refusing("The Parquet file is damaged or cut short, or holds a date past the year 9999. Save it again."):
        file = _open(data)
        columns, apart = _columns(file, data)
        schema = file.schema_arrow
        rest = pa.Table.from_arrays(columns, schema.names, metadata=schema.metadata)
        rest = rest.select([place for place in range(len(schema)) if place not in apart])
        del columns
        table = rest.to_pandas(self_destruct=True) if rest.num_columns else pd.DataFrame()
        for place, values in apart.items():
            position = sum(name not in _indexes(schema) for name in schema.names[:place])
            table.insert(position, schema.names[place], values.array, allow_duplicates=True)
    pa.default_memory_pool().release_unused()
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    return named_frame(table), [schema.names[place] for place in apart]


def _columns(file: pq.ParquetFile, data: bytes) -> tuple[list[pa.ChunkedArray], dict[int, pd.Series]]:
    """Each column in its saved type, but by their places those that pandas would convert wastefully or inexactly."""
    size, schema, apart = _size_of_cells(file), file.schema_arrow, {}
    columns = _open(data, _coded(file, data)).read(use_pandas_metadata=True).columns
    with progress.task("Reading the file", len(schema)) as advance:
        for place, saved in enumerate(schema):
            column, free = columns[place], saved.name not in _indexes(schema)
            compact, text = free and _repeats(column, saved.type), sum(map(_text_bytes, column.chunks))
            # A category of long texts still counts for something, since later steps may write it out.
            size += max(0, text // 8 - _CODE_BYTES * len(column)) if compact else text
            enforce_size(size)
            if compact or (free and _is_inexact(column)):
                apart[place] = (column if compact else column.cast(pa.string())).to_pandas()
            columns[place] = pa.nulls(len(column)) if place in apart else _as_saved(column, saved.type)
            advance()
    return columns, apart


def _as_saved(column: pa.ChunkedArray, saved: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type) and not pa.types.is_dictionary(saved):
        column = column.cast(column.type.value_type)  # Arrow has no direct way from codes to a string view
    return column.cast(saved)


def _indexes(schema: pa.Schema) -> list[object]:
    return list((schema.pandas_metadata or {}).get("index_columns", []))


def _open(data: bytes, coded: list[str] | None = None) -> pq.ParquetFile:
    # In nanoseconds, which is the default, the INT96 date 9999-12-31 wraps round to 1816.
    return pq.ParquetFile(pa.BufferReader(data), read_dictionary=coded, coerce_int96_timestamp_unit="us")


def _chunks(file: pq.ParquetFile, column: int) -> list[pq.ColumnChunkMetaData]:
    return [file.metadata.row_group(group).column(column) for group in range(file.num_row_groups)]


def _size_of_cells(file: pq.ParquetFile) -> int:
    """What the table takes apart from its text, which the footer tells."""
    enforce_columns(file.metadata.num_columns)
    size = packed = 0
    for place, column in enumerate(file.schema):
        cell = _CODE_BYTES if column.physical_type == "BYTE_ARRAY" else max(CELL_BYTES, column.length or 0)
        size += cell * sum(chunk.num_values for chunk in _chunks(file, place))
        packed += sum(chunk.total_uncompressed_size for chunk in _chunks(file, place))
    enforce_size(max(size, packed))
    return size


def _coded(file: pq.ParquetFile, data: bytes) -> list[str]:
    """The columns of text to read as codes. The others are known, once this returns, to fit the limit as they are.

    The file holds a repeated text once, and the table once for every row. Codes tell that without unpacking it.
    """
    coded, size, room = [], 0, limits.limit("unpacked_mb") * 1e6
    for place, column in enumerate(file.schema):
        if column.physical_type != "BYTE_ARRAY":
            continue
        chunks = _chunks(file, place)
        values = sum(chunk.num_values for chunk in chunks)
        if any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings):
            longest = max(chunk.total_uncompressed_size for chunk in chunks)
            for batch in file.iter_batches(rows_at_once(longest), columns=[column.path]):  # it has no codes
                size += batch.nbytes
                enforce_size(size)
        elif LONG_TABLE < values <= (room - size) / _SHORT_TEXT and _holds_short_ids(data, column.path):
            size += _SHORT_TEXT * values  # it would take seconds to give them codes
        else:
            coded.append(column.path)
    return coded


def _holds_short_ids(data: bytes, path: str) -> bool:
    """Whether each row group starts with texts that all differ, and its whole dictionary has no long one."""
    file = _open(data, [path])
    for group in range(file.num_row_groups):
        first = next(file.iter_batches(1_000, row_groups=[group], columns=[path]), None)
        if not first or not isinstance(first[0], pa.DictionaryArray) or len(first[0].dictionary) < len(first):
            return False
        if pc.max(pc.binary_length(first[0].dictionary)).as_py() > _SHORT_TEXT:
            return False
    return True


def _text_bytes(values: pa.Array) -> int:
    """What the text in an array takes once it is written out."""
    if isinstance(values, pa.DictionaryArray):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if isinstance(values, pa.StructArray):
        return sum(map(_text_bytes, values.flatten()))
    if isinstance(values, pa.StringArray | pa.LargeStringArray):
        return int(pc.sum(pc.binary_length(values)).as_py() or 0)
    return _text_bytes(values.values) if hasattr(values, "values") else 0


def _repeats(column: pa.ChunkedArray, saved: pa.DataType) -> bool:
    if len(column) <= LONG_TABLE or saved not in (pa.string(), pa.large_string(), pa.string_view()):
        return False
    return pa.types.is_dictionary(column.type) and 2 * sum(len(c.dictionary) for c in column.chunks) <= len(column)


def _is_inexact(column: pa.ChunkedArray) -> bool:
    """Whether these are whole numbers that a missing value would turn into floats too short for them."""
    if not pa.types.is_integer(column.type) or column.null_count in (0, len(column)):
        return False
    return bool(np.abs(np.array(list(pc.min_max(column).as_py().values()), dtype=float)).max() >= EXACT_FLOATS)


# From Stata 13 a tag; before that the version, the byte order and the type of file.
STATA = re.compile(rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01[\x00\x01]")


def read_stata(data: bytes) -> pd.DataFrame:
    """The table, with the labels of its values in place of their codes."""
    with refusing("The Stata file is damaged, or gives two values the same label. Export it from Stata as CSV."):
        with pd.read_stata(io.BytesIO(data), iterator=True) as reader:
            columns = len(reader.variable_labels())
        enforce_columns(columns)
        # A long text is stored once, however many cells use it, so the table is measured a few rows at a time.
        rows = rows_at_once(columns * (CELL_BYTES + data.rfind(b"</strls>") - data.find(b"<strls>")))
        size = 0
        with pd.read_stata(io.BytesIO(data), chunksize=rows, convert_categoricals=False, convert_dates=False) as parts:
            for part in parts:
                size += max(CELL_BYTES * part.size, part.memory_usage(deep=True).sum())
                enforce_size(size)
        return named_frame(pd.read_stata(io.BytesIO(data)))
