"""Where the table lies in a grid: its header and rows, apart from titles, units, totals and footnotes."""

import unicodedata
from itertools import compress

import numpy as np

from fairlab._utils.text import counted, distinct_names, listing, name_some
from fairlab.errors import InputError
from fairlab.io.columns import MISSING_WORDS, Cells, are_values
from fairlab.io.formats import Grid
from fairlab.io.options import Log, Options

_SAMPLE_ROWS = 100
_MOST_FOOTER_ROWS = 10
_MOST_SUSPECTS = 2_000
_MOST_LEVELS = 50  # how many subtotals a higher one may span
_LABEL = (
    r"(?i)(?:\S+ ){0,2}(?:\S*total(?:e?s|e|t)?|\S*totaal|sum|suma|somme|\S*summe|\S*ergebnis|\S*gesamt"
    r"|average|avg|mean|median|count|moyenne|mittelwert|durchschnitt)(?:[ :(].*)?"
)
_DITTO_MARKS = ['"', "''", "“", "”", "„", "〃", '-"-', '- " -', "-do-", "do.", "ditto", "Ditto"]


def find_layout(grid: Grid, options: Options, log: Log) -> tuple[dict[str, Cells], Grid]:
    """Each column's cells by its name, and the rows of data. Whatever is left out is reported."""
    header_row = options.header_row
    if not len(grid):
        raise InputError("The file is empty.")
    at = _header_position(grid, header_row, log)
    if at > 0:
        # A title has one cell. Anything wider might have been the real header, and without one, a row of data.
        doubtful = header_row == 0 or (header_row is None and (grid.filled[:at].max() > 1 or grid.delimiter == " "))
        (log.caution if doubtful else log.note)(
            f"The {'rows start' if header_row == 0 else 'column names are'} on {grid.place(at)}; left out "
            f"{counted(at, grid.unit)} above, from {listing(filter(None, grid.row(0)), 2)}."
            + (f" Set {log.option('header_row')} if the names are elsewhere." if header_row is None else "")
        )
    header, header_width = ([], 0) if header_row == 0 else (grid.row(at), int(grid.widths[at]))
    body = grid.rows(slice(at + bool(header), None))
    if not len(body):
        raise InputError(f"The file has column names ({listing(header, 4)}) but no rows below them.")
    if header and _has_row_names(body, header_width):
        log.note("Each row has a cell more than there are names, as R writes them. It is in the column 'row name'.")
        header, header_width = ["row name", *header], header_width + 1
    body = _without_footnotes(body, max(len(header), body.reach[0]), log)
    if header:
        body = _without_repeats(_without_units(body, log), header, log)
    cells, rows = [_cells(body, place) for place in range(body.reach.max(initial=0))], len(body)
    body = _even(_without_totals(body, cells, options.totals, log), len(header), header_width, options.ragged_rows, log)
    if not len(body):
        raise InputError(f"No row of data is left. Check {log.option('header_row')} and {log.option('delimiter')}.")
    columns = {}
    for name, place in _columns(header, body, log).items():
        found = cells[place] if len(body) == rows and place < len(cells) else _cells(body, place)
        columns[name] = found if options.kinds.get(name) == "category" else _with_dittos_filled(name, found, log)
    return columns, body


def _cells(body: Grid, place: int) -> Cells:
    return Cells(body.column(place), body.stored(place), place in body.padded_dashes)


def _with_dittos_filled(name: str, cells: Cells, log: Log) -> Cells:
    if not (marks := cells.texts.isin(_DITTO_MARKS).to_numpy()).any():
        return cells
    log.caution(
        f"In {name!r}, {listing(cells.texts[marks])} was read as the value above it "
        f"({counted(cells.counts[marks].sum(), 'row')}). Set {log.option('types', {name: 'category'})} to keep it."
    )
    above = cells.codes[np.maximum.accumulate(np.where(marks[cells.codes], 0, np.arange(len(cells.codes))))]
    return Cells(cells.texts[above], cells.stored[above], cells.padded_dash)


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


# Totals and footnotes


