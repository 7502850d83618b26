"""Pairs to label, one at a time, with the buttons and keys that answer them.

The browser holds the coming pairs and turns to the next by itself, so that no key waits for the server. Each move
names the card that was on display, and is sent again with every later move until the server has heard it. However
messages are delayed or merged, each is then applied once, in order, and to its own pair.
"""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

import param
from panel.reactive import ReactiveHTML

from fairlab.report.html import STYLE

# The class of the layout within which the keys count in a notebook.
KEYS_AREA = "labelling"

_CSS = files(__package__).joinpath("deck.css").read_text(encoding="utf-8")


class Move(NamedTuple):
    """The key "y", "n", "s" or "u", the card that it was meant for, and the card shown after it, if any."""

    turn: int
    key: str
    card: int
    following: int | None


class Deck(ReactiveHTML):
    """Calls `play(moves)` with the moves that are new. `play` must then `deal`.

    The keys count while the focus is inside a layout of the class `KEYS_AREA`. On a served page they also count while
    the deck shows and the focus is in no text field. Not so in a notebook, where bare letters are commands on cells.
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
                // A closed list is no text field: it would take S for the first letter of a choice.
                const fields = "textarea, input:not([type=range], [type=checkbox], [type=radio])"
                const typing = path[0].isContentEditable || path[0].matches?.(fields)
                const shown = answers.offsetWidth && getComputedStyle(answers).visibility == "visible"
                const inside = path.some((node) => node === state.area)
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
            for (const answer of answers.children) answer.onclick = () => state.press(answer.dataset.key)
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
