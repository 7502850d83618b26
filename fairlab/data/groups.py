"""The ways to split a dataset into groups: by each protected attribute, and by their crossings."""

from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from fairlab._utils.limits import enforce
from fairlab.data.dataset import Dataset, largest_known
from fairlab.data.labels import CROSS
from fairlab.errors import InputError
from fairlab.stats.estimates import MIN_ROWS


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` gives each row's position in `groups`; `reference` is a position too.

    By group, `sizes` are its people, and `unknown` says whether it holds those whose group was not recorded.
    """

    columns: tuple[str, ...]
    groups: list[str]
    codes: np.ndarray
    reference: int
    sizes: np.ndarray
    unknown: np.ndarray

    @property
    def attribute(self) -> str:
        return CROSS.join(self.columns)


def groupings(dataset: Dataset, crossed: bool) -> list[Grouping]:
    """Each protected attribute; if `crossed`, also each two of them and all together."""
    protected = list(dataset.spec.protected)
    if not protected:
        raise InputError("An audit compares groups, and no attribute is protected. Choose at least one.")
    sizes = sorted({1, 2, len(protected)}) if crossed else [1]
    return [_grouping(dataset, columns) for size in sizes for columns in combinations(protected, size)]


def _grouping(dataset: Dataset, columns: tuple[str, ...]) -> Grouping:
    labels = [pd.Categorical(dataset.groups(column)) for column in columns]
    shape = [len(label.categories) for label in labels]
    problem = f"{CROSS.join(columns)} has {prod(shape):,} groups"
    enforce("levels", prod(shape), problem, "Cross fewer attributes or use wider bins")
    codes = np.ravel_multi_index([label.codes for label in labels], shape)
    groups = [CROSS.join(parts) for parts in product(*(label.categories for label in labels))]
    reference = groups.index(CROSS.join(dataset.reference(column) for column in columns))
    sizes = np.bincount(codes, dataset.design.counts, len(groups)).astype(np.int64)
    unknown = np.array([any(parts) for parts in product(*map(dataset.unknown, columns))])
    if len(columns) > 1 and sizes[reference] < MIN_ROWS:
        reference = largest_known(sizes, unknown)
    return Grouping(columns, groups, codes, reference, sizes, unknown)


def of_group(table: pd.DataFrame, attribute: str | None, group: str | None) -> pd.DataFrame:
    """One group's rows of any result that has the columns `attribute` and `group`."""
    return table[(table["attribute"] == attribute) & (table["group"] == group)]
