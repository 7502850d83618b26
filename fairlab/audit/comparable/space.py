"""People in a metric's coordinates, held as sparse features and one linear map, never as a dense one-hot table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from fairlab._utils.progress import checkpoint
from fairlab.audit.comparable.hybrid import Hybrid, chunks
from fairlab.data.encoding import Encoding
from fairlab.metrics.metric import Metric
from fairlab.stats.design import Design, Floats

Positions = NDArray[np.intp]
Flags = NDArray[np.bool_]

# A feature that this share of the rows has is cheaper to multiply as a dense column.
_FREQUENT = 0.04
# A metric from another table can put a row anywhere. This is far enough, and its square fits float32.
_FURTHEST = 1e9


@dataclass(frozen=True, eq=False)
class Placed:
    """Rows whose coordinates are `features @ root`, up to a shift that all share. `sigma` is `root @ root.T`.

    The first `frequent` features are those that many rows have.
    """

    features: sparse.csr_array
    root: Floats
    sigma: Floats
    frequent: int

    @classmethod
    def of(cls, features: sparse.csr_array, root: Floats) -> "Placed":
        held = np.bincount(features.indices, minlength=features.shape[1])
        order = np.argsort(-held, kind="stable")
        features, root = features[:, order], root[order]
        features.sort_indices()
        return cls(features, root, root @ root.T, int((held >= _FREQUENT * features.shape[0]).sum()))

    def __len__(self) -> int:
        return self.features.shape[0]

    def __getitem__(self, rows: Positions | slice) -> "Placed":
        return replace(self, features=self.features[rows])

    def in_units_of(self, unit: float) -> "Placed":
        return replace(self, root=self.root / unit, sigma=self.sigma / unit**2)

    def hybrid(self) -> Hybrid:
        return Hybrid(self.features[:, : self.frequent].toarray(), self.features[:, self.frequent :])

    @cached_property
    def lengths(self) -> Floats:
        """The squared length of each row's coordinates."""
        return np.maximum(self.hybrid().squares(self.sigma), 0)

    def squares(self, matrix: Floats, centre: Floats) -> Floats:
        """(x − centre) M (x − centre)ᵀ for the features x of each row."""
        squares = self.hybrid().squares(matrix)
        return squares - 2 * (self.features @ (matrix @ centre)) + centre @ matrix @ centre


def encode(encoding: Encoding, rows: pd.DataFrame) -> sparse.csr_array:
    """`Encoding.sparse`, in runs between which the work can be cancelled."""
    return sparse.vstack([encoding.sparse(rows.iloc[part]) for part in chunks(len(rows), rows.shape[1])], format="csr")


def place(metric: Metric, rows: pd.DataFrame, ignoring: Sequence[str], numeric: Sequence[str]) -> tuple[Placed, Floats]:
    """The rows under a metric for which the columns `ignoring` make no difference, and their `numeric` columns.

    Each column's typical value is moved to 0, so a row costs only as much as it has untypical values.
    """
    encoding = metric.encoding
    encoded = encode(encoding, metric.moved(rows)).tocsc()
    encoded.data.clip(-_FURTHEST, _FURTHEST, out=encoded.data)
    root = metric.form.root[:, metric.form.counted].detach().cpu().numpy()
    # An empty feature keeps the shapes sound when nothing else counts.
    features, roots = [sparse.csc_array((len(rows), 1))], [np.zeros((1, root.shape[1]))]
    for column in (name for name in metric.columns if name not in ignoring):
        span = encoding.coordinates([column])
        block, own = encoded[:, span], root[span]
        if block.nnz == len(rows) and (block.data == 1).all() and (block.sum(axis=1) == 1).all():
            held = np.diff(block.indptr)
            others = np.flatnonzero((held > 0) & (np.arange(len(span)) != held.argmax()))
            block, own = block[:, others], own[others] - own[held.argmax()]
        elif len(span) <= 2:
            values = block.toarray()
            block = sparse.csc_array(values - np.median(values, axis=0))
        features.append(block)
        roots.append(own)
    numbers = encoded[:, [encoding.coordinates([column])[0] for column in numeric]].toarray()
    return Placed.of(sparse.hstack(features, format="csc").tocsr(), np.vstack(roots)), numbers


@dataclass(frozen=True, eq=False)
class Points:
    """Rows merged by their features. Row i, with outcome `values[i]`, stands at the point `placed[place[i]]`.

    By point: the number of `people`, their `mass` (people times weight), and the mass-weighted `total` of outcomes.
    """

    placed: Placed
    place: Positions
    values: Floats
    design: Design
    people: Floats
    mass: Floats
    total: Floats

    @classmethod
    def of(cls, rows: Placed, values: Floats, design: Design) -> "Points":
        # Two rows with one random projection are equal, or as good as equal.
        keys = rows.features @ np.random.default_rng(0).uniform(1, 2, rows.features.shape[1])
        _, first, place = np.unique(keys, return_index=True, return_inverse=True)
        people = design.people(len(rows))
        if design.weights is not None:
            design = replace(design, weights=design.weights / np.average(design.weights, weights=people))
        mass = design.mass(len(rows))
        sums = (np.bincount(place, part).astype(float) for part in (people, mass, mass * values))
        return cls(rows[first], place, values, design, *sums)

    @property
    def counts(self) -> Floats:
        """The people in each row."""
        return self.design.people(len(self.place))

    @property
    def weights(self) -> Floats:
        """The sampling weight of each row's people, 1 on average."""
        return np.ones(len(self.place)) if self.design.weights is None else self.design.weights

    def rows_of(self, persons: Positions) -> Positions:
        """The row of each of these people, numbered as if every row were repeated by its count."""
        return np.searchsorted(self.counts.cumsum(), persons, side="right")


@dataclass(frozen=True, eq=False)
class Moments:
    """The number of people, and the sums of their features and of the products of those."""

    people: float
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, points: Points) -> "Moments":
        features = points.placed.hybrid()
        return cls(points.people.sum(), features.total(points.people), features.gram(points.people))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.people + other.people, self.sums + other.sums, self.products + other.products)

    @property
    def mean(self) -> Floats:
        return self.sums / self.people

    def scatter(self, root: Floats) -> Floats:
        """The sum of the products of the centred coordinates."""
        checkpoint()
        scatter = root.T @ (self.products - np.outer(self.sums, self.mean)) @ root
        checkpoint()
        return scatter

    def spectrum(self, root: Floats) -> tuple[Floats, Floats]:
        """The scatter's eigenvalues, and its eigenvectors as columns."""
        spreads, directions = np.linalg.eigh(self.scatter(root))
        checkpoint()
        return np.maximum(spreads, 0), directions