def _without_footnotes(body: Grid, width: int, log: Log) -> Grid:
    """Drop the last rows that hold one cell of prose, at the table's left edge."""
    margin = int(np.argmax([(body.rows(slice(_SAMPLE_ROWS)).column(place) != "").any() for place in range(width)]))
    end = len(body)
    while end > max(1, len(body) - _MOST_FOOTER_ROWS) and body.reach[end - 1] == margin + 1 < width - 1:
        text = body.row(end - 1)[-1]
        if body.filled[end - 1] > 1 or np.median(body.filled) == 1 or (" " not in text and text[0].isalnum()):
            break
        end -= 1
    for row in range(end, len(body)):
        log.caution(f"Left out {body.place(row)}, which looks like a footnote: {listing(body.row(row)[-1:])}.")
    return body.rows(slice(end))


def _without_totals(body: Grid, cells: list[Cells], setting: str | None, log: Log) -> Grid:
    """Drop totals, subtotals and averages, and ask about a row that may be one or may be a person."""
    if setting == "keep" or len(body) < 3:
        return body
    sure, doubtful = _Summaries(cells).find()

    def quoted(rows: np.ndarray) -> str:
        return listing(filter(None, body.row(rows[0])), 4)

    if len(doubtful) and not len(sure) and setting is None:
        raise InputError(
            f"{name_some(map(body.place, doubtful)).capitalize()} may hold totals, not a person: {quoted(doubtful)}. "
            f"Set {log.option('totals', 'skip')} if so, or {log.option('totals', 'keep')} if every row is a person."
        )
    if len(rows := np.union1d(sure, doubtful)):
        log.caution(
            f"Left out {name_some(map(body.place, rows))}, as totals or averages and not people: {quoted(rows)}"
            f"{' is the first' if len(rows) > 1 else ''}. Set {log.option('totals', 'keep')} if every row is a person."
        )
    return body.rows(np.delete(np.arange(len(body)), rows)) if len(rows) else body


