"""The estimator inside a repair: what it is shown, and its scores on rows that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fairlab._utils.frames import as_category, label, level_places, listing, named_frame, require_column
from fairlab._utils.progress import task
from fairlab.errors import InputError
from fairlab.models.scoring import class_probability, require_fitted
from fairlab.stats.design import Floats

# For each fold, the rows to learn from and the rows to score.
Folds = list[tuple[np.ndarray, np.ndarray]]


class Wrapped:
    """`estimator`, kept from the `hidden` columns of tables like `X`. `classes[side]` is the favourable label."""

    def __init__(
        self, estimator: Any, X: Any, hidden: list[str], classes: np.ndarray, side: int, prefit: bool, seed: int
    ) -> None:
        if not hasattr(estimator, "predict"):
            raise InputError(f"estimator must be a classifier with predict, not a {type(estimator).__name__}.")
        self.estimator = estimator if prefit else _seeded(clone(estimator), seed)
        self.cautions: list[str] = []
        self._classes, self._side, self._prefit, self._cutoff = classes, side, prefit, 0.5
        frame = _frame(X)
        self._named, self._columns = hasattr(X, "columns"), list(frame.columns)
        # By text name, the estimator's own name for each column that it takes.
        self._taken = self._all = dict(zip(frame.columns, X.columns if self._named else frame.columns, strict=True))
        self._usual = {name: frame[name].iloc[[_most_common(frame[name])]] for name in hidden}
        self._held: list[str] = []
        if prefit:
            require_fitted(estimator)
            self._follow_fitted(frame)
        else:
            self._taken = {name: own for name, own in self._taken.items() if name not in hidden}

    def _follow_fitted(self, frame: pd.DataFrame) -> None:
        """Give a fitted estimator the columns that it was fitted on."""
        if self._named and hasattr(self.estimator, "feature_names_in_"):
            self._taken = {require_column(frame, name): name for name in self.estimator.feature_names_in_}
        elif getattr(self.estimator, "n_features_in_", len(self._taken)) != len(self._taken):
            self._taken = {name: own for name, own in self._taken.items() if name not in self._usual}
        self._held = [name for name in self._usual if name in self._taken]

    def _shown(self, X: Any) -> Any:
        frame = _frame(X)
        if not hasattr(X, "columns"):
            frame = frame.set_axis(self._columns, axis="columns")
        columns = {
            own: (self._usual[name].repeat(len(frame)) if name in self._held else frame[require_column(frame, name)])
            for name, own in self._taken.items()
        }
        shown = pd.DataFrame({own: values.reset_index(drop=True) for own, values in columns.items()})
        return shown.set_axis(frame.index) if self._named else shown.to_numpy()

    def fit(
        self, X: Any, rows: np.ndarray, y: np.ndarray, weights: Floats | None, folds: Folds
    ) -> tuple[np.ndarray, Floats]:
        """Fit to these `rows` of X, unless it is fitted. Returns which of them can set a rule, and their gains."""
        usable = np.arange(len(y))
        if self._prefit:
            score, granted = self._ask(self.estimator, _rows(self._shown(X), rows))
        else:
            usable, (score, granted) = self._cross_fit(self._fit_all(X, rows, y, weights), y, weights, folds)
        # A classifier may cut its probability elsewhere than at one half.
        if ((score > 0.5) != granted).any() and 0 < granted.mean() < 1:
            self._cutoff = (score[granted == 0].max() + score[granted == 1].min()) / 2
        if self._held:
            given = " and ".join(f"{name} = {label(self._usual[name].iloc[0])}" for name in self._held)
            self.cautions.append(
                f"The estimator asks for protected columns. To be blind, it is given {given} for everyone."
            )
        return usable, 2 * (score - self._cutoff)

    def _cross_fit(self, shown: Any, y: np.ndarray, weights: Floats | None, folds: Folds) -> tuple[np.ndarray, Floats]:
        """Rows, and what `_ask` gives for them under fits that did not see them."""
        found = np.zeros((2, len(y)))
        with task("Fitting the estimator", len(folds)) as advance:
            for seen, unseen in folds:
                part = _fitted(self.estimator, _rows(shown, seen), y[seen], None if weights is None else weights[seen])
                found[:, unseen] = self._ask(part, _rows(shown, unseen))
                if is_coarse(found[0, unseen]):
                    # Another fit would have other blocks, and a rule set on these would not carry over to it.
                    self.estimator = part
                    return unseen, found[:, unseen]
                advance()
        return np.arange(len(y)), found

    def _ask(self, estimator: Any, shown: Any) -> Floats:
        """The scores, and under them the answers as 0 and 1."""
        return np.stack([self._score(estimator, shown), self._granted(estimator, shown)])

    def _fit_all(self, X: Any, rows: np.ndarray, y: np.ndarray, weights: Floats | None) -> Any:
        try:
            self.estimator = _fitted(self.estimator, shown := _rows(self._shown(X), rows), y, weights)
        except (ValueError, KeyError, IndexError):
            if not self._usual or self._held:
                raise
            # A pipeline may name a protected column. One value for everyone hides it just as well.
            self._taken, self._held = self._all, list(self._usual)
            return self._fit_all(X, rows, y, weights)
        return shown

    def gain(self, X: Any) -> Floats:
        """Twice the probability of the favourable label less the cut-off: above 0 where the estimator grants."""
        return 2 * (self._score(self.estimator, self._shown(X)) - self._cutoff)

    def _favours(self, answers: Any) -> NDArray[np.bool_]:
        codes, found = pd.factorize(np.ravel(answers))
        places = level_places([label(value) for value in self._classes], map(label, found))
        if (places < 0).any() or (codes < 0).any():
            raise InputError(
                f"The estimator answers {listing(found)}, but the labels are {listing(self._classes)}. "
                "Give a classifier, and y in the form that it was fitted to."
            )
        return places[codes] == self._side

    def _granted(self, estimator: Any, shown: Any) -> NDArray[np.bool_]:
        return self._favours(estimator.predict(shown))

    def _score(self, estimator: Any, shown: Any) -> Floats:
        found = class_probability(estimator, shown, self._favours(getattr(estimator, "classes_", self._classes)))
        return self._granted(estimator, shown).astype(float) if found is None else found


def is_coarse(scores: Floats) -> bool:
    """Whether most rows lie in large blocks of one score, as under a single tree or plain answers."""
    blocks = np.unique(scores, return_counts=True)[1]
    return bool(blocks[blocks > max(0.01 * len(scores), 4)].sum() > 0.75 * len(scores))


def _frame(X: Any) -> pd.DataFrame:
    return named_frame(X if hasattr(X, "columns") or isinstance(X, list) else np.asarray(X))


def _most_common(values: pd.Series) -> int:
    """The position of a row that has the most common value."""
    codes = pd.factorize(as_category(values))[0]
    return int(np.argmax(codes == np.bincount(codes[codes >= 0], minlength=1).argmax()))


def _rows(shown: Any, rows: np.ndarray) -> Any:
    return shown.iloc[rows] if isinstance(shown, pd.DataFrame) else shown[rows]


def _seeded(estimator: Any, seed: int) -> Any:
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))


def _fitted(estimator: Any, X: Any, y: np.ndarray, weights: Floats | None) -> Any:
    if weights is None:
        return clone(estimator).fit(X, y)
    last, route = estimator, ""
    while isinstance(last, Pipeline):
        last, route = last[-1], f"{route}{last.steps[-1][0]}__"
    if not has_fit_parameter(last, "sample_weight"):
        raise InputError(f"{type(last).__name__} takes no sample_weight. Fit it first and set prefit=True.")
    return clone(estimator).fit(X, y, **{f"{route}sample_weight": weights})
