"""Changed copies of real people, and what a model makes of them.

A *swap* gives everyone another group's value. A *twin* is a copy that a reader would call alike, found by a search
without gradients. Every new value is another row's, its *donor's*, so it is valid and rightly typed.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.arguments import by_column, several
from fairlab._utils.frames import as_category, as_floats, kind_of, level_places, require_column
from fairlab._utils.progress import task
from fairlab._utils.text import label, listing, shown
from fairlab.data.binning import MISSING
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.distances.search import nearest
from fairlab.errors import InputError
from fairlab.io.columns import convert
from fairlab.metrics.metric import Metric
from fairlab.models.adapter import Adapter
from fairlab.stats.estimates import Estimate, Floats, Positions, cramers_v, cross_counts, group_means

Donors = dict[str, Positions]
# The rows in which the ties between columns are looked for, and from which twins take their values.
POOL = 20_000


# Copies


def copies(frame: pd.DataFrame, people: Positions, donors: Mapping[str, Positions]) -> pd.DataFrame:
    """The rows at `people`, with each column of `donors` taken from the rows at its positions."""
    changed = {name: frame[name].array.take(rows) for name, rows in donors.items() if name in frame}
    return frame.iloc[people].assign(**changed)


def codings(dataset: Dataset, attribute: str, columns: Collection[str]) -> list[str]:
    """Those of `columns` that hold the attribute again, and so must change with it.

    They are the columns that its value settles, such as its dummies or an age band, the second codings that the
    dataset found, and, if it is a dummy itself, the other dummies of its set.
    """
    frame = (dataset if len(dataset) <= POOL else dataset.sample(POOL)).frame
    others = [name for name in columns if name != attribute and kind_of(frame[name]) != "vector"]
    codes = {name: pd.factorize(frame[name], use_na_sentinel=False)[0] for name in [attribute, *others]}
    own = codes[attribute]
    first = np.unique(own, return_index=True)[1]
    # A value that hardly repeats settles every other column, as an id does.
    settled = [name for name in others if codes[name].any() and (codes[name] == codes[name][first][own]).all()]
    found = {*(settled if 5 * len(first) <= len(own) else ()), *_dummy_set(frame, attribute, others)}
    found |= {name for name, why in dataset.left_out.items() if why.kind == "repeat" and why.attributes == (attribute,)}
    return [name for name in others if name in found]


def _dummy_set(frame: pd.DataFrame, attribute: str, others: list[str]) -> list[str]:
    """The dummies that exclude this one and one another, and either share its prefix or cover everyone with it."""
    ones = {name: marked for name in [attribute, *others] if (marked := _ones(frame[name])) is not None}
    if attribute not in ones:
        return []
    for separator in re.finditer(r"[_ .=:\[]", attribute):
        family = [name for name in ones if name.startswith(attribute[: separator.end()])]
        if len(family) > 1 and np.sum([ones[name] for name in family], axis=0).max() == 1:
            return [*family, attribute[: separator.start()]]
    covered, family = ones.pop(attribute), []
    for name in sorted(ones, key=lambda name: -ones[name].sum()):
        if not (covered & ones[name]).any():
            covered, family = covered | ones[name], [*family, name]
    return family if covered.all() else []


def _ones(values: pd.Series) -> NDArray[np.bool_] | None:
    """Where a dummy is 1. None for any other column."""
    codes, found = pd.factorize(values, use_na_sentinel=False)
    places = level_places(["0", "1"], map(label, found)) if len(found) == 2 else np.array([-1])
    return None if (places < 0).any() else places[codes] == 1


def typical_members(dataset: Dataset, column: str, followers: Sequence[str] = ()) -> dict[int, int]:
    """By the code of each known group of a column, the position of a typical member.

    In a range of numbers that is the middle one, and otherwise one whose `followers` have their commonest values.
    """
    codes, values, unknown = dataset.groups(column).array.codes, dataset.frame[column], dataset.unknown(column)
    order = np.arange(len(codes)) if kind_of(values) == "category" else np.argsort(as_floats(values), stable=True)
    members = {}
    for code in np.unique(codes[~unknown[codes]]):
        rows = order[codes[order] == code]
        if followers and dataset.edges(column) is None:
            kinds = pd.util.hash_pandas_object(dataset.frame[list(followers)].iloc[rows], index=False)
            rows = rows[kinds == kinds.mode()[0]]
        members[int(code)] = int(rows[len(rows) // 2])
    return members


# Swaps

Swap = Sequence[str] | Mapping[str, Mapping[Any, Any]]
# The most copies that the model is asked about for one swap. Beyond that, people are sampled.
MOST_COPIES = 300_000
# A model that answers at random is asked twice this often about each row.
REPEATS = 8
# Columns that follow a swap take the values usual among the nearest people in a sample of the other group, if those
# are MORE_USUAL times as common there as the person's own.
GROUP_SAMPLE, NEIGHBOURS, MORE_USUAL = 5_000, 25, 3


class Flip(NamedTuple):
    """A line of `ModelAudit.flips`."""

    attribute: str
    share: float
    low: float
    high: float
    rows: int
    changed: int
    size: float
    group: str
    reference: str
    gap: float
    gap_low: float
    gap_high: float
    columns: tuple[str, ...]
    codings: tuple[str, ...]


def named_swaps(swap: Swap | Sequence[Swap] | None) -> list[Swap]:
    """One set of columns or several, as a list of sets."""
    given: Any = [swap] if isinstance(swap, Mapping) else several(swap)
    return given if all(isinstance(part, list | tuple | Mapping) for part in given) else [given]


def count_flips(adapter: Adapter, swaps: Sequence[Swap] = ()) -> pd.DataFrame:
    """A `Flip` for each protected attribute and each swap. A person counts if any other group's value flips them."""
    dataset, lines = adapter.dataset, []
    asked: list[Swap] = [*([name] for name in dataset.spec.protected), *swaps]
    with task("Swapping columns", len(asked)) as advance:
        for swap in asked:
            names = [require_column(dataset.frame, name) for name in swap]
            if not names or {dataset.spec.outcome, dataset.spec.truth} & set(names):
                raise InputError(f"A swap names one or more columns other than the outcome, not {swap!r}.")
            versions = len(dataset.groups(names[0]).cat.categories) * (REPEATS if adapter.randomness else 1)
            most = max(MOST_COPIES // versions, 1_000)
            part = dataset.sample(most) if len(dataset) > most else dataset
            if isinstance(swap, Mapping):
                followers, changes = [], {"": _mapped(part, swap)}
            else:
                followers = [name for name in codings(dataset, names[0], adapter.columns) if name not in names]
                changes = dict(_to_other_groups(part, names, followers))
            lines.append(
                _flip(adapter, part, changes)._replace(
                    attribute=" and ".join(names), columns=tuple(names), codings=tuple(followers)
                )
            )
            advance()
    return pd.DataFrame(lines, columns=Flip._fields)


def _flip(adapter: Adapter, part: Dataset, changes: Mapping[str, tuple[Positions, Donors]]) -> Flip:
    """What the changes do to the answers, or for an amount to the predictions.

    A random model is read twice. One reading picks each person's largest change and its direction, and the other
    measures it, so what the model would have done anyway averages to nothing.
    """
    rows, random, amount = adapter.rows(part)[adapter.columns], bool(adapter.randomness), adapter.target.amount

    def readings(asked: pd.DataFrame) -> Floats:
        answers = (adapter(asked) for _ in range(2 * REPEATS if random else 1))
        values = np.array([one.score if amount else one.granted for one in answers], dtype=float)
        return values.reshape(2, REPEATS, -1).mean(axis=1) if random else values

    def mean(values: np.ndarray) -> Estimate:
        tried = any(len(people) for people, _ in changes.values())
        return group_means(values, np.zeros(len(part), dtype=int), 1, part.design).where(tried)

    own = readings(rows)
    moves = np.zeros((max(len(changes), 1), *own.shape))  # changes, readings, people
    for move, (people, donors) in zip(moves, changes.values(), strict=False):
        if len(people) and donors.keys() & set(rows):
            move[:, people] = readings(copies(rows, people, donors)) - own[:, people]
    moves[np.abs(moves) <= (adapter.rounding if amount else 0)] = 0
    picked = moves[np.abs(moves[:, 0]).argmax(axis=0), :, np.arange(len(part))]
    sizes, mass = np.sign(picked[:, 0]) * picked[:, -1], part.design.mass(len(part))
    share = mean(sizes if random else sizes > 0).where(not (random and amount))
    value, low, high = np.clip([share.value[0], share.low[0], share.high[0]], 0, 1)
    changed = int(np.nan_to_num(value) * part.people if random else part.design.people(len(part)) @ (sizes > 0))

    groups, gains = list(changes) or [""], part.sign * moves[:, -1]
    ranked = np.argsort(part.sign * moves[:, 0] @ mass, stable=True)
    worst, best = ranked[0], ranked[-1]
    gap = mean(gains[best] - gains[worst] if best != worst else -gains[0])
    direction = groups[worst], groups[best], gap.value[0], gap.low[0], gap.high[0]
    return Flip("", value, low, high, part.people, changed, max(mean(sizes).value[0], 0), *direction, (), ())


def _mapped(part: Dataset, swap: Mapping[str, Mapping[Any, Any]]) -> tuple[Positions, Donors]:
    """The one change that gives each old value its new one."""
    everyone, donors = np.arange(len(part)), {}
    for name, values in by_column("swap", swap):
        if not isinstance(values, Mapping):
            raise InputError(f"The swap of {name!r} must map old values to new ones, such as {{'Husband': 'Wife'}}.")
        column = as_category(part.frame[name]).array
        named = [*values, *values.values()]
        places = level_places(list(column.categories), map(label, named))
        if (places < 0).any():
            raise InputError(
                f"No row has {name} = {label(named[places.argmin()])!r}. It holds {listing(column.categories)}."
            )
        donors[name] = everyone.copy()
        for old, new in places.reshape(2, -1).T:
            donors[name][column.codes == old] = np.argmax(column.codes == new)
    return everyone, donors


def _to_other_groups(
    part: Dataset, names: list[str], followers: list[str]
) -> Iterator[tuple[str, tuple[Positions, Donors]]]:
    """For each group of the first column: everyone outside it, and the rows that give them its values."""
    first, *later = names
    groups = part.groups(first).array
    for code, member in typical_members(part, first, followers).items():
        people = np.flatnonzero(groups.codes != code)
        donors = dict.fromkeys([first, *followers], np.full(len(people), member))
        if later and len(people):
            donors |= dict.fromkeys(later, _usual(part, names, people, np.flatnonzero(groups.codes == code)))
        yield groups.categories[code], (people, donors)


def _usual(part: Dataset, names: list[str], people: Positions, group: Positions) -> Positions:
    """For each person, a row whose values in `names` are usual among the members of `group` most like them.

    A husband thus becomes a wife, while a child stays a child.
    """
    pool = np.random.default_rng(part.spec.seed).permutation(group)[:GROUP_SAMPLE]
    encoding = Encoding.fit(part)
    here, there = (encoding.dense(part.frame.iloc[rows]) for rows in (people, pool))
    swapped = encoding.coordinates([name for name in names if name in encoding.columns])
    here[:, swapped] = there[:, swapped] = 0
    near = pool[nearest(here, there, min(NEIGHBOURS, len(pool)))[1]]
    levels = np.column_stack([part.groups(name).array.codes for name in names[1:]])
    kinds = np.unique(levels, axis=0, return_inverse=True)[1].ravel()
    votes = (kinds[near][:, :, None] == kinds[near][:, None, :]).sum(axis=2)
    own = (kinds[near] == kinds[people, None]).sum(axis=1)
    return np.where(votes.max(axis=1) >= MORE_USUAL * own, near[np.arange(len(near)), votes.argmax(axis=1)], people)


# Twins

PEOPLE, LISTED = 1_000, 20
# Each of so many columns is tried at so many values.
MOST_COLUMNS, TRIES = 8, 8
CASES = ["id", "score", "twin_score", "difference", "flips", "distance", "driver", "changes"]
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


class Alike:
    """Judges twins of the first `count` rows of `pool`. A twin is, for each feature, the position of its donor."""

    def __init__(self, pool: Dataset, count: int, metric: Metric, read: Collection[str]) -> None:
        self.pool, self.metric = pool, metric
        # By attribute, the columns that hold it again. They follow it, and are not changed by themselves.
        self.followers: dict[str, list[str]] = {}
        following: set[str] = set()
        for name in pool.spec.protected:
            if name not in following:
                self.followers[name] = codings(pool, name, list(dict.fromkeys([*read, *pool.features])))
                following |= set(self.followers[name]) - set(self.followers)
        self.columns = [name for name in pool.features if name not in following]
        self._free = np.array([name not in pool.spec.protected for name in self.columns])
        self._quantity = cache(self._as_quantity)
        self.levels = np.column_stack([pool.groups(name).array.codes for name in self.columns])
        self._values = np.column_stack([pd.factorize(pool.frame[name])[0] for name in self.columns])
        self._frame = pool.frame[list(dict.fromkeys([*pool.features, *set(metric.encoding.columns) & set(pool.frame)]))]
        self._protected = metric.encoding.coordinates(set(pool.spec.protected) & set(metric.encoding.columns))
        self._never = cache(self._never_together)
        self._own = self._places(self._frame.iloc[:count])
        # The pool is in random order, so each row and the next are two random people.
        fair, plain = (np.square(places - np.roll(places, 1, axis=0)).sum(axis=1) for places in self._own)
        self.usual = float(np.median(fair[fair > 0]) ** 0.5) if fair.any() else 0.0
        self._price = float(fair.sum() / plain.sum()) if plain.any() else 0.0

    def rows(self, frame: pd.DataFrame, people: Positions, twins: Positions) -> pd.DataFrame:
        """The twins as rows of `frame`, which stands in the pool's order."""
        donors = self._donors(people, twins)
        for attribute in donors.keys() & self.followers.keys():
            donors |= dict.fromkeys(self.followers[attribute], donors[attribute])
        return copies(frame, people, donors)

    def _donors(self, people: Positions, twins: Positions) -> Donors:
        moved = np.flatnonzero((twins != people[:, None]).any(axis=0))
        return {self.columns[column]: twins[:, column] for column in moved}

    def changed(self, people: Positions, twins: Positions) -> NDArray[np.bool_]:
        """In which columns each twin differs from their person."""
        return np.take_along_axis(self._values, twins, 0) != self._values[people]

    def measure(self, people: Positions, twins: Positions) -> tuple[Floats, Floats]:
        """What the metric charges for each twin, the squared distance, and what such a change usually costs."""
        # An attribute's codings are the attribute itself, so nothing is charged for them.
        places = self._places(copies(self._frame, people, self._donors(people, twins)))
        fair, plain = (np.square(new - own[people]).sum(axis=1) for new, own in zip(places, self._own, strict=True))
        return np.where(fair > 1e-12 * self.usual**2, fair, 0), self._price * plain

    def allowed(self, people: Positions, twins: Positions, before: Floats | None = None) -> NDArray[np.bool_]:
        """Which twins differ, could be real, and are alike.

        `before` is `measure` of the twins that they grew from. What they add to those must be discounted too, or a
        change that costs nothing would pay for a legitimate one.
        """
        changed, levels = self.changed(people, twins), np.take_along_axis(self.levels, twins, 0)
        allowed = changed.any(axis=1) & (changed[:, self._free].sum(axis=1) <= MOST_CHANGES)
        for column in np.flatnonzero(changed.any(axis=0)):
            if (quantity := self._quantity(column)) is not None:
                steps = np.abs(quantity[twins[:, column]] - quantity[people])
                allowed &= ~changed[:, column] | (steps <= [MOST_DEVIATIONS, MOST_RANKS]).all(axis=1)
            for other, never in self._never(column):
                allowed &= ~(changed[:, column] & never[levels[:, column], levels[:, other]])
        if allowed.any():
            charged, usual = self.measure(people[allowed], twins[allowed])
            paid, due = (0, 0) if before is None else before[:, people[allowed]]
            added = (usual <= due) | (charged - paid <= MOST_CHARGED * (usual - due))
            allowed[allowed] = (charged <= (RADIUS * self.usual) ** 2) & (charged <= MOST_CHARGED * usual) & added
        return allowed

    def near(self, column: int, people: Positions, random: np.random.Generator) -> Positions | None:
        """For each person, a donor whose quantity is close to their own. None if the column is no quantity."""
        if (quantity := self._quantity(column)) is None:
            return None
        ranks, order = np.nan_to_num(quantity[:, 1], nan=1), np.argsort(quantity[:, 1], stable=True)
        wanted = ranks[people] + random.uniform(-MOST_RANKS, MOST_RANKS, len(people))
        return order[(wanted * len(order)).astype(int).clip(0, len(order) - 1)]

    def _as_quantity(self, column: int) -> Floats | None:
        """An unprotected number or date with more than two values, in standard deviations and as a rank."""
        values = self.pool.frame[self.columns[column]]
        if not self._free[column] or kind_of(values) == "category" or values.nunique() <= 2:
            return None
        numbers = pd.Series(as_floats(values))
        return np.column_stack([numbers / numbers.std(), numbers.rank(pct=True)])

    def _never_together(self, column: int) -> Sequence[tuple[int, NDArray[np.bool_]]]:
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
        plain = self.metric.encoding.dense(rows)
        plain[:, self._protected] = 0
        return self.metric.coordinates(rows).cpu().numpy(), plain


@dataclass(frozen=True, eq=False)
class WorstCases:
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


def find_worst_cases(adapter: Adapter, metric: Metric, columns: Collection[str]) -> WorstCases:
    """For each of a sample of people, the twin scored farthest from them that changes to `columns` reach."""
    pool = adapter.dataset.sample(POOL)
    search = _BestTwins(adapter, Alike(pool, min(len(pool), PEOPLE), metric, adapter.columns))
    # A random model scores even a person and an exact copy apart, so no twin would show anything.
    if not adapter.randomness:
        with task("Searching for worst cases", MOST_COLUMNS + len(pool.spec.protected) + 6) as advance:
            for proposals in _Moves(search, [name for name in columns if name in adapter.columns]):
                search.offer(proposals)
                advance()
            search.prune()
    return search.found()


class _BestTwins:
    """Each person's best twin so far, as donors (people, features)."""

    def __init__(self, adapter: Adapter, alike: Alike) -> None:
        self.alike, self._adapter, self._rows = alike, adapter, adapter.rows(alike.pool)
        self.people = np.arange(min(len(alike.pool), PEOPLE))
        self.themselves = np.repeat(self.people[:, None], len(alike.columns), axis=1)
        self.twins, self._apart = self.themselves.copy(), np.zeros(len(self.people))
        self._own = adapter(self._rows.iloc[self.people])

    def _difference(self, people: Positions, twins: Positions) -> Floats:
        if not len(people):
            return np.zeros(0)
        apart = np.abs(self._adapter(self.alike.rows(self._rows, people, twins)).score - self._own.score[people])
        return np.where(apart > self._adapter.rounding, apart, 0)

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

    def found(self) -> WorstCases:
        alike, pool, parts = self.alike, self.alike.pool.take(self.people), self._parts()
        rows = alike.rows(self._rows, self.people, self.twins).set_axis(pool.frame.index)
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
            "distance": alike.measure(worst, self.twins[worst])[0] ** 0.5 if len(worst) else np.zeros(0),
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
        return WorstCases(pd.DataFrame(cases, columns=CASES), people, twins, drivers, flipping, alike.usual)

    def _in_words(self, person: int, parts: Floats) -> str:
        """What differs, with the column that matters most first."""
        words, differences = self.alike.pool.words, []
        for column in np.argsort(-parts, stable=True)[: np.count_nonzero(parts)]:
            values = self.alike.pool.frame[self.alike.columns[column]].iloc[[person, self.twins[person, column]]]
            name = str(values.name)
            own, twin = (words.value(name, MISSING if pd.isna(value) else shown(value)) for value in values)
            differences.append(f"{words.column(name)}: {own} → {twin}")
        return "; ".join(differences)


class _Moves:
    """Batches of proposals. Each batch builds on the twins that the earlier ones left."""

    def __init__(self, search: _BestTwins, columns: Collection[str]) -> None:
        self._search, self._alike, self._pool = search, search.alike, search.alike.pool
        self._random = np.random.default_rng(self._pool.spec.seed)
        names, protected = self._alike.columns, self._pool.spec.protected
        self._protected = [place for place, name in enumerate(names) if name in protected]
        self._discounted = self._cheapest(
            [names.index(name) for name in columns if name in names and name not in protected]
        )

    def __iter__(self) -> Iterator[list[Positions]]:
        for attribute in self._protected:
            name = self._alike.columns[attribute]
            members = list(typical_members(self._pool, name, self._alike.followers[name]).values())
            yield [self._with([attribute], member) for member in self._random.permutation(members)[: 2 * TRIES]]
            if not self._alike.metric.is_linear:
                with suppress(InputError):  # a metric need not have been fitted on this attribute
                    yield [self._counterparts(attribute, member) for member in members[:TRIES]]
        for column in self._discounted:
            # A proxy may take its attribute along, as a wife must be a woman.
            together = [column, self._closest_attribute(column)]
            yield [self._with(moved, donors) for donors in self._donors(column) for moved in ([column], together)]
        # Where several proxies go together, only a move in all of them is discounted.
        for size in sorted({min(size, len(self._discounted)) for size in (2, MOST_CHANGES)} - {0, 1}):
            moved = [*self._discounted[:size], self._closest_attribute(self._discounted[0])]
            yield [self._with(moved, donors) for donors in self._donors(moved[-1], repeat=True)]

    def _with(self, columns: list[int], donors: Positions | int) -> Positions:
        twins = self._search.twins.copy()
        twins[:, columns] = np.reshape(donors, (-1, 1))
        # Whoever keeps a value is their own donor, or the columns that follow it would change.
        return np.where(self._alike.changed(self._search.people, twins), twins, self._search.themselves)

    def _donors(self, column: int, repeat: bool = False) -> list[Positions]:
        """For each try, a donor a person. They go through the column's levels in turn, so rare ones are tried too."""
        near = [self._alike.near(column, self._search.people, self._random) for _ in range(TRIES)]
        if near[0] is not None:
            return [donors for donors in near if donors is not None]
        codes = np.unique(self._alike.levels[:, column], return_inverse=True)[1]
        order, sizes, people = np.argsort(codes, stable=True), np.bincount(codes), self._search.people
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