class _Summaries:
    """The rows that are unlike people, and whether their figures are the sums or means of the rows beside them.

    A label proves nothing alone: Sum is a name, and Total a degree of disability. Nor does a sum, since 300 may follow
    100 and 200 by chance. The arrays have an entry for each suspect in `rows`.
    """

    def __init__(self, cells: list[Cells]) -> None:
        self.size = size = len(cells[0].codes)
        numeric = [column for column in cells if column.likely_kind == "number"]
        usual = [column for column in cells if 2 * column.counts[column.absent].sum() < size]
        worded = [column for column in usual if column not in numeric]
        gaps, lacking = (sum((c.absent[c.codes] for c in some), np.zeros(size, np.int16)) for some in (usual, worded))
        any_label, labelled = np.zeros((2, size), dtype=bool)
        for column in cells:
            if (labels := column.texts.str.fullmatch(_LABEL).to_numpy()).any():
                always_short = np.bincount(column.codes, weights=gaps > 0) == column.counts
                any_label |= labels[column.codes]
                labelled |= (labels & (always_short | (column.counts == 1)))[column.codes]  # not a rating of Average
        bare = (gaps > 0) & (len(worded) - lacking <= np.where(labelled, max(1, len(worded) / 2), 1))
        suspicion = 2 * labelled + any_label + bare * (1 + gaps / len(cells))
        suspicion[:1] = suspicion[-_MOST_FOOTER_ROWS:] = 9
        rows = np.flatnonzero(suspicion)
        self.rows = rows = np.sort(rows[np.argsort(-suspicion[rows], kind="stable")[:_MOST_SUSPECTS]])
        self.any_label, self.labelled, self.bare = any_label[rows], labelled[rows], bare[rows]
        self.slight = self.bare | self.labelled | (2 * gaps[rows] >= len(usual))
        self.nameless = (lacking[rows] == len(worded)) & bool(worded)
        self.titled = self.labelled & self.bare & (lacking[rows] > 0)  # "Total", and none of what people have

        # By suspect and column: its figure, and the `_terms` of the other rows, added up to it and, last, in all.
        self.figures, self.before = np.zeros((len(rows), len(numeric))), np.zeros((len(rows) + 1, 3, len(numeric)))
        beyond = np.zeros(len(rows), dtype=bool)
        for place, column in enumerate(numeric):
            values = column.numbers.readings[column.evidence("number").shown or "."][column.codes]
            values[np.isinf(values)] = np.nan
            self.figures[:, place] = values[rows]
            beyond |= values[rows] > 1.5 * np.nanmax(values[~labelled], initial=1)
            values[rows] = np.nan
            self.before[:, :, place] = np.transpose([np.cumsum(terms)[[*rows, -1]] for terms in _terms(values)])
        self.unlike_people = self.titled | (self.labelled & beyond)

    def find(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rows that are surely summaries, and of those that may be."""
        sure, doubtful = np.zeros(len(self.rows), dtype=bool), self.unlike_people.copy()
        for direction in (1, -1):  # a total stands below its rows, or above them
            self._walk(direction, sure, doubtful)
        for place in np.flatnonzero(sure[:-1]):  # whatever closes the table after a total: "Highest", "Exported by"
            if self.rows[place] >= self.size - _MOST_FOOTER_ROWS and self.slight[place + 1 :].all():
                sure[place + 1 :] = True
        return self.rows[sure], self.rows[doubtful & ~sure]

    def _walk(self, direction: int, sure: np.ndarray, doubtful: np.ndarray) -> None:
        """Try each suspect on the people since the start, and since each of the last few summaries."""
        others = self.before[:-1] if direction > 0 else self.before[-1] - self.before[:-1]
        cleared = np.zeros_like(self.before[0])  # the suspects so far that proved to be people
        starts, last = [cleared], -2
        for place in range(len(self.rows))[::direction]:
            row, figures, so_far = self.rows[place], self.figures[place], others[place] + cleared
            if not sure[place]:
                sums, counts, terms = (so_far - np.array(starts[:1] + starts[1:][-_MOST_LEVELS:])).swapaxes(0, 1)
                verdict = self._judge(place, sums, counts, terms, follows=last >= 0 and row - last == direction)
                sure[place] = verdict is True
                doubtful[place] |= verdict is None
            if sure[place] or doubtful[place] or row == 0:
                starts.append(so_far)
            if sure[place] or doubtful[place]:
                last = row
            else:
                cleared = cleared + np.array(_terms(figures))

    def _judge(self, place: int, sums: np.ndarray, counts: np.ndarray, terms: np.ndarray, follows: bool) -> bool | None:
        """Whether a suspect sums up one of some blocks of people, given by block and column. None if it may."""
        figures, labelled, bare = np.nan_to_num(self.figures[place]), self.labelled[place], self.bare[place]
        nameless, sizes = self.nameless[place], np.abs(figures)
        given = (sizes > 0) & (terms >= 2)
        is_sum = given & (np.abs(figures - sums) <= 1e-4 * sizes)
        rounding = np.where(figures % 1, np.minimum(0.05, 0.01 * sizes), 0.5)
        is_mean = given & (np.abs(figures - sums / np.maximum(counts, 1)) <= rounding)
        if self.titled[place] and (follows or ((is_sum | is_mean) & (sizes >= 10)).any()):
            return True
        if not given.any():
            return bool(follows and nameless and sizes.any())
        # Small figures agree by chance, so the largest must, and the more digits it has the less else is asked.
        main = int(np.argmax(sizes))
        is_sum, is_mean = is_sum[:, main] & (sizes[main] >= 10), is_mean[:, main].any()
        precise = len(f"{sizes[main]:.2f}".replace(".", "").strip("0")) >= 3
        if is_sum.any():
            many = terms[is_sum, main].max() >= 4
            if sum([self.any_label[place], bare, nameless, many, precise]) >= (2 if sizes[main] >= 1_000 else 3):
                return True
            return None if many or labelled or ((bare or self.any_label[place]) and sizes[main] >= 1_000) else False
        if follows:
            return bool(nameless or (is_mean and (labelled or (bare and precise))))
        at_end = self.rows[place] >= self.size - _MOST_FOOTER_ROWS
        return bool(at_end and is_mean and (nameless or labelled) and (precise or sizes[main] >= 10_000))


def _terms(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What figures add to a sum, to a count, and to a count of those that are not zero."""
    return np.nan_to_num(values), ~np.isnan(values), np.abs(values) > 0
