"""The Metric screen: can the groups still be told apart?"""

from collections.abc import Callable
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import param

from fairlab.analysis.settings import Source
from fairlab.data.labels import Words
from fairlab.errors import InputError
from fairlab.metrics.leakage import (
    BASELINE,
    MIN_OF_A_KIND,
    MOST_GROUPS,
    PAIRS,
    MetricCheck,
    Separation,
    check_on,
    group_separation,
)
from fairlab.metrics.maps import Breakdown, Neighbours, Projection, break_down, neighbours, project, some_people
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import METRICS, metric_title
from fairlab.plots.metrics import check_plot, column_bars, projection_plot, separation_plot, shown_places
from fairlab.report.html import cautions_html, folded_html, headline_html, table_html
from fairlab.ui.jobs import Job
from fairlab.ui.screens.labelling import both, cells, compared, differences_html, name, rows_html
from fairlab.ui.screens.metric_choice import ChosenMetric, MetricView, UnderMetric, group_legend
from fairlab.ui.state import State
from fairlab.ui.view import Screen
from fairlab.ui.widgets import Grid, Text, beside, button, column, controls, plot_pane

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
            dataset, sizes = self._state.dataset, found.groups.value_counts()
            drawn = sizes.index[sizes >= MIN_OF_A_KIND][:MOST_GROUPS]
            names = [name for name in found.groups.cat.categories if name in drawn]
            curves.visible = scored = bool(found.scores["auc"].notna().any())
            curves.object = separation_plot(found, names, dataset.words) if scored else None
            legend.say(group_legend(dataset, found.groups, names) if scored else "")
            note.say(
                f"{len(found.groups):,} held-out people. The more the curves overlap, the better the group is hidden: "
                "an AUC of 0.5 is guessing. A stronger probe may find more."
            )
            cautions.say(cautions_html(found.cautions))

        return self._after_fit(self._separation, show, heading, legend, curves, note, cautions)

    def _projected(self) -> pn.Column:
        self._job = self._state.job("Projecting people", _set_aside, self._state.jobs["metric"])
        self._heading, self._hint, self._moves = Text(kind="heading"), Text(kind="note"), Text()
        self._legend, self._picture, self._weights = Text(), plot_pane(250, grow=True), plot_pane(170)
        self._watch(self._draw, self._job.param.value, self._attribute.param.value)
        parts = self._heading, self._legend, self._picture, self._weights, self._moves, self._hint
        return self._after_fit(self._job, lambda _: None, *parts)

    def _draw(self) -> None:
        self._selection.visible = False
        if self._job.value is None:
            return
        (found, moves), dataset = self._job.value, self._state.dataset
        # A row that stands for many people has many dots. Every row has a place, so that a box can list it.
        drawn = some_people(dataset, _MOST_DOTS).index
        places, axes = shown_places(found, drawn.append(dataset.frame.index.difference(drawn, sort=False)))
        groups = dataset.groups(self._attribute.value).loc[drawn]
        plot = projection_plot(places.iloc[: len(drawn)], axes, groups)
        hv.streams.BoundsXY(source=plot).add_subscriber(self._guarded(partial(self._select, places)))
        self._picture.object = plot
        self._heading.say("Inside the sensitive subspace" if moves is None else "How people were moved")
        self._legend.say(group_legend(dataset, groups))
        self._weights.visible = moves is None and len(found.weights) > 1
        if self._weights.visible:
            shares = 100 * found.weights.head(_MOST_COLUMNS)
            self._weights.object = column_bars(shares, "Per cent of its variance", _MOST_COLUMNS, dataset.words)
        self._moves.say("" if moves is None else table_html(_moved_most(moves, dataset.words)))
        everyone = round(dataset.design.people(len(dataset)).sum())
        some = f" {len(drawn):,} of {everyone:,} people are drawn." if len(drawn) < everyone else ""
        rest = " Up and down is the main direction of the rest." if axes != found.axes else ""
        self._hint.say(f"{found.summary if moves is None else ''}{rest}{some} Drag a box to list everyone in it.")

    def _select(self, places: pd.DataFrame, bounds: tuple[float, float, float, float] | None) -> None:
        if bounds is None:
            return
        dataset, attribute = self._state.dataset, self._attribute.value
        inside = places["x"].between(*sorted(bounds[::2])) & places["y"].between(*sorted(bounds[1::2]))
        ids = dataset.frame.index[dataset.frame.index.isin(places.index[inside])]
        people = pd.Series(dataset.design.people(len(dataset)), dataset.frame.index).loc[ids]
        sizes = people.groupby(dataset.groups(attribute).loc[ids]).sum().nlargest(6)
        groups = "; ".join(f"{dataset.words.group(attribute, group)}, {size:,.0f}" for group, size in sizes.items())
        held = f"{people.sum():,.0f} {'person' if people.sum() == 1 else 'people'}"
        self._count.say(f"{held} in the box{f': {groups}' if groups else ''}")
        self._hint.say(f"The box holds {held}, listed below.")
        columns = [*dataset.features, dataset.spec.outcome, *filter(None, [dataset.spec.count])]
        self._grid.clear_search()
        rows = dataset.frame.loc[ids, columns].rename(columns=dataset.spec.label)
        self._grid.show(rows, labels=self._state.source.row_labels(dataset, ids))
        self._selection.visible = True


