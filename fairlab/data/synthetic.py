"""The options that the synthetic examples share."""

from numbers import Integral, Real

import numpy as np

from fairlab.errors import InputError, whole_number

_MOST_ROWS = 1_000_000


def checked_random(rows: int, seed: int, share_of: str, **shares: float) -> np.random.Generator:
    """The generator for `seed`, once the number of `rows` and the `shares` are found to be sound."""
    for name, share in shares.items():
        if not isinstance(share, Real) or not 0 <= share <= 1:
            raise InputError(f"{name} is the share of {share_of}: give 0 to 1, not {share!r}.")
    if not isinstance(rows, Integral) or not 1 <= int(rows) <= _MOST_ROWS:
        raise InputError(f"rows must be a whole number from 1 to {_MOST_ROWS:,}, not {rows!r}.")
    return np.random.default_rng(whole_number(seed, "seed", least=0))
