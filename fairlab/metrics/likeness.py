"""How near particular people are under a metric, in terms that do not depend on its scale."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairlab.data.dataset import Dataset
from fairlab.data.splits import sample_positions
from fairlab.devices import Device
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.pairs.record import Pair, is_usable, require_positions
from fairlab.metrics.registry import fit_on
from fairlab.progress import task

STRANGERS = 2_000
BLOCK = 50_000


def closer_than(metric: Metric, lengths: ArrayLike) -> NDArray[np.float64]:
    """The share of random pairs that are farther apart than each length."""
    dataset = metric._dataset
    people = metric._coordinates(dataset.frame.iloc[sample_positions(len(dataset), STRANGERS, dataset.spec.seed)])
    usual = (people - people.roll(1, dims=0)).norm(dim=1).sort().values.cpu().numpy()
    return np.where(np.isnan(lengths), np.nan, 1 - np.searchsorted(usual, lengths, side="right") / len(usual))


def pair_lengths(metric: Metric, pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """Each pair's distance; NaN where its rows are not in use."""
    usable = is_usable(metric._dataset, pairs)
    lengths = np.full(len(pairs), np.nan)
    lengths[usable] = metric._lengths([pair for pair, ok in zip(pairs, usable, strict=True) if ok])
    return lengths


def pairs_to_label(
    dataset: Dataset, settings: MetricSettings, known: Pairs, count: int, device: Device
) -> list[tuple[Hashable, Hashable]]:
    """Suggestions from the chosen metric, or from protected Euclidean while that one still lacks pairs."""
    try:
        metric = fit_on(dataset, settings, known, device)
    except InputError:
        metric = fit_on(dataset, MetricSettings(), known, device)
    return metric.suggest_pairs(count, known=known)


@dataclass(frozen=True)
class Breakdown:
    """Two people, and each column's part of their squared distance."""

    people: pd.DataFrame
    parts: pd.Series
    summary: str


def break_down(metric: Metric, a: Hashable, b: Hashable) -> Breakdown:
    dataset = metric._dataset
    people = dataset.frame.iloc[require_positions(dataset, [a, b])][dataset.features]
    parts = metric.contributions(a, b)
    squared = max(parts.sum(), 0.0)
    share = closer_than(metric, [squared**0.5])[0]
    most = f" Most of it comes from {parts.idxmax()}." if parts.max() > squared / 2 > 1e-12 else ""
    summary = f"Rows {a} and {b} are {squared**0.5:.2f} apart, closer than {share:.0%} of random pairs.{most}"
    return Breakdown(people, parts, summary)


@dataclass(frozen=True)
class Neighbours:
    """A person, followed by their nearest neighbours, under each metric. The first column is the distance."""

    plain: pd.DataFrame
    fair: pd.DataFrame
    summary: str


def neighbours(metric: Metric, person: Hashable, attribute: str, count: int) -> Neighbours:
    dataset = metric._dataset
    (place,) = require_positions(dataset, [person])
    own, blocks = metric.encode(dataset.frame.iloc[[place]]), []
    with task("Finding neighbours", len(dataset)) as advance:
        for start in range(0, len(dataset), BLOCK):
            apart = metric.encode(dataset.frame.iloc[start : start + BLOCK]) - own
            blocks.append([side.norm(dim=1).cpu().numpy() for side in (apart, apart @ metric._root)])
            advance(len(apart))

    groups = dataset.groups(attribute).cat.codes.to_numpy()
    people = dataset.frame[list(dict.fromkeys([attribute, *dataset.features]))]
    tables, others = [], []
    for lengths in np.concatenate(blocks, axis=1):
        order = np.argsort(lengths.round(9), kind="stable")
        order = order[order != place][:count]
        rows = people.iloc[[place, *order]]
        rows.insert(0, "Distance", lengths[[place, *order]], allow_duplicates=True)
        tables.append(rows)
        others.append(int((groups[order] != groups[place]).sum()))
    summary = (
        f"Of the {len(order)} people nearest to row {person}, {others[0]} differ in {attribute} under the plain "
        f"distance and {others[1]} under the fair one."
    )
    return Neighbours(tables[0], tables[1], summary)
