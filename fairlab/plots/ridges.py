"""Distributions that overlap, a few to a line."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import holoviews as hv
import numpy as np
from scipy.ndimage import gaussian_filter1d

from fairlab.plots import style
from fairlab.stats.design import Floats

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
    look = {"xlabel": style.label(axis), "yaxis": None, "toolbar": None, "hooks": [_no_grid], "show_legend": False}
    return (areas * titles).opts(**style.frame(None, **limits, **look, **options))


def _no_grid(plot: Any, _element: Any) -> None:
    plot.state.grid.visible = False


def _density(curve: Curve, edges: Floats) -> Floats:
    weights = np.ones(len(curve.values)) if curve.weights is None else curve.weights
    shares = np.histogram(curve.values, edges, weights=weights / weights.sum())[0]
    # Silverman's rule on the quartiles, so that a heavy tail does not smear the rest.
    width = 0.8 * np.ptp(np.quantile(curve.values, [0.25, 0.75])) * len(weights) ** -0.2
    return gaussian_filter1d(shares, max(width / (edges[1] - edges[0]), 2), mode="constant")
