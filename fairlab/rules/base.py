"""What fairlab's scikit-learn classifiers share: the checks on a table, its labels and weights, and their base class.

Some messages carry the words that scikit-learn's own estimators use, which its checks and its users look for.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d

from fairlab._utils.arguments import several
from fairlab._utils.frames import aligned_labels, clean_frame, in_pandas, named_frame, require_column
from fairlab._utils.resources import enforce
from fairlab._utils.text import counted, listing
from fairlab.errors import InputError
from fairlab.moved import Migrated

MOST_FRACTIONAL_CLASSES = 10


@dataclass(frozen=True, eq=False)
class Training:
    """The cleaned rows to learn from. `numbers` gives each row's position in the sorted `classes`."""

    frame: pd.DataFrame
    classes: np.ndarray
    numbers: np.ndarray
    protected: list[str]
    weights: np.ndarray | None
    used: np.ndarray | slice  # which of the rows given these are


def training(X: Any, y: Any, protected: Any, sample_weight: ArrayLike | None) -> Training:
    """A weight counts as that many rows, so rows of weight 0 are left out."""
    frame = clean_frame(_dense(X))
    if frame.empty:
        raise InputError(
            f"There is nothing to learn from {counted(len(frame), 'row')} of {frame.shape[1]} feature(s) "
            f"(shape={frame.shape}) while a minimum of 1 is required."
        )
    labels, weights = labels_of(X, y), None
    used: np.ndarray | slice = slice(None)
    if sample_weight is not None:
        weights = _checked_weights(X, sample_weight)
        used = weights > 0
        frame, labels, weights = frame[used], labels[used], weights[used]
        # Weights that add up to 1 would otherwise make any table too small to learn from.
        weights = weights / min(weights.mean(), 1)
    classes, numbers = _class_numbers(labels)
    names = list(dict.fromkeys(require_column(frame, name) for name in several(protected)))
    return Training(frame, classes, numbers, names, weights, used)


def weigh_classes(given: Training, class_weight: Mapping[Any, float]) -> Training:
    """The rows with their weights multiplied by those of their classes, at the same total.

    A fold may lack a rare class. So, as in scikit-learn, a label that does not occur is taken for a slip only if some
    label that does occur has no weight.
    """
    named, present = set(class_weight), set(given.classes)
    positive = all(isinstance(weight, Real) and 0 < float(weight) < np.inf for weight in class_weight.values())
    if not positive or (named - present and present - named):
        raise InputError(f"class_weight must give positive weights to some of the labels {listing(given.classes)}.")
    factors = np.array([class_weight.get(label, 1) for label in given.classes], dtype=float)
    weights = np.ones(len(given.frame)) if given.weights is None else given.weights
    return replace(
        given, weights=weights * factors[given.numbers] / np.average(factors[given.numbers], weights=weights)
    )


def labels_of(X: Any, y: Any) -> pd.Series:
    """One label for each row of `X`."""
    if y is None:
        raise InputError("The classifier requires y to be passed, but the target y is None. Pass one label a row.")
    y = _dense(y)
    if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
        y = column_or_1d(y, warn=True)
    return aligned_labels(_dense(X), y)


def check_bins(bins: Any) -> None:
    """Refuse bins that are not lists of edges by column."""
    if not isinstance(bins, Mapping | None) or any(np.ndim(edges) != 1 for edges in (bins or {}).values()):
        raise InputError(f"bins must give a list of edges by column, such as {{'age': [25, 60]}}, not {bins!r}.")


def prediction_frame(model: str, X: Any, columns: list[str], needed: Collection[str] | None = None) -> pd.DataFrame:
    """The `needed` training columns of new rows, cleaned."""
    frame = under_training_names(model, X, columns)
    return clean_frame(frame[[require_column(frame, name) for name in (columns if needed is None else needed)]])


def under_training_names(model: str, X: Any, columns: list[str]) -> pd.DataFrame:
    """New rows as they are. Those without names get the training `columns` by position."""
    X = _dense(X)
    if isinstance(X, np.ndarray) and X.ndim == 1:
        raise InputError("Expected a table with rows and columns, not one row. Reshape your data: X.reshape(1, -1).")
    frame = named_frame(X)
    if hasattr(X, "columns") or (isinstance(X, list | tuple) and isinstance(X[0], dict)):
        return frame
    if frame.shape[1] != len(columns):
        raise InputError(f"X has {frame.shape[1]} features, but {model} is expecting {len(columns)} features as input.")
    return frame.set_axis(columns, axis="columns")


def _checked_weights(X: Any, sample_weight: ArrayLike) -> np.ndarray:
    given = in_pandas(_dense(sample_weight))
    if np.ndim(given) != 1 or len(given) != len(_dense(X)):
        raise InputError("sample_weight must hold one number for each row of the table.")
    weights = pd.to_numeric(pd.Series(given), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError("sample_weight must hold finite numbers that are not negative, and not all zero.")
    return weights


def _class_numbers(labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    numbers, found = pd.factorize(labels)
    if (numbers < 0).any():
        raise InputError(f"The label is missing in {counted(int((numbers < 0).sum()), 'row')}. Leave those rows out.")
    found = np.asarray(found)
    if found.dtype.kind == "f" and (
        np.isinf(found).any() or (len(found) > MOST_FRACTIONAL_CLASSES and (found % 1).any())
    ):
        raise InputError("The labels are continuous numbers, not classes. Apply a cut-off first, such as y >= 0.5.")
    if len(found) < 2:
        raise InputError(f"The labels hold one class only, {listing(found)}. Rules need at least two to tell apart.")
    enforce("levels", len(found), f"The labels have {len(found):,} different values", "Merge the rare classes")
    try:
        order = np.argsort(found)
    except TypeError:  # labels of mixed types
        order = np.argsort([repr(value) for value in found])
    return found[order], np.argsort(order)[numbers]


def _dense(X: Any) -> Any:
    """`X`, as an array if it is one in all but type."""
    if issparse(X):
        raise InputError("A sparse matrix cannot be read as a table. Pass the columns as they were before encoding.")
    if not hasattr(X, "__array__") or any(hasattr(X, name) for name in ("index", "columns", "to_pandas")):
        return X
    if np.iscomplexobj(X := np.asarray(X)):
        raise InputError("Complex data not supported. Pass real numbers, text or dates.")
    return X


class TableClassifier(Migrated, ClassifierMixin, BaseEstimator):
    """A classifier of tables that may hold text, dates and missing values."""

    # For a model of an outcome with a cut-off or several values, `score` turns those into its two answers with this.
    label_encoder_: Callable[[pd.Series], pd.Series] | None = None

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that get the right answer.

        A model from the workbench also takes the outcome column as the table holds it.
        """
        answers, labels = self.predict(X), labels_of(X, y)
        if self.label_encoder_ is not None:
            labels = self.label_encoder_(labels)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        return float(np.average(self._is_right(answers, labels), weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _is_right(self, answers: np.ndarray, labels: pd.Series) -> np.ndarray:
        return answers == labels.to_numpy()

    def _record_columns(self, X: Any, frame: pd.DataFrame) -> None:
        """Keep the text names. Set scikit-learn's `n_features_in_`, and `feature_names_in_` if X's own are text."""
        self._columns, self.n_features_in_ = list(frame.columns), frame.shape[1]
        for stale in ("feature_names_in_", "label_encoder_"):
            self.__dict__.pop(stale, None)
        names = X.column_names if isinstance(X, pa.Table | pa.RecordBatch) else getattr(X, "columns", None)
        if names is not None and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.asarray(names, dtype=object)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}
