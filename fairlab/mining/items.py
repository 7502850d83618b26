"""A table as items, the levels of its columns, and the conditions and conjunctions that are made of them.

DAAR's rules are sets of items. Scorecards and subgroups also say "is not", "at most" and "over". This needs no torch.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from fairlab._utils.arguments import checked_edges
from fairlab._utils.frames import require_column
from fairlab._utils.progress import checkpoint, task
from fairlab._utils.resources import enforce
from fairlab._utils.text import listing
from fairlab.data.binning import Binning, choose_edges
from fairlab.data.labels import Words
from fairlab.errors import warn_all
from fairlab.moved import Migrated
from fairlab.stats.estimates import MIN_ROWS

_MANY_ITEMS, _BLOCK_ROWS = 40, 4_096
# "Is not" is offered only for a value that is common enough for its absence to say something.
NEGATED_SHARE = 0.1
Body = tuple[int, ...]  # rising positions in `Conjunctions.conditions`


@dataclass(frozen=True, eq=False)
class Items(Migrated):
    """The items of a training table, numbered column by column. The number `len(items)` marks an unseen value.

    With `words` the items are named in the reader's words, and otherwise as the table writes them.
    """

    binnings: dict[str, Binning]
    words: Words | None = None

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        n_bins: int = 4,
        protected: Collection[str] = (),
        weights: np.ndarray | None = None,
        unknown: Mapping[Any, Sequence[float]] | None = None,
    ) -> "Items":
        """Learn from a cleaned frame. Numbers and dates are cut into ranges, unless they are a few whole numbers."""
        enforce("columns", frame.shape[1], f"The table has {frame.shape[1]:,} columns", "Leave some out")
        edges = {
            require_column(frame, name): checked_edges(name, given) if len(given) else []
            for name, given in (bins or {}).items()
        }
        codes = {require_column(frame, name): given for name, given in (unknown or {}).items()}
        binnings = {}
        for name, values in frame.items():
            checkpoint()
            binnings[name] = Binning.fit(
                values, edges.get(name), n_bins, protected=name in protected, counts=weights, unknown=codes.get(name)
            )
            count = len(binnings[name].levels)
            problem = f"The column {name!r} has {count:,} different values"
            enforce("levels", count, problem, "Leave it out, or merge its rare values")
        return cls(binnings)

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def levels(self) -> dict[str, list[str]]:
        """Each column's levels."""
        return {name: binning.levels for name, binning in self.binnings.items()}

    @property
    def edges(self) -> dict[str, list[Any]]:
        """The inner edges of the columns that are cut into ranges."""
        return {name: binning.edges for name, binning in self.binnings.items() if binning.edges is not None}

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Each item's column and level."""
        return [(name, level) for name, levels in self.levels.items() for level in levels]

    @cached_property
    def names(self) -> list[str]:
        """Each item as a condition: "sex = Female" and "age ≤ 25", or with `words` "age is 25 or under"."""
        if self.words is not None:
            return [self.words.clause(*pair) for pair in self.pairs]
        return [
            f"{name} {level}" if place < binning.n_ranges else f"{name} = {level}"
            for name, binning in self.binnings.items()
            for place, level in enumerate(binning.levels)
        ]

    @cached_property
    def columns(self) -> np.ndarray:
        """The position of each item's column."""
        return np.arange(len(self.binnings)).repeat([len(binning.levels) for binning in self.binnings.values()])

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """(columns, rows) of item numbers for a cleaned frame. A column that the frame lacks holds no item."""
        codes = np.full((len(self.binnings), len(frame)), len(self), dtype=np.int32)
        start = 0
        for into, (name, binning) in zip(codes, self.binnings.items(), strict=True):
            checkpoint()
            if name in frame.columns:
                places = binning.places(frame[name])
                np.add(places, start, out=into, where=places >= 0, dtype=np.int32)
                if len(frame) >= MIN_ROWS and places.max() < 0:
                    found = listing(binning.categorise(frame[name]).unique(), 3)
                    caution = (
                        f"No value of {name!r} was seen in training, so the column decides nothing. "
                        f"It holds {found}, where it held {listing(binning.levels, 3)}."
                    )
                    warn_all([caution])
            start += len(binning.levels)
        return codes

    def text(self, bodies: np.ndarray) -> pd.Series:
        """Each row of item numbers in words, joined by "and". Negative numbers are passed over."""
        names = pa.array(self.names, pa.large_string())
        parts = [names.take(pa.array(numbers, mask=numbers < 0)) for numbers in bodies.T]
        joiner = pa.scalar(" and ", pa.large_string())
        return pd.Series(pc.binary_join_element_wise(*parts, joiner, null_handling="skip"), dtype="str")

    def parts(self, condition: "Condition") -> tuple[str, str, bool]:
        """A condition's column, its level or threshold ("≤ 25") and whether it is negated, for `Words.clause`."""
        name = self.pairs[condition.items.start][0]
        return (
            name,
            condition.text[len(name) + 1 :].removeprefix("≠ " if condition.negated else "= "),
            condition.negated,
        )


