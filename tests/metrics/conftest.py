import numpy as np
import pandas as pd
import pytest

from fairlab import Pairs, Spec


@pytest.fixture(scope="session")
def people():
    """A synthetic table with text ids, in which height and role go with sex."""
    rng = np.random.default_rng(0)
    n = 600
    sex = rng.choice(["F", "M"], n)
    table = pd.DataFrame(
        {
            "ref": [f"p{i}" for i in rng.permutation(n)],
            "sex": sex,
            "role": np.where(rng.random(n) < 0.4, "single", np.where(sex == "F", "wife", "husband")),
            "height": rng.normal(165, 6, n) + 12 * (sex == "M"),
            "income": rng.lognormal(10, 0.5, n),
            "job": rng.choice(["clerk", "cook", "nurse"], n),
            "note": rng.normal(size=n),
        }
    )
    table["granted"] = np.where(np.log(table["income"]) + rng.normal(0, 0.3, n) > 10, "yes", "no")
    return table, Spec("granted", "yes", ["sex"], id="ref", ignore=["note"])


@pytest.fixture(scope="session")
def by_income(people):
    """80 pairs that are comparable when their incomes are close."""
    table, _ = people
    first, second = table.iloc[:80].reset_index(), table.iloc[80:160].reset_index()
    return Pairs(zip(first["ref"], second["ref"], (first["income"] - second["income"]).abs() < 8_000, strict=True))


@pytest.fixture
def quick_track(monkeypatch):
    """A weighted metric predicts its last labels from one fit and not from twenty. Its weights stay the same."""
    monkeypatch.setattr("fairlab.metrics.weighted._TRACK_WORK", 0)
