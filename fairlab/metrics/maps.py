"""What the pictures of a metric show: a person's neighbours, distances among people and groups, and the projection."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations_with_replacement, compress

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from fairlab._utils.progress import task
from fairlab._utils.resources import Device
from fairlab._utils.text import name_some
from fairlab.data.dataset import Dataset
from fairlab.distances import WassersteinDistance
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric, fit_on
from fairlab.metrics.pairs import Pair, Pairs, is_usable, require_positions
from fairlab.metrics.registry import MetricSettings
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Z95, Design, Floats, Positions

BLOCK, BLOCK_CELLS = 20_000, 4_000_000
STRANGERS, MOST_COUNTERPARTS, MOST_GROUPS, GROUP_SAMPLE, DRAWS = 2_000, 5, 12, 150, 5
# Enough that a quick labeller does not reach the end of them while the next are chosen.
SUGGESTIONS = 40
# The figures always rest on this many people, however few of them the maps show.
PEOPLE = 500
# A direction is discounted when a step along it counts for at most half of what a typical one does.
SHRUNK = 0.5**2


def draw_people(dataset: Dataset, most: int, random: np.random.Generator, among: Positions | None = None) -> Positions:
    """The positions of up to `most` people, in random order, from the rows at the positions `among`.

    A row is drawn in proportion to its count and weight, and twice only if it holds more than one draw's share.
    """
    rows = random.permutation(np.arange(len(dataset)) if among is None else among)
    ends = dataset.design.mass(len(dataset))[rows].cumsum()
    size = min(most, int(dataset.design.people(len(dataset))[rows].sum()))
    points = (np.arange(size) + random.random()) * ends[-1] / size
    return random.permutation(rows[np.searchsorted(ends, points, side="right")])


def some_people(dataset: Dataset, most: int) -> pd.DataFrame:
    """The same `draw_people` every time, as rows."""
    return dataset.frame.iloc[draw_people(dataset, most, np.random.default_rng(dataset.spec.seed))]


def _block_size(metric: Metric) -> int:
    return int(np.clip(BLOCK_CELLS // len(metric.encoding.names), 1_000, BLOCK))


def _in_blocks(metric: Metric, label: str, measure: Callable[[pd.DataFrame], torch.Tensor]) -> pd.DataFrame:
    """`measure` of every row, by row id, a block at a time, since the encoded table may not fit in memory."""
    frame, size, blocks = metric.dataset.frame, _block_size(metric), []
    with task(label, len(frame)) as advance:
        for start in range(0, len(frame), size):
            blocks.append(measure(frame.iloc[start : start + size]).cpu().numpy())
            advance(len(blocks[-1]))
    return pd.DataFrame(np.concatenate(blocks), frame.index)


def closer_than(metric: Metric, lengths: ArrayLike) -> Floats:
    """The share of random pairs that are farther apart than each length."""
    people = metric.coordinates(some_people(metric.dataset, STRANGERS))
    usual = (people - people.roll(1, dims=0)).norm(dim=1).sort().values.cpu().numpy()
    return np.where(np.isnan(lengths), np.nan, 1 - np.searchsorted(usual, lengths, side="right") / len(usual))


def pair_lengths(metric: Metric, pairs: Sequence[Pair]) -> Floats:
    """Each pair's distance; NaN where its rows are not in use."""
    usable, lengths = is_usable(metric.dataset, pairs), np.full(len(pairs), np.nan)
    lengths[usable] = metric.lengths(list(compress(pairs, usable)))
    return lengths


