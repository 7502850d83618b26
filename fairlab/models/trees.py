"""Boosted trees that read a table as it is."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.frames import kind_of, level_places
from fairlab.io.columns import convert
from fairlab.rules.base import TableClassifier, prediction_frame, training
from fairlab.rules.parity import ACCURACY, checked_objective
from fairlab.stats.estimates import Floats
from fairlab.stats.prediction import Trees

_LEAST_ROWS = 5


class TreeColumns:
    """Reads new rows as the training rows were: each column as the same kind, and "1" as the level "1.0"."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._kinds = {name: kind_of(values) for name, values in frame.items() if values.nunique(dropna=False) > 1}
        rows = {name: frame[name].value_counts(sort=False) for name, kind in self._kinds.items() if kind == "category"}
        # Trees can make no use of rarer levels, and a model that is handed on should name nobody.
        self._levels = {name: frame[name].cat.categories[own >= _LEAST_ROWS] for name, own in rows.items()}
        self.names = list(self._kinds)

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = {name: convert(frame[name], kind).array for name, kind in self._kinds.items()}
        for name, levels in self._levels.items():
            places = np.append(level_places(list(levels), columns[name].categories), -1)
            columns[name] = pd.Categorical.from_codes(places[columns[name].codes], levels)
        return pd.DataFrame(columns, index=range(len(frame)))


class BoostedTrees(TableClassifier):
    """scikit-learn's histogram gradient boosting on a table as it is, with text, dates and missing values.

    It is the accurate model of `compare_models`, and heeds no limit. It grows 100 trees, with a leaf for every
    200 training rows, from 3 to 31.

    Parameters
    ----------
    ignore : str or list of str
        Columns that the trees do not read, such as the protected ones.
    objective : {"accuracy", "balanced_accuracy"}
        For balanced accuracy, `predict` gives the class whose probability most exceeds its share of the training rows.
    random_state : int, default 0
        Picks the rows that set the bins of a large table.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.

    Examples
    --------
    >>> import fairlab
    >>> table, _ = fairlab.load_example("german")
    >>> X, y = table.drop(columns="credit"), table["credit"]
    >>> trees = fairlab.BoostedTrees(ignore="age").fit(X[:700], y[:700])
    >>> trees.score(X[700:], y[700:]) > 0.7
    True
    """

    def __init__(self, ignore: Any = (), *, objective: str = ACCURACY, random_state: int = 0) -> None:
        self.ignore = ignore
        self.objective = objective
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees."""
        given = training(X, y, self.ignore, sample_weight)
        self.classes_ = given.classes
        balanced = checked_objective(self.objective) != ACCURACY
        self._shares = np.bincount(given.numbers, given.weights) if balanced else 1.0
        self._read = TreeColumns(given.frame.drop(columns=given.protected))
        self._trees = Trees(self._read(given.frame), given.numbers, given.weights, seed=self.random_state)
        self._record_columns(X, given.frame)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, (rows, classes), in the order of `classes_`."""
        check_is_fitted(self)
        frame = prediction_frame(type(self).__name__, X, self._columns, self._read.names)
        return self._trees.predict_proba(self._read(frame))

    def predict(self, X: Any) -> np.ndarray:
        """The class that serves the objective best: for accuracy, the most probable."""
        places = (self.predict_proba(X) / self._shares).argmax(axis=1)
        return self.classes_[places]
