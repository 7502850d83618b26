"""From a file's bytes to its cells, within the limits: text, Excel, Parquet and Stata."""

import csv
import gzip
import io
import json
import os
import pickle
import re
import sys
import time
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any, Self, TextIO, cast

import chardet
import clevercsv
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from fairlab._utils import progress, resources
from fairlab._utils.frames import in_pandas, named_frame
from fairlab._utils.text import counted, fold, label, listing, name_some
from fairlab.errors import InputError
from fairlab.io import unpacking
from fairlab.io.options import Log, Options

Source = str | os.PathLike[str] | bytes | IO[Any]
Row = tuple[int, Sequence[str]]  # its number in the file, and its cells

# A format is known by its first bytes, whatever the file is called.
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_PARQUET = re.compile(rb"PAR1\x15")
_STATA = re.compile(rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01[\x00\x01]")  # before Stata 13: version, byte order, type
_UNREAD_FORMATS = {
    "an SPSS file": rb"\$FL[23]",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[AX][23]\n|X\n\0\0\0",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
}

# What a cell costs in memory, even an empty one. Without it, a small file of empty cells could unpack to any size.
_CELL_BYTES = 8
_CODE_BYTES = 4  # of a cell that is a code into its column's values
_ROW_BYTES = 32
_LIBRARY_BYTES = 400e6  # what a library may take for itself, beside twice the limit on a file's size
_BLOCK = 1 << 20
_BATCH_CELLS = 100_000
PADDING = " \t\r\n\0\xa0\u2007\u202f\u3000\u200b\ufeff"
# Ends the text of a sheet's true number with decimals, to tell it from a typed "1.234". No workbook can hold this sign.
STORED = "\uffff"


@dataclass(frozen=True)
class Grid:
    """The rows that hold anything, each with its own width. Cells are stored end to end, as they are written."""

    unit: str  # what the analyst calls a row of this file: "line" or "row"
    cells: pa.ChunkedArray  # in batches of whole rows
    batch_starts: np.ndarray
    starts: np.ndarray
    numbers: np.ndarray
    widths: np.ndarray
    filled: np.ndarray  # how many cells of the row hold something
    reach: np.ndarray  # the row's width without its trailing empty cells
    delimiter: str | None = None  # of a text file
    quoted: bool = False  # whether a text file starts with a quotation mark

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
        progress.checkpoint()
        starts = np.cumsum([0, *map(len, cells)]), np.cumsum(widths) - widths
        grid = cls(unit, pa.chunked_array(cells), *starts, numbers, widths, filled, reach, **about)
        return grid[filled > 0]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> Self:
        """The rows under a slice, a mask or their rising positions."""
        per_row = ("starts", "numbers", "widths", "filled", "reach")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_row})

    def row(self, position: int) -> list[str]:
        """Its trimmed cells, up to the last that holds something."""
        cells = self.cells.slice(self.starts[position], self.reach[position]).to_pylist()
        return [cell.strip(PADDING + STORED) for cell in cells]

    def written(self, position: int) -> pd.Series:
        """One cell of each row; "" where the row is too short."""
        progress.checkpoint()
        cuts, parts = np.searchsorted(self.starts, self.batch_starts), []
        for batch in np.flatnonzero(np.diff(cuts)):  # Arrow's own `take` would first copy all the batches into one
            rows = slice(cuts[batch], cuts[batch + 1])
            places, short = self.starts[rows] + position - self.batch_starts[batch], self.widths[rows] <= position
            parts.append(self.cells.chunk(batch).take(pa.array(places, mask=short)).fill_null(""))
        return pd.Series(pa.chunked_array(parts, pa.large_string()), dtype="str")

    def column(self, position: int) -> pd.Series:
        """The same, trimmed."""
        return self.written(position).str.strip(PADDING + STORED)

    def place(self, position: int) -> str:
        """Where the analyst finds a row: "line 7"."""
        return f"{self.unit} {self.numbers[position]}"


