"""How the reference group is treated, as a smooth function of the metric's coordinates.

The model only corrects for what matching leaves unequal. It is a ridge logistic regression on a basis that is chosen
without looking at the outcomes, so the pull of each outcome on the gap has a closed form, and overfitting is
accounted for without random folds.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from sklearn.metrics.pairwise import euclidean_distances

from fairlab.audit.comparable.matching import Floats, Points

# Every coefficient has a standard normal prior, so a term's scale says how large an effect is plausible.
_INTERCEPT_SCALE = 5.0
_LINEAR_SCALE = 1.0
_RAMP_SCALE = 3.0
_BUMP_SCALE = 4.0
_MEMBERSHIP_SCALE = 2.5
_MEMBERSHIP_RIDGE = 5.0
_MOST_BUMPS = 48
_MOST_RAMPS = 128
_MOST_RAMPS_A_COLUMN = 16
_PEOPLE_A_RAMP = 8
_PEOPLE_A_BUMP = 40
_MANY_POINTS = 10_000
_MOST_STEPS = 200
# In squared standard errors. One more step from this near leaves about the square of it.
_NEARLY_THERE = 1e-3


class Basis:
    """An intercept, the coordinates, ramps along each numeric column, and Gaussian bumps for interactions.

    A numeric column enters only as the metric sees it: as its least-squares fit from the coordinates.

    One more term for each of the `groups` to be compared says how typical of it a person is. The prior shrinks the
    effects of many small levels, such as branches; where these follow the group's share, what it took from them would
    otherwise add up to a false gap.
    """

    def __init__(
        self, coordinates: Floats, numbers: Floats, random: np.random.Generator, groups: Sequence[Floats] = ()
    ) -> None:
        self._to_membership = _membership(coordinates, groups)
        self._centre, self._number_centre = coordinates.mean(axis=0), numbers.mean(axis=0)
        centred = coordinates - self._centre
        inverse = np.linalg.pinv(centred.T @ centred, rcond=1e-10, hermitian=True)
        self._to_numbers = inverse @ (centred.T @ numbers)
        ramps = min(len(centred) // _PEOPLE_A_RAMP, _MOST_RAMPS) // max(numbers.shape[1], 1)
        self._knots = [_knots(column, min(ramps, _MOST_RAMPS_A_COLUMN)) for column in numbers.T]
        bumps = np.clip(len(centred) // _PEOPLE_A_BUMP, 2, _MOST_BUMPS)
        self._landmarks = centred[random.choice(len(centred), bumps, replace=False)]
        self._width = euclidean_distances(self._landmarks, squared=True).mean() / 2 + 1e-6

    def __call__(self, points: Floats) -> Floats:
        centred = points - self._centre
        numbers = centred @ self._to_numbers + self._number_centre
        ramps = [
            _RAMP_SCALE * (np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1) - 0.5)
            for column, knots in zip(numbers.T, self._knots, strict=True)
        ]
        bumps = np.exp(-euclidean_distances(centred, self._landmarks, squared=True) / self._width)
        intercept = np.full((len(points), 1), _INTERCEPT_SCALE)
        membership = _MEMBERSHIP_SCALE * (centred @ self._to_membership)
        return np.hstack([intercept, _LINEAR_SCALE * centred, membership, *ramps, _BUMP_SCALE * bumps])


def _membership(reference: Floats, groups: Sequence[Floats]) -> Floats:
    """For each group, the slopes of a linear discriminant: about the log-odds of being in it and not the reference."""
    everyone = [reference, *groups]
    people, means = np.array([len(part) for part in everyone]), np.array([part.mean(axis=0) for part in everyone])
    centre = np.average(means, axis=0, weights=people)
    scatter = _MEMBERSHIP_RIDGE * np.eye(len(centre))
    for part in everyone:
        centred = part - centre
        scatter += centred.T @ centred
    return np.linalg.solve(scatter / people.sum(), (means[1:] - means[0]).T)


def _knots(column: Floats, ramps: int) -> Floats:
    # Quantiles of the distinct values, so that a column that is mostly zeros still gets ramps.
    return np.unique(np.quantile(np.unique(column), np.linspace(0, 1, ramps + 1), method="nearest"))


class OutcomeModel:
    """The probability of a favourable outcome for a member of `merged`."""

    def __init__(self, merged: Points, basis: Basis) -> None:
        self.basis = basis
        self._merged = merged
        self._terms = basis(merged.coordinates)
        self._coefficients = _fit(self._terms, merged.people, merged.favoured)
        self.fitted = self.probability(self._terms)
        self._slope = self.fitted * (1 - self.fitted)
        weighted = self._terms * np.sqrt(merged.people * self._slope)[:, None]
        self._covariance = np.linalg.inv(weighted.T @ weighted + np.eye(weighted.shape[1]))
        # A fit leans toward its own rows. Dividing by 1 − leverage gives the residual with that row left out.
        leverage = self._slope * np.einsum("ij,ij->i", self._terms @ self._covariance, self._terms)
        refused = merged.people - merged.favoured
        squares = merged.favoured * (1 - self.fitted) ** 2 + refused * self.fitted**2
        self._held_out_squares = squares / (1 - leverage) ** 2

    def probability(self, terms: Floats) -> Floats:
        """The prediction for rows of `basis`."""
        return expit(terms @ self._coefficients)

    def expected_rate(self, terms: Floats, shares: Floats, weights: Floats) -> tuple[float, float]:
        """The favourable rate that a group would have if treated as the reference group is, and its variance.

        The group stands at `terms` in the given `shares`. `weights` is the matching weight of each single member of
        the reference, by point. The rate is the model's mean for the group plus the matched mean of its residuals.
        """
        merged, probability = self._merged, self.probability(terms)
        rate = shares @ probability + weights @ (merged.favoured - merged.people * self.fitted)
        # An outcome moves the rate through its weight, and through the model wherever the match is uneven.
        unevenness = (shares * probability * (1 - probability)) @ terms - (
            weights * merged.people * self._slope
        ) @ self._terms
        through_model = self._covariance @ unevenness
        pull = (weights + self._terms @ through_model) ** 2
        variance = guarded_variance(pull, merged.people, self._held_out_squares, self.fitted)
        # The last term is the prior's: what the reference group's outcomes could not teach the model.
        return float(rate), variance + float(through_model @ through_model)


def guarded_variance(squared_weights: Floats, people: Floats, squared_residuals: Floats, probability: Floats) -> float:
    """The variance of a weighted mean of outcomes, kept honest for a few people who all had the same outcome.

    It is the larger of what the residuals show and what the model expects, plus one person's worth of doubt.
    """
    observed = squared_weights @ squared_residuals
    expected = squared_weights @ (people * probability * (1 - probability))
    return float(max(observed, expected) + (squared_weights @ people) ** 2)


def _fit(terms: Floats, people: Floats, favoured: Floats) -> Floats:
    """The most probable coefficients, by Newton's method on counts. scikit-learn's takes three times as long."""

    def loss(coefficients: Floats, logits: Floats) -> float:
        return float(people @ np.logaddexp(0, logits) - favoured @ logits + coefficients @ coefficients / 2)

    # On many rows, starting from the fit to an eighth of them halves the work. The optimum is the same.
    many = len(terms) > _MANY_POINTS
    coefficients = _fit(terms[::8], people[::8], favoured[::8]) if many else np.zeros(terms.shape[1])
    # The curvature only steers, so float32 does for it.
    logits, weighted = terms @ coefficients, np.empty_like(terms, dtype=np.float32)
    for _ in range(_MOST_STEPS):
        probability = expit(logits)
        gradient = (people * probability - favoured) @ terms + coefficients
        np.multiply(terms, np.sqrt(people * probability * (1 - probability))[:, None], out=weighted)
        step = np.linalg.solve(weighted.T @ weighted + np.eye(len(gradient)), gradient)
        if gradient @ step < _NEARLY_THERE:
            return coefficients - step
        change, before = terms @ step, loss(coefficients, logits)
        while loss(coefficients - step, logits - change) > before:
            step, change = step / 2, change / 2
        coefficients, logits = coefficients - step, logits - change
    return coefficients
