import pandas as pd
from playwright.sync_api import expect

from fairlab.errors import hushed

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
    page, name = bench.page, "Constant answer"
    bench.example("german")
    bench.tab("Models")
    picked = page.get_by_label("Model", exact=True).last
    expect(bench.lead).to_contain_text("No model is recommended")
    page.get_by_label("Aim for").first.select_option(label="Balanced accuracy")
    page.get_by_label("Limit", exact=True).first.select_option(label="20 points")
    expect(bench.lead).to_contain_text("the limit of 20 points by age")
    expect(page.get_by_role("cell", name="no better than a constant answer").first).to_be_visible()

    def click(place):
        page.mouse.click(*page.evaluate(PLACES, name)[place])

    bench.until(lambda: click("dot"), page.get_by_text("so it is no repair"))
    click("empty")
    bench.settle()
    expect(picked).to_have_value(name)
    page.get_by_label("Limit", exact=True).first.select_option(label="2 points")
    expect(bench.lead).to_contain_text("the limit of 2 points by age")
    picked.select_option("Repaired trees, group known")
    expect(page.get_by_text("reads age to set each person’s cut-off")).to_be_visible()
    expect(page.get_by_role("columnheader", name="Gain")).to_be_visible()

    page.get_by_role("button", name="Python that builds it").click()
    script = {}
    with hushed():  # 600 rows are too few for this limit, and the fit says so
        exec(bench.download("Save the Python").read_text("utf-8"), script)
    assert (script["model"].blind, script["model"].protected) == (False, ["age"])

    page.get_by_role("button", name="See its audit").click()
    expect(page.get_by_text("Swapping only age changes")).to_be_visible()
    expect(page.get_by_role("cell").filter(has_text="→").first).to_contain_text("age")
    expect(page.get_by_text("Findings on its answers for 200")).to_be_visible()
    assert "What a swap changes" in bench.download("Save the model’s report").read_text("utf-8")

    bench.tab("Scorecard")
    expect(page.get_by_text("Add the points of every rule that applies")).to_be_visible()
    expect(page.get_by_label("Limit", exact=True).last.locator("option:checked")).to_have_text("2 points")
    assert "points" in pd.read_csv(bench.download("Save the scorecard as CSV"))

    bench.tab("Compare")
    page.get_by_role("button", name="Add your own model").click()
    page.get_by_label("Column of scores or predictions").select_option("duration_months")
    expect(page.get_by_text("Column duration_months could not be compared")).to_be_visible()
    page.get_by_label("Favourable", exact=True).last.select_option(label="at or below it")
    page.get_by_label("Cut-off", exact=True).last.fill("24,5")
    page.keyboard.press("Enter")
    expect(picked).to_have_value("Column duration_months")
    expect(page.get_by_role("cell", name="Column duration_months")).to_be_visible()
