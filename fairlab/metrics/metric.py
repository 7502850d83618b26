"""A distance between people in named columns, and how to fit one."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import IO, Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairlab._utils.arguments import whole_number
from fairlab._utils.frames import in_pandas, named_frame
from fairlab._utils.progress import task
from fairlab._utils.resources import Device, resolve_device
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.rows import can_name_rows
from fairlab.data.spec import Spec
from fairlab.distances.base import RowDistance
from fairlab.distances.search import nearest
from fairlab.errors import FairlabWarning, InputError, warn_all
from fairlab.metrics import fitters
from fairlab.metrics.fitters import Fit, Training
from fairlab.metrics.pairs import Pair, Pairs, pair_rows, require_positions, usable_pairs
from fairlab.metrics.registry import MetricSettings, kind_named, require_known
from fairlab.metrics.storage import Stored, read_metric, write_metric
from fairlab.metrics.suggestions import suggest
from fairlab.metrics.transport import Transport
from fairlab.metrics.weighted import ColumnWeights
from fairlab.moved import Migrated
from fairlab.results import as_html

# Relative size below which a weight is rounding error.
ROUNDING = 1e-10
# Coordinates are rounded to this share of the largest weight: far above rounding error, far below any difference.
GRID = 2.0**-36


class Form:
    """The squared distance δ Σ δᵀ of a module from `fairlab.distances`, over `width` coordinates.

    `root` is the symmetric root of Σ, which stays closest to the columns, so that coordinates keep their names.
    `counted` marks the coordinates that it does not ignore wholly.
    """

    def __init__(self, distance: RowDistance, width: int, device: torch.device) -> None:
        root = distance.root(device)
        root = torch.ones(width, dtype=torch.float64, device=device) if root is None else root
        self._scales = root if root.ndim == 1 else None
        root = root.diag() if root.ndim == 1 else root
        self.largest = float(root.abs().max())
        self.root = torch.where(root.abs() > ROUNDING * self.largest, root, 0)
        self.counted = self.root.any(dim=0)

    @property
    def is_diagonal(self) -> bool:
        """Whether it only weighs each coordinate, and so discounts no mix of them."""
        return self._scales is not None

    def place(self, encoded: Tensor) -> Tensor:
        """The counted coordinates of encoded rows, between which the metric is Euclidean."""
        if self._scales is not None:
            return encoded[:, self.counted].mul_(self._scales[self.counted])
        # Left in, rounding error would be a faint but perfect copy of whatever was removed, and trees would read it.
        step = GRID * 2.0 ** round(float(torch.tensor(self.largest).log2()))
        return (encoded @ self.root[:, self.counted]).div_(step).round_().mul_(step).add_(0.0)

    @cached_property
    def spectrum(self) -> tuple[Tensor, Tensor]:
        """The eigenvalues of Σ, rising, and its eigenvectors as columns."""
        roots, directions = torch.linalg.eigh(self.root)
        return torch.where(roots.square() > ROUNDING * roots.max().square(), roots.square(), 0), directions

    @cached_property
    def typical_weight(self) -> float:
        """The median weight of the directions that count."""
        weights = self.spectrum[0] if self._scales is None else self._scales.square()
        return float(weights[weights > 0].median())


# Kinds of caution on a table that are for an audit or a check to judge, and hold for some metrics only.
_NOT_OF_A_FIT = ("leak", "repeat", "constant")
# People are told apart if they stand this share of the largest weight apart. Less is what rounding leaves.
_APART = 1e-7


class Metric(Migrated):
    """A distance between people, from `fit_metric` or `Metric.load`.

    Every metric takes three steps: it moves the rows (only transport does), encodes them, and applies a linear form.
    Every method gives plain distances, never their squares.

    Attributes
    ----------
    name, summary : str
        Which metric it is, and what it does, in words.
    cautions : list of Caution
        What to know before relying on it.
    distance : torch.nn.Module
        The module from `fairlab.distances`, which takes the tensors that `encode` makes.
    weights : ColumnWeights or None
        Of a `"weighted"` metric: how much each column counts, and how sure that is.
    movement : DataFrame or None
        Of a `"transport"` metric, among the people who are moved: each `column`, its `share` of the squared distance
        moved, the share of people in whom it `changed`, and the usual `change` in words.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> fairlab.fit_metric(table, spec)
    <Metric protected_euclidean: Every column counts except age.>
    """

    def __init__(
        self, stored: Stored, device: torch.device, dataset: Dataset | None = None, pairs: Sequence[Pair] = ()
    ) -> None:
        self.settings, fit, self.encoding, self._id_column = stored
        self.name = self.settings.name
        self.distance = fit.distance.to(device)
        if fit.transport is not None:
            self.distance.last_step_of = self.name
        self.summary = fit.summary
        # `cautions` gains those on the table and the pairs, which can quote cells and ids and so are never shared.
        self._own_cautions, self.cautions = list(fit.cautions), list(fit.cautions)
        self.weights: ColumnWeights | None = fit.weights
        self.movement: pd.DataFrame | None = fit.movement
        self._transport: Transport | None = fit.transport
        self.device = device
        self.pairs = list(pairs)
        self._dataset = dataset

    def __getstate__(self) -> dict[str, Any]:
        """A pickle goes to other people with a model, so it holds what `save` writes and no more."""
        shared = copy(self)
        shared.forget_table()
        return {name: value for name, value in vars(shared).items() if name != "form"}

    def __copy__(self) -> Self:
        """A copy stays in this process, so unlike a pickle it keeps the table."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(deepcopy({name: value for name, value in vars(self).items() if name != "form"}, memo))
        return twin

    def __repr__(self) -> str:
        return f"<Metric {self.name}: {self.summary}>"

    def _repr_html_(self) -> str:
        tables = [self.movement, self.weights and self.weights.table]
        shown = [table for table in tables if table is not None]
        return as_html(f"Metric {self.name}. {self.summary}", *shown, cautions=self.cautions)

    @cached_property
    def form(self) -> Form:
        """The last, linear step."""
        return Form(self.distance, len(self.encoding.names), self.device)

    @property
    def is_linear(self) -> bool:
        """Whether `form` is the whole metric."""
        return self._transport is None

    @property
    def columns(self) -> list[str]:
        """The columns in which a difference counts, once the rows have been moved."""
        return [name for name, count in self.by_column(self.form.counted).items() if count]

    @property
    def dataset(self) -> Dataset:
        """The rows that the metric was fitted on."""
        if self._dataset is None:
            raise InputError("This metric has kept no table to look people up in. Give it the rows themselves.")
        return self._dataset

    def encode(self, rows: pd.DataFrame) -> torch.Tensor:
        """The rows as the tensor that `distance` takes: categories one-hot, numbers scaled.

        Parameters
        ----------
        rows : DataFrame
            People with the columns that the metric was fitted on. Transport moves them first.

        Returns
        -------
        Tensor
            Shape (rows, coordinates), in float64.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> metric = fairlab.fit_metric(table, spec)
        >>> x = metric.encode(table.head(2))
        >>> metric.distance(x[0], x[1]).shape
        torch.Size([1, 1])
        """
        return self.plain(self.moved(rows))

    def transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Coordinates in which this metric is Euclidean.

        Parameters
        ----------
        rows : DataFrame
            People, new or from the fitted table.

        Returns
        -------
        DataFrame
            By row id. Coordinates that the metric ignores wholly are left out.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> "age" in fairlab.fit_metric(table, spec).transform(table)
        False
        """
        places = self.coordinates(rows).cpu().numpy()
        return pd.DataFrame(places, index=self._ids(rows), columns=self.coordinate_names(), copy=False)

    def pairwise(self, rows: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.DataFrame:
        """The distance from each of `rows` to each of `others`.

        Parameters
        ----------
        rows : DataFrame
        others : DataFrame, optional
            By default `rows`.

        Returns
        -------
        DataFrame
            With row ids for its index and its columns.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> fairlab.fit_metric(table, spec).pairwise(table.head(2), table.tail(3)).shape
        (2, 3)
        """
        first = self.encode(rows)
        values = self.distance(first, first if others is None else self.encode(others), itemwise_dist=False).detach()
        lengths = (values.sqrt_() if self.distance.squared else values).cpu().numpy()
        return pd.DataFrame(lengths, self._ids(rows), self._ids(rows if others is None else others), copy=False)

    def nearest(self, rows: pd.DataFrame, others: pd.DataFrame | None = None, *, k: int = 5) -> pd.DataFrame:
        """The `k` nearest of `others` to each of `rows`.

        Parameters
        ----------
        rows : DataFrame
        others : DataFrame, optional
            By default the table that the metric was fitted on, and then no one is their own neighbour. A row is
            taken for one of that table's if it has the same id and stands at the same place.
        k : int

        Returns
        -------
        DataFrame
            The columns `id`, `rank`, `neighbour` and `distance`.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> fairlab.fit_metric(table, spec).nearest(table.loc[[0]], k=3)["rank"].tolist()
        [1, 2, 3]
        """
        whole_number(k, "k")
        pool = self.dataset.frame if others is None else others
        spare = int(others is None)
        if k + spare > len(pool):
            raise InputError(f"There are only {len(pool) - spare:,} people to choose from. Lower k from {k:,}.")
        closest = nearest(self.coordinates(rows).cpu().numpy(), self.coordinates(pool).cpu().numpy(), k + spare)
        lengths, places = (part.ravel() for part in closest)
        ids, choices = self._ids(rows).to_flat_index(), self._ids(pool).to_flat_index()
        found = pd.DataFrame({"id": ids.repeat(k + spare), "neighbour": choices.take(places), "distance": lengths})
        if others is None:
            named_alike = found["id"].to_numpy(dtype=object) == self._labels().to_numpy(dtype=object)[places]
            same = named_alike & (found["distance"] <= ROUNDING * self.form.largest)
            found = found[~same | (same.groupby(found.index // (k + spare)).cumsum() > 1)]
        found.insert(1, "rank", found.groupby(found.index // (k + spare)).cumcount() + 1)
        return found[found["rank"] <= k].reset_index(drop=True)

    def contributions(self, a: Hashable | pd.Series, b: Hashable | pd.Series) -> pd.Series:
        """Each column's part of the squared distance between two people.

        Parameters
        ----------
        a, b : row id or Series
            Each person, as an id in the fitted table or as a row.

        Returns
        -------
        Series
            By column. The parts add up to the squared distance, and a column on which the two agree (under
            transport, once moved) has none. A negative part is a difference that makes the others less surprising,
            as when a proxy moves with the attribute.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> fairlab.fit_metric(table, spec).contributions(0, 1)["age"].item()
        0.0
        """
        apart = (self.encode(self._person(a)) - self.encode(self._person(b)))[0]
        return self.by_column(apart * (apart @ self.form.root @ self.form.root)).rename("contribution")

    def counterparts(self, rows: pd.DataFrame, group: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Under transport, who each person would be at the same standing in another group.

        A counterpart is made up, and is one of many that would fit. It does not say what would have become of them.

        Parameters
        ----------
        rows : DataFrame
        group : mapping, optional
            The group by attribute, such as ``{"sex": "Female"}``. In an attribute that it does not name, people keep
            their group. By default, the reference group of every attribute.

        Returns
        -------
        DataFrame
            By row id, in the original columns. An attribute that was set shows the name of the group.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> metric = fairlab.fit_metric(table, spec, "transport")
        >>> metric.counterparts(table.head(2), {"age": "<= 25"})["age"].tolist()
        ['≤ 25', '≤ 25']
        """
        if self._transport is None:
            raise InputError(f'Only the "transport" metric has counterparts, and this one is "{self.name}".')
        if not isinstance(group, Mapping | None):
            raise InputError('Give the group by attribute, such as {"sex": "Female"}.')
        moved = self._transport.move(_require_frame(rows), group).assign(**self._transport.names(group))
        return moved[self.encoding.columns].set_axis(self._ids(rows))

    def between(self, pairs: Pairs | Iterable[Sequence[Any]]) -> pd.DataFrame:
        """The distance within each pair.

        Parameters
        ----------
        pairs : Pairs or list of (a, b, comparable)
            By the ids of the fitted table.

        Returns
        -------
        DataFrame
            The columns `a`, `b`, `comparable`, `origin` and `distance`.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> swapped = fairlab.Pairs.swapped(table, spec, "age", count=2)
        >>> fairlab.fit_metric(table, spec).between(swapped)["distance"].tolist()
        [0.0, 0.0]
        """
        listed = Pairs(pairs)
        return listed.to_frame()[["a", "b", "comparable", "origin"]].assign(distance=self.lengths(list(listed)))

    def suggest_pairs(
        self, count: int = 10, *, known: Pairs | None = None, skipped: Iterable[Sequence[Hashable]] = ()
    ) -> list[tuple[Any, Any]]:
        """The pairs whose labels would teach most, among those that differ in few enough columns to be judged.

        Parameters
        ----------
        count : int
        known : Pairs, optional
            The pairs labelled so far. They are not offered again, and the suggestions ask what they leave open.
        skipped : iterable of (a, b)
            Pairs not to offer again.

        Returns
        -------
        list of (a, b)
            Row ids, best first. There are fewer than `count` only when a tiny table has no more pairs.

        Examples
        --------
        >>> import fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> metric = fairlab.fit_metric(table, spec, "weighted")
        >>> first = metric.suggest_pairs(3)
        >>> set(first) & set(metric.suggest_pairs(3, skipped=first))
        set()
        """
        whole_number(count, "The number of pairs")
        return suggest(self, Pairs(() if known is None else known), skipped, count)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the metric to a file that holds no pickle, no row of the table and no pair.

        It does hold every category's values and each number's scale or quantiles. Transport adds a model of the
        table, from which look-alike rows can be drawn: treat that file as you would synthetic data made from them.

        Parameters
        ----------
        path : path
            The file is a NumPy archive, so ".npz" suits it.

        Examples
        --------
        >>> import tempfile, fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fairlab.fit_metric(table, spec).save(f"{folder}/metric.npz")
        """
        fit = Fit(self.distance, self.summary, self._own_cautions, self._transport, self.movement, self.weights)
        write_metric(path, Stored(self.settings, fit, self.encoding, self._id_column))

    @classmethod
    def load(cls, source: str | PathLike[str] | IO[bytes], *, device: Device = None) -> Self:
        """Read a metric that `save` wrote. It places any rows, but has no table in which to look up ids.

        Parameters
        ----------
        source : path or open file
        device : str, optional

        Returns
        -------
        Metric

        Examples
        --------
        >>> import tempfile, fairlab
        >>> table, spec = fairlab.load_example("german")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fairlab.fit_metric(table, spec).save(f"{folder}/metric.npz")
        ...     len(fairlab.Metric.load(f"{folder}/metric.npz").transform(table))
        1000
        """
        return cls(read_metric(source, resolve_device(device)), resolve_device(device))

    def forget_table(self) -> None:
        """Let go of the rows, the pairs and all that names them, as a saved metric does."""
        self._dataset, self.pairs, self.cautions = None, [], list(self._own_cautions)
        if self.weights is not None:
            self.weights = replace(self.weights, track=pd.DataFrame(columns=self.weights.track.columns))

    def plain(self, rows: pd.DataFrame) -> torch.Tensor:
        """The rows encoded as they are, without being moved."""
        return torch.from_numpy(self.encoding.dense(rows)).to(self.device)

    def moved(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The first step: the rows with the same index and columns, and protected columns as they were."""
        return _require_frame(rows) if self._transport is None else self._transport.move(_require_frame(rows))

    def coordinates(self, rows: pd.DataFrame) -> torch.Tensor:
        """`transform` as a tensor."""
        return self.form.place(self.encode(rows))

    def coordinate_names(self) -> list[str]:
        """The columns of `transform`."""
        return [name for name, counted in zip(self.encoding.names, self.form.counted.tolist(), strict=True) if counted]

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

    def _ids(self, rows: pd.DataFrame) -> pd.Index:
        name, named = self._id_column, named_frame(rows)
        return pd.Index(named[name].to_numpy()) if name is not None and name in named else named.index

    def _labels(self) -> pd.Index:
        """The fitted rows as the caller's table labels them, which differs from their ids if its index is unusable."""
        ids, index = self.dataset.frame.index, self.dataset.table.index
        if self._id_column is not None or can_name_rows(index):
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


