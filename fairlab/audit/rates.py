"""How each group fared before anything is adjusted for: its rates or amounts, its impact ratio, and its errors."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.frames import clean_column, kind_of, named_frame, require_column
from fairlab.audit import measures
from fairlab.audit.measures import DEFAULTS, RATE, AuditSettings, Measured, Rows, Strata, Within, across_strata, measure
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, group_means, quantiles

QUARTILES = [f"quartile_{number}" for number in range(1, 5)]
POOLED, UNKNOWN, SMALL = "(pooled)", "unknown group", f"under {MIN_ROWS} people"
_ERRORS = [
    ("truly_favourable", "wrongly_denied", measures.FALSE_NEGATIVES),
    ("truly_unfavourable", "wrongly_granted", measures.FALSE_POSITIVES),
]
# Fine enough that the groups' scores hardly differ inside a band, and coarse enough to draw.
_BANDS_TO_TEST, _BANDS_TO_SHOW = 50, 10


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
        people is NaN, and `note` says "not enough data". `attrs` names the `outcome`, and repeats the `cautions`.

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
    dataset = prepare(table, spec)
    warn_all(dataset.rate_cautions)
    return rates_of(dataset, AuditSettings(crossed=crossed, within=within, period=period))


def rates_of(dataset: Dataset, settings: AuditSettings = DEFAULTS) -> pd.DataFrame:
    """`group_rates` of a prepared dataset."""
    strata, splits = Strata(dataset, settings), groupings(dataset, settings.crossed)
    return _table([_rates(dataset, split, *level) for split in splits for level in strata], dataset, strata.name)


def _table(parts: list[Any], dataset: Dataset, within: str | None) -> pd.DataFrame:
    """The parts one below another. `attrs["within"]` names the columns whose levels stand in `within`."""
    table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    table.attrs = {"outcome": dataset.outcome_text, "within": within or None, "cautions": dataset.rate_cautions}
    return table if within else table.drop(columns="within")


def _rates(dataset: Dataset, grouping: Grouping, level: str, rows: Rows) -> dict[str, Any]:
    main = measure(dataset, grouping, rows=rows).reportable()
    figures, reference = main.figures, grouping.reference
    columns = main.names(level) | figures.columns("mean" if dataset.spec.amount else "rate", "")
    columns |= (-figures.gaps(reference)).columns("difference") | figures.ratios(reference).columns("ratio")
    columns |= main.gaps().columns("gap") | (_amounts(dataset, main, rows) if dataset.spec.amount else {})
    lacking = {"the reference group": np.full(len(figures.rows), figures.rows[reference] < MIN_ROWS)}
    for among, name, error in _ERRORS if dataset.truth is not None else []:
        errors = measure(dataset, grouping, error, rows).figures.reportable()
        columns |= {among: errors.rows.astype(int), **errors.columns(name)}
        lacking[name] = errors.rows < MIN_ROWS
    parts = [" and ".join(compress(lacking, flags)) for flags in zip(*lacking.values(), strict=True)]
    notes = [f"{NOT_ENOUGH} for {part}" if part else "" for part in parts]
    return columns | {"note": np.where(figures.rows < MIN_ROWS, NOT_ENOUGH, notes)}


def _amounts(dataset: Dataset, means: Measured, rows: Rows) -> dict[str, Any]:
    grouping, design, amounts = means.grouping, dataset.design.take(rows), dataset.values[rows]
    medians = measure(dataset, grouping, measures.MEDIAN, rows).reportable()
    columns = _per_cent(means, "gap_percent") | medians.figures.columns("median")
    columns |= medians.gaps().columns("median_gap") | _per_cent(medians, "median_gap_percent")
    # People with the same amount stay in one quarter, so the quarters need not be equally large.
    quarters, codes = np.searchsorted(quantiles(amounts, [0.25, 0.5, 0.75], design), amounts), grouping.codes[rows]
    shares = [group_means(codes == code, quarters, 4, design).reportable() for code in range(len(grouping.groups))]
    by_quarter = np.array([[share.value, share.low, share.high] for share in shares]).T
    for name, (value, low, high) in zip(QUARTILES, by_quarter, strict=True):
        columns |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return columns


def _per_cent(measured: Measured, name: str) -> dict[str, Any]:
    ratio = measured.figures.ratios(measured.grouping.reference)
    value, *ends = (100 * measured.sign * (1 - part) + 0 for part in (ratio.value, ratio.low, ratio.high))
    return {name: value, f"{name}_low": np.minimum(*ends), f"{name}_high": np.maximum(*ends)}


def outcomes_of(dataset: Dataset, splits: list[Grouping], column: str | None = None) -> pd.DataFrame:
    """Each group's rate or mean as `value`, however few its `rows`, and the `share` of the group that they are.

    With a `column`, there is a line for each of its levels.
    """
    parts = []
    for level, rows in Strata(dataset, AuditSettings(within=column)):
        for main in (measure(dataset, split, rows=rows) for split in splits):
            share = main.figures.rows / main.grouping.sizes.clip(1)
            parts.append(main.names(level) | {"share": share} | main.figures.columns("value", ""))
    return _table(parts, dataset, column)


def impact_ratios(
    table: pd.DataFrame, spec: Spec, *, crossed: bool = True, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """Each group's selection rate against the highest, with an exact test and the shortfall.

    The reference is the group with the highest rate, leaving aside unknown groups and those under 2% of all the
    people. Small groups keep their figures, since the intervals and the test are exact.

    Parameters
    ----------
    table, spec, crossed, within, period
        As for `group_rates`. A score or an amount with no cut-off is cut at the whole table's median.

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
        or clusters the tests are approximate.

    Examples
    --------
    >>> import fairlab
    >>> impact = fairlab.impact_ratios(*fairlab.load_example("german"))
    >>> impact[["group", "selected", "rows", "ratio", "shortfall"]].round(2)
      group  selected  rows  ratio  shortfall
    0  ≤ 25       110   190   0.79       23.0
    1  > 25       590   810   1.00        0.0
    """
    if isinstance(spec, Spec) and spec.favourable is None and spec.cutoff is None:
        frame = named_frame(table)
        values = clean_column(frame[require_column(frame, spec.outcome)])
        if spec.amount or (kind_of(values) == "number" and values.nunique() > 2):
            spec = replace(spec, cutoff="median")
    dataset = prepare(table, spec)
    warn_all(dataset.rate_cautions)
    return impact_of(dataset, AuditSettings(crossed=crossed, within=within, period=period))


def impact_of(dataset: Dataset, settings: AuditSettings = DEFAULTS) -> pd.DataFrame:
    """`impact_ratios` of a prepared dataset."""
    strata, parts = Strata(dataset, settings), []
    for grouping in groupings(dataset, settings.crossed):
        if strata.name or not dataset.spec.pool:
            parts += [_impact(dataset, grouping, *level) for level in strata]
        if strata.columns:
            parts.append(_pooled(dataset, grouping, strata.pooled_codes))
    impact = _table(parts, dataset, strata.name or dataset.spec.pool)
    impact["under_four_fifths"] = impact["ratio"].round(12) < measures.FOUR_FIFTHS
    return impact[impact["rows"] > 0].reset_index(drop=True)


def _impact(dataset: Dataset, grouping: Grouping, level: str, rows: Rows) -> dict[str, Any]:
    measured = measure(dataset, grouping, RATE, rows)
    measured = measured._replace(grouping=_against_highest(measured, measured.figures.value))
    codes, people = grouping.codes[rows], measured.figures.rows
    selected = dataset.design.take(rows).people(len(codes)) * dataset.favourable.to_numpy()[rows]
    return {
        **measured.names(level),
        "selected": np.bincount(codes, selected, len(people)).astype(int),
        **_ratios(measured, _harmonic(people, people[measured.grouping.reference])),
        "note": np.select([grouping.unknown, people < MIN_ROWS], [UNKNOWN, SMALL], ""),
    }


def _against_highest(measured: Measured, standing: np.ndarray) -> Grouping:
    """The grouping, with the comparator whose `standing` is highest as its reference."""
    codes = measured.comparators(least=1)
    highest = codes[standing[codes].argmax()] if len(codes) else measured.figures.rows.argmax()
    return replace(measured.grouping, reference=int(highest))


def _ratios(measured: Measured, harmonic: np.ndarray) -> dict[str, np.ndarray]:
    rate, reference, gaps = measured.figures, measured.grouping.reference, measured.gaps()
    columns = rate.columns("rate") | {"reference_rate": np.full(len(rate.rows), rate.value[reference])}
    columns |= rate.ratios(reference).columns("ratio", "") | gaps.columns("gap")
    return columns | {"p_value": measured.p_values(), "shortfall": gaps.value * harmonic}


def _harmonic(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What a gap in rates is multiplied by to give the shortfall."""
    return rows * others / np.maximum(rows + others, 1)


