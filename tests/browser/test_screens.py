"""What only a browser can show of each screen: keys, gestures on plots, and layout. tests/ui has the rest."""

import re
import time

import pandas as pd
import pytest
from playwright.sync_api import expect

from fairlab import load_example
from tests.browser.conftest import watched
from tests.browser.driving import Bench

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


@pytest.fixture(scope="module")
def shared(browser, served):
    with watched(browser) as context:
        page = context.new_page()
        page.set_viewport_size({"width": 1500, "height": 1080})
        yield Bench(page).open(served)


@pytest.fixture
def german(shared):
    """The one page. A test may rely on its table and roles, and must put back a setting that it changes."""
    if shared.page.locator(".source").inner_text() != "german":
        shared.example("german")
    return shared


def grid_row(page, place):
    return page.locator(".tabulator-row").nth(place)


def cell(page, place, field):
    return grid_row(page, place).locator(f'[tabulator-field="{field}"]')


def search(page, words):
    page.get_by_placeholder("Search").fill(words)
    page.get_by_placeholder("Search").press("Enter")


def exported(bench):
    return pd.read_csv(bench.download("Export CSV"), encoding="utf-8-sig")


def teach(bench, title):
    bench.page.get_by_label("Metric to teach").select_option(label=title)
    expect(bench.page.get_by_role("button", name=f"Use {title} everywhere")).to_be_visible()


@pytest.fixture
def labelling(german):
    """With no labels yet. Loading the table again takes them away."""
    german.tab("Pairs")
    german.tab("Label")
    if "The metric starts from" not in german.lead.inner_text():
        german.example("payroll")
        german.example("german")
    expect(german.lead).to_contain_text("The metric starts from")
    expect(german.page.get_by_role("button", name="Skip (S)")).to_be_enabled()
    return german


def press(page, keys, pause):
    """Returns the pair that was on display before each key."""
    heads, shown = page.get_by_role("button", name="Skip (S)").element_handle(), []
    for key in keys:
        start = time.monotonic()
        names = heads.evaluate("(skip) => [...skip.getRootNode().querySelectorAll('th')].map((th) => th.textContent)")
        shown.append([int(name.removeprefix("row ")) for name in names[1:]])
        page.keyboard.press(key)
        time.sleep(max(start + pause - time.monotonic(), 0))
    return shown


def labelled(bench):
    bench.tab("All pairs")
    return exported(bench).query("~origin.str.startswith('generated')")[["a", "b", "comparable"]].to_numpy().tolist()


def test_twenty_pairs_at_ten_keys_a_second(labelling):
    page, keys = labelling.page, "ynnyynyynnnyynynyyny"
    weights = page.locator(".figure:visible")
    expect(weights.first).to_be_visible()
    before = weights.all_inner_texts()
    shown = press(page, keys, 0.1)
    expect(labelling.lead).to_contain_text("20 pairs labelled: 11 comparable, 9 not")
    expect(page.get_by_text("of your last 20 labels")).to_be_visible()
    assert weights.all_inner_texts() != before

    assert page.get_by_text("Outcomes are hidden").bounding_box()["y"] > 700, "the cards fill a large window"
    page.get_by_label("savings", exact=True).press("Home")
    expect(page.locator(".line.held")).to_contain_text("0.0")
    assert labelled(labelling) == [[*ids, "yes" if key == "y" else "no"] for ids, key in zip(shown, keys, strict=True)]


def test_keys_name_their_own_pair_and_never_count_while_typing(labelling, tmp_path):
    page = labelling.page
    page.get_by_label("Metric to teach").focus()
    teach(labelling, "EXPLORE")
    skipped, doubtful, _, again = press(page, "syun", 0.2)
    assert skipped != doubtful == again
    expect(page.get_by_text("Marked not comparable: row {} and row {}.".format(*doubtful))).to_be_visible()
    expect(page.get_by_label("Metric to teach")).to_have_value("EXPLORE")
    page.locator("input.choices__input").first.press_sequentially("yyn")
    page.keyboard.press("Escape")
    page.get_by_label("Compare people on").press("n")

    page.get_by_role("button", name="Comparable (Y)").dblclick()
    expect(labelling.lead).to_contain_text("2 pairs labelled: 1 comparable, 1 not")
    page.get_by_role("button", name="Undo (U)").click()

    labelling.tab("All pairs")
    expect(page.get_by_role("button", name="Export CSV")).to_be_visible()
    page.keyboard.press("y")
    (tmp_path / "more.csv").write_text("a,b,comparable\n1,2,yes\n3,<b>ghost</b>,no\n")
    page.locator("input.filepond--browser").nth(1).set_input_files(tmp_path / "more.csv")
    expect(page.get_by_text("whose lines were left out: <b>ghost</b>")).to_be_visible()
    assert labelled(labelling) == [[*doubtful, "no"], [1, 2, "yes"]]
    page.get_by_role("button", name="Remove all").click()
    expect(page.get_by_text("whose lines were left out")).to_have_count(0)