def fit_metric(
    table: pd.DataFrame,
    spec: Spec,
    name: str = "protected_euclidean",
    *,
    pairs: Pairs | Iterable[Sequence[Any]] | None = None,
    device: Device = None,
    **options: Any,
) -> Metric:
    """Fit a distance between the people in a table.

    Parameters
    ----------
    table : DataFrame
    spec : Spec
        Its `count` and `weight` weigh the rows. No metric learns from the outcome.
    name : str
        One of these, each with its own options:

        - "euclidean", "protected_euclidean", "logistic", "mean_difference" and "transport" have none.
        - "weighted": `weights`, by column. Those not given are 1, or learned from `pairs`.
        - "mahalanobis": `ridge`, added to the covariance before inverting; or your own Σ as `matrix`, with
          `matrix_units`: "raw" if it applies to the columns as they are, or "standard" if to standardised ones.
        - "subspace": `stand_ins`, proxies to ignore with the protected columns.
        - "svd" needs comparable `pairs`: `n_components`, chosen from the pairs unless given.
        - "explore" needs `pairs` of both kinds: `shrinkage` toward protected Euclidean.
    pairs : Pairs or list of (a, b, comparable), optional
    device : str, optional
    **options
        The metric's own, and for any metric `scaling`: "standard" (the default) divides a number by its standard
        deviation, and "rank" takes its rank, so that a few extreme values cannot own the distance.

    Returns
    -------
    Metric

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> fairlab.fit_metric(table, spec, "subspace", stand_ins=["housing"], scaling="rank").summary
    'Every column counts except age, housing.'
    """
    settings = MetricSettings(name, options)
    require_known(settings)
    return fit_and_warn(prepare(table, spec), settings, pairs, device)


