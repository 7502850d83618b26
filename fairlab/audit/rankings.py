"""Rankings: who gets the top places and the exposure within pools, and how far two rankings of a pool lie apart."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from fairlab._utils.frames import as_floats, kind_of, require_column
from fairlab._utils.progress import task
from fairlab._utils.resources import Device, enforce
from fairlab.audit.facts import CHANCE, RANKING, Finding
from fairlab.audit.measures import DEFAULTS, EXPOSURE, TOP_PLACES, Strata
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.labels import CROSS
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.stats.estimates import LEVEL, Estimate, Floats, Positions

if TYPE_CHECKING:
    from fairlab.metrics.metric import Metric

# Each pool's ranking is also compared with this many random orders, to give the distance a scale.
_SHUFFLES = 10


def rank_shares(table: pd.DataFrame, spec: Spec, *, crossed: bool = False) -> pd.DataFrame:
    """Each group's share of the top places and of the exposure, against what the pools' make-up gives by chance.

    By chance, everyone in a pool would get that pool's mean. So a group that meets larger or harder pools is not
    counted as behind. Exposure is 1 / log₂(1 + rank), and people who tie share the exposure of their places.

    Parameters
    ----------
    table : DataFrame
        One row for each candidate in each pool.
    spec : Spec
        The top places are the favourable outcomes, such as ``cutoff=3, favourable_side="below"`` for a rank, and for
        an amount without a cut-off the first place in each pool. Without a `pool`, the table is one pool.
    crossed : bool
        Also give the crossings of the protected attributes.

    Returns
    -------
    DataFrame
        For each `attribute`, `group` and `measure` ("top places", and "exposure" if the outcome is a number): its
        `rows`; its `mean` a person and the `chance_mean`; its `share` of the whole and the `chance_share`; and the
        `gap` by which the share falls short, with its 95% interval `low` to `high` and an uncorrected `p_value`.

    Examples
    --------
    Women are a quarter of the candidates for each of 30 posts, and always come last:

    >>> import fairlab, pandas as pd
    >>> table = pd.DataFrame({"post": sorted([*range(30)] * 4), "sex": [*"MMMF"] * 30, "rank": [1, 2, 3, 4] * 30})
    >>> spec = fairlab.Spec("rank", protected=["sex"], pool="post", cutoff=2, favourable_side="below")
    >>> fairlab.rank_shares(table, spec).query("group == 'F'")[["measure", "share", "chance_share"]].round(2)
          measure  share  chance_share
    0  top places   0.00          0.25
    2    exposure   0.17          0.25
    """
    dataset = prepare(table, spec)
    warn_all(caution for caution in dataset.rate_cautions if caution.spoils)
    return shares_of(dataset, crossed)


def shares_of(dataset: Dataset, crossed: bool) -> pd.DataFrame:
    """`rank_shares` of a prepared dataset."""
    spec, pools = dataset.spec, Strata(dataset, DEFAULTS).pooled_codes
    measures = {TOP_PLACES: dataset.favourable.to_numpy(dtype=float)} if dataset.has_favourable else {}
    if spec.amount or spec.cutoff is not None:
        order, people = _order(dataset, spec.outcome), dataset.design.people(len(dataset))
        measures.setdefault(TOP_PLACES, place_values(order, pools, people, top=1))
        measures[EXPOSURE] = place_values(order, pools, people)
    splits = groupings(dataset, crossed)
    shares = pd.concat(_against_chance(dataset, split, pools, *named) for split in splits for named in measures.items())
    return shares[shares["rows"] > 0].reset_index(drop=True)


def place_values(order: Floats, pools: Positions, people: Floats, top: int | None = None) -> Floats:
    """Each row's exposure, or whether it is among the `top`. A low `order` ranks first, and ties share their places."""
    ties = pd.Series(people).groupby([pools, order], dropna=False)
    sizes = ties.sum()
    last, sizes = sizes.groupby(level=0).cumsum().to_numpy(dtype=int), sizes.to_numpy(dtype=int)
    places = np.arange(1, last.max() + 1)
    reached = np.append(0, np.cumsum(1 / np.log2(1 + places) if top is None else places <= top))
    return ((reached[last] - reached[last - sizes]) / sizes)[ties.ngroup()]


def _order(dataset: Dataset, column: str) -> Floats:
    """A column of ranks or scores, turned so that the lowest comes first."""
    values = dataset.frame[column]
    if kind_of(values) != "number":
        raise InputError(f"{column!r} must hold ranks or scores, as numbers.")
    return as_floats(values) * (1 if dataset.spec.favourable_side == "below" else -1)


