"""What fairlab's scikit-learn classifiers share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from fairlab.rules import inputs


class TableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of tables that may hold text, dates and missing values."""

    # Set on a model of an outcome with a cut-off or several values: it gives the answer that each value deserves.
    _deserved: Callable[[pd.Series], pd.Series] | None = None

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that get the right answer.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
        y : array-like of shape (rows,)
            The true labels. A model from the workbench also takes the outcome column as the table holds it.
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        float

        Examples
        --------
        >>> from fairlab import DAAR
        >>> X, y = [["high"], ["low"]] * 20, ["hire", "reject"] * 20
        >>> DAAR().fit(X, y).score(X, y)
        1.0
        """
        answers, labels = self.predict(X), inputs.labels_of(X, y)
        if self._deserved is not None:
            labels = self._deserved(labels)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        return float(np.average(self._is_right(answers, labels), weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _is_right(self, answers: np.ndarray, labels: pd.Series) -> np.ndarray:
        return answers == labels.to_numpy()

    def _record_columns(self, X: Any, frame: pd.DataFrame) -> None:
        """Set scikit-learn's `n_features_in_`, and `feature_names_in_` if the columns have text names."""
        self.n_features_in_ = frame.shape[1]
        for stale in ("feature_names_in_", "_deserved"):
            self.__dict__.pop(stale, None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.asarray(X.columns, dtype=object)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}
