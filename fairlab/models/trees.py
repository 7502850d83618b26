"""Boosted trees that read a table as it is."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils.validation import check_is_fitted

from fairlab._utils.frames import as_floats, kind_of, level_places
from fairlab.io.convert import convert
from fairlab.rules import inputs
from fairlab.rules.base import TableClassifier
from fairlab.stats.estimates import Floats
from fairlab.stats.trees import MOST_LEVELS, Trees


class TrainingKinds:
    """Reads new rows as the training rows were: each column as the same kind, and "1" as the level "1.0"."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._kinds = {name: kind_of(values) for name, values in frame.items() if values.nunique(dropna=False) > 1}
        self._levels = {name: frame[name].cat.categories for name, kind in self._kinds.items() if kind == "category"}
        self.names = list(self._kinds)

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = {name: convert(frame[name], kind).array for name, kind in self._kinds.items()}
        for name, levels in self._levels.items():
            places = np.append(level_places(list(levels), columns[name].categories), -1)
            columns[name] = pd.Categorical.from_codes(places[columns[name].codes], levels)
        return pd.DataFrame(columns, index=range(len(frame)))


class TreeColumns:
    """A cleaned table as numbers: dates in days, categories as codes, and rare or unseen categories as missing."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._kinds = {name: kind_of(values) for name, values in frame.items() if values.nunique(dropna=False) > 1}
        self._levels = {
            name: sorted(frame[name].cat.remove_unused_categories().value_counts().index[:MOST_LEVELS])
            for name, kind in self._kinds.items()
            if kind == "category"
        }
        self.names = list(self._kinds)
        self.categorical = [place for place, name in enumerate(self.names) if name in self._levels]

    def __call__(self, frame: pd.DataFrame) -> Floats:
        # The spare last column keeps the trees working where no other is left.
        matrix = np.zeros((len(frame), len(self.names) + 1))
        for place, (name, kind) in enumerate(self._kinds.items()):
            values = convert(frame[name], kind)
            if kind == "category":
                codes = np.append(level_places(self._levels[name], values.cat.categories), -1)[values.cat.codes]
                matrix[:, place] = np.where(codes < 0, np.nan, codes)
            else:
                matrix[:, place] = as_floats(values)
        return matrix


def grow_trees(
    matrix: Floats, labels: np.ndarray, weights: Floats | None, categorical: list[int], seed: int, quick: bool = False
) -> HistGradientBoostingClassifier:
    """Trees whose size follows the number of rows. `quick` ones take a third of the rounds in longer steps."""
    trees = HistGradientBoostingClassifier(
        learning_rate=0.25 if quick else 0.1,
        max_iter=30 if quick else 100,
        max_leaf_nodes=int(np.clip(len(labels) // 200, 3, 15 if quick else 31)),
        l2_regularization=1,
        categorical_features=categorical or None,
        early_stopping=False,
        random_state=seed,
    )
    # A column with no value at all in these rows cannot be binned.
    matrix = np.where(np.isnan(matrix).all(axis=0), 0, matrix)
    return trees.fit(matrix, labels, sample_weight=None if weights is None else weights / weights.mean())


class BoostedTrees(TableClassifier):
    """scikit-learn's histogram gradient boosting on a table as it is, with text, dates and missing values.

    It is the accurate model of `compare_models`, and heeds no limit. It grows 100 trees, with a leaf for every
    200 training rows, from 3 to 31.

    Parameters
    ----------
    ignore : str or list of str
        Columns that the trees do not read, such as the protected ones.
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

    def __init__(self, ignore: Any = (), *, random_state: int = 0) -> None:
        self.ignore = ignore
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional

        Returns
        -------
        BoostedTrees
            This estimator.

        Examples
        --------
        >>> import fairlab
        >>> fairlab.BoostedTrees().fit([[0], [1]], ["no", "yes"]).classes_.tolist()
        ['no', 'yes']
        """
        given = inputs.training(X, y, self.ignore, sample_weight)
        self.classes_, self._columns = given.classes, list(given.frame.columns)
        self._read = TrainingKinds(given.frame.drop(columns=given.protected))
        self._trees = Trees(self._read(given.frame), given.numbers, given.weights, seed=self.random_state)
        self._record_columns(X, given.frame)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.

        Examples
        --------
        >>> import fairlab
        >>> fairlab.BoostedTrees().fit([[0], [1]], ["no", "yes"]).predict_proba([[0]]).tolist()
        [[0.5, 0.5]]
        """
        check_is_fitted(self)
        frame = inputs.prediction_frame(type(self).__name__, X, self._columns, self._read.names)
        return self._trees.predict_proba(self._read(frame))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)

        Examples
        --------
        >>> import fairlab
        >>> fairlab.BoostedTrees().fit([[0], [1]] * 20, ["no", "yes"] * 20).predict([[1]]).tolist()
        ['yes']
        """
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]
