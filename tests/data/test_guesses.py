import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, Spec
from fairlab.data.dataset import prepare
from fairlab.data.guesses import FAVOURABLE, OUTCOME, PROTECTED, guess_roles, suggest_favourable, unconfirmed

ROWS = 200


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "sex": random.choice(["F", "M"], ROWS),
            "approved": random.choice(["yes", "no"], ROWS),
            "income": random.choice(90_000, ROWS, replace=False),
            "owner": random.choice(["yes", "no"], ROWS),
        }
    )


def test_suggested_roles(table, german):
    table["CaseId"] = range(ROWS)
    table["comment"] = [f"called us on day {row}" for row in range(ROWS)]
    assert guess_roles(table)[0] == Spec("approved", "yes", ["sex"], id="CaseId")
    assert guess_roles(german[0])[0] == Spec("credit", "good", ["age"])


def test_suggested_favourable_values():
    assert suggest_favourable(pd.Series([0, 1], name="loan_default")) == {"favourable": "0"}
    assert suggest_favourable(pd.Series([0, 1], name="hired")) == {"favourable": "1"}
    assert suggest_favourable(pd.Series(range(1, 101), name="score")) == {"cutoff": 50}
    assert suggest_favourable(pd.Series([0] * 90 + list(range(5, 15)), name="award")) == {"cutoff": 5}
    assert suggest_favourable(pd.Series(range(1, 101), name="risk_score")) == {"cutoff": 50, "favourable_side": "below"}


@pytest.mark.parametrize(
    ("name", "favourable", "others"),
    [
        ("status", "Offer", ["Rejected", "Withdrawn"]),
        ("status", "Interview", ["Rejected", "unknown"]),
        ("status", "Successful", ["Unsuccessful"]),
        ("status", "Eligible", ["Ineligible"]),
        ("status", "Allow", ["Deny"]),
        ("status", "Invited", ["Not invited"]),
        ("status", "Loan approved", ["Loan not approved", "Pending"]),
        ("status", "Approved, no conditions", ["Rejected, no income"]),
        ("status", "Low risk", ["Medium risk", "High risk"]),
        ("status", "Bewilligt", ["abgelehnt"]),
        ("ineligible", "no", ["yes"]),
        ("not_rejected", "yes", ["no"]),
        ("approved", "1", ["0", "99"]),
    ],
)
def test_an_adverse_value_is_not_guessed_to_be_favourable(name, favourable, others):
    assert suggest_favourable(pd.Series([favourable, *others], name=name)) == {"favourable": favourable}


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1]},
        {"sex": ["F", "M"], "age": [20, 30]},
        {"a": [None, "x"], "b": [None, None]},
        {"day": pd.date_range("2024", periods=30), "key": [f"k{row}" for row in range(30)]},
        {"town": [f"t{row % 1_100}" for row in range(3_300)], "y": [0, 1, 1] * 1_100},
    ],
)
def test_a_suggestion_can_always_be_prepared(columns):
    table = pd.DataFrame(columns)
    assert prepare(table, guess_roles(table)[0], ask=False).favourable.any()


def test_nothing_can_be_suggested_for_a_table_of_blanks():
    with pytest.raises(InputError, match="no values"):
        guess_roles(pd.DataFrame({"a": [None]}))


def test_one_column_is_guessed_for_each_protected_attribute(table):
    table["age"] = 20 + np.arange(ROWS) % 50
    table = table.assign(applicant_sex=1, sex_code=table["sex"].eq("F") * 1, age_over_62=table["age"] > 62)
    spec, _ = guess_roles(table.assign(account_age=table["income"] % 10))
    assert (spec.protected, spec.ignore) == (("sex", "age"), ())
    assert set(prepare(table, spec).left_out) == {"applicant_sex", "sex_code", "age_over_62"}


@pytest.mark.parametrize(
    ("columns", "outcome", "in_doubt"),
    [
        ({"deny": ["yes", "no"]}, "deny", []),
        ({"released": ["Yes", "No"]}, "released", []),
        ({"decision": ["A", "B"]}, "decision", [FAVOURABLE]),
        ({"approved": [0, 1], "hired": [0, 1]}, "hired", [OUTCOME]),
        ({"salary": range(30_000, 50_000, 100)}, "salary", [OUTCOME]),
        ({"owner": ["yes", "no"]}, "married", [OUTCOME, FAVOURABLE]),
    ],
)
def test_a_guess_is_sure_only_where_the_tables_words_bear_it_out(columns, outcome, in_doubt):
    columns = columns | {"group": ["Black", "White", "White"], "married": ["yes", "no"]}
    table = pd.DataFrame({name: np.resize(list(cells), ROWS) for name, cells in columns.items()})
    spec, guessed = guess_roles(table)
    assert (spec.outcome, spec.protected, [key for key, doubt in guessed.items() if doubt]) == (
        outcome,
        ("group",),
        in_doubt,
    )
    assert (len(unconfirmed(guessed, spec)), unconfirmed({}, spec)) == (1 + len(in_doubt), [])
    assert guess_roles(table.drop(columns="group"))[1][PROTECTED]
