"""The settings of the rules as controls, and which rules the thresholds filter, on a ladder under each slider."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import panel as pn
import param

from fairlab._utils.text import counted
from fairlab.data.grounds import proxy_ranking
from fairlab.data.labels import Words
from fairlab.mining.lattice import SLACK
from fairlab.models.evaluation import Evaluation, interval_text
from fairlab.models.study import RuleResult
from fairlab.plots.models import proxies_plot
from fairlab.report.html import Tile, cautions_html, explained, table_html, tiles_html
from fairlab.rules.explaining import Ladder, just_enough
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, Tick, beside, button, column, controls, plot_pane, row

_FOLDER = files("fairlab.ui")
_CSS = _FOLDER.joinpath("css/rules.css").read_text(encoding="utf-8")
_TEMPLATES = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
_TEMPLATES.filters |= {"explained": explained, "as": lambda value, form: format(value, form)}
_MACROS: Any = _TEMPLATES.from_string(_FOLDER.joinpath("screens/rules.html").read_text(encoding="utf-8")).module
# A name, the scale from 0 to 1, and a count: the slider's row and each rung share these columns.
_GRID = "minmax(0, 40%) minmax(0, 1fr) 108px"
_SLIDER_CSS = """
:host { width: 100% !important; max-width: none !important; }
.bk-slider-title { font-size: 14.5px; font-weight: 650; color: var(--fl-ink); white-space: nowrap; }
.noUi-target { margin-left: 0 !important; margin-right: 0 !important; width: 100% !important; }
"""
NONE_PROTECTED = "No attribute is protected, so there are no groups to compare."
_MOST_PROXIES = 12
MOST_LISTED = 7
# A drag or a held key makes many changes. They are one move until they pause for this long.
PAUSE_SECONDS = 0.8
_NAMES = {"max_dci": "DCI", "max_proxy": "proxy"}
_KEY = (
    "Rules to the right of a line are dropped; grey ones are dropped by the other threshold. The ticks under a slider "
    "show where something changes. DCI sees only conditions that name a protected group. The proxy score also catches "
    "those that go with one: there each rule is a mark, beside the most uneven of its conditions. The tiles give "
    "held-out figures with 95% intervals, for the least even attributes; Groups has them all."
)


class _PromptSlider(pn.widgets.FloatSlider):
    """Panel holds each change back for 50 ms, to gather those of a drag. Here the first of a move goes at once."""

    _last_change = -1.0

    @property
    def _debounce(self) -> int:
        before, self._last_change = self._last_change, time.monotonic()
        return 0 if self._last_change - before > 0.25 else 50


class Dials(param.Parameterized):
    """Mirrors one of the state's frozen `settings`. A saved analysis may hold values beyond the soft bounds."""

    max_dci = param.Number(bounds=(0, 1), step=0.01, label="DCI threshold")
    max_proxy = param.Number(bounds=(0, 1), step=0.01, label="Proxy threshold")
    min_support = param.Number(softbounds=(0.005, 0.2), step=0.005, label="Support")
    min_confidence = param.Number(softbounds=(0.5, 1), step=0.01, label="Confidence")
    max_length = param.Integer(softbounds=(2, 6), label="Length")
    published = param.Boolean(label="Published method")
    max_rules = param.Integer(softbounds=(1, 50), label="Most rules")
    worst_group = param.Boolean(label="Limit every protected attribute")
    monotone = param.Boolean(label="Monotone")

    def __init__(self, view: View, settings: str) -> None:
        super().__init__()
        self._state, self._settings = view._state, settings
        for field in self._mirror():
            view._on_change(partial(self._store, field), self, name=field)
        view._watch(self._mirror, self._state.param[settings])

    def slider(self, field: str, *, prompt: bool = False, **params: Any) -> Any:
        """A `prompt` slider is for a setting that needs no new fit."""
        if isinstance(self.param[field], param.Integer):
            return pn.widgets.IntSlider.from_param(self.param[field], **params)
        digits = "0.00" if self.param[field].step >= 0.01 else "0.000"
        kind = _PromptSlider if prompt else pn.widgets.FloatSlider
        return kind.from_param(self.param[field], format=digits, **params)

    def tick(self, field: str) -> Tick:
        tick = Tick(label=self.param[field].label, value=getattr(self, field), margin=(5, 10, 10, 10))
        tick.link(self, value=field, bidirectional=True)
        return tick

    def _mirror(self) -> Any:
        values = {
            name: value for name, value in vars(getattr(self._state, self._settings)).items() if name in self.param
        }
        self.param.update(values)
        return values

    def _store(self, field: str) -> None:
        value = getattr(self, field)
        # A slider reports 0.30000000000000004, which would be saved and printed.
        value = round(value, 6) if isinstance(value, float) else value
        setattr(self._state, self._settings, replace(getattr(self._state, self._settings), **{field: value}))


