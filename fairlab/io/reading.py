"""The one reader behind `read_table`, the upload and the command line."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairlab.errors import FairlabWarning, InputError
from fairlab.io.arguments import by_column, choice, several
from fairlab.io.cells import Cells
from fairlab.io.convert import convert
from fairlab.io.delimited import read_delimited
from fairlab.io.frames import KINDS, counted, label, listing, named_frame, require_column
from fairlab.io.grid import trimmed
from fairlab.io.inference import Inference
from fairlab.io.layout import find_layout
from fairlab.io.log import Log
from fairlab.io.missing_codes import MissingCodes
from fairlab.io.parquet import read_parquet
from fairlab.io.sources import Source, unpacked_bytes
from fairlab.io.totals import point_out_totals
from fairlab.io.workbooks import SheetNeeded, read_workbook

__all__ = ["Reading", "SheetNeeded", "read", "read_table"]

# A format is known by its first bytes, whatever the file is called.
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True, eq=False)
class Reading:
    table: pd.DataFrame
    notes: list[str]  # how the file was read, and what was changed
    cautions: list[str]  # those of the notes that the analyst should check
    sheets: list[str]  # of a workbook
    untyped: list[str]  # for `read_table`. Where there is a Spec, `column_warnings` says this until a type is set


def read_table(
    source: Source,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    header_row: int | None = None,
    ragged_rows: str = "refuse",
    missing_values: Iterable[Any] = (),
    types: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a text table (also gzipped), an Excel sheet or a Parquet file from a path, bytes or an open file.

    What can be read in two ways raises InputError or warns with FairlabWarning, naming the argument that settles it.

    sheet: the sheet's name, where a workbook has several.
    encoding: such as "cp1250". UTF-8, UTF-16 and Windows-1252 are recognised.
    delimiter: the character between columns.
    decimal: "." or ",".
    day_first: whether 01/02/2024 is in February.
    header_row: the line of the column names, counted from 1; 0 if there are none.
    ragged_rows: "refuse", "skip" or "pad" lines with the wrong number of cells.
    missing_values: more texts or numbers that mean missing, in every column.
    types: {column: "number", "category" or "date"}. A cell that does not fit becomes missing.
    """
    reading = read(
        source,
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        day_first=day_first,
        header_row=header_row,
        ragged_rows=ragged_rows,
        missing_values=missing_values,
        types=types,
    )
    for caution in (*reading.cautions, *reading.untyped):
        warnings.warn(caution, FairlabWarning, stacklevel=2)
    return reading.table


def read(
    source: Source,
    name: str | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    header_row: int | None = None,
    ragged_rows: str = "refuse",
    missing_values: Iterable[Any] = (),
    types: Mapping[str, str] | None = None,
) -> Reading:
    """As `read_table`, with the notes instead of warnings. `name` is what the notes call the file."""
    given = {
        "number": None if decimal is None else choice("decimal", decimal, (".", ",")),
        "date": None if day_first is None else choice("day_first", day_first, (True, False)),
    }
    choice("ragged_rows", ragged_rows, ("refuse", "skip", "pad"))
    missing = MissingCodes(several(missing_values))
    log = Log()
    data, gzipped = unpacked_bytes(source)
    if not data:
        raise InputError("The file is empty.")
    if gzipped:
        log.note("Unpacked from gzip.")

    sheets: list[str] = []
    if data.startswith(_PARQUET):
        log.note("Read as Parquet.")
        table = _retyped(named_frame(read_parquet(data)), types, given, missing, log)
    else:
        fractions: dict[int, list[int]] = {}
        if data.startswith(_WORKBOOKS):
            page = read_workbook(data, sheet, log)
            grid, sheets, fractions, delimiter = page.grid, page.sheets, page.fractions, None
        else:
            grid, delimiter = read_delimited(data, encoding, delimiter, log)
        del data
        layout = find_layout(grid, header_row, ragged_rows, log)
        inference = Inference(
            log,
            layout.body.place,
            _checked_types(types, layout.columns),
            given,
            missing,
            customary_decimal="." if delimiter == "," else None,
        )
        stored = {position: np.isin(layout.body.numbers, rows) for position, rows in fractions.items()}
        cells = {
            column: Cells(layout.body.column(position), missing, stored.get(position))
            for column, position in layout.columns.items()
        }
        table = pd.DataFrame(inference.run(cells), copy=False)
        point_out_totals(layout.body, cells, table, log)
        if delimiter and table.shape[1] == 1:
            log.caution("Only one column was found. Set delimiter if the file has more.")
    if missing.unused:
        log.caution(f"No cell holds {listing(missing.unused)}, given in missing_values. Check how the file writes it.")
    size = f"{name or 'The table'} has {counted(len(table), 'row')} and {counted(table.shape[1], 'column')}."
    return Reading(table, [size, *log.notes], log.cautions, sheets, log.untyped)


def _checked_types(types: Mapping[str, str] | None, columns: Iterable[str]) -> dict[str, str]:
    names = pd.DataFrame(columns=list(columns))
    return {require_column(names, name): choice("A type", kind, KINDS) for name, kind in by_column("types", types)}


def _retyped(
    table: pd.DataFrame, types: Mapping[str, str] | None, given: dict[str, Any], missing: MissingCodes, log: Log
) -> pd.DataFrame:
    """A typed table whose text columns are read as they would be in a CSV file."""
    if table.empty:
        raise InputError("The file has no rows.")
    kinds = _checked_types(types, table.columns)
    cells = {}
    for name, values in table.items():
        if isinstance(values.dtype, pd.StringDtype):
            cells[name] = Cells(pd.Series(trimmed(pa.array(values)), dtype="str"), missing)
            continue
        if missing:
            table[name] = values.mask(missing.in_texts(values.astype(object).map(label).astype("str")))
        if name in kinds:
            table[name] = convert(table[name], kinds[name])
    inference = Inference(log, lambda position: f"row {position + 1}", kinds, given, missing)
    for name, values in inference.run(cells).items():
        table[name] = values.set_axis(table.index)
    return table
