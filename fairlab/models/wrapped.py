"""The estimator inside a repair: what it is shown, and its scores on rows that it has not seen."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from fairlab._utils.frames import as_category, in_pandas, label, named_frame, require_column
from fairlab.errors import InputError
from fairlab.models.adapter import Inputs, Outputs, Scores, Target, signature
from fairlab.moved import Migrated
from fairlab.results import Caution
from fairlab.stats.crossfit import cross_fit
from fairlab.stats.estimates import Floats, Positions


class Wrapped(Migrated):
    """`estimator`, kept from the `hidden` columns of tables like `X`. `classes[side]` is the favourable label.

    A hidden column keeps its place and holds one value for everyone, so an estimator that picks columns by name or
    by position gets the ones that it expects. `columns` and `meaning` are `audit_model`'s `columns` and `classes`,
    for an estimator that is fitted already.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        hidden: list[str],
        classes: np.ndarray,
        side: int,
        prefit: bool,
        seed: int,
        columns: Sequence[Any] | None = None,
        meaning: Sequence[Any] | None = None,
    ) -> None:
        if not hasattr(estimator, "predict"):
            raise InputError(f"estimator must be a classifier with predict, not a {type(estimator).__name__}.")
        self.prefit = prefit or isinstance(estimator, FrozenEstimator)
        self.estimator = estimator if self.prefit else _seeded(fresh(estimator), seed)
        self.cautions: list[Caution] = []
        self._target = Target("y", {label(value): place == side for place, value in enumerate(classes)})
        self._cutoff, X = 0.5, in_pandas(X)
        frame, self._named = _frame(X), hasattr(X, "columns")
        # By text name, the table's own name for each column.
        self._names = dict(zip(frame.columns, X.columns if self._named else frame.columns, strict=True))
        self._usual = {name: _usual_value(frame[name]) for name in hidden}
        self._held = {name: pd.Series([0]) for name in hidden}
        if self.prefit:
            self._outputs = Outputs(estimator, self._target, meaning)
            # An array is the estimator's own input, as everywhere in scikit-learn.
            whole = None if self._named else list(frame.columns)
            if whole and columns is None and signature(estimator, frame).width == len(whole):
                columns = whole
            self._inputs = Inputs(estimator, frame, self._names, columns, whole)
            self._held = {name: value for name, value in self._usual.items() if name in self._inputs.taken}

    def fit(
        self, X: Any, rows: np.ndarray, y: np.ndarray, weights: Floats | None, folds: Positions
    ) -> tuple[np.ndarray, Floats]:
        """Fit to these `rows` of X, unless it is fitted. Returns which of them can set a rule, and their gains."""
        usable = np.arange(len(y))
        if self.prefit:
            granted, score = self._ask(self.estimator, _rows(self._shown(X), rows))
        else:
            usable, (granted, score) = self._cross_fit(self._fit_all(X, rows, y, weights), y, weights, folds)
        # A classifier may cut its probability elsewhere than at one half.
        if ((score > 0.5) != granted).any() and 0 < granted.mean() < 1:
            self._cutoff = (score[granted == 0].max() + score[granted == 1].min()) / 2
        if self.prefit and self._held:
            given = " and ".join(f"{label(value.iloc[0])} as their {name}" for name, value in self._held.items())
            text = f"The estimator reads protected columns. To make it blind, everyone is given {given}."
            self.cautions.append(Caution(text, "held", self._held))
        return usable, 2 * (score - self._cutoff)

    def gain(self, X: Any) -> Floats:
        """Twice the probability of the favourable label less the cut-off: above 0 where the estimator grants."""
        return 2 * (self._ask(self.estimator, self._shown(X)).score - self._cutoff)

    def own_answers(self, X: Any) -> NDArray[np.bool_]:
        """Whom an estimator that came fitted favours when nothing is hidden from it."""
        return self._ask(self.estimator, self._shown(X, blind=False)).granted

    def _shown(self, X: Any, blind: bool = True) -> Any:
        frame = _frame(X := in_pandas(X))
        if not hasattr(X, "columns"):
            frame = frame.set_axis(list(self._names), axis="columns")
        held = {name: value.repeat(len(frame)).array for name, value in self._held.items() if blind}
        frame = frame.assign(**held)
        if self.prefit:
            for name in self._inputs.taken:
                require_column(frame, name)
            return self._inputs(frame)
        names = {name: own for name, own in self._names.items() if name in held or name not in self._usual}
        frame = frame[[require_column(frame, name) for name in names]]
        return frame.set_axis(list(names.values()), axis="columns") if self._named else frame.to_numpy()

    def _ask(self, estimator: Any, shown: Any) -> Scores:
        return (self._outputs if self.prefit else Outputs(estimator, self._target))(shown, len(shown))

    def _fit_all(self, X: Any, rows: np.ndarray, y: np.ndarray, weights: Floats | None) -> Any:
        # Zero hides a column from nearly every estimator. An encoder may insist on one of the column's real values,
        # and an estimator that is set up for the other columns alone insists on its absence.
        errors = []
        for held in [self._held, self._usual, {}] if self._usual else [{}]:
            self._held = held
            try:
                self.estimator = fit_weighted(self.estimator, shown := _rows(self._shown(X), rows), y, weights)
                return shown
            except (ValueError, TypeError, AttributeError) as error:
                errors.append(error)
        raise errors[0]

    def _cross_fit(
        self, shown: Any, y: np.ndarray, weights: Floats | None, folds: Positions
    ) -> tuple[np.ndarray, Floats]:
        """Rows, with their answers and under those their scores, from fits that did not see them."""

        def ask(seen: Positions, unseen: Positions) -> Floats:
            part = fit_weighted(self.estimator, _rows(shown, seen), y[seen], None if weights is None else weights[seen])
            found = np.column_stack(self._ask(part, _rows(shown, unseen)))
            if is_coarse(found[:, 1]):
                raise _Coarse(part, unseen, found)
            return found

        try:
            return np.arange(len(y)), cross_fit(ask, folds, "Fitting the estimator").T
        except _Coarse as coarse:
            self.estimator, unseen, found = coarse.args
            return unseen, found.T


