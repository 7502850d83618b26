"""Checks on what a rule classifier is given: its settings, its table and its labels."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fairlab.errors import InputError
from fairlab.io.arguments import several
from fairlab.io.frames import aligned_labels, clean_frame, counted, listing, named_frame, require_column
from fairlab.limits import enforce

MOST_FRACTIONAL_CLASSES = 10


def check_bins(bins: Any) -> None:
    """Refuse bins that are not lists of edges by column."""
    if not isinstance(bins, Mapping | None) or any(np.ndim(edges) != 1 for edges in (bins or {}).values()):
        raise InputError(f"bins must give a list of edges by column, such as {{'age': [25, 60]}}, not {bins!r}.")


def training_frame(X: Any) -> pd.DataFrame:
    """The cleaned table to learn from."""
    frame = clean_frame(_dense(X))
    if frame.empty:
        raise InputError(f"There is nothing to learn from {counted(len(frame), 'row')} of {frame.shape[1]} columns.")
    return frame


def record_columns(estimator: Any, X: Any, frame: pd.DataFrame) -> None:
    """Set scikit-learn's `n_features_in_`, and `feature_names_in_` if the columns have text names."""
    estimator.n_features_in_ = frame.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
        estimator.feature_names_in_ = np.asarray(X.columns, dtype=object)


def prediction_frame(X: Any, columns: list[str], needed: Collection[str] | None = None) -> pd.DataFrame:
    """The `needed` training columns of new rows, cleaned. A DataFrame's are found by name, an array's by position."""
    frame = named_frame(_dense(X))
    if not hasattr(X, "columns"):
        if frame.shape[1] != len(columns):
            raise InputError(f"The model was fitted on {len(columns)} columns, but these rows have {frame.shape[1]}.")
        frame = frame.set_axis(columns, axis="columns")
    return clean_frame(frame[[require_column(frame, name) for name in (columns if needed is None else needed)]])


def protected_columns(frame: pd.DataFrame, protected: Any) -> list[str]:
    """The distinct protected columns, given as one name or several."""
    return list(dict.fromkeys(require_column(frame, name) for name in several(protected)))


def class_numbers(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    if y is None:
        raise InputError("The classifier requires y to be passed, but the target y is None. Pass one label a row.")
    numbers, found = pd.factorize(aligned_labels(_dense(X), _dense(y)))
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
    return np.asarray(X) if hasattr(X, "__array__") and not hasattr(X, "index") and not hasattr(X, "columns") else X
