"""What the views of the Metric and Distances screens share."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
import panel as pn

from fairlab.metrics.metric import Metric
from fairlab.plots.style import group_colours
from fairlab.report.html import cautions_html, legend_html
from fairlab.ui.jobs import Job
from fairlab.ui.screens.metric.choice import MetricChoice
from fairlab.ui.screens.metric.weights import WeightBars
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, column, folded


def group_legend(groups: pd.Series, names: Iterable[str] | None = None) -> str:
    """The colour and size of each group that has anyone, or of those in `names`."""
    colours, sizes = group_colours(groups.cat.categories), groups.value_counts(sort=False)
    shown = sizes[sizes > 0] if names is None else sizes[list(names)]
    return legend_html({f"{name} ({size:,})": colours[name] for name, size in shown.items()})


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
