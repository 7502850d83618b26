"""The Metric screen: can the groups still be told apart?"""

from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab.analysis.settings import Source
from fairlab.metrics import leakage, maps
from fairlab.metrics.leakage import BASELINE, PAIRS, MetricCheck, Separation
from fairlab.metrics.metric import Metric
from fairlab.metrics.registry import METRICS, metric_title
from fairlab.plots.metrics import projection_plot, separation_plot, shown_places
from fairlab.report.charts import Line, interval_chart
from fairlab.report.html import cautions_html, folded_html, table_html
from fairlab.ui.jobs import Job
from fairlab.ui.parts import Part, Parts, beside, column, controls, growing_plot, heading, lead, note
from fairlab.ui.screens.labelling import both, cells, compared, differences_html, each_html, name
from fairlab.ui.screens.metric_choice import after_fit, attribute_select, bars_html, chosen_metric, group_legend
from fairlab.ui.state import State
from fairlab.ui.view import cached, fold, result, tabs
from fairlab.ui.widgets import Grid, button, entry, select

# More dots than this hide one another and slow the page. A box still lists every row.
_MOST_DOTS = 3_000
_MOST_COLUMNS = 6
# The first is also the headline's, so that the two show the same figures.
_ROWS = (5_000, 20_000, 50_000)
_separation_of = partial(leakage.group_separation, sample=_ROWS[0])


def screen(state: State) -> Parts:
    # The answer's place is kept while there is none, so that the controls stay under the pointer.
    yield column(result(_separation_job(state), _lead, with_status=False), min_height=38)
    yield chosen_metric(state, attribute_select(state))
    yield tabs(state, ("Metric",), {"Groups": _groups, "People": _people, "Evidence": _evidence})


def _separation_job(state: State) -> Job:
    return state.job("Telling the groups apart", _separation_of, state.jobs["metric"], attribute_select(state).value)


def _lead(_: State, found: Separation) -> str:
    return lead(found.summary)


# Groups


def _groups(state: State) -> Parts:
    attribute, job = attribute_select(state).value, state.job("Projecting people", _project, state.jobs["metric"])
    separation = after_fit(state, _separation_job(state), _separation)
    yield beside((520, separation), (380, after_fit(state, job, _projection, attribute)))
    if job.value is not None and (box := state.view_state.get("box")) and box[0] == state.metric_settings:
        yield cached(_in_the_box, box[1], attribute)


def _separation(state: State, found: Separation) -> Parts:
    sizes = found.groups.value_counts()
    drawn = sizes.index[sizes >= leakage.MIN_OF_A_KIND][: leakage.MOST_GROUPS]
    names = [group for group in found.groups.cat.categories if group in drawn]
    yield heading("Along the direction that best tells them apart")
    if found.scores["auc"].notna().any():
        yield group_legend(state.dataset, found.groups, names)
        yield growing_plot(separation_plot(found, names, state.dataset.words), 350)
    yield note(
        f"{len(found.groups):,} held-out people. The more the curves overlap, the better the group is hidden: "
        "an AUC of 0.5 is guessing. A stronger probe may find more."
    )
    yield cautions_html(found.cautions)


def _project(metric: Metric) -> tuple[maps.Projection, pd.DataFrame | None]:
    return maps.project(metric), None if metric.is_linear else metric.movement


def _projection(state: State, projected: tuple[maps.Projection, pd.DataFrame | None], attribute: str) -> Parts:
    (found, moves), dataset, words = projected, state.dataset, state.dataset.words
    # A row that stands for many people has many dots. Every row has a place, so that a box can list it.
    drawn = maps.some_people(dataset, _MOST_DOTS).index
    places, axes = shown_places(found, drawn.append(dataset.frame.index.difference(drawn, sort=False)))
    groups = dataset.groups(attribute).loc[drawn]
    dots = projection_plot(places.iloc[: len(drawn)], axes, groups)

    def list_box(bounds: tuple[float, float, float, float] | None) -> None:
        if bounds is not None:
            inside = places["x"].between(*sorted(bounds[::2])) & places["y"].between(*sorted(bounds[1::2]))
            state.remember(box=(state.metric_settings, places.index[inside]), find_in_box="")

    hv.streams.BoundsXY(source=dots).add_subscriber(list_box)
    yield heading("Inside the sensitive subspace" if moves is None else "How people were moved")
    yield group_legend(dataset, groups), growing_plot(dots, 250)
    if moves is not None:
        most = moves.head(_MOST_COLUMNS - 2)
        shares = most["share"].map("{:.0%}".format)
        yield pd.DataFrame({"Moved most": most["column"].map(words.column), "Share": shares, "Change": most["change"]})
    elif len(found.weights) > 1:
        yield bars_html(100 * found.weights.rename(words.column), "Per cent of its variance", _MOST_COLUMNS, ".0f")
    some = f" {len(drawn):,} of {dataset.people:,} people are drawn." if len(drawn) < dataset.people else ""
    rest = " Up and down is the main direction of the rest." if axes != found.axes else ""
    yield note(f"{found.summary if moves is None else ''}{rest}{some} Drag a box to list everyone in it below.")


