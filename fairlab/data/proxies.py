"""Which columns give away a protected attribute."""

import numpy as np
import pandas as pd

from fairlab.data.dataset import Dataset
from fairlab.progress import task
from fairlab.stats.estimates import MIN_ROWS

COLUMNS = ["attribute", "column", "strength", "value", "group", "rate", "others_rate"]


def rank_stand_ins(dataset: Dataset) -> pd.DataFrame:
    """For each protected attribute, the other columns by falling `strength`: Cramér's V, corrected for chance.

    `value` is the column's most telling value: `rate` of `group` has it, against `others_rate` of everyone else.
    An attribute is left out unless one of its groups has MIN_ROWS rows both inside and outside.
    """
    lines = []
    with task("Ranking stand-ins", len(dataset.spec.protected) * len(dataset.features)) as advance:
        for attribute in dataset.spec.protected:
            groups = dataset.groups(attribute).cat.remove_unused_categories().array
            sizes = groups.value_counts().to_numpy()
            comparable = np.minimum(sizes, len(dataset) - sizes) >= MIN_ROWS
            for column in dataset.features:
                if column != attribute and comparable.any():
                    values = dataset.groups(column).cat.remove_unused_categories().array
                    lines.append((attribute, column, *_association(groups, values, comparable)))
                advance()
    return pd.DataFrame(lines, columns=COLUMNS).sort_values(
        "strength", ascending=False, kind="stable", ignore_index=True
    )


def _association(
    groups: pd.Categorical, values: pd.Categorical, comparable: np.ndarray
) -> tuple[float, str, str, float, float]:
    shape, n = (len(groups.categories), len(values.categories)), len(groups)
    counts = np.bincount(np.ravel_multi_index((groups.codes, values.codes), shape), minlength=np.prod(shape))
    counts = counts.reshape(shape)
    sizes, totals = counts.sum(1, keepdims=True), counts.sum(0, keepdims=True)
    expected = sizes * totals / n
    # Bergsma's correction: without it, a column with many values looks like a stand-in by chance alone.
    phi2 = max(((counts - expected) ** 2 / expected).sum() / n - (shape[0] - 1) * (shape[1] - 1) / (n - 1), 0)
    room = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in shape)
    rates, others = counts / sizes, (totals - counts) / (n - sizes)
    # The value that goes most strongly with a group, by the correlation of the two.
    together = (counts - expected) / np.sqrt((sizes * (n - sizes) * 1.0) * (totals * (n - totals)).clip(min=1))
    group, value = np.unravel_index(np.where(comparable[:, None], together, -np.inf).argmax(), shape)
    strength = float(np.sqrt(phi2 / room)) if room > 0 else 0.0
    return strength, values.categories[value], groups.categories[group], rates[group, value], others[group, value]
