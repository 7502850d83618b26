"""Rules mined once from a table, to be filtered, compared and explained without further fitting.

The rows are split three ways: 60% to fit on, 20% for the curve from which settings are chosen,
and 20% for the final figures. The outcome is favourable against the rest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from fairlab.data.dataset import Dataset
from fairlab.data.spec import Spec
from fairlab.devices import Device
from fairlab.errors import InputError
from fairlab.io.export import to_csv
from fairlab.io.frames import as_category, counted, distinct_names, listing
from fairlab.models.evaluation import Answers, HeldOut, figures_table
from fairlab.models.tradeoff import CURRENT, SCORECARD, UNFILTERED, Curve, curve_points, trace_curve
from fairlab.rules.daar import DAAR
from fairlab.rules.scorecard import Scorecard
from fairlab.rules.settings import MiningSettings, ScorecardSettings, Thresholds
from fairlab.rules.voting import Ballot
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

KEPT = "Kept rules"
LEAST_OF_EACH_OUTCOME = 5


def mine_study(dataset: Dataset, mining: MiningSettings, device: Device = None) -> "RuleStudy":
    """Split the rows and mine the training part."""
    favourable = int(dataset.favourable.sum())
    if min(favourable, len(dataset) - favourable) < LEAST_OF_EACH_OUTCOME:
        raise InputError(
            f"There is {NOT_ENOUGH} to learn rules: {favourable:,} of {counted(len(dataset), 'row')} have "
            f"{dataset.outcome_text}. At least {LEAST_OF_EACH_OUTCOME} rows are needed with it, and as many without."
        )
    if not dataset.features:
        raise InputError("No column is left to make rules from. Ignore fewer columns.")
    return RuleStudy(dataset, mining, device)


class RuleStudy:
    """`answer_names` are the unfavourable and the favourable answer; `model` keeps every mined rule."""

    def __init__(self, dataset: Dataset, mining: MiningSettings, device: Device) -> None:
        self.mining, self._device = mining, device
        self.train, choosing, final = (dataset.take(part) for part in _split(dataset))
        self.choosing, self.final = HeldOut(choosing), HeldOut(final)
        self.answer_names = _answer_names(dataset)
        self._bins = _bins(dataset)
        self.model = DAAR(
            list(dataset.spec.protected),
            min_support=mining.min_support,
            min_confidence=mining.min_confidence,
            max_length=mining.max_length,
            max_dci=1,
            class_weight=None if mining.published else "balanced",
            min_improvement=None if mining.published else mining.min_improvement,
            bins=self._bins,
            device=device,
        )._fit(*self._training_rows())
        self._ballots = {
            rows: Ballot(self.model._mined, self.model._codes(rows.dataset.frame))
            for rows in (self.choosing, self.final)
        }
        self.unfiltered = self.vote(self.final, torch.ones_like(self.model._kept))
        self._unfiltered_figures = self.final.figures(UNFILTERED, self.unfiltered)

    def at(self, thresholds: Thresholds) -> "RuleResult":
        """The rules that pass these thresholds. The published method has no proxy threshold."""
        max_proxy = None if self.mining.published else thresholds.max_proxy
        model = self.model._refiltered(max_dci=thresholds.max_dci, max_proxy=max_proxy)
        answers = self.vote(self.final, model._kept)
        figures = pd.concat([self.final.figures(KEPT, answers), self._unfiltered_figures], ignore_index=True)
        return RuleResult(self, model, answers, figures)

    def scorecard(self, settings: ScorecardSettings) -> "ScorecardResult":
        """A scorecard fitted on the same training rows."""
        model = Scorecard(
            self.model.protected,
            max_rules=settings.max_rules,
            max_ds=settings.max_ds,
            favourable=self.answer_names[1],
            bins=self._bins,
            random_state=self.train.spec.seed,
            device=self._device,
        )._fit(*self._training_rows())
        answers = _card_answers(model, self.final)
        figures = pd.concat([self.final.figures(SCORECARD, answers), self._unfiltered_figures], ignore_index=True)
        return ScorecardResult(self, model, answers, figures)

    def curve(self) -> Curve:
        """Accuracy and DS over the thresholds, on the choosing rows."""
        return trace_curve(
            self.model._mined,
            self.choosing,
            lambda kept: self.vote(self.choosing, kept),
            not self.mining.published,
            majority=bool(self.train.favourable.mean() > 0.5),
        )

    def vote(self, rows: HeldOut, kept: torch.Tensor) -> Answers:
        """The answers of a selection of the mined rules."""
        decided = self._ballots[rows].decide(kept)
        granted = decided.labels.numpy() == list(self.model.classes_).index(self.answer_names[1])
        return Answers(granted, decided.fallback.numpy(), decided.unmatched.numpy())

    def named(self, granted: Any) -> pd.Categorical:
        """Favourable or not, in the outcome's own words."""
        return pd.Categorical.from_codes(np.asarray(granted, dtype=np.int8), self.answer_names)

    def _training_rows(self) -> tuple[pd.DataFrame, pd.Categorical]:
        return self.train.frame[self.train.features], self.named(self.train.favourable)


