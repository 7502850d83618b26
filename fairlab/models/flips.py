"""The share of a model's answers that change when an attribute, or a set of columns, is swapped."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.arguments import by_column, several
from fairlab._utils.frames import as_category, label, level_places, listing, require_column
from fairlab._utils.progress import task
from fairlab.data.dataset import Dataset
from fairlab.data.encoding import Encoding
from fairlab.distances.search import nearest
from fairlab.errors import InputError
from fairlab.models.adapter import Adapter
from fairlab.models.copies import copies, typical_members
from fairlab.stats.design import Positions
from fairlab.stats.estimates import group_means

Swap = Sequence[str] | Mapping[str, Mapping[Any, Any]]
COLUMNS = ["attribute", "share", "low", "high", "rows", "changed"]
# The most copies that the model is asked about for one line of the table. Beyond that, people are sampled.
MOST_COPIES = 300_000
POOL, NEIGHBOURS = 5_000, 25
# A person keeps their values unless those usual in the other group are this many times as common there.
MORE_USUAL = 3


def named_swaps(swap: Swap | Sequence[Swap] | None) -> list[Swap]:
    """One set of columns or several, as a list of sets."""
    given: Any = [swap] if isinstance(swap, Mapping) else several(swap)
    return given if all(isinstance(part, list | tuple | Mapping) for part in given) else [given]


def count_flips(scorer: Adapter, dataset: Dataset, swaps: Sequence[Swap] = ()) -> pd.DataFrame:
    """A line for each protected attribute and each swap. A person counts if any other group's value flips them."""
    asked: list[Swap] = [*([name] for name in dataset.spec.protected), *swaps]
    lines = []
    with task("Swapping columns", len(asked)) as advance:
        for swap in asked:
            names = [require_column(dataset.frame, name) for name in swap]
            if not names or {dataset.spec.outcome, dataset.spec.truth} & set(names):
                raise InputError(f"A swap names one or more columns other than the outcome, not {swap!r}.")
            most = max(MOST_COPIES // len(dataset.groups(names[0]).cat.categories), 1_000)
            part = dataset.sample(most) if len(dataset) > most else dataset
            changes = _mapped(part, swap) if isinstance(swap, Mapping) else _to_other_groups(part, names)
            lines.append((" and ".join(names), *_share_flipped(scorer, part, changes)))
            advance()
    return pd.DataFrame(lines, columns=COLUMNS)


def _share_flipped(scorer: Adapter, part: Dataset, changes: Iterator[tuple[Positions, dict[str, Positions]]]) -> tuple:
    rows = scorer.rows(part)
    granted = scorer.answers.granted if part is scorer.dataset else scorer(rows).granted
    flipped, tried = np.zeros(len(part), dtype=bool), False
    for people, donors in changes:
        if len(people):
            flipped[people] |= scorer(copies(rows, people, donors)).granted != granted[people]
            tried = True
    share = group_means(flipped, np.zeros(len(part), dtype=int), 1, part.design).where(tried)
    return share.value[0], share.low[0], share.high[0], part.people, int(part.design.people(len(part)) @ flipped)


def _mapped(part: Dataset, swap: Mapping[str, Mapping[Any, Any]]) -> Iterator[tuple[Positions, dict[str, Positions]]]:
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
    yield everyone, donors


def _to_other_groups(part: Dataset, names: list[str]) -> Iterator[tuple[Positions, dict[str, Positions]]]:
    """For each group of the first column: everyone outside it, and the rows that give them its values."""
    first, *followers = names
    codes = part.groups(first).array.codes
    for code, member in typical_members(part, first).items():
        people = np.flatnonzero(codes != code)
        donors = {first: np.full(len(people), member)}
        if followers and len(people):
            donors |= dict.fromkeys(followers, _usual(part, names, people, np.flatnonzero(codes == code)))
        yield people, donors


def _usual(part: Dataset, names: list[str], people: Positions, group: Positions) -> Positions:
    """For each person, a row whose values in `names` are usual among the members of `group` most like them.

    A husband thus becomes a wife, while a child stays a child.
    """
    pool = np.random.default_rng(part.spec.seed).permutation(group)[:POOL]
    encoding = Encoding.fit(part)
    here, there = (encoding.transform(part.frame.iloc[rows]) for rows in (people, pool))
    swapped = encoding.coordinates([name for name in names if name in encoding.columns])
    here[:, swapped] = there[:, swapped] = 0
    near = pool[nearest(here.numpy(), there.numpy(), min(NEIGHBOURS, len(pool)))[1]]
    levels = np.column_stack([part.groups(name).array.codes for name in names[1:]])
    kinds = np.unique(levels, axis=0, return_inverse=True)[1].ravel()
    votes = (kinds[near][:, :, None] == kinds[near][:, None, :]).sum(axis=2)
    own = (kinds[near] == kinds[people, None]).sum(axis=1)
    return np.where(votes.max(axis=1) >= MORE_USUAL * own, near[np.arange(len(near)), votes.argmax(axis=1)], people)
