"""The weighted metric: one weight for each original column."""

from collections.abc import Mapping
from math import inf
from numbers import Real

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from fairlab._utils.frames import counted, listing
from fairlab.data.encoding import Encoding
from fairlab.distances import MahalanobisDistances
from fairlab.errors import InputError
from fairlab.metrics.pairs.generate import feature_list
from fairlab.metrics.pairs.record import pair_rows
from fairlab.metrics.training import Fit, Training, counts_but
from fairlab.metrics.weighted.belief import Belief
from fairlab.metrics.weighted.result import learn_weights
from fairlab.stats.design import Floats


def weighted(training: Training, *, weights: Mapping[str, float] | None = None) -> Fit:
    encoding, pairs = training.encoding, training.pairs
    columns = [name for name in encoding.columns if name not in training.protected]
    held = _held(training, columns, {} if weights is None else weights)
    if not held.any():
        raise InputError("Every weight is 0, so nothing is left to compare people on. Raise one.")
    squares = column_squares(encoding, columns, *pair_rows(training.dataset, pairs))
    found = learn_weights(columns, Belief.prior(held, training.dataset.spec.seed), pairs, squares)
    diagonal = torch.from_numpy(_owners(encoding, columns) @ found.table["weight"].to_numpy())
    summary, cautions = f"{counts_but(training.protected)} No pair has been labelled, so they count alike.", []
    if pairs and np.isnan(held).any():
        generated = sum(pair.generated for pair in pairs)
        source = counted(len(pairs), "pair") + (f", {generated:,} of them generated" if generated else "")
        summary = f"Column weights learned from {source}. {found.sentence}"
        if len({pair.comparable for pair in pairs}) == 1:
            missing = "not comparable" if pairs[0].comparable else "comparable"
            cautions.append(f"No pair is marked {missing} yet, so the weights say little.")
    elif not np.isnan(held).all():
        summary = f"Column weights as set. {found.sentence}"
    return Fit(MahalanobisDistances().fit(diagonal.diag()), summary, cautions, weights=found)


def column_squares(encoding: Encoding, columns: list[str], first: pd.DataFrame, second: pd.DataFrame) -> Floats:
    """Shape (pairs, columns): each column's part of the plain squared distance within each pair."""
    return ((encoding.sparse(first) - encoding.sparse(second)).power(2) @ _owners(encoding, columns)).toarray()


def _owners(encoding: Encoding, columns: list[str]) -> sparse.csr_array:
    """Shape (coordinates, columns): 1 where a coordinate comes from a column."""
    cells = np.array([(place, owner) for owner, name in enumerate(columns) for place in encoding.coordinates([name])])
    return sparse.csr_array((np.ones(len(cells)), tuple(cells.T)), shape=(len(encoding.names), len(columns)))


def _held(training: Training, columns: list[str], weights: Mapping[str, float]) -> Floats:
    """Each column's given weight, or NaN."""
    if not isinstance(weights, Mapping | pd.Series):
        raise InputError('Give weights by column, such as {"income": 2}.')
    given = {feature_list(training.dataset, [name])[0]: weight for name, weight in weights.items()}
    for name, weight in given.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < inf):
            raise InputError(f"The weight of {name!r} must be a number, 0 or more, not {weight!r}.")
    if protected := [name for name in training.protected if given.get(name)]:
        raise InputError(f"A protected column never counts. Remove the weight of {listing(protected)}.")
    return np.array([given.get(name, np.nan) for name in columns], dtype=float)
