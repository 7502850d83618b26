"""Views of particular people under the metric: one distance by column, and one person's neighbours."""

from typing import Any

import numpy as np
import pandas as pd
import panel as pn

from fairlab.metrics.likeness import Breakdown, Neighbours, break_down, neighbours
from fairlab.plots.checks import column_bars
from fairlab.report.html import cell_text, people_html, table_html
from fairlab.ui.screens.metric.view import MetricView
from fairlab.ui.widgets import Text, beside, button, column, controls, plot_pane

_HEIGHT = 320


class _RowsView(MetricView):
    """A view of rows that the analyst names by id, or draws at random."""

    def _id_inputs(self, *labels: str) -> list[pn.widgets.TextInput]:
        self._inputs = [pn.widgets.TextInput(label=label, width=130) for label in labels]
        self._random = np.random.default_rng(self._state.dataset.spec.seed)
        self._watch(self._draw_ids, self._state.param.dataset)
        return self._inputs

    def _draw_ids(self) -> None:
        ids = self._state.dataset.frame.index
        places = self._random.choice(len(ids), len(self._inputs), replace=len(ids) < len(self._inputs))
        for widget, place in zip(self._inputs, places, strict=True):
            widget.value = str(ids[place])


class TwoPeopleView(_RowsView):
    _title = "Two people"

    def _build(self) -> Any:
        first, second = self._id_inputs("First row", "Second row")
        job = self._state.job(
            "Measuring", break_down, self._state.jobs["metric"], first.param.value, second.param.value
        )
        summary, people, bars = Text(kind="heading"), Text(), plot_pane(_HEIGHT)
        note = Text(
            "The parts add up to the squared distance. A negative part is a difference that goes with the others "
            "in a way that the metric discounts.",
            "note",
        )

        def show(found: Breakdown) -> None:
            summary.say(found.summary)
            people.say(people_html(found.people))
            differing = found.parts[found.people.nunique(dropna=False) > 1]
            bars.object = column_bars(differing, "Part of the squared distance", _HEIGHT, 14)

        parts = beside((440, [people]), (440, [bars, note]))
        again = button("Two others", self._draw_ids)
        return column(controls(first, second, again), self._after_fit(job, show, summary, parts))


class NeighboursView(_RowsView):
    _title = "Neighbours"

    def _build(self) -> Any:
        (person,) = self._id_inputs("Row")
        count = pn.widgets.Select(label="Neighbours", options=[5, 10, 20], width=100)
        inputs = self._state.jobs["metric"], person.param.value, self._attribute.param.value, count.param.value
        job = self._state.job("Finding neighbours", neighbours, *inputs)
        summary, tables = Text(), Text()

        def show(found: Neighbours) -> None:
            summary.say(f"{found.summary} A ditto mark is the same value as that person's.")
            tables.say(table_html(*_listing(found)))

        again = button("Someone else", self._draw_ids)
        return column(controls(person, count, again), self._after_fit(job, show, summary, tables))


def _listing(found: Neighbours) -> tuple[pd.DataFrame, list[bool]]:
    """The person once, then both lists, with only the values that differ spelled out."""
    people = pd.concat([found.plain, found.fair.iloc[1:]])
    values = people.iloc[:, 1:].astype(object).map(cell_text)
    values.iloc[1:] = values.iloc[1:].mask(values.iloc[1:] == values.iloc[0], "″")
    count = len(found.plain) - 1
    front = {
        "Nearest by": ["", *["plain"] * count, *["fair"] * count],
        "Row": people.index.map(str),
        "Distance": ["", *people.iloc[1:, 0].map("{:.2f}".format)],
    }
    table = pd.concat([pd.DataFrame(front), values.reset_index(drop=True)], axis="columns")
    return table, [True] + [False] * 2 * count
