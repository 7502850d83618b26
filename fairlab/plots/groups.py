"""How each group fared, and how well a score is calibrated in it."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import HoverTool, NumeralTickFormatter
from numpy.typing import ArrayLike

from fairlab.audit.wording import figure
from fairlab.data.rows import TIE_NOTE
from fairlab.plots.style import INK, MOST_LINES, frame, group_colours, label, on_lines, shortened, wrapped
from fairlab.stats.estimates import MIN_ROWS


def groups_plot(groups: pd.DataFrame, amount: bool, most: int = MOST_LINES, *, headed: bool = False) -> hv.Overlay:
    """A bar for each group of `overview_of`, with its interval and its people. Those of small groups are pale.

    `headed` names each attribute once, on a line above its groups, which suits a narrow plot.
    """
    colours = {name: group_colours(rows["group"]) for name, rows in groups.groupby("attribute")}
    present = groups[groups["rows"] > 0]
    shown = largest(present, most)
    first = shown["attribute"].ne(shown["attribute"].shift()).to_numpy() & headed
    lines, scale = np.arange(len(shown)) + first.cumsum(), 1 if amount else 100
    value, low, high = (scale * shown[name].to_numpy() for name in ("value", "low", "high"))
    tones = [colours[attribute][group] for attribute, group in zip(shown["attribute"], shown["group"], strict=True)]
    strength = np.where(shown["rows"] < MIN_ROWS, 0.3, 0.9)
    texts = [
        f"  {figure(level, True)}, {rows:,} {'person' if rows == 1 else 'people'}"
        if amount
        else f"  {level:.1%} of {rows:,}"
        for level, rows in zip(shown["value"], shown["rows"], strict=True)
    ]
    bars = hv.Rectangles((0 * value, lines - 0.32, value, lines + 0.32, tones, strength), vdims=["colour", "strength"])
    # The interval of two or three amounts can be wider than all the rest of the chart.
    left, right = min(value.min(), 0), max(np.fmin(np.fmax(high, value), 1.6 * value.max()).max(), 0)
    low, high = low.clip(left, right), high.clip(left, right)
    marks = [
        bars.opts(color="colour", alpha="strength", line_alpha=0),
        hv.Segments((low, lines, high, lines)).opts(color=INK, line_width=1.5),
        end_labels(np.fmax(high, value), lines, texts),
    ]
    outcome = groups.attrs["outcome"].removesuffix(TIE_NOTE)
    axis = f"{'Mean' if amount else 'Per cent with'} {outcome}, and 95% interval"
    limits = (left, right + (0.6 if amount else 0.45) * ((right - left) or 1))
    marked = ticks(True) if amount else {"xticks": list(range(0, 101, 20 if right > 50 else 10))} if right > 20 else {}
    if headed:
        headings = [label(f"  {name}") for name in shown["attribute"][first]]
        marks.append(
            end_labels(np.full(len(headings), left), lines[first] - 0.9, headings).opts(text_font_style="bold")
        )
        names = [wrapped(shortened(str(name), 52), 28) for name in shown["group"]]
        marked |= {"yticks": list(zip(lines.tolist(), names, strict=True)), "ylim": (-0.4, lines[-1] + 0.6)}
        axis = wrapped(axis.replace("95% ", "95%\N{NO-BREAK SPACE}"), 50)
    return on_lines(marks, group_names(shown), len(present), axis, xlim=limits, **marked)


def calibration_plot(calibration: pd.DataFrame, groups: pd.DataFrame, attribute: str, truth: str) -> hv.Overlay:
    """The share that was truly favourable at each score, a line for each group."""
    colours = group_colours(groups.loc[groups["attribute"] == attribute, "group"])
    marks = []
    for group, rows in calibration[calibration["attribute"] == attribute].groupby("group", sort=False):
        data = rows.assign(**{name: 100 * rows[name] for name in ("share", "low", "high")})
        hover = HoverTool(tooltips=[("Group", "@group"), ("Per cent", "@share{0.0} of @rows{0,0}")])
        marks += [
            hv.Area(data, "score", ["low", "high"]).opts(color=colours[group], alpha=0.12, line_alpha=0),
            hv.Curve(data, "score", "share", label=wrapped(group, 24)).opts(color=colours[group]),
            hv.Scatter(data, "score", ["share", "rows", "group"]).opts(color=colours[group], size=6, tools=[hover]),
        ]
    axes = {"xlabel": "Score", "ylabel": label(f"Per cent with {truth}")}
    return hv.Overlay(marks).opts(**frame(300, **axes, legend_position="right", show_grid=True, toolbar=None))


def largest(table: pd.DataFrame, most: int = MOST_LINES) -> pd.DataFrame:
    return table.nlargest(most, "rows").sort_index()


def group_names(table: pd.DataFrame) -> pd.Series:
    return (table["attribute"] + ": " + table["group"]).astype(str)


def ticks(amount: bool) -> dict[str, Any]:
    """Amounts with separators, where Bokeh would write powers of ten."""
    return {"xformatter": NumeralTickFormatter(format="0,0.[000]")} if amount else {}


def end_labels(places: ArrayLike, lines: ArrayLike, texts: Sequence[str]) -> hv.Labels:
    labels = hv.Labels((places, lines, list(texts)), vdims="text")
    return labels.opts(text_align="left", text_color=INK, text_font_size="9pt")
