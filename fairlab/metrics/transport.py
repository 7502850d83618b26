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
from typing import Any, ClassVar, NamedTuple, Self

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
from fairlab.stats.estimates import MIN_ROWS, Floats, Positions, cramers_v, cross_counts

MOST_KNOTS, MOST_DECIMALS, FEWEST_BINS, MOST_BINS = 200, 4, 4, 24
HIDDEN, BATCH, EPOCHS, FEWEST_STEPS, MOST_STEPS, RATE = 64, 256, 9, 100, 1_200, 0.02
# The precision of a normal prior on the network's vectors. It grows as people get few, since every dependence that is
# learned by accident moves someone for no reason. The offsets stay freer: groups may differ wholly in one column.
VECTOR_PRIOR, FEW_PEOPLE, OFFSET_PRIOR = 1.2, 8_000, 0.3
# An order between two columns counts as a tie if at most this share of rows break it, as slips in a table do.
EXCEPTIONS = 0.01
_TIE_SCREEN, _BLOCK_ROWS, _BLOCK_COLUMNS = 1_000, 4_096, 64
_TINY = 1e-300
_WEIGHTS = ("inputs", "outputs", "offsets")


class Standing(NamedTuple):
    """Each row's level, or -1 if the fit never saw it, and its place within that level, from 0 to 1."""

    level: Positions
    within: Floats


@dataclass(frozen=True)
class Category:
    """A column whose values have no order, with the methods of a `Quantity`. MISSING is a value like any other."""

    name: str
    levels: list[str]
    kind: ClassVar[str] = "category"

    def scores(self) -> Floats:
        return np.zeros((len(self.levels), 2))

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

    def write(self, values: pd.Series, rows: Positions, landed: Floats) -> pd.Categorical:
        """A level that the fit never saw stays as it is."""
        levels = [level for level in dict.fromkeys([*values.cat.categories, *self.levels]) if level != MISSING]
        category, known = values.array.set_categories(levels), landed >= 0
        codes = category.codes.copy()
        codes[rows[known]] = category.categories.get_indexer(self.levels)[landed[known].astype(np.intp)]
        return pd.Categorical.from_codes(codes, dtype=category.dtype)


