"""The people in use, their outcomes, and the ways to split them into groups: by each attribute and by crossings."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairlab._utils import progress
from fairlab._utils.frames import as_floats, kind_of, matching_levels, require_column
from fairlab._utils.resources import enforce
from fairlab._utils.text import label, listing
from fairlab.data.binning import FEW_VALUES, MISSING, categorise, decide_edges
from fairlab.data.columns import Extremes, extremes_in, is_unknown_group
from fairlab.data.labels import CROSS as CROSS
from fairlab.data.labels import Words
from fairlab.data.rows import levels_meant
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.stats.estimates import MIN_ROWS, Design
from fairlab.stats.prediction import assign_folds, sample_positions


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class People:
    """The rows in use. `frame`, `favourable`, `truth` and every grouping share one index of unique row ids.

    `features` are the protected columns and the grounds. `outcomes` lists the whole table's outcome values with their
    `rows` and their `side`. This is all that the checks read; a `Dataset` adds what they found.
    """

    spec: Spec
    table: pd.DataFrame
    frame: pd.DataFrame
    design: Design
    outcomes: pd.DataFrame
    outcome_text: str
    truth: pd.Series | None
    truth_text: str | None
    features: list[str] = field(default_factory=list)
    _favourable: pd.Series | None
    _positions: np.ndarray  # of its rows in `whole`
    _origin: Self | None = None
    _groups: dict[str, pd.Categorical] = field(default_factory=dict)
    _extremes: dict[str, Extremes] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def whole(self) -> Self:
        """Everyone, before any `take`. They decide the bins and the references."""
        return self if self._origin is None else self._origin

    @property
    def has_favourable(self) -> bool:
        return self._favourable is not None

    @property
    def favourable(self) -> pd.Series:
        """Who has the favourable outcome. An amount has one only with a cut-off."""
        if self._favourable is None:
            raise InputError(
                f"This needs a yes or no for each person, and {self.spec.outcome!r} is an amount. "
                "Give a cut-off, such as its median, beyond which it counts as favourable."
            )
        return self._favourable

    @cached_property
    def values(self) -> np.ndarray:
        """What gaps are measured in: the amounts, or else `favourable` as true and false."""
        return as_floats(self.frame[self.spec.outcome]) if self.spec.amount else self.favourable.to_numpy(dtype=bool)

    @cached_property
    def words(self) -> Words:
        """What its columns, groups and outcome are called in sentences."""
        return Words(self.spec, self.whole.frame, self.outcomes)

    @property
    def sign(self) -> int:
        """1 if more of `values` is better, and otherwise -1."""
        return -1 if self.spec.amount and self.spec.favourable_side == "below" else 1

    @property
    def people(self) -> int:
        """How many people the rows stand for."""
        return len(self) if self.design.counts is None else int(self.design.counts.sum())

    def folds(self, folds: int) -> NDArray[np.intp]:
        """Each row's fold. Clusters stay whole; without them every fold has its share of each outcome."""
        strata = self.favourable if self.has_favourable else self.groups(self.spec.outcome).cat.codes
        return assign_folds(strata, folds, self.spec.seed, self.design.clusters)

    def extremes(self, column: str) -> Extremes:
        """What stands far apart in a column of the whole table."""
        if column not in self._extremes:
            named, as_is = self.spec.unknown.get(column, ()), column in self.spec.as_is
            self._extremes[column] = extremes_in(self.whole.frame[column], self.whole.design.counts, named, as_is)
        return self._extremes[column]

    def groups(self, attribute: str) -> pd.Series:
        """Each row's group in any column, as categorical text. Numbers and dates are binned; MISSING is a group."""
        return pd.Series(self._whole_groups(attribute)[self._positions], index=self.frame.index, name=attribute)

    def edges(self, attribute: str) -> list[Any] | None:
        """The inner edges behind a column's groups, or None where each value is its own group."""
        name = require_column(self.whole.frame, attribute)
        if name in self.spec.bins:
            return list(self.spec.bins[name])
        values, protected = self.whole.frame[name], name in self.spec.protected
        if (codes := self.unknown_codes(name)) and values.nunique() > FEW_VALUES:
            values = values.mask(values.isin(codes))
        return decide_edges(values, protected=protected, counts=self.whole.design.counts)

    def unknown_codes(self, name: str) -> tuple[float, ...]:
        """The values of a protected number that mean unknown, and so lie in none of its ranges."""
        protected_number = name in self.spec.protected and kind_of(self.whole.frame[name]) == "number"
        return self.extremes(name).codes if protected_number else ()

    def _whole_groups(self, attribute: str) -> pd.Categorical:
        name = require_column(self.whole.frame, attribute)
        if name not in self._groups:
            progress.checkpoint()
            self._groups[name] = categorise(self.whole.frame[name], self.edges(name), self.unknown_codes(name))
        return self._groups[name]

    def unknown(self, attribute: str) -> NDArray[np.bool_]:
        """For each of a column's groups, whether it holds the people whose group is not known."""
        levels = list(self._whole_groups(attribute).categories)
        named = levels_meant(levels, self.spec.unknown.get(attribute, ()))
        named += [MISSING, *map(label, self.extremes(attribute).codes)]
        if attribute not in self.spec.as_is:
            named += [level for level in levels if is_unknown_group(self.spec.value_label(attribute, level) or level)]
        return np.array([level in named for level in levels], dtype=bool)

    def reference(self, attribute: str) -> str:
        """The group that others are compared with: the Spec's choice, else the largest that is not unknown."""
        groups = self._whole_groups(attribute)
        levels = list(groups.categories)
        if attribute not in self.spec.reference:
            sizes = np.bincount(groups.codes, self.whole.design.counts, len(levels))
            return str(levels[_largest_known(sizes, self.unknown(attribute))])
        wanted = label(self.spec.reference[attribute])
        if not (found := matching_levels(levels, wanted)):
            raise InputError(
                f"The reference {wanted!r} is not a group of {attribute!r}. Choose from {listing(levels)}."
            )
        return wanted if wanted in found else found[0]

    def take(self, positions: ArrayLike) -> Self:
        """The rows at these positions (or under this mask), with the same levels, bins, references and checks."""
        chosen = np.asarray(positions)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        return replace(
            self,
            frame=self.frame.iloc[chosen],
            truth=None if self.truth is None else self.truth.iloc[chosen],
            design=self.design.take(chosen),
            _favourable=None if self._favourable is None else self._favourable.iloc[chosen],
            _positions=self._positions[chosen],
            _origin=self.whole,
        )

    def sample(self, most: int) -> Self:
        """At most `most` people in random order, one row each. A row with a count can be drawn more than once."""
        chosen = sample_positions(self.people, most, self.spec.seed)
        if self.design.counts is None:
            return self.take(chosen)
        drawn = self.take(np.searchsorted(self.design.counts.cumsum(), chosen, side="right"))
        return replace(drawn, design=replace(drawn.design, counts=None))

    def excerpt(self, most: int) -> Self:
        """At most `most` rows, drawn by the seed and left in their order, with their counts."""
        return self if len(self) <= most else self.take(np.sort(sample_positions(len(self), most, self.spec.seed)))


def _largest_known(sizes: np.ndarray, unknown: np.ndarray) -> int:
    """The position of the largest group that is not unknown, if there is one, and else of the largest."""
    known = np.where(unknown, 0, sizes)
    return int(known.argmax() if known.any() else sizes.argmax())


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


def groupings(dataset: People, crossed: bool) -> list[Grouping]:
    """Each protected attribute; if `crossed`, also each two of them and all together."""
    protected = list(dataset.spec.protected)
    if not protected:
        raise InputError("An audit compares groups, and no attribute is protected. Choose at least one.")
    sizes = sorted({1, 2, len(protected)}) if crossed else [1]
    return [_grouping(dataset, columns) for size in sizes for columns in combinations(protected, size)]


def _grouping(dataset: People, columns: tuple[str, ...]) -> Grouping:
    progress.checkpoint()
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
        reference = _largest_known(sizes, unknown)
    return Grouping(columns, groups, codes, reference, sizes, unknown)


def of_group(table: pd.DataFrame, attribute: str | None, group: str | None) -> pd.DataFrame:
    """One group's rows of any result that has the columns `attribute` and `group`."""
    return table[(table["attribute"] == attribute) & (table["group"] == group)]
