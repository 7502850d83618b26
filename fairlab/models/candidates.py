"""The models that are compared on a table's held-out rows, each with the Python that builds it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier

from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category, kind_of, level_places, require_column
from fairlab._utils.resources import Device
from fairlab._utils.text import counted, label, listing
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.errors import InputError, hushed
from fairlab.io.writing import to_csv
from fairlab.models.adapter import Adapter, read_answers
from fairlab.models.evaluation import (
    AWARE,
    BLIND,
    CONSTANT,
    KINDS,
    OWN,
    SCORECARD,
    TREES,
    Evaluation,
    Fitted,
    Split,
    model_bins,
    split_rows,
)
from fairlab.models.repair import FairPostprocessor
from fairlab.models.trees import BoostedTrees
from fairlab.results import Caution, attempt
from fairlab.rules.parity import ACCURACY, OBJECTIVES, ODDS, OPPORTUNITY, PARITY, is_lopsided, points
from fairlab.rules.scorecard import Scorecard, rule_cautions
from fairlab.rules.settings import ModelSettings, ScorecardSettings, ScoreColumn
from fairlab.stats.estimates import NOT_ENOUGH, Floats

RATES = {PARITY: "favourable answers", OPPORTUNITY: "true positive rates", ODDS: "true or false positive rates"}
# By name, each model, or why it could not be fitted.
Attempts = Mapping[str, Fitted | Exception]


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


def limited_attribute(split: Split, settings: ModelSettings) -> str:
    """The attribute whose gap is limited: the chosen one while it is protected, and otherwise the first."""
    if not (protected := split.train.spec.protected):
        raise InputError("Models are compared by a gap between groups, and no attribute is protected. Choose one.")
    return next((name for name in protected if name == settings.attribute), protected[0])


def gap_name(constraint: str) -> str:
    return "gap" if constraint == PARITY else f"gap in {RATES[constraint]}"


def gap_text(value: float, low: float, high: float) -> str:
    return f"{100 * value:.1f} points (95% interval {100 * low:.1f} to {100 * high:.1f})"


def held_out_cautions(answers: Evaluation, attribute: str | None, settings: ModelSettings) -> list[Caution]:
    """That a model's held-out answers are no use, or that they miss the limit."""
    rows, words = answers.rows, answers.rows.dataset.words
    if not answers.is_useful(settings.objective):
        rare = settings.objective == ACCURACY and is_lopsided(rows.truth, rows.dataset.design)
        text = (
            "It is little or no better than always giving the commonest answer "
            f"({words.outcome(rows.share > 0.5)}), so it is no repair."
        )
        remedy = " The other outcome is much rarer, so aim for balanced accuracy." if rare else ""
        return [Caution(text + remedy, "no_better", rare=rare)]
    if attribute is None or not (gap := answers.worst_gap(attribute, settings.constraint)).value > settings.max_gap:
        return []
    text = (
        f"It misses the limit of {points(settings.max_gap)}: on {len(rows):,} held-out rows its "
        f"{gap_name(settings.constraint)} by {words.column(attribute)} is {gap_text(*gap[:3])}, "
        f"against {words.group(attribute, gap.group)}."
    )
    return [Caution(text, "limit_missed", [attribute], gap=gap.value, low=gap.low, high=gap.high)]


# fairlab's own models


@dataclass(frozen=True, eq=False, repr=False)
class ScorecardResult(Fitted):
    """The baseline gives everyone the commonest answer. `attribute` is None where nothing is protected."""

    settings: ModelSettings
    attribute: str | None

    @cached_property
    def rules(self) -> pd.DataFrame:
        """The card's `rules_`, in the table's own words."""
        return self.model.worded_rules(self.split.train.words)

    def to_csv(self) -> str:
        """The rules with their points and evidence, then a line that gives the cut-off."""
        card = self.model
        last = {"rule": [f"Cut-off: the least total that gets {card.favourable_}"], "points": [card.cutoff_]}
        return to_csv(pd.concat([self.rules.astype({"rows": "Int64"}), pd.DataFrame(last)]))

    @property
    def headline(self) -> str:
        return f"The scorecard has {counted(len(self.rules), 'rule')}."

    @property
    def detail(self) -> str:
        """Its objective beside the baseline's, and the gap that it limits."""
        final, objective = self.final, OBJECTIVES[self.settings.objective]
        ours, theirs = (part.estimates[objective.capitalize(), ""][0] for part in (final, self.baseline))
        if np.isnan(ours):
            return f"There is {NOT_ENOUGH} for a test: {counted(len(final.rows), 'held-out row')}."
        text = f"On held-out people its {objective} is {ours:.1%}, against {theirs:.1%} for a constant answer."
        if self.attribute is None or not final.is_useful(self.settings.objective):
            return text
        gap = final.worst_gap(self.attribute, self.settings.constraint)
        name = f"{gap_name(self.settings.constraint)} by {self.split.train.words.column(self.attribute)}"
        return text if np.isnan(gap.value) else f"{text} Its {name} is {gap_text(*gap[:3])}."

    @property
    def instruction(self) -> str:
        """How to apply the card by hand."""
        no, yes = (self.split.train.words.outcome(side) for side in (False, True))
        cutoff = self.model.cutoff_
        if self.rules.empty:
            return f"The card has no rules. For everyone it says: {yes if cutoff <= 0 else no}."
        return f"Add the points of every rule that applies. A total of {cutoff} or more: {yes}. Otherwise: {no}."

    @property
    def cautions(self) -> list[Caution]:
        return [*self.split.cautions, *held_out_cautions(self.final, self.attribute, self.settings), *self.notes]


