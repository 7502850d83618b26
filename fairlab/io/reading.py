"""The one reader behind `read_table`, the upload and the command line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from fairlab.errors import InputError, warn_all
from fairlab.io.arguments import by_column, choice, several
from fairlab.io.cells import Cells
from fairlab.io.convert import convert
from fairlab.io.delimited import read_delimited
from fairlab.io.frames import KINDS, counted, distinct_names, label, listing, named_frame, require_column
from fairlab.io.grid import Grid, trimmed
from fairlab.io.inference import Inference
from fairlab.io.layout import find_layout
from fairlab.io.log import Log
from fairlab.io.missing_codes import MissingCodes
from fairlab.io.options import Options
from fairlab.io.parquet import read_parquet
from fairlab.io.sources import Source, unpacked_bytes
from fairlab.io.totals import point_out_totals
from fairlab.io.workbooks import read_workbook

# A format is known by its first bytes, whatever the file is called.
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True, eq=False)
class Reading:
    table: pd.DataFrame
    notes: list[str]  # how the file was read, and what was changed
    cautions: list[str]  # those of the notes that the analyst should check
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
    """Read a text table (also gzipped), an Excel sheet or a Parquet file. The format is taken from the content.

    Parameters
    ----------
    source : path, bytes or open file
    sheet : str, optional
        The sheet's name, where a workbook has several.
    encoding : str, optional
        Such as "cp1250". UTF-8, UTF-16 and Windows-1252 are recognised.
    delimiter : str, optional
        The character between columns, or "tab".
    decimal : {".", ","}, optional
        The decimal mark; the other then separates thousands.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    header_row : int, optional
        The line of the column names, counted from 1; 0 if there are none.
    ragged_rows : {"refuse", "skip", "pad"}
        What to do with lines that have the wrong number of cells.
    missing_values : list, optional
        More texts or numbers that mean missing, in every column.
    types : dict, optional
        ``{column: "number", "category" or "date"}``. A cell that does not fit becomes missing.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates, true/false and text, with the rows numbered from 0.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways. The message names the argument that settles it.

    Warns
    -----
    FairlabWarning
        For each choice of the reader's that could be wrong, such as a row left out as a total.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.read_table(b"postcode;income\\n01067;52.000,50\\n20095;n/a\\n")
      postcode   income
    0    01067  52000.5
    1    20095      NaN
    """
    options = Options(sheet, encoding, delimiter, decimal, day_first, header_row, ragged_rows, missing_values, types)
    reading = read(source, options)
    warn_all([*reading.cautions, *reading.untyped])
    return reading.table


def read(source: Source, options: Options | None = None, name: str = "The table") -> Reading:
    """As `read_table`, with the notes instead of warnings. `name` is what the notes call the file."""
    options, log = options or Options(), Log()
    missing = MissingCodes(several(options.missing_values))
    data = unpacked_bytes(source, log)
    if data.startswith(_PARQUET):
        log.note("Read as Parquet.")
        table = _retyped(named_frame(read_parquet(data)), options, missing, log)
    else:
        grid = _grid(data, options, log)
        del data
        table = _typed(grid, options, missing, log)
    if missing.unused:
        log.caution(f"No cell holds {listing(missing.unused)}, given in missing_values. Check how the file writes it.")
    size = f"{name} has {counted(len(table), 'row')} and {counted(table.shape[1], 'column')}."
    return Reading(table, [size, *log.notes], log.cautions, log.untyped)


def read_text(source: Source) -> pd.DataFrame:
    """Every cell as trimmed text, under the names in the first row. Nothing is recognised, merged or left out."""
    grid = _grid(unpacked_bytes(source, Log()), Options(), Log())
    names = distinct_names(grid.row(0) if len(grid) else [])
    return pd.DataFrame({name: grid.rows(slice(1, None)).column(position) for position, name in enumerate(names)})


def _grid(data: bytes, options: Options, log: Log) -> Grid:
    if data.startswith(_WORKBOOKS):
        return read_workbook(data, options.sheet, log)
    return read_delimited(data, options.encoding, options.delimiter, log)


def _typed(grid: Grid, options: Options, missing: MissingCodes, log: Log) -> pd.DataFrame:
    columns, body = find_layout(grid, options.header_row, options.ragged_rows, log)
    cells = {name: Cells(body.column(place), missing, body.stored(place)) for name, place in columns.items()}
    inference = Inference(log, options, _checked_types(options, columns), body.place, grid.delimiter == ",")
    table = pd.DataFrame(inference.run(cells), copy=False)
    point_out_totals(body, cells, table, log)
    if grid.delimiter and table.shape[1] == 1:
        log.caution("Only one column was found. Set delimiter if the file has more.")
    return table


def _checked_types(options: Options, columns: Iterable[str]) -> dict[str, str]:
    names, types = pd.DataFrame(columns=list(columns)), by_column("types", options.types)
    return {require_column(names, name): choice("A type", kind, KINDS) for name, kind in types}


def _retyped(table: pd.DataFrame, options: Options, missing: MissingCodes, log: Log) -> pd.DataFrame:
    """A typed table whose text columns are read as they would be in a CSV file."""
    if table.empty:
        raise InputError("The file has no rows.")
    kinds, cells = _checked_types(options, table.columns), {}
    for name, values in table.items():
        if isinstance(values.dtype, pd.StringDtype):
            cells[name] = Cells(pd.Series(trimmed(pa.array(values)), dtype="str"), missing)
            continue
        if missing:
            table[name] = values.mask(missing.in_texts(values.astype(object).map(label).astype("str")))
        if name in kinds:
            table[name] = convert(table[name], kinds[name])
    for name, values in Inference(log, options, kinds).run(cells).items():
        table[name] = values.set_axis(table.index)
    return table
