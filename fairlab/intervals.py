"""Uncertainty of a share, and the point below which none is reported."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z95 = 1.959963984540054
MIN_ROWS = 20
NOT_ENOUGH = "not enough data"


def wilson(hits: ArrayLike, rows: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The 95% Wilson score interval of hits / rows; NaN where there are no rows."""
    k, n = np.asarray(hits, dtype=float), np.asarray(rows, dtype=float)
    n = np.where(n > 0, n, np.nan)
    centre = (k + Z95**2 / 2) / (n + Z95**2)
    half = Z95 * np.sqrt(k * (n - k) / n + Z95**2 / 4) / (n + Z95**2)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)
