"""Pictures of a metric: maps of distances, the groups along a probe, and the projection."""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import FixedTicker
from scipy.ndimage import gaussian_filter1d

from fairlab.data.labels import Words
from fairlab.metrics.leakage import Separation
from fairlab.metrics.maps import Distances, GroupDistances, Projection
from fairlab.plots import style
from fairlab.stats.estimates import Floats

# Distributions that overlap, a few to a line

_BINS = 160
# The share of a line that its curves may fill. The rest is for its title.
_PEAK = 0.66


class Curve(NamedTuple):
    """A sample, whose values may each have a weight."""

    colour: str
    values: Floats
    weights: Floats | None = None


def ridges(lines: Mapping[str, list[Curve]], span: tuple[float, float], axis: str, **options: Any) -> hv.Overlay:
    """A line for each title, from the top. Curves on one line have equal areas; values beyond `span` are not drawn."""
    edges = np.linspace(*span, _BINS + 1)
    x = np.r_[span[0], (edges[1:] + edges[:-1]) / 2, span[1]]
    shapes = []
    for line, curves in enumerate(lines.values()):
        densities = [_density(curve, edges) for curve in curves]
        top = max((density.max() for density in densities), default=0) or 1
        for curve, density in zip(curves, densities, strict=True):
            shapes.append({"x": x, "y": np.r_[0, _PEAK * density / top, 0] - line, "colour": curve.colour})
    areas = hv.Polygons(shapes, vdims="colour").opts(
        color="colour", line_color="colour", fill_alpha=0.3, line_width=1.5
    )
    titles = hv.Labels([(span[0], 0.8 - line, style.label(title)) for line, title in enumerate(lines)], vdims="title")
    titles = titles.opts(text_align="left", text_font_size="10pt", text_color=style.INK)
    limits = {"xlim": span, "ylim": (0.97 - len(lines), 1)}
    look = {"xlabel": style.label(axis), "yaxis": None, "show_legend": False}
    return (areas * titles).opts(**style.frame(_no_grid, **limits, **look, **options))


def _no_grid(plot: Any, _element: Any) -> None:
    plot.state.grid.visible = False


def _density(curve: Curve, edges: Floats) -> Floats:
    weights = np.ones(len(curve.values)) if curve.weights is None else curve.weights
    shares = np.histogram(curve.values, edges, weights=weights / weights.sum())[0]
    # Silverman's rule on the quartiles, so that a heavy tail does not smear the rest.
    width = 0.8 * np.ptp(np.quantile(curve.values, [0.25, 0.75])) * len(weights) ** -0.2
    return gaussian_filter1d(shares, max(width / (edges[1] - edges[0]), 2), mode="constant")


# Distances

# Purple is close, or closer, on every map. None of these colours is among the first groups'.
_CLOSE, _CHANGE = "Purples", "PRGn_r"
WITHIN, ACROSS = style.MUTED, style.PALETTE[8]
_STRIP = 0.045


def closeness_map(closeness: Floats, groups: pd.Series, words: Words) -> hv.Overlay:
    """Each person against each, by the percentage of pairs that are farther apart."""
    return _heatmap(closeness, groups, words, _CLOSE, (0, 100), {8: "farthest", 50: "median", 92: "closest"})


