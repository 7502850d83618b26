"""The estimate itself, against hand calculations, statsmodels, planted truths and published figures."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fairlab
from benchmarks.audit_simulations import SPEC, amounts, repeated_people, shared_deciders, simulate
from fairlab import InputError, Spec, compare_cases
from fairlab._utils import progress

AMOUNT = replace(SPEC, favourable=None, amount=True)


def first(table, spec=SPEC, *metric, **settings):
    return compare_cases(table, spec, *metric, **settings).gaps.iloc[0]


def error(line):
    return (line["high"] - line["low"]) / 2 / 1.96


@pytest.mark.parametrize("within", [None, "job"])
def test_levels_count_by_their_overlap_as_worked_by_hand(cells, within):
    table = cells(("R", "a", 320, 400), ("R", "b", 80, 200), ("G", "a", 70, 100), ("G", "b", 60, 300))
    line, weights = first(table, within=within), np.array([400 * 100 / 500, 200 * 300 / 500]) / 200
    assert line["raw_gap"] == pytest.approx(400 / 600 - 130 / 400)
    assert line["gap"] == pytest.approx(weights @ [0.8 - 0.7, 0.4 - 0.2], abs=0.003)
    assert error(line) == pytest.approx(
        (weights**2 @ [0.16 / 400 + 0.21 / 100, 0.24 / 200 + 0.16 / 300]) ** 0.5, rel=0.05
    )
    assert line["reference_alike"] == pytest.approx(weights @ [0.8, 0.4], abs=0.01)


@pytest.mark.parametrize(("origin", "side"), [(0, "above"), (0, "below"), (-5_000, "above")])
def test_an_amounts_gap_and_its_share_of_the_references_amount_as_worked_by_hand(origin, side):
    lines = [("R", "a", 3_000, 200), ("R", "b", 6_000, 200), ("G", "a", 2_700, 200), ("G", "b", 5_000, 50)]
    rows = [(group, job, origin + mean + i % 21 * 10 - 100) for group, job, mean, size in lines for i in range(size)]
    table = pd.DataFrame(rows, columns=["group", "job", "granted"])
    means, sign = table.groupby(["group", "job"])["granted"].mean(), 1 if side == "above" else -1
    gap = sign * np.average(means["R"] - means["G"], weights=[100, 40])
    line = first(table, replace(AMOUNT, favourable_side=side, as_is=["granted"]), within="job")
    assert line["gap"] == pytest.approx(gap, rel=1e-4)
    assert line["relative"] == pytest.approx(
        np.nan if origin else gap / np.average(means["R"], weights=[100, 40]), nan_ok=True, rel=1e-4
    )


@pytest.mark.parametrize("name", ["categorical", "rule", "branches", "poor_overlap", "bands", "interactions", "coded"])
def test_a_raw_gap_that_the_columns_make_is_no_gap(name):
    line = first(simulate(name, 0, seed=0, rows=2_000))
    assert abs(line["gap"]) < 3 * error(line)
    assert line["raw_low"] > 0


def test_job_codes_written_as_numbers_fake_no_gap_in_pay():
    random = np.random.default_rng(1)
    job, level, years = random.integers(0, 120, 2_000), random.normal(size=120), random.integers(0, 30, 2_000)
    table = pd.DataFrame({"code": random.choice(9_000, 120, replace=False)[job], "years": years})
    table["group"] = np.where(random.random(2_000) < 1 / (1 + np.exp(level[job])), "G", "R")
    line = first(
        table.assign(granted=60_000 * np.exp(level[job] / 4 + years / 100 + random.normal(0, 0.04, 2_000))), AMOUNT
    )
    assert line["raw_low"] > 10_000
    assert (line["verdict"], line["accounted_by"]) == ("explained", ("code",))
    assert abs(line["relative"]) < 0.005


def villages(seed, size):
    """An amount with a true gap of 0.3, in small villages whose level goes with their share of the group."""
    random = np.random.default_rng(seed)
    village, level = random.integers(0, 1_500 // size, 1_500), random.normal(size=1_500 // size)
    member, x = random.random(1_500) < 1 / (1 + np.exp(2 * level[village])), random.normal(size=(2, 1_500))
    table = pd.DataFrame({"village": [f"v{code}" for code in village], "a": x[0] + 0.5 * member, "b": x[1]})
    outcome = level[village] + 0.5 * table["a"] + 0.2 * x[1] - 0.3 * member + random.normal(size=1_500)
    return table.assign(group=np.where(member, "G", "R"), granted=outcome)


def test_within_takes_small_levels_out_as_least_squares_with_their_effects_does():
    table = villages(0, 10)
    peer, line = smf.ols("granted ~ group + a + b + village", table).fit(), first(table, AMOUNT, within="village")
    assert line["gap"] == pytest.approx(peer.params["group[T.R]"], abs=0.03)
    assert error(line) == pytest.approx(peer.bse["group[T.R]"], rel=0.12)


def test_many_small_levels_as_a_column_do_not_bias_the_gap():
    assert np.mean([first(villages(seed, 4), AMOUNT)["gap"] for seed in range(4)]) == pytest.approx(0.3, abs=0.07)


def test_the_robustness_value_and_its_yardstick_are_cinelli_and_hazletts_for_least_squares():
    table = villages(1, 1_500).drop(columns="village")
    found, peer = compare_cases(table, AMOUNT), smf.ols("granted ~ group + a + b", table).fit()
    f = peer.tvalues["group[T.R]"] / peer.df_resid**0.5
    assert found.gaps.loc[0, "robustness"] == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, rel=0.05)
    group = smf.ols("member ~ a + b", table.assign(member=1.0 * (table["group"] == "G"))).fit()
    of_outcome, of_group = (model.tvalues["a"] ** 2 / model.df_resid for model in (peer, group))

    def bias(times):
        return peer.bse["group[T.R]"] * np.sqrt(
            peer.df_resid * times**2 * of_outcome * of_group / (1 - times * of_group)
        )

    mark = found.strengths.iloc[0]
    assert (mark["column"], found.gaps.loc[0, "benchmark"], found.gaps.loc[0, "times"]) == ("a", "a", mark["times"])
    assert bias(mark["times"]) == pytest.approx(found.gaps.loc[0, "gap"], rel=0.15)
    assert found.gaps.loc[0, "gap"] - mark["gap_left"] == pytest.approx(bias(1), rel=0.15)


def test_each_columns_part_is_gelbachs_and_the_parts_end_at_the_gap():
    table = villages(2, 1_500).drop(columns="village")
    found, peer = compare_cases(table, AMOUNT), smf.ols("granted ~ group + a + b", table).fit()
    means, parts = table.groupby("group")[["a", "b"]].mean(), found.explained.set_index("column")
    expected = (means.loc["R"] - means.loc["G"]) * peer.params[["a", "b"]]
    assert parts.loc[["a", "b"], "gap"].tolist() == pytest.approx(expected.tolist(), abs=0.015)
    apart = smf.ols("a ~ group", table).fit()
    spread = np.hypot(peer.params["a"] * apart.bse.iloc[1], peer.bse["a"] * apart.params.iloc[1])
    assert error(parts.loc["a"]) == pytest.approx(spread, rel=0.15)
    assert parts["gap"].sum() + found.gaps.loc[0, "gap"] == pytest.approx(found.gaps.loc[0, "raw_gap"])


def test_within_finds_the_gap_that_pools_of_different_sizes_turn_round():
    random = np.random.default_rng(0)
    sizes = random.choice([5, 30], 120)
    job = np.repeat(np.arange(120), sizes)
    member, skill = random.random(len(job)) < np.where(sizes[job] == 5, 0.75, 0.3), random.normal(size=len(job))
    rank = pd.Series(skill - 0.6 * member + random.normal(0, 0.3, len(job))).groupby(job).rank(ascending=False)
    table = pd.DataFrame({"job": [f"j{code}" for code in job], "skill": skill, "granted": rank <= 3})
    line = first(table.assign(group=np.where(member, "G", "R")), replace(SPEC, cluster="job"), within="job")
    assert line["raw_gap"] < 0.02 < line["low"]


@pytest.mark.parametrize("sample", [None, 120])
def test_the_order_of_the_rows_changes_nothing(sample):
    table = simulate("categorical", 0.3, seed=1, rows=800)
    found, again = (compare_cases(rows, SPEC, sample=sample) for rows in (table, table.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(again.gaps, found.gaps, rtol=1e-6)
    pd.testing.assert_frame_equal(again.cases, found.cases, rtol=1e-6)
    assert again.review()["id"].tolist() == found.review()["id"].tolist()
    assert [caution.kind for caution in found.cautions] == (["sampled"] if sample else [])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_no_unit_changes_the_gap(unit):
    table, spec = amounts(np.random.default_rng(0), 700, 0.75, 0.5)
    scaled = table.assign(granted=table["granted"] * unit, years=table["years"] / unit)
    # The folds follow the rows' content, so the two differ by a small part of the error.
    line, again = first(table, spec), first(scaled, spec)
    assert again["gap"] / unit == pytest.approx(line["gap"], abs=0.4 * error(line))
    assert error(again) / unit == pytest.approx(error(line), rel=0.1)


def test_rounding_among_tied_predictions_does_not_move_the_gap():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["f", "m"], 3_000)})
    table = table.assign(a=random.integers(0, 6, 3_000), b=random.integers(0, 6, 3_000))
    table["job"] = random.choice(list("uvwx"), 3_000)
    # Only trees can learn this pay, and tripling it changes nothing but the last bits.
    pay = 5 * ((table["a"] + table["b"]) % 3) + 6 * (table["a"] % 2) * (table["job"] == "u") + random.normal(size=3_000)
    spec = Spec("pay", amount=True, protected=["sex"])
    assert first(table.assign(pay=3 * pay), spec)["gap"] == pytest.approx(3 * first(table.assign(pay=pay), spec)["gap"])


@pytest.mark.parametrize(("name", "amount"), [("categorical", False), ("skewed", True)])
def test_a_count_gives_the_results_of_the_repeated_rows(name, amount):
    table, random = simulate(name, 0.3, seed=0, rows=500), np.random.default_rng(0)
    table["granted"] = table["granted"] + random.exponential(size=500) if amount else table["granted"]
    spec, counts = AMOUNT if amount else SPEC, np.where(random.random(500) < 0.7, 1, random.integers(0, 6, 500))
    found = compare_cases(table.assign(n=counts), replace(spec, count="n"))
    repeated = compare_cases(table.loc[table.index.repeat(counts)].reset_index(drop=True), spec)
    for part in ("gaps", "explained", "balance"):
        pd.testing.assert_frame_equal(getattr(found, part), getattr(repeated, part), rtol=1e-5, atol=1e-7)
    # The people of one row fall into different folds, so the row's figure is the mean of theirs.
    means = repeated.cases["gap"].groupby(table.index.repeat(counts)[repeated.cases.index]).mean()
    assert found.cases["gap"].to_dict() == pytest.approx(means.to_dict(), abs=1e-9)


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


def test_weights_give_the_weighted_regression_in_any_unit_of_weight():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"group": random.choice(["R", "G"], 1_500), "job": random.choice(["a", "b", "c"], 1_500)})
    table["granted"] = random.random(1_500) < 0.3 + 0.3 * (table["job"] == "a") + 0.1 * (table["group"] == "R")
    table["w"] = random.exponential(size=1_500) * (1 + table["granted"] * (table["group"] == "R"))
    line, again = (first(table.assign(w=table["w"] * unit), replace(SPEC, weight="w")) for unit in (1, 1e6))
    peer = smf.wls("granted ~ group + job", table.astype({"granted": float}), weights=table["w"]).fit(cov_type="HC1")
    assert line["gap"] == pytest.approx(peer.params["group[T.R]"], abs=0.006)
    assert error(line) == pytest.approx(peer.bse["group[T.R]"], rel=0.1)
    assert again[["gap", "low"]].tolist() == pytest.approx(line[["gap", "low"]].tolist())


def test_a_table_pasted_four_times_with_its_people_as_clusters_is_no_surer():
    table = simulate("normal", 0.3, seed=0, rows=600).assign(person=range(600))
    once = compare_cases(table, replace(SPEC, ignore=["person"])).gaps.iloc[0]
    again = compare_cases(pd.concat([table] * 4, ignore_index=True), replace(SPEC, cluster="person")).gaps.iloc[0]
    assert again["matched"] == pytest.approx(4 * once["matched"], rel=0.03)
    # The ridges take the copies for more people, so the models are a little noisier.
    assert 0.95 < error(again) / error(once) < 1.2


@pytest.mark.parametrize("design", [repeated_people, shared_deciders])
def test_clusters_widen_the_interval_about_as_in_statsmodels(design):
    table, spec = design(np.random.default_rng(0), 1_500, 0, 0)
    gap = compare_cases(table, spec).gaps.iloc[0]
    model = smf.ols("granted ~ group + x1 + x2 + x3", table.astype({"granted": float}))
    peer = model.fit(cov_type="cluster", cov_kwds={"groups": table["cluster"]}, use_t=True)
    assert peer.bse["group[T.R]"] > 1.1 * model.fit().bse["group[T.R]"]
    assert 0.9 < (gap["high"] - gap["low"]) / np.ptp(peer.conf_int().loc["group[T.R]"]) < 1.25


def test_a_column_that_lies_inside_the_clusters_is_still_allowed_for():
    table = simulate("branches", 0, seed=0, rows=3_000)
    line = first(table.assign(site=table["branch"]), replace(SPEC, cluster="site"))
    assert line["low"] < 0 < line["high"] < line["raw_gap"] / 2


def test_a_cut_in_skewed_pay_is_found_even_beside_a_mistyped_salary():
    table, spec = amounts(np.random.default_rng(0), 1_500, 0.75, 0.5)
    table.loc[table["group"].eq("G").idxmax(), "granted"] = 1e9
    with pytest.warns(fairlab.FairlabWarning, match="granted"):
        found = compare_cases(table, spec)
    line = found.gaps.iloc[0]
    assert line["raw_gap"] < 0 < line["relative_low"] < 0.15 < line["relative_high"]
    assert [caution.facts["people"] for caution in found.cautions if caution.kind == "capped"] == [1]


@pytest.mark.filterwarnings("ignore:.*x1:fairlab.FairlabWarning")
def test_one_mistyped_cell_moves_nothing():
    table = simulate("normal", 0, seed=0, rows=1_000)
    clean = first(table)
    table.loc[table.index[0], "x1"] = 1e11
    assert first(table)["gap"] == pytest.approx(clean["gap"], abs=0.01)


def test_vectors_count_as_a_ground():
    random = np.random.default_rng(0)
    member = random.random(1_500) < 0.4
    skill = random.normal(size=1_500) - member
    vectors = skill[:, None] * random.normal(size=64) + 0.3 * random.normal(size=(1_500, 64))
    table = pd.DataFrame({"text": list(vectors), "group": np.where(member, "G", "R")})
    found = compare_cases(table.assign(granted=skill + random.logistic(size=1_500) / 2 > 0), SPEC)
    assert found.gaps.loc[0, ["verdict", "accounted_by"]].tolist() == ["explained", ("text",)]
    assert len(found.review(people=2, counterparts=1)) == 4


def test_too_many_levels_for_the_memory_limit_are_refused(monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_MATRIX_MB", "1")
    with pytest.raises(InputError, match="Lower the sample"):
        compare_cases(simulate("branches", 0, seed=0, rows=1_000), SPEC)


def test_the_work_can_be_cancelled_inside_one_group():
    reports = []

    def listener(label, share):
        reports.append(label)
        if reports.count("Comparing alike people") > 20:
            assert share == 0
            raise progress.Cancelled

    with pytest.raises(progress.Cancelled), progress.listen(listener):
        compare_cases(simulate("normal", 0, seed=0, rows=300), SPEC)


def test_berkeleys_published_counts_give_the_regression_with_departments():
    # Bickel, Hammel and O'Connell (1975): admitted and rejected men, then women, in six departments.
    people = [512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391]
    people += [138, 279, 131, 244, 53, 138, 94, 299, 22, 351, 24, 317]
    index = pd.MultiIndex.from_product([list("ABCDEF"), ["R", "G"], [True, False]], names=["dept", "group", "granted"])
    table = pd.DataFrame({"n": people}, index).reset_index()
    peer = smf.wls("granted ~ group + dept", table.astype({"granted": float}), weights=table["n"]).fit()
    line = first(table, replace(SPEC, count="n"))
    assert line["gap"] == pytest.approx(peer.params["group[T.R]"], abs=0.002)
    assert (round(line["raw_gap"], 2), line["verdict"], line["accounted_by"]) == (0.14, "explained", ("dept",))


def public(name):
    """A public table that may not ship with the package, from the folder that FAIRLAB_TEST_TABLES names."""
    if not (folder := os.environ.get("FAIRLAB_TEST_TABLES")):
        pytest.skip("FAIRLAB_TEST_TABLES is not set")
    return fairlab.read_table(Path(folder, name))


@pytest.mark.parametrize(
    ("name", "spec", "gap", "spread"),
    [
        ("boston_mortgages.csv.gz", Spec("deny", "no", ["afam"]), 0.065, 0.022),
        (
            "callbacks.csv.gz",
            Spec("call", "yes", ["ethnicity"], ignore=["name"], reference={"ethnicity": "cauc"}),
            0.031,
            0.0077,
        ),
        ("arrests.csv.gz", Spec("released", "Yes", ["colour"]), 0.060, 0.0135),
        ("professors.csv", Spec("salary", amount=True, protected=["sex"], ignore=["rank"]), 9_007, 2_936),
        ("wages_2015.csv.gz", Spec("lwage", amount=True, protected=["sex"], ignore=["wage"]), 0.068, 0.015),
    ],
)
def test_public_tables_give_their_known_gaps(name, spec, gap, spread):
    line = first(public(name), spec)
    assert line["verdict"] == "gap"
    assert line["gap"] == pytest.approx(gap, abs=spread / 3)
    assert error(line) == pytest.approx(spread, rel=0.1)


def test_darfur_gives_cinelli_and_hazletts_figures():
    spec = Spec("peacefactor", amount=True, protected=["directlyharmed"])
    table = public("darfur.csv.gz")
    with pytest.warns(fairlab.FairlabWarning, match="'village'"):
        found = compare_cases(table, spec, within="village")
    line, female = found.gaps.iloc[0], found.strengths.set_index("column").loc["female"]
    assert [-line["gap"], error(line), -female["gap_left"]] == pytest.approx([0.0973, 0.0233, 0.0752], abs=0.004)
    assert line["robustness"] == pytest.approx(0.1388, abs=0.006)