def _against_chance(dataset: Dataset, split: Grouping, pools: Positions, name: str, values: Floats) -> pd.DataFrame:
    """A group's shortfall is the sum, over its people, of their pool's mean less their own value.

    Its variance is the larger of two: that between clusters, which are the pools unless the Spec names others, and
    the exact one if places were dealt at random within each pool. The first alone is too small for a group that
    happens never to reach the top.
    """
    design, count = dataset.design, len(split.groups)
    people, mass = design.people(len(values)), design.mass(len(values))
    sizes = np.bincount(pools, people)
    chance = (np.bincount(pools, people * values) / sizes)[pools]
    short, total = chance - values, mass @ values or np.nan
    spread = np.bincount(pools, people * short**2) / np.maximum(sizes - 1, 1)
    own, expected, weight = (np.bincount(split.codes, mass * part, count) for part in (values, chance, 1))
    variance, df = np.full(count, np.nan), np.full(count, np.inf)
    for code, rows in pd.Series(split.codes).groupby(split.codes).indices.items():
        sums, squares = (np.bincount(pools[rows], part[rows], len(sizes)) for part in (mass, mass**2 / people))
        variance[code] = spread @ (squares - sums**2 / sizes)
        clusters = pd.factorize((pools if design.clusters is None else design.clusters)[rows])[0]
        if clusters.any():
            totals, weights = (np.bincount(clusters, part[rows]) for part in (mass * short, mass))
            between = np.square(totals - weights * totals.sum() / weights.sum()).sum() * len(totals) / (len(totals) - 1)
            variance[code], df[code] = max(variance[code], between), len(totals) - 1
    # A group that never meets another, or only in pools where all fare alike, has nothing to be compared with.
    gap = Estimate.normal((expected - own) / total, variance.clip(min=0) ** 0.5 / total, split.sizes, df)
    gap = gap.where(gap.error > 1e-9).reportable()
    with np.errstate(invalid="ignore"):
        means = {"mean": own / weight, "chance_mean": expected / weight}
    shares = {"share": own / total, "chance_share": expected / total}
    names = {"attribute": split.attribute, "group": split.groups, "measure": name}
    figures = means | shares | gap.columns("gap", "") | {"p_value": gap.p_value}
    return pd.DataFrame({**names, "rows": split.sizes, "unknown": split.unknown, **figures})


def ranking_findings(shares: pd.DataFrame, dataset: Dataset) -> list[Finding]:
    """The groups whose share falls short by more than chance. A crossing counts only if none of its groups does."""
    tests, found = shares["p_value"].count(), list[Finding]()
    for line in shares[(shares["gap"] > 0) & (shares["p_value"] * tests < LEVEL)].itertuples():
        parts = set(zip(line.attribute.split(CROSS), line.group.split(CROSS), strict=False))
        if len(parts) > 1 and any((one.attribute, one.group) in parts for one in found):
            continue
        one = Finding(RANKING, line.attribute, line.group, CHANCE, line.gap, line.low, line.high, line.p_value * tests)
        rows = {"rows": line.rows, "reference_rows": dataset.people - line.rows}
        about = {"measure": line.measure, "unknown": line.unknown, "within": (dataset.spec.pool,)}
        found.append(replace(one, value=line.share, reference_value=line.chance_share, **rows, **about))
    return found


def ranking_distances(
    table: pd.DataFrame, spec: Spec, other: str, metric: "Metric | str | None" = None, *, device: Device = None
) -> pd.DataFrame:
    """How differently two rankings of each pool spread their attention, once alike people count as the same.

    Each ranking gives every candidate a share of the exposure, 1 / log₂(1 + rank). The distance is the 2-Wasserstein
    distance between the two: the root of the least mean squared distance, under the metric, over which exposure must
    be moved to turn one into the other. It is 0 if the rankings only exchange people whom the metric cannot tell apart.

    Parameters
    ----------
    table : DataFrame
        One row for each candidate in each pool.
    spec : Spec
        Its outcome is one ranking: ranks or scores, with their `favourable_side`. Without a `pool`, the table is one.
    other : str
        The column of the other ranking, with the same favourable side. Whoever lacks a value there comes last.
    metric, device
        As for `compare_cases`.

    Returns
    -------
    DataFrame
        For each `pool`: its `rows`, the `distance`, and for scale the mean distance of the outcome's ranking from
        ten random orders, `by_chance`.

    Examples
    --------
    The two candidates with 9 years change places, which costs nothing:

    >>> import fairlab, pandas as pd
    >>> table = pd.DataFrame({"sex": [*"MFF"], "years": [9, 9, 2], "old": [1, 2, 3], "new": [2, 1, 3]})
    >>> spec = fairlab.Spec("old", protected=["sex"], features=["years"], amount=True, favourable_side="below")
    >>> fairlab.ranking_distances(table, spec, "new")["distance"].round(6).tolist()
    [0.0]
    """
    # Both are slow to import, and a first finding needs neither.
    import ot

    from fairlab.metrics.metric import as_metric

    dataset = prepare(table, spec.without(other) if isinstance(spec, Spec) else spec)
    pools, people = Strata(dataset, DEFAULTS).pooled_codes, dataset.design.people(len(dataset))
    columns = (spec.outcome, require_column(dataset.frame, other))
    first, second = (place_values(_order(dataset, name), pools, people) for name in columns)
    places = as_metric(dataset, metric, device).coordinates(dataset.frame).cpu().numpy()
    members, random, lines = pd.Series(pools).groupby(pools).indices, np.random.default_rng(spec.seed), []
    with task("Comparing rankings", len(members)) as advance:
        for rows in members.values():
            size = 32 * len(rows) ** 2 / 1e6
            enforce("matrix_mb", size, f"A pool of {len(rows):,} takes {size:,.0f} MB", "Compare its top places only")
            costs = cdist(places[rows], places[rows], "sqeuclidean")
            unit = costs.max() or 1.0  # The solver's tolerances are absolute.
            orders = [second[rows], *(random.permutation(first[rows]) for _ in range(_SHUFFLES))]
            own, *others = (part * people[rows] / (part @ people[rows]) for part in (first[rows], *orders))
            apart = np.sqrt([unit * ot.emd2(own, shares, costs / unit, numItermax=2**62) for shares in others])
            name = None if spec.pool is None else dataset.frame[spec.pool].iloc[rows[0]]
            lines.append((name, int(people[rows].sum()), apart[0], apart[1:].mean()))
            advance()
    return pd.DataFrame(lines, columns=["pool", "rows", "distance", "by_chance"])
