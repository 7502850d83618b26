from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import fairlab
from benchmarks.audit_simulations import SPEC, amounts, simulate
from fairlab import InputError, Spec, compare_cases, load_example


@pytest.mark.parametrize("within", [None, "team"])
def test_each_persons_rates_are_those_of_the_nearest_by_brute_force(within):
    table = simulate("normal", 0.3, seed=0, rows=400).assign(team=np.random.default_rng(0).choice(40, 400).astype(str))
    spec = replace(SPEC, ignore=["team"], types={"team": "category"})
    cases = compare_cases(table, spec, k=3, within=within).cases
    places = fairlab.fit_metric(table, spec).transform(table)
    apart = pd.DataFrame(cdist(places, places), table.index, table.index)
    for person in cases.index[::7]:
        beside = table.drop(index=person)
        beside = beside[beside["team"] == table.loc[person, "team"]] if within else beside
        for group, name in [("R", "reference_rate"), ("G", "own_rate")]:
            nearest = apart.loc[person, beside.index[beside["group"] == group]].nsmallest(3)
            expected = table.loc[nearest.index if len(nearest) else [person], "granted"].mean()
            assert cases.loc[person, name] == pytest.approx(expected)


def test_people_at_equal_distances_share_the_weight(cells):
    cases = compare_cases(
        cells(("R", "a", 80, 100), ("R", "b", 10, 50), ("G", "a", 20, 50), ("G", "b", 0, 20)), SPEC
    ).cases
    assert sorted(set(cases["reference_rate"].round(9))) == [0.2, 0.8]
    assert sorted(set(cases["own_rate"].round(9))) == pytest.approx([0, 19 / 49, 20 / 49])


def test_counterparts_come_from_the_persons_own_pool():
    table = simulate("normal", 0.5, seed=0, rows=600).assign(vacancy=np.random.default_rng(0).choice(70, 600))
    review = compare_cases(table, replace(SPEC, pool="vacancy")).review()
    assert review["case"].nunique() == 20
    assert (review.groupby("case")["vacancy"].nunique() == 1).all()
    assert (review["role"] == "counterpart").sum() > 20


def test_balance_is_the_standardised_difference_worked_by_hand(cells):
    found = compare_cases(
        cells(("R", "a", 320, 400), ("R", "b", 80, 200), ("G", "a", 70, 100), ("G", "b", 60, 300)), SPEC
    )
    assert found.balance.loc[0, "before"] == pytest.approx((2 / 3 - 1 / 4) / np.sqrt((2 / 9 + 3 / 16) / 2))
    assert found.balance.loc[0, "after"] < 0.02


def test_review_shows_the_nearest_people_with_the_other_outcome(loans):
    table, spec, found = loans
    review = found.review(people=5, counterparts=2)
    people = review[review["role"] == "person"]
    refused = found.cases.query("group == 'minority' and close and not favourable")
    assert people["gap"].tolist() == pytest.approx(refused["gap"].nlargest(5).tolist())
    by_id = table.set_index("application")
    assert review["income"].tolist() == by_id.loc[review["id"], "income"].tolist()
    pool = table.query("ethnicity == 'majority' and decision == 'approved'")
    distances = fairlab.fit_metric(table, spec).pairwise(table[table["application"].isin(people["id"])], pool)
    for _, case in review.groupby("case"):
        nearest = distances.loc[case["id"].iloc[0]].nsmallest(2)
        assert case["id"].iloc[1:].tolist() == nearest.index.tolist()
        assert case["distance"].iloc[1:].tolist() == pytest.approx(nearest.tolist())
    favoured = found.review("sex", people=3, counterparts=1, favourable=True)
    assert favoured[["sex", "decision"]].to_numpy().tolist() == [["female", "approved"], ["male", "refused"]] * 3
    assert (favoured["gap"].dropna() < 0).all()


def test_ranking_by_the_counterparts_rate_finds_the_planted_refusals(loans):
    table, _, found = loans
    planted = (table["decision"] != table["unbiased_decision"]).set_axis(table["application"])
    refused = found.cases.query("group == 'minority' and not favourable")
    people = found.review(people=40, by="reference_rate").query("role == 'person'")
    assert people["reference_rate"].round(9).is_monotonic_decreasing
    assert planted[people["id"]].mean() > 2 * planted[refused.index].mean()


def test_review_keeps_a_column_named_like_its_own(cells):
    table = cells(("R", "a", 80, 100), ("G", "a", 20, 100), ("R", "b", 1, 2)).rename(columns={"job": "role"})
    review = compare_cases(table, SPEC).review(people=1, counterparts=1)
    assert review[["role", "role (table)"]].to_numpy().tolist() == [["person", "a"], ["counterpart", "a"]]


def test_review_finds_a_group_as_it_is_typed(cells):
    table = cells((0, "a", 80, 100), (1, "a", 20, 100), (0, "b", 1, 2))
    found = compare_cases(table, Spec("granted", True, ["group"]))
    assert found.review(group=1).equals(found.review(group="1"))


def test_review_names_the_groups_that_exist(loans):
    with pytest.raises(InputError, match="minority"):
        loans[2].review("ethnicity", "majority")


def test_review_can_be_held_to_some_people(loans):
    table, _, found = loans
    among = (table["purpose"] == "car").set_axis(table["application"])
    assert set(found.review(among=among).query("role == 'person'")["purpose"]) == {"car"}
    with pytest.raises(InputError, match="among"):
        found.review(among=[1, 2])


def test_the_review_of_amounts_lists_those_furthest_below_their_counterparts():
    table, spec = amounts(np.random.default_rng(0), 1_500, 0.75, 0.5)
    person = table.query("group == 'G' and abs(skill) < 0.5 and job == 'a'").index[0]
    found = compare_cases(table.assign(granted=table["granted"].mask(table.index == person, 2_000)), spec)
    review = found.review(people=1, counterparts=2, by="relative")
    assert review["id"].iloc[0] == person
    assert review["group"].tolist() == ["G", "R", "R"]
    assert review["gap"].iloc[0] == pytest.approx(review["reference_mean"].iloc[0] - 2_000)
    assert found.review(people=9)["gap"].dropna().tolist() == found.cases.query("close")["gap"].nlargest(9).tolist()
    with pytest.raises(InputError, match="'relative'"):
        found.review(by="reference_rate")


def test_each_persons_gap_in_pay_follows_their_own_cut_and_not_their_neighbours_grades():
    table, spec = load_example("payroll", rows=2_000)
    cut = np.flatnonzero(table["sex"] == "female")[:20]
    table.loc[cut, "salary"] = (0.65 * table.loc[cut, "salary"]).round()
    found = compare_cases(
        table, replace(spec, protected=["sex"], reference={"sex": "male"}, id=None, ignore=[*spec.ignore, spec.id])
    )
    cases = found.cases.query("close")
    assert cases["gap"].mean() == pytest.approx(
        (table["unbiased_salary"] - table["salary"])[cases.index].mean(), rel=0.2
    )
    assert found.review(people=20, by="relative").query("role == 'person'")["id"].isin(cut).sum() >= 17
