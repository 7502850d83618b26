"""A fitted metric, applied to rows with named columns."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from fairlab.data.dataset import can_name_rows
from fairlab.display import as_html
from fairlab.distances.neighbours import nearest
from fairlab.errors import FairlabWarning, InputError, whole_number
from fairlab.io.frames import named_frame
from fairlab.metrics.fitters import Fit, Training
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.pairs.record import Pair, pair_rows, require_positions
from fairlab.metrics.pairs.suggest import suggest

# Relative size below which a weight is rounding error.
ROUNDING = 1e-10


@dataclass(frozen=True)
class MetricSettings:
    """Which metric to fit, and its options."""

    name: str = "protected_euclidean"
    options: dict[str, Any] = field(default_factory=dict)


class Metric:
    """A distance between people, from `fit_metric`. Every method gives plain distances, never their squares.

    `distance` is the torch module, which takes the tensors that `encode` makes. `cautions` holds what to know
    before relying on it.
    """

    def __init__(self, settings: MetricSettings, fit: Fit, training: Training) -> None:
        self.name = settings.name
        self.distance = fit.distance.to(training.device)
        self.summary = fit.summary
        self.cautions = list(fit.cautions)
        self._settings = settings
        self._dataset = training.dataset
        self._encoding = training.encoding
        self._pairs = training.pairs
        self._device = training.device

        # Σ = V diag(weights) Vᵀ. Of all its roots the symmetric one stays closest to the columns, so that
        # coordinates keep their names.
        factor = self.distance.transform(training.axes(self._encoding.columns))
        weights, self._directions = torch.linalg.eigh(factor @ factor.T)
        self._weights = torch.where(weights > ROUNDING * weights.max(), weights, 0)
        root = self._directions * self._weights.sqrt() @ self._directions.T
        # Left in, rounding error would be a faint but perfect copy of a protected column.
        self._root = torch.where(root.abs() > ROUNDING * root.abs().max(), root, 0)
        self._counted = self._root.any(dim=0)
        self._typical_weight = float(self._weights[self._weights > 0].median())

    def __repr__(self) -> str:
        return f"<Metric {self.name}: {self.summary}>"

    def _repr_html_(self) -> str:
        return as_html(f"Metric {self.name}. {self.summary}", cautions=self.cautions)

    def encode(self, rows: pd.DataFrame) -> torch.Tensor:
        """The one-hot, standardised float64 tensor that `distance` takes."""
        return self._encoding.transform(_require_frame(rows), device=self._device)

    def transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Coordinates in which this metric is Euclidean, by row id. Those that it ignores wholly are left out."""
        names = np.array(self._encoding.names, dtype=object)[self._counted.cpu().numpy()]
        return pd.DataFrame(self._coordinates(rows).cpu().numpy(), index=self._ids(rows), columns=names, copy=False)

    def pairwise(self, rows: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.DataFrame:
        """The distance from each of `rows` to each of `others`, which are `rows` unless given."""
        first = self.encode(rows)
        values = self.distance(first, first if others is None else self.encode(others), itemwise_dist=False).detach()
        return pd.DataFrame(
            (values.sqrt_() if self.distance.squared else values).cpu().numpy(),
            index=self._ids(rows),
            columns=self._ids(rows if others is None else others),
            copy=False,
        )

    def nearest(self, rows: pd.DataFrame, others: pd.DataFrame | None = None, *, k: int = 5) -> pd.DataFrame:
        """The `k` nearest of `others` to each of `rows`, as the columns id, rank, neighbour and distance.

        Unless given, `others` is the table that the metric was fitted on, and no one is their own neighbour. A row
        is taken for one of that table's if it has the same id and stands at the same place.
        """
        whole_number(k, "k")
        pool = self._dataset.frame if others is None else others
        spare = int(others is None)
        if k + spare > len(pool):
            raise InputError(f"There are only {len(pool) - spare:,} people to choose from. Lower k from {k:,}.")
        closest = nearest(self._coordinates(rows), self._coordinates(pool), k + spare)
        lengths, places = (part.cpu().numpy() for part in closest)
        found = pd.DataFrame(
            {
                "id": self._ids(rows).to_flat_index().repeat(k + spare),
                "neighbour": self._ids(pool).to_flat_index().take(places.ravel()),
                "distance": lengths.ravel(),
            }
        )
        if others is None:
            named_alike = found["id"].to_numpy(dtype=object) == self._labels().to_numpy(dtype=object)[places.ravel()]
            same = named_alike & (found["distance"] <= ROUNDING * float(self._root.abs().max()))
            found = found[~same | (same.groupby(found.index // (k + spare)).cumsum() > 1)]
        found.insert(1, "rank", found.groupby(found.index // (k + spare)).cumcount() + 1)
        return found[found["rank"] <= k].reset_index(drop=True)

    def contributions(self, a: Hashable | pd.Series, b: Hashable | pd.Series) -> pd.Series:
        """Each column's part of the squared distance between two people, given as row ids or as rows.

        The parts add up to the squared distance, and a column on which the two agree has none. A negative part
        is a difference that makes the others less surprising, as when a stand-in moves with the attribute.
        """
        apart = (self.encode(self._person(a)) - self.encode(self._person(b)))[0]
        return self._by_column(apart * (apart @ self._root @ self._root)).rename("contribution")

    def between(self, pairs: Pairs | Iterable[Sequence[Any]]) -> pd.DataFrame:
        """The pairs with the distance of each, as the columns a, b, comparable, origin and distance."""
        listed = Pairs(pairs)
        return listed.to_frame()[["a", "b", "comparable", "origin"]].assign(distance=self._lengths(list(listed)))

    def suggest_pairs(self, count: int = 10, *, known: Pairs | None = None) -> list[tuple[Any, Any]]:
        """Ids of the `count` pairs whose labels would teach most, given this metric and the `known` pairs."""
        whole_number(count, "The number of pairs")
        return suggest(self._dataset, self._encoding, self._root, Pairs(() if known is None else known), count)

    def _coordinates(self, rows: pd.DataFrame) -> torch.Tensor:
        return self.encode(rows) @ self._root[:, self._counted]

    def _lengths(self, pairs: Sequence[Pair]) -> NDArray[np.float64]:
        if not pairs:
            return np.zeros(0)
        first, second = map(self.encode, pair_rows(self._dataset, pairs))
        lengths = ((first - second) @ self._root).norm(dim=1)
        return torch.where(lengths > ROUNDING * self._root.abs().max(), lengths, 0).cpu().numpy()

    def _by_column(self, amounts: torch.Tensor) -> pd.Series:
        """Amounts by coordinate, summed within each original column."""
        columns = self._encoding.columns
        sums = [float(amounts[self._encoding.coordinates([name])].sum()) + 0.0 for name in columns]
        return pd.Series(sums, index=pd.Index(columns, name="column"))

    def _ids(self, rows: pd.DataFrame) -> pd.Index:
        name = self._dataset.spec.id
        named = named_frame(rows)
        return pd.Index(named[name].to_numpy()) if name is not None and name in named else rows.index

    def _labels(self) -> pd.Index:
        """The fitted rows as the caller's table labels them, which differs from their ids if its index is unusable."""
        ids, index = self._dataset.frame.index, self._dataset.table.index
        if self._dataset.spec.id is not None or can_name_rows(index):
            return ids
        message = "The table's index repeats or has gaps or several levels, so the neighbours are named by position."
        warnings.warn(message, FairlabWarning, stacklevel=3)
        return index.to_flat_index()[ids]

    def _person(self, person: Hashable | pd.Series) -> pd.DataFrame:
        if isinstance(person, pd.Series):
            return pd.DataFrame([person]).infer_objects()
        if not isinstance(person, Hashable):
            raise InputError("Give each person as a row id, or as one row such as table.iloc[0].")
        return self._dataset.frame.iloc[require_positions(self._dataset, [person])]


def _require_frame(rows: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(rows, pd.DataFrame):
        raise InputError(
            f"Give the people as a DataFrame, not as {type(rows).__name__}. For one person, write table.loc[[row_id]]."
        )
    return rows
