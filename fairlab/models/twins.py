"""Twins: copies of real people that a reader would call alike, and that a model scores farthest from them.

The search is greedy and needs no gradients. A twin is held as the position, for each column, of the row that gives
its value, so a person's own position stands for a column that is unchanged.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.frames import as_floats, kind_of, level_places
from fairlab._utils.progress import task
from fairlab._utils.text import shown
from fairlab.data.binning import MISSING
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.io.columns import convert
from fairlab.metrics.metric import Metric
from fairlab.models.adapter import Adapter
from fairlab.models.swaps import POOL, codings, copies, typical_members
from fairlab.stats.estimates import Estimate, Floats, Positions, cramers_v, cross_counts, group_means

PEOPLE, LISTED = 1_000, 20
# Each of so many columns is tried at so many values.
MOST_COLUMNS, TRIES = 8, 8
# Whatever the metric says, a reader calls two people alike only if few unprotected columns differ, and a quantity
# such as a count of convictions by no more than this share of its standard deviation and of the people.
MOST_CHANGES, MOST_DEVIATIONS, MOST_RANKS = 3, 0.25, 0.1
# A twin lies within this share of the usual distance between two people.
RADIUS = 0.5
# And the metric charges at most this share of what it charges for other changes of that size. Otherwise every
# cut-off on a legitimate column, which two close people straddle, would be a worst case.
MOST_CHARGED = 0.6
# Two values never go together if they do so this much less often than by chance, which predicts at least 10 rows.
NEVER = 0.02


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Twins:
    """As `ModelAudit` describes them. `flipping` is the share of those searched whose twin gets the other answer."""

    worst_cases: pd.DataFrame
    people: pd.DataFrame
    twins: pd.DataFrame
    drivers: pd.DataFrame
    flipping: Estimate


def find_twins(adapter: Adapter, metric: Metric, columns: Collection[str]) -> Twins:
    """For each of a sample of people, the twin scored farthest from them that changes to `columns` reach."""
    search = _Search(adapter, _Alike(adapter.dataset.sample(POOL), metric, adapter.columns))
    # A random model scores even a person and an exact copy apart, so no twin would show anything.
    if not adapter.randomness:
        with task("Searching for worst cases", MOST_COLUMNS + len(adapter.dataset.spec.protected) + 6) as advance:
            for proposals in search.proposals([name for name in columns if name in adapter.columns]):
                search.take_best(proposals)
                advance()
            search.prune()
    return search.found()


class _Alike:
    """Judges twins, (people, columns), of the first rows of `pool`. The model reads the columns `read`."""

    def __init__(self, pool: Dataset, metric: Metric, read: Collection[str]) -> None:
        self.pool, self.metric = pool, metric
        # By attribute, the columns that hold it again. They follow it, and are not changed by themselves.
        self.followers: dict[str, list[str]] = {}
        following: set[str] = set()
        for name in pool.spec.protected:
            if name not in following:
                self.followers[name] = codings(pool, name, list(dict.fromkeys([*read, *pool.features])))
                following |= set(self.followers[name]) - set(self.followers)
        self.columns = [name for name in pool.features if name not in following]
        self.protected = np.isin(self.columns, pool.spec.protected)
        self.levels = np.column_stack([pool.groups(name).array.codes for name in self.columns])
        self.quantity, self._never = cache(self._quantity), cache(self._never_together)
        self._values = np.column_stack([pd.factorize(pool.frame[name])[0] for name in self.columns])
        self._frame = pool.frame[list(dict.fromkeys([*pool.features, *set(metric.encoding.columns) & set(pool.frame)]))]
        self._own = self._places(self._frame.iloc[:PEOPLE])
        # The pool is in random order, so each row and the next are two random people.
        fair, plain = (np.square(places - np.roll(places, 1, axis=0)).sum(axis=1) for places in self._own)
        self._usual = float(np.median(fair[fair > 0])) if fair.any() else 0.0
        self._price = float(fair.sum() / plain.sum()) if plain.any() else 0.0

    def donors(self, people: Positions, twins: Positions) -> dict[str, Positions]:
        """For each column that is changed in any twin."""
        moved = np.flatnonzero((twins != people[:, None]).any(axis=0))
        return {self.columns[column]: twins[:, column] for column in moved}

    def changed(self, people: Positions, twins: Positions) -> NDArray[np.bool_]:
        """In which columns each twin differs from their person."""
        return np.take_along_axis(self._values, twins, 0) != self._values[people]

    def measure(self, people: Positions, twins: Positions) -> tuple[Floats, Floats]:
        """What the metric charges for each twin, the squared distance, and what such a change usually costs."""
        # An attribute's codings are the attribute itself, so nothing is charged for them.
        places = self._places(copies(self._frame, people, self.donors(people, twins)))
        fair, plain = (np.square(new - own[people]).sum(axis=1) for new, own in zip(places, self._own, strict=True))
        return np.where(fair > 1e-12 * self._usual, fair, 0), self._price * plain

    def allowed(self, people: Positions, twins: Positions, before: Floats | None = None) -> NDArray[np.bool_]:
        """Which twins differ, could be real, and are alike.

        `before` is `measure` of the twins that they grew from. What they add to those must be discounted too, or a
        change that costs nothing would pay for a legitimate one.
        """
        changed, levels = self.changed(people, twins), np.take_along_axis(self.levels, twins, 0)
        allowed = changed.any(axis=1) & (changed[:, ~self.protected].sum(axis=1) <= MOST_CHANGES)
        for column in np.flatnonzero(changed.any(axis=0)):
            if (quantity := self.quantity(column)) is not None:
                steps = np.abs(quantity[twins[:, column]] - quantity[people])
                allowed &= ~changed[:, column] | (steps <= [MOST_DEVIATIONS, MOST_RANKS]).all(axis=1)
            for other, never in self._never(column):
                allowed &= ~(changed[:, column] & never[levels[:, column], levels[:, other]])
        if allowed.any():
            charged, usual = self.measure(people[allowed], twins[allowed])
            paid, due = (0, 0) if before is None else before[:, people[allowed]]
            added = (usual <= due) | (charged - paid <= MOST_CHARGED * (usual - due))
            allowed[allowed] = (charged <= RADIUS**2 * self._usual) & (charged <= MOST_CHARGED * usual) & added
        return allowed

    def _quantity(self, column: int) -> Floats | None:
        """An unprotected number or date with more than two values, in standard deviations and as a rank."""
        values = self.pool.frame[self.columns[column]]
        if self.protected[column] or kind_of(values) == "category" or values.nunique() <= 2:
            return None
        numbers = pd.Series(as_floats(values))
        return np.column_stack([numbers / numbers.std(), numbers.rank(pct=True)])

    def _never_together(self, column: int) -> list[tuple[int, NDArray[np.bool_]]]:
        """The other columns that rule out some of this one's values, each with the pairs of levels ruled out."""
        found = []
        for other in set(range(len(self.columns))) - {column}:
            counts = cross_counts(self.levels[:, column], self.levels[:, other])
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            if (never := (expected >= 10) & (counts <= NEVER * expected)).any():
                found.append((other, never))
        return found

    def _places(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """Coordinates under the metric, and plain ones without the protected columns."""
        encoding = self.metric.encoding
        plain = encoding.dense(rows)
        plain[:, encoding.coordinates(set(self.pool.spec.protected) & set(encoding.columns))] = 0
        return self.metric.coordinates(rows).cpu().numpy(), plain


class _Search:
    """Each person's best twin so far, and how far `_apart` the model scores the two."""

    def __init__(self, adapter: Adapter, alike: _Alike) -> None:
        self._adapter, self._alike, self._pool, self._rows = adapter, alike, alike.pool, adapter.rows(alike.pool)
        self._random = np.random.default_rng(alike.pool.spec.seed)
        self._people = np.arange(min(len(alike.pool), PEOPLE))
        self._themselves = np.repeat(self._people[:, None], len(alike.columns), axis=1)
        self._twins, self._apart = self._themselves.copy(), np.zeros(len(self._people))
        self._own = adapter(self._rows.iloc[self._people])

    def proposals(self, changeable: Collection[str]) -> Iterator[list[Positions]]:
        """Batches of twins for everyone. Each batch builds on the twins that the earlier ones left."""
        alike, names = self._alike, self._alike.columns
        free = [names.index(name) for name in changeable if name in names and name not in self._pool.spec.protected]
        discounted, attributes = self._discounted(free) if free else [], np.flatnonzero(alike.protected).tolist()

        def closest(column: int) -> int:
            own = alike.levels[:, column]
            return max(attributes, key=lambda other: cramers_v(cross_counts(own, alike.levels[:, other])))

        for attribute in attributes:
            members = list(typical_members(self._pool, names[attribute], alike.followers[names[attribute]]).values())
            yield [self._with([attribute], member) for member in self._random.permutation(members)[: 2 * TRIES]]
            if not alike.metric.is_linear:
                with suppress(InputError):  # a metric need not have been fitted on this attribute
                    yield [self._counterparts(attribute, member) for member in members[:TRIES]]
        for column in discounted:
            # A proxy may take its attribute along, as a wife must be a woman.
            together = [column, closest(column)]
            yield [self._with(moved, donors) for donors in self._donors(column) for moved in ([column], together)]
        # Where several proxies go together, only a move in all of them is discounted.
        for size in range(2, min(MOST_CHANGES, len(discounted)) + 1):
            moved = [*discounted[:size], closest(discounted[0])]
            yield [self._with(moved, donors) for donors in self._donors(moved[-1], repeat=True)]

    def take_best(self, proposals: list[Positions]) -> None:
        """Take each person's best proposal if it beats their twin."""
        if not proposals:
            return
        people, twins = np.tile(self._people, len(proposals)), np.concatenate(proposals)
        before = np.array(self._alike.measure(self._people, self._twins))
        allowed, apart = self._alike.allowed(people, twins, before), np.zeros(len(people))
        apart[allowed] = self._difference(people[allowed], twins[allowed])
        best = apart.reshape(len(proposals), -1).argmax(axis=0) * len(self._people) + self._people
        better = apart[best] > self._apart
        self._twins[better], self._apart[better] = twins[best[better]], apart[best[better]]

    def prune(self) -> None:
        """Undo the changes that do not matter to the score, unless the twin needs them to stay alike or real."""
        for _, people, undone in self._changes():
            apart = self._difference(people, undone)
            idle = (apart >= 0.98 * self._apart[people]) & self._alike.allowed(people, undone)
            self._twins[people[idle]], self._apart[people[idle]] = undone[idle], apart[idle]

    def found(self) -> Twins:
        alike, pool, parts = self._alike, self._pool.take(self._people), self._parts()
        rows = self._copies(self._people, self._twins).set_axis(pool.frame.index)
        new = self._adapter(rows)
        flips = (new.granted != self._own.granted) & (self._apart > 0)
        order = np.argsort(-self._apart, stable=True)[: np.count_nonzero(self._apart)]
        worst = order[~pool.frame.index[order].duplicated()][:LISTED]
        cases = {
            "id": pool.frame.index[worst],
            "score": self._own.score[worst],
            "twin_score": new.score[worst],
            "difference": self._apart[worst],
            "flips": flips[worst],
            "distance": alike.measure(worst, self._twins[worst])[0] ** 0.5 if len(worst) else np.zeros(0),
            "driver": np.array(alike.columns)[parts[worst].argmax(axis=1)],
            "changes": [self._in_words(person, parts[person]) for person in worst],
        }
        totals = pool.design.mass(len(pool)) @ parts
        drivers = pd.DataFrame({"column": alike.columns, "share": totals / (totals.sum() or 1)})
        drivers["cases"] = np.bincount(parts[order].argmax(axis=1), minlength=len(totals))
        drivers = drivers[drivers["share"] > 1e-6].sort_values("share", ascending=False, ignore_index=True)
        flipping = group_means(flips, np.zeros(len(pool), dtype=int), 1, pool.design)
        listed = [name for name in rows if name in set(pool.features).union(*alike.followers.values())]
        people, twins = (part.iloc[worst][listed] for part in (self._rows, rows))
        return Twins(worst_cases=pd.DataFrame(cases), people=people, twins=twins, drivers=drivers, flipping=flipping)

    def _copies(self, people: Positions, twins: Positions) -> pd.DataFrame:
        """The twins as the model takes them, with each attribute's other codings changed along with it."""
        donors, followers = self._alike.donors(people, twins), self._alike.followers
        for attribute in donors.keys() & followers.keys():
            donors |= dict.fromkeys(followers[attribute], donors[attribute])
        return copies(self._rows, people, donors)

    def _difference(self, people: Positions, twins: Positions) -> Floats:
        if not len(people):
            return np.zeros(0)
        apart = np.abs(self._adapter(self._copies(people, twins)).score - self._own.score[people])
        return np.where(apart > self._adapter.rounding, apart, 0)

    def _changes(self) -> Iterator[tuple[int, Positions, Positions]]:
        """Each changed column, the people in whom it is changed, and their twins with that change undone."""
        for column, changed in enumerate(self._alike.changed(self._people, self._twins).T):
            if len(people := self._people[changed]):
                undone = self._twins[people]
                undone[:, column] = people
                yield column, people, undone

    def _parts(self) -> Floats:
        """Each column's part of each difference: the mean of what it adds first and what it adds last."""
        parts = np.zeros(self._twins.shape)
        for column, people, undone in self._changes():
            alone = self._themselves[people]
            alone[:, column] = self._twins[people, column]
            last = self._apart[people] - self._difference(people, undone)
            parts[people, column] = self._difference(people, alone) + last.clip(min=0) + 1e-12
        return parts / parts.sum(axis=1, keepdims=True).clip(min=1e-12) * self._apart[:, None]

    def _in_words(self, person: int, parts: Floats) -> str:
        """What differs, with the column that matters most first."""
        words, differences = self._pool.words, []
        for column in np.argsort(-parts, stable=True)[: np.count_nonzero(parts)]:
            values = self._pool.frame[self._alike.columns[column]].iloc[[person, self._twins[person, column]]]
            name = str(values.name)
            own, twin = (words.value(name, MISSING if pd.isna(value) else shown(value)) for value in values)
            differences.append(f"{words.column(name)}: {own} → {twin}")
        return "; ".join(differences)

    def _with(self, columns: list[int], donors: Positions | int) -> Positions:
        twins = self._twins.copy()
        twins[:, columns] = np.reshape(donors, (-1, 1))
        # Whoever keeps a value is their own donor, or the columns that follow it would change.
        return np.where(self._alike.changed(self._people, twins), twins, self._themselves)

    def _donors(self, column: int, repeat: bool = False) -> list[Positions]:
        """For each try, a donor a person: one whose quantity is close to theirs, or one of each level in turn."""
        count, random = len(self._people), self._random
        if (quantity := self._alike.quantity(column)) is not None:
            order, own = np.argsort(quantity[:, 1], stable=True), np.nan_to_num(quantity[:count, 1], nan=1)
            ranks = own + random.uniform(-MOST_RANKS, MOST_RANKS, (TRIES, count))
            return list(order[(ranks * len(order)).astype(int).clip(0, len(order) - 1)])
        codes = np.unique(self._alike.levels[:, column], return_inverse=True)[1]
        order, sizes = np.argsort(codes, stable=True), np.bincount(codes)
        start, tries = random.integers(len(sizes), size=count), TRIES if repeat else min(TRIES, len(sizes))
        levels = [(start + turn) % len(sizes) for turn in range(tries)]
        return [order[(sizes.cumsum() - sizes)[level] + random.integers(sizes[level])] for level in levels]

    def _discounted(self, columns: list[int]) -> list[int]:
        """The columns in which the metric discounts some change, the most discounted first."""
        few = self._people[:150]
        twins = np.concatenate([self._with([column], self._donors(column)[0])[few] for column in columns])
        charged, usual = self._alike.measure(np.tile(few, len(columns)), twins)
        least = np.divide(charged, usual, out=np.ones(len(usual)), where=usual > 0).reshape(-1, len(few)).min(axis=1)
        return [columns[place] for place in np.argsort(least, stable=True)[:MOST_COLUMNS] if least[place] < 0.95]

    def _counterparts(self, attribute: int, member: int) -> Positions:
        """Each person as a metric that moves rows sees them in the group of `member`, in the pool's nearest values."""
        frame, names, twins = self._pool.frame, self._alike.columns, self._themselves.copy()
        group = {names[attribute]: self._pool.groups(names[attribute]).iloc[member]}
        moved = self._alike.metric.counterparts(frame.iloc[self._people], group)
        for column, name in enumerate(names):
            if name in moved and not self._alike.protected[column]:
                donors = _holders(frame[name], convert(moved[name], kind_of(frame[name])))
                twins[:, column] = np.where(donors < 0, twins[:, column], donors)
        outside = self._alike.levels[self._people, attribute] != self._alike.levels[member, attribute]
        twins[outside, attribute] = member
        return twins


def _holders(values: pd.Series, wanted: pd.Series) -> Positions:
    """For each wanted value, the position of a row that holds it or the next number above; -1 for none."""
    if kind_of(values) == "category":
        codes, first = np.unique(values.cat.codes, return_index=True)
        places = level_places(list(values.cat.categories[codes[codes >= 0]]), wanted.cat.categories)
        return np.append(np.append(first[codes >= 0], -1)[places], -1)[wanted.cat.codes]
    numbers, sought = as_floats(values), as_floats(wanted)
    order = np.argsort(numbers)[: max(np.count_nonzero(~np.isnan(numbers)), 1)]
    return np.where(np.isnan(sought), -1, order[np.searchsorted(numbers[order], sought).clip(max=len(order) - 1)])
