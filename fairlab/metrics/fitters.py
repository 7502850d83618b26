"""How each named metric is fitted. A fitter's keyword arguments are that metric's options in the registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.cluster.hierarchy import DisjointSet

from fairlab import distances
from fairlab._utils.arguments import choice, whole_number
from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.text import counted, listing, name_some
from fairlab.data.binning import show_missing
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.distances import MahalanobisDistances
from fairlab.distances.base import RowDistance
from fairlab.distances.subspace import Attribute, AttributeSubspace
from fairlab.errors import InputError
from fairlab.metrics.pairs import Pair, feature_list, pair_rows
from fairlab.metrics.transport import Grouping, Transport
from fairlab.metrics.weighted import ColumnWeights, Posterior, column_owners, column_squares, learn_weights
from fairlab.results import Caution
from fairlab.stats.estimates import MIN_ROWS, Floats

# A regression or a covariance gains little from more rows than this.
SAMPLE = 20_000


class Fit(NamedTuple):
    """`distance` takes rows once `transport`, if there is one, has moved them and the encoding has encoded them."""

    distance: RowDistance
    summary: str
    cautions: Sequence[Caution] = ()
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

    @property
    def grounds(self) -> list[str]:
        """The encoded columns that are not protected."""
        return [name for name in self.encoding.columns if name not in self.protected]

    @property
    def vector_width(self) -> int:
        return len(self.encoding.coordinates(self.encoding.vectors))

    def require_groups(self) -> None:
        """Refuse a table in which no protected attribute parts anyone from anyone."""
        if not self.protected:
            raise InputError("This metric learns from the protected attributes, and none is chosen. Protect a column.")
        if all(self.rows.groups(name).nunique() < 2 for name in self.protected):
            raise InputError(f"Everyone has the same {name_some(self.protected)}. Protect a column with two groups.")

    def encode(self, frame: pd.DataFrame) -> torch.Tensor:
        return torch.from_numpy(self.encoding.dense(frame)).to(self.device)

    def sample(self, most: int = SAMPLE) -> Dataset:
        return self.rows if len(self.rows) <= most else self.rows.sample(most)

    def axes(self, columns: Sequence[str]) -> torch.Tensor:
        """One unit vector, as a column, for each coordinate of these columns."""
        identity = torch.eye(len(self.encoding.names), dtype=torch.float64, device=self.device)
        return identity[:, self.encoding.coordinates(columns)]

    def unprotected_axes(self) -> torch.Tensor:
        return self.axes(self.grounds)

    @cached_property
    def covariance(self) -> torch.Tensor:
        """Of the sample's coordinates."""
        sample = self.sample()
        rows, mass = self.encoding.compact(sample.frame), mass_of(sample)
        totals = mass @ rows
        moments = rows.T @ (rows * mass[:, None]) - np.outer(totals, totals) / mass.sum()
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


def unlearned(attribute: str, large: list[str], small: list[str]) -> list[Caution]:
    """A caution for the groups of which a fit learns nothing."""
    if small:
        rest = "" if len(large) > 1 else " That leaves no two groups, so the column is merely dropped."
        text = f"In {attribute}, nothing is learned of groups of under {MIN_ROWS} people: {name_some(small)}.{rest}"
        return [Caution(text, "unlearned", [attribute], groups=small)]
    if len(large) > 1:
        return []
    return [Caution(f"Everyone has the same {attribute}, so nothing is learned of it.", "unlearned", [attribute])]


def counts_but(columns: Sequence[str]) -> str:
    return f"Every column counts except {name_some(columns)}." if columns else "Every column counts: none is protected."


# Means are cheap, and the groups' means coincide exactly only on the rows that were read.
MEANS_SAMPLE, MEANS_CELLS = 500_000, 50_000_000
MOST_COMPONENTS = 10


def euclidean(training: Training) -> Fit:
    return Fit(distances.EuclideanDistance(), "Every column counts, the protected ones included.")


def protected_euclidean(training: Training) -> Fit:
    encoding = training.encoding
    distance = distances.ProtectedEuclideanDistance().fit(encoding.coordinates(training.protected), len(encoding.names))
    return Fit(distance, counts_but(training.protected))


