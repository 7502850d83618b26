"""The report's pictures: figures with their intervals, drawn in HTML, so that they print and need no script."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab.audit.counterparts import UNEVEN, leading_columns
from fairlab.audit.facts import COMPARABLE, GAP, TOGETHER, Finding, Part
from fairlab.audit.findings import Findings
from fairlab.audit.wording import Phrases, case_reason, figure, hangs_on
from fairlab.data.groups import of_group
from fairlab.data.labels import Words, capital, number, places_for
from fairlab.metrics.registry import metric_title
from fairlab.report.html import TEMPLATES, people_html
from fairlab.stats.estimates import LEVEL

# Okabe and Ito's palette, which colour-blind readers can tell apart, followed by darker tones from Paul Tol's.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#555555"]
_MOST_PARTS, _MOST_MARKS = 8, 4
# The style sheet has the first few of the plots' colours, in their order.
_COLOURS = 6


class Line(NamedTuple):
    """A bar from `start` to `value`, with a whisker from `low` to `high`. Without a value it is a heading.

    `tone` is "raw", "adjusted", "part" or "unsure", or a number from 0 to 5 for a group's colour.
    """

    label: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    text: str = ""
    tone: str | int = "raw"
    start: float = 0.0


def _scale(values: np.ndarray, margin: float = 0.03) -> tuple[float, float, float, np.ndarray] | None:
    """The ends of an axis that takes in 0, the step between its marks, and the marks. None if all values are 0."""
    ends = np.append(values[np.isfinite(values)], 0)
    if not (span := np.ptp(ends)):
        return None
    step = next(size for size in 10.0 ** -places_for(span / 4) * np.array([1, 2, 5, 10]) if span / size <= 6)
    left, right = ends.min() - margin * span, ends.max() + margin * span
    return left, right, step, np.arange(math.ceil(left / step), math.floor(right / step) + 1) * step


def dots_chart(groups: Mapping[str, Mapping[str, float]], axis: str) -> Markup:
    """A row a group, with a dot for each of its named values and a bar at their mean. The two outermost are named."""
    values = {group: pd.Series(named, dtype=float).dropna().sort_values() for group, named in groups.items()}
    left, right, step, marks = _scale(np.concatenate(list(values.values())), 0.25) or (-1, 1, 1, np.zeros(1))

    def place(value: float) -> float:
        return round(130 + 560 * (value - left) / (right - left), 1)

    rows = []
    for row, (group, named) in enumerate(values.items()):
        y, titles = 28 * row + 14, [f"{name}: {number(value, places_for(step) + 2)}" for name, value in named.items()]
        # Neighbours stand at three heights in turn, so that few hide one another.
        dots = [(place(value), y + 5 * (turn % 3) - 5, titles[turn]) for turn, value in enumerate(named)]
        sides = [(0, -6, "end"), (-1, 6, "start")][: len(dots)]
        ends = [(dots[at][0] + shift, dots[at][1] + 3, anchor, named.index[at]) for at, shift, anchor in sides]
        colour = PALETTE[row % len(PALETTE)]
        rows.append({"name": group, "y": y, "colour": colour, "dots": dots, "ends": ends, "mean": place(named.mean())})
    ticks = [(place(mark), number(mark, places_for(step))) for mark in marks]
    template = TEMPLATES.get_template("dots.html")
    return Markup(template.render(rows=rows, ticks=ticks, zero=place(0), height=28 * len(rows), axis=axis))


def interval_chart(lines: Iterable[Line], axis: str, tick: Callable[[float], str] | None = None) -> Markup:
    """The lines on one scale, which always takes in 0. `tick` writes a number on the axis."""
    lines = list(lines)
    ends = np.array([[line.value, line.low, line.high, line.start] for line in lines], dtype=float).ravel()
    if (scale := _scale(ends)) is None:
        return Markup()
    left, right, step, marks = scale

    def place(value: float) -> float:
        return round(100 * (value - left) / (right - left), 2)

    def stretch(*values: float) -> Markup:
        if not np.isfinite(values).all():
            return Markup()
        return Markup("left: {}%; width: {:.2f}%").format(place(min(values)), place(max(values)) - place(min(values)))

    ticks = [(place(mark), tick(mark) if tick else number(mark, places_for(step))) for mark in marks]
    return Markup(
        TEMPLATES.get_template("chart.html").render(lines=lines, ticks=ticks, stretch=stretch, zero=place(0), axis=axis)
    )


def _line(said: Phrases, label: str, gap: Finding | Part, tone: str) -> Line:
    value = gap.estimate if isinstance(gap, Finding) else gap.gap
    scale = 1 if said.one.amount else 100
    text = "no figure" if math.isnan(value) else said.signed(value, gap.low, gap.high)
    return Line(label, scale * value, scale * gap.low, scale * gap.high, text, tone)


def gap_axis(words: Words, amount: bool) -> str:
    unit = f"in {words.spec.unit or words.column(words.spec.outcome)}" if amount else "in percentage points"
    return f"Gap {unit}, with its 95% interval. To the right is worse for the first group."


def gaps_chart(found: Iterable[Finding], words: Words) -> Markup:
    """Each finding's gap, from raw to adjusted. Those in another unit than the first's are left out."""
    lines, shown = list[Line](), [one for one in found if not math.isnan(one.estimate)]
    for one in (one for one in shown if one.amount == shown[0].amount):
        said = Phrases(one, words)
        raw, adjusted = (one.raw, one) if one.raw else (one, one.adjusted)
        lines.append(Line(capital(f"{said.who} against {said.second}")))
        lines.append(_line(said, capital(said.measure(raw)), raw, "raw"))
        if adjusted:
            tone = "adjusted" if adjusted.verdict == GAP else "unsure"
            lines.append(_line(said, capital(said.measure(adjusted)), adjusted, tone))
            lines += [
                _line(said, f"Without {words.columns(part.columns, 2)}", part, "part")
                for part in adjusted.without
                if hangs_on(adjusted, part)
            ]
    return interval_chart(lines, gap_axis(words, shown[0].amount)) if shown else Markup()


def waterfall_chart(raw: Finding, explained: pd.DataFrame, words: Words) -> Markup:
    """The raw gap, each column's part of it, and what remains. `explained` holds the parts of the gap as it faces."""
    if raw.adjusted is None or math.isnan(raw.adjusted.estimate) or explained.empty:
        return Markup()
    said, level, scale = Phrases(raw, words), raw.estimate, 1 if raw.amount else 100
    named = explained[explained["column"] != TOGETHER]
    named = named.loc[named["gap"].abs().nlargest(_MOST_PARTS).index]
    steps = [(words.column(line.column), line.gap) for line in named.itertuples()]
    steps.append(("all else, and columns together", level - raw.adjusted.estimate - named["gap"].sum()))
    lines = [_line(said, "Raw gap", raw, "raw")]
    for name, part in steps:
        lines.append(
            Line(capital(name), scale * (level - part), text=said.signed(-part), tone="part", start=scale * level)
        )
        level -= part
    lines.append(_line(said, capital(said.measure(raw.adjusted)), raw.adjusted, "adjusted"))
    return interval_chart(lines, gap_axis(words, raw.amount))


