"""Subgroups in which a group fares worse than alike people of its reference group, beyond its overall gap.

With v and u for what the adjusted gap's models leave of the group and of the outcome, the gap in any set of rows is
−Σ v u / Σ v². Over all rows that is the adjusted gap itself. Conjunctions of up to three conditions are screened by
their sums, the best get an exact test, and a weighted Bonferroni correction covers the whole search.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import norm

from fairlab._utils.arguments import choice, several
from fairlab._utils.progress import task
from fairlab._utils.text import counted
from fairlab.audit import facts, wording
from fairlab.audit.adjusted import Adjusted, Adjuster, Grounds
from fairlab.audit.comparison import Comparison
from fairlab.audit.measures import (
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    MEAN,
    RATE,
    AuditSettings,
    Within,
    measure,
    truth_of,
)
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.mining.items import Body, Conjunctions
from fairlab.results import Caution, as_html
from fairlab.stats.estimates import LEVEL, Estimate, Floats

_COLUMNS = {
    **dict.fromkeys(["attribute", "group", "subgroup"], "str"),
    "rows": int,
    **dict.fromkeys(["gap", "low", "high", "p_value", "usual_gap"], float),
    **dict.fromkeys(["measure", "reference"], "str"),
    "reference_rows": int,
    **dict.fromkeys(["value", "reference_value"], float),
}
LEAST_PEOPLE = 100
_MOST_GROUPS = 6
# The reference group is searched too, but is the less likely one to be harmed.
_REFERENCE_BUDGET = 0.1
_TAILS = (0.002, 0.998)
# A cell's variance is shrunk as if this many more people in it were average.
_PRIOR_PEOPLE = 20
_VARIANCE_BANDS = 10
# Where the columns all but fix the outcome, a slip of the trees can look sure. It is never large.
_LEAST_POINTS, _LEAST_OF_AMOUNT = 0.05, 0.02
_EVENNESS = 0.25
# A subgroup wins over a few that nearly coincide with it, and its interval is corrected as for so many tests.
_RIVALS = 8
# The error budget by number of conditions. Long subgroups are many, and most have a short one near them.
_BUDGET = np.array([0.1, 0.82, 0.08])
# "Is not" describes fewer real subgroups than "is", and would otherwise take most of the budget.
_NEGATED = 0.05
# A large subgroup shows a serious gap at any level, and a tiny one at none, so those between get most of the budget.
_MIDDLING, _OTHER_SIZES = (0.02, 0.15), 0.15
# On a large table a gap barely above the usual one is sure, but it is no place to look.
_LEAST_TIMES_USUAL = 1.5
_PARENTS, _SHORTLIST, _MOST_FOUND = 12, 16, 4
# Σ r² of about 20 people of each side who could have been of either.
_LEAST_OVERLAP = 10
TYPICAL_SHARE, _POWER = 0.05, 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups:
    """What `find_subgroups` found.

    Attributes
    ----------
    table : DataFrame
        The confirmed subgroups, best first: `attribute`, `group`, `subgroup` in words, the group's `rows` there, and
        the `gap` among comparable people (`low` to `high`), whose `p_value` is corrected for the whole search.
        `usual_gap` is what the group's overall gap would give there. `value` and `reference_value` are the plain
        figures of the `measure` there, for the group and for the `reference_rows` of the `reference`.
    tested : int
        The number of subgroups that were tested.
    detectable : DataFrame
        For each `attribute` and `group` searched, the `gap` beyond the usual that would probably have been found in a
        subgroup of a twentieth of the people.
    summary : str
        The best subgroup, or else how large a gap could have been found.
    cautions : list of Caution
        What could make the result mislead.

    Examples
    --------
    >>> import fairlab
    >>> found = fairlab.find_subgroups(*fairlab.load_example("german"))
    >>> len(found.table), found.tested > 100
    (0, True)
    """

    table: pd.DataFrame
    tested: int
    detectable: pd.DataFrame
    cautions: list[Caution]
    dataset: Dataset
    _conditions: list[tuple[Conjunctions, Body]]

    @property
    def summary(self) -> str:
        found = [facts.subgroup_finding(line) for _, line in self.table.iterrows()]
        return wording.subgroups_summary(found, self.tested, self.detectable, self.dataset.words)

    def members(self, position: int) -> pd.Series:
        """Everyone, of any group, who meets a subgroup's conditions.

        Parameters
        ----------
        position : int
            The subgroup's row in `table`.

        Returns
        -------
        Series of bool
            By row id.
        """
        if position not in range(len(self._conditions)):
            raise InputError(f"There is no subgroup {position!r}: the table has {counted(len(self.table), 'row')}.")
        conjunctions, body = self._conditions[position]
        frame = self.dataset.frame
        return pd.Series(conjunctions.members([body], frame)[:, 0], frame.index, name=self.table["subgroup"][position])

    def __repr__(self) -> str:
        return "\n".join([self.summary, *([self.table.to_string()] if len(self.table) else []), *self.cautions])

    def _repr_html_(self) -> str:
        return as_html(self.summary, self.table.iloc[:, :9], cautions=self.cautions)


def find_subgroups(table: pd.DataFrame, spec: Spec, *, max_conditions: int = 3, within: Within = None) -> Subgroups:
    """Search for places where a group fares worse than alike people of its reference group, beyond its overall gap.

    The chance of confirming any subgroup where there is none is at most 5%. With a truth column, the two error rates
    are searched as well.

    Parameters
    ----------
    table : DataFrame
        The decisions.
    spec : Spec
        The roles of its columns.
    max_conditions : {1, 2, 3}
        The most conditions that may describe a subgroup.
    within : str or list of str, optional
        Compare people only inside each level of these columns.

    Returns
    -------
    Subgroups

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("adult")
    >>> harmed = (table["sex"] == "Female") & (table["occupation"] == "Exec-managerial")
    >>> table.loc[harmed, "income"] = "<=50K"
    >>> where = fairlab.find_subgroups(table, fairlab.Spec("income", ">50K", ["sex"]), max_conditions=1)
    >>> where.table.loc[0, ["group", "subgroup"]].tolist()
    ['Female', 'occupation “Exec-managerial”']
    """
    settings = AuditSettings(within=tuple(several(within)))
    found = subgroups_of(prepare(table, spec), settings, None, choice("max_conditions", max_conditions, (1, 2, 3)))
    warn_all(found.cautions)
    return found


class _Question(NamedTuple):
    """Does the `group` fare worse somewhere than the `other`, by this measure? One of the two is the reference."""

    grouping: Grouping
    group: int
    other: int
    measure: str
    fit: Adjusted

    @property
    def budget(self) -> float:
        return _REFERENCE_BUDGET if self.group == self.grouping.reference else 1


def subgroups_of(
    dataset: Dataset,
    settings: AuditSettings | None = None,
    comparison: Comparison | BaseException | None = None,
    max_conditions: int = 3,
) -> Subgroups:
    """`find_subgroups` of a prepared dataset. It takes up the fits of a `comparison` of the same."""
    known = comparison if isinstance(comparison, Comparison) else None
    questions = list(_questions(dataset, settings or AuditSettings(), known))
    total, found, reach, tested = sum(question.budget for question in questions), [], [], 0
    with task("Searching subgroups", len(questions)) as advance:
        for question in questions:
            grouping = question.grouping
            if question.group != grouping.reference:  # the reference's question follows that of its other group
                frame = dataset.frame[_columns(dataset, grouping)].iloc[question.fit.sample.rows]
                bins = {name: edges for name, edges in dataset.spec.bins.items() if name in frame}
                conjunctions = Conjunctions(frame, max(LEAST_PEOPLE / 2, len(frame) / 200), bins=bins)
                residuals, scan = Residuals(question.fit), None
            else:
                residuals = residuals.reversed()
            scan = _Scan(residuals, conjunctions, max_conditions, question.budget / total, scan)
            found += [(_line(dataset, question, conjunctions, one), conjunctions, one.body) for one in scan.confirmed()]
            reach.append((grouping.attribute, grouping.groups[question.group], scan.detectable()))
            tested += scan.candidates
            advance()
    found.sort(key=lambda one: one[0]["p_value"])
    table = pd.DataFrame([line for line, *_ in found], columns=list(_COLUMNS)).astype(_COLUMNS)
    detectable = pd.DataFrame(reach, columns=["attribute", "group", "gap"])
    return Subgroups(table, tested, detectable, list(dataset.cautions), dataset, [one[1:] for one in found])


def _questions(dataset: Dataset, settings: AuditSettings, comparison: Comparison | None) -> Iterator[_Question]:
    """The largest known groups against the reference, and the reference against the largest of them."""
    adjuster = comparison.adjuster if comparison else Adjuster(dataset, settings)
    # A discounted direction would pass for harm wherever it matters most, so here each column counts in full.
    grounds = Grounds(comparison.grounds.columns) if comparison else Grounds.of(dataset, None)
    measures: dict[str, np.ndarray | None] = {MEAN if dataset.spec.amount else RATE: None}
    if dataset.truth is not None and not dataset.spec.amount:
        measures |= dict(zip([FALSE_NEGATIVES, FALSE_POSITIVES], truth_of(dataset), strict=True))
    for grouping in (one for one in groupings(dataset, False) if _columns(dataset, one)):
        for name, among in measures.items():
            rows, home = slice(None) if among is None else among, grouping.reference
            values, design = dataset.values[rows], dataset.design.take(rows)
            people = np.bincount(grouping.codes[rows], design.counts, len(grouping.groups))
            enough = ~grouping.unknown & (np.minimum(people, people[home]) >= LEAST_PEOPLE)
            largest = [int(code) for code in np.argsort(-people, kind="stable") if enough[code] and code != home]
            if not largest or values.min() == values.max() or design.df <= 3:
                continue
            if comparison and among is None and grounds.same_as(comparison.grounds):
                fits = {code: comparison.fits[grouping.attribute, grouping.groups[code]] for code in largest}
            else:
                fits = dict(adjuster.fit(adjuster.sample(grouping, among), grounds, largest[:_MOST_GROUPS]))
            usable = [(code, fit) for code in largest[:_MOST_GROUPS] if (fit := fits[code]) and fit.overlaps]
            for place, (code, fit) in enumerate(usable):
                yield _Question(grouping, code, home, name, fit)
                if not place:
                    yield _Question(grouping, home, code, name, fit)


def _columns(dataset: Dataset, grouping: Grouping) -> list[str]:
    return [name for name in dataset.features if name not in grouping.columns]


def _line(dataset: Dataset, question: _Question, conjunctions: Conjunctions, found: "Found") -> dict[str, Any]:
    grouping, pair = question.grouping, [question.group, question.other]
    figures = measure(
        dataset, grouping, question.measure, conjunctions.members([found.body], dataset.frame)[:, 0]
    ).figures
    gaps = np.minimum([found.gap, found.low, found.high], np.inf if dataset.spec.amount else 1)
    where = " and ".join(dataset.words.condition(*part) for part in conjunctions.parts(found.body))
    (group, other), (rows, others) = (grouping.groups[code] for code in pair), figures.rows[pair]
    values = [
        grouping.attribute,
        group,
        where,
        rows,
        *gaps,
        found.p_value,
        found.usual,
        question.measure,
        other,
        others,
    ]
    return dict(zip(_COLUMNS, [*values, *figures.value[pair]], strict=True))


class Usual(NamedTuple):
    """By shape s: the usual gap is `slopes` × s. `sizes` is Σ weight × s², and `spread` is Σ variance × s²."""

    slopes: Floats
    sizes: Floats
    spread: Floats


def _noise(people: Floats, squares: Floats) -> Floats:
    """Each cell's mean squared error, shrunk toward that of its band, and the band's toward everyone's."""
    overall = max(squares.sum() / max(people.sum(), 1), 1e-12)
    bands = (squares.reshape(-1, 2).sum(axis=1) + overall) / (people.reshape(-1, 2).sum(axis=1) + 1)
    return (squares + _PRIOR_PEOPLE * bands.repeat(2)) / (people + _PRIOR_PEOPLE)