@dataclass(frozen=True, eq=False, repr=False)
class _Result:
    """A model, its answers on the final rows, and its figures there beside those of the unfiltered rules."""

    study: RuleStudy
    model: Any
    answers: Answers
    figures: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """`figures` for display."""
        return figures_table(self.figures)

    @property
    def note(self) -> str:
        """Which rows did what."""
        study = self.study
        text = (
            f"Accuracy, DS and IncS on {counted(len(study.final), 'held-out row')}, with 95% intervals. "
            f"{len(study.train):,} other rows were used to fit, and {len(study.choosing):,} draw the trade-off curve."
        )
        if small := study.final.small_groups():
            text += f" DS and IncS leave out {listing(small)} (fewer than {MIN_ROWS} held-out rows)."
        return text

    def by_group(self) -> pd.DataFrame:
        """Rates in each protected group, beside those of the unfiltered rules."""
        final, name = self.study.final, self.figures["model"].iloc[0]
        parts = [final.by_group(name, self.answers), final.by_group(UNFILTERED, self.study.unfiltered)]
        return pd.concat(parts, ignore_index=True)

    def decisions(self) -> tuple[pd.DataFrame, Spec]:
        """The final rows, to audit: the model's answer is the outcome, and the real outcome is the truth."""
        study, rows = self.study, self.study.final.dataset
        spec, table = rows.spec, rows.frame[rows.features].copy()
        answer = distinct_names([*rows.features, spec.outcome, f"predicted {spec.outcome}"])[-1]
        table[spec.outcome], table[answer] = study.named(rows.favourable), study.named(self.answers.granted)
        references = {name: rows.reference(name) for name in spec.protected}
        return table, Spec(
            answer,
            study.answer_names[1],
            spec.protected,
            reference={name: group for name, group in references.items() if (rows.groups(name) == group).any()},
            bins=_bins(rows),
            truth=spec.outcome,
            seed=spec.seed,
        )

    def _constant_caution(self, remedy: str) -> list[str]:
        found = self.study.final.constant_share(self.answers.granted)
        if found is None:
            return []
        answer = self.study.answer_names[found[0]]
        return [f"Nearly constant: {found[1]:.0%} of people get {answer!r}, so a low DS says nothing. {remedy}."]

    def _performance(self) -> str:
        """How the model does beside the unfiltered rules, in a sentence."""
        name, final = self.figures["model"].iloc[0], self.study.final
        values = {(line.model, line.figure, line.attribute): line.value for line in self.figures.itertuples()}

        def change(figure: str, attribute: str = "") -> str:
            before, now = values[UNFILTERED, figure, attribute], values[name, figure, attribute]
            shape = ".3f" if attribute else ".1%"
            return f"has {NOT_ENOUGH}" if np.isnan(now) else f"goes from {before:{shape}} to {now:{shape}}"

        if np.isnan(values[name, "Accuracy", ""]):
            return f"There is {NOT_ENOUGH} to test them: {counted(len(final), 'held-out row')}."
        accuracy = f"accuracy {change('Accuracy')} and balanced accuracy {change('Balanced accuracy')}"
        against = f"Against unfiltered rules, on {len(final):,} held-out rows"
        if final.constant_share(self.answers.granted):
            return f"Nearly everyone gets the same answer. {against}, {accuracy}."
        scores = "".join(f"DS by {attribute} {change('DS', attribute)}, " for attribute in final.groups)
        return f"{against}, {scores}{accuracy}."