def change_map(change: Floats, groups: pd.Series, words: Words) -> hv.Overlay:
    """The difference of two `closeness_map`s. A slight change stays pale, however slight all the others are."""
    most = max(10 * int(np.ceil(np.quantile(np.abs(change), 0.95) / 10)), 20)
    ticks = {-most // 2: f"−{most // 2}: farther", most // 2: f"+{most // 2}: closer"}
    return _heatmap(change, groups, words, _CHANGE, (-most, most), ticks)


def _heatmap(
    values: Floats, groups: pd.Series, words: Words, colours: str, scale: tuple[int, int], ticks: dict[int, str]
) -> hv.Overlay:
    """The cells fill the square from (0, 0) to (1, -1), so that it reads like a table. Strips mark the groups."""
    bar: dict[str, Any] = {"height": 8, "padding": 4, "bar_line_color": None}
    bar |= {"ticker": FixedTicker(ticks=list(ticks)), "major_label_overrides": ticks}
    image = hv.Image(values.astype(np.float32), vdims="value", bounds=(0, -1, 1, 0))
    image = image.opts(
        cmap=colours, clim=scale, colorbar=True, clabel="", colorbar_position="bottom", colorbar_opts=bar
    )
    start, end = np.arange(len(groups)) / len(groups), np.arange(1, len(groups) + 1) / len(groups)
    beside = pd.DataFrame({"x0": -1.3 * _STRIP, "y0": -end, "x1": -0.3 * _STRIP, "y1": -start})
    above = pd.DataFrame({"x0": start, "y0": 0.3 * _STRIP, "x1": end, "y1": 1.3 * _STRIP})
    paint = groups.astype(str).map(style.group_colours(groups.cat.categories)).to_numpy()
    strips = hv.Rectangles(pd.concat([beside, above]).assign(colour=np.tile(paint, 2)), list(beside), "colour")
    return image * strips.opts(color="colour", line_color="colour") * _strip_names(groups, words)


def _strip_names(groups: pd.Series, words: Words) -> hv.Labels:
    """Each group's name on the upper strip, where enough of its people stand together to hold it."""
    names, start = [], 0.0
    for group, run in groupby(groups):
        width = len(list(run)) / len(groups)
        if len(name := words.value(str(groups.name), group)) + 1 <= 40 * width:
            names.append((start + width / 2, 0.8 * _STRIP, style.label(name)))
        start += width
    return hv.Labels(names, vdims="group").opts(text_color="white", text_font_size="8pt", text_font_style="bold")


def with_mark(cells: hv.Overlay, mark: hv.streams.Pipe, tap: Callable[[float, float], None]) -> hv.DynamicMap:
    """A map with a ring round the cell that `mark` holds, as (row, column, size of the map). It calls `tap(x, y)`."""

    def ring(data: tuple[int, int, int] | None) -> hv.Points:
        places = [] if data is None else [((data[1] + 0.5) / data[2], -(data[0] + 0.5) / data[2])] * 2
        rims = [(*place, *rim) for place, rim in zip(places, [("white", 6), (style.BAD, 2.5)], strict=False)]
        return hv.Points(rims, vdims=["rim", "width"]).opts(size=16, fill_alpha=0, line_color="rim", line_width="width")

    limits = {"xlim": (-1.3 * _STRIP, 1), "ylim": (-1, 1.3 * _STRIP), "padding": 0}
    look = style.frame(xaxis=None, yaxis=None, show_legend=False, **limits)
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


def group_matrix(found: GroupDistances, attribute: str, words: Words) -> hv.Overlay:
    """Each group against each, with the distance written in the cell."""
    table = found.table.assign(
        first=[style.wrapped(words.value(attribute, name), 14) for name in found.table["first"]],
        second=[style.wrapped(words.value(attribute, name)) for name in found.table["second"]],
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
    look: dict[str, Any] = {"invert_yaxis": True, "xrotation": 90 if table["first"].nunique() > 7 else 0}
    return (cells * figures).opts(**style.frame(xlabel=style.label(words.column(attribute)), ylabel="", **look))


# The groups along a probe, and within what a metric sets aside


def separation_plot(found: Separation, names: list[str], words: Words) -> hv.Overlay:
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
    attribute = str(found.groups.name)
    towards = words.group(attribute, found.towards) if found.towards in colours else found.towards
    return ridges(lines, (-0.8, 0.8), f"more like {style.wrapped(towards, 60)} →", xticks=0)


def shown_places(found: Projection, rows: pd.Index) -> tuple[pd.DataFrame, dict[str, str]]:
    """Where a dot for each of `rows` is drawn, and what the axes are.

    If a single direction is set aside, the other axis is the main one that is kept. Categories put thousands of
    people on one point, so these are shifted a little. An outlier is drawn at the edge, not to squeeze the others.
    """
    places, axes = found.places.loc[rows], dict(found.axes)
    if "y" not in axes and found.kept.name:
        places, axes["y"] = places.assign(y=found.kept.loc[rows].to_numpy()), f"{found.kept.name} (the rest)"
    stacked = (places.round(6).nunique() <= 12).to_numpy()
    reach = np.where(stacked, np.inf, 5 * places.std(ddof=0))
    places = places.clip(places.mean() - reach, places.mean() + reach, axis="columns")
    spans = np.ptp(places.to_numpy(), axis=0)
    shifts = np.where(spans > 0, np.where(stacked, 0.04, 0.005) * spans, 1.0)
    return places + np.random.default_rng(0).normal(0, shifts, places.shape), axes


def projection_plot(places: pd.DataFrame, axes: dict[str, str], groups: pd.Series) -> hv.Points:
    """People coloured by group, on which a drag draws a box."""
    colours = groups.astype(str).map(style.group_colours(groups.cat.categories))
    dots = places.astype("float32").reset_index(drop=True).assign(colour=colours.to_numpy())
    names = {f"{axis}label": style.wrapped(axes.get(axis, "spread at random"), 36) for axis in "xy"}
    box = {"default_tools": ["box_select"], "active_tools": ["box_select"]}
    points = hv.Points(dots, ["x", "y"], "colour").opts(color="colour", size=3.5 if len(dots) > 500 else 6)
    points = points.opts(alpha=0.55, line_alpha=0, nonselection_alpha=0.1)
    return points.opts(**style.frame(xticks=0, yticks=0, show_legend=False, **names, **box))
