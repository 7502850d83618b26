"""Maps and distributions of distances."""

from collections.abc import Callable

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import FixedTicker

from fairlab.metrics.distance_maps import Distances, GroupDistances
from fairlab.plots import style
from fairlab.plots.ridges import Curve, ridges
from fairlab.stats.design import Floats

# Purple is close, or closer, on every map. None of these colours is among the first groups'.
_CLOSE, _CHANGE = "Purples", "PRGn_r"
WITHIN, ACROSS = style.MUTED, style.PALETTE[8]
_STRIP = 0.035


def closeness_map(closeness: Floats, groups: pd.Series) -> hv.Overlay:
    """Each person against each, by the percentage of pairs that are farther apart."""
    return _heatmap(closeness, groups, _CLOSE, (0, 100), {8: "farthest", 50: "median", 92: "closest"})


def change_map(change: Floats, groups: pd.Series) -> hv.Overlay:
    """The difference of two `closeness_map`s. A slight change stays pale, however slight all the others are."""
    most = max(10 * int(np.ceil(np.quantile(np.abs(change), 0.95) / 10)), 20)
    ticks = {-most // 2: f"−{most // 2}: farther", most // 2: f"+{most // 2}: closer"}
    return _heatmap(change, groups, _CHANGE, (-most, most), ticks)


def _heatmap(
    values: Floats, groups: pd.Series, colours: str, scale: tuple[int, int], ticks: dict[int, str]
) -> hv.Overlay:
    """The cells fill the square from (0, 0) to (1, -1), so that it reads like a table. Strips mark the groups."""
    bar = {
        "height": 8,
        "padding": 4,
        "ticker": FixedTicker(ticks=list(ticks)),
        "major_label_overrides": ticks,
        "bar_line_color": None,
    }
    image = hv.Image(values.astype(np.float32), vdims="value", bounds=(0, -1, 1, 0))
    image = image.opts(
        cmap=colours, clim=scale, colorbar=True, clabel="", colorbar_position="bottom", colorbar_opts=bar
    )
    start, end = np.arange(len(groups)) / len(groups), np.arange(1, len(groups) + 1) / len(groups)
    beside = pd.DataFrame({"x0": -1.3 * _STRIP, "y0": -end, "x1": -0.3 * _STRIP, "y1": -start})
    above = pd.DataFrame({"x0": start, "y0": 0.3 * _STRIP, "x1": end, "y1": 1.3 * _STRIP})
    paint = groups.astype(str).map(style.group_colours(groups.cat.categories)).to_numpy()
    strips = hv.Rectangles(pd.concat([beside, above]).assign(colour=np.tile(paint, 2)), list(beside), "colour")
    return image * strips.opts(color="colour", line_color="colour")


def with_mark(cells: hv.Overlay, mark: hv.streams.Pipe, tap: Callable[[float, float], None]) -> hv.DynamicMap:
    """A map with a ring round the cell that `mark` holds, as (row, column, size of the map). It calls `tap(x, y)`."""

    def ring(data: tuple[int, int, int] | None) -> hv.Points:
        places = [] if data is None else [((data[1] + 0.5) / data[2], -(data[0] + 0.5) / data[2])] * 2
        rims = [(*place, *rim) for place, rim in zip(places, [("white", 6), (style.BAD, 2.5)], strict=False)]
        return hv.Points(rims, vdims=["rim", "width"]).opts(size=16, fill_alpha=0, line_color="rim", line_width="width")

    limits = {"xlim": (-1.3 * _STRIP, 1), "ylim": (-1, 1.3 * _STRIP), "padding": 0}
    look = style.frame(None, toolbar=None, xaxis=None, yaxis=None, show_legend=False, **limits)
    rings = hv.DynamicMap(ring, streams=[mark])
    hv.streams.Tap(source=rings).add_subscriber(tap)
    return (cells * rings).opts(hv.opts.Overlay(**look))


def cell_at(x: float, y: float, size: int) -> tuple[int, int] | None:
    """The row and column of a map of `size` people at a point, if it is on the map."""
    return (int(-y * size), int(x * size)) if 0 <= x < 1 and 0 <= -y < 1 else None


def distance_ridges(sides: dict[str, Distances]) -> hv.Overlay:
    """Under each title, the distances within groups and across them, as multiples of that metric's mean distance."""
    lines = {}
    for title, side in sides.items():
        mean = np.r_[side.within, side.across].mean() or 1
        kinds = [(WITHIN, side.within), (ACROSS, side.across)]
        lines[title] = [Curve(colour, values / mean) for colour, values in kinds if len(values)]
    right = max(np.quantile(curve.values, 0.98) for curves in lines.values() for curve in curves)
    return ridges(lines, (0, max(1.1 * right, 1.5)), "Distance, as a multiple of the mean")


def group_matrix(found: GroupDistances, height: int) -> hv.Overlay:
    """Each group against each, with the distance written in the cell."""
    table = found.table.assign(
        first=found.table["first"].map(lambda name: style.wrapped(name, 14)),
        second=found.table["second"].map(style.wrapped),
    )
    table["text"] = table["distance"].map("{:.2f}".format)
    # The scale starts at 0, or the smallest difference would span all of its colours.
    most = 1.5 * table["distance"].max() or 1
    table["ink"] = np.where(table["distance"] < most / 3, "white", "black")
    cells = hv.HeatMap(table, ["first", "second"], ["distance", "low", "high"]).opts(
        cmap=f"{_CLOSE}_r",
        clim=(0, most),
        line_color=style.MUTED,
        tools=["hover"],
        hover_tooltips=[("from", "@first"), ("to", "@second"), ("range", "@low{0.00} to @high{0.00}")],
    )
    figures = hv.Labels(table, ["first", "second"], ["text", "ink"]).opts(text_color="ink", text_font_size="10pt")
    crowded = table["first"].nunique() > 7
    return (cells * figures).opts(
        **style.frame(height, xlabel="", ylabel="", invert_yaxis=True, toolbar=None, xrotation=90 if crowded else 0)
    )
