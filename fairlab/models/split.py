"""The rows on which every model of a table is fitted, chosen and judged.

60% are to fit on, 20% draw the curve from which settings are chosen, and 20% give the final figures.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairlab.data.dataset import Dataset, row_ids
from fairlab.data.splits import assign_folds
from fairlab.errors import InputError
from fairlab.io.frames import counted, named_frame
from fairlab.stats.estimates import NOT_ENOUGH

LEAST_OF_EACH_OUTCOME = 5


class HeldOut:
    """Rows on which answers are judged. `answers` are the unfavourable and the favourable one."""

    def __init__(self, dataset: Dataset, answers: list[Any]) -> None:
        self.dataset, self.answers = dataset, answers
        self.truth = dataset.favourable.to_numpy()
        self.groups = {name: dataset.groups(name).array for name in dataset.spec.protected}

    def __len__(self) -> int:
        return len(self.truth)

    def named(self, granted: Any) -> pd.Categorical:
        """Favourable or not, in the outcome's own values."""
        return pd.Categorical.from_codes(np.asarray(granted, dtype=np.int8), self.answers)


@dataclass(frozen=True, eq=False)
class Split:
    """The three parts of a dataset."""

    train: Dataset
    choosing: HeldOut
    final: HeldOut

    def training_rows(self) -> tuple[pd.DataFrame, pd.Categorical]:
        return self.train.frame[self.train.features], self.final.named(self.train.favourable)


def split_rows(dataset: Dataset) -> Split:
    """Deal the rows so that each part has its share of both outcomes."""
    favourable = int(dataset.favourable.sum())
    if min(favourable, len(dataset) - favourable) < LEAST_OF_EACH_OUTCOME:
        raise InputError(
            f"There is {NOT_ENOUGH} to learn rules: {favourable:,} of {counted(len(dataset), 'row')} have "
            f"{dataset.outcome_text}. At least {LEAST_OF_EACH_OUTCOME} rows are needed with it, and as many without."
        )
    if not dataset.features:
        raise InputError("No column is left to make rules from. Ignore fewer columns.")
    fold, answers = assign_folds(dataset.favourable, 5, dataset.spec.seed), _answers(dataset)
    return Split(dataset.take(fold < 3), *(HeldOut(dataset.take(fold == part), answers) for part in (3, 4)))


def model_bins(dataset: Dataset) -> dict[str, list[Any]]:
    """The analyst's bins, and edges that give each protected attribute the groups that it has on other screens."""
    bins = {name: list(edges) for name, edges in dataset.spec.bins.items() if name in dataset.features}
    return bins | {name: edges for name in dataset.spec.protected if (edges := dataset.edges(name))}


def _answers(dataset: Dataset) -> list[Any]:
    """The outcome's two values as the table holds them. No single value can stand for a side of a score."""
    spec, table = dataset.spec, named_frame(dataset.table)
    if spec.cutoff is not None or dataset.frame[spec.outcome].nunique() > 2:
        return ["unfavourable", "favourable"]
    written = table[spec.outcome].set_axis(row_ids(table, spec.id)).loc[dataset.frame.index]
    return [written[dataset.favourable == side].mode().tolist()[0] for side in (False, True)]
