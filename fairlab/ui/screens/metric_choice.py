"""The controls that choose a metric, its options and its weights, and what the screens on metrics share."""

import json
from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd
import param
from markupsafe import Markup
from panel.reactive import ReactiveHTML

from fairlab._utils.arguments import several
from fairlab.data.dataset import Dataset
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import METRICS, MetricSettings
from fairlab.plots.style import group_colours
from fairlab.report.charts import Line, interval_chart
from fairlab.report.html import STYLE, cautions_html, legend_html
from fairlab.ui.jobs import Job
from fairlab.ui.parts import Action, Part, Parts, column, controls, css, note
from fairlab.ui.state import State
from fairlab.ui.view import View, fold, result
from fairlab.ui.widgets import FIELD, button, picker, select

_STEPS = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
_NUMBERS: dict[str, tuple[str, list[Any]]] = {
    "ridge": ("Ridge", _STEPS),
    "n_components": ("Directions to ignore", [None, *range(1, 21)]),
    "shrinkage": ("Shrinkage", _STEPS),
}
_ON_SCALING = (
    "By rank, two numbers are as far apart as the share of people between them, so a few huge values cannot own the "
    "distance. By size, their difference is counted in standard deviations."
)
# Up to this many columns keep the table's order, so that only the bars move. Of more, the heaviest come first.
_IN_ORDER = 16


def settings_for(state: State, name: str, like: MetricSettings) -> MetricSettings:
    """The metric `name` with the options that it last had, on the scaling of `like`."""
    options = state.view_state.get("metric_options", {}).get(name, {})
    kept = {option: value for option, value in options.items() if option != "scaling"}
    return MetricSettings(name, kept | like.sibling(name).options)


def _with_option(settings: MetricSettings, option: str, value: Any) -> MetricSettings:
    """An option that is empty or at its default is left out."""
    options = settings.options | {option: value}
    if not value or value == METRICS[settings.name].options.get(option, MetricSettings().scaling):
        del options[option]
    return MetricSettings(settings.name, options)


def metric_controls(state: State, label: str, names: Iterable[str], settings: MetricSettings, choose: Action) -> Parts:
    """The choice among these metrics and of their options. `choose` is called with new settings."""

    def switch(name: str) -> None:
        state.remember(metric_options=state.view_state.get("metric_options", {}) | {settings.name: settings.options})
        choose(settings_for(state, name, settings))

    def change(option: str) -> Action:
        return lambda value: choose(_with_option(settings, option, value))

    yield select(label, {METRICS[name].title: name for name in names}, settings.name, switch, width=170)
    values = METRICS[settings.name].options | settings.options
    if values.get("matrix") is not None:
        return
    if "stand_ins" in values:
        # A proxy that has left the features stays on offer, so that it can be taken out.
        chosen, dataset = several(values["stand_ins"]), state.dataset
        free = [*(name for name in dataset.features if name not in dataset.spec.protected), *chosen]
        yield picker("Proxies to ignore too", free, chosen, change("stand_ins"), placeholder="None", width=250)
    for option, (title, offered) in _NUMBERS.items():
        if option in values:
            numbers = {"automatic" if one is None else f"{one:g}": one for one in [*offered, values[option]]}
            yield select(title, numbers, values[option], change(option), width=max(90, 7 * len(title)))
    scalings = {"by size": "standard", "by rank": "rank"}
    yield select("Compare numbers", scalings, settings.scaling, change("scaling"), description=_ON_SCALING, width=135)