def mahalanobis(training: Training, *, ridge: float, matrix: Any, matrix_units: str | None) -> Fit:
    if matrix is not None:
        sigma = _in_standard_units(training.encoding, _given_sigma(training, matrix), matrix_units)
        columns = "the columns in their own units" if matrix_units == "raw" else "the standardised columns"
        return Fit(distances.MahalanobisDistances().fit(sigma), f"Σ is the matrix given, over {columns}.")
    _require_positive(ridge, "ridge")
    free = training.unprotected_axes().any(dim=1)
    covariance, sigma = training.covariance[free][:, free], torch.zeros_like(training.covariance)
    covariance.diagonal().add_(ridge)
    sigma[free[:, None] & free] = torch.linalg.inv(covariance).flatten()
    size = len(training.sample())
    summary = f"{counts_but(training.protected)} Columns that go together in {size:,} rows count once."
    return Fit(distances.MahalanobisDistances().fit((sigma + sigma.T) / 2), summary)


def subspace(training: Training, *, stand_ins: str | Sequence[str]) -> Fit:
    columns = list(dict.fromkeys(training.protected + feature_list(training.dataset, stand_ins)))
    return Fit(distances.SensitiveSubspaceDistance().fit(training.axes(columns)), counts_but(columns))


def logistic(training: Training) -> Fit:
    rows = training.sample()
    return _from_attributes(distances.LogisticRegSensitiveSubspace(), training, rows, "best able to predict")


