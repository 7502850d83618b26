"""What surrounds every screen: the sidebar with the table and its roles, and the questions that come before results."""

from functools import partial
from typing import Any, NamedTuple

import panel as pn
from markupsafe import Markup

from fairlab._utils.text import counted
from fairlab.data.examples import EXAMPLES, example_options
from fairlab.data.guesses import FAVOURABLE, OUTCOME, PROTECTED, doubts, sentences
from fairlab.ui.roles import FIELD, Grounds, OutcomeColumn, Protected, RowRoles, Sides
from fairlab.ui.state import State, from_example
from fairlab.ui.upload import TableUpload
from fairlab.ui.view import Status, View
from fairlab.ui.widgets import Text, button, card, column, controls, row, with_actions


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
_ASKED = {step.guess[0] for step in _STEPS if step.guess}
_FIRST, _DATA = "Overview", "Data"
# A button that has just appeared takes no click, so that a double click cannot answer two questions.
_SETTLING_CSS = """
@keyframes settling { from, to { pointer-events: none; } }
:host { animation: settling 0.5s; }
"""


def confirm_all(state: State) -> None:
    state.param.update(guessed={}, view_state=state.view_state | {"setup_step": None})


def _open_screen(state: State) -> str | None:
    """The title of the workbench's open screen. A screen on its own has none."""
    return state.tabs.get((), _FIRST) if state.has_workbench else None


class Asking(View):
    """The first open question about the table, with a button for each answer."""

    def _build(self) -> Any:
        state = self._state
        self._question, self._answers = Text(), controls()
        self._look = self._link("Look at the table first", _DATA, "Rows", quiet=True)
        self._card = card(self._question, self._answers)
        self._watch(self._show, state.param.dataset, state.param.guessed, state.param.tabs)
        return self._card

    def _show(self) -> None:
        state, questions = self._state, self._state.dataset.questions
        # A question about a guessed outcome waits until that guess is confirmed.
        self._card.visible = bool(questions) and not doubts(state.guessed)
        if questions:
            more = f"{counted(len(questions) - 1, 'more question')} may follow." if len(questions) > 1 else ""
            text = Markup('<b>{}</b> <span class="note">The results depend on the answer. {}</span>')
            self._question.say(text.format(questions[0].question, more))
            answers = [
                button(answer, self._guarded(partial(state.answer, changes)), primary=True, stylesheets=[_SETTLING_CSS])
                for answer, changes in questions[0].choices.items()
            ]
            self._look.visible = _open_screen(state) not in (None, _DATA)
            self._answers.objects = [*answers, self._look]


class Setup(View):
    """Four questions that turn the guesses about a new table into the analyst's own choices.

    They show on the Overview, and wherever a guess is in doubt. Elsewhere a notice stands in for them.
    """

    def _build(self) -> Any:
        state = self._state
        self._question, self._text = Text(), Text(kind="caution")
        self._back = button("Back", lambda: state.remember(setup_step=(self._step() or 1) - 1), margin=(2, 4))
        look: dict[str, Any] = {"primary": True, "margin": (2, 4), "stylesheets": [_SETTLING_CSS]}
        self._next = [
            button("Next" if step.guess else "Confirm", partial(self._advance, place), **look)
            for place, step in enumerate(_STEPS)
        ]
        self._all = button("Confirm all", lambda: confirm_all(state), quiet=True, margin=(2, 10))
        self._look = self._link("Look at the table", _DATA, "Rows", quiet=True, margin=(2, 10))
        self._views = [step.controls(state) for step in _STEPS]
        self._card = card(
            row(self._question, self._look, self._all, self._back, *self._next, margin=(0, 6, 0, 0)),
            column(*(view._layout for view in self._views)),
        )
        self._confirm = button("Confirm", lambda: confirm_all(state))
        self._reminder = with_actions(self._text, self._confirm)
        self._watch(self._show, state.param.guessed, state.param.view_state, state.param.dataset, state.param.tabs)
        return column(self._card, self._reminder)

    def _step(self) -> int | None:
        """The open question: where the analyst has got to, or else the first that is still guessed."""
        state = self._state
        if (begun := state.view_state.get("setup_step")) is not None:
            return begun
        return next((place for place, step in enumerate(_STEPS) if step.guess in state.guessed), None)

    def _show(self) -> None:
        state, screen, in_doubt = self._state, _open_screen(self._state), bool(doubts(self._state.guessed))
        place = self._step() if in_doubt or (screen in (_FIRST, None) and not state.asking) else None
        self._card.visible = place is not None
        others = {key: text for key, text in state.guessed.items() if place is None or key[0] not in _ASKED}
        self._text.say(" ".join(told := sentences(others)))
        self._reminder.visible, self._confirm.visible = bool(told), place is None
        self._open_children = [] if place is None else [self._views[place]]
        for view, onward in zip(self._views, self._next, strict=True):
            view._layout.visible = onward.visible = view in self._open_children
            view._set_active(view._layout.visible)
        if place is None:
            return
        if state.view_state.get("setup_step") is None and OUTCOME in state.guessed:
            # The first answer settles its guess, and the question must not move on by itself.
            state.remember(setup_step=place)
        step = _STEPS[place]
        doubt = state.guessed.get(step.guess)
        hint = f"{doubt} Please check the guess." if doubt else step.hint
        if step.guess == OUTCOME and not in_doubt:
            hint += " The results below rest on guesses."
        text = Markup('<b>{} of {}. {}</b> <span class="note">{}</span>')
        self._question.say(text.format(place + 1, len(_STEPS), step.question, hint))
        self._back.visible, self._all.visible = place > 0, step.guess is not None
        self._look.visible = in_doubt and screen not in (None, _DATA)

    def _advance(self, place: int) -> None:
        state = self._state
        guessed = {key: text for key, text in state.guessed.items() if key != _STEPS[place].guess}
        # Nothing is left to ask once the outcome alone, chosen anew, has had its side confirmed.
        if _STEPS[place].guess is None or not (guessed or state.view_state.get("setup_step") is not None):
            confirm_all(state)
        else:
            state.param.update(guessed=guessed, view_state=state.view_state | {"setup_step": place + 1})


