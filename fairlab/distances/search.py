"""The exact search for nearest neighbours, on NumPy arrays and SciPy's sparse ones, in bounded memory.

The points are cut into boxes, the leaves of a k-d tree, and a query visits only the boxes that are near enough. A visit
is one matrix product in float32, with its rounding allowed for, which rules out all but a few candidates. Those are
measured in float64 from their differences. Nothing here imports torch.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairlab._utils.arguments import whole_number
from fairlab._utils.progress import checkpoint, task
from fairlab._utils.resources import enforce
from fairlab.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Positions: TypeAlias = NDArray[np.intp]
Rows: TypeAlias = np.ndarray | sparse.csr_array

# Distances that agree to this share are a tie that rounding has split.
_TIE = 1e-12
# What float64 can lose of a sum, as a share of its terms' sizes.
_ROUNDING = 1e-14
_LEAST_BOX, _LARGEST_BOX, _MOST_BOXES = 384, 16_384, 512
# A distance in some of the coordinates is a lower bound, and the few that vary most give nearly all of it.
_BOX_COLUMNS = 24
# Scores are screened by the minimum of each group of this many points.
_GROUP = 16
_TILE_VALUES, _BLOCK_VALUES, _MOST_PAIRS = 2**17, 2**22, 2**21
# Coordinates are scaled to at most 1, so these lie above every real score and above what underflow can lose.
_PADDING, _UNDERFLOW = 1e30, 1e-30


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The neighbours of the `queries` at some positions, as pairs: by query, by rising distance, then by position.

    A pair has its `owner`, a place in `queries`; its point; its plain distance; and the number of `people` at the
    point. Tied distances are exactly equal.
    """

    queries: Positions
    owner: Positions
    points: Positions
    distances: Floats
    people: Floats

    def without(self, people: np.ndarray) -> Self:
        """With this many people of each pair set aside, such as the query itself."""
        return replace(self, people=self.people - people)

    def sums(self, amounts: np.ndarray) -> Floats:
        """Amounts by pair, summed by query."""
        return np.bincount(self.owner, amounts, len(self.queries)).astype(float, copy=False)

    def radius(self, k: int) -> Floats:
        """Each query's distance to the k-th person, or to the last if there are fewer."""
        return self.distances[self._kth_pair(k)]

    def weights(self, k: int) -> Floats:
        """By pair, the weight of each single person at the point. A query's people weigh 1 in all.

        People nearer than the k-th weigh 1/k, and those as near as the k-th share the rest. That is the mean over
        every way to break the tie.
        """
        radius = self.radius(k)[self.owner]
        inside, tied = self.distances < radius, self.distances == radius
        n_inside, n_tied = self.sums(self.people * inside), self.sums(self.people * tied)
        n_used = np.minimum(n_inside + n_tied, k)
        share_of_tied = (n_used - n_inside) / np.maximum(n_tied, 1)
        return (inside + tied * share_of_tied[self.owner]) / np.maximum(n_used, 1)[self.owner] * (self.people > 0)

    def _kth_pair(self, k: int) -> Positions:
        running = self.people.cumsum()
        ends = np.bincount(self.owner, minlength=len(self.queries)).cumsum()
        return np.minimum(np.searchsorted(running, np.append(0, running[ends[:-1] - 1]) + k), ends - 1)


def search(
    queries: Rows,
    points: Rows,
    k: int,
    *,
    ties: Literal["first", "all"],
    root: np.ndarray | None = None,
    people: np.ndarray | None = None,
) -> Iterator[Neighbours]:
    """Each query's k nearest people under the distance ‖(query − point) R‖, a block of queries at a time.

    Each query is in exactly one block, and the blocks come in no set order. Where the points hold fewer than k people,
    all are found.

    Parameters
    ----------
    queries, points : arrays of shape (q, d) and (n, d)
        Finite floats, both dense or both sparse. Sparse rows cost little more with many columns than with few.
    ties : {"first", "all"}
        Who is taken of those as near as the k-th person: the earliest points, or all of them. With "all" the order of
        the rows cannot matter, and `Neighbours.weights` shares the last places equally.
    root : array of shape (d,) or (d, r), optional
        R, where a vector stands for a diagonal matrix. By default the distance is Euclidean.
    people : array of shape (n,), optional
        The whole number of people at each point, 1 by default. Among categories a query can tie with thousands of equal
        rows, so "all" is quickest with those merged into one point.

    Examples
    --------
    Of two people who tie for the second place, each counts half as much as the nearest:

    >>> (found,) = search(np.array([[0.0]]), np.array([[2.0], [1.0], [-2.0], [5.0]]), 2, ties="all")
    >>> found.points.tolist(), found.weights(2).tolist()
    ([1, 0, 2], [0.5, 0.25, 0.25])
    """
    people = np.ones(points.shape[0]) if people is None else np.asarray(people, dtype=float)
    (usable,) = people.nonzero()
    if not queries.shape[0]:
        return
    if not len(usable):
        raise InputError("There is nobody to choose neighbours from.")
    if ties == "first":  # Of equal points, only the first k can be chosen.
        usable = usable[_copies(_take(points, usable))[1] < k]
    points = _take(points, usable)
    for block, owner, places in _Sieve(queries, points, root, min(k, len(usable))).blocks():
        order, distances = _ranked(owner, places, *_measure(queries, points, block[owner], places, root))
        owner, places = owner[order], usable[places[order]]
        last = Neighbours(block, owner, places, distances, people[places])._kth_pair(k)[owner]
        kept = np.arange(len(last)) <= last if ties == "first" else distances <= distances[last]
        yield Neighbours(block, owner[kept], places[kept], distances[kept], people[places[kept]])