@dataclass(frozen=True)
class Quantity:
    """A number or a date. `shares` of all people lie below `knots`; `edges` are the shares at which levels part.

    Level 0 is for missing values. A knot stands twice where many people share it. A value goes by `span` to a share,
    by `stand` to a level, by `couple` to the counterpart's level, and by `land` back to a value.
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
        count, parts = len(distinct), np.bincount(places, mass[known]) / mass[known].sum()
        kept = tied = np.ones(count, dtype=bool)
        if count > min(MOST_KNOTS, known.sum() / 2):
            tied = parts > max(1 / MOST_KNOTS, 2.5 * np.median(parts))
            evenly = np.linspace(0, count - 1, min(MOST_KNOTS, count // 5) + 2).astype(np.intp)
            # Closer together toward the ends, or a line up to one outlier would make outliers of many.
            ends = 2 ** np.arange(int(np.log2(evenly[1] or 1)) + 1) % count
            kept = tied | np.isin(np.arange(count), [*evenly, *ends, *(count - 1 - ends)])
        above = parts.cumsum() / parts.sum()
        shares = np.column_stack([np.append(0, above[:-1]), above])
        # Between two values that stand alone, the knots are joined by a line, so that no one lands on a knot itself.
        shares = np.where(tied[:, None], shares, shares.mean(axis=1, keepdims=True))[kept].ravel()
        shares[[0, -1]] = 0, 1
        # A value that many share is a level of its own. The others make `bins` levels, however few people they are.
        common = parts > 1 / bins
        rest = np.where(common, 0, parts).cumsum()
        steps = np.floor(bins * rest / (rest[-1] or 1) + 1e-6)
        cuts = common | np.append(common[1:], True) | (np.diff(steps, prepend=0) > 0)
        exact = (places for places in range(MOST_DECIMALS + 1) if (distinct.round(places) == distinct).all())
        knots, edges = distinct[kept].repeat(2).tolist(), [0.0, *np.unique(above[cuts]).tolist()]
        return cls(name, kind_of(values), knots, shares.tolist(), edges, next(exact, None))

    def scores(self) -> Floats:
        """What the levels have in common, for the network: a line and a parabola through their order."""
        line = np.linspace(-1, 1, len(self.edges) - 1)
        return np.vstack([[0, 0], np.column_stack([2 * line, 3 * line**2 - 1])])

    def numbers(self, values: pd.Series) -> Floats:
        return as_floats(values)

    def span(self, numbers: Floats) -> tuple[Floats, Floats]:
        """The shares of people below each value, and at or below it. Both are -1 for a missing value."""
        knots, shares = np.array(self.knots), np.array(self.shares)
        low, high = np.interp(-numbers, -knots[::-1], shares[::-1]), np.interp(numbers, knots, shares)
        return np.where(np.isnan(numbers), -1, low), np.where(np.isnan(numbers), -1, high)

    def stand(self, position: Floats) -> Standing:
        place = np.interp(position, self.edges, np.arange(len(self.edges))).clip(max=len(self.edges) - 1 - 1e-9)
        return Standing(np.where(position < 0, 0, place.astype(np.intp) + 1), place % 1)

    def couple(self, own: Standing, source: Floats, target: Floats, draws: Floats) -> Standing:
        """The monotone coupling: a person keeps their rank. Whether a value is missing is coupled as a category is."""
        rows, missing, known = np.arange(len(source)), own.level == 0, source[:, 1:]
        below = known.cumsum(axis=1)[rows, own.level - 1] - (1 - own.within) * source[rows, own.level]
        moved = _quantile(target[:, 1:], np.where(missing, draws[1], below / (known.sum(axis=1) + _TINY)))
        here, there = (np.where(missing, side[:, 0], 1 - side[:, 0]) for side in (source, target))
        return Standing(np.where(missing == (draws[0] * here <= there), 0, moved.level + 1), moved.within)

    def land(self, moved: Standing) -> Floats:
        position = np.interp(moved.level - 1 + moved.within, np.arange(len(self.edges)), self.edges)
        return self.rounded(np.where(moved.level == 0, np.nan, np.interp(position, self.shares, self.knots)))

    def rounded(self, numbers: Floats) -> Floats:
        """More decimals than anyone else has would show who was moved."""
        return numbers if self.decimals is None else numbers.round(self.decimals)

    def write(self, values: pd.Series, rows: Positions, landed: Floats) -> Any:
        """The array of `values`, with those at the positions `rows` moved."""
        if self.kind == "date":
            dates = values.to_numpy(dtype="datetime64[us]", copy=True)
            dates[rows] = (landed * 86_400e6).round().astype("datetime64[us]")
            return dates
        numbers = as_floats(values).copy()
        numbers[rows] = landed
        whole = values.dtype.kind == "i" and self.decimals == 0 and not np.isnan(landed).any()
        return pd.Series(numbers, dtype=values.dtype if whole else float).array


def _quantile(probabilities: Floats, ranks: Floats) -> Standing:
    """Where each row's rank, from 0 to 1, falls among that row's probabilities, which need not add up to 1."""
    totals, rows = probabilities.cumsum(axis=1), np.arange(len(ranks))
    wanted = ranks.clip(1e-12, 1 - 1e-12) * totals[:, -1]
    level = (totals < wanted[:, None]).sum(axis=1)
    within = 1 - (totals[rows, level] - wanted) / (probabilities[rows, level] + _TINY)
    return Standing(level, within.clip(1e-9, 1 - 1e-9))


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

    def vectors(self, column: int, levels: Positions) -> Tensor:
        """What these levels of a column add to the hidden layer. A level of -1 adds nothing."""
        vectors = torch.nn.functional.pad(self.inputs[self.starts[column] : self.starts[column + 1]], (0, 0, 1, 0))
        return vectors.index_select(0, torch.from_numpy(levels + 1).to(vectors.device))

    def predict(self, hidden: Tensor, groups: Positions, column: int) -> Floats:
        """Each row's probabilities of the levels of `column`. `groups` are its levels in the given columns."""
        span = slice(self.starts[column], self.starts[column + 1])
        offsets = self.offsets[:, span][torch.from_numpy(groups + self.starts[: self.given])].sum(dim=1)
        return offsets.addmm_(hidden.relu(), self.outputs[span].T).softmax(dim=1).cpu().numpy()

    @classmethod
    def fit(cls, levels: Tensor, mass: Floats, scores: list[Floats], given: int, seed: int) -> Self:
        """Maximise, by Adam, the likelihood of `levels`, shape (n, columns), whose rows stand for `mass` people.

        `scores` has a (levels, 2) array a column. Each weight of a level is its own, plus its scores times two weights
        that its column shares, so that levels with like scores share what is learned of them.
        """
        random, device, people = np.random.default_rng(seed), levels.device, mass.sum()
        starts = np.cumsum([0, *map(len, scores)]).tolist()
        levels = levels + levels.new_tensor(starts[:-1])
        # The scores as a block-diagonal matrix. Taken whole, its cost would grow with the square of the columns.
        blocks = []
        for first in range(0, len(scores), _BLOCK_COLUMNS):
            block = torch.block_diag(*map(torch.from_numpy, scores[first : first + _BLOCK_COLUMNS]))
            blocks.append(block[:, block.any(dim=0)].to(device, torch.float32))
        heights, widths = zip(*(block.shape for block in blocks), strict=True)
        size = starts[-1] + sum(widths)
        shapes = [((size, HIDDEN), 0.1), ((size, HIDDEN), 0.01), ((size, starts[given]), 0.0)]
        free = [torch.from_numpy(random.normal(0, spread, shape)).float().to(device) for shape, spread in shapes]
        totals = np.bincount(levels.cpu().numpy().ravel(), mass.repeat(levels.shape[1]), starts[-1])
        base = torch.from_numpy(np.log(totals / people + 1e-30) / given).float().to(device)
        pieces = [(part[: starts[-1]].split(heights), part[starts[-1] :].split(widths)) for part in free]

        def weights() -> list[Tensor]:
            inputs, outputs, offsets = (torch.cat([*map(torch.addmm, own, blocks, shared)]) for own, shared in pieces)
            return [inputs, outputs, offsets.T + base]

        steps = int(np.clip(EPOCHS * people / BATCH, FEWEST_STEPS, MOST_STEPS))
        # Rows are drawn in proportion to their mass, at even spaces so that none is seen much more than its share.
        drawn = np.searchsorted(mass.cumsum() / people, (np.arange(steps * BATCH) + 0.5) / (steps * BATCH))
        batches = torch.from_numpy(random.permutation(drawn)).to(device).view(steps, BATCH)
        priors = (VECTOR_PRIOR * (1 + FEW_PEOPLE / people),) * 2 + (OFFSET_PRIOR,)
        # Adam is written out, since torch.optim loads torch's compiler, which takes longer than this whole fit.
        moments = [(torch.zeros_like(part), torch.zeros_like(part)) for part in free]
        with task("Learning the groups' distributions", steps) as advance:
            for step, batch in enumerate(batches, start=1):
                slopes = cls(starts, given, *weights())._slopes(levels[batch])
                rate = RATE * min(step / 10, 1) * (1 - (step - 1) / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
                for part, own, (mean, square), prior in zip(free, slopes, moments, priors, strict=True):
                    shared = (block.T @ piece for block, piece in zip(blocks, own.split(heights), strict=True))
                    slope = torch.cat([own, *shared]).add_(part, alpha=prior / people)
                    spread = square.lerp_(slope.square(), 0.01).sqrt().add_(1e-6)
                    part.addcdiv_(mean.lerp_(slope, 0.1), spread, value=-rate)
                advance()
        return cls(starts, given, *(part.double() for part in weights()))

    def _slopes(self, levels: Tensor) -> list[Tensor]:
        """The gradient of the mean negative log likelihood, a row for each level.

        It is written out because autograd spends longer on a loop of small products than the products take. Each column
        is finished while it is in the cache: its slot in `layers` first holds the vector of the level before it, and
        then the gradient with respect to its hidden layer.
        """
        given, count, earlier = self.given, len(levels), levels.T[:-1].flatten()
        layers = self.inputs.index_select(0, earlier).view(-1, count, HIDDEN)
        groups = layers.new_zeros(count, self.starts[given]).scatter_(1, levels[:, :given], 1)
        logits, outputs = self.offsets.T @ groups.T, torch.zeros_like(self.outputs)
        errors = torch.zeros_like(logits).scatter_(0, levels.T[given:], -1)
        total, sizes = layers[: given - 1].sum(dim=0), np.diff([0, *self.starts[given:]]).tolist()
        layers[: given - 1] = 0
        by_column = (part.split(sizes)[1:] for part in (logits, errors, self.outputs, outputs))
        for layer, logit, error, weights, slope in zip(layers[given - 1 :], *by_column, strict=True):
            hidden = total.add_(layer).relu()
            error += logit.addmm_(weights, hidden.T).clamp_(-30, 30).softmax(dim=0)
            torch.mm(error, hidden, out=slope)
            torch.mm(error.T, weights, out=layer).mul_(hidden.sign_())
        for after, layer in pairwise(layers.unbind()[::-1]):  # A level's vector reaches every column after its own.
            layer += after
        inputs = torch.zeros_like(self.inputs).index_add_(0, earlier, layers.flatten(0, 1))
        return [slope.div_(count) for slope in (inputs, outputs, errors @ groups)]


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

    def codes(self, frame: pd.DataFrame) -> Positions:
        """Each row's place among `groups`, or -1."""
        found = categorise(convert(frame[require_column(frame, self.name)], self.kind), self.edges, self.unknown)
        places = fitted_places(found, [*self.groups, *self.others], self.name, "those rows are not moved for it")
        return np.where(places < len(self.groups), places, -1)

    def group(self, group: Any) -> str:
        if not (found := matching_levels(self.groups, group)):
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
    def fit(cls, kinds: NDArray[np.str_], numbers: Floats) -> Self:
        """`numbers` has the shape (columns, rows). Each tie is tried on a few rows before it is on all."""
        keys, bands, orders = np.nan_to_num(numbers, nan=-np.inf), [], []
        distinct, ordered = np.array([len(np.unique(key)) for key in keys]), kinds != "category"
        finest, free = np.argsort(-distinct, kind="stable"), distinct > 1
        for turn, source in enumerate(finest.tolist(), start=1):
            coarser = finest[turn:][free[finest[turn:]] & (distinct[finest[turn:]] * MIN_ROWS <= keys.shape[1])]
            for rows in (slice(_TIE_SCREEN), slice(None)):
                coarser = coarser[_follows(keys[source, rows], keys[coarser, rows], ordered[source])]
            for column in coarser.tolist():
                order = np.argsort(keys[source])
                firsts = order[np.append(True, keys[column, order][1:] != keys[column, order][:-1])]
                bands.append((column, source, keys[source, firsts].tolist(), numbers[column, firsts].tolist()))
                free[column] = False
        for low in np.flatnonzero(free & ordered).tolist():
            broken = (numbers[low, :_TIE_SCREEN] > numbers[:, :_TIE_SCREEN]).mean(axis=1)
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
        if self.orders:  # Whoever is still out of order keeps their own numbers in those columns.
            stuck = np.ix_(np.unique(self.orders), np.any([broken(*order) for order in self.orders], axis=0))
            landed[stuck] = own[stuck]
        for column, source, bounds, values in self.bands:
            places = np.searchsorted(bounds, np.nan_to_num([own[source], landed[source]], nan=-np.inf), "right") - 1
            here, there = np.take(values, places, mode="clip")
            holds = (here == own[column]) | (np.isnan(here) & np.isnan(own[column]))
            landed[column, holds] = there[holds]


def _is_tied_below(low: Floats, high: Floats) -> bool:
    """Whether `low` is hardly ever the greater, though it often would be if the two were paired at random."""
    both = ~np.isnan(low + high)
    low, high = low[both], high[both]
    if len(low) < 1 / EXCEPTIONS or (low > high).mean() > EXCEPTIONS:
        return False
    return bool(np.searchsorted(np.sort(high), low).mean() / len(high) > 5 * EXCEPTIONS)


def _follows(source: Floats, columns: Floats, ordered: bool) -> NDArray[np.bool_]:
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
        groups, seed = np.column_stack([attribute.codes(rows.frame) for attribute in attributes]), rows.spec.seed
        shifts = {name: _shifts(as_vectors(rows.frame[name]), groups, mass, attributes) for name in rows.vectors}
        bins = int(np.clip(mass.sum() ** 0.5 / 4, FEWEST_BINS, MOST_BINS))
        columns = [
            Category(name, list(show_missing(values.array).categories))
            if kind_of(values) == "category"
            else Quantity.fit(name, values, mass, bins)
            for name, values in rows.frame[rows.grounds].items()
        ]
        if not columns:
            return cls(attributes, columns, None, seed, Ties(), shifts)
        numbers = np.array([column.numbers(rows.frame[column.name]) for column in columns])
        middles = (np.mean(column.span(own), axis=0) for column, own in zip(columns, numbers, strict=True))
        levels = np.array([column.stand(middle).level for column, middle in zip(columns, middles, strict=True)])
        # A group too small to learn gets a code of its own, so that it does not blur the reference.
        groups = np.where(groups < 0, [len(attribute.groups) for attribute in attributes], groups)
        # The strongest proxies go last: they change most, and no other column has to follow them.
        strengths = [max(cramers_v(cross_counts(codes, own, mass)) for codes in groups.T) for own in levels]
        turns = np.argsort(strengths, kind="stable")
        columns, table = [columns[turn] for turn in turns], np.column_stack([groups, levels[turns].T])
        scores = [np.zeros((len(each.groups) + 1, 2)) for each in attributes] + [column.scores() for column in columns]
        order = np.lexsort([mass, *table.T])  # so that the fit does not depend on the order of the file
        network = Network.fit(torch.from_numpy(table[order]).to(device), mass[order], scores, len(attributes), seed)
        ties = Ties.fit(np.array([column.kind for column in columns]), numbers[turns])
        return cls(attributes, columns, network, seed, ties, shifts)

    def names(self, to: Mapping[str, Any] | None) -> dict[str, str]:
        """The groups that `to` means, by attribute. None means the references."""
        attributes = {attribute.name: attribute for attribute in self.attributes}
        if to is None:
            return {name: attribute.groups[0] for name, attribute in attributes.items()}
        if unknown := [name for name in to if name not in attributes]:
            raise InputError(f"Transport knows no groups of {listing(unknown)}. Choose from {listing(attributes)}.")
        return {name: attributes[name].group(wanted) for name, wanted in to.items()}

    def move(self, rows: pd.DataFrame, to: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Each row's counterpart in the groups `to`. Protected columns stay as they are."""
        frame, names = named_frame(rows), self.names(to)
        groups = np.column_stack([attribute.codes(frame) for attribute in self.attributes]).clip(min=0)
        targets = groups.copy()
        for place, attribute in enumerate(self.attributes):
            if attribute.name in names:
                targets[:, place] = attribute.groups.index(names[attribute.name])
        moving = np.flatnonzero((groups != targets).any(axis=1))
        for column in self.columns:
            frame[column.name] = convert(frame[require_column(frame, column.name)], column.kind).array
        numbers = np.array([column.numbers(frame[column.name].iloc[moving]) for column in self.columns])
        with task("Moving people", len(moving)) as advance:
            for start in range(0, len(moving) if self.columns else 0, _BLOCK_ROWS):
                block = slice(start, start + _BLOCK_ROWS)
                numbers[:, block] = self._land(numbers[:, block], groups[moving[block]], targets[moving[block]])
                advance(len(moving[block]))
        for column, landed in zip(self.columns, numbers, strict=True):
            frame[column.name] = column.write(frame[column.name], moving, landed)
        firsts = np.cumsum([0, *(len(attribute.groups) for attribute in self.attributes[:-1])])
        for name, shifts in self.shifts.items():
            vectors = require_vectors(frame[require_column(frame, name)], shifts.shape[1]).astype(float)
            for here, there in zip((groups + firsts).T, (targets + firsts).T, strict=True):
                vectors[moving] += (shifts[there[moving]] - shifts[here[moving]]).cpu().numpy()
            frame[name] = [vector if np.isfinite(vector).all() else None for vector in vectors]
        return frame

    def _land(self, numbers: Floats, groups: Positions, targets: Positions) -> Floats:
        """The counterparts' numbers, (columns, rows). The network follows people and counterparts side by side."""
        assert self.network is not None
        network, both = self.network, np.concatenate([groups, targets])
        spans = [column.span(own) for column, own in zip(self.columns, numbers, strict=True)]
        # All of a row's draws come from a hash of its values, so it always lands in the same place. They are rounded
        # first, so that neither a change of unit nor a trip through a file changes the hash.
        keys = np.full(len(groups), self.seed, dtype=np.uint64)
        for values in [*groups.T, *(low for low, _ in spans)]:
            keys = pd.util.hash_array(keys + np.floor(values * 999_983 + 0.318).astype(np.int64).view(np.uint64))
        hidden = torch.stack([network.vectors(place, codes) for place, codes in enumerate(both.T)]).sum(dim=0)
        landed = np.empty_like(numbers)
        for turn, (column, (low, high)) in enumerate(zip(self.columns, spans, strict=True)):
            draws = np.array([pd.util.hash_array(keys + np.uint64(3 * turn + draw)) for draw in (1, 2, 3)]) / 2.0**64
            source, target = np.split(network.predict(hidden, both, network.given + turn), 2)
            here = column.stand(low + (high - low) * draws[0])
            there = column.couple(here, source, target, draws[1:])
            landed[turn] = column.land(there)
            hidden += network.vectors(network.given + turn, np.concatenate([here.level, there.level]))
        self.ties.keep(self.columns, numbers, landed)
        return landed

    def parts(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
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
    def from_parts(cls, described: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        attributes = [Grouping(**fields) for fields in described["attributes"]]
        columns = [Category(**fields) if "levels" in fields else Quantity(**fields) for fields in described["columns"]]
        network = Network(described["starts"], len(attributes), *(tensors[n] for n in _WEIGHTS)) if columns else None
        shifts = {name: tensors[f"shifts.{turn}"] for turn, name in enumerate(described["vectors"])}
        return cls(attributes, columns, network, described["seed"], Ties(**described["ties"]), shifts)


def _shifts(vectors: np.ndarray, groups: Positions, mass: Floats, attributes: list[Grouping]) -> Tensor:
    """What each group adds to a vector, by least squares over all attributes at once. The references add nothing."""
    known = np.isfinite(vectors).all(axis=1)
    members = [codes[:, None] == np.arange(len(each.groups)) for codes, each in zip(groups.T, attributes, strict=True)]
    # The groups that are too small have one column for each attribute, so that they do not blur the others.
    design = np.column_stack([*members, groups < 0]) * known[:, None].astype(float)
    weighted = design.T * mass
    effects = np.linalg.lstsq(weighted @ design, weighted @ np.nan_to_num(vectors, copy=False), rcond=None)[0]
    parts = np.split(effects, np.cumsum([len(each.groups) for each in attributes]))[:-1]
    return torch.from_numpy(np.concatenate([part - part[0] for part in parts]))
