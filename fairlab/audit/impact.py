"""Impact ratios: each group's selection rate over that of the group that was selected most."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fairlab._utils.frames import clean_column, kind_of, named_frame, require_column
from fairlab.audit.measures import RATE, Measured, Rows, across_strata, measure
from fairlab.audit.rates import described
from fairlab.audit.strata import Strata, Within, strata_of
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import warn_all
from fairlab.stats.estimates import MIN_ROWS

FOUR_FIFTHS = 0.8
POOLED = "(pooled)"
UNKNOWN, SMALL = "unknown group", f"under {MIN_ROWS} people"


def impact_ratios(
    table: pd.DataFrame, spec: Spec, *, crossed: bool = True, within: Within = None, period: str | None = None
) -> pd.DataFrame:
    """Each group's selection rate against the highest, with an exact test and the shortfall.

    The reference is the group with the highest rate, among those that are neither unknown nor tiny (under 20 people
    or 2% of all). Small groups keep their figures, since the intervals and the test are exact.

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
        `reference`, `ratio` (`low` to `high`), `gap` (`gap_low` to `gap_high`), the two-sided, uncorrected `p_value`
        of Fisher's exact test, and the `shortfall`: how many more would have been selected at the two groups' common
        rate. `under_four_fifths` marks that rule of thumb, which is no verdict, and `note` an unknown or small group.

        With `within`, that column names the level, or is "(pooled)" for the Mantel-Haenszel ratio and test over
        all levels. Under weights or clusters the tests are approximate, and `rows` and `selected` stay plain counts.
        `attrs` holds the `outcome` in words and the `cautions`.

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
    strata, parts = strata_of(dataset, within, period), []
    for grouping in groupings(dataset, crossed):
        parts += [_impact(dataset, grouping, rows).assign(within=level) for level, rows in strata.members()]
        if strata.name:
            parts.append(_pooled(dataset, grouping, strata).assign(within=POOLED))
    impact = pd.concat(parts, ignore_index=True)
    impact = impact.loc[impact["rows"] > 0, ["attribute", "within", *impact.columns.drop(["attribute", "within"])]]
    impact = impact.assign(under_four_fifths=impact["ratio"].round(12) < FOUR_FIFTHS).reset_index(drop=True)
    return described(impact, dataset, strata.name)


def _highest(measured: Measured, standing: np.ndarray) -> int:
    candidates = measured.yardsticks()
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


def _pooled(dataset: Dataset, grouping: Grouping, strata: Strata) -> pd.DataFrame:
    """The groups over all strata. The reference is the one that did best for the strata that it is in."""
    favourable, design, groups = dataset.favourable.to_numpy(dtype=bool), dataset.design, len(grouping.groups)
    mass = design.mass(len(dataset))
    usual = (np.bincount(strata.codes, mass * favourable) / np.bincount(strata.codes, mass))[strata.codes]
    surplus, total = (np.bincount(grouping.codes, part, groups) for part in (mass * (favourable - usual), mass))
    reference = _highest(measure(dataset, grouping, RATE), surplus / np.where(total > 0, total, 1))
    cells = np.bincount(strata.codes * groups + grouping.codes, design.counts, len(strata.levels) * groups)
    people = cells.reshape(-1, groups)

    lines = []
    for group in range(groups):
        line = dict.fromkeys(["low", "high", "gap_low", "gap_high", "p_value"], np.nan)
        line |= {"ratio": 1.0, "gap": 0.0, "shortfall": 0.0}
        if group != reference:
            pair = across_strata(dataset, grouping, [reference, group], favourable, strata.codes, RATE, 1)
            figures = pair.figures.ratios(0).columns("ratio", "") | pair.gaps(0).columns("gap")
            line = {name: values[1] for name, values in figures.items()} | {"p_value": pair.p_value(1, 0)}
            line["shortfall"] = line["gap"] * _harmonic(people[:, group], people[:, reference]).sum()
        lines.append(line)
    overall = _impact(dataset, grouping, slice(None))
    return overall.assign(reference=grouping.groups[reference], **pd.DataFrame(lines))
