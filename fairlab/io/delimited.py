"""CSV, TSV and other text tables: chardet finds the encoding, CleverCSV the dialect, and `csv` the cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import chardet
import clevercsv

from fairlab import progress
from fairlab.errors import InputError
from fairlab.io.frames import name_some
from fairlab.io.grid import Grid, Row
from fairlab.io.log import Log
from fairlab.io.sources import CELL_BYTES, enforce_size

# Single-byte encodings cannot be told apart on a few accents, so any but the Western one must be named.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars", " ": "spaces"}
_SPELLED = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_DOCUMENT = re.compile(r'\s*(<!doctype|<html|<\?xml|<table|%pdf|\{\\rtf|(\[\s*)?\{\s*")', re.IGNORECASE)
_LONG_RUN = re.compile(r'([^,;\t| "\\\n]{60})[^,;\t| "\\\n]+')
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 50_000


def read_delimited(data: bytes, encoding: str | None, delimiter: str | None, log: Log) -> tuple[Grid, str]:
    """The cells, and the delimiter between them."""
    # chardet takes a file that starts with "BM", as a column BMI does, for a bitmap. Two ASCII letters tell it nothing.
    skipped = 2 * data[:2].isalnum()
    encoding = encoding or chardet.detect(data[skipped:], max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(
            "The file is not a table: it holds binary data, as an image does. "
            "Save the table as CSV, Excel or Parquet, or set encoding if it is text."
        )
    try:
        return _read(data, encoding, delimiter, log)
    except LookupError:
        raise InputError(f"There is no text encoding {encoding!r}. Try 'utf-8', 'cp1252' or 'utf-16'.") from None
    except UnicodeError:
        raise InputError(
            f"The file is not valid {encoding} text. Set encoding to the one it was saved in, such as 'cp1250', "
            "or save it again as CSV UTF-8."
        ) from None


def _read(data: bytes, encoding: str, delimiter: str | None, log: Log) -> tuple[Grid, str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding)  # which also turns every kind of line end into "\n"
    if text.read(1) != "\ufeff":
        text.seek(0)
    start = text.tell()
    sample = "".join(islice(io.StringIO(text.read(_SAMPLE_CHARACTERS).replace("\0", "")), _SAMPLE_LINES))
    text.seek(start)
    if _DOCUMENT.match(sample):
        raise InputError("The file is a web page, JSON, XML or a document. Save the table as CSV, Excel or Parquet.")
    if declared := re.match(r'"?sep=(.)"?\n', sample):  # the line that tells Excel the delimiter
        text.readline()
        delimiter = delimiter or declared[1]
    delimiter, escape = _dialect(sample, delimiter)
    enforce_size(CELL_BYTES * (data.count(delimiter.strip(" ").encode() or b"\n") + data.count(b"\n")))

    between = f"{_DELIMITERS.get(delimiter, repr(delimiter))} between columns"
    log.note(f"Read as {encoding} text with {between}.")
    if encoding == "Windows-1252":
        log.note("If letters look wrong, set encoding, for example to 'cp1250' or 'cp1251'.")
    rows = _rows(text, len(data), delimiter, escape, first_line=2 if declared else 1, log=log)
    return Grid.collect(rows, "line"), delimiter


def _dialect(sample: str, delimiter: str | None) -> tuple[str, str | None]:
    if delimiter is not None:
        delimiter = _SPELLED.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise InputError(f"delimiter must be one character, such as ';' or 'tab', not {delimiter!r}.")
    sample = _LONG_RUN.sub(r"\1", sample)  # CleverCSV takes time in the square of a cell's length
    # Spaces are offered last and alone, because titles and names are full of them.
    spaced = " " in sample.strip().partition("\n")[0]
    for candidates in [delimiter] if delimiter else [",;\t|", " "][: 1 + spaced]:
        dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
        if dialect is not None and dialect.delimiter:
            return delimiter or dialect.delimiter, "\\" if dialect.escapechar == "\\" and '\\"' in sample else None
    return delimiter or ",", None


def _holds_rows(cell: str, width: int, delimiter: str) -> bool:
    """Whether a quoted cell has a row's worth of delimiters on each line. One comma in prose is too common to count."""
    fits = cell.count(delimiter) == (width - 1) * cell.count("\n") > 0
    return fits and (width > 2 or cell[0] in (delimiter, "\n"))


def _rows(text: TextIO, size: int, delimiter: str, escape: str | None, first_line: int, log: Log) -> Iterator[Row]:
    lines = (line.strip(" \n") + "\n" for line in text) if delimiter == " " else text
    # Strict, or a stray quotation mark would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, escapechar=escape, skipinitialspace=True, strict=True)
    line, done, broken, joined = first_line, 0, [], []
    with progress.task("Reading the file", size) as advance:
        try:
            for count, row in enumerate(reader, 1):
                yield line, row
                if first_line + reader.line_num > line + 1:
                    broken.append(line)
                    if any(_holds_rows(cell, len(row), delimiter) for cell in row):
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
                f"or set delimiter if it is not {delimiter!r}."
            ) from None
    if broken:
        log.note(f"Line breaks inside quotation marks are part of the cell (first on line {broken[0]}).")
    if joined:
        log.caution(
            f"From {name_some(joined)}, quotation marks join what look like separate rows into one cell. "
            "If they are ditto marks or stray, rows were lost: correct the file."
        )
