"""The groups along the direction that tells them apart, beside what the metric sets aside."""

from functools import partial
from typing import Any

import holoviews as hv
import pandas as pd
import panel as pn

from fairlab._utils.frames import counted
from fairlab.metrics.likeness import some_people
from fairlab.metrics.metric import Metric
from fairlab.metrics.probes import MIN_OF_A_KIND, MOST_GROUPS
from fairlab.metrics.projection import Projection, project
from fairlab.metrics.separation import Separation
from fairlab.plots.checks import column_bars
from fairlab.plots.projection import projection_plot, separation_plot, shown_places
from fairlab.report.html import cautions_html, table_html
from fairlab.ui.grid import Grid
from fairlab.ui.jobs import Job
from fairlab.ui.screens.metric.view import MetricView, group_legend
from fairlab.ui.state import State
from fairlab.ui.widgets import Text, beside, column, plot_pane

# More dots than this hide one another and slow the page. A box still lists every row.
_MOST_DOTS = 3_000
_MOST_COLUMNS = 6


def _set_aside(metric: Metric) -> tuple[Projection, pd.DataFrame | None]:
    return project(metric), None if metric.is_linear else metric.movement


class GroupsView(MetricView):
    _title = "Groups"

    def __init__(self, state: State, attribute: pn.widgets.Select, separation: Job) -> None:
        super().__init__(state, attribute)
        self._separation = separation

    def _build(self) -> Any:
        self._count, self._grid = Text(kind="heading"), Grid(page_size=8)
        self._selection = column(self._count, self._grid, visible=False)
        return column(beside((520, [self._separated()]), (380, [self._projected()])), self._selection)

    def _separated(self) -> pn.Column:
        heading = Text("Along the direction that best tells them apart", "heading")
        legend, curves, note, cautions = Text(), plot_pane(350, grow=True), Text(kind="note"), Text()

        def show(found: Separation) -> None:
            sizes = found.groups.value_counts()
            drawn = sizes.index[sizes >= MIN_OF_A_KIND][:MOST_GROUPS]
            names = [name for name in found.groups.cat.categories if name in drawn]
            curves.visible = scored = bool(found.scores["auc"].notna().any())
            curves.object = separation_plot(found, names) if scored else None
            legend.say(group_legend(found.groups, names) if scored else "")
            note.say(
                f"{len(found.groups):,} held-out rows. The more the curves overlap, the better the group is hidden: an "
                "AUC of 0.5 is guessing. A stronger probe may find more."
            )
            cautions.say(cautions_html(found.cautions))

        return self._after_fit(self._separation, show, heading, legend, curves, note, cautions)

    def _projected(self) -> pn.Column:
        self._job = self._state.job("Projecting people", _set_aside, self._state.jobs["metric"])
        self._heading, self._hint, self._moves = Text(kind="heading"), Text(kind="note"), Text()
        self._picture, self._weights = plot_pane(220, grow=True), plot_pane(170)
        self._watch(self._draw, self._job.param.value, self._attribute.param.value)
        parts = self._heading, self._picture, self._weights, self._moves, self._hint
        return self._after_fit(self._job, lambda _: None, *parts)

    def _draw(self) -> None:
        self._selection.visible = False
        if self._job.value is None:
            return
        (found, moves), dataset = self._job.value, self._state.dataset
        places, drawn = shown_places(found), some_people(dataset, _MOST_DOTS).index.unique()
        plot = projection_plot(places.loc[drawn], found.axes, dataset.groups(self._attribute.value).loc[drawn])
        hv.streams.BoundsXY(source=plot).add_subscriber(self._guarded(partial(self._select, places)))
        self._picture.object = plot
        self._heading.say("Inside the sensitive subspace" if moves is None else "How people were moved")
        self._weights.visible = moves is None and not found.weights.empty
        if self._weights.visible:
            self._weights.object = column_bars(
                100 * found.weights.head(_MOST_COLUMNS), "Per cent of its variance", _MOST_COLUMNS
            )
        self._moves.say("" if moves is None else table_html(_moved_most(moves)))
        some = f" {len(drawn):,} of {len(dataset):,} rows are drawn." if len(drawn) < len(dataset) else ""
        self._hint.say(f"{found.summary if moves is None else ''}{some} Drag a box to list everyone in it.")

    def _select(self, places: pd.DataFrame, bounds: tuple[float, float, float, float] | None) -> None:
        if bounds is None:
            return
        dataset = self._state.dataset
        ids = places.index[places["x"].between(*sorted(bounds[::2])) & places["y"].between(*sorted(bounds[1::2]))]
        sizes = dataset.groups(self._attribute.value).loc[ids].value_counts()
        groups = ", ".join(f"{size:,} {name}" for name, size in sizes[sizes > 0].head(6).items())
        self._count.say(f"{counted(len(ids), 'row')} in the box{f': {groups}' if groups else ''}")
        self._hint.say(f"The box holds {counted(len(ids), 'row')}, listed below.")
        rows = dataset.frame.loc[ids, [*dataset.features, dataset.spec.outcome]]
        self._grid.show(rows, labels=self._state.source.row_labels(dataset, ids))
        self._selection.visible = True


def _moved_most(movement: pd.DataFrame) -> pd.DataFrame:
    most = movement.head(_MOST_COLUMNS - 2)
    share = most["share"].map("{:.0%}".format)
    return pd.DataFrame({"Moved most": most["column"], "Share": share, "Change": most["change"]})
