"""The one reader behind `read_table`, the upload and the command line."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_category, require_column
from fairlab._utils.text import counted, distinct_names, label, listing
from fairlab.errors import InputError, warn_all
from fairlab.io.columns import Cells, convert, type_columns, without_codes
from fairlab.io.formats import Grid, Source, read_cells
from fairlab.io.layout import find_layout
from fairlab.io.options import EVERY_COLUMN, Log, Options, Wording, as_argument
from fairlab.results import Caution


@dataclass(frozen=True, eq=False)
class Places:
    """Where the analyst finds each row of the table in the file."""

    unit: str  # "line" or "row"
    numbers: np.ndarray


@dataclass(frozen=True, eq=False)
class Reading:
    table: pd.DataFrame
    notes: list[str]  # how the file was read, and what was changed
    cautions: list[Caution]  # those of the notes that the analyst should check
    untyped: list[str]  # for `read_table`. Where there is a Spec, the dataset's cautions say this until a type is set
    places: Places | None  # None for Parquet, whose rows are looked up by the table's own index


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
    missing_values: Iterable[Any] | Mapping[str, Any] = (),
    types: Mapping[str, str] | None = None,
    totals: str | None = None,
    dash: str | None = None,
) -> pd.DataFrame:
    """Read a text table (also gzipped), an Excel sheet, or a Parquet or Stata file, known by its content.

    Parameters
    ----------
    source : path, bytes or open file
    sheet : str, optional
        The sheet's name, where a workbook has several.
    encoding : str, optional
        Such as "cp1250". Unicode and the Windows code pages are recognised.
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
    missing_values : list or dict, optional
        More texts or numbers that mean missing: a list for every column, or ``{column: list}``, in which the key
        "*" stands for every column.
    types : dict, optional
        ``{column: "number", "category" or "date"}``. A category keeps the text as it is written. A cell that is no
        number or no date becomes missing.
    totals : {"skip", "keep"}, optional
        "skip" also leaves out the rows that only may be totals. "keep" takes every row for a person.
    dash : {"zero", "missing"}, optional
        What a dash among numbers means.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates, true/false and text, with the rows numbered from 0. The labels of a Stata file's columns are in
        ``attrs["labels"]``.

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
    settings = (sheet, encoding, delimiter, decimal, day_first, header_row, ragged_rows, missing_values, types)
    reading = read(source, Options(*settings, totals, dash))
    warn_all([*reading.cautions, *reading.untyped])
    return reading.table


def read(
    source: Source, options: Options | None = None, name: str = "The table", wording: Wording = as_argument
) -> Reading:
    """As `read_table`, with the notes instead of warnings. They call the file `name`, and options by `wording`."""
    options, log = options or Options(), Log(wording)
    found = read_cells(source, options, log)
    table, places = _from_grid(found, options, log) if isinstance(found, Grid) else _from_frame(found, options, log)
    for named, codes in options.codes.items():
        held = {"", *(code for column, code in log.codes_found if named in (column, EVERY_COLUMN))}
        if idle := [code for code in codes if label(code).strip().lower() not in held]:
            where, given = "" if named == EVERY_COLUMN else f" of {named!r}", log.option("missing_values")
            log.caution(f"No cell{where} holds {listing(idle)}, given in {given}. Check its spelling.")
    if log.unfinished:
        table.attrs["unfinished"] = log.unfinished
    notes, cautions = log.sentences()
    size = f"{name} has {counted(len(table), 'row')} and {counted(table.shape[1], 'column')}."
    return Reading(table, [size, *notes], cautions, log.untyped, places)


def read_text(source: Source) -> pd.DataFrame:
    """Every cell as trimmed text, under the names in the first row. Nothing is recognised, merged or left out."""
    grid = read_cells(source, Options(), Log())
    if not isinstance(grid, Grid):
        raise InputError("Expected a CSV file or a workbook, not a Parquet or Stata file.")
    names = distinct_names(grid.row(0) if len(grid) else [])
    return pd.DataFrame({name: grid[1:].column(position) for position, name in enumerate(names)})


def _require_named(columns: Collection[str], options: Options) -> None:
    for name in sorted({*options.kinds, *options.codes} - {EVERY_COLUMN}):
        require_column(pd.DataFrame(columns=list(columns)), name)


def _from_grid(grid: Grid, options: Options, log: Log) -> tuple[pd.DataFrame, Places]:
    columns, body = find_layout(grid, options, log)
    _require_named(columns, options)
    table = pd.DataFrame(type_columns(columns, options, log, body.place, grid.delimiter == ","), copy=False)
    if grid.delimiter and table.shape[1] == 1:
        log.caution(f"Only one column was found. Set {log.option('delimiter')} if the file has more.")
    return table, Places(body.unit, body.numbers)


def _from_frame(table: pd.DataFrame, options: Options, log: Log) -> tuple[pd.DataFrame, Places | None]:
    """A table with saved types whose text columns, also those that came as codes, are read as in a text file."""
    coded, cells = table.attrs.pop("coded", []), {}
    if table.empty:
        raise InputError("The file has no rows.")
    _require_named(table.columns, options)
    for name, values in table.items():
        if name in coded or isinstance(values.dtype, pd.StringDtype):
            cells[name] = Cells.of(values)
            continue
        if options.codes_for(name):
            written = without_codes(name, Cells.of(as_category(values)), options, log)
            table[name] = values.mask(written.blank[written.codes])
        if name in options.kinds:
            table[name] = convert(table[name], options.kinds[name])
    compact = [name for name in coded if table[name].dtype == "category"]
    for name, values in type_columns(cells, options, log, compact=compact).items():
        table[name] = values.set_axis(table.index)
    return table, Places("row", np.arange(1, len(table) + 1)) if "labels" in table.attrs else None
