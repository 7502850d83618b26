"""People along the direction that tells their groups apart, and inside what a metric sets aside."""

import holoviews as hv
import numpy as np
import pandas as pd

from fairlab.metrics.projection import Projection
from fairlab.metrics.separation import Separation
from fairlab.plots import style
from fairlab.plots.ridges import Curve, ridges


def separation_plot(found: Separation, names: list[str]) -> hv.Overlay:
    """A line for each way of seeing the people, with a curve for each of the groups in `names`."""
    colours, lines = style.group_colours(found.groups.cat.categories), {}
    members, weights = {name: (found.groups == name).to_numpy() for name in names}, found.weights.to_numpy()
    for score in found.scores.dropna().itertuples():
        # Each probe has a scale of its own, and all that matters is how far its curves overlap.
        values = found.places[score.Index].to_numpy()
        ends = [np.quantile(values[rows], [0.03, 0.97]) for rows in members.values()]
        low, high = np.min(ends), np.max(ends)
        values = (values - (low + high) / 2) / (high - low or 1)
        title = f"{score.Index}: AUC {score.auc:.2f} ({score.low:.2f} to {score.high:.2f})"
        lines[title] = [Curve(colours[name], values[rows], weights[rows]) for name, rows in members.items()]
    return ridges(lines, (-0.8, 0.8), f"towards {style.wrapped(found.towards, 60)} →", xticks=0)


def shown_places(found: Projection) -> pd.DataFrame:
    """Where each row is drawn. Categories put thousands of people on one point, so these are shifted a little."""
    spans = np.ptp(found.places.to_numpy(), axis=0)
    spots = (found.places.head(1_000) / np.where(spans > 0, spans, 1)).round(2)
    stacked = len(spots.drop_duplicates()) < len(spots) / 8
    shifts = np.where(spans > 0, 0.03 * spans * stacked, 1.0)
    return found.places + np.random.default_rng(0).normal(0, shifts, found.places.shape)


def projection_plot(places: pd.DataFrame, axes: dict[str, str], groups: pd.Series) -> hv.Points:
    """People coloured by group, on which a drag draws a box."""
    colours = groups.astype(str).map(style.group_colours(groups.cat.categories))
    dots = places.astype("float32").reset_index(drop=True).assign(colour=colours.to_numpy())
    return hv.Points(dots, ["x", "y"], "colour").opts(
        **style.frame(
            None,
            **{f"{axis}label": style.wrapped(axes.get(axis, "Spread at random"), 36) for axis in "xy"},
            xticks=0,
            yticks=0,
            color="colour",
            size=3.5 if len(dots) > 500 else 6,
            alpha=0.55,
            line_alpha=0,
            nonselection_alpha=0.1,
            default_tools=["box_select"],
            active_tools=["box_select"],
            toolbar=None,
            show_legend=False,
        )
    )
