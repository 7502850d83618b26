"""What every plot shares: colours, frames, and labels in which users' text stays text."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
from bokeh.models import ColorBar

from fairlab.report.charts import PALETTE as PALETTE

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


# A plot has room for this many lines. The tables beside it hold them all.
MOST_LINES = 24
_LONGEST_NAME, _NAME_WIDTH = 76, 42


def plot_height(lines: int) -> int:
    """The height of a plot of this many rows, for a pane that is to hold it."""
    return 90 + 30 * min(max(lines, 2), MOST_LINES)


def shortened(name: str, most: int) -> str:
    """At most `most` characters. The middle goes, since long names often differ only at the end."""
    head = 2 * most // 5
    return name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"


def on_lines(marks: list[hv.Element], names: Sequence[str], total: int, axis: str, **options: Any) -> hv.Overlay:
    """`marks` drawn at y = 0, 1, … from the top, a line for each of `names`, which are the largest of `total`."""
    short = [shortened(name, _LONGEST_NAME) for name in names]
    settings: dict[str, Any] = {
        "height": plot_height(len(short)),
        "title": title(f"The {len(short)} largest of {total}" if total > len(short) else ""),
        "xlabel": label(axis),
        "ylabel": "",
        "yticks": [(line, wrapped(name, _NAME_WIDTH)) for line, name in enumerate(short)] or 0,
        "ylim": (-0.6, max(len(short), 1) - 0.4),
        "invert_yaxis": True,
        "show_grid": True,
        "legend_position": "top",
        "legend_opts": {"border_line_alpha": 0, "padding": 0, "margin": 2, "spacing": 14},
        "padding": (0.05, 0),
        "toolbar": None,
    }
    return hv.Overlay(marks).opts(**frame(**settings | options))
