"""Amounts, counts, weights and clusters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks.audit_simulations import SPEC, amounts, repeated_people, shared_deciders, simulate
from fairlab import InputError, compare_cases, load_example
from fairlab.audit.wording import case_reason, sensitivity_summary

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
AMOUNT = replace(SPEC, favourable=None, amount=True)


@pytest.mark.parametrize(("name", "amount"), [("categorical", False), ("skewed", False), ("skewed", True)])
def test_a_count_gives_the_results_of_the_repeated_rows(name, amount):
    table, random = simulate(name, 0.3, seed=0, rows=500), np.random.default_rng(0)
    table["granted"] = table["granted"] + random.exponential(size=500) if amount else table["granted"]
    spec, counts = AMOUNT if amount else SPEC, np.where(random.random(500) < 0.7, 1, random.integers(0, 6, 500))
    found = compare_cases(table.assign(n=counts), replace(spec, count="n"))
    repeated = compare_cases(table.loc[table.index.repeat(counts)].reset_index(drop=True), spec)
    for part in ("gaps", "explained", "balance"):
        pd.testing.assert_frame_equal(getattr(found, part), getattr(repeated, part), rtol=1e-5, atol=1e-7)
    each = found.cases["gap"].repeat(pd.Series(counts, table.index)[found.cases.index])
    assert each.tolist() == pytest.approx(repeated.cases["gap"].tolist())


def test_a_count_of_billions_builds_no_rows():
    rows = [
        (group, job, granted, n * 10**8)
        for group, hits in [("R", 8), ("G", 2)]
        for job in "ab"
        for granted, n in [(True, hits), (False, 10 - hits)]
    ]
    gap = compare_cases(
        pd.DataFrame(rows, columns=["group", "job", "granted", "n"]), replace(SPEC, count="n")
    ).gaps.iloc[0]
    assert gap["matched"] == 2 * 10**9
    assert [gap["low"], gap["high"]] == pytest.approx([0.6, 0.6], abs=1e-4)


def test_weighted_exact_matches_give_the_weighted_standardised_difference_in_any_unit_of_weight():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"group": random.choice(["R", "G"], 1_500), "job": random.choice(["a", "b", "c"], 1_500)})
    table["granted"] = random.random(1_500) < 0.3 + 0.3 * (table["job"] == "a") + 0.1 * (table["group"] == "R")
    table["w"] = random.exponential(size=1_500) * (1 + table["granted"] * (table["group"] == "R"))
    sums = table.assign(hits=table["w"] * table["granted"]).groupby(["group", "job"])[["hits", "w"]].sum()
    rates = sums["hits"] / sums["w"]
    gap, again = (compare_cases(table.assign(w=table["w"] * unit), replace(SPEC, weight="w")).gaps for unit in (1, 1e6))
    assert gap.loc[0, "gap"] == pytest.approx(np.average(rates["R"] - rates["G"], weights=sums.loc["G", "w"]))
    pd.testing.assert_frame_equal(gap, again)
    peer = smf.wls("granted ~ group + job", table.astype({"granted": float}), weights=table["w"]).fit(cov_type="HC1")
    assert gap.loc[0, "high"] - gap.loc[0, "gap"] == pytest.approx(1.96 * peer.bse["group[T.R]"], rel=0.1)


def test_a_table_pasted_four_times_with_its_people_as_clusters_is_no_surer():
    table = simulate("normal", 0.3, seed=0, rows=600).assign(person=range(600))
    once = compare_cases(table, replace(SPEC, ignore=["person"]), k=4).gaps.iloc[0]
    again = compare_cases(pd.concat([table] * 4, ignore_index=True), replace(SPEC, cluster="person")).gaps.iloc[0]
    assert again["matched"] == pytest.approx(4 * once["matched"], rel=0.03)
    assert again["high"] - again["low"] == pytest.approx(once["high"] - once["low"], rel=0.15)


@pytest.mark.parametrize("design", [repeated_people, shared_deciders])
def test_clusters_widen_the_interval_about_as_in_statsmodels(design):
    table, spec = design(np.random.default_rng(0), 1_500, 0, 0)
    gap = compare_cases(table, spec).gaps.iloc[0]
    model = smf.ols("granted ~ group + x1 + x2 + x3", table.astype({"granted": float}))
    peer = model.fit(cov_type="cluster", cov_kwds={"groups": table["cluster"]}, use_t=True)
    assert peer.bse["group[T.R]"] > 1.1 * model.fit().bse["group[T.R]"]
    assert 0.95 < (gap["high"] - gap["low"]) / np.ptp(peer.conf_int().loc["group[T.R]"]) < 1.5


def test_a_group_in_a_single_cluster_gives_no_conclusion():
    table = simulate("normal", 0.9, seed=0, rows=400)
    table["site"] = np.where(table["group"] == "G", 0, 1 + np.arange(400) % 9)
    gap = compare_cases(table, replace(SPEC, cluster="site")).gaps.iloc[0]
    assert gap["verdict"] == "inconclusive"
    assert "single cluster" in gap["reason"]


@pytest.mark.parametrize(("origin", "side"), [(0, "above"), (0, "below"), (-5_000, "above")])
def test_exact_matches_give_the_gap_in_amounts_worked_by_hand(origin, side):
    cells = [("R", "a", 3_000, 200), ("R", "b", 6_000, 200), ("G", "a", 2_700, 150), ("G", "b", 5_000, 50)]
    rows = [(group, job, origin + mean + 100 * (-1) ** i) for group, job, mean, size in cells for i in range(size)]
    found = compare_cases(
        pd.DataFrame(rows, columns=["group", "job", "granted"]), replace(AMOUNT, favourable_side=side)
    )
    gap, sign = found.gaps.iloc[0], 1 if side == "above" else -1
    assert gap["raw_gap"] == pytest.approx(sign * (4_500 - 3_275))
    assert gap["gap"] == pytest.approx(sign * (0.75 * 300 + 0.25 * 1_000))
    assert gap["relative"] == pytest.approx(np.nan if origin else sign * 475 / 3_750, nan_ok=True)
    assert found.explained.loc[0, "gap"] + gap["remainder"] == pytest.approx(gap["raw_gap"])
    worse = "group = G fares worse than R" if sign > 0 else "group = R fares worse than G"
    assert f"{worse} by 475{'' if origin else ', or 12.7%'} (95%" in found.summary


@pytest.fixture(scope="module")
def pay():
    table, spec = amounts(np.random.default_rng(0), 1_500, 0.75, 0.5)
    return table, spec, compare_cases(table, spec)


def test_a_cut_in_skewed_pay_is_found_even_beside_a_mistyped_salary(pay):
    table, spec, found = pay
    assert found.gaps.loc[0, "relative_low"] < 0.15 < found.gaps.loc[0, "relative_high"] < 0.22
    assert "stands out from chance under all" in sensitivity_summary(found.sensitivity(metrics=[]), "group", "G")
    mistyped = compare_cases(
        table.assign(granted=table["granted"].mask(table.index == table["group"].eq("G").idxmax(), 1e9)), spec
    )
    assert mistyped.gaps.loc[0, "raw_gap"] < 0 < mistyped.gaps.loc[0, "low"]
    assert any("1 extreme amount of 'granted'" in caution for caution in mistyped.cautions)


def test_the_review_of_amounts_lists_those_furthest_below_their_counterparts(pay):
    table, spec, _ = pay
    person = table.query("group == 'G' and abs(skill) < 0.5 and job == 'a'").index[0]
    found = compare_cases(table.assign(granted=table["granted"].mask(table.index == person, 2_000)), spec)
    review = found.review(people=1, counterparts=2, by="relative")
    assert review["id"].iloc[0] == person
    assert review["group"].tolist() == ["G", "R", "R"]
    assert review["gap"].iloc[0] == pytest.approx(review["reference_mean"].iloc[0] - 2_000)
    assert "Someone like this person has about" in case_reason(review)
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
