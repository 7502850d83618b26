"""How often each group had the favourable outcome."""

from itertools import compress

import numpy as np
import pandas as pd

from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.frames import require_column
from fairlab.limits import enforce
from fairlab.stats.design import Design
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, Estimate, group_means


def group_rates(table: pd.DataFrame, spec: Spec, *, crossed: bool = False, within: str | None = None) -> pd.DataFrame:
    """The favourable rate of each group of each protected attribute, against the reference group's.

    `crossed` adds the crossings of the attributes. `within` names a column, such as a department, inside each
    level of which the groups are compared; the result then has a column `within`.

    One row a group: `attribute`, `group`, `reference`, `rows`, `rate` with its 95% interval `low` to `high`,
    `difference` (the group's rate minus the reference's) and `ratio` (over the reference's), each with `_low` and
    `_high`. With a truth column: `wrongly_denied`, a share of the `truly_favourable`, and `wrongly_granted`, a share
    of the `truly_unfavourable`, with intervals. A share of fewer than 20 rows is NaN, and `note` says
    "not enough data". `attrs["outcome"]` states what counted as favourable.
    """
    return rates_of(prepare(table, spec), crossed=crossed, within=within)


def rates_of(dataset: Dataset, *, crossed: bool = False, within: str | None = None) -> pd.DataFrame:
    """`group_rates` of a prepared dataset."""
    everyone = np.ones(len(dataset.frame), dtype=bool)
    levels = {"": everyone} if within is None else _levels(dataset, within)
    parts = [
        _rates(dataset, grouping, chosen, level)
        for grouping in groupings(dataset, crossed)
        for level, chosen in levels.items()
    ]
    rates = pd.concat(parts, ignore_index=True)
    if within is None:
        rates = rates.drop(columns="within")
    rates.attrs = {"outcome": dataset.outcome_text, "within": within}
    return rates


def _levels(dataset: Dataset, within: str) -> dict[str, np.ndarray]:
    require_column(dataset.frame, within)
    if within == dataset.spec.outcome:
        raise InputError(f"{within!r} is the outcome. To compare within levels, choose another column.")
    if within in dataset.spec.protected:
        raise InputError(f"{within!r} is protected. To split by two protected attributes, cross them instead.")
    labels = dataset.groups(within).cat.remove_unused_categories()
    levels = labels.cat.categories
    enforce("levels", len(levels), f"{within!r} has {len(levels):,} levels", "Compare within a column with fewer")
    return {level: (labels == level).to_numpy() for level in levels}


def _rates(dataset: Dataset, grouping: Grouping, chosen: np.ndarray, level: str) -> pd.DataFrame:
    def share(hits: np.ndarray, among: np.ndarray) -> Estimate:
        rows = chosen & among
        return group_means(hits[rows], grouping.codes[rows], len(grouping.groups), Design()).reportable()

    favourable, reference = dataset.favourable.to_numpy(dtype=bool), grouping.reference
    rate = share(favourable, chosen)
    columns = {
        "attribute": grouping.attribute,
        "within": level,
        "group": grouping.groups,
        "reference": grouping.groups[reference],
        "rows": rate.rows.astype(int),
        **rate.columns("rate", ""),
        **(-rate.gaps(reference)).columns("difference"),
        **rate.ratios(reference).columns("ratio"),
    }
    lacking = {"the reference group": np.full(len(rate.rows), rate.rows[reference] < MIN_ROWS)}
    if dataset.truth is not None:
        for side, truth, error, wrong in [
            ("truly_favourable", dataset.truth, "wrongly_denied", ~favourable),
            ("truly_unfavourable", ~dataset.truth, "wrongly_granted", favourable),
        ]:
            errors = share(wrong, truth.to_numpy(dtype=bool, na_value=False))
            columns |= {side: errors.rows.astype(int), **errors.columns(error)}
            lacking[error] = errors.rows < MIN_ROWS
    parts = [" and ".join(compress(lacking, flags)) for flags in zip(*lacking.values(), strict=True)]
    notes = [part and f"{NOT_ENOUGH} for {part}" for part in parts]
    return pd.DataFrame({**columns, "note": np.where(rate.rows < MIN_ROWS, NOT_ENOUGH, notes)})
