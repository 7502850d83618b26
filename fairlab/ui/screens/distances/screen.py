"""The Distances screen: what did the metric change?"""

from typing import Any

import numpy as np
import panel as pn

from fairlab.metrics.distance_maps import (
    PEOPLE,
    Distances,
    GroupDistances,
    SampleDistances,
    group_distances,
    sample_distances,
)
from fairlab.metrics.registry import metric_title
from fairlab.plots.distances import ACROSS, WITHIN, distance_ridges, group_matrix
from fairlab.report.html import headline_html, legend_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screen import Screen
from fairlab.ui.screens.distances.maps import Maps
from fairlab.ui.screens.metric.view import ChosenMetric, MetricView, UnderMetric
from fairlab.ui.widgets import Text, beside, column, controls, plot_pane


class DistancesScreen(Screen, UnderMetric):
    """Maps of plain and fair distance and of their difference, and the distances within and between groups.

    The parameters and results are those of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import DistancesScreen
    >>> DistancesScreen(*fairlab.load_example("german")).metric.name
    'protected_euclidean'
    """

    _title = "Distances"

    def _build(self) -> Any:
        state = self._state
        attribute = self._groups_of()
        size = pn.widgets.Select(label="People shown", options=[50, 100, 200, PEOPLE], value=100, width=100)
        order = pn.widgets.Select(label="Order by", options=["group", "cluster"], width=95)
        choices = attribute, self._kept("map_size", size), self._kept("map_order", order)
        job = state.job(
            "Measuring distances", sample_distances, state.jobs["metric"], *(c.param.value for c in choices)
        )
        self._lead, self._legend, self._curves = Text(kind="lead"), Text(sizing_mode=None), plot_pane(200)
        chosen, self._maps = ChosenMetric(state, *choices), Maps(state, order)
        self._open_children += [chosen, self._maps]
        heading = Text("Within and between groups", "heading", sizing_mode=None)
        self._spread = column(controls(heading, self._legend), self._curves)
        below = beside((420, [self._spread]), (420, [self._maps.pair]))
        return column(
            column(
                self._follow(job, lambda found: self._lead.say(_headline(found)), self._lead, status=False),
                min_height=38,
            ),
            chosen._layout,
            self._after_fit(job, self._show, self._maps._layout, below),
            self._folded(_WholeGroups(state, attribute)),
        )

    def _show(self, found: SampleDistances) -> None:
        title, attribute = metric_title(found.metric.name), found.groups.name
        self._maps.drawn = found
        self._spread.visible = not np.isnan(found.plain.excess)
        if self._spread.visible:
            self._legend.say(legend_html({f"same {attribute}": WITHIN, f"different {attribute}": ACROSS}))
            sides = {"Plain distance": found.plain, title: found.fair}
            self._curves.object = distance_ridges({name + _interval(side): side for name, side in sides.items()})


def _headline(found: SampleDistances) -> str:
    title, attribute, people = metric_title(found.metric.name), found.groups.name, len(found.groups)
    if np.isnan([found.plain.margin, found.fair.margin]).any():
        return headline_html(f"In this sample of {people:,} there is {NOT_ENOUGH} to compare distances by {attribute}.")
    return headline_html(
        f"Under {title}, pairs that differ in {attribute} are {_farther(found.fair)} than other pairs.",
        f"By plain distance: {_farther(found.plain)}.",
    )


def _farther(side: Distances) -> str:
    if abs(side.excess) > side.margin:
        return f"{abs(side.excess):.1%} {'closer' if side.excess < 0 else 'farther apart'}"
    return f"not clearly farther apart ({_figure(side)})"


def _figure(side: Distances) -> str:
    return f"{side.excess:+z.1%} ± {100 * side.margin:.1f}".replace("-", "−")


def _interval(side: Distances) -> str:
    return "" if np.isnan(side.margin) else f": {_figure(side)} between groups"


class _WholeGroups(MetricView):
    _title = "Distances between whole groups"

    def _build(self) -> Any:
        state, note, matrix = self._state, Text(kind="note"), plot_pane(360)
        job = state.job("Comparing groups", group_distances, state.jobs["metric"], self._attribute.param.value)

        def show(found: GroupDistances) -> None:
            note.say(found.note)
            matrix.object = group_matrix(found, 360)

        return self._after_fit(job, show, note, column(matrix, max_width=900))
