"""Rules mined once from a table, to be filtered, compared and explained without further fitting."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from fairlab._utils.devices import Device
from fairlab._utils.frames import counted
from fairlab.io.export import to_csv
from fairlab.mining.lattice import SearchTooLarge
from fairlab.models.evaluation import Evaluation, Fitted, HeldOut, Split, model_bins, table_cautions
from fairlab.models.tradeoff import CURRENT, UNFILTERED, Curve, trace_curve
from fairlab.rules.daar import DAAR
from fairlab.rules.ladder import Ladder, dci_ladder, proxy_ladder
from fairlab.rules.settings import MiningSettings, Thresholds
from fairlab.rules.voting import IndexedRows
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

KEPT = "Kept rules"


class RuleStudy:
    """The rules of the training rows; `model` keeps them all. The outcome is favourable against the rest.

    Where the search would pass its limit, it is made for shorter rules, and `cautions` say so.
    """

    def __init__(self, split: Split, mining: MiningSettings, device: Device = None) -> None:
        self.split, self.mining = split, mining
        self.model = _mine(split, mining, device)
        self.cautions = table_cautions(split)
        if (length := self.model.max_length or 0) < mining.max_length:
            self.cautions.append(
                f"The search was lowered to rules of at most {counted(length - 1, 'condition')}, since longer ones "
                "are too many in a table this wide. For longer rules, raise the support or leave out columns."
            )
        parts = split.choosing, split.final
        self._indexed = {rows: IndexedRows(self.model._mined, self.model._codes(rows.dataset.frame)) for rows in parts}
        self.unfiltered = self.vote(split.final, UNFILTERED, torch.ones_like(self.model._kept))
        self.ladders = self._ladders()

    @cached_property
    def order(self) -> np.ndarray:
        """The rules, so arranged that the first few are varied: the widest of each rung, then the next widest."""
        widest = self.model.rules_["hits"].sort_values(ascending=False, kind="stable")
        rungs = [ladder.rungs.codes[widest.index] for ladder in self.ladders.values() if len(ladder.rungs)]
        return widest.groupby(rungs or 0 * widest).cumcount().sort_values(kind="stable").index.to_numpy()

    def at(self, thresholds: Thresholds) -> "RuleResult":
        """The rules that pass these thresholds. The published method has no proxy threshold."""
        max_proxy = None if self.mining.published else thresholds.max_proxy
        model = self.model._refiltered(max_dci=thresholds.max_dci, max_proxy=max_proxy)
        choosing, final = (
            self.vote(self.split.choosing, CURRENT, model._kept),
            self.vote(self.split.final, KEPT, model._kept),
        )
        _ = final.estimates, self.unfiltered.estimates  # now, in the job's thread, and not while a page waits
        return RuleResult(self.split, model, choosing, final, self.unfiltered, self)

    def curve(self) -> Curve:
        """Accuracy and the gaps over the thresholds, on the choosing rows."""
        return trace_curve(self.model._mined, partial(self.vote, self.split.choosing), not self.mining.published)

    def vote(self, rows: HeldOut, name: str, kept: torch.Tensor) -> Evaluation:
        """The answers of a selection of the mined rules."""
        decided = self._indexed[rows].decide(kept)
        granted = decided.labels.numpy() == list(self.model.classes_).index(rows.sides.answers[1])
        return Evaluation(rows, name, granted, decided.fallback.numpy(), decided.unmatched.numpy())

    def _ladders(self) -> dict[str, Ladder]:
        """The rules arranged by what each threshold measures, under that threshold's name."""
        model, train = self.model, self.split.train
        codes = model._codes(train.frame).cpu().numpy()
        return {
            "max_dci": dci_ladder(model._mined, model._items, model.classes_),
            "max_proxy": proxy_ladder(model._mined, model._items, codes, train.design.mass(len(train))),
        }


def _mine(split: Split, mining: MiningSettings, device: Device) -> DAAR:
    ours: dict[str, Any] = {"class_weight": "balanced", "min_improvement": mining.min_improvement}
    model = DAAR(
        list(split.train.spec.protected),
        min_support=mining.min_support,
        min_confidence=mining.min_confidence,
        max_length=mining.max_length,
        max_dci=1,
        bins=model_bins(split.train),
        device=device,
        **({} if mining.published else ours),
    )
    try:
        model._fit(*split.training_rows())
    except SearchTooLarge as error:
        if error.conditions < 2:
            raise
        return _mine(split, replace(mining, max_length=error.conditions), device)
    model._deserved = split.sides.deserved
    return model


@dataclass(frozen=True, eq=False, repr=False)
class RuleResult(Fitted[DAAR]):
    """The rules that pass two thresholds. The baseline is the vote of all mined rules."""

    study: RuleStudy

    @property
    def headline(self) -> str:
        kept = self.model.rules_["kept"]
        return f"{kept.sum():,} of {counted(len(kept), 'rule')} for {self.split.train.spec.outcome} are kept."

    @property
    def cautions(self) -> list[str]:
        return [*self.study.cautions, *self._own_cautions(), *self._small_groups_caution()]

    def decided_by(self, threshold: str) -> np.ndarray:
        """The rules that the other threshold lets through, so that "max_dci" or "max_proxy" decides on them."""
        limits = {"max_dci": self.model.max_dci, "max_proxy": self.model.max_proxy, threshold: None}
        return self.model._mined.kept(**limits).numpy()

    def people(self) -> pd.DataFrame:
        """The final rows by id: each one's answer `unfiltered` and `filtered`, the `actual` outcome, and `changed`."""
        rows, now, before = self.final.rows, self.final.granted, self.baseline.granted
        sides = {"unfiltered": before, "filtered": now, "actual": rows.truth}
        named = {name: rows.sides.named(granted) for name, granted in sides.items()}
        return pd.DataFrame({**named, "changed": now != before}, index=rows.dataset.frame.index)

    def to_csv(self) -> str:
        """Every mined rule, with its measures and the filter's verdict."""
        return to_csv(self.model.rules_)

    def _own_cautions(self) -> list[str]:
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

    def _performance(self) -> str:
        """Accuracy, and DS by the attribute on which the kept rules are least even."""
        before, now = ({key: ends[0] for key, ends in part.estimates.items()} for part in (self.baseline, self.final))
        known = [name for name in self.final.rows.groups if not np.isnan(now["DS", name])]
        shown = {"accuracy": (("Accuracy", ""), ".1%")}
        if known:
            attribute = max(known, key=lambda name: now["DS", name])
            shown = {f"DS by {attribute}": (("DS", attribute), ".3f"), **shown}
        if self.model.rules_["kept"].all():
            return f"On held-out rows {' and '.join(f'{n} is {now[key]:{form}}' for n, (key, form) in shown.items())}."
        moves = (f"{name} from {before[key]:{form}} to {now[key]:{form}}" for name, (key, form) in shown.items())
        text = f"Dropping the others takes {' and '.join(moves)}"
        ends = ((before[key], *self.final.estimates[key][1:]) for key, _ in shown.values())
        slight = all(low <= old <= high for old, low, high in ends)
        return f"{text}, within the uncertainty of {len(self.final.rows):,} held-out rows." if slight else f"{text}."
