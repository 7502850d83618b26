"""The report's pictures: figures with their intervals, drawn in HTML, so that they print and need no script."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab.audit.facts import GAP, Finding, Part
from fairlab.audit.wording import Phrases, case_reason, figure, hangs_on
from fairlab.data.labels import Words, capital, number, places_for
from fairlab.metrics.registry import metric_title
from fairlab.report.html import TEMPLATES, people_html

# Okabe and Ito's palette, which colour-blind readers can tell apart, followed by darker tones from Paul Tol's.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#555555"]
# The style sheet has the first few of those colours, in their order.
_COLOURS = 6
_MOST_PARTS, _MOST_MARKS, _MOST_COLUMNS = 8, 4, 16
# The figures of fewer people would give a person's own outcome away.
LEAST_SHOWN = 5
# The usual rule of thumb: past a quarter of a standard deviation, a regression adjustment is not to be relied on.
_UNEVEN = 0.25
_CASE = Markup('<div class="case"><div class="heading">Case {}: {}</div><p class="note">{}</p>{}</div>')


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


class _Axis:
    """A scale from 0 to 1 that takes in the values and 0, with round `marks` that have `places` decimals."""

    def __init__(self, values: np.ndarray, margin: float) -> None:
        ends = np.append(values[np.isfinite(values)], 0)
        span = np.ptp(ends) or 1
        step = next(size for size in 10.0 ** -places_for(span / 4) * np.array([1, 2, 5, 10]) if span / size <= 6)
        self._left, self._right, self.places = ends.min() - margin * span, ends.max() + margin * span, places_for(step)
        self.marks = np.arange(math.ceil(self._left / step), math.floor(self._right / step) + 1) * step

    def __call__(self, value: float) -> float:
        return (value - self._left) / (self._right - self._left)


def dots_chart(groups: Mapping[str, Mapping[str, float]], axis: str) -> Markup:
    """A row a group, with a dot for each of its named values and a bar at their mean. The two outermost are named."""
    values = {group: pd.Series(named, dtype=float).dropna().sort_values() for group, named in groups.items()}
    scale, rows = _Axis(np.concatenate(list(values.values())), 0.25), []

    def place(value: float) -> float:
        return round(130 + 560 * scale(value), 1)

    for row, (group, named) in enumerate(values.items()):
        y, titles = 28 * row + 14, [f"{name}: {number(value, scale.places + 2)}" for name, value in named.items()]
        # Neighbours stand at three heights in turn, so that few hide one another.
        dots = [(place(value), y + 5 * (turn % 3) - 5, titles[turn]) for turn, value in enumerate(named)]
        sides = [(0, -6, "end"), (-1, 6, "start")][: len(dots)]
        ends = [(dots[at][0] + shift, dots[at][1] + 3, anchor, named.index[at]) for at, shift, anchor in sides]
        colour = PALETTE[row % len(PALETTE)]
        rows.append({"name": group, "y": y, "colour": colour, "dots": dots, "ends": ends, "mean": place(named.mean())})
    ticks = [(place(mark), number(mark, scale.places)) for mark in scale.marks]
    template = TEMPLATES.get_template("dots.html")
    return Markup(template.render(rows=rows, ticks=ticks, zero=place(0), height=28 * len(rows), axis=axis))


def interval_chart(lines: list[Line], axis: str) -> Markup:
    """The lines on one scale, or nothing if they are all 0."""
    ends = np.array([[line.value, line.low, line.high, line.start] for line in lines], dtype=float).ravel()
    if not np.nan_to_num(ends).any():
        return Markup()
    scale = _Axis(ends, 0.03)

    def stretch(*values: float) -> Markup:
        left, right = sorted(100 * scale(value) for value in values)
        return Markup(f"left: {left:.2f}%; width: {right - left:.2f}%" if math.isfinite(right - left) else "")

    ticks = [(round(100 * scale(mark), 2), number(mark, scale.places)) for mark in scale.marks]
    template = TEMPLATES.get_template("chart.html")
    return Markup(template.render(lines=lines, ticks=ticks, stretch=stretch, zero=round(100 * scale(0), 2), axis=axis))


def _line(said: Phrases, gap: Finding | Part, tone: str, label: str = "") -> Line:
    """A finding is labelled by its measure, and a part by `label`."""
    if isinstance(gap, Finding):
        label, value = capital(said.measure(gap)), gap.estimate
    else:
        value = gap.gap
    scale = 1 if said.one.amount else 100
    text = "no figure" if math.isnan(value) else said.signed(value, gap.low, gap.high)
    return Line(label, scale * value, scale * gap.low, scale * gap.high, text, tone)


def _gap_axis(words: Words, amount: bool) -> str:
    unit = words.spec.unit or words.column(words.spec.outcome) if amount else "percentage points"
    return f"Gap in {unit}, with its 95% interval. To the right is worse for the first group."


def gaps_chart(found: Iterable[Finding], words: Words) -> Markup:
    """Each finding's gap, from raw to adjusted. Those in another unit than the first's are left out."""
    lines, shown = list[Line](), [one for one in found if not math.isnan(one.estimate)]
    for one in (one for one in shown if one.amount == shown[0].amount):
        said, alike = Phrases(one, words), one.alike
        lines += [Line(capital(f"{said.who} against {said.second}")), _line(said, one.raw or one, "raw")]
        if one.raw or one.adjusted:
            lines.append(_line(said, alike, "adjusted" if alike.verdict == GAP else "unsure"))
            others = [("Every column in full", alike.in_full)] if alike.in_full else []
            others += [(f"Without {words.columns(part.columns, 2)}", part) for part in alike.without]
            lines += [_line(said, part, "part", label) for label, part in others if hangs_on(alike, part)]
    return interval_chart(lines, _gap_axis(words, bool(shown) and shown[0].amount))


def waterfall_chart(raw: Finding, words: Words) -> Markup:
    """The raw gap, each column's part of it, and what remains."""
    if not raw.alike.explained:
        return Markup()
    said, level, scale = Phrases(raw, words), raw.estimate, 1 if raw.amount else 100
    named = raw.alike.explained[:-1][:_MOST_PARTS]  # The last part is that of no single column.
    steps = [(words.columns(part.columns), part.gap) for part in named]
    steps.append(("all else, and columns together", level - raw.alike.estimate - sum(part.gap for part in named)))
    lines = [_line(said, raw, "raw")]
    for name, part in steps:
        lines.append(Line(name, scale * (level - part), text=said.signed(-part), tone="part", start=scale * level))
        level -= part
    return interval_chart([*lines, _line(said, raw.alike, "adjusted")], _gap_axis(words, raw.amount))