def test_a_pair_marked_in_a_sorted_and_filtered_table_comes_closer(labelling):
    bench, page, table = labelling, labelling.page, load_example("german")[0]
    teach(bench, "EXPLORE")
    expect(page.get_by_text("shrunk toward")).to_be_visible()
    bench.tab("Add more")
    expect(grid_row(page, 14)).to_be_in_viewport()
    chosen = []
    for turn, (purpose, place) in enumerate([("furniture", 1), ("business", 4)]):
        rows = table[table["purpose"].str.contains(purpose)].sort_values("amount", kind="stable")
        search(page, purpose)
        expect(page.get_by_text(f"{len(rows)} of 1,000 rows match")).to_be_visible()
        if turn == 0:
            page.locator(".tabulator-col-title").get_by_text("amount", exact=True).click()
        chosen.append(rows.index[place])
        expect(cell(page, place, "id")).to_have_text(str(chosen[-1]))
        grid_row(page, place).locator("input").click()
        expect(page.get_by_text("Picked:")).to_contain_text(f"row {chosen[-1]}")
    page.get_by_role("button", name="Mark comparable").click()
    expect(bench.lead).to_contain_text("1 pair labelled")

    bench.tab("All pairs")
    assert exported(bench).iloc[-1][["a", "b", "comparable", "origin"]].tolist() == [*chosen, "yes", "table"]
    expect(page.locator(".tabulator-col-title", has_text="Before this fit")).to_be_visible()
    expect(cell(page, 0, "id")).to_have_text(str(chosen[0]))
    assert float(cell(page, 0, "c2").inner_text()) < 0.9 * float(cell(page, 0, "c3").inner_text())


def test_a_box_in_the_projection_lists_its_rows_and_a_tap_on_a_map_its_pair(german):
    page, ages = german.page, load_example("german")[0]["age"]
    german.tab("Metric")
    expect(german.lead).to_contain_text("the groups of age")

    def drag():
        box = page.locator(".bk-CartesianFrame").nth(1).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] - 1, box["y"] + box["height"] - 1, steps=3)
        page.mouse.up()

    german.until(drag, page.get_by_text("people in the box"))
    assert ages[int(cell(page, 0, "id").inner_text())] > 25

    def tap():
        box = page.locator(".bk-CartesianFrame").nth(2).bounding_box()
        page.mouse.click(box["x"] + 0.8 * box["width"], box["y"] + 0.2 * box["height"])

    german.tab("Distances")
    expect(german.lead).to_contain_text("pairs that differ in age")
    german.until(tap, page.get_by_text("Tapped:"))
    assert page.locator(".bk-CartesianFrame").first.bounding_box()["height"] > 240, "the maps fill a large window"
    first, second = map(int, re.findall(r"\d+", page.get_by_text("Tapped:").inner_text()))
    assert ages[first] <= 25 < ages[second]

    page.get_by_role("button", name="Distances between whole groups").click()
    expect(page.get_by_text("between samples of")).to_be_visible()
    page.get_by_label("Order by").select_option("cluster")
    german.settle()
    heights = [frame.bounding_box()["height"] for frame in page.locator(".bk-CartesianFrame").all()]
    assert len(heights) == 5
    assert min(heights) > 100, "every plot is still drawn"


def test_a_move_of_a_threshold_shows_the_rules_that_it_changed(german):
    def kept(bench):
        return int(re.match(r"([\d,]+) of", bench.lead.inner_text())[1].replace(",", ""))

    page = german.page
    german.tab("Rules")
    expect(german.lead).to_contain_text(" are kept")
    before, rung = kept(german), page.locator(".rung", has_text=re.compile("25 or under.*bad"))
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
    page.locator(".tabulator-row").first.click()
    expect(page.get_by_text("The rule fires for")).to_be_visible()
    page.get_by_role("button", name="How the rules are mined").click()
    page.get_by_label("Published method").check()
    expect(page.get_by_text("Tap a rule to see why")).to_be_visible()
    page.get_by_label("Published method").uncheck()


