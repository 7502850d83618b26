"""The controls that choose a metric, its options and its weights, and the views that wait for its fit."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from importlib.resources import files
from typing import Any

import pandas as pd
import panel as pn
import param
from markupsafe import Markup
from panel.reactive import ReactiveHTML

from fairlab.data.dataset import Dataset
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import METRICS, MetricSettings
from fairlab.metrics.weighted import ColumnWeights
from fairlab.plots.style import group_colours
from fairlab.report.html import STYLE, cautions_html, explained, legend_html
from fairlab.ui.jobs import Job
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import NamePicker, Text, button, column, controls, folded

_STEPS = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
_OFFERED: dict[str, list[Any]] = {"ridge": _STEPS, "shrinkage": _STEPS, "n_components": [None, *range(1, 21)]}
_SCALINGS = {"by size": "standard", "by rank": "rank"}
_ON_SCALING = (
    "By rank, two numbers are as far apart as the share of people between them, so a few huge values cannot own the "
    "distance. By size, their difference is counted in standard deviations."
)


def settings_for(state: State, name: str, like: MetricSettings) -> MetricSettings:
    """The metric `name` with the options that it last had, on the scaling of `like`."""
    options = state.view_state.get("metric_options", {}).get(name, {})
    kept = {option: value for option, value in options.items() if option != "scaling"}
    return MetricSettings(name, kept | like.sibling(name).options)


class SettingsView(View):
    """Controls that show the `MetricSettings` in the parameter `settings`, and hand new ones to `choose`.

    Unless told otherwise, these are the settings that every screen uses.
    """

    def __init__(
        self,
        state: State,
        settings: param.Parameter | None = None,
        choose: Callable[[MetricSettings], None] | None = None,
    ) -> None:
        super().__init__(state)
        self._held = state.param.metric_settings if settings is None else settings
        self._choose = choose or partial(setattr, state, "metric_settings")

    @property
    def _settings(self) -> MetricSettings:
        return getattr(self._held.owner, self._held.name)

    def _set(self, option: str, value: Any) -> None:
        """Change one option. One that is empty or at its default is left out."""
        name, options = self._settings.name, self._settings.options | {option: value}
        if not value or value == METRICS[name].options.get(option, MetricSettings().scaling):
            del options[option]
        self._choose(MetricSettings(name, options))


class MetricChoice(SettingsView):
    """A change is fitted at once. `beside` are further controls for the same line."""

    def __init__(
        self, *arguments: Any, beside: Iterable[Any] = (), names: Iterable[str] = METRICS, label: str = "Metric"
    ) -> None:
        super().__init__(*arguments)
        self._beside, self._names, self._label = beside, names, label

    def _build(self) -> Any:
        titles = {METRICS[name].title: name for name in self._names}
        self._name = pn.widgets.Select(label=self._label, options=titles, width=170)
        self._options = {
            "stand_ins": NamePicker("Proxies to ignore too", width=250, placeholder="None"),
            "ridge": pn.widgets.Select(label="Ridge", width=90),
            "n_components": pn.widgets.Select(label="Directions to ignore", width=130),
            "shrinkage": pn.widgets.Select(label="Shrinkage", width=90),
            "scaling": pn.widgets.Select(
                label="Compare numbers", options=_SCALINGS, description=_ON_SCALING, width=135
            ),
        }
        self._on_change(self._switch, self._name)
        for option, widget in self._options.items():
            self._on_change(lambda option=option, widget=widget: self._set(option, widget.value), widget)  # type: ignore[misc]
        self._watch(self._follow_settings, self._held, self._state.param.dataset)
        return controls(self._name, *self._options.values(), *self._beside)

    def _switch(self) -> None:
        state, left, name = self._state, self._settings, self._name.value
        state.remember(metric_options=state.view_state.get("metric_options", {}) | {left.name: left.options})
        self._choose(settings_for(state, name, left))

    def _follow_settings(self) -> None:
        settings, dataset = self._settings, self._state.dataset
        values = METRICS[settings.name].options | settings.options | {"scaling": settings.scaling}
        self._name.value, self._options["scaling"].value = settings.name, values["scaling"]
        for option, widget in self._options.items():
            widget.visible = option in values and values.get("matrix") is None
            if option in _OFFERED and option in values:
                offered = [*_OFFERED[option], values[option]]
                labels = {"automatic" if value is None else f"{value:g}": value for value in offered}
                widget.param.update(options=labels, value=values[option])
        chosen = values.get("stand_ins", ())
        chosen = [chosen] if isinstance(chosen, str) else list(chosen)
        # A proxy that has left the features stays on offer, so that it can be taken out.
        free = [name for name in dataset.features if name not in dataset.spec.protected]
        self._options["stand_ins"].offer(dict.fromkeys(free + chosen), chosen)


# Up to this many columns keep the table's order, so that only the bars move. Of more, the heaviest come first.
_IN_ORDER = 16

_CSS = files("fairlab.ui").joinpath("css", "weights.css").read_text(encoding="utf-8")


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


class WeightBars(SettingsView):
    """The weights of the metric that the job `fit` gives, if it has any."""

    def __init__(self, *arguments: Any, fit: Job) -> None:
        super().__init__(*arguments)
        self._fit = fit

    def _build(self) -> Any:
        self._bars = BarSliders(stylesheets=[STYLE, _CSS], sizing_mode="stretch_width", margin=(2, 10))
        note = Text("Drag a bar to set its weight. Lines are 95% intervals.", "note")
        self._shown = column(self._bars, note)
        # Without bars there would be no way to let go of a weight whose column has left the table.
        self._release = button("Learn all weights again", self._guarded(lambda: self._set("weights", None)), quiet=True)
        self._on_change(self._hold, self._bars, name="held")
        self._watch(self._draw, self._fit.param.value, self._fit.param.status)
        return column(self._shown, self._release)

    def _draw(self) -> None:
        metric = self._fit.value
        weights: ColumnWeights | None = metric and metric.weights
        self._shown.visible = weights is not None
        self._release.visible = self._fit.status == "failed" and "weights" in self._settings.options
        if weights is not None and self._fit.status == "ready":
            table = weights.table.reset_index(drop=True)
            if len(table) > _IN_ORDER:
                table = table.sort_values("weight", ascending=False, kind="stable")
            self._columns = list(weights.table["column"])
            table = table.assign(column=table["column"].map(self._state.dataset.words.column))
            self._bars.lines = table.reset_index(names="place").to_dict("records")

    def _hold(self) -> None:
        self._set("weights", {self._columns[place]: weight for place, weight in json.loads(self._bars.held)[1]})


def track_html(weights: ColumnWeights) -> Markup:
    """How well the metric foresaw each label, in words and as a row of ticks and crosses."""
    mark = Markup('<b style="color: var(--fl-{})">{}</b>')
    marks = [mark.format(*(("good", "✓") if right else ("bad", "✗"))) for right in weights.track["right"]]
    return explained(weights.track_sentence) + Markup("<div>{}</div>").format(Markup(" ").join(marks))


def group_legend(dataset: Dataset, groups: pd.Series, names: Iterable[str] | None = None) -> str:
    """The colour and size of each group that has anyone, or of those in `names`. `groups` has an entry a person."""
    colours, sizes = group_colours(groups.cat.categories), groups.value_counts(sort=False)
    shown = sizes[sizes > 0] if names is None else sizes[list(names)]
    called = partial(dataset.words.group, str(groups.name))
    return legend_html({f"{called(name)} ({size:,})": colours[name] for name, size in shown.items()})


class ChosenMetric(View):
    """The choice of the metric that every screen uses, with what it does. `beside` are further controls."""

    def __init__(self, state: State, *beside: Any) -> None:
        super().__init__(state)
        self._beside = beside

    def _build(self) -> Any:
        state, about, cautions = self._state, Text(kind="note"), Text()
        choice, bars = MetricChoice(state, beside=self._beside), WeightBars(state, fit=state.jobs["metric"])
        self._open_children += [choice, bars]
        weights = folded("Set the weights", column(bars._layout, max_width=620))

        def show(metric: Metric) -> None:
            about.say(metric.summary)
            cautions.say(cautions_html(metric.cautions, most=1))

        def offer_weights() -> None:
            weights.visible = state.metric_settings.name == "weighted"

        self._watch(offer_weights, state.param.metric_settings)
        return column(choice._layout, self._follow(state.jobs["metric"], show, about, cautions), weights)


class UnderMetric(View):
    """A view of results that wait for the metric, whose own progress or error shows in `ChosenMetric`."""

    def _groups_of(self) -> pn.widgets.Select:
        """A choice of attribute, which is the same on both screens."""
        state, select = self._state, self._kept("groups_of", self._attribute_select("Groups of"))

        def follow(*_: Any) -> None:
            if (chosen := state.view_state.get("groups_of")) in select.values:
                select.value = chosen

        state.param.watch(follow, "view_state")
        return select

    def _after_fit(self, job: Job, show: Callable[[Any], None], *content: Any) -> pn.Column:
        """As `_follow`."""
        followed, metric = self._follow(job, show, *content), self._state.jobs["metric"]
        self._watch(lambda: followed[0].param.update(visible=metric.status == "ready"), metric.param.status)
        return followed


class MetricView(UnderMetric):
    """A view under the screen's choice of the `attribute` whose groups are shown."""

    def __init__(self, state: State, attribute: pn.widgets.Select) -> None:
        super().__init__(state)
        self._attribute = attribute