def robustness_chart(found: Findings, one: Finding) -> Markup:
    """The gap that would be left by a missing column as strong as each known one, the strongest first."""
    adjusted, line, words = one.adjusted or one, found.line_of(one), found.words
    if found.comparison is None or line is None or adjusted.kind != COMPARABLE or adjusted.verdict != GAP:
        return Markup()
    if (rows := of_group(found.comparison.strengths, line["attribute"], line["group"])).empty:
        return Markup()
    said, scale = Phrases(adjusted, words), (1 if adjusted.amount else 100) * np.sign(adjusted.estimate)
    lines = [Line("Nothing missing", scale * adjusted.estimate, text=said.bare(adjusted.estimate), tone="adjusted")]
    for mark in rows.nsmallest(_MOST_MARKS, "times").itertuples():
        needed = "over 20×" if mark.times > 20 else f"{mark.times:.1f}×"
        left = abs(scale * mark.gap_left)
        lines.append(
            Line(
                f"As strong as {words.column(mark.column)}",
                left,
                text=f"{said.bare(mark.gap_left)} left; {needed} erases it",
                tone="unsure",
            )
        )
    return interval_chart(
        lines, "The least gap that one missing column would leave, and the multiple of its strength that erases it."
    )


def groups_chart(groups: pd.DataFrame, words: Words, most: int = 24) -> Markup:
    """Each group's rate or mean, from `overview_of`, for the `most` largest."""
    lines, present = [], groups[groups["rows"] > 0].nlargest(most, "rows").sort_index()
    favourable = words.spec.amount or np.average(present["value"], weights=present["rows"]) <= 0.5
    for attribute, rows in present.groupby("attribute", sort=False):
        lines += [Line(capital(words.column(str(attribute)))), *_levels(rows, groups, words, favourable)]
    return interval_chart(lines, _levels_axis(words, favourable))


