"""The Distances screen: who is near whom, by plain and by fair distance."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn

from fairlab.metrics.distance_maps import GroupDistances, SampleDistances, group_distances, sample_distances
from fairlab.metrics.registry import METRICS
from fairlab.plots.distances import group_matrix, heatmap
from fairlab.report.html import people_html
from fairlab.ui.screen import Screen
from fairlab.ui.screens.metric.view import MetricView, group_legend
from fairlab.ui.screens.pairs.label import mark_buttons, marked
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column, controls, plot_pane, row

_HEIGHT = 300


class DistancesScreen(Screen):
    """Heatmaps of plain and fair distance, and the distances between groups."""

    _title = "Distances"

    def _build(self) -> Any:
        state = self._state
        attribute = self._attribute_select("Groups of")
        size = pn.widgets.Select(label="People in the sample", options=[50, 100, 200, 500], value=100, width=150)
        order = pn.widgets.Select(label="Order by", options=["group", "cluster"], width=110)
        inputs = (state.jobs["metric"], attribute.param.value)
        sample = state.job("Measuring distances", sample_distances, *inputs, size.param.value, order.param.value)
        lead = Text(kind="lead")
        return column(
            self._follow(sample, lambda found: lead.say(found.summary), lead),
            controls(attribute, size, order),
            self._tabs(_People(state, sample), _Groups(state, attribute)),
        )


class _People(View):
    _title = "People"

    def __init__(self, state: State, job: Any) -> None:
        super().__init__(state)
        self._job = job

    def _build(self) -> Any:
        self._maps = [plot_pane(_HEIGHT), plot_pane(_HEIGHT)]
        self._legend, self._apart, self._people = Text(), Text(kind="heading"), Text()
        self._tapped: tuple[Hashable, Hashable] = (None, None)
        self._marks = controls(*mark_buttons(self._guarded(self._mark)))
        hint = Text(
            "Each row and column is a person; lighter is closer. Distances beyond the scale take its end colours.",
            "note",
        )
        parts = beside((660, [self._legend, row(*self._maps), hint]), (340, [self._apart, self._marks, self._people]))
        return self._follow(self._job, self._show, parts, status=False)

    def _show(self, found: SampleDistances) -> None:
        # One scale for both, which a few far-out people must not stretch.
        low, high = np.quantile([found.plain, found.fair], [0.02, 0.93])
        titles = ["Plain distance", f"Fair: {METRICS[self._state.jobs['metric'].value.name].title}"]
        for pane, distances, title in zip(self._maps, [found.plain, found.fair], titles, strict=True):
            plot = heatmap(distances, found.groups, (low, high or 1), title, _HEIGHT)
            hv.streams.Tap(source=plot.get(0)).add_subscriber(self._guarded(partial(self._tap, found)))
            pane.object = plot
        self._legend.say(group_legend(found.groups))
        self._apart.say("Tap a cell to see the two people.")
        self._people.say("")
        self._marks.visible = False

    def _tap(self, found: SampleDistances, x: float, y: float) -> None:
        i, j = round(-y), round(x)
        if not (0 <= i < len(found.fair) and 0 <= j < len(found.fair)):
            return
        a, b = self._tapped = tuple(found.fair.index[[i, j]].tolist())
        dataset = self._state.dataset
        self._apart.say(
            f"Rows {a} and {b}: plain distance {found.plain.iat[i, j]:.2f}, fair distance {found.fair.iat[i, j]:.2f}"
        )
        self._people.say(people_html(dataset.frame.loc[[a, b], [*dataset.features, dataset.spec.outcome]]))
        self._marks.visible = i != j

    def _mark(self, comparable: bool) -> None:
        a, b = self._tapped
        self._state.pairs = self._state.pairs.add(a, b, comparable, origin="heatmap")
        self._notice.say(marked(a, b, comparable), "done")


class _Groups(MetricView):
    _title = "Groups"

    def _build(self) -> Any:
        state, note, matrix = self._state, Text(kind="note"), plot_pane(400)
        job = state.job("Comparing groups", group_distances, state.jobs["metric"], self._attribute.param.value)

        def show(found: GroupDistances) -> None:
            note.say(found.note)
            matrix.object = group_matrix(found, 400)

        return self._follow(job, show, note, matrix)
