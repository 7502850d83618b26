from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairlab
from benchmarks.audit_simulations import SPEC, simulate
from fairlab import InputError, Spec, compare_cases, group_rates
from fairlab.report.charts import gaps_chart


def even(size, rate=0.5):
    return [(group, job, round(size * rate), size) for group in "RG" for job in "ab"]


def sorted_by_job(size):
    return [
        ("R", "a", 32 * size, 40 * size),
        ("R", "b", 2 * size, 10 * size),
        ("G", "a", 8 * size, 10 * size),
        ("G", "b", 8 * size, 40 * size),
    ]


@pytest.mark.parametrize(
    ("lines", "verdict", "reason", "figure"),
    [
        ([*even(200), ("G", "a", 0, 200)], "gap", "", True),
        (sorted_by_job(10), "explained", "", True),
        (sorted_by_job(1), "inconclusive", "wide", True),
        (even(1_000), "no gap", "", True),
        (even(200), "inconclusive", "wide", True),
        pytest.param(even(1_000, 0.02), "inconclusive", "wide", True, id="one point is half of a rare outcome"),
        ([*even(1_000), ("G", "c", 500, 1_000)], "inconclusive", "poor overlap", True),
        ([("R", "a", 50, 99), ("R", "b", 9, 30), ("G", "a", 0, 19)], "inconclusive", "few people", False),
        ([("R", "a", 90, 100), ("G", "b", 5, 100)], "inconclusive", "no overlap", False),
    ],
)
@pytest.mark.filterwarnings("ignore:.*'job':fairlab.FairlabWarning")
def test_verdicts(cells, lines, verdict, reason, figure):
    found = compare_cases(cells(*lines), replace(SPEC, features=["job"]))
    line = found.gaps.iloc[0]
    assert (line["verdict"], line["reason"], line[["gap", "low", "high", "robustness"]].notna().all()) == (
        verdict,
        reason,
        figure,
    )
    assert line["apart_by"] == (("job",) if "overlap" in reason else ())
    assert (line["accounted_by"] == ("job",)) >= (verdict == "explained")
    assert figure or (found.review().empty and found.explained.empty and found.balance.empty)
    assert {"reference_rate", "distance"} <= set(found.cases) & set(found.review())
    assert "fair " not in found.summary.replace("fair ground", "")


def test_people_with_nobody_alike_are_counted_and_do_not_move_the_gap(cells):
    found = compare_cases(
        cells(("R", "a", 200, 400), ("G", "a", 100, 200), ("G", "midwife", 10, 100)), replace(SPEC, features=["job"])
    )
    assert found.gaps.loc[0, ["rows", "matched", "unmatched"]].tolist() == [300, 200, 100]
    assert found.gaps.loc[0, "gap"] == pytest.approx(0, abs=0.01)
    assert "midwife" not in found.review()["job"].tolist()


def test_groups_that_a_number_divides_get_no_figure():
    table = simulate("normal", 0, seed=0, rows=2_000)
    line = compare_cases(
        table.assign(group=np.where(table["x1"] < 0, "G", "R")), replace(SPEC, features=["x1", "x2"])
    ).gaps.iloc[0]
    assert (line["reason"], line["apart_by"], np.isnan(line["gap"])) == ("no overlap", ("x1",), True)


@pytest.mark.filterwarnings("ignore:.*(same|every|All):fairlab.FairlabWarning")
def test_a_few_who_all_fared_alike_are_no_certainty(cells):
    line = compare_cases(cells(("R", "a", 900, 1_000), ("R", "b", 45, 50), ("G", "a", 22, 22)), SPEC).gaps.iloc[0]
    assert line["gap"] == pytest.approx(-0.1, abs=0.01)
    assert line["verdict"] == "inconclusive"


@pytest.mark.filterwarnings("ignore:.*'site':fairlab.FairlabWarning")
@pytest.mark.parametrize("figure", [False, True])
def test_too_few_clusters_are_named_as_the_cause(figure):
    table = simulate("normal", 0.2, seed=0, rows=700)
    site = np.arange(700) % 2 if figure else np.where(table["group"] == "G", 0, 1 + np.arange(700) % 9)
    line = compare_cases(table.assign(site=site), replace(SPEC, cluster="site")).gaps.iloc[0]
    assert (line["verdict"], line["reason"], pd.notna(line["gap"])) == ("inconclusive", "few clusters", figure)


