"""The gap that remains among comparable people, on plain arrays: matching, corrected by an outcome model."""

from collections.abc import Sequence

import numpy as np
import torch

from fairlab.audit.comparable.matching import TIE, Flags, Floats, Neighbours, Points
from fairlab.audit.comparable.outcome_model import Basis, OutcomeModel, guarded_variance
from fairlab.stats.estimates import MIN_ROWS, Estimate

CLOSE_QUANTILE = 0.99
_YARDSTICK_PEOPLE = 2_000
# A trait held by n members of the reference group has a leverage of about 1 / (n + 1): this is "fewer than ten".
_RARE_LEVERAGE = 0.1


class Reference:
    """The reference group: its people, how they were treated, and how near a match must be to count as close."""

    def __init__(
        self,
        coordinates: Floats,
        numbers: Floats,
        favourable: Flags,
        seed: int,
        device: torch.device,
        groups: Sequence[Floats] = (),
    ) -> None:
        """`numbers` are the numeric columns behind the coordinates, along which the outcome may bend.

        `groups` are the coordinates of each group that will be matched to this one.
        """
        random = np.random.default_rng(seed)
        self.device = device
        self.merged = Points.of(coordinates, favourable)
        self.model = OutcomeModel(self.merged, Basis(coordinates, numbers, random, groups))

        self._centre = coordinates.mean(axis=0)
        centred = coordinates - self._centre
        self._precision = np.linalg.inv(centred.T @ centred + np.eye(centred.shape[1]))
        places = random.permutation(self.merged.place)[:_YARDSTICK_PEOPLE]
        members = self.merged.coordinates[places]
        apart = Neighbours(members, self.merged, 1, device, selves=places).closest()
        self._furthest = np.quantile(apart, CLOSE_QUANTILE, method="higher") + TIE
        self.exact_only = self._furthest <= 2 * TIE
        own = self._leverage(members)
        self._rarest = max(np.quantile(own / (1 - own), CLOSE_QUANTILE, method="higher"), _RARE_LEVERAGE)

    def covers(self, points: Floats, distances: Floats) -> Flags:
        """Who has a close match: someone as near as members have among themselves, and no trait that they lack."""
        return (distances <= self._furthest) & (self._leverage(points) <= self._rarest)

    def _leverage(self, points: Floats) -> Floats:
        centred = points - self._centre
        return np.einsum("ij,ij->i", centred @ self._precision, centred)


class Match:
    """A group matched to the reference group, for any number of neighbours up to `most_k`."""

    def __init__(self, reference: Reference, coordinates: Floats, favourable: Flags, most_k: int) -> None:
        self._reference, self._favourable = reference, favourable
        self._merged = merged = Points.of(coordinates, favourable)
        self._neighbours = Neighbours(merged.coordinates, reference.merged, most_k, reference.device)
        self._terms = reference.model.basis(merged.coordinates)
        self._probability = reference.model.probability(self._terms)[merged.place]
        distances = self._neighbours.closest()
        self._covered = reference.covers(merged.coordinates, distances)
        self._shares = merged.people * self._covered / max(float(merged.people @ self._covered), 1)
        self.distance = distances[merged.place]
        self.close = self._covered[merged.place]
        self.exact_only = reference.exact_only

    def gap(self, k: int) -> Estimate:
        """The rate expected of the closely matched, were they treated as the reference group is, minus their rate."""
        n = int(self.close.sum())
        if n < MIN_ROWS:
            return Estimate.normal(np.nan, np.nan, n)
        expected, variance = self._reference.model.expected_rate(self._terms, self._shares, self._point_weights(k))
        probability = self._probability[self.close]
        outcomes = self._favourable[self.close]
        residuals = outcomes - probability
        squares = (residuals - residuals.mean()) ** 2 * n / (n - 1)
        variance += guarded_variance(np.full(n, n**-2.0), np.ones(n), squares, probability)
        return Estimate.normal(np.clip(expected, 0, 1) - outcomes.mean(), variance**0.5, n)

    def reference_weights(self, k: int) -> Floats:
        """How much each member of the reference group counts in the gap. They sum to 1."""
        return self._point_weights(k)[self._reference.merged.place]

    def neighbour_rates(self, k: int) -> tuple[Floats, Floats]:
        """For each person, the favourable rate of their k nearest in the reference group, and in their own."""
        merged, points = self._merged, np.arange(len(self._merged.coordinates))
        theirs = self._neighbours.weights(k) @ self._reference.merged.favoured
        own = Neighbours(merged.coordinates, merged, k, self._reference.device, selves=points).weights(k)
        others = (own @ merged.favoured)[merged.place] - own.diagonal()[merged.place] * self._favourable
        return theirs[merged.place], others

    def _point_weights(self, k: int) -> Floats:
        return self._shares @ self._neighbours.weights(k)


def spread(coordinates: Floats) -> float:
    """The standard deviation along the widest direction. A metric's own scale is arbitrary, so it is divided out."""
    widest = np.linalg.eigvalsh(np.atleast_2d(np.cov(coordinates, rowvar=False)))[-1]
    return float(np.sqrt(widest)) if widest > TIE**4 else 1.0
