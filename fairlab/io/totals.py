"""Totals and footnotes: left out where their figures or their shape prove them so, and pointed out anywhere else."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairlab._utils.frames import listing, name_some
from fairlab.io.cells import Cells
from fairlab.io.grid import Grid
from fairlab.io.log import Log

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
