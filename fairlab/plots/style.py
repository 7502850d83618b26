"""What every plot shares: colours, frames and labels in which users' text stays text."""

import textwrap
from collections.abc import Iterable
from itertools import cycle
from typing import Any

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


def _finish(plot: Any, _element: Any) -> None:
    figure = plot.state
    # Plots share one WebGL canvas, on which all but the first can come out blank.
    figure.output_backend = "canvas"
    figure.toolbar.active_scroll = None  # the wheel scrolls the page
    figure.outline_line_color = None
    figure.background_fill_alpha = figure.border_fill_alpha = 0
    figure.grid.grid_line_color = _FAINT
    for axis in figure.axis:
        axis.update(axis_label_text_font_style="normal", axis_label_text_color=_SOFT, major_label_text_color=INK)
        axis.update(axis_line_color=MUTED, major_tick_line_color=MUTED, major_tick_in=0, minor_tick_line_color=None)
    for bar in figure.select(ColorBar):
        bar.background_fill_alpha = 0


def frame(*hooks: Any, **options: Any) -> dict[str, Any]:
    """Options for the outermost element of a plot, which fills its pane: `element.opts(**frame(xlabel=...))`."""
    sizes = {"title": "10.5pt", "labels": "9.5pt", "ticks": "9pt", "legend": "9pt"}
    plain: dict[str, Any] = {
        "height": None,
        "responsive": True,
        "shared_axes": False,
        "toolbar": None,
        "active_tools": [],
    }
    return plain | {"fontsize": sizes, "hooks": [_finish, *hooks]} | options
