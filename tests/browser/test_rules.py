import re

import pandas as pd
from playwright.sync_api import expect

# Where the dots of a plot are on the page: they are drawn on a canvas, so there is no element to click.
DOTS = """(label) => {
    const plot = [...Bokeh.index.all_views()].find((view) => view.model.left?.[0]?.axis_label === label);
    if (!plot) return null;
    const box = plot.el.getBoundingClientRect();
    const data = plot.model.renderers.map((one) => one.data_source.data).findLast((one) => one.what || one.rule);
    return Array.from(data.what ?? data.rule, (text, i) => ({
        text, x: box.left + plot.frame.x_scale.compute(data.x[i]), y: box.top + plot.frame.y_scale.compute(data.y[i]),
    }));
}"""


def dots(bench, label):
    return bench.page.wait_for_function(DOTS, arg=label).json_value()


def kept(bench):
    return int(re.match(r"([\d,]+) of", bench.lead.inner_text())[1].replace(",", ""))


def open_rules(bench):
    bench.example("loans")
    bench.tab("Rules")
    expect(bench.lead).to_contain_text("rules for decision are kept")


def test_the_proxy_slider_filters_and_a_point_of_the_curve_is_adopted(bench):
    page = bench.page
    open_rules(bench)
    before = kept(bench)
    bench.slide("Proxy threshold", "ArrowLeft", 3)
    expect(bench.lead).not_to_contain_text(f"{before:,} of")
    assert kept(bench) < before

    bench.tab("Scorecard")
    expect(page.get_by_text("Add the points of every rule that applies")).to_be_visible()
    assert pd.read_csv(bench.download("Save the scorecard as CSV"))["rule"].iloc[-1].startswith("Cut-off")

    bench.tab("Trade-off")
    drawn = {dot["text"] for dot in dots(bench, "Balanced accuracy")}
    assert {"Scorecard", "Unfiltered rules", "Protected columns dropped", "Constant answer"} < drawn
    wanted = next(text for text in drawn if "proxy ≤ 0.1:" in text)

    def click():
        point = next(dot for dot in dots(bench, "Balanced accuracy") if dot["text"] == wanted)
        page.mouse.click(point["x"], point["y"])

    bench.until(click, page.locator(".bk-slider-title", has_text="Proxy threshold: 0.10"))
    expect(bench.lead).to_contain_text(re.search(r": ([\d,]+) rules", wanted)[1] + " of")


def test_rules_and_people_explain_themselves(bench):
    page = bench.page
    open_rules(bench)

    def tap_highest():
        dot = min(dots(bench, "DCI"), key=lambda one: one["y"])
        page.mouse.click(dot["x"], dot["y"])

    bench.until(tap_highest, page.locator(".caution", has_text="Dropped (DCI above 0.1"))
    expect(page.get_by_text("The rule fires for")).to_be_visible()

    bench.tab("All rules")
    assert pd.read_csv(bench.download("Save the rules as CSV"))["kept"].sum() == kept(bench)

    bench.tab("Stand-ins")
    expect(page.get_by_text("The strongest stand-in for ethnicity is postcode")).to_be_visible()

    bench.tab("People")
    page.locator(".tabulator-row").first.click()
    expect(page.get_by_text("which changed the answer from")).to_be_visible()

    page.get_by_label("Published method").check()
    expect(page.get_by_text("As published")).to_be_visible()
