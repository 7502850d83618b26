from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairlab import Spec, load_example
from fairlab.data.dataset import prepare
from fairlab.data.groups import groupings
from fairlab.data.dataset import check_table

SPEC = Spec("y", "yes", ["sex"])
ROWS = 600
CHANCE = np.random.default_rng(1).random(ROWS)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    income = random.normal(50_000, 10_000, ROWS).round()
    granted = random.random(ROWS) < 1 / (1 + np.exp((48_000 - income) / 6_000))
    columns = {"sex": random.choice(["F", "M"], ROWS), "income": income, "age": random.integers(20, 70, ROWS)}
    return pd.DataFrame(columns | {"y": np.where(granted, "yes", "no")})


def summary(table, spec=SPEC):
    return [(caution.kind, caution.columns, caution.spoils) for caution in check_table(table, spec)]


@pytest.mark.parametrize("name", ["adult", "german", "loans", "payroll"])
def test_the_examples_draw_no_caution(name):
    assert check_table(*load_example(name)) == []


def test_clean_random_tables_seldom_draw_a_caution():
    drawn = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        rows = int(random.choice([40, 150, 1_000]))
        table = pd.DataFrame(
            {
                "sex": random.choice(["F", "M"], rows),
                "score": random.normal(size=rows),
                "savings": random.lognormal(8, 0.8, rows).round() * (random.random(rows) < 0.6),
                "children": random.poisson(1, rows),
                "branch": random.choice(list("abcdefgh"), rows),
            }
        )
        table["y"] = np.where(table["score"] + random.logistic(size=rows) > 0, "yes", "no")
        drawn += check_table(table, SPEC)
    assert [caution for caution in drawn if caution.spoils] == []
    assert len(drawn) <= 1


@pytest.mark.parametrize(
    ("make", "how"),
    [
        (lambda good: np.where(good, 5 + CHANCE, np.nan), "filled in only where that is favourable"),
        (lambda good: np.where(~good & (CHANCE < 0.15), "debt", None), "filled in only where that is unfavourable"),
        (lambda good: np.where(~good & (CHANCE < 0.5), np.nan, CHANCE), "blank only where that is unfavourable"),
        (lambda good: np.where(~good & (CHANCE < 0.5), "debt", "none"), "some of its values"),
        (lambda good: np.where(good & (CHANCE < 0.6), 5 + CHANCE, 0), "some of its values"),
        (lambda good: good ^ (CHANCE < 0.07), "for most people"),
        (lambda good: good + CHANCE, "almost exactly"),
    ],
)
def test_a_column_that_copies_the_outcome(table, make, how):
    table["later"] = make(table["y"].eq("yes").to_numpy())
    (caution,) = check_table(table, SPEC)
    assert (caution.kind, caution.column, caution.spoils, caution.of_features) == ("leak", "later", True, True)
    assert how in caution
    assert check_table(table, SPEC.without(caution.columns)) == []
    assert prepare(table, SPEC).rate_cautions == []


@pytest.mark.parametrize("roles", [{"amount": True}, {"cutoff": "median"}])
def test_a_column_that_copies_a_score_or_an_amount(table, roles):
    table["band"] = pd.qcut(table["income"], 10, labels=list("abcdefghij"))
    table["monthly"] = (table["income"] / 12).round()
    assert summary(table, Spec("income", protected="sex", **roles)) == [("leak", ("band", "monthly"), True)]


def test_a_column_that_repeats_a_protected_attribute(table):
    table["race"] = np.random.default_rng(2).choice(["a", "b", "c", "d"], ROWS, p=[0.6, 0.2, 0.1, 0.1])
    copies = {"title": np.where(CHANCE < 0.01, "Dr", table["sex"]), "is_d": table["race"] == "d"}
    table = table.assign(**copies, born=2024 - table["age"])
    assert summary(table, replace(SPEC, protected=["sex", "race", "age"])) == [
        ("repeat", ("title", "is_d", "born"), True)
    ]
    assert summary(table) == [("repeat", ("title",), True)]


def test_many_columns_with_one_fault_give_one_short_caution(table):
    table = table.assign(**{f"letter {{{n}}} [a|b]": table["y"] for n in range(30)}, **{f"c{n}": 1 for n in range(30)})
    leak, constant = check_table(table, SPEC)
    assert (len(leak.columns), len(constant.columns)) == (30, 30)
    assert leak.startswith("'letter {0} [a|b]', ")
    assert "and 26 more give away" in leak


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
def test_extreme_cells(table, column, cells, codes, outliers):
    table.loc[: len(cells) - 1, column] = cells
    dataset = prepare(table, SPEC)
    assert (dataset.extremes(column).codes, dataset.extremes(column).outliers) == (codes, outliers)
    assert summary(table) == [("extreme", (column,), False)] * bool(codes or outliers)


