"""The nearest people, exactly, with ties shared equally so that the order of the rows cannot matter.

The squared distance is ‖a‖² + ‖b‖² − 2 (aΣ)·b, and b is sparse: for a block of queries, the products with a point are
the sum of a few rows of one small table. That costs the same under any Σ and at any number of levels. It is done in
float32 with its rounding allowed for, and the few candidates that are left are measured in float64.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from fairlab._utils.progress import checkpoint
from fairlab.audit.comparable.space import Flags, Placed, Positions
from fairlab.distances.boxes import Boxes
from fairlab.stats.design import Floats

# Distances this close are a tie that rounding has split. Coordinates have a spread of about 1.
TIE = 1e-6
_BOX, _MOST_BOXES, _GROUP = 2_048, 256, 16
# Queries are sorted a run at a time, answered a block at a time and scored a tile at a time, which stays in the cache.
_RUN, _BLOCK, _TILE = 16_384, 2_048, 256
# Each query's bound is tightened after its nearest box, after its 3 nearest, and so on.
_ROUNDS = (1, 3, 9)
_MOST_PAIRS = 2**21
_LEADING = 24
_PADDING = 1e30
# What float64 loses of a squared distance, as a share of the squared lengths.
_CANCELLED = 1e-14


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Pairs of a query and a point, by query and then by rising distance. `owner` is a position in `queries`."""

    queries: Positions
    owner: Positions
    points: Positions
    distances: Floats
    people: Floats

    def without(self, people: Floats) -> "Neighbours":
        """With this many people of each pair set aside, such as the query itself."""
        return replace(self, people=self.people - people)

    @cached_property
    def _counted(self) -> tuple[Floats, Floats, Positions]:
        return _running(self.owner, self.people, len(self.queries))

    def radius(self, k: int) -> Floats:
        """Each query's distance to the k-th person, or to the last if there are fewer."""
        running, before, last = self._counted
        return self.distances[np.minimum(np.searchsorted(running, before + k), last)]

    def sums(self, amounts: Floats) -> Floats:
        """Amounts by pair, summed by query."""
        return np.bincount(self.owner, amounts, len(self.queries)).astype(float, copy=False)

    def weights(self, k: int) -> Floats:
        """By pair, the weight of each single person at the point. A query's people weigh 1 in all.

        People nearer than the k-th weigh 1/k, and those as near as the k-th share the rest. That is the mean over
        every way to break the tie.
        """
        beyond = self.distances - self.radius(k)[self.owner]
        inside, tied = beyond < -TIE, np.abs(beyond) <= TIE
        n_inside, n_tied = self.sums(self.people * inside), self.sums(self.people * tied)
        n_used = np.minimum(n_inside + n_tied, k)
        return (inside + tied * ((n_used - n_inside) / n_tied)[self.owner]) / n_used[self.owner] * (self.people > 0)


def _running(owner: Positions, people: Floats, queries: int) -> tuple[Floats, Floats, Positions]:
    """The running count of people over sorted pairs, its value before each query's, and each query's last pair."""
    running, ends = people.cumsum(), np.searchsorted(owner, np.arange(queries), side="right")
    return running, np.append(0, running[ends[:-1] - 1]), ends - 1


def _by_query(owner: Positions, values: NDArray[np.floating]) -> Positions:
    """The order by query and then by value, none being negative.

    Such floats sort as their bits do, and 16 bits have a radix sort, which on some processors is much the fastest.
    """
    digits = values.astype(values.dtype.newbyteorder("<"), copy=False)[:, None].view("<u2")
    return np.lexsort([*digits.T, owner.astype(np.int16)])


def _tiles(asking: Flags) -> Iterator[tuple[int, Positions]]:
    """Each box with the queries that ask for it, a few at a time."""
    for box in np.flatnonzero(asking.any(axis=1)).tolist():
        checkpoint()
        queries = np.flatnonzero(asking[box])
        for start in range(0, len(queries), _TILE):
            yield box, queries[start : start + _TILE]


