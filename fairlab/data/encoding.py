"""Named columns as coordinates: categories one-hot, numbers and dates standardised."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from fairlab import limits
from fairlab.data.binning import MISSING, show_missing
from fairlab.data.dataset import Dataset
from fairlab.devices import Device, resolve_device
from fairlab.errors import FairlabWarning, InputError
from fairlab.io.convert import convert
from fairlab.io.frames import (
    as_floats,
    column_name,
    kind_of,
    level_places,
    listing,
    named_frame,
    require_column,
)


@dataclass(frozen=True)
class _OneHot:
    """One coordinate for each level. A level that the fit never saw is 0 in all of them."""

    column: str
    levels: list[str]

    @property
    def names(self) -> list[str]:
        return [f"{self.column} = {level}" for level in self.levels]

    def write(self, values: pd.Series, out: np.ndarray) -> None:
        category = show_missing(convert(values, "category").array)
        places = level_places(self.levels, category.categories)
        if (places < 0).any():
            warnings.warn(
                f"The fit saw no {listing(category.categories[places < 0])} in {self.column!r}, "
                "so those rows count as equally far from every known value.",
                FairlabWarning,
                stacklevel=3,
            )
        columns = places[category.codes]
        known = np.flatnonzero(columns >= 0)
        out[known, columns[known]] = 1


@dataclass(frozen=True)
class _Standardised:
    """A missing value stands at the mean, and is marked in a second coordinate if the fit saw any."""

    column: str
    kind: str
    mean: float
    scale: float
    marks_missing: bool

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> Self:
        numbers = as_floats(values)
        known = numbers[~np.isnan(numbers)]
        size = np.abs(known).max(initial=0) or 1.0  # keeps the squares in range, whatever the unit
        mean, scale = 0.0, size
        if len(known):
            constant = known.min() == known.max()
            mean, scale = (known[0], size) if constant else (size * (known / size).mean(), size * (known / size).std())
        return cls(name, kind_of(values), float(mean), float(scale), len(known) < len(numbers))

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column} = {MISSING}"][: 1 + self.marks_missing]

    def write(self, values: pd.Series, out: np.ndarray) -> None:
        numbers = as_floats(convert(values, self.kind))
        absent = np.isnan(numbers)
        out[:, 0] = np.where(absent, 0, (numbers - self.mean) / self.scale)
        if self.marks_missing:
            out[:, 1] = absent
        elif absent.any():
            message = f"Rows with no usable {self.column!r} are placed at its mean."
            warnings.warn(message, FairlabWarning, stacklevel=3)


class Encoding:
    """The order, levels and scales of a dataset's features. `names` has one entry for each coordinate."""

    def __init__(self, parts: list[_OneHot | _Standardised]) -> None:
        self._parts = parts
        self.columns = [part.column for part in parts]
        self.names: list[str] = []
        self._spans: dict[str, range] = {}
        for part in parts:
            self._spans[part.column] = range(len(self.names), len(self.names) + len(part.names))
            self.names += part.names

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        """Learn from the dataset's features, the protected ones included."""
        if not dataset.features:
            raise InputError("No column is left to compare people on. Ignore fewer columns.")
        return cls(
            [
                _OneHot(name, list(show_missing(values.array).categories))
                if kind_of(values) == "category"
                else _Standardised.fit(name, values)
                for name, values in dataset.frame[dataset.features].items()
            ]
        )

    def transform(self, rows: pd.DataFrame, device: Device = None) -> torch.Tensor:
        """(rows, coordinates) in float64, from raw or cleaned rows. Other columns are not read."""
        target = resolve_device(device)
        frame = named_frame(rows.to_frame().T if isinstance(rows, pd.Series) else rows)
        shape = (len(frame), len(self.names))
        megabytes = shape[0] * shape[1] * 8 / 1e6
        problem = f"{shape[0]:,} rows of {shape[1]:,} coordinates would take {megabytes:,.0f} MB"
        limits.enforce("matrix_mb", megabytes, problem, "Use fewer rows, ignore the columns with most categories")
        out = np.zeros(shape)
        for part in self._parts:
            span = self._spans[part.column]
            part.write(frame[require_column(frame, part.column)], out[:, span.start : span.stop])
        return torch.from_numpy(out).to(target)

    def coordinates(self, columns: str | Iterable[str]) -> list[int]:
        """Every coordinate that these columns became."""
        names = [columns] if isinstance(columns, str) else [column_name(name) for name in columns]
        for name in names:
            if name not in self._spans:
                raise InputError(f"{name!r} is not among the columns in use. Choose from {listing(self.columns, 12)}.")
        return [coordinate for name in names for coordinate in self._spans[name]]
