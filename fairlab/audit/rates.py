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
from fairlab.stats.estimates import MIN_ROWS, NOT_ENOUGH, wilson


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
    def count(rows: np.ndarray) -> np.ndarray:
        return np.bincount(grouping.codes[chosen & rows], minlength=len(grouping.groups))

    favourable = dataset.favourable.to_numpy(dtype=bool)
    rows = count(chosen)
    rate, low, high = _share(count(favourable), rows)
    columns = {
        "attribute": grouping.attribute,
        "within": level,
        "group": grouping.groups,
        "reference": grouping.groups[grouping.reference],
        "rows": rows,
        "rate": rate,
        "low": low,
        "high": high,
        **_contrasts(rate, low, high, grouping.reference),
    }
    lacking = {"the reference group": np.full(len(rows), rows[grouping.reference] < MIN_ROWS)}
    if dataset.truth is not None:
        for side, truth, error, wrong in [
            ("truly_favourable", dataset.truth, "wrongly_denied", ~favourable),
            ("truly_unfavourable", ~dataset.truth, "wrongly_granted", favourable),
        ]:
            known = truth.to_numpy(dtype=bool, na_value=False)
            columns[side] = count(known)
            columns |= _named(error, *_share(count(known & wrong), count(known)))
            lacking[error] = count(known) < MIN_ROWS
    parts = [" and ".join(compress(lacking, flags)) for flags in zip(*lacking.values(), strict=True)]
    notes = [part and f"{NOT_ENOUGH} for {part}" for part in parts]
    return pd.DataFrame({**columns, "note": np.where(rows < MIN_ROWS, NOT_ENOUGH, notes)})


def _share(hits: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    enough = np.where(rows >= MIN_ROWS, rows, np.nan)
    return hits / enough, *wilson(hits, enough)


def _named(name: str, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, np.ndarray]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _contrasts(rate: np.ndarray, low: np.ndarray, high: np.ndarray, reference: int) -> dict[str, np.ndarray]:
    """Differences and ratios, with intervals combined from the two Wilson intervals (Newcombe's way)."""
    others = np.where(np.arange(len(rate)) == reference, np.nan, 1.0)
    base = rate[reference]
    below, above = (rate - low) * others, (high - rate) * others
    base_below, base_above = base - low[reference], high[reference] - base
    difference = rate - base
    contrasts = _named(
        "difference", difference, difference - np.hypot(below, base_above), difference + np.hypot(above, base_below)
    )
    # The ratio's ends are the r at which the interval of rate − r × base touches 0: roots of a quadratic.
    base = base if base > 0 else np.nan
    product = rate * base
    least, most = rate**2 - below**2, rate**2 - above**2
    base_least, base_most = base**2 - base_below**2, base**2 - base_above**2
    lowest = np.divide(least, product + np.sqrt(product**2 - least * base_most), out=0 * below, where=rate > 0)
    highest = (product + np.sqrt(product**2 - most * base_least)) / base_least
    return contrasts | _named("ratio", rate / base, lowest + 0 * base, highest)
