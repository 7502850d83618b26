"""Subgroups in which a group fares worse than alike people of its reference group, beyond its overall gap.

With v and u for what the adjusted gap's models leave of the group and of the outcome, the gap in any set of rows is
−Σ v u / Σ v². Over all rows that is the adjusted gap itself. Conjunctions of up to three conditions are screened by
their sums, the best get an exact test, and a weighted Bonferroni correction covers the whole search.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import norm

from fairlab._utils.arguments import choice
from fairlab._utils.runner import each
from fairlab._utils.text import counted
from fairlab.audit import wording
from fairlab.audit.adjusted import Adjusted, Adjuster, Grounds
from fairlab.audit.comparison import Comparison
from fairlab.audit.facts import GAP, SUBGROUP, Finding, as_table
from fairlab.audit.measures import FALSE_NEGATIVES, FALSE_POSITIVES, AuditSettings, Within, measure, truth_of
from fairlab.audit.tables import subgroups_table
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.mining.items import Body, Conjunctions
from fairlab.results import Caution, Result
from fairlab.stats.estimates import LEVEL, Estimate, Floats

_LEAST_PEOPLE, _MOST_GROUPS = 100, 6
# The reference group is searched too, but is the less likely one to be harmed.
_REFERENCE_BUDGET = 0.1
# An amount's residuals are clipped at these quantiles.
_TAILS = (0.002, 0.998)
# A cell's variance is shrunk as if this many more people in it were average.
_PRIOR_PEOPLE, _VARIANCE_BANDS = 20, 10
# Where the columns all but fix the outcome, a small error of the trees can be significant. So a gap must reach this.
_LEAST_POINTS, _LEAST_OF_AMOUNT = 0.05, 0.02
# Added above and below in each person's weight in the tests, to keep the weights from growing extreme.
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
_TYPICAL_SHARE, _POWER = 0.05, 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups(Result):
    """What `find_subgroups` found.

    Attributes
    ----------
    table : DataFrame
        The confirmed subgroups, best first: `attribute`, `group`, `subgroup` in words, the group's `rows` there, and
        the `gap` among comparable people (`low` to `high`), whose `p_value` is corrected for the whole search.
        `usual_gap` is what the group's overall gap would give there. `value` and `reference_value` are the plain
        figures of the `measure` there, for the group and for the `reference_rows` of the `reference`.
    found : list of Finding
        The same, as facts.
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

    found: list[Finding]
    tested: int
    detectable: pd.DataFrame
    cautions: list[Caution]
    dataset: Dataset
    _members: list[np.ndarray]

    @cached_property
    def table(self) -> pd.DataFrame:
        start = as_table(self.found, "attribute", "group", subgroup="where", rows="rows", gap="estimate")
        rest = as_table(self.found, "measure", "reference", "reference_rows", "value", "reference_value")
        return start.join(as_table(self.found, "low", "high", "p_value", usual_gap="usual")).join(rest)

    @property
    def summary(self) -> str:
        return wording.subgroups_summary(self.found, self.tested, self.detectable, self.dataset.words)

    def _notes(self) -> list[str]:
        return wording.account_note(self.dataset)

    def _tables(self) -> list[pd.DataFrame]:
        return [subgroups_table(self.table, self.dataset.words)]

    def members(self, position: int) -> pd.Series:
        """By row id, whether each person of any group meets the conditions of the subgroup in this row of `table`."""
        if position not in range(len(self.found)):
            raise InputError(f"There is no subgroup {position!r}: the table has {counted(len(self.found), 'row')}.")
        return pd.Series(self._members[position], self.dataset.frame.index, name=self.found[position].where)


