"""What accounts for a raw gap: Gelbach's (2016) decomposition, which is Oaxaca and Blinder's with a pooled model.

The outcome is regressed on the groups and on the levels or ranges of every column. A column's part is its coefficients
times the difference between two groups' shares of its levels. The parts and a remainder add up to the raw gap, and
no order of the columns is assumed.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from fairlab._utils import limits
from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.progress import checkpoint
from fairlab.audit.comparable.hybrid import chunks
from fairlab.audit.comparable.samples import Sample
from fairlab.audit.comparable.space import Positions
from fairlab.data.dataset import Dataset
from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import MIN_ROWS, Estimate

EXPLAINED = ["attribute", "group", "column", "gap", "low", "high"]
REMAINDER = ["remainder", "remainder_low", "remainder_high"]
_LEAST_RANGES, _MOST_RANGES, _PEOPLE_A_RANGE, _RANGES_IN_ALL = 8, 32, 100, 1_000
# Rarer levels share one coefficient: their own would only repeat their people's outcomes.
_LEAST_OF_A_LEVEL = 3
# In people. The small one only shares a part between columns that repeat each other. The large one is for a table
# with few people a coefficient, where parts would otherwise be huge and cancel.
_RIDGE, _CROWDED_RIDGE, _CROWDED = 1e-4, 3.0, 5


def decompose(
    dataset: Dataset, columns: Sequence[str], sample: Sample
) -> tuple[list[tuple[object, ...]], dict[tuple[str, str], tuple[float, ...]]]:
    """Rows of `EXPLAINED`, and by attribute and group the `REMAINDER`.

    The coefficients come from the sample, but the shares from everyone, so that the parts are of the whole raw gap.
    """
    grouping, rows, home = sample.grouping, sample.rows, sample.grouping.reference
    compared = [code for code in sample.members if min(grouping.sizes[code], grouping.sizes[home]) >= MIN_ROWS]
    if not compared:
        return [], {}
    design, mass, groups = dataset.design.take(rows), dataset.design.mass(len(dataset)), len(grouping.groups)
    people = design.people(len(rows))
    wanted = min(people.sum() // _PEOPLE_A_RANGE, _RANGES_IN_ALL // max(len(columns), 1))
    levels, sums = [], []
    for column in columns:
        checkpoint()
        level = _levels(dataset.frame[column], rows, people, int(np.clip(wanted, _LEAST_RANGES, _MOST_RANGES)))
        by_group = np.bincount(level * groups + grouping.codes, mass, (level.max() + 1) * groups)
        levels.append(level[rows])
        sums.append(by_group.reshape(-1, groups)[1:])
    fit = _Regression(levels, list(map(len, sums)), sample, dataset.sign * dataset.values[rows], design)
    sums.append(dataset.sign * np.bincount(grouping.codes, mass * dataset.values, groups))
    means = np.vstack(sums) / np.maximum(np.bincount(grouping.codes, mass, groups), np.finfo(float).tiny)

    explained: list[tuple[object, ...]] = []
    remainders: dict[tuple[str, str], tuple[float, ...]] = {}
    for code in compared:
        key, apart = (grouping.attribute, grouping.groups[code]), means[:, home] - means[:, code]
        parts = fit.parts(apart[:-1], apart[-1], home, code)
        *own, remainders[key] = zip(parts.value, parts.low, parts.high, strict=True)
        order = np.argsort(-np.abs(parts.value[:-1]).round(12), kind="stable")
        explained += [(*key, columns[place], *own[place]) for place in order]
    return explained, remainders


def _levels(values: pd.Series, rows: Positions, people: Floats, ranges: int) -> Positions:
    """Each row's level or range, missing being one too. The most common among `rows` is 0, and rare ones are one."""
    if kind_of(values) == "category":
        codes = values.cat.codes.to_numpy().astype(np.intp) + 1
    else:
        numbers = as_floats(values)
        edges = _edges(numbers[rows], people, ranges)
        codes = np.where(np.isnan(numbers), 0, np.searchsorted(edges, numbers) + 1)
    held = np.bincount(codes[rows], people, codes.max() + 1)
    rank = np.argsort(np.argsort(-held, kind="stable"))
    return np.minimum(rank, (held >= _LEAST_OF_A_LEVEL).sum())[codes]