def fit_scorecard(
    split: Split, card: ScorecardSettings, settings: ModelSettings, device: Device = None
) -> ScorecardResult:
    """A card for the training rows, under the same limit as the repairs."""
    spec = split.train.spec
    attribute = limited_attribute(split, settings) if spec.protected else None
    unread = [name for name in spec.protected if name != attribute and not card.worst_group]
    model = Scorecard(
        [name for name in spec.protected if name not in unread],
        max_rules=card.max_rules,
        max_ds=settings.max_gap,
        worst_group=True,
        constraint=settings.constraint,
        objective=settings.objective,
        monotone=card.monotone,
        favourable=split.sides.answers[1],
        bins={name: edges for name, edges in model_bins(split.train).items() if name not in unread},
        random_state=spec.seed,
        device=device,
    )
    fitted = _fit(split, SCORECARD, model, unread)
    notes = rule_cautions(model.worded_rules(split.train.words))
    notes += [note for note in model.cautions_ if note.kind in ("limit_unset", "limit_unsure", "small_groups")]
    if any(note.facts.get("cause") == "limit" for note in model.cautions_):
        text = "No useful card was found within the limit: raise it, or use a repair."
        notes.append(Caution(text, "limit_too_tight"))
    return ScorecardResult(**vars(replace(fitted, notes=notes)), settings=settings, attribute=attribute)


def fit_trees(split: Split, settings: ModelSettings) -> Attempts:
    """The constant answer, trees that read no protected column and heed no limit, and those trees' two repairs."""
    spec, attribute = split.train.spec, limited_attribute(split, settings)
    trees = BoostedTrees(list(spec.protected), objective=settings.objective, random_state=spec.seed)
    models = {CONSTANT: DummyClassifier(), TREES: trees}
    plain = {name: attempt(_fit, split, name, model, []) for name, model in models.items()}
    return plain | {name: attempt(_repaired_trees, split, name, attribute, settings) for name in (BLIND, AWARE)}


def _repaired_trees(split: Split, name: str, attribute: str, settings: ModelSettings) -> Fitted:
    spec, edges = split.train.spec, split.train.edges(attribute)
    model = FairPostprocessor(
        BoostedTrees([attribute], random_state=spec.seed),
        [attribute],
        constraint=settings.constraint,
        max_gap=settings.max_gap,
        objective=settings.objective,
        blind=name == BLIND,
        favourable=split.sides.answers[1],
        bins={attribute: edges} if edges else None,
        random_state=spec.seed,
    )
    fitted = _fit(split, name, model, [other for other in spec.protected if other != attribute])
    notes = [note for note in model.cautions_ if note.kind not in ("no_better", "limit_missed")]
    if name == AWARE:
        column = split.train.words.column(attribute)
        text = f"It reads {column} to set each person’s cut-off, which the law often forbids."
        notes.insert(0, Caution(text, "reads_group", [attribute]))
    return replace(fitted, notes=notes)


def _fit(split: Split, name: str, model: Any, unread: list[str]) -> Fitted:
    """`model`, fitted to the training rows without the `unread` columns."""
    spec, (X, y, weights) = split.train.spec, split.training_rows()
    arguments, more = f"X.drop(columns={unread!r}), y, weights" if unread else "X, y, weights", {}
    if spec.cluster is not None and isinstance(model, FairPostprocessor):
        by_id = "table" if spec.id is None else f"table.set_index({spec.id!r})"
        arguments += f", clusters={by_id}.loc[X.index, {spec.cluster!r}]"
        more = {"clusters": split.train.frame[spec.cluster]}
    with hushed():
        model.fit(X.drop(columns=unread), y, weights, **more)
    model.label_encoder_ = split.sides.right_answers
    answers = _held_out(split, name, lambda part: model.predict(part.frame[part.features]) == split.sides.answers[1])
    return Fitted(split, model, *answers, name=name, kind=name, code=python_for(split, model, arguments))


def _held_out(split: Split, name: str, granted: Callable[[Dataset], Any]) -> tuple[Evaluation, Evaluation, Evaluation]:
    """A model's answers on the choosing and the final rows, and the commonest answer on the final rows."""
    choosing, final = (Evaluation(rows, name, granted(rows.dataset)) for rows in (split.choosing, split.final))
    return choosing, final, Evaluation(split.final, CONSTANT, np.full(len(split.final), split.final.share > 0.5))


