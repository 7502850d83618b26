"""The view of people inside the sensitive subspace and in what remains."""

from functools import partial
from typing import Any

import holoviews as hv
import panel as pn

from fairlab.io.frames import counted
from fairlab.metrics.projection import Picture, Projection, project
from fairlab.plots.checks import column_bars
from fairlab.plots.projection import MOST_DOTS, projection_plot
from fairlab.plots.style import group_colours
from fairlab.report.html import legend_html
from fairlab.ui.grid import Grid
from fairlab.ui.screens.metric.view import MetricView
from fairlab.ui.widgets import Text, column, plot_pane

_HEIGHT = 320


class ProjectionView(MetricView):
    _title = "Projection"

    def _build(self) -> Any:
        self._job = self._state.job("Projecting people", project, self._state.jobs["metric"])
        self._summary, self._legend, self._hint = Text(), Text(), Text(kind="note")
        self._pictures, self._weights = [plot_pane(_HEIGHT), plot_pane(_HEIGHT)], plot_pane(_HEIGHT)
        self._count, self._grid = Text(kind="heading"), Grid(index="Row", page_size=8)
        self._selection = column(self._count, self._grid, visible=False)
        # In a narrow notebook cell, the weights wrap below the pictures.
        panes = [column(pane, styles={"flex": "3 1 300px"}, sizing_mode=None) for pane in self._pictures]
        panes.append(column(self._weights, styles={"flex": "2 1 230px"}, sizing_mode=None))
        plots = pn.FlexBox(*panes, sizing_mode="stretch_width")
        self._watch(self._draw, self._job.param.value, self._attribute.param.value)
        parts = self._summary, self._legend, plots, self._hint, self._selection
        return self._after_fit(self._job, lambda _: None, *parts)

    def _draw(self) -> None:
        found: Projection | None = self._job.value
        if found is None:
            return
        groups = self._state.dataset.groups(self._attribute.value)
        titles = ["Inside the sensitive subspace", "What remains"]
        for pane, picture, title in zip(self._pictures, [found.inside, found.remains], titles, strict=True):
            plot = projection_plot(picture, groups, title, _HEIGHT)
            hv.streams.BoundsXY(source=plot).add_subscriber(self._guarded(partial(self._select, picture)))
            pane.object = plot
        self._weights.object = column_bars(100 * found.weights, "Per cent", _HEIGHT, 10).opts(title="Weight inside")
        colours, sizes = group_colours(groups.cat.categories), groups.value_counts(sort=False)
        self._legend.say(legend_html({f"{name} ({size:,})": colours[name] for name, size in sizes.items() if size}))
        self._summary.say(found.summary)
        drawn = f"{MOST_DOTS:,} of {len(groups):,} people are drawn. " if len(groups) > MOST_DOTS else ""
        shifted = "Dots on one spot are shifted a little. " if found.inside.jittered or found.remains.jittered else ""
        self._hint.say(
            f"Each axis names its main columns and its share of all variance. {drawn}{shifted}"
            "Drag a box to list everyone in it."
        )
        self._selection.visible = False

    def _select(self, picture: Picture, bounds: tuple[float, float, float, float] | None) -> None:
        if bounds is None:
            return
        dataset, ids = self._state.dataset, picture.within(*bounds)
        sizes = dataset.groups(self._attribute.value).loc[ids].value_counts()
        groups = ", ".join(f"{size:,} {name}" for name, size in sizes[sizes > 0].head(6).items())
        self._count.say(f"{counted(len(ids), 'row')} in the box{f': {groups}' if groups else ''}")
        self._grid.show(dataset.frame.loc[ids, [*dataset.features, dataset.spec.outcome]])
        self._selection.visible = True