def fit_and_warn(
    dataset: Dataset, settings: MetricSettings, pairs: Pairs | Iterable[Sequence[Any]] | None, device: Device
) -> Metric:
    """`fit_on` for a metric that stands alone, and so must itself say what an audit would say of the table."""
    metric = fit_on(dataset, settings, Pairs(() if pairs is None else pairs), device)
    metric.cautions += [each for each in dataset.cautions if each.of_features and each.kind not in _NOT_OF_A_FIT]
    metric.summary = f"{metric.summary} {dataset.left_out_text}".strip()
    warn_all(metric.cautions)
    return metric


def fit_on(dataset: Dataset, settings: MetricSettings, pairs: Pairs | None = None, device: Device = None) -> Metric:
    """`fit_metric` on a prepared dataset. It carries its cautions and does not warn."""
    require_known(settings)
    kind = kind_named(settings.name)
    usable, cautions = usable_pairs(dataset, pairs) if pairs and kind.learns else ([], [])
    if kind.needs_pairs and cautions and not usable:
        raise InputError(f"{cautions[-1]} Make the pairs on this table.")
    encoding = Encoding.fit(dataset, settings.scaling)
    metric = fit_with(Training(dataset, dataset, encoding, usable, resolve_device(device)), settings)
    metric.cautions[:0] = cautions
    return metric


