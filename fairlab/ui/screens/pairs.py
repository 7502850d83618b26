"""The Pairs screen: say who is comparable, and see the metric follow."""

import io
from typing import Any

import numpy as np
import pandas as pd
import panel as pn

from fairlab._utils.text import counted
from fairlab.data.dataset import Dataset
from fairlab.metrics import pair_rules
from fairlab.metrics.maps import closer_than, pair_lengths
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs import (
    Pair,
    Pairs,
    circularity,
    positions,
    read_pairs,
    starter_pairs,
    usable_pairs,
    write_pairs,
)
from fairlab.metrics.registry import METRICS
from fairlab.report.html import cautions_html, headline_html
from fairlab.ui.screens.labelling import LabelView, Learner, Removed, mark_buttons, marked, name, pair_html, rows_html
from fairlab.ui.state import State
from fairlab.ui.upload import drop_zone
from fairlab.ui.view import Screen, View
from fairlab.ui.widgets import Grid, NamePicker, Text, Tick, beside, button, column, controls, download, with_actions

_RULES = {
    "Copies with columns swapped": "swap",
    "Rows from different groups that agree": "match",
    "The starter set": "starter",
}
_ABOUT = {
    "swap": "Each person is comparable to their copy, which takes these columns from the most alike person in another "
    "group of the first one.",
    "match": "Two people are comparable if they agree on all of these columns.",
    "starter": "Swapped copies as comparable, and people far apart as not. It is for trying things out.",
}


def _make(
    dataset: Dataset, rule: str, swap: list[str], agree_on: list[str], across: str, by_range: bool, count: int
) -> list[Pair]:
    if rule == "swap":
        return list(Pairs(pair_rules.swapped(dataset, swap, count, dataset.spec.seed)))
    if rule == "match":
        return list(Pairs(pair_rules.matching(dataset, agree_on, across, count, by_range)))
    return list(starter_pairs(dataset))


class RuleView(View):
    _title = "Make many by a rule"

    def _build(self) -> Any:
        state = self._state
        self._rule = pn.widgets.Select(label="Rule", options=_RULES, width=280)
        self._swap, self._agree = NamePicker("Columns to swap", width=280), NamePicker("Columns to agree on", width=280)
        self._across = self._attribute_select("Across groups of")
        self._by_range = Tick(label="Numbers agree if in the same range", value=True)
        self._count = pn.widgets.Select(label="Pairs, at most", options=[20, 50, 100, 500, 2_000], value=50, width=110)
        self._about, self._cautions, self._example = Text(kind="note"), Text(), Text()
        self._add = button("Add", self._guarded(self._adopt), primary=True)
        widgets = self._rule, self._swap, self._agree, self._across, self._by_range, self._count
        self._job = state.job("Making pairs", _make, state.param.dataset, *(widget.param.value for widget in widgets))
        self._watch(self._offer, state.param.dataset)
        self._watch(self._arrange, self._rule.param.value, self._job.param.status)
        preview = self._add, self._cautions, Text("The first of them:", "note"), self._example
        return beside((300, [*widgets, self._about]), (480, [self._follow(self._job, self._preview, *preview)]))

    def _offer(self) -> None:
        dataset = self._state.dataset
        protected = list(dataset.spec.protected)
        self._swap.offer(dataset.features, (protected or dataset.features)[:1])
        self._agree.offer(dataset.frame.columns, [name for name in dataset.features if name not in protected][:3])

    def _arrange(self) -> None:
        rule = self._rule.value
        self._swap.visible = rule == "swap"
        self._agree.visible = self._across.visible = self._by_range.visible = rule == "match"
        self._count.visible = rule != "starter"
        self._about.say(_ABOUT[rule])
        self._add.disabled = self._job.status != "ready"

    def _preview(self, pairs: list[Pair]) -> None:
        dataset = self._state.dataset
        self._add.label = f"Add {counted(len(pairs), 'pair')}"
        self._cautions.say(cautions_html(circularity(dataset, pairs)))
        self._example.say(pair_html(self._state, pairs[0]) if pairs else "")

    def _adopt(self) -> None:
        # A rule never overrules a judgement that is already there.
        judged = {pair.people for pair in self._state.pairs}
        made = self._job.value
        new = [pair for pair in made if pair.people not in judged]
        self._state.pairs += Pairs(new)
        repeats = f" {len(made) - len(new):,} were in the list already." if len(new) < len(made) else ""
        self._notice.say(f"Added {counted(len(new), 'pair')}.{repeats}", "done")