class BarSliders(ReactiveHTML):
    """`lines` has a record a column. `held` comes back as JSON: the places and weights of those set by hand."""

    lines = param.List()
    held = param.String()

    _template = """
        <div id="list" class="lines"></div>
        <div class="line note">
            <span></span><span class="ticks"><i>0</i><i>⅓</i><i>1</i><i>3</i><i>∞</i></span>
        </div>
        <div id="blank" hidden><div class="line">
            <span></span>
            <span class="track">
                <i class="even"></i><i class="bar"></i><i class="range"></i>
                <input type="range" min="0" max="1" step="0.01"></input>
            </span>
            <span class="figure"></span>
            <button title="Learn this weight from the pairs again">↺</button>
        </div></div>
    """
    _scripts = {  # noqa: RUF012
        "render": "self.lines()",
        "lines": """
            // On this scale no interval runs off the end, 1 is the middle, and the axis never has to move.
            const lines = data.lines, share = (weight) => weight / (1 + weight), at = (w) => `${100 * share(w)}%`
            const dragged = ({valueAsNumber: share}) => Number((Math.min(share / (1 - share), 100)).toPrecision(2))
            const byHand = () => lines.filter((line) => line.held).map((line) => [line.place, line.weight])
            const send = () => data.held = JSON.stringify([Date.now(), byHand()])
            // The elements are kept, so that the bars glide and a slider keeps the focus.
            while (list.children.length > lines.length) list.lastChild.remove()
            while (list.children.length < lines.length) list.append(blank.firstElementChild.cloneNode(true))
            lines.forEach((line, place) => {
                const row = list.children[place], part = (selector) => row.querySelector(selector)
                const slider = part("input"), likely = `${line.low.toFixed(1)} to ${line.high.toFixed(1)}`
                const draw = () => {
                    row.classList.toggle("held", line.held)
                    row.title = line.held ? "Set by hand" : `95% interval: ${likely}`
                    part(".bar").style.width = at(line.weight)
                    part(".range").style.left = at(line.low)
                    part(".range").style.width = line.held ? 0 : `calc(${at(line.high)} - ${at(line.low)})`
                    part(".figure").textContent = slider.ariaValueText = line.weight.toFixed(1)
                }
                row.firstElementChild.textContent = line.column
                slider.setAttribute("aria-label", line.column)
                Object.assign(slider, {value: share(line.weight), onchange: send})
                slider.oninput = () => draw(Object.assign(line, {weight: dragged(slider), held: true}))
                part("button").onclick = () => send(Object.assign(line, {held: false}))
                draw()
            })
        """,
    }


def weight_bars(state: State, fit: Job, settings: MetricSettings, choose: Action) -> Parts:
    """The weights of the metric that the job `fit` gives, if it has any."""
    if fit.value is not None and fit.value.weights is not None:
        table = fit.value.weights.table.reset_index(drop=True)
        ordered = table.sort_values("weight", ascending=False, kind="stable") if len(table) > _IN_ORDER else table
        lines = ordered.assign(column=table["column"].map(state.dataset.words.column)).reset_index(names="place")

        def hold(sent: str) -> None:
            held = {table["column"][place]: weight for place, weight in json.loads(sent)[1]}
            choose(_with_option(settings, "weights", held))

        look = FIELD | {"stylesheets": [STYLE, css("weights")]}
        yield Part(BarSliders, {"lines": lines.to_dict("records"), **look}, {"held": hold})
        yield note("Drag a bar to set its weight. Lines are 95% intervals.")
    # Without bars there would be no way to let go of a weight whose column has left the table.
    if fit.status == "failed" and "weights" in settings.options:
        yield button("Learn all weights again", lambda: choose(_with_option(settings, "weights", None)), quiet=True)


def chosen_metric(state: State, *further: Part) -> Parts:
    """The choice of the metric that every screen uses, with `further` controls on its line, and what it does."""
    fit, settings, choose = state.jobs["metric"], state.metric_settings, partial(setattr, state, "metric_settings")
    yield controls(metric_controls(state, "Metric", METRICS, settings, choose), further), result(fit, _about)
    if settings.name == "weighted":
        yield fold("Set the weights", lambda _: column(weight_bars(state, fit, settings, choose), max_width=620))


def _about(_: State, metric: Metric) -> Parts:
    return note(metric.summary), cautions_html(metric.cautions, most=1)


def after_fit(state: State, job: Job, view: View, *arguments: Any) -> View:
    """The `result` of a job that waits for the metric, whose own progress or error shows in `chosen_metric`."""
    return result(job, view, *arguments, with_status=state.jobs["metric"].status == "ready")


def attribute_select(state: State, label: str = "Groups of") -> Part:
    """The choice of a protected attribute, which the screens share. Without any, it offers the outcome."""
    spec = state.dataset.spec
    return select(label, spec.protected or [spec.outcome], *state.choice("attribute"), width=170)


def group_legend(dataset: Dataset, groups: pd.Series, names: Iterable[str] | None = None) -> Markup:
    """The colour and size of each group that has anyone, or of those in `names`. `groups` has an entry a person."""
    colours, sizes = group_colours(groups.cat.categories), groups.value_counts(sort=False)
    shown = sizes[sizes > 0] if names is None else sizes[list(names)]
    called = partial(dataset.words.group, str(groups.name))
    return legend_html({f"{called(name)} ({size:,})": colours[name] for name, size in shown.items()})


def bars_html(amounts: pd.Series, axis: str, most: int, form: str) -> str:
    """A bar for each of the `most` largest amounts, under its name in the index. `form` formats the figures."""
    shown = amounts.iloc[(-amounts.abs()).argsort().to_numpy()[:most]].sort_values(ascending=False, kind="stable")
    lines = [Line(str(name), amount, text=format(amount, form)) for name, amount in shown.items()]
    return interval_chart(lines, f"{axis}, for the {most} largest of {len(amounts)}" if len(amounts) > most else axis)
