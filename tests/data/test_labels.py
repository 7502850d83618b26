import pandas as pd
import pytest

from fairlab import Spec
from fairlab.data.dataset import prepare
from fairlab.data.labels import Words

TABLE = pd.DataFrame(
    {
        "age": [22, 40, 61, 35],
        "debt_ratio": [0.1, 0.25, 0.5, 0.7],
        "race": ["Black", "White", "Joint", "White"],
        "sex": ["F", "M", "Joint", "F"],
        "released": ["Yes", "No", "Yes", "No"],
        "action": [1, 2, 3, 3],
        "result": ["Admitted", "Rejected", "Rejected", "Admitted"],
    }
)
PLAIN = prepare(TABLE, Spec("released", "Yes", ["race", "sex"]), ask=False).words


@pytest.mark.parametrize(
    ("column", "level", "text"),
    [
        ("age", "> 37 to 48", "age 38 to 48"),
        ("age", "> 37 to 38", "age 38"),
        ("age", "≤ 25", "age 25 or under"),
        ("debt_ratio", "> 0.2 to 0.5", "debt ratio over 0.2, up to 0.5"),
        ("debt_ratio", "> 3.1 to 3.20000005", "debt ratio over 3.1, up to 3.2"),
        ("debt_ratio", "≤ 0.1234567", "debt ratio 0.1234567 or under"),
        ("hired_on", "≤ 2024-01-31", "hired on up to 2024-01-31"),
        ("action", 2, "action 2"),
        ("income", ">50K", "income “>50K”"),
        ("age", "(missing)", "no age recorded"),
    ],
)
def test_a_condition_is_english(column, level, text):
    assert PLAIN.condition(column, level) == text


@pytest.mark.parametrize(
    ("attribute", "group", "text"),
    [
        ("sex", "F", "women"),
        ("grade", "F", "people whose grade is “F”"),
        ("sex", "1", "people whose sex is coded 1"),
        ("male", "0", "people not recorded as “male”"),
        ("race", "Black", "Black people"),
        ("afam", "no", "people without “afam”"),
        ("race", "Joint", "people whose race is “Joint”"),
        ("disabled", "no", "people not recorded as “disabled”"),
        ("race × sex × age", "Black × F × > 60", "Black women aged over 60"),
    ],
)
def test_a_group_is_never_a_bare_code(attribute, group, text):
    assert PLAIN.group(attribute, group) == text


@pytest.mark.parametrize(
    ("spec", "sides"),
    [
        (Spec("released", "Yes"), ("released", "not released")),
        (Spec("released", "No"), ("not released", "released")),
        (Spec("result", "Admitted"), ("admitted", "rejected")),
        (Spec("action", [1, 2]), ("a code other than 3 in “action”", "code 3 in “action”")),
        (Spec("action", [1, 2], value_labels={"action": {3: "denied"}}), ("not denied", "denied")),
        (Spec("age", cutoff=40, favourable_side="below"), ("age 40 or under", "age over 40")),
        (Spec("age", cutoff="median"), ("age above the median", "age at or below the median")),
    ],
)
def test_both_sides_of_the_outcome_have_a_name(spec, sides):
    words = prepare(TABLE, spec, ask=False).words
    assert (words.outcome(True), words.outcome(False)) == sides


def test_the_other_side_of_a_negative_label_is_no_double_negative():
    words = Words.of(Spec("lent", True, truth="late", truth_favourable=0, value_labels={"late": {0: "no default"}}))
    assert (words.truth(True), words.truth(False)) == ("no default", "default")


def test_a_count_is_never_said_to_be_under_zero():
    words = Words(Spec("hired"), pd.DataFrame({"checks": [0, 3], "change": [-2, 3]}))
    assert [words.clause(name, "≤ 0") for name in words.frame] == ["checks is 0", "change is 0 or under"]


def test_labels_win_and_an_amount_has_the_digits_of_its_interval():
    labels = {"race": {"Black": "Black applicants", "White": "White applicants"}}
    words = Words.of(Spec("pay", amount=True, unit="$", labels={"age": "years lived"}, value_labels=labels))
    assert words.group("race × age", "Black × ≤ 25") == "Black applicants whose years lived is 25 or under"
    assert words.people("race", "Black", "White") == "applicants"
    assert [words.amount(-5_782.4, *ends) for ends in [(-15_289, 3_724), (-5_790, -5_770)]] == ["−$5,800", "−$5,782"]
    assert Words.of(Spec("leave", amount=True, unit="days")).amount(1.2345, 1.0, 1.5) == "1.23 days"


def test_a_clause_can_follow_if():
    assert PLAIN.clause("age", "> 37 to 48") == "age is 38 to 48"
    assert PLAIN.clause("race", "White", negated=True) == "race is not “White”"
    assert PLAIN.clause("debt_ratio", "(missing)") == "no debt ratio is recorded"