def _pack(batch: list[Row]) -> tuple[pa.Array, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The cells of some rows, and their numbers, widths, filled cells and reach."""
    cells = pa.array(list(chain.from_iterable(row for _, row in batch)), pa.large_string())
    numbers, widths = np.array([(number, len(row)) for number, row in batch], dtype=np.int64).reshape(-1, 2).T
    starts, holds = np.cumsum(widths) - widths, pc.binary_length(pc.utf8_trim(cells, PADDING)).to_numpy() > 0
    reach = np.maximum.reduceat(holds * (np.arange(len(cells)) - np.repeat(starts, widths) + 1), starts)
    _enforce_columns(reach.max(initial=0))
    return cells, numbers, widths, np.add.reduceat(holds, starts, dtype=np.int32), reach.astype(np.int32)


def read_cells(source: Source, options: Options, log: Log) -> Grid | pd.DataFrame:
    """A text file or a sheet as a grid of texts, or a Parquet or Stata file as a table with its saved types."""
    data = _content(source)
    if data.startswith(b"\x1f\x8b"):
        log.note("Unpacked from gzip.")
        data = _gunzip(data)
    for kind, start in _UNREAD_FORMATS.items():
        if re.match(start, data):
            raise InputError(f"This is {kind}, which fairlab does not read. Export the table as CSV, Excel or Parquet.")
    for pattern, reader in ((_WORKBOOK, _read_workbook), (_PARQUET, _read_parquet), (_STATA, _read_stata)):
        if pattern.match(data):
            return reader(data, options, log)
    return _read_delimited(data, options, log)


# Bytes and limits


def _enforce_size(size: float) -> None:
    problem = f"Unpacked, the file takes {size / 1e6:,.0f} MB or more"
    resources.enforce("unpacked_mb", size / 1e6, problem, "Save fewer rows or columns")


def _enforce_columns(count: int) -> None:
    resources.enforce("columns", count, f"The file has {count:,} columns", "Save only those you need")


def _content(source: Source) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        _enforce_size(len(source))
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        if "\0" in str(source):
            raise InputError("A path cannot hold a NUL character. Pass a file's content as bytes.")
        try:
            with Path(source).expanduser().open("rb") as file:
                _enforce_size(os.fstat(file.fileno()).st_size)
                return _content(file)
        except OSError as error:
            raise InputError(f"Cannot open {os.fspath(source)[:200]!r}: {error.strerror}. Check the path.") from None
    if not hasattr(source, "read") or getattr(source, "closed", False):
        raise InputError(f"Expected a path, bytes or an open file; this {type(source).__name__} is none of them.")
    content = io.BytesIO()
    try:
        while block := source.read(_BLOCK):
            content.write(block.encode() if isinstance(block, str) else block)
            _enforce_size(content.tell())
            progress.checkpoint()
    except UnicodeDecodeError:
        raise InputError("The file was opened as text in the wrong encoding. Open it with mode 'rb'.") from None
    return content.getvalue()


def _gunzip(data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            while file.read(_BLOCK):  # a first pass keeps nothing, so that refusing a file costs no memory
                _enforce_size(file.tell())
                progress.checkpoint()
            file.seek(0)
            return _content(cast(IO[bytes], file))
    except (OSError, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short. Download or compress it again.") from None


class _Damaged(InputError):
    """The library failed on the file."""


def _unpacked(job: Any, *arguments: Any, damaged: str) -> Generator[Any, None, None]:
    """What a function of `unpacking` yields, from a process that is stopped if it passes the limit or is cancelled.

    If the library fails on the file, the message is `damaged`. Close this if it is left unfinished.
    """
    command = [sys.executable, "-P", unpacking.__file__]
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as child, ThreadPoolExecutor(1) as pool:
        assert child.stdin and child.stdout  # noqa: PT018
        watch = pool.submit(copy_context().run, _watch, child)
        try:
            with suppress(OSError, EOFError, pickle.UnpicklingError):  # the stream ends when the process does
                with child.stdin:
                    pickle.dump((job.__name__, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
                while True:
                    yield pickle.load(child.stdout)
            watch.result()
        finally:
            child.kill()
    if child.returncode == 1:  # an exception
        raise _Damaged(damaged)
    if child.returncode:  # it was denied memory
        raise InputError(
            "Unpacked, the file takes more memory than the reader can have, whatever FAIRLAB_MAX_UNPACKED_MB allows. "
            "Save fewer rows or columns, and in a workbook delete any stray cell far outside the table."
        )


def _watch(child: Popen[bytes]) -> None:
    try:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(child.pid)
                # On Windows, the Python of a virtual environment only starts the real one.
                started = process.children() if psutil.WINDOWS else []
                taken = sum(part.memory_info().rss for part in (process, *started))
                _enforce_size((taken - _LIBRARY_BYTES) / 2)
            progress.checkpoint()
            time.sleep(0.01)
    finally:
        child.kill()


# Text: chardet finds the encoding, CleverCSV the dialect, and `csv` the cells.

_WESTERN = "Windows-1252"
_WEAK = 0.02  # chardet's confidence on a few accents, which fit any language
# What Windows and spreadsheets save. Among all that chardet knows, a few accents fit some forgotten code page best.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1258), 932, 949)),
    *("gb18030", "big5hkscs"),
]
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars", " ": "spaces"}
_DOCUMENT = re.compile(r'\s*(<!doctype|<html|<\?xml|<table|%pdf|\{\\rtf|(\[\s*)?\{\s*")', re.IGNORECASE)
_SAMPLE_CHARACTERS = 20_000


def _read_delimited(data: bytes, options: Options, log: Log) -> Grid:
    encoding = options.encoding or _encoding(data, log)
    try:
        return _split(io.TextIOWrapper(io.BytesIO(data), encoding), options.delimiter, log)
    except LookupError:
        raise InputError(f"There is no text encoding {encoding!r}. Try 'utf-8', 'cp1252' or 'utf-16'.") from None
    except clevercsv.Error:  # it parses anything else
        raise InputError(
            "The file holds NUL characters, so it is not a table as it stands. Remove them, or save it again as CSV."
        ) from None
    except UnicodeError:
        raise InputError(
            f"The file is not a table, or not valid {encoding} text. Save the table as CSV UTF-8, Excel or "
            f"Parquet, or set {log.option('encoding')} to the one it was saved in, such as 'cp1250'."
        ) from None


def _encoding(data: bytes, log: Log) -> str:
    """What chardet finds. Where it is unsure, the Western code page if that may be the one, and else a question."""
    sample = data[:_SAMPLE_CHARACTERS]
    if b"\0" not in sample and (first := re.search(rb"[\x80-\xff]", b"" if data.isascii() else data)):
        # Only words with accents tell encodings apart. A table's digits and codes would drown them.
        words = re.split(rb"[\t\n\r -/:-?]+", data[max(0, first.start() - 100) : first.start() + _BLOCK])
        sample = b" ".join(dict.fromkeys(word for word in words if not word.isascii()))
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_ENCODINGS)
    best = found[0]["confidence"]
    # It names none for binary data, nor for a first name such as BMI that starts as an image does.
    likely = [one["encoding"] or "utf-8" for one in found if 2 * one["confidence"] > best] or ["utf-8"]
    if likely[0].lower().startswith(("utf", "ascii")):
        return likely[0]
    chosen = _WESTERN if best < _WEAK or _WESTERN in likely else likely[0]
    texts = {name: sample.decode(name, "replace").split() for name in (chosen, *likely)}
    rival = next((name for name in likely if texts[name] != texts[chosen]), None)
    if rival and chosen != _WESTERN:
        one, two = (f"{log.option('encoding', name)} for {listing(texts[name], 2)}" for name in (chosen, rival))
        raise InputError(f"The file's letters can be read in two ways. Set {one}, or {two}.")
    report = log.note if chosen == _WESTERN and (best < _WEAK or rival != likely[0]) else log.caution
    other = log.option("encoding", rival) if rival else f"{log.option('encoding')} to the one it was saved in"
    report(f"As {chosen} text, the file has {listing(texts[chosen][:3])}. If letters look wrong, set {other}.")
    return chosen


def _split(text: TextIO, delimiter: str | None, log: Log) -> Grid:
    """The cells of a text in which, as Python reads it, every kind of line end is "\\n"."""
    sample = text.read(_SAMPLE_CHARACTERS)
    if _DOCUMENT.match(sample):
        raise InputError("The file is a web page, JSON, XML or a document. Save the table as CSV, Excel or Parquet.")
    declared = re.match(r'\ufeff?"?sep=(.)"?\n', sample)  # the line that tells Excel the delimiter
    delimiter = delimiter or (declared[1] if declared else None)
    dialect = clevercsv.Detector().detect(sample, delimiters=list(delimiter or _DELIMITERS))
    delimiter = delimiter or (dialect and dialect.delimiter) or ","
    escape = "\\" if dialect and dialect.escapechar == "\\" and dialect.quotechar == '"' else None
    log.note(f"Read as {text.encoding} text with {_DELIMITERS.get(delimiter, repr(delimiter))} between columns.")

    text.seek(0)
    lines = cells = 0
    while block := text.read(_BLOCK):
        lines += block.count("\n")
        cells += len(block.split()) if delimiter == " " else block.count(delimiter) + block.count("\n")
        _enforce_size(max(_CELL_BYTES * cells, _ROW_BYTES * lines))
        progress.checkpoint()
    text.seek(0)
    text.read(declared.end() if declared else sample.startswith("\ufeff"))
    rows = _rows(text, lines, delimiter, escape, first_line=2 if declared else 1, log=log)
    return Grid.collect(rows, "line", delimiter=delimiter, quoted=sample.startswith('"'))


def _rows(text: TextIO, length: int, delimiter: str, escape: str | None, first_line: int, log: Log) -> Iterator[Row]:
    lines = (line.strip(" \n") + "\n" for line in text) if delimiter == " " else text
    # Strict, or a stray quotation mark would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, escapechar=escape, skipinitialspace=True, strict=True)
    line, joined = first_line, []
    with progress.task("Reading the file", length) as advance:
        try:
            for count, row in enumerate(reader, 1):
                yield line, row
                if first_line + reader.line_num > line + 1 and _joins_rows(row, delimiter, line):
                    joined.append(f"line {line}")
                line = first_line + reader.line_num
                if not count % 2_000:
                    advance(2_000)
        except csv.Error as error:
            if "field limit" in str(error):
                cause = f"A cell that starts on line {line} runs past {csv.field_size_limit():,} characters"
            else:
                cause = f"A quotation mark on line {line} is not closed at the end of its cell"
            raise InputError(
                f'{cause}. Put the whole cell in quotation marks and double any inside it ("5"" disk"), write out the '
                f"value that a ditto mark stands for, or set {log.option('delimiter')} if it is not {delimiter!r}."
            ) from None
    if joined:
        log.caution(
            f"From {name_some(joined)}, quotation marks join what look like separate rows into one cell. "
            "If they are stray, rows were lost: correct the file."
        )


def _joins_rows(row: list[str], delimiter: str, line: int) -> bool:
    """Whether a quoted cell has a row's worth of delimiters on each line. Between two ditto marks, that is refused."""
    for cell in row:
        if cell.count(delimiter) == (len(row) - 1) * cell.count("\n") > 0:
            if {cell.strip(" ")[:1], cell.strip(" ")[-1:]} <= {delimiter, "\n"}:
                raise InputError(
                    f'Line {line} has a ditto mark ("), which in a text file opens a quotation and would join rows. '
                    "Write out the value that each stands for, or save the table from a spreadsheet."
                )
            if len(row) > 2:  # one comma on a line of prose is too common to count
                return True
    return False


# Excel, Parquet and Stata

_DAMAGED_BOOK = "The workbook is damaged, has a password, or is a zip archive of other files. Save it as .xlsx or CSV."
# Past this many rows, text that repeats is handed over as a category, which takes a tenth of the room.
LONG_TABLE = 1_000_000


def sheets_in(data: bytes) -> list[str]:
    """The visible sheets that hold anything; none if the file is no workbook."""
    found = _unpacked(unpacking.sheets, data, True, damaged=_DAMAGED_BOOK) if _WORKBOOK.match(data) else ()
    return [name for name, in_use in found if in_use]


def _read_workbook(data: bytes, options: Options, log: Log) -> Grid:
    """The chosen sheet, or the only visible one that holds anything."""
    if options.sheet is None:
        sheets = found = sheets_in(data)
        problem = f"has {len(sheets)} sheets"
    else:
        sheets = [name for name, _ in _unpacked(unpacking.sheets, data, False, damaged=_DAMAGED_BOOK)]
        found = [name for name in sheets if fold(name) == fold(str(options.sheet))]
        found, problem = [options.sheet] if options.sheet in found else found, f"has no sheet named {options.sheet!r}"
    if not sheets:
        raise InputError("The workbook is empty: no visible sheet holds a cell.")
    if len(found) != 1:
        raise InputError(f"The workbook {problem}. Set {log.option('sheet')} to one of {listing(sheets, 12)}.")
    log.note(f"Read from the Excel sheet {found[0]!r}.")
    with closing(_unpacked(unpacking.sheet, data, found[0], damaged=_DAMAGED_BOOK)) as pieces:
        return Grid.collect(_sheet_rows(pieces, log), "row")


def _sheet_rows(pieces: Iterator[Any], log: Log) -> Iterator[Row]:
    height, width, merged = next(pieces)
    _enforce_columns(width)
    _enforce_size(_CELL_BYTES * height * width)
    merges: dict[int, dict[int, int]] = {}  # by first row and column, the last row
    for (top, left), (bottom, _) in merged:
        merges.setdefault(top + 1, {})[left] = bottom + 1
    merged_until: dict[int, int] = {}
    above: list[str] = []
    number = size = 0
    with progress.task("Reading the sheet", height) as advance:
        try:
            for number, row in enumerate(pieces, 1):
                texts = [cell if type(cell) is str else _as_text(cell) for cell in row]
                for column, last in merged_until.items():
                    if number <= last and column < len(texts):
                        log.note("A cell merged across rows gives its value to each of them.")
                        texts[column] = above[column]
                above, merged_until = texts, merged_until | merges.get(number, {})
                _enforce_size(size := size + sum(map(len, texts)))
                yield number, texts
                if not number % 1_000:
                    advance(1_000)
        except _Damaged:
            raise InputError(
                f"Row {number + 1} has a cell that is formatted as a date or a time, but whose number is too large "
                "to be one. Correct the cell, or format it as a number."
            ) from None


def _as_text(cell: Any) -> str:
    return label(cell) + STORED if type(cell) is float and not cell.is_integer() else label(cell)


def _read_parquet(data: bytes, options: Options, log: Log) -> pd.DataFrame:
    """The table with its saved types. A named index becomes a column, so that it can be the id."""
    log.note("Read as Parquet.")
    damaged = "The Parquet file is damaged or cut short, or holds a date past the year 9999. Save it again."
    with closing(_unpacked(unpacking.parquet, data, LONG_TABLE, damaged=damaged)) as pieces:
        schema, columns, size = next(pieces), [], 0
        _enforce_columns(len(schema))
        with progress.task("Reading the file", len(schema)) as advance:
            for column in pieces:
                size += sum(map(_size_of, column.chunks))
                _enforce_size(size)
                columns.append(column)
                advance()
    coded = [saved.name for saved, column in zip(schema, columns, strict=True) if column.type != saved.type]
    try:
        about = schema.pandas_metadata
        if about:  # or pandas would write out the coded texts again
            about["columns"] = [column for column in about["columns"] if column["name"] not in coded]
        table = in_pandas(pa.table(columns, schema.names, metadata=about and {"pandas": json.dumps(about)}))
    except (pa.ArrowException, ValueError, TypeError, KeyError, OverflowError):
        raise InputError(damaged) from None
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    table = named_frame(table)
    table.attrs = {"coded": coded}
    return table


def _size_of(values: pa.Array) -> int:
    """What part of a column takes in a table. Coded texts count for an eighth, as a later step may write them out."""
    if isinstance(values, pa.DictionaryArray) and values.type.value_type in (pa.string(), pa.large_string()):
        text = pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
        return int(max(_CODE_BYTES * len(values), text // 8))
    return int(max(_CELL_BYTES * len(values), values.nbytes))


def _read_stata(data: bytes, options: Options, log: Log) -> pd.DataFrame:
    """The table, with the labels of its columns in `attrs`, and those of values in place of their codes."""
    log.note("Read as Stata, with the labels of values in place of their codes.")
    damaged = "The Stata file is damaged, or gives two values the same label. Export it from Stata as CSV."
    labels, table, labelled = _unpacked(unpacking.stata, data, damaged=damaged)
    _enforce_columns(table.shape[1])
    _enforce_size(max(_CELL_BYTES * table.size, table.memory_usage(deep=True).sum()))
    for name, values in labelled.items():
        kind = options.kinds.get(name)
        is_text = values.map(lambda value: isinstance(value, str)).to_numpy(dtype=bool, na_value=False)
        codes = dict(zip(table[name][is_text], values[is_text], strict=True))
        plain = table[name][~is_text].dropna()
        if kind == "category" or (kind is None and plain.nunique() <= len(codes)):
            table[name] = values
        elif kind is None:
            table[name] = _without_unknown(table[name], codes, plain, log)
    table = named_frame(table)
    table.attrs = {"labels": {name: text for name, text in labels.items() if text.strip()}}
    return table


def _without_unknown(values: pd.Series, labels: dict[float, str], plain: pd.Series, log: Log) -> pd.Series:
    """A quantity without those of its labelled codes that, as -1 and 99 do, lie outside it to mean unknown."""
    for code, text in sorted(labels.items()):
        is_high = re.fullmatch("9+[5-9]|77+|88+", label(code)) or (code in (8, 9) and code > plain.max() + 1)
        outside = (is_high and code > plain.max()) or code < 0 <= plain.min()
        said = f"In {values.name!r}, {label(code)} is labelled {text!r} ({counted((values == code).sum(), 'row')})"
        if label(code) in re.findall(r"-?\d+", text):  # "89 or older"
            log.note(f"{said}, and stays that number.")
        elif outside:
            keep = log.option("types", {values.name: "number"})
            log.caution(f"{said}, and was read as missing. Set {keep} to keep the number.")
            values = values.mask(values == code)
        else:
            log.caution(f"{said}, and stays that number. List it in {log.option('missing_values')} if it is none.")
    return values
