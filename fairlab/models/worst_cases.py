"""A search, without gradients, for twins: alike copies of real people whom a model scores differently."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_floats, kind_of, label, level_places
from fairlab._utils.progress import task
from fairlab.data.binning import MISSING
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.io.convert import convert
from fairlab.metrics.metric import Metric
from fairlab.models.adapter import Adapter
from fairlab.models.alike import Alike
from fairlab.models.copies import typical_members
from fairlab.stats.association import cramers_v, cross_counts
from fairlab.stats.design import Floats, Positions
from fairlab.stats.estimates import Estimate, group_means

POOL, PEOPLE, LISTED = 20_000, 1_000, 20
# Each of so many columns is tried at so many values.
MOST_COLUMNS, TRIES = 8, 8
CASES = ["id", "score", "twin_score", "difference", "flips", "distance", "driver", "changes"]


@dataclass(frozen=True, eq=False)
class Found:
    """The worst `cases`, with their `people` and `twins` row by row, and the columns that drive all that were found.

    `flipping` is the share of the people searched whose twin gets the other answer; `usual` is the median distance
    between two people.
    """

    cases: pd.DataFrame
    people: pd.DataFrame
    twins: pd.DataFrame
    drivers: pd.DataFrame
    flipping: Estimate
    usual: float


def find_worst_cases(scorer: Adapter, dataset: Dataset, metric: Metric, columns: Collection[str]) -> Found:
    """For each of a sample of people, the twin scored farthest from them that changes to `columns` reach."""
    pool = dataset.sample(POOL)
    search = _Search(scorer, Alike(pool, min(len(pool), PEOPLE), metric))
    with task("Searching for worst cases", MOST_COLUMNS + len(pool.spec.protected) + 6) as advance:
        for proposals in _Moves(search, columns):
            search.offer(proposals)
            advance()
        search.prune()
    return search.found()


class _Search:
    """Each person's best twin so far, as donors (people, features)."""

    def __init__(self, scorer: Adapter, alike: Alike) -> None:
        self.alike, self._scorer, self._rows = alike, scorer, scorer.rows(alike.pool)
        self.people = np.arange(min(len(alike.pool), PEOPLE))
        self.themselves = np.repeat(self.people[:, None], len(alike.columns), axis=1)
        self.twins, self._apart = self.themselves.copy(), np.zeros(len(self.people))
        self._own = scorer(self._rows.iloc[self.people])

    def _difference(self, people: Positions, twins: Positions) -> Floats:
        if not len(people):
            return np.zeros(0)
        apart = np.abs(self._scorer(self.alike.rows(self._rows, people, twins)).score - self._own.score[people])
        # The same row in another batch may be scored a rounding error apart.
        return np.where(apart > 1e-5 * np.abs(self._own.score).max(), apart, 0)

    def offer(self, proposals: list[Positions]) -> None:
        """Take each person's best proposal if it beats their twin."""
        if not proposals:
            return
        people, twins = np.tile(self.people, len(proposals)), np.concatenate(proposals)
        before = np.array(self.alike.measure(self.people, self.twins))
        allowed, apart = self.alike.allowed(people, twins, before), np.zeros(len(people))
        apart[allowed] = self._difference(people[allowed], twins[allowed])
        best = apart.reshape(len(proposals), -1).argmax(axis=0) * len(self.people) + self.people
        better = apart[best] > self._apart
        self.twins[better], self._apart[better] = twins[best[better]], apart[best[better]]

    def _changes(self) -> Iterator[tuple[int, Positions, Positions]]:
        """Each changed column, the people in whom it is changed, and their twins with that change undone."""
        for column, changed in enumerate(self.alike.changed(self.people, self.twins).T):
            if len(people := self.people[changed]):
                undone = self.twins[people]
                undone[:, column] = people
                yield column, people, undone

    def prune(self) -> None:
        """Undo the changes that do not matter to the score, unless the twin needs them to stay alike or real."""
        for _, people, undone in self._changes():
            apart = self._difference(people, undone)
            idle = (apart >= 0.98 * self._apart[people]) & self.alike.allowed(people, undone)
            self.twins[people[idle]], self._apart[people[idle]] = undone[idle], apart[idle]

    def _parts(self) -> Floats:
        """Each column's part of each difference: the mean of what it adds first and what it adds last."""
        parts = np.zeros(self.twins.shape)
        for column, people, undone in self._changes():
            alone = self.themselves[people]
            alone[:, column] = self.twins[people, column]
            last = self._apart[people] - self._difference(people, undone)
            parts[people, column] = self._difference(people, alone) + last.clip(min=0) + 1e-12
        return parts / parts.sum(axis=1, keepdims=True).clip(min=1e-12) * self._apart[:, None]

    def found(self) -> Found:
        alike, pool, parts = self.alike, self.alike.pool.take(self.people), self._parts()
        rows = alike.rows(self._rows, self.people, self.twins).set_axis(pool.frame.index)
        new = self._scorer(rows)
        flips = (new.granted != self._own.granted) & (self._apart > 0)
        order = np.argsort(-self._apart, stable=True)[: np.count_nonzero(self._apart)]
        worst = order[~pool.frame.index[order].duplicated()][:LISTED]
        cases = {
            "id": pool.frame.index[worst],
            "score": self._own.score[worst],
            "twin_score": new.score[worst],
            "difference": self._apart[worst],
            "flips": flips[worst],
            "distance": alike.measure(worst, self.twins[worst])[0] ** 0.5 if len(worst) else np.zeros(0),
            "driver": np.array(alike.columns)[parts[worst].argmax(axis=1)],
            "changes": [self._in_words(person, parts[person]) for person in worst],
        }
        totals = pool.design.mass(len(pool)) @ parts
        drivers = pd.DataFrame({"column": alike.columns, "share": totals / (totals.sum() or 1)})
        drivers["cases"] = np.bincount(parts[order].argmax(axis=1), minlength=len(totals))
        drivers = drivers[drivers["share"] > 1e-6].sort_values("share", ascending=False, ignore_index=True)
        flipping = group_means(flips, np.zeros(len(pool), dtype=int), 1, pool.design)
        people, twins = (part.iloc[worst][alike.columns] for part in (self._rows, rows))
        return Found(pd.DataFrame(cases, columns=CASES), people, twins, drivers, flipping, alike.usual)

    def _in_words(self, person: int, parts: Floats) -> str:
        """What differs, with the column that matters most first."""
        words = []
        for column in np.argsort(-parts, stable=True)[: np.count_nonzero(parts)]:
            values = self.alike.pool.frame[self.alike.columns[column]].iloc[[person, self.twins[person, column]]]
            words.append("{}: {} → {}".format(values.name, *(MISSING if pd.isna(v) else label(v) for v in values)))
        return "; ".join(words)


