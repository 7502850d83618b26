"""Ranges and levels in any unit, and values that training never met, in every model that bins its columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import rankdata
from sklearn.base import clone

from fairlab import DAAR, InputError, Scorecard, Spec
from fairlab._utils.frames import clean_column
from fairlab.data.binning import MISSING, Binning
from fairlab.data.dataset import prepare

SHAPES = {
    "normal": lambda random: random.normal(size=2_000),
    "long tail": lambda random: random.lognormal(size=2_000),
    "far from zero": lambda random: 1e6 + random.normal(size=2_000),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unit", [1e-9, 1e-3, 1, 1e4, 1e9])
def test_ranges_are_quartiles_in_any_unit(shape, unit):
    values = pd.Series(SHAPES[shape](np.random.default_rng(0)) * unit)
    places, quartiles = Binning.fit(values).places(values), (rankdata(values) - 1) // 500
    assert np.all(np.diff(places[values.argsort()]) >= 0)
    assert (places != quartiles).mean() <= 0.03  # Each of three edges is rounded by at most 1% of the people.


@pytest.mark.parametrize("unit", [1e-9, 0.1, 1, 1e9])
@pytest.mark.parametrize("count", [2, 4, 5])  # Up to four whole numbers are taken value by value.
def test_a_number_beyond_the_range_belongs_with_the_nearest_end(unit, count):
    binning = Binning.fit(pd.Series(np.arange(200) % count * unit))
    beyond, ends = (binning.places(pd.Series(values) * unit) for values in ([-3, count, 50], [0, count - 1, count - 1]))
    assert beyond.tolist() == ends.tolist()
    assert beyond.min() == 0 < beyond.max()


def test_a_count_between_those_seen_goes_to_the_nearest_but_a_new_group_code_nowhere():
    seen, new = pd.Series([0, 1, 5] * 10), pd.Series([2, 4, 6, np.nan])
    assert Binning.fit(seen).places(new).tolist() == [1, 2, 2, -1]
    assert Binning.fit(seen, protected=True).places(new).tolist() == [-1] * 4


@pytest.mark.parametrize("edges", [None, [30, 60]])
def test_a_code_for_unknown_is_the_audits_group_if_protected_and_else_missing(edges):
    ages = pd.Series([*range(18, 78)] * 3 + [8888] * 20, name="age")
    table = pd.DataFrame({"age": ages, "hired": np.arange(200) % 2})
    audited = prepare(table, Spec("hired", 1, ["age"], bins={"age": edges} if edges else {})).groups("age")
    assert Binning.fit(ages, edges, protected=True).categorise(ages).tolist() == audited.tolist()
    assert set(Binning.fit(ages, edges).categorise(ages)[ages == 8888]) == {MISSING}
    as_is = Binning.fit(ages, edges, unknown=[]).places(pd.Series([77, 8888]))
    assert as_is[0] == as_is[1]


@pytest.mark.parametrize(
    ("seen", "new", "places"),
    [
        (range(100), ["3", "99.5", None], [0, 3, -1]),
        (range(100), pd.Categorical([3, 120]), [0, 3]),
        ([0, 1, 2], ["2", "7", "1.0"], [2, 2, 1]),
        ([0, 1], [True, False], [1, 0]),
        ([False, True], [1.0, 0.0], [1, 0]),
        (["01067", "A2"], [1067], [0]),
        (["1", "2"], [7], [-1]),
        ([0.1, 0.2, 0.3], np.float32([0.1, 0.3]), [0, 2]),
        (pd.date_range("2024-01-01", periods=40), pd.Categorical(["2023-05-01", "2024-02-09"]), [0, 3]),
    ],
)
def test_a_value_in_another_type_is_the_same_value(seen, new, places):
    assert Binning.fit(clean_column(pd.Series(seen))).places(clean_column(pd.Series(new))).tolist() == places


@pytest.mark.parametrize(
    ("seen", "new", "protected"),
    [
        (["no", "yes"], [1], False),
        (["no", "yes"], [True], False),
        ([0, 1], ["F"], True),
        ([0, 1, 2], ["two"], False),
        ([0, 1, 2], [pd.Timestamp("2024")], False),
        (pd.date_range("2024-01-01", periods=40), [19_730], False),
    ],
)
def test_or_it_is_refused(seen, new, protected):
    binning = Binning.fit(clean_column(pd.Series(seen)), protected=protected)
    with pytest.raises(InputError, match=r"'answer'.* in training"):
        binning.places(clean_column(pd.Series(new, name="answer")))


@pytest.mark.parametrize("model", [DAAR(["sex"]), Scorecard(["sex"], max_rules=3, max_ds=0.3)], ids=type)
def test_models_deny_more_defaults_than_they_saw_however_the_rows_come(model):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"sex": random.choice(["F", "M"], 400), "defaults": random.choice(4, 400)})
    y, new = (X["defaults"] < 2).astype(int), pd.DataFrame({"sex": "F", "defaults": [-1, 1, 2, 4, 9]})
    for form, column in [(pd.DataFrame, pd.Series), (pa.table, pa.array), (pl.from_pandas, pl.Series)]:
        fitted = clone(model).fit(form(X), column(y), sample_weight=column(np.ones(400)))
        assert fitted.feature_names_in_.tolist() == ["sex", "defaults"]
        assert fitted.score(form(X), column(y)) == 1
        for rows in (form(new), new.astype(str), new.to_numpy().tolist(), new[["defaults", "sex"]].to_dict("records")):
            assert fitted.predict(rows).tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("protected", [[], ["age"]])
@pytest.mark.parametrize("codes_in_training", [0, 30])
def test_daar_does_not_take_an_age_of_8888_for_the_oldest(protected, codes_in_training):
    X = pd.DataFrame({"age": [*range(18, 78)] * 5 + [8888] * codes_in_training})
    model = DAAR(protected, max_dci=1, bins={"age": [40, 60]}).fit(X, X["age"].between(61, 120))
    assert model.predict(pd.DataFrame({"age": [8888, 999, 77, 104]})).tolist() == [False, False, True, True]
    assert model.rules_.set_index("rule").loc["age > 60", "rows"] == 17 * 5