class PickView(View):
    _title = "Add more"

    def _build(self) -> Any:
        self._grid = Grid(fill=440, selectable=True)
        self._picked: list[Any] = []
        self._query = ""
        self._hint, self._people = Text(kind="note", sizing_mode=None, align="center"), Text()
        self._marks = mark_buttons(self._guarded(self._mark))
        self._clear = button("Clear", self._guarded(self._reset))
        self._grid.param.watch(self._guarded(self._ticked), "selected")
        self._watch(self._grid.clear_search, self._state.param.source)
        self._watch(self._fill, self._state.param.dataset)
        return column(
            self._grid,
            controls(*self._marks, self._clear, self._hint),
            self._people,
            self._folded(RuleView(self._state)),
        )

    def _fill(self) -> None:
        dataset = self._state.dataset
        rows = dataset.frame[dataset.features].rename(columns=dataset.spec.label)
        self._grid.show(rows, labels=self._state.source.row_labels(dataset, rows.index))
        self._reset()

    def _ticked(self, event: Any) -> None:
        # A search clears the ticks but not the choice, so that the two people can be found by different searches.
        searched = not event.new and self._grid.query != self._query
        self._query = self._grid.query
        unticked = set() if searched else set(event.old) - set(event.new)
        ticked = [row_id for row_id in event.new if row_id not in event.old]
        self._picked = list(dict.fromkeys(row_id for row_id in self._picked + ticked if row_id not in unticked))
        self._draw()

    def _draw(self) -> None:
        picked = self._picked
        hints = ["Tick two rows.", "Tick one more; you may search again first.", ""]
        hint = hints[len(picked)] if len(picked) <= 2 else f"{len(picked)} rows are picked. A pair needs two."
        self._hint.say(f"Picked: {name(self._state, picked[0])}. {hint}" if len(picked) == 1 else hint)
        self._people.say(rows_html(self._state, picked[:4]) if len(picked) > 1 else "")
        self._clear.disabled = not picked
        for mark in self._marks:
            mark.disabled = len(picked) != 2

    def _reset(self) -> None:
        self._picked = []
        self._grid.clear_selection()
        self._draw()

    def _mark(self, comparable: bool) -> None:
        if len(self._picked) == 2:
            a, b = self._picked
            self._state.pairs = self._state.pairs.add(a, b, comparable, origin="table")
            self._reset()
            self._hint.say(marked(self._state, a, b, comparable))


_ON_FILES = (
    "A CSV file with the columns a, b and comparable (yes or no), as exported. It names people by the id column, or "
    "without one by their place in the table, counted from 0: not by the lines of a file."
)


