"""Which columns are cut into ranges, where, and each row's level. An edge belongs to the bin below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_category, as_floats, clean_column, kind_of, level_places
from fairlab._utils.text import label, listing
from fairlab.data.columns import Tally, find_extremes, is_age
from fairlab.errors import InputError, warn_all

MISSING = "(missing)"
# A numeric column with this few values is probably a code, so each value is a group.
FEW_VALUES = 8
# So is a protected column of up to this many whole numbers that start from 0 or 1.
_MOST_CODES = 24
# How surveys write "unknown". If training never met it, it must lie this many times the training range away.
_CODE, _FAR = re.compile(r"-1|-?(9+[6-8]?|77+|88+|1111+)"), 3


@dataclass(frozen=True)
class Binning:
    """The levels of a training column, and where later rows fall among them.

    A number beyond the training range belongs with the nearest end. A code for unknown lies in no range: it is a group
    of its own in a `protected` column, as in an audit, and missing in any other.

    Attributes
    ----------
    levels : list of str
        The ranges first, if there are any.
    edges : list or None
        The inner edges of the ranges; None where each value is a level of its own.
    kind : str
        What the column held: "number", "date" or "category".
    numbers : tuple of float
        The rising values of a quantity that is taken value by value. Any other number belongs with the nearest.
    unknown : tuple of float
        The codes for unknown.
    plausible : (float, float) or None
        For an age or a protected quantity, the limits beyond which a number such as 8888 is a code too.

    Examples
    --------
    >>> ages = Binning.fit(pd.Series([*range(20, 60), 8888], name="age"), n_bins=2, protected=True)
    >>> ages.levels
    ['≤ 39', '> 39', '8888']
    >>> ages.places(pd.Series([18, 101, 8888, 999], name="age")).tolist()
    [0, 1, 2, -1]
    """

    levels: list[str]
    edges: list[Any] | None = None
    kind: str = "category"
    protected: bool = False
    numbers: tuple[float, ...] = ()
    unknown: tuple[float, ...] = ()
    plausible: tuple[float, float] | None = None

    @classmethod
    def fit(
        cls,
        values: pd.Series,
        edges: Sequence[Any] | None = None,
        n_bins: int = 4,
        *,
        protected: bool = False,
        counts: np.ndarray | None = None,
        unknown: Sequence[float] | None = None,
    ) -> Self:
        """Learn from a cleaned column of `counts` people a row. `edges` and `unknown` are found if not given."""
        kind, age = kind_of(values), is_age(str(values.name))
        if kind == "vector":
            raise InputError(f"The column {values.name!r} holds vectors, which have no levels. Leave it out.")
        tally = Tally.of(as_floats(values) if kind == "number" else np.zeros(0), counts if kind == "number" else None)
        unknown = find_extremes(tally).codes if unknown is None else tuple(map(float, unknown))
        ordinary = tally.values[~np.isin(tally.values, unknown)]
        if edges is None:
            few_groups = protected and len(tally.values) <= FEW_VALUES
            known = values.mask(values.isin(unknown)) if unknown and not few_groups else values
            edges = decide_edges(known, n_bins, as_groups=protected, counts=counts)
        # Number codes for groups have no order: a sixth ethnicity is not like the fifth.
        numbers = tuple(ordinary.tolist()) if edges is None and (age or not protected) else ()
        plausible = None
        if len(ordinary) > 1 and (age or (protected and edges is not None)):
            low, high = ordinary[[0, -1]].tolist()
            plausible = (0.0 if low > 0 else low - _FAR * (high - low), high + _FAR * (high - low))
        binning = cls([], None if edges is None else list(edges), kind, protected, numbers, unknown, plausible)
        return replace(binning, levels=binning.categorise(values).categories.tolist())

    @property
    def n_ranges(self) -> int:
        """How many of the levels are ranges."""
        return len(set(self.edges)) + 1 if self.edges else 0

    def categorise(self, values: pd.Series) -> pd.Categorical:
        """Each row's level in a cleaned column. It may be one that training never met."""
        if self.kind != "category" and (self.edges or self.numbers):
            values = _as_kind(values, self.kind)
        if self.kind != "number" or kind_of(values) != "number":
            return categorise(values, self.edges)
        missing = [*(() if self.protected else self.unknown), *self._new_codes(values)]
        values = values.mask(values.isin(missing)) if missing else values
        if self.numbers:
            points, numbers = as_floats(values), np.array(self.numbers)
            nearest = numbers[np.searchsorted((numbers[:-1] + numbers[1:]) / 2, points, side="right")]
            unseen = (nearest != points) & ~np.isnan(points) & ~np.isin(points, self.unknown)
            values = values.mask(unseen, nearest) if unseen.any() else values
        return categorise(values, self.edges, self.unknown if self.protected else ())

    def places(self, values: pd.Series) -> np.ndarray:
        """Each row's place among the levels, or -1. A column of another kind, with no known value, is refused."""
        found = self.categorise(values)
        texts = found.categories.tolist()
        if texts == self.levels:
            return found.codes
        places = level_places(self.levels, texts)
        if not ((places >= 0) & (found.categories != MISSING)).any():
            self._require_kind(values, [text for text in texts if text != MISSING])
        return places[found.codes]

    def _new_codes(self, values: pd.Series) -> list[float]:
        if self.plausible is None:
            return []
        far = values[~values.between(*self.plausible)].dropna().unique()
        return [value for value in far if value not in self.unknown and _CODE.fullmatch(label(value))]

    def _require_kind(self, values: pd.Series, texts: list[str]) -> None:
        levels = [level for level in self.levels if level != MISSING]
        if not (texts and levels):
            return
        as_numbers = not np.isnan(_numbers_in(pd.Index(levels))).all()
        now = "number" if {*texts} <= {"True", "False"} else kind_of(values)
        if now != self.kind and not (as_numbers and not np.isnan(_numbers_in(pd.Index(texts))).all()):
            raise InputError(
                f"The column {values.name!r} holds {listing(texts, 3)}, where in training it held "
                f"{listing(levels, 3)}. Write its values as they were then."
            )


