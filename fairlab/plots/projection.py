"""People in two directions of a projection."""

from typing import Any

import holoviews as hv
import pandas as pd

from fairlab.data.splits import sample_positions
from fairlab.metrics.projection import SPREAD, Picture
from fairlab.plots import style

# More dots than this hide one another and slow the page. A selection still covers every row.
MOST_DOTS = 3_000


def projection_plot(picture: Picture, groups: pd.Series, title: str, height: int) -> hv.Points:
    """A fixed random sample of people, coloured by group, on which a drag draws a box."""
    drawn = sample_positions(len(groups), MOST_DOTS, 0)
    colours = groups.iloc[drawn].astype(str).map(style.group_colours(groups.cat.categories))
    dots = picture.places.iloc[drawn].astype("float32").assign(colour=colours).reset_index(drop=True)

    def plain(plot: Any, _element: Any) -> None:
        for axis, name in ((plot.state.xaxis, picture.x_label), (plot.state.yaxis, picture.y_label)):
            if name == SPREAD:
                axis.major_label_text_alpha = axis.major_tick_line_alpha = 0

    return hv.Points(dots, ["x", "y"], "colour").opts(
        **style.frame(
            height,
            title=style.title(title),
            xlabel=style.label(picture.x_label),
            ylabel=style.label(picture.y_label),
            color="colour",
            size=3.5 if len(dots) > 500 else 6,
            alpha=0.55,
            line_alpha=0,
            nonselection_alpha=0.1,
            default_tools=["box_select", "box_zoom", "reset"],
            active_tools=["box_select"],
            show_legend=False,
            hooks=[plain],
        )
    )
