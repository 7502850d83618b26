"""How each named metric is fitted. A fitter's keyword arguments are that metric's options in the registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor

from fairlab import distances
from fairlab._utils.arguments import choice, whole_number
from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.text import counted, listing, name_some
from fairlab.data.binning import show_missing
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.distances.base import RowDistance
from fairlab.distances.subspace import Attribute, AttributeSubspace, with_axes
from fairlab.errors import InputError
from fairlab.metrics.pair_rules import feature_list
from fairlab.metrics.pairs import Pair, pair_rows
from fairlab.metrics.transport import Grouping, Transport
from fairlab.metrics.weighted import ColumnWeights, Posterior, column_owners, column_squares, learn_weights
from fairlab.results import Caution
from fairlab.stats.estimates import MIN_ROWS, Floats

# A regression or a covariance gains little from more than SAMPLE rows. Means are cheap, and the groups' means coincide
# exactly only on the rows that were read.
SAMPLE, MEANS_SAMPLE, TRANSPORT_SAMPLE, VECTOR_CELLS = 20_000, 500_000, 100_000, 50_000_000
MOST_COMPONENTS, MOST_DESCRIBED = 10, 3_000
# Equal rows move as one block. Where two people of a group are equal this often, the blocks are too coarse to match.
TOO_ALIKE = 0.01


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

    def sample(self, most: int = SAMPLE) -> Dataset:
        """At most `most` people. A sample larger than usual also holds at most VECTOR_CELLS numbers of vectors."""
        if most > SAMPLE:
            most = min(most, VECTOR_CELLS // (len(self.encoding.coordinates(self.encoding.vectors)) or 1))
        return self.rows if len(self.rows) <= most else self.rows.sample(most)

    def encode_pairs(self, pairs: list[Pair]) -> list[Tensor]:
        return [torch.from_numpy(self.encoding.dense(rows)).to(self.device) for rows in pair_rows(self.dataset, pairs)]

    def axes(self, columns: Sequence[str]) -> Tensor:
        """One unit vector, as a column, for each coordinate of these columns."""
        identity = torch.eye(len(self.encoding.names), dtype=torch.float64, device=self.device)
        return identity[:, self.encoding.coordinates(columns)]

    def covariance(self) -> Tensor:
        """Of the sample's coordinates."""
        sample = self.sample()
        rows, mass = self.encoding.compact(sample.frame), mass_of(sample)
        moments = rows.T @ (rows * mass[:, None]) - np.outer(mass @ rows, mass @ rows) / mass.sum()
        return torch.from_numpy(moments / max(mass.sum() - 1, 1)).to(self.device)


def mass_of(rows: Dataset) -> Floats:
    """How much each row weighs in a fit. The masses add up to the number of people, whatever the weights' unit."""
    mass = rows.design.mass(len(rows))
    return mass * (rows.design.people(len(rows)).sum() / (mass.sum() or 1))


def is_continuous(dataset: Dataset, attribute: str) -> bool:
    """Whether an attribute is a quantity that the analyst has not cut into groups."""
    return attribute not in dataset.spec.bins and dataset.edges(attribute) is not None


def euclidean(training: Training) -> Fit:
    return Fit(distances.EuclideanDistance(), "Every column counts, the protected ones included.")


def protected_euclidean(training: Training) -> Fit:
    encoding = training.encoding
    distance = distances.ProtectedEuclideanDistance().fit(encoding.coordinates(training.protected), len(encoding.names))
    return Fit(distance, _counts_but(training.protected))


def subspace(training: Training, *, stand_ins: str | Sequence[str]) -> Fit:
    columns = list(dict.fromkeys(training.protected + feature_list(training.dataset, stand_ins)))
    return Fit(distances.SensitiveSubspaceDistance().fit(training.axes(columns)), _counts_but(columns))


def _counts_but(columns: Sequence[str]) -> str:
    return f"Every column counts except {name_some(columns)}." if columns else "Every column counts: none is protected."


def module(training: Training, *, module: RowDistance | None) -> Fit:
    names = training.encoding.names
    if not isinstance(module, RowDistance) or module.width() not in (None, len(names)):
        advice = "Fit it on fit_metric(table, spec).encode(table)."
        raise InputError(f"The module must take this table's {len(names):,} coordinates: {name_some(names)}. {advice}")
    if module.last_step_of:
        raise InputError(f"This module is only the last step of {module.last_step_of}. Give the metric itself.")
    return Fit(module, f"The {type(module).__name__} that was given, on one-hot categories and standardised numbers.")


