"""How well a score is calibrated in each group. The audit's other pictures are HTML, and in `report`."""

import holoviews as hv
import pandas as pd
from bokeh.models import HoverTool

from fairlab.data.labels import Words
from fairlab.plots.style import frame, group_colours, label, wrapped


def calibration_plot(calibration: pd.DataFrame, groups: pd.DataFrame, attribute: str, words: Words) -> hv.Overlay:
    """The share that was truly favourable at each score, a line for each group."""
    colours = group_colours(groups.loc[groups["attribute"] == attribute, "group"])
    marks = []
    for group, rows in calibration[calibration["attribute"] == attribute].groupby("group", sort=False):
        data = rows.assign(**{name: 100 * rows[name] for name in ("share", "low", "high")})
        hover = HoverTool(tooltips=[("Group", "@group"), ("Per cent", "@share{0.0} of @rows{0,0}")])
        marks += [
            hv.Area(data, "score", ["low", "high"]).opts(color=colours[group], alpha=0.12, line_alpha=0),
            hv.Curve(data, "score", "share", label=wrapped(words.value(attribute, group), 24)).opts(
                color=colours[group]
            ),
            hv.Scatter(data, "score", ["share", "rows", "group"]).opts(color=colours[group], size=6, tools=[hover]),
        ]
    axes = {"xlabel": "Score", "ylabel": label(f"In truth {words.truth()}, per cent")}
    return hv.Overlay(marks).opts(**frame(300, **axes, legend_position="right", show_grid=True, toolbar=None))
