import numpy as np
import pandas as pd
import pytest
import torch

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
SPEC = Spec("y", 1, ["sex"], id="id", ignore=["note"])


def fitted(table=TABLE):
    return Encoding.fit(prepare(table, SPEC))


def test_values_and_names(device):
    encoding = fitted()
    assert encoding.names == ["sex = F", "sex = M", "sex = (missing)", "pay", "pay = (missing)", "day", "flat"]
    assert encoding.coordinates(["pay", "sex"]) == [3, 4, 0, 1, 2]
    z = 1.5**0.5
    expected = [[1, 0, 0, -1, 0, -z, 0], [0, 1, 0, 1, 0, 0, 0], [0, 0, 1, 0, 1, z, 0]]
    for rows in (TABLE, TABLE[TABLE.columns[::-1]], prepare(TABLE, SPEC).frame):
        torch.testing.assert_close(
            encoding.transform(rows, device), torch.tensor(expected, dtype=torch.float64, device=device)
        )


@pytest.mark.parametrize("unit", [1e-200, 100, 1e200])
def test_units_change_nothing(unit):
    table = TABLE.assign(pay=TABLE["pay"] * unit, flat=TABLE["flat"] * unit)
    torch.testing.assert_close(fitted(table).transform(table), fitted().transform(TABLE))


def test_a_row_alone_is_encoded_as_in_the_table():
    encoding = fitted()
    for position in range(3):
        torch.testing.assert_close(encoding.transform(TABLE.iloc[position])[0], encoding.transform(TABLE)[position])


def test_new_spellings_are_matched_and_new_levels_warn():
    with pytest.warns(FairlabWarning, match="saw no 'X' in 'sex'"):
        encoded = fitted().transform(TABLE.assign(sex=["m ", "X", "F"]))
    assert encoded[:, :3].tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 0]]


def test_refusals(monkeypatch):
    with pytest.raises(InputError, match="no column 'pay'"):
        fitted().transform(TABLE.drop(columns="pay"))
    with pytest.raises(InputError, match="'y' is not among the columns in use"):
        fitted().coordinates(["y"])
    monkeypatch.setenv("FAIRLAB_MAX_MATRIX_MB", "0")
    with pytest.raises(InputError, match="FAIRLAB_MAX_MATRIX_MB"):
        fitted().transform(TABLE)
