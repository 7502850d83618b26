"""The questions that come before any finding, and the cautions that remain."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import Question, Spec, check_table, load_example
from fairlab.data.dataset import prepare

SPEC = Spec("y", "yes", ["sex"])
ROWS = 600
CHANCE = np.random.default_rng(1).random(ROWS)


def cautions(table, spec=SPEC):
    return [(caution.kind, caution.columns, caution.spoils) for caution in prepare(table, spec).cautions]


def answered(table, spec, kind):
    """The datasets that the answers to the one open question give. Each answer must settle it."""
    with pytest.raises(Question) as raised:
        prepare(table, spec)
    assert [asked.kind for asked in prepare(table, spec, ask=False).questions] == [kind]
    assert (check_table(table, spec)[0].kind, raised.value.setting in str(raised.value)) == (kind, True)
    return [prepare(table, spec.updated(**changes)) for changes in raised.value.choices.values()]


@pytest.mark.parametrize("name", ["adult", "german", "loans", "payroll"])
def test_the_examples_draw_no_question_and_no_caution(name):
    assert check_table(*load_example(name)) == []


def test_a_table_of_counts_is_asked_about():
    cells = pd.MultiIndex.from_product([["F", "M"], list("abcdef"), ["yes", "no"]], names=["sex", "unit", "y"])
    table = cells.to_frame(index=False).assign(Anzahl=np.random.default_rng(0).integers(5, 300, 24))
    assert [dataset.people for dataset in answered(table, SPEC, "count")] == [table["Anzahl"].sum(), 24]
    assert prepare(table.assign(Anzahl=range(24)), SPEC).questions == []


def test_a_ranking_is_asked_for_its_pool_and_not_taken_for_counts():
    random = np.random.default_rng(0)
    places = {name: np.concatenate([random.permutation(4) + 1 for _ in range(400)]) for name in ("shown", "y")}
    table = pd.DataFrame({"job": np.arange(1_600) // 4, "sex": ["F", "M"] * 800, "race": list("aabb") * 400, **places})
    pooled, plain = answered(table, Spec("y", protected=["sex", "race"], cutoff=1, favourable_side="below"), "pool")
    assert (pooled.design.clusters.tolist(), plain.design.clusters) == (table["job"].tolist(), None)
    assert "job" not in pooled.features


def test_many_blank_outcomes_are_asked_about(applicants):
    granted = (applicants["y"][200:] == "yes").sum()
    applicants.loc[:199, "y"] = None
    found = [(len(dataset), dataset.favourable.sum()) for dataset in answered(applicants, SPEC, "outcome")]
    assert found == [(400, granted), (ROWS, granted), (ROWS, granted + 200)]
    (asked,) = prepare(applicants, replace(SPEC, favourable="no"), ask=False).questions
    assert asked.choices["The same as 'no'"] == {"blank": "favourable"}


@pytest.mark.parametrize(
    ("value", "rows", "more"), [("Y", 600, 30), ("yes.", 600, 30), ("NA", 570, 0), ("withdrawn", 570, 0)]
)
def test_an_outcome_that_may_be_no_refusal_is_asked_about(applicants, value, rows, more):
    applicants.loc[:29, "y"] = value
    granted = (applicants["y"] == "yes").sum()
    found = [(len(dataset), dataset.favourable.sum()) for dataset in answered(applicants, SPEC, "outcome")]
    assert found == [(rows, granted + more), (ROWS, granted)]


def test_several_bare_codes_for_not_favourable_are_asked_about(applicants):
    table = applicants.assign(y=np.resize([1, 1, 1, 3, 3, 4], ROWS))
    assert [len(dataset) for dataset in answered(table, replace(SPEC, favourable=1), "outcome")] == [500, 400, 600]


@pytest.mark.parametrize("values", [[1, -1], ["eligible", "ineligible"], ["hired", "rejected", "declined"]])
def test_plain_refusals_are_not_questioned(applicants, values):
    assert check_table(applicants.assign(y=np.resize(values, ROWS)), replace(SPEC, favourable=values[0])) == []


def test_a_code_among_amounts_is_asked_about_and_an_outlier_is_cautioned(applicants):
    spec = Spec("income", protected="sex", amount=True)
    applicants.loc[0, "income"] = 9_999_999
    assert [len(dataset) for dataset in answered(applicants, spec, "extreme")] == [ROWS - 1, ROWS]
    applicants.loc[0, "income"] = 4_321_000
    assert cautions(applicants, spec) == [("extreme", ("income",), True)]


def test_hourly_and_yearly_pay_in_one_column_are_asked_about(applicants):
    hourly, spec = CHANCE < 0.85, Spec("income", protected="sex", amount=True)
    table = applicants.assign(basis=np.where(hourly, "hour", "year"))
    table["income"] = table["income"] / np.where(hourly, 2_080, 1)
    assert [len(dataset) for dataset in answered(table, spec, "units")] == [hourly.sum(), (~hourly).sum(), ROWS]
    assert len(prepare(table.drop(columns="basis"), spec, ask=False).questions[0].choices) == 1
    skewed = applicants.assign(income=np.random.default_rng(0).lognormal(10, 2, ROWS))
    assert prepare(skewed, spec).questions == []


def test_the_truths_favourable_value_is_asked_for_and_a_reversed_one_doubts_both(applicants):
    repaid = applicants["y"].eq("yes") ^ (CHANCE < 0.3)
    table = applicants.assign(defaulted=np.where(repaid, "no", "yes"))
    right, reversed_ = answered(table, replace(SPEC, truth="defaulted"), "truth")
    assert (right.truth.tolist(), right.cautions) == (repaid.tolist(), [])
    assert cautions(table, reversed_.spec) == [("truth", ("defaulted", "y"), True)]


def test_a_truth_in_the_outcomes_own_words_needs_no_question_and_unknown_is_missing():
    table = pd.DataFrame({"y": ["good", "bad", "good"], "real": ["bad", "good", "unknown"]})
    assert prepare(table, Spec("y", "good", truth="real")).truth.tolist() == [False, True, pd.NA]


def test_numbers_that_may_be_codes_for_groups_are_asked_about(applicants):
    spec, codes = replace(SPEC, protected=["race"]), np.arange(ROWS) % 9
    assert prepare(applicants.assign(race=codes + 1), spec).groups("race").tolist() == list(map(str, codes + 1))
    found = answered(applicants.assign(race=100 + 10 * codes), spec, "groups")
    assert [dataset.groups("race").nunique() for dataset in found] == [9, 4]


def test_two_spellings_of_a_group_are_asked_about(applicants):
    women = (applicants["sex"] == "F").sum()
    applicants["sex"] = applicants["sex"].mask((applicants["sex"] == "F") & (CHANCE < 0.2), "Female")
    one, two = answered(applicants, SPEC, "spelling")
    assert (one.groups("sex").value_counts()["F"], two.groups("sex").nunique()) == (women, 3)


def test_numbers_in_two_currencies_are_asked_about(applicants):
    applicants["x"] = ["pending", *(f"{'$€'[row % 2]}{row % 90}" for row in range(1, ROWS))]
    as_numbers, as_text, without = answered(applicants, SPEC, "type")
    assert (as_numbers.frame["x"].dtype, as_text.frame["x"].dtype) == (float, "category")
    assert "x" not in without.features


@pytest.mark.parametrize("name", ["person_id", "who"])
def test_an_id_that_repeats_is_asked_about_and_if_ignored_blocks_nothing(applicants, name):
    people = applicants[:150].assign(**{name: [f"P{row}" for row in range(150)]})
    table = people.loc[people.index.repeat(4)].assign(y=applicants["y"].to_numpy())
    clustered, plain = answered(table, SPEC, "cluster")
    assert (clustered.design.clusters.max(), clustered.cautions, plain.design.clusters) == (149, [], None)
    assert cautions(table, SPEC.without(name)) == [("cluster", (name,), False)]


def test_the_id_of_a_position_is_a_ground_like_any_other(applicants):
    assert check_table(applicants.assign(position_id=(80 * CHANCE).astype(int)), SPEC) == []


def test_too_few_clusters_are_named_as_the_cause(applicants):
    (caution,) = prepare(applicants.assign(psu=CHANCE < 0.5), replace(SPEC, cluster="psu")).cautions
    assert (caution.kind, caution.columns, caution.spoils, caution.facts) == (
        "cluster",
        ("psu",),
        True,
        {"clusters": 2},
    )


@pytest.mark.parametrize(
    ("cells", "spec", "expected"),
    [
        ({"sex": "F"}, SPEC, ("groups", ("sex",), True)),
        ({"y": "yes"}, SPEC, ("outcome", ("y",), True)),
        ({}, Spec("age", cutoff=700, protected="sex"), ("outcome", ("age",), True)),
        ({"y": np.resize(["yes", "medium", "high"], ROWS)}, SPEC, ("outcome", ("y",), False)),
        ({}, replace(SPEC, leave_out="witdrawn"), ("outcome", ("y",), False)),
        ({"x": ["North", "north "] * (ROWS // 2)}, SPEC, ("spelling", ("x",), False)),
        ({"x": [5e7, *CHANCE[1:]]}, SPEC, ("extreme", ("x",), False)),
    ],
)
def test_the_limits_that_remain_are_cautions(applicants, cells, spec, expected):
    assert cautions(applicants.assign(**cells), spec) == [expected]
