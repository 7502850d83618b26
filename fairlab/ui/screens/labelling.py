"""Two people side by side, and the deck on which such pairs are labelled while a metric learns."""

import json
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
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
from fairlab.ui.edits import renamed
from fairlab.ui.jobs import Job
from fairlab.ui.notebook import in_notebook
from fairlab.ui.parts import Action, Part, Parts, beside, column, controls, css, heading, inline, note, text
from fairlab.ui.screens.metric_choice import metric_controls, settings_for, weight_bars
from fairlab.ui.state import State
from fairlab.ui.view import status
from fairlab.ui.widgets import FIELD, button

# Any more columns than this in which the people agree are folded away.
_MOST_SHARED = 20
# The browser can take back this many moves before it has to hear from the server.
_UNDOABLE = 10
# The class of the layout within which the keys count in a notebook.
KEYS_AREA = "labelling"
_LEARNERS = ["weighted", *(name for name, kind in METRICS.items() if kind.learns and name != "weighted")]


def name(state: State, row_id: Hashable) -> str:
    return state.source.name_row(state.dataset, row_id)


def both(state: State, a: Hashable, b: Hashable) -> str:
    return f"{name(state, a)} and {name(state, b)}"


def marked(state: State, a: Hashable, b: Hashable, comparable: bool) -> str:
    return f"Marked {'' if comparable else 'not '}comparable: {both(state, a, b)}."


def mark_buttons(mark: Action, **params: Any) -> Parts:
    yield button("Mark comparable", partial(mark, True), **params)
    yield button("Mark not comparable", partial(mark, False), **params)


def compared(dataset: Dataset) -> list[str]:
    """The columns that a metric sees."""
    return [*dataset.features, *dataset.vectors]


