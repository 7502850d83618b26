"""Particular people under the metric: one person's neighbours and counterparts, and one distance by column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import panel as pn

from fairlab.analysis.source import Source
from fairlab.errors import InputError
from fairlab.metrics.likeness import Breakdown, Neighbours, break_down, neighbours
from fairlab.metrics.metric import Metric
from fairlab.plots.checks import column_bars
from fairlab.report.html import table_html
from fairlab.ui.screens.metric.view import MetricView
from fairlab.ui.screens.pairs.people import both, cells, differences_html, name, rows_html
from fairlab.ui.widgets import Text, beside, button, column, controls, plot_pane

_ON_COUNTERPARTS = (
    "A counterpart is made up: someone at the same standing in another group. Placing a person takes their group, and "
    "legitimate differences between the groups are discounted too."
)


def _neighbours(metric: Metric, source: Source, typed: str, attribute: str, count: int) -> Neighbours:
    return neighbours(metric, source.find_row(metric.dataset, typed), attribute, count)


def _break_down(metric: Metric, source: Source, *typed: str) -> Breakdown:
    return break_down(metric, *(source.find_row(metric.dataset, text) for text in typed))


class _RowsView(MetricView):
    """A view of people whom the analyst looks up, or draws at random."""

    def _people_inputs(self, *labels: str) -> list[pn.widgets.TextInput]:
        self._inputs = [self._kept(label, pn.widgets.TextInput(label=label, width=140)) for label in labels]
        self._labels, self._random = labels, np.random.default_rng(self._state.dataset.spec.seed)
        self._watch(self._keep_or_draw, self._state.param.dataset)
        return self._inputs

    def _keep_or_draw(self) -> None:
        """What was typed stays for as long as it names someone."""
        state = self._state
        heading = str(state.source.row_labels(state.dataset, state.dataset.frame.index[:1]).name)
        for widget, label in zip(self._inputs, self._labels, strict=True):
            widget.label = f"{label}, by {heading.lower() if heading in ('Row', 'Line') else heading}"
            try:
                state.source.find_row(state.dataset, widget.value)
            except InputError:
                self._draw(widget)

    def _draw(self, *widgets: pn.widgets.TextInput) -> None:
        state, ids = self._state, self._state.dataset.frame.index
        for widget in widgets:
            widget.value = str(state.source.row_labels(state.dataset, ids[self._random.choice(len(ids), 1)])[0])

    def _follow_people(self, label: str, compute: Callable[..., Any], *more: Any) -> Any:
        state = self._state
        typed = (widget.param.value for widget in (*self._inputs, *more))
        return state.job(label, compute, state.jobs["metric"], state.param.source, *typed)


class PeopleView(_RowsView):
    _title = "People"

    def _build(self) -> Any:
        (person,) = self._people_inputs("Person")
        count = self._kept("neighbours", pn.widgets.Select(label="Neighbours", options=[5, 10, 20], width=100))
        job = self._follow_people("Finding neighbours", _neighbours, self._attribute, count)
        self._summary, self._table = Text(kind="heading"), Text()
        self._counterparts = Text()
        self._moved = column(Text("Their counterparts", "heading"), self._counterparts, Text(_ON_COUNTERPARTS, "note"))
        note = Text("A ditto mark is the person's own value. Columns in which all agree are left out.", "note")
        found = self._after_fit(job, self._show, self._moved, self._summary, self._table, note)
        again = button("Someone else", lambda: self._draw(person))
        return column(controls(person, count, again), found, self._folded(_TwoPeople(self._state, self._attribute)))

    def _show(self, found: Neighbours) -> None:
        state, attribute = self._state, self._attribute.value
        person, features = name(state, found.person.index[0]), state.dataset.features
        self._summary.say(
            f"Of the {len(found.fair)} rows nearest to {person}, {found.outsiders[1]} differ in {attribute}. "
            f"By plain distance, {found.outsiders[0]} do."
        )
        self._table.say(table_html(self._listing(found), [True] + [False] * 2 * len(found.fair)))
        self._moved.visible = bool(found.counterparts)
        if found.counterparts:
            people = pd.concat([found.person.astype(object), *found.counterparts.values()])
            columns = [column for column in features if column != attribute]
            own = f"{person} ({state.dataset.groups(attribute).loc[found.person.index[0]]})"
            self._counterparts.say(
                differences_html(columns, cells(people[columns]), [own, *(f"as {g}" for g in found.counterparts)])
            )

    def _listing(self, found: Neighbours) -> pd.DataFrame:
        """The person once, then both lists, with only the values that differ spelled out."""
        dataset, attribute = self._state.dataset, self._attribute.value
        lengths = pd.concat([found.fair, found.plain])
        ids = found.person.index.append(lengths.index)
        people = dataset.frame.loc[ids, list(dict.fromkeys([attribute, *dataset.features]))]
        values = pd.DataFrame(cells(people), columns=people.columns)
        same = (values == values.iloc[0]).to_numpy(copy=True)
        telling = ~same.all(axis=0) | (values.columns == attribute)
        same[0] = False
        labels = self._state.source.row_labels(dataset, ids)
        front = [
            pd.Series(["", *["this metric"] * len(found.fair), *["plain"] * len(found.plain)], name="Nearest by"),
            pd.Series(labels.map(str)),
            pd.Series(["", *lengths.map("{:.2f}".format)], name="Distance"),
        ]
        return pd.concat([*front, values.mask(same, "″").loc[:, telling]], axis="columns")


class _TwoPeople(_RowsView):
    _title = "The distance between two people, column by column"

    def _build(self) -> Any:
        state, inputs = self._state, self._people_inputs("First", "Second")
        summary, people, bars = Text(kind="heading"), Text(), plot_pane(320)
        note = Text(
            "The parts add up to the squared distance. A negative part is a difference that goes with the others in a "
            "way that the metric discounts. Under Transport they are measured once both people have been moved.",
            "note",
        )

        def show(found: Breakdown) -> None:
            ids = list(found.people.index)
            apart = f"{found.distance:.2f}, closer than {int(100 * found.closer_than)}% of random pairs"
            summary.say(f"The distance between {both(state, *ids)} is {apart}.")
            people.say(rows_html(state, ids))
            bars.object = column_bars(found.parts, "Part of the squared distance", 12)

        parts = beside((440, [people]), (440, [bars, note]))
        found = self._after_fit(self._follow_people("Measuring", _break_down), show, summary, parts)
        return column(controls(*inputs, button("Two others", lambda: self._draw(*inputs))), found)
