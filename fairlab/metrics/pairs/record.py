"""One judgement about two people, and the way from it back to their rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairlab._utils.frames import name_some
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError

RowId = int | float | str


def plain_id(row_id: Hashable) -> RowId:
    """An id as JSON can hold it. Dates and the like become text, by which `positions` finds them again."""
    if isinstance(row_id, np.generic):
        row_id = row_id.item()
    return row_id if isinstance(row_id, int | float | str) else str(row_id)


@dataclass(frozen=True)
class Pair:
    """Rows `a` and `b` are, or are not, comparable.

    With `swapped`, the second person is a copy of `a` that takes those columns from `b`.
    `agree_on` names the columns by which a rule chose the pair.
    """

    a: RowId
    b: RowId
    comparable: bool
    origin: str = "marked"
    swapped: tuple[str, ...] = ()
    agree_on: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.comparable not in (True, False):
            raise InputError(f"A pair's label must be True (comparable) or False, not {self.comparable!r}.")
        object.__setattr__(self, "a", plain_id(self.a))
        object.__setattr__(self, "b", plain_id(self.b))
        object.__setattr__(self, "comparable", bool(self.comparable))
        object.__setattr__(self, "swapped", tuple(self.swapped))
        object.__setattr__(self, "agree_on", tuple(self.agree_on))
        if self.a == self.b:
            raise InputError(f"A pair needs two different rows, but both are {self.a!r}.")

    def __str__(self) -> str:
        if self.swapped:
            return f"{self.a} and its copy with the {' and '.join(self.swapped)} of {self.b}"
        return f"{self.a} and {self.b}"

    @property
    def generated(self) -> bool:
        """Whether a rule made the pair, so that it holds no one's judgement."""
        return self.origin.startswith("generated")

    @property
    def people(self) -> Hashable:
        """Equal for two pairs exactly when they judge the same two people."""
        if self.swapped:
            return str(self.a), str(self.b), frozenset(self.swapped)
        return frozenset((str(self.a), str(self.b)))


def positions(dataset: Dataset, ids: Sequence[Hashable]) -> NDArray[np.intp]:
    """Where each id stands in the dataset, or -1. An id is also found by its text, as a saved file gives it."""
    index = dataset.frame.index
    found = index.to_flat_index().get_indexer(pd.Index(list(ids), tupleize_cols=False))
    lost = np.flatnonzero(found < 0).tolist()
    if lost:
        by_text = {str(row_id): place for place, row_id in enumerate(index)}
        found[lost] = [by_text.get(str(ids[i]), -1) for i in lost]
    return found


def require_positions(dataset: Dataset, ids: Sequence[Hashable]) -> NDArray[np.intp]:
    """As `positions`, but an unknown id is an error."""
    found = positions(dataset, ids)
    if (found < 0).any():
        unknown = dict.fromkeys(ids[i] for i in np.flatnonzero(found < 0).tolist())
        raise InputError(
            f"No row in use has the id {name_some(unknown)}. Ids look like {name_some(dataset.frame.index[:2])}."
        )
    return found


def is_usable(dataset: Dataset, pairs: Sequence[Pair]) -> NDArray[np.bool_]:
    """Whether the dataset has each pair's two rows and the columns that it swaps."""
    rows = positions(dataset, [row_id for pair in pairs for row_id in (pair.a, pair.b)]).reshape(-1, 2)
    columns = set(dataset.frame.columns)
    return (rows >= 0).all(axis=1) & np.array([columns.issuperset(pair.swapped) for pair in pairs], dtype=bool)


def pair_rows(dataset: Dataset, pairs: Sequence[Pair]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first and the second person of each pair, with swapped copies made."""
    a = require_positions(dataset, [pair.a for pair in pairs])
    b = require_positions(dataset, [pair.b for pair in pairs])
    second = {
        name: values.array.take(np.where([not pair.swapped or name in pair.swapped for pair in pairs], b, a))
        for name, values in dataset.frame.items()
    }
    return dataset.frame.iloc[a], pd.DataFrame(second, index=dataset.frame.index[b])
