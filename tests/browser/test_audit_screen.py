import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import fairlab


def test_from_the_overview_to_what_accounts_for_a_gap_its_subgroup_and_its_files(bench, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: random.choice(list(levels), 3000) for name, levels in [("sex", "FM"), ("team", "abcd")]}
    )
    table["exam"] = random.normal(60 - 6 * (table["sex"] == "F"), 10).round()
    hired = random.random(3000) < 0.5 + (table["exam"] - 50) / 60
    table["hired"] = np.where(hired & ~((table["sex"] == "F") & (table["team"] == "c")), "yes", "no")
    table.to_csv(tmp_path / "hiring.csv", index=False)
    spec = fairlab.Spec("hired", "yes", ["sex"], reference={"sex": "M"})

    page = bench.page
    bench.upload(tmp_path / "hiring.csv")
    page.get_by_role("button", name="Confirm all").click()
    page.get_by_role("button", name="See what accounts for it").first.click()
    expect(page.locator(".tile", has_text="Among alike people")).to_contain_text("points")
    page.get_by_role("button", name="Leave exam out").click()
    expect(page.get_by_text("Left out exam: the gap among alike people went from")).to_be_visible()
    page.get_by_role("button", name="Put back").click()
    expect(page.get_by_role("button", name="Leave exam out")).to_be_visible()

    bench.tab("Overview")
    page.get_by_role("button", name="See the people there").first.click()
    expect(page.get_by_text("team “c”").last).to_be_visible()
    expect(page.locator(".tile", has_text="Their usual gap")).to_contain_text("points")
    expect(page.get_by_text("Case 1: line")).to_be_visible()
    cases = pd.read_csv(bench.download("Export cases"))
    assert set(cases.query("role == 'person'")["team"]) == {"c"}

    bench.tab("Rates and errors")
    bench.pick("Within each level of", "team")
    expect(page.get_by_role("cell", name="pooled").first).to_be_visible()
    exported = pd.read_csv(bench.download("Export impact ratios"))
    assert exported["ratio"].tolist() == pytest.approx(
        fairlab.impact_ratios(table, spec, within="team")["ratio"].tolist()
    )
