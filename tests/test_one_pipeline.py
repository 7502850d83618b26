"""The screen, Python, the report and the command say the same of one table."""

import html
import json
import re

import numpy as np
import panel as pn
import pytest

import fairlab
from fairlab.cli import main
from fairlab.ui import OverviewScreen, Workbench


def words(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


def test_the_same_figures_and_cautions_everywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = fairlab.load_example("loans", rows=900, bias=0.5)[0][["ethnicity", "income", "credit_score", "decision"]]
    table["interest"] = np.where(table["decision"] == "approved", table.index % 7, np.nan)
    table.to_csv("t.csv", index=False)
    table, spec = fairlab.read_table("t.csv"), fairlab.Spec("decision", "approved", ["ethnicity"])
    bench = Workbench(table, spec)
    shown = bench.findings
    bench.analysis.save("saved.json")

    analysis = fairlab.Analysis.load("saved.json", table)
    figures = analysis.figures(appendix=False)
    assert figures["findings"]
    assert list(figures["left_out"]) == ["interest"]
    assert (shown.summary, shown.cautions) == (figures["finding"], figures["cautions"])
    assert bench.comparison.gaps["gap"].tolist() == pytest.approx([line["gap"] for line in figures["gaps"]])
    assert bench._state.jobs["results"].result().figures() == figures

    assert main(["report", "t.csv", "--analysis", "saved.json", "--json", "out.json"]) == 0
    assert json.loads((tmp_path / "out.json").read_text(encoding="utf-8")) == figures
    analysis.report("python.html")
    places = [words((tmp_path / name).read_text(encoding="utf-8")) for name in ("report.html", "python.html")]
    screen = OverviewScreen(bench).__panel__()
    places += ["".join(capsys.readouterr()), words("".join(text.object for text in screen.select(pn.pane.HTML)))]
    leading = [line for one in figures["leading"] for line in one["lines"][:3]]
    assert fairlab.findings(table, spec).summary == shown.summary
    for place in places:
        assert [
            sentence for sentence in [*leading, *figures["cautions"], shown.left_out] if sentence not in place
        ] == []


def test_the_report_screen_computes_nothing_twice():
    bench = Workbench(*fairlab.load_example("loans", rows=300))
    results, appendix = bench._state.jobs["with_appendix"].result()
    assert appendix.rules.model is bench.model
    assert appendix.scorecard.model is bench.scorecard
    assert results.findings.comparison is bench.comparison
