"""Which columns are cut into ranges, where, and each row's level. An edge belongs to the bin below it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fairlab.errors import InputError
from fairlab.io.frames import as_category, as_floats, clean_column, kind_of, label, listing

MISSING = "(missing)"
# A numeric column with this few values is probably a code, so each value is a group.
FEW_VALUES = 8


def decide_edges(values: pd.Series, n_bins: int = 4, *, as_groups: bool = True) -> list[Any] | None:
    """The inner edges of a cleaned column's ranges, or None where each value is a level of its own.

    Groups of people are never merged while they are few. A column that a model reads (not `as_groups`) keeps its
    values only if they are at most `n_bins` whole numbers, since later rows may fall between any others.
    """
    if kind_of(values) == "category":
        return None
    distinct = values.dropna().unique()
    if as_groups:
        separate = len(distinct) <= max(n_bins, FEW_VALUES)
    else:
        separate = len(distinct) <= n_bins and kind_of(values) == "number" and not (distinct % 1).any()
    return None if separate else choose_edges(values, n_bins)


def categorise(values: pd.Series, edges: Sequence[Any] | None) -> pd.Categorical:
    """Each row's level in a cleaned column: its range, or without `edges` its value as text. MISSING is a level."""
    if edges is not None:
        return bin_column(values, edges)
    return show_missing((values if kind_of(values) == "category" else as_category(values)).array)


def choose_edges(values: Any, n_bins: int = 4) -> list[Any]:
    """Inner edges for at most `n_bins` bins of about equal size: round numbers, or dates as "2024-01-31".

    A value that half of the rows share, such as the zero of a column of gains, gets a bin of its own.
    """
    column = clean_column(pd.Series(values))
    points = _points(column)
    points = np.sort(points[~np.isnan(points)])
    is_date = kind_of(column) == "date"
    levels, counts = np.unique(points, return_counts=True)
    if len(levels) <= n_bins:
        edges = list(levels[:-1])
    elif n_bins > 2 and 2 * counts.max() >= len(points):
        edges = _around(points, levels[counts.argmax()], n_bins, is_date)
    else:
        edges = _quantiles(points, n_bins, is_date)
    if is_date:
        return [str(np.datetime64(int(edge), "D")) for edge in edges]
    return [int(edge) if float(edge).is_integer() and abs(edge) < 1e16 else float(edge) for edge in edges]


def _around(points: np.ndarray, common: float, n_bins: int, exact: bool) -> list[float]:
    below, above = points[points < common], points[points > common]
    spare = n_bins - 1
    bins_below = round(spare * len(below) / (len(below) + len(above)))
    bins_below = min(max(bins_below, min(len(below), 1)), spare - min(len(above), 1))
    edges = []
    if len(below):
        edges += [*_quantiles(below, bins_below, exact), below[-1]]
    if len(above):
        edges += [common, *_quantiles(above, spare - bins_below, exact)]
    return edges


def _quantiles(points: np.ndarray, n_bins: int, exact: bool) -> list[float]:
    edges = np.quantile(points, np.arange(1, n_bins) / n_bins, method="inverted_cdf")
    # An edge at the top would leave the last bin empty, so it steps down to the value before.
    lower = points[points < points[-1]]
    if not len(lower):
        return []
    edges = np.minimum(edges, lower[-1])
    return sorted({edge if exact else _rounded(edge, points, 0.04 * len(points) / n_bins) for edge in edges})


def _rounded(edge: float, points: np.ndarray, slack: float) -> float:
    """The roundest number near `edge` that moves at most `slack` of the sorted points to another bin."""
    rank = np.searchsorted(points, edge, side="right")
    for digits in range(1, 16):
        short = float(f"{edge:.{digits}g}")
        if points[0] <= short < points[-1] and abs(np.searchsorted(points, short, side="right") - rank) <= slack:
            return short
    return edge


def _points(column: pd.Series) -> np.ndarray:
    if kind_of(column) == "category" and column.notna().any():
        raise InputError(
            f"The column {column.name!r} holds categories, which cannot be cut into ranges: it has text such as "
            f"{listing(column.dropna()[:1])}. Remove its bins, or set its type to 'number'."
        )
    # A date edge takes in the whole of its day.
    return np.floor(as_floats(column)) if kind_of(column) == "date" else as_floats(column)


def _edge_text(edge: Any) -> str:
    text = label(edge)
    # Years have no thousands separator.
    return f"{int(text):,}" if text.lstrip("-").isdecimal() and abs(edge) >= 10_000 else text


def bin_column(values: Any, edges: Sequence[Any]) -> pd.Categorical:
    """Each value's range: "≤ 25", "> 25 to 60", "> 60", then MISSING if any value is. Empty ranges are kept."""
    column = clean_column(pd.Series(values))
    points = _points(column)
    edges = sorted(set(edges))
    dated = [isinstance(edge, str) for edge in edges]
    if column.notna().any() and any(is_date != (kind_of(column) == "date") for is_date in dated):
        wanted = "dates such as '2024-01-31'" if kind_of(column) == "date" else "numbers"
        raise InputError(f"The bin edges of {column.name!r} must be {wanted}, as its values are.")
    cuts = np.array(edges, dtype="datetime64[D]" if any(dated) else None).astype(float)
    texts = [_edge_text(edge) for edge in edges]
    between = [f"> {low} to {high}" for low, high in pairwise(texts)]
    labels = [f"≤ {texts[0]}", *between, f"> {texts[-1]}"] if edges else ["any"]
    codes = np.where(np.isnan(points), -1, np.searchsorted(cuts, points, side="left"))
    return show_missing(pd.Categorical.from_codes(codes, labels, validate=False))


def show_missing(category: pd.Categorical) -> pd.Categorical:
    """The same levels, then MISSING in place of the missing values if there are any."""
    if not category.isna().any():
        return category
    return (category if MISSING in category.categories else category.add_categories(MISSING)).fillna(MISSING)
