"""The rows on which every model of a table is fitted, chosen and judged.

60% are to fit on, 20% draw the curve from which settings are chosen, and 20% give the final figures.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairlab._utils.frames import as_category, clean_column, counted, kind_of, label, named_frame
from fairlab.data.dataset import Dataset
from fairlab.data.spec import FAVOURABLE, UNFAVOURABLE
from fairlab.errors import InputError
from fairlab.stats.estimates import NOT_ENOUGH

LEAST_OF_EACH_OUTCOME = 5
# With this many, held-out accuracy is known to a quarter of a point.
MOST_ROWS = 500_000
SIDES = (UNFAVOURABLE, FAVOURABLE)


@dataclass(frozen=True)
class Sides:
    """The unfavourable and the favourable answer of a dataset's models.

    They are the outcome's own two values. No single value can stand for one side of a score or of several values, so
    the answers are then SIDES, and the favourable outcomes are the `levels`, the numbers within `bounds`, or `blank`.
    """

    answers: tuple[Any, ...]
    levels: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    blank: bool = False

    @classmethod
    def of(cls, dataset: Dataset) -> "Sides":
        spec, values, favourable = dataset.spec, dataset.frame[dataset.spec.outcome], dataset.favourable
        good, blank = values[favourable].dropna(), bool(values[favourable].hasnans)
        if spec.cutoff is not None:
            above = spec.favourable_side == "above"
            edge = (good.min() if above else good.max()) if isinstance(spec.cutoff, str) else spec.cutoff
            return cls(SIDES, bounds=(edge, np.inf) if above else (-np.inf, edge), blank=blank)
        if values.hasnans or values.nunique() > 2:
            return cls(SIDES, tuple(as_category(good.drop_duplicates())), blank=blank)
        written = {label(value): value for value in named_frame(dataset.table)[spec.outcome].dropna().unique().tolist()}
        cleaned = (values[favourable == side].head(1).tolist()[0] for side in (False, True))
        return cls(tuple(written.get(label(value), value) for value in cleaned))

    def named(self, granted: ArrayLike) -> pd.Categorical:
        """Favourable or not, as answers."""
        return pd.Categorical.from_codes(np.asarray(granted, dtype=np.int8), list(self.answers))

    def deserved(self, outcomes: pd.Series) -> pd.Series:
        """The right answer for each value of the outcome. Answers pass as they are."""
        if self.answers != SIDES or outcomes.isin(SIDES).all():
            return outcomes
        values = clean_column(outcomes)
        if self.bounds is not None and kind_of(values) != "number":
            raise InputError("The outcome is a score with a cut-off, so the labels must be numbers.")
        good = as_category(values).isin(self.levels) if self.bounds is None else values.between(*self.bounds)
        return pd.Series(self.named(good | (values.isna() & self.blank)))


class HeldOut:
    """Rows on which answers are judged."""

    def __init__(self, dataset: Dataset, sides: Sides) -> None:
        self.dataset, self.sides = dataset, sides
        self.truth = dataset.favourable.to_numpy(dtype=bool)
        self.groups = {name: dataset.groups(name).array for name in dataset.spec.protected}
        self.mass = dataset.design.mass(len(dataset))

    def __len__(self) -> int:
        return len(self.truth)


@dataclass(frozen=True, eq=False)
class Split:
    """The three parts of a dataset of so many `people`. Each of their rows is one person."""

    train: Dataset
    choosing: HeldOut
    final: HeldOut
    people: int

    @property
    def sides(self) -> Sides:
        return self.final.sides

    @property
    def note(self) -> str:
        """Which rows did what."""
        spec, used = self.train.spec, len(self.train) + len(self.choosing) + len(self.final)
        remarks = {
            f"They are a random sample of {used:,} of the {self.people:,} people.": used < self.people,
            f"Each row of the table is repeated by {spec.count}.": spec.count,
            f"Rows are weighted by {spec.weight}.": spec.weight,
            f"Each {spec.cluster} stays on one side of the split, and the intervals allow for it.": spec.cluster,
        }
        parts = (
            f"Figures are for {counted(len(self.final), 'held-out row')}, with 95% intervals. "
            f"{len(self.train):,} other rows were used to fit, and {len(self.choosing):,} draw the trade-off curve."
        )
        return " ".join([parts, *(remark for remark, applies in remarks.items() if applies)])

    def training_rows(self) -> tuple[pd.DataFrame, pd.Categorical, np.ndarray | None]:
        """X, y and the weights, which add up to Kish's effective number of rows."""
        train, weights = self.train, self.train.design.weights
        # Number codes that are groups of their own in the whole table must stay so in a part of it.
        coded = {name: as_category(train.frame[name]) for name in train.spec.protected if train.edges(name) is None}
        X = pd.DataFrame({name: coded.get(name, train.frame[name]).array for name in train.features}, train.frame.index)
        scaled = None if weights is None else weights * weights.sum() / (weights @ weights)
        return X, self.sides.named(train.favourable), scaled


def split_rows(dataset: Dataset) -> Split:
    """Deal the people so that each part has its share of both outcomes, or else whole clusters."""
    repeated = dataset.design.counts is not None
    people = dataset.sample(MOST_ROWS) if repeated or len(dataset) > MOST_ROWS else dataset
    favourable = int(people.favourable.sum())
    if min(favourable, len(people) - favourable) < LEAST_OF_EACH_OUTCOME:
        raise InputError(
            f"There is {NOT_ENOUGH} to fit a model: {favourable:,} of {counted(len(people), 'row')} have "
            f"{dataset.outcome_text}. At least {LEAST_OF_EACH_OUTCOME} rows are needed with it, and as many without."
        )
    if not dataset.features:
        raise InputError("No column is left to fit a model on. Ignore fewer columns.")
    fold, sides = people.folds(5), Sides.of(people)
    choosing, final = (HeldOut(people.take(fold == part), sides) for part in (3, 4))
    return Split(people.take(fold < 3), choosing, final, dataset.people)


def model_bins(dataset: Dataset) -> dict[str, list[Any]]:
    """The analyst's bins, and edges that give each protected attribute the groups that it has on other screens."""
    bins = {name: list(edges) for name, edges in dataset.spec.bins.items() if name in dataset.features}
    return bins | {name: edges for name in dataset.spec.protected if (edges := dataset.edges(name))}
