"""What is left of the group and of the outcome once the other columns have predicted them.

With r and e for those two residuals, the gap in any set of rows is −Σ r e / Σ r² (Robinson's partialling out). An
error in one of the two models biases it only as far as the other model errs in the same rows.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.progress import task
from fairlab.data.splits import assign_folds, sample_positions
from fairlab.stats.design import Design, Floats
from fairlab.stats.estimates import Estimate

_TREES = {"max_iter": 20, "learning_rate": 0.3, "max_leaf_nodes": 12, "min_samples_leaf": 30, "early_stopping": False}
# A level's mean is shrunk as if this many more people in it were average.
_PRIOR_PEOPLE = 20
_VARIANCE_BANDS = 10
# Where the columns all but fix the outcome, a slip of the trees can look sure. It is never large.
_LEAST_POINTS, _LEAST_OF_AMOUNT = 0.05, 0.02
_EVENNESS = 0.25
# A subgroup wins over a few that nearly coincide with it, and its interval is corrected as for so many tests.
_RIVALS = 8
_MOST_TAUGHT = 10_000


def cross_fitted(frame: pd.DataFrame, target: Floats, folds: np.ndarray, seed: int) -> Floats:
    """Each row's prediction by boosted trees that were fitted to the other fold."""
    categories = [kind_of(values) == "category" for _, values in frame.items()]
    columns = [
        values.cat.codes.to_numpy().astype(np.intp) + 1 if category else np.nan_to_num(as_floats(values), nan=-1e300)
        for category, (_, values) in zip(categories, frame.items(), strict=True)
    ]
    predicted = np.empty(len(frame))
    with task("Predicting the group and the outcome", 2) as advance:
        for seen in (folds == 0, folds == 1):
            known = np.column_stack(
                [
                    _level_means(column, target, seen) if category else column
                    for category, column in zip(categories, columns, strict=True)
                ]
            )
            taught = np.flatnonzero(seen)[sample_positions(seen.sum(), _MOST_TAUGHT, seed)]
            trees = HistGradientBoostingRegressor(**_TREES, random_state=seed).fit(known[taught], target[taught])
            predicted[~seen] = trees.predict(known[~seen])
            advance()
    return predicted.clip(target.min(), target.max())


def _level_means(codes: np.ndarray, target: Floats, seen: np.ndarray) -> Floats:
    """Categories in the order of their means, which lets a tree split any number of levels as it does a number."""
    size = codes.max() + 1
    sums = np.bincount(codes[seen], target[seen] - target[seen].mean(), size)
    return (sums / (np.bincount(codes[seen], minlength=size) + _PRIOR_PEOPLE))[codes]


class Usual(NamedTuple):
    """By shape s: the usual gap is `slopes` × s. `sizes` is Σ weight × s², and `spread` is Σ variance × s²."""

    slopes: Floats
    sizes: Floats
    spread: Floats


def _noise(people: Floats, squares: Floats) -> Floats:
    """Each cell's mean squared error, shrunk toward that of its band, and the band's toward everyone's."""
    overall = max(squares.sum() / max(people.sum(), 1), 1e-12)
    bands = (squares.reshape(-1, 2).sum(axis=1) + overall) / (people.reshape(-1, 2).sum(axis=1) + 1)
    return (squares + _PRIOR_PEOPLE * bands.repeat(2)) / (people + _PRIOR_PEOPLE)


