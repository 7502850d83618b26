"""The map from a person to their counterpart in another group.

It is a Knothe-Rosenblatt rearrangement: each column in turn is moved from its distribution in the person's own group,
given their earlier columns, to that in the other group, given the counterpart's earlier columns. Each column is cut
into a few levels, and `Network` gives both distributions over them, `source` and `target`. A column's `couple` moves
people as little as it can while turning the first into the second. `Ties` then keeps what holds between columns for
everyone, and a column of vectors is shifted by the difference between the groups' means.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairlab._utils.frames import (
    as_floats,
    as_vectors,
    kind_of,
    level_places,
    matching_levels,
    named_frame,
    require_column,
)
from fairlab._utils.progress import task
from fairlab._utils.text import listing
from fairlab.data.binning import MISSING, categorise, fitted_places, show_missing
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import require_vectors
from fairlab.errors import InputError
from fairlab.io.columns import convert
from fairlab.moved import Migrated
from fairlab.stats.estimates import MIN_ROWS, Floats, cramers_v, cross_counts

Codes = NDArray[np.intp]

MOST_KNOTS = 200
MOST_DECIMALS = 4
_TINY = 1e-300


class Standing(NamedTuple):
    """Each row's level, or -1 if the fit never saw it, and its place within that level, from 0 to 1."""

    level: Codes
    within: Floats


@dataclass(frozen=True)
class Category:
    """A column whose values have no order. MISSING is a value like any other."""

    name: str
    levels: list[str]

    @property
    def size(self) -> int:
        return len(self.levels)

    def scores(self) -> Floats:
        """What the levels have in common, for the model: nothing."""
        return np.zeros((self.size, 2))

    def clean(self, values: pd.Series) -> pd.Series:
        return convert(values, "category")

    def numbers(self, values: pd.Series) -> Floats:
        """Each value's level, whatever its spelling, or -1."""
        category = show_missing(values.array)
        return level_places(self.levels, category.categories)[category.codes].astype(float)

    def span(self, numbers: Floats) -> tuple[Floats, Floats]:
        return numbers, numbers

    def stand(self, position: Floats) -> Standing:
        return Standing(position.astype(np.intp), np.zeros(len(position)))

    def couple(self, own: Standing, source: Floats, target: Floats, draws: Floats) -> Standing:
        """The maximal coupling: as many as possible keep their value, and the rest fill what the target lacks."""
        rows = np.arange(len(source))
        stays = (own.level < 0) | (draws[0] * source[rows, own.level] <= target[rows, own.level])
        return Standing(np.where(stays, own.level, _quantile((target - source).clip(0), draws[1]).level), own.within)

    def land(self, moved: Standing) -> Floats:
        return moved.level.astype(float)

    def write(self, values: pd.Series, rows: Codes, landed: Floats) -> pd.Series:
        """`values`, with those at the positions `rows` moved. A level that the fit never saw stays as it is."""
        known = landed >= 0
        category = values.array.set_categories(
            [level for level in dict.fromkeys([*values.cat.categories, *self.levels]) if level != MISSING]
        )
        codes = category.codes.copy()
        codes[rows[known]] = category.categories.get_indexer(self.levels)[landed[known].astype(np.intp)]
        return pd.Series(pd.Categorical.from_codes(codes, dtype=category.dtype), values.index)


