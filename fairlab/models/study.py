"""Rules mined once from a table, to be filtered, compared and explained without further fitting."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from fairlab.data.dataset import Dataset
from fairlab.data.spec import Spec
from fairlab.devices import Device
from fairlab.io.export import to_csv
from fairlab.io.frames import counted, listing
from fairlab.models.evaluation import Evaluation, figures_table
from fairlab.models.split import HeldOut, model_bins, split_rows
from fairlab.models.tradeoff import CURRENT, SCORECARD, UNFILTERED, Curve, trace_curve
from fairlab.rules.daar import DAAR
from fairlab.rules.scorecard import Scorecard
from fairlab.rules.settings import MiningSettings, ScorecardSettings, Thresholds
from fairlab.rules.voting import IndexedRows
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

KEPT = "Kept rules"


class RuleStudy:
    """The rules of a dataset's training rows; `model` keeps them all. The outcome is favourable against the rest."""

    def __init__(self, dataset: Dataset, mining: MiningSettings, device: Device = None) -> None:
        self.split, self.mining = split_rows(dataset), mining
        self.model = DAAR(
            list(dataset.spec.protected),
            min_support=mining.min_support,
            min_confidence=mining.min_confidence,
            max_length=mining.max_length,
            max_dci=1,
            class_weight=None if mining.published else "balanced",
            min_improvement=None if mining.published else mining.min_improvement,
            bins=model_bins(dataset),
            device=device,
        )._fit(*self.split.training_rows())
        parts = self.split.choosing, self.split.final
        self._indexed = {rows: IndexedRows(self.model._mined, self.model._codes(rows.dataset.frame)) for rows in parts}
        self.unfiltered = self.vote(self.split.final, UNFILTERED, torch.ones_like(self.model._kept))

    def at(self, thresholds: Thresholds) -> "RuleResult":
        """The rules that pass these thresholds. The published method has no proxy threshold."""
        max_proxy = None if self.mining.published else thresholds.max_proxy
        model = self.model._refiltered(max_dci=thresholds.max_dci, max_proxy=max_proxy)
        return RuleResult(self, model, self.vote(self.split.final, KEPT, model._kept))

    def scorecard(self, settings: ScorecardSettings) -> "ScorecardResult":
        """A scorecard fitted on the same training rows."""
        shared = {name: getattr(self.model, name) for name in ("protected", "bins", "device")}
        final, seed = self.split.final, self.split.train.spec.seed
        card = Scorecard(**shared, **vars(settings), favourable=final.answers[1], random_state=seed)
        return ScorecardResult(self, card._fit(*self.split.training_rows()), _card_answers(card, final))

    def curve(self) -> Curve:
        """Accuracy and DS over the thresholds, on the choosing rows."""
        return trace_curve(self.model._mined, partial(self.vote, self.split.choosing), not self.mining.published)

    def vote(self, rows: HeldOut, name: str, kept: torch.Tensor) -> Evaluation:
        """The answers of a selection of the mined rules."""
        decided = self._indexed[rows].decide(kept)
        granted = decided.labels.numpy() == list(self.model.classes_).index(rows.answers[1])
        return Evaluation(rows, name, granted, decided.fallback.numpy(), decided.unmatched.numpy())


mine_study = RuleStudy


@dataclass(frozen=True, eq=False, repr=False)
class _Result:
    """A model, and its answers on the `final` rows."""

    study: RuleStudy
    model: Any
    final: Evaluation

    @property
    def figures(self) -> pd.DataFrame:
        """Its figures beside those of the unfiltered rules."""
        return pd.concat([self.final.figures, self.study.unfiltered.figures], ignore_index=True)

    @property
    def table(self) -> pd.DataFrame:
        """`figures` for display."""
        return figures_table(self.figures)

    @property
    def note(self) -> str:
        """Which rows did what."""
        split = self.study.split
        text = (
            f"Accuracy, DS and IncS on {counted(len(split.final), 'held-out row')}, with 95% intervals. "
            f"{len(split.train):,} other rows were used to fit, and {len(split.choosing):,} draw the trade-off curve."
        )
        rates = self.final.by_group().query(f"rate == 'favourable' and rows < {MIN_ROWS}")
        if small := [f"{line.attribute}: {line.group}" for line in rates.itertuples()]:
            text += f" DS and IncS leave out {listing(small)} (fewer than {MIN_ROWS} held-out rows)."
        return text

    def decisions(self) -> tuple[pd.DataFrame, Spec]:
        return self.final.decisions()

    def _constant_caution(self, remedy: str) -> list[str]:
        if (found := self.final.constant) is None:
            return []
        answer = self.final.rows.answers[found[0]]
        return [f"Nearly constant: {found[1]:.0%} of people get {answer!r}, so a low DS says nothing. {remedy}."]

    def _performance(self) -> str:
        """How the model does beside the unfiltered rules, in a sentence."""
        final = self.final

        def change(figure: str, attribute: str = "") -> str:
            before, now = (found.estimates[figure, attribute][0] for found in (self.study.unfiltered, final))
            shape = ".3f" if attribute else ".1%"
            return f"has {NOT_ENOUGH}" if np.isnan(now) else f"goes from {before:{shape}} to {now:{shape}}"

        if len(final.rows) < MIN_ROWS:
            return f"There is {NOT_ENOUGH} to test them: {counted(len(final.rows), 'held-out row')}."
        accuracy = f"accuracy {change('Accuracy')} and balanced accuracy {change('Balanced accuracy')}"
        against = f"Against unfiltered rules, on {len(final.rows):,} held-out rows"
        if final.constant:
            return f"Nearly everyone gets the same answer. {against}, {accuracy}."
        scores = "".join(f"DS by {attribute} {change('DS', attribute)}, " for attribute in final.rows.groups)
        return f"{against}, {scores}{accuracy}."


