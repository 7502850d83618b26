"""Predicting rows from other rows: folds, the one loop over them, and the one set-up of boosted trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold

from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.progress import task
from fairlab.errors import InputError
from fairlab.stats.estimates import Floats, Positions


def sample_positions(size: int, most: int, seed: int) -> Positions:
    """At most `most` of `size` positions, in random order."""
    return np.random.default_rng(seed).choice(size, min(size, most), replace=False)


def assign_folds(strata: ArrayLike, folds: int, seed: int, clusters: ArrayLike | None = None) -> Positions:
    """Each row's fold, from 0. Every fold has its share of each stratum, or else whole `clusters`."""
    strata = np.asarray(strata)
    if clusters is None:
        # Not scikit-learn's StratifiedKFold, which refuses tiny strata and would change what saved analyses show.
        order = np.random.default_rng(seed).permutation(len(strata))
        return np.argsort(order[np.argsort(strata[order], stable=True)]) % folds
    if (found := len(np.unique(clusters))) < folds:
        raise InputError(f"Keeping clusters apart takes at least {folds} of them, and there are {found}.")
    assigned = np.empty(len(strata), dtype=np.intp)
    for fold, (_, rows) in enumerate(GroupKFold(folds, shuffle=True, random_state=seed).split(strata, groups=clusters)):
        assigned[rows] = fold
    return assigned


def cross_fit(predict: Callable[[Positions, Positions], ArrayLike], folds: Positions, label: str = "Fitting") -> Floats:
    """Each row's prediction by a model that was fitted to the other folds.

    `predict` gets the positions of the rows to fit to and of the rows held out, and returns the latter's predictions,
    of shape (held out, ...). `label` is for the progress bar, and the work can be cancelled between folds.

    Examples
    --------
    The mean of the other fold:

    >>> y, folds = np.array([1.0, 3.0, 10.0, 30.0]), np.array([0, 0, 1, 1])
    >>> cross_fit(lambda seen, unseen: np.full(len(unseen), y[seen].mean()), folds)
    array([20., 20.,  2.,  2.])
    """
    held_out, parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)], []
    with task(label, len(held_out)) as advance:
        for unseen in held_out:
            parts.append(np.asarray(predict(np.delete(np.arange(len(folds)), unseen), unseen), dtype=float))
            advance()
    predicted = np.empty((len(folds), *parts[0].shape[1:]))
    predicted[np.concatenate(held_out)] = np.concatenate(parts)
    return predicted


# scikit-learn's trees take no more categories than this in one column.
_MOST_LEVELS = 255
_ROWS_A_LEAF = 200


class Trees:
    """Boosted trees, fitted as they are made. Their size follows the number of rows.

    Parameters
    ----------
    X : DataFrame or array of shape (rows, columns)
        Cleaned columns: numbers, dates and categories, any of which may be missing. A category that is new, or that
        is not among its column's 255 most frequent, counts as missing.
    y : array of shape (rows,)
        Floats are a quantity, for `predict`. Anything else is classes, for `predict_proba`; one class is enough.
    weights : array of shape (rows,), optional
    quick : bool
        Take under a third of the rounds, in longer steps and with fewer leaves.
    seed : int
        Picks the rows that set the bins of a large table.
    **settings
        Arguments of scikit-learn's estimator, in place of the usual ones.

    Examples
    --------
    >>> jobs = pd.DataFrame({"job": pd.Categorical(["clerk", "pilot"] * 50)})
    >>> Trees(jobs, np.array([30.0, 90.0] * 50)).predict(jobs.head(2)).round()
    array([30., 90.])
    """

    def __init__(
        self,
        X: pd.DataFrame | np.ndarray,
        y: ArrayLike,
        weights: Floats | None = None,
        *,
        quick: bool = False,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        columns, y = _columns(X), np.asarray(y)
        quantity = y.dtype.kind == "f"
        self.classes_ = None if quantity else np.unique(y)
        # A column that never varies teaches nothing, and one with no value at all cannot be binned.
        self._levels = {name: _frequent_levels(values) for name, values in columns.items() if _varies(values)}
        usual = {
            "learning_rate": 0.25 if quick else 0.1,
            "max_iter": 30 if quick else 100,
            "max_leaf_nodes": int(np.clip(len(y) // _ROWS_A_LEAF, 3, 15 if quick else 31)),
            "l2_regularization": 1,
            "early_stopping": False,
            "random_state": seed,
        }
        model = HistGradientBoostingRegressor if quantity else HistGradientBoostingClassifier
        weights = weights / weights.mean() if weights is not None and np.ptp(weights) else None
        # Under weights, scikit-learn takes longer to bin a number of many values than to grow the trees.
        numbers = [name for name, levels in self._levels.items() if levels is None and weights is not None]
        self._edges = {name: _edges(columns[name]) for name in numbers}
        categorical = [levels is not None for levels in self._levels.values()] or [False]
        self._model = model(categorical_features=categorical, **usual | settings).fit(self._read(X), y, weights)

    def _read(self, X: pd.DataFrame | np.ndarray) -> Floats:
        """The columns that vary, as numbers: a category's place among its levels, and a binned number's bin."""
        columns, read = _columns(X), []
        for name, levels in self._levels.items():
            values = columns[name]
            if levels is not None:
                values = np.where((codes := values.set_categories(levels).codes) < 0, np.nan, codes)
            elif name in self._edges:
                values = np.where(np.isnan(values), np.nan, np.searchsorted(self._edges[name], values))
            read.append(values)
        return np.column_stack(read or [np.zeros(len(X))])

    def predict(self, X: pd.DataFrame | np.ndarray) -> np.ndarray:
        """The expected quantity, or the most probable class, of rows with the same columns."""
        return self._model.predict(self._read(X))

    def predict_proba(self, X: pd.DataFrame | np.ndarray) -> Floats:
        """The probabilities, shape (rows, classes), in the order of `classes_`."""
        if self.classes_ is not None and len(self.classes_) == 1:
            return np.ones((len(X), 1))
        return self._model.predict_proba(self._read(X))


def _columns(X: pd.DataFrame | np.ndarray) -> dict[Any, Any]:
    """Each column as floats, or as a `Categorical`."""
    if not isinstance(X, pd.DataFrame):
        return dict(enumerate(np.asarray(X, dtype=float).T))
    return {name: values.array if kind_of(values) == "category" else as_floats(values) for name, values in X.items()}


def _edges(numbers: Floats) -> Floats:
    """Between the values, or between as many quantiles as the trees have bins."""
    known = numbers[~np.isnan(numbers)]
    if len(values := np.unique(known)) > _MOST_LEVELS:
        return np.unique(np.quantile(known, np.arange(1, _MOST_LEVELS) / _MOST_LEVELS, method="midpoint"))
    return (values[1:] + values[:-1]) / 2


def _varies(values: Any) -> bool:
    known = values[~pd.isna(values)]
    return len(known) > 0 and (len(known) < len(values) or bool((known != known[0]).any()))


def _frequent_levels(values: Any) -> pd.Index | None:
    if not isinstance(values, pd.Categorical):
        return None
    return pd.Series(values.remove_unused_categories()).value_counts().index[:_MOST_LEVELS].astype(object).sort_values()
