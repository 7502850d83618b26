"""Gaps, what accounts for them, balance and sensitivity, each as estimates along one line a row."""

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import HoverTool

from fairlab.audit.counterparts import UNEVEN
from fairlab.audit.wording import figure
from fairlab.data.groups import of_group
from fairlab.metrics.registry import metric_title
from fairlab.plots.groups import end_labels, group_names, largest, ticks
from fairlab.plots.lines import MOST_LINES, on_lines, plot_height
from fairlab.plots.style import ACCENT, INK, MUTED, PALETTE
from fairlab.stats.estimates import NOT_ENOUGH

# Light to dark as k rises. The palette itself is kept for groups.
_K_TONES = ["#b39ddb", "#7e57c2", "#311b92", INK]
_MOST_PARTS = 7


def gaps_plot(gaps: pd.DataFrame) -> hv.Overlay:
    """Each group's raw gap above the gap among comparable people."""
    shown, amount = largest(gaps), "mean" in gaps
    lines = np.arange(len(shown))
    marks = [
        *_estimates(shown, lines - 0.17, "raw_gap", "raw_", amount, MUTED, "Raw"),
        *_estimates(shown, lines + 0.17, "gap", "", amount, INK, "Among comparable people"),
    ]
    return on_lines([_zero(), *marks, _unknown(shown)], group_names(shown), len(gaps), _axis(amount), **ticks(amount))


def waterfall_steps(gaps: pd.DataFrame, explained: pd.DataFrame, attribute: str, group: str) -> pd.DataFrame:
    """The bars from one group's raw gap to what remains of it. The smallest parts share one."""
    line, parts = of_group(gaps, attribute, group).iloc[0], of_group(explained, attribute, group)
    parts = parts.loc[parts["gap"].abs().sort_values(ascending=False).index]
    named = parts if len(parts) <= _MOST_PARTS + 1 else parts[:_MOST_PARTS]
    sizes = list(zip(named["column"], named["gap"], strict=True))
    if rest := len(parts) - len(named):
        sizes.append((f"{rest} other columns", parts["gap"].iloc[len(named) :].sum()))
    steps, level = [("Raw gap", 0, line["raw_gap"], line["raw_low"], line["raw_high"], MUTED)], line["raw_gap"]
    for name, size in sizes:
        steps.append((name, level, level - size, np.nan, np.nan, ACCENT if size > 0 else PALETTE[1]))
        level -= size
    steps.append(("Among alike people", 0, line["gap"], line["low"], line["high"], MUTED))
    return pd.DataFrame(steps, columns=["name", "start", "end", "low", "high", "colour"])


def waterfall_plot(steps: pd.DataFrame, amount: bool) -> hv.Overlay:
    """How each column takes from the raw gap, or adds to it."""
    lines, scale = np.arange(len(steps)), 1 if amount else 100
    start, end, low, high = (scale * steps[name] for name in ("start", "end", "low", "high"))
    is_total = np.isin(lines, [0, len(steps) - 1])
    signs = np.where(~is_total & (end > start), "+", "")
    texts = [f"  {sign}{figure(size, amount)}" for sign, size in zip(signs, steps["end"] - steps["start"], strict=True)]
    right, left = np.fmax(np.maximum(start, end), high), np.fmin(np.minimum(start, end), low)
    marks = [
        hv.Rectangles((start, lines - 0.32, end, lines + 0.32, steps["colour"]), vdims="colour").opts(
            color="colour", line_alpha=0
        ),
        hv.Segments((end[:-1], lines[:-1] + 0.32, end[:-1], lines[1:] - 0.32)).opts(color=MUTED, line_width=1),
        hv.Segments((low[is_total], lines[is_total], high[is_total], lines[is_total])).opts(color=INK, line_width=2),
        _zero(),
        end_labels(right, lines, texts),
    ]
    span = (right.max() - left.min()) or 1
    limits = (left.min() - 0.02 * span, right.max() + 0.16 * span)
    return on_lines(marks, steps["name"], len(steps), _axis(amount), xlim=limits, **ticks(amount))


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
    ks, amount = sorted(rows["k"].unique()), "relative" in rows
    marks = [_zero(), _unknown(rows.drop_duplicates("metric"))]
    for place, k in enumerate(ks):
        chosen = (rows["k"] == k).to_numpy()
        shift = 0.7 * ((place + 0.5) / len(ks) - 0.5)
        marks += _estimates(rows[chosen], lines[chosen] + shift, "gap", "", amount, _K_TONES[place], f"k = {k}", size=6)
    return on_lines(
        marks, metrics, len(metrics), _axis(amount), height=plot_height(3 * len(metrics) // 2), **ticks(amount)
    )


def _axis(amount: bool) -> str:
    return f"{'Amount' if amount else 'Percentage points'} behind the reference group"


def _zero() -> hv.VLine:
    return hv.VLine(0).opts(color=INK, line_width=1, apply_ranges=True)


def _estimates(
    table: pd.DataFrame,
    lines: np.ndarray,
    value: str,
    prefix: str,
    amount: bool,
    colour: str,
    legend: str,
    size: int = 8,
) -> list[hv.Element]:
    """A dot and a whisker for each row that has an estimate."""
    data = table[[value, f"{prefix}low", f"{prefix}high"]].set_axis(["value", "low", "high"], axis="columns")
    data = (data * (1 if amount else 100)).assign(line=lines, group=table["group"]).dropna(subset="value")
    hover = HoverTool(tooltips=[("Group", "@group"), ("Estimate", "@value{0,0.0} (@low{0,0.0} to @high{0,0.0})")])
    whiskers = hv.Segments(data.assign(end=data["line"]), ["low", "line", "high", "end"], [])
    dots = hv.Points(data, ["value", "line"], ["low", "high", "group"], label=legend)
    return [
        whiskers.opts(color=colour, line_width=2, show_legend=False),
        dots.opts(color=colour, size=size, tools=[hover]),
    ]


def _unknown(table: pd.DataFrame) -> hv.Labels:
    lines = np.flatnonzero(table["gap"].isna()) + 0.17
    return end_labels(np.zeros(len(lines)), lines, [f"  {NOT_ENOUGH}"] * len(lines)).opts(text_color=MUTED)