class _Moves:
    """Batches of proposals. Each batch builds on the twins that the earlier ones left."""

    def __init__(self, search: _Search, columns: Collection[str]) -> None:
        self._search, self._alike, self._pool = search, search.alike, search.alike.pool
        self._random = np.random.default_rng(self._pool.spec.seed)
        names, protected = self._alike.columns, self._pool.spec.protected
        self._protected = [names.index(name) for name in protected]
        self._discounted = self._cheapest([names.index(name) for name in columns if name not in protected])

    def __iter__(self) -> Iterator[list[Positions]]:
        for attribute in self._protected:
            members = list(typical_members(self._pool, self._alike.columns[attribute]).values())
            yield [self._with([attribute], member) for member in self._random.permutation(members)[: 2 * TRIES]]
            if not self._alike.metric.is_linear:
                with suppress(InputError):  # a metric need not have been fitted on this attribute
                    yield [self._counterparts(attribute, member) for member in members[:TRIES]]
        for column in self._discounted:
            # A proxy may take its attribute along, as a wife must be a woman.
            together = [column, self._closest_attribute(column)]
            yield [self._with(moved, donors) for donors in self._donors(column) for moved in ([column], together)]
        # Where several proxies go together, only a move in all of them is discounted.
        for size in sorted({min(size, len(self._discounted)) for size in (2, 3, MOST_COLUMNS)} - {0, 1}):
            moved = [*self._discounted[:size], self._closest_attribute(self._discounted[0])]
            yield [self._with(moved, donors) for donors in self._donors(moved[-1], repeat=True)]

    def _with(self, columns: list[int], donors: Positions | int) -> Positions:
        twins = self._search.twins.copy()
        twins[:, columns] = np.reshape(donors, (-1, 1))
        return twins

    def _donors(self, column: int, repeat: bool = False) -> list[Positions]:
        """For each try, a donor a person. They go through the column's levels in turn, so rare ones are tried too."""
        codes = np.unique(self._alike.levels[:, column], return_inverse=True)[1]
        order, sizes, people = np.argsort(codes, stable=True), np.bincount(codes), self._search.people
        repeat = repeat or kind_of(self._pool.frame[self._alike.columns[column]]) != "category"
        start, tries = self._random.integers(len(sizes), size=len(people)), TRIES if repeat else min(TRIES, len(sizes))
        levels = [(start + turn) % len(sizes) for turn in range(tries)]
        return [order[(sizes.cumsum() - sizes)[level] + self._random.integers(sizes[level])] for level in levels]

    def _cheapest(self, columns: list[int]) -> list[int]:
        """The columns in which the metric discounts some change, the most discounted first."""
        if not columns:
            return []
        few = self._search.people[:150]
        people = np.tile(few, len(columns))
        twins = np.concatenate([self._with([column], self._donors(column)[0])[few] for column in columns])
        charged, usual = self._alike.measure(people, twins)
        least = (
            np.divide(charged, usual, out=np.ones(len(usual)), where=usual > 0).reshape(len(columns), -1).min(axis=1)
        )
        return [columns[place] for place in np.argsort(least, stable=True)[:MOST_COLUMNS] if least[place] < 0.95]

    def _closest_attribute(self, column: int) -> int:
        levels = self._alike.levels
        return max(self._protected, key=lambda other: cramers_v(cross_counts(levels[:, column], levels[:, other])))

    def _counterparts(self, attribute: int, member: int) -> Positions:
        """Each person as a metric that moves rows sees them in the group of `member`, in the pool's nearest values."""
        frame, names, twins = self._pool.frame, self._alike.columns, self._search.themselves.copy()
        group = {names[attribute]: self._pool.groups(names[attribute]).iloc[member]}
        moved = self._alike.metric.counterparts(frame.iloc[self._search.people], group)
        for column, name in enumerate(names):
            if name in moved and column not in self._protected:
                donors = _holders(frame[name], convert(moved[name], kind_of(frame[name])))
                twins[:, column] = np.where(donors < 0, twins[:, column], donors)
        outside = self._alike.levels[self._search.people, attribute] != self._alike.levels[member, attribute]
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
