"""The one way in which fairlab asks a user's model: which columns go in, in what form, and what the output means.

Nothing here is inferred from a number of columns or from the order of two labels. What the model and the Spec leave
open is asked.
"""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.arguments import finite_number, several
from fairlab._utils.frames import kind_of, level_places, named_frame, require_column
from fairlab._utils.progress import Cancelled, checkpoint
from fairlab._utils.text import column_name, counted, label, listing, shown
from fairlab.data.binning import MISSING
from fairlab.data.dataset import Dataset
from fairlab.data.rows import row_ids
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, UNFAVOURABLE
from fairlab.errors import InputError, Question
from fairlab.results import Caution
from fairlab.stats.estimates import Floats

Encode = Callable[[pd.DataFrame], Any]
# In standard errors: how clearly scores must run against the outcome before their direction is doubted.
BACKWARDS = 2.5
# A text column with more values than this is an id or free text, and no model makes a dummy of each.
MOST_LEVELS = 200


class Scores(NamedTuple):
    """For each row, whether the answer is favourable, and the score behind it.

    A model of an amount has its prediction as the score, and grants nothing.
    """

    granted: NDArray[np.bool_]
    score: Floats

    def outcomes(self, amount: bool) -> np.ndarray:
        """What stands in the outcome's place."""
        return self.score if amount else self.granted


# What goes in


@dataclass(frozen=True)
class Signature:
    """What a fitted model records of its input: the columns' `names` or only their number, the `width`.

    `levels` holds the categories of training, by the model's name for the column. `categorical` says that those
    columns must come as pandas categories. `ones_at` is the place of statsmodels' constant.
    """

    names: list[Any] | None = None
    width: int | None = None
    levels: Mapping[Any, Sequence[Any]] = field(default_factory=dict)
    categorical: bool = False
    ones_at: int | None = None

    @property
    def takes_array(self) -> bool:
        return self.names is None and self.width is not None


def signature(model: Any, rows: pd.DataFrame) -> Signature:
    """Read each library's own record. None of the libraries is imported."""
    model = _innermost(model)
    if hasattr(model, "booster_") or hasattr(model, "pandas_categorical"):
        return _lightgbm(getattr(model, "booster_", model), rows)
    if hasattr(model, "get_booster") or hasattr(model, "inplace_predict"):
        return _xgboost(model.get_booster() if hasattr(model, "get_booster") else model)
    if hasattr(model, "get_cat_feature_indices"):
        names = model.feature_names_
        return Signature(None if _numbered(names, "", 0) else names, len(names))
    if hasattr(getattr(model, "model", None), "exog_names"):
        return _statsmodels(model.model, rows)
    if hasattr(model, "feature_names_in_"):
        names = model.feature_names_in_
        return Signature(_respelled(names, rows), len(names), _encoder_levels(model))
    return Signature(width=getattr(model, "n_features_in_", None))