def test_a_click_on_a_dot_picks_its_model(german):
    page, name = german.page, "Constant answer"
    german.tab("Models")
    expect(german.lead).to_contain_text("No model is recommended")

    def click(place):
        page.mouse.click(*page.evaluate(PLACES, name)[place])

    german.until(lambda: click("dot"), page.get_by_text("so it is no repair"))
    click("empty")
    german.settle()
    expect(page.get_by_label("Model", exact=True)).to_have_value(name)


def test_a_note_that_is_still_being_typed_reaches_the_report_and_the_saved_analysis(german):
    german.tab("Report")
    expect(german.page.get_by_role("button", name="Download the report")).to_be_enabled()
    german.page.get_by_label("Your note").fill("For the board.")
    assert "For the board." in german.download("Download the report").read_text(encoding="utf-8")
    assert "For the board." in german.download("Save the analysis").read_text(encoding="utf-8")


def test_a_workbook_from_its_upload_to_its_corrected_columns(german, tmp_path):
    page, path = german.page, tmp_path / "loans.xlsx"
    german.tab("Data")
    loans = {
        "applied": ["01/02/2024", "03/04/2024"] * 2,
        "tariff": ["1.1", "1.10"] * 2,
        "support": [250, None, 100, 80],
        "sex": ["f", "m", None, "f"],
        "approved": ["yes", "no"] * 2,
    }
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["this file"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(loans).to_excel(book, sheet_name="Loans", index=False)
    german.tab("Rows")
    expect(grid_row(page, 20)).to_be_in_viewport()
    german.send(path)
    page.get_by_label("Sheet", exact=True).select_option("Loans")
    expect(page.locator(".error")).to_contain_text("Set “Dates start with” to the day")
    expect(page.locator("[data-filepond-item-state=processing-complete]")).to_be_attached()
    expect(page.get_by_text("tap to undo")).to_be_hidden()

    page.get_by_role("button", name="Reading options").click()
    page.get_by_label("Dates start with").select_option(label="the day")
    page.get_by_role("button", name="Read again").click()
    expect(page.locator(".source")).to_have_text("loans.xlsx")
    expect(page.locator(".error:visible")).to_have_count(0)

    german.tab("Rows")
    second = page.locator(".tabulator-row:visible").nth(1).locator(".tabulator-cell:visible")
    expect(second).to_have_text(["3", "2024-04-03", "1.1", "", "m", "no"])
    expect(page.locator(".tabulator-row:visible", has_text="NaN")).to_have_count(0)
    expect(page.locator(".tabulator-col abbr")).to_have_count(0)

    german.tab("Columns")
    page.locator(".tabulator-cell:visible").get_by_text("tariff", exact=True).click()
    expect(page.get_by_label("Column", exact=True)).to_have_value("tariff")
    page.get_by_label("Type", exact=True).select_option("category")
    expect(page.get_by_label("Type", exact=True)).to_have_value("text as written")
    german.tab("Rows")
    expect(second.nth(2)).to_have_text("1.10")


def test_a_question_stands_in_place_of_the_results_and_a_narrow_window_folds_the_sidebar(bench, tmp_path):
    page = bench.page
    cells = [f"{sex},{unit},{said}" for sex in "FM" for unit in "abc" for said in ("yes", "no")]
    rows = (f"{cell},{20 + 7 * place**2 % 90}" for place, cell in enumerate(cells))
    (path := tmp_path / "counts.csv").write_text("\n".join(["sex,unit,admitted,Freq", *rows]))
    bench.upload(path)
    answer = page.get_by_role("button", name="Yes, the rows stand for")
    expect(answer).to_be_visible()
    expect(page.locator(".lead:visible")).to_have_count(0)
    answer.click()
    expect(bench.lead).to_be_visible()

    page.get_by_role("button", name="Next").dblclick(delay=100)
    expect(page.get_by_text("2 of 4.")).to_be_visible()
    bench.settle()
    expect(page.get_by_text("2 of 4.")).to_be_visible()

    page.set_viewport_size({"width": 700, "height": 768})
    expect(page.locator(".source")).to_be_hidden()
    page.get_by_role("button", name="«").click()
    expect(page.locator(".source")).to_be_visible()
