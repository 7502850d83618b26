"""Named columns as coordinates: categories one-hot, numbers and dates standardised, vectors as one block."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from fairlab._utils import progress, resources
from fairlab._utils.arguments import choice, several
from fairlab._utils.frames import (
    as_floats,
    as_vectors,
    clean_column,
    kind_of,
    level_places,
    named_frame,
    require_column,
)
from fairlab._utils.text import column_name, listing
from fairlab.data.binning import MISSING, categorise, show_missing
from fairlab.data.columns import Extremes, Tally
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError, warn_all
from fairlab.io.columns import convert
from fairlab.moved import Migrated

SCALINGS = ("standard", "rank")
_KNOTS = 100
_VECTOR_SAMPLE, _VECTOR_BLOCK = 20_000, 4_096

# A column's coordinates that may differ from 0: their places among its own, and their values. Both have the shape
# (rows, 1), or for vectors broadcast to (rows, length).
Entries = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class _OneHot:
    """One coordinate for each level. A level that the fit never saw is 0 in all of them."""

    column: str
    levels: list[str]

    @property
    def names(self) -> list[str]:
        return [f"{self.column} = {level}" for level in self.levels]

    def entries(self, values: pd.Series) -> Entries:
        category = show_missing(convert(values, "category").array)
        places = level_places(self.levels, category.categories)
        if (places < 0).any():
            unseen = f"The fit saw no {listing(category.categories[places < 0])} in {self.column!r}"
            warn_all([f"{unseen}, so those rows count as equally far from every known value."])
        return places.clip(min=0)[category.codes, None], (places >= 0)[category.codes, None]


@dataclass(frozen=True)
class _Standardised:
    """A missing value stands at the mean, and is marked in a second coordinate if the fit saw any.

    `codes` for unknown count as missing, and outliers as `low` or `high`, so that neither owns the scale. With `knots`,
    a number is first turned into its rank, by interpolation.
    """

    column: str
    kind: str
    mean: float
    scale: float
    marks_missing: bool
    codes: Sequence[float] = ()
    low: float | None = None
    high: float | None = None
    knots: Sequence[float] = ()
    ranks: Sequence[float] = ()

    @classmethod
    def fit(cls, values: pd.Series, counts: np.ndarray | None, extremes: Extremes, scaling: str) -> Self:
        outliers = np.array(extremes.outliers)
        low = extremes.low if (outliers < extremes.low).any() else None
        high = extremes.high if (outliers > extremes.high).any() else None
        part = cls(str(values.name), kind_of(values), 0.0, 1.0, False, extremes.codes, low, high)
        numbers = part._numbers(values)
        part, tally = replace(part, marks_missing=bool(np.isnan(numbers).any())), Tally.of(numbers, counts)
        if len(tally.values) < 2:
            only = float(tally.values.sum())
            return replace(part, mean=only, scale=abs(only) or 1.0)
        if scaling == "rank":
            knots = _knots(tally)
            ranks = np.interp(knots, tally.values, tally.ranks())
            part = replace(part, knots=tuple(knots.tolist()), ranks=tuple(ranks.tolist()))
            tally = Tally(np.interp(tally.values, knots, ranks), tally.people)
        mean, scale = tally.mean_and_spread()
        return replace(part, mean=mean, scale=scale)

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column} = {MISSING}"][: 1 + self.marks_missing]

    def _numbers(self, values: pd.Series) -> np.ndarray:
        numbers = as_floats(values)
        if self.codes:
            numbers = np.where(np.isin(numbers, self.codes), np.nan, numbers)
        if self.low is not None or self.high is not None:
            numbers = np.clip(numbers, self.low, self.high)
        return np.interp(numbers, self.knots, self.ranks) if self.knots else numbers

    def entries(self, values: pd.Series) -> Entries:
        numbers = self._numbers(convert(values, self.kind))[:, None]
        absent = np.isnan(numbers)
        if absent.any() and not self.marks_missing:
            warn_all([f"Rows with no usable {self.column!r} are placed at its mean."])
        return absent & self.marks_missing, np.where(absent, self.marks_missing, (numbers - self.mean) / self.scale)


@dataclass(frozen=True)
class _Vectors:
    """A column of vectors, such as embeddings. Its coordinates share one scale, so that their geometry is kept.

    The scale gives the whole block the variance of one standardised number. A missing vector stands at the mean.
    """

    column: str
    centre: Sequence[float]
    scale: float

    @classmethod
    def fit(cls, dataset: Dataset, column: str) -> Self:
        rows = dataset if len(dataset) <= _VECTOR_SAMPLE else dataset.sample(_VECTOR_SAMPLE)
        vectors, people = as_vectors(rows.frame[column]), rows.design.people(len(rows))
        known = np.isfinite(vectors).all(axis=1)
        vectors, shares = vectors[known].astype(float), people[known] / people[known].sum()
        # Taken from the first vector, so that equal vectors have no spread at all.
        first = vectors[0].copy()
        vectors -= first
        mean = shares @ vectors
        vectors -= mean
        spread = float(shares @ np.einsum("ij,ij->i", vectors, vectors)) ** 0.5
        return cls(column, tuple((first + mean).tolist()), spread or 1.0)

    @property
    def names(self) -> list[str]:
        return [f"{self.column}[{place}]" for place in range(len(self.centre))]

    def entries(self, values: pd.Series) -> Entries:
        vectors = require_vectors(values, len(self.centre))
        absent = ~np.isfinite(vectors).all(axis=1)
        if absent.any():
            warn_all([f"Rows with no usable {self.column!r} are placed at its mean."])
        block = np.subtract(vectors, self.centre, dtype=float)
        block[absent] = 0
        return np.arange(len(self.centre))[None], np.divide(block, self.scale, out=block)


def require_vectors(values: pd.Series, length: int) -> np.ndarray:
    """A raw or cleaned column of vectors of this length, as a matrix. A missing vector is all NaN."""
    if values.isna().all():
        return np.full((len(values), length), np.nan)
    cleaned = clean_column(values)
    if kind_of(cleaned) != "vector" or (vectors := as_vectors(cleaned)).shape[1] != length:
        raise InputError(f"The column {values.name!r} must hold vectors of {length:,} numbers, as it did in the fit.")
    return vectors


def _knots(tally: Tally) -> np.ndarray:
    """Percentiles, and the neighbours of each value that many share, since the rank jumps on both sides of it."""
    if len(tally.values) <= _KNOTS:
        return tally.values
    shared = np.flatnonzero(tally.people > tally.total / _KNOTS)
    beside = tally.values.take(np.r_[shared - 1, shared + 1], mode="clip")
    return np.union1d(tally.quantiles(np.linspace(0, 1, _KNOTS + 1)), beside)


class Encoding(Migrated):
    """The order, levels and scales of a dataset's features, and after them its columns of vectors.

    `names` has one entry for each coordinate.
    """

    def __init__(self, parts: Sequence[_OneHot | _Standardised | _Vectors], scaling: str = "standard") -> None:
        self._parts, self.scaling = parts, scaling
        self.columns = [part.column for part in parts]
        self.names: list[str] = []
        self._spans: dict[str, range] = {}
        for part in parts:
            self._spans[part.column] = range(len(self.names), len(self.names) + len(part.names))
            self.names += part.names

    @classmethod
    def fit(cls, dataset: Dataset, scaling: str = "standard") -> Self:
        """Learn from the dataset's features, the protected ones included. "rank" standardises each number's rank."""
        choice("scaling", scaling, SCALINGS)
        if not dataset.features and not dataset.vectors:
            raise InputError("No column is left to compare people on. Ignore fewer columns.")
        width = len(dataset.features)
        resources.enforce("columns", width, f"{width:,} columns are in use", "Ignore some of them")
        parts: list[_OneHot | _Standardised] = []
        for name in dataset.features:
            progress.checkpoint()
            values = dataset.frame[name]
            if kind_of(values) != "category":
                parts.append(_Standardised.fit(values, dataset.design.counts, dataset.extremes(name), scaling))
                continue
            levels = categorise(values, None).categories
            problem = f"The column {name!r} has {len(levels):,} different values"
            resources.enforce("levels", len(levels) - (MISSING in levels), problem, "Correct its type or group them")
            parts.append(_OneHot(name, list(levels)))
        return cls([*parts, *(_Vectors.fit(dataset, name) for name in dataset.vectors)], scaling)

    @property
    def vectors(self) -> list[str]:
        """The columns of vectors."""
        return [part.column for part in self._parts if isinstance(part, _Vectors)]

    def _entries(self, frame: pd.DataFrame) -> Iterator[Entries]:
        for part in self._parts:
            places, values = part.entries(frame[require_column(frame, part.column)])
            yield self._spans[part.column].start + places, values

    def dense(self, rows: pd.DataFrame) -> np.ndarray:
        """Shape (rows, coordinates), in float64, from raw or cleaned rows. Other columns are not read."""
        frame = _as_frame(rows)
        megabytes = len(frame) * len(self.names) * 8 / 1e6
        problem = f"{len(frame):,} rows of {len(self.names):,} coordinates would take {megabytes:,.0f} MB"
        resources.enforce("matrix_mb", megabytes, problem, "Use fewer rows, ignore the columns with most categories")
        out, step = np.zeros((len(frame), len(self.names))), _VECTOR_BLOCK if self.vectors else len(frame) + 1
        for start in range(0, max(len(frame), 1), step):
            for places, values in self._entries(frame.iloc[start : start + step]):
                np.put_along_axis(out[start : start + step], places, values, axis=1)
        return out

    def sparse(self, rows: pd.DataFrame) -> csr_array:
        """The same values, with one stored for each feature of a row, however many levels it has."""
        frame = _as_frame(rows)
        ends = np.cumsum([0, *(len(part.names) if isinstance(part, _Vectors) else 1 for part in self._parts)])
        shape, index = (len(frame), ends[-1]), np.int32 if len(frame) * ends[-1] < 2**31 else np.int64
        places, values = np.empty(shape, dtype=index), np.empty(shape)
        for (start, end), entries in zip(pairwise(ends), self._entries(frame), strict=True):
            places[:, start:end], values[:, start:end] = entries
        starts = np.arange(len(frame) + 1, dtype=index) * int(ends[-1])
        return csr_array((values.ravel(), places.ravel(), starts), shape=(len(frame), len(self.names)))

    def only(self, columns: Iterable[str]) -> Self:
        """The encoding of these columns alone, in this one's order."""
        wanted = set(columns)
        return type(self)([part for part in self._parts if part.column in wanted], self.scaling)

    def compact(self, rows: pd.DataFrame) -> np.ndarray | csr_array:
        """`dense` or `sparse`, whichever takes less memory."""
        mostly_vectors = 2 * len(self.coordinates(self.vectors)) > len(self.names)
        return self.dense(rows) if mostly_vectors else self.sparse(rows)

    def scales(self) -> np.ndarray:
        """How many of its column's own units a step of 1 in each coordinate is. A category or a mark has 1."""
        scales = np.ones(len(self.names))
        for part in self._parts:
            span = self._spans[part.column]
            if not isinstance(part, _OneHot):
                scales[span if isinstance(part, _Vectors) else span.start] = part.scale
        return scales

    def to_dict(self) -> dict[str, Any]:
        """Everything that was learnt, in types that JSON can hold."""
        return {"scaling": self.scaling, "columns": [asdict(part) for part in self._parts]}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        parts = [
            _OneHot(**part) if "levels" in part else _Vectors(**part) if "centre" in part else _Standardised(**part)
            for part in saved["columns"]
        ]
        return cls(parts, saved["scaling"])

    def coordinates(self, columns: str | Iterable[str]) -> list[int]:
        """Every coordinate that these columns became."""
        names = list(map(column_name, several(columns)))
        for name in names:
            if name not in self._spans:
                raise InputError(f"{name!r} is not among the columns in use. Choose from {listing(self.columns, 12)}.")
        return [coordinate for name in names for coordinate in self._spans[name]]


def _as_frame(rows: pd.DataFrame | pd.Series) -> pd.DataFrame:
    return named_frame(rows.to_frame().T if isinstance(rows, pd.Series) else rows)