def _styled(**params: Any) -> Text:
    """A pane for the `_MACROS`."""
    text = Text(**params)
    text.stylesheets = [*text.stylesheets, _CSS]
    return text


@dataclass(frozen=True)
class Rung:
    """`marks` are the distinct scores of its rules, each with a verdict, and `rules` counts them by verdict.

    A rule is "kept", "dropped" by this threshold, or "gone" by the other one alone.
    """

    name: str
    marks: list[tuple[float, str]]
    rules: dict[str, int]
    moved: bool


def rungs_of(ladder: Ladder, threshold: float, kept: np.ndarray, moved: np.ndarray) -> list[Rung]:
    rungs, places, over = [], just_enough(ladder.scores), ladder.scores > threshold + SLACK
    for code, name in enumerate(ladder.rungs.categories):
        on = ladder.rungs.codes == code
        verdicts = {"gone": on & ~over & ~kept, "dropped": on & over, "kept": on & kept}
        shown = ladder.scores if np.ptp(ladder.scores[on]) == 0 else places
        marks = [(score, verdict) for verdict, rules in verdicts.items() for score in np.unique(shown[rules])]
        counts = {verdict: int(rules.sum()) for verdict, rules in verdicts.items()}
        rungs.append(Rung(name, marks, counts, bool(moved[on].any())))
    return rungs


class LadderControl:
    """`field` names the threshold. The buttons jump to the nearest values at which a rule is dropped or restored."""

    def __init__(self, dials: Dials, field: str) -> None:
        self._dials, self._field, self._steps = dials, field, np.zeros(0)
        self.slider = dials.slider(
            field, prompt=True, sizing_mode="stretch_width", margin=0, tooltips=False, stylesheets=[_SLIDER_CSS]
        )
        look: dict[str, Any] = {"quiet": True, "margin": (0, 10, 0, 0), "align": "end"}
        self._lower = button("◂ Drop more", lambda: self._jump(-1), **look)
        self._higher = button("Keep more ▸", lambda: self._jump(1), **look)
        self._rungs = _styled(margin=(0, 10, 6, 10))
        grid = {"display": "grid", "grid-template-columns": _GRID}
        head = row(
            pn.FlexBox(self._lower, self._higher, align_content="flex-end"),
            self.slider,
            styles=grid,
            margin=(6, 10, 0, 10),
        )
        self.layout = column(head, self._rungs)

    def show(self, ladder: Ladder, threshold: float, kept: np.ndarray, moved: np.ndarray, free: np.ndarray) -> None:
        """`free` are the rules that the other threshold lets through, and so the ones that this one decides."""
        self._steps = np.unique(just_enough(ladder.scores[free & (ladder.scores > 0)]))
        self._lower.disabled, self._higher.disabled = (self._next(threshold, way) is None for way in (-1, 1))
        self._rungs.say(_MACROS.ladder(rungs_of(ladder, threshold, kept, moved), threshold, self._steps, _GRID))

    def explain(self, why: str) -> None:
        """Say why there is no ladder."""
        self._steps = np.zeros(0)
        self._lower.disabled = self._higher.disabled = True
        self._rungs.say(why, "note")

    def _next(self, threshold: float, way: int) -> float | None:
        passed = self._steps <= threshold + SLACK
        if way > 0:
            return None if passed.all() else float(self._steps[~passed][0])
        return round(float(self._steps[passed][-1]) - 0.01, 2) if passed.any() else None

    def _jump(self, way: int) -> None:
        if (value := self._next(getattr(self._dials, self._field), way)) is not None:
            setattr(self._dials, self._field, value)