def cells(people: pd.DataFrame, words: Words) -> pd.DataFrame:
    """The values as they are shown, under their columns' labels."""

    def cell(column: str, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return f"{', '.join(f'{number:.2g}' for number in value[:3])}… ({shown(value)})"
        return words.value(column, MISSING) if pd.isna(value) else words.spec.value_label(column, value) or shown(value)

    texts = [[cell(column, value) for value in values] for column, values in people.items()]
    return pd.DataFrame(texts, map(words.column, people.columns), range(len(people)), dtype=object).T


def values_table(person: pd.DataFrame, words: Words) -> pd.DataFrame:
    """One person's `cells`, a line a column."""
    return cells(person, words).iloc[0].rename_axis("Column").reset_index(name="Value")


def differences_html(people: pd.DataFrame, headings: list[str]) -> Markup:
    """People (rows of `cells`) side by side in the columns in which they differ, and then what they share."""
    values = people.to_numpy()
    lines, differ = np.vstack([people.columns.to_numpy(dtype=object), values]).T, (values != values[0]).any(axis=0)
    title = "They differ in" if differ.any() else "They differ in nothing"
    table = table_html(pd.DataFrame(lines[differ], columns=[title, *headings], dtype=object))
    shared = [Markup("<span>{} <b>{}</b></span>").format(*line[:2]) for line in lines[~differ]]
    listed = Markup('<span class="shared">{}</span>').format(Markup("<i> · </i>").join(shared))
    if len(shared) > _MOST_SHARED:
        return table + folded_html(f"They agree in {len(shared)} other columns", listed)
    return table + note(Markup("They share: ") + listed) if shared else table


def each_html(state: State, *sets: Sequence[Hashable]) -> Iterable[Markup]:
    """Each set of people side by side. Their outcomes stay hidden: a judgement that saw them would be circular."""
    dataset = state.dataset
    people = dataset.frame.iloc[require_positions(dataset, [row_id for ids in sets for row_id in ids])]
    texts, start = cells(people[compared(dataset)], dataset.words), 0
    for ids in sets:
        rows, start = slice(start, start + len(ids)), start + len(ids)
        yield differences_html(texts.iloc[rows], [name(state, row_id) for row_id in people.index[rows]])


def pair_html(state: State, pair: Pair) -> Parts:
    """Two people side by side, or a person and their copy."""
    if not pair.swapped:
        return each_html(state, [pair.a, pair.b])
    people = pd.concat(pair_rows(state.dataset, [pair]))[compared(state.dataset)]
    return differences_html(cells(people, state.dataset.words), [name(state, pair.a), "their copy"])


def remove_pairs(state: State, pairs: Iterable[Pair]) -> None:
    gone = set(pairs)
    state.remember(removed=(Pairs(pair for pair in state.pairs if pair in gone), state.dataset.spec.id))
    state.pairs = Pairs(pair for pair in state.pairs if pair not in gone)


def put_back_button(state: State, **params: Any) -> Part | None:
    """Each pair returns to its own two people, also if the id column has changed since. Later labels win."""
    removed, named_by = state.view_state.get("removed") or (Pairs(), None)

    def put_back() -> None:
        table, now = named_frame(state.dataset.table), state.dataset.spec.id
        pairs = removed if named_by == now else renamed(removed, row_ids(table, named_by), row_ids(table, now))
        state.param.update(pairs=pairs + state.pairs, view_state=state.view_state | {"removed": None})

    return button(f"Put back {counted(len(removed), 'pair')}", put_back, **params) if removed else None


class Deck(ReactiveHTML):
    """Shows the first card of the `hand`, and sends the `moves` that the hand has not yet heard of, as JSON.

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


class _Card(NamedTuple):
    a: RowId
    b: RowId
    html: str

    def pair(self, comparable: bool = True) -> Pair:
        return Pair(self.a, self.b, comparable, "suggested")


def taught(state: State) -> MetricSettings:
    """The metric that learns on the Pairs screen. A metric that learns and is chosen elsewhere takes its place."""
    used = state.metric_settings
    chosen, used_then = state.view_state.get("taught", (None, None))
    if METRICS[used.name].learns and used != used_then:
        return used
    return chosen or settings_for(state, _LEARNERS[0], used)


class Lesson:
    """The labelling of one dataset: its cards by number, the moves made on them, and the jobs that learn from those."""

    def __init__(self, state: State) -> None:
        self._state, self._dataset = state, state.dataset
        self.cards: list[_Card] = []
        self._numbers: dict[Hashable, int] = {}
        # The card on display, then those that an undo has pushed back. New suggestions never displace these.
        self._front: list[int] = []
        self._keys: dict[int, str] = {}
        self._heard, self._last = 0, ""
        self._jobs: list[Job] = []

    @classmethod
    def of(cls, state: State) -> "Lesson":
        return state.memo(cls.__name__, (), partial(cls, state))

    def jobs(self) -> list[Job]:
        """The fit of the taught metric, and the choice of pairs to suggest."""
        state = self._state
        # Were each label to restart the work, a quick labeller would never see it end.
        if not any(job.busy for job in self._jobs):
            self._known = state.pairs, tuple(self.cards[number][:2] for number, key in self._keys.items() if key == "s")
        pairs, skipped = self._known
        fit = state.job("Learning from the pairs", fit_on, state.dataset, taught(state), pairs, state.device)
        inputs = state.dataset, pairs, skipped, state.device, fit
        self._jobs = [fit, state.job("Choosing pairs", pairs_to_label, *inputs, optional=1)]
        return self._jobs

    def hand(self, suggestions: list[tuple[RowId, RowId]]) -> dict[str, Any]:
        """For the `Deck`: the coming cards, those that can be taken back, and a line on the last move."""
        suggested = {Pair(a, b, True).people: (a, b) for a, b in suggestions}
        if new := {people: ids for people, ids in suggested.items() if people not in self._numbers}:
            for (people, ids), html in zip(new.items(), each_html(self._state, *new.values()), strict=True):
                self._numbers[people] = len(self.cards)
                self.cards.append(_Card(*ids, str(html)))
        judged = {pair.people for pair in self._state.pairs}
        offered = dict.fromkeys([*self._front, *(self._numbers[people] for people in suggested)])
        queue = [n for n in offered if self._keys.get(n) != "s" and self.cards[n].pair().people not in judged]
        self._front = [n for n in self._front if n in queue] or queue[:1]
        piles = {"queue": queue, "past": list(self._keys)[-_UNDOABLE:]}
        cards = {pile: [{"id": n, "html": self.cards[n].html} for n in numbers] for pile, numbers in piles.items()}
        return {"heard": self._heard, "last": self._last, **cards}

    def play(self, moves: str) -> None:
        """A move is its turn, the key "y", "n", "s" or "u", the card that it was meant for, and the one shown next."""
        pairs = self._state.pairs
        for turn, key, number, following in json.loads(moves):
            if turn > self._heard and self._dataset is self._state.dataset:
                self._heard = turn
                pairs = self._undo(number, pairs) if key == "u" else self._answer(number, key, pairs)
                if following is not None:
                    self._front = list(dict.fromkeys([following, *self._front]))
        self._state.pairs = pairs

    def _answer(self, number: int, key: str, pairs: Pairs) -> Pairs:
        card, self._keys[number] = self.cards[number], key
        if key == "s":
            self._last = f"Skipped: {both(self._state, card.a, card.b)}."
            return pairs
        self._last = marked(self._state, card.a, card.b, key == "y")
        return pairs + Pairs([card.pair(key == "y")])

    def _undo(self, number: int, pairs: Pairs) -> Pairs:
        """Only the very label that this move gave is taken away, never one that has come from elsewhere since."""
        card, key = self.cards[number], self._keys.pop(number, None)
        if key in ("y", "n"):
            pairs = Pairs(pair for pair in pairs if pair != card.pair(key == "y"))
        since = card.pair().people in {pair.people for pair in pairs}
        what = "Marked elsewhere since, and kept" if since else "Taken back"
        self._last = f"{what}: {both(self._state, card.a, card.b)}."
        return pairs


def label_view(state: State) -> Part:
    lesson = Lesson.of(state)
    fit, suggestions = lesson.jobs()
    waiting, hand = status(suggestions), lesson.hand(suggestions.value or [])
    deck = Part(Deck, {"hand": hand, "stylesheets": [STYLE, css("deck")], **FIELD}, {"moves": lesson.play}, lesson)
    over = suggestions.status == "ready" and not suggestions.value and not hand["queue"]
    focus = " Click here before using the keys." if in_notebook() else ""
    asking = [
        heading("Should these two people be treated alike?"),
        deck,
        None if hand["queue"] else waiting,
        note("Every pair is labelled or skipped." if over else ""),
        note(f"Outcomes are hidden, so that they cannot sway you.{focus}"),
    ]
    both_sides = beside((470, asking), (400, _learning(state, fit)))
    return column(both_sides, css_classes=[KEYS_AREA], styles={"outline": "none"})


def _learning(state: State, fit: Job) -> Parts:
    def choose(settings: MetricSettings) -> None:
        state.remember(taught=(settings, state.metric_settings))

    metric: Metric | None = fit.value
    yield controls(metric_controls(state, "Metric to teach", _LEARNERS, taught(state), choose))
    learned = "" if metric is None else metric.weights.sentence if metric.weights else metric.summary
    yield text(heading(learned), min_height=52), weight_bars(state, fit, taught(state), choose)
    if metric is not None and metric.weights:
        mark = Markup('<b style="color: var(--fl-{})">{}</b> ')
        marks = [
            mark.format("good", "✓") if right else mark.format("bad", "✗") for right in metric.weights.track["right"]
        ]
        yield metric.weights.track_sentence, Markup().join(marks)
    starter = []
    if generated := [pair for pair in state.pairs if pair.generated]:
        mention = inline(note(f"It also learns from {counted(len(generated), 'generated pair')}."))
        starter = [mention, button("Remove them", partial(remove_pairs, state, generated), quiet=True)]
    yield controls(starter, put_back_button(state, quiet=True), align="center")
    yield cautions_html([] if metric is None else metric.cautions, most=1), status(fit)
