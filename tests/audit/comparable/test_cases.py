import inspect
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairlab
from benchmarks.audit_simulations import SIMULATIONS, SPEC, simulate, true_gap
from fairlab import InputError, Spec, compare_cases, group_rates
from fairlab._utils import progress
from fairlab.audit.tables import gaps_table, sensitivity_table
from fairlab.audit.wording import sensitivity_summary

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


@pytest.fixture(scope="module")
def loans():
    table, spec = fairlab.load_example("loans", bias=0.3, rows=2_500)
    return table, spec, compare_cases(table, spec)


def strata(*cells):
    """A table from (group, job, granted, rows)."""
    rows = [(group, job, i < hits) for group, job, hits, n in cells for i in range(n)]
    return pd.DataFrame(rows, columns=["group", "job", "granted"])


def test_exact_matches_give_the_standardised_difference_worked_by_hand(device):
    table = strata(("R", "a", 320, 400), ("R", "b", 80, 200), ("G", "a", 70, 100), ("G", "b", 60, 300))
    found = compare_cases(table, SPEC, device=device)
    gap = found.gaps.iloc[0]
    assert gap["raw_gap"] == pytest.approx(400 / 600 - 130 / 400)
    assert gap["gap"] == pytest.approx(0.25 * (0.8 - 0.7) + 0.75 * (0.4 - 0.2))
    variance = 0.25**2 * (0.16 / 400 + 0.21 / 100) + 0.75**2 * (0.24 / 200 + 0.16 / 300)
    assert gap["high"] - gap["gap"] == pytest.approx(1.96 * variance**0.5, rel=0.08)
    assert found.balance.loc[0, ["before", "after"]].tolist() == pytest.approx(
        [(2 / 3 - 1 / 4) / np.sqrt((2 / 9 + 3 / 16) / 2), 0]
    )
    assert "group = G fares worse than R by 17.5 points" in found.summary


def test_a_group_that_fares_better_has_a_negative_gap():
    found = compare_cases(strata(("R", "a", 100, 400), ("G", "a", 150, 300), ("R", "b", 0, 50)), SPEC)
    assert found.gaps.loc[0, "gap"] == pytest.approx(-0.25)
    assert "group = R fares worse than G by 25.0 points" in found.summary


@pytest.mark.parametrize("name", ["categorical", "skewed"])
@pytest.mark.parametrize("sample", [None, 120])
def test_the_order_of_the_rows_changes_nothing(name, sample):
    table = simulate(name, 0.3, seed=1, rows=1_200)
    first, *others = (
        compare_cases(rows, SPEC, sample=sample) for rows in (table, table[::-1], table.sample(frac=1, random_state=0))
    )
    for other in others:
        pd.testing.assert_frame_equal(other.gaps, first.gaps, rtol=1e-6)
        pd.testing.assert_frame_equal(other.cases, first.cases, rtol=1e-6)
        assert other.review()["id"].tolist() == first.review()["id"].tolist()
    assert any("sample: 120 of" in caution for caution in first.cautions) == (sample is not None)


@pytest.mark.parametrize("name", [name for name in SIMULATIONS if name not in ("adult_columns", "extreme_cell")])
def test_a_small_version_of_the_study(name):
    clean, biased = (
        pd.concat(compare_cases(simulate(name, share, seed, rows=1_500), SPEC).gaps for seed in range(tables))
        for share, tables in [(0, 5), (0.7, 2)]
    )
    assert (clean["raw_low"] > 0).all()
    assert (clean["p_value"] < 0.05).sum() <= 1
    assert abs(clean["gap"].mean()) < 0.02
    assert (biased["p_value"] < 0.05).all()
    assert biased["gap"].mean() == pytest.approx(true_gap(name, 0.7), abs=0.03)


def test_a_gap_only_in_crossed_groups_is_found():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["f", "m"], 3_000), "race": random.choice(["b", "w"], 3_000)})
    table["skill"] = random.normal(size=3_000)
    shunned = (table["sex"] == "f") != (table["race"] == "b")
    table["hired"] = random.random(3_000) < expit(table["skill"] - shunned)
    spec = Spec("hired", True, ["sex", "race"], reference={"sex": "m", "race": "w"})
    assert "gap" not in compare_cases(table, spec).gaps["verdict"].tolist()
    gaps = compare_cases(table, spec, crossed=True).gaps
    assert set(gaps.loc[gaps["p_value"] < 0.05, "group"]) == {"f × w", "m × b"}
    rates = group_rates(table, spec, crossed=True)
    assert set(rates.loc[rates["difference_high"] < 0, "group"]) == {"f × w", "m × b"}


def test_the_correction_counts_only_groups_that_were_tested():
    cells = [("R", "a", 250, 500), ("G", "a", 80, 200), ("H", "a", 70, 200), ("I", "a", 90, 200), ("tiny", "a", 0, 19)]
    gaps = compare_cases(strata(*cells, ("R", "b", 1, 2)), SPEC).gaps.set_index("group")
    assert gaps.loc["tiny", "note"] == "not enough data"
    gaps = gaps.drop("tiny")
    assert gaps["p_value"].tolist() == pytest.approx((3 * gaps["p_uncorrected"]).tolist())
    assert gaps.loc["G", "p_uncorrected"] < 0.05 < gaps.loc["G", "p_value"]
    assert ((gaps["low"] > 0) == (gaps["p_value"] < 0.05)).all()


