"""A fitted metric, applied to rows with named columns."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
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
from fairlab.metrics.form import ROUNDING, Form
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.pairs.record import Pair, pair_rows, require_positions
from fairlab.metrics.pairs.suggest import suggest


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
        self.settings = settings
        self.dataset = training.dataset
        self.encoding = training.encoding
        self.pairs = training.pairs
        self.device = training.device

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release kept these under private names, beside matrices that `form` now derives.
        kept = ("name", "distance", "summary", "cautions", "settings", "dataset", "encoding", "pairs", "device")
        vars(self).update({name: state.get(name, state.get(f"_{name}")) for name in kept})

    _dataset = property(lambda self: self.dataset)
    _encoding = property(lambda self: self.encoding)
    _root = property(lambda self: self.form.root)
    _counted = property(lambda self: self.form.counted)
    _weights = property(lambda self: self.form.spectrum[0])
    _directions = property(lambda self: self.form.spectrum[1])
    _typical_weight = property(lambda self: self.form.typical_weight)
    is_linear = True

    @cached_property
    def form(self) -> Form:
        return Form(self.distance, len(self.encoding.names), self.device)

    @property
    def columns(self) -> list[str]:
        """The columns on which a distance depends."""
        return [name for name, count in self.by_column(self.form.counted).items() if count]

    def __repr__(self) -> str:
        return f"<Metric {self.name}: {self.summary}>"

    def _repr_html_(self) -> str:
        return as_html(f"Metric {self.name}. {self.summary}", cautions=self.cautions)

    def moved(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows as they are encoded. Only a metric that is not linear moves them."""
        if not isinstance(rows, pd.DataFrame):
            kind = type(rows).__name__
            raise InputError(
                f"Give the people as a DataFrame, not as {kind}. For one person, write table.loc[[row_id]]."
            )
        return rows

    def encode(self, rows: pd.DataFrame) -> torch.Tensor:
        """The one-hot, standardised float64 tensor that `distance` takes."""
        return self.encoding.transform(self.moved(rows), device=self.device)

    def coordinates(self, rows: pd.DataFrame, ignoring: Sequence[str] = ()) -> torch.Tensor:
        """`transform` as a tensor. A difference in the columns `ignoring` counts for nothing."""
        encoded = self.encode(rows)
        encoded[:, self.encoding.coordinates([name for name in ignoring if name in self.encoding.columns])] = 0
        return self.form.place(encoded)

    def transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Coordinates in which this metric is Euclidean, by row id. Those that it ignores wholly are left out."""
        names = np.array(self.encoding.names, dtype=object)[self.form.counted.cpu().numpy()]
        return pd.DataFrame(self.coordinates(rows).cpu().numpy(), index=self._ids(rows), columns=names, copy=False)

    def pairwise(self, rows: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.DataFrame:
        """The distance from each of `rows` to each of `others`, which are `rows` unless given."""
        others = rows if others is None else others
        values = self.distance(self.encode(rows), self.encode(others), itemwise_dist=False).detach()
        lengths = (values.sqrt_() if self.distance.squared else values).cpu().numpy()
        return pd.DataFrame(lengths, index=self._ids(rows), columns=self._ids(others), copy=False)

    def nearest(self, rows: pd.DataFrame, others: pd.DataFrame | None = None, *, k: int = 5) -> pd.DataFrame:
        """The `k` nearest of `others` to each of `rows`, as the columns id, rank, neighbour and distance.

        Unless given, `others` is the table that the metric was fitted on, and no one is their own neighbour. A row
        is taken for one of that table's if it has the same id and stands at the same place.
        """
        whole_number(k, "k")
        pool = self.dataset.frame if others is None else others
        spare = int(others is None)
        if k + spare > len(pool):
            raise InputError(f"There are only {len(pool) - spare:,} people to choose from. Lower k from {k:,}.")
        closest = nearest(self.coordinates(rows), self.coordinates(pool), k + spare)
        lengths, places = (part.cpu().numpy().ravel() for part in closest)
        ids, choices = self._ids(rows).to_flat_index(), self._ids(pool).to_flat_index()
        found = pd.DataFrame({"id": ids.repeat(k + spare), "neighbour": choices.take(places), "distance": lengths})
        if others is None:
            named_alike = found["id"].to_numpy(dtype=object) == self._labels().to_numpy(dtype=object)[places]
            same = named_alike & (found["distance"] <= ROUNDING * self.form.largest)
            found = found[~same | (same.groupby(found.index // (k + spare)).cumsum() > 1)]
        found.insert(1, "rank", found.groupby(found.index // (k + spare)).cumcount() + 1)
        return found[found["rank"] <= k].reset_index(drop=True)

    def contributions(self, a: Hashable | pd.Series, b: Hashable | pd.Series) -> pd.Series:
        """Each column's part of the squared distance between two people, given as row ids or as rows.

        The parts add up to the squared distance, and a column on which the two agree has none. A negative part
        is a difference that makes the others less surprising, as when a proxy moves with the attribute.
        """
        apart = (self.encode(self._person(a)) - self.encode(self._person(b)))[0]
        return self.by_column(apart * (apart @ self.form.root @ self.form.root)).rename("contribution")

    def between(self, pairs: Pairs | Iterable[Sequence[Any]]) -> pd.DataFrame:
        """The pairs with the distance of each, as the columns a, b, comparable, origin and distance."""
        listed = Pairs(pairs)
        return listed.to_frame()[["a", "b", "comparable", "origin"]].assign(distance=self.lengths(list(listed)))

    def suggest_pairs(self, count: int = 10, *, known: Pairs | None = None) -> list[tuple[Any, Any]]:
        """Ids of the `count` pairs whose labels would teach most, given this metric and the `known` pairs."""
        whole_number(count, "The number of pairs")
        return suggest(self.dataset, self.encoding, self.form.root, Pairs(() if known is None else known), count)

    def lengths(self, pairs: Sequence[Pair]) -> NDArray[np.float64]:
        """The distance within each pair."""
        if not pairs:
            return np.zeros(0)
        first, second = map(self.coordinates, pair_rows(self.dataset, pairs))
        lengths = (first - second).norm(dim=1)
        return torch.where(lengths > ROUNDING * self.form.largest, lengths, 0).cpu().numpy()

    def by_column(self, amounts: torch.Tensor) -> pd.Series:
        """Amounts by encoded coordinate, summed within each original column."""
        columns = self.encoding.columns
        sums = [float(amounts[self.encoding.coordinates([name])].sum()) + 0.0 for name in columns]
        return pd.Series(sums, index=pd.Index(columns, name="column"))

    _coordinates, _lengths, _by_column = coordinates, lengths, by_column

    def _ids(self, rows: pd.DataFrame) -> pd.Index:
        name = self.dataset.spec.id
        named = named_frame(rows)
        return pd.Index(named[name].to_numpy()) if name is not None and name in named else rows.index

    def _labels(self) -> pd.Index:
        """The fitted rows as the caller's table labels them, which differs from their ids if its index is unusable."""
        ids, index = self.dataset.frame.index, self.dataset.table.index
        if self.dataset.spec.id is not None or can_name_rows(index):
            return ids
        message = "The table's index repeats or has gaps or several levels, so the neighbours are named by position."
        warnings.warn(message, FairlabWarning, stacklevel=3)
        return index.to_flat_index()[ids]

    def _person(self, person: Hashable | pd.Series) -> pd.DataFrame:
        if isinstance(person, pd.Series):
            return pd.DataFrame([person]).infer_objects()
        if not isinstance(person, Hashable):
            raise InputError("Give each person as a row id, or as one row such as table.iloc[0].")
        return self.dataset.frame.iloc[require_positions(self.dataset, [person])]
