"""What every plot shares: colours, frames, bars, and labels in which users' text stays text."""

import textwrap
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import pandas as pd
from bokeh.models import ColorBar, HoverTool

from fairlab.report.charts import PALETTE as PALETTE

INK = "#1f2933"
MUTED = "#8a94a0"
ACCENT, BAD = PALETTE[0], PALETTE[5]
LEGEND = {"border_line_alpha": 0, "padding": 0, "margin": 2, "spacing": 14}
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
    plain = {"height": None, "responsive": True, "shared_axes": False, "toolbar": None, "active_tools": []}
    return plain | {"fontsize": sizes, "hooks": [_finish, *hooks]} | options


def shortened(name: str, most: int) -> str:
    """At most `most` characters. The middle goes, since long names often differ only at the end."""
    head = 2 * most // 5
    return name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"


def on_lines(marks: list[hv.Element], names: Iterable[str], axis: str, **options: Any) -> hv.Overlay:
    """`marks` drawn at y = 0, 1, … from the top, a line for each of `names`."""
    ticks = [(line, wrapped(shortened(name, 76), 42)) for line, name in enumerate(names)]
    settings: dict[str, Any] = {"xlabel": label(axis), "ylabel": "", "yticks": ticks or 0, "invert_yaxis": True}
    limits = {"ylim": (-0.6, max(len(ticks), 4) - 0.4), "padding": (0.05, 0)}
    return hv.Overlay(marks).opts(**frame(**settings, **limits, show_grid=True, **options))


def bars(amounts: pd.Series, axis: str, most: int, xlim: tuple[float, float] | None = None) -> hv.Overlay:
    """A bar for each of the `most` largest amounts, which may be negative, under its name in the index."""
    shown = amounts.iloc[np.argsort(-amounts.abs().to_numpy())[:most]].sort_values(ascending=False, kind="stable")
    lines, values = np.arange(len(shown)), shown.to_numpy()
    data = {"start": 0.0, "top": lines - 0.35, "amount": values, "bottom": lines + 0.35, "column": shown.index}
    marks = hv.Rectangles(pd.DataFrame(data), list(data)[:4], "column")
    hover = HoverTool(tooltips=[("Column", "@column"), ("Amount", "@amount{0.00}")])
    xlim = xlim or (1.05 * values.min(initial=0), 1.05 * values.max(initial=0) or 1)
    title = f"The {most} largest of {len(amounts)}" if len(amounts) > most else ""
    marks = marks.opts(color=MUTED, line_alpha=0, tools=[hover])
    return on_lines([marks], shown.index, axis, xlim=xlim, xticks=3, title=title)
