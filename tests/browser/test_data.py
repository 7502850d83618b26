"""The Data screen and the upload, in Chromium."""

import pandas as pd
from playwright.sync_api import expect


def test_a_workbook_from_its_upload_to_its_corrected_columns(german, tmp_path):
    page, path = german.page, tmp_path / "loans.xlsx"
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


def test_bins_are_corrected_on_the_data_screen(german):
    page = german.page
    german.tab("Data")
    german.tab("Columns")
    page.get_by_label("Column", exact=True).select_option("age")
    edges = page.get_by_label("Bin edges")
    expect(edges).to_have_value("25")
    edges.fill("30; 50")
    edges.press("Enter")
    expect(page.get_by_label("Reference group")).to_contain_text("> 30 to 50")


def test_the_rows_fill_a_tall_window(german):
    german.page.set_viewport_size({"width": 1920, "height": 1200})
    german.tab("Data")
    expect(german.page.locator(".tabulator-row:visible").nth(22)).to_be_in_viewport()
