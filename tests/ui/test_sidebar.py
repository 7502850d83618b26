"""The sidebar and the questions after an upload, driven through their widgets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, Spec
from fairlab.audit.measures import AuditSettings
from fairlab.ui.roles import read_cutoff
from fairlab.ui.sidebar import Asking, Setup, _Roles, _Source
from fairlab.ui.state import State, from_frame


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    decision = np.resize(["approved"] * 5 + ["refused"] * 3 + ["withdrawn", None], 200)
    return pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], 200),
            "pay": [999_999, *random.integers(20_000, 60_000, 199)],
            "n": random.integers(1, 4, 200),
            "repaid": random.integers(0, 2, 200),
            "rate": np.where(decision == "approved", random.random(200), np.nan),
            "decision": decision,
        }
    )


def shown(view, state):
    (made := view(state)).__panel__()
    return made


def sidebar(table, spec):
    state = State(**from_frame(table, spec))
    return state, shown(_Roles, state)


def lines(roles):
    return {line.label.replace("\N{NO-BREAK SPACE}", " "): line.value for line in roles.sides._lines.values()}


def test_every_outcome_value_shows_its_count_and_can_change_sides(table):
    state, roles = sidebar(table, Spec("decision", "approved", ["sex"]))
    assert lines(roles) == {
        "blank (20 rows)": "left out",
        "approved (100 rows)": "favourable",
        "refused (60 rows)": "unfavourable",
        "withdrawn (20 rows)": "unfavourable",
    }
    roles.sides._lines["approved"].value = "unfavourable"
    assert "One value must be favourable" in roles.sides._notice.object
    assert lines(roles)["approved (100 rows)"] == "favourable"
    roles.sides._lines["withdrawn"].value = "left out"
    assert (len(state.dataset), state.dataset.spec.leave_out) == (160, ("withdrawn",))
    roles.sides._lines["refused"].value = "favourable"
    assert (state.dataset.spec.favourable, lines(roles)["approved (100 rows)"]) == ("refused", "unfavourable")
    roles.sides._lines["(missing)"].value = "unfavourable"
    assert (len(state.dataset), state.dataset.favourable.sum()) == (180, 60)


def test_a_number_can_be_values_a_score_or_an_amount(table):
    state, roles = sidebar(table, Spec("repaid", 1, ["sex"]))
    sides = roles.sides
    assert (sides._kind.visible, sides._kind.value) == (True, "one of these values")
    roles.outcome._outcome.value = "n"
    sides._kind.value = "at or below a cut-off"
    sides._cutoff.value = "1,5"
    assert (state.dataset.spec.cutoff, state.dataset.favourable.sum()) == (1.5, (table["n"] == 1).sum())
    roles.outcome._outcome.value = "pay"
    sides._kind.value = "a higher amount"
    assert (state.dataset.spec.amount, state.dataset.spec.cutoff) == (True, None)
    sides._lines["999999"].value = "left out"
    assert (state.dataset.values.max() < 60_000, lines(roles)) == (True, {"999999 (1 row)": "left out"})


@pytest.mark.parametrize(
    ("typed", "cutoff"),
    [("4,5", 4.5), ("0,125", 0.125), ("−2.5", -2.5), ("50 000", 50_000), ("Median", "median"), ("", None)],
)
def test_a_cutoff_is_read_as_meant(typed, cutoff):
    assert read_cutoff(typed) == cutoff


@pytest.mark.parametrize("typed", ["4,500", "1.234,5", "high"])
def test_an_unclear_cutoff_is_refused(typed):
    with pytest.raises(InputError, match="Write it as in"):
        read_cutoff(typed)


def test_grounds_and_the_roles_of_rows(table):
    spec = Spec("decision", "approved", ["sex"], leave_out="withdrawn")
    state, roles = sidebar(table, spec)
    assert "&#39;rate&#39;" in roles.grounds._left_out.object
    roles.grounds._how.value = "only the columns listed"
    assert roles.grounds._names.value == state.dataset.grounds == ["pay", "n", "repaid"]
    roles.grounds._names.value = []
    assert (state.dataset.grounds, "no column" in roles.grounds._left_out.object) == ([], True)
    roles.grounds._names.value = ["pay", "n"]
    rows = shown(lambda _: roles.rows, state)
    rows._selects["count"].value = "n"
    rows._selects["truth"].value = "repaid"
    assert (state.asking, rows._truly.value) == (True, [])
    rows._truly.value = ["1"]
    assert state.dataset.spec == replace(spec, features=["pay"], count="n", truth="repaid", truth_favourable="1")
    assert (state.asking, "people" in next(iter(lines(roles)))) == (False, True)
    rows._selects["truth"].value = "pay"
    assert ("column of answers" in rows._notice.object, rows._selects["truth"].value) == (True, "repaid")
    rows._selects["count"].value = ()
    roles.grounds._how.value = "all but the ignored columns"
    assert state.dataset.grounds == ["pay", "n"]
    rows._selects["pool"].value = "n"
    assert (state.dataset.grounds, state.dataset.design.clusters.max()) == (["pay"], 2)


def test_a_corrected_outcome_gives_what_naming_it_at_once_gives(german):
    state, roles = sidebar(german[0], Spec("telephone", "yes", ["age"]))
    roles.outcome._outcome.value = "credit"
    assert state.dataset.spec == Spec("credit", "good", ["age"])
    assert "telephone" in state.dataset.grounds


@pytest.mark.parametrize("detour", [["amount"], ["job", "amount"]])
def test_going_back_to_an_outcome_restores_its_sides(german, detour):
    state, roles = sidebar(*german)
    roles.sides._lines["bad"].value = "favourable"
    before = state.dataset.spec
    for name in [*detour, "credit"]:
        roles.outcome._outcome.value = name
    assert (state.dataset.spec, state.guessed, before.favourable) == (before, {}, "bad")


def test_planting_more_bias_keeps_the_work(german):
    state = State(**from_frame(*german))
    source = shown(_Source, state)
    source._example.value = "payroll"
    assert source._bias.value == 0.05
    state.change_spec(ignore=["unbiased_salary", "office"])
    state.audit_settings = AuditSettings(k=5)
    before, paid = (state.dataset.spec, state.choices), state.dataset.values.sum()
    source._bias.value = 0.5
    source._plant_bias()
    assert (state.dataset.spec, state.choices) == before
    assert state.dataset.values.sum() < paid


def test_a_sure_guess_is_pointed_out_until_it_is_changed_or_confirmed(table):
    state, roles = sidebar(table[table["decision"] != "withdrawn"], None)
    state.has_workbench, state.tabs = True, {(): "Rules"}
    setup = shown(Setup, state)
    assert (state.asking, setup._card.visible) == (False, False)
    assert "The outcome, the favourable value and the protected attributes are guesses." in setup._text.object
    roles.protected._protected.value = ["n"]
    assert "The outcome and the favourable value are guesses." in setup._text.object
    setup._confirm.clicks += 1
    assert state.guessed == {}
    roles.outcome._outcome.value = "n"
    assert (state.asking, setup._card.visible, "2 of 4" in setup._question.object) == (True, True, True)


def test_the_questions_confirm_one_guess_at_a_time_even_on_a_double_click(table):
    state = State(**from_frame(table[table["decision"] != "withdrawn"], None))
    setup = shown(Setup, state)
    for place, onward in enumerate(setup._next[:3]):
        assert (f"{place + 1} of 4" in setup._question.object, len(state.guessed)) == (True, 3 - place)
        onward.clicks += 1
        onward.clicks += 1
    assert setup._card.visible
    setup._next[3].clicks += 1
    assert not setup._card.visible


def test_an_open_question_is_a_control_and_no_result_comes_before_its_answer(table):
    state = State(**from_frame(table, Spec("decision", "approved", ["sex"])))
    asking = shown(Asking, state)
    assert (state.asking, asking._card.visible) == (True, True)
    with pytest.raises(InputError, match="'withdrawn'"):
        state.jobs["rates"].result()
    asking._answers[0].clicks += 1
    assert (state.asking, asking._card.visible, state.dataset.spec.leave_out) == (False, False, ("withdrawn",))
    assert state.jobs["rates"].result()["rows"].sum() == 160
