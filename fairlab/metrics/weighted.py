"""One weight for each column, given or learned from pairs.

A pair whose squared differences by column are D is comparable with probability logistic(b − s Σ w_c D_c), but for a
small share of slips. log w, log s and b have normal priors, and their posterior is approximated by the nearest normal
distribution (variational Gauss-Newton). With few labels that is far steadier than the single most likely weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, ndtri
from scipy.stats import qmc, studentized_range

from fairlab._utils.text import counted
from fairlab.data.encoding import Encoding
from fairlab.metrics.pairs import Pair
from fairlab.results import as_html
from fairlab.stats.estimates import Z95, Floats

SLIPS = 0.03
# The priors' standard deviations: a column may well count seven times as much as is typical, or a seventh.
WEIGHT_SPREAD, SCALE_SPREAD, BIAS_SPREAD = 2.0, 1.2, 2.0
# Their means make people who are equal almost surely comparable, and two strangers rather not.
SCALE, BIAS = 2.0, 4.0
DRAWS, MOST_STEPS, RATE, TOLERANCE = 64, 60, 0.8, 0.03
TRACK, TRACKED, FEWEST_TRACKED = ["a", "b", "probability", "comparable", "right"], 20, 10
# Pairs times columns that the fits behind the track may read in all. Past that, one fit predicts several labels.
_TRACK_WORK = 30_000


@dataclass(frozen=True, eq=False)
class Posterior:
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
        posterior, signs = start or self, np.where(comparable, 1, -1)
        rate, last = RATE, np.zeros_like(self.mean)
        for _ in range(MOST_STEPS if len(squares) else 0):
            weights, logits = posterior._drawn(squares)
            smooth = expit(signs * logits)
            likelihood, rise = SLIPS + (1 - 2 * SLIPS) * smooth, (1 - 2 * SLIPS) * smooth * (1 - smooth)
            parts = -squares * weights[:, None]
            tails = np.stack([parts.sum(axis=2), np.ones_like(logits)], axis=2)
            slopes = np.concatenate([parts[..., np.isnan(self.held)], tails], axis=2).reshape(logits.size, -1)
            pull = self.precision @ (posterior.mean - self.mean)
            gradient = (signs * rise / likelihood).ravel() @ slopes / DRAWS - pull
            slopes *= (rise / np.sqrt(likelihood * (1 - likelihood))).reshape(-1, 1)
            precision = (posterior.precision + self.precision + slopes.T @ slopes / DRAWS) / 2
            step = np.linalg.solve(precision, gradient)
            # The curvature is only approximate, and where it falls short the steps swing to and fro.
            rate, last = (rate / 2 if step @ precision @ last < 0 else min(rate * 1.1, RATE)), step
            mean = posterior.mean + step * min(rate, 1 / np.abs(step).max())
            posterior = replace(posterior, mean=mean, precision=precision)
            if np.abs(step).max() < TOLERANCE:
                break
        return posterior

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


@dataclass(frozen=True, eq=False, repr=False)
class ColumnWeights:
    """How much each column counts in a `"weighted"` metric. It is that metric's `weights`.

    A weight multiplies the column's part of the squared distance. Before any pair, every weight is 1.

    Attributes
    ----------
    table : DataFrame
        A row for each unprotected column: `column`, `weight`, the 95% credible interval from `low` to `high`, and
        `held`, which is true where the weight was given and not learned.
    sentence : str
        The clearest thing that the weights say. It names a ratio only if its interval leaves out 1. The ratio is
        picked from all pairs of columns, so the interval is widened to hold for all of them at once.
    track : DataFrame
        The last 20 pairs that a person labelled, each predicted from earlier pairs alone: `a`, `b`, the `probability`
        of being comparable, the label `comparable`, and whether the more probable answer was `right`.
    track_sentence : str
        The track in words, beside what always giving the more common answer would score.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> weights = fairlab.fit_metric(table, spec, "weighted", weights={"savings": 3}).weights
    >>> weights.table.set_index("column").loc["savings", "weight"].item()
    3.0
    """

    table: pd.DataFrame
    sentence: str
    track: pd.DataFrame
    track_sentence: str

    def __repr__(self) -> str:
        return "\n".join([self.sentence, self.table.round(2).to_string(index=False), self.track_sentence])

    def _repr_html_(self) -> str:
        return as_html(f"{self.sentence} {self.track_sentence}", self.table.sort_values("weight", ascending=False))


def column_squares(encoding: Encoding, columns: list[str], first: pd.DataFrame, second: pd.DataFrame) -> Floats:
    """Shape (pairs, columns): each column's part of the plain squared distance within each pair."""
    return ((encoding.sparse(first) - encoding.sparse(second)).power(2) @ column_owners(encoding, columns)).toarray()