def _pooled(dataset: Dataset, grouping: Grouping, strata: np.ndarray) -> dict[str, Any]:
    """The groups over all strata. The reference is the one that did best for the strata that it is in."""
    favourable, mass = dataset.favourable.to_numpy(dtype=bool), dataset.design.mass(len(dataset))
    usual, groups = (np.bincount(strata, mass * favourable) / np.bincount(strata, mass))[strata], len(grouping.groups)
    surplus, total = (np.bincount(grouping.codes, part, groups) for part in (mass * (favourable - usual), mass))
    grouping = _against_highest(measure(dataset, grouping, RATE), surplus / np.where(total > 0, total, 1))
    people = np.bincount(strata * groups + grouping.codes, dataset.design.counts, (strata.max() + 1) * groups)
    people, reference = people.reshape(-1, groups), grouping.reference
    columns = _impact(dataset, grouping, POOLED, slice(None))
    columns["reference"] = grouping.groups[reference]
    # Each pair has a mix of its own. The reference's line ends up with that of the largest other group.
    for group in np.argsort(grouping.sizes, kind="stable"):
        if group != reference:
            pair = across_strata(dataset, grouping, group, favourable, strata, RATE, 1)
            for name, values in _ratios(pair, _harmonic(people[:, group], people[:, reference]).sum()).items():
                columns[name][[reference, group]] = values
    return columns


