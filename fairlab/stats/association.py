"""How strongly two categorical columns go together."""

import numpy as np
from numpy.typing import NDArray


def cross_counts(
    first: NDArray[np.integer], second: NDArray[np.integer], people: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """How many people have each pair of codes. `people` is the number in each row, by default one."""
    shape = (int(first.max(initial=0)) + 1, int(second.max(initial=0)) + 1)
    cells = np.ravel_multi_index((first, second), shape)
    return np.bincount(cells, people, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def cramers_v(counts: NDArray[np.float64]) -> float:
    """Cramér's V of a table of counts, from 0 to 1. Empty rows and columns do not count.

    It has Bergsma's correction, without which a column with many values looks like a proxy by chance alone.
    """
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    n, (rows, columns) = counts.sum(), counts.shape
    room = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in counts.shape) if n > 1 else 0
    if room <= 0:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / n
    phi2 = ((counts - expected) ** 2 / expected).sum() / n - (rows - 1) * (columns - 1) / (n - 1)
    return float(np.sqrt(np.clip(phi2 / room, 0, 1)))
