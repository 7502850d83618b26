"""Synthetic salaries in which the gap is planted, and so known."""

import numpy as np
import pandas as pd

from fairlab.data.spec import Spec
from fairlab.data.synthetic import checked_random

# By department: its pay against the firm's, and the shares of women and of men who work in it.
_DEPARTMENTS = pd.DataFrame(
    {
        "engineering": [1.20, 0.16, 0.30],
        "finance": [1.10, 0.14, 0.13],
        "sales": [1.00, 0.20, 0.21],
        "operations": [0.92, 0.22, 0.22],
        "support": [0.84, 0.28, 0.14],
    },
    index=["pay", "female", "male"],
)
_EDUCATION = {"school": 0.95, "bachelor": 1.0, "master": 1.04}
_GRADE_STEPS = [0.0, 0.8, 1.5, 2.1, 2.7, 3.3]


def make_payroll(*, bias: float = 0.05, rows: int = 3_000, seed: int = 0) -> tuple[pd.DataFrame, Spec]:
    """A synthetic table of yearly full-time salaries, and its Spec.

    Pay follows grade, department, office, education, years of service and rating, and is skewed: each grade pays a
    quarter more than the one below. Women are more often in the lower grades and the departments that pay less, so
    their mean is lower even with no bias. Ethnicity plays no part.

    `bias` is the share by which every woman's salary is cut. The ignored column `unbiased_salary` holds it uncut. One
    seed gives the same employees whatever the bias.
    """
    random = checked_random(rows, seed, "pay that women lose", bias=bias)
    table = _employees(random, rows)
    deserved = (
        36_000
        * 1.25 ** (table["grade"] - 1)
        * table["department"].map(_DEPARTMENTS.loc["pay"])
        * table["education"].map(_EDUCATION)
        * np.where(table["office"] == "capital", 1.1, 1)
        * np.exp(0.006 * table["years_of_service"] + 0.02 * (table["rating"] - 3) + 0.08 * random.normal(size=rows))
    )
    table["salary"] = (deserved * (1 - bias * table["sex"].eq("female"))).round(-1).astype(int)
    table["unbiased_salary"] = deserved.round(-1).astype(int)
    return table, Spec(
        outcome="salary",
        amount=True,
        protected=["sex", "ethnicity"],
        ignore=["unbiased_salary"],
        id="employee",
        reference={"sex": "male", "ethnicity": "majority"},
    )


def _employees(random: np.random.Generator, rows: int) -> pd.DataFrame:
    female = random.random(rows) < 0.46
    service = np.minimum(random.gamma(1.6, 4.5, rows), 40).astype(int)
    education = random.choice(len(_EDUCATION), rows, p=[0.3, 0.48, 0.22])
    seniority = random.normal(size=rows) + 0.05 * service + 0.25 * education - 0.25 * female
    departments = (random.choice(_DEPARTMENTS.columns, rows, p=_DEPARTMENTS.loc[sex]) for sex in ("female", "male"))
    return pd.DataFrame(
        {
            "employee": [f"E{number:05}" for number in range(1, rows + 1)],
            "sex": np.where(female, "female", "male"),
            "ethnicity": random.choice(["majority", "minority"], rows, p=[0.75, 0.25]),
            "department": np.where(female, *departments),
            "grade": 1 + np.searchsorted(_GRADE_STEPS, seniority),
            "office": random.choice(["capital", "regional"], rows, p=[0.4, 0.6]),
            "education": np.array(list(_EDUCATION))[education],
            "years_of_service": service,
            "rating": random.choice([1, 2, 3, 4, 5], rows, p=[0.03, 0.12, 0.5, 0.27, 0.08]),
        }
    )