class ListView(View):
    _title = "All pairs"

    def __init__(self, state: State, learner: Learner, removed: Removed) -> None:
        super().__init__(state)
        self._learner, self._removed = learner, removed

    def _build(self) -> Any:
        state, fit, take = self._state, self._learner.fit, self._guarded(self._removed.take)
        self._grid = Grid(fill=480, selectable=True, on_tap=self._guarded(self._show_pair))
        self._people, self._cautions, self._hint = Text(), Text(), Text(kind="note")
        self._remove = button("Remove ticked", lambda: take(self._listed[place] for place in self._grid.selected))
        self._clear = button("Remove all", lambda: take(self._listed))
        export = download("Export CSV", "pairs.csv", self._export)
        self._table, self._stale = column(self._grid), Text(kind="note", sizing_mode=None, align="center")
        self._watch(self._grid.clear_search, state.param.source)
        self._watch(self._list, state.param.pairs, state.param.dataset, fit.param.value)
        self._watch(self._allow, self._grid.param.selected, state.param.pairs)
        self._watch(self._follow_fit, fit.param.status)
        # What was said of an import is not about other people or a later list.
        state.param.watch(lambda *_: self._notice.say(""), ["dataset", "pairs"])
        return column(
            self._cautions,
            controls(self._remove, self._clear, self._removed.button(self._guarded), export, self._stale),
            self._table,
            self._hint,
            self._people,
            Text("Import pairs", "heading"),
            Text(_ON_FILES, "note"),
            drop_zone(self._import, self._guarded, width=420),
        )

    def _follow_fit(self) -> None:
        fit = self._learner.fit
        if fit.status == "outdated":
            fit.request()
        stale = fit.value is not None and fit.status != "ready"
        self._table.styles = {"opacity": "0.45" if stale else "1"}
        self._stale.say("The distances are those of the last fit." if stale else "")

    def _list(self) -> None:
        state = self._state
        pairs = self._listed = list(state.pairs)[::-1]
        heading, first = self._labels([pair.a for pair in pairs])
        others = zip(pairs, self._labels([pair.b for pair in pairs])[1], strict=True)
        columns: list[tuple[str, Any]] = [
            (heading, first),
            ("With", [f"its copy, from {other}" if pair.swapped else str(other) for pair, other in others]),
            ("Comparable", ["yes" if pair.comparable else "no" for pair in pairs]),
        ]
        metric: Metric | None = self._learner.fit.value
        earlier, about = self._learner.earlier, ""
        if metric is not None:
            lengths = pair_lengths(metric, pairs)
            columns.append(("Distance", lengths.round(2)))
            if earlier is not None and earlier.dataset is metric.dataset and earlier.name == metric.name:
                columns.append(("Before this fit", pair_lengths(earlier, pairs).round(2)))
            columns.append(("Closer than (%)", np.floor(100 * closer_than(metric, lengths))))
            about = f" Distances are those of {METRICS[metric.name].title}. “Closer than” compares with random pairs."
        columns.append(("Origin", [pair.origin for pair in pairs]))
        self._grid.show(pd.concat([pd.Series(values, name=title) for title, values in columns], axis="columns"))
        self._hint.say(f"Newest first. Tap a pair to see it.{about}")
        self._cautions.say(cautions_html(usable_pairs(state.dataset, state.pairs)[1]))
        self._people.say("")

    def _labels(self, ids: list[Any]) -> tuple[str, list[Any]]:
        """A heading, and what to look each person up by. Someone who is not even in the table has only an id."""
        dataset, source = self._state.dataset, self._state.source
        places = positions(dataset, ids)
        labels = source.row_labels(dataset, dataset.frame.index[places])

        def not_in_use(row_id: Any) -> str:
            by_line = source.places is not None and dataset.spec.id is None and row_id in dataset.table.index
            return f"{name(self._state, row_id) if by_line else f'id {row_id}'}, not in use"

        known = zip(labels, ids, places >= 0, strict=True)
        return str(labels.name), [label if in_use else not_in_use(row_id) for label, row_id, in_use in known]

    def _allow(self) -> None:
        self._remove.disabled, self._clear.disabled = not self._grid.selected, not self._state.pairs

    def _show_pair(self, place: int) -> None:
        self._people.say(pair_html(self._state, self._listed[place]))

    def _export(self) -> str:
        self._state.note_saved(self._state.pairs)
        return write_pairs(self._state.pairs, self._state.dataset)

    def _import(self, file_name: str, content: bytes) -> None:
        pairs, problems = read_pairs(io.BytesIO(content), self._state.dataset, self._state.pairs)
        self._state.pairs += Pairs(pairs)
        self._state.note_saved(Pairs(pairs))
        added = f"Added {counted(len(pairs), 'pair')} from {file_name}."
        self._notice.say(" ".join([added, *problems]), "caution" if problems else "done")


class PairsScreen(Screen):
    """Teach a metric: label suggested pairs, pick rows, make pairs from a rule, and import or export them.

    The metric that is taught here becomes `metric` only when its button is pressed. The parameters and results are
    those of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import PairsScreen
    >>> len(PairsScreen(*fairlab.load_example("german")).pairs)
    0
    """

    _title = "Pairs"

    def _build(self) -> Any:
        state = self._state
        self._learner, removed = Learner(state), Removed(state)
        self._lead, self._use = Text(kind="lead"), Text(kind="note", margin=(0, 10))
        self._adopt = button("", self._guarded(self._learner.adopt), primary=True)
        self._watch(self._sum_up, state.param.pairs, state.param.metric_settings, self._learner.param.settings)
        views = LabelView(state, self._learner, removed), PickView(state), ListView(state, self._learner, removed)
        return column(with_actions(column(self._lead, self._use), self._adopt), self._tabs(*views))

    def _sum_up(self) -> None:
        state, taught = self._state, self._learner.settings
        own = [pair for pair in state.pairs if not pair.generated]
        alike, generated = sum(pair.comparable for pair in own), len(state.pairs) - len(own)
        count = f"{counted(len(own), 'pair')} labelled: {alike:,} comparable, {len(own) - alike:,} not."
        more = (
            f"Another {generated:,} are generated."
            if own
            else f"The metric starts from {counted(generated, 'generated pair')}."
        )
        self._lead.say(headline_html(count if own else "No pairs labelled yet.", more if generated else ""))
        title, used = METRICS[taught.name].title, METRICS[state.metric_settings.name].title
        adopted = taught == state.metric_settings
        if adopted:
            self._use.say(f"Every screen uses {title}, so each new pair can change the audit's finding.")
        else:
            other = " with other settings" if used == title else ""
            self._use.say(f"The audit and the other screens still use {used}{other}.")
        self._adopt.param.update(label=f"Use {title} everywhere", visible=not adopted)