def robustness_chart(one: Finding, words: Words) -> Markup:
    """The gap that would be left by a missing column as strong as each known one, the strongest first."""
    if (alike := one.alike).verdict != GAP or not alike.benchmark:
        return Markup()
    said, scale = Phrases(alike, words), 1 if alike.amount else 100
    lines = [Line("Nothing missing", scale * abs(alike.estimate), text=said.bare(alike.estimate), tone="adjusted")]
    for mark in alike.strengths[:_MOST_MARKS]:
        text = f"{said.bare(mark.gap_left)} left; {'over 20' if mark.times > 20 else f'{mark.times:.1f}'}× erases it"
        name = f"As strong as {words.column(mark.column)}"
        lines.append(Line(name, scale * abs(mark.gap_left), text=text, tone="unsure"))
    axis = "The least gap that one missing column would leave, and the multiple of its strength that erases it."
    return interval_chart(lines, axis)


def groups_chart(groups: pd.DataFrame, words: Words, most: int = 24) -> Markup:
    """Each group's rate or mean, from `Findings.groups`, for the `most` largest."""
    parts = groups.nlargest(most, "rows").sort_index().groupby("attribute", sort=False)
    return _levels_chart({words.column(str(attribute)): rows for attribute, rows in parts}, groups, words)


def strata_chart(strata: pd.DataFrame, groups: pd.DataFrame, words: Words) -> Markup:
    """Two groups inside each level of a column, with the share of each group that is there."""
    parts = {}
    for (column, level), rows in strata.groupby(["column", "level"], sort=False):
        shares = (f"{line.share:.0%} of {words.group(line.attribute, line.group)}" for line in rows.itertuples())
        parts[f"{words.condition(column, level)} holds {' and '.join(shares)}"] = rows
    return _levels_chart(parts, groups, words)


