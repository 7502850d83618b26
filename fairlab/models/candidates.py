"""The models that are compared on a table's held-out rows, each with the Python that builds it."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier

from fairlab._utils.arguments import choice, finite_number
from fairlab._utils.devices import Device
from fairlab._utils.frames import counted, kind_of, label, require_column
from fairlab.data.dataset import prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.export import to_csv
from fairlab.models.adapter import Adapter, read_answers
from fairlab.models.evaluation import (
    Evaluation,
    Fitted,
    HeldOut,
    Split,
    interval_text,
    model_bins,
    split_rows,
    table_cautions,
)
from fairlab.models.repair import FairPostprocessor
from fairlab.models.tradeoff import CONSTANT, SCORECARD
from fairlab.models.trees import BoostedTrees
from fairlab.rules.scorecard import Scorecard
from fairlab.rules.scorecard_review import evidence_caution
from fairlab.rules.settings import ScorecardSettings
from fairlab.stats.design import Floats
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
    card._fit(X, y, weights, groups).label_encoder_ = split.sides.deserved
    majority = np.full(len(split.final), np.average(train.favourable, weights=weights) > 0.5)
    baseline = Evaluation(split.final, CONSTANT, majority)
    return ScorecardResult(
        split, card, _answers(card, split.choosing), _answers(card, split.final), baseline, table_cautions(split)
    )


def _answers(card: Scorecard, rows: HeldOut) -> Evaluation:
    return Evaluation(rows, SCORECARD, card.total_points(rows.dataset.frame) >= card.cutoff_)


@dataclass(frozen=True, eq=False, repr=False)
class ScorecardResult(Fitted[Scorecard]):
    """The baseline gives everyone the more frequent outcome."""

    table_cautions: list[str]

    @property
    def headline(self) -> str:
        return f"The scorecard has {counted(len(self.model.rules_), 'rule')}."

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


RULES, TREES, OWN = "Rules", "Boosted trees", "Your model"
BLIND, AWARE = "Repaired trees, blind", "Repaired trees, group known"
KINDS = (RULES, CONSTANT, SCORECARD, TREES, AWARE, BLIND, OWN)


class ScoreColumn(NamedTuple):
    """A model known only by a column: of answers or probabilities, or of scores with a cut-off and a side."""

    column: str
    cutoff: float | None = None
    side: str = "above"


def training_rows(table: pd.DataFrame, spec: Spec) -> tuple[pd.DataFrame, pd.Categorical, Floats | None]:
    """The 60% of a table's rows on which the workbench and `compare_models` fit their models.

    Fit your own model on these too, and it has not seen the rows on which it is compared.

    Parameters
    ----------
    table : DataFrame
    spec : Spec

    Returns
    -------
    X : DataFrame
        The features and the protected columns, cleaned, by row id.
    y : Categorical
        The outcome's two values, or "favourable" and "unfavourable" if it has more.
    weights : ndarray or None
        For `sample_weight`, if the spec has a weight.

    Examples
    --------
    >>> import fairlab
    >>> X, y, weights = fairlab.training_rows(*fairlab.load_example("german"))
    >>> X.shape, list(y.categories), weights
    ((600, 20), ['bad', 'good'], None)
    """
    return split_rows(prepare(table, spec)).training_rows()


def from_fitted(result: Fitted[Any], name: str, kind: str, cautions: Sequence[str]) -> Fitted[Any]:
    """Rules or a scorecard."""
    return replace(result, name=name, kind=kind, code=_python(result.model))


def constant_answer(split: Split) -> Fitted[Any]:
    return _judged(split, CONSTANT, DummyClassifier().fit(*split.training_rows()))


def boosted_trees(split: Split) -> Fitted[Any]:
    """Trees that read no protected column and heed no limit."""
    spec = split.train.spec
    return _judged(split, TREES, BoostedTrees(list(spec.protected), random_state=spec.seed).fit(*split.training_rows()))


def repaired_trees(split: Split, attribute: str, constraint: str, max_gap: float, blind: bool) -> Fitted[Any]:
    """Those trees, held to a limit by one attribute. The other attributes stay unread."""
    spec, (X, y, weights) = split.train.spec, split.training_rows()
    unread = [name for name in spec.protected if name != attribute]
    model = FairPostprocessor(
        BoostedTrees([] if blind else [attribute], random_state=spec.seed),
        [attribute],
        constraint=constraint,
        max_gap=max_gap,
        blind=blind,
        favourable=split.sides.answers[1],
        bins={name: edges for name, edges in model_bins(split.train).items() if name == attribute},
        random_state=spec.seed,
    )._fit(X.drop(columns=unread), y, weights, None if spec.cluster is None else split.train.frame[spec.cluster])
    arguments = f"X.drop(columns={unread!r}), y, weights" if unread else "X, y, weights"
    if spec.cluster is not None:
        by_id = "table" if spec.id is None else f"table.set_index({spec.id!r})"
        arguments += f", clusters={by_id}.loc[X.index, {spec.cluster!r}]"
    reads = [f"It reads {attribute} to set each person's cut-off, which the law forbids for many decisions."]
    cautions = model.cautions_ + ([] if blind else reads)
    return _judged(split, BLIND if blind else AWARE, model, arguments, cautions)


def own_model(split: Split, name: str, model: Any) -> Fitted[Any]:
    """What `audit_model` takes, a column's name, or the parts of a `ScoreColumn`."""
    if isinstance(model, str | tuple):
        scores = ScoreColumn(model) if isinstance(model, str) else ScoreColumn(*model)
        answers, model = [_column_answers(rows, scores) for rows in (split.choosing, split.final)], None
    else:
        answers = [Adapter(model, rows.dataset).answers.granted for rows in (split.choosing, split.final)]
    choosing, final = Evaluation(split.choosing, name, answers[0]), Evaluation(split.final, name, answers[1])
    cautions = []
    if choosing.estimates["Balanced accuracy", ""][2] < 0.5:
        cautions.append("It does worse than guessing, so its scores may be read the wrong way round.")
    return Fitted(split, model, choosing, final, final, name=name, kind=OWN, notes=cautions)


