"""The weight of each column, as bars that are also its sliders."""

import json
from importlib.resources import files
from typing import Any

import param
from markupsafe import Markup
from panel.reactive import ReactiveHTML

from fairlab.metrics.weighted.result import ColumnWeights
from fairlab.report.html import STYLE, explained
from fairlab.ui.jobs import Job
from fairlab.ui.screens.metric.choice import SettingsView
from fairlab.ui.widgets import Text, button, column

# Up to this many columns keep the table's order, so that only the bars move. Of more, the heaviest come first.
_IN_ORDER = 16

_CSS = files(__package__).joinpath("weights.css").read_text(encoding="utf-8")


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
            self._bars.lines = table.reset_index(names="place").to_dict("records")

    def _hold(self) -> None:
        self._set("weights", {self._columns[place]: weight for place, weight in json.loads(self._bars.held)[1]})


def track_html(weights: ColumnWeights) -> Markup:
    """How well the metric foresaw each label, in words and as a row of ticks and crosses."""
    mark = Markup('<b style="color: var(--fl-{})">{}</b>')
    marks = [mark.format(*(("good", "✓") if right else ("bad", "✗"))) for right in weights.track["right"]]
    return explained(weights.track_sentence) + Markup("<div>{}</div>").format(Markup(" ").join(marks))