def test_people_with_no_counterpart_are_counted_and_left_out():
    found = compare_cases(strata(("R", "a", 200, 400), ("G", "a", 100, 200), ("G", "midwife", 0, 100)), SPEC)
    assert found.gaps.loc[0, ["rows", "matched", "unmatched"]].tolist() == [300, 200, 100]
    assert found.gaps.loc[0, "gap"] == pytest.approx(0)
    assert "Only 200 of 300 had a close match: most of the others have job = midwife" in found.summary
    assert "100 of 300 with group = G (most have job = midwife" in found.cautions[-1]
    assert "midwife" not in found.review()["job"].tolist()


def test_a_trait_that_the_reference_lacks_is_caught_among_many_columns():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1_500, 12))).assign(group=["R"] * 1_000 + ["G"] * 500)
    table["leave"] = ["no"] * 1_400 + ["maternity"] * 100
    table["granted"] = (random.random(1_500) < 0.5) & (table["leave"] == "no")
    found = compare_cases(table, SPEC)
    assert not found.cases.loc[range(1_400, 1_500), "close"].any()
    assert found.cases.loc[range(1_000, 1_400), "close"].mean() > 0.95


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param([("R", "a", 90, 100), ("G", "b", 5, 100)], id="no overlap"),
        pytest.param([("R", "a", 9, 10), ("G", "a", 5, 100), ("G", "b", 1, 2)], id="tiny reference"),
        pytest.param([("R", "a", 50, 100), ("R", "b", 1, 2)], id="one group"),
    ],
)
def test_too_little_to_compare_reads_not_enough_data(cells):
    found = compare_cases(strata(*cells), SPEC)
    assert "not enough data" in found.summary
    assert found.gaps["gap"].isna().all()
    assert (gaps_table(found.gaps)["Comparable gap"] == "not enough data").all()
    assert found.gaps.empty or found.review().empty


def test_one_outcome_for_everyone_is_no_gap_but_no_certainty():
    gap = compare_cases(strata(("R", "a", 50, 50), ("G", "a", 30, 30), ("R", "b", 9, 9)), SPEC).gaps.iloc[0]
    assert gap["gap"] == pytest.approx(0, abs=1e-9)
    assert gap["high"] > 0.05


def test_the_audited_attribute_never_counts_as_a_difference():
    table = simulate("normal", 0.3, seed=0, rows=800)
    pd.testing.assert_frame_equal(compare_cases(table, SPEC, "euclidean").gaps, compare_cases(table, SPEC).gaps)


def test_loans_show_the_bias_that_was_planted(loans):
    table, _, found = loans
    planted = (table["decision"] != table["unbiased_decision"])[table["ethnicity"] == "minority"].mean()
    ethnicity, sex = found.gaps.to_dict("records")
    assert 0 < ethnicity["low"] < planted < ethnicity["high"] < ethnicity["raw_high"]
    assert sex["low"] < 0 < sex["high"]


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


def test_review_keeps_a_column_named_like_its_own():
    table = strata(("R", "a", 80, 100), ("G", "a", 20, 100), ("R", "b", 1, 2)).rename(columns={"job": "role"})
    review = compare_cases(table, SPEC).review(people=1, counterparts=1)
    assert review[["role", "role (table)"]].to_numpy().tolist() == [["person", "a"], ["counterpart", "a"]]


def test_sensitivity_repeats_the_finding_and_exposes_redlining():
    loans = fairlab.load_example("loans", bias=0, redlining=0.5, rows=2_000)
    table = compare_cases(*loans, k=8).sensitivity()
    for metric, k in [("protected_euclidean", 4), ("logistic", 8)]:
        same = table[(table["metric"] == metric) & (table["k"] == k)].drop(columns=["metric", "k"])
        pd.testing.assert_frame_equal(same.reset_index(drop=True), compare_cases(*loans, metric, k).gaps[same.columns])
    clear = table.query("group == 'minority'").groupby("metric")["p_value"].max() < 0.05
    assert set(clear.index[clear]) == {"logistic", "mean_difference"}
    assert "depends on the choice" in sensitivity_summary(table, "ethnicity", "minority")
    assert sensitivity_table(table).shape == (8, 8)


def test_no_finding_is_not_called_fair_and_markup_stays_text():
    table = strata(("R", "a", 100, 200), ("<img src=x>", "a", 50, 100), ("R", "b", 1, 2))
    found = compare_cases(table, SPEC)
    assert "no conclusion is possible" in found.summary
    assert "fair" not in repr(found).lower()
    assert "<img" not in found._repr_html_()


