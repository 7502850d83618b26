from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import InputError, Spec, find_subgroups, findings
from fairlab.audit.subgroups import Residuals

CELL = "school “b” and married “yes”"
SPEC = Spec("y", True, ["sex"])


def people(seed, rows=6000):
    """A table without its outcome, who is a woman, who is in the cell, and the probability that merit gives."""
    random = np.random.default_rng(seed)
    woman = random.random(rows) < 0.4
    table = pd.DataFrame({"sex": np.where(woman, "F", "M"), "school": random.choice(list("abcd"), rows)})
    table = table.assign(married=random.choice(["yes", "no"], rows), skill=random.normal(-0.5 * woman).round(1))
    cell = ((table["school"] == "b") & (table["married"] == "yes")).to_numpy()
    return table, woman, cell, 0.5 + 0.4 / (1 + np.exp(-2 * table["skill"].to_numpy())), random.random(rows)


@pytest.mark.parametrize("harmed", ["F", "M"])
def test_a_planted_cell_is_found_once_with_an_interval_that_covers_its_gap(harmed):
    table, _, cell, merit, luck = people(0)
    table["y"] = luck < merit - 0.44 * (cell & (table["sex"] == harmed))
    found = find_subgroups(table, SPEC)
    (line,) = found.table.itertuples()
    assert (line.group, line.subgroup) == (harmed, CELL)
    assert line.low < 0.44 < line.high
    assert line.gap == pytest.approx(0.44, abs=0.07)
    assert found.members(0).tolist() == cell.tolist()
    there = table[cell & (table["sex"] == harmed)]
    assert (line.rows, line.value) == (len(there), pytest.approx(there["y"].mean()))
    assert "subgroup" in set(findings(table, SPEC).table.query("leads")["kind"])
    with pytest.raises(InputError, match="no subgroup 1"):
        found.members(1)


@pytest.mark.parametrize("scale", ["points", "proportion"])
def test_a_gap_that_is_the_same_everywhere_is_no_subgroup_and_the_reach_is_stated(scale):
    table, woman, _, merit, luck = people(1)
    found = find_subgroups(table.assign(y=luck < merit - 0.3 * woman * (merit if scale == "proportion" else 1)), SPEC)
    assert found.table.empty
    assert found.tested > 50
    assert 0.2 < found.detectable["gap"].min() < 0.35


def test_errors_are_searched_where_the_rates_cancel_out():
    table, woman, cell, _, luck = people(2, 9000)
    able = np.arange(9000) % 2 == 0
    table = table.assign(able=able, y=luck < np.where(woman & cell, 0.5, np.where(able, 0.9, 0.1)))
    found = find_subgroups(table, replace(SPEC, truth="able", truth_favourable=True)).table.query("group == 'F'")
    assert found[["measure", "subgroup"]].to_numpy().tolist() == [["false negative rate", CELL]]


def test_amounts_are_searched_in_their_unit_and_a_cut_in_proportion_is_no_subgroup():
    table, woman, cell, merit, luck = people(3)
    pay = 40_000 * np.exp(2 * merit + 0.3 * luck) * (1 - 0.1 * woman)
    spec = Spec("y", amount=True, protected=["sex"])
    assert find_subgroups(table.assign(y=pay), spec).table.empty
    line = find_subgroups(table.assign(y=pay - 30_000 * (woman & cell)), spec).table.iloc[0]
    assert line["subgroup"] == CELL
    assert line["low"] < 30_000 + pay[cell & woman].mean() / 9 < line["high"]


def test_counts_give_the_subgroups_of_repeated_rows_and_repeats_as_clusters_give_no_false_ones():
    table, woman, cell, merit, luck = people(4, 1500)
    planted = table.assign(y=luck < merit - 0.44 * (woman & cell))
    counted = find_subgroups(planted.assign(n=4), replace(SPEC, count="n")).table
    assert len(counted)
    pd.testing.assert_frame_equal(counted, find_subgroups(planted.loc[planted.index.repeat(4)], SPEC).table)
    repeated = table.assign(y=luck < merit, person=table.index).loc[table.index.repeat(6)]
    assert len(find_subgroups(repeated, replace(SPEC, ignore=["person"], as_is=["person"])).table)
    assert find_subgroups(repeated, replace(SPEC, cluster="person")).table.empty


def test_too_few_people_are_not_searched():
    table, *_, luck = people(5, 150)
    assert find_subgroups(table.assign(y=luck < 0.5), SPEC).tested == 0


def test_people_of_unknown_group_are_in_no_comparison():
    table, _, cell, _, luck = people(6)
    unrecorded = cell & (luck < 0.5) & (np.arange(len(table)) % 4 > 0)
    found = find_subgroups(table.assign(sex=table["sex"].mask(unrecorded, "Unknown"), y=luck < 0.7), SPEC)
    assert found.table.empty
    assert set(found.detectable["group"]) == {"F", "M"}


def test_within_is_taken_out_of_the_subgroups_too():
    table, woman, cell, _, luck = people(7)
    strict = cell & (np.random.default_rng(0).random(len(table)) < np.where(woman, 0.8, 0.2))
    table, spec = (
        table.assign(office=np.where(strict, "strict", "other"), y=luck < 0.8 - 0.7 * strict),
        replace(SPEC, ignore=["office"]),
    )
    assert len(find_subgroups(table, spec).table)
    assert find_subgroups(table, spec, within="office").table.empty


def test_the_search_reads_the_fit_behind_the_headline(loans):
    found = loans[2]
    residuals = Residuals(found.fits["ethnicity", "minority"])
    gap = residuals.gap(np.arange(len(residuals.weight)), residuals.usual(np.ones(len(residuals.weight), dtype=bool)))[
        0
    ]
    assert gap.value == pytest.approx(found.gaps.loc[0, "gap"])
