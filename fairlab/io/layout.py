"""Where the table lies in a grid: its header and rows, apart from titles, units, totals and footnotes."""

import unicodedata
from collections.abc import Mapping
from itertools import compress

import numpy as np
import pandas as pd

from fairlab._utils.frames import counted, distinct_names, listing, name_some
from fairlab.errors import InputError
from fairlab.io.columns import MISSING_WORDS, Cells, are_values
from fairlab.io.formats import Grid
from fairlab.io.options import Log

_SAMPLE_ROWS = 100


def find_layout(grid: Grid, header_row: int | None, ragged_rows: str, log: Log) -> tuple[dict[str, int], Grid]:
    """Each column's position by its name, and the rows of data. Whatever is left out is reported."""
    if not len(grid):
        raise InputError("The file is empty.")
    at = _header_position(grid, header_row, log)
    if at > 0:
        # A title has one cell. Anything wider might have been the real header, and without one, a row of data.
        doubtful = header_row == 0 or (header_row is None and (grid.filled[:at].max() > 1 or grid.delimiter == " "))
        (log.caution if doubtful else log.note)(
            f"The {'rows start' if header_row == 0 else 'column names are'} on {grid.place(at)}; left out "
            f"{counted(at, grid.unit)} above, from {listing(filter(None, grid.row(0)), 2)}."
            + f" Set {log.option('header_row')} if the names are elsewhere."
            * (header_row is None)
        )
    header, header_width = ([], 0) if header_row == 0 else (grid.row(at), int(grid.widths[at]))
    body = grid.rows(slice(at + bool(header), None))
    if not len(body):
        raise InputError(f"The file has column names ({listing(header, 4)}) but no rows below them.")
    if header and _has_row_names(body, header_width):
        log.note("Each row has a cell more than there are names, as R writes them. It is in the column 'row name'.")
        header, header_width = ["row name", *header], header_width + 1
    body = without_footer(body, max(len(header), body.reach[0]), log)
    if header:
        body = _without_repeats(_without_units(body, log), header, log)
    body = _even(body, len(header), header_width, ragged_rows, log)
    if not len(body):
        raise InputError(f"No row of data is left. Check {log.option('header_row')} and {log.option('delimiter')}.")
    return _columns(header, body, log), body


def _header_position(grid: Grid, header_row: int | None, log: Log) -> int:
    """The first row below any title."""
    if header_row == 0:
        top = grid.rows(slice(_SAMPLE_ROWS))
        padded_title = (top.reach == 1) & top.column(0).str.contains(" ").to_numpy() & (top.filled.max() > 2)
        return int(np.argmin((top.widths == 1) | padded_title))
    if header_row is not None:
        if header_row not in grid.numbers:
            raise InputError(
                f"{log.option('header_row')} is {header_row!r}, but no row starts on that {grid.unit}. "
                "Count from 1, or give 0 for a file without column names."
            )
        return int(np.searchsorted(grid.numbers, header_row))
    at = _first_full_row(grid.rows(slice(_SAMPLE_ROWS)))
    names, below = grid.row(at), grid.rows(slice(at + 1, None))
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
    wide = top.rows(top.reach > 1)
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
    names, below = grid.row(at), grid.rows(slice(at + 1, at + _SAMPLE_ROWS))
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
    below, over_numbers = body.rows(slice(1, _SAMPLE_ROWS)), []
    for position, text in enumerate(body.row(0)):
        cells = Cells(below.column(position))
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
        f"Left out {body.place(0)}, which holds units or labels and no data: {listing(filter(None, body.row(0)), 4)}. "
        f"Set {log.option('header_row', int(body.numbers[0]))} if these are the column names."
    )
    return body.rows(slice(1, None))


def _without_repeats(body: Grid, header: list[str], log: Log) -> Grid:
    repeats = np.flatnonzero(body.reach == len(header))
    for position, name in enumerate(header):
        repeats = repeats[body.rows(repeats).column(position) == name]
    if not len(repeats):
        return body
    log.note(f"Left out {counted(len(repeats), 'repeat')} of the column names, first on {body.place(repeats[0])}.")
    return body.rows(np.delete(np.arange(len(body)), repeats))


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
    return body.rows(~ragged) if ragged_rows == "skip" else body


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


_MOST_FOOTER_ROWS = 10
# A label proves nothing alone: Sum is a name, and Total a degree of disability.
_LABEL = (
    r"(?i)(?:\S+ ){0,2}(?:\S*total(?:e?s|e|t)?|\S*totaal|sum|suma|somme|\S*summe|\S*ergebnis|\S*gesamt"
    r"|average|mean|median|count|moyenne|mittelwert)(?:[ :(].*)?"
)


def without_footer(body: Grid, width: int, log: Log) -> Grid:
    """Drop footnotes from the end, and a row of totals with the short or labelled lines around it."""
    usual, end = np.median(body.filled), len(body)
    margin = int(np.argmax([(body.rows(slice(100)).column(position) != "").any() for position in range(width)]))
    for row in reversed(range(max(1, len(body) - _MOST_FOOTER_ROWS), len(body))):
        first, *rest = filter(None, body.row(row))
        labelled = pd.Series([first]).str.fullmatch(_LABEL).item()
        is_prose = " " in first or not first[0].isalnum()
        is_footnote = is_prose and not rest and body.reach[row] == margin + 1 < width - 1 and usual > 1
        if (is_footnote and end == row + 1) or (labelled and _sums_up(body.rows(slice(row + 1)))):
            end = row
        elif not labelled and body.filled[row] > min(usual - 1, max(2, usual / 2)):
            break
    for row in range(end, len(body)):
        held = listing(filter(None, body.row(row)), 3)
        log.caution(f"Left out {body.place(row)}, which looks like a total or a footnote: {held}.")
    return body.rows(slice(end))


def _sums_up(body: Grid) -> bool:
    """Whether a figure in the last row is the sum of those above it, or their mean where that is a fraction."""
    columns = (Cells(body.column(position)) for position, text in enumerate(body.row(-1)) if text)
    for values in (reading[cells.codes] for cells in columns for reading in cells.numbers.readings.values()):
        above = values[:-1][np.isfinite(values[:-1])]
        if len(set(above)) > 1 and np.count_nonzero(above) > 1:
            figures = [above.sum(), above.mean()] if values[-1] % 1 else [above.sum()]
            if np.isclose(values[-1], figures, rtol=1e-3, atol=0).any():
                return True
    return False


def point_out_totals(body: Grid, cells: Mapping[str, Cells], table: pd.DataFrame, log: Log) -> None:
    """Caution about rows that were kept, as they may be people, but whose label or figures suggest a total."""
    short = body.filled < np.median(body.filled)
    numbers, sums = table.select_dtypes("number"), np.zeros(len(table))
    for _, column in numbers.items():
        values = np.nan_to_num(column.to_numpy(dtype=float), posinf=0, neginf=0)
        if np.count_nonzero(values) > 3 and values.sum():
            sums += np.isclose(values, values.sum() - values, rtol=1e-3, atol=0)
    doubtful = (sums > 0) & (short | (2 * sums >= numbers.count(axis="columns").to_numpy()))
    for text in cells.values():
        always_short = np.bincount(text.codes, weights=short) == text.counts
        doubtful |= (always_short & text.texts.str.fullmatch(_LABEL).to_numpy())[text.codes]
    if rows := np.flatnonzero(doubtful).tolist():
        log.caution(
            f"Kept {name_some(map(body.place, rows))}, which may hold totals and not a person: "
            f"{listing(filter(None, body.row(rows[0])), 4)}. If so, delete that from the file."
        )