def constant_caution(answers: Evaluation) -> list[str]:
    if (found := answers.constant) is None:
        return []
    answer = label(answers.rows.sides.answers[found[0]])
    return [f"Nearly constant: {found[1]:.0%} of people get {answer!r}, so a small gap says nothing."]


def _column_answers(rows: HeldOut, scores: ScoreColumn) -> np.ndarray:
    dataset = rows.dataset
    name = require_column(dataset.frame, scores.column)
    if name == dataset.spec.outcome or name in dataset.features:
        raise InputError(f"The other models read {name!r}, so it cannot be compared with them. Ignore that column.")
    values = dataset.frame[name]
    if values.hasnans:
        raise InputError(
            f"{name!r} is empty in {counted(values.isna().sum(), 'held-out row')}. Drop the rows without it."
        )
    if scores.cutoff is None:
        return read_answers(values, dataset).granted
    if kind_of(values) != "number":
        raise InputError(f"A cut-off needs numbers, but {name!r} holds {label(values.iloc[0])!r} and the like.")
    cutoff, above = finite_number("The cut-off", scores.cutoff), choice("The side", scores.side, ("above", "below"))
    return (values >= cutoff if above == "above" else values <= cutoff).to_numpy()


def _judged(
    split: Split, name: str, model: Any, arguments: str = "X, y, weights", cautions: Sequence[str] = ()
) -> Fitted[Any]:
    choosing, final = (
        Evaluation(rows, name, model.predict(rows.dataset.frame[rows.dataset.features]) == split.sides.answers[1])
        for rows in (split.choosing, split.final)
    )
    model.label_encoder_ = split.sides.deserved
    return Fitted(
        split, model, choosing, final, final, name=name, kind=name, code=_python(model, arguments), notes=cautions
    )


def _python(model: BaseEstimator, arguments: str = "X, y, weights") -> str:
    """Lines that fit this model again, once `fairlab`, `table` and `spec` are known."""
    start = "X, y, weights = fairlab.training_rows(table, spec)\n"
    if isinstance(model, DummyClassifier):
        return f"from sklearn.dummy import DummyClassifier\n\n{start}model = DummyClassifier().fit({arguments})\n"
    settings = "".join(f"    {setting},\n" for setting in _settings(model))
    return f"{start}model = fairlab.{type(model).__name__}(\n{settings}).fit({arguments})\n"


def _settings(model: BaseEstimator) -> list[str]:
    defaults, settings = inspect.signature(type(model)).parameters, []
    for name, parameter in defaults.items():
        value = getattr(model, name)
        if isinstance(value, BaseEstimator):
            settings.append(f"fairlab.{type(value).__name__}({', '.join(_settings(value))})")
        elif name != "device" and value not in (parameter.default, [], {}):
            settings.append(f"{name}={value!r}")
    return settings
