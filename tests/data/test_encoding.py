import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairlab import FairlabWarning, InputError, Spec
from fairlab.data.dataset import prepare
from fairlab.data.encoding import Encoding

TABLE = pd.DataFrame(
    {
        "id": [7, 8, 9],
        "sex": ["F", "M", None],
        "pay": [10, 30, np.nan],
        "day": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"]),
        "flat": 0.1,
        "note": ["a", "b", "c"],
        "y": [0, 1, 1],
    }
)
SPEC = Spec("y", 1, ["sex"], id="id", ignore=["note"], as_is=["flat"])


def fitted(table=TABLE):
    return Encoding.fit(prepare(table, SPEC))


def test_values_and_names():
    encoding = fitted()
    assert encoding.names == ["sex = F", "sex = M", "sex = (missing)", "pay", "pay = (missing)", "day", "flat"]
    assert encoding.coordinates(["pay", "sex"]) == [3, 4, 0, 1, 2]
    z = 1.5**0.5
    expected = [[1, 0, 0, -1, 0, -z, 0], [0, 1, 0, 1, 0, 0, 0], [0, 0, 1, 0, 1, z, 0]]
    for rows in (TABLE, TABLE[TABLE.columns[::-1]], prepare(TABLE, SPEC).frame):
        np.testing.assert_allclose(encoding.dense(rows), expected, atol=1e-7)


@pytest.mark.parametrize("unit", [1e-200, 100, 1e200])
def test_units_change_nothing(unit):
    table = TABLE.assign(pay=TABLE["pay"] * unit, flat=TABLE["flat"] * unit)
    np.testing.assert_allclose(fitted(table).dense(table), fitted().dense(TABLE))


def test_a_row_alone_is_encoded_as_in_the_table():
    encoding = fitted()
    for position in range(3):
        np.testing.assert_allclose(encoding.dense(TABLE.iloc[position])[0], encoding.dense(TABLE)[position])


def test_new_spellings_are_matched_and_new_levels_warn():
    with pytest.warns(FairlabWarning, match="saw no 'X' in 'sex'"):
        encoded = fitted().dense(TABLE.assign(sex=["m ", "X", "F"]))
    assert encoded[:, :3].tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 0]]


def test_refusals(monkeypatch):
    with pytest.raises(InputError, match="no column 'pay'"):
        fitted().dense(TABLE.drop(columns="pay"))
    with pytest.raises(InputError, match="'y' is not among the columns in use"):
        fitted().coordinates(["y"])
    monkeypatch.setenv("FAIRLAB_MAX_MATRIX_MB", "0")
    with pytest.raises(InputError, match="FAIRLAB_MAX_MATRIX_MB"):
        fitted().dense(TABLE)


def incomes(*cells):
    pay = np.r_[cells, np.random.default_rng(0).normal(50_000, 10_000, 500).round()]
    return pd.DataFrame({"pay": pay, "y": 1})


@pytest.mark.parametrize("scaling", ["standard", "rank"])
def test_one_extreme_cell_moves_nobody_else(scaling):
    def encoded(table):
        return Encoding.fit(prepare(table, Spec("y", 1)), scaling).dense(table)

    clean, slip, code = encoded(incomes()), encoded(incomes(5e10)), encoded(incomes(9_999_999))
    np.testing.assert_allclose(slip, encoded(incomes(incomes()["pay"].max())))
    np.testing.assert_allclose(code[1:, :1], clean)
    assert code[0].tolist() == [0, 1]


def test_rank_scaling_standardises_the_ranks():
    pay = np.random.default_rng(0).lognormal(size=2_000) * (np.arange(2_000) % 3 > 0)
    table = pd.DataFrame({"pay": pay, "y": 1})
    found = Encoding.fit(prepare(table, Spec("y", 1)), "rank").dense(table)[:, 0]
    assert found == pytest.approx(stats.zscore(stats.rankdata(pay)), abs=0.03)


@pytest.mark.parametrize("scaling", ["standard", "rank"])
def test_the_sparse_and_the_saved_form_give_the_same_values(scaling):
    encoding = Encoding.fit(prepare(TABLE, SPEC), scaling)
    again = Encoding.from_dict(json.loads(json.dumps(encoding.to_dict(), allow_nan=False)))
    assert again.sparse(TABLE).toarray().tolist() == encoding.dense(TABLE).tolist()
    assert again.scaling == scaling
