"""How each group fared: its favourable rate, or its mean and median amount."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fairlab.audit.measures import FALSE_NEGATIVES, FALSE_POSITIVES, MEAN, MEDIAN, RATE, Measured, Rows, measure
from fairlab.audit.strata import Within, strata_of
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import warn_all
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, group_means
from fairlab.stats.ranks import quantiles

QUARTILES = [f"quartile_{number}" for number in range(1, 5)]
_ERRORS = [
    ("truly_favourable", "wrongly_denied", FALSE_NEGATIVES),
    ("truly_unfavourable", "wrongly_granted", FALSE_POSITIVES),
]


def group_rates(
    table: pd.DataFrame, spec: Spec, *, crossed: bool = False, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """The favourable rate of each group of each protected attribute, against the reference group's.

    Parameters
    ----------
    table : DataFrame
        The decisions.
    spec : Spec
        The roles of its columns.
    crossed : bool
        Add the crossings of the protected attributes.
    within : str or list of str, optional
        Compare the groups inside each level of these columns. The result then has a column `within`.
    period : {"month", "quarter", "year"}, optional
        How to cut the dates among `within`. By default they are cut like numbers.

    Returns
    -------
    DataFrame
        One row a group: `attribute`, `group`, `reference`, `rows`, and `rate` with its 95% interval `low` to `high`.
        `gap` is positive for a disadvantage, `difference` is the group's rate minus the reference's, and `ratio` is
        over the reference's; each has `_low` and `_high`. With a truth column: `wrongly_denied`, a share of the
        `truly_favourable`, and `wrongly_granted`, a share of the `truly_unfavourable`. A figure on fewer than 20
        people is NaN, and `note` says "not enough data". `attrs` holds the `outcome` in words and the `cautions`.

        For an amount, `mean` stands in place of `rate`. It is joined by `median` and `median_gap`, by both gaps in
        per cent of the reference's figure (`gap_percent`, `median_gap_percent`), and by the group's share of the
        people in each quarter of the amounts, from `quartile_1`, the lowest, to `quartile_4`.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.group_rates(*fairlab.load_example("german"))[["group", "rows", "rate", "gap"]].round(3)
      group  rows   rate    gap
    0  ≤ 25   190  0.579  0.149
    1  > 25   810  0.728  0.000
    """
    rates = rates_of(prepare(table, spec), crossed=crossed, within=within, period=period)
    warn_all(rates.attrs["cautions"])
    return rates


def rates_of(
    dataset: Dataset, *, crossed: bool = False, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """`group_rates` of a prepared dataset."""
    strata = strata_of(dataset, within, period)
    parts = [
        _rates(dataset, grouping, rows, level)
        for grouping in groupings(dataset, crossed)
        for level, rows in strata.members()
    ]
    return described(pd.concat(parts, ignore_index=True), dataset, strata.name)


def overview_of(dataset: Dataset) -> pd.DataFrame:
    """Each group's rate or mean as `value`, with its interval and its gap, however few its people."""
    parts = []
    for grouping in groupings(dataset, False):
        main = measure(dataset, grouping, MEAN if dataset.spec.amount else RATE)
        columns = {"attribute": grouping.attribute, "group": grouping.groups, "rows": main.figures.rows.astype(int)}
        columns |= {"reference": grouping.groups[grouping.reference], "unknown": grouping.unknown}
        parts.append(
            pd.DataFrame(columns | main.figures.columns("value", "") | main.gaps(grouping.reference).columns("gap"))
        )
    return described(pd.concat(parts, ignore_index=True), dataset, "")


def described(table: pd.DataFrame, dataset: Dataset, within: str) -> pd.DataFrame:
    """A table of groups with what its reader must know in `attrs`, and without an empty `within`."""
    table = table if within else table.drop(columns="within", errors="ignore")
    table.attrs = {
        "outcome": dataset.outcome_text,
        "within": within or None,
        "cautions": list(map(str, dataset.rate_cautions)),
    }
    return table


def _rates(dataset: Dataset, grouping: Grouping, rows: Rows, level: str) -> pd.DataFrame:
    main = measure(dataset, grouping, MEAN if dataset.spec.amount else RATE, rows).reportable()
    figures, reference = main.figures, grouping.reference
    columns = {
        "attribute": grouping.attribute,
        "within": level,
        "group": grouping.groups,
        "reference": grouping.groups[reference],
        "rows": figures.rows.astype(int),
        **figures.columns("mean" if dataset.spec.amount else "rate", ""),
        **(-figures.gaps(reference)).columns("difference"),
        **figures.ratios(reference).columns("ratio"),
        **main.gaps(reference).columns("gap"),
    }
    lacking = {"the reference group": np.full(len(figures.rows), figures.rows[reference] < MIN_ROWS)}
    if dataset.spec.amount:
        columns |= _amounts(dataset, main, rows)
    for among, name, error in _ERRORS if dataset.truth is not None else []:
        errors = measure(dataset, grouping, error, rows).figures.reportable()
        columns |= {among: errors.rows.astype(int), **errors.columns(name)}
        lacking[name] = errors.rows < MIN_ROWS
    parts = [" and ".join(compress(lacking, flags)) for flags in zip(*lacking.values(), strict=True)]
    notes = [part and f"{NOT_ENOUGH} for {part}" for part in parts]
    return pd.DataFrame({**columns, "note": np.where(figures.rows < MIN_ROWS, NOT_ENOUGH, notes)})


def _amounts(dataset: Dataset, means: Measured, rows: Rows) -> dict[str, Any]:
    grouping, design, amounts = means.grouping, dataset.design.take(rows), dataset.values[rows]
    medians = measure(dataset, grouping, MEDIAN, rows).reportable()
    columns = {
        **_per_cent(means, "gap_percent"),
        **medians.figures.columns("median"),
        **medians.gaps(grouping.reference).columns("median_gap"),
        **_per_cent(medians, "median_gap_percent"),
    }
    # People with the same amount stay in one quarter, so the quarters need not be equally large.
    quarters = np.searchsorted(quantiles(amounts, [0.25, 0.5, 0.75], design), amounts)
    codes = grouping.codes[rows]
    shares = [group_means(codes == code, quarters, 4, design).reportable() for code in range(len(grouping.groups))]
    for place, name in enumerate(QUARTILES):
        for column in (name, f"{name}_low", f"{name}_high"):
            columns[column] = np.array([share.columns(name)[column][place] for share in shares])
    return columns


def _per_cent(measured: Measured, name: str) -> dict[str, Any]:
    ratio = measured.figures.ratios(measured.grouping.reference)
    value, *ends = (100 * measured.sign * (1 - part) + 0 for part in (ratio.value, ratio.low, ratio.high))
    return {name: value, f"{name}_low": np.minimum(*ends), f"{name}_high": np.maximum(*ends)}