@dataclass(frozen=True)
class Quantity:
    """A number or a date. `shares` of all people lie below `knots`; `edges` are the shares at which levels part.

    Level 0 is for missing values. A knot stands twice where many people share it.
    """

    name: str
    kind: str
    knots: list[float]
    shares: list[float]
    edges: list[float]
    decimals: int | None

    @classmethod
    def fit(cls, name: str, values: pd.Series, mass: Floats, bins: int) -> Self:
        numbers = as_floats(values)
        known = ~np.isnan(numbers)
        if not known.any():
            return cls(name, kind_of(values), [0.0, 0.0], [0.0, 1.0], [0.0, 1.0], None)
        distinct, places = np.unique(numbers[known], return_inverse=True)
        parts = np.bincount(places, mass[known]) / mass[known].sum()
        above = parts.cumsum() / parts.sum()
        below = np.append(0, above[:-1])
        kept, tied = _knots(parts, few=len(distinct) <= min(MOST_KNOTS, known.sum() / 2))
        # Between two values that stand alone, the knots are joined by a line, so that no one lands on a knot itself.
        middle = (below + above) / 2
        shares = np.column_stack([np.where(tied, below, middle), np.where(tied, above, middle)])[kept].ravel()
        shares[[0, -1]] = 0, 1
        # A value that many share is a level of its own. The others make `bins` levels, however few people they are.
        common = parts > 1 / bins
        rest = np.where(common, 0, parts).cumsum()
        steps = np.floor(bins * rest / (rest[-1] or 1) + 1e-6)
        cuts = common | np.append(common[1:], True) | (np.diff(steps, prepend=0) > 0)
        exact = (places for places in range(MOST_DECIMALS + 1) if (distinct.round(places) == distinct).all())
        knots, edges = distinct[kept].repeat(2).tolist(), [0.0, *np.unique(above[cuts]).tolist()]
        return cls(name, kind_of(values), knots, shares.tolist(), edges, next(exact, None))

    @property
    def size(self) -> int:
        return len(self.edges)

    def scores(self) -> Floats:
        """What the levels have in common, for the model: a line and a parabola through their order."""
        line = np.linspace(-1, 1, self.size - 1)
        return np.vstack([[0, 0], np.column_stack([2 * line, 3 * line**2 - 1])])

    def clean(self, values: pd.Series) -> pd.Series:
        return convert(values, self.kind)

    def numbers(self, values: pd.Series) -> Floats:
        return as_floats(values)

    def span(self, numbers: Floats) -> tuple[Floats, Floats]:
        """The shares of people below each value, and at or below it. Both are -1 for a missing value."""
        knots, shares = np.array(self.knots), np.array(self.shares)
        low, high = np.interp(-numbers, -knots[::-1], shares[::-1]), np.interp(numbers, knots, shares)
        return np.where(np.isnan(numbers), -1, low), np.where(np.isnan(numbers), -1, high)

    def stand(self, position: Floats) -> Standing:
        place = np.interp(position, self.edges, np.arange(self.size)).clip(max=self.size - 1 - 1e-9)
        return Standing(np.where(position < 0, 0, place.astype(np.intp) + 1), place % 1)

    def couple(self, own: Standing, source: Floats, target: Floats, draws: Floats) -> Standing:
        """The monotone coupling: a person keeps their rank. Whether a value is missing is coupled as a category is."""
        rows, missing, known = np.arange(len(source)), own.level == 0, source[:, 1:]
        below = known.cumsum(axis=1)[rows, own.level - 1] - (1 - own.within) * source[rows, own.level]
        moved = _quantile(target[:, 1:], np.where(missing, draws[1], below / (known.sum(axis=1) + _TINY)))
        here, there = (np.where(missing, side[:, 0], 1 - side[:, 0]) for side in (source, target))
        return Standing(np.where(missing == (draws[0] * here <= there), 0, moved.level + 1), moved.within)

    def land(self, moved: Standing) -> Floats:
        position = np.interp(moved.level - 1 + moved.within, np.arange(self.size), self.edges)
        return self.rounded(np.where(moved.level == 0, np.nan, np.interp(position, self.shares, self.knots)))

    def rounded(self, numbers: Floats) -> Floats:
        """More decimals than anyone else has would show who was moved."""
        return numbers if self.decimals is None else numbers.round(self.decimals)

    def write(self, values: pd.Series, rows: Codes, landed: Floats) -> pd.Series:
        """`values`, with those at the positions `rows` moved."""
        if self.kind == "date":
            dates = values.to_numpy(dtype="datetime64[us]", copy=True)
            dates[rows] = (landed * 86_400e6).round().astype("datetime64[us]")
            return pd.Series(dates, values.index)
        numbers = as_floats(values).copy()
        numbers[rows] = landed
        whole = values.dtype.kind == "i" and self.decimals == 0 and not np.isnan(landed).any()
        return pd.Series(numbers, values.index, dtype=values.dtype if whole else float)