def pairs_to_label(
    dataset: Dataset, known: Pairs, skipped: Iterable[Sequence[Hashable]], device: Device, metric: Metric | Exception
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
    people = metric.dataset.frame.iloc[require_positions(metric.dataset, [a, b])][metric.encoding.columns]
    parts = metric.contributions(a, b)
    distance, shown = max(parts.sum(), 0.0) ** 0.5, parts.abs() > 1e-12 * metric.form.largest**2
    return Breakdown(people, parts[shown], distance, closer_than(metric, [distance])[0])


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
    row, groups = dataset.frame.iloc[require_positions(dataset, [person])], dataset.groups(attribute)
    own = {place: place(row) for place in (metric.plain, metric.coordinates)}

    def apart(rows: pd.DataFrame) -> torch.Tensor:
        return torch.stack([(place(rows) - origin).norm(dim=1) for place, origin in own.items()], dim=1)

    lengths = _in_blocks(metric, "Finding neighbours", apart)
    # Rounding error must not put equal distances in an order.
    lengths = (lengths / lengths.max().replace(0, 1)).round(10) * lengths.max()
    plain, fair = (lengths[side].drop(row.index).nsmallest(count) for side in lengths)
    outside, counterparts = groups != groups.loc[row.index].item(), {}
    if not metric.is_linear and attribute in dataset.spec.protected:
        sizes = groups[outside].value_counts()
        for group in sizes.index[sizes >= MIN_ROWS][:MOST_COUNTERPARTS]:
            with suppress(InputError):  # a group that the metric has not learned
                counterparts[group] = metric.counterparts(row, group={attribute: group})
    outsiders = int(outside.loc[plain.index].sum()), int(outside.loc[fair.index].sum())
    return Neighbours(row, plain, fair, outsiders, counterparts)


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
    shown: Positions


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


def _members(dataset: Dataset, attribute: str) -> dict[str, Positions]:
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
    rows = dataset.frame.iloc[chosen]
    plain = _distances(metric.plain(rows), codes, design)
    fair = _distances(metric.coordinates(rows), codes, design)
    shown = leaves_list(linkage(squareform(fair.lengths[:size, :size]), "ward", optimal_ordering=True))
    if order == "group":
        shown = shown[np.argsort(codes[shown], kind="stable")]
    return SampleDistances(metric, plain, fair, groups, shown)


def _distances(places: torch.Tensor, codes: np.ndarray, design: Design) -> Distances:
    lengths = pdist(places.cpu().numpy())
    # Rounding error must not put equal distances in an order.
    closeness = squareform(100 * (1 - rankdata((lengths / (lengths.max() or 1)).round(10)) / len(lengths)))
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
    size = min(GROUP_SAMPLE, int(sizes[names].min()) // 2)
    random = np.random.default_rng(dataset.spec.seed)
    halves, lines = {}, {}
    for name in names:
        drawn = np.concatenate([draw_people(dataset, 2 * size, random, members[name]) for _ in range(DRAWS)])
        halves[name] = metric.coordinates(dataset.frame.iloc[drawn]).unflatten(0, (DRAWS, 2, size))
    transport = WassersteinDistance().fit(torch.eye(len(metric.coordinate_names)))
    with task("Comparing groups", len(names) * (len(names) + 1) / 2) as advance:
        for first, second in combinations_with_replacement(names, 2):
            draws = transport(halves[first][:, 0], halves[second][:, 1]).sqrt().cpu().numpy()
            lines[first, second] = lines[second, first] = draws.mean(), draws.min(), draws.max()
            advance()
    cells = [(first, second, *lines[first, second]) for first in names for second in names]
    note = (
        f"The Wasserstein distance between samples of {size} people a group: the mean of {DRAWS} draws, with their "
        "range. The diagonal compares two samples of one group, so it shows what sampling alone gives."
    )
    if left_out := [name for name in members if name not in names]:
        note += f" Left out ({NOT_ENOUGH}, or beyond the {MOST_GROUPS} largest): {name_some(left_out, most=20)}."
    return GroupDistances(pd.DataFrame(cells, columns=["first", "second", "distance", "low", "high"]), note)


@dataclass(frozen=True, eq=False)
class Projection:
    """What `project` returns.

    Attributes
    ----------
    places : DataFrame
        Columns x and y, by row id: the two directions in which people vary most within what is set aside.
    axes : dict of str
        For "x" and "y", the columns that make up most of it. An axis along which nobody varies is absent.
    weights : Series
        Each column's share of the variance that is set aside, largest first. Those under 0.5% are left out.
    summary : str
        How much of the table's variance is set aside.
    kept : Series
        By row id, the place along the direction in which people vary most outside what is set aside. Its name gives
        the columns that make up most of it, and is empty if nobody varies there.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.project(fairlab.fit_metric(*fairlab.load_example("german"))).axes
    {'x': 'age'}
    """

    places: pd.DataFrame
    axes: dict[str, str]
    weights: pd.Series
    summary: str
    kept: pd.Series


def project(metric: Metric) -> Projection:
    """Place every row of a metric's table within what the metric sets aside.

    That is its sensitive subspace: the directions that count for at most half of a typical one. A metric that moves
    people sets aside their moves too. For one that discounts nothing, the protected columns are shown.

    Parameters
    ----------
    metric : Metric
        From `fit_metric`.

    Returns
    -------
    Projection

    Examples
    --------
    >>> import fairlab
    >>> metric = fairlab.fit_metric(*fairlab.load_example("german"), "subspace", stand_ins="amount")
    >>> fairlab.project(metric).weights.round(2).sort_index().to_dict()
    {'age': 0.5, 'amount': 0.5}
    """
    basis, what = _discounted(metric)

    def parted(rows: pd.DataFrame) -> tuple[torch.Tensor, torch.Tensor]:
        """The encoded rows as the sum of what is set aside and what is kept."""
        plain, moved = metric.plain(rows), metric.encode(rows)
        aside = plain - moved + moved @ basis @ basis.T
        return aside, plain - aside

    aside, rest = parted(some_people(metric.dataset, _block_size(metric)))
    centre, main, kept = aside.mean(dim=0), _main_axes(aside), _main_axes(rest)[:, 0]

    def place(rows: pd.DataFrame) -> torch.Tensor:
        aside, rest = parted(rows)
        return torch.column_stack([(aside - centre) @ main, rest @ kept])

    def made_of(direction: torch.Tensor) -> str:
        return metric.dataset.words.columns(_shares(metric, direction.square(), 0.1).index[:2]) or "many columns"

    places = _in_blocks(metric, "Projecting people", place).set_axis(["x", "y", "kept"], axis="columns")
    axes = {axis: made_of(direction) for axis, direction in zip("xy", main.T, strict=True) if direction.any()}
    variances = aside.var(dim=0, correction=0)
    total = (aside + rest).var(dim=0, correction=0).sum().clamp_min(1e-300)
    summary = f"{what} {variances.sum() / total:.0%} of the variance of the {len(metric.encoding.columns)} columns."
    along_kept = places.pop("kept").rename(made_of(kept) if kept.any() else "")
    return Projection(places, axes, _shares(metric, variances, 0.005), summary, along_kept)


def _discounted(metric: Metric) -> tuple[torch.Tensor, str]:
    """An orthonormal basis of the subspace, and the words that introduce its share of the variance."""
    weights, directions = metric.form.spectrum
    shrunk = weights <= SHRUNK * metric.form.typical_weight
    if not metric.is_linear:
        return directions[:, shrunk], "The protected columns and the moves that it makes amount to"
    if shrunk.any():
        partly = weights[shrunk].any()
        return directions[:, shrunk], "The directions that it shrinks most hold" if partly else "It sets aside"
    if weights[0] < 0.999 * weights[-1]:
        return directions[:, :2], "It sets nothing aside. The two directions that it weighs least hold"
    protected = metric.encoding.coordinates(metric.dataset.spec.protected)
    axes = torch.eye(len(weights), dtype=weights.dtype, device=weights.device)[:, protected]
    return axes, "It sets nothing aside. The protected columns, which it counts in full, hold"


def _main_axes(rows: torch.Tensor) -> torch.Tensor:
    """The two principal directions, as columns; zero where nothing varies."""
    variances, directions = torch.linalg.eigh(torch.atleast_2d(rows.T.cov(correction=0)))
    varying = directions[:, variances > 1e-9 * max(float(variances[-1]), 1e-9)].flip(1)[:, :2]
    # The sign of an eigenvector is arbitrary: fix it, so that the picture does not flip between fits.
    varying = varying * varying.gather(0, varying.abs().argmax(dim=0, keepdim=True)).sign()
    return torch.nn.functional.pad(varying, (0, 2 - varying.shape[1]))


def _shares(metric: Metric, amounts: torch.Tensor, least: float) -> pd.Series:
    shares = metric.by_column(amounts / amounts.sum().clamp_min(1e-300))
    return shares[shares >= least].sort_values(ascending=False, kind="stable", key=lambda share: share.round(9))
