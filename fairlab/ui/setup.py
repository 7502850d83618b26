"""Four questions that turn the guesses about a new table into the analyst's own choices."""

from typing import Any, NamedTuple

from markupsafe import Markup

from fairlab._utils.frames import counted, listing
from fairlab.data.dataset import Dataset
from fairlab.data.guessed import FAVOURABLE, OUTCOME, PROTECTED, is_unsure
from fairlab.ui.grounds import Grounds, Protected
from fairlab.ui.sides import OutcomeColumn, Sides
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, card, column, row, with_actions


class _Step(NamedTuple):
    question: str
    hint: str
    controls: type[View]
    guess: tuple[str, str] | None  # the last step settles all that remain


_STEPS = (
    _Step("Which column holds the decision?", "It may also be a score or an amount.", OutcomeColumn, OUTCOME),
    _Step("Which outcomes are favourable?", "Leave out those that mean undecided.", Sides, FAVOURABLE),
    _Step("Which attributes are protected?", "Their groups are compared.", Protected, PROTECTED),
    _Step(
        "Which columns are legitimate grounds?",
        "Keep only what may fairly count and was known before the decision.",
        Grounds,
        None,
    ),
)
_UNSURE = "Nothing in the table says which is the good one, so please check."


def confirm_all(state: State) -> None:
    state.param.update(guessed={}, view_state=state.view_state | {"setup_step": None})


def _copies(dataset: Dataset) -> list[str]:
    cautions = [caution for caution in dataset.cautions if caution.kind in ("leak", "repeat")]
    return list(dict.fromkeys(name for caution in cautions for name in caution.columns))


class Setup(View):
    """Shows while something is guessed, and once begun, until it is finished."""

    def _build(self) -> Any:
        state = self._state
        self._question, self._guesses, self._copies_text = Text(), Text(kind="note"), Text(kind="caution")
        self._back = button("Back", lambda: state.remember(setup_step=(self._step() or 1) - 1), margin=(2, 4))
        self._next = button("Next", self._advance, primary=True, margin=(2, 4))
        self._all = button("Confirm all", lambda: confirm_all(state), quiet=True, margin=(2, 10))
        self._leave_out = button("Leave out", self._guarded(self._drop_copies))
        self._copies_row = with_actions(self._copies_text, self._leave_out)
        self._views = [step.controls(state) for step in _STEPS]
        self._copies = state.job("Checking the columns", _copies, state.param.dataset)
        self._card = card(
            row(self._question, self._all, self._back, self._next, margin=(0, 6, 0, 0)),
            column(*(view._layout for view in self._views)),
            self._copies_row,
            self._guesses,
        )
        self._watch(self._show, state.param.guessed, state.param.view_state, state.param.dataset)
        self._watch(self._show_copies, self._copies.param.status, self._copies.param.value)
        return self._card

    def _step(self) -> int | None:
        """The open question: where the analyst has got to, or else the first that is still guessed."""
        state = self._state
        if (begun := state.view_state.get("setup_step")) is not None or not state.guessed:
            return begun
        return next(place for place, step in enumerate(_STEPS) if step.guess is None or step.guess in state.guessed)

    def _show(self) -> None:
        state, place = self._state, self._step()
        self._card.visible = place is not None
        self._open_children = [] if place is None else [self._views[place]]
        for view in self._views:
            view._layout.visible = view in self._open_children
            view._set_active(view._layout.visible)
        if place is None:
            return
        if state.view_state.get("setup_step") is None and OUTCOME in state.guessed:
            # The first answer settles its guess, and the question must not move on by itself.
            state.remember(setup_step=place)
        step, last = _STEPS[place], place == len(_STEPS) - 1
        unsure = step.guess == FAVOURABLE and is_unsure(state.guessed, state.dataset.spec)
        opening = "The results below rest on guesses." if step.guess == OUTCOME else ""
        self._question.say(
            Markup('<b>{} of {}. {}</b> <span class="note">{} {}</span>').format(
                place + 1, len(_STEPS), step.question, _UNSURE if unsure else step.hint, opening
            )
        )
        self._back.visible, self._all.visible = place > 0, not last
        self._next.label = "Confirm" if last else "Next"
        self._guesses.say(" ".join(filter(None, state.guessed.values())))
        self._show_copies()

    def _show_copies(self) -> None:
        job, asked = self._copies, self._step() == len(_STEPS) - 1
        if asked and job.status == "outdated":
            job.request()
        names = job.value if asked and job.status == "ready" else []
        self._copies_row.visible = bool(names)
        self._copies_text.say(f"Likely copies of the outcome or of a protected attribute: {listing(names, 3)}.")
        self._leave_out.label = f"Leave out {counted(len(names), 'column')}"

    def _drop_copies(self) -> None:
        self._state.leave_out(self._copies.value)

    def _advance(self) -> None:
        state, place = self._state, self._step()
        if place is None or place == len(_STEPS) - 1:
            confirm_all(state)
            return
        guessed = {key: text for key, text in state.guessed.items() if key != _STEPS[place].guess}
        state.param.update(guessed=guessed, view_state=state.view_state | {"setup_step": place + 1})
