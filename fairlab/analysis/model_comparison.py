"""`compare_models`: every model of a table on one scale of accuracy against a gap, and the one to use."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.arguments import choice
from fairlab._utils.resources import Device
from fairlab._utils.text import listing
from fairlab.analysis.model_audit import ModelAudit, audit_fitted
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.settings import Choices, Source
from fairlab.data.dataset import prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError, Question, describe, warn_all
from fairlab.metrics.metric import Metric, as_metric
from fairlab.models.candidates import (
    Attempts,
    gap_name,
    gap_text,
    held_out_cautions,
    limited_attribute,
    named_models,
    python_for,
)
from fairlab.models.evaluation import AWARE, BLIND, KINDS, OWN, RULES, SCORECARD, TREES, Evaluation, Fitted, Split
from fairlab.models.study import RuleStudy
from fairlab.results import Caution, Result
from fairlab.rules.parity import ACCURACY, BALANCED, MAX_GAP, OBJECTIVES, PARITY, is_lopsided, lead, points
from fairlab.rules.settings import ModelSettings
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH

RECORDED = "The recorded outcomes"
# The column of the table that holds each objective.
MEASURES = {ACCURACY: "accuracy", BALANCED: "balanced"}
# Keeping one's own model is the simplest course, and one that must read the group is the hardest to defend.
SIMPLEST_FIRST = (OWN, SCORECARD, RULES, TREES, BLIND, AWARE)
# With intervals of the gap as wide as this, the models' order along it is mostly chance.
TOO_WIDE = 0.15


class ModelComparison(Result):
    """What `compare_models` found. Its methods take a `name` from `table["model"]`.

    Attributes
    ----------
    recommended : str or None
        The model to use: of those that are useful and meet the limit on held-out rows, the most accurate, which is
        `best`, or a simpler one that cannot be told from it. None if there is no such model.
    reason : str
        Why, in one sentence.
    summary : str
        That, with the figures behind it and the columns that were left out.
    table : DataFrame
        A line a model, on the same held-out rows: `model`, `kind`, and `accuracy`, `balanced` accuracy and the `gap`,
        each with `_low` and `_high`. `meets_limit` is about the gap on these rows. A model is `useful` if it does
        better than always giving the commonest answer, and `constant` if instead it gives nearly everyone one answer.
    attribute, constraint : str
        Which gap that is: the highest group's rate less the lowest's.
    max_gap, objective
        The limit, and what the models are judged by.
    cautions : list of Caution
        What could mislead about the whole comparison, and any model that could not be fitted.

    Examples
    --------
    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> compared = fairlab.compare_models(table[["age", "amount", "credit"]][:100], spec, max_gap=0.1)
    >>> compared.model("Scorecard").max_ds, compared.cautions_on("Constant answer")[0].kind
    (0.1, 'no_better')
    """

    def __init__(
        self,
        split: Split,
        settings: ModelSettings,
        trees: Attempts,
        own: Attempts,
        card: Fitted | Exception,
        study: RuleStudy | Exception,
    ) -> None:
        self.split, self.settings, self.attribute = split, settings, limited_attribute(split, settings)
        self.constraint, self.max_gap, self.objective = settings.constraint, settings.max_gap, settings.objective
        tried = {RULES: study, **trees, SCORECARD: card, **own}
        self._study, self._models = study, {name: one for name, one in tried.items() if isinstance(one, Fitted)}
        curve = study.curve if isinstance(study, RuleStudy) else {}
        self.thresholds = {f"Rules at DCI ≤ {at.max_dci:g}, proxy score ≤ {at.max_proxy:g}": at for at in curve}
        lines = [self._line(name, RULES, curve[at]) for name, at in self.thresholds.items()]
        lines += [self._line(model.name, model.kind, model.choosing) for model in self._models.values()]
        self.table = pd.DataFrame(sorted(lines, key=lambda line: KINDS.index(line["kind"])))
        self.best, self.recommended = self._choose()
        self.cautions = [*_failures(tried), *split.cautions, *self._doubts()]

    def model(self, name: str) -> Any:
        """The fitted estimator, which takes rows of the table. For a column of scores, None."""
        return self.fitted(name).model

    def figures(self, name: str) -> pd.DataFrame:
        """A model's figures on other held-out rows than those of `table`, which choosing it has not flattered.

        The columns are model, figure, attribute, value, low, high and rows.
        """
        return self.fitted(name).final.figures.assign(model=name)

    def changes(self, name: str, against: str | None = None) -> pd.DataFrame:
        """Who gains and who loses, on the rows of `figures`, if this model replaces another or the recorded outcomes.

        The columns are attribute, group, rows, and how many of those `gain` the favourable answer or `lose` it.
        """
        rows, after, lines = self.split.final, self.fitted(name).final.granted, []
        before = rows.truth if against in (None, RECORDED) else self.fitted(against).final.granted
        for attribute, groups in rows.groups.items():
            moves = (None, after & ~before, before & ~after)
            counts = np.array([np.bincount(groups.codes, moved, len(groups.categories)) for moved in moves], dtype=int)
            lines += [(attribute, group, *line) for group, line in zip(groups.categories, counts.T, strict=True)]
        return pd.DataFrame(lines, columns=["attribute", "group", "rows", "gain", "lose"])

    def audit(self, name: str, metric: Metric | str | None = None) -> ModelAudit:
        """`audit_model` for one of the models, on the rows of `figures`."""
        return audit_fitted(self.fitted(name), None if metric is None else as_metric(self.split.train, metric))

    def code(self, name: str) -> str:
        """Python that sets `model` to this one again, once `fairlab` and `table` are known. Empty for your own."""
        code = self.fitted(name).code
        return f"spec = fairlab.{self.split.train.spec!r}\n{code}" if code else ""

    def cautions_on(self, name: str) -> list[Caution]:
        """What could mislead about one model, beyond what holds for them all."""
        model = self.fitted(name)
        notes = [note for note in model.notes if note not in self.cautions and note.kind != "limit_unsure"]
        return held_out_cautions(model.choosing, self.attribute, self.settings) + notes

    def fitted(self, name: Any) -> Fitted:
        """The model with its held-out answers. Rules are filtered when they are first asked for."""
        if name not in self._models and isinstance(self._study, RuleStudy) and name in self.thresholds:
            rules = self._study.at(self.thresholds[name])
            self._models[name] = replace(rules, name=name, code=python_for(self.split, rules.model))
        if name not in self._models:
            raise InputError(f"There is no model {name!r}. Choose from {listing(self.table['model'][::-1], 8)}.")
        return self._models[name]

    @property
    def nearest(self) -> str | None:
        """The best useful model whose gap may be within the limit, by its interval; else that with the least gap."""
        useful = self.table[self.table["useful"]].dropna(subset="gap").set_index("model")
        near = useful.loc[useful["gap_low"] <= self.max_gap, MEASURES[self.objective]]
        return near.idxmax() if len(near) else useful["gap"].idxmin() if len(useful) else None

    def _line(self, name: str, kind: str, answers: Evaluation) -> dict[str, Any]:
        gap, useful = answers.worst_gap(self.attribute, self.constraint), answers.is_useful(self.objective)
        figures = {column: answers.estimates[OBJECTIVES[key].capitalize(), ""] for key, column in MEASURES.items()}
        figures["gap"], line = np.array(gap[:3]), {"model": name, "kind": kind}
        for column, (value, low, high) in figures.items():
            line |= {column: value, f"{column}_low": low, f"{column}_high": high}
        constant = answers.constant is not None and not useful
        return {**line, "constant": constant, "meets_limit": gap.value <= self.max_gap + 1e-12, "useful": useful}

    def _choose(self) -> tuple[str | None, str | None]:
        """The best eligible model, and the simplest kind's best that a paired test cannot tell from it."""
        rows, eligible = self.split.choosing, self.table[self.table["useful"] & self.table["meets_limit"]]
        ranked = eligible.sort_values(MEASURES[self.objective], ascending=False, kind="stable").drop_duplicates("kind")
        if ranked.empty:
            return None, None
        best = self.fitted(ranked["model"].iloc[0])

        def as_good(name: str) -> bool:
            other = self.fitted(name).choosing.granted
            return not lead(best.choosing.granted, other, rows.truth, rows.dataset.design, self.objective).low > 0

        simplest_first = ranked.sort_values("kind", key=lambda kinds: kinds.map(SIMPLEST_FIRST.index))["model"]
        return best.name, next(filter(as_good, simplest_first))

    # In words

    @property
    def summary(self) -> str:
        return " ".join(filter(None, [self.reason, self.detail, self.split.train.left_out_text]))

    @property
    def reason(self) -> str:
        table, rows, words = self.table, self.split.choosing, self.split.train.words
        limit = f"the limit of {points(self.max_gap)} by {words.column(self.attribute)}"
        if table["gap"].isna().all():
            needed = f"it takes two groups of {MIN_ROWS} held-out rows"
            return f"There is {NOT_ENOUGH} for a gap by {words.column(self.attribute)}: {needed}."
        if not table["useful"].any():
            return (
                f"No model is recommended: each is no better than always giving the commonest answer "
                f"({words.outcome(rows.share > 0.5)}), or better by too little to tell on {len(rows):,} held-out rows."
            )
        if self.recommended is None:
            return f"No model is recommended: none that is better than a constant answer meets {limit}."
        if self.recommended != self.best:
            return (
                f"Use “{self.recommended}”: it meets {limit}, and is simpler than “{self.best}” and about as accurate."
            )
        most = "the most accurate" if self.objective == ACCURACY else "the best by balanced accuracy"
        only = (table["useful"] & table["meets_limit"]).sum() == 1
        return f"Use “{self.recommended}”: it is {'the only useful model' if only else most} that meets {limit}."

    @property
    def detail(self) -> str:
        """The figures behind `reason`, and what to do if it names no model."""
        return "" if self.table["gap"].isna().all() else " ".join(self._details())

    def _details(self) -> Iterator[str]:
        table, rows, measure = self.table.set_index("model"), self.split.choosing, MEASURES[self.objective]

        def figures(name: str) -> str:
            score, gap = table.at[name, measure], gap_text(*table.loc[name, ["gap", "gap_low", "gap_high"]])
            return f"{score:.1%} {OBJECTIVES[self.objective]} and a {gap_name(self.constraint)} of {gap}"

        if (told := self.recommended or self.nearest) is not None:
            if self.recommended is not None:
                yield f"It has {figures(told)}. {self._check(self.fitted(told).final)}"
            elif table.at[told, "gap_low"] <= self.max_gap:
                yield f"Of those that may miss it only by chance, the best is “{told}”, with {figures(told)}."
            else:
                yield f"The nearest to it is “{told}”, with {figures(told)}."
            if told == AWARE:
                column = rows.dataset.words.column(self.attribute)
                yield f"It reads each person’s {column}, which the law often forbids."
            if self.objective == BALANCED:
                granted = np.average(self.fitted(told).choosing.granted, weights=rows.mass)
                yield f"It gives {granted:.0%} the favourable answer, where {rows.share:.0%} had it."
        present = next(iter(table.index[(table["kind"] == OWN) & table["gap"].notna()]), TREES)
        if present in table.index and present != told and table.at[present, "useful"]:
            subject = "Unrepaired trees have" if present == TREES else f"“{present}” has"
            yield f"{subject} {figures(present)}."
        if self.recommended is None and self.objective == ACCURACY and is_lopsided(rows.truth, rows.dataset.design):
            yield "One outcome is much rarer, so aim for balanced accuracy."

    def _check(self, final: Evaluation) -> str:
        """How the choice stands on the rows that had no part in it."""
        gap = final.worst_gap(self.attribute, self.constraint).value
        where = f"On {len(final.rows):,} other held-out rows"
        if not final.is_useful(self.objective):
            return f"{where} it is little or no better than a constant answer, so this may be chance."
        if np.isnan(gap):
            return f"{where} the groups are too small to check that."
        return f"{where} the gap is {100 * gap:.1f} points{', over the limit' if gap > self.max_gap else ''}."

    def _doubts(self) -> Iterator[Caution]:
        spec, rows, table = self.split.train.spec, self.split.choosing, self.table
        for name in table.loc[table["kind"] == OWN, "model"]:
            text = f"{name} may have been fitted on the held-out rows. If so, it looks more accurate here than it is."
            yield Caution(text, "seen_rows", model=name)
        useful = table[table["useful"]].dropna(subset="gap")
        notes = [note for name in useful["model"] if name in self._models for note in self._models[name].notes]
        if supported := [note.facts["supported"] for note in notes if note.kind == "limit_unsure"]:
            text = (
                f"The groups are too small for a limit of {points(self.max_gap)} to hold reliably on new "
                f"people, so meeting it here is partly chance. They allow about {points(max(supported))}."
            )
            yield Caution(text, "limit_unsure", [self.attribute], supported=max(supported))
        elif len(useful) and (width := float(np.median(useful["gap_high"] - useful["gap_low"]))) > TOO_WIDE:
            text = (
                f"With {len(rows):,} held-out rows a gap’s interval is about {100 * width:.0f} points wide, so whether "
                "a model meets the limit here is partly chance."
            )
            yield Caution(text, "wide_gaps", [self.attribute], width=width)
        sizes = rows.groups[self.attribute].value_counts()
        if len(useful) and len(small := sizes.index[(sizes < MIN_ROWS) & (sizes > 0)]):
            text = f"The gaps leave out {listing(small)}: fewer than {MIN_ROWS} held-out rows."
            yield Caution(text, "small_groups", [self.attribute], groups=small.tolist())
        if spec.truth is not None:
            outcome, truth = map(self.split.train.words.column, (spec.outcome, spec.truth))
            text = (
                f"Accuracy here is agreement with {outcome}, not with {truth}. "
                f"To predict what really happened, make {truth} the outcome."
            )
            yield Caution(text, "not_the_truth", [spec.outcome, spec.truth])

    def _tables(self) -> list[pd.DataFrame]:
        listed = (self.table["kind"] != RULES) | (self.table["model"] == self.recommended)
        columns = ["model", MEASURES[self.objective], "gap", "gap_low", "gap_high", "meets_limit", "useful"]
        return [self.table.loc[listed, columns].round(3)]


