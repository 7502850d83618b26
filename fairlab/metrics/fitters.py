"""How each named metric is fitted to a dataset. A fitter's keyword arguments are that metric's options."""

from collections.abc import Sequence
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.cluster.hierarchy import DisjointSet

from fairlab import distances
from fairlab._utils.frames import counted, name_some
from fairlab.data.dataset import Dataset
from fairlab.distances.base import RowDistance
from fairlab.distances.protected import Attribute, AttributeSubspace
from fairlab.errors import InputError, whole_number
from fairlab.metrics.pairs.generate import feature_list
from fairlab.metrics.pairs.record import Pair, pair_rows
from fairlab.metrics.training import Fit, Training, counts_but, is_continuous, mass_of, split_by_size, unlearned
from fairlab.stats.estimates import MIN_ROWS

# Means are cheap, and the groups' means coincide exactly only on the rows that were read.
MEANS_SAMPLE = 500_000
MOST_COMPONENTS = 10
RIDGE = 0.1
SHRINKAGE = 1.0


def euclidean(training: Training) -> Fit:
    return Fit(distances.EuclideanDistance(), "Every column counts, the protected ones included.")


def protected_euclidean(training: Training) -> Fit:
    encoding = training.encoding
    distance = distances.ProtectedEuclideanDistance().fit(encoding.coordinates(training.protected), len(encoding.names))
    return Fit(distance, counts_but(training.protected))


def mahalanobis(training: Training, *, ridge: float = RIDGE, matrix: Any = None) -> Fit:
    if matrix is not None:
        return Fit(distances.MahalanobisDistances().fit(_given_sigma(training, matrix)), "Σ is the matrix given.")
    _require_positive(ridge, "ridge")
    free = training.unprotected_axes().any(dim=1)
    covariance, sigma = training.covariance[free][:, free], torch.zeros_like(training.covariance)
    covariance.diagonal().add_(ridge)
    sigma[free[:, None] & free] = torch.linalg.inv(covariance).flatten()
    size = len(training.sample())
    summary = f"{counts_but(training.protected)} Columns that go together in {size:,} rows count once."
    return Fit(distances.MahalanobisDistances().fit((sigma + sigma.T) / 2), summary)


def subspace(training: Training, *, stand_ins: str | Sequence[str] = ()) -> Fit:
    columns = list(dict.fromkeys(training.protected + feature_list(training.dataset, stand_ins)))
    return Fit(distances.SensitiveSubspaceDistance().fit(training.axes(columns)), counts_but(columns))


def logistic(training: Training) -> Fit:
    rows = training.sample()
    return _from_attributes(distances.LogisticRegSensitiveSubspace(), training, rows, "best able to predict")


def mean_difference(training: Training) -> Fit:
    rows = training.sample(MEANS_SAMPLE)
    return _from_attributes(distances.MeanDifferenceSubspace(), training, rows, "in which the means differ by")


def svd(training: Training, *, n_components: int | None = None) -> Fit:
    alike = [pair for pair in training.pairs if pair.comparable]
    if not alike:
        raise InputError("SVD learns from comparable pairs, and there are none. Mark some, or make them from a rule.")
    sets = comparable_sets(training, alike)
    _, spreads, directions = torch.linalg.svd(torch.cat([rows - rows.mean(0) for rows in sets]), full_matrices=False)
    rank = int((spreads > 1e-8).sum())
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
        cautions.append(f"Comparable people differ in only {counted(rank, 'direction')}, not {n_components:,}.")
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
            cautions.append(f"A difference in {name} still counts. Add pairs that differ in it, or directions.")
    return Fit(distance, summary, cautions)


def explore(training: Training, *, shrinkage: float = SHRINKAGE) -> Fit:
    _require_positive(shrinkage, "shrinkage")
    pairs = training.pairs
    if not pairs:
        raise InputError("EXPLORE learns from pairs, and there are none. Mark some comparable and some not comparable.")
    first, second = map(training.encode, pair_rows(training.dataset, pairs))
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


def module(training: Training, *, module: RowDistance | None = None) -> Fit:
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
    encoding, encoded, mass = training.encoding, training.encoding.sparse(rows.frame), mass_of(rows)
    attributes, cautions = [], []
    for name in training.protected:
        if is_continuous(rows, name):
            numbers, *marks = encoded[:, encoding.coordinates([name])].toarray().T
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
        found = distance.directions(encoded[:, others], attributes)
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
    if not values.isfinite().all() or torch.linalg.eigvalsh(values + values.T)[0] < -1e-9 * values.abs().max():
        raise InputError("The matrix must be finite and positive semidefinite, or some distances would not exist.")
    return fitting[0] @ values @ fitting[0].T


def _require_positive(value: float, option: str) -> None:
    if not (isinstance(value, Real) and isfinite(value) and value > 0):
        raise InputError(f"{option} must be a number above 0, not {value!r}.")


def _few(pairs: Sequence[Pair]) -> list[str]:
    if len(pairs) >= MIN_ROWS:
        return []
    return [f"This metric rests on only {counted(len(pairs), 'pair')}. Expect it to change until there are {MIN_ROWS}."]
