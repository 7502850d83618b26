from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from statsmodels.stats.contingency_tables import StratifiedTable

from fairlab import FairlabWarning, InputError, Spec, error_rates, group_rates, impact_ratios

SPEC = Spec("hired", True, ["group"])


def counted(**groups):
    rows = [(name, i < hits) for name, (hits, n) in groups.items() for i in range(n)]
    return pd.DataFrame(rows, columns=["group", "hired"])


@pytest.mark.parametrize(
    ("behind", "ahead", "ratio", "p_value", "shortfall"),
    [
        ((12, 40), (48, 80), 0.5, 0.00341, 8.0),
        ((0, 19), (60, 100), 0, 2.8e-7, 9.6),
        ((15, 50), (41, 68), 0.498, 0.00148, 8.7),
    ],
)
def test_reference_values(behind, ahead, ratio, p_value, shortfall):
    line = impact_ratios(counted(a=behind, b=ahead), SPEC).iloc[0]
    assert (line["selected"], line["rows"], line["reference"], line["under_four_fifths"]) == (*behind, "b", True)
    assert line["ratio"] == pytest.approx(ratio, abs=5e-4)
    assert line["p_value"] == pytest.approx(p_value, rel=0.02)
    assert line["shortfall"] == pytest.approx(shortfall, abs=0.05)
    assert line["low"] <= ratio < line["high"] < 0.8


def test_strata_are_tested_alone_and_pooled():
    captains, lieutenants = counted(a=(6, 16), b=(16, 25)), counted(a=(9, 34), b=(25, 43))
    table = pd.concat([captains.assign(rank="captain"), lieutenants.assign(rank="lieutenant")])
    lines = impact_ratios(table, SPEC, within="rank").query("group == 'a'").set_index("within")
    assert lines["p_value"].tolist() == pytest.approx([0.120, 0.0063, 0.00139], rel=0.01)
    pooled = lines.loc["(pooled)"]
    assert pooled["ratio"] == pytest.approx(StratifiedTable([[[6, 10], [16, 9]], [[9, 25], [25, 18]]]).riskratio_pooled)
    assert pooled["shortfall"] == pytest.approx(16 * 22 / 41 - 6 + 34 * 34 / 77 - 9)
    assert pooled["low"] < pooled["ratio"] < pooled["high"] < 1


def test_pooling_turns_simpsons_paradox_round():
    easy, hard = counted(m=(160, 200), f=(18, 20)), counted(m=(4, 20), f=(45, 150))
    table = pd.concat([easy.assign(office="easy"), hard.assign(office="hard")])
    assert set(impact_ratios(table, SPEC)["reference"]) == {"m"}
    assert set(impact_ratios(table, SPEC, within="office")["reference"]) == {"f"}


@pytest.mark.parametrize(
    ("period", "first", "levels"), [("month", "2024-01", 24), ("quarter", "2024Q1", 8), ("year", "2024", 2)]
)
def test_several_columns_and_dates_by_period(period, first, levels):
    table = counted(a=(100, 366), b=(200, 365)).sample(frac=1, random_state=0)
    table = table.assign(day=pd.date_range("2024-01-01", "2025-12-31"), site=np.resize(["x", "y"], 731))
    within = impact_ratios(table, SPEC, within=["site", "day"], period=period)["within"]
    assert (within[0], within.nunique()) == (f"x × {first}", 2 * levels + 1)


def test_unknown_and_tiny_groups_keep_their_counts_but_are_never_the_reference():
    table = counted(a=(300, 1000), b=(200, 500), tiny=(25, 25), Unknown=(190, 200))
    impact = impact_ratios(table, SPEC).set_index("group")
    assert set(impact["reference"]) == {"b"}
    assert impact.loc[["tiny", "Unknown"], "selected"].tolist() == [25, 190]
    assert impact.loc["Unknown", "note"] == "unknown group"


def test_the_most_selected_group_is_the_reference_however_few_once_it_is_two_per_cent():
    impact = impact_ratios(counted(a=(17, 19), b=(60, 100), c=(30, 60)), SPEC).set_index("group")
    assert set(impact["reference"]) == {"a"}
    assert impact.loc["c", "ratio"] == pytest.approx(30 / 60 / (17 / 19))


def test_the_figures_on_a_pooled_line_agree():
    # Berkeley's admissions of 1973, from Bickel, Hammel and O'Connell (1975).
    men = [(512, 825), (353, 560), (120, 325), (138, 417), (53, 191), (22, 373)]
    women = [(89, 108), (17, 25), (202, 593), (131, 375), (94, 393), (24, 341)]
    table = pd.concat(counted(m=m, f=f).assign(dept=name) for name, m, f in zip("ABCDEF", men, women, strict=True))
    pooled = impact_ratios(table, SPEC, within="dept").query("within == '(pooled)'").set_index("group")
    assert set(pooled["reference"]) == {pooled["rate"].idxmax()} == {"f"}
    assert pooled["reference_rate"].tolist() == pytest.approx([pooled.loc["f", "rate"]] * 2)
    assert pooled["ratio"].tolist() == pytest.approx((pooled["rate"] / pooled["reference_rate"]).tolist())
    assert pooled["gap"].tolist() == pytest.approx((pooled["reference_rate"] - pooled["rate"]).tolist())


