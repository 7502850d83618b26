from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from fairlab import FairlabWarning, InputError, Spec, load_example, read_table
from fairlab._utils import progress
from fairlab.data.binning import MISSING
from fairlab.data.dataset import prepare

SPEC = Spec("decision", "yes", ["sex"])


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "case": ["a", "b", "c", "d", "e"],
            "sex": ["F", "M", "M", None, "F"],
            "age": pd.array([20, 25, None, 40, 70], "Int64"),
            "repaid": [1, 0, np.nan, 1, 1],
            "decision": ["yes", "no", "yes", "maybe", None],
        },
        index=[9, 3, 7, 1, 5],
    )


def test_rows_features_and_groups(table):
    dataset = prepare(table, replace(SPEC, id="case", truth="repaid", truth_favourable=1, bins={"age": [25]}))
    assert dataset.features == ["sex", "age"]
    assert dataset.favourable.to_dict() == {"a": True, "b": False, "c": True, "d": False}
    assert dataset.truth.tolist() == [True, False, pd.NA, True]
    assert dataset.groups("sex").tolist() == ["F", "M", "M", MISSING]
    assert dataset.groups("age").tolist() == ["≤ 25", "≤ 25", MISSING, "> 25"]
    assert (dataset.reference("sex"), dataset.outcome_text) == ("M", "decision = yes")


def test_every_row_is_accounted_for(table):
    dataset = prepare(table, replace(SPEC, missing={"age": "drop"}))
    assert dict(dataset.account.to_numpy()) == {
        "In the table": 5,
        "Left out: with no value for 'decision'": 1,
        "Left out: with no value for 'age'": 1,
        "Analysed": 3,
        "Analysed with a missing value": 1,
    }
    assert dataset.account_text.startswith("3 of 5 rows are analysed")


def test_row_ids_are_the_index_unless_it_repeats(table):
    assert prepare(table, SPEC).favourable.to_dict() == {9: True, 3: False, 7: True, 1: False}
    assert prepare(table.set_axis([1, 1, 0, 0, 2]), SPEC).favourable.to_dict() == {0: True, 1: False, 2: True, 3: False}


def test_the_callers_table_is_never_changed(table):
    table[0] = [np.inf, 1, 2, 3, 4]
    before = table.copy(deep=True)
    with pytest.warns(FairlabWarning, match="Infinite"):
        dataset = prepare(table, replace(SPEC, id="case", types={"age": "category"}))
    dataset.frame.iloc[0, 3] = 99
    assert_frame_equal(table, before)
    assert "1 with an unusable '0' treated as missing" in dataset.account_text


@pytest.mark.parametrize(
    ("outcome", "typed"),
    [
        ([1, 0], "1"),
        ([1.0, 0.0], "1"),
        ([1, 0], "1.0"),
        (["1", "0"], 1),
        ([True, False], "true"),
        ([True, False], 1),
        (["Pre Approved", "no"], " pre approved"),
        (["a", "b"], ["a"]),
    ],
)
def test_a_typed_value_finds_its_level(outcome, typed):
    table = pd.DataFrame({0: outcome, 1: outcome})
    dataset = prepare(table, Spec(0, typed, [1], reference={1: typed[0] if isinstance(typed, list) else typed}))
    assert dataset.favourable.tolist() == [True, False]
    assert dataset.reference("1") == dataset.groups("1")[0]


def test_a_bin_can_be_typed_as_the_reference(table):
    assert prepare(table, replace(SPEC, bins={"age": [25]}, reference={"age": "<=25"})).reference("age") == "≤ 25"


@pytest.mark.parametrize(("side", "expected"), [("above", [False, True, True]), ("below", [True, True, False])])
def test_a_score_at_the_cutoff_is_favourable(side, expected):
    dataset = prepare(pd.DataFrame({"score": [1, 2, 3]}), Spec("score", cutoff=2, favourable_side=side))
    assert dataset.favourable.tolist() == expected
    assert "tie is favourable" in dataset.outcome_text