def test_a_metric_that_reads_the_outcome_is_refused(loans):
    table, spec, _ = loans
    metric = fairlab.fit_metric(table, replace(spec, outcome="purpose", favourable="car"))
    with pytest.raises(InputError, match="the outcome under audit"):
        compare_cases(table, spec, metric)


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 2.5}, {"k": 10**6}, {"sample": 3}, {"metric": 4}, {"metric": "x"}])
def test_bad_settings_are_refused(loans, options):
    with pytest.raises(InputError, match=next(iter(options))):
        compare_cases(*loans[:2], **options)


def test_review_names_the_groups_that_exist(loans):
    with pytest.raises(InputError, match="minority"):
        loans[2].review("ethnicity", "majority")


def test_review_finds_a_group_as_it_is_typed():
    table = strata((0, "a", 80, 100), (1, "a", 20, 100), (0, "b", 1, 2))
    found = compare_cases(table, Spec("granted", True, ["group"]))
    assert found.review(group=1).equals(found.review(group="1"))


def test_a_metric_that_reads_a_column_set_aside_is_refused(loans):
    table, spec, _ = loans
    metric = fairlab.fit_metric(table, spec)
    with pytest.raises(InputError, match="likeness by 'income', which this audit"):
        compare_cases(table, replace(spec, ignore=[*spec.ignore, "income"]), metric)
    unweighed = replace(spec, protected=["ethnicity"], reference={}, ignore=[*spec.ignore, "sex"])
    assert compare_cases(table, unweighed, metric).gaps["gap"].notna().all()


def test_a_table_pasted_twice_is_named_as_the_reason_that_nobody_matches():
    table = simulate("normal", 0, seed=0, rows=300)
    assert "exact double" in compare_cases(pd.concat([table, table]), SPEC).cautions[-1]
    assert "exact double" not in str(compare_cases(table, SPEC))
    assert "exact double" not in str(compare_cases(strata(("R", "a", 50, 90), ("G", "a", 9, 40)), SPEC))


def test_a_finding_says_which_groups_could_not_be_tested():
    found = compare_cases(strata(("R", "a", 160, 200), ("G", "a", 20, 100), ("tiny", "a", 0, 5)), SPEC)
    assert "worse than R by 60.0 points" in found.summary
    assert found.summary.endswith("No conclusion is possible for 1 other group.")


def test_review_can_be_held_to_some_people(loans):
    table, _, found = loans
    among = (table["purpose"] == "car").set_axis(table["application"])
    assert set(found.review(among=among).query("role == 'person'")["purpose"]) == {"car"}
    with pytest.raises(InputError, match="among"):
        found.review(among=[1, 2])


def test_a_module_gives_the_gaps_of_the_metric_that_it_came_from(loans):
    table, spec, _ = loans
    metric = fairlab.fit_metric(table[:800], spec, "mahalanobis")
    found = compare_cases(table[:800], spec, metric.distance)
    pd.testing.assert_frame_equal(found.gaps, compare_cases(table[:800], spec, metric).gaps)
    assert set(found.sensitivity(metrics="logistic")["metric"]) == {"logistic", "module"}


def test_transport_matches_people_of_the_same_standing_and_so_keeps_the_raw_gap():
    table = simulate("normal", 0, seed=0, rows=2_000)
    found = compare_cases(table, SPEC, "transport")
    assert found.gaps.loc[0, "gap"] == pytest.approx(found.gaps.loc[0, "raw_gap"], abs=0.025)
    varied = compare_cases(table, SPEC).sensitivity(metrics="transport").query("k == 16").set_index("metric")["gap"]
    assert varied["transport"] == pytest.approx(found.gaps.loc[0, "gap"])
    assert abs(varied["protected_euclidean"]) < 0.04 < found.gaps.loc[0, "low"]
    assert len(found.review(people=2, counterparts=1)) == 4


def test_the_sensitivity_keeps_the_scaling_and_the_correction_for_all_attributes(loans):
    table, spec = loans[0][:800], loans[1]
    weighted = fairlab.fit_metric(table, spec, "weighted", weights={"income": 3}, scaling="rank")
    varied = compare_cases(table, spec, weighted).sensitivity(attributes="sex", metrics=["logistic"])
    assert set(varied["attribute"]) == {"sex"}
    alone = compare_cases(table, spec, fairlab.fit_metric(table, spec, "logistic", scaling="rank")).gaps.iloc[1]
    line = varied.query("metric == 'logistic' and k == 16").iloc[0]
    assert [line["gap"], line["high"]] == pytest.approx([alone["gap"], alone["high"]])


def test_the_memory_limit_is_on_the_peak(monkeypatch):
    table = simulate("branches", 0, seed=0, rows=3_000)
    tracemalloc.start()
    compare_cases(table, SPEC)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setenv("FAIRLAB_MAX_MATRIX_MB", str(peak // 10**6))
    with pytest.raises(InputError, match="Lower the sample"):
        compare_cases(table, SPEC)


def test_matching_can_be_cancelled_inside_one_group():
    def listener(label, share):
        if any(frame.function == "_candidates" for frame in inspect.stack(0)):
            raise progress.Cancelled

    with pytest.raises(progress.Cancelled), progress.listen(listener):
        compare_cases(simulate("normal", 0, seed=0, rows=300), SPEC)
