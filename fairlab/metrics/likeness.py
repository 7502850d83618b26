"""How near particular people are under a metric, in terms that do not depend on its scale."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from fairlab._utils.devices import Device
from fairlab._utils.progress import task
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.pairs.record import Pair, is_usable, require_positions
from fairlab.metrics.registry import fit_on
from fairlab.metrics.training import MetricSettings
from fairlab.stats.estimates import MIN_ROWS

STRANGERS = 2_000
BLOCK = 20_000
# Enough that a quick labeller does not reach the end of them while the next are chosen.
SUGGESTIONS = 40
MOST_COUNTERPARTS = 5


def draw_people(
    dataset: Dataset, most: int, random: np.random.Generator, among: ArrayLike | None = None
) -> NDArray[np.intp]:
    """The positions of up to `most` people, in random order, from the rows at the positions `among`.

    A row is drawn in proportion to its count and weight, and twice only if it holds more than one draw's share.
    """
    rows = random.permutation(np.arange(len(dataset)) if among is None else np.asarray(among))
    ends = dataset.design.mass(len(dataset))[rows].cumsum()
    size = min(most, int(dataset.design.people(len(dataset))[rows].sum()))
    points = (np.arange(size) + random.random()) * ends[-1] / size
    return random.permutation(rows[np.searchsorted(ends, points, side="right")])


def some_people(dataset: Dataset, most: int) -> pd.DataFrame:
    """The same `draw_people` every time, as rows."""
    return dataset.frame.iloc[draw_people(dataset, most, np.random.default_rng(dataset.spec.seed))]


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
    people = metric.coordinates(some_people(metric.dataset, STRANGERS))
    usual = (people - people.roll(1, dims=0)).norm(dim=1).sort().values.cpu().numpy()
    return np.where(np.isnan(lengths), np.nan, 1 - np.searchsorted(usual, lengths, side="right") / len(usual))


def pair_lengths(metric: Metric, pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """Each pair's distance; NaN where its rows are not in use."""
    usable = is_usable(metric.dataset, pairs)
    lengths = np.full(len(pairs), np.nan)
    lengths[usable] = metric.lengths([pair for pair, ok in zip(pairs, usable, strict=True) if ok])
    return lengths


def pairs_to_label(
    dataset: Dataset,
    known: Pairs,
    skipped: Iterable[tuple[Hashable, Hashable]],
    device: Device,
    metric: Metric | Exception,
) -> list[tuple[Hashable, Hashable]]:
    """Suggestions from `metric`, or from protected Euclidean while that one still lacks pairs."""
    guide = metric if isinstance(metric, Metric) else fit_on(dataset, MetricSettings(), known, device)
    return guide.suggest_pairs(SUGGESTIONS, known=known, skipped=skipped)


@dataclass(frozen=True)
class Breakdown:
    """Two people, each column's part of their squared distance, and the share of random pairs that are farther."""

    people: pd.DataFrame
    parts: pd.Series
    distance: float
    closer_than: float


def break_down(metric: Metric, a: Hashable, b: Hashable) -> Breakdown:
    dataset = metric.dataset
    people = dataset.frame.iloc[require_positions(dataset, [a, b])][dataset.features]
    parts = metric.contributions(a, b)
    distance = max(parts.sum(), 0.0) ** 0.5
    return Breakdown(people, parts[parts.abs() > 1e-9], distance, closer_than(metric, [distance])[0])


@dataclass(frozen=True)
class Neighbours:
    """A `person`, as a table of one row, and the distances of those nearest to them, by row id.

    `outsiders` counts those from other groups, among the plain and among the fair. For a metric that moves people,
    `counterparts` has a row for each of the largest other groups.
    """

    person: pd.DataFrame
    plain: pd.Series
    fair: pd.Series
    outsiders: tuple[int, int]
    counterparts: dict[str, pd.DataFrame]


def neighbours(metric: Metric, person: Hashable, attribute: str, count: int) -> Neighbours:
    dataset = metric.dataset
    (place,) = require_positions(dataset, [person])
    row, groups = dataset.frame.iloc[[place]], dataset.groups(attribute)
    own = plain_and_fair(metric, row)

    def apart(rows: pd.DataFrame) -> torch.Tensor:
        return torch.stack([(a - b).norm(dim=1) for a, b in zip(plain_and_fair(metric, rows), own, strict=True)], 1)

    lengths = pd.DataFrame(in_blocks(dataset, "Finding neighbours", apart).round(9), dataset.frame.index)
    plain, fair = (lengths[side].drop(row.index).nsmallest(count) for side in lengths)
    outside = groups != groups.iloc[place]
    counterparts = {}
    if not metric.is_linear and attribute in dataset.spec.protected:
        sizes = groups[outside].value_counts()
        for group in sizes.index[sizes >= MIN_ROWS][:MOST_COUNTERPARTS]:
            with suppress(InputError):  # a group that the metric has not learned
                counterparts[group] = metric.counterparts(row, group={attribute: group})
    outsiders = int(outside.loc[plain.index].sum()), int(outside.loc[fair.index].sum())
    return Neighbours(row, plain, fair, outsiders, counterparts)