class ProxiesView(View):
    _title = "Which columns give a group away"

    def _build(self) -> Any:
        state, attribute = self._state, self._attribute_select("Proxies for")
        job = state.job("Ranking proxies", proxy_ranking, state.param.dataset)
        note, plot, table = Text(kind="note"), plot_pane(330), Text()
        figure = beside((340, [plot]), (560, [table]))

        def draw(_: Any = None) -> None:
            if job.value is None:
                return
            top = job.value[job.value["attribute"] == attribute.value].head(_MOST_PROXIES)
            figure.visible = not top.empty
            if top.empty:
                note.say(f"There is {NOT_ENOUGH} in the groups." if state.dataset.spec.protected else NONE_PROTECTED)
                return
            words = state.dataset.words
            lines = _proxy_lines(top, words)
            note.say(
                f"The strongest proxy for {words.column(attribute.value)} is {lines['Column'].iloc[0]}. Strength runs "
                f"from 0 (unrelated) to 1 (gives it away), among {state.dataset.people:,} people. Columns that are "
                "weak alone can still be strong together."
            )
            plot.object = proxies_plot(top.assign(column=lines["Column"]), 330)
            table.say(table_html(lines))

        self._watch(draw, attribute.param.value)
        return self._follow(job, draw, controls(attribute), note, figure)


def _proxy_lines(ranked: pd.DataFrame, words: Words) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Column": ranked["column"].map(words.column),
            "Strength": ranked["strength"].map("{:.2f}".format),
            "Most telling value": [words.value(line.column, line.value) for line in ranked.itertuples()],
            "Group": [words.value(line.attribute, line.group) for line in ranked.itertuples()],
            "Has it": ranked["rate"].map("{:.0%}".format),
            "Others": ranked["others_rate"].map("{:.0%}".format),
        }
    )


@dataclass(frozen=True)
class Section:
    """Rules under a heading: the ones `shown`, and how many `more` there are."""

    heading: str
    shown: list[Any]
    more: int
    moved: bool


class ThresholdsView(View):
    _title = "Thresholds"

    def _build(self) -> Any:
        state, dials = self._state, Dials(self, "thresholds")
        self._controls = {field: LadderControl(dials, field) for field in _NAMES}
        # The cautions share the list's pane: one that came and went would have the whole page laid out again.
        self._tiles, self._list = Text(), _styled(margin=(0, 10))
        self._before: RuleResult | None = None
        self._shown: RuleResult | None = None
        self._last_change, self._asked = -np.inf, state.thresholds
        state.param.watch(self._moving, "thresholds")
        ladders = [*(control.layout for control in self._controls.values()), Text(_KEY, "note")]
        body = beside((490, ladders), (420, [self._list]))
        content = self._follow(state.jobs["rules"], self._show, self._tiles, body, status=False)
        return column(content, self._folded(ProxiesView(state)))

    def _moving(self, *_: Any) -> None:
        if self._asked is self._state.thresholds:
            return
        now, self._asked = time.monotonic(), self._state.thresholds
        if now - self._last_change > PAUSE_SECONDS:
            self._before = self._shown
        self._last_change = now

    def _show(self, result: RuleResult) -> None:
        self._moving()  # a result that all visitors share arrives before the news of the move
        before = self._before if self._before is not None and self._before.study is result.study else None
        self._shown, rules = result, result.rules
        kept = result.kept
        moved = np.zeros_like(kept) if before is None else kept != before.kept
        for field, control in self._controls.items():
            threshold = getattr(result.model, field)
            control.slider.disabled = threshold is None
            if why := _why_no_ladder(result, field):
                control.explain(why)
            else:
                by_it = moved & (before is not None and getattr(before.model, field) != threshold)
                control.show(result.study.ladders[field], threshold, kept, by_it, result.decided_by(field))
        earlier = ("unfiltered", result.baseline) if before is None else ("was", before.final)
        self._tiles.say(tiles_html(_tiles(_headline_figures(result.baseline), result.final, *earlier)))
        sections = _sections(rules, result.study.order, moved, "" if before is None else _move(before, result))
        listed = _MACROS.listed(sections, not result.study.mining.published)
        self._list.say(cautions_html(result.cautions, most=1) + listed)


