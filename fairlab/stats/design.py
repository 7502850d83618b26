"""How rows stand for people, and what that does to the variance of an estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Design:
    """By row: how many people it `counts` for, the sampling weight of each of them, and the code of their cluster.

    None means one person a row, equal weights and independent people.
    """

    counts: Floats | None = None
    weights: Floats | None = None
    clusters: NDArray[np.intp] | None = None

    @property
    def simple(self) -> bool:
        """Whether people are independent and weigh the same, so that exact tests on their counts hold."""
        return self.weights is None and self.clusters is None

    def take(self, rows: Any) -> "Design":
        """The design of the rows at these positions, or under this mask."""
        return Design(*(None if part is None else part[rows] for part in (self.counts, self.weights, self.clusters)))

    def people(self, rows: int) -> Floats:
        """The number of people in each row."""
        return np.ones(rows) if self.counts is None else self.counts

    def mass(self, rows: int) -> Floats:
        """How much each row weighs in a mean."""
        return self.people(rows) if self.weights is None else self.people(rows) * self.weights

    def variance(self, influence: Floats) -> Floats:
        """The sandwich variance of an estimate, from each row's whole part in its error.

        A row's part includes its `mass`. With (rows, k) parts the result is the variance of each of k estimates.
        """
        if self.clusters is None:
            return (1 / self.people(len(influence))) @ influence**2
        present, places = np.unique(self.clusters, return_inverse=True)
        totals = np.zeros((len(present), *influence.shape[1:]))
        np.add.at(totals, places, influence)
        return (totals**2).sum(axis=0) * (len(present) / (len(present) - 1) if len(present) > 1 else np.nan)

    def freedom(self) -> float:
        """The degrees of freedom of such a variance."""
        return np.inf if self.clusters is None else len(np.unique(self.clusters)) - 1
