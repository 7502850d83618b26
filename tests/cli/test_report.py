import argparse
import dataclasses
import io
import itertools
import json
from pathlib import Path

import pytest

import fairlab
from fairlab.analysis.pipeline import STEPS
from fairlab.audit.measures import AuditSettings
from fairlab.cli import main, offer_lessons, report_options

ROLES = ["--outcome", "decision", "--favourable", "approved", "--protected", "ethnicity"]


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = fairlab.load_example("loans", rows=500)[0][["ethnicity", "income", "credit_score", "decision"]]
    table.to_csv("loans.csv", index=False, sep=";")
    return table


def test_report_writes_the_page_and_figures_that_match_a_count(loans, tmp_path, capsys):
    assert main(["report", "loans.csv", *ROLES, "-o", "out.html", "--note", "Seen by us.", "--json", "out.json"]) == 0
    figures = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    counted = loans["decision"].eq("approved").groupby(loans["ethnicity"]).mean().to_dict()
    assert {line["group"]: line["rate"] for line in figures["rates"]} == pytest.approx(counted)
    printed = capsys.readouterr()
    assert printed.out.strip() == figures["finding"]
    assert STEPS["comparison"].label in printed.err
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert (figures["sha256"] in page, "Seen by us." in page, "Appendix" in page) == (True, True, False)


