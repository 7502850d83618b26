import pandas as pd
import pytest
from playwright.sync_api import expect

import fairlab


def test_an_audit_from_the_finding_to_the_files_and_on_to_a_model(bench):
    page = bench.page
    table, spec = fairlab.load_example("loans")
    found = fairlab.compare_cases(table, spec)
    bench.example("loans")
    bench.tab("Audit")
    expect(bench.lead).to_have_text(found.summary)

    bench.tab("Case review")
    review = found.review(people=50)
    second = review.query("case == 2")["id"].tolist()
    page.locator(".tabulator-cell", has_text=second[0]).click()
    expect(page.get_by_text(f"Case 2: row {second[0]}")).to_be_visible()
    expect(page.get_by_role("columnheader", name=f"Row {second[1]}")).to_be_visible()
    assert pd.read_csv(bench.download("Export cases"))["id"].tolist() == review["id"].tolist()

    bench.tab("Group rates")
    page.get_by_text("Cross the protected attributes").click()
    expect(page.get_by_role("cell", name="minority × female").first).to_be_visible()
    page.get_by_label("Within each level of").select_option("employment")
    expect(page.get_by_role("cell", name="temporary").first).to_be_visible()
    expected = fairlab.group_rates(table, spec, crossed=True, within="employment")
    assert pd.read_csv(bench.download("Export rates"))["rate"].tolist() == pytest.approx(expected["rate"].tolist())

    page.get_by_role("button", name="DAAR model").click()
    expect(bench.lead).to_contain_text("predicted decision")
    expect(page.get_by_text("answers of the DAAR model")).to_be_visible()