def _why_no_ladder(result: RuleResult, field: str) -> str:
    if getattr(result.model, field) is None:
        return "The published method has no proxy threshold."
    if not result.final.rows.groups or not len(result.kept):
        return "There is nothing to filter."
    return "" if len(result.study.ladders[field].scores) else f"There is {NOT_ENOUGH} for a proxy score."


def _move(before: RuleResult, now: RuleResult) -> str:
    """The last move in words: "DCI 0.10 → 0.13"."""
    values = {name: (getattr(before.model, field), getattr(now.model, field)) for field, name in _NAMES.items()}
    text = " and ".join(f"{name} {old:.2f} → {new:.2f}" for name, (old, new) in values.items() if old != new)
    return text[:1].upper() + text[1:]


def _sections(rules: pd.DataFrame, order: np.ndarray, moved: np.ndarray, move: str) -> list[Section]:
    """The rules that the last move changed, then the other dropped and kept ones; in each, the first by `order`."""
    kept, columns = rules["kept"].to_numpy(), {name: values.array for name, values in rules.items()}

    def section(heading: str, chosen: np.ndarray, is_move: bool = False) -> list[Section]:
        found = order[chosen[order]]
        shown = [{name: values[rule] for name, values in columns.items()} for rule in found[:MOST_LISTED]]
        text = heading.format(counted(len(found), "rule"))
        return [Section(text, shown, len(found) - len(shown), is_move)] if shown else []

    return [
        *([Section(f"{move} changed no rule", [], 0, True)] if move and not moved.any() else []),
        *section(f"{move} dropped {{}}", moved & ~kept, True),
        *section(f"{move} restored {{}}", moved & kept, True),
        *section("Dropped before: {}" if (moved & ~kept).any() else "Dropped: {}", ~moved & ~kept),
        *section("Kept before: {}" if (moved & kept).any() else "Kept: {}", ~moved & kept),
    ]


def _headline_figures(unfiltered: Evaluation) -> list[tuple[str, str]]:
    """One row's worth, chosen once so that the tiles stay put. With two groups the worst gap is DS again."""
    groups = unfiltered.rows.groups

    def largest(figure: str, names: Iterable[str], most: int) -> list[tuple[str, str]]:
        keys = [(figure, name) for name in names]
        return sorted(keys, key=lambda key: -np.nan_to_num(unfiltered.estimates[key][0], nan=-1))[:most]

    several = (name for name in groups if len(groups[name].categories) > 2)
    return [("Accuracy", ""), ("Balanced accuracy", ""), *largest("DS", groups, 2), *largest("Worst gap", several, 1)]


def _tiles(keys: list[tuple[str, str]], now: Evaluation, word: str, before: Evaluation) -> list[Tile]:
    """Held-out figures beside what they were."""
    tiles = []
    for figure, attribute in keys:
        (value, low, high), old = now.estimates[figure, attribute], before.estimates[figure, attribute][0]
        name, form = (
            (f"{figure} by {now.rows.dataset.words.column(attribute)}", ".3f") if attribute else (figure, ".1%")
        )
        if np.isnan(value):
            tiles.append(Tile(name, "–", NOT_ENOUGH))
            continue
        # Only a change beyond the interval is coloured, and an even answer that is nearly constant is no gain.
        tone = "" if low <= old <= high else "good" if (value < old) == bool(attribute) else "bad"
        arrow = "" if format(value, form) == format(old, form) else " ▲" if value > old else " ▼"
        note = f"{interval_text(low, high, percent=not attribute)} · {word}\N{NO-BREAK SPACE}{old:{form}}"
        tiles.append(Tile(name, f"{value:{form}}{arrow}", note, "" if attribute and now.constant else tone))
    return tiles