def test_exactly_four_fifths_is_not_under_it():
    assert not impact_ratios(counted(a=(28, 100), b=(35, 100)), SPEC)["under_four_fifths"].any()


def test_a_score_is_cut_above_its_median_and_crossings_come_unasked():
    table = pd.DataFrame({"score": [1, 2, 3, 3, 3, 4, 5], "g": list("aaabbbb"), "h": list("xyxyxyx")})
    impact = impact_ratios(table, Spec("score", protected=["g", "h"]))
    assert impact.query("attribute == 'g'")["selected"].tolist() == [0, 2]
    assert impact.query("attribute == 'g × h'")["rows"].tolist() == [2, 1, 2, 2]
    assert "median" in impact.attrs["outcome"]


def test_a_table_of_counts_gives_the_figures_of_its_people():
    cells = pd.DataFrame({"group": list("aabb"), "hired": [True, False] * 2, "n": [20, 80, 80, 20]})
    for function in (impact_ratios, group_rates):
        people = function(counted(a=(20, 100), b=(80, 100)), SPEC)
        pd.testing.assert_frame_equal(function(cells, replace(SPEC, count="n")), people)


@pytest.fixture(scope="module")
def scored():
    random = np.random.default_rng(0)
    group, ability = random.choice(["a", "b"], 8000, p=[0.6, 0.4]), random.normal(size=8000)
    repaid = random.random(8000) < 1 / (1 + np.exp(-2 * ability))
    table = pd.DataFrame({"group": group, "risk": (0.5 * (group == "b") - ability).round(2), "repaid": repaid})
    return table, Spec(
        "risk", protected=["group"], cutoff=0, favourable_side="below", truth="repaid", truth_favourable=True
    )


def test_errors_equal_scikit_learns_and_every_gap_points_at_the_group_that_is_marked_down(scored):
    table, spec = scored
    errors = error_rates(table, spec)
    lines, own = errors.query("group == 'b'").set_index("measure"), table[table["group"] == "b"]
    truth, granted = own["repaid"], own["risk"] <= 0
    expected = [1 - recall_score(truth, granted), 1 - recall_score(~truth, ~granted), precision_score(truth, granted)]
    assert lines["value"].tolist()[:4] == pytest.approx([*expected, roc_auc_score(truth, -own["risk"])])
    assert (lines.drop("AUC")["low"] > 0).all()
    assert lines.loc["AUC", "low"] < 0 < lines.loc["AUC", "high"]
    assert errors.attrs["truth"] == "repaid = True"


@pytest.mark.parametrize("side", ["favourable", "unfavourable"])
def test_a_blank_score_that_is_given_a_side_has_no_rank(scored, side):
    table, spec = scored
    table = table.assign(risk=table["risk"].mask(table.index % 4 == 0))
    errors, without = error_rates(table, replace(spec, blank=side)), error_rates(table.dropna(), spec)
    own = table.dropna().query("group == 'b'")
    assert errors.query("measure == 'AUC'")["value"].iloc[1] == pytest.approx(
        roc_auc_score(own["repaid"], -own["risk"])
    )
    assert errors.iloc[-1][["rows", "gap"]].tolist() == without.iloc[-1][["rows", "gap"]].tolist()


def test_a_calibrated_score_shows_no_gap_at_equal_scores_though_the_groups_differ():
    random = np.random.default_rng(1)
    group = random.choice(["a", "b"], 8000)
    score = random.beta(2 + 2 * (group == "a"), 3)
    table = pd.DataFrame({"group": group, "score": score, "y": random.random(8000) < score})
    line = error_rates(table, Spec("score", protected=["group"], cutoff=0.5, truth="y", truth_favourable=True)).iloc[-1]
    assert line["low"] < 0 < line["high"] < 0.05


def test_errors_need_a_truth():
    with pytest.raises(InputError, match="truth column"):
        error_rates(counted(a=(5, 30), b=(5, 30)), SPEC)


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
def test_amounts_by_hand(side, sign):
    pay = np.r_[np.arange(1, 61), np.arange(21, 60), 439] * 100.0
    table = pd.DataFrame({"group": ["a"] * 60 + ["b"] * 40, "pay": pay})
    with pytest.warns(FairlabWarning, match="far from all others"):
        line = group_rates(table, Spec("pay", amount=True, protected=["group"], favourable_side=side)).iloc[1]
    assert (line["mean"], line["median"]) == pytest.approx((4997.5, 4050))
    assert (line["gap"], line["median_gap"]) == pytest.approx((sign * -1947.5, sign * -1000))
    assert line["median_gap_percent"] == pytest.approx(sign * -1000 / 30.5)
    assert line["gap_percent_low"] < line["gap_percent"] < line["gap_percent_high"]
    quarters = pd.qcut(pay, 4, labels=False)
    shares = [(table["group"][quarters == quarter] == "b").mean() for quarter in range(4)]
    assert [line[f"quartile_{n}"] for n in (1, 2, 3, 4)] == pytest.approx(shares)
