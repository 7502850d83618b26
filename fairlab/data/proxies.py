"""Which columns give away a protected attribute."""

import numpy as np
import pandas as pd

from fairlab._utils.progress import task
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.stats.crossfit import sample_positions
from fairlab.stats.estimates import MIN_ROWS, cramers_v, cross_counts

COLUMNS = ["attribute", "column", "strength", "value", "group", "rate", "others_rate"]
_MOST_ROWS = 500_000


def rank_proxies(table: pd.DataFrame, spec: Spec) -> pd.DataFrame:
    """How strongly each feature goes with each protected attribute.

    Numbers and dates are cut into ranges. Counts and weights are honoured. Past 500,000 rows a seeded sample is used.

    Parameters
    ----------
    table : pandas.DataFrame
    spec : Spec

    Returns
    -------
    pandas.DataFrame
        One row for each `attribute` and `column`, by falling `strength`: Cramér's V from 0 to 1, corrected for chance.
        `value` is the column's most telling value: a share `rate` of `group` has it, against `others_rate` of everyone
        else. An attribute is left out unless one of its groups has 20 people both inside and outside.

    Examples
    --------
    >>> import fairlab
    >>> ranking = fairlab.rank_proxies(*fairlab.load_example("loans"))
    >>> ranking.loc[0, ["attribute", "column"]].tolist()
    ['ethnicity', 'postcode']
    """
    return proxy_ranking(prepare(table, spec))


def proxy_ranking(dataset: Dataset) -> pd.DataFrame:
    """`rank_proxies` for a dataset."""
    if len(dataset) > _MOST_ROWS:
        dataset = dataset.take(sample_positions(len(dataset), _MOST_ROWS, dataset.spec.seed))
    people, mass = dataset.design.people(len(dataset)), dataset.design.mass(len(dataset))
    # Weights add up to Kish's effective size, so that the correction for chance fits them.
    mass = mass * mass.sum() / (mass**2 / people).sum()
    lines = []
    with task("Ranking proxies", len(dataset.spec.protected) * len(dataset.features)) as advance:
        for attribute in dataset.spec.protected:
            groups = dataset.groups(attribute).cat.remove_unused_categories().array
            sizes = np.bincount(groups.codes, people)
            comparable = np.minimum(sizes, sizes.sum() - sizes) >= MIN_ROWS
            for column in dataset.features:
                if column != attribute and comparable.any():
                    values = dataset.groups(column).cat.remove_unused_categories().array
                    lines.append((attribute, column, *_association(groups, values, comparable, mass)))
                advance()
    return pd.DataFrame(lines, columns=COLUMNS).sort_values(
        "strength", ascending=False, kind="stable", ignore_index=True
    )


def _association(
    groups: pd.Categorical, values: pd.Categorical, comparable: np.ndarray, mass: np.ndarray
) -> tuple[float, str, str, float, float]:
    counts = cross_counts(groups.codes, values.codes, mass)
    n, sizes, totals = counts.sum(), counts.sum(1, keepdims=True), counts.sum(0, keepdims=True)
    rates, others = counts / sizes, (totals - counts) / (n - sizes)
    # The value that goes most strongly with a group, by the correlation of the two.
    together = (counts - sizes * totals / n) / np.sqrt(sizes * (n - sizes) * (totals * (n - totals)).clip(min=1))
    group, value = np.unravel_index(np.where(comparable[:, None], together, -np.inf).argmax(), counts.shape)
    strength = cramers_v(counts)
    return strength, values.categories[value], groups.categories[group], rates[group, value], others[group, value]
