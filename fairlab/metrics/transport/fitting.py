"""The transport metric: protected Euclidean between people who have been moved into the reference groups."""

import numpy as np
import pandas as pd

from fairlab._utils.frames import as_floats, kind_of, name_some
from fairlab.data.binning import show_missing
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.metrics.fitters import protected_euclidean
from fairlab.metrics.training import Fit, Training, mass_of, split_by_size, unlearned
from fairlab.metrics.transport.mapping import Attribute, Transport
from fairlab.metrics.weighted.fitting import column_squares
from fairlab.stats.design import Floats
from fairlab.stats.estimates import MIN_ROWS

SAMPLE = 100_000
DESCRIBED = 3_000
# Equal rows move as one block. Where two people of a group are equal this often, the blocks are too coarse to match.
TOO_ALIKE = 0.01
MOVEMENT = ["column", "share", "changed", "change"]


def transport(training: Training) -> Fit:
    training.require_groups()
    rows, attributes, cautions = training.sample(SAMPLE), [], []
    for name in training.protected:
        large, small = split_by_size(rows, name)
        cautions += unlearned(name, large, small)
        if len(large) > 1:
            large.sort(key=rows.reference(name).__ne__)
            kind = kind_of(rows.frame[name])
            attributes.append(Attribute(name, kind, rows.edges(name), large, small, rows.unknown_codes(name)))
    if not attributes:
        raise InputError(
            f"Transport needs two groups of at least {MIN_ROWS} people in {name_some(training.protected)}. "
            "Choose another metric."
        )
    if set(rows.features) <= set(training.protected):
        raise InputError("Transport leaves nothing to compare people on: every column is protected. Protect fewer.")
    mapping = Transport.fit(rows, mass_of(rows), attributes, training.device)

    moving = rows.take(np.any([attribute.codes(rows.frame[attribute.name]) > 0 for attribute in attributes], axis=0))
    keys, mass = pd.util.hash_pandas_object(moving.frame[rows.features], index=False).to_numpy(), mass_of(moving)
    blocks = np.bincount(np.unique(keys, return_inverse=True)[1], mass)
    if (blocks * (blocks - 1)).sum() > TOO_ALIKE * mass.sum() ** 2:
        cautions.append(
            "Many people are equal in every column, and equal people move together, so the groups may still be told "
            "apart. Check what this metric leaks."
        )
    movement = _movement(training, moving.take(np.argsort(keys, kind="stable")[:: len(keys) // DESCRIBED + 1]), mapping)
    references = " and ".join(f"{attribute.name} = {attribute.groups[0]}" for attribute in attributes)
    summary = (
        f"Moves everyone to the same standing among people with {references}, most of all in "
        f"{name_some(movement['column'][:3])}. It needs each row's group, and discounts legitimate differences between "
        "the groups too."
    )
    return Fit(protected_euclidean(training).distance, summary, cautions, transport=mapping, movement=movement)


def _movement(training: Training, people: Dataset, mapping: Transport) -> pd.DataFrame:
    """How far each column had to move for these people, the farthest first."""
    names, before, after = [column.name for column in mapping.columns], people.frame, mapping.move(people.frame)
    shares = mass_of(people) / mass_of(people).sum()
    squares = column_squares(training.encoding, names, before, after)
    parts, changed = shares @ squares, shares @ (squares > 1e-18)
    changes = [_change(before[name], after[name], shares) for name in names]
    table = pd.DataFrame(dict(zip(MOVEMENT, [names, parts / (parts.sum() or 1), changed, changes], strict=True)))
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _change(before: pd.Series, after: pd.Series, shares: Floats) -> str:
    """The most common change of a category, or the mean change of a number."""
    if kind_of(before) == "category":
        old, new = (np.asarray(show_missing(values.array), dtype=object) for values in (before, after))
        moves = pd.Series(shares)[old != new].groupby([old[old != new], new[old != new]]).sum()
        return "most often from {} to {}".format(*moves.idxmax()) if len(moves) else "none"
    steps = as_floats(after) - as_floats(before)
    known = ~np.isnan(steps)
    mean = float(f"{np.average(steps[known], weights=shares[known]):.2g}") if shares[known].any() else 0
    return f"{mean:+,.12g}{' days' if kind_of(before) == 'date' else ''} on average" if mean else "none"
