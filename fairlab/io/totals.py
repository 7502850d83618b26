"""Totals and footnotes: left out where they plainly end the table, and pointed out anywhere else."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairlab.io.cells import Cells, are_values
from fairlab.io.frames import listing, name_some
from fairlab.io.grid import Grid
from fairlab.io.log import Log

_MOST_FOOTER_ROWS = 10
# These may also be values, as in a rating or a degree of disability.
_WORD = (
    "totals?|totales?|totaal|totalt|sum|summe|suma|somme|gesamt|insgesamt|average|mean|median|count|moyenne|mittelwert"
)
_CERTAIN = (
    r"(?:grand|sub|sous)[ -]?totals?|totale? (?:général|general|generale|geral)|gesamt(?:ergebnis|summe)|zwischensumme"
    rf"|eindtotaal|(?:{_WORD}) ?\((?:n ?= ?)?[0-9][^)]*\)"
)
_LABEL = rf"(?:{_CERTAIN}|{_WORD})(?: ?\([^)]*\))? ?:?"
_PART = r"(?:sub-?)?total(?: \S+){1,2}|(?:\S+ ){1,2}(?:(?:sub-?)?total|ergebnis):?"  # "North Total"


def without_footer(body: Grid, width: int, log: Log) -> Grid:
    """Drop footnotes and totals from the end, and any short lines under the totals."""
    top = body.rows(slice(100))
    margin = min(next(place for place, text in enumerate(top.row(row)) if text) for row in range(len(top)))
    usual, end = np.median(body.filled), len(body)
    for row in reversed(range(max(1, len(body) - _MOST_FOOTER_ROWS), len(body))):
        cells = body.row(row)
        position, first = next((position, text) for position, text in enumerate(cells) if text)
        rest = [text for text in cells[position + 1 :] if text]
        is_total = re.fullmatch(_LABEL, first.lower()) and are_values(rest).all()
        is_footnote = (
            not rest and position == margin and width - margin > 2 and (" " in first or not first[0].isalnum())
        )
        if (body.column(position) == first).sum() > 1 and not (is_total and re.fullmatch(_CERTAIN, first.lower())):
            break
        if is_total or (is_footnote and end == row + 1):
            end = row
        elif body.filled[row] >= usual or body.filled[row] > max(2, usual / 2):
            break
    for row in range(end, len(body)):
        held = listing(filter(None, body.row(row)), 3)
        log.caution(f"Left out {body.place(row)}, which looks like a total or a footnote: {held}.")
    return body.rows(slice(end))


def point_out_totals(body: Grid, cells: Mapping[str, Cells], table: pd.DataFrame, log: Log) -> None:
    """Caution about rows that were kept, as they may be people, but whose label or figures suggest a total."""
    short = body.filled < np.median(body.filled)
    rows = sorted({*_summing(table, short), *(row for column in cells.values() for row in _labelled(column, short))})
    if rows:
        log.caution(
            f"Kept {name_some(map(body.place, rows))}, which may hold totals and not a person: "
            f"{listing(filter(None, body.row(rows[0])), 4)}. If so, delete that from the file."
        )


def _labelled(cells: Cells, short: np.ndarray) -> list[int]:
    if not (found := cells.lower.str.fullmatch(f"(?:{_LABEL}|{_PART})").to_numpy()).any():
        return []
    always_short = np.bincount(cells.codes, weights=short) == cells.counts
    certain = cells.lower.str.fullmatch(f"(?:{_CERTAIN}):?").to_numpy()
    return np.flatnonzero((found & (always_short | certain))[cells.codes]).tolist()


def _summing(table: pd.DataFrame, short: np.ndarray) -> list[int]:
    """The rows in which figures equal the sum of all the others in their column."""
    numbers = table.select_dtypes("number")
    sums: Counter[int] = Counter()
    for _, column in numbers.items():
        values = np.nan_to_num(column.to_numpy(dtype=float), posinf=0, neginf=0)
        if np.count_nonzero(values) > 3 and values.sum():
            sums.update(np.flatnonzero(np.isclose(values, values.sum() - values, rtol=1e-3, atol=0)).tolist())
    return [row for row, columns in sums.items() if short[row] or 2 * columns >= numbers.iloc[row].count()]