class Search:
    """Points with the number of `people` at each, cut into boxes of which a query visits only the near ones."""

    def __init__(self, points: Placed, people: Floats, device: torch.device) -> None:
        self._device, self._sigma = device, points.sigma
        few = points.features[:: max(1, len(points) // 500)] @ points.root
        self._leading = points.root[:, np.argsort(-np.abs(few - few.mean(axis=0)).sum(axis=0))[:_LEADING]]
        # A visit to a box copies a value for each feature, which must stay small beside the scores.
        size = max(_BOX, len(points) // _MOST_BOXES, 4 * len(self._sigma))
        self._boxes = Boxes(torch.from_numpy(points.features @ self._leading), size)
        # Shuffled, near points fall into different groups. A point at which nobody stands fills each box's last group.
        shuffled = map(np.random.default_rng(0).permutation, (box.numpy() for box in self._boxes.members))
        boxes = [np.append(box, [len(points)] * (-len(box) % _GROUP)) for box in shuffled]
        self._order = np.concatenate(boxes).astype(np.intp)
        self._starts = np.cumsum([0, *map(len, boxes)])
        self._people = np.append(people, 0)[self._order]

        features = sparse.vstack([points.features, sparse.csr_array((1, len(self._sigma)))], format="csr")
        # No term of a product with a is larger than ‖a‖ times this, whatever cancels in their sum.
        reach = abs(features) @ np.sqrt(self._sigma.diagonal())
        self._error = (np.diff(features.indptr).max() + 8) * float(np.finfo(np.float32).eps)
        self._reach, self._slack = reach[self._order] ** 2, 2 * self._error * reach[self._order] ** 2
        self._lengths = np.append(points.lengths, _PADDING)[self._order]
        self._features = features[self._order]
        lowered = sparse.hstack(
            [self._features, sparse.csr_array((self._lengths - self._slack)[:, None])], format="csr"
        )
        self._bags = [self._bag(lowered, box) for box in range(len(boxes))]

    def _bag(self, rows: sparse.csr_array, box: int) -> tuple[Tensor, ...]:
        offsets = rows.indptr[self._starts[box] : self._starts[box + 1] + 1]
        part = slice(offsets[0], offsets[-1])
        arrays = (
            rows.indices[part].astype(np.int32),
            (offsets - offsets[0]).astype(np.int32),
            rows.data[part].astype("f4"),
        )
        return tuple(torch.as_tensor(array, device=self._device) for array in arrays)

    def nearest(self, queries: Placed, k: int) -> Iterator[Neighbours]:
        """A block of queries at a time, every point that is no further than the k-th person."""
        for first in range(0, len(queries), _RUN):
            run, lengths = queries[first : first + _RUN], queries.lengths[first : first + _RUN]
            apart = self._boxes.squares_from(torch.from_numpy(run.features @ self._leading)).numpy() - lengths
            # Queries that share their nearest box visit much the same others.
            order = np.argsort(apart.argmin(axis=0), kind="stable")
            waiting = np.array_split(order, -(-len(order) // _BLOCK))
            while waiting:
                block = waiting.pop()
                products = -2 * (run.features[block] @ self._sigma)
                if (pairs := self._candidates(products, lengths[block], apart[:, block], k)) is None:
                    waiting += np.array_split(block, min(4, len(block)))
                    continue
                distances = self._measure(products, lengths[block], *pairs)
                by = _by_query(pairs[0], distances)
                owner, slots = (part[by] for part in pairs)
                yield Neighbours(first + block, owner, self._order[slots], distances[by], self._people[slots])

    def _candidates(self, products: Floats, lengths: Floats, apart: Floats, k: int) -> tuple[Positions, ...] | None:
        """Pairs of a query and a place in `_order` that include all the nearest. None if too many of them tie.

        A score is at most the squared distance less the query's squared length. `apart` bounds each box's from below.
        """
        table = np.ones((products.shape[1] + 1, len(products)), dtype=np.float32)
        table[:-1] = products.T
        columns, bounds = torch.as_tensor(table, device=self._device), np.full(len(products), _PADDING / 2)

        def bound(kth: Floats, queries: Positions | slice) -> Floats:
            rounding = 3 * self._error * lengths[queries] + 3 * TIE * (1 + np.abs(kth + lengths[queries]))
            return np.minimum(bounds[queries], kth + rounding)

        ranks, found, pairs = np.argsort(np.argsort(apart, axis=0), axis=0), [], 0
        for start, stop in pairwise([0, *(rank for rank in _ROUNDS if rank < len(apart)), len(apart)]):
            for box, queries in _tiles((start <= ranks) & (ranks < stop) & (apart <= bounds)):
                scores = self._scores(columns, queries, box)
                minima = scores.amin(0).cpu().numpy()
                if not start or np.count_nonzero(minima <= bounds[queries]) > k * len(queries) / 2:
                    bounds[queries] = bound(self._kth_in_box(scores, minima, box, k), queries)
                found.append(self._within(scores, minima, bounds[queries], queries, box))
                if (pairs := pairs + len(found[-1][0])) > _MOST_PAIRS and len(products) > 1:
                    return None
            owner, slots, values = map(np.concatenate, zip(*found, strict=True))
            squares = np.abs(values + 2 * self._slack[slots] + lengths[owner]).astype(np.float32)
            bounds = bound(self._kth(owner, slots, squares, len(bounds), k) - lengths, slice(None))
            kept = values <= bounds[owner]
            found = [(owner[kept], slots[kept], values[kept])]
        return found[0][:2]

    def _scores(self, table: Tensor, queries: Positions, box: int) -> Tensor:
        """(members, groups, queries). The minimum over a first axis is quick for any number of queries."""
        indices, offsets, values = self._bags[box]
        tile = table.index_select(1, torch.as_tensor(queries, device=self._device))
        scores = embedding_bag(indices, tile, offsets, mode="sum", per_sample_weights=values, include_last_offset=True)
        return scores.view(_GROUP, -1, len(queries))

    def _kth_in_box(self, scores: Tensor, minima: Floats, box: int, k: int) -> Floats:
        """Any k points bound the distance to the k-th person, and the minima of groups are quick to choose among."""
        pool = (minima if len(minima) >= 1.25 * k else scores.flatten(0, 1).cpu().numpy()).T.copy()
        kth = np.partition(pool, k - 1)[:, k - 1] if k <= pool.shape[1] else np.full(len(pool), _PADDING)
        return kth + 2 * self._slack[self._starts[box] : self._starts[box + 1]].max()

    def _within(
        self, scores: Tensor, minima: Floats, bounds: Floats, queries: Positions, box: int
    ) -> tuple[Positions, Positions, Floats]:
        """The query, place and score of each pair under its bound. Only groups that hold one are read."""
        limits = bounds.astype(np.float32)
        cells = np.flatnonzero(minima <= limits)
        groups, asking = np.divmod(cells, len(queries))
        flat = scores.flatten(1)
        # On the CPU, NumPy gathers from the same memory several times as fast.
        members = flat.numpy().take(cells, axis=1) if flat.is_cpu else flat[:, cells].cpu().numpy()
        under = np.flatnonzero(members <= limits[asking])
        member, hits = np.divmod(under, len(cells))
        return queries[asking[hits]], self._starts[box] + member * len(minima) + groups[hits], members.take(under)

    def _kth(self, owner: Positions, slots: Positions, squares: NDArray[np.float32], queries: int, k: int) -> Floats:
        """Each query's squared distance to the k-th person among its pairs, or infinity if they hold fewer."""
        by = _by_query(owner, squares)
        running, before, last = _running(owner[by], self._people[slots[by]], queries)
        kth = np.searchsorted(running, before + k)
        return np.where(kth <= last, squares[by[np.minimum(kth, last)]], np.inf)

    def _measure(self, products: Floats, lengths: Floats, owner: Positions, slots: Positions) -> Floats:
        points = self._features[slots]
        pair = np.arange(len(slots)).repeat(np.diff(points.indptr))
        terms = points.data * products.ravel()[(owner * products.shape[1])[pair] + points.indices]
        squares = lengths[owner] + self._lengths[slots] + np.bincount(pair, terms, len(slots))
        return np.sqrt(np.where(squares > _CANCELLED * (lengths[owner] + self._reach[slots]), squares, 0))
