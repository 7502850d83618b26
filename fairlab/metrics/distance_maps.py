"""Distances between sampled people, and between whole groups."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import torch
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform

from fairlab import progress
from fairlab.data.dataset import Dataset
from fairlab.distances import WassersteinDistance
from fairlab.errors import InputError
from fairlab.metrics.likeness import plain_and_fair
from fairlab.metrics.metric import Metric
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

MOST_GROUPS = 12
_GROUP_SAMPLE = 150
_DRAWS = 5


@dataclass(frozen=True, eq=False)
class SampleDistances:
    """All distances within a sample, plain and fair. Rows, columns and `groups` are in the same order."""

    plain: pd.DataFrame
    fair: pd.DataFrame
    groups: pd.Series
    summary: str


@dataclass(frozen=True, eq=False)
class GroupDistances:
    """Wasserstein distances between groups: `table` has first, second, distance, low and high."""

    table: pd.DataFrame
    note: str


def _members(dataset: Dataset, attribute: str) -> dict[str, np.ndarray]:
    groups = dataset.groups(attribute)
    members = groups.groupby(groups, observed=True).indices
    return {name: members[name] for name in groups.cat.categories if name in members}


def sample_distances(metric: Metric, attribute: str, size: int, order: str) -> SampleDistances:
    """Up to `size` people, equally many from each group where it has them, ordered by "group" or "cluster"."""
    dataset = metric.dataset
    if len(dataset) < 2:
        raise InputError(f"There is {NOT_ENOUGH}: a distance needs two rows.")
    random = np.random.default_rng(dataset.spec.seed)
    members = list(_members(dataset, attribute).values())
    turns = np.concatenate([random.permutation(len(rows)) for rows in members])
    chosen = np.concatenate(members)[np.argsort(turns, kind="stable")[:size]]
    rows, groups = dataset.frame.iloc[chosen], dataset.groups(attribute).iloc[chosen]
    plain, fair = (pdist(places.cpu().numpy()) for places in plain_and_fair(metric, rows))
    ranks = leaves_list(linkage(fair, "average", optimal_ordering=True))
    if order == "group":
        ranks = ranks[np.argsort(groups.cat.codes.to_numpy()[ranks], kind="stable")]
    maps = [pd.DataFrame(squareform(side), rows.index, rows.index).iloc[ranks, ranks] for side in (plain, fair)]
    return SampleDistances(maps[0], maps[1], groups.iloc[ranks], _contrast(squareform(plain), squareform(fair), groups))


def _contrast(plain: np.ndarray, fair: np.ndarray, groups: pd.Series) -> str:
    codes = groups.cat.codes.to_numpy()
    across = codes[:, None] != codes
    within = ~across & ~np.eye(len(codes), dtype=bool)
    if len(codes) < 2 * MIN_ROWS or not across.any() or not within.any():
        return f"This sample of {len(codes):,} people is {NOT_ENOUGH} to compare groups of {groups.name}."
    return (
        f"In this sample of {len(codes):,}, people who differ in {groups.name} are on average "
        f"{plain[across].mean():.2f} apart by plain distance, against {plain[within].mean():.2f} for people who do "
        f"not; by the fair distance they are {fair[across].mean():.2f} against {fair[within].mean():.2f}."
    )


def group_distances(metric: Metric, attribute: str) -> GroupDistances:
    """The 2-Wasserstein distance between samples of each two groups, and between two samples of one group.

    Samples from one distribution are well apart in many dimensions, and more so the smaller they are. So all
    samples have one size, and the diagonal shows what sampling alone gives.
    """
    dataset = metric.dataset
    members = _members(dataset, attribute)
    by_size = sorted(members, key=lambda name: -len(members[name]))[:MOST_GROUPS]
    names = [name for name in members if name in by_size and len(members[name]) >= 2 * MIN_ROWS]
    if len(names) < 2:
        raise InputError(f"There is {NOT_ENOUGH}: {attribute!r} needs two groups of {2 * MIN_ROWS} rows or more.")
    size = min(_GROUP_SAMPLE, *(len(members[name]) // 2 for name in names))
    random = np.random.default_rng(dataset.spec.seed)
    halves = {}
    for name in names:
        drawn = np.concatenate([random.choice(members[name], 2 * size, replace=False) for _ in range(_DRAWS)])
        halves[name] = metric.coordinates(dataset.frame.iloc[drawn]).unflatten(0, (_DRAWS, 2, size))
    some = halves[names[0]]
    transport = WassersteinDistance().fit(torch.eye(some.shape[-1], dtype=some.dtype, device=some.device))
    couples = list(combinations_with_replacement(names, 2))
    lines = {}
    with progress.task("Comparing groups", len(couples)) as advance:
        for first, second in couples:
            draws = transport(halves[first][:, 0], halves[second][:, 1]).sqrt()
            lines[first, second] = lines[second, first] = [float(v) for v in (draws.mean(), draws.min(), draws.max())]
            advance()
    table = pd.DataFrame(
        [(first, second, *lines[first, second]) for first in names for second in names],
        columns=["first", "second", "distance", "low", "high"],
    )
    note = (
        f"The Wasserstein distance between samples of {size} people a group: the mean of {_DRAWS} draws, with their "
        "range on hover. The diagonal compares two samples of one group, so it shows what sampling alone gives."
    )
    if left_out := [name for name in members if name not in names]:
        note += f" Not shown ({NOT_ENOUGH}, or beyond the {MOST_GROUPS} largest): {', '.join(left_out[:20])}."
    return GroupDistances(table, note)
