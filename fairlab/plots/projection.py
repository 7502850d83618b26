"""People in two directions of a projection."""

import holoviews as hv
import numpy as np
import pandas as pd

from fairlab.data.splits import sample_positions
from fairlab.metrics.projection import Projection
from fairlab.plots import style

# More dots than this hide one another and slow the page. A selection still covers every row.
MOST_DOTS = 3_000


def shown_places(found: Projection) -> pd.DataFrame:
    """Where each row is drawn. Categories put thousands of people on one point, so these are shifted a little."""
    spans = np.ptp(found.places.to_numpy(), axis=0)
    spots = (found.places.head(1_000) / np.where(spans > 0, spans, 1)).round(2)
    stacked = len(spots.drop_duplicates()) < len(spots) / 8
    shifts = np.where(spans > 0, 0.02 * spans * stacked, 1.0)
    return found.places + np.random.default_rng(0).normal(0, shifts, found.places.shape)


def projection_plot(places: pd.DataFrame, axes: dict[str, str], groups: pd.Series, height: int) -> hv.Points:
    """A fixed random sample of people, coloured by group, on which a drag draws a box."""
    drawn = sample_positions(len(groups), MOST_DOTS, 0)
    colours = groups.iloc[drawn].astype(str).map(style.group_colours(groups.cat.categories))
    dots = places.iloc[drawn].astype("float32").assign(colour=colours).reset_index(drop=True)
    return hv.Points(dots, ["x", "y"], "colour").opts(
        **style.frame(
            height,
            **{f"{axis}label": style.label(axes.get(axis, "Spread at random, to be seen")) for axis in "xy"},
            xticks=0,
            yticks=0,
            color="colour",
            size=3.5 if len(dots) > 500 else 6,
            alpha=0.55,
            line_alpha=0,
            nonselection_alpha=0.1,
            default_tools=["box_select", "box_zoom", "reset"],
            active_tools=["box_select"],
            show_legend=False,
        )
    )
