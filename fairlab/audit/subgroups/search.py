"""The search for one group's worst subgroups, with the chance of any false one held to its share of the level."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from fairlab.audit.subgroups.residuals import Residuals, Verdict
from fairlab.mining.conjunctions import Body, Conjunctions
from fairlab.stats.design import Floats
from fairlab.stats.estimates import LEVEL, Z95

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
_LEAST_WEIGHT = 10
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
        values = np.column_stack([residuals.excess(self._usual), residuals.variance, residuals.weight])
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
        verdicts = [residuals.judge(np.flatnonzero(inside), self._usual) for inside in members]
        allowed = self._allowed
        p_values = np.array([verdict.p_value for verdict in verdicts]) / allowed
        rest, usual, found = np.ones(len(residuals.weight), dtype=bool), self._usual, list[Found]()
        for place in np.argsort(p_values)[: (p_values < LEVEL).sum()]:
            inside, verdict = np.flatnonzero(members[place] & rest), verdicts[place]
            if found and not (
                residuals.weight[inside].sum() >= _LEAST_WEIGHT
                and residuals.judge(inside, usual).p_value < LEVEL * allowed[place]
            ):
                continue
            gap, low, high = _honest(verdict, allowed[place])
            if gap < max(_LEAST_TIMES_USUAL * verdict.usual, residuals.least_gap):
                continue
            found.append(Found(self._shortlist[place], gap, low, high, verdict.usual, p_values[place]))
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
        total = self._residuals.weight.sum()
        kept = np.flatnonzero(np.minimum(sums[:, 2], total - sums[:, 2]) >= _LEAST_WEIGHT)
        bodies, (excess, variance, weight) = [bodies[place] for place in kept], sums[kept].T
        padded = np.array([body + (-1,) * (3 - len(body)) for body in bodies], dtype=int).reshape(-1, 3)
        middling = (weight >= _MIDDLING[0] * total) & (weight <= _MIDDLING[1] * total)
        priors = np.append(self._priors, 1)[padded].prod(axis=1) * np.where(middling, 1, _OTHER_SIZES)
        return bodies, excess / np.sqrt(variance * (1 - weight / total) + 1e-300), priors


def _honest(verdict: Verdict, share: float) -> tuple[float, float, float]:
    """The gap without the winner's curse, and an interval that holds whichever subgroup had won.

    The gap is the mean of the likelihood given that it passed the bar (Ghosh, Zou and Wright 2008). Selection only
    inflates, so the interval is widened downward alone.
    """
    gap, error, bar, base = verdict.gap, verdict.error, norm.isf(LEVEL * share), max(verdict.usual, 0)
    z = max((gap - base) / error, bar)
    grid = np.linspace(max(z - 12, 0), z + 6, 400)
    likelihood = np.exp(norm.logpdf(z - grid) - norm.logcdf(grid - bar))
    shrunk = gap - error * (z - grid @ likelihood / likelihood.sum())
    return float(shrunk), gap - bar * error, gap + Z95 * max(error, verdict.observed_error)
