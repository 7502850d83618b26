"""Samples and splits of rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairlab.errors import InputError


def sample_positions(size: int, most: int, seed: int) -> np.ndarray:
    """At most `most` of `size` positions, in random order."""
    return np.random.default_rng(seed).choice(size, min(size, most), replace=False)


def assign_folds(strata: ArrayLike, folds: int, seed: int, clusters: ArrayLike | None = None) -> NDArray[np.intp]:
    """Each row's fold, from 0. Every fold has its share of each stratum, or else whole `clusters`."""
    strata = np.asarray(strata)
    if clusters is None:
        # Not scikit-learn's StratifiedKFold, which refuses tiny strata and would change what saved analyses show.
        order = np.random.default_rng(seed).permutation(len(strata))
        return np.argsort(order[np.argsort(strata[order], stable=True)]) % folds
    if (found := len(np.unique(clusters))) < folds:
        raise InputError(f"Keeping clusters apart takes at least {folds} of them, and there are {found}.")
    from sklearn.model_selection import GroupKFold

    assigned = np.empty(len(strata), dtype=np.intp)
    for fold, (_, rows) in enumerate(GroupKFold(folds, shuffle=True, random_state=seed).split(strata, groups=clusters)):
        assigned[rows] = fold
    return assigned
