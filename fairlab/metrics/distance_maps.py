"""Distances between sampled people, and between whole groups."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from fairlab._utils import progress
from fairlab._utils.frames import name_some
from fairlab.data.dataset import Dataset
from fairlab.distances import WassersteinDistance
from fairlab.errors import InputError
from fairlab.metrics.likeness import draw_people, plain_and_fair
from fairlab.metrics.metric import Metric
from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Z95

MOST_GROUPS = 12
# The figures always rest on this many people, however few of them the maps show.
PEOPLE = 500
_GROUP_SAMPLE = 150
_DRAWS = 5


@dataclass(frozen=True, eq=False)
class Distances:
    """One metric's distances among the sampled people.

    `lengths` and `closeness` are square. The latter is the percentage of pairs that are farther apart, a scale that
    all metrics share and that no outlier can stretch. `excess` is how much farther apart people of different groups
    are than people of one, on average, as a share; it and its 95% `margin` are NaN with too few people.
    """

    lengths: Floats
    closeness: Floats
    within: Floats
    across: Floats
    excess: float
    margin: float


@dataclass(frozen=True, eq=False)
class SampleDistances:
    """`groups` has each sampled person's group, by row id. The maps show the people at the positions `shown`."""

    metric: Metric
    plain: Distances
    fair: Distances
    groups: pd.Series
    shown: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class GroupDistances:
    """What `group_distances` returns.

    Attributes
    ----------
    table : DataFrame
        A row for each two groups, `first` and `second`: the mean `distance` of five draws, and their range from
        `low` to `high`. A group's distance to itself is what sampling alone gives.
    note : str
        The size of the samples, and the groups that are left out.

    Examples
    --------
    >>> import fairlab
    >>> found = fairlab.group_distances(fairlab.fit_metric(*fairlab.load_example("german")), "age")
    >>> list(found.table.columns)
    ['first', 'second', 'distance', 'low', 'high']
    """

    table: pd.DataFrame
    note: str


def _members(dataset: Dataset, attribute: str) -> dict[str, NDArray[np.intp]]:
    groups = dataset.groups(attribute)
    members = groups.groupby(groups, observed=True).indices
    return {name: members[name] for name in groups.cat.categories if name in members}


def sample_distances(metric: Metric, attribute: str, size: int, order: str) -> SampleDistances:
    """Equally many people from each group where it has them, `size` of whom are ordered by "group" or "cluster"."""
    dataset = metric.dataset
    if len(dataset) < 2:
        raise InputError(f"There is {NOT_ENOUGH}: a distance needs two rows.")
    random = np.random.default_rng(dataset.spec.seed)
    drawn = [draw_people(dataset, PEOPLE, random, rows) for rows in _members(dataset, attribute).values()]
    turns = np.concatenate([np.arange(len(rows)) for rows in drawn])
    chosen = np.concatenate(drawn)[np.argsort(turns, kind="stable")[:PEOPLE]]
    groups = dataset.groups(attribute).iloc[chosen]
    codes, design = groups.cat.codes.to_numpy(), Design(clusters=dataset.design.take(chosen).clusters)
    plain, fair = (_distances(places, codes, design) for places in plain_and_fair(metric, dataset.frame.iloc[chosen]))

    shown = leaves_list(linkage(squareform(fair.lengths[:size, :size]), "ward", optimal_ordering=True))
    if order == "group":
        shown = shown[np.argsort(codes[shown], kind="stable")]
    return SampleDistances(metric, plain, fair, groups, shown)


def _distances(places: torch.Tensor, codes: NDArray[np.integer], design: Design) -> Distances:
    lengths = pdist(places.cpu().numpy())
    # Rounding error must not put equal distances in an order.
    closeness = squareform(100 * (1 - rankdata(lengths.round(9)) / len(lengths)))
    np.fill_diagonal(closeness, 100)
    square, across = squareform(lengths), codes[:, None] != codes
    within = ~across & ~np.eye(len(codes), dtype=bool)
    excess = margin = np.nan
    if len(codes) >= 2 * MIN_ROWS and square[across].any() and square[within].any():
        ratio = square[across].mean() / square[within].mean()
        # Pairs that share a person are not independent, so the error is added up by person.
        parts = [((square - square[kind].mean()) * kind).sum(axis=1) / square[kind].sum() for kind in (across, within)]
        excess, margin = ratio - 1, Z95 * ratio * design.variance(2 * (parts[0] - parts[1])) ** 0.5
    return Distances(square, closeness, square[np.triu(within)], square[np.triu(across)], float(excess), float(margin))


def group_distances(metric: Metric, attribute: str) -> GroupDistances:
    """The 2-Wasserstein distance between samples of each two groups, and between two samples of one group.

    Samples from one distribution are well apart in many dimensions, and more so the smaller they are. So all
    samples have one size, and the diagonal shows what sampling alone gives. People are drawn in proportion to their
    row's count and weight. The range of the draws is no confidence interval.

    Parameters
    ----------
    metric : Metric
        From `fit_metric`. The people are those of its table.
    attribute : str
        The column whose groups are compared. Only the twelve largest are, and none that is too small.

    Returns
    -------
    GroupDistances

    Examples
    --------
    >>> import fairlab
    >>> metric = fairlab.fit_metric(*fairlab.load_example("german"), "euclidean")
    >>> table = fairlab.group_distances(metric, "age").table
    >>> apart = table.groupby(table["first"] != table["second"])["distance"].mean()
    >>> bool(apart[True] > apart[False])
    True
    """
    dataset = metric.dataset
    members, people = _members(dataset, attribute), dataset.design.people(len(dataset))
    sizes = pd.Series({name: int(people[rows].sum()) for name, rows in members.items()})
    names = [name for name in members if name in sizes[sizes >= 2 * MIN_ROWS].nlargest(MOST_GROUPS)]
    if len(names) < 2:
        raise InputError(f"There is {NOT_ENOUGH}: {attribute!r} needs two groups of {2 * MIN_ROWS} people or more.")
    size = min(_GROUP_SAMPLE, int(sizes[names].min()) // 2)
    random = np.random.default_rng(dataset.spec.seed)
    halves = {}
    for name in names:
        drawn = np.concatenate([draw_people(dataset, 2 * size, random, members[name]) for _ in range(_DRAWS)])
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
        "range. The diagonal compares two samples of one group, so it shows what sampling alone gives."
    )
    if left_out := [name for name in members if name not in names]:
        note += f" Left out ({NOT_ENOUGH}, or beyond the {MOST_GROUPS} largest): {name_some(left_out, most=20)}."
    return GroupDistances(table, note)
