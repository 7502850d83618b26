"""How each group fared before anything is adjusted for: its rates or amounts, its impact ratio, and its errors."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.frames import clean_column, kind_of, named_frame, require_column
from fairlab.audit.measures import (
    AUC,
    CALIBRATION,
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    FOUR_FIFTHS,
    MEAN,
    MEDIAN,
    PRECISION,
    RATE,
    Measured,
    Rows,
    Within,
    across_strata,
    competing,
    measure,
    scores_of,
    strata_of,
    truth_of,
)
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, group_means, quantiles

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


def levels_of(dataset: Dataset, attribute: str, groups: list[str], column: str) -> pd.DataFrame:
    """Some groups inside each `level` of a column: their `rows`, the `share` of them that is, and their `value`."""
    grouping = next(
        split for split in groupings(dataset, attribute not in dataset.spec.protected) if split.attribute == attribute
    )
    codes, parts = [grouping.groups.index(group) for group in groups], []
    for level, rows in strata_of(dataset, column).members():
        figures = measure(dataset, grouping, MEAN if dataset.spec.amount else RATE, rows).figures
        columns = {"rows": figures.rows.astype(int), "share": figures.rows / grouping.sizes.clip(1)}
        lines = pd.DataFrame({"group": grouping.groups, **columns, **figures.columns("value", "")}).iloc[codes]
        parts.append(lines.assign(attribute=attribute, column=column, level=level))
    return pd.concat(parts, ignore_index=True)


def described(table: pd.DataFrame, dataset: Dataset, within: str) -> pd.DataFrame:
    """A table of groups with what its reader must know in `attrs`, and without an empty `within`."""
    table = table if within else table.drop(columns="within", errors="ignore")
    table.attrs = {
        "outcome": dataset.outcome_text,
        "within": within or None,
        "cautions": list(dataset.rate_cautions),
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


POOLED = "(pooled)"
UNKNOWN, SMALL = "unknown group", f"under {MIN_ROWS} people"


def impact_ratios(
    table: pd.DataFrame, spec: Spec, *, crossed: bool = True, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """Each group's selection rate against the highest, with an exact test and the shortfall.

    The reference is the group with the highest rate, leaving aside unknown groups and those under 2% of all the
    people. Small groups keep their figures, since the intervals and the test are exact.

    Parameters
    ----------
    table : DataFrame
        The decisions.
    spec : Spec
        The roles of its columns. A score or an amount with no cut-off is cut at the whole table's median.
    crossed : bool
        Add the crossings of the protected attributes.
    within : str or list of str, optional
        Compare the groups inside each level of these columns, and pool those comparisons.
    period : {"month", "quarter", "year"}, optional
        How to cut the dates among `within`. By default they are cut like numbers.

    Returns
    -------
    DataFrame
        One row a group: `attribute`, `group`, `rows`, `selected`, `rate` (95% interval `rate_low` to `rate_high`),
        `reference` and `reference_rate`, `ratio` (`low` to `high`), `gap` (`gap_low` to `gap_high`), the two-sided,
        uncorrected `p_value` of Fisher's exact test, and the `shortfall`: how many more would have been selected at
        the two groups' common rate. `under_four_fifths` marks that rule of thumb, which is no verdict, and `note` an
        unknown or small group.

        With `within`, that column names the level, or is "(pooled)" for the Mantel-Haenszel ratio and test over all
        levels. There `rate` and `reference_rate` are over the same mix of levels, while `rows` and `selected` stay
        plain counts, as they do under weights. With a pool in the Spec, only the pooled lines are given. Under weights
        or clusters the tests are approximate. `attrs` holds the `outcome` in words and the `cautions`.

    Examples
    --------
    >>> import fairlab
    >>> impact = fairlab.impact_ratios(*fairlab.load_example("german"))
    >>> impact[["group", "selected", "rows", "ratio", "shortfall"]].round(2)
      group  selected  rows  ratio  shortfall
    0  ≤ 25       110   190   0.79       23.0
    1  > 25       590   810   1.00        0.0
    """
    if isinstance(spec, Spec) and spec.favourable is None and spec.cutoff is None and _is_score(table, spec):
        spec = replace(spec, cutoff="median")
    impact = impact_of(prepare(table, spec), crossed=crossed, within=within, period=period)
    warn_all(impact.attrs["cautions"])
    return impact


def _is_score(table: pd.DataFrame, spec: Spec) -> bool:
    frame = named_frame(table)
    values = clean_column(frame[require_column(frame, spec.outcome)])
    return spec.amount or (kind_of(values) == "number" and values.nunique() > 2)


def impact_of(dataset: Dataset, *, crossed: bool, within: Within = None, period: str | None = None) -> pd.DataFrame:
    """`impact_ratios` of a prepared dataset."""
    strata, pool, parts = strata_of(dataset, within, period), dataset.spec.pool, []
    for grouping in groupings(dataset, crossed):
        if strata.name or not pool:
            parts += [_impact(dataset, grouping, rows).assign(within=level) for level, rows in strata.members()]
        if strata.name or pool:
            parts.append(_pooled(dataset, grouping, competing(dataset, strata)).assign(within=POOLED))
    impact = pd.concat(parts, ignore_index=True)
    impact = impact.loc[impact["rows"] > 0, ["attribute", "within", *impact.columns.drop(["attribute", "within"])]]
    impact = impact.assign(under_four_fifths=impact["ratio"].round(12) < FOUR_FIFTHS).reset_index(drop=True)
    return described(impact, dataset, strata.name or pool or "")


def _highest(measured: Measured, standing: np.ndarray) -> int:
    candidates = measured.yardsticks(least=1)
    return int(candidates[standing[candidates].argmax()] if len(candidates) else measured.figures.rows.argmax())


def _impact(dataset: Dataset, grouping: Grouping, rows: Rows) -> pd.DataFrame:
    measured = measure(dataset, grouping, RATE, rows)
    rate, reference = measured.figures, _highest(measured, measured.figures.value)
    codes, design = grouping.codes[rows], dataset.design.take(rows)
    selected = np.bincount(codes, design.people(len(codes)) * dataset.favourable.to_numpy()[rows], len(rate.rows))
    gaps = measured.gaps(reference)
    return pd.DataFrame(
        {
            "attribute": grouping.attribute,
            "group": grouping.groups,
            "rows": rate.rows.astype(int),
            "selected": selected.astype(int),
            **rate.columns("rate"),
            "reference": grouping.groups[reference],
            "reference_rate": rate.value[reference],
            **rate.ratios(reference).columns("ratio", ""),
            **gaps.columns("gap"),
            "p_value": [measured.p_value(group, reference) for group in range(len(rate.rows))],
            "shortfall": gaps.value * _harmonic(rate.rows, rate.rows[reference]),
            "note": np.select([grouping.unknown, rate.rows < MIN_ROWS], [UNKNOWN, SMALL], ""),
        }
    )


def _harmonic(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What a gap in rates is multiplied by to give the shortfall."""
    return rows * others / np.maximum(rows + others, 1)