def nearest(queries: Rows, points: Rows, k: int, root: np.ndarray | None = None) -> tuple[Floats, Positions]:
    """The whole answer of `search` with ties="first": plain distances and positions, each of shape (q, k)."""
    if queries.ndim != 2 or points.ndim != 2:
        raise InputError("nearest takes two matrices of rows, not batches. Call it once for each batch.")
    require_finite(queries, "The first input")
    require_finite(points, "The second input")
    count, choices = queries.shape[0], points.shape[0]
    if whole_number(k, "k") > choices:
        raise InputError(f"k is {k:,}, but there are only {choices:,} rows to choose neighbours from. Lower k.")
    size = count * k * 16 / 1e6
    enforce("matrix_mb", size, f"{k:,} neighbours for each of {count:,} rows would take {size:,.0f} MB", "Lower k")
    originals, earlier = _copies(queries)
    (distinct,) = (earlier == 0).nonzero()
    distances, positions = np.empty((count, k)), np.empty((count, k), dtype=np.intp)
    with task("Finding neighbours", len(distinct)) as advance:
        for found in search(_take(queries, distinct), points, k, ties="first", root=root):
            answered = distinct[found.queries]
            distances[answered], positions[answered] = found.distances.reshape(-1, k), found.points.reshape(-1, k)
            advance(len(answered))
    return distances[originals], positions[originals]


def require_finite(rows: Rows, name: str) -> None:
    # The extremes carry any NaN or infinity, and need no mask as large as the data.
    if rows.size and not np.isfinite([rows.min(), rows.max()]).all():
        raise InputError(f"{name} holds missing or infinite values. Fill them in or leave those rows out.")


def coordinates(rows: Any, root: Any) -> Any:
    """rows · R, for arrays or tensors."""
    if root is None:
        return rows
    return rows @ root if root.ndim == 2 else rows * root


def _take(rows: Rows, rising: Positions) -> Rows:
    return rows if len(rising) == rows.shape[0] else rows[rising]


