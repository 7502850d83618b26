"""What every plot shares: colours, frame, and labels in which users' text stays text."""

import textwrap
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import holoviews.plotting.bokeh  # noqa: F401 (registers the options that plots set)
from bokeh.models import ColorBar

# Okabe and Ito's palette, which colour-blind readers can tell apart, followed by darker tones from Paul Tol's.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#555555"]
INK = "#1f2933"
MUTED = "#8a94a0"
ACCENT, BAD = PALETTE[0], PALETTE[5]
_SOFT, _FAINT = "#55606c", "#e6eaee"


def group_colours(groups: Iterable[str]) -> dict[str, str]:
    """One colour a group. Pass `dataset.groups(attribute).cat.categories`, so that every plot agrees."""
    return dict(zip(groups, cycle(PALETTE)))


def label(text: object) -> str:
    """Text for an axis, a tick or a legend, where Bokeh would read some delimiters as TeX."""
    joiner = "\N{WORD JOINER}"
    return str(text).replace("$$", f"${joiner}$").replace("\\", f"\\{joiner}")


def wrapped(text: object, width: int = 28) -> str:
    """A `label` in lines of at most `width` characters, so that a long name is neither cut off nor squeezes a plot."""
    # Column names often have underscores where a sentence has spaces.
    lines = textwrap.wrap(str(text).replace("_", "_\t"), width, expand_tabs=False, replace_whitespace=False)
    return label("\n".join(lines).replace("\t", ""))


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
    figure.background_fill_alpha = figure.border_fill_alpha = 0
    figure.grid.grid_line_color = _FAINT
    for axis in figure.axis:
        axis.update(axis_label_text_font_style="normal", axis_label_text_color=_SOFT, major_label_text_color=INK)
        axis.update(axis_line_color=MUTED, major_tick_line_color=MUTED, major_tick_in=0, minor_tick_line_color=None)
    for bar in figure.select(ColorBar):
        bar.background_fill_alpha = 0


def frame(height: int | None = 300, **options: Any) -> dict[str, Any]:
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
