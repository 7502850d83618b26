import re

import pandas as pd
from playwright.sync_api import expect


def grid_row(page, place):
    return page.locator(".tabulator-row").nth(place)


def cell(page, place, field):
    return grid_row(page, place).locator(f'[tabulator-field="{field}"]')


def search(page, words):
    page.get_by_placeholder("Search").fill(words)
    page.get_by_placeholder("Search").press("Enter")


def exported(bench):
    return pd.read_csv(bench.download("Export CSV"), encoding="utf-8-sig")


def test_a_pair_marked_in_a_sorted_and_filtered_table_comes_closer(bench, german):
    table, page = german[0], bench.page
    bench.example("german")
    bench.tab("Pairs")
    page.get_by_label("Metric", exact=True).select_option(label="EXPLORE")
    expect(bench.lead).to_contain_text("EXPLORE learns")
    bench.tab("All pairs")
    expect(page.locator(".tabulator-col-title", has_text="Distance")).to_be_visible()

    bench.tab("Pick rows")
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
        expect(page.get_by_role("columnheader", name=f"Row {chosen[-1]}", exact=True)).to_be_visible()
    page.get_by_role("button", name="Mark comparable").click()
    expect(bench.lead).to_contain_text("81 pairs")

    bench.tab("All pairs")
    assert exported(bench).iloc[-1][["a", "b", "comparable", "origin"]].tolist() == [*chosen, "yes", "table"]
    expect(page.locator(".tabulator-col-title", has_text="Before this fit")).to_be_visible()
    expect(cell(page, 0, "c0")).to_have_text(str(chosen[0]))
    assert float(cell(page, 0, "c3").inner_text()) < 0.9 * float(cell(page, 0, "c4").inner_text())


def test_labelling_by_keyboard_but_never_while_typing(bench, tmp_path):
    page = bench.page
    bench.example("german")
    bench.tab("Pairs")
    expect(page.get_by_role("button", name="Skip (S)")).to_be_enabled()
    heads = page.get_by_role("columnheader", name=re.compile(r"^Row \d+"))

    def press(key, then):
        shown = [int(text.removeprefix("Row ")) for text in heads.all_inner_texts()]
        page.locator(".heading", has_text="treated alike").click()
        page.keyboard.press(key)
        expect(page.get_by_text(then.format(*shown))).to_be_visible()
        expect(heads).not_to_have_text([f"Row {row_id}" for row_id in shown])
        return shown

    alike = press("y", "Rows {} and {} are marked comparable")
    page.locator("input.choices__input").first.press_sequentially("yyn")
    page.keyboard.press("Escape")
    press("s", "Rows {} and {} are skipped")
    doubtful = press("y", "Rows {} and {} are marked comparable")
    press("u", "Rows {} and {} are back".format(*doubtful))
    assert press("n", "Rows {} and {} are marked not comparable") == doubtful

    bench.tab("All pairs")
    page.keyboard.press("y")
    (tmp_path / "more.csv").write_text("a,b,comparable\n1,2,yes\n3,<b>ghost</b>,no\n")
    page.locator("input.filepond--browser").nth(1).set_input_files(tmp_path / "more.csv")
    expect(page.get_by_text("whose lines were left out: <b>ghost</b>")).to_be_visible()
    assert exported(bench).iloc[80:, :3].to_numpy().tolist() == [[*alike, "yes"], [*doubtful, "no"], [1, 2, "yes"]]


def test_a_box_in_the_projection_lists_all_of_its_rows(bench, adult):
    page = bench.page
    bench.tab("Metric")
    expect(page.get_by_text("3,000 of 48,842 people are drawn")).to_be_visible()

    def drag():
        box = page.locator(".bk-CartesianFrame").first.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] - 1, box["y"] + box["height"] - 1, steps=3)
        page.mouse.up()

    women = (adult[0]["sex"] == "Female").sum()
    bench.until(drag, page.get_by_text(f"{women:,} rows in the box: {women:,} Female"))
    expect(grid_row(page, 0)).to_contain_text("Female")
