from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab import Spec, findings

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
SPEC = Spec("hired", True, ["group"])


def counted(**groups):
    rows = [(name, i % 5, i < hits) for name, (hits, n) in groups.items() for i in range(n)]
    return pd.DataFrame(rows, columns=["group", "x", "hired"])


def test_a_raw_gap_leads_even_when_an_exam_accounts_for_it_and_the_exam_is_named():
    random = np.random.default_rng(0)
    group = np.repeat(["a", "b"], [140, 100])
    exam = (random.normal(72, 8, 240) - 8 * (group == "b")).round(1)
    table = pd.DataFrame({"group": group, "exam": exam, "age": random.integers(25, 50, 240), "hired": exam >= 70})
    rates, first = table.groupby("group")["hired"].mean(), findings(table, SPEC).table.iloc[0]
    assert first[["kind", "group", "reference"]].tolist() == ["impact", "b", "a"]
    assert first["estimate"] == pytest.approx(rates["a"] - rates["b"])
    assert first["text"] == f"group = b: {rates['b']:.1%} have hired = True, against {rates['a']:.1%} for a."
    assert all(words in first["detail"] for words in ("'exam'", "legitimate", "four-fifths rule of thumb"))


def test_a_large_gap_for_a_minority_comes_before_a_small_sure_one_for_half_the_people():
    random = np.random.default_rng(0)
    race, sex = random.choice(["White", "Other"], 9000, p=[0.84, 0.16]), random.choice(["F", "M"], 9000)
    table = pd.DataFrame({"sex": sex, "race": race, "x": random.integers(9, size=9000)})
    table["passed"] = random.random(9000) < 0.93 - 0.2 * (race == "Other") - 0.03 * (sex == "F")
    found = findings(table, Spec("passed", True, ["sex", "race"])).table
    assert found.loc[found["leads"], "group"].tolist() == ["Other", "F"]
    assert (found["low"] > 0).all()


def test_the_largest_group_is_named_when_it_is_the_one_wrongly_denied_twice_as_often():
    random = np.random.default_rng(0)
    race = random.choice(["A", "C", "Other"], 6000, p=[0.55, 0.39, 0.06])
    well = random.random(6000) < 0.55
    wrongly = pd.Series(race).map({"A": 0.44, "C": 0.22, "Other": 0.12})
    table = pd.DataFrame({"race": race, "x": random.integers(9, size=6000), "well": well})
    table["risk"] = np.where(random.random(6000) < np.where(well, wrongly, 0.7), 8, 2) + random.integers(2, size=6000)
    spec = Spec("risk", protected=["race"], cutoff=4, favourable_side="below", truth="well", truth_favourable=True)
    found = findings(table.assign(copy=table["risk"]), spec)
    first = found.table.iloc[0]
    assert first[["kind", "group", "reference", "measure"]].tolist() == ["errors", "A", "C", "false negative rate"]
    assert "well = True" in first["text"]
    assert any("'copy'" in caution for caution in found.cautions)


def test_none_of_nineteen_is_a_finding():
    first = findings(counted(a=(60, 100), b=(0, 19)), SPEC).table.iloc[0]
    assert first["text"].startswith("group = b: 0 of 19 (0.0%)")
    assert first["p_value"] == pytest.approx(2.8e-7, rel=0.02)


def test_a_small_group_that_is_favoured_makes_a_finding_for_the_rest():
    assert findings(counted(a=(30, 100), b=(19, 19)), SPEC).table.loc[0, ["group", "reference"]].tolist() == ["a", "b"]


def test_a_gap_only_in_crossings_is_found_unasked_and_one_that_only_adds_up_is_not_repeated():
    def crossed(**cells):
        table = counted(**cells)
        table = table.assign(group=table["group"].str[0], kind=table["group"].str[1])
        return findings(table, replace(SPEC, protected=["group", "kind"])).table.query("kind == 'impact'")

    assert set(crossed(fa=(24, 30), fb=(6, 30), ma=(6, 30), mb=(24, 30))["group"]) == {"f × b", "m × a"}
    assert set(crossed(fa=(150, 300), fb=(90, 300), ma=(210, 300), mb=(150, 300))["attribute"]) == {"group", "kind"}


