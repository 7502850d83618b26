"""What a fitter is given, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from fairlab._utils.frames import name_some
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.distances.base import RowDistance
from fairlab.errors import InputError
from fairlab.metrics.pairs.record import Pair
from fairlab.metrics.transport.mapping import Transport
from fairlab.metrics.weighted.result import ColumnWeights
from fairlab.stats.design import Floats
from fairlab.stats.estimates import MIN_ROWS

# A regression or a covariance gains little from more rows than this.
SAMPLE = 20_000


@dataclass(frozen=True)
class MetricSettings:
    """Which metric to fit, and its options."""

    name: str = "protected_euclidean"
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def scaling(self) -> str:
        return self.options.get("scaling", "standard")

    def sibling(self, name: str) -> "MetricSettings":
        """Another metric, with its defaults and the same scaling."""
        return MetricSettings(name, {option: value for option, value in self.options.items() if option == "scaling"})


class Fit(NamedTuple):
    """`distance` takes rows once `transport`, if there is one, has moved them and the encoding has encoded them."""

    distance: RowDistance
    summary: str
    cautions: Sequence[str] = ()
    transport: Transport | None = None
    movement: pd.DataFrame | None = None
    weights: ColumnWeights | None = None


@dataclass(frozen=True)
class Training:
    """What a fit may learn from: the people in `rows`, and `pairs`, whose ids are those of `dataset`."""

    dataset: Dataset
    rows: Dataset
    encoding: Encoding
    pairs: list[Pair]
    device: torch.device

    @property
    def protected(self) -> list[str]:
        return list(self.dataset.spec.protected)

    def require_groups(self) -> None:
        """Refuse a table in which no protected attribute parts anyone from anyone."""
        if not self.protected:
            raise InputError("This metric learns from the protected attributes, and none is chosen. Protect a column.")
        if all(self.rows.groups(name).nunique() < 2 for name in self.protected):
            raise InputError(f"Everyone has the same {name_some(self.protected)}. Protect a column with two groups.")

    def encode(self, frame: pd.DataFrame) -> torch.Tensor:
        return self.encoding.transform(frame, device=self.device)

    def sample(self, most: int = SAMPLE) -> Dataset:
        return self.rows if len(self.rows) <= most else self.rows.sample(most)

    def axes(self, columns: Sequence[str]) -> torch.Tensor:
        """One unit vector, as a column, for each coordinate of these columns."""
        identity = torch.eye(len(self.encoding.names), dtype=torch.float64, device=self.device)
        return identity[:, self.encoding.coordinates(columns)]

    def unprotected_axes(self) -> torch.Tensor:
        return self.axes([name for name in self.encoding.columns if name not in self.protected])

    @cached_property
    def covariance(self) -> torch.Tensor:
        """Of the sample's coordinates."""
        sample = self.sample()
        rows, mass = self.encoding.sparse(sample.frame), mass_of(sample)
        totals = mass @ rows
        moments = (rows.T @ (rows * mass[:, None])).toarray() - np.outer(totals, totals) / mass.sum()
        return torch.from_numpy(moments / max(mass.sum() - 1, 1)).to(self.device)


def mass_of(rows: Dataset) -> Floats:
    """How much each row weighs in a fit. The masses add up to the number of people, whatever the weights' unit."""
    mass = rows.design.mass(len(rows))
    return mass * (rows.design.people(len(rows)).sum() / (mass.sum() or 1))


def is_continuous(dataset: Dataset, attribute: str) -> bool:
    """Whether an attribute is a quantity that the analyst has not cut into groups."""
    return attribute not in dataset.spec.bins and dataset.edges(attribute) is not None


def split_by_size(rows: Dataset, attribute: str) -> tuple[list[str], list[str]]:
    """The groups that have enough people to learn from, largest first, and those that have some but too few."""
    groups = rows.groups(attribute).array
    sizes = pd.Series(
        np.bincount(groups.codes, rows.design.people(len(rows)), len(groups.categories)), groups.categories
    )
    sizes = sizes[sizes > 0].sort_values(ascending=False, kind="stable")
    return list(sizes.index[sizes >= MIN_ROWS]), list(sizes.index[sizes < MIN_ROWS])


def unlearned(attribute: str, large: list[str], small: list[str]) -> list[str]:
    """A caution for the groups of which a fit learns nothing."""
    if small:
        rest = "" if len(large) > 1 else " That leaves no two groups, so the column is merely dropped."
        return [f"In {attribute}, nothing is learned of groups of under {MIN_ROWS} people: {name_some(small)}.{rest}"]
    return [] if len(large) > 1 else [f"Everyone has the same {attribute}, so nothing is learned of it."]


def counts_but(columns: Sequence[str]) -> str:
    return f"Every column counts except {name_some(columns)}." if columns else "Every column counts: none is protected."