def _pooled(dataset: Dataset, grouping: Grouping, strata: np.ndarray) -> pd.DataFrame:
    """The groups over all strata. The reference is the one that did best for the strata that it is in."""
    favourable, design, groups = dataset.favourable.to_numpy(dtype=bool), dataset.design, len(grouping.groups)
    mass = design.mass(len(dataset))
    usual = (np.bincount(strata, mass * favourable) / np.bincount(strata, mass))[strata]
    surplus, total = (np.bincount(grouping.codes, part, groups) for part in (mass * (favourable - usual), mass))
    reference = _highest(measure(dataset, grouping, RATE), surplus / np.where(total > 0, total, 1))
    people = np.bincount(strata * groups + grouping.codes, design.counts, (strata.max() + 1) * groups)
    people = people.reshape(-1, groups)

    lines = {reference: dict.fromkeys(["low", "high", "gap_low", "gap_high", "p_value"], np.nan)}
    lines[reference] |= {"ratio": 1.0, "gap": 0.0, "shortfall": 0.0}
    # Each pair has a mix of its own. The reference's line ends up with that of the largest other group.
    for group in np.argsort(grouping.sizes, kind="stable").tolist():
        if group != reference:
            pair = across_strata(dataset, grouping, [reference, group], favourable, strata, RATE, 1)
            rates = pair.figures.columns("rate") | {"reference_rate": pair.figures.value[[0, 0]]}
            figures = rates | pair.figures.ratios(0).columns("ratio", "") | pair.gaps(0).columns("gap")
            line = {name: values[1] for name, values in figures.items()} | {"p_value": pair.p_value(1, 0)}
            line["shortfall"] = line["gap"] * _harmonic(people[:, group], people[:, reference]).sum()
            lines[group] = line
            lines[reference] |= {name: values[0] for name, values in rates.items()}
    overall = _impact(dataset, grouping, slice(None))
    return overall.assign(reference=grouping.groups[reference], **pd.DataFrame.from_dict(lines, "index"))


# Fine enough that the groups' scores hardly differ inside a band, and coarse enough to draw.
_BANDS_TO_TEST, _BANDS_TO_SHOW = 50, 10