_WIDTH = 240
# A narrow window starts with the sidebar folded, and a wide one with it open. The button flips either.
_FOLD_CSS = """
@media (min-width: 901px) { :host(.side.flipped) { display: none; } :host(.flip.flipped) { scale: -1 1; } }
@media (max-width: 900px) { :host(.side:not(.flipped)) { display: none; } :host(.flip:not(.flipped)) { scale: -1 1; } }
"""


def behind_questions(view: View, content: Any, withheld: bool = True) -> pn.Column:
    """A view's content under the questions about the table. While one is open, it is `withheld` except on Data."""
    state, questions, main = view._state, [Setup(view._state), Asking(view._state)], column(content)
    view._open_children += questions

    def withhold() -> None:
        main.visible = not (state.asking and withheld and _open_screen(state) != _DATA)

    view._watch(withhold, state.param.asking, state.param.tabs)
    return column(*(question._layout for question in questions), main)


class WithSidebar(View):
    """Subclasses write `_main`. Above it show the progress and errors of loading, and any questions."""

    _shows_results = True

    def _main(self) -> Any:
        raise NotImplementedError

    def _build(self) -> Any:
        loading = self._state.loading
        status = Status(loading)

        def report() -> None:
            status.update()
            status.layout.visible = loading.status in ("running", "failed")

        self._watch(report, loading.param.status, loading.param.report)
        parts = [_Source(self._state), _Roles(self._state)]
        self._open_children += parts
        main = behind_questions(self, self._main(), withheld=self._shows_results)
        side = column(
            *(part._layout for part in parts),
            width=_WIDTH,
            css_classes=["side"],
            stylesheets=[_FOLD_CSS],
            styles={
                "background": "var(--fl-panel)",
                "align-self": "stretch",
                "padding-bottom": "8px",
                "height": "auto",
                "min-height": "var(--fl-page-height, 0)",
            },
        )

        def fold() -> None:
            for part in (side, toggle):
                part.css_classes = sorted({*part.css_classes} ^ {"flipped"})

        look: dict[str, Any] = {"css_classes": ["quiet", "flip"], "stylesheets": [_FOLD_CSS]}
        toggle = button("«", fold, description="Hide or show the sidebar", width=16, margin=(6, 0, 0, 4), **look)
        return row(side, toggle, column(status.layout, main, styles={"min-width": "0"}))


class _Source(View):
    def _build(self) -> Any:
        state = self._state
        self._name, self._rows = Text(kind="source", margin=(10, 10, 0, 10)), Text(kind="note")
        self._example = pn.widgets.Select(
            label="Example", options={"(none)": "", **{name: name for name in EXAMPLES}}, **FIELD
        )
        self._bias = pn.widgets.FloatSlider(label="Planted bias", start=0, end=0.5, step=0.01, **FIELD)
        self._open_children.append(upload := TableUpload(state))
        device = pn.widgets.Select.from_param(state.param.device, visible=len(state.param.device.objects) > 1, **FIELD)
        self._on_change(self._load_example, self._example)
        self._on_change(self._plant_bias, self._bias, name="value_throttled")
        self._watch(self._show, state.param.source, state.param.dataset)
        return column(self._name, self._rows, self._example, self._bias, upload._layout, device)

    def _show(self) -> None:
        source, dataset = self._state.source, self._state.dataset
        self._name.say(Markup("{}").format(source.name))
        people = f", for {dataset.people:,} people" if dataset.spec.count else ""
        self._rows.say(f"{len(dataset):,} of {counted(len(dataset.table), 'row')} in use{people}")
        self._example.value = source.name if source.kind == "example" else ""
        options = example_options(source.name) | source.options if source.kind == "example" else {}
        self._bias.param.update(visible="bias" in options, value=options.get("bias", 0))

    def _load_example(self) -> None:
        if self._example.value:
            self._state.load(partial(from_example, self._example.value))

    def _plant_bias(self) -> None:
        self._state.change_example(bias=round(self._bias.value, 2))


class _Roles(View):
    def _build(self) -> Any:
        state = self._state
        self.outcome, self.sides, self.protected = OutcomeColumn(state), Sides(state), Protected(state)
        self.grounds, self.rows = Grounds(state), RowRoles(state)
        self._open_children += [self.outcome, self.sides, self.protected, self.grounds]
        parts, fold = [view._layout for view in self._open_children], self._folded(self.rows)

        def reveal() -> None:
            spec = state.dataset.spec
            fold[1].visible |= any((spec.count, spec.weight, spec.cluster, spec.pool, spec.truth and state.asking))

        self._watch(reveal, state.param.dataset)
        return column(*parts, fold, styles={"border-top": "1px solid var(--fl-line)"}, margin=(6, 0))
