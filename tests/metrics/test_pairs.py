import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import FairlabWarning, InputError, Pairs, Spec, fit_metric
from fairlab.data.dataset import prepare
from fairlab.metrics.pairs import pair_rows, read_pairs


def rows_of(pairs, table, spec):
    return [rows.reset_index(drop=True) for rows in pair_rows(prepare(table, spec), list(pairs))]


def test_a_later_judgement_replaces_an_earlier_one():
    first = Pairs([(1, 2, True), (3, 4, False)])
    second = first.add(2, 1, False, origin="heatmap")
    assert [(p.a, p.b, p.comparable, p.origin) for p in second] == [(3, 4, False, "marked"), (2, 1, False, "heatmap")]
    assert [pair.comparable for pair in first] == [True, False]
    assert second.remove(1, 2) == Pairs([(3, 4, False)])
    assert Pairs(second.to_frame()) == second == first + second


@pytest.mark.parametrize(
    ("given", "message"),
    [([(1, 1, True)], "two different rows"), ([(1, 2, "no")], "must be True"), ([(1, 2)], "tuples"), (7, "tuples")],
)
def test_bad_pairs_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        Pairs(given)


def test_a_pair_stays_the_same_two_people_in_any_order_of_rows(people, by_income):
    table, spec = people
    shuffled = table.sample(frac=1, random_state=1).reset_index(drop=True)
    here, there = (fit_metric(t, spec).between(by_income)["distance"] for t in (table, shuffled))
    np.testing.assert_allclose(here, there)


def test_swapped_copies_change_those_columns_alone_and_stay_plausible(people):
    pairs = Pairs.swapped(*people, ["sex", "role"], count=60)
    first, second = rows_of(pairs, *people)
    assert len(pairs) == 60
    assert (first["sex"] != second["sex"]).all()
    pd.testing.assert_frame_equal(first.drop(columns=["sex", "role"]), second.drop(columns=["sex", "role"]))
    assert not set(zip(second["sex"], second["role"], strict=True)) & {("F", "husband"), ("M", "wife")}
    assert {pair.origin for pair in pairs} == {"generated: sex and role swapped"}


def test_matching_pairs_agree_and_cross_groups(people):
    table, spec = people
    first, second = rows_of(Pairs.matching(table, spec, ["job", "role"], count=30), table, spec)
    assert len(first) == 30
    assert first[["job", "role"]].equals(second[["job", "role"]])
    assert (first["sex"] != second["sex"]).all()
    with pytest.raises(InputError, match="agree by range"):
        Pairs.matching(table, spec, "income")
    first, second = rows_of(
        Pairs.matching(table, replace(spec, bins={"income": [20_000]}), "income", by_range=True), table, spec
    )
    assert (first["income"] > 20_000).equals(second["income"] > 20_000)


@pytest.mark.filterwarnings("ignore:A difference in sex still counts")
def test_pairs_built_from_the_outcome_carry_their_warning_through_a_file(people, tmp_path):
    table, spec = people
    with pytest.warns(FairlabWarning, match="circular"):
        Pairs.matching(table, spec, ["granted"]).to_csv(tmp_path / "pairs.csv")
    with pytest.warns(FairlabWarning, match="circular"):
        pairs = Pairs.from_csv(tmp_path / "pairs.csv", table, spec)
    with pytest.warns(FairlabWarning, match="circular"):
        assert "built from the outcome column 'granted'" in fit_metric(table, spec, "svd", pairs=pairs).cautions[0]
    assert fit_metric(table, spec, "logistic", pairs=pairs).cautions == []


def test_labels_that_copy_the_outcome_are_noticed(people, by_income):
    table, spec = people
    outcome = table.set_index("ref")["granted"]
    with pytest.warns(FairlabWarning, match="as if built from the outcome"):
        fit_metric(table, spec, "explore", pairs=[(p.a, p.b, outcome[p.a] == outcome[p.b]) for p in by_income])
    assert fit_metric(table, spec, "explore", pairs=by_income).cautions == []


def test_the_starter_set_finds_the_proxy_and_says_that_it_is_generated(adult):
    pairs = Pairs.starter(*adult)
    assert {pair.swapped for pair in pairs} == {("sex", "relationship"), ("race",), ()}
    assert all(pair.origin.startswith("generated") for pair in pairs)
    assert sum(pair.comparable for pair in pairs) == 40 == len(pairs) / 2


