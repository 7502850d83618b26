"""Two ways to mark a pair: from the metric's suggestions, and from a table of everyone."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from fairlab.data.dataset import Dataset
from fairlab.metrics.likeness import pairs_to_label
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.pairs.record import Pair, pair_rows
from fairlab.report.html import people_html
from fairlab.ui.grid import Grid
from fairlab.ui.keys import Keys
from fairlab.ui.view import Status, View
from fairlab.ui.widgets import Text, button, column, controls, row

# Suggestions come a batch at a time, and the next batch is asked for early, so that labelling never waits.
_BATCH, _LOW = 10, 4

Ids = tuple[Any, Any]


def pair_html(dataset: Dataset, pair: Pair) -> Markup:
    """The two people side by side. Their outcomes stay hidden: a judgement that saw them would be circular."""
    people = pd.concat(pair_rows(dataset, [pair]))[dataset.features]
    return people_html(people.set_axis([pair.a, f"{pair.a}, copy" if pair.swapped else pair.b]))


def marked(a: Hashable, b: Hashable, comparable: bool) -> str:
    return f"Rows {a} and {b} are marked {'' if comparable else 'not '}comparable."


def mark_buttons(mark: Callable[[bool], None]) -> list[Any]:
    return [button("Mark comparable", partial(mark, True)), button("Mark not comparable", partial(mark, False))]


class LabelView(View):
    _title = "Label"

    def _build(self) -> Any:
        state = self._state
        self._queue: list[Ids] = []
        self._history: list[Ids] = []
        self._people, self._last = Text(), Text(kind="note")
        p = state.param
        self._job = state.job("Choosing pairs", pairs_to_label, p.dataset, p.metric_settings, p.pairs, p.device)
        self._status = Status(self._job)

        actions: dict[str, tuple[str, Callable[[], None]]] = {
            "y": ("Comparable", partial(self._answer, True)),
            "n": ("Not comparable", partial(self._answer, False)),
            "s": ("Skip", partial(self._answer, None)),
            "u": ("Undo", self._undo),
        }
        self._buttons = [
            button(f"{label} ({key.upper()})", self._guarded(action), width=170)
            for key, (label, action) in actions.items()
        ]
        keys = Keys(letters="".join(actions), width=0, height=0, margin=0)
        keys.param.watch(lambda event: self._active and self._guarded(actions[event.new[0]][1])(), "pressed")
        hint = Text(
            "This is a pair from which the metric would learn most. Differences are highlighted and outcomes hidden. "
            "In a notebook, click here before using the keys.",
            "note",
        )
        self._watch(self._restart, p.dataset)
        self._watch(self._receive, self._job.param.value)
        self._watch(self._draw, p.pairs, p.metric_settings, self._job.param.status)
        question = Text("Should these two people be treated alike?", "heading")
        answers = column(*self._buttons, self._last, hint, width=250)
        return column(keys, question, self._status.layout, row(answers, self._people))

    def _restart(self) -> None:
        self._queue, self._history = [], []
        self._last.say("")
        self._draw()

    def _receive(self) -> None:
        self._queue = self._queue[:1] + self._fresh()
        self._draw()

    def _fresh(self) -> list[Ids]:
        """The next batch of the latest suggestions."""
        seen = {frozenset(ids) for ids in self._history + self._queue[:1]}
        return [ids for ids in self._unjudged(self._job.value or []) if frozenset(ids) not in seen][:_BATCH]

    def _unjudged(self, suggestions: list[Ids]) -> list[Ids]:
        judged = {pair.people for pair in self._state.pairs}
        return [ids for ids in suggestions if Pair(*ids, True).people not in judged]

    def _draw(self) -> None:
        self._queue = self._unjudged(self._queue) or self._fresh()
        if len(self._queue) <= _LOW and self._job.status == "outdated":
            self._job.request()
        self._status.update()
        self._status.layout.visible = not self._queue
        if self._queue:
            self._people.say(pair_html(self._state.dataset, Pair(*self._queue[0], True)), "")
        else:
            over = self._job.status == "ready"
            self._people.say("No more pairs to suggest. Pick rows, or make pairs by rule." if over else "", "note")
        for answer in self._buttons[:-1]:
            answer.disabled = not self._queue
        self._buttons[-1].disabled = not self._history

    def _answer(self, comparable: bool | None) -> None:
        if not self._queue:
            return
        a, b = ids = self._queue.pop(0)
        self._history.append(ids)
        if comparable is None:
            self._last.say(f"Rows {a} and {b} are skipped.")
            self._draw()
        else:
            self._last.say(marked(a, b, comparable))
            self._state.pairs = self._state.pairs.add(a, b, comparable, origin="suggested")

    def _undo(self) -> None:
        if not self._history:
            return
        a, b = ids = self._history.pop()
        self._queue.insert(0, ids)
        self._last.say(f"Rows {a} and {b} are back.")
        undone = Pair(a, b, True).people
        kept = Pairs(pair for pair in self._state.pairs if pair.people != undone)
        if kept != self._state.pairs:
            self._state.pairs = kept
        self._draw()


class PickView(View):
    _title = "Pick rows"

    def _build(self) -> Any:
        self._grid = Grid(index="Row", page_size=6, selectable=True)
        self._picked: list[Any] = []
        self._query = ""
        self._hint, self._people = Text(kind="note", sizing_mode=None, align="center"), Text()
        self._marks = mark_buttons(self._guarded(self._mark))
        self._clear = button("Clear", self._guarded(self._reset))
        self._grid.param.watch(self._guarded(self._ticked), "selected")
        self._watch(self._fill, self._state.param.dataset)
        return column(self._grid, controls(*self._marks, self._clear, self._hint), self._people)

    def _fill(self) -> None:
        dataset = self._state.dataset
        self._grid.show(dataset.frame[dataset.features])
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
        dataset, picked = self._state.dataset, self._picked
        hints = ["Tick two rows.", "Tick one more row; you may search again first.", ""]
        self._hint.say(hints[len(picked)] if len(picked) <= 2 else f"{len(picked)} rows are picked. A pair needs two.")
        self._people.say(people_html(dataset.frame.loc[picked[:4], dataset.features]) if picked else "")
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
            self._hint.say(marked(a, b, comparable))
