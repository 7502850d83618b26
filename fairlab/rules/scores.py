"""How evenly a model's predictions fall on the groups of one attribute."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import norm

from fairlab._utils.frames import aligned_labels, in_pandas
from fairlab._utils.resources import enforce
from fairlab._utils.text import counted, listing
from fairlab.errors import InputError
from fairlab.results import Caution
from fairlab.stats.estimates import LEVEL, MIN_ROWS, NOT_ENOUGH, Z95, Estimate

# Answers are nearly constant if one goes to this share of the rows, and the others to under this part of their due.
NEARLY_ALL, OF_THEIR_DUE = 0.9, 0.75


class WorstGap(NamedTuple):
    """By how much the rate of `group`, the lowest, falls behind that of `reference`, with a 95% interval."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    group: str = ""
    reference: str = ""


def discrimination_score(y_pred: ArrayLike, groups: ArrayLike) -> float:
    """DS: the mean over classes c and groups s of |P(ŷ = c | S = s) − P(ŷ = c | S ≠ s)|.

    For two classes and two groups it is the demographic parity difference. With more groups it can hide one that
    fares badly: see `worst_group_gap`.

    Parameters
    ----------
    y_pred : array-like of shape (rows,)
        A model's answers.
    groups : array-like of shape (rows,)
        Each row's group; a missing one is a group of its own. Cut a numeric attribute into ranges first.

    Returns
    -------
    float
        0 if every group gets each answer equally often, as it does from a constant model. NaN with one group.

    Examples
    --------
    >>> from fairlab import discrimination_score
    >>> discrimination_score([1, 1, 1, 0], ["a", "a", "b", "b"])
    0.5
    """
    counts = _cross_table(y_pred, groups)
    inside, by_class = counts.sum(1, keepdims=True), counts.sum(0)
    if len(counts) < 2:
        return np.nan
    return float(np.abs(counts / inside - (by_class - counts) / (counts.sum() - inside)).mean())


def worst_group_gap(y_pred: ArrayLike, groups: ArrayLike) -> float:
    """The highest group's rate of an answer less the lowest group's, for the answer where that is largest.

    Every group counts, however small.

    Parameters
    ----------
    y_pred, groups : array-like of shape (rows,)
        As for `discrimination_score`.

    Returns
    -------
    float
        It equals DS for two classes and two groups. NaN with one group.

    Examples
    --------
    >>> from fairlab import worst_group_gap
    >>> worst_group_gap([1, 1, 1, 0, 0, 0], ["a", "a", "b", "b", "c", "c"])
    1.0
    """
    counts = _cross_table(y_pred, groups)
    return float(np.ptp(counts / counts.sum(1, keepdims=True), axis=0).max()) if len(counts) > 1 else np.nan


def widest_gap(rates: Estimate, groups: Sequence[str], families: int = 1) -> WorstGap:
    """The worst group's gap among the `rates` that are known. It is the largest of as many as there are `families`.

    The lower end allows for every pair of groups that might have come out widest, or many equal groups would seem
    to differ. The upper end needs no such allowance.
    """
    (known,) = np.nonzero(~np.isnan(rates.value))
    if len(known) < 2:
        return WorstGap()
    gaps = [rates.gaps(reference) for reference in known.tolist()]
    value, low, high = (np.array([getattr(gap, end) for gap in gaps]) for end in ("value", "low", "high"))
    widening = norm.isf(LEVEL / (families * len(known) * (len(known) - 1))) / Z95
    lowest, highest = known[np.argsort(rates.value[known], stable=True)[[0, -1]]]
    least = max(float(np.nanmax(value - widening * (value - low))), 0.0)
    return WorstGap(float(np.nanmax(value)), least, float(np.nanmax(high)), groups[lowest], groups[highest])


def inclusion_score(y_pred: ArrayLike, groups: ArrayLike) -> float:
    """IncS: the mean over predicted classes c and groups s of min(1, P(S = s | ŷ = c) / P(S = s)).

    Parameters
    ----------
    y_pred, groups : array-like of shape (rows,)
        As for `discrimination_score`.

    Returns
    -------
    float
        1 if every group has its share of every class. NaN with one group.

    Examples
    --------
    >>> from fairlab import inclusion_score
    >>> inclusion_score([1, 1, 0, 0], ["a", "a", "b", "b"])
    0.5
    """
    return inclusion_of(_cross_table(y_pred, groups))


def inclusion_of(counts: np.ndarray) -> float:
    """IncS from (groups, classes) counts of predictions. A class that nobody gets does not count."""
    counts = counts[:, counts.sum(0) > 0]
    due = counts.sum(1, keepdims=True) / counts.sum()
    return float(np.minimum(1, counts / counts.sum(0) / due).mean()) if len(counts) > 1 else np.nan


def nearly_constant(answered: np.ndarray, class_rows: np.ndarray) -> tuple[int, float] | None:
    """From rows by answer and by class: the answer and its share, if the answers are nearly constant."""
    answer = int(answered.argmax())
    share, due = answered[answer] / answered.sum(), 1 - class_rows[answer] / class_rows.sum()
    return (answer, float(share)) if share >= NEARLY_ALL and 1 - share < OF_THEIR_DUE * due else None


def small_groups_caution(names: list[str], what: str = "The proxy score") -> Caution:
    """That a figure, which `what` names, passes over these groups."""
    text = (
        f"{what} leaves out {listing(names, 12)}: {NOT_ENOUGH} "
        f"(fewer than {MIN_ROWS} training rows inside the group or outside it)."
    )
    return Caution(text, "small_groups", groups=names)


def _cross_table(y_pred: Any, groups: Any) -> np.ndarray:
    # Arrow and Polars have no index, so their rows go by position.
    if hasattr(type(groups), "to_pandas"):
        groups, y_pred = in_pandas(groups), np.asarray(in_pandas(y_pred))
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