@dataclass(frozen=True)
class Condition:
    """Holds where the column has one of `items`; with `negated`, where it has none, as an unseen value does."""

    column: int
    items: range
    negated: bool
    text: str

    def holds(self, codes: np.ndarray) -> np.ndarray:
        """For each row of `Items.codes`."""
        found = codes[self.column]
        return ((found >= self.items.start) & (found < self.items.stop)) != self.negated


def fit_items(
    frame: pd.DataFrame,
    bins: Mapping[str, Sequence[Any]],
    n_bins: int,
    weights: np.ndarray | None,
    unknown: Mapping[str, Sequence[float]] | None = None,
) -> Items:
    """Items in which every number is cut into ranges, however few its values, so that conditions can order them."""
    binnings = Items.fit(frame, bins, n_bins, weights=weights, unknown=unknown).binnings
    for name, binning in binnings.items():
        if len(binning.numbers) > 2:
            edges = choose_edges(binning.numbers, n_bins)
            binnings[name] = Binning.fit(frame[name], edges, counts=weights, unknown=binning.unknown)
    return Items(binnings)


def conditions_of(items: Items, codes: np.ndarray, people: np.ndarray, least: float) -> list[Condition]:
    """The conditions that at least `least` people meet and as many miss. `people` is how many each row stands for."""
    by_item, total = np.sum([np.bincount(column, people, len(items)) for column in codes], axis=0), people.sum()
    return [c for c in _conditions(items, by_item / total) if least <= by_item[c.items].sum() <= total - least]


