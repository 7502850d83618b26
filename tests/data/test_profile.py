from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, Spec
from fairlab.data.dataset import prepare
from fairlab.data.favourable import suggest_favourable
from fairlab.data.guessed import guessed_in, unconfirmed
from fairlab.data.guesses import suggest_spec
from fairlab.data.dataset import check_table

SPEC = Spec("approved", "yes", ["sex"])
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


def test_describe_columns():
    table = pd.DataFrame({"zone": [None, 2, 2], "sex": ["F", "M", "F"], "y": [1, 0, 1]})
    described = describe_columns(table, Spec("y", types={"zone": "category"}))
    assert described.to_numpy().tolist() == [
        ["zone", "category", 1, 1, "2"],
        ["sex", "category", 2, 0, "F"],
        ["y", "number", 2, 0, "1"],
    ]


def test_sound_tables_raise_no_warning(table, adult, german):
    for dataset in (prepare(table, SPEC), prepare(*adult), prepare(*german)):
        assert dataset.cautions == []


@pytest.mark.parametrize(
    ("column", "make", "warning"),
    [
        ("x", lambda t: range(1_000, 1_000 + ROWS), "'x' looks like an id"),
        ("x", lambda t: [f"K{row}" for row in range(ROWS)], "'x' looks like an id"),
        ("x", lambda t: [f"called us on day {row}" for row in range(ROWS)], "'x' looks like free text"),
        ("x", lambda t: 3, "'x' is empty or has one value"),
        ("x", lambda t: np.nan, "'x' is empty"),
        ("x", lambda t: t["approved"].map({"yes": "sent", "no": None}), "'x' gives away"),
        ("x", lambda t: t["income"] / 1e5 - (t["approved"] == "yes"), "'x' gives away"),
        ("x", lambda t: ["North", "north "] * (ROWS // 2), "look like the same words"),
        ("x", lambda t: [*map(str, range(19)), "many"] * (ROWS // 20), "Set its type to 'number'"),
        ("sex", lambda t: "F", "no groups to compare"),
        ("approved", lambda t: "yes", "Every row has the favourable outcome"),
        ("approved", lambda t: t["approved"].replace("no", "N/A"), "'N/A' ("),
        ("approved", lambda t: ["held", *t["approved"][1:]], "count as unfavourable"),
    ],
)
def test_warnings(table, column, make, warning):
    table[column] = make(table)
    (found,) = check_table(table, SPEC)
    assert warning in found


def test_suggested_roles(table, german):
    table["CaseId"] = range(ROWS)
    table["comment"] = [f"called us on day {row}" for row in range(ROWS)]
    assert suggest_spec(table) == Spec("approved", "yes", ["sex"], id="CaseId", ignore=["comment"])
    assert suggest_spec(german[0]) == Spec("credit", "good", ["age"])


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
    assert prepare(table, suggest_spec(table)).favourable.any()


def test_nothing_can_be_suggested_for_a_table_of_blanks():
    with pytest.raises(InputError, match="no values"):
        suggest_spec(pd.DataFrame({"a": [None]}))


@pytest.mark.parametrize("rows", [200, 3_000])
def test_a_stray_word_does_not_take_a_column_out_of_the_comparison(rows):
    income = ["pending", *(f"{1_000_000 + 37 * row:,}".replace(",", " ") for row in range(1, rows))]
    table = pd.DataFrame({"income": income, "approved": ["yes", "no"] * (rows // 2)})
    dataset = prepare(table, suggest_spec(table))
    assert dataset.spec == Spec("approved", "yes", types={"income": "number"})
    assert dataset.frame["income"].fillna(-1).tolist()[:3] == [-1, 1_000_037, 1_000_074]


def test_a_stray_word_is_named_until_the_type_is_set(table):
    table["income"] = ["pending", *map(str, table["income"][1:])]
    (found,) = check_table(table, SPEC)
    assert "used as 200 unrelated categories, because of 'pending'. Set its type to 'number'" in found
    assert check_table(table, replace(SPEC, types={"income": "number"})) == []


@pytest.mark.parametrize(("rows", "ignored"), [(200, ()), (3_000, ("x",))])
@pytest.mark.parametrize("form", [lambda row: f"{'$€'[row % 2]}{row}", lambda row: f"{1 + row / 1_000:.3f}"])
def test_numbers_that_cannot_be_converted_safely_are_warned_of(rows, ignored, form):
    table = pd.DataFrame({"x": ["pending", *map(form, range(1, rows))], "approved": ["yes", "no"] * (rows // 2)})
    spec = suggest_spec(table)
    assert spec == Spec("approved", "yes", ignore=ignored)
    assert "'x' holds mostly numbers" in check_table(table, spec)[0]


@pytest.mark.parametrize(
    ("column", "values", "roles", "expected"),
    [
        ("approved", [0, 1], {"favourable": 1}, ["'-99' (1 row) counts as unfavourable"]),
        ("approved", range(100), {"cutoff": 50}, ["'approved' has '-99' in 1 row"]),
        ("income", range(18, 80), {"favourable": "yes"}, ["'income' has '-99' in 1 row"]),
        ("income", range(-120, 80), {"favourable": "yes"}, []),
    ],
)
def test_a_code_for_unknown_among_numbers_is_pointed_out(table, column, values, roles, expected):
    table[column] = [-99, *np.random.default_rng(1).choice(values, ROWS - 1)]
    found = check_table(table, Spec("approved", protected="sex", **roles))
    assert len(found) == len(expected)
    assert all(text in warning for text, warning in zip(expected, found, strict=True))


def test_bands_are_not_guessed_to_be_numbers():
    ages = ["9999"] * 9 + ["<25", "25-34", "35-44", "45-54", "55-64", "65-74", ">74", "8888"]
    debts = [*map(str, range(36, 48)), "<20%", "20%-<30%", "30%-<36%", "50%-60%", ">60%"]
    table = pd.DataFrame({"band": ages * 4, "debt": debts * 4, "approved": [0, 1, 1, 0] * 17})
    assert suggest_spec(table).types == {}
    assert check_table(table, suggest_spec(table)) == []


def test_one_column_is_guessed_for_each_protected_attribute(table):
    table["age"] = 20 + np.arange(ROWS) % 50
    table = table.assign(applicant_sex=1, sex_code=table["sex"].eq("F") * 1, age_over_62=table["age"] > 62)
    spec = suggest_spec(table.assign(account_age=table["income"] % 10))
    assert (spec.protected, spec.ignore) == (("sex", "age"), ("sex_code", "age_over_62"))


@pytest.mark.parametrize(("name", "favourable", "unsure"), [("class", "High", True), ("risk", "Low", False)])
def test_a_guess_says_when_nothing_supports_it(name, favourable, unsure):
    table = pd.DataFrame({"sex": ["F", "M"], name: ["High", "Low"]})
    spec = suggest_spec(table)
    stated, *doubt = unconfirmed(guessed_in(table, spec), spec)
    assert f"the outcome is '{name}'; '{favourable}' is favourable; the protected attributes are 'sex'" in stated
    assert bool(doubt) == unsure
    assert unconfirmed({}, spec) == []


def test_a_declared_category_of_digits_is_taken_at_its_word(table):
    table["branch"] = [str(100 + row % 40) for row in range(ROWS)]
    assert [(caution.kind, caution.spoils) for caution in check_table(table, SPEC)] == [("type", True)]
    assert check_table(table.astype({"branch": "category"}), SPEC) == []