def column_owners(encoding: Encoding, columns: list[str]) -> sparse.csr_array:
    """Shape (coordinates, columns): 1 where a coordinate comes from a column."""
    cells = np.array([(place, owner) for owner, name in enumerate(columns) for place in encoding.coordinates([name])])
    return sparse.csr_array((np.ones(len(cells)), tuple(cells.T)), shape=(len(encoding.names), len(columns)))


def learn_weights(columns: list[str], prior: Posterior, pairs: Sequence[Pair], squares: Floats) -> ColumnWeights:
    """What `pairs` make of the `prior`. `squares` are their squared differences, shape (pairs, columns)."""
    labels = np.array([pair.comparable for pair in pairs], dtype=bool)
    mean, covariance = prior.given(squares, labels).log_weights()
    held, margin = ~np.isnan(prior.held), Z95 * np.sqrt(covariance.diagonal())
    weight = np.where(held, prior.held, np.exp(mean))
    figures = {"weight": weight, "low": weight / np.exp(margin), "high": weight * np.exp(margin), "held": held}
    table, track = pd.DataFrame({"column": columns, **figures}), _track(prior, pairs, squares, labels)
    return ColumnWeights(table, _sentence(table, covariance, len(pairs)), track, _track_sentence(track))


def _sentence(table: pd.DataFrame, covariance: Floats, pairs: int) -> str:
    """The heaviest column that is known to outweigh another, against the heaviest such other."""
    weights = table["weight"].to_numpy()
    names = table["column"].tolist()
    variances = covariance.diagonal()
    # Without pairs nothing is estimated: the weights are what was set.
    errors = np.sqrt((variances[:, None] + variances - 2 * covariance).clip(0)) if pairs else np.zeros_like(covariance)
    # Tukey's bound covers every difference among the learned weights, and the held ones as one more.
    rivals = int((~table["held"]).sum() + table["held"].any())
    margins = np.exp(errors * (studentized_range.ppf(0.95, rivals, np.inf) / 2**0.5 if pairs and rivals > 2 else Z95))
    order = np.argsort(-weights, kind="stable")
    outweighing = order[np.argwhere((weights[:, None] > 1.05 * margins * weights)[np.ix_(order, order)])]
    if len(outweighing):
        more, less = outweighing[0]
        if not weights[less]:
            return f"{names[less]} does not count."
        margin = margins[more, less]
        ratio, low, high = (_short(weights[more] / weights[less] * by) for by in (1, 1 / margin, margin))
        if margin == 1:
            return f"{names[more]} counts {ratio} times as much as {names[less]}."
        return f"{names[more]} counts about {ratio} times as much as {names[less]} (95% interval {low} to {high})."
    if not pairs or table["held"].all() or len(table) == 1:
        return "Every column counts the same."
    return f"After {counted(pairs, 'pair')}, no column clearly counts more than another."


def _short(number: float) -> str:
    return f"{float(f'{number:.2g}'):,g}"


def _track(prior: Posterior, pairs: Sequence[Pair], squares: Floats, labels: np.ndarray) -> pd.DataFrame:
    places = np.flatnonzero([not pair.generated for pair in pairs])[-TRACKED:]
    fits = int(np.clip(_TRACK_WORK // max(squares.size, 1), 1, TRACKED))
    lines, posterior = [], prior
    for chosen in filter(len, np.array_split(places, fits)):
        posterior = prior.given(squares[: chosen[0]], labels[: chosen[0]], posterior)
        for place, probability in zip(chosen, posterior.probabilities(squares[chosen]).mean(axis=0), strict=True):
            pair = pairs[place]
            lines.append((pair.a, pair.b, probability, pair.comparable, (probability > 0.5) == pair.comparable))
    return pd.DataFrame(lines, columns=TRACK)


def _track_sentence(track: pd.DataFrame) -> str:
    if len(track) < FEWEST_TRACKED:
        return f"Label {counted(FEWEST_TRACKED - len(track), 'more pair')} to see how well it predicts your answers."
    right, alike = int(track["right"].sum()), int(track["comparable"].sum())
    return (
        f"It predicted {right} of your last {len(track)} labels; always giving the more common answer would have got "
        f"{max(alike, len(track) - alike)}."
    )