def _numbers_in(texts: pd.Index) -> np.ndarray:
    numbers = pd.to_numeric(texts.map(lambda text: {"True": "1", "False": "0"}.get(text, text)), errors="coerce")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def _as_kind(values: pd.Series, kind: str) -> pd.Series:
    """A cleaned column as the numbers or dates that it held in training, though it may now be text or categories."""
    if kind_of(values) == kind or values.isna().all():
        return values
    stray = values.dropna()[:1]
    if kind_of(values) == "category":
        texts = values.cat.categories
        parsed = _numbers_in(texts) if kind == "number" else pd.to_datetime(texts, format="ISO8601", errors="coerce")
        if not len(stray := texts[pd.isna(parsed)]):
            return clean_column(pd.Series(parsed).reindex(values.cat.codes).set_axis(values.index).rename(values.name))
    raise InputError(
        f"The column {values.name!r} held {kind}s in training, and now has "
        f"{'text' if kind_of(values) == 'category' else 'values'} such as {listing(stray[:1])}. Give it {kind}s."
    )


def decide_edges(
    values: pd.Series,
    n_bins: int = 4,
    *,
    as_groups: bool = True,
    protected: bool = True,
    counts: np.ndarray | None = None,
) -> list[Any] | None:
    """The inner edges of a cleaned column's ranges, or None where each value is a level of its own.

    Groups of people are never merged while they are few, nor if they are `protected` and numbered as codes are. A
    column that a model reads (not `as_groups`) keeps its values only if they are at most `n_bins` whole numbers,
    since later rows may fall between any others. `counts` are the people in each row.
    """
    if kind_of(values) == "category":
        return None
    distinct = pd.Series(values.unique()).dropna()
    whole = kind_of(values) == "number" and not (distinct % 1).any()
    if not as_groups:
        separate = whole and len(distinct) <= n_bins
    elif not (separate := len(distinct) <= max(n_bins, FEW_VALUES)) and protected and whole:
        separate = len(distinct) <= _MOST_CODES and distinct.min() <= 1 and not is_age(str(values.name))
    return None if separate else choose_edges(values, n_bins, counts)


