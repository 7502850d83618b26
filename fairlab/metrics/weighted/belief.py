"""What labelled pairs say about the weights of columns.

A pair whose squared differences by column are D is comparable with probability logistic(b − s Σ w_c D_c), but for a
small share of slips. log w, log s and b have normal priors, and their posterior is approximated by the nearest normal
distribution (variational Gauss-Newton). With few labels that is far steadier than the single most likely weights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit, ndtri
from scipy.stats import qmc

from fairlab.stats.design import Floats

SLIPS = 0.03
# The priors' standard deviations: a column may well count seven times as much as is typical, or a seventh.
WEIGHT_SPREAD, SCALE_SPREAD, BIAS_SPREAD = 2.0, 1.2, 2.0
# Their means make people who are equal almost surely comparable, and two strangers rather not.
SCALE, BIAS = 2.0, 4.0
DRAWS = 64
MOST_STEPS = 60
RATE = 0.8
TOLERANCE = 0.03


@dataclass(frozen=True, eq=False)
class Belief:
    """A normal distribution over the log weights of the columns that are not `held`, then log s, then b.

    `held` has a weight for each column, NaN where it is to be learned. `noise` holds the standard normal draws by
    which every mean is taken; they are fixed, so that the weights move only when the labels do.
    """

    held: Floats
    mean: Floats
    precision: Floats
    noise: Floats

    @classmethod
    def prior(cls, held: Floats, seed: int) -> Self:
        free = int(np.isnan(held).sum())
        mean = np.array([*np.zeros(free), np.log(SCALE / np.nan_to_num(held, nan=1).sum()), BIAS])
        spreads = np.array([*np.full(free, WEIGHT_SPREAD), SCALE_SPREAD, BIAS_SPREAD])
        half = ndtri(qmc.Sobol(free + 2, seed=seed).random(DRAWS // 2).clip(1e-3, 1 - 1e-3))
        return cls(held, mean, np.diag(spreads**-2.0), np.concatenate([half, -half]))

    def given(self, squares: Floats, comparable: NDArray[np.bool_], start: Self | None = None) -> Self:
        """This prior, updated by pairs with these squared differences, shape (pairs, columns), and labels."""
        belief, signs = start or self, np.where(comparable, 1, -1)
        rate, last = RATE, np.zeros_like(self.mean)
        for _ in range(MOST_STEPS if len(squares) else 0):
            weights, logits = belief._drawn(squares)
            smooth = expit(signs * logits)
            likelihood, rise = SLIPS + (1 - 2 * SLIPS) * smooth, (1 - 2 * SLIPS) * smooth * (1 - smooth)
            parts = -squares * weights[:, None]
            tails = np.stack([parts.sum(axis=2), np.ones_like(logits)], axis=2)
            slopes = np.concatenate([parts[..., np.isnan(self.held)], tails], axis=2).reshape(logits.size, -1)
            gradient = (signs * rise / likelihood).ravel() @ slopes / DRAWS - self.precision @ (belief.mean - self.mean)
            slopes *= (rise / np.sqrt(likelihood * (1 - likelihood))).reshape(-1, 1)
            precision = (belief.precision + self.precision + slopes.T @ slopes / DRAWS) / 2
            step = np.linalg.solve(precision, gradient)
            # The curvature is only approximate, and where it falls short the steps swing to and fro.
            rate, last = (rate / 2 if step @ precision @ last < 0 else min(rate * 1.1, RATE)), step
            belief = replace(belief, mean=belief.mean + step * min(rate, 1 / np.abs(step).max()), precision=precision)
            if np.abs(step).max() < TOLERANCE:
                break
        return belief

    def log_weights(self) -> tuple[Floats, Floats]:
        """The mean of every column's log weight, and their covariance. A held weight does not vary."""
        free = np.isnan(self.held)
        with np.errstate(divide="ignore"):
            mean, covariance = np.log(self.held), np.zeros((len(free), len(free)))
        mean[free], covariance[np.ix_(free, free)] = self.mean[:-2], np.linalg.inv(self.precision)[:-2, :-2]
        return mean, covariance

    def probabilities(self, squares: Floats) -> Floats:
        """Shape (draws, pairs): the probability that each pair is comparable, under each of many likely metrics."""
        return SLIPS + (1 - 2 * SLIPS) * expit(self._drawn(squares)[1])

    def _drawn(self, squares: Floats) -> tuple[Floats, Floats]:
        draws = self.mean + self.noise @ np.linalg.inv(np.linalg.cholesky(self.precision))
        weights = np.tile(self.held, (DRAWS, 1))
        weights[:, np.isnan(self.held)] = np.exp(draws[:, :-2])
        weights *= np.exp(draws[:, -2:-1])
        return weights, draws[:, -1:] - weights @ squares.T


def information(probabilities: Floats) -> Floats:
    """How much each pair's label would say about which of the drawn metrics is right: their mutual information."""

    def entropy(p: Floats) -> Floats:
        return entr(p) + entr(1 - p)

    return entropy(probabilities.mean(axis=0)) - entropy(probabilities).mean(axis=0)
