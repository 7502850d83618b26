"""Which changes to a person leave them alike under a metric, and leave a row that could be real."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from fairlab.data.dataset import Dataset
from fairlab.metrics.metric import Metric
from fairlab.models.copies import copies
from fairlab.stats.association import cross_counts
from fairlab.stats.design import Floats, Positions

# A twin lies within this share of the usual distance between two people.
RADIUS = 0.5
# And the metric charges at most this share of what it charges for other changes of that size. Otherwise every
# cut-off on a legitimate column, which two close people straddle, would be a worst case.
MOST_CHARGED = 0.6
# Two values never go together if they do so this much less often than by chance, which predicts at least 10 rows.
NEVER = 0.02


class Alike:
    """Judges twins of the first `count` rows of `pool`. A twin is, for each feature, the position of its donor."""

    def __init__(self, pool: Dataset, count: int, metric: Metric) -> None:
        self.pool, self.metric, self.columns = pool, metric, pool.features
        self.levels = np.column_stack([pool.groups(name).array.codes for name in self.columns])
        self._values = np.column_stack([pd.factorize(pool.frame[name])[0] for name in self.columns])
        self._frame = pool.frame[list(dict.fromkeys([*self.columns, *set(metric.encoding.columns) & set(pool.frame)]))]
        self._protected = metric.encoding.coordinates(set(pool.spec.protected) & set(metric.encoding.columns))
        self._never = cache(self._never_together)
        self._own = self._places(self._frame.iloc[:count])
        # The pool is in random order, so each row and the next are two random people.
        fair, plain = ((places - places.roll(1, 0)).square().sum(dim=1) for places in self._own)
        self.usual = float(fair[fair > 0].median().sqrt()) if fair.any() else 0.0
        self._price = float(fair.sum() / plain.sum().clamp(min=1e-12))

    def rows(self, frame: pd.DataFrame, people: Positions, twins: Positions) -> pd.DataFrame:
        """The twins as rows of `frame`, which stands in the pool's order."""
        return copies(frame, people, dict(zip(self.columns, twins.T, strict=True)))

    def changed(self, people: Positions, twins: Positions) -> NDArray[np.bool_]:
        """In which columns each twin differs from their person."""
        return np.take_along_axis(self._values, twins, 0) != self._values[people]

    def measure(self, people: Positions, twins: Positions) -> tuple[Floats, Floats]:
        """What the metric charges for each twin, the squared distance, and what such a change usually costs."""
        places = self._places(self.rows(self._frame, people, twins))
        fair, plain = (
            (new - own[people]).square().sum(dim=1).cpu().numpy() for new, own in zip(places, self._own, strict=True)
        )
        return np.where(fair > 1e-12 * self.usual**2, fair, 0), self._price * plain

    def allowed(self, people: Positions, twins: Positions, before: Floats | None = None) -> NDArray[np.bool_]:
        """Which twins differ, could be real, and are alike.

        `before` is `measure` of the twins that they grew from. What they add to those must be discounted too, or a
        change that costs nothing would pay for a legitimate one.
        """
        changed, levels = self.changed(people, twins), np.take_along_axis(self.levels, twins, 0)
        allowed = np.asarray(changed.any(axis=1))
        for column in np.flatnonzero(changed.any(axis=0)):
            for other, never in self._never(column):
                allowed &= ~(changed[:, column] & never[levels[:, column], levels[:, other]])
        if allowed.any():
            charged, usual = self.measure(people[allowed], twins[allowed])
            paid, due = (0, 0) if before is None else before[:, people[allowed]]
            added = (usual <= due) | (charged - paid <= MOST_CHARGED * (usual - due))
            allowed[allowed] = (charged <= (RADIUS * self.usual) ** 2) & (charged <= MOST_CHARGED * usual) & added
        return allowed

    def _never_together(self, column: int) -> Sequence[tuple[int, NDArray[np.bool_]]]:
        """The other columns that rule out some of this one's values, each with the pairs of levels ruled out."""
        found = []
        for other in set(range(len(self.columns))) - {column}:
            counts = cross_counts(self.levels[:, column], self.levels[:, other])
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            if (never := (expected >= 10) & (counts <= NEVER * expected)).any():
                found.append((other, never))
        return found

    def _places(self, rows: pd.DataFrame) -> tuple[torch.Tensor, torch.Tensor]:
        """Coordinates under the metric, and plain ones without the protected columns."""
        metric = self.metric
        plain = metric.encoding.transform(rows, device=metric.device)
        fair = metric.form.place(plain) if metric.is_linear else metric.coordinates(rows)
        plain[:, self._protected] = 0
        return fair, plain
