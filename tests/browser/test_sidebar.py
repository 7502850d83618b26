from playwright.sync_api import expect


def test_outcome_values_stay_text_and_a_cutoff_takes_a_decimal_comma(german, tmp_path):
    page, marked_up = german.page, "<img src=x onerror=alert(1)>"
    rows = (f"{'fm'[row % 2]},{row % 10},{['hired', 'refused', marked_up][row % 3]}" for row in range(60))
    (path := tmp_path / "people.csv").write_text("\n".join(["sex,score,decision", *rows]))
    german.upload(path)
    page.get_by_label(f"{marked_up} (20\N{NO-BREAK SPACE}rows)").first.select_option("left out")
    expect(page.get_by_text("40 of 60 rows in use")).to_be_visible()
    page.get_by_label("Outcome", exact=True).first.select_option("score")
    expect(page.get_by_text("60 of 60 rows in use")).to_be_visible()
    cutoff = page.get_by_label("Cut-off", exact=True).first
    cutoff.fill("6,5")
    cutoff.press("Enter")
    expect(page.get_by_text("18 favourable, 42 unfavourable.").first).to_be_visible()