def python_for(split: Split, model: BaseEstimator, arguments: str = "X, y, weights") -> str:
    """Lines that fit this model again, once `fairlab`, `table` and `spec` are known."""
    spec = f"spec.without({list(split.unread)!r})" if split.unread else "spec"
    start = f"X, y, weights = fairlab.training_rows(table, {spec})\n"
    if isinstance(model, DummyClassifier):
        return f"from sklearn.dummy import DummyClassifier\n\n{start}model = DummyClassifier().fit({arguments})\n"
    settings = "".join(f"    {setting},\n" for setting in _changed_settings(model))
    return f"{start}model = fairlab.{type(model).__name__}(\n{settings}).fit({arguments})\n"


def _changed_settings(model: BaseEstimator) -> list[str]:
    settings = []
    for name, parameter in inspect.signature(type(model)).parameters.items():
        value = getattr(model, name)
        if isinstance(value, BaseEstimator):
            settings.append(f"fairlab.{type(value).__name__}({', '.join(_changed_settings(value))})")
        elif name != "device" and value not in (parameter.default, [], {}):
            settings.append(f"{name}={value!r}")
    return settings


# One's own models


def named_models(models: Any) -> dict[str, Any]:
    """One's own models by name, from one model or a dictionary of them. Columns become a `ScoreColumn`."""
    named = models if isinstance(models, Mapping) else {} if models is None else {OWN: models}
    if taken := set(named) & (set(KINDS) - {OWN}):
        raise InputError(f"{listing(taken)} names one of fairlab's models. Give yours another name.")
    return {str(name): _column_or_model(model) for name, model in named.items()}


def _column_or_model(given: Any) -> Any:
    column, *rest = given if isinstance(given, tuple) else (given,)
    if not isinstance(column, str):
        return given
    if len(rest) == 1 and isinstance(rest[0], str | list | tuple | set):
        return ScoreColumn(column, favourable=several(rest[0]))
    return ScoreColumn(column, *rest)


def with_reading(given: Any) -> tuple[Any, Mapping[str, Any]]:
    """One's own model, and the arguments of `audit_model` that were given with it."""
    model, *rest = given if isinstance(given, tuple) else (given, {})
    if len(rest) != 1 or not isinstance(rest[0], Mapping) or set(rest[0]) - {"columns", "classes", "cutoff", "encode"}:
        raise InputError("Beside a model stands one dictionary, of columns, classes, cutoff or encode.")
    return model, rest[0]


def all_own(models: Mapping[str, Any], scores: ScoreColumn) -> dict[str, Any]:
    """One's own models by name, and the column of scores if one is chosen."""
    return {**models, **({} if scores.column is None else {f"Column {scores.column}": scores})}


def ask_own(split: Split, models: Mapping[str, Any], scores: ScoreColumn) -> Attempts:
    """Their answers on the held-out rows."""
    return {name: attempt(_own_model, split, name, given) for name, given in all_own(models, scores).items()}


def _own_model(split: Split, name: str, given: Any) -> Fitted:
    model, reading = (None, {}) if isinstance(given, ScoreColumn) else with_reading(given)
    if isinstance(given, ScoreColumn):
        answers = _held_out(split, name, partial(_column_answers, split, given))
    else:
        answers = _held_out(split, name, lambda part: Adapter(model, part, **reading).answers.granted)
    notes = []
    if answers[0].estimates["Balanced accuracy", ""][2] < 0.5:
        notes = [Caution("It does worse than guessing, so its scores may be read the wrong way round.", "reversed")]
    return Fitted(split, model, *answers, name=name, kind=OWN, notes=notes, reading=reading)


def _column_answers(split: Split, scores: ScoreColumn, part: Dataset) -> np.ndarray:
    name = require_column(part.frame, scores.column)
    values = part.frame[name]
    if name == part.spec.outcome or name in part.features:
        raise InputError(f"{name!r} is the outcome or is protected, so it cannot be a model's score.")
    if missing := values.isna().sum():
        raise InputError(f"{name!r} is empty in {counted(missing, 'held-out row')}. Drop the rows without it.")
    if scores.favourable:
        words = as_category(pd.concat([values, split.train.frame[name]])).array
        places = level_places(list(words.categories), map(label, scores.favourable))
        if (places < 0).any():
            unknown = scores.favourable[int(places.argmin())]
            raise InputError(f"No row has {unknown!r} in {name!r}. It holds {listing(words.categories)}.")
        return np.isin(words.codes[: len(values)], places)
    if kind_of(values) == "number" and scores.cutoff is not None:
        return (values >= scores.cutoff if scores.side == "above" else values <= scores.cutoff).to_numpy()
    if kind_of(values) == "category":
        levels = values.cat.remove_unused_categories().cat.categories
        answers = [*map(label, split.sides.answers), *split.sides.levels, "True", "False"]
        if scores.cutoff is not None or not levels.isin(answers).any():
            raise InputError(f"{name!r} holds words: {listing(levels)}. Say which of them are favourable.")
    return read_answers(values, part)
