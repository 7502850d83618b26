"""How the reference group is treated, as a smooth function of the metric's coordinates.

The model only corrects for what matching leaves unequal. It is a ridge regression on a basis that is chosen without
looking at the outcomes, so the pull of each outcome on the gap has a closed form, and overfitting is accounted for
without random folds.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from fairlab._utils.progress import checkpoint
from fairlab.audit.comparable.hybrid import Hybrid, chunks
from fairlab.audit.comparable.outcomes import Link
from fairlab.audit.comparable.space import Moments, Placed, Points
from fairlab.stats.design import Floats

# Every coefficient has a standard normal prior, so a term's scale says how large an effect is plausible.
_INTERCEPT_SCALE = 5.0
_RAMP_SCALE = 3.0
_BUMP_SCALE = 4.0
_MEMBERSHIP_SCALE = 2.5
_MEMBERSHIP_RIDGE = 5.0
_MOST_BUMPS = 48
_MOST_RAMPS = 128
_MOST_RAMPS_A_COLUMN = 16
MOST_CURVES = _MOST_BUMPS + _MOST_RAMPS
_PEOPLE_A_RAMP = 8
_PEOPLE_A_BUMP = 40
_MANY_POINTS = 10_000
_MOST_STEPS = 200
# In squared standard errors: near enough to stop, to start a larger fit from, and to keep the last curvature.
_THERE, _A_GOOD_START, _NEARLY_THERE = 1e-6, 10.0, 1.0


class Basis:
    """An intercept, the coordinates, ramps along each numeric column, and Gaussian bumps for interactions.

    A numeric column enters only as the metric sees it: as its least-squares fit from the coordinates.

    One more term for each of the `groups` to be compared says how typical of it a person is. The prior shrinks the
    effects of many small levels, such as branches; where these follow the group's share, what it took from them would
    otherwise add up to a false gap.

    `spectrum` is the reference's scatter along each of its principal axes, and the map from features to those.
    The terms are `basis(points) @ to_terms`. That product is never formed, since it would be dense.
    """

    def __init__(
        self,
        reference: Points,
        moments: Moments,
        spectrum: tuple[Floats, Floats],
        numbers: Floats,
        groups: Sequence[Points],
        random: np.random.Generator,
    ) -> None:
        placed, people, root = reference.placed, int(moments.people), reference.placed.root
        self._centre, self._number_centre = moments.mean, np.average(numbers, axis=0, weights=reference.counts)
        by_point = sparse.csr_array((reference.counts, (reference.place, np.arange(len(numbers)))))
        together = placed.features.T @ (by_point @ (numbers - self._number_centre))
        spreads, axes = spectrum
        inverse = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 1e-10 * spreads.max(initial=0))
        self._to_numbers = axes @ (inverse[:, None] * (axes.T @ together))
        ramps = min(people // _PEOPLE_A_RAMP, _MOST_RAMPS) // max(numbers.shape[1], 1)
        self._knots = [_knots(column, min(ramps, _MOST_RAMPS_A_COLUMN)) for column in numbers.T]

        chosen = random.choice(people, np.clip(people // _PEOPLE_A_BUMP, 2, _MOST_BUMPS), replace=False)
        self._landmarks = placed.features[reference.place[reference.rows_of(chosen)]] @ root
        self._width = cdist(self._landmarks, self._landmarks, "sqeuclidean").mean() / 2 + 1e-6

        checkpoint()
        self.membership = root @ _membership(moments, groups, root)
        linear = np.hstack([root, _MEMBERSHIP_SCALE * self.membership])
        scales = [_RAMP_SCALE] * sum(len(knots) - 1 for knots in self._knots) + [_BUMP_SCALE] * len(chosen)
        self.to_terms = linalg.block_diag(np.diag([_INTERCEPT_SCALE, *scales]), linear)
        self.to_terms[0, 1 + len(scales) :] = -self._centre @ linear
        self._curves = len(scales)

    def __call__(self, points: Placed) -> Hybrid:
        """A constant, the ramps, the bumps and the features."""
        features = points.hybrid()
        dense = np.ones((len(points), 1 + self._curves + points.frequent))
        numbers = features @ self._to_numbers - self._centre @ self._to_numbers + self._number_centre
        lengths, to_landmarks = points.lengths, points.root @ self._landmarks.T
        for part in chunks(*dense.shape):
            ramps = [
                np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1) - 0.5
                for column, knots in zip(numbers[part].T, self._knots, strict=True)
            ]
            apart = lengths[part, None] + (self._landmarks**2).sum(axis=1) - 2 * (features[part] @ to_landmarks)
            bumps = np.exp(np.maximum(apart, 0) / -self._width)
            np.concatenate([*ramps, bumps, features.dense[part]], axis=1, out=dense[part, 1:])
        return Hybrid(dense, features.rare)


def _membership(reference: Moments, groups: Sequence[Points], root: Floats) -> Floats:
    """For each group, the slopes of a linear discriminant: about the log-odds of being in it and not the reference."""
    everyone, apart = reference, np.empty((len(root), len(groups)))
    for place, group in enumerate(map(Moments.of, groups)):
        everyone, apart[:, place] = everyone + group, group.mean - reference.mean
    scatter = everyone.scatter(root) + _MEMBERSHIP_RIDGE * np.eye(root.shape[1])
    return np.linalg.solve(scatter / everyone.people, root.T @ apart).astype(float, copy=False)


def _knots(column: Floats, ramps: int) -> Floats:
    # Quantiles of the distinct values, so that a column that is mostly zeros still gets ramps.
    return np.unique(np.quantile(np.unique(column), np.linspace(0, 1, ramps + 1), method="nearest"))


class OutcomeModel:
    """The mean outcome of a member of the `reference` group.

    `residuals` are by row, each as if the fit had not seen it. `dispersion` times the link's slope is the variance of
    an outcome.
    """

    def __init__(self, reference: Points, basis: Basis, link: Link) -> None:
        self.basis, self.link = basis, link
        self._reference, self._terms, to_terms = reference, basis(reference.placed), basis.to_terms
        self._coefficients = to_terms @ _fit(self._terms, to_terms, reference.mass, reference.total, link)
        self.fitted = link.mean(self._terms @ self._coefficients)
        self.slope = link.slope(self.fitted)
        self._to_prior = np.linalg.solve(_curvature(self._terms, to_terms, reference.mass * self.slope), to_terms.T)
        checkpoint()
        self._covariance = to_terms @ self._to_prior
        self.residuals = (reference.values - self.fitted[reference.place]) / (1 - self._leverage())
        squares = (reference.counts * reference.weights) @ self.residuals**2
        self.dispersion = 1.0 if link.binary else float(squares / (reference.mass @ self.slope))

    def _leverage(self) -> Floats:
        """How far the fit leans toward each row, or toward its whole cluster, whose rows err together."""
        reference = self._reference
        own = reference.weights * (self.slope * self._terms.squares(self._covariance))[reference.place]
        if reference.design.clusters is None:
            return own
        clusters = np.unique(reference.design.clusters, return_inverse=True)[1]
        pull = reference.counts * reference.weights * self.slope[reference.place]
        sums = self._terms.totals(sparse.csr_array((pull, (clusters, reference.place))))
        return np.maximum(own, (sums.squares(self._covariance) / (np.bincount(clusters, pull) + 1e-300))[clusters])

    def predict(self, terms: Hybrid) -> Floats:
        """The prediction for rows of `basis`. An amount is never put beyond those that were fitted."""
        means = self.link.mean(terms @ self._coefficients)
        return means if self.link.binary else np.minimum(means, max(self._reference.values.max(), self.fitted.max()))

    def expected(self, terms: Hybrid, shares: Floats, weights: Floats) -> tuple[float, Floats, float]:
        """The mean outcome of a group, were it treated as the reference is; each row's pull on that; and a variance.

        The group stands at `terms` in the given `shares`. `weights` is the matching weight of a unit of the
        reference's mass, by point. The result is the model's mean for the group plus the matched mean of its
        residuals. The variance is the prior's: what the reference's outcomes could not teach the model.
        """
        reference, predicted = self._reference, self.predict(terms)
        mean = shares @ predicted + weights @ (reference.total - reference.mass * self.fitted)
        # An outcome moves the mean through its weight, and through the model wherever the match is uneven.
        matched = self._terms.total(weights * reference.mass * self.slope)
        unevenness = terms.total(shares * self.link.slope(predicted)) - matched
        pull = (weights + self._terms @ (self._covariance @ unevenness))[reference.place] * reference.weights
        return float(mean), pull, self.dispersion * float(((self._to_prior @ unevenness) ** 2).sum())


def _curvature(terms: Hybrid, to_terms: Floats, weights: Floats) -> Floats:
    half = to_terms.T @ terms.gram(weights)
    checkpoint()
    return half @ to_terms + np.eye(to_terms.shape[1])


def _fit(terms: Hybrid, to_terms: Floats, mass: Floats, total: Floats, link: Link, near: float = _THERE) -> Floats:
    """The most probable coefficients, by Newton's method on merged rows, which scikit-learn cannot keep sparse."""

    def loss(coefficients: Floats, linear: Floats) -> float:
        return float(mass @ link.cumulant(linear) - total @ linear + coefficients @ coefficients / 2)

    coefficients, left = np.zeros(to_terms.shape[1]), np.inf
    if len(terms) > _MANY_POINTS:  # starting from the fit to an eighth of the rows halves the work
        coefficients = _fit(terms[::8], to_terms, mass[::8], total[::8], link, _A_GOOD_START)
    linear, steady = terms @ (to_terms @ coefficients), False
    for _ in range(_MOST_STEPS):
        means = link.mean(linear)
        gradient = terms.total(mass * means - total) @ to_terms + coefficients
        if not steady:
            curvature = _curvature(terms, to_terms, mass * link.slope(means))
        # Not SciPy's factors: its BLAS has threads of its own, which wait for those of NumPy's to fall idle.
        step = np.linalg.solve(curvature, gradient)
        gain = float(gradient @ step)
        steady, left = gain < min(_NEARLY_THERE, left / 10), gain
        if left < near:
            return coefficients - step
        change, before, size = terms @ (to_terms @ step), loss(coefficients, linear), 1.0
        while size > _THERE and loss(coefficients - size * step, linear - size * change) > before - size * left / 4:
            size /= 2
        coefficients, linear = coefficients - size * step, linear - size * change
    return coefficients