def _moved_most(movement: pd.DataFrame, words: Words) -> pd.DataFrame:
    most = movement.head(_MOST_COLUMNS - 2)
    share = most["share"].map("{:.0%}".format)
    return pd.DataFrame({"Moved most": most["column"].map(words.column), "Share": share, "Change": most["change"]})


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
        self._source = self._state.source
        self._watch(self._keep_or_draw, self._state.param.dataset)
        return self._inputs

    def _keep_or_draw(self) -> None:
        """What was typed stays for as long as it names someone in the same table."""
        state = self._state
        if state.source is not self._source:
            self._source = state.source
            self._draw(*self._inputs)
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
        person, words = name(state, found.person.index[0]), state.dataset.words
        self._summary.say(
            f"Nearest to {person}: {found.outsiders[1]} of {len(found.fair)} from another {words.column(attribute)} "
            f"group. By plain distance, {found.outsiders[0]}."
        )
        self._table.say(table_html(self._listing(found), [True] + [False] * 2 * len(found.fair)))
        self._moved.visible = bool(found.counterparts)
        if found.counterparts:
            people = pd.concat([found.person.astype(object), *found.counterparts.values()])
            columns = [column for column in compared(state.dataset) if column != attribute]
            own = f"{person} ({words.value(attribute, state.dataset.groups(attribute).loc[found.person.index[0]])})"
            others = [f"among {words.group(attribute, group)}" for group in found.counterparts]
            self._counterparts.say(differences_html(cells(people[columns], words), [own, *others]))

    def _listing(self, found: Neighbours) -> pd.DataFrame:
        """The person once, then both lists, with only the values that differ spelled out."""
        dataset, attribute = self._state.dataset, self._attribute.value
        lengths = pd.concat([found.fair, found.plain])
        ids = found.person.index.append(lengths.index)
        people = dataset.frame.loc[ids, list(dict.fromkeys([attribute, *compared(dataset)]))]
        values = cells(people, dataset.words)
        same = values.to_numpy() == values.to_numpy()[0]
        telling = ~same.all(axis=0) | (people.columns == attribute)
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
            bars.object = column_bars(found.parts, "Part of the squared distance", 12, state.dataset.words)

        parts = beside((440, [people]), (440, [bars, note]))
        found = self._after_fit(self._follow_people("Measuring", _break_down), show, summary, parts)
        return column(controls(*inputs, button("Two others", lambda: self._draw(*inputs))), found)


# The first is also the headline's, so that the two show the same figures.
ROWS = (5_000, 20_000, 50_000)


