import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairlab
from fairlab import Analysis, InputError, Pairs
from fairlab.analysis.saved import fingerprint, from_json, is_saved, python_for
from fairlab.analysis.settings import read_file

VERSION_1 = Path(__file__).with_name("analysis-v1.json")
EXAMPLE = {"kind": "example", "name": "loans", "options": {"name": "x"}}


@pytest.fixture
def saved():
    return json.loads(VERSION_1.read_text(encoding="utf-8"))


def test_a_version_1_file_opens_whole(german, saved, tmp_path):
    analysis = Analysis.load(VERSION_1, german[0])
    assert analysis.spec.bins == {"age": (25, 60)}
    assert [(pair.a, pair.b, pair.comparable) for pair in analysis.pairs] == [(3, 7, True), (1, 2, False), (4, 9, True)]
    analysis.save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text(encoding="utf-8"))
    assert all(again[key] | saved[key] == again[key] for key in ("data", "spec", "rules", "audit"))
    assert all(again[key] == saved[key] for key in ("metric", "metric_options", "pairs"))


def test_a_version_2_file_opens_whole(tmp_path):
    path = VERSION_1.with_name("analysis-v2.json")
    table = fairlab.load_example("german")[0].assign(n=2, w=1.5, branch=lambda table: table.index % 50)
    analysis = Analysis.load(path, table)
    assert (analysis.spec.amount, analysis.spec.count, analysis.spec.cluster) == (True, "n", "branch")
    analysis.save(tmp_path / "again.json")
    again, saved = (json.loads(file.read_text(encoding="utf-8")) for file in (tmp_path / "again.json", path))
    assert again["version"] == 3
    assert all(again[key] | saved[key] == again[key] for key in ("data", "spec", "rules", "audit"))
    assert all(again[key] == saved[key] for key in ("metric", "metric_options", "pairs", "unconfirmed"))


def test_old_files_keep_the_values_that_they_were_made_with(saved):
    saved["spec"]["truth"] = "repaid"
    opened = from_json(json.dumps(saved).encode(), "a.json")
    assert opened.spec.truth_favourable == "good"
    assert not opened.choices.scorecard_settings.monotone


def test_a_cell_that_version_2_quoted_is_not_saved_again():
    saved = json.loads(VERSION_1.with_name("analysis-v2.json").read_text(encoding="utf-8"))
    saved["unconfirmed"] = [["type", "days", "'days' is taken to hold numbers, with 'off sick' as missing."]]
    guessed = from_json(json.dumps(saved).encode(), "a.json").guessed
    assert list(guessed) == [("type", "days")]
    assert "sick" not in repr(guessed)


def test_a_file_that_an_older_version_misread_opens_with_a_caution(saved):
    content = b"age,born,credit\n" + b"30,3/14/58,good\n20,3/15/99,bad\n" * 5
    table, source = read_file("loans.csv", content, {})
    saved["data"] |= {"kind": "file", "name": "loans.csv", "rows": 10}
    saved |= {"spec": fairlab.Spec("credit", "good", ["age"]).to_dict(), "pairs": []}
    old = from_json(json.dumps(saved).encode(), "a.json")
    assert len(old.reopened(table, source)[0].cautions) == len(source.cautions) + 1
    plain = read_file("loans.csv", b"age,credit\n" + b"30,good\n20,bad\n" * 5, {})[1]
    for other, where in [(replace(old, version=3), source), (old, replace(source, name="march.csv")), (old, plain)]:
        with pytest.raises(InputError, match="saved on other data"):
            other.reopened(table, where)


def test_labels_and_the_note_are_saved(german, tmp_path):
    spec = replace(german[1], labels={"job": "kind of work"}, value_labels={"credit": {"bad": "refused"}}, unit="DM")
    Analysis(german[0], spec, note="Für den Vorstand").save(tmp_path / "a.json")
    again = Analysis.load(tmp_path / "a.json", german[0])
    assert (again.spec, again._steps["note"]) == (spec, "Für den Vorstand")
    assert is_saved((tmp_path / "a.json").read_bytes())
    assert not is_saved(b'format,note\n1,"fairlab analysis"')


