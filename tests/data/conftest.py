import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def applicants():
    """600 synthetic applicants, whose outcome `y` leans on their income."""
    random, rows = np.random.default_rng(0), 600
    income = random.normal(50_000, 10_000, rows).round()
    granted = random.random(rows) < 1 / (1 + np.exp((48_000 - income) / 6_000))
    columns = {"sex": random.choice(["F", "M"], rows), "income": income, "age": random.integers(20, 70, rows)}
    return pd.DataFrame(columns | {"y": np.where(granted, "yes", "no")})