class Indicators:
    """Which rows meet which conditions, as a sparse matrix of items and a small dense one from items to conditions.

    Each column's most common item is left out, as it holds wherever no other does. So a row costs only as much as it
    is unusual, however many thresholds a number has. `codes` are those of rows on which `items` were fitted.
    """

    def __init__(self, conditions: Sequence[Condition], items: Items, codes: np.ndarray) -> None:
        n_items, columns = len(items), items.columns
        common = np.array([np.bincount(column).argmax() for column in codes])
        # The last of the sparse columns holds for every row.
        numbers = np.vstack([codes, np.full(codes.shape[1], n_items, dtype=codes.dtype)]).T
        stored = numbers != np.append(common, -1)
        starts = np.append(0, stored.sum(1).cumsum())
        self._by_row = csr_array((np.ones(starts[-1]), numbers[stored], starts), shape=(len(numbers), n_items + 1))
        self._by_item = self._by_row.T.tocsr()
        self._map = np.zeros((len(conditions), n_items + 1))
        every_item = np.broadcast_to(np.arange(n_items), (len(codes), n_items))
        for line, condition in zip(self._map, conditions, strict=True):
            holds = condition.holds(every_item).astype(float)
            line[-1] = holds[common[condition.column]]
            line[:-1] = (holds - line[-1]) * (columns == condition.column)

    def sums(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """(conditions, k): the sums of (rows, k) `values` over the rows that meet each, of those `among` a mask."""
        rows, values = (self._by_row, values) if among is None else (self._by_row[among], values[among])
        return self._map @ (rows.T @ values)

    def pair_sums(self, values: np.ndarray) -> np.ndarray:
        """(conditions, conditions): the sums of one value a row over the rows that meet both."""
        scaled = self._by_row.copy()
        scaled.data = np.repeat(values.astype(float), np.diff(scaled.indptr))
        return self._map @ ((self._by_item @ scaled) @ self._map.T)

    def rough_pair_sums(self, values: np.ndarray) -> np.ndarray:
        """`pair_sums`, in single precision for a wide table, where a sparse product is several times as slow."""
        if self._by_row.nnz <= _MANY_ITEMS * len(values):
            return self.pair_sums(values)
        sums = np.zeros((self._by_row.shape[1],) * 2)
        for start in range(0, len(values), _BLOCK_ROWS):
            checkpoint()
            dense = self._by_row[start : start + _BLOCK_ROWS].astype(np.float32).toarray()
            sums += (dense.T * values[start : start + _BLOCK_ROWS].astype(np.float32)) @ dense
        return self._map @ sums @ self._map.T


def match(rules: Sequence[Sequence[Condition]], codes: np.ndarray) -> np.ndarray:
    """(rows, rules): whether each row meets all of each rule's conditions."""
    matches = np.ones((len(rules), codes.shape[1]), dtype=bool)
    for into, rule in zip(matches, rules, strict=True):
        for condition in rule:
            into &= condition.holds(codes)
    return matches.T


def _conditions(items: Items, shares: np.ndarray) -> Iterator[Condition]:
    first = 0
    for column, (name, binning) in enumerate(items.binnings.items()):
        levels, n_ranges = binning.levels, 0 if binning.edges is None else max(binning.n_ranges, 1)
        for position, level in enumerate(levels):
            item = first + position
            if position >= n_ranges:
                yield Condition(column, range(item, item + 1), False, f"{name} = {level}")
                if len(levels) > 2 and shares[item] >= NEGATED_SHARE:
                    yield Condition(column, range(item, item + 1), True, f"{name} ≠ {level}")
            elif position:
                # A range reads "> 25 to 60" or "> 60", so it begins with the edge below it.
                edge = level.split()[1]
                yield Condition(column, range(first, item), False, f"{name} ≤ {edge}")
                yield Condition(column, range(item, first + n_ranges), False, f"{name} > {edge}")
        first += len(levels)


class Conjunctions:
    """The conditions on the columns of a cleaned frame, with numbers and dates cut at `bins` or into `n_bins` ranges.

    A conjunction is offered if at least `least` people meet it, and fewer than meet any part of it. `people` says
    how many each row stands for. Of more than `most` conditions, those that split the people most evenly are kept.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        least: float,
        *,
        bins: Mapping[str, Sequence[Any]] | None = None,
        n_bins: int = 4,
        people: np.ndarray | None = None,
        most: int = 600,
    ) -> None:
        # The frame is a Dataset's, which has already settled what is unknown.
        self._items, self._least = fit_items(frame, bins or {}, n_bins, people, dict.fromkeys(frame, ())), least
        self._codes = self._items.codes(frame)
        self._people = np.ones(len(frame)) if people is None else people
        found = conditions_of(self._items, self._codes, self._people, least)
        if len(found) > most:
            sizes = Indicators(found, self._items, self._codes).sums(self._people)
            found = [found[at] for at in np.sort(np.argsort(abs(sizes - self._people.sum() / 2), stable=True)[:most])]
        self.conditions, self._indicators = found, Indicators(found, self._items, self._codes)

    def sums(self, values: np.ndarray) -> tuple[list[Body], np.ndarray]:
        """Every conjunction of one condition and then of two, and the (conjunctions, k) sums of (rows, k) `values`."""
        values, size = np.column_stack([self._people, values]), len(self.conditions)
        together = np.empty((size, size, values.shape[1]))
        with task("Summing over pairs of conditions", values.shape[1]) as advance:
            for place, column in enumerate(values.T):
                together[..., place] = self._indicators.rough_pair_sums(column)
                advance()
        alone, (first, second) = together.diagonal().T, np.triu_indices(size, 1)
        offered = self._offered(together[first, second, 0], np.minimum(alone[first, 0], alone[second, 0]))
        first, second = first[offered], second[offered]
        bodies = [*((single,) for single in range(size)), *zip(first.tolist(), second.tolist(), strict=True)]
        return bodies, np.concatenate([alone, together[first, second]])[:, 1:]

    def extensions(self, parents: Sequence[Body], values: np.ndarray) -> tuple[list[Body], np.ndarray]:
        """As `sums`, for the distinct conjunctions made of one of `parents` and one more condition."""
        values = np.column_stack([self._people, values])
        found: dict[Body, np.ndarray] = {}
        for parent in parents:
            rows = self.members([parent])[:, 0]
            sums = self._indicators.sums(values, rows)
            parts = self.members([parent[:at] + parent[at + 1 :] for at in range(len(parent))])
            wider = [self._indicators.sums(self._people * part) for part in parts.T]
            for added in np.flatnonzero(self._offered(sums[:, 0], np.min(wider, 0).clip(max=values[rows, 0].sum()))):
                found[tuple(sorted((*parent, int(added))))] = sums[added, 1:]
        return list(found), np.array(list(found.values())).reshape(-1, values.shape[1] - 1)

    def members(self, bodies: Sequence[Body], frame: pd.DataFrame | None = None) -> np.ndarray:
        """(rows, bodies): who meets each conjunction, among these rows or in another cleaned `frame`."""
        codes = self._codes if frame is None else self._items.codes(frame)
        return match([[self.conditions[number] for number in body] for body in bodies], codes)

    def text(self, body: Body) -> str:
        """A conjunction in words: "age > 37 and occupation = Sales"."""
        return " and ".join(self.conditions[number].text for number in body)

    def parts(self, body: Body) -> list[tuple[str, str, bool]]:
        """`Items.parts` of each condition of a conjunction."""
        return [self._items.parts(self.conditions[number]) for number in body]

    def _offered(self, people: np.ndarray, in_parts: np.ndarray) -> np.ndarray:
        return (people >= self._least) & (people < in_parts * (1 - 1e-10))
