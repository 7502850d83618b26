"""The pairs whose labels would teach a metric most.

A suggestion scores highest on three counts together: its label says much about its distance, the pairs labelled or
suggested so far leave that distance uncertain, and the two people differ in few columns.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.special import entr
from torch import Tensor

from fairlab._utils.frames import as_floats, kind_of
from fairlab.distances.search import nearest
from fairlab.errors import InputError
from fairlab.metrics.pairs import Pairs, pair_rows, positions, usable_pairs
from fairlab.metrics.weighted import Posterior, column_squares
from fairlab.stats.estimates import Floats, Positions
from fairlab.stats.prediction import sample_positions

if TYPE_CHECKING:
    from fairlab.metrics.metric import Metric

PEOPLE, ANCHORS = 2_000, 200
# Each anchor is offered with the people at these ranks of likeness, and with the most alike person who clearly differs
# in a column, for so many columns drawn at random.
RANKS, CONTRASTS = (1, 4, 16, 64), 6
# Two numbers count as a whole difference once this share of people lies between them, and any two unequal ones as half.
CLEAR = 0.15
# In a table this small, every pair is a candidate.
FEW_PEOPLE = 80
# Only the latest labels shape the posterior, which keeps a suggestion quick after a large import.
REMEMBERED = 400
# Before any label, the line between comparable and not is taken to lie between these quantiles of the candidates.
FIRST_GUESS = (0.05, 0.5)
# Each column in which two people differ, beyond the first few, takes this share off the pair's worth.
EASY, EFFORT = 3, 0.25
# Brings the mutual information of a good question near 1, where the Fisher information of one is.
WORTH = 5

# Where each pair lies among the questions that can be asked, so that like questions have a large product, and what
# its label is worth. The two `sides` hold the people of the labelled pairs, and then of the candidates.
Questions = tuple[Tensor, Tensor]


def _standings(people: pd.DataFrame) -> NDArray[np.float32]:
    """Shape (columns, people). Numbers stand at their ranks; categories, and a missing number, a whole unit apart."""
    places = [
        values.cat.codes if kind_of(values) == "category" else pd.Series(as_floats(values)).rank(pct=True).fillna(-1)
        for _, values in people.items()
    ]
    return np.array(places, dtype=np.float32).reshape(-1, len(people))


def _differences(standings: NDArray[np.float32], first: Positions, second: Positions) -> NDArray[np.float32]:
    """In how many columns people differ, for positions that broadcast against each other."""
    total = np.zeros(np.broadcast_shapes(first.shape, second.shape), dtype=np.float32)
    for places in standings:
        apart = np.abs(places[first] - places[second])
        total += np.minimum(apart * np.float32(0.5 / CLEAR) + (apart > 0) * np.float32(0.5), 1)
    return total


def suggest(metric: "Metric", known: Pairs, skipped: Iterable[Sequence[Hashable]], count: int) -> list[tuple[Any, Any]]:
    """Up to `count` new pairs of row ids, best first."""
    dataset = metric.dataset
    try:
        seen = [(pair.a, pair.b) for pair in known if not pair.swapped] + [(a, b) for a, b in skipped]
    except (TypeError, ValueError) as error:
        raise InputError("Give skipped as a list of (a, b), where a and b are row ids.") from error
    # Every label or skip draws new people, so the suggestions never run out.
    seed, anchors = dataset.spec.seed + len(seen), max(ANCHORS, count // 2)
    drawn = sample_positions(len(dataset), max(PEOPLE, anchors), seed)
    people = dataset.frame.iloc[drawn][metric.encoding.columns]
    standings = _standings(people.drop(columns=metric.encoding.vectors))
    candidates = _candidates(metric, people, standings, anchors, np.random.default_rng(seed))
    seen_rows = np.sort(positions(dataset, [person for pair in seen for person in pair]).reshape(-1, 2))
    key = [len(dataset), 1]
    first, second = candidates[~np.isin(np.sort(drawn[candidates]) @ key, seen_rows @ key)].T
    if not len(first):
        return []

    labelled = usable_pairs(dataset, known)[0][-REMEMBERED:]
    labels = np.array([pair.comparable for pair in labelled], dtype=bool)
    here, there = pair_rows(dataset, labelled)
    sides = [pd.concat([rows[people.columns], people.iloc[asked]]) for rows, asked in ((here, first), (there, second))]
    questions, worth = (_about_directions if metric.weights is None else _about_weights)(metric, sides, labels)
    beyond = (_differences(standings, first, second) - EASY).clip(0)
    ease = np.concatenate([np.ones(len(labelled)), (1 - EFFORT) ** (beyond - beyond.min())])
    chosen = _most_informative(questions, worth, worth.new_tensor(ease), len(labelled), count)
    return list(zip(people.index[first[chosen]].tolist(), people.index[second[chosen]].tolist(), strict=True))


def _candidates(
    metric: "Metric", people: pd.DataFrame, standings: NDArray[np.float32], anchors: int, random: np.random.Generator
) -> Positions:
    """Distinct pairs of positions, shape (pairs, 2): alike to the eye, alike by the metric, and at random."""
    size = len(people)
    if size <= FEW_PEOPLE:
        return np.array(list(combinations(range(size), 2)), dtype=np.intp).reshape(-1, 2)
    places, first = metric.coordinates(people).cpu().numpy(), np.arange(min(anchors, size))
    partners = [nearest(places[first], places, RANKS[-1] + 1)[1][:, RANKS], random.integers(size, size=(len(first), 2))]
    if len(standings):
        counts = _differences(standings, first[:, None], np.arange(size))
        partners.append(counts.argsort(axis=1)[:, RANKS])
        for chosen in random.integers(len(standings), size=(CONTRASTS, len(first))):
            apart = np.abs(standings[chosen] - standings[chosen, first][:, None])
            partners.append(np.where(apart > 2 * CLEAR, counts, np.inf).argmin(axis=1))
    seconds = np.column_stack(partners)
    pairs = np.column_stack([first.repeat(seconds.shape[1]), seconds.ravel()])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)


def _about_weights(metric: "Metric", sides: list[pd.DataFrame], labels: NDArray[np.bool_]) -> Questions:
    """For a weighted metric: a label is worth its mutual information with the weights."""
    assert metric.weights is not None
    table = metric.weights.table
    squares = column_squares(metric.encoding, table["column"].tolist(), *sides)
    prior = Posterior.prior(table["weight"].where(table["held"]).to_numpy(), metric.dataset.spec.seed)
    answers = prior.given(squares[: len(labels)], labels).probabilities(squares)
    information = _entropy(answers.mean(axis=0)) - _entropy(answers).mean(axis=0)
    information[: len(labels)] = 0  # The posterior has taken in the labelled pairs already.
    worth = information.clip(0) * WORTH + 1e-9
    return torch.from_numpy((answers - answers.mean(axis=0)).T.copy()), torch.from_numpy(worth)


def _entropy(p: Floats) -> Floats:
    return entr(p) + entr(1 - p)


def _about_directions(metric: "Metric", sides: list[pd.DataFrame], labels: NDArray[np.bool_]) -> Questions:
    """For any other: a label reveals something of δᵀΣδ, and two of those have covariance (δᵢ·δⱼ)² if Σ is normal."""
    apart = metric.encode(sides[0]) - metric.encode(sides[1])
    d = _rescaled(metric.form.place(apart).square().sum(dim=1), labels.tolist()).clamp(1e-9, 30)
    # A label is worth its Fisher information about log d, which peaks near 1 where one pair in six is comparable.
    return apart[:, metric.form.counted], 2 * (d * d.sigmoid()).square() / d.expm1() + 1e-9


def _rescaled(squares: Tensor, labels: list[bool]) -> Tensor:
    """The squared distances d on the scale at which P(comparable) = 2 / (1 + exp d) suits the labels best.

    The first distances are those labelled. Two imagined labels stand in until there are real ones of both kinds.
    """
    squares = squares / squares.mean().clamp_min(1e-300)
    known = torch.cat([squares[: len(labels)], squares[len(labels) :].quantile(squares.new_tensor(FIRST_GUESS))])
    scales = torch.logspace(-1, 4, 100, dtype=squares.dtype, device=squares.device)
    probabilities = 2 * torch.sigmoid(-scales[:, None] * known)
    comparable = torch.tensor([*labels, True, False], device=squares.device)
    # The floor keeps one surprising label from setting the scale alone.
    best = torch.where(comparable, probabilities, 1 - probabilities).clamp_min(1e-3).log().sum(dim=1).argmax()
    return scales[best] * squares


def _most_informative(apart: Tensor, information: Tensor, ease: Tensor, labelled: int, count: int) -> list[int]:
    """Greedy choice among the rows after the first `labelled`, by a pivoted Cholesky factor of the covariance."""
    # Only a pair's direction counts: else the few people with extreme values would fill every list.
    directions = torch.nn.functional.normalize(apart, dim=1)
    variance, steps = directions.square().sum(dim=1), min(labelled + count, len(apart))
    factor = apart.new_zeros(steps, len(apart))
    taken = torch.zeros_like(variance, dtype=torch.bool)
    chosen = []
    for step in range(steps):
        pivot = step if step < labelled else int((information * ease * variance).masked_fill(taken, -1).argmax())
        covariance = (directions @ directions[pivot]).square() - factor[:step, pivot] @ factor[:step]
        factor[step] = covariance / (variance[pivot] + 1 / information[pivot]).sqrt()
        variance = (variance - factor[step].square()).clamp_min(0)
        taken[pivot] = True
        chosen.append(pivot - labelled)
    return chosen[labelled:]
