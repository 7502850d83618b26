"""The notice, above every screen, of what fairlab has guessed."""

from typing import Any

from fairlab.data.guessed import sentences
from fairlab.ui.setup import confirm_all
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, with_actions

_FIRST = "Overview"


class GuessNotice(View):
    def _build(self) -> Any:
        state = self._state
        self._text = Text(kind="caution")
        self._confirm = button("Confirm", lambda: confirm_all(state))
        notice = with_actions(self._text, self._confirm)

        def show() -> None:
            self._text.say(" ".join(sentences(state.guessed, state.dataset.spec)))
            # The Overview asks about each guess itself.
            notice.visible = bool(state.guessed) and not (state.has_workbench and state.tabs.get((), _FIRST) == _FIRST)

        self._watch(show, state.param.guessed, state.param.tabs)
        return notice
