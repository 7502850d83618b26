"""What every plot shares: colours, frame, and labels in which users' text stays text."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import holoviews.plotting.bokeh  # noqa: F401 (registers the options that plots set)

# Okabe and Ito's palette, which colour-blind readers can tell apart, followed by darker tones from Paul Tol's.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#555555"]
INK = "#1f2933"
MUTED = "#8a94a0"


def group_colours(groups: Iterable[str]) -> dict[str, str]:
    """One colour a group. Pass `dataset.groups(attribute).cat.categories`, so that every plot agrees."""
    return dict(zip(groups, cycle(PALETTE)))


def label(text: object) -> str:
    """Text for an axis, a tick or a legend, where Bokeh would read some delimiters as TeX."""
    joiner = "\N{WORD JOINER}"
    return str(text).replace("$$", f"${joiner}$").replace("\\", f"\\{joiner}")


def title(text: object) -> str:
    """Text for a title, which HoloViews passes through `str.format`."""
    return label(text).replace("{", "{{").replace("}", "}}")


def _finish(plot: Any, _element: Any) -> None:
    figure = plot.state
    # Plots share one WebGL canvas, on which all but the first can come out blank.
    figure.output_backend = "canvas"
    figure.toolbar.logo = None
    figure.toolbar.autohide = True
    figure.toolbar.active_scroll = None  # the wheel scrolls the page
    figure.outline_line_color = None
    figure.axis.axis_label_text_font_style = "normal"
    figure.axis.minor_tick_line_color = None
    figure.grid.grid_line_color = "#eceff2"


def frame(height: int = 300, **options: Any) -> dict[str, Any]:
    """Options for the outermost element of a plot: `element.opts(**frame(260, xlabel=...))`."""
    return {
        "height": height,
        "responsive": True,
        "shared_axes": False,
        "toolbar": "right",
        "active_tools": [],
        "fontsize": {"title": "10.5pt", "labels": "9.5pt", "ticks": "9pt", "legend": "9pt"},
        **options,
        "hooks": [_finish, *options.get("hooks", [])],
    }
