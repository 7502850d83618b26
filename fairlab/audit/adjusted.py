"""The adjusted gap: the one estimate behind the headline, the waterfall, the subgroups and the choice of metric.

For a group and its reference, let g mark the group, p(x) = P(g = 1 | x), and h(x) be the outcome that the reference
gets at x. Each row's p and h come from models that were fitted to other rows. With v = g − p,

    θ = Σ v (y − h) / Σ v g,    Var θ = Σ (v e)² / (Σ v g)²,    e = y − h − θ g,

and the gap is −θ. This is double machine learning for the partially linear model (Chernozhukov and others 2018), whose
bias is the product of the two models' errors. Where the gap varies, θ is its mean under the overlap weights p (1 − p).
The denominator is Σ v g and not Σ v², which noise in p would swell. Strata are taken out of v and e exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.special import expit
from threadpoolctl import ThreadpoolController

from fairlab._utils.frames import as_floats, as_vectors, kind_of
from fairlab._utils.progress import checkpoint
from fairlab._utils.text import listing
from fairlab.audit.facts import TOGETHER, Part, Strength
from fairlab.audit.measures import AuditSettings, Strata
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping
from fairlab.data.labels import CROSS
from fairlab.errors import InputError
from fairlab.stats import additive
from fairlab.stats.additive import LEVELS, LINE, Block, Centring, Regression, Terms, indicators
from fairlab.stats.estimates import MIN_ROWS, Design, Estimate, Floats, Positions, cramers_v, cross_counts
from fairlab.stats.prediction import Trees, assign_folds, cross_fit

if TYPE_CHECKING:
    from fairlab.metrics.metric import Metric

_REFERENCE_FACTOR = 5
# A direction counts as discounted if the metric gives it under this share of its typical weight, and if so much of its
# length lies in the grounds and not in the protected columns.
_DISCOUNTED, _IN_GROUNDS = 0.05, 0.3
_COMPONENTS = 32
# An amount is extreme beyond Tukey's far fence on a log scale, if that is several medians and few lie beyond it.
_FENCE, _LEAST_EXTREME, _MOST_EXTREME = 3.0, 5.0, 0.01
_FEW_ROWS, _MANY_ROWS, _MOST_TRAINING_ROWS, _ROWS_FOR_A_LINK = 600, 10_000, 15_000, 5_000
# More of the reference group than so many for each member teach little about what tells the two apart.
_OTHERS_A_MEMBER, _LEAST_OTHERS = 4, 5_000
# In smaller strata the mean holds so much of each row's own value that only a linear model may see it.
_LARGE_STRATUM = 50
# Levels of fewer people than this are small. A category goes with the group from this Cramér's V on.
_SMALL_LEVEL, _ASSOCIATED = 5, 0.3
# A smaller group's outcome is predicted from so many more people than it has that its p needs no trees.
_SHARE_FOR_TREES = 0.05
# A member is unmatched with about thirty fellows for each alike person in the reference group.
_UNMATCHED = 0.97
# Up to so many of the rarer outcome on one side, its residuals alone are not trusted with the variance.
_FEW_OUTCOMES = 10
# Σ v g, in people and as a share of what a random group would give. Less is what the models miss of a sharp divide.
_LEAST_OVERLAP, _LEAST_OVERLAP_SHARE = 4.0, 0.03
_DIGITS = 8  # of the predictions that the trees read
_THREADS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Grounds:
    """What a metric makes of "alike": the `columns` that count, and the `discounted` mixes of their coordinates.

    Without a metric every ground counts. A protected column never does.
    """

    columns: list[str]
    metric: "Metric | None" = None
    discounted: Floats | None = None

    @classmethod
    def of(cls, dataset: Dataset, metric: "Metric | None") -> Self:
        if metric is None:
            return cls([*dataset.grounds, *dataset.vectors])
        # A metric that was fitted with another Spec, or on another table, may read what this audit must not.
        advice, outcome = "Fit the metric again, on the audit's table and Spec.", dataset.spec.outcome
        if outcome in metric.encoding.columns:
            raise InputError(f"This metric measures likeness by {outcome!r}, the outcome under audit. {advice}")
        if others := listing(name for name in metric.columns if name not in (*dataset.features, *dataset.vectors)):
            raise InputError(f"This metric measures likeness by {others}, which this audit sets aside. {advice}")
        form, encoding = metric.form, metric.encoding
        # Mahalanobis gives a wide direction little weight only so that it counts as much as the others.
        share = 0 if metric.name == "mahalanobis" else _DISCOUNTED
        weights = form.root.square().sum(dim=0).cpu().numpy()
        columns = [name for name in metric.columns if name not in dataset.spec.protected]
        if form.is_diagonal or not columns:
            own = {name: weights[encoding.coordinates(name)].max() for name in columns}
            return cls([name for name in own if own[name] > share * median_low(own.values())], metric)
        least, (spectrum, directions) = share * form.typical_weight, (part.cpu().numpy() for part in form.spectrum)
        counted = np.isin(np.arange(len(weights)), encoding.coordinates(columns))
        basis, lengths, _ = np.linalg.svd(directions[:, spectrum <= least] * counted[:, None], full_matrices=False)
        return cls(columns, metric, basis[:, lengths > _IN_GROUNDS] if (lengths > _IN_GROUNDS).any() else None)

    def without(self, columns: Sequence[str]) -> Self:
        return replace(self, columns=[name for name in self.columns if name not in columns])

    def same_as(self, other: "Grounds") -> bool:
        """Whether the two give the same estimate."""
        return self.plain and other.plain and self.columns == other.columns

    @property
    def plain(self) -> bool:
        """Whether it accepts each of its columns as it is."""
        return self.discounted is None and (self.metric is None or self.metric.is_linear)

    def read(self, dataset: Dataset, rows: Positions, targets: Sequence[Floats]) -> tuple[Terms, Floats | None]:
        """The regression's terms, and numbers for trees. Curves and trees would rebuild a discounted direction."""
        frame = dataset.frame.iloc[rows]
        frame = frame if self.metric is None else self.metric.moved(frame)
        vectors = {name: self._components(name, frame[name]) for name in self.columns if name in dataset.vectors}
        blocks = [Block(name, LEVELS, sparse.csr_array(scores)) for name, scores in vectors.items()]
        names = [name for name in self.columns if name not in vectors]
        if self.metric is None or self.discounted is None:
            winsorised = pd.DataFrame(
                {name: _winsorised(dataset, frame[name]).array for name in names}, range(len(rows))
            )
            blocks = additive.blocks_of(winsorised, targets) + blocks
            terms = Terms.of(blocks + additive.products_of(blocks, targets, TOGETHER), len(rows))
            numbers = [as_floats(values) for _, values in winsorised.items() if kind_of(values) != "category"]
            return terms, np.column_stack([np.empty((len(rows), 0)), *numbers, *vectors.values()])
        encoding = self.metric.encoding
        encoded = encoding.sparse(frame)
        lines = [Block(name, LINE, encoded[:, encoding.coordinates(name)]) for name in names]
        components = sum(scores.shape[1] for scores in vectors.values())
        barred = np.pad(self.discounted[encoding.coordinates(names)], [(0, components), (0, 0)])
        return Terms.of(lines + blocks, len(rows), barred), None

    def _components(self, name: str, values: pd.Series) -> Floats:
        """A column of vectors as its leading principal components, less the discounted directions."""
        vectors = as_vectors(values).astype(np.float32)
        vectors = np.nan_to_num(vectors - np.nanmean(vectors, axis=0), copy=False)
        if self.metric is not None and self.discounted is not None:
            basis = linalg.orth(self.discounted[self.metric.encoding.coordinates(name)]).astype(np.float32)
            vectors -= vectors @ basis @ basis.T
        some = vectors[:: len(vectors) // _MOST_TRAINING_ROWS + 1]
        spreads, axes = np.linalg.eigh(some.T @ some / len(some))
        kept = np.flatnonzero(spreads > 1e-5 * spreads[-1])[-_COMPONENTS:]
        return (vectors @ axes[:, kept] / np.sqrt(spreads[-1] or 1)).astype(float)


def _winsorised(dataset: Dataset, values: pd.Series) -> pd.Series:
    """An extreme value counts as the nearest ordinary one, or it alone would set its column's slope."""
    extremes = dataset.extremes(str(values.name)) if kind_of(values) == "number" else None
    return values.astype(float).clip(extremes.low, extremes.high) if extremes else values


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows through which one attribute's groups are compared, in an order that their content sets.

    `rows` are positions in the dataset. A row with a count stands there several times, each for a part of its people.
    `outcome` is better where it is higher. `groups` and `strata` are codes.
    """

    grouping: Grouping
    rows: Positions
    groups: Positions
    strata: Positions
    outcome: Floats
    design: Design
    complete: bool

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Positions) -> Self:
        arrays = self.rows[places], self.groups[places], self.strata[places], self.outcome[places]
        return type(self)(self.grouping, *arrays, self.design.take(places), self.complete)

    @cached_property
    def people(self) -> Floats:
        return self.design.people(len(self))

    @cached_property
    def mass(self) -> Floats:
        """Each row's weight. They sum to the number of equal people whom the rows are worth (Kish)."""
        mass = self.design.mass(len(self))
        return mass * mass.sum() / (mass**2 / self.people).sum() if len(self) else mass

    @cached_property
    def centring(self) -> Centring:
        return Centring(self.strata, self.mass)


@dataclass(frozen=True, eq=False)
class Adjusted:
    """One group against its reference, in the strata that hold both.

    `people` is the group's number in all strata. By row of `sample`, `member` is g, `v` is g − p, and `surplus` is
    y − h; the last two are less their stratum's mean. `parts` has the part of the raw gap that goes with each column,
    the largest first. `columns` has each one's Cohen's f² for the `outcome` and for the `group`, and its part in what
    `divides` the two groups. `group` is NaN under a metric that discounts or moves columns.
    """

    sample: Sample
    member: np.ndarray
    v: Floats
    surplus: Floats
    binary: bool
    people: float
    parts: tuple[Part, ...]
    columns: pd.DataFrame

    @cached_property
    def overlap(self) -> float:
        """Σ v g: about the number of people in the smaller group, if both are alike in everything."""
        return float(self.sample.mass @ (self.v * self.member))

    @cached_property
    def theta(self) -> float:
        return float(self.sample.mass @ (self.v * self.surplus)) / self.overlap if self.overlap > 0 else 0.0

    @cached_property
    def error(self) -> Floats:
        """By row, e."""
        return self.surplus - self.theta * self.sample.centring(self.member.astype(float))

    @property
    def residual(self) -> Floats:
        """By row, the outcome less what its columns predict, whatever the group."""
        return self.error + self.theta * self.v

    @property
    def close(self) -> np.ndarray:
        """By row, whether this is a member for whom the reference group has alike people."""
        share = np.average(self.member, weights=self.sample.mass)
        return self.member & (self.v > (1 - _UNMATCHED) * min(2 * (1 - share), 1))

    @property
    def matched_share(self) -> float:
        return float(self.sample.people @ self.close) / self.people

    @property
    def reference_level(self) -> float:
        """The reference group's mean outcome under the overlap weights."""
        weights = self.weights * ~self.member
        return float(weights @ self.sample.outcome / (weights.sum() or np.nan))

    @property
    def weights(self) -> Floats:
        """By row, the overlap weight: 1 − p for a member and p for anyone else."""
        return self.sample.mass * np.where(self.member, self.v, -self.v).clip(0, 1)

    @property
    def overlaps(self) -> bool:
        """Whether enough people could have been of either group for a figure."""
        mass = self.sample.mass
        by_chance = mass @ self.member * (mass @ ~self.member) / mass.sum()
        enough = self.sample.people @ self.close >= MIN_ROWS / 2
        return bool(enough and self.overlap >= max(_LEAST_OVERLAP, _LEAST_OVERLAP_SHARE * by_chance))

    @cached_property
    def df(self) -> float:
        """One less than the number of equal, independent units that the smaller side is worth."""
        sample, units = self.sample, []
        for side in (self.member, ~self.member):
            influence, clusters = (sample.mass * np.abs(self.v))[side], sample.design.take(side).clusters
            squares = influence**2 / sample.people[side] if clusters is None else np.bincount(clusters, influence) ** 2
            alone = clusters is not None and np.count_nonzero(squares) < 2
            units.append(0 if alone else max(influence.sum() ** 2 / (squares.sum() or 1) - 1, 1))
        return float(min(units))

    @cached_property
    def gap(self) -> Estimate:
        """−θ, uncorrected for the number of groups. It is NaN without overlap, or with a group in one cluster."""
        sample = self.sample
        if not (self.overlaps and self.df):
            return Estimate.normal(np.nan, np.nan, sample.people.sum())
        influence, alone = sample.mass * self.v / self.overlap, Design(sample.design.counts)
        sizes = np.bincount(sample.centring.strata, sample.people)[sample.centring.strata]
        inflated = influence * np.sqrt(sizes / (sizes - 1))  # a stratum's mean takes up part of its people's errors
        variance = float(np.fmax(sample.design.variance(influence * self.error), alone.variance(inflated * self.error)))
        if self.binary:
            # A few people who all fared alike show no variance: take what their chances give, and one person more.
            chance = (sample.outcome - self.residual).clip(0, 1)
            expected, one_person = (
                float(alone.variance(influence * part)) for part in (np.sqrt(chance * (1 - chance)), 1)
            )
            rarer = self.df * expected / one_person
            variance += max(expected - variance, 0) * _FEW_OUTCOMES / max(rarer, _FEW_OUTCOMES) + one_person**2
        return Estimate.normal(-self.theta, np.sqrt(variance), sample.people.sum(), self.df)

    @cached_property
    def _scale(self) -> float:
        """sd(e) / sd(v)."""
        return float(np.sqrt(self.sample.mass @ self.error**2 / self.overlap))

    @property
    def robustness(self) -> float:
        """Cinelli and Hazlett's value: the share of both e and v that a missing column must explain to erase θ."""
        f = abs(self.theta) / max(self._scale, 1e-300)
        return 2 / (1 + np.sqrt(1 + 4 / f**2)) if f > 1e-100 else 0.0

    @property
    def dividing_columns(self) -> tuple[str, ...]:
        """Up to three columns that do most to keep the two groups from overlapping."""
        divides = self.columns["divides"].nlargest(3)
        return tuple(divides.index[divides > max(divides.max() / 3, 0.05)])

    @property
    def strengths(self) -> tuple[Strength, ...]:
        """Each column as a benchmark for a missing one, the strongest first.

        A missing column k times as strong as one with f² of a for the outcome and b for the group moves θ by at most
        k √(a b / (1 − k b)) sd(e) / sd(v). `times` is the k that erases θ, and `gap_left` is what k = 1 leaves.
        """
        found, size = [], abs(self.theta)
        for column, a, b in self.columns[["outcome", "group"]].dropna().itertuples():
            times = 2 * size / (b * size + np.sqrt((b * size) ** 2 + 4 * a * b * self._scale**2) or np.inf)
            left = max(size - self._scale * np.sqrt(a * b / (1 - b)), 0) if b < 1 else 0
            found.append(Strength(column, a / (1 + a), b / (1 + b), times, -np.sign(self.theta) * left + 0.0))
        return tuple(sorted(found, key=lambda one: one.times))


class Adjuster:
    """Estimates the gaps of one dataset. It holds what they share: the strata, the order of the rows and the cap."""

    def __init__(self, dataset: Dataset, settings: AuditSettings) -> None:
        self.dataset, self.settings, self.strata = dataset, settings, Strata(dataset, settings)
        self.cap = _cap(np.abs(dataset.values), dataset.design.people(len(dataset))) if dataset.spec.amount else np.inf
        self._order = _content_order(dataset, self.strata.pooled_codes)

    def sample(self, grouping: Grouping, among: np.ndarray | None = None) -> Sample:
        """At most `settings.sample` rows of each group, and `_REFERENCE_FACTOR` times as many of the reference."""
        dataset, random = self.dataset, np.random.default_rng(self.dataset.spec.seed)
        order = self._order if among is None else self._order[among[self._order]]
        codes, drawn, repeats = grouping.codes[order], [], []
        for code in range(len(grouping.groups)):
            checkpoint()
            rows = order[codes == code]
            most = self.settings.sample or max(len(rows), _MOST_TRAINING_ROWS)
            most *= _REFERENCE_FACTOR if code == grouping.reference else 1
            drawn.append(rows if len(rows) <= most else random.choice(rows, most, replace=False))
            # A row's people must be spread over the folds, or its outcome would be predicted from the other one alone.
            people = dataset.design.take(drawn[-1]).people(len(drawn[-1]))
            repeats.append(np.minimum(people, most if people.sum() <= most else most // len(people)).astype(np.intp))
        chosen, times = np.concatenate(drawn), np.concatenate(repeats)
        rows, design = chosen.repeat(times), dataset.design.take(chosen.repeat(times))
        if design.counts is not None:
            design = replace(design, counts=design.counts / times.repeat(times))
        if design.clusters is not None:
            design = replace(design, clusters=pd.factorize(design.clusters)[0])
        outcome = dataset.sign * dataset.values[rows].astype(float).clip(-self.cap, self.cap)
        strata = self.strata.pooled_codes[rows]
        return Sample(grouping, rows, grouping.codes[rows], strata, outcome, design, len(chosen) == len(order))

    def fit(
        self, sample: Sample, grounds: Grounds, codes: Sequence[int] | None = None
    ) -> dict[tuple[str, str], Adjusted | None]:
        """By attribute and group, the result of each group or of those with these `codes`. Too few people give None."""
        split, frame, within = sample.grouping, self.dataset.frame, self.strata.columns
        categories = [name for name in grounds.columns if kind_of(frame[name]) == "category"]
        for name in (name for name in categories if grounds.plain and name not in self.strata.columns):
            levels = pd.factorize(frame[name].array.codes[sample.rows])[0]
            if _too_small_to_learn(levels, sample):
                sample, within = replace(sample, strata=sample.strata * (levels.max() + 1) + levels), (*within, name)
                break
        # A number or a date still varies inside its ranges, and so stays among the columns.
        grounds = grounds.without([name for name in within if name in categories])
        shared = np.isin(sample.strata, sample.strata[sample.groups == split.reference])
        people = np.bincount(sample.groups[shared], sample.people[shared], len(split.groups))
        enough = np.minimum(people, people[split.reference]) >= MIN_ROWS
        codes = codes or [code for code in range(len(split.groups)) if code != split.reference]
        models = _Models(self.dataset, sample, grounds, within) if enough[codes].any() else None
        fits = (models.against_reference(code) if models and enough[code] else None for code in codes)
        return {(split.attribute, split.groups[code]): fit for code, fit in zip(codes, fits, strict=True)}


def _too_small_to_learn(levels: Positions, sample: Sample) -> bool:
    """Whether many levels are small and go with the group. Those are taken out as strata, or they fake a gap."""
    sizes, reference = np.bincount(levels, sample.people), sample.groups == sample.grouping.reference
    small = sizes[sizes < _SMALL_LEVEL].sum() > sizes.sum() / 4
    return bool(small and cramers_v(cross_counts(levels, reference.astype(np.intp), sample.people)) > _ASSOCIATED)


def _cap(sizes: Floats, people: Floats) -> float:
    """One mistyped salary would outweigh everyone else. Many far amounts are a population, and count in full."""
    known = sizes > 0
    if not known.any():
        return np.inf
    low, median, high = np.quantile(sizes[known], [0.25, 0.5, 0.75], weights=people[known], method="inverted_cdf")
    cap = float(max(high * (high / low) ** _FENCE, _LEAST_EXTREME * median))
    return cap if people @ (sizes > cap) <= max(_MOST_EXTREME * people.sum(), 1) else np.inf


def _content_order(dataset: Dataset, strata: Positions) -> Positions:
    """The rows in an order set by what they hold, so that no sample or fold depends on how the file was sorted."""
    features, contents = dataset.frame[dataset.features], np.empty(len(dataset), dtype=np.uint64)
    step = 2**21 // max(features.shape[1], 1)
    for start in range(0, len(dataset), step):
        checkpoint()
        contents[start : start + step] = pd.util.hash_pandas_object(features.iloc[start : start + step], index=False)
    pieces, leading_bits = [], (contents >> 58).astype(np.uint8)
    for piece in range(64):  # A long sort could not be cancelled.
        checkpoint()
        order = np.flatnonzero(leading_bits == piece)
        order = order[np.argsort(contents[order])]
        # Sorting on several keys takes many times as long as on one, and only equal rows need the others.
        repeats = np.flatnonzero(np.diff(contents[order]) == 0)
        rows = order[tied := np.union1d(repeats, repeats + 1)]
        keys = [pd.util.hash_pandas_object(dataset.frame.index[rows]), dataset.design.take(rows).weights]
        keys += [strata[rows], dataset.values[rows], contents[rows]]
        order[tied] = rows[np.lexsort([key for key in keys if key is not None])]
        pieces.append(order)
    return np.concatenate(pieces)


class _Models:
    """The models of one attribute: h, which all its groups share, and a p for each group."""

    def __init__(self, dataset: Dataset, sample: Sample, grounds: Grounds, within: tuple[str, ...]) -> None:
        reference, size = sample.grouping.reference, len(sample.grouping.groups)
        self._sample, self._seed, self._within = sample, dataset.spec.seed, CROSS.join(within)
        self._binary, outcome = not dataset.spec.amount, sample.outcome
        # Amounts that are all of one sign may multiply, as pay does. That reading competes with the additive one.
        logs = [np.log(np.abs(outcome))] if not self._binary and outcome.min() * outcome.max() > 0 else []
        screened = [sample.centring(target) for target in (*(logs or [outcome]), 1.0 * (sample.groups == reference))]
        self._terms, self._numbers = grounds.read(dataset, sample.rows, screened)
        self._plain = grounds.plain
        coded = [self._terms.columns[at] for at in self._terms.column[self._terms.kind == LEVELS]]
        categories = [name for name in grounds.columns if kind_of(dataset.frame[name]) == "category"]
        self._by_levels = np.flatnonzero(np.isin(self._terms.columns, [*coded, *categories]))
        self._folds = self._assign_folds()
        offsets = indicators(sample.groups, size)[:, np.delete(np.arange(size), reference)]
        targets, rows = np.column_stack([outcome, *logs]), np.arange(len(sample))
        self._outcome = Regression(self._terms, rows, offsets, targets, sample.mass, sample.centring, self._folds)
        self._baseline = self._predict(self._outcome, rows, sample, self._binary, trees=True)

    def _assign_folds(self) -> Positions:
        """Shape (repeats, rows). Clusters stay whole, unless they are few or a column's levels lie inside them."""
        sample, terms = self._sample, self._terms
        folds, clusters = 5 if len(sample) <= _MANY_ROWS else 2, sample.design.clusters
        if clusters is not None:
            levels = np.flatnonzero(terms.kind == LEVELS)
            held = indicators(clusters, clusters.max() + 1).T @ (terms.matrix[:, levels] != 0)
            inside = held.sum(axis=0) * ((held > 0).sum(axis=0) == 1)
            nested = np.bincount(terms.column[levels], inside, 1).max() > len(sample) / 2
            clusters = None if nested or clusters.max() < 2 * folds else clusters
        repeats = 3 if len(sample) <= _FEW_ROWS else 1
        return np.array([assign_folds(sample.groups, folds, self._seed + turn, clusters) for turn in range(repeats)])

    def against_reference(self, code: int) -> Adjusted:
        whole = self._sample
        theirs, own = whole.groups == whole.grouping.reference, whole.groups == code
        shared = np.intersect1d(whole.strata[theirs], whole.strata[own])
        places = np.flatnonzero((theirs | own) & np.isin(whole.strata, shared))
        sample, member = whole.take(places), own[places]
        others, mass = np.flatnonzero(~member), sample.mass
        step = int(len(others) // max(_OTHERS_A_MEMBER * member.sum(), _LEAST_OTHERS))
        if step > 1 and sample.centring.count == 1:  # Only some of the reference are fitted to, for all of them.
            mass, kept = mass * member, others[::step]
            mass[kept] = sample.mass[kept] * sample.mass[others].sum() / sample.mass[kept].sum()
        nothing, target = sparse.csr_array((len(places), 0)), member[:, None].astype(float)
        group = Regression(self._terms, places, nothing, target, mass, sample.centring, self._folds[:, places])
        large = whole.people @ own >= _SHARE_FOR_TREES * whole.people.sum()
        chance = self._predict(group, places, sample, binary=True, trees=large)
        apart = whole.mass * theirs / (whole.mass @ theirs) - whole.mass * own / (whole.mass @ own)
        divides = -(apart @ self._terms.matrix) @ self._terms.by_column(group.whole[0])
        # What a metric leaves of a column hardly goes with the group, and is no yardstick under that column's name.
        strengths = group.strengths if self._plain else np.nan
        columns = {"outcome": self._outcome.strengths, "group": strengths, "divides": divides}
        table = pd.DataFrame(columns, pd.Index(self._terms.columns, dtype="str")).drop(TOGETHER, errors="ignore")
        v, surplus = sample.centring(member - chance), sample.centring(sample.outcome - self._baseline[places])
        return Adjusted(sample, member, v, surplus, self._binary, whole.people @ own, self._parts(apart), table)

    def _parts(self, apart: Floats) -> tuple[Part, ...]:
        """Gelbach's decomposition: a column's coefficients times the difference between the groups in its terms.

        `apart` are the weights that give the reference's mean less the group's. A part errs through both factors.
        """
        sample, terms, (beta, covariance) = self._sample, self._terms, self._outcome.whole
        width, rows = len(terms.block), np.flatnonzero(apart)
        names = list(dict.fromkeys([*terms.columns, self._within] if self._within else terms.columns))
        effects = terms.matrix[rows] @ terms.by_column(beta[:width])
        contrasts = terms.by_column(apart @ terms.matrix)
        if self._within:
            offsets = np.insert(beta[width:], sample.grouping.reference, 0)[sample.groups]
            levels = sample.centring.means(sample.outcome - terms.matrix @ beta[:width] - offsets)
            added = [(0, 0), (0, len(names) - len(terms.columns))]
            effects, contrasts = np.pad(effects, added), np.pad(contrasts, added)
            effects[:, names.index(self._within)] += levels[sample.centring.strata[rows]]
        sides, design = Centring(sample.groups[rows], sample.mass[rows]), sample.design.take(rows)
        variance = design.variance(apart[rows, None] * sides(effects))
        variance += (contrasts * (covariance[:width, :width] @ contrasts)).sum(axis=0)
        values, errors = apart[rows] @ effects, np.sqrt(np.maximum(variance, 0))
        found = Estimate.normal(values, errors, sample.people[rows].sum(), design.df or np.nan)
        order = [at for at in np.argsort(-np.abs(values).round(12), kind="stable") if names[at] != TOGETHER]
        return tuple(Part((names[at],), values[at], found.low[at], found.high[at]) for at in order)

    def _predict(self, regression: Regression, places: Positions, sample: Sample, binary: bool, trees: bool) -> Floats:
        """Each row's held-out prediction of the first target, as if it were of the reference group.

        The regression's prediction is blended with one through a link, and trees then learn what is left.
        """
        targets, mass, centring, rows = regression.targets, sample.mass, sample.centring, np.arange(len(sample))
        large = len(sample) >= _LARGE_STRATUM * centring.count or centring.count == 1
        level = centring.means(targets)[centring.strata] if large else np.average(targets, axis=0, weights=mass)
        target, flexible, found = targets[:, 0], self._numbers is not None and bool(self._terms.columns), []
        for repeat, fold in enumerate(self._folds[:, places]):
            fits = regression.held_out(repeat)
            # Shape (folds, 2, rows, targets): in each row's own group, and in the reference group.
            index = np.array([[fit.centred, fit.centred - fit.free] for fit in fits]) + level
            fitted = index[..., 0]
            if flexible and large and (binary or targets.shape[1] > 1):
                linked = [_link(own[..., -1], target, mass * (fold != at), binary) for at, own in enumerate(index)]
                fitted = fitted.clip(target.min(), target.max())
                change = np.array(linked) - fitted
                fitted += change * _best_step(target - fitted[fold, 0, rows], change[fold, 0, rows], sample)
            predicted = fitted[fold, 1, rows]
            if flexible and trees and len(np.unique(fold)) > 1:
                left = np.array([centring(target - own) for own in fitted[:, 0]])
                levels = [level[:, 0]] if large and centring.count > 1 else []
                # A category enters as the effect that the regression gives its level, which trees cut like a number.
                effects = (regression.matrix @ self._terms.by_column(fit.beta)[:, self._by_levels] for fit in fits)
                known = [[*levels, *columns] for columns in zip(fitted[:, 1], effects, strict=True)]
                predicted = predicted + self._boost(places, sample, left, known, fold)
            found.append(predicted.clip(target.min(), target.max()) if flexible and large else predicted)
        return np.mean(found, axis=0)

    def _boost(
        self, places: Positions, sample: Sample, left: Floats, known: list[list[Floats]], fold: Positions
    ) -> Floats:
        """What trees add to the held-out predictions, as far as it helps there.

        By fold, `left` is what the regression misses in every row, and `known` what the trees read besides the numbers.
        """
        assert self._numbers is not None
        numbers, random, gains = self._numbers[places], np.random.default_rng(self._seed), list[Floats]()
        scale = np.abs(left).max() or 1

        def predict(seen: Positions, unseen: Positions) -> Floats:
            at, so_far = fold[unseen[0]], np.concatenate([[], *gains])
            if len(so_far) >= len(fold) / 3 and so_far.sum() <= np.linalg.norm(so_far):
                return np.full(len(unseen), np.nan)  # no sign of a gain on a third of the rows
            seen = seen if len(seen) <= _MOST_TRAINING_ROWS else random.choice(seen, _MOST_TRAINING_ROWS, replace=False)
            # Values that differ only by rounding must tie, or the trees would cut between them.
            columns = np.column_stack([numbers, np.round(np.column_stack(known[at]) / scale, _DIGITS)])
            trees = Trees(columns[seen], left[at, seen], sample.mass[seen], quick=True, seed=self._seed)
            added = trees.predict(columns[unseen])
            gains.append(sample.mass[unseen] * added * left[at, unseen])
            return added

        with _THREADS.limit(limits=1, user_api="openmp"):  # trees this small take longer to share out than to grow
            added = cross_fit(predict, fold, "Predicting the group and the outcome")
        if np.isnan(added).any():
            return np.zeros(len(fold))
        return added * _best_step(left[fold, np.arange(len(fold))], added, sample)


def _best_step(error: Floats, change: Floats, sample: Sample) -> float:
    """How much of a change to some predictions lowers their squared error most, from none to all of it."""
    change = sample.centring(change)
    return float(np.clip(sample.mass @ (error * change) / (sample.mass @ change**2 or 1), 0, 1))


def _link(index: Floats, target: Floats, mass: Floats, binary: bool) -> Floats:
    """An index of shape (2, rows) on the target's scale: by a logistic curve, or as a log. Its first line sets that."""
    if not binary:
        amounts = np.exp(index.clip(*np.log(np.sort(np.abs([target.min(), target.max()])))))
        return amounts * (mass @ target) / (mass @ amounts[0] or 1)
    rows = np.flatnonzero(mass)[:: len(mass) // _ROWS_FOR_A_LINK + 1]
    terms, weights, beta = np.column_stack([np.ones(len(rows)), index[0, rows]]), mass[rows], np.zeros(2)
    for _ in range(10):  # Newton's method, with a ridge for groups that the index divides exactly
        chance = expit(terms @ beta)
        curvature = (terms.T * (weights * chance * (1 - chance))) @ terms + 0.01 * np.eye(2)
        beta += np.linalg.solve(curvature, terms.T @ (weights * (target[rows] - chance)) - 0.01 * beta)
    return expit(beta[0] + beta[1] * index)
