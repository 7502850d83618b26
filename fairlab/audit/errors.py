"""How often the decision was wrong in each group, and how well a score ranks and is calibrated there."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairlab.audit.measures import (
    AUC,
    FALSE_NEGATIVES,
    FALSE_POSITIVES,
    PRECISION,
    Measured,
    across_strata,
    measure,
    scores_of,
    truth_of,
)
from fairlab.audit.rates import described
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.groups import Grouping, groupings
from fairlab.data.spec import Spec
from fairlab.errors import InputError, warn_all
from fairlab.stats.estimates import MIN_ROWS, group_means
from fairlab.stats.ranks import quantiles

CALIBRATION = "truly favourable at equal scores"
# Fine enough that the groups' scores hardly differ inside a band, and coarse enough to draw.
_BANDS_TO_TEST, _BANDS_TO_SHOW = 50, 10


def error_rates(table: pd.DataFrame, spec: Spec, *, crossed: bool = False) -> pd.DataFrame:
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
    errors = errors_of(prepare(table, spec), crossed=crossed)
    warn_all(errors.attrs["cautions"])
    return errors


def errors_of(dataset: Dataset, *, crossed: bool = False) -> pd.DataFrame:
    """`error_rates` of a prepared dataset."""
    if dataset.truth is None:
        raise InputError("Errors are measured against what really happened. Choose the truth column.")
    names = [FALSE_NEGATIVES, FALSE_POSITIVES, PRECISION, *[AUC] * is_score(dataset)]
    parts = []
    for grouping in groupings(dataset, crossed):
        parts += [_lines(measure(dataset, grouping, name).reportable()) for name in names]
        parts += [_lines(pair)[1:] for pair in calibrations(dataset, grouping)] if is_score(dataset) else []
    errors = described(pd.concat(parts, ignore_index=True), dataset, "")
    errors.attrs["truth"] = dataset.truth_text
    return errors


def is_score(dataset: Dataset) -> bool:
    return dataset.spec.cutoff is not None


def _lines(measured: Measured) -> pd.DataFrame:
    grouping = measured.grouping
    return pd.DataFrame(
        {
            "attribute": grouping.attribute,
            "measure": measured.measure,
            "group": grouping.groups,
            "reference": grouping.groups[grouping.reference],
            "rows": measured.figures.rows.astype(int),
            **measured.figures.columns("value"),
            **measured.gaps(grouping.reference).columns("gap", ""),
            "p_value": [measured.p_value(group, grouping.reference) for group in range(len(grouping.groups))],
        }
    )


def calibrations(dataset: Dataset, grouping: Grouping) -> Iterator[Measured]:
    """For each other group, the reference and that group over the mix of scores that the two share."""
    deserved, bands = truth_of(dataset)[0], _bands(dataset, _BANDS_TO_TEST)
    for group in range(len(grouping.groups)):
        if group != grouping.reference:
            pair = [grouping.reference, group]
            yield across_strata(dataset, grouping, pair, deserved, bands, CALIBRATION, -1).reportable()


def calibration_curve(dataset: Dataset) -> pd.DataFrame:
    """The share that was truly favourable in each group and band of scores, beside the band's mean `score`."""
    deserved, (scores, known), parts = truth_of(dataset)[0], scores_of(dataset), []
    bands, design = _bands(dataset, _BANDS_TO_SHOW)[known], dataset.design.take(known)
    for grouping in groupings(dataset, False):
        cells = grouping.codes[known] * _BANDS_TO_SHOW + bands
        size = len(grouping.groups) * _BANDS_TO_SHOW
        shares = group_means(deserved[known], cells, size, design)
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