def mean_difference(training: Training) -> Fit:
    rows = training.sample(min(MEANS_SAMPLE, MEANS_CELLS // (training.vector_width or 1)))
    return _from_attributes(distances.MeanDifferenceSubspace(), training, rows, "in which the means differ by")


def svd(training: Training, *, n_components: int | None) -> Fit:
    alike = [pair for pair in training.pairs if pair.comparable]
    if not alike:
        raise InputError("SVD learns from comparable pairs, and there are none. Mark some, or make them from a rule.")
    sets = comparable_sets(training, alike)
    _, spreads, directions = torch.linalg.svd(torch.cat([rows - rows.mean(0) for rows in sets]), full_matrices=False)
    # Against the size of the rows, since centring equal rows leaves rounding error of that size.
    rank = int((spreads > 1e-10 * torch.cat(sets).norm()).sum())
    if not rank:
        raise InputError("The comparable people do not differ in any column. Mark pairs that differ in something.")
    cautions = _few(alike)
    covariance = training.covariance
    if n_components is None:
        among_alike = spreads[:rank].square() / sum(len(rows) - 1 for rows in sets)
        among_all = (directions[:rank] @ covariance * directions[:rank]).sum(dim=1)
        free = (among_alike >= among_all / 2)[: min(MOST_COMPONENTS, len(training.encoding.names) - 1)]
        n_components = max(int(free.cumprod(dim=0).sum()), 1)
    whole_number(n_components, "n_components")
    if n_components > rank:
        text = f"Comparable people differ in only {counted(rank, 'direction')}, not {n_components:,}."
        cautions.append(Caution(text, "few_directions", directions=rank))
    count = min(n_components, rank)
    summary = (
        f"Ignores the {counted(count, 'direction')} in which comparable people differ most, "
        f"learned from {counted(len(alike), 'pair')} in {counted(len(sets), 'set')}."
    )
    distance = distances.SVDSensitiveSubspaceDistance().fit(sets, count)
    for name in training.protected:
        own = training.encoding.coordinates([name])
        spread = covariance[own][:, own]
        if (distance.sigma[own][:, own] * spread).sum() > spread.trace() / 2:
            text = f"A difference in {name} still counts. Add pairs that differ in it, or directions."
            cautions.append(Caution(text, "still_counts", [name]))
    return Fit(distance, summary, cautions)


def explore(training: Training, *, shrinkage: float) -> Fit:
    _require_positive(shrinkage, "shrinkage")
    pairs = training.pairs
    if not pairs:
        raise InputError("EXPLORE learns from pairs, and there are none. Mark some comparable and some not comparable.")
    first, second = map(training.encode, pair_rows(training.dataset, pairs))
    # Coordinates are standardised, so one that barely moves is a dead axis of an embedding and not a small unit.
    second = torch.where((first - second).abs().amax(dim=0) > 1e-6, second, first)
    labels = torch.tensor([pair.comparable for pair in pairs], device=training.device)
    axes = training.unprotected_axes()
    distance = distances.EXPLOREDistance().fit(
        first, second, labels, prior=axes @ axes.T, shrinkage=shrinkage, seed=training.dataset.spec.seed
    )
    alike = int(labels.sum())
    summary = (
        f"Learned from {alike:,} comparable and {len(pairs) - alike:,} not comparable pairs, "
        "and shrunk toward protected Euclidean."
    )
    return Fit(distance, summary, _few(pairs))


def module(training: Training, *, module: RowDistance | None) -> Fit:
    names = training.encoding.names
    if not isinstance(module, RowDistance) or module.width() not in (None, len(names)):
        raise InputError(
            f"The module must take this table's {len(names):,} coordinates: {name_some(names)}. "
            "Fit it on fit_metric(table, spec).encode(table)."
        )
    if module.last_step_of:
        raise InputError(f"This module is only the last step of {module.last_step_of}. Give the metric itself.")
    return Fit(module, f"The {type(module).__name__} that was given, on one-hot categories and standardised numbers.")


def comparable_sets(training: Training, pairs: list[Pair]) -> list[torch.Tensor]:
    """People joined by a chain of pairs, a tensor a set. A swapped copy is a person of its own."""
    first, second = map(training.encode, pair_rows(training.dataset, pairs))
    linked = DisjointSet()
    rows: dict[object, torch.Tensor] = {}
    for pair, here, there in zip(pairs, first, second, strict=True):
        a, b = str(pair.a), pair.people if pair.swapped else str(pair.b)
        rows[a], rows[b] = here, there
        linked.add(a)
        linked.add(b)
        linked.merge(a, b)
    sets: dict[object, list[torch.Tensor]] = {}
    for person, row in rows.items():
        sets.setdefault(linked[person], []).append(row)
    return [torch.stack(members) for members in sets.values()]


def _from_attributes(distance: AttributeSubspace, training: Training, rows: Dataset, directions: str) -> Fit:
    training.require_groups()
    encoding, mass = training.encoding, mass_of(rows)
    attributes, cautions = [], []
    for name in training.protected:
        if is_continuous(rows, name):
            numbers, *marks = encoding.only([name]).dense(rows.frame).T
            enough = [missing for missing in marks if missing @ mass >= MIN_ROWS]
            attributes += [Attribute(values, True, mass) for values in (numbers, *enough) if np.ptp(values)]
            continue
        large, small = split_by_size(rows, name)
        cautions += unlearned(name, large, small)
        if len(large) > 1:
            groups = rows.groups(name)
            attributes.append(Attribute(groups.cat.codes.to_numpy(), False, mass * groups.isin(large).to_numpy()))
    # The directions must come from the other columns; the protected axes then join them.
    axes = training.axes(training.protected)
    others = np.flatnonzero(~axes.any(dim=1).cpu().numpy())
    learned = axes.new_zeros(len(axes), 0)
    if attributes and len(others):
        found = distance.directions(encoding.only(training.grounds).compact(rows.frame), attributes)
        learned = axes.new_zeros(len(axes), found.shape[1])
        learned[others] = torch.from_numpy(found).to(axes)
    distance.span(torch.cat([learned, axes], dim=1), training.device, torch.float64)
    names, them = " and ".join(training.protected), "them" if len(training.protected) > 1 else "it"
    source = f"{len(rows):,} rows" if len(rows) == len(training.rows) else f"a sample of {len(rows):,} rows"
    summary = (
        f"Ignores {names}, and the {counted(learned.shape[1], 'direction')} {directions} {them}, found in {source}."
    )
    return Fit(distance, summary, cautions)


def _given_sigma(training: Training, matrix: Any) -> torch.Tensor:
    """Σ over all coordinates, from a matrix over all of them, over the unprotected ones, or over named ones."""
    names = training.encoding.names
    axes = training.axes(training.encoding.columns)
    if isinstance(matrix, pd.DataFrame):
        if unknown := [name for name in matrix.columns if name not in names]:
            raise InputError(f"The matrix names {name_some(unknown)}, but the coordinates are {name_some(names)}.")
        if sorted(map(str, matrix.index)) != sorted(matrix.columns):
            raise InputError("The matrix must have the same names for its rows as for its columns.")
        axes, matrix = axes[:, [names.index(name) for name in matrix.columns]], matrix.loc[matrix.columns]
    try:
        values = torch.tensor(np.asarray(matrix.cpu() if torch.is_tensor(matrix) else matrix, dtype=float)).to(axes)
    except (TypeError, ValueError) as error:
        raise InputError("The matrix must be a square table of numbers.") from error
    free = training.unprotected_axes()
    fitting = [basis for basis in (axes, free) if values.shape == (basis.shape[1],) * 2]
    if not fitting:
        raise InputError(
            f"The matrix has shape {tuple(values.shape)}, but there are {len(names)} coordinates, {free.shape[1]} of "
            f"them unprotected: {name_some(names)}. Give a square matrix of either size, or a DataFrame with names."
        )
    # On a unit diagonal, so that a column in small units cannot hide a negative direction.
    sizes = torch.where(values.diagonal() != 0, values.diagonal().abs().sqrt(), 1)
    scaled = values / sizes / sizes[:, None]
    if not scaled.isfinite().all() or torch.linalg.eigvalsh(scaled + scaled.T)[0] < -1e-9 * scaled.abs().max():
        raise InputError("The matrix must be finite and positive semidefinite, or some distances would not exist.")
    return fitting[0] @ values @ fitting[0].T


def _in_standard_units(encoding: Encoding, sigma: torch.Tensor, units: str | None) -> torch.Tensor:
    if units is None:
        raise InputError(
            'Say which units the matrix is in: matrix_units="raw" if it applies to the columns as they stand in the '
            'table, as the inverse of table.cov() does, or matrix_units="standard" if to standardised columns.'
        )
    if choice("matrix_units", units, ("raw", "standard")) == "standard":
        return sigma
    if encoding.scaling == "rank":
        raise InputError('A matrix in raw units does not apply to ranks. Use scaling="standard".')
    scales = sigma.new_tensor(encoding.scales())
    return sigma * scales * scales[:, None]


def _require_positive(value: float, option: str) -> None:
    if not (isinstance(value, Real) and isfinite(value) and value > 0):
        raise InputError(f"{option} must be a number above 0, not {value!r}.")


def _few(pairs: Sequence[Pair]) -> list[Caution]:
    if len(pairs) >= MIN_ROWS:
        return []
    text = f"This metric rests on only {counted(len(pairs), 'pair')}. Expect it to change until there are {MIN_ROWS}."
    return [Caution(text, "few_pairs", pairs=len(pairs))]


def weighted(training: Training, *, weights: Mapping[str, float] | None) -> Fit:
    encoding, pairs, columns = training.encoding, training.pairs, training.grounds
    held = _held(training, columns, {} if weights is None else weights)
    if not held.any():
        raise InputError("Every weight is 0, so nothing is left to compare people on. Raise one.")
    squares = column_squares(encoding, columns, *pair_rows(training.dataset, pairs))
    found = learn_weights(columns, Posterior.prior(held, training.dataset.spec.seed), pairs, squares)
    diagonal = torch.from_numpy(column_owners(encoding, columns) @ found.table["weight"].to_numpy())
    summary, cautions = f"{counts_but(training.protected)} No pair has been labelled, so they count alike.", []
    if pairs and np.isnan(held).any():
        generated = sum(pair.generated for pair in pairs)
        source = counted(len(pairs), "pair") + (f", {generated:,} of them generated" if generated else "")
        summary = f"Column weights learned from {source}. {found.sentence}"
        if len({pair.comparable for pair in pairs}) == 1:
            missing = "not comparable" if pairs[0].comparable else "comparable"
            cautions.append(Caution(f"No pair is marked {missing} yet, so the weights say little.", "one_label"))
    elif not np.isnan(held).all():
        summary = f"Column weights as set. {found.sentence}"
    return Fit(MahalanobisDistances().fit(diagonal.diag()), summary, cautions, weights=found)


def _held(training: Training, columns: list[str], weights: Mapping[str, float]) -> Floats:
    """Each column's given weight, or NaN."""
    if not isinstance(weights, Mapping | pd.Series):
        raise InputError('Give weights by column, such as {"income": 2}.')
    given = {feature_list(training.dataset, [name])[0]: weight for name, weight in weights.items()}
    for name, weight in given.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < inf):
            raise InputError(f"The weight of {name!r} must be a number, 0 or more, not {weight!r}.")
    if protected := [name for name in training.protected if given.get(name)]:
        raise InputError(f"A protected column never counts. Remove the weight of {listing(protected)}.")
    return np.array([given.get(name, np.nan) for name in columns], dtype=float)


TRANSPORT_SAMPLE = 100_000
DESCRIBED = 3_000
# Equal rows move as one block. Where two people of a group are equal this often, the blocks are too coarse to match.
TOO_ALIKE = 0.01
MOVEMENT = ["column", "share", "changed", "change"]


def transport(training: Training) -> Fit:
    training.require_groups()
    rows, attributes, cautions = (
        training.sample(min(TRANSPORT_SAMPLE, MEANS_CELLS // (training.vector_width or 1))),
        [],
        [],
    )
    for name in training.protected:
        large, small = split_by_size(rows, name)
        cautions += unlearned(name, large, small)
        if len(large) > 1:
            large.sort(key=rows.reference(name).__ne__)
            kind = kind_of(rows.frame[name])
            attributes.append(Grouping(name, kind, rows.edges(name), large, small, rows.unknown_codes(name)))
    if not attributes:
        raise InputError(
            f"Transport needs two groups of at least {MIN_ROWS} people in {name_some(training.protected)}. "
            "Choose another metric."
        )
    if not training.grounds:
        raise InputError("Transport leaves nothing to compare people on: every column is protected. Protect fewer.")
    mapping = Transport.fit(rows, mass_of(rows), attributes, training.device)

    moving = rows.take(np.any([attribute.codes(rows.frame[attribute.name]) > 0 for attribute in attributes], axis=0))
    keys, mass = pd.util.hash_pandas_object(moving.frame[rows.features], index=False).to_numpy(), mass_of(moving)
    blocks = np.bincount(np.unique(keys, return_inverse=True)[1], mass)
    if mapping.columns and (blocks * (blocks - 1)).sum() > TOO_ALIKE * mass.sum() ** 2:
        text = (
            "Many people are equal in every column, and equal people move together, so the groups may still be told "
            "apart. Check what this metric leaks."
        )
        cautions.append(Caution(text, "coarse"))
    movement = _movement(training, moving.take(np.argsort(keys, kind="stable")[:: len(keys) // DESCRIBED + 1]), mapping)
    references = " and ".join(rows.words.group(attribute.name, attribute.groups[0]) for attribute in attributes)
    summary = (
        f"Moves everyone to the same standing among {references}, most of all in "
        f"{name_some(movement['column'][:3])}. It needs each row's group, and discounts legitimate differences between "
        "the groups too."
    )
    return Fit(protected_euclidean(training).distance, summary, cautions, transport=mapping, movement=movement)


def _movement(training: Training, people: Dataset, mapping: Transport) -> pd.DataFrame:
    """How far each column had to move for these people, the farthest first."""
    names, before, after = training.grounds, people.frame, mapping.move(people.frame)
    shares = mass_of(people) / mass_of(people).sum()
    squares = column_squares(training.encoding, names, before, after)
    parts, changed = shares @ squares, shares @ (squares > 1e-18)
    changes = [_change(before[name], after[name], shares) for name in names]
    table = pd.DataFrame(dict(zip(MOVEMENT, [names, parts / (parts.sum() or 1), changed, changes], strict=True)))
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _change(before: pd.Series, after: pd.Series, shares: Floats) -> str:
    """The most common change of a category, or the mean change of a number."""
    if kind_of(before) == "vector":
        return "shifted by the difference between the groups' means"
    if kind_of(before) == "category":
        old, new = (np.asarray(show_missing(values.array), dtype=object) for values in (before, after))
        moves = pd.Series(shares)[old != new].groupby([old[old != new], new[old != new]]).sum()
        return "most often from {} to {}".format(*moves.idxmax()) if len(moves) else "none"
    steps = as_floats(after) - as_floats(before)
    known = ~np.isnan(steps)
    mean = float(f"{np.average(steps[known], weights=shares[known]):.2g}") if shares[known].any() else 0
    return f"{mean:+,.12g}{' days' if kind_of(before) == 'date' else ''} on average" if mean else "none"
