"""Label the pairs that the metric asks about, and watch it learn."""

from collections.abc import Hashable
from itertools import count
from typing import Any, NamedTuple

from fairlab._utils.frames import counted
from fairlab.metrics.metric import Metric
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.pairs.record import Pair, RowId
from fairlab.report.html import cautions_html
from fairlab.ui.notebook import in_notebook
from fairlab.ui.screens.metric.choice import MetricChoice
from fairlab.ui.screens.metric.weights import WeightBars, track_html
from fairlab.ui.screens.pairs.deck import KEYS_AREA, Deck, Move
from fairlab.ui.screens.pairs.learner import LEARNERS, Learner
from fairlab.ui.screens.pairs.people import both, each_html, marked
from fairlab.ui.screens.pairs.removed import Removed
from fairlab.ui.state import State
from fairlab.ui.view import Status, View
from fairlab.ui.widgets import Text, beside, button, column, controls

# The browser can take back this many moves before it has to hear from the server.
_UNDOABLE = 10


class _Card(NamedTuple):
    a: RowId
    b: RowId
    html: str

    def pair(self, comparable: bool = True) -> Pair:
        return Pair(self.a, self.b, comparable, "suggested")


class LabelView(View):
    _title = "Label"

    def __init__(self, state: State, learner: Learner, removed: Removed) -> None:
        super().__init__(state)
        self._learner, self._removed = learner, removed
        # No number is used twice, so a move meant for another table's card finds nothing.
        self._numbers = count()
        self._restart()

    def _build(self) -> Any:
        state, job = self._state, self._learner.suggestions
        self._deck, self._status, self._over = Deck(self._guarded(self._play)), Status(job), Text(kind="note")
        self._watch(self._deal, state.param.dataset, state.param.pairs, job.param.status)
        focus = " Click here before using the keys." if in_notebook() else ""
        hint = Text(f"Outcomes are hidden, so that they cannot sway you.{focus}", "note")
        question = Text("Should these two people be treated alike?", "heading")
        asking = [question, self._deck, self._status.layout, self._over, hint]
        both_sides = beside((470, asking), (400, self._learning()))
        return column(both_sides, css_classes=[KEYS_AREA], styles={"outline": "none"})

    def _learning(self) -> list[Any]:
        state, learner = self._state, self._learner
        choice = MetricChoice(state, learner.param.settings, learner.choose, names=LEARNERS, label="Metric to teach")
        bars = WeightBars(state, learner.param.settings, learner.choose, fit=learner.fit)
        self._open_children += [choice, bars]
        learned, track, cautions, status = Text(kind="heading", min_height=52), Text(), Text(), Status(learner.fit)
        generated = Text(kind="note", sizing_mode=None, align="center", margin=(0, 0, 0, 10))
        remove = button("Remove them", self._guarded(self._remove_generated), quiet=True, align="center")

        def show() -> None:
            metric: Metric | None = learner.fit.value
            weights = metric and metric.weights
            learned.say("" if metric is None else weights.sentence if weights else metric.summary)
            track.say(track_html(weights) if weights else "")
            cautions.say(cautions_html(metric.cautions if metric else [], most=1))

        def mention_generated() -> None:
            made = sum(pair.generated for pair in state.pairs)
            generated.say(f"It also learns from {counted(made, 'generated pair')}." if made else "")
            remove.visible = bool(made)

        self._watch(show, learner.fit.param.value)
        self._watch(mention_generated, state.param.pairs)
        self._watch(status.update, learner.fit.param.status, learner.fit.param.report)
        starter = controls(generated, remove, self._removed.button(self._guarded, quiet=True))
        starter.align_items = "center"
        return [choice._layout, learned, bars._layout, track, starter, cautions, status.layout]

    def _remove_generated(self) -> None:
        self._removed.take(pair for pair in self._state.pairs if pair.generated)

    def _restart(self) -> None:
        self._dataset = self._state.dataset
        self._cards: dict[int, _Card] = {}
        self._dealt: dict[Hashable, int] = {}
        # The card on display, then those that an undo has pushed back. New suggestions never displace these.
        self._front: list[int] = []
        self._history: list[tuple[int, str]] = []
        self._last = ""
        self._learner.skipped = ()

    def _suggested(self) -> list[int]:
        """The numbers of the latest suggestions' cards, which are made if they are new."""
        suggested = {Pair(a, b, True).people: (a, b) for a, b in self._learner.suggestions.value or []}
        if new := {people: ids for people, ids in suggested.items() if people not in self._dealt}:
            for (people, ids), html in zip(new.items(), each_html(self._state, list(new.values())), strict=True):
                self._dealt[people] = next(self._numbers)
                self._cards[self._dealt[people]] = _Card(*ids, html)
        return [self._dealt[people] for people in suggested]

    def _deal(self) -> None:
        if self._dataset is not self._state.dataset:
            self._restart()
        job, cards = self._learner.suggestions, self._cards
        if job.status == "outdated":
            job.request()
        judged, skipped = {pair.people for pair in self._state.pairs}, {n for n, key in self._history if key == "s"}
        offered = dict.fromkeys([*self._front, *self._suggested()])
        queue = [n for n in offered if n not in skipped and cards[n].pair().people not in judged]
        self._front = [n for n in self._front if n in queue] or queue[:1]
        past = {n: cards[n].html for n, _ in self._history[-_UNDOABLE:]}
        self._deck.deal({n: cards[n].html for n in queue}, past, self._last)
        self._status.update()
        self._status.layout.visible = not queue
        self._over.say("" if queue or job.status != "ready" or job.value else "Every pair is labelled or skipped.")

    def _play(self, moves: list[Move]) -> None:
        pairs = self._state.pairs
        for move in moves:
            if move.card in self._cards:
                pairs = self._undo(move.card, pairs) if move.key == "u" else self._answer(move, pairs)
                shown = [move.following] if move.following in self._cards else []
                self._front = list(dict.fromkeys(shown + self._front))
        self._learner.skipped = tuple(self._cards[n][:2] for n, key in self._history if key == "s")
        if pairs != self._state.pairs:
            self._state.pairs = pairs
        self._deal()

    def _answer(self, move: Move, pairs: Pairs) -> Pairs:
        card = self._cards[move.card]
        self._history.append((move.card, move.key))
        if move.key == "s":
            self._last = f"Skipped: {both(self._state, card.a, card.b)}."
            return pairs
        self._last = marked(self._state, card.a, card.b, move.key == "y")
        return pairs + Pairs([card.pair(move.key == "y")])

    def _undo(self, number: int, pairs: Pairs) -> Pairs:
        """Only the very label that this move gave is taken away, never one that has come from elsewhere since."""
        card, key = self._cards[number], dict(self._history).get(number)
        self._history = [entry for entry in self._history if entry[0] != number]
        if key in ("y", "n"):
            given = card.pair(key == "y")
            pairs = Pairs(pair for pair in pairs if pair != given)
        since = card.pair().people in {pair.people for pair in pairs}
        self._last = (
            f"{'Marked elsewhere since, and kept' if since else 'Taken back'}: {both(self._state, card.a, card.b)}."
        )
        return pairs