class Residuals:
    """What the adjusted gap's two models leave of the group and of the outcome. Each row counts as one person.

    A set of rows has the gap Σ `harm` / Σ `weight`, and Σ `variance` is that of its harm if nothing is unusual there.
    `overlap` is how much a row can say of any gap: nothing, if its columns give its group away.
    """

    def __init__(self, fit: Adjusted) -> None:
        sample, member, self._binary = fit.sample, fit.member, fit.binary
        self._design, outcome = replace(sample.design, counts=None), sample.outcome
        self._lean, self._error = fit.lean, fit.residual
        self._propensity, expected = member - self._lean, outcome - self._error
        if self._binary:
            expected = expected.clip(0, 1)
        else:
            self._error = self._error.clip(*np.quantile(self._error, _TAILS))
        self._plain = sample.mass / sample.mass.mean()
        self.overlap = self._plain * self._lean**2
        # Harm shows most in people who stood to be favoured, and nearly surely so. The tests listen to them most.
        focus = (expected + _EVENNESS) / (expected * (1 - expected) + _EVENNESS) if self._binary else 1
        self._mass = self._plain * focus
        self.harm, self.weight = -self._mass * self._lean * self._error, self._mass * self._lean**2
        # A few people who all fared alike show no variance, so it is taken from all of their group with like prospects.
        bands = np.searchsorted(np.quantile(expected, np.arange(1, _VARIANCE_BANDS) / _VARIANCE_BANDS), expected)
        self._cells = 2 * bands + member
        self._people, self._squares = self._by_cell(slice(None))
        self.variance = self._mass * self.weight * _noise(self._people, self._squares)[self._cells]
        self.least_gap = _LEAST_POINTS if self._binary else _LEAST_OF_AMOUNT * np.abs(outcome).mean()
        # The ways in which a gap can be the same everywhere: in points, in proportion to either outcome, or in odds.
        shapes = [expected, 1 - expected, expected * (1 - expected)] if self._binary else [np.abs(expected)]
        self._shapes = np.column_stack([np.ones(len(sample)), *shapes])

    def _by_cell(self, rows: np.ndarray | slice) -> tuple[Floats, Floats]:
        """The people, and the sum of their squared errors, by band of prospects and by side."""
        cells, size = self._cells[rows], 2 * _VARIANCE_BANDS
        people, squares = (np.bincount(cells, part, size).astype(float) for part in (None, self._error[rows] ** 2))
        return people, squares

    def reversed(self) -> "Residuals":
        """The same for the other of two groups."""
        other = copy(self)
        other.harm, other._lean, other._propensity = -self.harm, -self._lean, 1 - self._propensity
        return other

    def usual(self, rows: np.ndarray) -> Usual:
        """The gap that is usual among `rows`, in each of the shapes."""
        squares = self._shapes**2
        sizes = ((rows * self.weight) @ squares).clip(min=1e-12)
        return Usual((rows * self.harm) @ self._shapes / sizes, sizes, (rows * self.variance) @ squares)

    def excess(self, usual: Usual) -> Floats:
        """Each row's harm beyond the usual gap, in the shape that fits best.

        It sums to 0, or every subgroup of nearly everyone would stand out and crowd the real ones from the shortlist.
        """
        best = (usual.slopes**2 * usual.sizes).argmax()
        excess = self.harm - self.weight * self._shapes[:, best] * usual.slopes[best]
        return excess - self.weight * excess.sum() / self.weight.sum()

    def p_value(self, inside: np.ndarray, usual: Usual) -> float:
        """One-sided and uncorrected. These rows' gap must stand out from 0, and from the usual one in every shape."""
        mass, shapes, design = self._mass[inside], self._shapes[inside], self._design.take(inside)
        lean, error = self._centred(inside, mass)
        harm, weight = -mass * lean * error, mass * lean**2
        # Who is noisier than whom is learned outside, or harm done here would pass for the group's usual noise.
        people, squares = self._by_cell(inside)
        noise = _noise(self._people - people, self._squares - squares)[self._cells[inside]]
        variances = mass * weight * noise * max((mass * error) @ (mass * error) / (mass**2 @ noise), 1)
        left = harm - weight * harm.sum() / weight.sum()
        if not self._binary:  # an amount's spread can differ here although its mean does not
            variances *= max(left @ left / variances.sum(), 1)
        # The usual gap was fitted to these rows too, so it takes up part of their noise, and of their excess.
        through = weight @ shapes / usual.sizes
        outside = (usual.spread - self.variance[inside] @ shapes**2).clip(min=0)
        beyond = (variances @ (1 - shapes * through) ** 2 + through**2 * outside).clip(min=1e-12)
        excess = harm.sum() - weight @ shapes * usual.slopes
        z = min(harm.sum() / variances.sum() ** 0.5, (excess / beyond**0.5).min())
        # Rare refusals that happen to fall on a rare group make the upper tail heavier than the normal one.
        share = (self._propensity[inside] + self._lean[inside] - lean).clip(0, 1)
        skew = -(share * (1 - share) * (1 - 2 * share) * mass * error) @ (mass * error) ** 2 / variances.sum() ** 1.5
        # Clusters make the people count as so many times fewer.
        widening = np.fmax(design.variance(left) / max(left @ left, 1e-300), 1) ** 0.5
        tails = stats.pearson3.sf(z / widening, max(skew, 0) * widening), stats.t.sf(z / widening, design.df)
        return float(np.nan_to_num(np.max(tails), nan=1))

    def gap(self, inside: np.ndarray, usual: Usual) -> tuple[Estimate, float]:
        """The gap in these rows, in which everyone counts alike, and the largest that would be usual there."""
        mass, design = self._plain[inside], self._design.take(inside)
        lean, error = self._centred(inside, mass)
        harm, weight = -mass * lean * error, mass * lean**2
        gap, size = harm.sum() / weight.sum(), weight.sum()
        spread = design.variance(harm - weight * gap) ** 0.5 / size
        expected = (weight @ self._shapes[inside] * usual.slopes).max() / size
        return Estimate.normal(gap, spread, len(inside), design.df, _RIVALS), expected

    def _centred(self, inside: np.ndarray, mass: Floats) -> tuple[Floats, Floats]:
        """Whatever the two models miss in a subgroup as a whole would otherwise pass for a gap."""
        lean, error = self._lean[inside], self._error[inside]
        return lean - np.average(lean, weights=mass), error - np.average(error, weights=mass)


