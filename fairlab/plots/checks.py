"""The evidence on each metric, and one distance taken apart."""

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import HoverTool

from fairlab.metrics.checks import PAIRS, MetricCheck
from fairlab.metrics.registry import metric_title
from fairlab.plots.lines import on_lines
from fairlab.plots.style import INK, MUTED, PALETTE, label

# Not the first colours of the palette, which stand for groups.
_MARKS = [(PALETTE[5], "circle"), (PALETTE[8], "triangle"), (INK, "square"), (PALETTE[2], "diamond")]


def check_plot(check: MetricCheck, attribute: str, outcome: str, chosen: str) -> hv.Overlay:
    """Each metric's AUCs with their intervals: one attribute under both probes, the outcome, and the pairs."""
    details = check.details.assign(title=check.details["metric"].map(metric_title))
    lines, titles = pd.factorize(details["title"])
    measures = [f"{attribute}, linear", f"{attribute}, trees", f"{outcome}, linear", PAIRS]
    marks = [hv.VLine(0.5).opts(color=MUTED, line_dash="dashed", line_width=1)]
    if metric_title(chosen) in titles:
        line = titles.get_loc(metric_title(chosen))
        marks.insert(0, hv.HSpan(line - 0.5, line + 0.5).opts(color=MUTED, alpha=0.15, line_alpha=0))
    for place, (measure, (colour, marker)) in enumerate(zip(measures, _MARKS, strict=True)):
        level = lines + 0.18 * (place - 1.5)
        data = details.assign(line=level, end=level)[details["measure"] == measure].dropna(subset="auc")
        if data.empty or measure in measures[:place]:
            continue
        hover = HoverTool(tooltips=[("Metric", "@title"), ("AUC", "@auc{0.000} (@low{0.000} to @high{0.000})")])
        dots = hv.Points(data, ["auc", "line"], ["low", "high", "title"], label=_in_legend(measure))
        marks += [
            hv.Segments(data, ["low", "line", "high", "end"], []).opts(color=colour, line_width=1.5, show_legend=False),
            dots.opts(color=colour, marker=marker, size=7, tools=[hover], show_legend=True),
        ]
    left = details["low"].fillna(0.5).to_numpy().min(initial=0.5) - 0.02
    return on_lines(
        marks, titles, len(titles), "Held-out AUC and 95% interval", height=None, xlim=(left, 1.01), legend_cols=2
    )


def _in_legend(measure: str) -> str:
    """A legend neither wraps nor shrinks, so a long name would widen the page. The sentence above has it whole."""
    return label(measure if len(measure) <= 24 else f"{measure[:12]}…{measure[-11:]}")


def column_bars(amounts: pd.Series, axis: str, most: int) -> hv.Overlay:
    """A bar for each of the columns with the largest amounts, which may be negative."""
    shown = amounts[amounts.abs().nlargest(most).index].sort_values(ascending=False, kind="stable")
    lines = np.arange(len(shown))
    data = pd.DataFrame({"start": 0.0, "top": lines - 0.35, "amount": shown.to_numpy(), "bottom": lines + 0.35})
    hover = HoverTool(tooltips=[("Column", "@column"), ("Amount", "@amount{0.00}")])
    bars = hv.Rectangles(data.assign(column=shown.index), ["start", "top", "amount", "bottom"], "column")
    low, high = shown.to_numpy().min(initial=0), shown.to_numpy().max(initial=0) or 1
    bars = bars.opts(color=MUTED, line_alpha=0, tools=[hover])
    limits = {"xlim": (1.05 * low, 1.05 * high), "ylim": (-0.6, max(len(shown), 4) - 0.4)}
    return on_lines([bars], shown.index, len(amounts), axis, height=None, xticks=3, **limits)
