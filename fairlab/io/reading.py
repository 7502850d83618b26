"""The one reader behind `read_table`, the upload and the command line: it finds the table among a file's cells.

`formats` gives it the cells, and `columns` says what those of each column mean.
"""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils import progress
from fairlab._utils.frames import as_category, require_column
from fairlab._utils.text import counted, distinct_names, label, listing, name_some
from fairlab.errors import InputError, warn_all
from fairlab.io.columns import MISSING_WORDS, Cells, are_values, convert, matches, type_columns, without_codes
from fairlab.io.formats import Grid, Source, read_cells
from fairlab.io.options import EVERY_COLUMN, Log, Options, Wording, as_argument
from fairlab.results import Caution

_SAMPLE_ROWS = 100
_MOST_FOOTER_ROWS = 10
_MOST_SUSPECTS = 2_000
_MOST_LEVELS = 50  # how many subtotals a higher one may span
_LABEL = (
    r"(?i)(?:\S+ ){0,2}(?:\S*total(?:e?s|e|t)?|\S*totaal|sum|suma|somme|\S*summe|\S*ergebnis|\S*gesamt"
    r"|average|avg|mean|median|count|moyenne|mittelwert|durchschnitt)(?:[ :(].*)?"
)
_DITTO_MARKS = ['"', "''", "“", "”", "„", "〃", '-"-', '- " -', "-do-", "do.", "ditto", "Ditto"]


@dataclass(frozen=True, eq=False)
class Reading:
    table: pd.DataFrame
    notes: list[str]  # how the file was read, and what was changed
    cautions: list[Caution]  # those of the notes that the analyst should check
    untyped: list[str]  # for `read_table`. Where there is a Spec, the dataset's cautions say this until a type is set
    places: pd.Index | None  # each row's number in the file, named "Line" or "Row". Parquet has its own index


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


def _from_grid(grid: Grid, options: Options, log: Log) -> tuple[pd.DataFrame, pd.Index]:
    columns, body = _find_layout(grid, options, log)
    _require_named(columns, options)
    table = pd.DataFrame(type_columns(columns, options, log, body.place, grid.delimiter == ","), copy=False)
    if grid.delimiter and table.shape[1] == 1:
        log.caution(f"Only one column was found. Set {log.option('delimiter')} if the file has more.")
    return table, pd.Index(body.numbers, name=body.unit.capitalize())


def _from_frame(table: pd.DataFrame, options: Options, log: Log) -> tuple[pd.DataFrame, pd.Index | None]:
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
    return table, pd.RangeIndex(1, len(table) + 1, name="Row") if "labels" in table.attrs else None


# The header and the rows, apart from titles and units


def _find_layout(grid: Grid, options: Options, log: Log) -> tuple[dict[str, Cells], Grid]:
    """Each column's cells by its name, and the rows of data. Whatever is left out is reported."""
    if not len(grid):
        raise InputError("The file is empty.")
    at = _header_position(grid, options.header_row, log)
    if at > 0:
        _report_titles(grid, at, options.header_row, log)
    header, width = ([], 0) if options.header_row == 0 else (grid.row(at), int(grid.widths[at]))
    body = grid[at + bool(header) :]
    if not len(body):
        raise InputError(f"The file has column names ({listing(header, 4)}) but no rows below them.")
    if header and _has_row_names(body, width):
        log.note("Each row has a cell more than there are names, as R writes them. It is in the column 'row name'.")
        header, width = ["row name", *header], width + 1
    body = _without_footnotes(body, max(len(header), body.reach[0]), log)
    if header:
        body = _without_repeats(_without_units(body, log), header, log)
    cells, rows = [Cells.of(body.written(place)) for place in range(body.reach.max(initial=0))], len(body)
    body = _even(_without_totals(body, cells, options.totals, log), len(header), width, options.ragged_rows, log)
    if not len(body):
        raise InputError(f"No row of data is left. Check {log.option('header_row')} and {log.option('delimiter')}.")
    columns = {}
    for name, place in _columns(header, body, log).items():
        found = cells[place] if len(body) == rows and place < len(cells) else Cells.of(body.written(place))
        if options.kinds.get(name) != "category" and (marks := found.texts.isin(_DITTO_MARKS).to_numpy()).any():
            said = f"In {name!r}, {listing(found.texts[marks])} was read as the value above it ({found.rows(marks)})"
            log.caution(f"{said}. Set {log.option('types', {name: 'category'})} to keep it.")
            above = np.maximum.accumulate(np.where(marks[found.codes], 0, np.arange(len(body))))
            found = Cells.of(body[above].written(place))
        columns[name] = found
    return columns, body


