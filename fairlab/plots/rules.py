"""Rules by DCI and proxy score, the trade-off curve, rates by group, and stand-ins."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from fairlab.models.evaluation import estimate_text
from fairlab.models.tradeoff import BLIND, CONSTANT, CURRENT, SCORECARD, THRESHOLDS, UNFILTERED, frontier
from fairlab.plots import style

MOST_DOTS = 2_000
KEPT_COLOUR, DROPPED_COLOUR = "#0072B2", "#D55E00"
RULE_MARKS = {"Kept": ("circle", KEPT_COLOUR), "Dropped": ("x", DROPPED_COLOUR)}
CURVE_MARKS = {
    THRESHOLDS: ("circle", KEPT_COLOUR),
    CURRENT: ("circle", "#E69F00"),
    SCORECARD: ("diamond", "#009E73"),
    UNFILTERED: ("square", DROPPED_COLOUR),
    BLIND: ("triangle", "#CC79A7"),
    CONSTANT: ("x", style.INK),
}
MEASURES = {"accuracy": "Accuracy", "balanced": "Balanced accuracy"}
_UNIT = (-0.05, 1.03)


def rule_dots(rules: pd.DataFrame) -> pd.DataFrame:
    """At most MOST_DOTS of `DAAR.rules_`, with a place `x`, `y`. DCI takes few values, so `y` is spread a little."""
    dots = rules.iloc[np.linspace(0, len(rules) - 1, min(len(rules), MOST_DOTS)).round().astype(int)]
    spread = np.random.default_rng(0).uniform(-0.025, 0.025, len(dots))
    return dots.assign(x=dots["proxy"].fillna(0), y=dots["dci"] + spread)


def rules_plot(rules: pd.DataFrame, max_dci: float, max_proxy: float | None, height: int = 300) -> hv.Overlay:
    """Kept and dropped rules, inside and outside the box that the thresholds draw."""
    dots = rule_dots(rules)
    columns = ["rule", "label", "dci", "proxy"]
    tips = [("if", "@rule"), ("then", "@label"), ("DCI", "@dci{0.000}"), ("proxy score", "@proxy{0.000}")]
    layers = [
        hv.Points({name: part[name].to_numpy() for name in ["x", "y", *columns]}, ["x", "y"], columns, label=name).opts(
            marker=marker, color=colour, size=6, alpha=0.6, hover_tooltips=tips, hooks=[_one_tip]
        )
        for part, (name, (marker, colour)) in zip(
            [dots[dots["kept"]], dots[~dots["kept"]]], RULE_MARKS.items(), strict=True
        )
    ]
    right = 2 if max_proxy is None else max_proxy
    lines = hv.Segments([(-1, max_dci, 2, max_dci), (right, -1, right, 2)]).opts(color=style.INK, line_dash="dashed")
    return hv.Overlay([*layers, lines]).opts(
        **style.frame(height, xlabel="Proxy score", ylabel="DCI", xlim=_UNIT, ylim=_UNIT, show_legend=False)
    )


def curve_plot(points: pd.DataFrame, attribute: str, measure: str, height: int = 300) -> hv.Overlay:
    """`measure` against DS for lines of `Curve.points`. Intervals are drawn for the frontier and the marked models."""
    points = points[points["attribute"] == attribute].dropna(subset=["ds", measure])
    best = frontier(points, measure)
    is_setting = (points["model"] == THRESHOLDS).to_numpy()
    marks = [CURVE_MARKS[model] for model in points["model"]]
    dots = pd.DataFrame(
        {
            "x": points["ds"].to_numpy(),
            "y": points[measure].to_numpy(),
            "marker": [marker for marker, _ in marks],
            "colour": [colour for _, colour in marks],
            "fill": np.where(points["constant"] & is_setting, "white", [colour for _, colour in marks]),
            "size": np.where(is_setting, 7, 13),
            "what": [_setting(point) for point in points.itertuples()],
            "score": _intervals(points, measure),
            "gap": _intervals(points, "ds"),
        }
    )
    barred = pd.concat([best, points[~is_setting]])
    across = barred[["ds_low", measure, "ds_high", measure]].to_numpy()
    upright = barred[["ds", f"{measure}_low", "ds", f"{measure}_high"]].to_numpy()
    line, ends = best[["ds", measure]].to_numpy(), ["x", "y", "x1", "y1"]
    tips = [("model", "@what"), (MEASURES[measure].lower(), "@score"), ("DS", "@gap")]
    layers = [
        hv.Segments(np.vstack([across, upright]), ends).opts(color=style.MUTED, alpha=0.6),
        # Not a Curve: in a notebook the browser sends a line's colour back in a form that Bokeh then refuses.
        hv.Segments(np.hstack([line[:-1], line[1:]]), ends).opts(color=KEPT_COLOUR, line_width=1.5),
        hv.Points(dots, ["x", "y"]).opts(
            marker="marker",
            line_color="colour",
            fill_color="fill",
            size="size",
            line_width=1.5,
            hover_tooltips=tips,
            hooks=[_one_tip],
        ),
    ]
    labels = {"xlabel": style.label(f"DS by {attribute} (lower is more even)"), "ylabel": MEASURES[measure]}
    return hv.Overlay(layers).opts(**style.frame(height, **labels, padding=0.06, show_legend=False, show_grid=True))


def proxies_plot(ranked: pd.DataFrame, height: int = 300) -> hv.Bars:
    """One attribute's lines of `proxy_ranking`, strongest at the top."""
    bars = hv.Bars((ranked["column"].map(style.label).to_numpy(), ranked["strength"].to_numpy()), "column", "strength")
    labels = {"xlabel": "", "ylabel": "Strength (Cramér's V)"}
    return bars.opts(
        **style.frame(height, **labels, color=KEPT_COLOUR, line_color=None, ylim=(0, 1)),
        invert_axes=True,
        invert_yaxis=True,
    )


def nearest_dot(dots: pd.DataFrame, x: float, y: float) -> Any:
    """The index of the row of a two-column frame that lies nearest a tap, with each axis scaled to its range."""
    span = (dots.max() - dots.min()).clip(lower=1e-3)
    return (((dots - [x, y]) / span) ** 2).sum(axis="columns", skipna=False).idxmin()


def _setting(point: Any) -> str:
    if point.model != THRESHOLDS:
        return str(point.model)
    proxy = "" if np.isnan(point.max_proxy) else f", proxy ≤ {point.max_proxy:g}"
    return f"DCI ≤ {point.max_dci:g}{proxy}: {point.rules:,.0f} rules{', nearly constant' if point.constant else ''}"


def _intervals(points: pd.DataFrame, name: str) -> list[str]:
    estimates = points[[name, f"{name}_low", f"{name}_high"]].to_numpy()
    return [estimate_text(*estimate, percent=name != "ds") for estimate in estimates]


def _one_tip(plot: Any, _element: Any) -> None:
    # Dots overlap, and a tip for each would cover the page.
    if "hover" in plot.handles:
        plot.handles["hover"].limit = 1
