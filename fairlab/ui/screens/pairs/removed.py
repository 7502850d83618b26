"""The pairs that were last taken out of the list, to put back."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import panel as pn
import param

from fairlab._utils.frames import counted, named_frame
from fairlab.data.rows import row_ids
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.pairs.record import Pair
from fairlab.ui.state import State
from fairlab.ui.widgets import button


class Removed(param.Parameterized):
    pairs = param.Parameter(Pairs())

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._id = state, state.dataset.spec.id
        state.param.watch(lambda _: setattr(self, "pairs", Pairs()), "source")

    def take(self, pairs: Iterable[Pair]) -> None:
        state, gone = self._state, set(pairs)
        self._id, self.pairs = state.dataset.spec.id, Pairs(pair for pair in state.pairs if pair in gone)
        state.pairs = Pairs(pair for pair in state.pairs if pair not in gone)

    def put_back(self) -> None:
        """Each pair returns to its own two people, also if the id column has changed since. Later labels win."""
        state, pairs = self._state, self.pairs
        if self._id != state.dataset.spec.id:
            table = named_frame(state.dataset.table)
            now = dict(zip(map(str, row_ids(table, self._id)), row_ids(table, state.dataset.spec.id), strict=True))
            pairs = Pairs(
                replace(p, a=now[str(p.a)], b=now[str(p.b)]) for p in pairs if {str(p.a), str(p.b)} <= now.keys()
            )
        state.pairs, self.pairs = pairs + state.pairs, Pairs()

    def button(self, guard: Callable[..., Any], **params: Any) -> pn.widgets.Button:
        """A button that shows while there is something to put back. `guard` is the view's `_guarded`."""
        label = param.bind(lambda pairs: f"Put back {counted(len(pairs), 'pair')}", self.param.pairs)
        return button(label, guard(self.put_back), visible=param.bind(bool, self.param.pairs), **params)
