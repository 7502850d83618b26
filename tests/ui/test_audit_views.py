"""What the Overview and the Audit screen show, without a browser."""

import holoviews as hv
import numpy as np
import pandas as pd
import pytest

from fairlab import Spec, impact_ratios
from fairlab.ui import AuditScreen, Workbench
from tests.ui.driving import Desk


@pytest.fixture(scope="module")
def bench():
    """Women are refused in team c, and men, who are the reference group, in team a. Age matters to nobody."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["F", "M"], 4_000), "<i>team": random.choice(list("abcdef"), 4_000)})
    table["age"] = random.choice(["young", "old"], 4_000, p=[0.02, 0.98])
    chance = 0.8 - 0.7 * (table["sex"] + table["<i>team"]).isin(["Fc", "Ma"]) - 0.1 * (table["sex"] == "F")
    table = table.assign(exam=random.normal(size=4_000), hired=random.random(4_000) < chance)
    return Desk(Workbench(table, Spec("hired", True, ["sex", "age"], reference={"sex": "M"})))


def test_the_overview_leads_with_a_groups_overall_finding(bench):
    bench.open("Overview")
    found = bench.screen.findings
    overall, subgroup = (
        found.statement(next(one for one in found.leading if bool(one.where) == part)) for part in (0, 1)
    )
    assert bench.text.index(overall.lines[0]) < bench.text.index(subgroup.lines[0])
    assert found.leading[0].where == ""


@pytest.mark.parametrize("group", [("sex", "F"), ("age", "young")])
def test_the_headline_the_tiles_and_the_picture_are_of_one_group(bench, group):
    bench.open("Audit", "Comparable people")
    bench["Group"], comparison = f"{group[0].capitalize()}: {group[1]}", bench.screen.comparison
    text, line = bench.text, comparison.gaps.set_index(["attribute", "group"]).loc[group]
    assert comparison.statement(*group).raw in text
    assert f"{line['matched']:,} of {line['rows']:,}" in text
    assert "<i>team" in text
    # An estimate that shows nothing is not the large figure.
    assert ("unclear" in text) == (line["verdict"] == "inconclusive") == (group[0] == "age")


def test_the_folds_draw_their_figures(bench):
    bench.open("Audit", "Comparable people")
    bench["Group"], comparison = "Sex: F", bench.screen.comparison
    balance, gap = comparison.balance.iloc[0], comparison.gaps.loc[0, "gap"]
    for title, figure in {
        "How alike the two groups are": f"{balance['before']:.2f} → {balance['after']:.2f}",
        "The gap under other metrics": f"Mahalanobis {100 * gap:.1f} (",
        "Every group's gap": f"{100 * gap:.1f} (",
    }.items():
        before = bench.text.count(figure)
        bench.click(title)
        assert bench.text.count(figure) > before
        bench.click(title)


@pytest.mark.parametrize(("group", "team"), [("F", "c"), ("M", "a")])
def test_a_link_opens_the_subgroup_that_it_names_also_of_the_reference_group(bench, group, team):
    bench.open("Overview")
    subgroups = [one for one in bench.screen.findings.leading if one.where]
    place = [one.group for one in subgroups].index(group)
    bench.all("See the people there")[place].clicks += 1
    assert bench.tabs == ["Audit", "Subgroups"]
    assert f"{subgroups[place].rows:,} people" in bench.text
    review = bench.csv("Export cases")
    assert set(review.query("role == 'person'")["<i>team"]) == {team}
    assert not review.query("sex == @group")["hired"].astype(str).eq("True").any()
    bench.tap(2, place=1)
    assert "Case 3: " in bench.text


def test_every_link_on_a_table_of_counts_leads_to_what_it_names():
    # Berkeley's graduate admissions of 1973, from Bickel, Hammel and O'Connell (1975).
    counts = [
        512,
        313,
        89,
        19,
        353,
        207,
        17,
        8,
        120,
        205,
        202,
        391,
        138,
        279,
        131,
        244,
        53,
        138,
        94,
        299,
        22,
        351,
        24,
        317,
    ]
    cells = pd.MultiIndex.from_product([list("ABCDEF"), ["Male", "Female"], ["Admitted", "Rejected"]])
    table = pd.Series(counts, cells.set_names(["dept", "gender", "admit"])).reset_index(name="Freq")
    bench = Desk(Workbench(table, Spec("admit", "Admitted", ["gender"])))
    assert (bench.all("See "), bench.all("Check the columns")) == ([], [])
    bench.click("Yes, the rows stand for")
    assert "24 of 24 rows in use, for 4,526 people" in bench.text
    bench.click("See what accounts for it")
    assert (bench.tabs, "Raw gap 14 points" in bench.text) == (["Audit", "Comparable people"], True)
    bench.state.remember(subgroup=("gender", "Male", "dept = A"))  # where "See the people there" leads
    for tab in ("Subgroups", "Cases"):
        bench.open(tab)
        assert 'class="error"' not in bench.markup


def test_the_overview_of_rankings_shows_each_groups_share_against_chance():
    ranks = np.tile(np.arange(1, 5), 60)
    women = np.where(np.arange(240) % 12 < 4, ranks <= 2, ranks > 2)
    table = pd.DataFrame({"job": np.arange(240) // 4, "rank": ranks, "sex": np.where(women, "F", "M")})
    spec = Spec("rank", protected=["sex"], pool="job", cutoff=1, favourable_side="below")
    desk = Desk(Workbench(table, spec))
    overview = desk.text
    desk.click("See the figures")
    for text in (overview, desk.text):
        shares = text.partition("Each group's share, against chance")[2]
        assert all(share in shares for share in ("33.3%", "66.7%", "50.0%"))


def test_the_calibration_plot_draws_each_groups_shares():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["F", "M"], 1_000), "score": random.random(1_000)})
    spec = Spec("score", protected=["sex"], cutoff=0.5, truth="repaid", truth_favourable=True)
    desk = Desk(AuditScreen(table.assign(repaid=random.random(1_000) < table["score"]), spec), "Rates and errors")
    drawn = np.concatenate([dots["share"] for dots in desk.plots[0].traverse(specs=hv.Scatter)])
    assert drawn.tolist() == pytest.approx((100 * desk.screen.findings.calibration["share"]).tolist())


def test_a_column_is_left_out_and_put_back_and_the_rates_are_exported_within_its_levels():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["F", "M"], 600), "team": random.choice(list("ab"), 600)})
    table["exam"] = random.normal(60 - 8 * (table["sex"] == "F"), 10).round()
    table["hired"], spec = random.random(600) < (table["exam"] - 20) / 60, Spec("hired", True, ["sex"])
    desk = Desk(AuditScreen(table, spec))
    desk.click("Leave exam out")
    assert (desk.spec.ignore, "Left out exam: the gap among alike people went from" in desk.text) == (("exam",), True)
    desk.click("Put back")
    assert (desk.spec, desk.all("Put back")) == (spec, [])
    desk.open("Rates and errors")
    desk["Within each level of"] = ["team"]
    expected = impact_ratios(table, spec, within="team")["ratio"]
    assert desk.csv("Export impact ratios")["ratio"].tolist() == pytest.approx(expected.tolist())


def test_a_cautions_link_opens_the_column_that_it_names():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"hired": random.random(300) < 0.5, "sex": random.choice(["F", "M"], 300), "town": "York"})
    bench = Desk(Workbench(table, Spec("hired", True, ["sex", "town"])))
    bench.click("Check the columns")
    assert (bench.tabs, bench["Column"].value) == (["Data", "Columns"], "town")
