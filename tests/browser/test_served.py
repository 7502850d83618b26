"""The served page as a whole. Each screen has tests of its own."""

import json
import re
import subprocess
import sys
from contextlib import suppress

import pandas as pd
from playwright.sync_api import TimeoutError, expect

from tests.browser.driving import SCREENS


def test_from_an_upload_to_a_saved_analysis_whose_python_gives_the_same_finding(visit, hiring):
    first = visit()
    first.upload(hiring)
    first.pick("Protected attributes", "region")
    first.page.get_by_role("button", name="Confirm all").click()
    expect(first.lead).to_contain_text("south")
    finding = first.lead.inner_text().splitlines()[0]
    first.page.get_by_role("button", name="See what accounts for it").first.click()
    expect(first.page.locator(".bk-tab.bk-active").first).to_have_text("Audit")
    first.tab("Rules")
    rules = first.move("DCI threshold", "End")
    first.tab("Report")
    expect(first.page.locator("pre")).to_contain_text("hiring.csv")
    saved, script = first.download("Save the analysis"), first.page.locator("pre").inner_text()
    assert json.loads(saved.read_text())["rules"]["max_dci"] > 0.1

    second = visit()
    expect(second.page.locator(".source")).to_have_text("adult")
    second.upload(hiring)
    second.send(saved)
    second.tab("Rules")
    expect(second.lead).to_have_text(rules)
    second.move("DCI threshold", "Home")
    second.tab("Report")
    expect(second.page.locator("pre")).not_to_have_text(script)
    second.page.locator(".reopen input.filepond--browser").set_input_files(saved)
    expect(second.page.locator("pre")).to_have_text(script)

    subprocess.run([sys.executable, "-c", script], cwd=hiring.parent, check=True)
    report = first.page.context.new_page()
    report.goto((hiring.parent / "report.html").as_uri())
    expect(report.locator("body")).to_contain_text(finding)


def test_every_view_keeps_markup_as_text_and_fits_a_narrow_window(bench, hiring, tmp_path):
    # It would load from the page's own server, where the test sees the request.
    markup = "<img src=ran onerror=window.ran=1></script>![](ran){x}$$y$$"
    page, requests = bench.page, []
    page.context.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 800, "height": 900})
    table = pd.read_csv(hiring).rename(columns={"region": "sex"})
    for name in ("sex", "degree", "hired"):
        table[name] += f" {markup}"
    path = tmp_path / "<img src=ran onerror=window.ran=1>.csv"
    table.add_suffix(f" {markup}").to_csv(path, index=False)
    bench.send(path)
    page.get_by_role("button", name="Confirm all").click()
    expect(bench.lead).to_contain_text(markup)

    def check(where):
        bench.settle()
        assert page.get_by_text("failed unexpectedly").count() == 0, where
        assert page.locator("img[src=ran]").count() == 0, where
        with suppress(TimeoutError):  # a result that has just arrived may not have been laid out yet
            page.wait_for_function("document.documentElement.scrollWidth <= 800", timeout=5_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 800, where

    for screen in SCREENS:
        bench.tab(screen)
        expect(bench.lead).to_be_visible()
        check(screen)
        for view in page.locator(".bk-tab:visible").all_inner_texts()[len(SCREENS) + 1 :]:
            page.locator(".bk-tab:visible").get_by_text(view, exact=True).last.click()
            check(f"{screen}, {view}")
    page.get_by_text("Include individual people's rows").click()
    expect(page.get_by_role("button", name="Download the report")).to_be_enabled()
    (tmp_path / "report.html").write_bytes(bench.download("Download the report").read_bytes())
    report = page.context.new_page()
    report.goto((tmp_path / "report.html").as_uri())
    expect(report.locator(".chart").first).to_be_visible()
    expect(report.locator("body")).to_contain_text(markup)
    assert report.locator("img").count() == 0
    assert [tab.evaluate("window.ran") for tab in (page, report)] == [None, None]
    assert [url for url in requests if url.endswith("/ran")] == []


def test_the_page_follows_a_dark_system_theme_and_takes_30_mb(bench, large_file):
    page = bench.page
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 18, 18)")
    expect(bench.lead).to_have_css("color", "rgb(228, 232, 236)")
    bench.example("german")
    bench.tab("Distances")
    expect(page.locator(".bk-Figure").first).to_have_css("filter", re.compile("invert"))
    bench.tab("Data")
    bench.upload(large_file)
    expect(bench.lead).to_contain_text("300,000 rows")
