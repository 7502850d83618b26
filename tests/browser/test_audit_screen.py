import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import fairlab

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")


def test_from_the_overview_to_what_accounts_for_a_gap_its_subgroup_and_its_files(bench, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: random.choice(list(levels), 3000) for name, levels in [("sex", "FM"), ("team", "abcd")]}
    )
    table["exam"] = random.normal(60 - 6 * (table["sex"] == "F"), 10).round()
    hired = random.random(3000) < 0.5 + (table["exam"] - 50) / 60
    table["hired"] = np.where(hired & ~((table["sex"] == "F") & (table["team"] == "c")), "yes", "no")
    table["salary"] = np.where(table["hired"] == "yes", random.integers(30, 60, 3000), np.nan)
    table.to_csv(tmp_path / "hiring.csv", index=False)
    spec = fairlab.Spec("hired", "yes", ["sex"], ignore=["salary"], reference={"sex": "M"})
    rates = table["hired"].eq("yes").groupby(table["sex"]).mean()

    page = bench.page
    bench.upload(tmp_path / "hiring.csv")
    page.get_by_role("button", name="Confirm all").click()
    expect(bench.lead).to_have_text(f"sex = F: {rates['F']:.1%} have hired = yes, against {rates['M']:.1%} for M.")
    page.get_by_role("button", name="Leave salary out").click()
    expect(page.get_by_text("fares worse than M").first).to_be_visible()

    page.get_by_role("button", name="See what accounts for it").first.click()
    page.get_by_role("button", name="Leave exam out").click()
    expect(page.get_by_text("Left out exam: the gap among comparable people went from")).to_be_visible()
    page.get_by_role("button", name="Put back").click()
    expect(page.get_by_role("button", name="Leave exam out")).to_be_visible()

    bench.tab("Subgroups")
    expect(page.get_by_text("Where team = c, sex = F is").last).to_be_visible()
    expect(page.locator(".tile", has_text="favourable rate")).to_contain_text("0.0%")
    expect(page.get_by_text("Case 1: line")).to_be_visible()
    cases = pd.read_csv(bench.download("Export cases"))
    assert set(cases.query("role == 'person'")["team"]) == {"c"}

    bench.tab("Rates and errors")
    bench.pick("Within each level of", "team")
    expect(page.get_by_role("cell", name="(pooled)").first).to_be_visible()
    exported = pd.read_csv(bench.download("Export impact ratios"))
    assert exported["ratio"].tolist() == pytest.approx(
        fairlab.impact_ratios(table, spec, within="team")["ratio"].tolist()
    )