def _innermost(model: Any) -> Any:
    """The estimator that reads the table, inside a search, a frozen estimator or a pipeline of one step."""
    if type(model).__name__ == "FrozenEstimator":
        return _innermost(model.estimator)
    if len(getattr(model, "steps", ())) == 1:
        return _innermost(model.steps[0][1])
    return _innermost(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _numbered(names: Sequence[str], prefix: str, start: int) -> bool:
    """Whether these are the names that a library makes up for the columns of an array."""
    return list(names) == [f"{prefix}{place}" for place in range(start, start + len(names))]


def _respelled(written: Sequence[str], rows: pd.DataFrame) -> list[str] | None:
    """LightGBM, and any wrapper that copies its names, writes underscores for spaces and numbers an array's columns."""
    spelled = {name.replace(" ", "_"): name for name in rows.columns}
    names = [name if name in rows else spelled.get(name, name) for name in written]
    return None if _numbered(names, "Column_", 0) and names[0] not in rows else names


def _lightgbm(booster: Any, rows: pd.DataFrame) -> Signature:
    """LightGBM lists its categories without saying whose they are."""
    if (names := _respelled(booster.feature_name(), rows)) is None:
        return Signature(width=booster.num_feature())
    levels = booster.pandas_categorical or []
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    owners = [name for name in names if name in rows and not pd.api.types.is_numeric_dtype(rows[name])]
    if len(owners) < len(levels):
        owners = [name for place, name in enumerate(names) if name in owners or place in declared]
    by_owner = dict(zip(owners, levels, strict=True)) if len(owners) == len(levels) else {}
    return Signature(names, len(names), by_owner, True)


def _xgboost(booster: Any) -> Signature:
    """XGBoost records its categories from version 3.1 on. Before that, the table's own must be those of training."""
    names, levels = booster.feature_names, {}
    if "c" in (booster.feature_types or ()) and hasattr(booster, "get_categories"):
        recorded = booster.get_categories(export_to_arrow=True).to_arrow() or ()
        levels = {name: found.to_pylist() for name, found in recorded if found is not None}
    return Signature(names, booster.num_features(), levels, True)


def _statsmodels(design: Any, rows: pd.DataFrame) -> Signature:
    if (formula := getattr(design, "formula", None)) is not None:
        terms = str(formula).partition("~")[2]
        return Signature([name for name in rows if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", terms)])
    names = [name for name in design.exog_names if name != "const" or name in rows]
    ones_at = design.exog_names.index("const") if len(names) < len(design.exog_names) else None
    unnamed = _numbered(names, "x", 1) and not hasattr(design.data.orig_exog, "columns")
    return Signature(None if unnamed else names, len(names), ones_at=ones_at)


def _encoder_levels(step: Any) -> dict[Any, Sequence[Any]]:
    """The categories of the scikit-learn encoders that read the table's own columns."""
    if hasattr(step, "steps"):
        return _encoder_levels(step.steps[0][1])
    if hasattr(step, "transformers_"):
        return {name: found for _, part, _ in step.transformers_ for name, found in _encoder_levels(part).items()}
    if hasattr(step, "categories_") and hasattr(step, "feature_names_in_"):
        return dict(zip(step.feature_names_in_, step.categories_, strict=True))
    return {}


@dataclass(frozen=True, eq=False)
class Inputs:
    """Turns rows with text names into what a model takes.

    `taken` gives the model's own name for each column that it reads, in its order. A `held` column shows everyone the
    one value of its Series, and so tells the model nothing.
    """

    taken: Mapping[str, Any]
    signature: Signature = Signature()
    held: Mapping[str, pd.Series] = field(default_factory=dict)

    def __call__(self, rows: pd.DataFrame) -> Any:
        known = self.signature
        rows = rows.assign(**{name: value.repeat(len(rows)).array for name, value in self.held.items()})
        frame = rows[[require_column(rows, name) for name in self.taken]]
        frame = frame.set_axis(list(self.taken.values()), axis="columns")
        for name in known.levels.keys() & set(frame):
            frame[name] = _as_trained(frame[name], known.levels[name], known.categorical)
        if known.ones_at is not None:
            frame.insert(known.ones_at, "const", 1.0)
        if not known.takes_array:
            return frame
        array = frame.to_numpy()
        mixed_numbers = array.dtype == object and all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
        return frame.to_numpy(dtype=float, na_value=np.nan) if mixed_numbers else array


def inputs_of(
    model: Any, rows: pd.DataFrame, names: Mapping[str, Any], columns: Any = None, features: Sequence[str] | None = None
) -> Inputs:
    """Settle which columns of `rows` a fitted model takes.

    `names` are the columns that a function may be shown, each with the table's own name for it. `columns` is the
    user's word on what goes in, and `features` stands in for that where the model has no names.
    """
    known = signature(model, rows)
    if columns is None and known.takes_array and features is not None and len(features) == known.width:
        columns = features
    if columns is not None:
        given = [require_column(rows, name) for name in several(columns)]
        if len(set(given)) != len(given) or known.width not in (None, len(given)):
            takes = known.width or "distinct"
            raise InputError(f"The model takes {takes} columns, but columns= is {listing(given, 12)}.")
        if known.names is None:
            return Inputs({name: names.get(name, name) for name in given}, known)
        if known.width and set(map(column_name, known.names)) != set(given):
            return Inputs(dict(zip(given, known.names, strict=True)), known)
    if known.takes_array:
        raise _columns_question(f"was fitted on {counted(known.width or 0, 'column')} without names")
    taken = names if known.names is None else {column_name(name): name for name in known.names}
    if lacking := [name for name in taken if name not in rows]:
        raise InputError(
            f"The model reads {listing(lacking)}, which the table lacks. Add the columns that it was fitted on to "
            "the table, or pass a function that makes them from the table's rows and calls the model."
        )
    return Inputs(taken, known)


def _columns_question(why: str) -> Question:
    return Question(f"The model {why}. Which of the table's columns does it take, and in what order?", "columns")


def _as_trained(values: pd.Series, levels: Sequence[Any], categorical: bool) -> pd.Series:
    """Values in the type that they had in training, so that 1 does not pass for an unseen level beside "1"."""
    known = pd.Index([level for level in levels if not pd.isna(level)])
    codes, found = pd.factorize(values)
    places = level_places([label(level) for level in known], map(label, found))
    trained = pd.Series(pd.Categorical.from_codes(np.append(places, -1)[codes], known), values.index)
    if categorical:
        return trained
    if all(place < 0 or known[place] == value for place, value in zip(places, found, strict=True)):
        return values
    return trained.astype(object).where(trained.notna(), values.astype(object)).infer_objects()


# What comes out


@dataclass(frozen=True)
class Target:
    """The outcome that a model predicts.

    `sides` says of each value, as text, whether it is favourable. It is empty for an `amount`, and for a score, whose
    favourable values lie within `bounds`; `in_unit` says that such a score runs from 0 to 1. Rows with a `left_out`
    value are not audited. A model may still answer with one, which is then not favourable.
    """

    name: str
    sides: Mapping[str, bool]
    amount: bool = False
    bounds: tuple[float, float] | None = None
    in_unit: bool = False
    left_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset) -> "Target":
        spec, values = dataset.spec, dataset.frame[dataset.spec.outcome]
        if spec.amount:
            return cls(spec.outcome, {}, amount=True)
        if spec.cutoff is None:
            listed = dataset.outcomes[dataset.outcomes["value"] != MISSING]
            sides = {line.value: line.side == FAVOURABLE for line in listed.itertuples() if line.side != LEFT_OUT}
            return cls(spec.outcome, sides, left_out=tuple(listed.loc[listed["side"] == LEFT_OUT, "value"]))
        good, above = values[dataset.favourable].dropna(), spec.favourable_side == "above"
        edge = (good.min() if above else good.max()) if isinstance(spec.cutoff, str) else spec.cutoff
        bounds = (edge, np.inf) if above else (-np.inf, edge)
        return cls(spec.outcome, {}, bounds=bounds, in_unit=bool(values.dropna().between(0, 1).all()))

    def favours(self, values: Sequence[Any]) -> NDArray[np.bool_] | None:
        """Which of these are favourable, or None unless all are values of the outcome or the words for its sides."""
        sides = {UNFAVOURABLE: False, FAVOURABLE: True, **dict.fromkeys(self.left_out, False), **self.sides}
        places = level_places(list(sides), map(label, values))
        return None if (places < 0).any() else np.array(list(sides.values()))[places]

    @property
    def is_coded(self) -> bool:
        """Whether 0 and 1 are values of the outcome, and it has no others."""
        return len(self.sides) == 2 and bool((level_places(list(self.sides), ["0", "1"]) >= 0).all())

    def question(self, why: str) -> Question:
        """Ask what a model's 0 and 1 stand for."""
        two = list(self.sides) if len(self.sides) == 2 else [UNFAVOURABLE, FAVOURABLE]
        choices = {f"1 is {order[1]}": {"classes": order} for order in (two, two[::-1])}
        question = f"{why} Which values of {self.name!r} do its 0 and 1 stand for?"
        return Question(question, "classes", choices, [self.name])


@dataclass(frozen=True)
class _Cut:
    """Reads numbers as scores, of which those from `low` to `high` are favourable.

    `logits` become probabilities first, and probabilities `of_unfavourable` become those of the favourable outcome.
    """

    low: float
    high: float = np.inf
    logits: bool = False
    of_unfavourable: bool = False

    def __call__(self, values: np.ndarray) -> Scores:
        score = expit(values.astype(float)) if self.logits else values.astype(float)
        score = 1 - score if self.of_unfavourable else score
        return Scores((self.low <= score) & (score <= self.high), score)


class Outputs:
    """Asks a fitted `model` about its own input, and reads the output. How to read it is settled at the first call.

    `classes` are the values of the outcome that the model's 0, 1, … stand for. `cutoff` is the least probability of
    the favourable outcome that gets it; for a score that is no probability, it is in the score's own unit.
    `by_convention` tells afterwards that only the documented convention says which numbers are favourable.
    """

    def __init__(self, model: Any, target: Target, classes: Sequence[Any] | None = None, cutoff: float | None = None):
        _require_fitted(model)
        self.model, self._target, self.by_convention = model, target, False
        self._classes = None if classes is None else several(classes)
        self._cutoff = None if cutoff is None else finite_number("cutoff", cutoff)
        self._is_classifier = np.size(getattr(model, "classes_", ())) > 1
        # Whether the model has no labels but 0 and 1. A probability is that of 1.
        self._is_binary = not self._is_classifier or _are_binary(model.classes_)
        self._read: Callable[[np.ndarray], Scores] | None = None
        if target.amount and (self._is_classifier or classes is not None or cutoff is not None):
            raise InputError(
                f"{target.name!r} is an amount, which takes a regressor, without classes or a cutoff. For a "
                "classifier, give the Spec a favourable value or a cutoff in place of amount=True."
            )
        if self._classes is not None and (len(self._classes) < 2 or target.favours(self._classes) is None):
            raise InputError(
                f"classes must list what the model's 0 and 1 stand for, from "
                f"{listing(target.sides or (UNFAVOURABLE, FAVOURABLE))}, not {listing(self._classes)}."
            )

    def __call__(self, given: Any, rows: int) -> Scores:
        output = _predict(self.model, given)
        if not self._is_classifier:
            values = self._one_a_row(output, rows)
            self._read = self._read or self._settle(values)
            return self._read(values)
        score = _class_probability(self.model, given, self._favours(self.model.classes_))
        if self._cutoff is None:
            answers = self._labels(np.ravel(output))
            return answers if score is None else Scores(answers.granted, score)
        if score is None:
            raise InputError("A cutoff needs a score, and the model has no predict_proba or decision_function.")
        return Scores(score >= self._cutoff, score)

    def _favours(self, values: Sequence[Any]) -> NDArray[np.bool_]:
        """Which of the model's labels are favourable."""
        target, texts = self._target, [label(value) for value in values]
        if self._classes is not None:
            codes = level_places([str(code) for code in range(len(self._classes))], texts)
            if (codes >= 0).all() and (named := target.favours(self._classes)) is not None:
                return named[codes]
        # Where the outcome has further values, a 0 and a 1 may as well mean "not favourable" and "favourable".
        if (target.is_coded or not self._is_binary) and (found := target.favours(values)) is not None:
            return found
        if self._is_binary and set(texts) <= {"False", "True"}:
            self.by_convention = True
            return np.array(texts) == "True"
        if self._is_binary and set(texts) <= {"0", "1"}:
            raise target.question("The model answers 0 and 1.")
        raise InputError(
            f"The model answers {listing(values)}, which are not all among the values of {target.name!r}: "
            f"{listing(target.sides or (UNFAVOURABLE, FAVOURABLE))}. If they are codes, say with classes= what each is."
        )

    def _labels(self, values: np.ndarray) -> Scores:
        codes, found = pd.factorize(values)
        granted = self._favours(found)[codes]
        return Scores(granted, granted.astype(float))

    def _one_a_row(self, values: np.ndarray, rows: int) -> np.ndarray:
        if values.shape not in [(rows,), (rows, 1), *([] if self._target.amount else [(rows, 2)])]:
            raise InputError(f"The model must give one answer a row, but gave shape {values.shape} for {rows:,} rows.")
        blank = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
        if missing := int(blank.reshape(rows, -1).any(axis=1).sum()):
            raise InputError(f"The model gave no answer for {counted(missing, 'row')}. Leave those rows out.")
        if values.shape[1:] != (2,):
            return values.ravel()
        are_probabilities = (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=1e-4)
        return (values if are_probabilities else softmax(values, axis=1))[:, 1]

    def _settle(self, values: np.ndarray) -> Callable[[np.ndarray], Scores]:
        """How to read output like `values`: as amounts, labels, probabilities, or scores with a cut-off."""
        target, cutoff, numbers = self._target, self._cutoff, pd.Series(values).infer_objects()
        distinct, network = numbers.unique(), is_network(self.model)
        numeric = pd.api.types.is_any_real_numeric_dtype(numbers)
        if target.amount:
            if not numeric:
                raise InputError(f"{target.name!r} is an amount, but the model answers {listing(distinct, 3)}.")
            return _Cut(np.inf)
        as_it_comes = cutoff is None and not network
        codes = set(range(len(self._classes) if self._classes else 2))
        if not numeric or (as_it_comes and (set(distinct) <= codes or target.favours(distinct[:50]) is not None)):
            self._is_binary = _are_binary(distinct)
            return self._labels
        in_unit, bounds = bool(numbers.between(0, 1).all()), None if self._classes else target.bounds
        if as_it_comes and bounds and in_unit == target.in_unit:
            return _Cut(*bounds)
        if in_unit or network:
            return _Cut(0.5 if cutoff is None else cutoff, np.inf, not in_unit, not self._high_is_favourable())
        if cutoff is None:
            raise Question(
                f"The model gives numbers from {shown(numbers.min())} to {shown(numbers.max())}, which are neither "
                f"probabilities nor values of {target.name!r}. At which score does the answer change?",
                "cutoff",
            )
        high = bounds[1] == np.inf if bounds else self._high_is_favourable()
        return _Cut(cutoff) if high else _Cut(-np.inf, cutoff)

    def _high_is_favourable(self) -> bool:
        """A number speaks for 1. A function or a module with no other word on it speaks for the favourable outcome."""
        self.by_convention = self._classes is None
        if self.by_convention and not self._target.is_coded and not hasattr(self.model, "predict"):
            return True
        return bool(self._favours([0, 1])[1])


def _are_binary(labels: Sequence[Any]) -> bool:
    return set(map(label, labels)) <= {"0", "1", "False", "True"}


def is_network(model: Any) -> bool:
    """Whoever has a torch module has imported torch."""
    return isinstance(model, getattr(getattr(sys.modules.get("torch"), "nn", None), "Module", ()))


def _predict(model: Any, given: Any) -> np.ndarray:
    if not is_network(model):
        # XGBoost's Booster.predict takes only its own matrix class.
        output = (getattr(model, "inplace_predict", None) or getattr(model, "predict", model))(given)
        return np.asarray(output.detach().cpu() if hasattr(output, "detach") else output)
    import torch

    tensor = given if torch.is_tensor(given) else torch.tensor(np.array(given, dtype=float, order="C"))
    if tensor.is_floating_point():
        tensor = tensor.to(next(model.parameters(), tensor.float()))
    with torch.no_grad(), evaluation_mode(model):
        return model(tensor).cpu().double().numpy()


@contextmanager
def evaluation_mode(network: Any) -> Iterator[None]:
    """Hold a torch module's dropout and batch normalisation still, and then give each part its own mode back."""
    modes = [(part, part.training) for part in network.modules()] if is_network(network) else []
    if modes:
        network.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


def _require_fitted(model: Any) -> None:
    if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
        raise InputError(
            "The model must be a fitted estimator, a function of a DataFrame or a torch module, "
            f"not a {type(model).__name__}."
        )
    try:
        if isinstance(model, BaseEstimator):
            check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted yet. Call its fit first.") from None


def _class_probability(estimator: Any, X: Any, wanted: NDArray[np.bool_]) -> Floats | None:
    """The probability of the `wanted` classes, or a decision function on that scale. None if it gives neither."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=float) @ wanted
    if not hasattr(estimator, "decision_function"):
        return None
    values = np.asarray(estimator.decision_function(X), dtype=float)
    return (softmax(values, axis=1) if values.ndim == 2 else expit(np.column_stack([-values, values]))) @ wanted


# A model and a dataset


class Adapter:
    """A fitted estimator, a function of a DataFrame, or a torch module with `encode`, bound to a dataset.

    The model is shown the rows as the table holds them, or as fairlab `cleaned` them, and never the true outcome.
    `answers` are those on the dataset, and `columns` what it is shown. `audit_model` describes the other arguments.
    """

    def __init__(
        self,
        model: Any,
        dataset: Dataset,
        *,
        columns: Sequence[Any] | None = None,
        classes: Sequence[Any] | None = None,
        cutoff: float | None = None,
        encode: Encode | None = None,
        cleaned: bool = False,
    ) -> None:
        spec, frame = dataset.spec, dataset.frame
        self.dataset, self.target, self._encode = dataset, Target.of(dataset), encode
        if not spec.amount and dataset.favourable.nunique() < 2:
            raise InputError(f"A model is judged against both outcomes, and everyone has the same {spec.outcome!r}.")
        self._outputs = Outputs(model, self.target, classes, cutoff)
        if is_network(model) and encode is None:
            raise Question(
                "A torch module takes a tensor, and only you know how its rows were encoded. Which function turns a "
                "DataFrame into its input? If it was trained on metric.encode(rows), that is metric.encode.",
                "encode",
            )
        table = None if cleaned else named_frame(dataset.table)
        self._table = None if table is None else table.set_axis(row_ids(table, spec.id))
        self._rows = rows = self.rows(dataset)
        own = rows.columns if cleaned else getattr(dataset.table, "columns", frame.columns)
        secret = {spec.outcome, spec.truth}
        names = {name: given for name, given in zip(rows.columns, own, strict=True) if name not in secret}
        inputs = inputs_of(encode or model, rows, names, columns, spec.features)
        # A pipeline may want the outcome's column only to drop it.
        self._inputs = replace(inputs, held={name: rows[name].iloc[:1] for name in inputs.taken.keys() & secret})
        self.columns = list(inputs.taken)
        self.answers = self._ask(rows)
        # Scores that differ by no more than this are the same score, rounded in another batch.
        self.rounding = 1e-4 * float(self.answers.score.std()) + 1e-6 * float(np.abs(self.answers.score).max())
        records_nothing = inputs.signature.names is None and inputs.signature.width is None
        if hasattr(model, "predict") and records_nothing and columns is None and encode is None:
            self._require_reading_by_name()
        if spec.amount:
            self._require_same_unit()
        elif self._outputs.by_convention and self._agreement < -BACKWARDS:
            raise self.target.question("Read in the usual way, the model favours those whose outcome was unfavourable.")

    def rows(self, part: Dataset) -> pd.DataFrame:
        """Some of the table's rows in the form that the model takes, with text names and by row id."""
        return part.frame if self._table is None else self._table.loc[part.frame.index]

    def __call__(self, rows: pd.DataFrame) -> Scores:
        """The answers to any rows, asked in batches that look like the table.

        Real rows go along, so that a model which makes its own dummies meets every level. A model whose answers
        depend on the batch in other ways, such as one that picks the top tenth, gets a few rows at a time among the
        whole table.
        """
        company, step = (self._rows, max(len(self._rows) // 20, 1)) if self._reads_batch else (self._anchors, len(rows))
        parts = [self._among(company, rows.iloc[start : start + step]) for start in range(0, len(rows), step)]
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def randomness(self) -> float:
        """The share of rows whose answer or score changes when the model is simply asked again."""
        again = self._ask(self._rows)
        return float((self._differs(again) | (again.granted != self.answers.granted)).mean())

    @property
    def cautions(self) -> list[Caution]:
        """Whether the outcome fails to bear out the way round in which the output was read."""
        if self.target.amount or self._agreement > (BACKWARDS if self._outputs.by_convention else -BACKWARDS):
            return []
        granted, truth = self.answers.granted, self.dataset.favourable.to_numpy(dtype=bool)
        rates: dict[str, Any] = {"rate": float(granted[truth].mean()), "others_rate": float(granted[~truth].mean())}
        text = (
            f"The model is read as favouring {rates['rate']:.0%} of those whose outcome was favourable and "
            f"{rates['others_rate']:.0%} of the others. It predicts poorly, or is read the wrong way round: "
            "say with classes= what its 0 and 1 stand for."
        )
        return [Caution(text, "direction", [self.target.name], **rates)]

    def _ask(self, rows: pd.DataFrame, reverse: bool = False) -> Scores:
        checkpoint()
        try:
            given = self._inputs(rows.reset_index(drop=True))
            given = given.iloc[:, ::-1] if reverse else given
            return self._outputs(given if self._encode is None else self._encode(given), len(rows))
        except (InputError, Cancelled):
            raise
        except Exception as error:
            columns = listing(self.columns, 12)
            raise InputError(f"The model failed on rows of the columns {columns}: {error!r}") from error

    def _differs(self, found: Scores, rows: Any = slice(None)) -> NDArray[np.bool_]:
        """Whether each of these `rows` was now scored otherwise than at first."""
        return np.abs(found.score - self.answers.score[rows]) > self.rounding

    def _among(self, company: pd.DataFrame, rows: pd.DataFrame) -> Scores:
        found = self._ask(pd.concat([rows[self.columns], company[self.columns]], ignore_index=True))
        return Scores(found.granted[: len(rows)], found.score[: len(rows)])

    @cached_property
    def _anchors(self) -> pd.DataFrame:
        """A few real rows that between them hold every level of every column with few levels."""
        columns = self.dataset.frame[self.columns].items()
        first = (np.flatnonzero(~values.duplicated()) for _, values in columns if kind_of(values) != "vector")
        return self._rows.iloc[np.unique(np.concatenate([[0], *(rows for rows in first if len(rows) <= MOST_LEVELS)]))]

    @cached_property
    def _reads_batch(self) -> bool:
        """Whether the rows with the lowest scores are scored otherwise when they are asked about alone."""
        lowest = np.argsort(self.answers.score, stable=True)[: min(len(self._rows) // 2 + 1, 2_000)]
        alone = self._among(self._anchors, self._rows.iloc[lowest])
        return bool(self._differs(alone, lowest).any()) and not self.randomness

    def _require_reading_by_name(self) -> None:
        """An estimator that records nothing of its input may have the whole table only if it reads it by name."""
        try:
            by_name = not self._differs(self._ask(self._rows, reverse=True)).any()
        except InputError:
            by_name = False
        if not by_name:
            raise _columns_question("records no names, and its answers change with the order of the columns")

    @cached_property
    def _agreement(self) -> float:
        """In standard errors, how much more often the model favours those whose outcome was favourable."""
        granted, score = self.answers
        truth = self.dataset.favourable.to_numpy(dtype=bool)
        if granted.any() and not granted.all() and score[granted].mean() < score[~granted].mean():
            score = -score
        if np.ptp(score) == 0:
            return 0.0
        return float(np.corrcoef(pd.Series(score).rank(), truth)[0, 1] * np.sqrt(self.dataset.people - 1))

    def _require_same_unit(self) -> None:
        """A model of log pay says nothing about pay until its predictions are turned back."""
        low, high = np.quantile(self.dataset.values, [0.025, 0.975])
        if not low <= (middle := float(np.median(self.answers.score))) <= high:
            raise InputError(
                f"The model typically predicts {shown(middle)}, but 95% of {self.target.name!r} lies between "
                f"{shown(low)} and {shown(high)}. If it predicts in another unit, such as a logarithm, make that "
                "column the outcome or pass a function that converts the predictions."
            )


def read_answers(values: Any, dataset: Dataset) -> np.ndarray:
    """A column with one answer, probability or score for each row of `dataset`, read as a model's output is."""
    return Adapter(lambda _: np.asarray(values), dataset, cleaned=True).answers.outcomes(dataset.spec.amount)