def test_a_date_that_means_never(table):
    table["ends"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["age"], "D")
    table["ends"] = table["ends"].astype("datetime64[s]").mask(CHANCE < 0.3, np.datetime64("9999-12-31"))
    assert "'ends' has '9999-12-31'" in check_table(table, SPEC)[0]


def test_a_code_in_a_protected_number_is_an_unknown_group_of_its_own(table):
    spec = replace(SPEC, protected=["age"])
    clean = prepare(table[200:], spec).groups("age")
    table.loc[:199, "age"] = 8888
    dataset = prepare(table, spec)
    (grouping,) = groupings(dataset, crossed=False)
    assert dataset.groups("age").tolist() == ["8888"] * 200 + clean.tolist()
    assert grouping.unknown.tolist() == [False] * 4 + [True]
    assert grouping.groups[grouping.reference] != "8888"
    assert "'8888' in 200 rows" in dataset.rate_cautions[0]


def test_number_codes_of_a_protected_attribute_are_kept_apart_or_questioned(table):
    spec, codes = replace(SPEC, protected=["race"]), np.arange(ROWS) % 9
    assert prepare(table.assign(race=codes + 1), spec).groups("race").tolist() == list(map(str, codes + 1))
    assert summary(table.assign(race=100 + 10 * codes), spec) == [("groups", ("race",), True)]
    for kind in ("number", "category"):
        assert summary(table.assign(race=100 + 10 * codes), replace(spec, types={"race": kind})) == []


@pytest.mark.parametrize("unknown", ["Race Not Available", "unknown", "NA", "Prefer not to say", "9999", None])
def test_an_unknown_group_is_never_the_default_reference(unknown):
    table = pd.DataFrame({"race": [unknown] * 50 + ["None"] * 15 + ["Other"] * 10, "sex": ["F", "M", "M"] * 25, "y": 1})
    for grouping in groupings(prepare(table, Spec("y", 1, ["race", "sex"])), crossed=True)[::2]:
        assert grouping.groups[grouping.reference].startswith("None")
        assert grouping.sizes[grouping.unknown].sum() == 50


@pytest.mark.parametrize(
    ("value", "words", "spoils"),
    [
        ("Y", "looks like 'yes'", True),
        ("yes.", "looks like 'yes'", True),
        ("NA", "If it means unknown", True),
        ("withdrawn", "undecided or withdrawn", False),
    ],
)
def test_other_outcome_values_are_questioned_until_they_are_left_out(table, value, words, spoils):
    table.loc[:29, "y"] = value
    (caution,) = check_table(table, SPEC)
    assert f"'{value}' (30 rows)" in caution
    assert words in caution
    assert caution.spoils == spoils
    assert check_table(table, replace(SPEC, leave_out=value)) == []


@pytest.mark.parametrize("values", [[1, -1], ["eligible", "ineligible"], ["hired", "rejected", "declined"]])
def test_plain_refusals_are_not_questioned(table, values):
    assert check_table(table.assign(y=np.resize(values, ROWS)), replace(SPEC, favourable=values[0])) == []


def test_a_cutoff_that_nobody_reaches(table):
    (caution,) = check_table(table.drop(columns="y"), Spec("age", cutoff=700, protected="sex"))
    assert caution.spoils
    assert caution.endswith("Choose a cut-off between 20 and 69.")


def test_a_reversed_truth(table):
    good = table["y"].eq("yes") ^ (CHANCE < 0.3)
    for name, truth in {"defaulted": CHANCE < 0.5, "event": ~good}.items():
        data = table.assign(**{name: np.where(truth, "yes", "no")})
        assert summary(data, replace(SPEC, truth=name)) == [("truth", (name,), True)]
        assert summary(data, replace(SPEC, truth=name, truth_favourable="no")) == []


def test_a_table_of_counts_is_questioned():
    cells = pd.MultiIndex.from_product([["F", "M"], list("abcdef"), ["yes", "no"]], names=["sex", "unit", "y"])
    table = cells.to_frame(index=False).assign(Anzahl=np.random.default_rng(0).integers(5, 300, 24))
    assert summary(table) == [("count", ("Anzahl",), True)]
    assert summary(table, replace(SPEC, count="Anzahl")) == []
    assert ("count", ("Anzahl",), True) not in summary(table.assign(Anzahl=range(24)))


@pytest.mark.parametrize("name", ["person_id", "who"])
def test_an_id_that_repeats_is_questioned(table, name):
    people = table[:150].assign(**{name: [f"P{row}" for row in range(150)]})
    table = people.loc[people.index.repeat(4)].assign(y=table["y"].to_numpy())
    assert summary(table, SPEC.without(name)) == [("cluster", (name,), True)]
    assert summary(table, replace(SPEC, cluster=name)) == []
