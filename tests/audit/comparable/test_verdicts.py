from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairlab import FairlabWarning, Spec, compare_cases, load_example

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
SPEC = Spec("granted", True, ["group"], reference={"group": "R"})


def counted(*cells):
    """The comparison of a table of (group, job, granted, people)."""
    rows = [
        (group, job, granted, n)
        for group, job, hits, size in cells
        for granted, n in [(True, hits), (False, size - hits)]
    ]
    return compare_cases(pd.DataFrame(rows, columns=["group", "job", "granted", "n"]), replace(SPEC, count="n"))


def even(size, rate=0.5):
    return [(group, job, round(size * rate), size) for group in "RG" for job in "ab"]


def loans(rows=1_500, bias=0.4, seed=0):
    random = np.random.default_rng(seed)
    in_group = random.random(rows) < 0.4
    income = random.normal(50 - 8 * in_group, 12)
    granted = (random.random(rows) < expit((income - 45) / 6)) & ~(in_group & (random.random(rows) < bias))
    return pd.DataFrame({"group": np.where(in_group, "G", "R"), "income": income, "granted": granted})


@pytest.mark.parametrize(
    ("cells", "verdict", "reason"),
    [
        (even(2_000), "no gap", ""),
        (even(200), "inconclusive", "anything from 7.0 points better to 7.0 points worse"),
        pytest.param(even(1_000, 0.02), "inconclusive", "Add rows", id="one point is half of a rare outcome"),
        ([*even(2_000), ("G", "c", 1_000, 2_000)], "inconclusive", "Only 4,000 of 6,000 had a close match"),
        ([("R", "a", 50, 99), ("R", "b", 9, 30), ("G", "a", 0, 19)], "inconclusive", "not enough data, with 19 people"),
        ([*even(200), ("G", "a", 0, 200)], "gap", ""),
    ],
)
def test_no_gap_is_said_only_of_most_of_a_group_and_with_a_narrow_interval(cells, verdict, reason):
    found = counted(*cells)
    line = found.gaps.iloc[0]
    assert line["verdict"] == verdict
    assert reason in line["reason"]
    assert bool(reason) == bool(line["reason"]) == ("no conclusion is possible" in found.summary)
    assert ("no gap shows" in found.summary) == (verdict == "no gap")


def test_a_column_filled_in_only_for_one_outcome_is_named_and_never_clears_anyone():
    table = loans(6_000)
    table["rate"] = np.where(table["granted"], np.random.default_rng(0).normal(6, 1, len(table)), np.nan)
    with pytest.warns(FairlabWarning, match="'rate'"):
        found = compare_cases(table, SPEC)
    line = found.gaps.iloc[0]
    assert max(line["high"], -line["low"]) < 0.05
    assert line["verdict"] == "inconclusive"
    assert "'rate' may hide" in line["reason"]
    assert "'rate'" in found.cautions[0]
    assert found.absorbing() == ["rate"]


@pytest.mark.parametrize("noise_columns", [0, 8])
def test_a_second_coding_of_the_group_is_named_as_what_keeps_people_apart(noise_columns):
    table, random = loans(300, bias=0), np.random.default_rng(0)
    table["code"] = 1 + (table["group"] == "G")
    for number in range(noise_columns):  # so many rare levels that everyone's leverage is near 1
        table[f"noise {number}"] = [f"v{value}" for value in random.zipf(1.4, len(table)) % 200]
    found = compare_cases(table, SPEC)
    assert found.gaps.loc[0, "verdict"] == "inconclusive"
    assert "most of the others have code = 2" in found.summary
    assert "Leave out 'code'" in found.summary


@pytest.mark.parametrize("whose", ["G", "R"])
def test_one_mistyped_cell_neither_makes_a_gap_nor_moves_the_cases(whose):
    table = loans(bias=0)
    clean = compare_cases(table, SPEC)
    table.loc[(table["group"] == whose).idxmax(), "income"] = 1e11
    found = compare_cases(table, SPEC)
    assert found.gaps.loc[0, "gap"] == pytest.approx(clean.gaps.loc[0, "gap"], abs=0.005)
    assert found.gaps.loc[0, "remainder"] == pytest.approx(clean.gaps.loc[0, "remainder"], abs=0.005)
    assert found.cases["gap"].mean() == pytest.approx(clean.cases["gap"].mean(), abs=0.005)


def test_estimators_that_disagree_draw_a_caution_and_others_none():
    table = loans(3_000, bias=0).assign(debt=np.random.default_rng(1).random(3_000))
    assert compare_cases(table, SPEC).cautions == []
    discounting = compare_cases(table, SPEC, "mean_difference")
    assert "Matching and regression disagree" in discounting.cautions[-1]
    assert discounting.gaps.loc[0, "verdict"] == "gap"
    assert "does not confirm this gap" in discounting.summary


def test_a_gap_that_the_model_makes_beyond_its_data_is_no_finding():
    # The lender never reads age, but older applicants have been employed for longer than any of the youngest.
    table = load_example("loans", rows=5_000)[0].drop(columns=["unbiased_decision", "would_repay", "ethnicity"])
    found = compare_cases(table, Spec("decision", "approved", ["age"], id="application"))
    alarms = found.gaps[found.gaps["p_value"] < 0.05]
    assert alarms["verdict"].tolist() == ["inconclusive"] * 2
    assert "overlap poorly" in alarms["reason"].iloc[0]


def test_the_summary_leads_with_the_largest_disparity_even_where_columns_absorb_it():
    table = loans(3_000, bias=0)
    table.loc[table["group"] == "G", "income"] -= 6
    random = np.random.default_rng(1)
    table["sex"] = random.choice(["f", "m"], 3_000, p=[0.45, 0.55])
    table["granted"] = random.random(3_000) < expit((table["income"] - 42) / 6 - 0.5 * (table["sex"] == "f"))
    found = compare_cases(table, replace(SPEC, protected=["sex", "group"]))
    assert found.summary.startswith("group = G: ")
    assert found.summary.endswith("A gap remains against sex = f.")
