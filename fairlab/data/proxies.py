"""Which columns give away a protected attribute."""

import numpy as np
import pandas as pd

from fairlab.data.dataset import Dataset
from fairlab.progress import task
from fairlab.stats.association import cramers_v, cross_counts
from fairlab.stats.estimates import MIN_ROWS

COLUMNS = ["attribute", "column", "strength", "value", "group", "rate", "others_rate"]


def proxy_ranking(dataset: Dataset) -> pd.DataFrame:
    """For each protected attribute, the other columns by falling `strength`: Cramér's V, corrected for chance.

    `value` is the column's most telling value: `rate` of `group` has it, against `others_rate` of everyone else.
    An attribute is left out unless one of its groups has MIN_ROWS rows both inside and outside.
    """
    lines = []
    with task("Ranking proxies", len(dataset.spec.protected) * len(dataset.features)) as advance:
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
    counts = cross_counts(groups.codes, values.codes)
    n, sizes, totals = counts.sum(), counts.sum(1, keepdims=True), counts.sum(0, keepdims=True)
    rates, others = counts / sizes, (totals - counts) / (n - sizes)
    # The value that goes most strongly with a group, by the correlation of the two.
    together = (counts - sizes * totals / n) / np.sqrt(sizes * (n - sizes) * (totals * (n - totals)).clip(min=1))
    group, value = np.unravel_index(np.where(comparable[:, None], together, -np.inf).argmax(), counts.shape)
    strength = cramers_v(counts)
    return strength, values.categories[value], groups.categories[group], rates[group, value], others[group, value]


rank_stand_ins = proxy_ranking
