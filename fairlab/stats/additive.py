"""Additive regression: a line and a curve for each number, an effect for each level, and ridges set by the data.

Every column becomes a few sparse terms. Each block of terms has a ridge of its own, found by maximising the marginal
likelihood (MacKay's updates), so a column that says nothing costs nothing and one that says much is hardly shrunk.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from fairlab._utils import resources
from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.progress import checkpoint
from fairlab.stats.estimates import Floats, Positions

LINE, CURVE, LEVELS = range(3)
_FEWEST_KNOTS, _MOST_KNOTS, _KNOTS_IN_ALL, _ROWS_A_KNOT = 5, 40, 600, 25
# Levels beyond the most populous so many, over all columns, have no effect of their own: of categories, and of
# numbers that may be codes. The work grows with the cube of their number.
_MOST_LEVELS, _MOST_CODES = 2_000, 500
_LEAST_REPEATS = 3
_MOST_PRODUCTS, _MOST_SCREENED, _LEAST_Z = 12, 20_000, 3.3
_UPDATES = 3
# A ridge that predicts best shrinks many small levels toward each other. Where they go with a group, what it takes from
# them adds up to a false gap, so lines, curves and levels get these shares of it.
_UNDERSMOOTHING = np.array([1, 0.5, 0.2])
_CHUNK_VALUES, _FREQUENT = 2**21, 0.1


class Block(NamedTuple):
    """Some of one column's terms, shape (rows, terms). A curve's are hat functions, from its second knot on."""

    column: str
    kind: int
    matrix: sparse.csr_array


@dataclass(frozen=True, eq=False)
class Terms:
    """The blocks side by side. `block` and `column` give each term's place in `kinds` and in `columns`.

    The coefficients must be orthogonal to the `barred` directions, an array of shape (terms, directions).
    """

    matrix: sparse.csr_array
    columns: list[str]
    column: Positions
    block: Positions
    kinds: Positions
    barred: Floats | None = None

    @classmethod
    def of(cls, blocks: Sequence[Block], rows: int, barred: Floats | None = None) -> Self:
        widths, columns = [block.matrix.shape[1] for block in blocks], list(dict.fromkeys(one.column for one in blocks))
        megabytes = (120 * sum(widths) ** 2 + 36 * sum(block.matrix.nnz for block in blocks)) / 1e6
        problem = f"Comparing {rows:,} rows on {sum(widths):,} levels and ranges would take {megabytes:,.0f} MB"
        resources.enforce("matrix_mb", megabytes, problem, "Lower the sample, ignore the columns with most categories")
        matrix = sparse.hstack([sparse.csr_array((rows, 0)), *(block.matrix for block in blocks)], format="csr")
        places = np.repeat(np.arange(len(blocks)), widths)
        column = np.array([columns.index(block.column) for block in blocks], dtype=np.intp)[places]
        return cls(matrix, columns, column, places, np.array([block.kind for block in blocks], dtype=np.intp), barred)

    @property
    def kind(self) -> Positions:
        """By term, whether it belongs to a line, a curve or levels."""
        return self.kinds[self.block]

    @cached_property
    def roughness(self) -> sparse.coo_array:
        """K in the penalty βᵀKβ: squared steps between a curve's knots, and squared coefficients elsewhere."""
        follows = (self.kind == CURVE)[1:] & (np.diff(self.block) == 0)
        size, later = len(self.block), np.flatnonzero(follows) + 1
        steps = sparse.eye_array(size) - sparse.csr_array((np.ones(len(later)), (later, later - 1)), (size, size))
        return (steps.T @ steps).tocoo()

    def by_column(self, coefficients: Floats) -> Floats:
        """Shape (terms, columns): each coefficient in its own column's place."""
        return coefficients[:, None] * (self.column[:, None] == np.arange(len(self.columns)))


