import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab import Spec
from fairlab.audit import facts
from fairlab.audit.findings import Findings, findings_of, first_findings
from fairlab.audit.measures import AuditSettings
from fairlab.data.dataset import prepare
from fairlab.data.labels import Words

SPEC = Spec("hired", True, ["group"])


def findings(table, spec, **settings):
    return findings_of(prepare(table, spec), AuditSettings(**settings))


def counting(table, spec, **settings):
    return first_findings(prepare(table, spec), AuditSettings(**settings))


def counted(**groups):
    rows = [(name, i % 5, i < hits) for name, (hits, n) in groups.items() for i in range(n)]
    return pd.DataFrame(rows, columns=["group", "x", "hired"])


def test_a_raw_gap_leads_even_when_an_exam_accounts_for_it_and_the_exam_is_named():
    random = np.random.default_rng(0)
    group = np.repeat(["a", "b"], [140, 100])
    exam = (random.normal(72, 8, 240) - 8 * (group == "b")).round(1)
    table = pd.DataFrame({"group": group, "exam": exam, "age": random.integers(25, 50, 240), "hired": exam >= 70})
    rates, first = table.groupby("group")["hired"].mean(), findings(table, SPEC).leading[0]
    assert (first.kind, first.group, first.reference) == ("impact", "b", "a")
    assert first.estimate == pytest.approx(rates["a"] - rates["b"])
    assert first.adjusted.parts[0].columns == ("exam",)


def test_a_large_gap_for_a_minority_comes_before_a_small_sure_one_for_half_the_people():
    random = np.random.default_rng(0)
    race, sex = random.choice(["White", "Other"], 9000, p=[0.84, 0.16]), random.choice(["F", "M"], 9000)
    table = pd.DataFrame({"sex": sex, "race": race, "x": random.integers(9, size=9000)})
    table["passed"] = random.random(9000) < 0.93 - 0.2 * (race == "Other") - 0.03 * (sex == "F")
    found = counting(table, Spec("passed", True, ["sex", "race"])).table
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
    found = counting(table, spec)
    first = found.table.iloc[0]
    assert first[["kind", "group", "reference", "measure"]].tolist() == ["errors", "A", "C", "false negative rate"]


def test_none_of_nineteen_is_a_finding():
    first = counting(counted(a=(60, 100), b=(0, 19)), SPEC).table.iloc[0]
    assert first[["group", "rows"]].tolist() == ["b", 19]
    assert first["p_value"] == pytest.approx(2.8e-7, rel=0.02)


def test_a_small_group_that_is_favoured_makes_a_finding_for_the_rest():
    assert counting(counted(a=(30, 100), b=(19, 19)), SPEC).table.loc[0, ["group", "reference"]].tolist() == ["a", "b"]


def test_a_gap_only_in_crossings_is_found_unasked_and_one_that_only_adds_up_is_not_repeated():
    def crossed(**cells):
        table = counted(**cells)
        table = table.assign(group=table["group"].str[0], kind=table["group"].str[1])
        return counting(table, replace(SPEC, protected=["group", "kind"])).table.query("kind == 'impact'")

    assert set(crossed(fa=(24, 30), fb=(6, 30), ma=(6, 30), mb=(24, 30))["group"]) == {"f × b", "m × a"}
    assert set(crossed(fa=(150, 300), fb=(90, 300), ma=(210, 300), mb=(150, 300))["attribute"]) == {"group", "kind"}


def test_a_crossing_that_adds_little_does_not_crowd_out_its_attributes():
    table = counted(fa=(600, 20_000), fb=(40, 2_000), ma=(4_000, 20_000), mb=(100, 2_000))
    table = table.assign(group=table["group"].str[0], age=np.where(table["group"].str[1] == "a", 50, 20))
    spec = Spec("hired", True, ["age", "group"], bins={"age": [30]}, reference={"group": "m"})
    found = counting(table, spec).table.query("kind == 'impact'")
    assert found["attribute"].tolist()[:2] == ["group", "age"]
    assert "> 30 × f" in set(found["group"])


def test_a_crossing_and_a_part_of_it_do_not_both_lead():
    gaps = {("sex", "f"): 0.4, ("sex × age × site", "f × old × x"): 0.3, ("sex × age", "f × old"): 0.2}
    gaps = [
        facts.Finding(facts.IMPACT, *names, "others", verdict=facts.GAP, low=low, rows=100, reference_rows=100)
        for names, low in gaps.items()
    ]
    found = Findings(gaps, Words.of())
    assert (found.leading, found.further) == (gaps[:2], gaps[2:])


