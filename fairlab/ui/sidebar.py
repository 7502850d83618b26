"""What surrounds every screen: the sidebar with the table and its roles, and the questions that come before results."""

from functools import partial
from typing import Any, NamedTuple

from markupsafe import Markup

from fairlab._utils.text import counted
from fairlab.data.examples import EXAMPLES, example_options
from fairlab.data.guesses import FAVOURABLE, OUTCOME, PROTECTED, doubts, sentences
from fairlab.ui import roles
from fairlab.ui.edits import with_example_options, with_spec
from fairlab.ui.parts import Part, Parts, card, caution, column, controls, note, row, with_actions
from fairlab.ui.state import State, from_example
from fairlab.ui.upload import table_upload
from fairlab.ui.view import View, cached, fold, link, status
from fairlab.ui.widgets import FIELD, button, select, slider


class _Step(NamedTuple):
    question: str
    hint: str
    controls: View
    guess: tuple[str, str] | None  # the last step settles all that remain


_STEPS = (
    _Step("Which column holds the decision?", "It may also be a score or an amount.", cached(roles.outcome), OUTCOME),
    _Step("Which outcomes are favourable?", "Leave out those that mean undecided.", roles.sides, FAVOURABLE),
    _Step("Which attributes are protected?", "Their groups are compared.", cached(roles.protected), PROTECTED),
    _Step(
        "Which columns are legitimate grounds?",
        "Keep only what may fairly count and was known before the decision.",
        cached(roles.grounds),
        None,
    ),
)
_ASKED = {step.guess[0] for step in _STEPS if step.guess}
_QUESTION = Markup('<b>{}</b> <span class="note">{}</span>')
# A button that has just appeared takes no click, so that a double click cannot answer two questions.
_ANSWER: dict[str, Any] = {
    "primary": True,
    "stylesheets": ["@keyframes settling { from, to { pointer-events: none; } } :host { animation: settling 0.5s; }"],
}
# A narrow window starts with the sidebar folded, and a wide one with it open. The button flips either.
_SIDE_CSS = """
:host(.side) { background: var(--fl-panel); min-height: var(--fl-page-height, 0); }
:host(.side) { align-self: stretch !important; height: auto !important; }
@media (min-width: 901px) { :host(.side.flipped) { display: none; } :host(.flip.flipped) { scale: -1 1; } }
@media (max-width: 900px) { :host(.side:not(.flipped)) { display: none; } :host(.flip:not(.flipped)) { scale: -1 1; } }
"""


def with_sidebar(state: State, *content: Any) -> Part:
    """The content beside the sidebar, under the progress and errors of loading."""
    flipped, flip = state.choice("sidebar_flipped", False)
    classes = ["flipped"] if flipped else []
    side = column(_source, _roles, width=240, css_classes=["side", *classes], stylesheets=[_SIDE_CSS])
    look: dict[str, Any] = {"width": 16, "margin": (6, 0, 0, 4), "description": "Hide or show the sidebar"}
    look |= {"css_classes": ["quiet", "flip", *classes], "stylesheets": [_SIDE_CSS]}
    loading = status(state.loading) if state.loading.status in ("running", "failed") else None
    return row(
        side,
        button("«", lambda: flip(not flipped), **look),
        column(column(loading), content, styles={"min-width": "0"}),
    )


def _source(state: State) -> Parts:
    source, dataset = state.source, state.dataset
    people = f", for {dataset.people:,} people" if dataset.spec.count else ""
    yield Markup('<div class="source" style="margin-top: 6px">{}</div>').format(source.name)
    yield note(f"{len(dataset):,} of {counted(len(dataset.table), 'row')} in use{people}")

    def load(name: str | None) -> None:
        if name is not None:
            state.load(partial(from_example, name))

    example = source.name if source.kind == "example" else None
    yield select("Example", roles.or_none(EXAMPLES), example, load, **FIELD)
    if example and "bias" in (options := example_options(example) | source.options):
        yield slider(
            "Planted bias",
            (0, 0.5, 0.01),
            options["bias"],
            lambda new: state.edit(with_example_options, {"bias": new}),
            **FIELD,
        )
    yield table_upload
    if len(devices := state.param.device.objects) > 1:
        yield select("Compute on", devices, state.device, partial(setattr, state, "device"), **FIELD)


