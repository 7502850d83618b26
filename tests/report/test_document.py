import html
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.settings import Choices, read_file
from fairlab.data.dataset import prepare
from fairlab.report.charts import Line, interval_chart
from fairlab.report.document import judgements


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
    table = pd.DataFrame({"x": [1.5, 2.5, 3.5, 4.5], "g": list(groups), "y": ["no", "yes", "no", "yes"]})
    analysis = fairlab.Analysis(table, fairlab.Spec("y", "yes", ["g"]))
    assert "not enough data" in analysis.figures()["finding"]
    assert analysis.figures()["rules"] is None
    assert "not enough data to fit a model" in analysis.figures()["omitted"]
    assert "not enough data to fit a model" in written(analysis, tmp_path, include_rows=True, appendix=True)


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


def first_page(page):
    return html.unescape(page[page.index("<body>") : page.index("</section>")])


def test_page_one_holds_the_finding_one_picture_the_basis_and_the_note(loans, tmp_path):
    first = first_page(written(loans, tmp_path, note="Reviewed with <counsel>."))
    assert all(line in first for line in loans.findings.statement(loans.findings.leading[0]).lines)
    assert all(text in first for text in judgements(loans.findings).values())
    assert "Reviewed with <counsel>." in first
    assert first.count('class="chart"') == 1


def test_a_columns_own_name_keeps_its_spelling():
    table = pd.DataFrame({"rowAge": range(40), "g": list("ab") * 20, "personSearch": [1, 0, 0, 0] * 10})
    found = fairlab.findings(table, fairlab.Spec("personSearch", 0, ["g"], features=["rowAge"]))
    assert {"rowAge", "personSearch"} <= set(re.findall(r"\w+", " ".join(judgements(found).values())))


def test_a_note_too_long_for_page_one_stands_whole_overleaf(loans, tmp_path):
    note = " ".join(f"word{place}" for place in range(2_000))
    page = written(loans, tmp_path, note=note)
    assert "word0 " in first_page(page)
    assert "word1999" not in first_page(page)
    assert note in page


def test_models_are_fitted_only_for_the_appendix(tmp_path):
    analysis = fairlab.Analysis(*fairlab.load_example("loans", rows=300))
    assert "Appendix" not in written(analysis, tmp_path)
    assert analysis.figures(appendix=False)["rules"] is None
    assert not {"metric", "split", "study", "scorecard"} & set(analysis._steps._runs)
    page = written(analysis, tmp_path, appendix=True)
    assert page.index("s scorecard") > page.index("gap under other metrics") > page.index("Appendix")


def test_a_chart_draws_its_data():
    chart = interval_chart([Line("a", 30, 20, 40), Line("b", -10, -20, 0)], "Gap")
    (zero,) = set(re.findall(r'class="zero" style="left: ([\d.]+)%', chart))
    bars, whiskers = (
        np.array(re.findall(rf'class="{kind}[^"]*" style="left: ([\d.]+)%; width: ([\d.]+)%', chart), dtype=float)
        for kind in ("bar", "whisker")
    )
    unit = bars[0, 1] / 30
    assert (bars - [float(zero), 0]) / unit == pytest.approx(np.array([[0, 30], [-10, 10]]), abs=0.02)
    assert (whiskers - [float(zero), 0]) / unit == pytest.approx(np.array([[20, 20], [-20, 20]]), abs=0.02)


def test_users_text_stays_text(tmp_path):
    table, spec = fairlab.load_example("loans", rows=400, bias=0.4)
    name = "<img src=x onerror=alert(1)></script>"
    table = table.rename(columns={"income": name}).astype({"ethnicity": str}).replace("minority", name)
    spec = replace(spec, labels={"sex": name}, value_labels={"decision": {"approved": name}})
    page = written(fairlab.Analysis(table, spec, note=name), tmp_path, include_rows=True, appendix=True)
    assert "<img src=x" not in page
    assert "<script" not in page


def test_a_report_on_amounts_has_medians_and_quarters_and_its_rules_ask_for_a_cut_off(tmp_path):
    analysis = fairlab.Analysis(*fairlab.load_example("payroll", rows=600), audit={"sensitivity": False})
    page = written(analysis, tmp_path, include_rows=True)
    assert all(words in page for words in ("Median gap in per cent", "Highest quarter", "Case 1"))
    assert "cut-off" in analysis.figures()["omitted"]


def test_a_group_of_one_person_is_counted_and_not_named(tmp_path):
    table, spec = fairlab.load_example("loans", rows=400)
    table.loc[0, "ethnicity"] = "Zoroastrian"
    analysis = fairlab.Analysis(table, spec, audit={"subgroups": False})
    page = written(analysis, tmp_path, appendix=True)
    assert "Zoroastrian" not in page
    assert "Not shown: 1 line on fewer than 5 people" in page
    assert "Zoroastrian" in {line["group"] for line in analysis.figures(appendix=False)["impact"]}


def test_what_the_reader_quoted_from_the_file_is_not_passed_on():
    rows = "".join(f"{'ab'[at % 2]},{at * 7 % 23},{at % 3 > 0}\n" for at in range(80))
    content = f"Notes on Ann's sick leave\n\ng,days,y\n{rows}a,off with flu,True\n".encode()
    table, source = read_file("t.csv", content, {"types": {"days": "number"}})
    assert all(secret in " ".join(source.notes) for secret in ("sick leave", "flu"))
    results = Pipeline(source, prepare(table, fairlab.Spec("y", True, ["g"])), Choices())["results"]
    shared = results.report() + json.dumps(results.figures())
    assert "days" in json.dumps(results.figures()["cautions"])
    assert not re.search(r"sick leave|\bflu\b", shared)


def test_a_first_finding_and_its_report_load_neither_torch_nor_plots(tmp_path):
    script = (
        "import sys, fairlab; table, spec = fairlab.load_example('german'); fairlab.findings(table, spec).summary;"
        "fairlab.Analysis(table, spec).report(sys.argv[1]); print(*sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "r.html"], capture_output=True, text=True, check=True
    )
    assert {"torch", "bokeh", "holoviews", "panel"}.isdisjoint(run.stdout.split())


def test_where_groups_lie_differently_across_levels_those_are_shown(tmp_path):
    cells = {("m", "easy"): (160, 200), ("f", "easy"): (16, 20), ("m", "hard"): (4, 20), ("f", "hard"): (40, 200)}
    rows = [(*key, at < hits) for key, (hits, people) in cells.items() for at in range(people)]
    table = pd.concat([pd.DataFrame(rows, columns=["sex", "office", "hired"])] * 5, ignore_index=True)
    analysis = fairlab.Analysis(table, fairlab.Spec("hired", True, ["sex"]))
    strata = analysis.findings.strata.set_index(["group", "level"])
    assert strata["value"].to_dict() == pytest.approx({key: hits / people for key, (hits, people) in cells.items()})
    assert strata.loc[("f", "hard"), "share"] == pytest.approx(200 / 220)
    assert "holds 91% of women and 9% of men" in written(analysis, tmp_path)