def test_a_crossing_that_adds_little_does_not_crowd_out_its_attributes():
    table = counted(fa=(600, 20_000), fb=(40, 2_000), ma=(4_000, 20_000), mb=(100, 2_000))
    table = table.assign(group=table["group"].str[0], age=np.where(table["group"].str[1] == "a", 50, 20))
    spec = Spec("hired", True, ["age", "group"], bins={"age": [30]}, reference={"group": "m"})
    found = findings(table, spec).table.query("kind == 'impact'")
    assert found["attribute"].tolist()[:2] == ["group", "age"]
    assert "age > 30 × group = f: 3.0% have hired = True, against 20.0% for age > 30 × group = m." in set(found["text"])


def test_every_attribute_with_a_finding_is_among_the_leading_ones():
    table = counted(a=(1800, 2000), b=(400, 1000), c=(400, 1000), d=(400, 1000), e=(400, 1000))
    table["sex"] = np.where(np.random.default_rng(0).random(len(table)) < 0.45 + 0.1 * table["hired"], "m", "f")
    leading = findings(table, replace(SPEC, protected=["group", "sex"])).table.query("leads")
    assert leading["attribute"].tolist() == ["group", "group", "group", "sex"]


def test_an_unknown_group_never_leads_before_a_known_one():
    found = findings(counted(a=(400, 500), b=(120, 200), Unknown=(20, 400)), SPEC).table
    assert found.loc[found["leads"], "group"].tolist() == ["b"]
    assert "Unknown" in set(found["group"])


def test_within_levels_a_raw_gap_says_that_it_turns_round():
    easy, hard = counted(m=(1600, 2000), f=(180, 200)), counted(m=(40, 200), f=(450, 1500))
    table = pd.concat([easy.assign(office="easy"), hard.assign(office="hard")], ignore_index=True)
    found = findings(table, SPEC, within="office").table.query("kind == 'impact'").set_index("group")
    assert "Within office it is −10.0 points" in found.loc["f", "detail"]
    assert found.loc["m", "estimate"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (counted(a=(20, 40), b=(15, 40)), "No conclusion is possible by group: no gap stands out from chance, but"),
        (counted(a=(3, 5), b=(1, 4)), "not enough data"),
        (counted(a=(30, 50)), "only one known group"),
        (counted(a=(900, 900), b=(900, 900)), "everyone has the same outcome"),
        (counted(a=(2000, 4000), b=(2000, 4000)), "No gap shows among comparable people either"),
    ],
)
def test_without_a_finding_the_summary_says_what_can_be_concluded(table, words):
    found = findings(table, SPEC)
    assert found.table.empty
    assert words in found.summary
    assert "fair" not in found.summary


def test_a_gap_in_pay_is_in_its_unit_and_counts_give_the_findings_of_their_people():
    table, spec = fairlab.load_example("payroll", bias=0.08, rows=1500)
    first = findings(table, spec).table.query("kind == 'impact' and attribute == 'sex'").iloc[0]
    means = table.groupby("sex", observed=True)["salary"].mean()
    assert first["estimate"] == pytest.approx(means.max() - means.min())

    people = counted(a=(160, 200), b=(40, 200))
    cells = people.value_counts().rename("n").reset_index()
    columns = ["kind", "group", "estimate", "low", "rows"]
    pd.testing.assert_frame_equal(
        findings(cells, replace(SPEC, count="n")).table[columns], findings(people, SPEC).table[columns], atol=0.01
    )


def test_an_attribute_in_doubt_is_told_before_one_that_shows_no_gap():
    table = counted(a=(2_000, 4_000), b=(2_000, 4_000)).assign(rare=["x"] * 5 + ["y"] * 7_995)
    doubt, clear = findings(table, replace(SPEC, protected=["group", "rare"])).summary.splitlines()
    assert doubt.startswith("No conclusion is possible by rare")
    assert clear.startswith("By group")
    assert "No gap shows" in clear