def test_a_finding_in_brief_keeps_its_interval():
    table = counted(fa=(24, 30), fb=(6, 30), ma=(6, 30), mb=(24, 30))
    table = table.assign(group=table["group"].str[0], kind=table["group"].str[1])
    found = findings(table, replace(SPEC, protected=["group", "kind"]))
    assert {one.adjusted is None for one in found.leading} == {True, False}
    for one in found.leading:
        assert " ".join(found.in_brief(one, 2)).count("95% interval") == 1


def test_every_attribute_with_a_finding_is_among_the_leading_ones():
    table = counted(a=(1800, 2000), b=(400, 1000), c=(400, 1000), d=(400, 1000), e=(400, 1000))
    table["sex"] = np.where(np.random.default_rng(0).random(len(table)) < 0.45 + 0.1 * table["hired"], "m", "f")
    leading = counting(table, replace(SPEC, protected=["group", "sex"])).table.query("leads")
    assert leading["attribute"].tolist() == ["group", "group", "group", "sex"]


def test_joint_applications_are_counted_but_nobody_is_held_against_them():
    found = counting(counted(Joint=(480, 600), Male=(190, 300), Female=(130, 200)), SPEC)
    assert [{one.group, one.reference} for one in found.leading] == [{"Female", "Male"}]
    assert found.impact.set_index("group").loc["Joint", ["rows", "reference"]].tolist() == [600, "Female"]


def test_an_unknown_group_never_leads_before_a_known_one():
    found = counting(counted(a=(400, 500), b=(120, 200), Unknown=(20, 400)), SPEC).table
    assert found.loc[found["leads"], "group"].tolist() == ["b"]
    assert "Unknown" in set(found["group"])


def test_within_levels_a_raw_gap_says_that_it_turns_round():
    easy, hard = counted(m=(1600, 2000), f=(180, 200)), counted(m=(40, 200), f=(450, 1500))
    table = pd.concat([easy.assign(office="easy"), hard.assign(office="hard")], ignore_index=True)
    (raw,) = counting(table, SPEC, within="office").leading
    assert (raw.group, raw.stratified.within) == ("f", ("office",))
    assert raw.stratified.estimate == pytest.approx(-0.1)
    # Once alike people are compared, the group that is behind in every office is the one named.
    (first,) = [one for one in findings(table, SPEC, within="office").leading if one.kind != "subgroup"]
    assert (first.group, first.estimate) == ("m", pytest.approx(0.1))
    assert ("office",) not in [part.columns for part in first.adjusted.parts]


def test_errors_are_compared_within_levels_too():
    # In each office both groups are wrongly refused equally often, but f apply where that is commoner.
    easy, hard = counted(m=(900, 1000), f=(90, 100)), counted(m=(50, 100), f=(500, 1000))
    table = pd.concat([easy.assign(office="easy"), hard.assign(office="hard")], ignore_index=True)
    table = pd.concat([table.assign(able=True), table.assign(able=False, hired=False)], ignore_index=True)
    spec = replace(SPEC, truth="able", truth_favourable=True)
    assert "errors" in set(counting(table, spec).table["kind"])
    within = counting(table, spec, within="office")
    assert "errors" not in set(within.table["kind"])
    refused = within.errors.query("measure == 'false negative rate' and group == 'f'").set_index("within")["value"]
    assert refused.to_dict() == pytest.approx({"easy": 0.1, "hard": 0.5})


def test_pools_of_different_sizes_fake_neither_a_gap_nor_a_low_ratio():
    small, large = counted(m=(1, 2), f=(3, 6)), counted(m=(3, 30), f=(1, 10))
    table = pd.concat([(small, large)[pool % 2].assign(pool=pool) for pool in range(60)], ignore_index=True)
    assert counting(table, replace(SPEC, ignore=["pool"])).under_limit(0.8)
    found = counting(table, replace(SPEC, pool="pool"))
    assert "impact" not in set(found.table["kind"])
    assert found.under_limit(0.8) == ""


def test_a_subgroup_never_comes_before_an_overall_finding():
    small = facts.Finding("impact", "group", "b", "a", 0.03, 0.01, 0.05, rows=100, reference_rows=100)
    large = replace(small, kind="subgroup", estimate=0.5, low=0.4, high=0.6, where="x 1")
    quiet = replace(small, attribute="sex", verdict="inconclusive")
    found = fairlab.Findings([large, quiet, small], prepare(counted(a=(1, 2)), SPEC).words)
    assert found.leading == [small, quiet, large]