class Found(NamedTuple):
    """`p_value` is corrected for the whole search."""

    body: Body
    gap: float
    low: float
    high: float
    usual: float
    p_value: float


class _Scan:
    """`share` is the part of the error budget that this search may spend. A `mirror` is the other side's scan."""

    def __init__(
        self,
        residuals: Residuals,
        conjunctions: Conjunctions,
        most_conditions: int,
        share: float,
        mirror: "_Scan | None",
    ) -> None:
        self._residuals, self._conjunctions = residuals, conjunctions
        self._sums: tuple[list[Body], Floats]
        self._usual = residuals.usual(np.ones(len(residuals.weight), dtype=bool))
        values = np.column_stack(
            [residuals.excess(self._usual), residuals.variance, residuals.weight, residuals.overlap]
        )
        self._priors = np.array([_NEGATED if condition.negated else 1.0 for condition in conjunctions.conditions])
        self._sums = (mirror._sums[0], mirror._sums[1] * [-1, 1, 1, 1]) if mirror else conjunctions.sums(values)
        bodies, z, priors = self._screened(*self._sums)
        lengths = np.array([len(body) for body in bodies], dtype=int)
        totals = np.bincount(lengths - 1, priors, 3)
        # Only the best pairs are extended, but the correction is for every triple that could have been.
        totals[2] = self._priors.sum() ** 3 / 6 * bool(totals[1])
        budget = np.where(np.arange(3) < most_conditions, _BUDGET, 0) * (totals > 0)
        self._shares = share * budget / (budget.sum() or 1) / np.where(totals > 0, totals, 1)
        if self._shares[2]:
            parents = [bodies[place] for place in np.argsort(-z) if lengths[place] == 2][:_PARENTS]
            longer, longer_z, longer_priors = self._screened(*conjunctions.extensions(parents, values))
            bodies, z, priors = bodies + longer, np.append(z, longer_z), np.append(priors, longer_priors)
        # Each one's share of the level, in a weighted Bonferroni correction.
        allowed = priors * self._shares[[len(body) - 1 for body in bodies]]
        # The screening z is rough, so near misses get the exact test too.
        margin = z - norm.isf(allowed * LEVEL)
        best = [place for place in np.argsort(-margin)[:_SHORTLIST] if margin[place] > -1.2]
        self._shortlist, self._allowed = [bodies[place] for place in best], allowed[best]
        self.candidates = int((allowed > 0).sum())

    def confirmed(self) -> list[Found]:
        """The best subgroup, then those that still stand out without the people of the earlier ones."""
        residuals, members = self._residuals, self._conjunctions.members(self._shortlist).T
        single = [residuals.p_value(np.flatnonzero(inside), self._usual) for inside in members]
        p_values = np.array(single) / self._allowed
        rest, usual, found = np.ones(len(residuals.weight), dtype=bool), self._usual, list[Found]()
        for place in np.argsort(p_values)[: (p_values < LEVEL).sum()]:
            new, level = np.flatnonzero(members[place] & rest), LEVEL * self._allowed[place]
            if found and (residuals.overlap[new].sum() < _LEAST_OVERLAP or residuals.p_value(new, usual) >= level):
                continue
            plain, expected = residuals.gap(np.flatnonzero(members[place]), self._usual)
            gap, low, high = _honest(plain, max(expected, 0), single[place], level)
            if gap >= max(_LEAST_TIMES_USUAL * expected, residuals.least_gap):
                found.append(Found(self._shortlist[place], gap, low, high, expected, p_values[place]))
                rest &= ~members[place]
                usual = residuals.usual(rest)
        return found[:_MOST_FOUND]

    def detectable(self) -> float:
        """How far beyond the usual a gap must be, in a typical subgroup, to be found four times in five."""
        weight, variance = self._residuals.weight.sum(), self._residuals.variance.sum()
        if not self._shares.any():
            return np.inf
        bar = norm.isf(LEVEL * self._shares[1 if self._shares[1] else 0])
        return max((bar + norm.ppf(_POWER)) * np.sqrt(variance / TYPICAL_SHARE) / weight, self._residuals.least_gap)

    def _screened(self, bodies: list[Body], sums: Floats) -> tuple[list[Body], Floats, Floats]:
        """Those with enough people on both sides, with a rough z and the weight of each in the correction."""
        total = self._residuals.overlap.sum()
        kept = np.flatnonzero(np.minimum(sums[:, 3], total - sums[:, 3]) >= _LEAST_OVERLAP)
        bodies, (excess, variance, weight, overlap) = [bodies[place] for place in kept], sums[kept].T
        padded = np.array([body + (-1,) * (3 - len(body)) for body in bodies], dtype=int).reshape(-1, 3)
        middling = (overlap >= _MIDDLING[0] * total) & (overlap <= _MIDDLING[1] * total)
        priors = np.append(self._priors, 1)[padded].prod(axis=1) * np.where(middling, 1, _OTHER_SIZES)
        return bodies, excess / np.sqrt(variance * (1 - weight / self._residuals.weight.sum()) + 1e-300), priors


def _honest(gap: Estimate, usual: float, p_value: float, level: float) -> tuple[float, float, float]:
    """The gap without the winner's curse, and its interval.

    Its excess over the usual gap shrinks as the test statistic does under the likelihood given that it passed the bar
    (Ghosh, Zou and Wright 2008). Selection only inflates, so only the interval's low end moves with it.
    """
    bar, z = norm.isf(level), norm.isf(max(p_value, 1e-300))
    grid = np.linspace(max(z - 12, 0), z + 6, 400)
    likelihood = np.exp(norm.logpdf(z - grid) - norm.logcdf(grid - bar))
    likelihood /= likelihood.sum()
    statistics = np.array([grid @ likelihood, grid[np.searchsorted(likelihood.cumsum(), LEVEL / 2)]])
    shrunk, least = usual + (gap.value - usual) * statistics / z
    return float(shrunk), float(max(min(least, shrunk - (gap.value - gap.low)), 0)), float(gap.high)
