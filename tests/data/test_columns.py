"""Codes for unknown, extreme values, stray texts and unknown groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import Spec
from fairlab.data.columns import Tally
from fairlab.data.dataset import prepare
from fairlab.data.groups import groupings

SPEC = Spec("y", "yes", ["sex"])
ROWS = 600
CHANCE = np.random.default_rng(1).random(ROWS)


@pytest.mark.parametrize(
    ("column", "cells", "codes", "outliers"),
    [
        ("income", [99_999_999_999], (99_999_999_999,), ()),
        ("income", [5e7, 6e5, -4e6], (), (-4e6, 6e5, 5e7)),
        ("income", [2_147_483_647] * 60, (2_147_483_647,), ()),
        ("income", [150_000], (), ()),
        ("income", [0] * 100, (), ()),
        ("age", [8888] * 300 + [9999] * 50, (8888, 9999), ()),
        ("age", [-1, -9, 997], (-9, -1, 997), ()),
        ("age", [88, 99], (), ()),
    ],
)
def test_a_code_becomes_missing_and_an_outlier_stays(applicants, column, cells, codes, outliers):
    applicants.loc[: len(cells) - 1, column] = cells
    dataset = prepare(applicants, SPEC)
    assert (dataset.extremes(column).codes, dataset.extremes(column).outliers) == (codes, outliers)
    assert dataset.frame[column].isna().tolist() == applicants[column].isin(codes).tolist()
    assert dataset.as_read[column].tolist() == applicants[column].tolist()
    assert (f"unusable {column!r}" in dataset.account_text) == bool(codes)
    assert not prepare(applicants, replace(SPEC, as_is=[column])).frame[column].hasnans


def test_a_value_that_is_named_as_unknown_is_missing_and_can_be_dropped(applicants):
    spec, coded = replace(SPEC, unknown={"age": ["20"]}), applicants["age"] == 20
    assert prepare(applicants, spec).frame["age"].isna().tolist() == coded.tolist()
    assert len(prepare(applicants, replace(spec, missing={"age": "drop"}))) == (~coded).sum() < ROWS


def test_a_date_that_means_never_is_missing(applicants):
    ends = (pd.Timestamp("2024-01-01") + pd.to_timedelta(applicants["age"], "D")).astype("datetime64[s]")
    applicants["ends"] = ends.mask(CHANCE < 0.3, np.datetime64("9999-12-31"))
    assert prepare(applicants, SPEC).frame["ends"].isna().tolist() == list(CHANCE < 0.3)


def test_a_code_in_a_protected_number_is_an_unknown_group_of_its_own(applicants):
    spec = replace(SPEC, protected=["age"])
    clean = prepare(applicants[200:], spec).groups("age")
    applicants.loc[:199, "age"] = 8888
    dataset = prepare(applicants, spec)
    (grouping,) = groupings(dataset, crossed=False)
    assert dataset.groups("age").tolist() == ["8888"] * 200 + clean.tolist()
    assert grouping.unknown.tolist() == [False] * 4 + [True]
    assert grouping.groups[grouping.reference] != "8888"


@pytest.mark.parametrize(
    "unknown",
    ["Race Not Available", "NA", "9999", None, "Rather not say", "I decline to answer", "Did not self-identify", "X"],
)
def test_an_unknown_group_is_never_the_default_reference(unknown):
    table = pd.DataFrame({"race": [unknown] * 50 + ["None"] * 15 + ["Other"] * 10, "sex": ["F", "M", "M"] * 25, "y": 1})
    spec = Spec("y", 1, ["race", "sex"], unknown={"race": "x"})
    for grouping in groupings(prepare(table, spec), crossed=True)[::2]:
        assert grouping.groups[grouping.reference].startswith("None")
        assert grouping.sizes[grouping.unknown].sum() == 50


def test_a_group_that_only_denies_something_is_known():
    table = pd.DataFrame({"group": ["Not Hispanic or Latino", "No disability", "Not married", "None"], "y": 1})
    assert not prepare(table, Spec("y", 1, ["group"])).unknown("group").any()


@pytest.mark.parametrize("rows", [200, 3_000])
def test_a_stray_word_does_not_take_a_column_out_of_the_comparison(rows):
    income = ["pending", *(f"{1_000_000 + 37 * row:,}".replace(",", " ") for row in range(1, rows))]
    dataset = prepare(pd.DataFrame({"income": income, "y": ["yes", "no"] * (rows // 2)}), Spec("y", "yes"))
    assert dataset.frame["income"].fillna(-1).tolist()[:3] == [-1, 1_000_037, 1_000_074]
    assert (dataset.grounds, "1 with an unusable 'income'" in dataset.account_text) == (["income"], True)


def test_bands_and_codes_that_are_given_as_text_stay_categories(applicants):
    ages = ["9999"] * 9 + ["<25", "25-34", "35-44", "45-54", "55-64", "65-74", ">74", "8888"]
    debts = [*map(str, range(36, 48)), "<20%", "20%-<30%", "30%-<36%", "50%-60%", ">60%"]
    texts = {"band": ages, "debt": debts, "branch": list(map(str, range(100, 140)))}
    dataset = prepare(applicants.assign(**{name: np.resize(cells, ROWS) for name, cells in texts.items()}), SPEC)
    assert (dataset.frame[list(texts)].dtypes == "category").all()


@pytest.mark.parametrize("seed", range(4))
def test_a_tally_agrees_with_numpy(seed):
    numbers = np.random.default_rng(seed).integers(0, 30, 41 + seed).astype(float)
    tally, shares = Tally.of(np.r_[numbers, np.nan]), np.arange(1, 12) / 12
    assert tally.quantiles(shares).tolist() == np.quantile(numbers, shares, method="inverted_cdf").tolist()
    assert tally.mean_and_spread() == pytest.approx((numbers.mean(), numbers.std()))