def _roles(state: State) -> Part:
    spec = state.dataset.spec
    in_use = any((spec.count, spec.weight, spec.cluster, spec.pool, spec.truth))
    more = fold("Truth, counts, weights and pools", cached(roles.row_roles), opened=in_use)
    return column(
        [step.controls for step in _STEPS], more, styles={"border-top": "1px solid var(--fl-line)"}, margin=(6, 0)
    )


def behind_questions(state: State, view: View, screen: str | None = None, withheld: bool = True) -> Parts:
    """`view` under the questions about the table. While one is open the view is `withheld`, except on Data.

    `screen` is the title of the workbench's open screen. A screen on its own has none.
    """
    look = None if screen in (None, "Data") else link(state, "Look at the table", "Data", "Rows")
    yield column(_guesses(state, screen, look), _question(state, look))
    yield column(None if state.asking and withheld and screen != "Data" else view)


def _question(state: State, look: Part | None) -> Parts:
    """The first open question, with a button for each answer. One about a guessed outcome waits for that guess."""
    if (questions := state.dataset.questions) and not doubts(state.guessed):
        first, more = questions[0], counted(len(questions) - 1, "more question")
        hint = "The results depend on the answer." + (f" {more} may follow." if len(questions) > 1 else "")
        answers = [
            button(answer, partial(_answer, state, changes), key=(first.question, answer), **_ANSWER)
            for answer, changes in first.choices.items()
        ]
        yield card(_QUESTION.format(first.question, hint), controls(answers, look), key="question")


def _answer(state: State, changes: dict[str, Any]) -> None:
    state.edit(with_spec, state.dataset.spec.updated(**changes))


def _guesses(state: State, screen: str | None, look: Part | None) -> Parts:
    """Four questions that turn the guesses about a new table into the analyst's own choices.

    They show on the Overview, and wherever a guess is in doubt. Elsewhere a notice stands in for them.
    """
    in_doubt, place = bool(doubts(state.guessed)), None
    if in_doubt or (screen in ("Overview", None) and not state.asking):
        guessed = (place for place, step in enumerate(_STEPS) if step.guess in state.guessed)
        place = state.view_state.get("setup_step")
        place = next(guessed, None) if place is None else place
    if place is not None:
        yield _step(state, place, in_doubt, look)
    others = {key: text for key, text in state.guessed.items() if place is None or key[0] not in _ASKED}
    if told := sentences(others):
        confirm = button("Confirm", partial(_confirm_all, state)) if place is None else None
        yield with_actions(caution(" ".join(told)), confirm, key="guesses")


def _step(state: State, place: int, in_doubt: bool, look: Part | None) -> Part:
    if state.view_state.get("setup_step") is None and OUTCOME in state.guessed:
        state.remember(setup_step=place)  # The first answer settles its guess, and must not move the question on.
    step = _STEPS[place]
    doubt = state.guessed.get(step.guess)
    hint = f"{doubt} Please check the guess." if doubt else step.hint
    if step.guess == OUTCOME and not in_doubt:
        hint += " The results below rest on guesses."
    question = with_actions(
        _QUESTION.format(f"{place + 1} of {len(_STEPS)}. {step.question}", hint),
        look if in_doubt else None,
        button("Confirm all", partial(_confirm_all, state), quiet=True) if step.guess else None,
        button("Back", lambda: state.remember(setup_step=place - 1)) if place else None,
        button("Next" if step.guess else "Confirm", partial(_advance, state, place), key=place + 1, **_ANSWER),
    )
    return card(question, step.controls, key="step")


def _confirm_all(state: State) -> None:
    state.param.update(guessed={}, view_state=state.view_state | {"setup_step": None})


def _advance(state: State, place: int) -> None:
    guessed = {key: text for key, text in state.guessed.items() if key != _STEPS[place].guess}
    # Nothing is left to ask once the outcome alone, chosen anew, has had its side confirmed.
    if _STEPS[place].guess is None or not (guessed or state.view_state.get("setup_step") is not None):
        _confirm_all(state)
    else:
        state.param.update(guessed=guessed, view_state=state.view_state | {"setup_step": place + 1})