def _knots(parts: Floats, few: bool) -> tuple[Codes, NDArray[np.bool_]]:
    """Which distinct values to keep as knots, and which are shared by so many that they are ties."""
    if few:
        return np.arange(len(parts)), np.ones(len(parts), dtype=bool)
    tied = parts > max(1 / MOST_KNOTS, 2.5 * np.median(parts))
    evenly = np.linspace(0, len(parts) - 1, min(MOST_KNOTS, len(parts) // 5) + 2).astype(np.intp)
    # Closer together toward the ends, or a line up to one outlier would make outliers of many.
    ends = 2 ** np.arange(int(np.log2(evenly[1] or 1)) + 1) % len(parts)
    return np.unique(np.concatenate([evenly, ends, len(parts) - 1 - ends, np.flatnonzero(tied)])), tied


def _quantile(probabilities: Floats, ranks: Floats) -> Standing:
    """Where each row's rank, from 0 to 1, falls among that row's probabilities, which need not add up to 1."""
    totals, rows = probabilities.cumsum(axis=1), np.arange(len(ranks))
    wanted = ranks.clip(1e-12, 1 - 1e-12) * totals[:, -1]
    level = (totals < wanted[:, None]).sum(axis=1)
    within = 1 - (totals[rows, level] - wanted) / (probabilities[rows, level] + _TINY)
    return Standing(level, within.clip(1e-9, 1 - 1e-9))


HIDDEN = 64
BATCH = 256
EPOCHS = 9
FEWEST_STEPS, MOST_STEPS = 100, 1_200
RATE = 0.02
# The precision of a normal prior on the network's vectors. It grows as people get few, since every dependence that is
# learned by accident moves someone for no reason. The offsets stay freer: groups may differ wholly in one column.
VECTOR_PRIOR, FEW_PEOPLE, OFFSET_PRIOR = 1.2, 8_000, 0.3


@dataclass(frozen=True, eq=False)
class Network:
    """One small network that gives the distribution of each column, given the columns before it.

    It is a neural autoregressive distribution estimator (Larochelle and Murray 2011): every level has a vector, and the
    hidden layer for a column is the sum of the vectors of the levels before it. The protected attributes come first.

    Column c has the levels from `starts[c]` to `starts[c + 1]`, and the first `given` columns are not predicted.
    `inputs` and `outputs` hold a row for each level. `offsets` holds what each level of a given column adds to the
    logit of every level.
    """

    starts: list[int]
    given: int
    inputs: Tensor
    outputs: Tensor
    offsets: Tensor

    def groups(self, codes: Tensor) -> Tensor:
        """The given columns, shape (n, given), as one-hot rows."""
        places = codes + codes.new_tensor(self.starts[: self.given])
        return self.inputs.new_zeros(len(codes), self.starts[self.given]).scatter_(1, places, 1)

    def begin(self, groups: Tensor) -> Tensor:
        """The hidden layer of rows of which only the `groups` are known."""
        return groups @ self.inputs[: self.starts[self.given]]

    def learn(self, hidden: Tensor, column: int, levels: Tensor) -> None:
        """Add one more column to the hidden layer, in place. A level of -1 adds nothing."""
        vectors = torch.nn.functional.pad(self.inputs[slice(*self.starts[column : column + 2])], (0, 0, 1, 0))
        hidden += vectors.index_select(0, levels + 1)

    def predict(self, hidden: Tensor, groups: Tensor, column: int) -> Floats:
        """Each row's probabilities of the levels of `column`."""
        span = slice(*self.starts[column : column + 2])
        logits = (groups @ self.offsets[:, span]).addmm_(hidden.relu(), self.outputs[span].T)
        return logits.softmax(dim=1).cpu().numpy()

    @classmethod
    def fit(cls, levels: Tensor, mass: Floats, people: float, scores: list[Floats], given: int, seed: int) -> Self:
        """Maximise the likelihood of `levels`, shape (n, columns), whose rows weigh `mass` and stand for `people`.

        `scores` has a (levels, 2) array a column. Levels with like scores share what is learned of them.
        """
        random, device = np.random.default_rng(seed), levels.device
        starts = np.cumsum([0, *map(len, scores)]).tolist()
        levels = levels + levels.new_tensor(starts[:-1])
        shared = torch.block_diag(*(torch.from_numpy(part).float() for part in scores)).to(device)
        shared = shared[:, shared.any(dim=0)]
        size = sum(shared.shape)
        shapes = [((size, HIDDEN), 0.1), ((size, HIDDEN), 0.01), ((size, starts[given]), 0.0)]
        free = [torch.from_numpy(random.normal(0, spread, shape)).float().to(device) for shape, spread in shapes]
        totals = np.bincount(levels.cpu().numpy().ravel(), mass.repeat(levels.shape[1]), starts[-1])
        base = torch.from_numpy(np.log(totals / mass.sum() + 1e-30) / given).float().to(device)

        def spelled_out() -> list[Tensor]:
            inputs, outputs, offsets = (part[: len(shared)].addmm(shared, part[len(shared) :]) for part in free)
            return [inputs, outputs, offsets.T + base]

        steps = int(np.clip(EPOCHS * people / BATCH, FEWEST_STEPS, MOST_STEPS))
        priors = (VECTOR_PRIOR * (1 + FEW_PEOPLE / people),) * 2 + (OFFSET_PRIOR,)
        moments = [(torch.zeros_like(part), torch.zeros_like(part)) for part in free]
        with task("Learning the groups' distributions", steps) as advance:
            for step, batch in enumerate(_batches(mass, steps, random), start=1):
                slopes = cls(starts, given, *spelled_out())._slopes(levels[torch.from_numpy(batch).to(device)])
                rate = RATE * min(step / 10, 1) * (1 - (step - 1) / steps)
                for part, slope, moment, prior in zip(free, slopes, moments, priors, strict=True):
                    slope = torch.cat([slope, shared.T @ slope]).add_(part, alpha=prior / people)
                    _adam(part, slope, moment, rate, step)
                advance()
        return cls(starts, given, *(part.double() for part in spelled_out()))

    def _slopes(self, levels: Tensor) -> list[Tensor]:
        """The gradient of the mean negative log likelihood, a row for each level.

        It is written out because autograd spends longer on a loop of small products than the products take.
        """
        given, count, earlier = self.given, len(levels), levels.T[:-1].flatten()
        sums = self.inputs.index_select(0, earlier).view(-1, count, HIDDEN)
        for before, layer in pairwise(sums):
            layer += before
        hidden, sizes = sums[given - 1 :].relu_(), np.diff(self.starts[given - 1 :]).tolist()
        sizes[0] = self.starts[given]
        groups = sums.new_zeros(count, sizes[0]).scatter_(1, levels[:, :given], 1)
        errors, outputs, back = self.offsets.T @ groups.T, torch.zeros_like(self.outputs), torch.zeros_like(sums)
        errors[: sizes[0]] = 0
        columns = list(zip(hidden, *(part.split(sizes)[1:] for part in (errors, self.outputs)), strict=True))
        for layer, error, weights in columns:
            error.copy_(error.addmm_(weights, layer.T).clamp_(-30, 30).softmax(dim=0))
        errors.scatter_add_(0, levels.T[given:], errors.new_full(levels.T[given:].shape, -1)).div_(count)
        for (layer, error, weights), slope, blame in zip(
            columns, outputs.split(sizes)[1:], back[given - 1 :], strict=True
        ):
            torch.mm(error, layer, out=slope)
            torch.mm(error.T, weights, out=blame)
        back[given - 1 :] *= hidden.sign_()
        for after, blame in pairwise(back.unbind()[::-1]):
            blame += after
        return [torch.zeros_like(self.inputs).index_add_(0, earlier, back.flatten(0, 1)), outputs, errors @ groups]


def _batches(mass: Floats, steps: int, random: np.random.Generator) -> np.ndarray:
    """Rows drawn in proportion to their mass, at even spaces so that no row is seen much more than its share."""
    marks = (np.arange(steps * BATCH) + 0.5) / (steps * BATCH)
    return random.permutation(np.searchsorted(mass.cumsum() / mass.sum(), marks)).reshape(steps, BATCH)


def _adam(part: Tensor, slope: Tensor, moments: tuple[Tensor, Tensor], rate: float, step: int) -> None:
    # torch.optim loads torch's compiler at its first use, which takes longer than this whole fit.
    mean, square = moments[0].lerp_(slope, 0.1), moments[1].lerp_(slope.square(), 0.01)
    part.addcdiv_(mean, square.sqrt().add_(1e-6), value=-rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step))


BLOCK = 4_096
FEWEST_BINS, MOST_BINS = 4, 24
# An order between two columns counts as a tie if at most this share of rows break it, as slips in a table do.
EXCEPTIONS = 0.01
TIE_SCREEN = 1_000
_WEIGHTS = ("inputs", "outputs", "offsets")


@dataclass(frozen=True)
class Grouping:
    """A protected column. `groups` are those that were learned, the reference first; `others` were too small.

    A number is cut at `edges`, but each of its codes for `unknown` is a group of its own.
    """

    name: str
    kind: str
    edges: list[Any] | None
    groups: list[str]
    others: list[str]
    unknown: Sequence[float] = ()

    def codes(self, values: pd.Series) -> Codes:
        """Each row's place among `groups`, or -1."""
        found = categorise(convert(values, self.kind), self.edges, self.unknown)
        places = fitted_places(found, [*self.groups, *self.others], self.name, "those rows are not moved for it")
        return np.where(places < len(self.groups), places, -1)

    def group(self, group: Any) -> str:
        found = matching_levels(self.groups, group)
        if not found:
            raise InputError(f"Transport has no group {group!r} of {self.name!r}. Choose from {listing(self.groups)}.")
        return found[0]


@dataclass(frozen=True)
class Ties:
    """What holds between two columns for everyone, and so must hold for a counterpart. Columns go by their position.

    `orders` are pairs of quantities of which the first is never the greater, such as a part and its total. In
    `bands`, a column follows from another, as an age band does from age: (column, source, the source's lowest number
    in each band, the column's number there).
    """

    orders: Sequence[Sequence[int]] = ()
    bands: Sequence[tuple[int, int, list[float], list[float]]] = ()

    @classmethod
    def fit(cls, columns: list[Category | Quantity], numbers: Floats) -> Self:
        """`numbers` has the shape (columns, rows). Each tie is tried on a few rows before it is on all."""
        keys, bands, orders = np.nan_to_num(numbers, nan=-np.inf), [], []
        distinct = np.array([len(np.unique(key)) for key in keys])
        finest, free = np.argsort(-distinct, kind="stable"), distinct > 1
        few = np.array([np.unique(key, return_inverse=True)[1] for key in keys[:, :TIE_SCREEN]])
        for turn, source in enumerate(finest.tolist()):
            coarser, ordered = finest[turn + 1 :][free[finest[turn + 1 :]]], isinstance(columns[source], Quantity)
            for column in coarser[_follows(few[source], few[coarser], ordered)].tolist():
                banded = distinct[column] * MIN_ROWS <= keys.shape[1]
                if banded and _follows(keys[source], keys[[column]], ordered)[0]:
                    order = np.argsort(keys[source])
                    firsts = order[np.append(True, keys[column, order][1:] != keys[column, order][:-1])]
                    bands.append((column, source, keys[source, firsts].tolist(), numbers[column, firsts].tolist()))
                    free[column] = False
        kinds = np.array([getattr(column, "kind", "") for column in columns])
        for low in np.flatnonzero(free & (kinds != "")).tolist():
            broken = (numbers[low, :TIE_SCREEN] > numbers[:, :TIE_SCREEN]).mean(axis=1)
            for high in np.flatnonzero(free & (kinds == kinds[low]) & (broken <= 5 * EXCEPTIONS)).tolist():
                if low != high and _is_tied_below(numbers[low], numbers[high]):
                    orders.append((low, high))
        return cls(orders, bands)

    def keep(self, columns: list[Any], own: Floats, landed: Floats) -> None:
        """Mend `landed` in place, where a tie holds in a person's `own` numbers. Both are (columns, rows)."""

        def broken(low: int, high: int) -> NDArray[np.bool_]:
            return (landed[low] > landed[high]) & ~(own[low] > own[high])

        # Two values in the wrong order change places. Cutting one down to the other would mark who was moved.
        for low, high in [*self.orders] * 3:
            rows = broken(low, high)
            lower, higher = landed[high, rows], landed[low, rows]
            landed[low, rows], landed[high, rows] = columns[low].rounded(lower), columns[high].rounded(higher)
        if self.orders:
            stuck = np.ix_(np.unique(self.orders), np.any([broken(*order) for order in self.orders], axis=0))
            landed[stuck] = own[stuck]
        for column, source, bounds, values in self.bands:
            here, there = (
                np.take(
                    values, np.searchsorted(bounds, np.nan_to_num(side[source], nan=-np.inf), "right") - 1, mode="clip"
                )
                for side in (own, landed)
            )
            holds = (here == own[column]) | (np.isnan(here) & np.isnan(own[column]))
            landed[column] = np.where(holds, there, landed[column])


def _is_tied_below(low: Floats, high: Floats) -> bool:
    """Whether `low` is hardly ever the greater, though it often would be if the two were paired at random."""
    both = ~np.isnan(low + high)
    if both.sum() < 1 / EXCEPTIONS:
        return False
    low, high = low[both], high[both]
    by_chance = np.searchsorted(np.sort(high), low).mean() / len(high)
    return bool(by_chance > 5 * EXCEPTIONS and (low > high).mean() <= EXCEPTIONS)


def _follows(source: np.ndarray, columns: np.ndarray, ordered: bool) -> NDArray[np.bool_]:
    """Whether each of `columns` has one value for each of `source`, and if that is `ordered`, one unbroken range."""
    order = np.argsort(source)
    source, columns = source[order], columns[:, order]
    changes = columns[:, 1:] != columns[:, :-1]
    follows = ~changes[:, source[1:] == source[:-1]].any(axis=1)
    if ordered:
        ranked = np.sort(columns[follows])
        follows[follows] = changes[follows].sum(axis=1) == (ranked[:, 1:] != ranked[:, :-1]).sum(axis=1)
    return follows


@dataclass(frozen=True, eq=False)
class Transport(Migrated):
    """`columns` are in the order in which they are moved. Without any, there is no `network`.

    `shifts` holds, for each column of vectors, what each group adds to a vector: a row for each of an attribute's
    groups, one attribute after another.
    """

    attributes: list[Grouping]
    columns: list[Category | Quantity]
    network: Network | None
    seed: int
    ties: Ties = Ties()
    shifts: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def fit(cls, rows: Dataset, mass: Floats, attributes: list[Grouping], device: torch.device) -> Self:
        """Learn the columns that are not protected. `mass` adds up to the number of people."""
        groups = np.column_stack([attribute.codes(rows.frame[attribute.name]) for attribute in attributes])
        bins = int(np.clip(mass.sum() ** 0.5 / 4, FEWEST_BINS, MOST_BINS))
        columns = [
            Category(name, list(show_missing(values.array).categories))
            if kind_of(values) == "category"
            else Quantity.fit(name, values, mass, bins)
            for name, values in rows.frame[rows.features].items()
            if name not in rows.spec.protected
        ]
        shifts = {name: _shifts(as_vectors(rows.frame[name]), groups, mass, attributes) for name in rows.vectors}
        if not columns:
            return cls(attributes, columns, None, rows.spec.seed, Ties(), shifts)
        numbers = {column.name: column.numbers(rows.frame[column.name]) for column in columns}
        levels = {column.name: column.stand(np.mean(column.span(numbers[column.name]), 0)).level for column in columns}
        # A group too small to learn gets a code of its own, so that it does not blur the reference.
        groups = np.where(groups < 0, [len(attribute.groups) for attribute in attributes], groups)

        def association(column: Category | Quantity) -> float:
            return max(cramers_v(cross_counts(codes, levels[column.name], mass)) for codes in groups.T)

        # The strongest proxies go last: they change most, and no other column has to follow them.
        columns.sort(key=association)
        table = np.column_stack([groups, *(levels[column.name] for column in columns)])
        # Sorted, so that the fit does not depend on the order of the file.
        order = np.lexsort([mass, *table.T])
        scores = [np.zeros((len(attribute.groups) + 1, 2)) for attribute in attributes]
        scores += [column.scores() for column in columns]
        ordered, seed = torch.from_numpy(table[order]).to(device), rows.spec.seed
        network = Network.fit(ordered, mass[order], mass.sum(), scores, len(attributes), seed)
        ties = Ties.fit(columns, np.array([numbers[column.name] for column in columns]))
        return cls(attributes, columns, network, seed, ties, shifts)

    def move(self, rows: pd.DataFrame, to: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Each row's counterpart in the groups `to`, by default the references. Protected columns stay as they are."""
        frame = named_frame(rows)
        groups = np.column_stack([each.codes(frame[require_column(frame, each.name)]) for each in self.attributes])
        groups = groups.clip(min=0)
        targets = self._targets(groups, to)
        moving = np.flatnonzero((groups != targets).any(axis=1))
        values = [column.clean(frame[require_column(frame, column.name)]) for column in self.columns]
        numbers = [column.numbers(cells.iloc[moving]) for column, cells in zip(self.columns, values, strict=True)]
        spans = [column.span(each) for column, each in zip(self.columns, numbers, strict=True)]
        keys = _keys([*groups[moving].T, *(low for low, _ in spans)], self.seed)
        own = [
            column.stand(low + (high - low) * _draws(keys, 3 * turn, 1)[0])
            for turn, (column, (low, high)) in enumerate(zip(self.columns, spans, strict=True))
        ]
        moved = [Standing(np.empty_like(each.level), np.empty_like(each.within)) for each in own]
        with task("Moving people", len(moving)) as advance:
            for start in range(0, len(moving), BLOCK):
                part = slice(start, start + BLOCK)
                self._walk(groups[moving[part]], targets[moving[part]], keys, own, moved, part)
                advance(len(moving[part]))
        landed = np.array([column.land(there) for column, there in zip(self.columns, moved, strict=True)])
        self.ties.keep(self.columns, np.array(numbers), landed)
        for column, cells, there in zip(self.columns, values, landed, strict=True):
            frame[column.name] = column.write(cells, moving, there).array
        firsts = np.cumsum([0, *(len(attribute.groups) for attribute in self.attributes[:-1])])
        for name, shifts in self.shifts.items():
            vectors = require_vectors(frame[require_column(frame, name)], shifts.shape[1]).astype(float)
            for here, there in zip((groups + firsts).T, (targets + firsts).T, strict=True):
                vectors[moving] += (shifts[there[moving]] - shifts[here[moving]]).cpu().numpy()
            frame[name] = [vector if np.isfinite(vector).all() else None for vector in vectors]
        return frame

    def _walk(
        self, groups: Codes, targets: Codes, keys: np.ndarray, own: list[Standing], moved: list[Standing], part: slice
    ) -> None:
        """Fill in `moved[part]`. The network follows the people and their counterparts side by side."""
        if self.network is None:
            return
        network, device = self.network, self.network.inputs.device
        both = network.groups(torch.from_numpy(np.concatenate([groups, targets])).to(device))
        hidden = network.begin(both)
        for turn, column in enumerate(self.columns):
            place, here = network.given + turn, Standing(own[turn].level[part], own[turn].within[part])
            source, target = np.split(network.predict(hidden, both, place), 2)
            there = column.couple(here, source, target, _draws(keys[part], 3 * turn + 1, 2))
            moved[turn].level[part], moved[turn].within[part] = there
            network.learn(hidden, place, torch.from_numpy(np.concatenate([here.level, there.level])).to(device))

    def _targets(self, groups: Codes, to: Mapping[str, Any] | None) -> Codes:
        targets, names = groups.copy(), self.names(to)
        for place, attribute in enumerate(self.attributes):
            if attribute.name in names:
                targets[:, place] = attribute.groups.index(names[attribute.name])
        return targets

    def names(self, to: Mapping[str, Any] | None) -> dict[str, str]:
        """The groups that `to` means, by attribute."""
        attributes = {attribute.name: attribute for attribute in self.attributes}
        if to is None:
            return {name: attribute.groups[0] for name, attribute in attributes.items()}
        if unknown := [name for name in to if name not in attributes]:
            raise InputError(f"Transport knows no groups of {listing(unknown)}. Choose from {listing(attributes)}.")
        return {name: attributes[name].group(wanted) for name, wanted in to.items()}

    def parts(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        """Everything that it holds: what JSON can take, and the tensors."""
        described = {
            "attributes": [asdict(attribute) for attribute in self.attributes],
            "columns": [asdict(column) for column in self.columns],
            "starts": self.network.starts if self.network else None,
            "seed": self.seed,
            "ties": asdict(self.ties),
            "vectors": list(self.shifts),
        }
        tensors = {name: getattr(self.network, name) for name in _WEIGHTS if self.network}
        return described, tensors | {f"shifts.{turn}": shifts for turn, shifts in enumerate(self.shifts.values())}

    @classmethod
    def from_parts(cls, described: dict[str, Any], weights: dict[str, torch.Tensor]) -> Self:
        attributes = [Grouping(**fields) for fields in described["attributes"]]
        columns = [Category(**fields) if "levels" in fields else Quantity(**fields) for fields in described["columns"]]
        network = (
            Network(described["starts"], len(attributes), *map(weights.__getitem__, _WEIGHTS)) if columns else None
        )
        shifts = {name: weights[f"shifts.{turn}"] for turn, name in enumerate(described["vectors"])}
        return cls(attributes, columns, network, described["seed"], Ties(**described["ties"]), shifts)


def _shifts(vectors: np.ndarray, groups: Codes, mass: Floats, attributes: list[Grouping]) -> Tensor:
    """What each group adds to a vector, by least squares over all attributes at once. The references add nothing."""
    known = np.isfinite(vectors).all(axis=1)
    members = [codes[:, None] == np.arange(len(each.groups)) for codes, each in zip(groups.T, attributes, strict=True)]
    # The groups that are too small have one column for each attribute, so that they do not blur the others.
    design = np.column_stack([*members, groups < 0]) * known[:, None].astype(float)
    weighted = design.T * mass
    effects = np.linalg.lstsq(weighted @ design, weighted @ np.nan_to_num(vectors, copy=False), rcond=None)[0]
    parts = np.split(effects, np.cumsum([len(each.groups) for each in attributes]))[:-1]
    return torch.from_numpy(np.concatenate([part - part[0] for part in parts]))


def _keys(columns: list[np.ndarray], seed: int) -> np.ndarray:
    """A hash of each row's values, from which all its ties are broken: so a row always lands in the same place."""
    keys = np.full(len(columns[0]), seed, dtype=np.uint64)
    for values in columns:
        # Rounded, so that neither a change of unit nor a trip through a file changes the hash.
        keys = pd.util.hash_array(keys + np.floor(values * 999_983 + 0.318).astype(np.int64).view(np.uint64))
    return keys


def _draws(keys: np.ndarray, first: int, count: int) -> Floats:
    """Shape (count, rows): uniform numbers, each set by a row's key and its own turn."""
    return np.array([pd.util.hash_array(keys + np.uint64(turn + 1)) / 2.0**64 for turn in range(first, first + count)])