def mahalanobis(training: Training, *, ridge: float, matrix: Any, matrix_units: str | None) -> Fit:
    if matrix is not None:
        return _given_matrix(training, _full_matrix(training, matrix), matrix_units)
    _require_positive(ridge, "ridge")
    axes = training.axes(training.grounds)
    covariance = axes.T @ training.covariance() @ axes
    covariance.diagonal().add_(ridge)
    sigma, rows = axes @ torch.linalg.inv(covariance) @ axes.T, min(len(training.rows), SAMPLE)
    summary = f"{_counts_but(training.protected)} Columns that go together in {rows:,} rows count once."
    return Fit(distances.MahalanobisDistances().fit((sigma + sigma.T) / 2), summary)


def _full_matrix(training: Training, matrix: Any) -> Tensor:
    """Σ over all coordinates, from a matrix over all of them, over the unprotected ones, or over named ones."""
    names = training.encoding.names
    axes, free = training.axes(training.encoding.columns), training.axes(training.grounds)
    if isinstance(matrix, pd.DataFrame):
        if unknown := [name for name in matrix.columns if name not in names]:
            raise InputError(f"The matrix names {name_some(unknown)}, but the coordinates are {name_some(names)}.")
        if sorted(map(str, matrix.index)) != sorted(matrix.columns):
            raise InputError("The matrix must have the same names for its rows as for its columns.")
        axes, matrix = axes[:, [names.index(name) for name in matrix.columns]], matrix.loc[matrix.columns]
    try:
        values = axes.new_tensor(np.ascontiguousarray(matrix.cpu() if torch.is_tensor(matrix) else matrix, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError("The matrix must be a square table of numbers.") from error
    if not (fitting := [basis for basis in (axes, free) if values.shape == (basis.shape[1],) * 2]):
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


def _given_matrix(training: Training, sigma: Tensor, units: str | None) -> Fit:
    if units is None:
        raise InputError(
            'Say which units the matrix is in: matrix_units="raw" if it applies to the columns as they stand in the '
            'table, as the inverse of table.cov() does, or matrix_units="standard" if to standardised columns.'
        )
    columns = "the standardised columns"
    if choice("matrix_units", units, ("raw", "standard")) == "raw":
        if training.encoding.scaling == "rank":
            raise InputError('A matrix in raw units does not apply to ranks. Use scaling="standard".')
        scales = sigma.new_tensor(training.encoding.scales())
        sigma, columns = sigma * scales * scales[:, None], "the columns in their own units"
    return Fit(distances.MahalanobisDistances().fit(sigma), f"Σ is the matrix given, over {columns}.")


def _require_positive(value: float, option: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < inf):
        raise InputError(f"{option} must be a number above 0, not {value!r}.")


def svd(training: Training, *, n_components: int | None) -> Fit:
    if not (alike := [pair for pair in training.pairs if pair.comparable]):
        raise InputError("SVD learns from comparable pairs, and there are none. Mark some, or make them from a rule.")
    sets = _comparable_sets(training, alike)
    covariance = training.covariance()
    cautions = _few(alike)
    _, spreads, directions = torch.linalg.svd(torch.cat([rows - rows.mean(0) for rows in sets]), full_matrices=False)
    # Against the size of the rows, since centring equal rows leaves rounding error of that size.
    if not (rank := int((spreads > 1e-10 * torch.cat(sets).norm()).sum())):
        raise InputError("The comparable people do not differ in any column. Mark pairs that differ in something.")
    if n_components is None:  # the leading directions in which they vary at least half as much as everyone
        among_alike = spreads[:rank].square() / sum(len(rows) - 1 for rows in sets)
        among_all = (directions[:rank] @ covariance * directions[:rank]).sum(dim=1)
        wide = (among_alike >= among_all / 2)[: min(MOST_COMPONENTS, len(covariance) - 1)]
        n_components = max(int(wide.cumprod(dim=0).sum()), 1)
    if (count := min(whole_number(n_components, "n_components"), rank)) < n_components:
        text = f"Comparable people differ in only {counted(rank, 'direction')}, not {n_components:,}."
        cautions.append(Caution(text, "few_directions", directions=rank))
    distance = distances.SVDSensitiveSubspaceDistance().fit(sets, count)
    for name in training.protected:
        own = training.encoding.coordinates([name])
        if (distance.sigma * covariance)[own][:, own].sum() > covariance[own, own].sum() / 2:
            text = f"A difference in {name} still counts. Add pairs that differ in it, or directions."
            cautions.append(Caution(text, "still_counts", [name]))
    source = f"learned from {counted(len(alike), 'pair')} in {counted(len(sets), 'set')}"
    summary = f"Ignores the {counted(count, 'direction')} in which comparable people differ most, {source}."
    return Fit(distance, summary, cautions)


def _comparable_sets(training: Training, pairs: list[Pair]) -> list[Tensor]:
    """People joined by a chain of pairs, a tensor a set. A swapped copy is a person of its own."""
    people = [(str(pair.a), pair.people if pair.swapped else str(pair.b)) for pair in pairs]
    rows: dict[object, Tensor] = {}
    for (a, b), here, there in zip(people, *training.encode_pairs(pairs), strict=True):
        rows[a], rows[b] = here, there
    linked = DisjointSet(rows)
    for a, b in people:
        linked.merge(a, b)
    sets: dict[object, list[Tensor]] = {}
    for person, row in rows.items():
        sets.setdefault(linked[person], []).append(row)
    return [torch.stack(members) for members in sets.values()]


def explore(training: Training, *, shrinkage: float) -> Fit:
    _require_positive(shrinkage, "shrinkage")
    if not (pairs := training.pairs):
        raise InputError("EXPLORE learns from pairs, and there are none. Mark some comparable and some not comparable.")
    first, second = training.encode_pairs(pairs)
    # Coordinates are standardised, so one that barely moves is a dead axis of an embedding and not a small unit.
    second = torch.where((first - second).abs().amax(dim=0) > 1e-6, second, first)
    labels, axes = torch.tensor([pair.comparable for pair in pairs]), training.axes(training.grounds)
    distance = distances.EXPLOREDistance().fit(first, second, labels, prior=axes @ axes.T, shrinkage=shrinkage)
    source = f"{int(labels.sum()):,} comparable and {int((~labels).sum()):,} not comparable pairs"
    return Fit(distance, f"Learned from {source}, and shrunk toward protected Euclidean.", _few(pairs))


def _few(pairs: Sequence[Pair]) -> list[Caution]:
    text = f"This metric rests on only {counted(len(pairs), 'pair')}. Expect it to change until there are {MIN_ROWS}."
    return [Caution(text, "few_pairs", pairs=len(pairs))] if len(pairs) < MIN_ROWS else []


def weighted(training: Training, *, weights: Mapping[str, float] | None) -> Fit:
    encoding, pairs, columns = training.encoding, training.pairs, training.grounds
    if not isinstance(weights, Mapping | pd.Series | None):
        raise InputError('Give weights by column, such as {"income": 2}.')
    given = {} if weights is None else {feature_list(training.dataset, [name])[0]: w for name, w in weights.items()}
    for name, weight in given.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < inf):
            raise InputError(f"The weight of {name!r} must be a number, 0 or more, not {weight!r}.")
    if protected := [name for name in training.protected if given.get(name)]:
        raise InputError(f"A protected column never counts. Remove the weight of {listing(protected)}.")
    held = np.array([given.get(name, np.nan) for name in columns], dtype=float)
    if not held.any():
        raise InputError("Every weight is 0, so nothing is left to compare people on. Raise one.")
    squares = column_squares(encoding, columns, *pair_rows(training.dataset, pairs))
    found = learn_weights(columns, Posterior.prior(held, training.dataset.spec.seed), pairs, squares)
    summary, cautions = f"{_counts_but(training.protected)} No pair has been labelled, so they count alike.", []
    if pairs and np.isnan(held).any():
        generated = sum(pair.generated for pair in pairs)
        source = counted(len(pairs), "pair") + (f", {generated:,} of them generated" if generated else "")
        summary = f"Column weights learned from {source}. {found.sentence}"
        if len({pair.comparable for pair in pairs}) == 1:
            missing = "not comparable" if pairs[0].comparable else "comparable"
            cautions.append(Caution(f"No pair is marked {missing} yet, so the weights say little.", "one_label"))
    elif not np.isnan(held).all():
        summary = f"Column weights as set. {found.sentence}"
    diagonal = torch.from_numpy(column_owners(encoding, columns) @ found.table["weight"].to_numpy())
    return Fit(distances.MahalanobisDistances().fit(diagonal.diag()), summary, cautions, weights=found)


def _groupings(training: Training, rows: Dataset, names: list[str]) -> tuple[list[Grouping], list[Caution]]:
    """Those of these attributes that have two groups large enough to learn from, and cautions on the other groups."""
    if not training.protected:
        raise InputError("This metric learns from the protected attributes, and none is chosen. Protect a column.")
    if all(training.rows.groups(name).nunique() < 2 for name in training.protected):
        raise InputError(f"Everyone has the same {name_some(training.protected)}. Protect a column with two groups.")
    groupings, cautions = [], []
    for name in names:
        sizes = pd.Series(rows.design.people(len(rows))).groupby(rows.groups(name).array, observed=True).sum()
        sizes = sizes[sizes > 0].sort_values(ascending=False, kind="stable")
        large, small = list(sizes.index[sizes >= MIN_ROWS]), list(sizes.index[sizes < MIN_ROWS])
        if small:
            text = f"In {name}, nothing is learned of groups of under {MIN_ROWS} people: {name_some(small)}."
            rest = "" if len(large) > 1 else " That leaves no two groups, so the column is merely dropped."
            cautions.append(Caution(text + rest, "unlearned", [name], groups=small))
        elif len(large) < 2:
            cautions.append(Caution(f"Everyone has the same {name}, so nothing is learned of it.", "unlearned", [name]))
        if len(large) > 1:
            large.sort(key=rows.reference(name).__ne__)
            kind = kind_of(rows.frame[name])
            edges = rows.edges(name)
            unknown = rows.unknown_codes(name)
            groupings.append(Grouping(name, kind, edges, large, small, unknown))
    return groupings, cautions


def logistic(training: Training) -> Fit:
    return _from_attributes(distances.LogisticRegSensitiveSubspace(), training, SAMPLE, "best able to predict")


def mean_difference(training: Training) -> Fit:
    return _from_attributes(distances.MeanDifferenceSubspace(), training, MEANS_SAMPLE, "in which the means differ by")


def _from_attributes(distance: AttributeSubspace, training: Training, most: int, directions: str) -> Fit:
    encoding, protected, rows = training.encoding, training.protected, training.sample(most)
    groupings, cautions = _groupings(training, rows, [name for name in protected if not is_continuous(rows, name)])
    learned, mass, attributes = {each.name: each.groups for each in groupings}, mass_of(rows), []
    for name in protected:
        if name in learned:
            groups = rows.groups(name).array
            attributes.append(Attribute(groups.codes, False, mass * groups.isin(learned[name])))
        elif is_continuous(rows, name):
            numbers, *marks = encoding.only([name]).dense(rows.frame).T
            enough = [missing for missing in marks if missing @ mass >= MIN_ROWS]
            attributes += [Attribute(values, True, mass) for values in (numbers, *enough) if np.ptp(values)]
    found = np.zeros((len(encoding.coordinates(training.grounds)), 0))
    if attributes and training.grounds:
        found = distance.directions(encoding.only(training.grounds).compact(rows.frame), attributes)
    distance.span(torch.from_numpy(with_axes(found, encoding.coordinates(protected))), training.device, torch.float64)
    what = f"the {counted(found.shape[1], 'direction')} {directions} {'them' if len(protected) > 1 else 'it'}"
    source = f"{len(rows):,} rows" if len(rows) == len(training.rows) else f"a sample of {len(rows):,} rows"
    return Fit(distance, f"Ignores {' and '.join(protected)}, and {what}, found in {source}.", cautions)


def transport(training: Training) -> Fit:
    rows = training.sample(TRANSPORT_SAMPLE)
    attributes, cautions = _groupings(training, rows, training.protected)
    if not attributes:
        problem = f"Transport needs two groups of at least {MIN_ROWS} people in {name_some(training.protected)}."
        raise InputError(f"{problem} Choose another metric.")
    if not training.grounds:
        raise InputError("Transport leaves nothing to compare people on: every column is protected. Protect fewer.")
    mapping = Transport.fit(rows, mass_of(rows), attributes, training.device)
    moving = rows.take(np.any([attribute.codes(rows.frame) > 0 for attribute in attributes], axis=0))
    keys, mass = pd.util.hash_pandas_object(moving.frame[rows.features], index=False).to_numpy(), mass_of(moving)
    blocks = np.bincount(np.unique(keys, return_inverse=True)[1], mass)
    if mapping.columns and (blocks * (blocks - 1)).sum() > TOO_ALIKE * mass.sum() ** 2:
        text = "Many people are equal in every column, and equal people move together, so the groups may still be told"
        cautions.append(Caution(f"{text} apart. Check what this metric leaks.", "coarse"))
    described = moving.take(np.argsort(keys, kind="stable")[:: len(keys) // MOST_DESCRIBED + 1])
    movement = _movement(training, described, mapping.move(described.frame))
    references = " and ".join(rows.words.group(attribute.name, attribute.groups[0]) for attribute in attributes)
    summary = (
        f"Moves everyone to the same standing among {references}, most of all in {name_some(movement['column'][:3])}. "
        "It needs each row's group, and discounts legitimate differences between the groups too."
    )
    return Fit(protected_euclidean(training).distance, summary, cautions, transport=mapping, movement=movement)


def _movement(training: Training, people: Dataset, after: pd.DataFrame) -> pd.DataFrame:
    """How far each column had to move for these people, the farthest first."""
    names, shares = training.grounds, mass_of(people) / mass_of(people).sum()
    squares = column_squares(training.encoding, names, people.frame, after)
    parts, changed = shares @ squares, shares @ (squares > 1e-18)
    changes = [_change(people.frame[name], after[name], shares) for name in names]
    table = pd.DataFrame({"column": names, "share": parts / (parts.sum() or 1), "changed": changed, "change": changes})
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
