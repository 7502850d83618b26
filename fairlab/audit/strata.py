"""The levels inside which groups are compared: of one column or several, with dates by period."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairlab._utils.arguments import choice, several
from fairlab._utils.frames import kind_of, require_column
from fairlab._utils.limits import enforce
from fairlab.data.binning import show_missing
from fairlab.data.dataset import Dataset
from fairlab.data.groups import CROSS
from fairlab.errors import InputError

Within = str | Sequence[str] | None
PERIODS = {"month": "M", "quarter": "Q", "year": "Y"}


class Strata(NamedTuple):
    """`codes` gives each row's position in `levels`. `name` is that of the columns, or empty if there are none."""

    name: str
    levels: list[str]
    codes: np.ndarray

    def members(self) -> Iterator[tuple[str, np.ndarray | slice]]:
        """Each level with the positions of its rows."""
        if not self.name:
            yield "", slice(None)
            return
        for code, rows in pd.Series(self.codes).groupby(self.codes).indices.items():
            yield self.levels[code], rows


def strata_of(dataset: Dataset, within: Within, period: str | None = None) -> Strata:
    """The combinations of these columns that occur. Without columns, everyone is in one stratum."""
    columns = list(dict.fromkeys(require_column(dataset.frame, name) for name in several(within)))
    if period is not None:
        choice("The period", period, tuple(PERIODS))
    name, levels, codes = CROSS.join(columns), [""], np.zeros(len(dataset), dtype=np.intp)
    for place, column in enumerate(columns):
        labels = _labels(dataset, column, period)
        width = len(labels.categories)
        codes, present = pd.factorize(codes * width + labels.codes, sort=True)
        enforce("levels", len(present), f"{name!r} has {len(present):,} levels", "Compare within fewer")
        levels = [f"{levels[at // width]}{CROSS * bool(place)}{labels.categories[at % width]}" for at in present]
    return Strata(name, levels, codes)


def _labels(dataset: Dataset, column: str, period: str | None) -> pd.Categorical:
    if column == dataset.spec.outcome:
        raise InputError(f"{column!r} is the outcome. To compare within levels, choose another column.")
    if column in dataset.spec.protected:
        raise InputError(f"{column!r} is protected. To split by two protected attributes, cross them instead.")
    values = dataset.frame[column]
    if period is None or kind_of(values) != "date":
        return pd.Categorical(dataset.groups(column))
    periods = pd.Categorical(values.dt.tz_localize(None).dt.to_period(PERIODS[period]))
    return show_missing(periods.rename_categories(str))
