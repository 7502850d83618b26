"""People seen inside what a metric sets aside."""

from dataclasses import dataclass

import pandas as pd
import torch

from fairlab.metrics.likeness import in_blocks, some_people
from fairlab.metrics.metric import Metric

# A direction is discounted when a step along it counts for at most half of what a typical one does.
SHRUNK = 0.5**2
# Rows from which the axes are found.
SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class Projection:
    """What `project` returns.

    Attributes
    ----------
    places : DataFrame
        Columns x and y, by row id: the two directions in which people vary most within what is set aside.
    axes : dict of str
        For "x" and "y", the columns that make up most of it. An axis along which nobody varies is absent.
    weights : Series
        Each column's share of the variance that is set aside, largest first. Those under 0.5% are left out.
    summary : str
        How much of the table's variance is set aside.

    Examples
    --------
    >>> import fairlab
    >>> fairlab.project(fairlab.fit_metric(*fairlab.load_example("german"))).axes
    {'x': 'age'}
    """

    places: pd.DataFrame
    axes: dict[str, str]
    weights: pd.Series
    summary: str


def project(metric: Metric) -> Projection:
    """Place every row of a metric's table within what the metric sets aside.

    That is its sensitive subspace: the directions that count for at most half of a typical one. A metric that moves
    people sets aside their moves too. For one that discounts nothing, the protected columns are shown.

    Parameters
    ----------
    metric : Metric
        From `fit_metric`.

    Returns
    -------
    Projection

    Examples
    --------
    >>> import fairlab
    >>> metric = fairlab.fit_metric(*fairlab.load_example("german"), "subspace", stand_ins="amount")
    >>> fairlab.project(metric).weights.round(2).sort_index().to_dict()
    {'age': 0.5, 'amount': 0.5}
    """
    dataset = metric.dataset
    basis, what = _discounted(metric)

    def set_aside(rows: pd.DataFrame) -> torch.Tensor:
        moved = metric.encode(rows)
        return metric.encoding.transform(rows, metric.device) - moved + moved @ basis @ basis.T

    rows = some_people(dataset, SAMPLE)
    aside = set_aside(rows)
    centre = aside.mean(dim=0)
    covariance = (aside - centre).T @ (aside - centre) / len(rows)
    directions = _main_axes(covariance)
    places = in_blocks(dataset, "Projecting people", lambda block: (set_aside(block) - centre) @ directions)

    axes = {
        axis: ", ".join(_shares(metric, direction.square(), 0.1).index[:2]) or "Many columns"
        for axis, direction in zip("xy", directions.T, strict=True)
        if direction.any()
    }
    weights = _shares(metric, covariance.diagonal(), 0.005)
    total = metric.encoding.transform(rows, metric.device).var(dim=0, correction=0).sum().clamp_min(1e-300)
    summary = f"{what} {covariance.trace() / total:.0%} of the variance of the {len(metric.encoding.columns)} columns."
    return Projection(pd.DataFrame(places, dataset.frame.index, ["x", "y"]), axes, weights, summary)


def _discounted(metric: Metric) -> tuple[torch.Tensor, str]:
    """An orthonormal basis of the subspace, and the words that introduce its share of the variance."""
    weights, directions = metric.form.spectrum
    shrunk = weights <= SHRUNK * metric.form.typical_weight
    if not metric.is_linear:
        return directions[:, shrunk], "The protected columns and the moves that it makes amount to"
    if shrunk.any():
        partly = weights[shrunk].any()
        return directions[:, shrunk], "The directions that it shrinks most hold" if partly else "It sets aside"
    if weights[0] < 0.999 * weights[-1]:
        return directions[:, :2], "It sets nothing aside. The two directions that it weighs least hold"
    protected = metric.encoding.coordinates(metric.dataset.spec.protected)
    axes = torch.eye(len(weights), dtype=weights.dtype, device=weights.device)[:, protected]
    return axes, "It sets nothing aside. The protected columns, which it counts in full, hold"


def _main_axes(covariance: torch.Tensor) -> torch.Tensor:
    """The two principal directions, as columns; zero where nothing varies."""
    variances, directions = torch.linalg.eigh(covariance)
    varying = directions[:, variances > 1e-9 * max(float(variances[-1]), 1e-9)].flip(1)[:, :2]
    # The sign of an eigenvector is arbitrary: fix it, so that the picture does not flip between fits.
    varying = varying * varying.gather(0, varying.abs().argmax(dim=0, keepdim=True)).sign()
    return torch.cat([varying, varying.new_zeros(len(varying), 2 - varying.shape[1])], dim=1)


def _shares(metric: Metric, amounts: torch.Tensor, least: float) -> pd.Series:
    shares = metric.by_column(amounts / amounts.sum().clamp_min(1e-300))
    return shares[shares >= least].sort_values(ascending=False, kind="stable")