def _pieces(count: int, width: int, values: int = _TILE_VALUES) -> list[slice]:
    """Runs of rows that stay in the cache."""
    step = max(1, values // max(1, width))
    return [slice(start, start + step) for start in range(0, count, step)]


def _copies(rows: Rows) -> tuple[Positions, Positions]:
    """For each row, the first row that equals it, and how many such rows come before it.

    Rows are sorted by a random projection, and neighbours compared. A collision can split a set of equal rows in two,
    which costs a little time; it cannot join different rows.
    """
    count, width = rows.shape
    direction = np.random.default_rng(0).uniform(1, 2, width)
    keys = np.empty(count)
    for piece in _pieces(count, rows.size // max(1, count)):
        keys[piece] = rows[piece] @ direction
    order = keys.argsort(kind="stable")
    opens, suspects = np.ones(count, dtype=bool), np.flatnonzero(keys[order[1:]] == keys[order[:-1]]) + 1
    for piece in _pieces(len(suspects), rows.size // max(1, count)):
        opens[suspects[piece]] = (rows[order[suspects[piece]]] != rows[order[suspects[piece] - 1]]).sum(axis=1) > 0
    starts = np.flatnonzero(opens)[opens.cumsum() - 1]
    originals, earlier = np.empty((2, count), dtype=np.intp)
    originals[order], earlier[order] = order[starts], np.arange(count) - starts
    return originals, earlier


def _squared_lengths(rows: Rows) -> np.ndarray:
    return (rows * rows).sum(axis=1) if sparse.issparse(rows) else np.einsum("ij,ij->i", rows, rows)


def _measure(queries: Rows, points: Rows, i: Positions, j: Positions, root: np.ndarray | None) -> tuple[Floats, Floats]:
    """The distances of some pairs, and how much of each may be rounding."""
    distances, lost = np.empty(len(i)), np.zeros(len(i))
    weights = np.linalg.norm(root, axis=1) if root is not None and root.ndim == 2 else None
    for piece in _pieces(len(i), queries.shape[1], _TILE_VALUES * (8 if sparse.issparse(queries) else 1)):
        checkpoint()
        apart = queries[i[piece]].astype(float, copy=False)
        apart -= points[j[piece]]
        distances[piece] = np.sqrt(_squared_lengths(coordinates(apart, root)))
        if weights is not None:  # In a direction that R ignores, the terms cancel.
            lost[piece] = _ROUNDING * (abs(apart) @ weights)
    return np.where(distances > lost, distances, 0), lost + _TIE * distances


def _ranked(owner: Positions, points: Positions, distances: Floats, tolerances: Floats) -> tuple[Positions, Floats]:
    """The order of the pairs in `Neighbours`, and in that order their distances, with ties made exact."""
    order = distances.argsort()
    order = order[owner[order].astype(np.uint16).argsort(kind="stable")]
    distances, tolerances = distances[order], tolerances[order]
    opens = np.append(True, (np.diff(distances) > tolerances[1:] + tolerances[:-1]) | (np.diff(owner[order]) > 0))
    tie = opens.cumsum() - 1
    return order[(tie * (points.max() + 1) + points[order]).argsort()], distances[opens][tie]


class _Side(NamedTuple):
    """Queries or points, scaled so that no coordinate exceeds 1.

    A query's `factors` times a point's are the product of their coordinates, after `_Sieve` has put Σ between them
    for sparse rows. `lengths` are squared, and `sizes` bound the terms of such a product. `leading` holds a few of the
    coordinates, one a row.
    """

    factors: Rows
    lengths: np.ndarray
    sizes: np.ndarray
    leading: Singles


def _dense_sides(queries: np.ndarray, points: np.ndarray, root: np.ndarray | None) -> tuple[list[_Side], float]:
    """Both sides, and what rounding may have added to a coordinate."""
    # The median of a few rows keeps most rows short, whatever the outliers.
    centre = np.median(points[:: max(1, len(points) // 15)].astype(float), axis=0)
    spans = np.max([np.maximum(rows.max(axis=0) - centre, centre - rows.min(axis=0)) for rows in (queries, points)], 0)
    terms = coordinates(spans, None if root is None else abs(root)).max(initial=0) or 1.0
    placed = []
    for rows in (queries, points):
        placed.append(np.empty((len(rows), rows.shape[1] if root is None else root.shape[-1]), dtype=np.float32))
        for piece in _pieces(*rows.shape):
            np.divide(coordinates(rows[piece] - centre, root), terms, out=placed[-1][piece])
    columns = _widest(placed[1])[:_BOX_COLUMNS]
    lengths = [_squared_lengths(rows) for rows in placed]
    sides = [_Side(rows, own, own, rows.T[columns]) for rows, own in zip(placed, lengths, strict=True)]
    return sides, _ROUNDING * placed[0].shape[1] if root is not None and root.ndim == 2 else 0.0


def _sparse_sides(queries: sparse.csr_array, points: sparse.csr_array, root: Floats) -> tuple[list[_Side], Singles]:
    """Both sides, and the Σ between their factors, which has no entry over 1."""
    weights = np.linalg.norm(root, axis=1)
    root = root / np.where(weights > 0, weights, 1)[:, None]
    weighted = [rows @ sparse.diags_array(weights) for rows in (queries, points)]
    terms = max(abs(rows).sum(axis=1).max() for rows in weighted) or 1.0
    columns = _widest(weighted[1][:: max(1, points.shape[0] // 500)] @ root)[:_BOX_COLUMNS]
    sides = []
    for rows in (rows / terms for rows in weighted):
        pieces = _pieces(rows.shape[0], root.shape[1], _BLOCK_VALUES)
        lengths = np.concatenate([_squared_lengths(rows[piece] @ root) for piece in pieces])
        leading = np.ascontiguousarray((rows @ root[:, columns]).T, dtype=np.float32)
        sides.append(_Side(rows.astype(np.float32), lengths, abs(rows).sum(axis=1) ** 2, leading))
    return sides, (root @ root.T).astype(np.float32)


def _widest(rows: np.ndarray) -> Positions:
    """The columns by falling mean deviation. A few huge values would win the variance, yet part hardly anyone."""
    sample = rows[:: max(1, len(rows) // 500)]
    return np.argsort(-np.abs(sample - sample.mean(axis=0)).sum(axis=0), kind="stable")


def _boxes(columns: Singles, size: int) -> list[Positions]:
    """The leaves of a k-d tree, each of at most `size` points and at least an eighth of that, if there are so many."""
    leaves, waiting = [], [np.arange(columns.shape[1])]
    while waiting:
        members = waiting.pop()
        if len(members) <= size or not len(columns):
            leaves.append(members)
            continue
        values = columns[_widest(columns[:, members[:: max(1, len(members) // 500)]].T)[0], members]
        # A cut at the mean parts the levels of a category cleanly.
        least = max(size // 8, len(members) // 32)
        below = min(max(int((values <= values.mean()).sum()), least), len(members) - least)
        waiting += np.split(members[values.argpartition(below)], [below])
    return leaves


class _Sieve:
    """Finds candidate pairs that include each query's k nearest points, and all that tie with the k-th.

    A pair's score is ‖a‖² + ‖b‖² − 2a·b in float32, less the most that rounding can have added: the slack of a and of
    b. So it never exceeds the squared distance, and falls short of it by at most twice both slacks. Any k scores thus
    bound the distance to the k-th neighbour, and a point or a box beyond that bound is ruled out.
    """

    def __init__(self, queries: Rows, points: Rows, root: np.ndarray | None, k: int) -> None:
        self._sigma, noise = None, 0.0
        if isinstance(queries, np.ndarray):
            (self._queries, own), noise = _dense_sides(queries, points, root)
            terms = own.factors.shape[1]
        else:
            matrix = np.eye(points.shape[1]) if root is None else np.diag(root) if root.ndim == 1 else root
            (self._queries, own), self._sigma = _sparse_sides(queries, points, matrix)
            terms = sum(np.diff(sparse.csr_array(rows).indptr).max() for rows in (queries, points))
        self._k, self._error = k, 2 * (terms + 8) * float(np.finfo(np.float32).eps)
        self._floor = _UNDERFLOW + noise**2 / self._error
        count, width = own.factors.shape
        # Many boxes pay only for many queries, and a visit copies a query's factors, which must cost less than scoring.
        size = min(_LARGEST_BOX, 64 * count // queries.shape[0])
        boxes = _boxes(own.leading, max(_LEAST_BOX, size, 8 * k, count // _MOST_BOXES, width))
        self._members, self._slack = boxes, (self._error * own.sizes).astype(np.float32)
        leading = (own.leading[:, members] for members in boxes)
        self._corners = [(box.min(axis=1, keepdims=True), box.max(axis=1, keepdims=True)) for box in leading]
        self._factors = [self._box_factors(own, members) for members in boxes]

    def _box_factors(self, points: _Side, members: Positions) -> Rows:
        """[b, ‖b‖² less its slack, 1] for each member, with far points added to make whole groups."""
        padded = np.pad(members, (0, -len(members) % _GROUP))
        rows, ends = points.factors[padded], np.full((len(padded), 2), [_PADDING, 1], dtype=np.float32)
        ends[: len(members), 0] = points.lengths[members] - self._slack[members]
        return np.hstack([rows, ends]) if self._sigma is None else sparse.csr_array(sparse.hstack([rows, ends]))

    def _query_factors(self, block: Positions) -> Singles:
        """[−2a, 1, ‖a‖² less its slack] for each query."""
        rows = self._queries.factors[block]
        factors = np.ones((len(block), rows.shape[1] + 2), dtype=np.float32)
        np.multiply(rows if self._sigma is None else rows @ self._sigma, -2, out=factors[:, :-2])
        factors[:, -1] = self._queries.lengths[block] - self._error * self._queries.sizes[block]
        return factors

    def blocks(self) -> Iterator[tuple[Positions, Positions, Positions]]:
        """Blocks of queries, each with its candidate pairs as a place in the block and a point."""
        count, width = self._queries.factors.shape
        # `_ranked` sorts a place in a block as 16 bits.
        step = min(2**14, max(1, _BLOCK_VALUES // max(width, len(self._members), 16 * self._k)))
        waiting = np.array_split(np.arange(count), -(-count // step))
        while waiting:
            block = waiting.pop()
            if (pairs := self._candidates(block)) is None:
                waiting += np.array_split(block, min(4, len(block)))
            else:
                yield block, *pairs

    def _to_boxes(self, block: Positions) -> Singles:
        """(boxes, queries) squared distances, each at most that to any member of the box, but for rounding."""
        squares = np.empty((len(self._corners), len(block)), dtype=np.float32)
        for piece in _pieces(len(block), _BOX_COLUMNS):
            checkpoint()
            columns = self._queries.leading.take(block[piece], axis=1)
            gaps = np.empty_like(columns)
            for box, (low, high) in enumerate(self._corners):
                np.subtract(columns.clip(low, high, out=gaps), columns, out=gaps)
                np.einsum("ij,ij->j", gaps, gaps, out=squares[box, piece])
        return squares

    def _candidates(self, block: Positions) -> tuple[Positions, Positions] | None:
        """None if so many pairs are nearly tied that fewer queries must be taken at once."""
        factors, apart = self._query_factors(block), self._to_boxes(block)
        pool = _Pool(self._k, self._error, self._error * self._queries.sizes[block] + self._floor, self._slack)
        # Each query's nearest box comes first, then the fairly near ones: their bound spares it most of the others.
        homes = apart.argmin(axis=0)
        for share in (None, 0.3, 1.0):
            for box, members in enumerate(self._members):
                (asking,) = (homes == box if share is None else apart[box] <= share * pool.bounds).nonzero()
                apart[box, asking] = np.inf
                for tile in _pieces(len(asking), min(len(members), 2_048)):
                    checkpoint()
                    scores = self._factors[box] @ factors.take(asking[tile], axis=0).T
                    if share is None:
                        pool.bound_by(asking[tile], members, scores)
                    pool.add(asking[tile], members, scores)
                    if pool.size > _MOST_PAIRS and len(block) > 1:
                        return None
            if share is not None:
                pool.tighten()
        return pool.pairs[0][:2]


class _Pool:
    """The candidates of a block of queries, and each query's bound on the squared distance to its k-th neighbour."""

    def __init__(self, k: int, error: float, query_slack: np.ndarray, point_slack: Singles) -> None:
        self._k, self._error, self._query_slack, self._point_slack = k, error, query_slack, point_slack
        self.bounds = np.full(len(query_slack), _PADDING / 2, dtype=np.float32)
        self.pairs: list[tuple[Positions, Positions, Singles]] = []
        self.size = self._added = 0

    def _lower(self, queries: Positions | slice, kth: np.ndarray) -> None:
        # The third slack and the factor cover the rounding in the distance to a box.
        bounds = (np.maximum(kth, 0) + 3 * self._query_slack[queries]) * (1 + self._error)
        self.bounds[queries] = np.minimum(self.bounds[queries], bounds)

    def bound_by(self, queries: Positions, members: Positions, scores: Singles) -> None:
        """Take the first bounds from a box of at least k points."""
        highest = np.add(scores[: len(members)].T, 2 * self._point_slack[members], order="C")
        highest.partition(self._k - 1)
        self._lower(queries, highest[:, self._k - 1])

    def add(self, queries: Positions, members: Positions, scores: Singles) -> None:
        """Keep the pairs that are within their bounds. Only groups that hold one are read twice."""
        bounds, groups = self.bounds[queries], scores.reshape(_GROUP, -1)
        cells = np.flatnonzero(groups.min(axis=0).reshape(-1, len(queries)) <= bounds)
        within = np.flatnonzero(groups.take(cells, axis=1) <= bounds[cells % len(queries)])
        member, cell = np.divmod(within, len(cells) or 1)
        places = member * groups.shape[1] + cells[cell]
        point, query = np.divmod(places, len(queries))
        self.pairs.append((queries[query], members[point], groups.take(places)))
        self._added += len(places)
        if self._added > max(4 * self._k * len(self.bounds), self.size):
            self.tighten()

    def tighten(self) -> None:
        """Lower the bounds by all that has been found, and drop the pairs beyond them."""
        owner, points, scores = map(np.concatenate, zip(*self.pairs, strict=True))
        highest = np.abs(scores + 2 * self._point_slack[points])
        # Floats that are not negative sort as their bits do, so one sort orders by query and then by score.
        keys = np.sort(owner.astype(np.int64) << 32 | highest.view(np.uint32))
        counts = np.bincount(owner, minlength=len(self.bounds))
        (full,) = (counts >= self._k).nonzero()
        self._lower(full, keys[(counts.cumsum() - counts)[full] + self._k - 1].astype(np.uint32).view(np.float32))
        (kept,) = (scores <= self.bounds[owner]).nonzero()
        self.pairs, self.size, self._added = [(owner[kept], points[kept], scores[kept])], len(kept), 0