def _in_the_box(state: State, ids: pd.Index, attribute: str) -> Parts:
    dataset = state.dataset
    inside = dataset.frame.index.isin(ids)
    people = pd.Series(dataset.design.people(len(dataset))[inside])
    sizes = people.groupby(dataset.groups(attribute).array[inside]).sum().nlargest(6)
    groups = "; ".join(f"{dataset.words.group(attribute, group)}, {size:,.0f}" for group, size in sizes.items())
    held = f"{people.sum():,.0f} {'person' if people.sum() == 1 else 'people'} in the box"
    yield heading(f"{held}: {groups}" if groups else held)
    columns = [*dataset.features, dataset.spec.outcome, *filter(None, [dataset.spec.count])]
    rows = dataset.frame.loc[inside, columns].rename(columns=dataset.spec.label)
    yield Grid(rows, state.source.row_labels(dataset, rows.index), search="find_in_box", page_size=8)


# People


def _look_ups(state: State, again: str, *labels: str) -> list[Part]:
    """A field for each label, which holds someone at random until the analyst types, and a button for others."""
    dataset, draw = state.dataset, state.view_state.get(again, 0)
    # For people outside the reference group, a fair metric changes the most.
    attribute, rows = attribute_select(state).value, np.arange(len(dataset))
    if dataset.spec.protected and (others := dataset.groups(attribute) != dataset.reference(attribute)).any():
        rows = np.flatnonzero(others)
    places = np.random.default_rng([dataset.spec.seed, len(labels), draw]).choice(rows, len(labels))
    drawn = state.source.row_labels(dataset, dataset.frame.index[places])
    by = drawn.name if dataset.spec.id else str(drawn.name).lower()
    fields = []
    for label, someone in zip(labels, drawn, strict=True):
        typed, change = state.choice(label)
        fields.append(entry(f"{label}, by {by}", typed or str(someone), change, width=140))
    return [*fields, button(again, lambda: state.remember(**{again: draw + 1}, **dict.fromkeys(labels)))]


def _people(state: State) -> Parts:
    (person, again), attribute = _look_ups(state, "Someone else", "Person"), attribute_select(state).value
    count = select("Neighbours", [5, 10, 20], *state.choice("neighbours"), width=100)
    inputs = state.jobs["metric"], state.source, person.value, attribute, count.value
    yield controls(person, count, again)
    yield after_fit(state, state.job("Finding neighbours", _neighbours_of, *inputs), _neighbours)
    yield fold("The distance between two people, column by column", _two_people)


def _neighbours_of(metric: Metric, source: Source, typed: str, attribute: str, count: int) -> tuple[Any, str]:
    return maps.neighbours(metric, source.find_row(metric.dataset, typed), attribute, count), attribute


def _neighbours(state: State, searched: tuple[maps.Neighbours, str]) -> Parts:
    (found, attribute), dataset, words = searched, state.dataset, state.dataset.words
    person = name(state, found.person.index[0])
    if found.counterparts:
        people = pd.concat([found.person.astype(object), *found.counterparts.values()])
        columns = [one for one in compared(dataset) if one != attribute]
        own = f"{person} ({words.value(attribute, dataset.groups(attribute).loc[found.person.index[0]])})"
        others = [f"among {words.group(attribute, group)}" for group in found.counterparts]
        yield heading("Their counterparts"), differences_html(cells(people[columns], words), [own, *others])
        yield note(
            "A counterpart is made up: someone at the same standing in another group. Placing a person takes their "
            "group, and legitimate differences between the groups are discounted too."
        )
    yield heading(
        f"Nearest to {person}: {found.outsiders[1]} of {len(found.fair)} from another {words.column(attribute)} "
        f"group. By plain distance, {found.outsiders[0]}."
    )
    yield _listing(state, found, attribute)
    yield note("A faint value is the same as the person's own. Columns in which all agree are left out.")