class RuleResult(_Result):
    model: DAAR

    @property
    def summary(self) -> str:
        kept, outcome = self.model.rules_["kept"], self.study.train.spec.outcome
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
        if not self.study.final.groups:
            cautions.append("No attribute is protected, so no rule is filtered. Choose a protected attribute.")
        elif self.model.rules_["proxy"].isna().all():
            cautions.append(f"There is {NOT_ENOUGH} for a proxy score: it needs groups of {MIN_ROWS} training rows.")
        return cautions

    @cached_property
    def point(self) -> pd.DataFrame:
        """Where this setting lies on the curve."""
        return curve_points(self.study.choosing, CURRENT, self.study.vote(self.study.choosing, self.model._kept))

    def people(self) -> pd.DataFrame:
        """The final rows by id: each one's answer `unfiltered` and `filtered`, the `actual` outcome, and `changed`."""
        study, now, before = self.study, self.answers.granted, self.study.unfiltered.granted
        columns = {"unfiltered": before, "filtered": now, "actual": study.final.truth}
        named = {name: study.named(granted) for name, granted in columns.items()}
        return pd.DataFrame({**named, "changed": now != before}, index=study.final.dataset.frame.index)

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
        ds = self.figures[(self.figures["model"] == SCORECARD) & (self.figures["figure"] == "DS")]
        over = ds.loc[ds["low"] > self.model.max_ds, "attribute"]
        missed = [
            f"The limit held on the training rows, but on held-out rows the whole interval of DS by {name} is above it."
            for name in over
        ]
        return (self.model.cautions_ or self._constant_caution("Allow more DS or more rules")) + missed

    @cached_property
    def point(self) -> pd.DataFrame:
        """Where the scorecard lies on the curve."""
        return curve_points(self.study.choosing, SCORECARD, _card_answers(self.model, self.study.choosing))

    def to_csv(self) -> str:
        """The rules and their points, then a line that gives the cut-off."""
        last = {
            "rule": [f"Cut-off: the least total that gets {self.model.favourable_}"],
            "points": [self.model.cutoff_],
        }
        return to_csv(pd.concat([self.model.rules_[["rule", "points"]], pd.DataFrame(last)]))


def _card_answers(card: Scorecard, rows: HeldOut) -> Answers:
    return Answers(card.total_points(rows.dataset.frame) >= card.cutoff_)


def _split(dataset: Dataset) -> list[np.ndarray]:
    """Masks of the training, choosing and final rows, dealt so that each has its share of both outcomes."""
    order = np.random.default_rng(dataset.spec.seed).permutation(len(dataset))
    order = order[np.argsort(dataset.favourable.to_numpy()[order], stable=True)]
    hand = np.argsort(order) % 5
    return [hand < 3, hand == 3, hand == 4]


def _answer_names(dataset: Dataset) -> list[str]:
    outcome, favourable = dataset.frame[dataset.spec.outcome], dataset.favourable
    if dataset.spec.cutoff is not None or outcome.nunique() > 2:
        return ["unfavourable", "favourable"]
    levels = as_category(outcome)
    return [levels[~favourable].iloc[0], levels[favourable].iloc[0]]


def _bins(dataset: Dataset) -> dict[str, list[Any]]:
    """The analyst's bins, and edges that give each protected attribute the groups that it has on other screens."""
    bins = {name: list(edges) for name, edges in dataset.spec.bins.items() if name in dataset.features}
    return bins | {name: edges for name in dataset.spec.protected if (edges := dataset.edges(name))}