def test_a_file_over_the_limit_is_refused_unread(german, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRLAB_MAX_SAVED_MB", "1")
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(InputError, match=r"too large.*FAIRLAB_MAX_SAVED_MB"):
        Analysis.load(tmp_path / "a.json", german[0])
    with pytest.raises(InputError, match="too large"):
        from_json(b" " * 1_000_001, "a.json")


def test_a_matrix_option_survives(tmp_path):
    table = pd.DataFrame({"x": [0.0, 1, 3], "g": [0.0, 1, 1], "y": [0, 1, 1]})
    spec = fairlab.Spec("y", 1, ["g"])
    options = {"matrix": np.diag([2.0, 0]), "matrix_units": "raw"}
    Analysis(table, spec, metric="mahalanobis", metric_options=options).save(tmp_path / "a.json")
    assert Analysis.load(tmp_path / "a.json", table)._steps["metric_settings"].options == options | {
        "matrix": [[2, 0], [0, 0]]
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.head(999), "saved on other data"),
        (lambda table: table.assign(age=table["age"].mask(table.index == 5, 99)), "saved on other data"),
        (lambda table: table.set_axis(table.index[::-1]), "would name other people"),
    ],
)
def test_other_data_is_refused(german, change, message):
    with pytest.raises(InputError, match=message):
        Analysis.load(VERSION_1, change(german[0]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: json.dumps(saved)[:200], "not complete JSON"),
        (lambda saved: "[1, 2]", "not a saved fairlab analysis"),
        (lambda saved: json.dumps(saved | {"version": 4}), "format version 4.*Upgrade"),
        (lambda saved: json.dumps(saved | {"version": "one"}), "damaged"),
        (lambda saved: json.dumps({k: v for k, v in saved.items() if k != "spec"}), "lacks 'spec'"),
        (lambda saved: json.dumps(saved | {"rules": {"max_dci": "low"}}), "max_dci of rules cannot be 'low'"),
        (lambda saved: json.dumps(saved | {"data": saved["data"] | {"rows": float("inf")}}), "damaged"),
        (lambda saved: json.dumps(saved | {"version": 0}), "damaged"),
        (lambda saved: json.dumps(saved | {"data": saved["data"] | EXAMPLE}), "no option 'name'"),
        (lambda saved: json.dumps(saved | {"metric": "magic"}), "no metric 'magic'"),
        (lambda saved: json.dumps(saved | {"pairs": [{"a": 1}]}), "damaged: Give pairs"),
    ],
)
def test_a_damaged_or_newer_file_is_named_as_such(german, saved, tmp_path, damage, message):
    (tmp_path / "a.json").write_text(damage(saved))
    with pytest.raises(InputError, match=message):
        Analysis.load(tmp_path / "a.json", german[0])


def test_a_failed_save_leaves_the_old_file(german, tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text("old")

    def full_disk(_):
        raise OSError("no space left")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        Analysis(*german).save(tmp_path / "a.json")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.json": "old"}


@pytest.mark.parametrize("starter", [False, True])
def test_the_python_rebuilds_the_choices_whatever_the_names(german, starter):
    name = "age'\"\nraise SystemExit #"
    table, spec = german[0].rename(columns={"age": name}), replace(german[1], protected=[name], bins={name: [25]})
    pairs = (Pairs.starter(table, spec) if starter else Pairs()).add(1, 2, True)
    analysis = Analysis(table, spec, metric="svd", pairs=pairs, audit={"k": 4})
    script = python_for(*(analysis._steps[part] for part in ("source", "dataset", "choices")))
    names = {"table": table}
    exec(script.partition("figures =")[0], names)
    assert (names["analysis"].spec, names["analysis"]._steps["choices"]) == (spec, analysis._steps["choices"])


def test_settings_are_saved_whatever_their_python_type(german, tmp_path):
    options, rules = {"stand_ins": {"job"}}, {"max_proxy": None, "max_rules": np.int64(5)}
    Analysis(*german, metric="subspace", metric_options=options, rules=rules).save(tmp_path / "a.json")
    saved = json.loads((tmp_path / "a.json").read_text(encoding="utf-8"))
    assert saved["metric_options"] == {"stand_ins": ["job"]}
    assert (saved["rules"]["max_proxy"], saved["rules"]["max_rules"]) == (1, 5)


def test_an_old_metric_keeps_a_column_that_would_now_be_left_out(german):
    table = german[0].assign(number=range(1_000))
    saved = json.loads(VERSION_1.read_text(encoding="utf-8"))
    saved |= {"metric": "subspace", "metric_options": {"stand_ins": ["number"]}, "pairs": []}
    saved["data"]["sha256"] = fingerprint(table)
    assert "number" in from_json(json.dumps(saved).encode(), "old").reopened(table)[1].grounds
