"""Two people side by side, and the deck on which such pairs are labelled while a metric learns."""

import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.resources import files
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import panel as pn
import param
from markupsafe import Markup
from panel.reactive import ReactiveHTML

from fairlab._utils.frames import named_frame
from fairlab._utils.text import counted, shown
from fairlab.data.binning import MISSING
from fairlab.data.dataset import Dataset
from fairlab.data.labels import Words
from fairlab.data.rows import row_ids
from fairlab.metrics.maps import pairs_to_label
from fairlab.metrics.metric import Metric, fit_on
from fairlab.metrics.pairs import Pair, Pairs, RowId, pair_rows, require_positions
from fairlab.metrics.registry import METRICS, MetricSettings
from fairlab.report.html import STYLE, cautions_html, folded_html, table_html
from fairlab.ui.notebook import in_notebook
from fairlab.ui.screens.metric_choice import MetricChoice, WeightBars, settings_for, track_html
from fairlab.ui.state import State
from fairlab.ui.view import Status, View
from fairlab.ui.widgets import Text, beside, button, column, controls

# Any more columns than this in which the people agree are folded away.
_MOST_SHARED = 20


def name(state: State, row_id: Hashable) -> str:
    return state.source.name_row(state.dataset, row_id)


def both(state: State, a: Hashable, b: Hashable) -> str:
    return f"{name(state, a)} and {name(state, b)}"


def marked(state: State, a: Hashable, b: Hashable, comparable: bool) -> str:
    return f"Marked {'' if comparable else 'not '}comparable: {both(state, a, b)}."


def mark_buttons(mark: Callable[[bool], None]) -> list[pn.widgets.Button]:
    return [button("Mark comparable", partial(mark, True)), button("Mark not comparable", partial(mark, False))]


def compared(dataset: Dataset) -> list[str]:
    """The columns that a metric sees."""
    return [*dataset.features, *dataset.vectors]