class RuleResult(_Result):
    model: DAAR

    @property
    def summary(self) -> str:
        kept, outcome = self.model.rules_["kept"], self.study.split.train.spec.outcome
        return f"{kept.sum():,} of {len(kept):,} rules for {outcome} are kept. {self._performance()}"

    @property
    def cautions(self) -> list[str]:
        kept = self.model.rules_["kept"]
        if kept.empty:
            return ["No rule was found, so everyone gets the most frequent outcome. Lower the support or confidence."]
        if self.study.mining.published:
            remedy = "Turn off the published method, which does not weigh the outcomes equally"
        else:
            remedy = "Lower the support or confidence" if kept.all() else "Raise the DCI or proxy threshold"
        cautions = self._constant_caution(remedy)
        if not self.final.rows.groups:
            cautions.append("No attribute is protected, so no rule is filtered. Choose a protected attribute.")
        elif self.model.rules_["proxy"].isna().all():
            cautions.append(f"There is {NOT_ENOUGH} for a proxy score: it needs groups of {MIN_ROWS} training rows.")
        return cautions

    @cached_property
    def point(self) -> pd.DataFrame:
        """Where this setting lies on the curve."""
        return self.study.vote(self.study.split.choosing, CURRENT, self.model._kept).points()

    def people(self) -> pd.DataFrame:
        """The final rows by id: each one's answer `unfiltered` and `filtered`, the `actual` outcome, and `changed`."""
        rows, now, before = self.final.rows, self.final.granted, self.study.unfiltered.granted
        columns = {"unfiltered": rows.named(before), "filtered": rows.named(now), "actual": rows.named(rows.truth)}
        return pd.DataFrame({**columns, "changed": now != before}, index=rows.dataset.frame.index)

    def to_csv(self) -> str:
        """Every mined rule, with its measures and the filter's verdict."""
        return to_csv(self.model.rules_)


class ScorecardResult(_Result):
    model: Scorecard

    @property
    def summary(self) -> str:
        return f"The scorecard has {counted(len(self.model.rules_), 'rule')}. {self._performance()}"

    @property
    def instruction(self) -> str:
        """How to apply the card by hand."""
        return self.model._instruction()

    @property
    def cautions(self) -> list[str]:
        over = [name for name in self.final.rows.groups if self.final.estimates["DS", name][1] > self.model.max_ds]
        missed = [
            f"The limit held on the training rows, but on held-out rows the whole interval of DS by {name} is above it."
            for name in over
        ]
        return (self.model.cautions_ or self._constant_caution("Allow more DS or more rules")) + missed

    @cached_property
    def point(self) -> pd.DataFrame:
        """Where the scorecard lies on the curve."""
        return _card_answers(self.model, self.study.split.choosing).points()

    def to_csv(self) -> str:
        """The rules and their points, then a line that gives the cut-off."""
        last = {
            "rule": [f"Cut-off: the least total that gets {self.model.favourable_}"],
            "points": [self.model.cutoff_],
        }
        return to_csv(pd.concat([self.model.rules_[["rule", "points"]], pd.DataFrame(last)]))


def _card_answers(card: Scorecard, rows: HeldOut) -> Evaluation:
    return Evaluation(rows, SCORECARD, card.total_points(rows.dataset.frame) >= card.cutoff_)
