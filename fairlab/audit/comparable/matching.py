"""The gap that remains among comparable people, on plain arrays: matching, corrected by an outcome model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse

from fairlab.audit.comparable.outcome_model import Basis, OutcomeModel
from fairlab.audit.comparable.outcomes import Link
from fairlab.audit.comparable.search import TIE, Search
from fairlab.audit.comparable.space import Flags, Moments, Placed, Points, Positions
from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import MIN_ROWS, Estimate

CLOSE_QUANTILE = 0.99
_YARDSTICK_PEOPLE = 2_000
_MOST_SHUFFLED = 2_000_000
_MOST_OF_A_CLUSTER = 256
# A trait held by n members of the reference group has a leverage of about 1 / (n + 1): this is "fewer than ten".
_RARE_LEVERAGE = 0.1
# In a wide table everyone has rare traits, so leverage tells no one apart, not even by a second coding of their group.
# The model would be sure of nonsense for those who are this many times as typical of a group as any reference member.
_BEYOND_ANY_MEMBER = 2.0


class Reference:
    """The reference group: its people, how they were treated, and how near a match must be to count as close.

    `numbers` are, by row, the numeric columns behind the coordinates, along which the outcome may bend. `groups` are
    those that will be matched to this one. A metric's own scale is arbitrary, so distances are in a `unit`: the
    standard deviation along the widest direction.
    """

    def __init__(
        self, points: Points, numbers: Floats, groups: Sequence[Points], link: Link, seed: int, device: torch.device
    ) -> None:
        random, moments = np.random.default_rng(seed), Moments.of(points)
        spreads, directions = moments.spectrum(points.placed.root)
        widest = spreads.max(initial=0) / (moments.people - 1)
        self.unit, self.device = float(np.sqrt(widest)) if widest > TIE**4 else 1.0, device
        self.points = points = replace(points, placed=points.placed.in_units_of(self.unit))
        spreads, axes = spreads / self.unit**2, points.placed.root @ directions
        self.model = OutcomeModel(points, Basis(points, moments, (spreads, axes), numbers, groups, random), link)
        self.search = Search(points.placed, points.people, device)

        whitened = axes / np.sqrt(spreads + 1)
        self._centre, self._precision = moments.mean, whitened @ whitened.T
        people = int(moments.people)
        persons = random.permutation(people) if people <= _MOST_SHUFFLED else random.choice(people, _YARDSTICK_PEOPLE)
        rows = points.rows_of(persons[:_YARDSTICK_PEOPLE])
        self.furthest = np.quantile(self._apart(rows), CLOSE_QUANTILE, method="higher") + TIE
        self.exact_only = bool(self.furthest <= 2 * TIE)
        own = points.placed[points.place[rows]].squares(self._precision, self._centre)
        self._rarest = max(np.quantile(own / (1 - own), CLOSE_QUANTILE, method="higher"), _RARE_LEVERAGE)
        membership = self.model.basis.membership
        self._most_marked = (points.placed.features @ membership).max(axis=0) - self._centre @ membership

    def _apart(self, rows: Positions) -> Floats:
        """From each of these rows to the nearest other person, who must be of another cluster if there are any."""
        points, clusters = self.points, self.points.design.clusters
        places, apart, most = points.place[rows], np.empty(len(rows)), 1
        if clusters is not None:
            fellows = sparse.csr_array((points.counts, (clusters, points.place)))
            most = int(min(fellows.sum(axis=1).max(), _MOST_OF_A_CLUSTER))
        for found in self.search.nearest(points.placed[places], most + 1):
            asking = found.queries[found.owner]
            own = found.points == places[asking] if clusters is None else fellows[clusters[rows[asking]], found.points]
            apart[found.queries] = found.without(own).radius(1)
        return apart

    def has_the_traits(self, people: Placed) -> Flags:
        """Who has no trait that the reference group all but lacks, alone or in a mix that marks out a group."""
        marks = people.features @ self.model.basis.membership - self._centre @ self.model.basis.membership
        marked = (marks > _BEYOND_ANY_MEMBER * self._most_marked + TIE).any(axis=1)
        return ~marked & (people.squares(self._precision, self._centre) <= self._rarest)


class Match:
    """A group matched to the reference group, once for each number of neighbours in `ks`.

    By row: the `distance` to the nearest counterpart, and whether that is a `close` match.
    """

    def __init__(self, reference: Reference, group: Points, ks: Sequence[int]) -> None:
        others = reference.points
        self.reference = reference
        self.group = group = replace(group, placed=replace(others.placed, features=group.placed.features))
        distances, covered = np.empty(len(group.placed)), reference.has_the_traits(group.placed)
        self._weights = {k: np.zeros(len(others.placed)) for k in ks}
        self._theirs = {k: np.empty(len(group.placed)) for k in ks}
        totals = others.total - (0 if reference.model.link.binary else others.mass * reference.model.fitted)
        # The pairs are summed up as they come, since among categories a person can tie with thousands.
        for found in reference.search.nearest(group.placed, max(ks)):
            distances[found.queries] = found.radius(1)
            covered[found.queries] &= distances[found.queries] <= reference.furthest
            mass = (group.mass[found.queries] * covered[found.queries])[found.owner]
            for k in ks:
                weights = found.weights(k)
                weights /= found.sums(weights * others.mass[found.points])[found.owner]
                np.add.at(self._weights[k], found.points, weights * mass)
                self._theirs[k][found.queries] = found.sums(weights * totals[found.points])
        self._mass = float(group.mass @ covered) or 1.0
        self._shares = group.mass * covered / self._mass
        self.distance, self.close = distances[group.place], covered[group.place]
        self.matched = int(group.people @ covered)

    def gaps(self) -> dict[int, tuple[Estimate, float]]:
        """By k: the mean expected of the closely matched, were they treated as the reference is, minus their own mean.

        Beside it stands that expected mean.
        """
        if self.matched < MIN_ROWS:
            return dict.fromkeys(self._weights, (Estimate.normal(np.nan, np.nan, self.matched), np.nan))
        model, group, others, close = self.reference.model, self.group, self.reference.points, self.close
        terms = model.basis(group.placed)
        predicted, own_pull = model.predict(terms)[group.place[close]], group.weights[close] / self._mass
        shares, residuals = own_pull * group.counts[close], group.values[close] - predicted
        residuals = (residuals - shares @ residuals) * np.sqrt(self.matched / (self.matched - 1))
        own = _Side(group.design.take(close), -own_pull, residuals, model.link.slope(predicted))
        gaps = {}
        for k, weights in self._weights.items():
            expected, pull, unlearned = model.expected(terms, self._shares, weights / self._mass)
            expected = float(np.clip(expected, 0, 1)) if model.link.binary else expected
            sides = own, _Side(others.design, pull, model.residuals, model.slope[others.place])
            error = np.sqrt(_variance(sides, model.dispersion) + unlearned)
            freedom = np.inf if model.link.binary and group.design.simple else min(side.freedom() for side in sides)
            gap = expected - shares @ group.values[close] if freedom else np.nan
            gaps[k] = Estimate.normal(gap, error, self.matched, freedom or np.nan), expected
        return gaps

    def reference_weights(self, k: int) -> Floats:
        """How much each row of the reference group counts in the gap. They sum to 1."""
        others = self.reference.points
        return self._weights[k][others.place] * others.counts * others.weights / self._mass

    def neighbour_means(self, k: int) -> tuple[Floats, Floats]:
        """For each row, the mean outcome of its k nearest in the reference group, and in its own.

        Amounts are moved by the model to the row's own place, or whoever has seniors nearby would seem underpaid.
        """
        group, model = self.group, self.reference.model
        base = np.zeros(len(group.placed)) if model.link.binary else model.predict(model.basis(group.placed))
        totals, values = group.total - group.mass * base, group.values - base[group.place]
        total, mass, itself = np.empty((3, len(group.placed)))
        for found in Search(group.placed, group.people, self.reference.device).nearest(group.placed, k + 1):
            at_home = found.points == found.queries[found.owner]
            weights = found.without(at_home).weights(k)
            for sums, amounts in [
                (total, totals[found.points]),
                (mass, group.mass[found.points]),
                (itself, at_home),
            ]:
                sums[found.queries] = found.sums(weights * amounts)
        own = itself[group.place] * group.weights
        others = (total[group.place] - own * values) / (mass[group.place] - own)
        return (base + self._theirs[k])[group.place], base[group.place] + others


class _Side:
    """One group's rows: the `pull` of each person's outcome on the gap, its residual, and the model's slope there."""

    def __init__(self, design: Design, pull: Floats, residuals: Floats, slope: Floats) -> None:
        people = design.people(len(pull))
        self.design, self.slope, self.influence = design, slope, people * pull * residuals
        self.squares, self._pull, self._people = people * pull**2, pull, people

    def freedom(self) -> float:
        """One less than the number of equal, independent units that the side is worth. 0 if it is a single one."""
        if self.design.clusters is None:
            return max((self._people @ np.abs(self._pull)) ** 2 / self.squares.sum() - 1, 1)
        sizes = np.bincount(self.design.clusters, self._people * np.abs(self._pull))
        return max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1) if np.count_nonzero(sizes) > 1 else 0


def _variance(sides: Sequence[_Side], dispersion: float) -> float:
    """The variance of the gap, kept honest for a few people who all had the same outcome.

    On each side it is the larger of what the residuals show and what the model expects, plus one person's worth of
    doubt. Clusters, which the sides may share, can only raise it.
    """
    variance = 0.0
    for side in sides:
        observed = float(Design(side.design.counts).variance(side.influence))
        variance += max(observed, dispersion * side.squares @ side.slope) + dispersion * side.squares.sum() ** 2
    clusters = [side.design.clusters for side in sides if side.design.clusters is not None]
    if not clusters:
        return variance
    together = Design(clusters=np.concatenate(clusters)).variance(np.concatenate([side.influence for side in sides]))
    return float(np.fmax(variance, together))
