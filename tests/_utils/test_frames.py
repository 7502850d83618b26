import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fairlab import FairlabWarning, InputError
from fairlab._utils.frames import aligned_labels, clean_column, clean_frame, kind_of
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
