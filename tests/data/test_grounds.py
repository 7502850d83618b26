"""Which columns are left out of the comparison, and which are contested."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import Spec, check_table, compare_cases, load_example
from fairlab.data.dataset import prepare
from fairlab.data.grounds import Reason

SPEC = Spec("y", "yes", ["sex"])
ROWS = 600
CHANCE = np.random.default_rng(1).random(ROWS)


def reviewed(table, spec=SPEC):
    """By column, the kind of reason: of those left out, and of those contested."""
    dataset = prepare(table, spec)
    assert not set(dataset.left_out) & set(dataset.features)
    assert set(dataset.contested) <= set(dataset.grounds)
    return tuple({name: why.kind for name, why in part.items()} for part in (dataset.left_out, dataset.contested))


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", range(1_000, 1_000 + ROWS), "id"),
        ("x", [f"K{row}" for row in range(ROWS)], "id"),
        ("rownames", np.argsort(CHANCE) * 3, "id"),
        ("Unnamed: 0", np.argsort(CHANCE) * 3, "id"),
        ("X", np.arange(ROWS) * 3, "id"),
        ("X", np.argsort(CHANCE) * 3, None),
        ("savings", np.arange(ROWS) * 3, None),
        ("first name", np.resize(list("abcdefghijkl"), ROWS), "id"),
        ("x", [f"called us on day {row}" for row in range(ROWS)], "text"),
        ("x", 3, "constant"),
        ("x", np.nan, "constant"),
        ("fnlwgt", 100 * CHANCE, "weight"),
        ("job name", np.resize(list("abcdefghijkl"), ROWS), None),
        ("weight", 100 * CHANCE, None),
    ],
)
def test_a_column_that_cannot_tell_who_is_alike_is_left_out_until_it_is_named(applicants, name, cells, kind):
    applicants[name] = cells
    assert reviewed(applicants) == ({name: kind} if kind else {}, {})
    assert (repr(name) in prepare(applicants, SPEC).left_out_text) == bool(kind)
    for named in ({"features": ["income", name]}, {"as_is": [name]}):
        assert name in prepare(applicants, replace(SPEC, **named)).grounds


@pytest.mark.parametrize(
    ("name", "make", "kind"),
    [
        ("rate", lambda good: np.where(good, 5 + CHANCE, np.nan), "after"),
        ("rate", lambda good: np.where(good & (CHANCE < 0.6), 5 + CHANCE, 0), "after"),
        ("reason", lambda good: np.where(~good & (CHANCE < 0.15), "debt", None), "after"),
        ("reason", lambda good: np.where(~good & (CHANCE < 0.5), "debt", "none"), "after"),
        ("left on", lambda good: np.where(good, np.nan, CHANCE), "after"),
        ("letter", lambda good: np.where(good, "offer", "regret"), "outcome"),
        ("letter", lambda good: np.where(good, 10, 1 + (5 * CHANCE).astype(int)), "outcome"),
    ],
)
def test_a_copy_of_the_outcome_is_left_out_and_contested_if_brought_back(applicants, name, make, kind):
    applicants[name] = make(applicants["y"].eq("yes").to_numpy())
    assert reviewed(applicants) == ({name: kind}, {})
    assert reviewed(applicants, replace(SPEC, features=["income", name])) == ({}, {name: "decides"})
    (noticed,) = check_table(applicants, SPEC)
    assert (noticed.kind, noticed.columns) == ("leak", (name,))
    assert check_table(applicants, SPEC.without(name)) == prepare(applicants, SPEC).cautions == []


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda good: good + CHANCE, id="an exam"),
        pytest.param(lambda good: good ^ (CHANCE < 0.07), id="a recommendation"),
        pytest.param(lambda good: good ^ (CHANCE < 0.03), id="a test passed"),
        pytest.param(lambda good: np.where(~good & (CHANCE < 0.7), (30 * CHANCE).astype(int), 0), id="arrears"),
        pytest.param(lambda good: np.where(~good & (CHANCE < 0.15), "fraud", None), id="a conviction"),
        pytest.param(lambda good: np.where(~good & (CHANCE < 0.5), "none", "held"), id="a licence"),
        pytest.param(lambda good: np.where(~good & (CHANCE < 0.5), np.nan, CHANCE), id="no credit score"),
    ],
)
def test_a_column_that_may_have_decided_stays_in_and_is_contested(applicants, make):
    applicants["x"] = make(applicants["y"].eq("yes").to_numpy())
    assert reviewed(applicants) == ({}, {"x": "decides"})


def test_the_parts_of_a_deciding_score_are_contested_with_it(applicants):
    oral, written = np.random.default_rng(2).normal(60, 10, (2, ROWS))
    total = 0.4 * oral + 0.6 * written
    table = applicants.assign(oral=oral, written=written, total=total, y=np.where(total > 62, "yes", "no"))
    dataset = prepare(table, SPEC)
    assert set(dataset.contested_for("sex")) == {"oral", "written", "total"}
    assert dataset.without(dataset.contested).grounds == ["income", "age"]


@pytest.mark.parametrize("roles", [{"amount": True}, {"cutoff": "median"}])
def test_an_amount_in_another_unit_is_a_copy_but_a_grade_or_last_years_pay_is_not(applicants, roles):
    pay = applicants["income"]
    grade = pd.qcut(pay, 10, labels=list("abcdefghij"))
    table = applicants.assign(grade=grade, monthly=(pay / 12).round(), logged=-np.log(pay), last=pay - 1_500 * CHANCE)
    assert reviewed(table, Spec("income", protected="sex", **roles)) == (
        {"monthly": "outcome", "logged": "outcome"},
        {"grade": "decides", "last": "decides"},
    )


def test_a_second_coding_of_a_protected_attribute_is_left_out(applicants):
    race = np.random.default_rng(2).choice(["a", "b", "c", "d"], ROWS, p=[0.6, 0.2, 0.1, 0.1])
    copies = {"title": np.where(CHANCE < 0.01, "Dr", applicants["sex"]), "is_d": race == "d"}
    table = applicants.assign(race=race, **copies, born=2024 - applicants["age"])
    assert prepare(table, replace(SPEC, protected=["sex", "race", "age"])).left_out == {
        "title": Reason("repeat", ("sex",)),
        "is_d": Reason("repeat", ("race",)),
        "born": Reason("repeat", ("age",)),
    }
    assert reviewed(table) == ({"title": "repeat"}, {})


@pytest.mark.parametrize("name", ["preRace", "as seen"])
def test_a_second_coding_that_is_unknown_for_most_people_is_left_out(applicants, name):
    race = np.where(applicants["sex"] == "F", "Black", "White")
    table = applicants.drop(columns="sex").assign(race=race, **{name: np.where(CHANCE < 0.3, race, "Unknown")})
    assert reviewed(table, replace(SPEC, protected=["race"])) == ({name: "repeat"}, {})


def test_a_second_coding_that_shows_only_in_joint_rows_is_left_out(applicants):
    table = applicants.assign(
        sex=applicants["sex"].mask(CHANCE < 0.3, "Joint"), partner_sex=np.where(CHANCE < 0.3, 2, 5)
    )
    assert reviewed(table) == ({"partner_sex": "repeat"}, {})


def test_a_ground_that_merely_shares_a_word_with_an_attribute_stays_in(applicants):
    sways = np.where(CHANCE < 0.4, applicants["sex"] == "F", np.resize([True, False], ROWS))
    table = applicants.rename(columns={"sex": "group"}).assign(
        job_group=sways, account_age=(applicants["age"] * CHANCE) // 8
    )
    assert reviewed(table, replace(SPEC, protected=["group", "age"]))[0] == {}


def test_a_strong_proxy_stays_in_and_is_contested_for_its_own_attribute(applicants):
    woman = applicants["sex"].eq("F").to_numpy()
    jobs = [f"job {number}" for number in 10 * woman + (10 * CHANCE).astype(int)]
    table = applicants.assign(job=jobs, height=CHANCE - 0.8 * woman, manager_sex=np.resize(["F", "M"], ROWS))
    assert reviewed(table) == ({}, {"job": "proxy", "height": "proxy"})
    loans = prepare(*load_example("loans"))
    assert (loans.contested_for("ethnicity"), loans.contested_for("sex")) == (["postcode"], [])


def test_a_proxy_is_contested_only_for_the_groups_that_it_tells_apart(applicants):
    race = np.resize(["a", "a", "b", "c"], ROWS)
    table = applicants.assign(race=race, distance=CHANCE + (race == "c") * 0.7)
    contested = compare_cases(table, replace(SPEC, protected=["race"])).contested
    assert contested[["group", "columns"]].to_numpy().tolist() == [["c", ("distance",)]]


def test_many_columns_with_one_fault_are_said_in_one_short_sentence(applicants):
    letters = {f"letter {{{n}}}": applicants["y"] for n in range(30)}
    dataset = prepare(applicants.assign(**letters, **{f"c{n}": 1 for n in range(30)}), SPEC)
    assert len(dataset.left_out) == 60
    assert dataset.left_out_text == (
        "People are not compared on 'letter {0}', 'letter {1}', 'letter {2}', 'letter {3}' and 26 more, "
        "which copy the outcome; nor on 30 columns, which never vary."
    )


def test_ordinary_random_tables_keep_every_column_and_draw_no_question():
    noticed = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        rows = int(random.choice([40, 150, 1_000]))
        table = pd.DataFrame(
            {
                "sex": random.choice(["F", "M"], rows),
                "score": random.normal(size=rows),
                "savings": random.lognormal(8, 0.8, rows).round() * (random.random(rows) < 0.6),
                "children": random.poisson(1, rows),
                "branch": random.choice(list("abcdefgh"), rows),
            }
        )
        table["y"] = np.where(table["score"] + random.logistic(size=rows) > 0, "yes", "no")
        noticed += check_table(table, SPEC)
    assert [caution for caution in noticed if caution.kind != "extreme"] == []
    assert len(noticed) <= 1
