import re
import time

import pandas as pd
import pytest
from playwright.sync_api import expect

from fairlab import load_example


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
    german.tab("Pairs")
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
        expect(page.get_by_text(f"row {chosen[-1]}")).to_be_visible()
    page.get_by_role("button", name="Mark comparable").click()
    expect(bench.lead).to_contain_text("1 pair labelled")

    bench.tab("All pairs")
    assert exported(bench).iloc[-1][["a", "b", "comparable", "origin"]].tolist() == [*chosen, "yes", "table"]
    expect(page.locator(".tabulator-col-title", has_text="Before this fit")).to_be_visible()
    expect(cell(page, 0, "c0")).to_have_text(str(chosen[0]))
    assert float(cell(page, 0, "c3").inner_text()) < 0.9 * float(cell(page, 0, "c4").inner_text())


def test_a_box_in_the_projection_lists_its_rows_and_a_tap_on_a_map_its_pair(german):
    page, ages = german.page, load_example("german")[0]["age"]
    page.set_viewport_size({"width": 1920, "height": 1080})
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
    assert page.locator(".bk-CartesianFrame").first.bounding_box()["height"] > 340, "the maps fill a large window"
    first, second = map(int, re.findall(r"\d+", page.get_by_text("Tapped:").inner_text()))
    assert ages[first] <= 25 < ages[second]

    page.get_by_role("button", name="Distances between whole groups").click()
    expect(page.get_by_text("between samples of")).to_be_visible()
    page.get_by_label("Order by").select_option("cluster")
    german.settle()
    heights = [frame.bounding_box()["height"] for frame in page.locator(".bk-CartesianFrame").all()]
    assert len(heights) == 5
    assert min(heights) > 100, "every plot is still drawn"


def test_the_pairs_fill_a_large_window_and_a_double_click_labels_one(labelling):
    page = labelling.page
    page.set_viewport_size({"width": 1920, "height": 1080})
    page.get_by_role("button", name="Comparable (Y)").dblclick()
    page.get_by_role("button", name="Not comparable (N)").click()
    expect(labelling.lead).to_contain_text("2 pairs labelled: 1 comparable, 1 not")
    assert page.get_by_text("Outcomes are hidden").bounding_box()["y"] > 700
    labelling.tab("Add more")
    expect(grid_row(page, 14)).to_be_visible()
