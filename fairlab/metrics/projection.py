"""People seen inside the directions that a metric discounts, and in what remains."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from fairlab.data.splits import sample_positions
from fairlab.metrics.metric import Metric
from fairlab.progress import task

# A direction is discounted when a step along it counts for at most half of what a typical one does.
SHRUNK = 0.5**2
# Rows from which the axes are found, and rows placed at a time.
BLOCK = 50_000
SPREAD = "Spread at random, to be seen"


@dataclass(frozen=True)
class Picture:
    """Every row's place (columns x and y, by row id) along the two directions in which people vary most."""

    places: pd.DataFrame
    x_label: str
    y_label: str
    share: float  # of the variance of all features, in these two directions
    jittered: bool

    def within(self, left: float, bottom: float, right: float, top: float) -> pd.Index:
        """The ids of all rows in a box."""
        x, y = self.places["x"], self.places["y"]
        return self.places.index[x.between(*sorted((left, right))) & y.between(*sorted((bottom, top)))]


@dataclass(frozen=True)
class Projection:
    """`weights` is each column's share of the variance inside the subspace, largest first."""

    inside: Picture
    remains: Picture
    weights: pd.Series
    summary: str


def project(metric: Metric) -> Projection:
    """Place every row of the metric's table in both pictures."""
    dataset, encoding = metric._dataset, metric._encoding
    seed = dataset.spec.seed
    basis, what = _discounted(metric)
    inside = basis @ basis.T
    with task("Projecting people", len(dataset) + BLOCK) as advance:
        sample = metric.encode(dataset.frame.iloc[sample_positions(len(dataset), BLOCK, seed)])
        centre = sample.mean(dim=0)
        covariance = (sample - centre).T @ (sample - centre) / len(sample)
        advance(BLOCK)
        # What remains is drawn as the metric measures it.
        maps = [inside, metric._root - inside @ metric._root]
        axes = [_main_axes(covariance, mapping) for mapping in maps]
        both = torch.cat([mapping @ directions for mapping, directions in zip(maps, axes, strict=True)], dim=1)
        blocks = []
        for start in range(0, len(dataset), BLOCK):
            blocks.append((metric.encode(dataset.frame.iloc[start : start + BLOCK]) - centre) @ both)
            advance(len(blocks[-1]))
    places = torch.cat(blocks).cpu().numpy()

    total = covariance.trace().clamp_min(1e-300)
    variances = (inside @ covariance @ inside).diagonal().clamp_min(0)
    weights = _by_column(metric, variances)
    rng = np.random.default_rng(seed)
    pictures = [
        _picture(metric, places[:, 2 * side : 2 * side + 2], directions, covariance / total, rng)
        for side, directions in enumerate(axes)
    ]
    leading = ", ".join(f"{name} ({share:.0%})" for name, share in weights[weights >= 0.05].head(4).items())
    summary = f"{what} {variances.sum() / total:.0%} of the variance of the {len(encoding.columns)} columns"
    return Projection(pictures[0], pictures[1], weights, f"{summary}, mostly {leading}." if leading else f"{summary}.")


def _discounted(metric: Metric) -> tuple[torch.Tensor, str]:
    """An orthonormal basis of the subspace, and the words that introduce its share of the variance."""
    weights, directions = metric._weights, metric._directions
    shrunk = weights <= SHRUNK * metric._typical_weight
    if shrunk.any():
        partly = weights[shrunk].any()
        return directions[:, shrunk], "The directions that it shrinks most hold" if partly else "It sets aside"
    if weights[0] < 0.999 * weights[-1]:
        return directions[:, :2], "It sets nothing aside. The two directions that it weighs least hold"
    protected = metric._encoding.coordinates(metric._dataset.spec.protected)
    axes = torch.eye(len(weights), dtype=weights.dtype, device=weights.device)[:, protected]
    return axes, "It sets nothing aside. The protected columns, which it counts in full, hold"


def _main_axes(covariance: torch.Tensor, mapping: torch.Tensor) -> torch.Tensor:
    """The two principal directions after `mapping`, as columns; zero where nothing varies."""
    variances, directions = torch.linalg.eigh(mapping.T @ covariance @ mapping)
    varying = directions[:, variances > 1e-9 * max(float(variances[-1]), 1e-9)].flip(1)[:, :2]
    # The sign of an eigenvector is arbitrary: fix it, so that the picture does not flip between fits.
    varying = varying * varying.gather(0, varying.abs().argmax(dim=0, keepdim=True)).sign()
    return torch.cat([varying, varying.new_zeros(len(varying), 2 - varying.shape[1])], dim=1)


def _by_column(metric: Metric, amounts: torch.Tensor) -> pd.Series:
    shares = metric._by_column(amounts / amounts.sum().clamp_min(1e-300))
    return shares[shares >= 0.005].sort_values(ascending=False, kind="stable")


def _picture(
    metric: Metric, places: np.ndarray, directions: torch.Tensor, shares: torch.Tensor, rng: np.random.Generator
) -> Picture:
    labels, share = [], 0.0
    for direction in directions.T:
        part = float(direction @ shares @ direction)
        weights = _by_column(metric, direction.square())
        labels.append(f"{', '.join(weights[weights >= 0.1].index[:2]) or 'Many columns'} ({part:.0%})")
        share += part
    flat = ~directions.any(dim=0).cpu().numpy()
    # Categories put thousands of people on one point. The shift is kept, so that a box selects what it shows.
    spans = np.ptp(places, axis=0)
    spots = (places[:1_000] / np.where(spans > 0, spans, 1)).round(2)
    stacked = len(np.unique(spots, axis=0)) < len(spots) / 8
    scale = np.where(flat, 1.0, 0.015 * spans * stacked)
    shown = pd.DataFrame(places + rng.normal(0, scale, places.shape), metric._dataset.frame.index, ["x", "y"])
    return Picture(shown, SPREAD if flat[0] else labels[0], SPREAD if flat[1] else labels[1], share, stacked)
