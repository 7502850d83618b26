"""Samples and splits of rows."""

import numpy as np


def sample_positions(size: int, most: int, seed: int) -> np.ndarray:
    """At most `most` of `size` positions, in random order."""
    return np.random.default_rng(seed).choice(size, min(size, most), replace=False)