@pytest.mark.parametrize(
    "ids",
    [["007", "NA", "=1+1", "a,b"], [-3, 0, 10**12, 5], [0.5, 1.0, 2.0, -1.5], pd.date_range("2020-01-01", periods=4)],
    ids=["text", "integers", "floats", "dates"],
)
def test_any_ids_survive_csv_and_json(ids, tmp_path):
    table = pd.DataFrame({"x": [1.0, 2, 4, 8], "s; t": list("abab"), "y": [0, 1, 0, 1]}, index=ids)
    spec = Spec("y", 1, ["s; t"])
    pairs = Pairs([(ids[0], ids[1], True), (ids[2], ids[3], False)]) + Pairs.swapped(table, spec, "s; t")
    pairs.to_csv(tmp_path / "pairs.csv")
    assert "\n=" not in (tmp_path / "pairs.csv").read_text()
    assert Pairs.from_csv(tmp_path / "pairs.csv", table, spec) == pairs
    again = Pairs.from_records(json.loads(json.dumps(pairs.to_records())))
    assert again == pairs
    np.testing.assert_allclose(
        fit_metric(table, spec).between(again)["distance"][:3], np.array([1, 4, 0]) / table["x"].std(ddof=0)
    )


def test_an_import_names_each_line_that_it_leaves_out(people):
    lines = [
        "A; B; Comparable",
        "p1; p2; Yes",
        "p2; p1; 1",
        "p3; p4; yes",
        "p4; p3; no",
        "p5; ghost; no",
        "p6; p6; no",
        "p7; p8; maybe",
        "p9; p10; no",
        "p11; p12; FALSE",
    ]
    source = io.BytesIO("\n".join(lines).encode("utf-8-sig"))
    pairs, problems = read_pairs(source, prepare(*people), Pairs([("p10", "p9", True)]))
    assert [(p.a, p.b, p.comparable, p.origin) for p in pairs] == [
        ("p1", "p2", True, "imported"),
        ("p11", "p12", False, "imported"),
    ]
    assert sorted(problems) == [
        "Contradictions of pairs in the list, which keep their labels: (p9 and p10).",
        "Contradictions, marked both ways in the file and left out: (p3 and p4).",
        "Lines left out because comparable is neither yes nor no: (p7 and p8).",
        "Lines left out because they pair a row with itself: (p6 and p6).",
        "Repeats, counted once: (p1 and p2).",
        "Unknown ids, whose lines were left out: ghost.",
    ]


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n\xff\xfe", b"first,second\n1,2\n"])
def test_a_file_that_holds_no_pairs_says_what_is_needed(people, content):
    with pytest.raises(InputError, match="columns a, b and comparable"):
        Pairs.from_csv(io.BytesIO(content), *people)


def test_no_pairs_survive_a_file(people, tmp_path):
    Pairs().to_csv(tmp_path / "none.csv")
    assert Pairs.from_csv(tmp_path / "none.csv", *people) == Pairs()


@pytest.mark.parametrize("marked", [False, True])
def test_pairs_by_row_number_are_refused_on_a_table_that_is_sorted_differently(people, tmp_path, marked):
    table, path = people[0].drop(columns="ref"), tmp_path / "pairs.csv"
    table = table.assign(left=pd.Series(pd.date_range("2020", periods=600)).mask(table.index % 2 == 1))
    spec = replace(people[1], id=None)
    if marked:
        (pairs := Pairs([(1, 2, True), (3, 4, False)])).to_csv(path, table, spec)
    else:
        (pairs := Pairs() + Pairs.swapped(table, spec, "sex", count=2)).to_csv(path)
    # The same people, through a file, with their columns in another order and other roles, are no other table.
    same = pd.read_csv(io.StringIO(table.iloc[:, ::-1].to_csv(index=False)))
    assert Pairs.from_csv(path, same, replace(spec, ignore=["job"])) == pairs
    assert Pairs.from_csv(path, table[::-1], spec) == pairs
    with pytest.raises(InputError, match="2 of the file's 2 pairs would be other people"):
        Pairs.from_csv(path, table[::-1].reset_index(drop=True), spec)


def test_row_numbers_are_not_saved_without_their_table(tmp_path):
    with pytest.raises(InputError, match="Give the table too"):
        Pairs([(0, 1, True)]).to_csv(tmp_path / "pairs.csv")
    Pairs([("ann", "bo", True)]).to_csv(tmp_path / "pairs.csv")
    assert "ann,bo,yes" in (tmp_path / "pairs.csv").read_text()


def test_a_changed_row_loses_its_pair_unless_an_id_names_the_person(people, tmp_path):
    (table, spec), path = people, tmp_path / "pairs.csv"
    changed, by_number = table.assign(height=table["height"].mask(table.index == 0, 150)), replace(spec, id=None)
    Pairs([(0, 1, True), (2, 3, False), (4, 5, True)]).to_csv(path, table, by_number)
    with pytest.warns(FairlabWarning, match=r"no longer the people who were judged: \(0 and 1\)"):
        assert [pair.a for pair in Pairs.from_csv(path, changed, by_number)] == [2, 4]
    (pairs := Pairs([(*table["ref"][:2], True)])).to_csv(path, table, spec)
    with pytest.warns(FairlabWarning, match="values have changed"):
        assert Pairs.from_csv(path, changed, spec) == pairs