@pytest.mark.parametrize(
    ("table", "verdict", "reason"),
    [
        (counted(a=(20, 40), b=(15, 40)), "inconclusive", facts.WIDE),
        (counted(a=(3, 5), b=(1, 4)), "inconclusive", facts.FEW_PEOPLE),
        (counted(a=(30, 50)), "inconclusive", facts.ONE_GROUP),
        (counted(a=(900, 900), b=(900, 900)), "inconclusive", facts.ONE_OUTCOME),
        (counted(a=(2000, 4000), b=(2000, 4000)), "no gap", ""),
    ],
)
def test_an_attribute_without_a_gap_says_what_can_be_concluded(table, verdict, reason):
    found = findings(table, SPEC)
    assert found.table.empty
    assert [(one.verdict, one.reason) for one in found.leading] == [(verdict, reason)]
    assert "fair" not in found.summary
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize("seed", range(5))
def test_a_bound_covers_every_pair_of_groups(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(8, 90, 6) + np.array([30, 20, 0, 0, 0, 0])
    table = counted(**{name: (random.binomial(size, 0.4), size) for name, size in zip("abcdef", sizes, strict=True)})
    (one,) = counting(table, SPEC).leading
    assert one.bound > np.ptp(table.groupby("group")["hired"].mean())


def test_too_few_clusters_are_named_as_the_cause():
    table = pd.concat([counted(a=(350, 500), b=(hits, 500)).assign(psu=hits) for hits in (290, 310)], ignore_index=True)
    assert counting(table, replace(SPEC, cluster="psu")).leading[0].reason == facts.FEW_CLUSTERS


@pytest.mark.parametrize("audit", [fairlab.findings, fairlab.compare_cases, fairlab.find_subgroups])
def test_rows_that_are_left_out_are_counted_wherever_a_result_shows_itself(audit):
    table = counted(a=(40, 60), b=(20, 60))
    found = audit(table.assign(hired=table["hired"].mask(table.index < 7)), SPEC)
    assert all("113 of 120 rows" in shown for shown in (repr(found), found._repr_html_()))
    assert "120 rows" not in repr(audit(table, SPEC))


def test_an_overall_finding_leads_though_a_subgroup_of_it_is_larger_and_surer():
    # As among the Toronto arrests: a modest gap everywhere, and a large one in one place.
    places = [counted(a=(900, 1000), b=(hits, 300)).assign(x=f"p{at}") for at, hits in enumerate([60, *[262] * 7])]
    first, *_, last = findings(pd.concat(places, ignore_index=True), SPEC).leading
    assert (first.kind, first.where, last.kind, last.where) == ("impact", "", "subgroup", "x “p0”")
    assert last.low > first.high


def test_a_part_that_fails_costs_only_itself(monkeypatch):
    def refuse(*_):
        raise fairlab.InputError("No room.")

    monkeypatch.setattr("fairlab.audit.findings.subgroups_of", refuse)
    found = findings(counted(a=(160, 200), b=(40, 200)), SPEC)
    assert [caution.kind for caution in found.cautions] == ["failed"]
    assert found.leading[0].adjusted.verdict == "gap"


def test_a_gap_in_pay_is_in_its_unit_and_counts_give_the_findings_of_their_people():
    table, spec = fairlab.load_example("payroll", bias=0.08, rows=1500)
    first = counting(table, spec).table.query("kind == 'impact' and attribute == 'sex'").iloc[0]
    means = table.groupby("sex", observed=True)["salary"].mean()
    assert first["estimate"] == pytest.approx(means.max() - means.min())

    people = counted(a=(160, 200), b=(40, 200))
    cells = people.value_counts().rename("n").reset_index()
    columns = ["kind", "group", "estimate", "low", "rows"]
    pd.testing.assert_frame_equal(
        counting(cells, replace(SPEC, count="n")).table[columns], counting(people, SPEC).table[columns]
    )


def test_an_attribute_in_doubt_is_told_before_one_that_shows_no_gap():
    table = counted(a=(2_000, 4_000), b=(2_000, 4_000)).assign(rare=["x"] * 5 + ["y"] * 7_995)
    leading = counting(table, replace(SPEC, protected=["group", "rare"])).leading
    assert [(one.attribute, one.verdict) for one in leading] == [("rare", "inconclusive"), ("group", "no gap")]


@pytest.mark.parametrize("cell", [8888, "pending"])
def test_a_result_counts_the_cells_that_it_took_for_missing(cell):
    table = counted(a=(60, 100), b=(40, 100)).assign(age=[20 + row % 40 for row in range(200)])
    plain, found = findings(table, SPEC), findings(table.assign(age=[cell] * 7 + list(table["age"][7:])), SPEC)
    assert found.dataset.account["rows"].tolist() == [200, 200, 7, 7]
    for result in (found, found.comparison, found.subgroups):
        assert found.dataset.account_text in repr(result)
    assert plain.dataset.account_text not in repr(plain)
