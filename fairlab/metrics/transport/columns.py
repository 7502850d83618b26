"""A column as a few levels, for a model to predict, and the way to move a person among them.

Each coupling takes two distributions over the levels for every row: `source`, among people like this one in their own
group, and `target`, in the other group. It moves as little as it can while turning the first into the second.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.frames import as_floats, kind_of, level_places
from fairlab.data.binning import MISSING, show_missing
from fairlab.io.convert import convert
from fairlab.stats.design import Floats

Codes = NDArray[np.intp]

MOST_KNOTS = 200
MOST_DECIMALS = 4
_TINY = 1e-300


class Standing(NamedTuple):
    """Each row's level, or -1 if the fit never saw it, and its place within that level, from 0 to 1."""

    level: Codes
    within: Floats


@dataclass(frozen=True)
class Category:
    """A column whose values have no order. MISSING is a value like any other."""

    name: str
    levels: list[str]

    @property
    def size(self) -> int:
        return len(self.levels)

    def scores(self) -> Floats:
        """What the levels have in common, for the model: nothing."""
        return np.zeros((self.size, 2))

    def clean(self, values: pd.Series) -> pd.Series:
        return convert(values, "category")

    def span(self, values: pd.Series) -> tuple[Floats, Floats]:
        """Two numbers that identify each value, whatever its spelling."""
        category = show_missing(values.array)
        codes = level_places(self.levels, category.categories)[category.codes].astype(float)
        return codes, codes

    def stand(self, position: Floats) -> Standing:
        return Standing(position.astype(np.intp), np.zeros(len(position)))

    def couple(self, own: Standing, source: Floats, target: Floats, draws: Floats) -> Standing:
        """The maximal coupling: as many as possible keep their value, and the rest fill what the target lacks."""
        rows = np.arange(len(source))
        stays = (own.level < 0) | (draws[0] * source[rows, own.level] <= target[rows, own.level])
        return Standing(np.where(stays, own.level, _quantile((target - source).clip(0), draws[1]).level), own.within)

    def write(self, values: pd.Series, rows: Codes, own: Standing, moved: Standing) -> pd.Series:
        """`values`, with those at the positions `rows` moved."""
        changed = moved.level != own.level
        category = values.array.set_categories(
            [level for level in dict.fromkeys([*values.cat.categories, *self.levels]) if level != MISSING]
        )
        codes = category.codes.copy()
        codes[rows[changed]] = category.categories.get_indexer(self.levels)[moved.level[changed]]
        return pd.Series(pd.Categorical.from_codes(codes, dtype=category.dtype), values.index)


