"""The view of people inside the sensitive subspace."""

from functools import partial
from typing import Any

import holoviews as hv
import pandas as pd

from fairlab.io.frames import counted
from fairlab.metrics.projection import Projection, project
from fairlab.plots.checks import column_bars
from fairlab.plots.projection import MOST_DOTS, projection_plot, shown_places
from fairlab.ui.grid import Grid
from fairlab.ui.screens.metric.view import MetricView, group_legend
from fairlab.ui.widgets import Text, beside, column, plot_pane

_HEIGHT = 320


class ProjectionView(MetricView):
    _title = "Projection"

    def _build(self) -> Any:
        self._job = self._state.job("Projecting people", project, self._state.jobs["metric"])
        self._summary, self._legend, self._hint = Text(), Text(), Text(kind="note")
        self._picture, self._weights = plot_pane(_HEIGHT), plot_pane(_HEIGHT)
        self._count, self._grid = Text(kind="heading"), Grid(index="Row", page_size=8)
        self._selection = column(self._count, self._grid, visible=False)
        plots = beside((420, [self._picture]), (280, [self._weights]))
        self._watch(self._draw, self._job.param.value, self._attribute.param.value)
        parts = self._summary, self._legend, plots, self._hint, self._selection
        return self._after_fit(self._job, lambda _: None, *parts)

    def _draw(self) -> None:
        found: Projection | None = self._job.value
        if found is None:
            return
        groups = self._state.dataset.groups(self._attribute.value)
        places = shown_places(found)
        plot = projection_plot(places, found.axes, groups, _HEIGHT)
        hv.streams.BoundsXY(source=plot).add_subscriber(self._guarded(partial(self._select, places)))
        self._picture.object = plot
        self._weights.object = column_bars(100 * found.weights, "Per cent", _HEIGHT, 10).opts(title="Weight inside")
        self._legend.say(group_legend(groups))
        self._summary.say(found.summary)
        drawn = f"{MOST_DOTS:,} of {len(groups):,} people are drawn. " if len(groups) > MOST_DOTS else ""
        self._hint.say(f"{drawn}Dots on one spot are shifted a little. Drag a box to list everyone in it.")
        self._selection.visible = False

    def _select(self, places: pd.DataFrame, bounds: tuple[float, float, float, float] | None) -> None:
        if bounds is None:
            return
        dataset = self._state.dataset
        ids = places.index[places["x"].between(*sorted(bounds[::2])) & places["y"].between(*sorted(bounds[1::2]))]
        sizes = dataset.groups(self._attribute.value).loc[ids].value_counts()
        groups = ", ".join(f"{size:,} {name}" for name, size in sizes[sizes > 0].head(6).items())
        self._count.say(f"{counted(len(ids), 'row')} in the box{f': {groups}' if groups else ''}")
        self._grid.show(dataset.frame.loc[ids, [*dataset.features, dataset.spec.outcome]])
        self._selection.visible = True
