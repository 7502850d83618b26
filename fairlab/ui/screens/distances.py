"""The Distances screen: what did the metric change?"""

from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param

from fairlab.metrics.maps import PEOPLE, Distances, GroupDistances, SampleDistances, group_distances, sample_distances
from fairlab.metrics.registry import metric_title
from fairlab.plots.metrics import (
    ACROSS,
    WITHIN,
    cell_at,
    change_map,
    closeness_map,
    distance_ridges,
    group_matrix,
    with_mark,
)
from fairlab.report.html import headline_html, legend_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.labelling import both, mark_buttons, name, rows_html
from fairlab.ui.screens.metric_choice import ChosenMetric, MetricView, UnderMetric, group_legend
from fairlab.ui.state import State
from fairlab.ui.view import Screen, View
from fairlab.ui.widgets import Text, beside, column, controls, plot_pane

# Three maps share the width, and leave room for what is beneath them.
_NEARLY_SQUARE = "clamp(200px, min(28vw - 100px, 100vh - 510px), 560px)"


class Maps(View):
    """`order` is the choice of order, and `pair` is a layout for the screen to place."""

    drawn = param.Parameter(doc="The `SampleDistances`.")

    def __init__(self, state: State, order: pn.widgets.Select) -> None:
        super().__init__(state)
        self._order = order
        self._arranged: object = None
        self._cell: tuple[int, int] | None = None
        self._shown = np.arange(0)
        self.pair = column()

    def _build(self) -> Any:
        self._titles = [Text(kind="heading", margin=(0, 10)) for _ in range(3)]
        self._panes = [plot_pane(270) for _ in range(3)]
        for pane in self._panes:
            pane.styles = pane.styles | {"height": _NEARLY_SQUARE, "flex": "0 0 auto"}
        self._unchanged = Text(kind="note")
        self._legend, self._about = (
            Text(sizing_mode=None, margin=(0, 10)),
            Text(kind="note", sizing_mode=None, margin=(0, 10)),
        )
        self._heading, self._apart, self._people = Text(kind="heading"), Text(), Text()
        self._label = Text(kind="done", sizing_mode=None, margin=(2, 10))
        self._marks = controls(*mark_buttons(self._guarded(self._mark)), self._label)
        self.pair.objects = [self._heading, self._apart, self._marks, self._people]
        self._watch(self._draw, self.param.drawn)
        self._watch(self._show_label, self._state.param.pairs)
        plain, fair, change = zip(self._titles, self._panes, strict=True)
        maps = beside((160, [*plain]), (160, [*fair]), (160, [*change, self._unchanged]))
        return column(maps, controls(self._legend, self._about))

    def _draw(self) -> None:
        if self.drawn is None:
            return
        found: SampleDistances = self.drawn
        self._arrange(found)
        groups, cells = found.groups.iloc[self._shown], np.ix_(self._shown, self._shown)
        plain, fair = found.plain.closeness[cells], found.fair.closeness[cells]
        title, words = metric_title(found.metric.name), found.metric.dataset.words
        maps = [closeness_map(plain, groups, words), closeness_map(fair, groups, words)]
        maps.append(change_map(fair - plain, groups, words) if np.abs(fair - plain).max() >= 1 else None)
        self._ring = hv.streams.Pipe(data=self._cell and (*self._cell, len(groups)))
        for heading, text in zip(self._titles, ["Plain distance", title, "Change in percentile"], strict=True):
            heading.say(text)
        for pane, cells_map in zip(self._panes, maps, strict=True):
            plot = None if cells_map is None else with_mark(cells_map, self._ring, self._guarded(self._tap))
            pane.param.update(object=plot, visible=plot is not None)
        unchanged = f"None: {title} puts these pairs in the same order as plain distance does. Choose another metric."
        self._unchanged.say(unchanged if maps[2] is None else "")
        self._legend.say(group_legend(found.metric.dataset, groups))
        self._about.say(
            f"A cell is two people, coloured by their percentile among all pairs of {len(found.groups):,} people. "
            "Plain counts every column."
        )
        self._show_pair()

    def _arrange(self, found: SampleDistances) -> None:
        """People keep their places through a refit, and through a change of metric unless ordered by its clusters."""
        by_clusters = self._order.value == "cluster" and found.metric.settings
        arranged = found.metric.dataset, found.groups.name, len(found.shown), by_clusters
        if arranged != self._arranged:
            self._arranged, self._shown, self._cell = arranged, found.shown, None

    def _tap(self, x: float, y: float) -> None:
        if cell := cell_at(x, y, len(self._shown)):
            self._cell = cell
            self._ring.send((*cell, len(self._shown)))
            self._show_pair()

    @property
    def _tapped(self) -> list[Any]:
        """The ids of the two people, or none."""
        return [] if self._cell is None else self.drawn.groups.index[self._shown[list(self._cell)]].tolist()

    def _show_pair(self) -> None:
        ids = self._tapped
        two = self._marks.visible = len(set(ids)) == 2
        self._people.say(rows_html(self._state, ids) if two else "")
        self._heading.say(f"Tapped: {both(self._state, *ids)}" if two else "Two people")
        if two and self._cell:
            found, title, cell = self.drawn, metric_title(self.drawn.metric.name), tuple(self._shown[list(self._cell)])
            fair, plain = (f"{int(side.closeness[cell])}% of pairs" for side in (found.fair, found.plain))
            lengths = [f"{side.lengths[cell]:.2f} apart" for side in (found.fair, found.plain)]
            self._apart.say(f"{title}: {lengths[0]}, closer than {fair}. Plain: {lengths[1]}, closer than {plain}.", "")
        else:
            self._apart.say(
                f"Both are {name(self._state, ids[0])}." if ids else "Tap a cell to see and mark them.", "note"
            )
        self._show_label()

    def _show_label(self) -> None:
        people = frozenset(map(str, self._tapped))
        labels = [pair.comparable for pair in self._state.pairs if pair.people == people]
        self._label.say(f"Marked {'' if labels[0] else 'not '}comparable" if labels else "")

    def _mark(self, comparable: bool) -> None:
        a, b = self._tapped
        self._state.pairs = self._state.pairs.add(a, b, comparable, origin="heatmap")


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
        title, attribute = metric_title(found.metric.name), _attribute(found)
        self._maps.drawn = found
        self._spread.visible = not np.isnan(found.plain.excess)
        if self._spread.visible:
            self._legend.say(legend_html({f"same {attribute} group": WITHIN, "different groups": ACROSS}))
            sides = {"Plain distance": found.plain, title: found.fair}
            self._curves.object = distance_ridges({text + _interval(side): side for text, side in sides.items()})


def _attribute(found: SampleDistances) -> str:
    return found.metric.dataset.words.column(str(found.groups.name))


def _headline(found: SampleDistances) -> str:
    title, attribute, people = metric_title(found.metric.name), _attribute(found), len(found.groups)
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
            matrix.object = group_matrix(found, self._attribute.value, state.dataset.words)

        return self._after_fit(job, show, note, column(matrix, max_width=900))
