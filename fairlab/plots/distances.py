"""Heatmaps of distances."""

import holoviews as hv
import numpy as np
import pandas as pd

from fairlab.metrics.distance_maps import GroupDistances
from fairlab.plots import style


def heatmap(
    distances: pd.DataFrame, groups: pd.Series, scale: tuple[float, float], title: str, height: int
) -> hv.Overlay:
    """Person i against person j at x = j, y = -i, so that it reads like a table. Strips mark each one's group."""
    n = len(distances)
    image = hv.Image(distances.to_numpy(np.float32), vdims="distance", bounds=(-0.5, 0.5 - n, n - 0.5, 0.5))
    image = image.opts(cmap="viridis_r", clim=scale, colorbar=True, clabel="", colorbar_opts={"width": 10})
    colours = groups.astype(str).map(style.group_colours(groups.cat.categories)).to_numpy()
    at, thick = np.arange(n), n * 0.035
    beside = pd.DataFrame({"x0": -0.5 - thick * 1.3, "y0": -at - 0.5, "x1": -0.5 - thick * 0.3, "y1": 0.5 - at})
    above = pd.DataFrame({"x0": at - 0.5, "y0": 0.5 + thick * 0.3, "x1": at + 0.5, "y1": 0.5 + thick * 1.3})
    strips = pd.concat([beside, above]).assign(colour=np.tile(colours, 2))
    marks = hv.Rectangles(strips, ["x0", "y0", "x1", "y1"], "colour").opts(color="colour", line_color="colour")
    return (image * marks).opts(
        **style.frame(
            height, title=style.title(title), toolbar=None, xaxis=None, yaxis=None, padding=0, show_legend=False
        )
    )


def group_matrix(found: GroupDistances, height: int) -> hv.Overlay:
    """Each group against each, with the distance written in the cell."""
    table = found.table.assign(
        first=found.table["first"].map(style.label), second=found.table["second"].map(style.label)
    )
    table["text"] = table["distance"].map("{:.2f}".format)
    # The scale starts at 0, or the smallest difference would span all of its colours.
    most = table["distance"].max() or 1
    table["ink"] = np.where(table["distance"] > most / 2, "white", "black")
    cells = hv.HeatMap(table, ["first", "second"], ["distance", "low", "high"]).opts(
        cmap="viridis_r",
        clim=(0, most),
        colorbar=True,
        line_color="white",
        tools=["hover"],
        hover_tooltips=[("from", "@first"), ("to", "@second"), ("range", "@low{0.00} to @high{0.00}")],
    )
    figures = hv.Labels(table, ["first", "second"], ["text", "ink"]).opts(text_color="ink", text_font_size="10pt")
    crowded = table["first"].nunique() > 4
    return (cells * figures).opts(
        **style.frame(height, xlabel="", ylabel="", invert_yaxis=True, xrotation=30 if crowded else 0)
    )
