"""Which rows of each group are compared."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairlab._utils.progress import checkpoint
from fairlab.audit.comparable.hybrid import chunks
from fairlab.audit.comparable.space import Positions
from fairlab.data.dataset import Dataset
from fairlab.data.groups import Grouping

REFERENCE_FACTOR = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """Row positions: the reference group's `counterparts`, and the `members` of every other group by its code."""

    grouping: Grouping
    counterparts: Positions
    members: dict[int, Positions]

    @property
    def rows(self) -> Positions:
        """The counterparts, then each group's members."""
        return np.concatenate([self.counterparts, *self.members.values()])

    @property
    def spans(self) -> dict[int, slice]:
        """Where each group, the reference too, stands in `rows`."""
        sizes = {self.grouping.reference: len(self.counterparts)} | {
            code: len(rows) for code, rows in self.members.items()
        }
        ends = np.cumsum(list(sizes.values())).tolist()
        return {code: slice(end - size, end) for (code, size), end in zip(sizes.items(), ends, strict=True)}


def draw(dataset: Dataset, groupings: list[Grouping], most: int | None) -> list[Sample]:
    """At most `most` rows of each group, and `REFERENCE_FACTOR` times as many of the reference."""
    order = _content_order(dataset)
    return [_sample(order, grouping, most, np.random.default_rng(dataset.spec.seed)) for grouping in groupings]


def _sample(order: Positions, grouping: Grouping, most: int | None, random: np.random.Generator) -> Sample:
    codes = grouping.codes[order]

    def rows(code: int, limit: int | None) -> Positions:
        checkpoint()
        found = order[codes == code]
        return found if limit is None or len(found) <= limit else random.choice(found, limit, replace=False)

    counterparts = rows(grouping.reference, most and REFERENCE_FACTOR * most)
    others = (code for code in range(len(grouping.groups)) if code != grouping.reference)
    return Sample(grouping, counterparts, {code: rows(code, most) for code in others})


def _content_order(dataset: Dataset) -> Positions:
    """The rows in an order set by what they hold, so that no sample depends on how the file was sorted."""
    features, contents = dataset.frame[dataset.features], np.empty(len(dataset), dtype=np.uint64)
    for part in chunks(*features.shape):
        contents[part] = pd.util.hash_pandas_object(features.iloc[part], index=False)
    order = np.argsort(contents)
    checkpoint()
    # Sorting on three keys takes many times as long as on one, and only equal rows need the other two.
    repeats = np.diff(contents[order]) == 0
    tied = np.append(repeats, False) | np.append(False, repeats)
    rows = order[tied]
    ids = pd.util.hash_pandas_object(dataset.frame.index[rows]).to_numpy()
    order[tied] = rows[np.lexsort([ids, dataset.values[rows], contents[rows]])]
    return order