def test_a_column_that_decided_gives_the_gap_with_it_and_without():
    random = np.random.default_rng(0)
    member = random.random(800) < 0.4
    table = pd.DataFrame({"group": np.where(member, "G", "R"), "exam": random.normal(70 - 8 * member, 10).round(1)})
    table = table.assign(post=random.choice(["a", "b"], 800), granted=table["exam"] >= 70)
    found, without = compare_cases(table, SPEC), compare_cases(table, SPEC.without(["exam"])).gaps.iloc[0]
    assert found.gaps.loc[0, ["verdict", "accounted_by"]].tolist() == ["explained", ("exam",)]
    assert found.contested.loc[0, ["columns", "verdict"]].tolist() == [("exam",), "gap"]
    assert found.contested.loc[0, ["gap", "low"]].tolist() == pytest.approx(without[["gap", "low"]].tolist(), abs=0.005)


def test_a_gap_only_in_crossed_groups_is_found():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["f", "m"], 2_000), "race": random.choice(["b", "w"], 2_000)})
    table["skill"] = random.normal(size=2_000)
    shunned = (table["sex"] == "f") != (table["race"] == "b")
    table["hired"] = random.random(2_000) < expit(table["skill"] - shunned)
    spec = Spec("hired", True, ["sex", "race"], reference={"sex": "m", "race": "w"})
    assert "gap" not in compare_cases(table, spec).gaps["verdict"].tolist()
    gaps = compare_cases(table, spec, crossed=True).gaps
    assert set(gaps.loc[gaps["p_value"] < 0.05, "group"]) == {"f × w", "m × b"}
    rates = group_rates(table, spec, crossed=True)
    assert set(rates.loc[rates["difference_high"] < 0, "group"]) == {"f × w", "m × b"}


def test_the_correction_counts_only_groups_that_were_tested(cells):
    lines = [("R", "a", 250, 500), ("G", "a", 80, 200), ("H", "a", 70, 200), ("I", "a", 90, 200), ("tiny", "a", 0, 19)]
    gaps = compare_cases(cells(*lines, ("R", "b", 1, 2)), SPEC).gaps.set_index("group").drop("tiny")
    assert gaps["p_value"].tolist() == pytest.approx((3 * gaps["p_uncorrected"]).tolist())
    assert gaps.loc["G", "p_uncorrected"] < 0.05 < gaps.loc["G", "p_value"]
    assert ((gaps["low"] > 0) == (gaps["p_value"] < 0.05)).all()


def test_the_audited_attribute_never_counts_as_a_difference():
    table = simulate("normal", 0.3, seed=0, rows=800)
    pd.testing.assert_frame_equal(compare_cases(table, SPEC, "euclidean").gaps, compare_cases(table, SPEC).gaps)


def test_loans_show_the_bias_that_was_planted(loans):
    table, _, found = loans
    planted = (table["decision"] != table["unbiased_decision"])[table["ethnicity"] == "minority"].mean()
    ethnicity, sex = found.gaps.to_dict("records")
    assert 0 < ethnicity["low"] < planted < ethnicity["high"] < ethnicity["raw_high"]
    assert sex["low"] < 0 < sex["high"]


def test_a_metric_that_discounts_proxies_exposes_redlining_and_the_sensitivity_is_the_same_estimate():
    loans = fairlab.load_example("loans", bias=0, redlining=0.5, rows=2_000)
    found = compare_cases(*loans)
    table = found.sensitivity(metrics=["mahalanobis", "logistic", "mean_difference", "transport"])
    for metric, gaps in [("protected_euclidean", found.gaps), ("logistic", compare_cases(*loans, "logistic").gaps)]:
        same = table[table["metric"] == metric].drop(columns=["metric", "k"]).reset_index(drop=True)
        pd.testing.assert_frame_equal(same, gaps[same.columns])
    minority = table.query("group == 'minority'").set_index("metric")
    assert set(minority.index[minority["p_value"] < 0.05]) == {"logistic", "mean_difference", "transport"}
    assert minority.loc["mean_difference", "gap"] == pytest.approx(found.gaps.loc[0, "raw_gap"], abs=0.01)