def cells(people: pd.DataFrame, words: Words) -> pd.DataFrame:
    """The values as they are shown, under their columns' labels."""

    def text(column: str, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return f"{', '.join(f'{number:.2g}' for number in value[:3])}… ({shown(value)})"
        return words.value(column, MISSING) if pd.isna(value) else words.spec.value_label(column, value) or shown(value)

    texts = [[text(column, value) for value in values] for column, values in people.items()]
    return pd.DataFrame(texts, map(words.column, people.columns), range(len(people)), dtype=object).T


def differences_html(people: pd.DataFrame, headings: list[str]) -> Markup:
    """People (rows of `cells`) side by side in the columns in which they differ, and then what they share."""
    values = people.to_numpy()
    lines, differ = np.vstack([people.columns.to_numpy(dtype=object), values]).T, (values != values[0]).any(axis=0)
    heading = "They differ in" if differ.any() else "They differ in nothing"
    table = table_html(pd.DataFrame(lines[differ], columns=[heading, *headings], dtype=object))
    shared = [Markup("<span>{} <b>{}</b></span>").format(*line[:2]) for line in lines[~differ]]
    listed = Markup('<span class="shared">{}</span>').format(Markup("<i> · </i>").join(shared))
    if len(shared) > _MOST_SHARED:
        return table + folded_html(f"They agree in {len(shared)} other columns", listed)
    return table + Markup('<div class="note">They share: {}</div>').format(listed) if shared else table


def each_html(state: State, sets: Sequence[Sequence[Hashable]]) -> list[Markup]:
    """Each set of people side by side. Their outcomes stay hidden: a judgement that saw them would be circular."""
    dataset = state.dataset
    people = dataset.frame.iloc[require_positions(dataset, [row_id for ids in sets for row_id in ids])]
    texts, ends = cells(people[compared(dataset)], dataset.words), np.cumsum([len(ids) for ids in sets])
    return [
        differences_html(
            texts.iloc[end - len(ids) : end], [name(state, row_id) for row_id in people.index[end - len(ids) : end]]
        )
        for ids, end in zip(sets, ends, strict=True)
    ]


def rows_html(state: State, ids: Sequence[Hashable]) -> Markup:
    return each_html(state, [ids])[0]


def pair_html(state: State, pair: Pair) -> Markup:
    """As `rows_html`, also for a person and their copy."""
    if not pair.swapped:
        return rows_html(state, [pair.a, pair.b])
    people = pd.concat(pair_rows(state.dataset, [pair]))[compared(state.dataset)]
    return differences_html(cells(people, state.dataset.words), [name(state, pair.a), "their copy"])


LEARNERS = ["weighted", *(name for name, kind in METRICS.items() if kind.learns and name != "weighted")]


class Learner(param.Parameterized):
    """`fit` is the job that fits it and `suggestions` the one that chooses pairs. `earlier` is the fit before."""

    settings = param.Parameter(MetricSettings())
    skipped = param.Parameter((), doc="The ids of the pairs that the analyst has passed over.")
    lesson = param.Parameter(doc="The pairs that the jobs work from.")
    passed = param.Parameter((), doc="The skipped pairs that the jobs work from.")

    def __init__(self, state: State) -> None:
        super().__init__(lesson=state.pairs)
        self._state = state
        self.earlier: Metric | None = None
        self._follow()
        p, own = state.param, self.param
        self.fit = state.job("Learning from the pairs", fit_on, p.dataset, own.settings, own.lesson, p.device)
        inputs = p.dataset, own.lesson, own.passed, p.device, self.fit
        self.suggestions = state.job("Choosing pairs", pairs_to_label, *inputs, optional=1)
        self.fit.param.watch(lambda event: setattr(self, "earlier", event.old), "value")
        for job in (self.fit, self.suggestions):
            job.param.watch(self._catch_up, "status")
        self.param.watch(self._catch_up, "skipped")
        state.param.watch(self._catch_up, "pairs")
        state.param.watch(self._chosen, "metric_settings")
        state.param.watch(self._follow, "view_state")

    def choose(self, settings: MetricSettings) -> None:
        self._state.remember(taught=asdict(settings))

    def adopt(self) -> None:
        self._state.metric_settings = self.settings

    def _chosen(self, *_: Any) -> None:
        if METRICS[self._state.metric_settings.name].learns:
            self._state.remember(taught=None)
        self._follow()

    def _follow(self, *_: Any) -> None:
        state = self._state
        if taught := state.view_state.get("taught"):
            settings = MetricSettings(**taught)
        elif METRICS[state.metric_settings.name].learns:
            settings = state.metric_settings
        else:
            settings = settings_for(state, LEARNERS[0], state.metric_settings)
        if settings != self.settings:
            self.settings = settings

    def _catch_up(self, *_: Any) -> None:
        # Were each label to restart the work, a quick labeller would never see it end.
        if not any(job.status in ("started", "running") for job in (self.fit, self.suggestions)):
            self.param.update(lesson=self._state.pairs, passed=self.skipped)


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


# The class of the layout within which the keys count in a notebook.
KEYS_AREA = "labelling"

_CSS = files("fairlab.ui").joinpath("css", "deck.css").read_text(encoding="utf-8")


class Move(NamedTuple):
    """The key "y", "n", "s" or "u", the card that it was meant for, and the card shown after it, if any."""

    turn: int
    key: str
    card: int
    following: int | None


class Deck(ReactiveHTML):
    """Calls `play(moves)` with the moves that are new. `play` must then `deal`.

    The keys count while the focus is inside a layout of the class `KEYS_AREA`. On a served page they also count while
    the deck shows and the focus is in no field or list. Not so in a notebook, where letters are commands on cells.
    """

    hand = param.Dict({"heard": 0, "queue": [], "past": [], "last": ""})
    moves = param.String("[]")

    _template = """
        <div id="answers" class="answers">
            <button data-key="y" class="judges">Comparable (Y)</button>
            <button data-key="n" class="judges">Not comparable (N)</button>
            <button data-key="s">Skip (S)</button>
            <button data-key="u">Undo (U)</button>
        </div>
        <div id="said" class="note last" role="status"></div>
        <div id="face"></div>
    """
    _scripts = {  # noqa: RUF012
        "render": f"""
            state.unheard = []
            state.listening?.abort()
            state.listening = new AbortController()
            state.press = (key) => {{
                const card = key == "u" ? state.past.at(-1) : state.queue[0]
                if (!card) return
                const turn = (state.unheard.at(-1)?.turn ?? data.hand.heard) + 1
                state.unheard.push({{turn, key, card, following: key == "u" ? card : state.queue[1]}})
                data.moves = JSON.stringify(state.unheard.map((m) => [m.turn, m.key, m.card.id, m.following?.id]))
                self.draw()
            }}
            const listen = (event) => {{
                const path = event.composedPath(), key = event.key?.toLowerCase()
                const fields = "textarea, input:not([type=range], [type=checkbox], [type=radio])"
                const inside = path.some((node) => node === state.area)
                // A list takes a letter for the start of a choice, except the one beside the pairs.
                const listed = !inside && path.some((node) => node.matches?.("select, .choices"))
                const typing = listed || path[0].isContentEditable || path[0].matches?.(fields)
                const shown = answers.offsetWidth && getComputedStyle(answers).visibility == "visible"
                const meant = shown && (inside || !document.querySelector(".jp-Notebook"))
                const plain = !(event.ctrlKey || event.metaKey || event.altKey)
                if (typing || !meant || !plain || !["y", "n", "s", "u"].includes(key)) return
                event.preventDefault()
                event.stopPropagation()
                if (!event.repeat) state.press(key)
            }}
            let area = view
            while (area.parent && !area.model.css_classes?.includes("{KEYS_AREA}")) area = area.parent
            state.area = Object.assign(area.el, {{tabIndex: 0}})
            window.addEventListener("keydown", listen, {{capture: true, signal: state.listening.signal}})
            for (const answer of answers.children) {{
                // The second click of a double click would judge a pair that nobody has seen.
                const judges = answer.classList.contains("judges")
                answer.onclick = (event) => judges && event.detail > 1 || state.press(answer.dataset.key)
            }}
            self.draw()
        """,
        "draw": """
            let {heard, queue, past, last} = data.hand
            state.unheard = state.unheard.filter((move) => move.turn > heard)
            for (const {key, card, following} of state.unheard) {
                past = key == "u" ? past.slice(0, -1) : [...past, card]
                queue = queue.filter((other) => other.id != card.id && other.id != following?.id)
                if (following) queue.unshift(following)
            }
            Object.assign(state, {queue, past})
            face.innerHTML = queue[0]?.html ?? ""
            said.textContent = last
            for (const answer of answers.children) answer.disabled = !(answer.dataset.key == "u" ? past : queue).length
        """,
        "hand": "self.draw()",
        "remove": "state.listening?.abort()",
    }

    def __init__(self, play: Callable[[list[Move]], None], **params: Any) -> None:
        super().__init__(stylesheets=[STYLE, _CSS], sizing_mode="stretch_width", margin=(4, 10), **params)
        self._play, self._heard = play, 0

    @param.depends("moves", watch=True)
    def _hear(self) -> None:
        if moves := [Move(*move) for move in json.loads(self.moves) if move[0] > self._heard]:
            self._heard = moves[-1].turn
            self._play(moves)

    def deal(self, queue: dict[int, str], past: dict[int, str], last: str) -> None:
        """Send the coming cards, those that can be taken back, and a line on the last move. Cards are markup by id."""
        cards = [[{"id": number, "html": str(html)} for number, html in part.items()] for part in (queue, past)]
        self.hand = {"heard": self._heard, "queue": cards[0], "past": cards[1], "last": last}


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
