"""What accounts for a raw gap: Gelbach's (2016) decomposition, which is Oaxaca and Blinder's with a pooled model.

The outcome is regressed on the groups and on the levels or ranges of every column. A column's part is its coefficients
times the difference between two groups' shares of its levels. The parts and a remainder add up to the raw gap, and
no order of the columns is assumed.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from fairlab import limits
from fairlab.audit.comparable.hybrid import chunks
from fairlab.audit.comparable.samples import Sample
from fairlab.audit.comparable.space import Positions
from fairlab.data.dataset import Dataset
from fairlab.io.frames import as_floats, kind_of
from fairlab.progress import checkpoint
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
    grouping, rows, groups, sign = sample.grouping, sample.rows, len(sample.grouping.groups), dataset.sign
    design, mass = dataset.design.take(rows), dataset.design.mass(len(dataset))
    people, codes, home = design.people(len(rows)), grouping.codes[rows], grouping.reference
    sizes = np.bincount(codes, people, groups)
    compared = [code for code in sample.members if min(sizes[code], sizes[home]) >= MIN_ROWS]
    if not compared:
        return [], {}
    wanted = min(people.sum() // _PEOPLE_A_RANGE, _RANGES_IN_ALL // max(len(columns), 1))
    ranges = int(np.clip(wanted, _LEAST_RANGES, _MOST_RANGES))
    levels, sums = [], [np.zeros((0, groups))]
    for column in columns:
        checkpoint()
        level = _levels(dataset.frame[column], rows, people, ranges)
        levels.append(level[rows])
        sums.append(
            np.bincount(level * groups + grouping.codes, mass, (level.max() + 1) * groups).reshape(-1, groups)[1:]
        )
    totals = np.maximum(np.bincount(grouping.codes, mass, groups), np.finfo(float).tiny)
    shares, means = np.vstack(sums) / totals, np.bincount(grouping.codes, mass * dataset.values, groups) / totals
    fit = _Regression(levels, [len(part) for part in sums[1:]], codes, groups, dataset.values[rows] * sign, design)

    explained, remainders = [], {}
    for code in compared:
        key = grouping.attribute, grouping.groups[code]
        parts = fit.parts(shares[:, home] - shares[:, code], sign * (means[home] - means[code]), home, code)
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


class _Regression:
    """Weighted least squares on the levels but each column's first, and on the groups, which bear no ridge."""

    def __init__(
        self, levels: list[Positions], widths: list[int], codes: Positions, groups: int, values: Floats, design: Design
    ) -> None:
        width, rows = sum(widths), len(codes)
        megabytes = 8 * (4 * (width + groups) ** 2 + 6 * rows * len(widths)) / 1e6
        problem = f"Accounting for a gap by {width:,} levels and ranges would take {megabytes:,.0f} MB"
        limits.enforce("matrix_mb", megabytes, problem, "Lower the sample, ignore the columns with most categories")
        starts = np.cumsum([0, *widths])
        places = np.column_stack(
            [*(level + start - 1 for level, start in zip(levels, starts, strict=False)), codes + width]
        )
        held = np.column_stack([*(level > 0 for level in levels), np.ones(rows, dtype=bool)])
        layout = places[held], np.append(0, held.sum(axis=1).cumsum())
        self._rows = sparse.csr_array((np.ones(held.sum()), *layout), (rows, width + groups))
        self._by_column = np.zeros((width + groups, len(widths)))
        self._by_column[np.arange(width), np.repeat(np.arange(len(widths)), widths)] = 1

        people, mass = design.people(rows).sum(), design.mass(rows)
        self._codes, self._design, self._mass = codes, design, mass * people / mass.sum()
        gram = np.zeros((width + groups,) * 2)
        for part in chunks(rows, len(widths) + 1):
            gram += (self._rows[part].T @ (sparse.diags_array(self._mass[part]) @ self._rows[part])).toarray()
        ridge = np.append(
            np.full(width, _CROWDED_RIDGE if people < _CROWDED * width else _RIDGE), gram.diagonal()[width:] == 0
        )
        self._inverse = np.linalg.inv(gram + np.diag(ridge))
        self._coefficients = self._inverse @ (self._rows.T @ (self._mass * values))
        spare = max(people - (self._inverse * gram).sum(), 1)
        self._residuals = (values - self._rows @ self._coefficients) * np.sqrt(people / spare)
        self._effects = self._rows @ (self._by_column * self._coefficients[:, None])

    def parts(self, apart: Floats, raw: float, reference: int, group: int) -> Estimate:
        """Each column's part and, last, the remainder, for two groups whose shares of the levels are so far `apart`."""
        checkpoint()
        width = len(apart)
        contrasts = np.zeros((len(self._by_column), self._by_column.shape[1] + 1))
        contrasts[:width, :-1] = self._by_column[:width] * apart[:, None]
        contrasts[[width + reference, width + group], -1] = 1, -1
        parts = self._coefficients @ contrasts[:, :-1]
        # A part errs through the coefficients and through the shares; the remainder through the coefficients alone.
        influence = self._rows @ (self._inverse @ contrasts)
        influence *= (self._mass * self._residuals)[:, None]
        freedom = np.inf
        for code, side in [(reference, 1), (group, -1)]:
            own = self._codes == code
            shares, effects = self._mass[own] / self._mass[own].sum(), self._effects[own]
            influence[own, :-1] += side * shares[:, None] * (effects - shares @ effects)
            freedom = min(freedom, self._design.take(own).freedom())
        error = np.sqrt(self._design.variance(influence))
        return Estimate.normal(np.append(parts, raw - parts.sum()), error, len(influence), freedom or np.nan)
