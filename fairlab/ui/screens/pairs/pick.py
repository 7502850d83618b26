"""Mark two people who are found in a table of everyone."""

from typing import Any

from fairlab.ui.grid import Grid
from fairlab.ui.screens.pairs.people import mark_buttons, marked, name, rows_html
from fairlab.ui.screens.pairs.rule import RuleView
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, column, controls


class PickView(View):
    _title = "Add more"

    def _build(self) -> Any:
        self._grid = Grid(page_size=6, selectable=True)
        self._picked: list[Any] = []
        self._query = ""
        self._hint, self._people = Text(kind="note", sizing_mode=None, align="center"), Text()
        self._marks = mark_buttons(self._guarded(self._mark))
        self._clear = button("Clear", self._guarded(self._reset))
        self._grid.param.watch(self._guarded(self._ticked), "selected")
        self._watch(self._fill, self._state.param.dataset)
        return column(
            self._grid,
            controls(*self._marks, self._clear, self._hint),
            self._people,
            self._folded(RuleView(self._state)),
        )

    def _fill(self) -> None:
        dataset = self._state.dataset
        self._grid.show(
            dataset.frame[dataset.features], labels=self._state.source.row_labels(dataset, dataset.frame.index)
        )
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