@pytest.mark.parametrize("metric", ["mean_difference", "transport"])
def test_a_gap_that_only_the_metric_leaves_is_told_beside_the_one_with_every_column_in_full(metric):
    loans = fairlab.load_example("loans", bias=0, redlining=0.5, rows=2_000)
    plain, found = compare_cases(*loans), compare_cases(*loans, metric)
    raw, said = found.found["ethnicity", "minority"], found.statement()
    assert raw.alike.verdict == "gap" != plain.gaps.loc[0, "verdict"]
    assert raw.alike.in_full[1:] == pytest.approx(plain.gaps.loc[0, ["gap", "low", "high"]].tolist())
    assert raw.facing(raw.reference).alike.in_full.gap == -raw.alike.in_full.gap
    assert said.comparable.startswith("Among applicants alike by the metric")
    assert said.robust.startswith("That metric discounts some differences. With every column counted in full, the gap")
    assert found.strengths.empty
    assert "Every column in full" in gaps_chart([raw], found.dataset.words)
    assert "metric" not in str(plain.statement())


def test_a_column_to_which_the_metric_gives_next_to_no_weight_is_no_ground():
    table = simulate("normal", 0, seed=0, rows=1_000)
    slight = compare_cases(table, SPEC, fairlab.fit_metric(table, SPEC, "weighted", weights={"x1": 0.01}))
    assert slight.gaps.loc[0, "gap"] == pytest.approx(
        compare_cases(table, SPEC.without(["x1"])).gaps.loc[0, "gap"], abs=0.01
    )
    assert slight.gaps.loc[0, "verdict"] == "gap"
    assert [(caution.kind, caution.columns) for caution in slight.cautions] == [("discounted", ("x1",))]


def test_markup_stays_text(cells):
    found = compare_cases(cells(("R", "a", 100, 200), ("<img src=x>", "a", 50, 100), ("R", "b", 1, 2)), SPEC)
    assert "<img" not in found._repr_html_()
    assert "<img" in repr(found)


def test_a_table_with_no_ground_is_refused(cells):
    with pytest.raises(InputError, match="No column is left"):
        compare_cases(cells(*even(50)).drop(columns="job"), SPEC)


def test_a_metric_that_reads_the_outcome_is_refused(loans):
    table, spec, _ = loans
    metric = fairlab.fit_metric(table, replace(spec, outcome="purpose", favourable="car"))
    with pytest.raises(InputError, match="the outcome under audit"):
        compare_cases(table, spec, metric)


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 2.5}, {"k": 10**6}, {"sample": 3}, {"metric": 4}, {"metric": "x"}])
def test_bad_settings_are_refused(loans, options):
    with pytest.raises(InputError, match=next(iter(options))):
        compare_cases(*loans[:2], **options)


def test_a_metric_that_reads_a_column_set_aside_is_refused(loans):
    table, spec, _ = loans
    metric = fairlab.fit_metric(table, spec)
    with pytest.raises(InputError, match="likeness by 'income', which this audit"):
        compare_cases(table, replace(spec, ignore=[*spec.ignore, "income"]), metric)
    unweighed = replace(spec, protected=["ethnicity"], reference={}, ignore=[*spec.ignore, "sex"])
    assert compare_cases(table, unweighed, metric).gaps["gap"].notna().all()


def test_a_module_gives_the_gaps_of_the_metric_that_it_came_from(loans):
    table, spec, _ = loans
    metric = fairlab.fit_metric(table[:800], spec, "mahalanobis")
    found = compare_cases(table[:800], spec, metric.distance)
    pd.testing.assert_frame_equal(found.gaps, compare_cases(table[:800], spec, metric).gaps)
    assert set(found.sensitivity(metrics="logistic")["metric"]) == {"logistic", "module"}


def test_the_sensitivity_keeps_the_scaling_and_the_correction_for_all_attributes(loans):
    table, spec = loans[0][:800], loans[1]
    weighted = fairlab.fit_metric(table, spec, "weighted", weights={"income": 3}, scaling="rank")
    varied = compare_cases(table, spec, weighted).sensitivity(attributes="sex", metrics=["logistic"])
    assert set(varied["attribute"]) == {"sex"}
    alone = compare_cases(table, spec, fairlab.fit_metric(table, spec, "logistic", scaling="rank")).gaps.iloc[1]
    line = varied.query("metric == 'logistic'").iloc[0]
    assert [line["gap"], line["high"]] == pytest.approx([alone["gap"], alone["high"]])
