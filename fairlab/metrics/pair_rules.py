"""Rules that make pairs from a table. Each gives a tuple a pair, in the order of the fields of `Pair`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.arguments import several, whole_number
from fairlab._utils.frames import require_column
from fairlab._utils.progress import task
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.data.grounds import proxy_ranking
from fairlab.distances.search import nearest
from fairlab.errors import InputError
from fairlab.stats.estimates import Floats, Positions
from fairlab.stats.prediction import sample_positions

Made = list[tuple[Any, ...]]

# Rows searched for a look-alike or a proxy: more would cost time and change little.
POOL = 5_000
# Cramér's V from which the starter pairs treat a column as a proxy for a protected one.
PROXY = 0.5
STARTER_COUNT = 40


def feature_list(dataset: Dataset, columns: str | Sequence[str]) -> list[str]:
    """One name or several, without repeats, of columns that count towards a distance."""
    names = list(dict.fromkeys(require_column(dataset.frame, name) for name in several(columns)))
    for name in names:
        if name not in (*dataset.features, *dataset.vectors):
            raise InputError(f"No metric reads {name!r}, as people are not compared on it. Choose another column.")
    return names


def swapped(dataset: Dataset, columns: str | Sequence[str], count: int, seed: int) -> Made:
    """Comparable: people and their copies with `columns` swapped.

    The new values come together from the most alike person in another group of the first column. A husband's
    copy thus becomes a wife, and never a combination that no one has.
    """
    people = sample_positions(len(dataset), whole_number(count, "The number of pairs"), seed)
    if not (names := feature_list(dataset, columns)):
        raise InputError("Choose at least one column to swap.")
    random = np.random.default_rng(seed)
    encoding = Encoding.fit(dataset)
    codes = _group_codes(dataset, names[0])
    targets = (codes[people] + random.integers(1, codes.max() + 1, len(people))) % (codes.max() + 1)
    donors = np.empty_like(people)
    with task("Making swapped copies", len(people)) as advance:
        for target in np.unique(targets):
            asking, pool = targets == target, random.permutation(np.flatnonzero(codes == target))[:POOL]
            here, there = (_without(names, encoding, dataset.frame.iloc[rows]) for rows in (people[asking], pool))
            donors[asking] = pool[nearest(here, there, 1)[1][:, 0]]
            advance(asking.sum())
    return _by_id(dataset, people, donors, True, f"generated: {' and '.join(names)} swapped", names)


def matching(dataset: Dataset, agree_on: str | Sequence[str], across: str | None, count: int, by_range: bool) -> Made:
    """Comparable: rows from different groups of `across` that agree on every column of `agree_on`."""
    frame, spec = dataset.frame, dataset.spec
    if not (names := list(dict.fromkeys(require_column(frame, name) for name in several(agree_on)))):
        raise InputError("Choose at least one column on which the two people must agree.")
    if across is None and not spec.protected:
        raise InputError("Name the column whose groups the pairs should cross, or protect one in the Spec.")
    across = require_column(frame, spec.protected[0] if across is None else across)
    if across in names:
        raise InputError(f"Two people cannot both agree on {across!r} and differ in it. Take it out of the list.")
    values = pd.DataFrame({name: dataset.groups(name) if by_range else frame[name] for name in names})
    cells = values.reset_index(drop=True).groupby(names, dropna=False, observed=True).ngroup().to_numpy()
    # Shuffled and then sorted by cell, every cell that holds two groups has them side by side somewhere.
    order, groups = sample_positions(len(cells), len(cells), spec.seed), _group_codes(dataset, across)
    order = order[np.argsort(cells[order], kind="stable")]
    found = np.flatnonzero((np.diff(cells[order]) == 0) & (np.diff(groups[order]) != 0))
    if not len(found):
        advice = "Choose fewer columns, or let numbers agree by range."
        raise InputError(f"No two people who differ in {across!r} agree on {', '.join(names)}. {advice}")
    chosen = found[sample_positions(len(found), whole_number(count, "The number of pairs"), spec.seed)]
    origin = f"generated: same {', '.join(names)}{' (numbers by range)' if by_range else ''}; other {across}"
    return _by_id(dataset, order[chosen], order[chosen + 1], True, origin, (), names)


def starter(dataset: Dataset) -> Made:
    """Copies with a protected attribute and its strongest proxy swapped, and the farther half of random pairs."""
    seed, protected = dataset.spec.seed, dataset.spec.protected
    attributes, made = [name for name in protected if dataset.groups(name).nunique() > 1], []
    if attributes:
        ranked = proxy_ranking(dataset.take(sample_positions(len(dataset), POOL, seed)))
        strong = ranked[(ranked["strength"] >= PROXY) & ~ranked["column"].isin(protected)]
    for turn, name in enumerate(attributes):
        columns = [name, *strong.loc[strong["attribute"] == name, "column"].head(1)]
        made += swapped(dataset, columns, max(STARTER_COUNT // len(attributes), 10), seed + turn)
    people = sample_positions(len(dataset), 4 * STARTER_COUNT, seed + len(attributes))
    first, second = people[: len(people) // 4 * 4].reshape(2, -1)
    encoding = Encoding.fit(dataset)
    here, there = (_without(protected, encoding, dataset.frame.iloc[rows]) for rows in (first, second))
    lengths = np.linalg.norm(here - there, axis=1)
    far = np.sort(np.argsort(-lengths, kind="stable")[: min(len(lengths) // 2, np.count_nonzero(lengths))])
    return made + _by_id(dataset, first[far], second[far], False, "generated: far apart")


def _group_codes(dataset: Dataset, column: str) -> Positions:
    codes, groups = pd.factorize(dataset.groups(column))
    if len(groups) < 2:
        raise InputError(f"Everyone has the same {column!r}, so no pair can differ in it. Choose another column.")
    return codes


def _without(columns: Sequence[str], encoding: Encoding, rows: pd.DataFrame) -> Floats:
    encoded = encoding.dense(rows)
    encoded[:, encoding.coordinates(columns)] = 0
    return encoded


def _by_id(dataset: Dataset, first: Positions, second: Positions, *shared: Any) -> Made:
    return [(a, b, *shared) for a, b in zip(dataset.frame.index[first], dataset.frame.index[second], strict=True)]