def error_rates(
    table: pd.DataFrame, spec: Spec, *, crossed: bool = False, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """The decision's errors against the truth column, by group, and how far each is from the reference group's.

    The favourable outcome is the positive one: a false negative was wrongly denied, and a false positive wrongly
    granted. A score also gets its AUC, and its calibration: the share that was truly favourable over the same mix of
    scores as in the reference group. A blank score is left out of those two.

    Parameters
    ----------
    table : DataFrame
        The decisions, with what really happened.
    spec : Spec
        The roles of its columns, with `truth`.
    crossed : bool
        Add the crossings of the protected attributes.
    within, period
        As for `group_rates`.

    Returns
    -------
    DataFrame
        One row a group and `measure`: `attribute`, `group`, `reference`, the `rows` behind the figure, `value`
        (95% interval `value_low` to `value_high`), and `gap` (`low` to `high`) with its uncorrected `p_value`. A
        positive gap is a disadvantage: more wrongly denied, fewer wrongly granted, a higher precision (a higher bar),
        a lower AUC, or more truly favourable at the same score. A figure on fewer than 20 people is NaN. `attrs`
        holds the `outcome` and the `truth` in words, and the `cautions`.

    Examples
    --------
    >>> import fairlab
    >>> errors = fairlab.error_rates(*fairlab.load_example("loans", rows=2_000))
    >>> errors.attrs["truth"]
    'would_repay = yes'
    >>> list(errors["measure"].unique())
    ['false negative rate', 'false positive rate', 'precision']
    """
    errors = errors_of(prepare(table, spec), crossed=crossed, within=within, period=period)
    warn_all(errors.attrs["cautions"])
    return errors


def errors_of(
    dataset: Dataset, *, crossed: bool = False, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """`error_rates` of a prepared dataset."""
    if dataset.truth is None:
        raise InputError("Errors are measured against what really happened. Choose the truth column.")
    names = [FALSE_NEGATIVES, FALSE_POSITIVES, PRECISION, *([AUC] if is_score(dataset) else [])]
    strata, parts = strata_of(dataset, within, period), []
    for grouping in groupings(dataset, crossed):
        for code, (level, rows) in enumerate(strata.members()):
            parts += [_lines(measure(dataset, grouping, name, rows).reportable(), level) for name in names]
            if is_score(dataset):
                pairs = calibrations(dataset, grouping, np.where(strata.codes == code, 0, -1))
                parts += [_lines(pair, level)[1:] for pair in pairs]
    errors = described(pd.concat(parts, ignore_index=True), dataset, strata.name)
    errors.attrs["truth"] = dataset.truth_text
    return errors


def is_score(dataset: Dataset) -> bool:
    return dataset.spec.cutoff is not None


def _lines(measured: Measured, level: str) -> pd.DataFrame:
    grouping = measured.grouping
    return pd.DataFrame(
        {
            "attribute": grouping.attribute,
            "within": level,
            "measure": measured.measure,
            "group": grouping.groups,
            "reference": grouping.groups[grouping.reference],
            "rows": measured.figures.rows.astype(int),
            **measured.figures.columns("value"),
            **measured.gaps(grouping.reference).columns("gap", ""),
            "p_value": [measured.p_value(group, grouping.reference) for group in range(len(grouping.groups))],
        }
    )


def calibrations(dataset: Dataset, grouping: Grouping, strata: np.ndarray) -> Iterator[Measured]:
    """For each other group, the reference and that group over the mix of scores and `strata` that the two share."""
    truly, bands = truth_of(dataset)[0], _bands(dataset, _BANDS_TO_TEST)
    bands = np.where((bands < 0) | (strata < 0), -1, strata * _BANDS_TO_TEST + bands)
    for group in range(len(grouping.groups)):
        if group != grouping.reference:
            pair = [grouping.reference, group]
            yield across_strata(dataset, grouping, pair, truly, bands, CALIBRATION, -1).reportable()


def calibration_curve(dataset: Dataset) -> pd.DataFrame:
    """The share that was truly favourable in each group and band of scores, beside the band's mean `score`."""
    truly, (scores, known), parts = truth_of(dataset)[0], scores_of(dataset), []
    bands, design = _bands(dataset, _BANDS_TO_SHOW)[known], dataset.design.take(known)
    for grouping in groupings(dataset, False):
        cells = grouping.codes[known] * _BANDS_TO_SHOW + bands
        size = len(grouping.groups) * _BANDS_TO_SHOW
        shares = group_means(truly[known], cells, size, design)
        columns = {"attribute": grouping.attribute, "group": np.repeat(grouping.groups, _BANDS_TO_SHOW)}
        columns |= {"score": group_means(scores[known], cells, size, design).value, "rows": shares.rows.astype(int)}
        parts.append(pd.DataFrame(columns | shares.columns("share", ""))[shares.rows >= MIN_ROWS])
    return pd.concat(parts, ignore_index=True)


def _bands(dataset: Dataset, most: int) -> np.ndarray:
    """Each row's band of scores, or −1 without a score or a truth."""
    scores, known = scores_of(dataset)
    given = ~np.isnan(scores)
    edges = np.unique(scores[given])[:-1]
    if len(edges) >= most:
        edges = quantiles(scores[given], np.arange(1, most) / most, dataset.design.take(given))
    return np.where(known, np.searchsorted(edges, scores), -1)