def strata_chart(strata: pd.DataFrame, groups: pd.DataFrame, words: Words) -> Markup:
    """Two groups inside each level of a column, with the share of each group that is there."""
    lines, present = [], strata[strata["rows"] > 0]
    favourable = words.spec.amount or np.average(present["value"], weights=present["rows"]) <= 0.5
    for (column, level), rows in strata.groupby(["column", "level"], sort=False):
        shares = (f"{line.share:.0%} of {words.group(line.attribute, line.group)}" for line in rows.itertuples())
        lines.append(Line(f"{capital(words.condition(column, level))} holds {' and '.join(shares)}"))
        lines += _levels(rows[rows["rows"] > 0], groups, words, favourable)
    return interval_chart(lines, _levels_axis(words, favourable))


def _levels(rows: pd.DataFrame, groups: pd.DataFrame, words: Words, favourable: bool) -> Iterator[Line]:
    """A line for each group's own figure, in the group's colour."""
    # The interval of two or three amounts can be wider than all the rest of the chart.
    least, most = min(2 * groups["value"].min(), 0), max(2 * groups["value"].max(), rows["value"].max(), 0)
    for line in rows.itertuples():
        if words.spec.amount:
            value, low, high = line.value, max(line.low, least), min(line.high, most)
            text = words.amount(value, line.low, line.high)
        else:
            value, low, high = (100 * (rate if favourable else 1 - rate) for rate in (line.value, line.low, line.high))
            text = f"{value:.1f}%"
        order = groups.loc[groups["attribute"] == line.attribute, "group"].tolist()
        tone = order.index(line.group) if line.group in order[:_COLOURS] else "raw"
        yield Line(words.value(line.attribute, line.group), value, low, high, f"{text} of {line.rows:,}", tone)


def _levels_axis(words: Words, favourable: bool) -> str:
    what = (
        f"Mean {words.column(words.spec.outcome)}"
        if words.spec.amount
        else f"{capital(words.outcome(favourable))}, in per cent"
    )
    return f"{what}, with its 95% interval and the number of people."


_MOST_COLUMNS = 16
_CASE = Markup('<div class="case"><div class="heading">Case {}: {}</div><p class="note">{}</p>{}</div>')


def case_html(case: pd.DataFrame, labels: pd.Index, name: str) -> Markup:
    """The person beside their counterparts, under the `labels` and the `name` that the analyst can look up."""
    people = case.drop(columns=leading_columns(case)).set_axis(labels)
    return _CASE.format(case["case"].iloc[0], name, case_reason(case), people_html(people))


def balance_chart(balance: pd.DataFrame, words: Words) -> Markup:
    """One group's most uneven columns, with how far it is from its reference before and after overlap weighting."""
    shown = balance.loc[balance[["before", "after"]].max(axis="columns").astype(float).nlargest(_MOST_COLUMNS).index]
    lines = [
        Line(
            capital(words.column(line.column)),
            line.after,
            line.after,
            line.before,
            f"{line.before:.2f} → {line.after:.2f}",
            "unsure" if line.after > UNEVEN else "adjusted",
        )
        for line in shown.itertuples()
    ]
    axis = "Difference in standard deviations. The line reaches to that of everyone, the bar to that of alike people."
    return interval_chart(lines, axis) if lines else Markup()


def sensitivity_chart(gaps: pd.DataFrame, words: Words) -> Markup:
    """One group's gap under each metric of a `sensitivity` table."""
    amount, lines = words.spec.amount, []
    for line in gaps.itertuples():
        figures = line.gap, line.low, line.high
        text = "no figure" if pd.isna(line.gap) else "{} ({} to {})".format(*(figure(one, amount) for one in figures))
        gap, low, high = (one * (1 if amount else 100) for one in figures)
        tone = "adjusted" if line.p_value < LEVEL else "unsure"
        lines.append(Line(metric_title(line.metric), gap, low, high, text, tone))
    return interval_chart(lines, gap_axis(words, amount)) if lines else Markup()
