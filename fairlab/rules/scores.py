"""How evenly a model's predictions fall on the groups of one attribute."""

from typing import Any

import numpy as np
import pandas as pd

from fairlab.errors import InputError
from fairlab.io.frames import aligned_labels, counted
from fairlab.limits import enforce


def discrimination_score(y_pred: Any, groups: Any) -> float:
    """DS: the mean over classes c and groups s of |P(ŷ = c | S = s) − P(ŷ = c | S ≠ s)|.

    0 means that every group gets each answer equally often, as it does from a constant model. For two classes and two
    groups it is the demographic parity difference. With one group there is nothing to compare, and the score is NaN.

    `groups` holds one label a row; a missing one is a group of its own. Cut a numeric attribute into ranges first.
    """
    counts = _cross_table(y_pred, groups)
    inside, by_class = counts.sum(1, keepdims=True), counts.sum(0)
    if len(counts) < 2:
        return np.nan
    return float(np.abs(counts / inside - (by_class - counts) / (counts.sum() - inside)).mean())


def inclusion_score(y_pred: Any, groups: Any) -> float:
    """IncS: the mean over predicted classes c and groups s of min(1, P(S = s | ŷ = c) / P(S = s)).

    1 means that every group has its share of every class. Arguments are as for `discrimination_score`.
    """
    return inclusion_of(_cross_table(y_pred, groups))


def inclusion_of(counts: np.ndarray) -> float:
    """IncS from (groups, classes) counts of predictions. A class that nobody gets does not count."""
    counts = counts[:, counts.sum(0) > 0]
    due = counts.sum(1, keepdims=True) / counts.sum()
    return float(np.minimum(1, counts / counts.sum(0) / due).mean()) if len(counts) > 1 else np.nan


def _cross_table(y_pred: Any, groups: Any) -> np.ndarray:
    if isinstance(groups, pd.DataFrame) and groups.shape[1] == 1:
        groups = groups.iloc[:, 0]
    if np.ndim(groups) != 1:
        raise InputError("groups must be one column. Score each attribute alone, or join their values into one label.")
    if len(y_pred) != len(groups):
        raise InputError(f"There are {counted(len(y_pred), 'prediction')} but {counted(len(groups), 'group label')}.")
    classes, class_names = pd.factorize(aligned_labels(groups, y_pred))
    if not len(classes):
        raise InputError("There are no predictions to score.")
    if (classes < 0).any():
        raise InputError(f"The prediction is missing in {counted(int((classes < 0).sum()), 'row')}. Leave them out.")
    members, group_names = pd.factorize(pd.Series(groups), use_na_sentinel=False)
    for what, names in (("groups", group_names), ("predictions", class_names)):
        enforce("levels", len(names), f"The {what} have {len(names):,} different values", "Cut them into ranges")
    shape = len(group_names), len(class_names)
    return np.bincount(members * shape[1] + classes, minlength=shape[0] * shape[1]).reshape(shape)
