"""The pairs whose labels would teach a metric most.

A label reveals something of the squared distance δᵀΣδ, which is linear in Σ. With a Gaussian belief about Σ, the
distances of two pairs have covariance (δᵢ·δⱼ)². Each suggestion scores highest on two counts together: its label says
much about its distance, and the pairs labelled or suggested so far leave that distance uncertain.
"""

from typing import Any

import numpy as np
import torch

from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.data.splits import sample_positions
from fairlab.distances.neighbours import nearest
from fairlab.metrics.pairs.collection import Pairs, usable_pairs
from fairlab.metrics.pairs.record import Pair, pair_rows

PEOPLE = 1_000
# Each sampled person is offered with their neighbours of these ranks, and with one person at random.
RANKS = (1, 4, 16, 64)
# Only the latest labels shape the belief, which keeps a suggestion quick after a large import.
REMEMBERED = 400
# Before any label, the line between comparable and not is taken to lie between these quantiles of the candidates.
FIRST_GUESS = (0.05, 0.5)


def suggest(
    dataset: Dataset, encoding: Encoding, root: torch.Tensor, known: Pairs, count: int
) -> list[tuple[Any, Any]]:
    """Up to `count` new pairs of row ids, best first, for the metric ‖δ·root‖."""
    labelled = usable_pairs(dataset, known)[0][-REMEMBERED:]
    seed = dataset.spec.seed + len(known)
    people = dataset.frame.iloc[sample_positions(len(dataset), max(PEOPLE, count), seed)]
    encoded = encoding.transform(people, device=root.device)
    first, second = _candidates(encoded @ root, seed)
    ids = list(zip(people.index[first].tolist(), people.index[second].tolist(), strict=True))
    judged = {pair.people for pair in known}
    fresh = [place for place, (a, b) in enumerate(ids) if Pair(a, b, True).people not in judged]
    if not fresh:
        return []

    apart = (encoded[first] - encoded[second])[fresh]
    if labelled:
        here, there = (encoding.transform(rows, device=root.device) for rows in pair_rows(dataset, labelled))
        apart = torch.cat([here - there, apart])
    squares = _rescaled((apart @ root).square().sum(dim=1), [pair.comparable for pair in labelled])
    # Nothing can be learned of a column that the metric never reads.
    chosen = _most_informative(apart[:, root.any(dim=0)], _information(squares), len(labelled), count)
    return [ids[fresh[place]] for place in chosen]


def _information(squares: torch.Tensor) -> torch.Tensor:
    """The Fisher information of a label about log d. It peaks near 1 where one pair in six is comparable."""
    d = squares.clamp(1e-9, 30)
    return 2 * (d * d.sigmoid()).square() / d.expm1() + 1e-9


def _rescaled(squares: torch.Tensor, labels: list[bool]) -> torch.Tensor:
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


def _candidates(coordinates: torch.Tensor, seed: int) -> np.ndarray:
    """Distinct pairs of positions, as two rows."""
    size = len(coordinates)
    ranks = [rank for rank in RANKS if rank < size] or [0]
    partners = nearest(coordinates, coordinates, ranks[-1] + 1)[1][:, ranks].cpu().numpy()
    partners = np.column_stack([partners, sample_positions(size, size, seed)])
    pairs = np.column_stack([np.arange(size).repeat(partners.shape[1]), partners.ravel()])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0).T


def _most_informative(apart: torch.Tensor, information: torch.Tensor, labelled: int, count: int) -> list[int]:
    """Greedy choice among the rows after the first `labelled`, by a pivoted Cholesky factor of the covariance."""
    # Only a pair's direction counts: else the few people with extreme values would fill every list.
    directions = torch.nn.functional.normalize(apart, dim=1)
    variance = directions.square().sum(dim=1)

    steps = min(labelled + count, len(apart))
    factor = apart.new_zeros(steps, len(apart))
    taken = torch.zeros(len(apart), dtype=torch.bool, device=apart.device)
    chosen = []
    for step in range(steps):
        pivot = step if step < labelled else int((information * variance).masked_fill(taken, -1).argmax())
        covariance = (directions @ directions[pivot]).square() - factor[:step, pivot] @ factor[:step]
        factor[step] = covariance / (variance[pivot] + 1 / information[pivot]).sqrt()
        variance = (variance - factor[step].square()).clamp_min(0)
        taken[pivot] = True
        chosen.append(pivot - labelled)
    return chosen[labelled:]
