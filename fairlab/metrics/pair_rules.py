"""Pairs in bulk, generated from a stated rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import require_column
from fairlab._utils.progress import task
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.data.grounds import proxy_ranking
from fairlab.distances.search import nearest
from fairlab.errors import InputError, whole_number
from fairlab.stats.crossfit import sample_positions

# Rows searched for a look-alike or a proxy: more would cost time and change little.
POOL = 5_000
# Cramér's V from which the starter pairs treat a column as a proxy for a protected one.
PROXY = 0.5

# The fields of one pair, as `Pairs` takes them.
Record = dict[str, Any]


def column_list(dataset: Dataset, columns: str | Sequence[str]) -> list[str]:
    """One name or several, checked and without repeats."""
    return list(dict.fromkeys(require_column(dataset.frame, name) for name in several(columns)))


def feature_list(dataset: Dataset, columns: str | Sequence[str]) -> list[str]:
    """As `column_list`, for columns that must count towards a distance."""
    names = column_list(dataset, columns)
    for name in names:
        if name not in (*dataset.features, *dataset.vectors):
            raise InputError(f"No metric reads {name!r}, as people are not compared on it. Choose another column.")
    return names


def _group_codes(dataset: Dataset, column: str) -> np.ndarray:
    codes, groups = pd.factorize(dataset.groups(column))
    if len(groups) < 2:
        raise InputError(f"Everyone has the same {column!r}, so no pair can differ in it. Choose another column.")
    return codes


def swapped_pairs(dataset: Dataset, columns: str | Sequence[str], count: int, seed: int) -> list[Record]:
    """People and their copies with `columns` swapped.

    The new values come together from the most alike person in another group of the first column. A husband's
    copy thus becomes a wife, and never a combination that no one has.
    """
    whole_number(count, "The number of pairs")
    names = feature_list(dataset, columns)
    if not names:
        raise InputError("Choose at least one column to swap.")
    frame, rng = dataset.frame, np.random.default_rng(seed)
    codes = _group_codes(dataset, names[0])
    levels = codes.max() + 1
    people = sample_positions(len(frame), count, seed)
    targets = (codes[people] + rng.integers(1, levels, len(people))) % levels

    encoding = Encoding.fit(dataset)
    unchanged = np.ones(len(encoding.names))
    unchanged[encoding.coordinates(names)] = 0
    donors = np.empty_like(people)
    with task("Making swapped copies", len(people)) as advance:
        for target in np.unique(targets):
            asking, pool = targets == target, rng.permutation(np.flatnonzero(codes == target))[:POOL]
            here, there = (encoding.dense(frame.iloc[rows]) * unchanged for rows in (people[asking], pool))
            donors[asking] = pool[nearest(here, there, 1)[1][:, 0]]
            advance(asking.sum())
    origin = f"generated: {' and '.join(names)} swapped"
    return [
        {"a": a, "b": b, "comparable": True, "origin": origin, "swapped": names}
        for a, b in zip(frame.index[people], frame.index[donors], strict=True)
    ]


def matching_pairs(
    dataset: Dataset, agree_on: str | Sequence[str], across: str | None, count: int, by_range: bool, seed: int
) -> list[Record]:
    """Rows from different groups of `across` that agree on every column of `agree_on`."""
    whole_number(count, "The number of pairs")
    names = column_list(dataset, agree_on)
    if not names:
        raise InputError("Choose at least one column on which the two people must agree.")
    if across is None and not dataset.spec.protected:
        raise InputError("Name the column whose groups the pairs should cross, or protect one in the Spec.")
    (across,) = column_list(dataset, dataset.spec.protected[0] if across is None else across)
    if across in names:
        raise InputError(f"Two people cannot both agree on {across!r} and differ in it. Take it out of the list.")
    values = pd.DataFrame({name: dataset.groups(name) if by_range else dataset.frame[name] for name in names})
    cells = values.reset_index(drop=True).groupby(names, dropna=False, observed=True).ngroup().to_numpy()
    groups = _group_codes(dataset, across)

    # Shuffled and then sorted by cell, every cell that holds two groups has them side by side somewhere.
    order = sample_positions(len(cells), len(cells), seed)
    order = order[np.argsort(cells[order], kind="stable")]
    first, second = order[:-1], order[1:]
    found = np.flatnonzero((cells[first] == cells[second]) & (groups[first] != groups[second]))
    if not len(found):
        raise InputError(
            f"No two people who differ in {across!r} agree on {', '.join(names)}. "
            "Choose fewer columns, or let numbers agree by range."
        )
    chosen = found[sample_positions(len(found), count, seed)]
    origin = f"generated: same {', '.join(names)}{' (numbers by range)' if by_range else ''}; other {across}"
    ids = dataset.frame.index
    return [
        {"a": a, "b": b, "comparable": True, "origin": origin, "agree_on": names}
        for a, b in zip(ids[first[chosen]], ids[second[chosen]], strict=True)
    ]


def distant_pairs(dataset: Dataset, count: int, seed: int) -> list[Record]:
    """Not comparable: the farther half of random pairs, measured without the protected columns."""
    people = sample_positions(len(dataset.frame), 4 * count, seed)
    first, second = people[: len(people) // 4 * 4].reshape(2, -1)
    encoding = Encoding.fit(dataset)
    apart = encoding.dense(dataset.frame.iloc[first]) - encoding.dense(dataset.frame.iloc[second])
    apart[:, encoding.coordinates(dataset.spec.protected)] = 0
    lengths = np.linalg.norm(apart, axis=1)
    far = np.argsort(-lengths, kind="stable")[: len(lengths) // 2]
    ids = dataset.frame.index
    return [
        {"a": ids[first[i]], "b": ids[second[i]], "comparable": False, "origin": "generated: far apart"}
        for i in np.sort(far)
        if lengths[i] > 0
    ]


def strongest_proxy(dataset: Dataset, attribute: str) -> list[str]:
    """The unprotected column most tied to `attribute`, or nothing if none is strongly tied."""
    ranked = proxy_ranking(dataset.take(sample_positions(len(dataset), POOL, dataset.spec.seed)))
    strong = ranked[(ranked["attribute"] == attribute) & (ranked["strength"] >= PROXY)]
    return [name for name in strong["column"] if name not in dataset.spec.protected][:1]
