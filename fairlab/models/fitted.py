"""What the kept rules and the scorecard of a table share: their held-out figures, in tables and in words."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from fairlab._utils.frames import counted, label, listing
from fairlab.models.evaluation import Evaluation, figures_table
from fairlab.models.split import Split
from fairlab.rules.base import TableClassifier
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

Model = TypeVar("Model", bound=TableClassifier)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Generic[Model]):
    """A model of the training rows, with its answers on the `final` rows and those of a `baseline` to compare."""

    split: Split
    model: Model
    final: Evaluation
    baseline: Evaluation

    @property
    def headline(self) -> str:
        raise NotImplementedError

    @property
    def choosing(self) -> Evaluation:
        """Its answers on the rows of the trade-off curve."""
        raise NotImplementedError

    @property
    def detail(self) -> str:
        """How it does on the final rows. The DS of nearly constant answers is nothing to report."""
        if len(self.final.rows) < MIN_ROWS:
            return f"There is {NOT_ENOUGH} for a test: {counted(len(self.final.rows), 'held-out row')}."
        return "Nearly everyone gets the same answer." if self.final.constant else self._performance()

    @property
    def summary(self) -> str:
        return f"{self.headline} {self.detail}"

    @property
    def figures(self) -> pd.DataFrame:
        """Its figures, then the baseline's."""
        return pd.concat([self.final.figures, self.baseline.figures], ignore_index=True)

    @property
    def table(self) -> pd.DataFrame:
        """`figures` for display."""
        return figures_table(self.figures)

    @property
    def note(self) -> str:
        """Which rows did what."""
        return self.split.note

    def _performance(self) -> str:
        raise NotImplementedError

    def _small_groups_caution(self) -> list[str]:
        small = self.final.small_groups
        text = f"DS and the worst gap say nothing about {listing(small, 8)}: each has under {MIN_ROWS} held-out rows."
        return [text] if small and len(self.final.rows) >= MIN_ROWS else []

    def _constant_caution(self, remedy: str) -> list[str]:
        if (found := self.final.constant) is None:
            return []
        side, rows = found[0], self.final.rows
        due = rows.mass @ (rows.truth == side) / rows.mass.sum()
        return [
            f"Nearly constant: {found[1]:.0%} of people get {label(rows.sides.answers[side])!r}, though {due:.0%} had "
            f"that outcome, so a low DS says little. {remedy}."
        ]


def table_cautions(split: Split) -> list[str]:
    """The cautions on the table that concern a model of it, such as a column that gives the outcome away."""
    return [caution for caution in split.train.cautions if caution.spoils]