def test_types_correct_columns():
    table = pd.DataFrame(
        {"pay": ["1.200,50 €", "ask", "3 €"], "zone": [1, 2, 1], "day": [20240131, 20240201, 0], "y": [0, 1, 1]}
    )
    dataset = prepare(table, Spec("y", 1, types={"pay": "number", "zone": "category", "day": "date"}))
    assert dataset.frame["pay"].fillna(-1).tolist() == [1200.5, -1, 3]
    assert dataset.frame["zone"].tolist() == ["1", "2", "1"]
    assert dataset.frame["day"][1] == pd.Timestamp("2024-02-01")
    assert "2 with an unusable 'pay', 'day'" in dataset.account_text
    with pytest.raises(InputError, match="two different numbers"):
        prepare(table.assign(pay="1.200"), Spec("y", 1, types={"pay": "number"}))


def test_a_selection_keeps_the_bins_and_reference_of_the_whole():
    table = pd.DataFrame({"age": range(1, 101), "sex": ["F"] * 10 + ["M"] * 90, "y": [0, 1] * 50})
    part = prepare(table, Spec("y", 1, ["age", "sex"])).take([0, 1, 2, 99]).take([3, 1, 0])
    assert part.groups("age").to_dict() == {99: "> 75", 1: "≤ 25", 0: "≤ 25"}
    assert (part.reference("sex"), part.favourable.tolist()) == ("M", [True, True, False])
    assert "97 outside this selection" in part.account_text


def test_one_row_one_class_and_one_group():
    dataset = prepare(read_table(b"sex,decision\nF,yes\n"), SPEC)
    assert (dataset.favourable.tolist(), dataset.groups("sex").tolist()) == ([True], ["F"])
    with pytest.raises(InputError, match="no value 'yes'"):
        prepare(read_table(b"sex,decision\nF,no\nM,no\n"), SPEC)


def test_a_model_that_refuses_everyone_can_be_audited():
    table = pd.DataFrame({"sex": ["F", "M"], "decision": ["no", "no"], "real": ["yes", "no"]})
    dataset = prepare(table, replace(SPEC, truth="real", truth_favourable="yes"))
    assert (dataset.favourable.tolist(), dataset.truth.tolist()) == ([False, False], [True, False])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"protected": ["Sex"]}, "Did you mean 'sex'"),
        ({"favourable": None}, "Which value of 'decision'"),
        ({"favourable": ["yes", "ja"]}, "no value 'ja'"),
        ({"favourable": None, "cutoff": 1}, "numeric outcome"),
        ({"truth": "repaid"}, "Answer with truth_favourable"),
        ({"reference": {"sex": "X"}}, "not a group of 'sex'"),
        ({"bins": {"sex": [1]}}, "holds categories"),
        ({"bins": {"age": ["2024-01-01"]}}, "must be numbers"),
        ({"types": {"case": "number"}}, "No value of 'case' is a number"),
        ({"only": {"sex": "X"}}, "no value 'X'"),
        ({"pool": "sex", "protected": []}, "pool column 'sex' is empty in 1 row"),
        ({"id": "age"}, "empty in 1 row"),
    ],
)
def test_refusals(table, changes, message):
    with pytest.raises(InputError, match=message):
        prepare(table, replace(SPEC, **changes))


def test_an_empty_truth_is_refused(table):
    with pytest.raises(InputError, match="holds no answer"):
        prepare(table.assign(repaid=None), replace(SPEC, truth="repaid"))


def test_repeated_ids_and_empty_tables_are_refused(table):
    with pytest.raises(InputError, match="repeats 'a'"):
        prepare(table.assign(case="a"), replace(SPEC, id="case"))
    with pytest.raises(InputError, match="no rows"):
        prepare(table.head(0), SPEC)


