"""The notice, above every screen, of what fairlab has guessed."""

from typing import Any

from fairlab.report.html import cautions_html
from fairlab.ui.guessed import sentences
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, row


class GuessNotice(View):
    def _build(self) -> Any:
        state = self._state
        self._text = Text()
        self._confirm = button("Confirm", lambda: state.param.update(guessed={}), margin=(6, 10, 3, 0))
        notice = row(self._text, self._confirm)

        def show() -> None:
            self._text.say(cautions_html(sentences(state.guessed, state.dataset.spec), most=4))
            notice.visible = bool(state.guessed)

        self._watch(show, state.param.guessed)
        return notice