class _Coarse(Exception):
    """A fold's scores lie in blocks. Another fit would have other blocks, so the rule is set for this one alone."""


def is_coarse(scores: Floats) -> bool:
    """Whether most rows lie in large blocks of one score, as under a single tree or plain answers."""
    blocks = np.unique(scores, return_counts=True)[1]
    return bool(blocks[blocks > max(0.01 * len(scores), 4)].sum() > 0.75 * len(scores))


def fresh(estimator: Any) -> Any:
    """A copy to fit. `clone` refuses an estimator that copies its own settings, as CatBoost does."""
    try:
        return clone(estimator)
    except RuntimeError:
        return deepcopy(estimator)


def fit_weighted(estimator: Any, X: Any, y: np.ndarray, weights: Floats | None) -> Any:
    """A fresh copy of `estimator`, fitted with the weights if there are any."""
    if weights is None:
        return fresh(estimator).fit(X, y)
    argument = "sample_weight" if get_config()["enable_metadata_routing"] else _weight_argument(estimator)
    return fresh(estimator).fit(X, y, **{argument: weights})


def _weight_argument(estimator: Any) -> str:
    """The argument of `fit` that reaches the final estimator's `sample_weight`."""
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator[-1])}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        raise InputError(f"{type(estimator).__name__} takes no sample_weight. Fit it first and set prefit=True.")
    # A search passes its arguments on as they are, and an ensemble gives the weights to each member.
    inner = getattr(estimator, "estimator", None)
    return "sample_weight" if inner is None else _weight_argument(inner)


def _frame(X: Any) -> pd.DataFrame:
    return named_frame(X if hasattr(X, "columns") or isinstance(X, list) else np.asarray(X))


def _usual_value(values: pd.Series) -> pd.Series:
    """The most common value, in the column's own type and without its row's id."""
    codes = pd.factorize(as_category(values))[0]
    place = np.argmax(codes == np.bincount(codes[codes >= 0], minlength=1).argmax())
    return values.iloc[[place]].reset_index(drop=True)


def _rows(shown: Any, rows: np.ndarray) -> Any:
    return shown.iloc[rows] if isinstance(shown, pd.DataFrame) else shown[rows]


def _seeded(estimator: Any, seed: int) -> Any:
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator
