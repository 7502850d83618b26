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


def test_a_question_stands_in_place_of_the_results_and_a_narrow_window_folds_the_sidebar(german, tmp_path):
    page = german.page
    cells = [f"{sex},{unit},{said}" for sex in "FM" for unit in "abc" for said in ("yes", "no")]
    rows = (f"{cell},{20 + 7 * place**2 % 90}" for place, cell in enumerate(cells))
    (path := tmp_path / "counts.csv").write_text("\n".join(["sex,unit,admitted,Freq", *rows]))
    german.upload(path)
    answer = page.get_by_role("button", name="Yes, the rows stand for")
    expect(answer).to_be_visible()
    expect(page.locator(".lead:visible")).to_have_count(0)
    answer.click()
    expect(german.lead).to_be_visible()

    page.get_by_role("button", name="Next").dblclick(delay=100)
    expect(page.get_by_text("2 of 4.")).to_be_visible()
    german.settle()
    expect(page.get_by_text("2 of 4.")).to_be_visible()

    page.set_viewport_size({"width": 700, "height": 768})
    expect(page.locator(".source")).to_be_hidden()
    page.get_by_role("button", name="«").click()
    expect(page.locator(".source")).to_be_visible()