@dataclass(frozen=True)
class Quantity:
    """A number or a date. `shares` of all people lie below `knots`; `edges` are the shares at which levels part.

    Level 0 is for missing values. A knot stands twice where many people share it.
    """

    name: str
    kind: str
    knots: list[float]
    shares: list[float]
    edges: list[float]
    decimals: int | None

    @classmethod
    def fit(cls, name: str, values: pd.Series, mass: Floats, bins: int) -> Self:
        numbers = as_floats(values)
        known = ~np.isnan(numbers)
        if not known.any():
            return cls(name, kind_of(values), [0.0, 0.0], [0.0, 1.0], [0.0, 1.0], None)
        distinct, places = np.unique(numbers[known], return_inverse=True)
        parts = np.bincount(places, mass[known]) / mass[known].sum()
        above = parts.cumsum() / parts.sum()
        below = np.append(0, above[:-1])
        kept, tied = _knots(parts, few=len(distinct) <= min(MOST_KNOTS, known.sum() / 2))
        # Between two values that stand alone, the knots are joined by a line, so that no one lands on a knot itself.
        middle = (below + above) / 2
        shares = np.column_stack([np.where(tied, below, middle), np.where(tied, above, middle)])[kept].ravel()
        shares[[0, -1]] = 0, 1
        # A value that many share is a level of its own. The others make `bins` levels, however few people they are.
        common = parts > 1 / bins
        rest = np.where(common, 0, parts).cumsum()
        steps = np.floor(bins * rest / (rest[-1] or 1) + 1e-6)
        cuts = common | np.append(common[1:], True) | (np.diff(steps, prepend=0) > 0)
        exact = (places for places in range(MOST_DECIMALS + 1) if (distinct.round(places) == distinct).all())
        knots, edges = distinct[kept].repeat(2).tolist(), [0.0, *np.unique(above[cuts]).tolist()]
        return cls(name, kind_of(values), knots, shares.tolist(), edges, next(exact, None))

    @property
    def size(self) -> int:
        return len(self.edges)

    def scores(self) -> Floats:
        """What the levels have in common, for the model: a line and a parabola through their order."""
        line = np.linspace(-1, 1, self.size - 1)
        return np.vstack([[0, 0], np.column_stack([2 * line, 3 * line**2 - 1])])

    def clean(self, values: pd.Series) -> pd.Series:
        return convert(values, self.kind)

    def span(self, values: pd.Series) -> tuple[Floats, Floats]:
        """The shares of people below each value, and at or below it. Both are -1 for a missing value."""
        numbers, knots, shares = as_floats(values), np.array(self.knots), np.array(self.shares)
        low, high = np.interp(-numbers, -knots[::-1], shares[::-1]), np.interp(numbers, knots, shares)
        return np.where(np.isnan(numbers), -1, low), np.where(np.isnan(numbers), -1, high)

    def stand(self, position: Floats) -> Standing:
        place = np.interp(position, self.edges, np.arange(self.size)).clip(max=self.size - 1 - 1e-9)
        return Standing(np.where(position < 0, 0, place.astype(np.intp) + 1), place % 1)

    def couple(self, own: Standing, source: Floats, target: Floats, draws: Floats) -> Standing:
        """The monotone coupling: a person keeps their rank. Whether a value is missing is coupled as a category is."""
        rows, missing, known = np.arange(len(source)), own.level == 0, source[:, 1:]
        below = known.cumsum(axis=1)[rows, own.level - 1] - (1 - own.within) * source[rows, own.level]
        moved = _quantile(target[:, 1:], np.where(missing, draws[1], below / (known.sum(axis=1) + _TINY)))
        here, there = (np.where(missing, side[:, 0], 1 - side[:, 0]) for side in (source, target))
        return Standing(np.where(missing == (draws[0] * here <= there), 0, moved.level + 1), moved.within)

    def write(self, values: pd.Series, rows: Codes, own: Standing, moved: Standing) -> pd.Series:
        """`values`, with those at the positions `rows` moved."""
        position = np.interp(moved.level - 1 + moved.within, np.arange(self.size), self.edges)
        landed = np.where(moved.level == 0, np.nan, np.interp(position, self.shares, self.knots))
        # More decimals than anyone else has would show who was moved.
        landed = landed if self.decimals is None else landed.round(self.decimals)
        if self.kind == "date":
            dates = values.to_numpy(dtype="datetime64[us]", copy=True)
            dates[rows] = (landed * 86_400e6).round().astype("datetime64[us]")
            return pd.Series(dates, values.index)
        numbers = as_floats(values).copy()
        numbers[rows] = landed
        whole = values.dtype.kind == "i" and self.decimals == 0 and not np.isnan(landed).any()
        return pd.Series(numbers, values.index, dtype=values.dtype if whole else float)


def column_from_dict(fields: dict[str, Any]) -> Category | Quantity:
    return Category(**fields) if "levels" in fields else Quantity(**fields)


def _knots(parts: Floats, few: bool) -> tuple[Codes, NDArray[np.bool_]]:
    """Which distinct values to keep as knots, and which are shared by so many that they are ties."""
    if few:
        return np.arange(len(parts)), np.ones(len(parts), dtype=bool)
    tied = parts > max(1 / MOST_KNOTS, 2.5 * np.median(parts))
    evenly = np.linspace(0, len(parts) - 1, min(MOST_KNOTS, len(parts) // 5) + 2).astype(np.intp)
    # Closer together toward the ends, or a line up to one outlier would make outliers of many.
    ends = 2 ** np.arange(int(np.log2(evenly[1] or 1)) + 1) % len(parts)
    return np.unique(np.concatenate([evenly, ends, len(parts) - 1 - ends, np.flatnonzero(tied)])), tied


def _quantile(probabilities: Floats, ranks: Floats) -> Standing:
    """Where each row's rank, from 0 to 1, falls among that row's probabilities, which need not add up to 1."""
    totals, rows = probabilities.cumsum(axis=1), np.arange(len(ranks))
    wanted = ranks.clip(1e-12, 1 - 1e-12) * totals[:, -1]
    level = (totals < wanted[:, None]).sum(axis=1)
    within = 1 - (totals[rows, level] - wanted) / (probabilities[rows, level] + _TINY)
    return Standing(level, within.clip(1e-9, 1 - 1e-9))