def fit_with(training: Training, settings: MetricSettings) -> Metric:
    """Fit to what `training` allows. Its encoding must have the settings' scaling."""
    kind = kind_named(settings.name)
    with task(f"Fitting {kind.title}"):
        options = {name: settings.options.get(name, default) for name, default in kind.options.items()}
        fit: Fit = getattr(fitters, settings.name)(training, **options)
    stored = Stored(settings, fit, training.encoding, training.dataset.spec.id)
    metric = Metric(stored, training.device, training.dataset, training.pairs)
    if not metric.form.counted.any() or not _tells_apart(metric, training.rows.frame):
        raise InputError(
            f"{kind.title} leaves nothing to compare people on: everyone would be 0 apart. "
            "Set fewer columns or directions aside."
        )
    return metric


def _tells_apart(metric: Metric, rows: pd.DataFrame) -> bool:
    """Whether anyone stands apart from the first row. Nearly always the first few rows settle it."""
    first, start, size = metric.form.place(metric.plain(rows.iloc[:1])), 1, 64
    while start < len(rows):
        places = metric.form.place(metric.plain(rows.iloc[start : start + size]))
        if (places - first).abs().max() > _APART * metric.form.largest:
            return True
        start, size = start + size, min(4 * size, 16_384)
    return len(rows) < 2


def as_metric(dataset: Dataset, metric: Metric | torch.nn.Module | str | None, device: Device = None) -> Metric:
    """A metric however it was given: fitted, by name, or as a module that takes what `Metric.encode` makes."""
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, RowDistance):
        return fit_on(dataset, MetricSettings("module", {"module": deepcopy(metric)}), None, device)
    if not isinstance(metric, str | None):
        raise InputError(
            "metric must be a metric's name, a result of fit_metric, or a distance between rows from "
            f"fairlab.distances, not a {type(metric).__name__}."
        )
    return fit_on(dataset, MetricSettings() if metric is None else MetricSettings(metric), None, device)


def _require_frame(rows: pd.DataFrame) -> pd.DataFrame:
    rows = in_pandas(rows)
    if not isinstance(rows, pd.DataFrame):
        raise InputError(
            f"Give the people as a DataFrame, not as {type(rows).__name__}. For one person, write table.loc[[row_id]]."
        )
    return rows
