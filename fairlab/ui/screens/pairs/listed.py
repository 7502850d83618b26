"""Every pair, with its distance: to look at, remove, export and import."""

import io
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils.frames import counted
from fairlab.metrics.likeness import closer_than, pair_lengths
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs, usable_pairs
from fairlab.metrics.pairs.files import read_pairs, write_pairs
from fairlab.metrics.pairs.record import positions
from fairlab.metrics.registry import METRICS
from fairlab.report.html import cautions_html
from fairlab.ui.grid import Grid
from fairlab.ui.screens.pairs.learner import Learner
from fairlab.ui.screens.pairs.people import pair_html
from fairlab.ui.screens.pairs.removed import Removed
from fairlab.ui.state import State
from fairlab.ui.upload import drop_zone
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, column, controls, download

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
        self._grid = Grid(page_size=8, selectable=True, on_tap=self._guarded(self._show_pair))
        self._people, self._cautions, self._hint = Text(), Text(), Text(kind="note")
        self._remove = button("Remove ticked", lambda: take(self._listed[place] for place in self._grid.selected))
        self._clear = button("Remove all", lambda: take(self._listed))
        export = download("Export CSV", "pairs.csv", self._export)
        self._watch(self._list, state.param.pairs, state.param.dataset, fit.param.value)
        self._watch(self._allow, self._grid.param.selected, state.param.pairs)
        self._watch(lambda: fit.request() if fit.status == "outdated" else None, fit.param.status)
        # What was said of an import is not about other people or a later list.
        for name in ("dataset", "pairs"):
            state.param.watch(lambda _: self._notice.say(""), name)
        return column(
            self._cautions,
            controls(self._remove, self._clear, self._removed.button(self._guarded), export),
            self._grid,
            self._hint,
            self._people,
            Text("Import pairs", "heading"),
            Text(_ON_FILES, "note"),
            drop_zone(self._import, self._guarded, width=420),
        )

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
        """A heading, and what to look each person up by. Rows that are not in use have only their ids."""
        dataset = self._state.dataset
        places = positions(dataset, ids)
        labels = self._state.source.row_labels(dataset, dataset.frame.index[places])
        known = zip(labels, ids, places >= 0, strict=True)
        return str(labels.name), [label if in_use else f"id {row_id}, not in use" for label, row_id, in_use in known]

    def _allow(self) -> None:
        self._remove.disabled, self._clear.disabled = not self._grid.selected, not self._state.pairs

    def _show_pair(self, place: int) -> None:
        self._people.say(pair_html(self._state, self._listed[place]))

    def _export(self) -> str:
        self._state.note_saved(self._state.pairs)
        return write_pairs(self._state.pairs, self._state.dataset)

    def _import(self, name: str, content: bytes) -> None:
        pairs, problems = read_pairs(io.BytesIO(content), self._state.dataset, self._state.pairs)
        self._state.pairs += Pairs(pairs)
        self._state.note_saved(Pairs(pairs))
        added = f"Added {counted(len(pairs), 'pair')} from {name}."
        self._notice.say(" ".join([added, *problems]), "caution" if problems else "done")
