"""How near particular people are under a metric, in terms that do not depend on its scale."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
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
BLOCK = 20_000


def in_blocks(dataset: Dataset, label: str, measure: Callable[[pd.DataFrame], torch.Tensor]) -> NDArray[np.float64]:
    """`measure` of every row, taken a block at a time, since the encoded table may not fit in memory."""
    blocks = []
    with task(label, len(dataset)) as advance:
        for start in range(0, len(dataset), BLOCK):
            blocks.append(measure(dataset.frame.iloc[start : start + BLOCK]).cpu().numpy())
            advance(len(blocks[-1]))
    return np.concatenate(blocks)


def plain_and_fair(metric: Metric, rows: pd.DataFrame) -> list[torch.Tensor]:
    """The rows' coordinates with every column counted, on the metric's scaling, and under the metric."""
    return [metric.encoding.transform(rows, metric.device), metric.coordinates(rows)]


def closer_than(metric: Metric, lengths: ArrayLike) -> NDArray[np.float64]:
    """The share of random pairs that are farther apart than each length."""
    dataset = metric.dataset
    people = metric.coordinates(dataset.frame.iloc[sample_positions(len(dataset), STRANGERS, dataset.spec.seed)])
    usual = (people - people.roll(1, dims=0)).norm(dim=1).sort().values.cpu().numpy()
    return np.where(np.isnan(lengths), np.nan, 1 - np.searchsorted(usual, lengths, side="right") / len(usual))


def pair_lengths(metric: Metric, pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """Each pair's distance; NaN where its rows are not in use."""
    usable = is_usable(metric.dataset, pairs)
    lengths = np.full(len(pairs), np.nan)
    lengths[usable] = metric.lengths([pair for pair, ok in zip(pairs, usable, strict=True) if ok])
    return lengths


def pairs_to_label(
    dataset: Dataset, settings: MetricSettings, known: Pairs, device: Device, count: int = 100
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
    dataset = metric.dataset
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
    dataset = metric.dataset
    (place,) = require_positions(dataset, [person])
    own = plain_and_fair(metric, dataset.frame.iloc[[place]])

    def apart(rows: pd.DataFrame) -> torch.Tensor:
        return torch.stack([(a - b).norm(dim=1) for a, b in zip(plain_and_fair(metric, rows), own, strict=True)], 1)

    groups = dataset.groups(attribute).cat.codes.to_numpy()
    people = dataset.frame[list(dict.fromkeys([attribute, *dataset.features]))]
    tables, others = [], []
    for lengths in in_blocks(dataset, "Finding neighbours", apart).T:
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
