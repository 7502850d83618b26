"""The pairs whose labels would teach a metric most.

A label reveals something of the squared distance δᵀΣδ, which is linear in Σ. With a Gaussian belief about Σ, the
distances of two pairs have covariance (δᵢ·δⱼ)². Each suggestion has the largest expected gain in information: its
distance is uncertain given the pairs labelled or suggested so far, and the metric cannot already call its label.
"""

from typing import Any

import numpy as np
import torch

from fairlab.audit.pair_record import Pair, pair_rows
from fairlab.audit.pair_rules import sample_positions
from fairlab.audit.pairs import Pairs, usable_pairs
from fairlab.distances.neighbours import nearest
from fairlab.tables.dataset import Dataset
from fairlab.tables.encoding import Encoding

PEOPLE = 1_000
# Each sampled person is offered with their neighbours of these ranks, and with one person at random.
RANKS = (1, 4, 16, 64)
# Only the latest labels shape the belief, which keeps a suggestion quick after a large import.
REMEMBERED = 400
# The share of candidates taken to lie where "comparable" is still likelier than not.
CLOSE_SHARE = 0.4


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
    judged = {pair._people for pair in known}
    fresh = [place for place, (a, b) in enumerate(ids) if Pair(a, b, True)._people not in judged]
    if not fresh:
        return []

    apart = (encoded[first] - encoded[second])[fresh]
    unit = (apart @ root).square().sum(dim=1).quantile(CLOSE_SHARE).clamp_min(1e-12) / np.log(3)
    if labelled:
        here, there = (encoding.transform(rows, device=root.device) for rows in pair_rows(dataset, labelled))
        apart = torch.cat([here - there, apart])
    squared = (apart @ root).square().sum(dim=1) / unit
    return [ids[fresh[place]] for place in _most_informative(apart, squared, len(labelled), count)]


def _candidates(coordinates: torch.Tensor, seed: int) -> np.ndarray:
    """Distinct pairs of positions, as two rows."""
    size = len(coordinates)
    ranks = [rank for rank in RANKS if rank < size] or [0]
    partners = nearest(coordinates, coordinates, ranks[-1] + 1)[1][:, ranks].cpu().numpy()
    partners = np.column_stack([partners, sample_positions(size, size, seed)])
    pairs = np.column_stack([np.arange(size).repeat(partners.shape[1]), partners.ravel()])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0).T


def _most_informative(apart: torch.Tensor, squared: torch.Tensor, labelled: int, count: int) -> list[int]:
    """Greedy choice among the rows after the first `labelled`, by a pivoted Cholesky factor of the covariance."""
    # Only a pair's direction counts: else the few people with extreme values would fill every list.
    directions = torch.nn.functional.normalize(apart, dim=1)
    variance = directions.square().sum(dim=1)
    # Fisher information of a label about log d, under P(comparable) = 2 / (1 + exp d).
    chance = 2 * torch.sigmoid(-squared)
    information = (squared * torch.sigmoid(squared)).square() * chance / (1 - chance).clamp_min(1e-12) + 1e-9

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
