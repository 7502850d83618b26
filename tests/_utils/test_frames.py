import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fairlab import FairlabWarning, InputError
from fairlab._utils.frames import (
    aligned_labels,
    as_category,
    as_vectors,
    clean_column,
    clean_frame,
    in_pandas,
    kind_of,
    level_places,
)
from fairlab._utils.text import label, shown
from fairlab.data.binning import MISSING, bin_column, choose_edges

DAY = pd.Timestamp("2024-01-31")


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        (pd.array([1, None], "Int64"), "number", 1),
        (pd.array([1.5, None], "Float32"), "number", 1.5),
        (pd.array([1, None], "int64[pyarrow]"), "number", 1),
        (np.array([1, None], dtype=object), "number", 1),
        ([decimal.Decimal("1.5"), None], "number", 1.5),
        (pd.to_timedelta(["36h", None]), "number", 1.5),
        (pd.array([True, None], "boolean"), "category", "True"),
        (pd.array(["1", None], "string"), "category", "1"),
        (pd.Categorical([2.0, None]), "category", "2"),
        (pd.Categorical(["a", None], ["unused", "a"]), "category", "a"),
        ([[1], None], "category", "[1]"),
        (["2024-02-30", None], "category", "2024-02-30"),
        (["2024-01-31", None], "date", DAY),
        ([datetime.date(2024, 1, 31), None], "date", DAY),
        (pd.DatetimeIndex([DAY, None], tz="Asia/Tokyo"), "date", DAY),
        (pd.PeriodIndex([DAY, None], freq="D"), "date", DAY),
    ],
)
def test_every_dtype_becomes_one_of_three_kinds(values, kind, first):
    cleaned = clean_column(pd.Series(values))
    assert (kind_of(cleaned), cleaned[0], pd.isna(cleaned[1])) == (kind, first, True)
    assert kind != "category" or cleaned.cat.categories.tolist() == [first]


def test_names_become_distinct_text():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=[0, "0", ("a", "b"), 1.5])
    assert clean_frame(frame).columns.tolist() == ["0", "0 (2)", "a b", "1.5"]


def test_infinities_become_missing_with_a_warning_and_only_in_the_copy():
    frame = pd.DataFrame({"ratio": [1, np.inf, -np.inf]}, index=[5, 5, 2])
    with pytest.warns(FairlabWarning, match="'ratio'"):
        cleaned = clean_frame(frame)
    assert cleaned["ratio"].isna().tolist() == [False, True, True]
    assert cleaned.index.tolist() == [5, 5, 2]
    assert frame["ratio"].tolist() == [1, np.inf, -np.inf]


def test_labels_in_another_order_are_refused():
    X = pd.DataFrame({"a": [1, 2, 3]}, index=[2, 0, 1])
    y = pd.Series(["p", "q", "r"])
    with pytest.raises(InputError, match=r"y\.loc\[X\.index\]"):
        aligned_labels(X, y)
    assert aligned_labels(X, y.loc[X.index]).to_dict() == {2: "r", 0: "p", 1: "q"}
    assert aligned_labels(X, y.to_numpy()).to_dict() == {2: "p", 0: "q", 1: "r"}
    with pytest.raises(InputError, match="3 rows but there are 2 labels"):
        aligned_labels(X, ["p", "q"])


def test_an_edge_belongs_to_the_bin_below():
    binned = bin_column([25, 25.5, 60, 61, None], [25, 60])
    assert list(binned) == ["≤ 25", "> 25 to 60", "> 25 to 60", "> 60", MISSING]


def test_a_date_edge_takes_in_its_whole_day():
    days = pd.to_datetime(["2024-01-31 23:00", "2024-02-01 00:00"])
    assert list(bin_column(days, ["2024-01-31"])) == ["≤ 2024-01-31", "> 2024-01-31"]
    assert choose_edges(pd.date_range("2024-01-01", periods=10), 2) == ["2024-01-05"]


def test_edges_are_round_and_bins_about_equal():
    values = np.random.default_rng(0).lognormal(8, 1, 4_000)
    edges = choose_edges(values)
    assert all(edge % 10 == 0 for edge in edges)
    assert bin_column(values, edges).value_counts().tolist() == pytest.approx([1_000] * 4, abs=80)


def test_a_mostly_zero_column_gets_useful_bins():
    assert choose_edges([0] * 900 + list(range(1, 91))) == [0, 30, 60]
    assert choose_edges([0] * 900 + list(range(-10, 41))) == [-1, 0, 20]


