import re

import pandas as pd
import pytest
from playwright.sync_api import expect


def kept(bench):
    return int(re.match(r"([\d,]+) of", bench.lead.inner_text())[1].replace(",", ""))


def test_a_move_of_a_threshold_shows_the_rules_that_it_changed(german):
    page = german.page
    german.tab("Rules")
    expect(german.lead).to_contain_text("rules for credit are kept")
    before, rung = kept(german), page.locator(".rung", has_text="age is 25 or under → credit is “bad”")
    expect(rung).to_contain_text("dropped")

    page.get_by_role("button", name="Keep more").first.click()
    heading = page.locator(".rules .heading").first
    expect(heading).to_contain_text("restored")
    assert kept(german) - before == int(re.search(r"restored (\d+)", heading.inner_text())[1])
    expect(page.locator(".rule.moved").first).to_contain_text("age")
    expect(page.locator(".tile", has_text="DS by age")).to_contain_text("was")

    # The line goes on from the handle, and the handle has just passed the end of the bar that it restored.
    handle, bar = (page.locator(part).first.bounding_box() for part in (".noUi-handle:visible", ".moved .bar"))
    assert handle["x"] + handle["width"] / 2 == pytest.approx(bar["x"] + bar["width"], abs=5)

    german.slide("Proxy threshold", "ArrowLeft")
    expect(page.locator(".rules .heading", has_text=re.compile("1.00 → 0.99 dropped"))).to_be_visible()
    expect(page.locator(".rung", has_text="Any protected condition")).to_contain_text(re.compile(r"\d dropped"))

    german.tab("All rules")
    assert pd.read_csv(german.download("Save the rules as CSV"))["kept"].sum() == kept(german)
    page.locator(".tabulator-row").first.click()
    expect(page.get_by_text("The rule fires for")).to_be_visible()

    german.tab("People")
    expect(page.get_by_text("Tap a person")).to_be_visible()
    page.locator(".tabulator-row").first.click()
    expect(page.get_by_text("which changed the answer from")).to_be_visible()

    german.tab("Thresholds")
    page.get_by_role("button", name="How the rules are mined").click()
    page.get_by_label("Published method").check()
    expect(page.get_by_text("The published method has no proxy threshold")).to_be_visible()
