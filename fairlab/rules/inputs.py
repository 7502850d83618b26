"""Checks on what a rule classifier is given: its table, its labels and their weights.

Some messages carry the words that scikit-learn's own estimators use, which its checks and its users look for.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import column_or_1d

from fairlab._utils.arguments import several
from fairlab._utils.frames import aligned_labels, clean_frame, counted, listing, named_frame, require_column
from fairlab._utils.limits import enforce
from fairlab.errors import InputError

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
    """The rows with their weights multiplied by those of their classes, at the same total."""
    factors = np.array([class_weight.get(label, 1) for label in given.classes])
    if set(class_weight) - set(given.classes) or factors.dtype.kind not in "iuf" or not (factors > 0).all():
        raise InputError(f"class_weight must give positive weights to some of the labels {listing(given.classes)}.")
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
    """The `needed` training columns of new rows, cleaned. A DataFrame's are found by name, an array's by position."""
    X = _dense(X)
    if isinstance(X, np.ndarray) and X.ndim == 1:
        raise InputError("Expected a table with rows and columns, not one row. Reshape your data: X.reshape(1, -1).")
    frame = named_frame(X)
    if not hasattr(X, "columns"):
        if frame.shape[1] != len(columns):
            raise InputError(
                f"X has {frame.shape[1]} features, but {model} is expecting {len(columns)} features as input."
            )
        frame = frame.set_axis(columns, axis="columns")
    return clean_frame(frame[[require_column(frame, name) for name in (columns if needed is None else needed)]])


def _checked_weights(X: Any, sample_weight: ArrayLike) -> np.ndarray:
    given = _dense(sample_weight)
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
    if not hasattr(X, "__array__") or hasattr(X, "index") or hasattr(X, "columns"):
        return X
    if np.iscomplexobj(X := np.asarray(X)):
        raise InputError("Complex data not supported. Pass real numbers, text or dates.")
    return X
