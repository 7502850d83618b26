"""Swaps: everyone is given each other group's value, and the model is asked again.

Every new value is another row's, its *donor's*, so it is valid and rightly typed.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.arguments import by_column, several
from fairlab._utils.frames import as_category, as_floats, kind_of, level_places, require_column
from fairlab._utils.progress import task
from fairlab._utils.text import label, listing
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.distances.search import nearest
from fairlab.errors import InputError
from fairlab.models.adapter import Adapter
from fairlab.stats.estimates import Estimate, Floats, Positions, group_means

Swap = Sequence[str] | Mapping[str, Mapping[Any, Any]]
# The positions of some people, and for each column that changes, those of their donors.
Change = tuple[Positions, dict[str, Positions]]
# The rows in which the ties between columns are looked for.
POOL = 20_000
# The most copies that the model is asked about for one swap. Beyond that, people are sampled.
MOST_COPIES = 300_000
# A model that answers at random is asked twice this often about each row.
REPEATS = 8
# Columns that follow a swap take the values usual among the nearest people in a sample of the other group, if those
# are MORE_USUAL times as common there as the person's own.
GROUP_SAMPLE, NEIGHBOURS, MORE_USUAL = 5_000, 25, 3


def named_swaps(swap: Swap | Sequence[Swap] | None) -> list[Swap]:
    """One set of columns or several, as a list of sets."""
    given: Any = [swap] if isinstance(swap, Mapping) else several(swap)
    return given if all(isinstance(part, list | tuple | Mapping) for part in given) else [given]


def count_flips(adapter: Adapter, swaps: Sequence[Swap] = ()) -> pd.DataFrame:
    """`ModelAudit.flips`: a line for each protected attribute and each swap."""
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
                followers, changes = [], {"": _to_named_values(part, swap)}
            else:
                followers = [name for name in codings(dataset, names[0], adapter.columns) if name not in names]
                changes = _to_other_groups(part, names, followers)
            about = {"columns": tuple(names), "codings": tuple(followers)}
            lines.append({"attribute": " and ".join(names), **_effect(adapter, part, changes), **about})
            advance()
    return pd.DataFrame(lines)


def _effect(adapter: Adapter, part: Dataset, changes: Mapping[str, Change]) -> dict[str, Any]:
    """What the changes, by group, do to the answers or predictions. A person counts if any of them moves theirs.

    A random model is read twice. One reading picks each person's largest change and its direction, and the other
    measures it, so what the model would have done anyway averages to nothing.
    """
    rows, random, amount = adapter.rows(part)[adapter.columns], bool(adapter.randomness), adapter.target.amount

    def readings(asked: pd.DataFrame) -> Floats:
        values = np.array([adapter(asked).outcomes(amount) for _ in range(2 * REPEATS if random else 1)], dtype=float)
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
    worst, best = np.argsort(part.sign * moves[:, 0] @ mass, stable=True)[[0, -1]]
    gap = mean(gains[best] - gains[worst] if best != worst else -gains[0])
    flipped = {"share": value, "low": low, "high": high, "rows": part.people, "changed": changed}
    direction = {"size": max(mean(sizes).value[0], 0), "group": groups[worst], "reference": groups[best]}
    return flipped | direction | {name: ends[0] for name, ends in gap.columns("gap").items()}


def _to_named_values(part: Dataset, swap: Mapping[str, Mapping[Any, Any]]) -> Change:
    """The one change that gives each old value its new one."""
    everyone, donors = np.arange(len(part)), {}
    for name, values in by_column("swap", swap):
        if not isinstance(values, Mapping):
            raise InputError(f"The swap of {name!r} must map old values to new ones, such as {{'Husband': 'Wife'}}.")
        column = as_category(part.frame[name]).array
        named = [*values, *values.values()]
        places = level_places(list(column.categories), map(label, named))
        if (places < 0).any():
            unknown = label(named[places.argmin()])
            raise InputError(f"No row has {name} = {unknown!r}. It holds {listing(column.categories)}.")
        donors[name] = everyone.copy()
        for old, new in places.reshape(2, -1).T:
            donors[name][column.codes == old] = np.argmax(column.codes == new)
    return everyone, donors


def _to_other_groups(part: Dataset, names: list[str], followers: list[str]) -> dict[str, Change]:
    """For each group of the first column: everyone outside it, and the rows that give them its values."""
    (first, *later), changes = names, {}
    groups = part.groups(first).array
    for code, member in typical_members(part, first, followers).items():
        people = np.flatnonzero(groups.codes != code)
        donors = dict.fromkeys([first, *followers], np.full(len(people), member))
        if later and len(people):
            donors |= dict.fromkeys(later, _usual(part, names, people, np.flatnonzero(groups.codes == code)))
        changes[groups.categories[code]] = people, donors
    return changes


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