def _failures(tried: Mapping[str, Any]) -> Iterator[Caution]:
    for name, error in tried.items():
        if isinstance(error, Question):
            why = f"{error.question} Give the answer beside the model, as (model, {{{error.setting!r}: ...}})."
            yield Caution(f"{name} could not be compared. {why}", "failed", model=name)
        elif isinstance(error, Exception):
            yield Caution(f"{name} could not be compared. {describe(error)}", "failed", model=name)


def compare_models(
    table: pd.DataFrame,
    spec: Spec,
    models: Any = None,
    *,
    attribute: str | None = None,
    constraint: str = PARITY,
    max_gap: float = MAX_GAP,
    objective: str = ACCURACY,
    device: Device = None,
) -> ModelComparison:
    """Accuracy against a gap for DAAR at each threshold, a scorecard, boosted trees, their repairs and your models.

    They are fitted on `training_rows` and judged on the same other rows. One that fails is named in the cautions.

    Parameters
    ----------
    table : DataFrame
    spec : Spec
    models : model or dict of models by name, optional
        Your own: an estimator or function as for `audit_model`, or ``(model, {"columns": [...]})`` with any of that
        function's columns, classes, cutoff and encode. Or a column, which no other model then reads: the name of one
        of answers or probabilities, ``(column, cutoff)`` or ``(column, cutoff, "below")`` for other scores, and
        ``(column, ["Low"])`` for a score in words, with those that are favourable.
    attribute : str, optional
        Whose groups are compared, and the limit set for. By default the first protected one.
    constraint, max_gap, objective
        As for `FairPostprocessor`. The scorecard and the repairs are fitted to them, and every model is judged by them.
    device : str, optional
        Where rules are mined.

    Returns
    -------
    ModelComparison

    Examples
    --------
    A hundred rows are too few to recommend any model:

    >>> import fairlab
    >>> table, spec = fairlab.load_example("german")
    >>> print(fairlab.compare_models(table[["age", "amount", "credit"]][:100], spec).reason)
    There is not enough data for a gap by age: it takes two groups of 20 held-out rows.
    """
    settings, dataset = ModelSettings(attribute, constraint, max_gap, objective), prepare(table, spec)
    if attribute is not None:
        choice("attribute", attribute, spec.protected)
    steps = Pipeline(Source(), dataset, Choices(model_settings=settings), device, own_models=named_models(models))
    compared = steps["models"]
    warn_all(compared.cautions)
    return compared
