"""Keyboard shortcuts that keep out of the way of typing."""

import param
from panel.reactive import ReactiveHTML


class Keys(ReactiveHTML):
    """Reports single letters pressed for the layout that holds it.

    They count while the focus is inside that layout. On a served page they also count while the layout shows and
    the focus is in no field. Not so in a notebook, where bare letters are commands on cells.
    """

    letters = param.String(doc="The lower-case letters to listen for.")
    pressed = param.String(doc="The last letter and then a count, so that the same letter twice is two changes.")

    _template = '<span id="anchor"></span>'
    _scripts = {  # noqa: RUF012
        "render": """
            const pad = view.parent.el
            pad.tabIndex = 0
            pad.style.outlineColor = "#b9d9ec"
            state.count = 0
            state.listening?.abort()
            state.listening = new AbortController()
            const listen = (event) => {
                const path = event.composedPath(), letter = event.key?.toLowerCase()
                const typing = path[0].isContentEditable || path[0].matches?.("input, textarea, select")
                const shown = pad.offsetWidth && getComputedStyle(pad).visibility == "visible"
                const meant = path.includes(pad) || (shown && !document.querySelector(".jp-Notebook"))
                const plain = !(event.ctrlKey || event.metaKey || event.altKey)
                if (typing || !meant || !plain || ![...data.letters].includes(letter)) return
                event.preventDefault()
                event.stopPropagation()
                if (!event.repeat) data.pressed = letter + Date.now() + ++state.count
            }
            window.addEventListener("keydown", listen, {capture: true, signal: state.listening.signal})
        """,
        "remove": "state.listening?.abort()",
    }
