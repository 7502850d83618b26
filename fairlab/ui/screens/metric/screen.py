"""The Metric screen: choose a metric, and see what it does."""

from typing import Any

import panel as pn

from fairlab.metrics.checks import MetricCheck, check_on
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.registry import METRICS
from fairlab.plots.checks import check_plot
from fairlab.report.html import cautions_html, table_html
from fairlab.ui.jobs import Job
from fairlab.ui.screen import Screen
from fairlab.ui.screens.metric.choice import MetricChoice
from fairlab.ui.screens.metric.people import NeighboursView, TwoPeopleView
from fairlab.ui.screens.metric.projection import ProjectionView
from fairlab.ui.screens.metric.view import MetricView
from fairlab.ui.widgets import Text, column, controls, plot_pane

_HEIGHT = 330


class MetricScreen(Screen):
    """A metric's options, its projection, the evidence on it, and its distances taken apart."""

    _title = "Metric"

    def _build(self) -> Any:
        state = self._state
        lead, cautions = Text(kind="lead"), Text()

        def show(metric: Metric) -> None:
            lead.say(f"{METRICS[metric.name].title}: {metric.summary}")
            cautions.say(cautions_html(metric.cautions, most=1))

        attribute = self._attribute_select("Groups of")
        choice = MetricChoice(state, attribute)
        self._open_children.append(choice)
        tabs = self._tabs(
            *(view(state, attribute) for view in (ProjectionView, _Evidence, TwoPeopleView, NeighboursView))
        )
        return column(self._follow(state.jobs["metric"], show, lead, cautions), choice._layout, tabs)


def _check_all(dataset: Any, chosen: MetricSettings, pairs: Any, rows: int, device: str) -> MetricCheck:
    metrics = {name: MetricSettings(name) for name in METRICS} | {chosen.name: chosen}
    return check_on(dataset, metrics, pairs, rows, device)


class _Evidence(MetricView):
    _title = "Evidence"

    def _build(self) -> Any:
        state = self._state
        sizes = {f"{size:,}": size for size in (5_000, 20_000, 50_000)}
        rows = pn.widgets.Select(label="Rows, at most", options=sizes, width=120)
        inputs = (
            state.param.dataset,
            state.param.metric_settings,
            state.param.pairs,
            rows.param.value,
            state.param.device,
        )
        self._job: Job = state.job("Checking the metrics", _check_all, *inputs)
        self._summary, self._plot, self._table, self._cautions = Text(), plot_pane(_HEIGHT), Text(), Text()
        guide = Text(
            "For a protected attribute, an AUC near 0.5 means that the probe cannot find it. For the outcome and the "
            "pairs, higher is better. A probe shows the least that leaks: a stronger one may find more.",
            "note",
        )
        self._watch(self._draw, self._job.param.value, self._attribute.param.value)
        parts = self._summary, self._plot, guide, self._table, self._cautions
        return column(self._follow(self._job, lambda _: None, *parts), controls(rows))

    def _draw(self) -> None:
        check: MetricCheck | None = self._job.value
        if check is None:
            return
        self._summary.say(check.summary)
        self._plot.object = check_plot(check, self._attribute.value, self._state.dataset.spec.outcome, _HEIGHT)
        table = check.readable().reset_index(names="Metric")
        self._table.say(table_html(table, check.table.index == self._state.metric_settings.name))
        self._cautions.say(cautions_html(check.cautions))