def find_subgroups(table: pd.DataFrame, spec: Spec, *, max_conditions: int = 3, within: Within = None) -> Subgroups:
    """Search for places where a group fares worse than alike people of its reference group, beyond its overall gap.

    The chance of confirming any subgroup where there is none is at most 5%. With a truth column, the two error rates
    are searched as well.

    Parameters
    ----------
    table, spec, within
        As for `group_rates`.
    max_conditions : {1, 2, 3}
        The most conditions that may describe a subgroup.

    Returns
    -------
    Subgroups

    Examples
    --------
    >>> import fairlab
    >>> table = fairlab.load_example("adult")[0][:10_000]
    >>> harmed = (table["sex"] == "Female") & (table["occupation"] == "Exec-managerial")
    >>> table.loc[harmed, "income"] = "<=50K"
    >>> where = fairlab.find_subgroups(table, fairlab.Spec("income", ">50K", ["sex"]), max_conditions=1)
    >>> where.table.loc[0, ["group", "subgroup"]].tolist()
    ['Female', 'occupation “Exec-managerial”']
    """
    max_conditions = choice("max_conditions", max_conditions, (1, 2, 3))
    found = subgroups_of(prepare(table, spec), AuditSettings(within=within), None, max_conditions)
    warn_all(found.cautions)
    return found


class _Pair(NamedTuple):
    """A `group` and its reference, to be searched by one measure. `budgets` has a second if both are searched."""

    group: int
    measure: str
    fit: Adjusted
    budgets: list[float]


class _Searched(NamedTuple):
    """What one group's search gave: each subgroup with its members, how many it tested, and its `detectable` line."""

    found: list[tuple[Finding, np.ndarray]]
    tested: int
    detectable: tuple[str, str, float]


def subgroups_of(
    dataset: Dataset, settings: AuditSettings, comparison: Comparison | BaseException | None, max_conditions: int = 3
) -> Subgroups:
    """`find_subgroups` of a prepared dataset. It takes up the fits of a `comparison` of the same."""
    pairs = list(_pairs(dataset, settings, comparison if isinstance(comparison, Comparison) else None))
    search = partial(_search, dataset, max_conditions, sum(sum(pair.budgets) for pair in pairs))
    searches = [one for both in each("Searching subgroups", search, pairs) for one in both]
    found = sorted((one for searched in searches for one in searched.found), key=lambda one: one[0].p_value)
    detectable = pd.DataFrame([one.detectable for one in searches], columns=["attribute", "group", "gap"])
    tested, members = sum(one.tested for one in searches), [rows for _, rows in found]
    return Subgroups([one for one, _ in found], tested, detectable, list(dataset.cautions), dataset, members)


def _pairs(dataset: Dataset, settings: AuditSettings, comparison: Comparison | None) -> Iterator[_Pair]:
    """The largest known groups against the reference, and the reference against the largest of them."""
    adjuster = comparison.adjuster if comparison else Adjuster(dataset, settings)
    # A discounted direction would pass for harm wherever it matters most, so here each column counts in full.
    grounds = Grounds(comparison.grounds.columns) if comparison else Grounds.of(dataset, None)
    measures: dict[str, np.ndarray | None] = {"": None}
    if dataset.truth is not None and not dataset.spec.amount:
        measures |= dict(zip([FALSE_NEGATIVES, FALSE_POSITIVES], truth_of(dataset), strict=True))
    for split in (one for one in groupings(dataset, False) if set(dataset.features) - set(one.columns)):
        for name, among in measures.items():
            rows = slice(None) if among is None else among
            values, design = dataset.values[rows], dataset.design.take(rows)
            people = np.bincount(split.codes[rows], design.counts, len(split.groups))
            enough = ~split.unknown & (np.minimum(people, people[split.reference]) >= _LEAST_PEOPLE)
            enough[split.reference] = False
            largest = [int(code) for code in np.argsort(-people, kind="stable") if enough[code]][:_MOST_GROUPS]
            if not largest or values.min() == values.max() or design.df <= 3:
                continue
            if comparison and among is None:
                fits = comparison.fits_in_full
            else:
                fits = adjuster.fit(adjuster.sample(split, among), grounds, largest)
            budgets = [1, _REFERENCE_BUDGET]
            for code in largest:
                if (fit := fits[split.attribute, split.groups[code]]) and fit.overlaps:
                    yield _Pair(code, name, fit, budgets)
                    budgets = [1]