def _quoted(grid: Grid, row: int, most: int = 4) -> str:
    return listing(filter(None, grid.row(row)), most)


def _report_titles(grid: Grid, at: int, header_row: int | None, log: Log) -> None:
    """A title has one cell. Anything wider might have been the real header, and without one, a row of data."""
    above = f"on {grid.place(at)}; left out {counted(at, grid.unit)} above, from {_quoted(grid, 0, 2)}."
    if header_row == 0:
        log.caution(f"The rows start {above}")
    elif header_row is not None:
        log.note(f"The column names are {above}")
    else:
        report = log.caution if grid.filled[:at].max() > 1 or grid.delimiter == " " else log.note
        report(f"The column names are {above} Set {log.option('header_row')} if the names are elsewhere.")


def _header_position(grid: Grid, header_row: int | None, log: Log) -> int:
    """The first row below any title."""
    if header_row == 0:
        top = grid[:_SAMPLE_ROWS]
        padded_title = (top.reach == 1) & top.column(0).str.contains(" ").to_numpy() & (top.filled.max() > 2)
        return int(np.argmin((top.widths == 1) | padded_title))
    if header_row is not None:
        if header_row not in grid.numbers:
            raise InputError(
                f"{log.option('header_row')} is {header_row!r}, but no row starts on that {grid.unit}. "
                "Count from 1, or give 0 for a file without column names."
            )
        return int(np.searchsorted(grid.numbers, header_row))
    at = _first_full_row(grid[:_SAMPLE_ROWS])
    names, below = grid.row(at), grid[at + 1 :]
    if len(set(names)) < len(names) and _is_words_over_numbers(below):
        second = below.row(0)
        if len(set(second)) == len(second) >= len(names):
            return at + 1  # the first row names groups of columns
    if not _has_row_names(below, grid.widths[at]):
        _refuse_data_as_names(grid, at, log)
    return at


def _has_row_names(body: Grid, named: int) -> bool:
    """Whether each row starts with a name of its own that has no heading, as R's write.table leaves it.

    R quotes its text or is told to use tabs. Elsewhere a cell too many is likelier a comma or a space within a value.
    """
    if not len(body) or not (body.quoted or body.delimiter == "\t"):
        return False
    return bool((body.widths == named + 1).all() and body.reach.max() > named and body.column(0).is_unique)


