"""Samples and folds of rows, and cross-fitting: each row's prediction by a model that has not seen it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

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
    from sklearn.model_selection import GroupKFold  # slow to import

    assigned = np.empty(len(strata), dtype=np.intp)
    for fold, (_, rows) in enumerate(GroupKFold(folds, shuffle=True, random_state=seed).split(strata, groups=clusters)):
        assigned[rows] = fold
    return assigned


def cross_fit(predict: Callable[[Positions, Positions], ArrayLike], folds: Positions, label: str = "Fitting") -> Floats:
    """Each row's prediction by a model that was fitted to the other folds.

    Parameters
    ----------
    predict : callable
        Given the positions of the rows to fit to and of the rows held out, it returns the latter's predictions, in
        an array of shape (held out, ...).
    folds : array of shape (rows,)
        Each row's fold, as from `assign_folds`.
    label : str
        What the progress bar says. The work can be cancelled between folds.

    Returns
    -------
    ndarray of shape (rows, ...)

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