def _edges(numbers: Floats, people: Floats, ranges: int) -> Floats:
    """Upper edges of ranges of about equal size. A value that fills a range alone, such as 0, has its own."""
    known = ~np.isnan(numbers)
    values, places = np.unique(numbers[known], return_inverse=True)
    if len(values) <= ranges:
        return values
    held = np.bincount(places, people[known])
    common = held > held.sum() / ranges
    running = (held * ~common).cumsum()
    cuts = np.searchsorted(running, np.floor((running[-1] - 1) * np.arange(1, ranges) / ranges), side="right")
    return values[np.unique(np.concatenate([cuts, np.flatnonzero(common), np.flatnonzero(common[1:])]))]


def _indicators(levels: list[Positions], widths: list[int]) -> sparse.csr_array:
    """A column for each level but 0, which most rows then need no entry for."""
    places = np.array(levels, dtype=np.int32).T.copy()
    held = places > 0
    places += np.cumsum([-1, *widths[:-1]], dtype=np.int32)
    starts = np.append(0, held.sum(axis=1).cumsum())
    return sparse.csr_array((np.ones(starts[-1]), places[held], starts), (len(places), sum(widths)))


class _Regression:
    """Weighted least squares on the levels but each column's first, and on the groups, which bear no ridge."""

    def __init__(
        self, levels: list[Positions], widths: list[int], sample: Sample, values: Floats, design: Design
    ) -> None:
        width, rows, groups = sum(widths), len(values), len(sample.grouping.groups)
        megabytes = 8 * (4 * (width + groups) ** 2 + 6 * rows * len(widths)) / 1e6
        problem = f"Accounting for a gap by {width:,} levels and ranges would take {megabytes:,.0f} MB"
        limits.enforce("matrix_mb", megabytes, problem, "Lower the sample, ignore the columns with most categories")
        self._rows = _indicators([*levels, sample.grouping.codes[sample.rows] + 1], [*widths, groups])
        self._by_column = np.zeros((width + groups, len(widths) + 1))
        self._by_column[np.arange(width), np.repeat(np.arange(len(widths)), widths)] = 1

        people, mass = design.people(rows).sum(), design.mass(rows)
        self._spans, self._design, mass = sample.spans, design, mass * people / mass.sum()
        gram = np.zeros((width + groups,) * 2)
        for part in chunks(rows, len(widths) + 1):
            some = self._rows[part]
            gram += (some.T.tocsr() @ some.multiply(mass[part, None]).tocsr()).toarray()
        ridge = np.full(width, _CROWDED_RIDGE if people < _CROWDED * width else _RIDGE)
        self._inverse = np.linalg.inv(gram + np.diag(np.append(ridge, gram.diagonal()[width:] == 0)))
        self._coefficients = self._inverse @ (self._rows.T @ (mass * values))
        spare = max(people - (self._inverse * gram).sum(), 1)
        self._residuals = mass * (values - self._rows @ self._coefficients) * np.sqrt(people / spare)
        # Each row's pull on its own group's mean effect of each column.
        self._pulls = self._rows @ (self._by_column * self._coefficients[:, None])
        for span in self._spans.values():
            shares = mass[span] / (mass[span].sum() or 1)
            self._pulls[span] = shares[:, None] * (self._pulls[span] - shares @ self._pulls[span])

    def parts(self, apart: Floats, raw: float, reference: int, group: int) -> Estimate:
        """Each column's part and, last, the remainder, for two groups whose shares of the levels are so far `apart`."""
        checkpoint()
        width, contrasts = len(apart), self._by_column.copy()
        contrasts[:width] *= apart[:, None]
        contrasts[[width + reference, width + group], -1] = 1, -1
        parts = self._coefficients @ contrasts[:, :-1]
        # A part errs through the coefficients and through the shares; the remainder through the coefficients alone.
        influence = self._rows @ (self._inverse @ contrasts)
        influence *= self._residuals[:, None]
        theirs, own = self._spans[reference], self._spans[group]
        influence[theirs] += self._pulls[theirs]
        influence[own] -= self._pulls[own]
        freedom = min(self._design.take(span).freedom() for span in (theirs, own))
        error = np.sqrt(self._design.variance(influence))
        return Estimate.normal(np.append(parts, raw - parts.sum()), error, len(influence), freedom or np.nan)
