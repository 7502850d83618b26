import html
import json

import pandas as pd
import pytest

import fairlab


@pytest.fixture(scope="module")
def loans():
    table, spec = fairlab.load_example("loans", rows=900, bias=0.4)
    table = table.assign(application=[f"person-{i}" for i in range(len(table))])
    table.loc[:6, "decision"] = None
    return fairlab.Analysis(table, spec)


def written(analysis, tmp_path, **options):
    analysis.report(tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def test_it_accounts_for_every_row_and_states_its_limits(loans, tmp_path):
    page = written(loans, tmp_path)
    assert "893 of 900 rows are analysed" in page
    assert sum(line["rows"] for line in loans.figures()["rates"] if line["attribute"] == "sex") == 893
    assert "A gap is not proof of discrimination" in page
    assert f"fairlab {fairlab.__version__}" in page


def test_rows_appear_only_on_request(loans, tmp_path):
    assert "person-" not in written(loans, tmp_path)
    assert "person-" not in json.dumps(loans.figures(), allow_nan=False)
    assert "application person-" in written(loans, tmp_path, include_rows=True)


@pytest.mark.parametrize("groups", ["aabb", "aaaa"])
def test_a_tiny_table_reads_not_enough_data(tmp_path, groups):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "g": list(groups), "y": ["no", "yes", "no", "yes"]})
    analysis = fairlab.Analysis(table, fairlab.Spec("y", "yes", ["g"]))
    assert "not enough data" in analysis.figures()["finding"]
    assert analysis.figures()["rules"] is None
    assert "not enough data to fit a model" in analysis.figures()["omitted"]
    assert "not enough data to fit a model" in written(analysis, tmp_path, include_rows=True)


def test_an_unknown_setting_is_refused(german):
    with pytest.raises(fairlab.InputError, match=r"no setting 'dci'.*max_dci"):
        fairlab.Analysis(*german, rules={"dci": 0.2})


@pytest.mark.parametrize("rules", [{"max_dci": 7}, {"min_support": -1}, {"max_length": 1}, {"max_rules": 0}])
def test_a_setting_out_of_range_is_refused_at_once(german, rules):
    with pytest.raises(fairlab.InputError, match=next(iter(rules))):
        fairlab.Analysis(*german, rules=rules)


def test_rates_within_a_column_say_so(tmp_path):
    table = pd.DataFrame({"office": list("xxyy"), "g": list("abab"), "y": [0, 1, 0, 1]})
    analysis = fairlab.Analysis(table, fairlab.Spec("y", 1, ["g"]), audit={"within": "office"})
    assert "no other column than office into account" in written(analysis, tmp_path)


def test_page_one_holds_the_findings_and_their_basis_and_no_fitted_model(loans, tmp_path):
    page = html.unescape(written(loans, tmp_path))
    first, appendix = page[page.index("<body>") : page.index("</section>")], page.index("Appendix: models that fairlab")
    assert loans.findings.table.loc[0, "text"] in first
    assert "would_repay = yes" in first
    assert first.count('class="plot"') == 1
    assert page.index("'s scorecard") > appendix
    assert "scorecard" not in first


def test_users_text_stays_text(tmp_path):
    table, spec = fairlab.load_example("loans", rows=900, bias=0.4)
    name = "<img src=x onerror=alert(1)></script>"
    table = table.rename(columns={"income": name}).astype({"ethnicity": str}).replace("minority", name)
    assert "<img src=x" not in written(fairlab.Analysis(table, spec), tmp_path, include_rows=True)


def test_a_report_on_amounts_has_medians_and_quarters_and_its_rules_ask_for_a_cut_off(tmp_path):
    analysis = fairlab.Analysis(*fairlab.load_example("payroll", rows=600), audit={"sensitivity": False})
    page = written(analysis, tmp_path, include_rows=True)
    assert all(words in page for words in ("Median gap in per cent", "Highest quarter", "Case 1"))
    assert "cut-off" in analysis.figures()["omitted"]