def _listing(state: State, found: maps.Neighbours, attribute: str) -> Markup:
    """The person once, then both lists, in which the values that differ stand out."""
    dataset, lengths = state.dataset, pd.concat([found.fair, found.plain])
    ids = found.person.index.append(lengths.index)
    people = dataset.frame.loc[ids, list(dict.fromkeys([attribute, *compared(dataset)]))]
    values = cells(people, dataset.words)
    same = values.to_numpy() == values.to_numpy()[0]
    telling = ~same.all(axis=0) | (people.columns == attribute)
    same[0] = False
    front = [
        pd.Series(["", *["this metric"] * len(found.fair), *["plain"] * len(found.plain)], name="Nearest by"),
        pd.Series(state.source.row_labels(dataset, ids).map(str)),
        pd.Series(["", *lengths.map("{:.2f}".format)], name="Distance"),
    ]
    table, faint = pd.concat([*front, values.loc[:, telling]], axis="columns"), same[:, telling]
    return table_html(table, [True] + [False] * len(lengths), np.pad(faint, [(0, 0), (len(front), 0)]))


def _two_people(state: State) -> Parts:
    first, second, again = _look_ups(state, "Two others", "First", "Second")
    job = state.job("Measuring", _break_down, state.jobs["metric"], state.source, first.value, second.value)
    return controls(first, second, again), after_fit(state, job, _breakdown)


def _break_down(metric: Metric, source: Source, *typed: str) -> maps.Breakdown:
    return maps.break_down(metric, *(source.find_row(metric.dataset, text) for text in typed))


def _breakdown(state: State, found: maps.Breakdown) -> Parts:
    ids, parts = list(found.people.index), found.parts.rename(state.dataset.words.column)
    apart = f"{found.distance:.2f}, closer than {int(100 * found.closer_than)}% of random pairs"
    about = note(
        "The parts add up to the squared distance. A negative part is a difference that goes with the others in a "
        "way that the metric discounts. Under Transport they are measured once both people have been moved."
    )
    yield heading(f"The distance between {both(state, *ids)} is {apart}.")
    yield beside(
        (440, each_html(state, ids)), (440, [bars_html(parts, "Part of the squared distance", 12, ".2f"), about])
    )


# Evidence


def _evidence(state: State) -> Parts:
    chosen = state.metric_settings
    # Choosing another of these metrics changes no input, and needs no new check.
    every = {other: chosen.sibling(other) for other in METRICS} | {chosen.name: chosen}
    rows = select("Rows, at most", {f"{size:,}": size for size in _ROWS}, *state.choice("evidence_rows"), width=120)
    job = state.job(
        "Checking the metrics", leakage.check_on, state.dataset, every, state.pairs, rows.value, state.device
    )
    return result(job, _check, attribute_select(state).value, chosen.name), controls(rows)


def _check(state: State, check: MetricCheck, attribute: str, chosen: str) -> Parts:
    """The `chosen` metric's figures in a sentence, and a chart of all the metrics for each measure."""
    words, outcome, table = state.dataset.words, state.dataset.spec.outcome, check.table
    measures = {
        f"{attribute}, linear": f"a linear probe finds {words.column(attribute)}",
        f"{attribute}, trees": f"boosted trees find {words.column(attribute)}",
        f"{outcome}, linear": f"{words.column(outcome)} is predicted",
        PAIRS: "the pairs are told apart",
    }
    known = table.reindex(index=[chosen], columns=list(measures)).iloc[0].dropna()
    if chosen not in table.index:
        yield f"{metric_title(chosen)} could not be checked; the reason is below."
    elif known.empty:
        yield f"There are too few held-out rows to check {metric_title(chosen)}."
    else:
        figures = ", ".join(f"{measures[measure]} at AUC {auc:.2f}" for measure, auc in known.items())
        yield f"Under {metric_title(chosen)}, {figures}."
        if chosen != BASELINE and BASELINE in table.index:
            dropped = table.loc[BASELINE, known.index].map("{:.2f}".format)
            yield f"Merely dropping the protected columns gives {', '.join(dropped)}."
    charts = []
    for measure, phrase in measures.items():
        lines = []
        for one in check.details[check.details["measure"] == measure].dropna(subset="auc").itertuples():
            said, tone = (
                f"{one.auc:.2f} ({one.low:.2f} to {one.high:.2f})",
                "adjusted" if one.metric == chosen else "raw",
            )
            lines.append(Line(metric_title(one.metric), one.auc - 0.5, one.low - 0.5, one.high - 0.5, said, tone))
        if lines:
            better = "Shorter hides it better." if measure.startswith(f"{attribute}, ") else "Longer is better."
            chart = interval_chart(lines, f"Held-out AUC above the 0.5 of guessing, with its 95% interval. {better}")
            charts.append((480, [heading(f"How well {phrase}"), chart]))
    yield beside(*charts), cautions_html(check.cautions, most=1)
    yield folded_html(
        "All the figures", table_html(check.readable().reset_index(names="Metric"), table.index == chosen)
    )