def test_report_repeats_a_saved_analysis(loans, tmp_path):
    spec = fairlab.Spec("decision", "approved", ["ethnicity"])
    analysis = fairlab.Analysis(loans, spec, metric="mahalanobis", audit={"k": 8}, rules={"max_proxy": 0.5})
    analysis.save("saved.json")
    assert main(["report", "loans.csv", "--analysis", "saved.json", "--appendix", "--json", "out.json"]) == 0
    assert json.loads((tmp_path / "out.json").read_text(encoding="utf-8")) == analysis.figures()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["loans.csv"], "--outcome"),
        (["absent.csv", *ROLES], "absent.csv"),
        (["loans.csv", *ROLES, "--ignore", "incme"], "Did you mean 'income'"),
        (["loans.csv", *ROLES, "-o", "loans.csv"], "overwritten"),
        (["loans.csv", *ROLES, "-o", "nowhere/report.html"], "folder that exists"),
        (["loans.csv", *ROLES, "--analysis", "saved.json"], "either --analysis"),
        (["loans.csv", *ROLES, "--metric", "logistc"], "Did you mean 'logistic'"),
    ],
)
def test_bad_arguments_get_one_clear_line_and_write_nothing(loans, tmp_path, capsys, arguments, message):
    assert main(["report", *arguments]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["loans.csv"]


def test_a_link_to_itself_causes_no_failure(loans, capsys):
    Path("loop.html").symlink_to("loop.html")
    assert main(["report", "loans.csv", *ROLES, "-o", "loop.html"]) in (0, 2)
    assert "unexpectedly" not in capsys.readouterr().err


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"fairlab {fairlab.__version__}\n"


def test_lessons_are_offered_and_edits_are_kept(tmp_path):
    offer_lessons(tmp_path)
    edited, deleted, *rest = sorted(tmp_path.iterdir())
    edited.write_text("my notes")
    deleted.unlink()
    offer_lessons(tmp_path)
    assert edited.read_text() == "my notes"
    assert deleted.exists()
    assert len(rest) == len(list((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))) - 2


def run(*arguments):
    status = main(["report", *arguments, "--json", "out.json"])
    return status, json.loads(Path("out.json").read_text(encoding="utf-8"))


def test_a_stray_word_among_numbers_and_a_column_of_names_block_nothing(loans, capsys, monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_LEVELS", "100")
    names = [f"Person {letters}" for letters in map("".join, itertools.product("abcdefgh", repeat=3))][:500]
    loans.assign(income=["pending", *loans["income"][1:]], name=names).to_csv("loans.csv", index=False)
    assert run("loans.csv", *ROLES)[0] == 0
    told = capsys.readouterr().err
    assert "unusable 'income'" in told
    assert "'name'" in told


def test_every_setting_has_a_flag():
    parser = argparse.ArgumentParser()
    report_options(parser)
    settings = {field.name for kind in (fairlab.Spec, AuditSettings) for field in dataclasses.fields(kind)}
    assert settings <= set(vars(parser.parse_args([])))


def test_flags_give_the_figures_of_the_same_settings_in_python(loans):
    table = loans.assign(n=loans.index % 3 + 1, office=loans.index % 2, tariff=["1.1", "1.10"] * 250)
    table.to_csv("loans.csv", index=False)
    flags = "--protected income --bins income=40000 --reference ethnicity=minority --count n --features credit_score"
    figures = run("loans.csv", *ROLES, *f"{flags} --type tariff=category --within tariff --k 4 --seed 3".split())[1]
    spec = fairlab.Spec("decision", "approved", ["ethnicity", "income"], bins={"income": [40_000]}, count="n", seed=3)
    spec = dataclasses.replace(spec, reference={"ethnicity": "minority"}, features=["credit_score"])
    expected = fairlab.Analysis(table, spec, audit={"within": "tariff", "k": 4}).figures(appendix=False)
    assert {line["within"] for line in figures["impact"]} == {"1.1", "1.10", "(pooled)"}
    assert [figures[part] for part in ("impact", "gaps", "findings")] == [
        expected[part] for part in ("impact", "gaps", "findings")
    ]


def test_saved_settings_apply_to_another_file_only_on_request_and_without_the_pairs(loans, capsys):
    spec, pairs = fairlab.Spec("decision", "approved", ["ethnicity"]), fairlab.Pairs([(0, 1, True), (2, 3, False)])
    fairlab.Analysis(loans, spec, pairs=pairs, audit={"k": 4}).save("saved.json")
    fairlab.Analysis(loans, spec, pairs=pairs, metric="explore").save("taught.json")
    loans[:300].to_csv("next.csv", index=False)
    assert main(["report", "next.csv", "--analysis", "saved.json"]) == 2
    assert main(["report", "next.csv", "--settings", "taught.json"]) == 2
    assert "learns from pairs" in capsys.readouterr().err
    again = fairlab.Analysis.load("saved.json", loans[:300], settings_only=True)
    assert len(again.pairs) == 0
    expected = fairlab.compare_cases(loans[:300], spec, k=4).gaps["gap"].tolist()
    assert [line["gap"] for line in run("next.csv", "--settings", "saved.json")[1]["gaps"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("others", "limit", "status", "told"),
    [(100, "0.8", 3, "g is “b” (0.500)"), (100, "0.5", 0, ""), (0, "0.8", 3, "cannot be checked")],
)
def test_a_least_impact_ratio_has_its_own_exit_status(loans, capsys, others, limit, status, told):
    rows = [f"a,{i < 60}" for i in range(100)] + [f"b,{i < 30}" for i in range(others)]
    Path("t.csv").write_text("\n".join(["g,y", *rows]))
    assert (
        run("t.csv", "--outcome", "y", "--favourable", "True", "--protected", "g", "--least-impact-ratio", limit)[0]
        == status
    )
    assert told in capsys.readouterr().err


def test_a_report_on_guesses_says_so_at_the_top(loans):
    assert run("loans.csv", "--guess")[1]["unconfirmed"]
    page = Path("report.html").read_text(encoding="utf-8")
    assert page.index("nobody has confirmed") < page.index('class="finding"')


def test_when_one_part_fails_the_others_stay_and_the_command_says_so(loans, capsys, monkeypatch):
    monkeypatch.setitem(STEPS, "comparison", STEPS["comparison"]._replace(compute=lambda *_: 1 / 0))
    status, figures = run("loans.csv", *ROLES)
    assert (status, figures["gaps"], len(figures["impact"])) == (0, [], 2)
    assert figures["caution_facts"][0]["kind"] == "failed"
    assert "comparison of alike people failed" in capsys.readouterr().err


def test_an_example_takes_another_outcome(loans):
    options = ["--outcome", "amount", "--cutoff", "3000", "--json", "out.json"]
    assert main(["report", "--example", "german", *options]) == 0
    german = fairlab.load_example("german")[0]
    counted = german["amount"].ge(3000).groupby(german["age"] > 25).mean()
    with open("out.json", encoding="utf-8") as file:
        assert sorted(line["rate"] for line in json.load(file)["rates"]) == pytest.approx(sorted(counted))


def test_the_finding_is_printed_in_an_encoding_that_lacks_its_signs(loans, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", output)
    assert main(["report", "--example", "german"]) == 0
    assert rb"\u201cchecking account\u201d" in output.buffer.getvalue()
