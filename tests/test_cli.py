import io
import json

import pytest

import fairlab
from fairlab.cli import main
from fairlab.cli.lab import offer_lessons

ROLES = ["--outcome", "decision", "--favourable", "approved", "--protected", "ethnicity"]


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = fairlab.load_example("loans", rows=500)[0][["ethnicity", "income", "credit_score", "decision"]]
    table.to_csv("loans.csv", index=False, sep=";")
    return table


def test_report_writes_the_page_and_figures_that_match_a_count(loans, tmp_path, capsys):
    assert main(["report", "loans.csv", *ROLES, "-o", "out.html", "--json", "out.json"]) == 0
    figures = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    counted = loans["decision"].eq("approved").groupby(loans["ethnicity"]).mean().to_dict()
    assert {line["group"]: line["rate"] for line in figures["rates"]} == pytest.approx(counted)
    printed = capsys.readouterr()
    assert printed.out.strip() == figures["finding"]
    assert "Comparing cases" in printed.err
    assert figures["sha256"] in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_report_repeats_a_saved_analysis(loans, tmp_path):
    spec = fairlab.Spec("decision", "approved", ["ethnicity"])
    analysis = fairlab.Analysis(loans, spec, metric="mahalanobis", audit={"k": 8}, rules={"max_proxy": 0.5})
    analysis.save("saved.json")
    assert main(["report", "loans.csv", "--analysis", "saved.json", "--json", "out.json"]) == 0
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


@pytest.mark.parametrize(
    ("options", "address", "warned"),
    [
        ([], "127.0.0.1", False),
        (["--address", "0.0.0.0"], "0.0.0.0", True),
        (["--address", "0.0.0.0", "--basic-auth", "x"], "0.0.0.0", False),
    ],
)
def test_serving_beyond_loopback_without_a_password_warns(loans, monkeypatch, capsys, options, address, warned):
    asked = {}
    monkeypatch.setattr("panel.serve", lambda _, **settings: asked.update(settings))
    assert main(["serve", "loans.csv", *options]) == 0
    assert asked["address"] == address
    assert ("--basic-auth" in capsys.readouterr().err) == warned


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
    assert len(rest) == 5


def test_a_stray_word_among_numbers_is_refused_with_a_remedy_that_works(loans, capsys):
    loans.assign(income=["pending", *loans["income"][1:]]).to_csv("loans.csv", index=False)
    assert main(["report", "loans.csv", *ROLES]) == 2
    assert "also 'pending', so people cannot be compared on it" in capsys.readouterr().err
    assert main(["report", "loans.csv", *ROLES, "--missing-values", "pending", "--ignore", "credit_score"]) == 0
    told = capsys.readouterr().err
    assert (
        "All 500 rows are analysed (1 with a missing value).\nColumns left out of the comparison: 'credit_score'."
        in told
    )
    assert "holds mostly" not in told


def test_an_example_takes_another_outcome(loans, capsys):
    options = ["--outcome", "amount", "--cutoff", "3000", "--json", "out.json"]
    assert main(["report", "--example", "german", *options]) == 0
    assert "Columns left out of the comparison: 'credit'." in capsys.readouterr().err
    german = fairlab.load_example("german")[0]
    counted = german["amount"].ge(3000).groupby(german["age"] > 25).mean()
    with open("out.json", encoding="utf-8") as file:
        assert sorted(line["rate"] for line in json.load(file)["rates"]) == pytest.approx(sorted(counted))


def test_the_finding_is_printed_in_an_encoding_that_lacks_its_signs(loans, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", output)
    roles = ["--outcome", "credit_score", "--cutoff", "650", "--protected", "ethnicity"]
    assert main(["report", "loans.csv", *roles]) == 0
    assert rb"credit_score \u2265 650" in output.buffer.getvalue()