def _search(dataset: Dataset, most_conditions: int, total_budget: float, pair: _Pair) -> list[_Searched]:
    split, residuals, searches = pair.fit.sample.grouping, Residuals(pair.fit), []
    frame = dataset.frame[[name for name in dataset.features if name not in split.columns]].iloc[pair.fit.sample.rows]
    bins = {name: edges for name, edges in dataset.spec.bins.items() if name in frame}
    conjunctions = Conjunctions(frame, max(_LEAST_PEOPLE / 2, len(frame) / 200), bins=bins)
    screened, codes = _screened(residuals, conjunctions), (pair.group, split.reference)
    for budget in pair.budgets:
        scan, found = _Scan(residuals, conjunctions, screened, most_conditions, budget / total_budget), []
        for body, figures in scan.confirmed():
            members = conjunctions.members([body], dataset.frame)[:, 0]
            one = Finding.of(SUBGROUP, measure(dataset, split, pair.measure, members), *codes)
            where = " and ".join(dataset.words.condition(*part) for part in conjunctions.parts(body))
            found.append((replace(one, where=where, verdict=GAP, amount=dataset.spec.amount, **figures), members))
        searches.append(_Searched(found, scan.tested, (split.attribute, split.groups[codes[0]], scan.detectable())))
        residuals, screened, codes = residuals.reversed(), screened._replace(z=-screened.z), codes[::-1]
    return searches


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
        sample, member, self.binary = fit.sample, fit.member, fit.binary
        self._design, outcome = replace(sample.design, counts=None), sample.outcome
        self._v, self._error = fit.v, fit.residual
        self._propensity, expected = member - self._v, outcome - self._error
        if self.binary:
            expected = expected.clip(0, 1)
        else:
            self._error = self._error.clip(*np.quantile(self._error, _TAILS))
        self._plain = sample.mass / sample.mass.mean()
        self.overlap = self._plain * self._v**2
        # Harm shows most in people who stood to be favoured, and nearly surely so. They weigh most in the tests.
        focus = (expected + _EVENNESS) / (expected * (1 - expected) + _EVENNESS) if self.binary else 1
        self._mass = self._plain * focus
        self.harm, self.weight = -self._mass * self._v * self._error, self._mass * self._v**2
        # A few people who all fared alike show no variance, so it is taken from all of their group with like prospects.
        bands = np.searchsorted(np.quantile(expected, np.arange(1, _VARIANCE_BANDS) / _VARIANCE_BANDS), expected)
        self._cells = 2 * bands + member
        self._people, self._squares = self._by_cell(slice(None))
        self.variance = self._mass * self.weight * _noise(self._people, self._squares)[self._cells]
        self.least_gap = _LEAST_POINTS if self.binary else _LEAST_OF_AMOUNT * np.abs(outcome).mean()
        # The ways in which a gap can be the same everywhere: in points, in proportion to either outcome, or in odds.
        shapes = [expected, 1 - expected, expected * (1 - expected)] if self.binary else [np.abs(expected)]
        self._shapes = np.column_stack([np.ones(len(sample)), *shapes])

    def _by_cell(self, rows: np.ndarray | slice) -> tuple[Floats, Floats]:
        """The people, and the sum of their squared errors, by band of prospects and by side."""
        cells, size = self._cells[rows], 2 * _VARIANCE_BANDS
        people, squares = (np.bincount(cells, part, size).astype(float) for part in (None, self._error[rows] ** 2))
        return people, squares

    def reversed(self) -> "Residuals":
        """The same for the other of two groups."""
        other = copy(self)
        other.harm, other._v, other._propensity = -self.harm, -self._v, 1 - self._propensity
        return other

    def usual(self, rows: np.ndarray) -> Usual:
        """The gap that is usual among `rows`, in each of the shapes."""
        squares = self._shapes**2
        sizes = ((rows * self.weight) @ squares).clip(min=1e-12)
        return Usual((rows * self.harm) @ self._shapes / sizes, sizes, (rows * self.variance) @ squares)

    def summands(self) -> Floats:
        """By row: the harm beyond the usual gap in the shape that fits best, the variance, weight and overlap.

        The first sums to 0, or every subgroup of nearly everyone would stand out and crowd out the real ones.
        """
        usual = self.usual(np.ones(len(self.weight), dtype=bool))
        best = (usual.slopes**2 * usual.sizes).argmax()
        excess = self.harm - self.weight * self._shapes[:, best] * usual.slopes[best]
        excess -= self.weight * excess.sum() / self.weight.sum()
        return np.column_stack([excess, self.variance, self.weight, self.overlap])

    def p_value(self, inside: np.ndarray, usual: Usual) -> float:
        """One-sided and uncorrected. These rows' gap must stand out from 0, and from the usual one in every shape."""
        mass, shapes, design = self._mass[inside], self._shapes[inside], self._design.take(inside)
        v, error = self._centred(inside, mass)
        harm, weight = -mass * v * error, mass * v**2
        # The variances are estimated from the other rows, or harm done here would pass for the group's usual noise.
        people, squares = self._by_cell(inside)
        noise = _noise(self._people - people, self._squares - squares)[self._cells[inside]]
        variances = mass * weight * noise * max((mass * error) @ (mass * error) / (mass**2 @ noise), 1)
        left = harm - weight * harm.sum() / weight.sum()
        if not self.binary:  # an amount's spread can differ here although its mean does not
            variances *= max(left @ left / variances.sum(), 1)
        # The usual gap was fitted to these rows too, so it takes up part of their noise, and of their excess.
        through = weight @ shapes / usual.sizes
        outside = (usual.spread - self.variance[inside] @ shapes**2).clip(min=0)
        beyond = (variances @ (1 - shapes * through) ** 2 + through**2 * outside).clip(min=1e-12)
        excess = harm.sum() - weight @ shapes * usual.slopes
        z = min(harm.sum() / variances.sum() ** 0.5, (excess / beyond**0.5).min())
        # Rare refusals that happen to fall on a rare group make the upper tail heavier than the normal one.
        share = (self._propensity[inside] + self._v[inside] - v).clip(0, 1)
        skew = -(share * (1 - share) * (1 - 2 * share) * mass * error) @ (mass * error) ** 2 / variances.sum() ** 1.5
        # Clusters make the people count as so many times fewer.
        widening = np.fmax(design.variance(left) / max(left @ left, 1e-300), 1) ** 0.5
        tails = stats.pearson3.sf(z / widening, max(skew, 0) * widening), stats.t.sf(z / widening, design.df)
        return float(np.nan_to_num(np.max(tails), nan=1))

    def gap(self, inside: np.ndarray, usual: Usual) -> tuple[Estimate, float]:
        """The gap in these rows, in which everyone counts alike, and the largest that would be usual there."""
        mass, design = self._plain[inside], self._design.take(inside)
        v, error = self._centred(inside, mass)
        harm, weight = -mass * v * error, mass * v**2
        gap, size = harm.sum() / weight.sum(), weight.sum()
        spread = design.variance(harm - weight * gap) ** 0.5 / size
        expected = (weight @ self._shapes[inside] * usual.slopes).max() / size
        return Estimate.normal(gap, spread, len(inside), design.df, _RIVALS), expected

    def _centred(self, inside: np.ndarray, mass: Floats) -> tuple[Floats, Floats]:
        """Whatever the two models miss in a subgroup as a whole would otherwise pass for a gap."""
        v, error = self._v[inside], self._error[inside]
        return v - np.average(v, weights=mass), error - np.average(error, weights=mass)


