"""The scorecard of a table, with its figures on held-out rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairlab._utils.devices import Device
from fairlab._utils.frames import counted
from fairlab.io.export import to_csv
from fairlab.models.evaluation import Evaluation, interval_text
from fairlab.models.fitted import Fitted, table_cautions
from fairlab.models.split import HeldOut, Split, model_bins
from fairlab.models.tradeoff import CONSTANT, SCORECARD
from fairlab.rules.scorecard import Scorecard
from fairlab.rules.scorecard_review import evidence_caution
from fairlab.rules.settings import ScorecardSettings
from fairlab.stats.estimates import MIN_ROWS


def fit_scorecard(split: Split, settings: ScorecardSettings, device: Device = None) -> "ScorecardResult":
    """A card for the training rows, whose limit holds for the groups that every other result shows."""
    train, (X, y, weights) = split.train, split.training_rows()
    card = Scorecard(
        list(train.spec.protected),
        **vars(settings),
        favourable=split.sides.answers[1],
        bins=model_bins(train),
        random_state=train.spec.seed,
        device=device,
    )
    groups = pd.DataFrame({name: train.groups(name).array for name in train.spec.protected}, X.index)
    card._fit(X, y, weights, groups)._deserved = split.sides.deserved
    majority = np.full(len(split.final), np.average(train.favourable, weights=weights) > 0.5)
    baseline = Evaluation(split.final, CONSTANT, majority)
    return ScorecardResult(split, card, _answers(card, split.final), baseline, table_cautions(split))


def _answers(card: Scorecard, rows: HeldOut) -> Evaluation:
    return Evaluation(rows, SCORECARD, card.total_points(rows.dataset.frame) >= card.cutoff_)


@dataclass(frozen=True, eq=False, repr=False)
class ScorecardResult(Fitted[Scorecard]):
    """The baseline gives everyone the more frequent outcome."""

    table_cautions: list[str]

    @property
    def headline(self) -> str:
        return f"The scorecard has {counted(len(self.model.rules_), 'rule')}."

    @cached_property
    def choosing(self) -> Evaluation:
        return _answers(self.model, self.split.choosing)

    @property
    def instruction(self) -> str:
        """How to apply the card by hand."""
        return self.model._instruction()

    @property
    def cautions(self) -> list[str]:
        """As the card's own, but judged on held-out rows and with remedies that name the screen's controls."""
        cautions = [*self.table_cautions, *self._constant_caution("Raise the limit or allow more rules")]
        for attribute in self.final.rows.groups:
            cautions += self._limit_caution(attribute)
        return cautions + self._small_groups_caution() + evidence_caution(self.model.rules_)

    def to_csv(self) -> str:
        """The rules with their points and evidence, then a line that gives the cut-off."""
        card = self.model
        last = {"rule": [f"Cut-off: the least total that gets {card.favourable_}"], "points": [card.cutoff_]}
        return to_csv(pd.concat([card.rules_.astype({"rows": "Int64"}), pd.DataFrame(last)]))

    def _limit_caution(self, attribute: str) -> list[str]:
        card, worst = self.model, self.final.worst_gap(attribute)
        if attribute not in card.gaps_["attribute"].tolist():
            return [f"The limit does not cover {attribute}: it needs groups of {MIN_ROWS} training rows."]
        if self.final.estimates["DS", attribute][1] > card.max_ds:
            missed = f"the whole interval of DS by {attribute} is above it"
        elif worst.low > card.max_ds:
            missed = f"{worst.group} falls {100 * worst.value:.1f} points behind {worst.reference}"
        else:
            return []
        hidden = not card.worst_group and card.gaps_.set_index("attribute").at[attribute, "low"] > card.max_ds
        remedy = " DS is a mean over groups: apply the limit to the worst group." if hidden else ""
        return [f"The limit held on the training rows, but on held-out rows {missed}.{remedy}"]

    def _performance(self) -> str:
        """Accuracy beside the baseline's, and the widest gap on any attribute."""
        ours, theirs = (part.estimates["Accuracy", ""][0] for part in (self.final, self.baseline))
        text = f"It is right for {ours:.1%} of held-out people, against {theirs:.1%} for a constant answer."
        gaps = {name: gap for name in self.final.rows.groups if (gap := self.final.worst_gap(name)).value > 0}
        if not gaps:
            return text
        name = max(gaps, key=gaps.__getitem__)
        gap = gaps[name]
        return (
            f"{text} Its worst gap is by {name}: {gap.group} is {100 * gap.value:.1f} points behind {gap.reference} "
            f"(95% interval {interval_text(gap.low, gap.high, percent=True)})."
        )
