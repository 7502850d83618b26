"""Group rates, gaps, balance and sensitivity, each as estimates along one line a row."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import HoverTool

from fairlab.audit.balance import UNEVEN
from fairlab.data.groups import of_group
from fairlab.metrics.checks import metric_title
from fairlab.plots.lines import MOST_LINES, on_lines, plot_height
from fairlab.plots.style import INK, MUTED, group_colours
from fairlab.stats.estimates import NOT_ENOUGH

# Light to dark as k rises. The palette itself is kept for groups.
_K_TONES = ["#b39ddb", "#7e57c2", "#311b92", INK]
_GAP_AXIS = "Percentage points behind the reference group"


def rates_plot(rates: pd.DataFrame) -> hv.Overlay:
    """Each group's favourable rate with its interval."""
    colours = {name: group_colours(rows["group"].unique()) for name, rows in rates.groupby("attribute")}
    shown = _largest(rates)
    names = _group_names(shown)
    if "within" in shown:
        names = shown["within"] + " | " + names
    tones = [colours[attribute][group] for attribute, group in zip(shown["attribute"], shown["group"], strict=True)]
    marks = _estimates(shown, np.arange(len(shown)), "rate", "", tones)
    axis = f"Per cent with {rates.attrs.get('outcome', 'the favourable outcome')}, and 95% interval"
    return on_lines([*marks, _unknown(shown, "rate")], names, len(rates), axis, xlim=(0, None))


def gaps_plot(gaps: pd.DataFrame) -> hv.Overlay:
    """Each group's raw gap above the gap among comparable people."""
    shown = _largest(gaps)
    lines = np.arange(len(shown))
    marks = [
        *_estimates(shown, lines - 0.17, "raw_gap", "raw_", MUTED, "Raw"),
        *_estimates(shown, lines + 0.17, "gap", "", INK, "Among comparable people"),
    ]
    return on_lines([_zero(), *marks, _unknown(shown, "gap")], _group_names(shown), len(gaps), _GAP_AXIS)


def balance_plot(balance: pd.DataFrame, attribute: str, group: str) -> hv.Overlay:
    """How unlike one group and its reference are in each column, before and after matching."""
    rows = of_group(balance, attribute, group)
    shown = rows.loc[rows[["before", "after"]].max(axis="columns").sort_values(ascending=False).index[:MOST_LINES]]
    data = shown.assign(line=np.arange(len(shown)))
    hover = [("Column", "@column"), ("Before", "@before{0.00}"), ("After", "@after{0.00}"), ("Worst", "@most_uneven")]
    dots = [
        hv.Points(data, [side, "line"], ["column", other, "most_uneven"], label=f"{side.capitalize()} matching").opts(
            color=colour, size=8, tools=[HoverTool(tooltips=hover)]
        )
        for side, other, colour in [("before", "after", MUTED), ("after", "before", INK)]
    ]
    moves = hv.Segments((data["before"], data["line"], data["after"], data["line"])).opts(color=MUTED, line_width=1)
    limit = hv.VLine(UNEVEN).opts(color=MUTED, line_dash="dashed", line_width=1)
    axis = "Difference from the reference, in standard deviations"
    widest = 1.05 * data[["before", "after"]].to_numpy(dtype=float).max(initial=UNEVEN)
    return on_lines([limit, moves, *dots], shown["column"], len(rows), axis, xlim=(-widest / 50, widest))


def sensitivity_plot(table: pd.DataFrame, attribute: str, group: str) -> hv.Overlay:
    """One group's gap under each metric and k."""
    rows = of_group(table, attribute, group)
    lines, metrics = pd.factorize(rows["metric"].map(metric_title))
    ks = sorted(rows["k"].unique())
    marks = [_zero(), _unknown(rows.drop_duplicates("metric"), "gap")]
    for place, k in enumerate(ks):
        chosen = (rows["k"] == k).to_numpy()
        shift = 0.7 * ((place + 0.5) / len(ks) - 0.5)
        marks += _estimates(rows[chosen], lines[chosen] + shift, "gap", "", _K_TONES[place], f"k = {k}", size=6)
    return on_lines(marks, metrics, len(metrics), _GAP_AXIS, height=plot_height(3 * len(metrics) // 2))


def _largest(table: pd.DataFrame) -> pd.DataFrame:
    return table.nlargest(MOST_LINES, "rows").sort_index()


def _group_names(table: pd.DataFrame) -> pd.Series:
    return (table["attribute"] + ": " + table["group"]).astype(str)


def _zero() -> hv.VLine:
    return hv.VLine(0).opts(color=INK, line_width=1, apply_ranges=True)


def _estimates(
    table: pd.DataFrame, lines: np.ndarray, value: str, prefix: str, colour: Any, legend: str = "", size: int = 8
) -> list[hv.Element]:
    """A dot and a whisker for each row that has an estimate, in per cent."""
    data = 100 * table[[value, f"{prefix}low", f"{prefix}high"]].set_axis(["value", "low", "high"], axis="columns")
    data = data.assign(line=lines, colour=colour, group=table["group"]).dropna(subset="value")
    paint = colour if isinstance(colour, str) else "colour"
    hover = HoverTool(tooltips=[("Group", "@group"), ("Estimate", "@value{0.0} (@low{0.0} to @high{0.0})")])
    whiskers = hv.Segments(data.assign(end=data["line"]), ["low", "line", "high", "end"], "colour")
    dots = hv.Points(data, ["value", "line"], ["low", "high", "group", "colour"], label=legend)
    return [
        whiskers.opts(color=paint, line_width=2, show_legend=False),
        dots.opts(color=paint, size=size, tools=[hover], show_legend=bool(legend)),
    ]


def _unknown(table: pd.DataFrame, value: str) -> hv.Labels:
    lines = np.flatnonzero(table[value].isna()) + 0.17 * (value == "gap")
    return hv.Labels((np.zeros(len(lines)), lines, [f"  {NOT_ENOUGH}"] * len(lines)), vdims="text").opts(
        text_align="left", text_color=MUTED, text_font_size="8.5pt"
    )
