"""The sidebar and the questions after an upload, driven through their widgets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import panel as pn
import pytest

from fairlab import InputError, Spec
from fairlab.audit.measures import AuditSettings
from fairlab.ui import DataScreen, Workbench
from fairlab.ui.roles import read_cutoff
from tests.ui.driving import Desk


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


def sidebar(table, spec):
    desk = Desk(DataScreen(table, spec))
    return desk.state, desk


def lines(desk):
    sides = [select for select in desk.layout.select(pn.widgets.Select) if "left out" in select.values]
    return {select.label.replace("\N{NO-BREAK SPACE}", " "): select.value for select in sides}


def test_every_outcome_value_shows_its_count_and_can_change_sides(table):
    state, desk = sidebar(table, Spec("decision", "approved", ["sex"]))
    assert lines(desk) == {
        "blank (20 rows)": "left out",
        "approved (100 rows)": "favourable",
        "refused (60 rows)": "unfavourable",
        "withdrawn (20 rows)": "unfavourable",
    }
    desk["approved ("] = "unfavourable"
    assert "One value must be favourable" in desk.text
    assert lines(desk)["approved (100 rows)"] == "favourable"
    desk["withdrawn ("] = "left out"
    assert (len(state.dataset), state.dataset.spec.leave_out) == (160, ("withdrawn",))
    desk["refused ("] = "favourable"
    assert (state.dataset.spec.favourable, lines(desk)["approved (100 rows)"]) == ("refused", "unfavourable")
    desk["blank ("] = "unfavourable"
    assert (len(state.dataset), state.dataset.favourable.sum()) == (180, 60)


def test_a_number_can_be_values_a_score_or_an_amount(table):
    state, desk = sidebar(table, Spec("repaid", 1, ["sex"]))
    assert desk["Favourable when"].value == "one of these values"
    desk["Outcome"] = "n"
    desk["Favourable when"] = "at or below a cut-off"
    desk["Cut-off"] = "1,5"
    assert (state.dataset.spec.cutoff, state.dataset.favourable.sum()) == (1.5, (table["n"] == 1).sum())
    desk["Outcome"] = "pay"
    desk["Favourable when"] = "a higher amount"
    assert (state.dataset.spec.amount, state.dataset.spec.cutoff) == (True, None)
    desk["999999 ("] = "left out"
    assert (state.dataset.values.max() < 60_000, lines(desk)) == (True, {"999999 (1 row)": "left out"})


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
    state, desk = sidebar(table, spec)
    assert "Also left out: 'rate'" in desk.text
    desk["Compare people on"] = "only the columns listed"
    assert desk["Legitimate grounds"].value == state.dataset.grounds == ["pay", "n", "repaid"]
    desk["Legitimate grounds"] = []
    assert (state.dataset.grounds, "no column" in desk.text) == ([], True)
    desk["Legitimate grounds"] = ["pay", "n"]
    desk.click("Truth, counts")
    desk["People in each row"] = "n"
    desk["What really"] = "repaid"
    assert (state.asking, desk["Its favourable"].value) == (True, [])
    desk["Its favourable"] = ["1"]
    assert state.dataset.spec == replace(spec, features=["pay"], count="n", truth="repaid", truth_favourable="1")
    assert (state.asking, "people" in next(iter(lines(desk)))) == (False, True)
    desk["What really"] = "pay"
    assert ("column of answers" in desk.text, desk["What really"].value) == (True, "repaid")
    desk["People in each row"] = "(none)"
    desk["Compare people on"] = "all but the ignored columns"
    assert state.dataset.grounds == ["pay", "n"]
    desk["Who competed"] = "n"
    assert (state.dataset.grounds, state.dataset.design.clusters.max()) == (["pay"], 2)


def test_a_corrected_outcome_gives_what_naming_it_at_once_gives(german):
    state, desk = sidebar(german[0], Spec("telephone", "yes", ["age"]))
    desk["Outcome"] = "credit"
    assert state.dataset.spec == Spec("credit", "good", ["age"])
    assert "telephone" in state.dataset.grounds


@pytest.mark.parametrize("detour", [["amount"], ["job", "amount"]])
def test_going_back_to_an_outcome_restores_its_sides(german, detour):
    state, desk = sidebar(*german)
    desk["bad ("] = "favourable"
    before = state.dataset.spec
    for name in [*detour, "credit"]:
        desk["Outcome"] = name
    assert (state.dataset.spec, state.guessed, before.favourable) == (before, {}, "bad")


def test_planting_more_bias_keeps_the_work(german):
    state, desk = sidebar(*german)
    desk["Example"] = "payroll"
    assert desk["Planted bias"].value == 0.05
    state.change_spec(ignore=["unbiased_salary", "office"])
    state.audit_settings = AuditSettings(k=5)
    before, paid = (state.dataset.spec, state.choices), state.dataset.values.sum()
    desk["Planted bias"] = 0.5
    assert (state.dataset.spec, state.choices) == before
    assert state.dataset.values.sum() < paid


def test_a_sure_guess_is_pointed_out_until_it_is_changed_or_confirmed(table):
    desk = Desk(Workbench(table[table["decision"] != "withdrawn"]), "Data")
    assert (desk.state.asking, "of 4." in desk.text) == (False, False)
    assert "The outcome, the favourable value and the protected attributes are guesses." in desk.text
    desk["Protected"] = ["n"]
    assert "The outcome and the favourable value are guesses." in desk.text
    desk.click("Confirm")
    assert desk.state.guessed == {}
    desk["Outcome"] = "n"
    assert (desk.state.asking, "2 of 4." in desk.text) == (True, True)


def test_the_questions_confirm_one_guess_at_a_time_even_on_a_double_click(table):
    state, desk = sidebar(table[table["decision"] != "withdrawn"], None)
    for place in range(3):
        assert (f"{place + 1} of 4." in desk.text, len(state.guessed)) == (True, 3 - place)
        onward = desk["Next"]
        onward.clicks += 1
        onward.clicks += 1
    assert "4 of 4." in desk.text
    desk.click("Confirm")
    assert "of 4." not in desk.text


def test_an_open_question_is_a_control_and_no_result_comes_before_its_answer(table):
    desk = Desk(Workbench(table, Spec("decision", "approved", ["sex"])))
    question = desk.state.dataset.questions[0]
    assert (question.question in desk.text, desk.tabs) == (True, [])
    with pytest.raises(InputError, match="'withdrawn'"):
        desk.screen.rates  # noqa: B018
    desk.click("Look at the table")
    assert desk.tabs == ["Data", "Rows"]
    desk.click(next(iter(question.choices)))
    assert (question.question in desk.text, desk.spec.leave_out) == (False, ("withdrawn",))
    assert desk.screen.rates["rows"].sum() == 160
