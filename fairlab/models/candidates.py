"""The models that are compared on a table's held-out rows, each with the Python that builds it."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier

from fairlab._utils.arguments import choice, finite_number
from fairlab._utils.frames import counted, kind_of, label, require_column
from fairlab.data.dataset import prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.models.evaluation import Evaluation
from fairlab.models.fitted import Fitted
from fairlab.models.repair import FairPostprocessor
from fairlab.models.scoring import Scorer
from fairlab.models.split import HeldOut, Split, model_bins, split_rows
from fairlab.models.tradeoff import CONSTANT, SCORECARD
from fairlab.models.trees import BoostedTrees
from fairlab.stats.design import Floats

RULES, TREES, OWN = "Rules", "Boosted trees", "Your model"
BLIND, AWARE = "Repaired trees, blind", "Repaired trees, group known"
KINDS = (RULES, CONSTANT, SCORECARD, TREES, AWARE, BLIND, OWN)


class ScoreColumn(NamedTuple):
    """A model known only by a column: of answers or probabilities, or of scores with a cut-off and a side."""

    column: str
    cutoff: float | None = None
    side: str = "above"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model with its answers on both held-out parts. A column of scores has no `model`, and one's own no `code`."""

    name: str
    kind: str
    model: Any
    choosing: Evaluation
    final: Evaluation
    code: str = ""
    cautions: Sequence[str] = ()

    @cached_property
    def points(self) -> pd.DataFrame:
        return self.choosing.points().assign(model=self.name, kind=self.kind)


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


def from_fitted(result: Fitted[Any], name: str, kind: str, cautions: Sequence[str]) -> Candidate:
    """Rules or a scorecard."""
    return Candidate(name, kind, result.model, result.choosing, result.final, _python(result.model), cautions)


def constant_answer(split: Split) -> Candidate:
    return _judged(split, CONSTANT, DummyClassifier().fit(*split.training_rows()))


def boosted_trees(split: Split) -> Candidate:
    """Trees that read no protected column and heed no limit."""
    spec = split.train.spec
    return _judged(split, TREES, BoostedTrees(list(spec.protected), random_state=spec.seed).fit(*split.training_rows()))


def repaired_trees(split: Split, attribute: str, constraint: str, max_gap: float, blind: bool) -> Candidate:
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


def own_model(split: Split, name: str, model: Any) -> Candidate:
    """What `audit_model` takes, a column's name, or the parts of a `ScoreColumn`."""
    if isinstance(model, str | tuple):
        scores = ScoreColumn(model) if isinstance(model, str) else ScoreColumn(*model)
        answers, model = [_column_answers(rows, scores) for rows in (split.choosing, split.final)], None
    else:
        answers = [Scorer(model, rows.dataset).answers.granted for rows in (split.choosing, split.final)]
    choosing, final = Evaluation(split.choosing, name, answers[0]), Evaluation(split.final, name, answers[1])
    cautions = []
    if choosing.estimates["Balanced accuracy", ""][2] < 0.5:
        cautions.append("It does worse than guessing, so its scores may be read the wrong way round.")
    return Candidate(name, OWN, model, choosing, final, cautions=cautions)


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
        return Scorer(lambda _: values.to_numpy(), dataset, cleaned=True).answers.granted
    if kind_of(values) != "number":
        raise InputError(f"A cut-off needs numbers, but {name!r} holds {label(values.iloc[0])!r} and the like.")
    cutoff, above = finite_number("The cut-off", scores.cutoff), choice("The side", scores.side, ("above", "below"))
    return (values >= cutoff if above == "above" else values <= cutoff).to_numpy()


def _judged(
    split: Split, name: str, model: Any, arguments: str = "X, y, weights", cautions: Sequence[str] = ()
) -> Candidate:
    choosing, final = (
        Evaluation(rows, name, model.predict(rows.dataset.frame[rows.dataset.features]) == split.sides.answers[1])
        for rows in (split.choosing, split.final)
    )
    model._deserved = split.sides.deserved
    return Candidate(name, name, model, choosing, final, _python(model, arguments), cautions)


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