def _levels_chart(parts: dict[str, pd.DataFrame], groups: pd.DataFrame, words: Words) -> Markup:
    """Under each heading, a line for each group's own figure, in the group's colour."""
    lines, amount, everyone = [], words.spec.amount, pd.concat(parts.values())
    favourable = (everyone["value"] * everyone["rows"]).sum() <= everyone["rows"].sum() / 2
    # The interval of a few amounts can be wider than all the rest of the chart.
    least, most = min(2 * groups["value"].min(), 0), max(2 * groups["value"].max(), everyone["value"].max(), 0)
    for heading, rows in parts.items():
        lines.append(Line(heading))
        for line in rows[rows["rows"] >= LEAST_SHOWN].itertuples():
            figures = np.array([line.value, line.low, line.high])
            figures = figures.clip(least, most) if amount else 100 * (figures if favourable else 1 - figures)
            text = words.amount(line.value, line.low, line.high) if amount else f"{figures[0]:.1f}%"
            order = groups.loc[groups["attribute"] == line.attribute, "group"].tolist()[:_COLOURS]
            tone = order.index(line.group) if line.group in order else "raw"
            name, (value, low, high) = words.value(line.attribute, line.group), figures
            lines.append(Line(name, value, low, high, f"{text} of {line.rows:,}", tone))
    what = f"Mean {words.column(words.spec.outcome)}" if amount else f"In per cent: {words.outcome(favourable)}"
    return interval_chart(lines, f"{what}, with its 95% interval, for groups of {LEAST_SHOWN} people or more.")


def case_html(case: pd.DataFrame, labels: pd.Index, name: str) -> Markup:
    """The person beside their counterparts, under the `labels` and the `name` that the analyst can look up."""
    people = case.iloc[:, case.columns.get_loc("distance") + 1 :].set_axis(labels)
    return _CASE.format(case["case"].iloc[0], name, case_reason(case), people_html(people))


def balance_chart(balance: pd.DataFrame, words: Words) -> Markup:
    """One group's most uneven columns, with how far it is from its reference before and after overlap weighting."""
    lines, figures = [], balance[["column", "before", "after"]].itertuples(index=False)
    for column, before, after in sorted(figures, key=lambda line: -max(line[1:]))[:_MOST_COLUMNS]:
        tone = "unsure" if after > _UNEVEN else "adjusted"
        lines.append(Line(words.column(column), after, after, before, f"{before:.2f} → {after:.2f}", tone))
    axis = "Difference in standard deviations. The line reaches to that of everyone, the bar to that of alike people."
    return interval_chart(lines, axis)


def sensitivity_chart(gaps: pd.DataFrame, words: Words) -> Markup:
    """One group's gap under each metric of a `sensitivity` table."""
    amount, lines = words.spec.amount, []
    for line in gaps.itertuples():
        figures = line.gap, line.low, line.high
        text = "no figure" if pd.isna(line.gap) else "{} ({} to {})".format(*(figure(one, amount) for one in figures))
        gap, low, high = (one * (1 if amount else 100) for one in figures)
        tone = "adjusted" if line.verdict == GAP else "unsure"
        lines.append(Line(metric_title(line.metric), gap, low, high, text, tone))
    return interval_chart(lines, _gap_axis(words, amount))