def categorise(values: pd.Series, edges: Sequence[Any] | None, unknown: Sequence[float] = ()) -> pd.Categorical:
    """Each row's level in a cleaned column: its range, or without `edges` its value as text. MISSING is a level.

    So is each of the codes for `unknown`. Among the oldest, an age of 8888 would make a finding about the old.
    """
    if edges is None:
        return show_missing((values if values.dtype == "category" else as_category(values)).array)
    levels = bin_column(values, edges)
    for code in unknown:
        levels = levels.add_categories(label(code))
        levels[(values == code).to_numpy()] = label(code)
    return levels


def fitted_places(found: pd.Categorical, levels: Sequence[str], column: str, consequence: str) -> np.ndarray:
    """Each row's place among the `levels` that a fit saw. Any other is -1, with a warning of the `consequence`."""
    found = found.remove_unused_categories()
    places = level_places(levels, found.categories)
    if (places < 0).any():
        warn_all([f"The fit saw no {listing(found.categories[places < 0])} in {column!r}, so {consequence}."])
    return places[found.codes]


def choose_edges(values: Any, n_bins: int = 4, counts: np.ndarray | None = None) -> list[Any]:
    """Inner edges for at most `n_bins` bins of about equal size: round numbers, or dates as "2024-01-31".

    A value that half of the people share, such as the zero of a column of gains, gets a bin of its own.
    """
    column = clean_column(pd.Series(values))
    tally = Tally.of(_points(column), counts)
    is_date = kind_of(column) == "date"
    if len(tally.values) <= n_bins:
        edges = list(tally.values[:-1])
    elif n_bins > 2 and 2 * tally.people.max() >= tally.total:
        edges = _around(tally, tally.values[tally.people.argmax()], n_bins, is_date)
    else:
        edges = _quantiles(tally, n_bins, is_date)
    if is_date:
        return [str(np.datetime64(int(edge), "D")) for edge in edges]
    edges = [_shortened(float(edge), tally) for edge in edges]
    return [int(edge) if edge.is_integer() and abs(edge) < 1e16 else edge for edge in edges]


def _shortened(edge: float, tally: Tally) -> float:
    """For a computed value such as 0.30000000000000004, a short number a little above it that parts the same people."""
    if float(f"{edge:.15g}") == edge:
        return edge
    halfway = (edge + tally.values[np.searchsorted(tally.values, edge, side="right")]) / 2
    above = (float(Context(digits, ROUND_CEILING).create_decimal(edge)) for digits in range(1, 16))
    return next((short for short in above if short < halfway), edge)


def _around(tally: Tally, common: float, n_bins: int, exact: bool) -> list[float]:
    below, above = tally.where(tally.values < common), tally.where(tally.values > common)
    spare = n_bins - 1
    bins_below = round(spare * below.total / (below.total + above.total))
    bins_below = min(max(bins_below, bool(below.total)), spare - bool(above.total))
    edges = []
    if below.total:
        edges += [*_quantiles(below, bins_below, exact), below.values[-1]]
    if above.total:
        edges += [common, *_quantiles(above, spare - bins_below, exact)]
    return edges


def _quantiles(tally: Tally, n_bins: int, exact: bool) -> list[float]:
    if len(tally.values) < 2:
        return []
    # An edge at the top would leave the last bin empty, so it steps down to the value before.
    edges = np.minimum(tally.quantiles(np.arange(1, n_bins) / n_bins), tally.values[-2])
    return sorted({edge if exact else _rounded(edge, tally, 0.04 * tally.total / n_bins) for edge in edges})


def _rounded(edge: float, tally: Tally, slack: float) -> float:
    """The roundest number near `edge` that moves at most `slack` people to another bin."""
    for digits in range(1, 16):
        short = float(f"{edge:.{digits}g}")
        if tally.values[0] <= short < tally.values[-1] and abs(tally.up_to(short) - tally.up_to(edge)) <= slack:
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
