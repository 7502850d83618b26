"""The search for one group's worst subgroups, with the chance of any false one held to its share of the level."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from fairlab.audit.subgroups.residuals import Residuals
from fairlab.mining.conjunctions import Body, Conjunctions
from fairlab.stats.design import Floats
from fairlab.stats.estimates import LEVEL, Estimate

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


class Found(NamedTuple):
    """`p_value` is corrected for the whole search."""

    body: Body
    gap: float
    low: float
    high: float
    usual: float
    p_value: float


class Search:
    """`share` is the part of the error budget that this search may spend."""

    def __init__(self, residuals: Residuals, conjunctions: Conjunctions, most_conditions: int, share: float) -> None:
        self._residuals, self._conjunctions = residuals, conjunctions
        self._usual = residuals.usual(np.ones(len(residuals.weight), dtype=bool))
        values = np.column_stack(
            [residuals.excess(self._usual), residuals.variance, residuals.weight, residuals.overlap]
        )
        self._priors = np.array([_NEGATED if condition.negated else 1.0 for condition in conjunctions.conditions])
        bodies, z, priors = self._screened(*conjunctions.sums(values))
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
