"""The weights of a weighted metric, with their uncertainty, in figures and in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairlab._utils.display import as_html
from fairlab._utils.frames import counted
from fairlab.metrics.pairs.record import Pair
from fairlab.metrics.weighted.belief import Belief
from fairlab.stats.design import Floats
from fairlab.stats.estimates import Z95

TRACKED = 20
FEWEST_TRACKED = 10
TRACK = ["a", "b", "probability", "comparable", "right"]
# Pairs times columns that the fits behind the track may read in all. Past that, one fit foretells several labels.
_TRACK_WORK = 30_000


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
        The clearest thing that the weights say. It names a ratio only if that ratio's interval leaves out 1.
    track : DataFrame
        The last 20 pairs that a person labelled, each foretold from earlier pairs alone: `a`, `b`, the `probability`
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


def learn_weights(columns: list[str], prior: Belief, pairs: Sequence[Pair], squares: Floats) -> ColumnWeights:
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
    weights, names = table["weight"].to_numpy(), table["column"].tolist()
    variances = covariance.diagonal()
    # Without pairs nothing is estimated: the weights are what was set.
    margins = np.exp(Z95 * np.sqrt((variances[:, None] + variances - 2 * covariance).clip(0)) * bool(pairs))
    order = np.argsort(-weights, kind="stable")
    for more, less in order[np.argwhere((weights[:, None] > 1.05 * margins * weights)[np.ix_(order, order)])[:1]]:
        if not weights[less]:
            return f"{names[less]} does not count."
        ratio, margin = weights[more] / weights[less], margins[more, less]
        times = f"{_short(ratio)} times as much as {names[less]}"
        if margin == 1:
            return f"{names[more]} counts {times}."
        return (
            f"{names[more]} counts about {times} (95% interval {_short(ratio / margin)} to {_short(ratio * margin)})."
        )
    if not pairs or table["held"].all() or len(table) == 1:
        return "Every column counts the same."
    return f"After {counted(pairs, 'pair')}, no column clearly counts more than another."


def _short(number: float) -> str:
    return f"{float(f'{number:.2g}'):,g}"


def _track(prior: Belief, pairs: Sequence[Pair], squares: Floats, labels: np.ndarray) -> pd.DataFrame:
    places = np.flatnonzero([not pair.generated for pair in pairs])[-TRACKED:]
    fits = int(np.clip(_TRACK_WORK // max(squares.size, 1), 1, TRACKED))
    lines, belief = [], prior
    for chosen in filter(len, np.array_split(places, fits)):
        belief = prior.given(squares[: chosen[0]], labels[: chosen[0]], belief)
        for place, probability in zip(chosen, belief.probabilities(squares[chosen]).mean(axis=0), strict=True):
            pair = pairs[place]
            lines.append((pair.a, pair.b, probability, pair.comparable, (probability > 0.5) == pair.comparable))
    return pd.DataFrame(lines, columns=TRACK)


def _track_sentence(track: pd.DataFrame) -> str:
    if len(track) < FEWEST_TRACKED:
        return f"Label {counted(FEWEST_TRACKED - len(track), 'more pair')} to see how well it foretells your answers."
    right, alike = int(track["right"].sum()), int(track["comparable"].sum())
    return (
        f"It foretold {right} of your last {len(track)} labels; always giving the more common answer would have got "
        f"{max(alike, len(track) - alike)}."
    )