def error_rates(
    table: pd.DataFrame, spec: Spec, *, crossed: bool = False, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """The decision's errors against the truth column, by group, and how far each is from the reference group's.

    The favourable outcome is the positive one: a false negative was wrongly denied, and a false positive wrongly
    granted. A score also gets its AUC, and its calibration: the share that was truly favourable over the same mix of
    scores as in the reference group. A blank score is left out of those two.

    Parameters
    ----------
    table, spec, crossed, within, period
        As for `group_rates`. The Spec must name a `truth`.

    Returns
    -------
    DataFrame
        One row a group and `measure`: `attribute`, `group`, `reference`, the `rows` behind the figure, `value`
        (95% interval `value_low` to `value_high`), and `gap` (`low` to `high`) with its uncorrected `p_value`. A
        positive gap is a disadvantage: more wrongly denied, fewer wrongly granted, a higher precision (a higher bar),
        a lower AUC, or more truly favourable at the same score. A figure on fewer than 20 people is NaN. `attrs`
        names the `outcome` and the `truth` that were favourable.

    Examples
    --------
    >>> import fairlab
    >>> errors = fairlab.error_rates(*fairlab.load_example("loans", rows=2_000))
    >>> errors.query("group == 'minority' and low > 0")["measure"].tolist()
    ['false negative rate', 'false positive rate']
    """
    dataset = prepare(table, spec)
    warn_all(dataset.rate_cautions)
    return errors_of(dataset, AuditSettings(crossed=crossed, within=within, period=period))


def errors_of(dataset: Dataset, settings: AuditSettings = DEFAULTS) -> pd.DataFrame:
    """`error_rates` of a prepared dataset."""
    if dataset.truth is None:
        raise InputError("Errors are measured against what really happened. Choose the truth column.")
    names = [measures.FALSE_NEGATIVES, measures.FALSE_POSITIVES, measures.PRECISION]
    names += [] if dataset.spec.cutoff is None else [measures.AUC]
    strata, parts = Strata(dataset, settings), []
    for grouping in groupings(dataset, settings.crossed):
        for code, (level, rows) in enumerate(strata):
            parts += [_errors(measure(dataset, grouping, name, rows).reportable(), level) for name in names]
            pairs = calibrations(dataset, grouping, np.where(strata.codes == code, 0, -1))
            parts += [_errors(pair, level)[1:] for pair in pairs]
    errors = _table(parts, dataset, strata.name)
    errors.attrs["truth"] = dataset.truth_text
    return errors


def _errors(measured: Measured, level: str) -> pd.DataFrame:
    columns = measured.names(level) | {"measure": measured.measure} | measured.figures.columns("value")
    return pd.DataFrame(columns | measured.gaps().columns("gap", "") | {"p_value": measured.p_values()})


def calibrations(dataset: Dataset, grouping: Grouping, strata: np.ndarray) -> Iterator[Measured]:
    """For a score, each other group beside the reference, over the mix of scores and `strata` that the two share."""
    if dataset.spec.cutoff is None:
        return
    truly, bands = measures.truth_of(dataset)[0], _bands(dataset, _BANDS_TO_TEST)
    bands = np.where((bands < 0) | (strata < 0), -1, strata * _BANDS_TO_TEST + bands)
    for group in np.delete(range(len(grouping.groups)), grouping.reference):
        yield across_strata(dataset, grouping, group, truly, bands, measures.CALIBRATION, -1).reportable()


def calibration_curve(dataset: Dataset) -> pd.DataFrame:
    """The share that was truly favourable in each group and band of scores, beside the band's mean `score`."""
    truly, (scores, known), parts = measures.truth_of(dataset)[0], measures.scores_of(dataset), []
    bands, design = _bands(dataset, _BANDS_TO_SHOW)[known], dataset.design.take(known)
    for grouping in groupings(dataset, False):
        cells, size = grouping.codes[known] * _BANDS_TO_SHOW + bands, len(grouping.groups) * _BANDS_TO_SHOW
        shares, means = (group_means(values[known], cells, size, design) for values in (truly, scores))
        columns = {"attribute": grouping.attribute, "group": np.repeat(grouping.groups, _BANDS_TO_SHOW)}
        columns |= {"score": means.value, "rows": shares.rows.astype(int), **shares.columns("share", "")}
        parts.append(pd.DataFrame(columns)[shares.rows >= MIN_ROWS])
    return pd.concat(parts, ignore_index=True)


def _bands(dataset: Dataset, most: int) -> np.ndarray:
    """Each row's band of scores, or −1 without a score or a truth."""
    scores, known = measures.scores_of(dataset)
    given = ~np.isnan(scores)
    edges = np.unique(scores[given])[:-1]
    if len(edges) >= most:
        edges = quantiles(scores[given], np.arange(1, most) / most, dataset.design.take(given))
    return np.where(known, np.searchsorted(edges, scores), -1)
