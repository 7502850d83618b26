"""Pictures of models: accuracy against a gap, and calibration."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import HoverTool

from fairlab.analysis.model_comparison import MEASURES
from fairlab.data.labels import Words
from fairlab.models.candidates import RATES
from fairlab.models.evaluation import AWARE, BLIND, CONSTANT, OWN, RULES, SCORECARD, TREES
from fairlab.models.study import frontier
from fairlab.plots import style
from fairlab.plots.style import frame, group_colours, label, wrapped
from fairlab.rules.parity import points
from fairlab.rules.settings import ModelSettings

_TITLES = {"accuracy": "Accuracy", "balanced": "Balanced accuracy"}
# The shapes tell the kinds apart without the colours.
MARKS = {
    RULES: ("circle", style.PALETTE[4]),
    CONSTANT: ("square", style.MUTED),
    SCORECARD: ("diamond", style.PALETTE[1]),
    TREES: ("square", style.PALETTE[6]),
    BLIND: ("triangle", style.PALETTE[2]),
    AWARE: ("inverted_triangle", style.PALETTE[3]),
    OWN: ("star", style.PALETTE[5]),
}
_ENDS = ["x", "y", "x1", "y1"]


def model_dots(table: pd.DataFrame, measure: str) -> hv.Points:
    """The layer that is clicked: a dot for each line of `ModelComparison.table` that has both figures."""
    table = table.dropna(subset=["gap", measure])
    colours = [MARKS[kind][1] for kind in table["kind"]]
    dots = {
        "x": 100 * table["gap"].to_numpy(),
        "y": 100 * table[measure].to_numpy(),
        "model": table["model"].to_numpy(dtype=object),
        "marker": [MARKS[kind][0] for kind in table["kind"]],
        "colour": colours,
        "filled": np.where(table["useful"], 1, 0.05),
        "size": np.where(table["kind"] == RULES, 9, 15),
        "score": _intervals(table, measure, "%"),
        "gap": _intervals(table, "gap", " points"),
    }
    return hv.Points(dots, ["x", "y"], list(dots)[2:]).opts(
        marker="marker",
        line_color="colour",
        fill_color="colour",
        fill_alpha="filled",
        size="size",
        line_width=1.5,
        hover_tooltips=[("model", "@model"), (_TITLES[measure].lower(), "@score"), ("gap", "@gap")],
        tools=["tap"],
        hooks=[_plain_selection],
    )


def models_plot(
    table: pd.DataFrame, dots: hv.Points, attribute: str, settings: ModelSettings, picked: str
) -> hv.Overlay:
    """`dots` over 95% intervals and the band within the limit. A ring marks `picked`, and a line the best rules."""
    measure, limit = MEASURES[settings.objective], settings.max_gap
    table = table.dropna(subset=["gap", measure])
    best = frontier(table[table["kind"] == RULES], measure)
    barred = table[(table["kind"] != RULES) | table.index.isin(best.index) | (table["model"] == picked)]
    across = barred[["gap_low", measure, "gap_high", measure]].to_numpy()
    upright = barred[["gap", f"{measure}_low", "gap", f"{measure}_high"]].to_numpy()
    line, ring = (100 * part[["gap", measure]].to_numpy() for part in (best, table[table["model"] == picked]))
    top = 100 * barred[f"{measure}_high"].max()
    layers = [
        hv.VSpan(0, 100 * limit).opts(color=style.ACCENT, alpha=0.1, line_alpha=0, apply_ranges=True),
        hv.VLine(100 * limit).opts(color=style.ACCENT, line_dash="dashed", line_width=1.5),
        hv.Text(100 * limit, top, f" limit: {points(limit)}", fontsize=9, halign="left").opts(text_color=style.ACCENT),
        hv.Segments(100 * np.vstack([across, upright]), _ENDS).opts(color=style.MUTED, alpha=0.55),
        # Not a Curve: in a notebook the browser sends a line's colour back in a form that Bokeh then refuses.
        hv.Segments(np.hstack([line[:-1], line[1:]]), _ENDS).opts(color=MARKS[RULES][1], line_width=1.5),
        hv.Points(ring).opts(size=27, fill_alpha=0, line_color=style.INK, line_width=1.5),
        *(
            hv.Points([(np.nan, np.nan)], label=f"{kind}\N{EM SPACE}").opts(marker=marker, color=colour, size=11)
            for kind, (marker, colour) in MARKS.items()
            if (table["kind"] == kind).any()
        ),
        dots,
    ]
    look: dict[str, Any] = {
        "xlabel": style.label(f"Gap in {RATES[settings.constraint]} by {attribute}, in points (left is more even)"),
        "ylabel": f"{_TITLES[measure]}, %",
        "legend_position": "top",
        "legend_cols": 3,
        "legend_opts": {"border_line_alpha": 0, "padding": 0, "spacing": 1, "click_policy": "none"},
    }
    return hv.Overlay(layers).opts(**frame(**look, padding=0.06, show_grid=True))


def _intervals(table: pd.DataFrame, name: str, unit: str) -> list[str]:
    estimates = 100 * table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
    return [f"{value:.1f}{unit} ({low:.1f} to {high:.1f})" for value, low, high in estimates]


def _plain_selection(plot: Any, _element: Any) -> None:
    # The ring marks the choice, so a click fades no dot. Dots overlap, and a tip for each would cover the page.
    plot.handles["glyph_renderer"].update(selection_glyph=None, nonselection_glyph=None)
    plot.handles["hover"].limit = 1


def calibration_plot(calibration: pd.DataFrame, groups: pd.DataFrame, attribute: str, words: Words) -> hv.Overlay:
    """The share that was truly favourable at each score, a line for each group."""
    colours = group_colours(groups.loc[groups["attribute"] == attribute, "group"])
    marks = []
    for group, rows in calibration[calibration["attribute"] == attribute].groupby("group", sort=False):
        data = rows.assign(**{name: 100 * rows[name] for name in ("share", "low", "high")})
        hover = HoverTool(tooltips=[("Group", "@group"), ("Per cent", "@share{0.0} of @rows{0,0}")])
        name = wrapped(words.value(attribute, group), 24)
        marks += [
            hv.Area(data, "score", ["low", "high"]).opts(color=colours[group], alpha=0.12, line_alpha=0),
            hv.Curve(data, "score", "share", label=name).opts(color=colours[group]),
            hv.Scatter(data, "score", ["share", "rows", "group"]).opts(color=colours[group], size=6, tools=[hover]),
        ]
    axes = {"xlabel": "Score", "ylabel": label(f"In truth {words.truth()}, per cent")}
    return hv.Overlay(marks).opts(**frame(**axes, legend_position="right", show_grid=True))