class Residuals:
    """`member` marks the group, and a higher `outcome` is better. Each row is one person.

    A set of rows has the gap Σ `harm` / Σ `weight`, and Σ `variance` is that of its harm if nothing is unusual there.
    `overlap` is how much a row can say of any gap: nothing, if its columns give its group away.
    """

    def __init__(self, frame: pd.DataFrame, member: np.ndarray, outcome: np.ndarray, design: Design, seed: int) -> None:
        self._design = design
        folds = assign_folds(member, 2, seed, design.clusters)
        # Trees this small take longer to share out among threads than to grow.
        with threadpool_limits(1, "openmp"):
            expected, self._propensity = (
                cross_fitted(frame, target.astype(float), folds, seed) for target in (outcome, member)
            )
        self._lean, self._error = member - self._propensity, outcome - expected
        self._plain, self._binary = design.mass(len(frame)) / design.mass(len(frame)).mean(), outcome.dtype == bool
        self.overlap = self._plain * self._lean**2
        # Harm shows most in people who stood to be favoured, and nearly surely so. The tests listen to them most.
        focus = (expected + _EVENNESS) / (expected * (1 - expected) + _EVENNESS) if self._binary else 1
        self._mass = self._plain * focus
        self.harm, self.weight = -self._mass * self._lean * self._error, self._mass * self._lean**2
        # A few people who all fared alike show no variance, so it is taken from all of their group with like prospects.
        bands = np.searchsorted(np.quantile(expected, np.arange(1, _VARIANCE_BANDS) / _VARIANCE_BANDS), expected)
        self._cells = 2 * bands + member
        self._people, self._squares = self._by_cell(slice(None))
        self.variance = self._mass * self.weight * _noise(self._people, self._squares)[self._cells]
        self.least_gap = _LEAST_POINTS if self._binary else _LEAST_OF_AMOUNT * np.abs(outcome).mean()
        # The ways in which a gap can be the same everywhere: in points, in proportion to either outcome, or in odds.
        shapes = [expected, 1 - expected, expected * (1 - expected)] if self._binary else [np.abs(expected)]
        self._shapes = np.column_stack([np.ones(len(frame)), *shapes])

    def _by_cell(self, rows: np.ndarray | slice) -> tuple[Floats, Floats]:
        """The people, and the sum of their squared errors, by band of prospects and by side."""
        cells, size = self._cells[rows], 2 * _VARIANCE_BANDS
        people, squares = (np.bincount(cells, part, size).astype(float) for part in (None, self._error[rows] ** 2))
        return people, squares

    def reversed(self) -> "Residuals":
        """The same for the other of two groups."""
        other = copy(self)
        other.harm, other._lean, other._propensity = -self.harm, -self._lean, 1 - self._propensity
        return other

    def usual(self, rows: np.ndarray) -> Usual:
        """The gap that is usual among `rows`, in each of the shapes."""
        squares = self._shapes**2
        sizes = ((rows * self.weight) @ squares).clip(min=1e-12)
        return Usual((rows * self.harm) @ self._shapes / sizes, sizes, (rows * self.variance) @ squares)

    def excess(self, usual: Usual) -> Floats:
        """Each row's harm beyond the usual gap, in the shape that fits best."""
        best = (usual.slopes**2 * usual.sizes).argmax()
        return self.harm - self.weight * self._shapes[:, best] * usual.slopes[best]

    def p_value(self, inside: np.ndarray, usual: Usual) -> float:
        """One-sided and uncorrected. These rows' gap must stand out from 0, and from the usual one in every shape."""
        mass, shapes, design = self._mass[inside], self._shapes[inside], self._design.take(inside)
        lean, error = self._centred(inside, mass)
        harm, weight = -mass * lean * error, mass * lean**2
        # Who is noisier than whom is learned outside, or harm done here would pass for the group's usual noise.
        people, squares = self._by_cell(inside)
        noise = _noise(self._people - people, self._squares - squares)[self._cells[inside]]
        variances = mass * weight * noise * max((mass * error) @ (mass * error) / (mass**2 @ noise), 1)
        left = harm - weight * harm.sum() / weight.sum()
        if not self._binary:  # an amount's spread can differ here although its mean does not
            variances *= max(left @ left / variances.sum(), 1)
        # The usual gap was fitted to these rows too, so it takes up part of their noise, and of their excess.
        through = weight @ shapes / usual.sizes
        outside = (usual.spread - self.variance[inside] @ shapes**2).clip(min=0)
        beyond = (variances @ (1 - shapes * through) ** 2 + through**2 * outside).clip(min=1e-12)
        excess = harm.sum() - weight @ shapes * usual.slopes
        z = min(harm.sum() / variances.sum() ** 0.5, (excess / beyond**0.5).min())
        # Rare refusals that happen to fall on a rare group make the upper tail heavier than the normal one.
        share = (self._propensity[inside] + self._lean[inside] - lean).clip(0, 1)
        skew = -(share * (1 - share) * (1 - 2 * share) * mass * error) @ (mass * error) ** 2 / variances.sum() ** 1.5
        # Clusters make the people count as so many times fewer.
        widening = np.fmax(design.variance(left) / max(left @ left, 1e-300), 1) ** 0.5
        tails = stats.pearson3.sf(z / widening, max(skew, 0) * widening), stats.t.sf(z / widening, design.freedom())
        return float(np.nan_to_num(np.max(tails), nan=1))

    def gap(self, inside: np.ndarray, usual: Usual) -> tuple[Estimate, float]:
        """The gap in these rows, in which everyone counts alike, and the largest that would be usual there."""
        mass, design = self._plain[inside], self._design.take(inside)
        lean, error = self._centred(inside, mass)
        harm, weight = -mass * lean * error, mass * lean**2
        gap, size = harm.sum() / weight.sum(), weight.sum()
        spread = design.variance(harm - weight * gap) ** 0.5 / size
        expected = (weight @ self._shapes[inside] * usual.slopes).max() / size
        return Estimate.normal(gap, spread, len(inside), design.freedom(), _RIVALS), expected

    def _centred(self, inside: np.ndarray, mass: Floats) -> tuple[Floats, Floats]:
        """Whatever the two models miss in a subgroup as a whole would otherwise pass for a gap."""
        lean, error = self._lean[inside], self._error[inside]
        return lean - np.average(lean, weights=mass), error - np.average(error, weights=mass)