def blocks_of(frame: pd.DataFrame, targets: Sequence[Floats]) -> list[Block]:
    """The terms of cleaned columns. Whole numbers also enter by their levels if one of `targets` jumps between them."""
    knots = min(len(frame) // _ROWS_A_KNOT, _KNOTS_IN_ALL // max(frame.shape[1], 1))
    blocks, levels, coded = [], {}, {}
    for name, values in frame.items():
        checkpoint()
        if kind_of(values) == "category":
            levels[name] = values.cat.codes.to_numpy().astype(np.intp) + 1
            continue
        numbers = as_floats(values)
        known = ~np.isnan(numbers)
        distinct, codes = np.unique(np.where(known, numbers, np.inf), return_inverse=True)
        blocks += _numeric(name, numbers, known, int(np.clip(knots, _FEWEST_KNOTS, _MOST_KNOTS)))
        repeated = _FEWEST_KNOTS < len(distinct) <= len(frame) / _LEAST_REPEATS and not (numbers[known] % 1).any()
        if repeated and any(_jumps(codes, target) for target in targets):
            coded[name] = codes
    blocks += _levels(levels, _MOST_LEVELS) + _levels(coded, _MOST_CODES)
    return sorted(blocks, key=lambda block: frame.columns.get_loc(block.column))


def _numeric(name: str, numbers: Floats, known: np.ndarray, most_knots: int) -> list[Block]:
    blocks = [] if known.all() else [Block(name, LINE, sparse.csr_array(~known[:, None], dtype=float))]
    if not known.any() or not np.ptp(numbers[known]):
        return blocks
    ordered = np.sort(numbers[known])
    distinct, filled = np.unique(ordered), np.where(known, numbers, ordered[len(ordered) // 2])
    blocks.append(Block(name, LINE, sparse.csr_array((filled - np.median(filled))[:, None] / ordered.std())))
    if len(distinct) > 2:
        # Half of the knots follow the people and half the values, so a column of mostly zeros bends in its tail too.
        shares = np.linspace(0, 1, most_knots)
        knots = np.unique(np.quantile(ordered, shares, method="nearest"))
        if len(knots) <= most_knots // 2 + 1 or len(distinct) <= most_knots:
            knots = np.union1d(knots, np.quantile(distinct, shares, method="nearest"))
        place = np.interp(filled, knots, np.arange(len(knots)))
        left, rows = np.minimum(place.astype(np.intp), len(knots) - 2), np.arange(len(place))
        entries = np.append(left + 1 - place, place - left), (np.tile(rows, 2), np.append(left, left + 1))
        blocks.append(Block(name, CURVE, sparse.csr_array(entries, (len(place), len(knots)))[:, 1:]))
    return blocks


def _jumps(codes: Positions, target: Floats) -> bool:
    """Whether the means at neighbouring values differ by more than chance, as they do between job codes."""
    sizes = np.bincount(codes)
    means = np.bincount(codes, target) / sizes
    noise = ((target - means[codes]) ** 2).sum() / (len(codes) - len(sizes))
    steps = np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
    return bool(steps.mean() > noise * (1 + 3 * np.sqrt(3 / len(steps))))


def products_of(blocks: Sequence[Block], targets: Sequence[Floats], name: str) -> list[Block]:
    """The few products of two lines that surely tell more about a target than the lines do. Trees learn them slowly."""
    own = [block for block in blocks if block.kind == LINE]
    if len(own) < 2:
        return []
    lines = sparse.hstack([block.matrix for block in own], format="csc")
    step = lines.shape[0] // _MOST_SCREENED + 1
    some = lines[::step].toarray()
    mean, spread = some.mean(axis=0), some.std(axis=0) + 1e-9
    some = ((some - mean) / spread).clip(-3, 3)
    left = np.column_stack(targets)[::step]
    left = left - left.mean(axis=0)
    left -= some @ np.linalg.solve(some.T @ some + np.eye(len(own)), some.T @ left)
    scores = [np.abs((some.T * one) @ some) / np.sqrt((some.T * one) ** 2 @ some**2 + 1e-300) for one in left.T]
    columns = np.array([block.column for block in own])
    z = np.triu(np.max(scores, axis=0)) * (columns[:, None] != columns)
    best = np.argsort(-z, axis=None)[: min((z > _LEAST_Z).sum(), _MOST_PRODUCTS)]
    pairs = np.unravel_index(best, z.shape)
    first, second = (((lines[:, at].toarray() - mean[at]) / spread[at]).clip(-3, 3) for at in pairs)
    return [Block(name, LINE, sparse.csr_array(first * second))] if len(best) else []


def _levels(codes: Mapping[str, Positions], most: int) -> list[Block]:
    sizes = {name: np.bincount(own) for name, own in codes.items()}
    least = np.sort(np.concatenate([np.ones(most + 1), *sizes.values()]))[-most - 1]
    blocks = []
    for name, own in codes.items():
        kept = np.flatnonzero((sizes[name] > least) & (sizes[name] < len(own)))
        binary = np.count_nonzero(sizes[name]) == 2
        if len(kept):
            matrix = indicators(own, len(sizes[name]))[:, kept[:1] if binary else kept]
            blocks.append(Block(name, LINE if binary else LEVELS, matrix))
    return blocks


def indicators(codes: Positions, size: int) -> sparse.csr_array:
    """Shape (rows, size), with a 1 at each row's code."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), size))


class Centring:
    """Takes each stratum's weighted mean out of any values."""

    def __init__(self, strata: Positions, mass: Floats) -> None:
        self.strata = np.unique(strata, return_inverse=True)[1]
        totals = np.bincount(self.strata, mass)
        self.count = len(totals)
        shares = mass / np.where(totals > 0, totals, 1)[self.strata]
        self._shares = sparse.csr_array((shares, (self.strata, np.arange(len(mass)))))

    def means(self, values: Floats | sparse.csr_array) -> Floats:
        """By stratum."""
        means = self._shares @ values
        return means.toarray() if sparse.issparse(means) else means

    def __call__(self, values: Floats) -> Floats:
        return values - self.means(values)[self.strata]


def _gram(rows: sparse.csr_array, mass: Floats) -> Floats:
    """Xᵀ diag(mass) X. Terms that many rows have are multiplied as dense columns, so rare levels cost little."""
    width = rows.shape[1]
    frequent = np.bincount(rows.indices, minlength=width) > _FREQUENT * rows.shape[0]
    order, split, gram = np.argsort(~frequent, kind="stable"), frequent.sum(), np.zeros((width, width))
    scaled = rows.copy()
    scaled.data *= np.sqrt(mass).repeat(np.diff(rows.indptr))
    for start in range(0, len(mass), step := _CHUNK_VALUES // max(split, 1)):
        checkpoint()
        part = scaled[start : start + step]
        dense, rare = part[:, order[:split]].toarray(), part[:, order[split:]]
        gram[:split, :split] += dense.T @ dense
        gram[split:, :split] += rare.T @ dense
        gram[split:, split:] += (rare.T @ rare).toarray()
    gram[:split, split:] = gram[split:, :split].T
    back = np.argsort(order)
    return gram[back][:, back]


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, in half the time of a general one."""
    if not len(matrix):
        return matrix
    upper = np.triu(linalg.lapack.dpotri(linalg.cho_factor(matrix, check_finite=False)[0])[0])
    return upper + np.triu(upper, 1).T


class Fold(NamedTuple):
    """The `centred` predictions and the `free` terms' part, each (rows, targets), and the first target's `beta`."""

    centred: Floats
    free: Floats
    beta: Floats


class Regression:
    """Weighted least squares inside strata, of several targets on the same terms, with each fold left out in turn.

    Parameters
    ----------
    terms : Terms
    rows : array of shape (n,)
        Which of the terms' rows are used. The other arrays follow these.
    free : sparse array of shape (n, k)
        Further terms, which bear no ridge.
    targets : array of shape (n, t)
    mass : array of shape (n,)
        Weights that sum to the number of people whom the rows are worth. A row of no mass is only predicted.
    centring : Centring
    folds : array of shape (repeats, n)
    """

    def __init__(
        self,
        terms: Terms,
        rows: Positions,
        free: sparse.csr_array,
        targets: Floats,
        mass: Floats,
        centring: Centring,
        folds: Positions,
    ) -> None:
        self.terms, self._free, self._mass, self._centring, self._folds = terms, free, mass, centring, folds
        self.matrix, self.targets, self._width = terms.matrix[rows], targets, len(terms.block)
        self._size = self._width + free.shape[1]
        self._all = sparse.hstack([self.matrix, free, sparse.csr_array(centring(targets))], format="csr")
        self._means = centring.means(self._all)
        self._first = self._grams(0)
        self._gram = sum(self._first[1:], self._first[0].copy())
        self._people = max(mass.sum() - centring.count, 1.0)
        self._penalties, self.noise = zip(*map(self._ridge, range(targets.shape[1])), strict=True)

    def _grams(self, repeat: int) -> list[Floats]:
        """By fold, the products of the centred terms and targets."""
        grams, means = [], self._means
        for fold in range(self._folds.max() + 1):
            rows = np.flatnonzero((self._folds[repeat] == fold) & (self._mass > 0))
            some, mass, strata = self._all[rows], self._mass[rows], self._centring.strata[rows]
            by_stratum = sparse.csr_array((mass, (strata, np.arange(len(rows)))), (len(means), len(rows)))
            shift = means.T @ ((by_stratum @ some).toarray() - by_stratum.sum(axis=1)[:, None] * means / 2)
            grams.append(_gram(some, mass) - shift - shift.T)
        return grams

    def _penalty(self, ridges: Floats, barred: bool = True) -> Floats:
        """The matrix to add to the Gram matrix, from each block's ridge."""
        terms, floor = self.terms, 1e-9 * self._people
        penalty = floor * np.eye(self._size)
        rows, columns = terms.roughness.coords
        penalty[rows, columns] += terms.roughness.data * ridges[terms.block[rows]]
        if barred and terms.barred is not None:
            penalty[: self._width, : self._width] += 1e4 * self._people * terms.barred @ terms.barred.T
        return penalty

    def _solve(self, penalty: Floats, target: int) -> tuple[Floats, Floats, float]:
        """On all rows: the inverse, the coefficients, and the residual sum of squares."""
        checkpoint()
        size, at = self._size, self._size + target
        gram, products, total = self._gram[:size, :size], self._gram[:size, at], self._gram[at, at]
        inverse = _inverse(gram + penalty)
        beta = inverse @ products
        return inverse, beta, max(total - beta @ (2 * products - gram @ beta), 1e-10 * total, 1e-300)

    def _ridge(self, target: int) -> tuple[Floats, float]:
        """The penalty for one target, and its residual variance."""
        terms, size = self.terms, self._size
        ridges, count = np.full(len(terms.kinds), 10.0), len(terms.kinds)
        for _ in range(_UPDATES):
            inverse, beta, squares = self._solve(self._penalty(ridges), target)
            used = (inverse * self._gram[:size, :size]).sum(axis=1).clip(0, 1)
            noise, own = squares / max(self._people - used.sum(), 1), beta[: self._width]
            df = np.bincount(terms.block, used[: self._width], count)
            signal = np.bincount(terms.block, own * (terms.roughness @ own), count) / noise
            # Each block borrows one degree of freedom from those of its kind, so that none is shut out by chance.
            typical = np.bincount(terms.kinds, signal, 3) / (np.bincount(terms.kinds, df, 3) + 1e-9)
            ridges = (df + 1) / (signal + typical[terms.kinds] + 1e-9)
        return self._penalty(ridges * _UNDERSMOOTHING[terms.kinds]), noise

    def held_out(self, repeat: int) -> list[Fold]:
        """By fold, the fit to the other folds."""
        found, size = [], self._size
        for left_out in self._grams(repeat) if repeat else self._first:
            checkpoint()
            gram, beta = self._gram - left_out, np.zeros((self._all.shape[1], len(self._penalties)))
            for target, penalty in enumerate(self._penalties):
                factor = linalg.cho_factor(gram[:size, :size] + penalty, check_finite=False)
                beta[:size, target] = linalg.cho_solve(factor, gram[:size, size + target], check_finite=False)
            centred = self._all @ beta - (self._means @ beta)[self._centring.strata]
            found.append(Fold(centred, self._free @ beta[self._width : size], beta[: self._width, 0]))
        return found

    @cached_property
    def whole(self) -> tuple[Floats, Floats]:
        """For the first target, on all rows: the coefficients of the terms and then of `free`, and their covariance."""
        inverse, beta, _ = self._solve(self._penalties[0], 0)
        return beta, self.noise[0] * inverse

    @cached_property
    def strengths(self) -> Floats:
        """By column, Cohen's f² for the first target: how much more would be unexplained without that column.

        It is of nearly plain least squares, less what the column's further terms would explain by chance.
        """
        inverse, beta, squares = self._solve(self._penalty(np.ones(len(self.terms.kinds)), barred=False), 0)
        used = (inverse * self._gram[: self._size, : self._size]).sum(axis=1)
        noise, gains = squares / max(self._people - used.sum(), 1), []
        for place in range(len(self.terms.columns)):
            own = np.flatnonzero(self.terms.column == place)
            gain = beta[own] @ np.linalg.solve(inverse[np.ix_(own, own)], beta[own])
            gains.append(max(gain - max(used[own].sum() - 1, 0) * noise, noise))
        return np.array(gains) / squares
