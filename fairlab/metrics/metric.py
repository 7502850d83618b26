"""A distance between people in named columns: how to fit one, what it answers, and its file."""

import io
import json
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import compress
from os import PathLike
from typing import IO, Any, Self
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fairlab import distances
from fairlab._utils.arguments import whole_number
from fairlab._utils.frames import in_pandas, named_frame
from fairlab._utils.progress import task
from fairlab._utils.resources import Device, enforce, resolve_device
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.encoding import Encoding
from fairlab.data.rows import can_name_rows
from fairlab.data.spec import Spec
from fairlab.distances.base import RowDistance
from fairlab.distances.search import nearest
from fairlab.errors import FairlabWarning, InputError, warn_all
from fairlab.io.writing import write_atomically
from fairlab.metrics import fitters
from fairlab.metrics.fitters import Fit, Training
from fairlab.metrics.pairs import GivenPairs, Pair, Pairs, pair_rows, require_positions, usable_pairs
from fairlab.metrics.registry import MetricSettings, require_known
from fairlab.metrics.suggestions import suggest
from fairlab.metrics.transport import Transport
from fairlab.metrics.weighted import TRACK, ColumnWeights
from fairlab.moved import Migrated
from fairlab.results import Caution, as_html
from fairlab.stats.estimates import Floats

FORMAT, VERSION = "fairlab metric", 2
# As shares of the largest weight: what is rounding error, what coordinates are rounded to, and how far apart two
# people must stand to be told apart.
ROUNDING, _GRID, _APART = 1e-10, 2.0**-36, 1e-7
# Kinds of caution on a table that are for an audit or a check to judge, and hold for some metrics only.
_NOT_OF_A_FIT = ("leak", "repeat", "constant")


class Form:
    """The squared distance δ Σ δᵀ of a module from `fairlab.distances`, over `width` coordinates.

    `root` is the symmetric root of Σ, which stays closest to the columns, so that coordinates keep their names.
    `counted` marks the coordinates that it does not ignore wholly. A diagonal form discounts no mix of them.
    """

    def __init__(self, distance: RowDistance, width: int, device: torch.device) -> None:
        root = distance.root(device)
        root = torch.ones(width, dtype=torch.float64, device=device) if root is None else root
        self.is_diagonal, self.largest = root.ndim == 1, float(root.abs().max())
        root = root.where(root.abs() > ROUNDING * self.largest, 0)
        self.root = root.diag() if self.is_diagonal else root
        self.counted = self.root.any(dim=0)

    def place(self, encoded: Tensor) -> Tensor:
        """The counted coordinates of encoded rows, between which the metric is Euclidean."""
        if self.is_diagonal:
            return encoded[:, self.counted].mul_(self.root.diagonal()[self.counted])
        # Left in, rounding error would be a faint but perfect copy of whatever was removed, and trees would read it.
        step = _GRID * 2.0 ** round(np.log2(self.largest))
        return (encoded @ self.root[:, self.counted]).div_(step).round_().mul_(step).add_(0.0)

    @cached_property
    def spectrum(self) -> tuple[Tensor, Tensor]:
        """The eigenvalues of Σ, rising, and its eigenvectors as columns."""
        roots, directions = torch.linalg.eigh(self.root)
        return torch.where(roots.square() > ROUNDING * roots.max().square(), roots.square(), 0), directions

    @cached_property
    def typical_weight(self) -> float:
        """The median weight of the directions that count."""
        weights = self.root.diagonal().square() if self.is_diagonal else self.spectrum[0]
        return float(weights[weights > 0].median())