def test_chosen_bins_are_never_empty_and_agree_with_pandas():
    random = np.random.default_rng(1)
    for _ in range(100):
        values = random.poisson(random.choice([0.2, 3, 50]), random.integers(1, 80)) * random.choice([-1, 0.37])
        n_bins = random.integers(2, 7)
        edges = choose_edges(values, n_bins)
        binned = bin_column(values, edges)
        assert min(2, len(set(values))) <= len(binned.categories) <= n_bins
        assert binned.value_counts().min() > 0
        assert binned.codes.tolist() == pd.cut(values, [-np.inf, *edges, np.inf]).codes.tolist()


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_polars_and_arrow_tables_keep_each_type(library):
    columns = {"day": [DAY.date(), None], "age": [34, None], "sex": ["F", "M"]}
    frame = clean_frame(library(columns))
    assert [kind_of(values) for _, values in frame.items()] == ["date", "number", "category"]
    assert frame.iloc[0].tolist() == [DAY, 34, "F"]
    assert aligned_labels(frame.set_axis([7, 8]), library(columns)["sex"]).to_dict() == {7: "F", 8: "M"}


@pytest.mark.parametrize("library", ["arrow", "polars"])
def test_arrow_and_polars_become_pandas_with_long_ids_whole(library):
    columns = {"firm": [2**60, 2**60 + 1, None], "age": [30, None, 50], "sex": ["F", "M", "F"]}
    table = pa.table(columns) if library == "arrow" else pl.DataFrame(columns)
    frame = clean_frame(table)
    assert frame["firm"].tolist()[:2] == [str(2**60), str(2**60 + 1)]
    assert [kind_of(values) for _, values in frame.items()] == ["category", "number", "category"]
    assert in_pandas(table["firm"]).tolist()[:2] == [2**60, 2**60 + 1]
    assert aligned_labels(table, pd.Series([1, 0, 1], index=[7, 8, 9])).tolist() == [1, 0, 1]


def test_a_list_of_mixed_rows_keeps_its_numbers():
    frame = clean_frame([["F", 3], ["M", 5]])
    assert (frame["0"].tolist(), frame["1"].tolist()) == (["F", "M"], [3, 5])
    with pytest.raises(InputError, match="from 1 to 2 values"):
        clean_frame([["F", 3], ["M"]])


@pytest.mark.parametrize(
    "cells",
    [
        [np.array([1, 2.5], "float32"), None, np.array([3, 4], "float32"), np.array([np.nan, 1], "float32")],
        [[1, 2.5], np.nan, (3, 4), [None, 1]],
        pd.array([[1, 2.5], None, [3, 4], []], dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
    ],
    ids=["arrays", "lists", "Arrow"],
)
def test_vectors_pass_through_cleaning(cells):
    values = clean_frame(pd.DataFrame({"text": cells}))["text"]
    assert (kind_of(values), values.isna().tolist()) == ("vector", [False, True, False, True])
    np.testing.assert_array_equal(as_vectors(values), [[1, 2.5], [np.nan] * 2, [3, 4], [np.nan] * 2])
    assert as_vectors(values).dtype == np.asarray(cells[0]).dtype


@pytest.mark.parametrize("cells", [[[1], [2, 3]], [["a", "b"], ["c", "d"]], [[1, 2], "x"], [[[1], [2, 3]], None]])
def test_other_lists_are_categories(cells):
    assert kind_of(clean_frame(pd.DataFrame({"tags": cells}))["tags"]) == "category"


@pytest.mark.parametrize(
    ("levels", "value", "place"),
    [
        (["0", "1"], "1.0", 1),
        (["0.0", "1.0"], 1, 1),
        (["False", "True"], 1.0, 1),
        (["0.1", "0.7"], float(np.float32(0.7)), 1),
        (["1.5", "2.5"], decimal.Decimal("2.50"), 1),
        (["2024-01-30", "2024-01-31"], datetime.datetime(2024, 1, 31), 1),
        (["20095", "01067"], 1067, 1),
        (["01", "001"], 1, -1),
        (["1.1", "1.10"], "1.1", 0),
    ],
)
def test_a_value_in_another_type_is_the_same_value(levels, value, place):
    assert level_places(levels, as_category(pd.Series([value], dtype=object)).cat.categories).tolist() == [place]


def test_numbers_are_shown_without_the_noise_of_float32():
    noisy = [0.26600000381469724, 3.200000047683716, np.float32(0.7), 52000.5, 1234567.89, 2.0, 1e-9]
    assert list(map(shown, noisy)) == ["0.266", "3.2", "0.7", "52000.5", "1234567.89", "2", "1e-09"]
    assert label(3.200000047683716) == "3.2"