def _first_full_row(top: Grid) -> int:
    """The first row that is about as full as the table's rows, and so is not a title."""
    wide = top[top.reach > 1]
    if not len(wide):
        return 0
    usual_reach, usual_filled = (np.sort(figures)[len(wide) // 2] for figures in (wide.reach, wide.filled))
    in_step = top.reach == usual_reach
    # An exported index leaves the first name empty.
    unnamed_first = in_step & (top.filled == usual_filled - 1) & (top.column(0) == "").to_numpy()
    full = (top.filled >= max(2, 0.6 * usual_filled)) | unnamed_first
    first, even = int(np.argmax(full)), int(np.argmax(full & in_step))
    # A title with delimiters in it looks full too. It gives way to a row of words that has numbers under it.
    if first < even < len(top) - 1 and not are_values(top.row(even)).any():
        pairs = zip(top.row(even), are_values(top.row(even + 1)), strict=False)
        if any(text and text.lower() not in MISSING_WORDS and is_value for text, is_value in pairs):
            return even
    return first


def _refuse_data_as_names(grid: Grid, at: int, log: Log) -> None:
    names, below = grid.row(at), grid[at + 1 : at + _SAMPLE_ROWS]
    rows = [below.row(position) for position in range(len(below))]
    if not rows or names in rows:  # files joined end to end repeat their header
        return
    recurring = {place for row in rows for place, text in enumerate(row[: len(names)]) if text and text == names[place]}
    over_values = [name for name, is_value in zip(names, are_values(rows[0]), strict=False) if name and is_value]
    numeric = list(compress(over_values, are_values(over_values)))
    if len(numeric) > 1 and all(map(str.isdecimal, numeric)):  # names such as 0, 1, 2 or 2019, 2021 count upward
        steps, are_years = np.diff(np.array(numeric, float)), all("1900" <= name < "2100" for name in numeric)
        if (steps == 1).all() or (are_years and {len(name) for name in numeric} == {4} and (steps > 0).all()):
            return
    has_heading = any(name not in numeric and name.lower() not in MISSING_WORDS for name in over_values)
    if 2 * len(recurring) > len(names) or (numeric and not has_heading):
        none, here = (log.option("header_row", line) for line in (0, int(grid.numbers[at])))
        raise InputError(
            f"{grid.place(at).capitalize()} looks like data, not column names: {listing(names, 4)}. "
            f"Set {none} if the file has no names, or {here} if it is the header."
        )


def _is_words_over_numbers(body: Grid) -> bool:
    """Whether the first row holds only words that are seen nowhere below, some of them on top of numbers."""
    if len(body) < 3 or are_values(body.row(0)).any():
        return False
    below, over_numbers = body[1:_SAMPLE_ROWS], []
    for position, text in enumerate(body.row(0)):
        cells = Cells.of(below.column(position))
        if text and text in set(cells.texts):
            return False
        if text and cells.likely_kind != "category":
            over_numbers.append(text.lower())
    enough = len(over_numbers) >= min(2, body.filled[0]) and below.reach[0] > 1
    return bool(enough and not MISSING_WORDS.issuperset(over_numbers))


def _without_units(body: Grid, log: Log) -> Grid:
    is_rule = set("".join(body.row(0))) <= set("-=:+ ") and body.reach[0] > 1
    if not is_rule and not _is_words_over_numbers(body):
        return body
    log.caution(
        f"Left out {body.place(0)}, which holds units or labels and no data: {_quoted(body, 0)}. "
        f"Set {log.option('header_row', int(body.numbers[0]))} if these are the column names."
    )
    return body[1:]


def _without_repeats(body: Grid, header: list[str], log: Log) -> Grid:
    repeats = np.flatnonzero(body.reach == len(header))
    for position, name in enumerate(header):
        repeats = repeats[body[repeats].column(position) == name]
    if not len(repeats):
        return body
    log.note(f"Left out {counted(len(repeats), 'repeat')} of the column names, first on {body.place(repeats[0])}.")
    return body[np.delete(np.arange(len(body)), repeats)]


def _even(body: Grid, named: int, header_width: int, ragged_rows: str, log: Log) -> Grid:
    """Deal with rows that have too few or too many cells, since their values may sit in the wrong columns."""
    usual = int(np.bincount(body.widths).argmax()) if len(body) else 0
    room = header_width or usual
    # Rows may all end in a spare delimiter, but one row that does may have had a cell split in two.
    expected = usual if usual >= named and (body.reach[body.widths == usual] <= room).all() else room
    ragged, overflowing = body.widths != expected, body.reach > room
    if not ragged.any():
        return body
    refused = {"refuse": ragged, "pad": overflowing, "skip": np.zeros_like(ragged)}[ragged_rows]
    first = int(np.argmax(refused if refused.any() else ragged))
    if refused.any():
        others = f", like {counted(refused.sum() - 1, 'other line')}" if refused.sum() > 1 else ""
        padding = f", or {log.option('ragged_rows', 'pad')} if only their last cells are missing"
        raise InputError(
            f"{body.place(first).capitalize()} has {counted(body.widths[first], 'cell')} where {expected} are expected"
            f"{others}: {listing(body.row(first), 4)}. A delimiter inside a cell needs quotation marks. Correct the "
            f"file, check {log.option('delimiter')} and {log.option('header_row')}, or set "
            f"{log.option('ragged_rows', 'skip')} to do without such lines{'' if overflowing.any() else padding}."
        )
    which = f"{counted(ragged.sum(), 'line')} without exactly {expected} cells, first {body.place(first)}"
    log.note(f"Left out {which}." if ragged_rows == "skip" else f"Evened out the end of {which}.")
    return body[~ragged] if ragged_rows == "skip" else body


def _columns(header: list[str], body: Grid, log: Log) -> dict[str, int]:
    names = {}
    for position in range(max(len(header), body.reach.max())):
        name = unicodedata.normalize("NFC", " ".join(header[position].split())) if position < len(header) else ""
        if not name and (body.column(position) != "").any():
            name = f"column {position + 1}"
            report = log.caution if header and position else log.note
            report(f"Columns without a name were given one; check {log.option('header_row')} if they have one", name)
        if name:
            names[position] = name
    distinct = distinct_names(names.values())
    if numbered := [name for name in distinct if name not in names.values()]:
        log.note(f"Repeated column names were numbered: {listing(numbered, 12)}.")
    return dict(zip(distinct, names, strict=True))


# Totals and footnotes


def _without_footnotes(body: Grid, width: int, log: Log) -> Grid:
    """Drop the last rows that hold one cell of prose, at the table's left edge."""
    margin = int(np.argmax([(body[:_SAMPLE_ROWS].column(place) != "").any() for place in range(width)]))
    end = len(body)
    while end > max(1, len(body) - _MOST_FOOTER_ROWS) and body.reach[end - 1] == margin + 1 < width - 1:
        text = body.row(end - 1)[-1]
        if body.filled[end - 1] > 1 or np.median(body.filled) == 1 or (" " not in text and text[0].isalnum()):
            break
        end -= 1
    for row in range(end, len(body)):
        log.caution(f"Left out {body.place(row)}, which looks like a footnote: {listing(body.row(row)[-1:])}.")
    return body[:end]


def _without_totals(body: Grid, cells: list[Cells], setting: str | None, log: Log) -> Grid:
    """Drop totals, subtotals and averages, and ask about a row that may be one or may be a person."""
    if setting == "keep" or len(body) < 3:
        return body
    sure, rows = _summaries(cells)
    if not len(rows):
        return body
    places, first, keep = name_some(map(body.place, rows)), _quoted(body, rows[0]), log.option("totals", "keep")
    if not sure and setting is None:
        raise InputError(
            f"{places.capitalize()} may hold totals, not a person: {first}. "
            f"Set {log.option('totals', 'skip')} if so, or {keep} if every row is a person."
        )
    first = f"{first} is the first" if len(rows) > 1 else first
    said = f"Left out {places}, as totals or averages and not people: {first}"
    log.caution(f"{said}. Set {keep} if every row is a person.")
    return body[np.delete(np.arange(len(body)), rows)]


def _suspects(cells: list[Cells]) -> pd.DataFrame:
    """By position, the rows that are unlike people or lie at either end of the table, and how each is unlike them.

    A row is `labelled` if it has a word such as Total that is no ordinary value, as a rating of Average is. It is
    `bare` if it lacks most of the words that other rows have, and `nameless` if it lacks them all.
    """
    size = len(cells[0].codes)
    usual = [column for column in cells if 2 * column.counts[column.absent].sum() < size]
    worded = [column for column in usual if column.likely_kind != "number"]
    gaps, lacking = (sum((c.absent[c.codes] for c in some), np.zeros(size, np.int16)) for some in (usual, worded))
    any_label, labelled = np.zeros((2, size), dtype=bool)
    for column in cells:
        if (labels := matches(column.texts, _LABEL)).any():
            always_short = np.bincount(column.codes, weights=gaps > 0) == column.counts
            any_label |= labels[column.codes]
            labelled |= (labels & (always_short | (column.counts == 1)))[column.codes]
    bare = (gaps > 0) & (len(worded) - lacking <= np.where(labelled, max(1, len(worded) / 2), 1))
    suspicion = 2 * labelled + any_label + bare * (1 + gaps / len(cells))
    suspicion[:1] = suspicion[-_MOST_FOOTER_ROWS:] = 9
    rows = np.flatnonzero(suspicion)
    rows = np.sort(rows[np.argsort(-suspicion[rows], kind="stable")[:_MOST_SUSPECTS]])
    suspects = pd.DataFrame({"any_label": any_label[rows], "labelled": labelled[rows], "bare": bare[rows]}, rows)
    return suspects.assign(
        nameless=(lacking[rows] == len(worded)) & bool(worded),
        titled=labelled[rows] & bare[rows] & (lacking[rows] > 0),
        slight=labelled[rows] | bare[rows] | (2 * gaps[rows] >= len(usual)),
        at_end=rows >= size - _MOST_FOOTER_ROWS,
    )


def _summaries(cells: list[Cells]) -> tuple[bool, np.ndarray]:
    """Whether any row surely sums up others, and the positions of all that do or may.

    A label proves nothing alone: Sum is a name, and Total a degree of disability. Nor does a sum, since 300 may follow
    100 and 200 by chance. So each suspect is tried on the people since the start, and since each of the last summaries.
    """
    suspects, numeric = _suspects(cells), [column for column in cells if column.likely_kind == "number"]
    rows, labelled = suspects.index.to_numpy(), suspects["labelled"].to_numpy()
    sure, doubtful = np.zeros(len(rows), dtype=bool), suspects["titled"].to_numpy(copy=True)
    # By suspect and column: its figure, and the `_terms` of the other rows, added up to it and, last, in all.
    figures, before = np.zeros((len(rows), len(numeric))), np.zeros((len(rows) + 1, 3, len(numeric)))
    for place, column in enumerate(numeric):
        progress.checkpoint()
        values = column.numbers.readings[column.numbers.convention or "."][column.codes]
        values[np.isinf(values)] = np.nan
        figures[:, place] = values[rows]
        doubtful |= labelled & (values[rows] > 1.5 * np.nanmax(np.delete(values, rows[labelled]), initial=1))
        values[rows] = np.nan
        before[:, :, place] = np.transpose([np.cumsum(terms)[[*rows, -1]] for terms in _terms(values)])
    for direction, others in ((1, before[:-1]), (-1, before[-1] - before[:-1])):  # below its rows, or above them
        cleared = np.zeros_like(before[0])  # the suspects so far that proved to be people
        starts, last = [cleared], -2
        for place, suspect in list(enumerate(suspects.itertuples()))[::direction]:
            so_far, follows = others[place] + cleared, last >= 0 and rows[place] - last == direction
            if not sure[place]:
                blocks = so_far - np.array(starts[:1] + starts[1:][-_MOST_LEVELS:])
                verdict = _sums_up(suspect, np.nan_to_num(figures[place]), blocks, follows)
                sure[place] = verdict is True
                doubtful[place] |= verdict is None
            if sure[place] or doubtful[place] or rows[place] == 0:
                starts.append(so_far)
            if sure[place] or doubtful[place]:
                last = rows[place]
            else:
                cleared = cleared + np.array(_terms(figures[place]))
    for total in np.flatnonzero(sure & suspects["at_end"]):  # what closes the table after a total: "Exported by"
        sure[total + 1 :] |= suspects["slight"].iloc[total + 1 :].all()
    return bool(sure.any()), rows[sure | doubtful]


def _terms(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What figures add to a sum, to a count, and to a count of those that are not zero."""
    return np.nan_to_num(values), ~np.isnan(values), np.abs(values) > 0


def _sums_up(row: Any, figures: np.ndarray, blocks: np.ndarray, follows: bool) -> bool | None:
    """Whether a suspect holds the sums or means of a block of people; None if it may.

    `blocks` has their `_terms` by block, term and column. `follows` is whether it stands next to another summary.
    """
    (sums, counts, terms), sizes = blocks.swapaxes(0, 1), np.abs(figures)
    given = (sizes > 0) & (terms >= 2)
    is_sum = given & (np.abs(figures - sums) <= 1e-4 * sizes)
    rounding = np.where(figures % 1, np.minimum(0.05, 0.01 * sizes), 0.5)
    is_mean = given & (np.abs(figures - sums / np.maximum(counts, 1)) <= rounding)
    if row.titled and (follows or ((is_sum | is_mean) & (sizes >= 10)).any()):
        return True
    if not given.any():
        return bool(follows and row.nameless and sizes.any())
    # Small figures agree by chance, so the largest must, and the more digits it has the less else is asked.
    main = int(np.argmax(sizes))
    is_sum, is_mean = is_sum[:, main] & (sizes[main] >= 10), is_mean[:, main].any()
    large, precise = sizes[main] >= 1_000, len(f"{sizes[main]:.2f}".replace(".", "").strip("0")) >= 3
    if is_sum.any():
        many = terms[is_sum, main].max() >= 4
        if sum([row.any_label, row.bare, row.nameless, many, precise, large]) >= 3:
            return True
        return None if many or row.labelled or (large and (row.bare or row.any_label)) else False
    if follows:
        return bool(row.nameless or (is_mean and (row.labelled or (row.bare and precise))))
    return bool(row.at_end and is_mean and (row.nameless or row.labelled) and (precise or sizes[main] >= 10_000))