class EvidenceView(MetricView):
    _title = "Evidence"

    compared = param.Dict(doc="Every metric's settings. Choosing another of them is no change, and needs no new check.")
    rows = param.Selector(objects={f"{size:,}": size for size in ROWS}, label="Rows, at most")

    def _build(self) -> Any:
        p = self._state.param
        self._compare()
        inputs = p.dataset, self.param.compared, p.pairs, self.param.rows, p.device
        self._job = self._state.job("Checking the metrics", check_on, *inputs)
        self._summary, self._plot = Text(), plot_pane(400, grow=True)
        self._table, self._cautions = Text(), Text()
        guide = Text(
            "For a protected attribute, an AUC near 0.5 means that the probe cannot find it. For the outcome and the "
            "pairs, higher is better.",
            "note",
        )
        self._watch(self._compare, p.metric_settings)
        self._watch(self._draw, self._job.param.value, self._attribute.param.value, p.metric_settings)
        parts = self._summary, self._plot, guide, self._cautions, self._table
        rows = pn.widgets.Select.from_param(self.param.rows, width=120)
        return column(self._follow(self._job, lambda _: None, *parts), controls(rows))

    def _compare(self) -> None:
        chosen = self._state.metric_settings
        self.compared = {name: chosen.sibling(name) for name in METRICS} | {chosen.name: chosen}

    def _draw(self) -> None:
        check: MetricCheck | None = self._job.value
        if check is None:
            return
        about = self._attribute.value, self._state.dataset.spec.outcome, self._state.metric_settings.name
        words = self._state.dataset.words
        self._summary.say(describe(check, *about, words))
        self._plot.object = check_plot(check, *about, words)
        table = table_html(check.readable().reset_index(names="Metric"), check.table.index == about[-1])
        self._table.say(folded_html("All the figures", table))
        self._cautions.say(cautions_html(check.cautions, most=1))


def describe(check: MetricCheck, attribute: str, outcome: str, chosen: str, words: Words) -> str:
    """The `chosen` metric's figures, and then those from merely dropping the protected columns."""
    table, title = check.table, metric_title(chosen)
    if chosen not in table.index:
        return f"{title} could not be checked; the reason is below."
    measures = {
        f"{attribute}, linear": f"a linear probe finds {words.column(attribute)}",
        f"{attribute}, trees": "boosted trees find it",
        f"{outcome}, linear": f"{words.column(outcome)} is predicted",
        PAIRS: "the pairs are told apart",
    }
    known = table.loc[chosen].reindex(list(measures)).dropna()
    if known.empty:
        return f"There are too few held-out rows to check {title}."
    figures = [
        f"{measures[name]} at {'' if place else 'AUC '}{auc:.2f}" for place, (name, auc) in enumerate(known.items())
    ]
    sentence = f"Under {title}, {', '.join(figures)}."
    if chosen == BASELINE or BASELINE not in table.index:
        return sentence
    dropped = table.loc[BASELINE, known.index].map("{:.2f}".format)
    return f"{sentence} Merely dropping the protected columns gives {', '.join(dropped)}."


class MetricScreen(Screen, UnderMetric):
    """Choose a metric, and see whether it hides the groups, whom it finds alike, and how the others compare.

    The parameters and results are those of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import MetricScreen
    >>> MetricScreen(*fairlab.load_example("german")).metric.name
    'protected_euclidean'
    """

    _title = "Metric"

    def _build(self) -> Any:
        state, lead = self._state, Text(kind="lead")
        attribute = self._groups_of()
        separate = partial(group_separation, sample=ROWS[0])
        job = state.job("Telling the groups apart", separate, state.jobs["metric"], attribute.param.value)
        chosen = ChosenMetric(state, attribute)
        self._open_children.append(chosen)
        answer = self._follow(job, lambda found: lead.say(headline_html(found.summary)), lead, status=False)
        views = GroupsView(state, attribute, job), PeopleView(state, attribute), EvidenceView(state, attribute)
        # The answer's place is kept while there is none, so that the controls stay under the pointer.
        return column(column(answer, min_height=38), chosen._layout, self._tabs(*views))
