import pandas as pd
from playwright.sync_api import expect

# Where a model's dot is on the page, and a corner of the plot where none is.
PLACES = """name => {
    const view = [...Bokeh.index.all_views()].find(
        view => view.model.type == "GlyphRenderer" && view.model.data_source.data.model && view.parent.el.isConnected
    )
    const data = view.model.data_source.data, dot = data.model.indexOf(name), frame = view.parent.frame
    const box = view.parent.el.getBoundingClientRect()
    return {
        dot: [box.left + frame.x_scale.compute(data.x[dot]), box.top + frame.y_scale.compute(data.y[dot])],
        empty: [box.left + frame.bbox.right - 3, box.top + frame.bbox.bottom - 3],
    }
}"""


def test_a_click_picks_a_model_audits_it_and_gives_its_python(bench):
    page, name = bench.page, "Repaired trees, group known"
    bench.example("german")
    bench.tab("Models")
    picked = page.get_by_label("Model", exact=True).last
    expect(picked).to_have_value("Repaired trees, blind")

    def click(place):
        page.mouse.click(*page.evaluate(PLACES, name)[place])

    bench.until(lambda: click("dot"), page.get_by_text("reads age to set each person's cut-off"))
    click("empty")
    bench.settle()
    expect(picked).to_have_value(name)
    expect(page.get_by_role("columnheader", name="Gain")).to_be_visible()

    page.get_by_role("button", name="Python that builds it").click()
    script = {}
    exec(bench.download("Save the Python").read_text("utf-8"), script)
    assert (script["model"].blind, script["model"].protected) == (False, ["age"])

    page.get_by_role("button", name="See its audit").click()
    expect(page.get_by_text("Answers that flip with age")).to_be_visible()
    expect(page.get_by_role("cell").filter(has_text="age: ").first).to_contain_text("→")
    expect(page.get_by_text("Findings on its answers for 200")).to_be_visible()

    bench.tab("Scorecard")
    expect(page.get_by_text("Add the points of every rule that applies")).to_be_visible()
    assert "points" in pd.read_csv(bench.download("Save the scorecard as CSV"))

    bench.tab("Compare")
    page.get_by_role("button", name="Add your own model").click()
    page.get_by_label("Column of scores or answers").select_option("duration_months")
    expect(page.get_by_text("Column duration_months could not be compared")).to_be_visible()
    page.get_by_label("Favourable", exact=True).last.select_option(label="at or below it")
    page.get_by_label("Cut-off", exact=True).last.fill("24,5")
    page.keyboard.press("Enter")
    expect(bench.lead).to_contain_text("Column duration_months: ")
    expect(page.get_by_text("may have been fitted on the")).to_be_visible()
