"""Every model of a table on one scale of accuracy against a gap, and the one to use."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.text import label, listing
from fairlab.errors import InputError, Question, describe
from fairlab.models.candidates import (
    AWARE,
    BLIND,
    KINDS,
    OWN,
    RULES,
    TREES,
    Attempts,
    ScorecardResult,
    gap_name,
    judged,
    limited_attribute,
    python_for,
)
from fairlab.models.evaluation import Evaluation, Fitted, Split, table_cautions
from fairlab.models.study import SCORECARD, THRESHOLDS, Curve, RuleStudy
from fairlab.results import Caution
from fairlab.rules.parity import ACCURACY, BALANCED, OBJECTIVES, is_lopsided, lead, points
from fairlab.rules.settings import ModelSettings, Thresholds
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

RECORDED = "The recorded outcomes"
# The column of the table that holds each objective.
MEASURES = {ACCURACY: "accuracy", BALANCED: "balanced"}
# Keeping one's own model is the simplest course, and one that must read the group is the hardest to defend.
SIMPLEST_FIRST = (OWN, SCORECARD, RULES, TREES, BLIND, AWARE)
# With intervals of the gap as wide as this, the models' order along it is mostly chance.
TOO_WIDE = 0.15


class Standings:
    """The models of a `split`, judged on its choosing rows. Any that could not be fitted is given as its error.

    `table` has a line a model. `best` is the most accurate of those that are useful and meet the limit, and
    `recommended` the simplest of them that cannot be told from it. Either may be None.
    """

    def __init__(
        self,
        split: Split,
        settings: ModelSettings,
        trees: Attempts,
        own: Attempts,
        card: ScorecardResult | Exception,
        study: RuleStudy | Exception,
        curve: Curve | Exception,
    ) -> None:
        self.split, self.settings, self.attribute = split, settings, limited_attribute(split, settings)
        tried: dict[str, Any] = {**trees, SCORECARD: card, **own}
        self._models = {name: model for name, model in tried.items() if isinstance(model, Fitted)}
        lines = [model.points for model in sorted(self._models.values(), key=lambda model: KINDS.index(model.kind))]
        self.thresholds: dict[str, Thresholds] = {}
        self._study = study
        if isinstance(curve, Curve):
            traced = curve.points[curve.points["model"] == THRESHOLDS]
            pairs = [Thresholds(*pair) for pair in traced[["max_dci", "max_proxy"]].fillna(1).to_numpy().tolist()]
            self.thresholds = {_rules_name(pair): pair for pair in pairs}
            lines.insert(0, traced.assign(model=list(map(_rules_name, pairs)), kind=RULES))
        self.table = self._tabled(pd.concat(lines, ignore_index=True))
        self.best, self.recommended = self._choose()
        self.cautions = [*_failures({RULES: curve, **tried}), *table_cautions(split), *self._own_cautions()]

    def fitted(self, name: Any) -> Fitted[Any]:
        """The model of that name. Rules are filtered when they are first asked for."""
        if name not in self._models and isinstance(self._study, RuleStudy) and name in self.thresholds:
            rules = self._study.at(self.thresholds[name])
            self._models[name] = replace(rules, name=name, kind=RULES, code=python_for(self.split, rules.model))
        if name not in self._models:
            raise InputError(f"There is no model {name!r}. Choose from {listing(self.table['model'][::-1], 8)}.")
        return self._models[name]

    def changes(self, name: str, against: str | None) -> pd.DataFrame:
        """Who gains and who loses on the final rows, if this model replaces another or the recorded outcomes."""
        rows = self.split.final
        before = Evaluation(rows, RECORDED, rows.truth) if against in (None, RECORDED) else self.fitted(against).final
        return self.fitted(name).final.changes(before)

    def cautions_on(self, name: str) -> list[Caution]:
        """What could mislead about one model, beyond what holds for them all."""
        model = self.fitted(name)
        notes = [note for note in model.notes if note not in self.cautions and note.kind != "limit_unsure"]
        return judged(model.choosing, self.attribute, self.settings) + notes

    @property
    def nearest(self) -> str | None:
        """The best useful model whose gap may be within the limit, by its interval; else that with the least gap."""
        useful = self.table[self.table["useful"]].dropna(subset="gap").set_index("model")
        near = useful.loc[useful["gap_low"] <= self.settings.max_gap, MEASURES[self.settings.objective]]
        return near.idxmax() if len(near) else useful["gap"].idxmin() if len(useful) else None

    @property
    def reason(self) -> str:
        """Which model to use and why, or why none, in one sentence."""
        table, limit = self.table, f"the limit of {points(self.settings.max_gap)} by {self._attribute_name}"
        if table["gap"].isna().all():
            needed = f"it takes two groups of {MIN_ROWS} held-out rows"
            return f"There is {NOT_ENOUGH} for a gap by {self._attribute_name}: {needed}."
        if not table["useful"].any():
            commonest = label(self.split.sides.answers[self.split.final.commonest])
            return (
                f"No model is recommended: each is no better than always answering “{commonest}”, or better by too "
                f"little to tell on {len(self.split.choosing):,} held-out rows."
            )
        if self.recommended is None:
            return f"No model is recommended: none that is better than a constant answer meets {limit}."
        most = "the most accurate" if self.settings.objective == ACCURACY else "the best by balanced accuracy"
        if self.recommended == self.best:
            only = (table["useful"] & table["meets_limit"]).sum() == 1
            return f"Use “{self.recommended}”: it is {'the only useful model' if only else most} that meets {limit}."
        return f"Use “{self.recommended}”: it meets {limit}, and is simpler than “{self.best}” and about as accurate."

    @property
    def detail(self) -> str:
        """The figures behind `reason`, and what to do if it names no model."""
        table, rows = self.table.set_index("model"), self.split.choosing
        if table["gap"].isna().all():
            return ""
        sentences, told = [], self.recommended
        if self.recommended is not None:
            sentences += [f"It has {self._figures(self.recommended)}.", self._check(self.recommended)]
            if table.at[self.recommended, "kind"] == AWARE:
                sentences.append(f"It reads each person’s {self._attribute_name}, which the law often forbids.")
        elif told := self.nearest:
            sentences.append(f"The nearest choice is “{told}”, with {self._figures(told)}.")
        if told is not None and self.settings.objective == BALANCED:
            granted, due = (
                np.average(side, weights=rows.mass) for side in (self.fitted(told).choosing.granted, rows.truth)
            )
            sentences.append(f"It gives {granted:.0%} the favourable answer, where {due:.0%} had it.")
        present = next(iter(table.index[(table["kind"] == OWN) & table["gap"].notna()]), TREES)
        if present in table.index and present != told and table.at[present, "useful"]:
            subject = "Unrepaired trees have" if present == TREES else f"“{present}” has"
            sentences.append(f"{subject} {self._figures(present, in_full=False)}.")
        if (
            self.recommended is None
            and self.settings.objective == ACCURACY
            and is_lopsided(rows.truth, rows.dataset.design)
        ):
            sentences.append("One outcome is much rarer, so aim for balanced accuracy.")
        return " ".join(sentences)

    @property
    def _attribute_name(self) -> str:
        return self.split.train.words.column(self.attribute)

    def _figures(self, name: str, in_full: bool = True) -> str:
        line, objective = self.table.set_index("model").loc[name], self.settings.objective
        gap, (low, high) = 100 * line["gap"], 100 * line[["gap_low", "gap_high"]]
        if not in_full:
            return f"{line[MEASURES[objective]]:.1%} and {gap:.1f} points"
        return (
            f"{line[MEASURES[objective]]:.1%} {OBJECTIVES[objective]} and a {gap_name(self.settings.constraint)} of "
            f"{gap:.1f} points ({low:.1f} to {high:.1f})"
        )

    def _check(self, name: str) -> str:
        """How the choice stands on the rows that had no part in it."""
        final, settings = self.fitted(name).final, self.settings
        gap = final.worst_gap(self.attribute, settings.constraint).value
        where = f"On {len(final.rows):,} other held-out rows"
        if not final.is_useful(settings.objective):
            return f"{where} it is little or no better than a constant answer, so this may be chance."
        if np.isnan(gap):
            return f"{where} the groups are too small to check that."
        return f"{where} the gap is {100 * gap:.1f}{', over the limit' if gap > settings.max_gap else ''}."

    def _tabled(self, lines: pd.DataFrame) -> pd.DataFrame:
        lines = lines[lines["attribute"] == self.attribute].drop_duplicates("model", keep="last")
        lines = lines.rename(columns=lambda name: name.replace(self.settings.constraint, "gap"))
        figures = [f"{name}{end}" for name in (*MEASURES.values(), "gap") for end in ("", "_low", "_high")]
        useful = lines[f"useful_{self.settings.objective}"]
        verdicts = {"meets_limit": lines["gap"] <= self.settings.max_gap + 1e-12, "useful": useful}
        table = lines[["model", "kind", *figures]].assign(constant=lines["constant"] & ~useful, **verdicts)
        return table.reset_index(drop=True)

    def _choose(self) -> tuple[str | None, str | None]:
        objective, rows = self.settings.objective, self.split.choosing
        eligible = self.table[self.table["useful"] & self.table["meets_limit"]]
        ranked = eligible.sort_values(MEASURES[objective], ascending=False, kind="stable").drop_duplicates("kind")
        if ranked.empty:
            return None, None
        best = self.fitted(ranked["model"].iloc[0])

        def as_good(name: str) -> bool:
            other = self.fitted(name).choosing.granted
            return not lead(best.choosing.granted, other, rows.truth, rows.dataset.design, objective).low > 0

        simplest_first = ranked.sort_values("kind", key=lambda kinds: kinds.map(SIMPLEST_FIRST.index))["model"]
        return best.name, next(filter(as_good, simplest_first))

    def _own_cautions(self) -> list[Caution]:
        spec, rows, table, cautions = self.split.train.spec, self.split.choosing, self.table, []
        for name in table.loc[table["kind"] == OWN, "model"]:
            text = f"{name} may have been fitted on the held-out rows. If so, it looks more accurate here than it is."
            cautions.append(Caution(text, "seen_rows", model=name))
        useful = table[table["useful"]].dropna(subset="gap")
        notes = [note for name in useful["model"] if name in self._models for note in self._models[name].notes]
        if supported := [note.facts["supported"] for note in notes if note.kind == "limit_unsure"]:
            text = (
                f"The groups are too small for a limit of {points(self.settings.max_gap)} to hold reliably on new "
                f"people, so meeting it here is partly chance. They can support about {points(max(supported))}."
            )
            cautions.append(Caution(text, "limit_unsure", [self.attribute], supported=max(supported)))
        elif len(useful) and (width := float(np.median(useful["gap_high"] - useful["gap_low"]))) > TOO_WIDE:
            text = (
                f"With {len(rows):,} held-out rows a gap’s interval is about {100 * width:.0f} points wide, so whether "
                "a model meets the limit here is partly chance."
            )
            cautions.append(Caution(text, "wide_gaps", [self.attribute], width=width))
        sizes = rows.groups[self.attribute].value_counts()
        if len(useful) and len(small := sizes.index[(sizes < MIN_ROWS) & (sizes > 0)]):
            text = f"The gaps leave out {listing(small)}: fewer than {MIN_ROWS} held-out rows."
            cautions.append(Caution(text, "small_groups", [self.attribute], groups=small.tolist()))
        if spec.truth is not None:
            outcome, truth = map(self.split.train.words.column, (spec.outcome, spec.truth))
            text = (
                f"Accuracy here is agreement with {outcome}, not with {truth}. "
                f"To predict what really happened, make {truth} the outcome."
            )
            cautions.append(Caution(text, "not_the_truth", [spec.outcome, spec.truth]))
        return cautions


def _rules_name(thresholds: Thresholds) -> str:
    return f"Rules at DCI ≤ {thresholds.max_dci:g}, proxy score ≤ {thresholds.max_proxy:g}"


def _failures(tried: Mapping[str, Any]) -> list[Caution]:
    return [
        Caution(f"{name} could not be compared. {_why(error)}", "failed", model=name)
        for name, error in tried.items()
        if isinstance(error, Exception)
    ]


def _why(error: Exception) -> str:
    if isinstance(error, Question):
        return f"{error.question} Give the answer beside the model, as (model, {{{error.setting!r}: ...}})."
    return describe(error)