class _Screened(NamedTuple):
    """Conjunctions with enough people on both sides, each with a rough `z` and its weight in the correction."""

    bodies: list[Body]
    lengths: np.ndarray
    z: Floats
    priors: Floats


def _priors(conjunctions: Conjunctions) -> Floats:
    return np.array([_NEGATED if condition.negated else 1.0 for condition in conjunctions.conditions])


def _screened(residuals: Residuals, conjunctions: Conjunctions, parents: list[Body] | None = None) -> _Screened:
    """All single conditions and pairs, or else the `parents` with one more condition."""
    values, total = residuals.summands(), residuals.overlap.sum()
    bodies, sums = conjunctions.sums(values) if parents is None else conjunctions.extensions(parents, values)
    kept = np.flatnonzero(np.minimum(sums[:, 3], total - sums[:, 3]) >= _LEAST_OVERLAP)
    bodies, (excess, variance, weight, overlap) = [bodies[place] for place in kept], sums[kept].T
    padded = np.array([body + (-1,) * (3 - len(body)) for body in bodies], dtype=int).reshape(-1, 3)
    middling = (overlap >= _MIDDLING[0] * total) & (overlap <= _MIDDLING[1] * total)
    priors = np.append(_priors(conjunctions), 1)[padded].prod(axis=1) * np.where(middling, 1, _OTHER_SIZES)
    z = excess / np.sqrt(variance * (1 - weight / residuals.weight.sum()) + 1e-300)
    return _Screened(bodies, (padded >= 0).sum(axis=1), z, priors)