class Metric(Migrated):
    """A distance between people, from `fit_metric` or `Metric.load`.

    Every metric takes three steps: it moves the rows (only transport does), encodes them, and applies a linear form.
    Every method gives plain distances, never their squares. `rows` are a DataFrame of people, new or from the fitted
    table, with the columns that the metric was fitted on. Results name them by row id.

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
    Who is most like the first applicant, and what still parts the two?

    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> metric = fairlab.fit_metric(table, spec)
    >>> metric
    <Metric protected_euclidean: Every column counts except age.>
    >>> (nearest,) = metric.nearest(table.loc[[0]], k=1).itertuples()
    >>> parts = metric.contributions(0, nearest.neighbour)
    >>> float(parts["age"]), bool(abs(parts.sum() - nearest.distance**2) < 1e-9)
    (0.0, True)
    """

    def __init__(
        self, settings: MetricSettings, fit: Fit, encoding: Encoding, id_column: str | None, device: torch.device
    ) -> None:
        self.settings = settings
        self.name = settings.name
        self.encoding = encoding
        self.device = device
        self.distance = fit.distance.to(device)
        self.summary = fit.summary
        self._id_column = id_column
        self.weights, self.movement, self._transport = fit.weights, fit.movement, fit.transport
        if fit.transport is not None:
            self.distance.last_step_of = self.name
        # `cautions` gains those on the table and the pairs, which can quote cells and ids and so are never shared.
        self._own_cautions, self.cautions = list(fit.cautions), list(fit.cautions)
        self.pairs: list[Pair] = []
        self._dataset: Dataset | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle goes to other people with a model, so it holds what `save` writes and no more."""
        shared = copy(self)
        shared.forget_table()
        return vars(shared)

    def __copy__(self) -> Self:
        """A copy stays in this process, so unlike a pickle it keeps the table."""
        twin = object.__new__(type(self))
        vars(twin).update({name: value for name, value in vars(self).items() if name != "form"})
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy(self)
        vars(twin).update(deepcopy(vars(twin), memo))
        return twin

    def __repr__(self) -> str:
        return f"<Metric {self.name}: {self.summary}>"

    def _repr_html_(self) -> str:
        tables = [table for table in (self.movement, self.weights and self.weights.table) if table is not None]
        return as_html(f"Metric {self.name}. {self.summary}", *tables, cautions=self.cautions)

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
    def coordinate_names(self) -> list[str]:
        """The columns of `transform`."""
        return list(compress(self.encoding.names, self.form.counted.tolist()))

    @property
    def dataset(self) -> Dataset:
        """The rows that the metric was fitted on."""
        if self._dataset is None:
            raise InputError("This metric has kept no table to look people up in. Give it the rows themselves.")
        return self._dataset

    def moved(self, rows: pd.DataFrame, to: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The first step: the rows with the same index and columns, and protected columns as they were."""
        if not isinstance(rows := in_pandas(rows), pd.DataFrame):
            advice = "For one person, write table.loc[[row_id]]."
            raise InputError(f"Give the people as a DataFrame, not as {type(rows).__name__}. {advice}")
        return rows if self._transport is None else self._transport.move(rows, to)

    def plain(self, rows: pd.DataFrame) -> Tensor:
        """The rows encoded as they are, without being moved."""
        return torch.from_numpy(self.encoding.dense(rows)).to(self.device)

    def encode(self, rows: pd.DataFrame) -> Tensor:
        """The float64 tensor that `distance` takes: categories one-hot, numbers scaled. Transport moves rows first."""
        return self.plain(self.moved(rows))

    def coordinates(self, rows: pd.DataFrame) -> Tensor:
        """`transform` as a tensor."""
        return self.form.place(self.encode(rows))

    def transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Coordinates in which this metric is Euclidean. Those that it ignores wholly are left out."""
        return pd.DataFrame(self.coordinates(rows).cpu().numpy(), self._ids(rows), self.coordinate_names, copy=False)

    def pairwise(self, rows: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.DataFrame:
        """The distance from each of `rows` to each of `others`, which are by default the same rows."""
        first = self.encode(rows)
        values = self.distance(first, first if others is None else self.encode(others), itemwise_dist=False).detach()
        lengths = (values.sqrt_() if self.distance.squared else values).cpu().numpy()
        return pd.DataFrame(lengths, self._ids(rows), self._ids(rows if others is None else others), copy=False)

    def nearest(self, rows: pd.DataFrame, others: pd.DataFrame | None = None, *, k: int = 5) -> pd.DataFrame:
        """The `k` nearest of `others` to each of `rows`, in the columns `id`, `rank`, `neighbour` and `distance`.

        By default `others` is the table that the metric was fitted on, and then no one is their own neighbour. A row is
        taken for one of that table's if it has the same id and stands at the same place.
        """
        pool, spare = (self.dataset.frame, 1) if others is None else (others, 0)
        if (count := whole_number(k, "k") + spare) > len(pool):
            raise InputError(f"There are only {len(pool) - spare:,} people to choose from. Lower k from {k:,}.")
        lengths, places = nearest(self.coordinates(rows).cpu().numpy(), self.coordinates(pool).cpu().numpy(), count)
        ids, choices = self._ids(rows).to_flat_index(), self._ids(pool).to_flat_index()
        if others is None:
            named_alike = ids.to_numpy(dtype=object)[:, None] == self._labels().to_numpy(dtype=object)[places]
            itself = named_alike & (lengths <= ROUNDING * self.form.largest)
            kept = np.arange(count) != np.where(itself.any(axis=1), itself.argmax(axis=1), k)[:, None]
            lengths, places = lengths[kept], places[kept]
        ranks = np.tile(np.arange(1, k + 1), len(ids))
        found = {"rank": ranks, "neighbour": choices.take(places.ravel()), "distance": lengths.ravel()}
        return pd.DataFrame({"id": ids.repeat(k), **found})

    def contributions(self, a: Hashable | pd.Series, b: Hashable | pd.Series) -> pd.Series:
        """Each column's part of the squared distance between two people, given as rows or by their ids in the table.

        The parts add up to the squared distance, and a column on which the two agree (under transport, once moved) has
        none. A negative part is a difference that makes the others less surprising, as when a proxy moves with the
        attribute.
        """
        apart = (self.encode(self._person(a)) - self.encode(self._person(b)))[0]
        return self.by_column(apart * (apart @ self.form.root @ self.form.root)).rename("contribution")

    def counterparts(self, rows: pd.DataFrame, group: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Under transport, who each person would be at the same standing in another group, in the original columns.

        `group` goes by attribute, such as ``{"sex": "Female"}``, and people keep their group in any other. By default
        it is the reference group of every attribute. An attribute that was set shows the name of the group.

        A counterpart is made up, and is one of many that would fit. It does not say what would have become of them.
        """
        if self._transport is None:
            raise InputError(f'Only the "transport" metric has counterparts, and this one is "{self.name}".')
        if not isinstance(group, Mapping | None):
            raise InputError('Give the group by attribute, such as {"sex": "Female"}.')
        moved = self.moved(rows, group).assign(**self._transport.names(group))
        return moved[self.encoding.columns].set_axis(self._ids(rows))

    def between(self, pairs: GivenPairs) -> pd.DataFrame:
        """The `distance` within each pair of the fitted table's people, beside `a`, `b`, `comparable` and `origin`."""
        listed = Pairs(pairs)
        return listed.to_frame()[["a", "b", "comparable", "origin"]].assign(distance=self.lengths(list(listed)))

    def lengths(self, pairs: Sequence[Pair]) -> Floats:
        """The distances of `between` as an array."""
        if not pairs:
            return np.zeros(0)
        first, second = map(self.coordinates, pair_rows(self.dataset, pairs))
        lengths = (first - second).norm(dim=1)
        return lengths.where(lengths > ROUNDING * self.form.largest, 0).cpu().numpy()

    def suggest_pairs(
        self, count: int = 10, *, known: Pairs | None = None, skipped: Iterable[Sequence[Hashable]] = ()
    ) -> list[tuple[Any, Any]]:
        """The ids of the pairs whose labels would teach most, among those that differ in few enough columns to judge.

        They ask what the `known` pairs leave open, and neither those nor the `skipped` (a, b) are offered again. The
        best comes first. There are fewer than `count` only when a tiny table has no more pairs.
        """
        return suggest(self, Pairs(() if known is None else known), skipped, whole_number(count, "The number of pairs"))

    def by_column(self, amounts: Tensor) -> pd.Series:
        """Amounts by encoded coordinate, summed within each original column."""
        sums = {name: float(amounts[self.encoding.coordinates([name])].sum()) + 0.0 for name in self.encoding.columns}
        return pd.Series(sums).rename_axis("column")

    def forget_table(self) -> None:
        """Let go of the rows, the pairs and all that names them, as a saved metric does."""
        self._dataset, self.pairs, self.cautions = None, [], list(self._own_cautions)
        if self.weights is not None:
            self.weights = replace(self.weights, track=pd.DataFrame(columns=TRACK))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a NumPy archive (".npz") of arrays and one JSON text. It holds no pickle, no row and no pair.

        It does hold every category's values and each number's scale or quantiles. Transport adds a model of the
        table, from which look-alike rows can be drawn: treat that file as you would synthetic data made from them.
        """
        module, options = type(self.distance).__name__, self.settings.options
        if getattr(distances, module, None) is not type(self.distance):
            raise InputError(f"Only the modules of fairlab.distances can be saved, and {module} is not one of them.")
        described: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            # A matrix or a module that was given is the distance itself, and stands among the arrays.
            "options": {name: value for name, value in options.items() if name not in ("matrix", "module")},
            "given": [name for name in ("matrix", "module") if options.get(name) is not None],
            "summary": self.summary,
            "cautions": [caution.to_dict() for caution in self._own_cautions],
            "id": self._id_column,
            "encoding": self.encoding.to_dict(),
            "module": module,
        }
        tensors = self.distance.state_dict(prefix="distance.")
        if self._transport is not None and self.movement is not None:
            described["transport"], network = self._transport.parts()
            described["movement"] = self.movement
            tensors |= {f"transport.{name}": tensor for name, tensor in network.items()}
        if self.weights is not None:
            described["weights"] = [self.weights.table, self.weights.sentence, self.weights.track_sentence]
        arrays: dict[str, Any] = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
        text, content = json.dumps(described, default=_in_json_types), io.BytesIO()
        np.savez_compressed(content, description=np.frombuffer(text.encode(), np.uint8), **arrays)
        write_atomically(path, content.getvalue())

    @classmethod
    def load(cls, source: str | PathLike[str] | IO[bytes], *, device: Device = None) -> Self:
        """Read a path or an open file that `save` wrote. The metric places any rows, but cannot look up ids."""
        device = resolve_device(device)
        with _refusing_damage():
            archive = ZipFile(source)
        with archive:
            size = sum(member.file_size for member in archive.infolist()) / 1e6
            enforce("matrix_mb", size, f"The saved metric would take {size:,.0f} MB", "Fit it on fewer levels")
            with _refusing_damage():
                arrays = {name.removesuffix(".npy"): np.load(archive.open(name)) for name in archive.namelist()}
                described = json.loads(arrays.pop("description").tobytes())
                if described["format"] == FORMAT and described["version"] <= VERSION:
                    return cls._rebuilt(described, arrays, device)
        raise InputError("This metric was saved by a newer fairlab. Upgrade to load it.")

    @classmethod
    def _rebuilt(cls, described: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device) -> Self:
        def under(prefix: str) -> dict[str, Tensor]:
            names = [name for name in arrays if name.startswith(prefix)]
            return {name.removeprefix(prefix): torch.from_numpy(arrays[name]).to(device) for name in names}

        if described["version"] == 1:  # It had cautions as text, and no ties or vectors in a transport.
            described["cautions"] = [Caution(text, "stored").to_dict() for text in described["cautions"]]
            described.get("transport", {}).update(ties={}, vectors=[])
        distance = {name: getattr(distances, name) for name in vars(distances)["__all__"]}[described["module"]]()
        distance.load_state_dict(state := under("distance."))
        encoding = Encoding.from_dict(described["encoding"])
        # A module that is not fitted yet has no tensors, so it loads from a state that lacks them without complaint.
        origin = torch.zeros(1, len(encoding.names), dtype=torch.float64, device=device)
        if set(distance._buffers) != set(state) or not distance(origin, origin + 1).isfinite().all():
            raise ValueError("The module is not whole.")
        cautions = [Caution(one["text"], one["kind"], one["columns"], **one["facts"]) for one in described["cautions"]]
        fit = Fit(distance, described["summary"], cautions)
        if "transport" in described:
            transport = Transport.from_parts(described["transport"], under("transport."))
            fit = fit._replace(transport=transport, movement=pd.DataFrame(described["movement"]))
        if "weights" in described:
            table, sentence, on_track = described["weights"]
            weights = ColumnWeights(pd.DataFrame(table), sentence, pd.DataFrame(columns=TRACK), on_track)
            fit = fit._replace(weights=weights)
        options = described["options"]
        if "matrix" in described["given"]:
            options |= {"matrix": distance.sigma, "matrix_units": "standard"}
        if "module" in described["given"]:
            options["module"] = distance
        return cls(MetricSettings(described["name"], options), fit, encoding, described["id"], device)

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


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"The saved metric cannot be read: {error}.") from error
    except Exception as error:  # Damage can surface in zipfile, zlib, NumPy, json or torch, each with its own errors.
        raise InputError("The file is not a saved metric, or it is damaged. Write one with metric.save.") from error


def _in_json_types(value: Any) -> Any:
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_dict("list") if value.ndim == 2 else value.to_dict()
    return value.item() if isinstance(value, np.generic) else list(value)


def fit_metric(
    table: pd.DataFrame,
    spec: Spec,
    name: str = "protected_euclidean",
    *,
    pairs: GivenPairs | None = None,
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
    return fit_and_warn(prepare(table, spec), MetricSettings(name, options), pairs, device)


def fit_and_warn(dataset: Dataset, settings: MetricSettings, pairs: GivenPairs | None, device: Device) -> Metric:
    """`fit_on` for a metric that stands alone, and so must itself say what an audit would say of the table."""
    metric = fit_on(dataset, settings, None if pairs is None else Pairs(pairs), device)
    metric.cautions += [each for each in dataset.cautions if each.of_features and each.kind not in _NOT_OF_A_FIT]
    metric.summary = f"{metric.summary} {dataset.left_out_text}".strip()
    warn_all(metric.cautions)
    return metric


def fit_on(dataset: Dataset, settings: MetricSettings, pairs: Pairs | None = None, device: Device = None) -> Metric:
    """`fit_metric` on a prepared dataset. It carries its cautions and does not warn."""
    require_known(settings)
    usable, cautions = usable_pairs(dataset, pairs) if pairs and settings.kind.learns else ([], [])
    if settings.kind.needs_pairs and cautions and not usable:
        raise InputError(f"{cautions[-1]} Make the pairs on this table.")
    encoding = Encoding.fit(dataset, settings.scaling)
    metric = fit_with(Training(dataset, dataset, encoding, usable, resolve_device(device)), settings)
    metric.cautions[:0] = cautions
    return metric


def fit_with(training: Training, settings: MetricSettings) -> Metric:
    """Fit to what `training` allows. Its encoding must have the settings' scaling."""
    with task(f"Fitting {settings.kind.title}"):
        options = {name: settings.options.get(name, default) for name, default in settings.kind.options.items()}
        fit: Fit = getattr(fitters, settings.name)(training, **options)
    metric = Metric(settings, fit, training.encoding, training.dataset.spec.id, training.device)
    metric._dataset, metric.pairs = training.dataset, list(training.pairs)
    if not metric.form.counted.any() or not _tells_apart(metric, training.rows.frame):
        problem = f"{settings.kind.title} leaves nothing to compare people on: everyone would be 0 apart."
        raise InputError(f"{problem} Set fewer columns or directions aside.")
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
        kinds = "a metric's name, a result of fit_metric, or a distance between rows from fairlab.distances"
        raise InputError(f"metric must be {kinds}, not a {type(metric).__name__}.")
    return fit_on(dataset, MetricSettings() if metric is None else MetricSettings(metric), None, device)