def test_a_column_of_names_blocks_nothing():
    table = pd.DataFrame({"name": [f"n{number}" for number in range(1_001)], "sex": "F", "y": 1})
    for names in (table, table.astype({"name": "category"})):
        dataset = prepare(names, Spec("y", 1, ["sex"]))
        assert (dataset.features, dataset.left_out["name"].kind) == (["sex"], "id")
    assert prepare(table, Spec("y", 1, id="name")).frame.index[-1] == "n1000"


def test_only_some_rows_are_analysed_and_the_others_counted(table):
    dataset = prepare(table, replace(SPEC, only={"case": ["a", "B"]}))
    assert dataset.frame.index.tolist() == [9, 3]
    assert dataset.account.iloc[1].tolist() == ["Left out: with 'case' other than 'a', 'B'", 3]


@pytest.mark.parametrize("made", [pa.Table.from_pandas, pl.from_pandas])
def test_arrow_and_polars_give_the_dataset_that_pandas_gives(applicants, made):
    spec = Spec("y", "yes", ["sex"])
    dataset = prepare(made(applicants), spec)
    assert isinstance(dataset.table, pd.DataFrame)
    assert_frame_equal(dataset.frame, prepare(applicants, spec).frame)


def test_a_column_of_vectors_is_listed_apart_and_can_have_no_other_role(applicants):
    applicants["text"] = list(np.random.default_rng(0).normal(size=(len(applicants), 8)))
    dataset = prepare(applicants, Spec("y", "yes", ["sex"]))
    assert (dataset.vectors, dataset.grounds, dataset.left_out, dataset.cautions) == (
        ["text"],
        ["income", "age"],
        {},
        [],
    )
    assert prepare(applicants.rename(columns={"text": "text id"}), dataset.spec).cautions == []
    assert prepare(applicants, dataset.spec.without("text")).vectors == dataset.without(["text"]).vectors == []
    with pytest.raises(InputError, match="holds vectors"):
        prepare(applicants, Spec("y", "yes", ["text"]))


def test_statas_labels_fill_in_those_that_the_spec_lacks(applicants, tmp_path):
    labels = {"income": "Yearly income", "age": "Age in years"}
    applicants.to_stata(tmp_path / "t.dta", write_index=False, variable_labels=labels)
    table = read_table(tmp_path / "t.dta")
    spec = prepare(table, Spec("y", "yes", labels={"age": "age"})).spec
    assert table.attrs["labels"] == labels
    assert spec.labels == {"income": "Yearly income", "age": "age"}


def test_an_examples_spec_serves_a_table_that_lacks_a_labelled_column(german):
    table, spec = german
    with pytest.warns(FairlabWarning, match="no column 'credit'"):
        dataset = prepare(table.rename(columns={"credit": "rating"}), replace(spec, outcome="rating"))
    assert (dataset.favourable.sum(), dataset.spec.value_labels) == (700, {})


def test_examples(adult, german):
    dataset = prepare(*adult)
    assert (len(dataset), dataset.favourable.sum(), len(dataset.features)) == (48_842, 11_687, 12)
    assert (dataset.groups("workclass") == "?").sum() == 2_799
    dataset = prepare(*german)
    assert dataset.favourable.groupby(dataset.groups("age")).sum().to_dict() == {"≤ 25": 110, "> 25": 590}
    assert len(load_example("loans", rows=300)[0]) == 300
    with pytest.raises(InputError, match="Choose from 'adult'"):
        load_example("compas")
    with pytest.raises(InputError, match="no option 'bias'"):
        load_example("adult", bias=0)


def test_preparing_can_be_cancelled_between_columns(applicants):
    heard = []
    with progress.listen(lambda *_: heard.append(None)):
        prepare(applicants, Spec("y", "yes"))
        few = len(heard)
        prepare(applicants.assign(**{f"x{n}": applicants["age"] + n for n in range(10)}), Spec("y", "yes"))
    assert len(heard) - 2 * few >= 10