class _Scan:
    """One group's search, which spends this `share` of the error budget on up to `most` conditions."""

    def __init__(self, residuals: Residuals, conjunctions: Conjunctions, short: _Screened, most: int, share: float):
        self._residuals, self._conjunctions, (bodies, lengths, z, priors) = residuals, conjunctions, short
        totals = np.bincount(lengths - 1, priors, 3)
        # Only the best pairs are extended, but the correction is for every triple that could have been.
        totals[2] = _priors(conjunctions).sum() ** 3 / 6 if totals[1] else 0
        budget = np.where(np.arange(3) < most, _BUDGET, 0) * (totals > 0)
        self._shares = share * budget / (budget.sum() or 1) / np.where(totals > 0, totals, 1)
        if self._shares[2]:
            order = np.argsort(-z)
            long = _screened(residuals, conjunctions, [bodies[at] for at in order[lengths[order] == 2][:_PARENTS]])
            bodies, (lengths, z, priors) = bodies + long.bodies, map(np.append, short[1:], long[1:])
        allowed = priors * self._shares[lengths - 1]  # each one's share of the level
        # The screening z is rough, so near misses get the exact test too.
        margin = z - norm.isf(allowed * LEVEL)
        best = [place for place in np.argsort(-margin)[:_SHORTLIST] if margin[place] > -1.2]
        self._shortlist, self._allowed = [bodies[place] for place in best], allowed[best]
        self.tested = int((allowed > 0).sum())

    def confirmed(self) -> list[tuple[Body, dict[str, Any]]]:
        """The best subgroup and its figures, then those that still stand out without the people of earlier ones."""
        residuals, members = self._residuals, self._conjunctions.members(self._shortlist).T
        rest, found = np.ones(len(residuals.weight), dtype=bool), list[tuple[Body, dict[str, Any]]]()
        overall = usual = residuals.usual(rest)
        single = np.array([residuals.p_value(np.flatnonzero(inside), overall) for inside in members])
        p_values = single / self._allowed
        for place in np.argsort(p_values)[: (p_values < LEVEL).sum()]:
            new, level = np.flatnonzero(members[place] & rest), LEVEL * self._allowed[place]
            if found and (residuals.overlap[new].sum() < _LEAST_OVERLAP or residuals.p_value(new, usual) >= level):
                continue
            plain, expected = residuals.gap(np.flatnonzero(members[place]), overall)
            shrunk = _shrunk(plain, max(expected, 0), single[place], level)
            if shrunk[0] >= max(_LEAST_TIMES_USUAL * expected, residuals.least_gap):
                gap, low, high = np.minimum(shrunk, 1 if residuals.binary else np.inf).tolist()
                figures = {"estimate": gap, "low": low, "high": high, "usual": expected, "p_value": p_values[place]}
                found.append((self._shortlist[place], figures))
                rest &= ~members[place]
                usual = residuals.usual(rest)
        return found[:_MOST_FOUND]

    def detectable(self) -> float:
        """How far beyond the usual a gap must be, in a typical subgroup, to be found four times in five."""
        weight, variance = self._residuals.weight.sum(), self._residuals.variance.sum()
        if not self._shares.any():
            return np.inf
        bar = norm.isf(LEVEL * self._shares[1 if self._shares[1] else 0])
        return max((bar + norm.ppf(_POWER)) * np.sqrt(variance / _TYPICAL_SHARE) / weight, self._residuals.least_gap)


def _shrunk(gap: Estimate, usual: float, p_value: float, level: float) -> tuple[float, float, float]:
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
