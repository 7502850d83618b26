"""Nearest people, with ties shared equally so that the order of the rows cannot matter."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from fairlab.distances.neighbours import nearest
from fairlab.stats.design import Floats

Positions = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Distances this close are a tie that rounding has split. Coordinates have a spread of about 1.
TIE = 1e-6
_SPARE = 8


@dataclass(frozen=True)
class Points:
    """People merged by their coordinates: distinct `points`, and how many stand and were favoured at each."""

    coordinates: Floats
    people: Floats
    favoured: Floats
    place: Positions

    @classmethod
    def of(cls, coordinates: Floats, favourable: Flags) -> "Points":
        """`place` gives each person's point."""
        rows = np.ascontiguousarray(coordinates)
        as_bytes = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
        _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
        return cls(rows[first], np.bincount(place).astype(float), np.bincount(place, favourable).astype(float), place)


@dataclass(frozen=True)
class _Block:
    """Some queries, each with the same number of points in rising order of distance."""

    queries: Positions
    points: Positions
    distances: Floats
    people: Floats

    def radius(self, k: int) -> Floats:
        """The distance to the k-th person, or to the last if there are fewer."""
        last = np.minimum((self.people.cumsum(axis=1) < k).sum(axis=1), self.people.shape[1] - 1)
        return self.distances[np.arange(len(last)), last]

    def take(self, rows: Flags) -> "_Block":
        return _Block(self.queries[rows], self.points[rows], self.distances[rows], self.people[rows])


class Neighbours:
    """One search for the `k` nearest people of `merged`, which then serves every smaller k.

    `selves` gives the point of each query that is itself in the reference group: nobody is their own neighbour.
    """

    def __init__(
        self, queries: Floats, merged: Points, k: int, device: torch.device, selves: Positions | None = None
    ) -> None:
        self._shape = (len(queries), len(merged.coordinates))
        self._blocks: list[_Block] = []
        points = torch.as_tensor(merged.coordinates, device=device)
        open_queries, width = np.arange(len(queries)), k + _SPARE
        # Among categories many points are equally far. The search widens until it has seen past every tie.
        while len(open_queries):
            width = min(width, len(points))
            asked = torch.as_tensor(queries[open_queries], device=device)
            distances, found = (part.cpu().numpy() for part in nearest(asked, points, width))
            people = merged.people[found]
            if selves is not None:
                people = people - (found == selves[open_queries, None])
            block = _Block(open_queries, found, distances, people)
            settled = (distances[:, -1] > block.radius(k) + TIE) | (width == len(points))
            self._blocks.append(block.take(settled))
            open_queries, width = open_queries[~settled], 4 * width

    def closest(self) -> Floats:
        """Each query's distance to the nearest person."""
        distances = np.empty(self._shape[0])
        for block in self._blocks:
            distances[block.queries] = block.radius(1)
        return distances

    def weights(self, k: int) -> sparse.csr_array:
        """Queries by points: the weight of each single person at the point. A query's people weigh 1 in all.

        People nearer than the k-th weigh 1/k, and those as near as the k-th share the rest. That is the mean over
        every way to break the tie.
        """
        queries, points, weights = [], [], []
        for block in self._blocks:
            beyond = block.distances - block.radius(k)[:, None]
            inside, tied = beyond < -TIE, np.abs(beyond) <= TIE
            n_inside, n_tied = ((block.people * part).sum(axis=1, keepdims=True) for part in (inside, tied))
            n_used = np.minimum(n_inside + n_tied, k)
            weight = (inside + tied * (n_used - n_inside) / n_tied) / n_used
            row, column = np.nonzero(weight * block.people)
            queries.append(block.queries[row])
            points.append(block.points[row, column])
            weights.append(weight[row, column])
        entries = np.concatenate(weights), (np.concatenate(queries), np.concatenate(points))
        return sparse.csr_array(entries, shape=self._shape)
