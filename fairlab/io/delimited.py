"""CSV, TSV and other text tables: chardet finds the encoding, CleverCSV the dialect, and `csv` the cells."""

import csv
import io
import re
from collections.abc import Iterator
from typing import TextIO

import chardet
import clevercsv

from fairlab._utils import progress
from fairlab._utils.frames import name_some
from fairlab.errors import InputError
from fairlab.io.grid import Grid, Row
from fairlab.io.log import Log
from fairlab.io.sources import CELL_BYTES, enforce_size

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
