import json
import re
import subprocess
import sys

import pandas as pd
from playwright.sync_api import expect

import fairlab
from tests.browser.driving import SCREENS


def kept_rules(bench):
    return [int(count) for count in re.match(r"(\d+) of (\d+) rules", bench.lead.inner_text()).groups()]


def tap_heatmap(bench):
    def tap():
        bench.page.locator(".bk-Canvas").first.click(position={"x": 70, "y": 220})

    bench.until(tap, bench.page.get_by_text("plain distance").filter(has_text=re.compile("^Rows")))


def test_from_an_upload_to_filtered_rules(bench, hiring):
    page = bench.page
    bench.upload(hiring)
    expect(page.get_by_text("are guesses")).to_be_visible()
    bench.pick("Protected attributes", "region")
    expect(bench.lead).to_contain_text("hired = yes. Protected: region.")
    expect(page.get_by_text("The outcome and the favourable value are guesses")).to_be_visible()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("are guesses")).to_have_count(0)

    bench.tab("Pairs")
    page.get_by_role("button", name=re.compile("^Comparable")).click()
    expect(bench.lead).to_contain_text("1 comparable")

    bench.tab("Metric")
    page.get_by_label("Metric", exact=True).select_option(label="Logistic subspace")
    expect(bench.lead).to_contain_text("Logistic")

    bench.tab("Distances")
    expect(bench.lead).to_contain_text("differ in region")
    tap_heatmap(bench)
    heading = page.locator(".heading", has_text="fair distance").inner_text()
    a, b, shown = re.match(r"Rows (\d+) and (\d+).*fair distance ([\d.]+)", heading).groups()
    table = pd.read_csv(hiring)
    metric = fairlab.fit_metric(table, fairlab.Spec("hired", "yes", ["region"]), "logistic")
    assert f"{metric.pairwise(table.loc[[int(a), int(b)]]).iat[0, 1]:.2f}" == shown

    bench.tab("Rules")
    expect(bench.lead).to_contain_text(" rules ")
    kept, mined = kept_rules(bench)
    assert 0 < kept < mined
    bench.slide("DCI threshold", "End")
    expect(bench.lead).to_contain_text(f"{mined} of {mined} rules")


def test_a_saved_analysis_and_the_python_shown_give_the_same_figures(visit, hiring):
    first = visit()
    first.upload(hiring)
    first.pick("Protected attributes", "region")
    first.tab("Rules")
    expect(first.lead).to_contain_text(" rules ")
    before = first.lead.inner_text()
    first.slide("DCI threshold", "End")
    expect(first.lead).not_to_have_text(before)
    rules = first.lead.inner_text()
    first.tab("Report")
    expect(first.lead).to_contain_text("comparable people")
    finding, saved = first.lead.inner_text(), first.download("Save the analysis")
    script = first.page.locator("pre").inner_text()

    second = visit()
    expect(second.page.locator(".source")).to_have_text("adult")
    second.example("german")
    second.tab("Report")
    reopen = second.page.locator(".reopen input.filepond--browser")
    reopen.set_input_files(saved)
    expect(second.page.locator(".error")).to_contain_text("saved on other data: hiring.csv")
    second.upload(hiring)
    reopen.set_input_files(saved)
    expect(second.lead).to_have_text(finding)
    second.tab("Rules")
    expect(second.lead).to_have_text(rules)

    subprocess.run([sys.executable, "-c", script], cwd=hiring.parent, check=True)
    report = first.page.context.new_page()
    report.goto((hiring.parent / "report.html").as_uri())
    expect(report.locator(".lead")).to_have_text(finding)
    expect(report.locator("body")).to_contain_text(rules)
    expect(report.locator(".plot .bk-Canvas")).to_have_count(4)
    assert json.loads(saved.read_text())["rules"]["max_dci"] == 1


def test_markup_stays_text_on_every_screen_and_in_the_report(bench, hiring, tmp_path):
    # It would load from the page's own server, where the test sees the request.
    markup = "<img src=ran onerror=window.ran=1></script>![](ran){x}$$y$$"
    requests = []
    bench.page.context.on("request", lambda request: requests.append(request.url))
    table = pd.read_csv(hiring).rename(columns={"region": "sex"})
    for name in ("sex", "degree", "hired"):
        table[name] += f" {markup}"
    path = tmp_path / "<img src=ran onerror=window.ran=1>.csv"
    table.add_suffix(f" {markup}").to_csv(path, index=False)
    bench.upload(path)
    expect(bench.lead).to_contain_text(f"Protected: sex {markup}")

    page = bench.page
    for screen in SCREENS:
        bench.tab(screen)
        expect(bench.lead).to_be_visible()
        bench.settle()
        for view in page.locator(".bk-tab:visible").all_inner_texts()[len(SCREENS) :]:
            page.locator(".bk-tab:visible").get_by_text(view, exact=True).last.click()
            bench.settle()
            expect(page.get_by_text("failed unexpectedly")).to_have_count(0)
            assert page.locator("img[src=ran]").count() == 0, f"{screen}, {view}"
        if screen == "Distances":
            bench.tab("People")
            tap_heatmap(bench)
    page.get_by_text("Include individual people's rows").click()
    expect(page.get_by_role("button", name="Download the report")).to_be_enabled()
    (tmp_path / "report.html").write_bytes(bench.download("Download the report").read_bytes())
    report = page.context.new_page()
    report.goto((tmp_path / "report.html").as_uri())
    expect(report.locator(".plot .bk-Canvas")).to_have_count(4)
    expect(report.locator(".lead")).to_contain_text(markup)
    expect(report.locator("body")).to_contain_text("Cases to review")
    assert report.locator("img").count() == 0
    assert [tab.evaluate("window.ran") for tab in (page, report)] == [None, None]
    assert [url for url in requests if url.endswith("/ran")] == []


def test_a_30_mb_upload_loads(bench, large_file):
    bench.upload(large_file)
    expect(bench.lead).to_contain_text("of 300,000 rows")
