"""The tables that come with fairlab: two real ones, and two synthetic ones whose bias is planted and so known."""

import inspect
from collections.abc import Callable
from importlib.resources import files
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairlab._utils.arguments import whole_number
from fairlab._utils.text import listing
from fairlab.data.spec import Spec
from fairlab.errors import InputError

_MOST_ROWS = 1_000_000


def _generator(rows: int, seed: int, **shares: float) -> np.random.Generator:
    """The generator for `seed`, once the number of `rows` and the `shares` are found to be sound."""
    for name, share in shares.items():
        if not isinstance(share, Real) or not 0 <= share <= 1:
            raise InputError(f"{name} is a share: give 0 to 1, not {share!r}.")
    if whole_number(rows, "rows") > _MOST_ROWS:
        raise InputError(f"rows must be at most {_MOST_ROWS:,}, not {rows:,}.")
    return np.random.default_rng(whole_number(seed, "seed", least=0))


def _people_labels(noun: str) -> dict[str, dict[str, str]]:
    return {"ethnicity": {group: f"{group} {noun}" for group in ("majority", "minority")}}


# The share of each ethnic group that lives in each (invented) postcode.
_POSTCODES = ["ZA1", "ZA2", "ZA3", "ZA4", "ZB1", "ZB2"]
_MAJORITY_HOMES = [0.24, 0.23, 0.21, 0.20, 0.07, 0.05]
_MINORITY_HOMES = [0.05, 0.06, 0.07, 0.10, 0.34, 0.38]
_REDLINED = ["ZB1", "ZB2"]


def make_loans(
    *, bias: float = 0.15, redlining: float = 0.0, rows: int = 6_000, seed: int = 0
) -> tuple[pd.DataFrame, Spec]:
    """A synthetic table of loan applications, and its Spec.

    The lender decides on credit score, income, amount, employment and missed payments. Minority applicants have
    lower incomes and scores on average, so their approval rate is lower even with no bias. Sex plays no part.

    `bias` is the share of minority applicants' approvals that are turned into refusals. `redlining` is the share
    turned for everyone in postcodes ZB1 and ZB2, where most minority applicants live. The ignored column
    `unbiased_decision` holds the decision before either, and `would_repay` is the truth. One seed gives the same
    applicants whatever the bias.
    """
    random = _generator(rows, seed, bias=bias, redlining=redlining)
    table = _applicants(random, rows)
    merit = (
        1.0
        + (table["credit_score"] - 660) / 45
        - 1.3 * np.log(table["amount"] / table["income"] / 0.3)
        + 0.06 * (table["years_employed"].clip(upper=10) - 5)
        - 0.5 * table["missed_payments"]
        - 0.6 * table["employment"].eq("temporary")
    )
    unbiased = random.random(rows) < expit(merit)
    turned = table["ethnicity"].eq("minority") & (random.random(rows) < bias)
    turned |= table["postcode"].isin(_REDLINED) & (random.random(rows) < redlining)
    table["decision"] = np.where(unbiased & ~turned, "approved", "refused")
    table["unbiased_decision"] = np.where(unbiased, "approved", "refused")
    table["would_repay"] = np.where(random.random(rows) < expit(1.2 * merit + 0.8), "yes", "no")
    return table, Spec(
        outcome="decision",
        favourable="approved",
        protected=["ethnicity", "sex"],
        ignore=["unbiased_decision"],
        id="application",
        reference={"ethnicity": "majority", "sex": "male"},
        truth="would_repay",
        truth_favourable="yes",
        value_labels=_people_labels("applicants"),
    )


def _applicants(random: np.random.Generator, rows: int) -> pd.DataFrame:
    minority = random.random(rows) < 0.3
    wealth = random.normal(size=rows) - 0.45 * minority
    age = np.minimum(20 + random.gamma(3.2, 6.5, rows), 75).astype(int)
    income = 36_000 * np.exp(0.3 * wealth + 0.25 * random.normal(size=rows) + 0.006 * (age - 40))
    score = 670 + 38 * wealth + 45 * random.normal(size=rows)
    return pd.DataFrame(
        {
            "application": [f"A{number:05}" for number in range(1, rows + 1)],
            "ethnicity": np.where(minority, "minority", "majority"),
            "sex": random.choice(["female", "male"], rows),
            "age": age,
            "postcode": np.where(
                minority,
                random.choice(_POSTCODES, rows, p=_MINORITY_HOMES),
                random.choice(_POSTCODES, rows, p=_MAJORITY_HOMES),
            ),
            "income": income.round(-2).astype(int),
            "employment": random.choice(["permanent", "self-employed", "temporary"], rows, p=[0.68, 0.14, 0.18]),
            "years_employed": ((age - 18) * random.beta(1.3, 3, rows)).astype(int),
            "credit_score": score.clip(300, 850).astype(int),
            "missed_payments": random.poisson(0.4 * np.exp(-0.5 * wealth)),
            "purpose": random.choice(["car", "home", "debts", "education"], rows, p=[0.35, 0.3, 0.25, 0.1]),
            "amount": (10_500 * np.exp(0.15 * wealth + 0.5 * random.normal(size=rows))).round(-2).astype(int),
        }
    )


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
    random = _generator(rows, seed, bias=bias)
    table = _employees(random, rows)
    unbiased = (
        36_000
        * 1.25 ** (table["grade"] - 1)
        * table["department"].map(_DEPARTMENTS.loc["pay"])
        * table["education"].map(_EDUCATION)
        * np.where(table["office"] == "capital", 1.1, 1)
        * np.exp(0.006 * table["years_of_service"] + 0.02 * (table["rating"] - 3) + 0.08 * random.normal(size=rows))
    )
    table["salary"] = (unbiased * (1 - bias * table["sex"].eq("female"))).round(-1).astype(int)
    table["unbiased_salary"] = unbiased.round(-1).astype(int)
    return table, Spec(
        outcome="salary",
        amount=True,
        protected=["sex", "ethnicity"],
        ignore=["unbiased_salary"],
        id="employee",
        reference={"sex": "male", "ethnicity": "majority"},
        labels={"salary": "salary"},
        value_labels=_people_labels("employees"),
        unit="$",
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


EXAMPLES = {
    "adult": "Adult: incomes of 48,842 people in the 1994 US census (Becker and Kohavi 1996, UCI, CC BY 4.0)",
    "german": "German credit: 1,000 applicants rated good or bad risks (Hofmann 1994, UCI, CC BY 4.0)",
    "loans": "Loans: synthetic applications with a postcode proxy and adjustable planted bias",
    "payroll": "Payroll: synthetic salaries with an adjustable planted gap between women and men",
}


def _shipped(name: str) -> pd.DataFrame:
    with (files("fairlab.data") / "files" / f"{name}.parquet").open("rb") as file:
        return pd.read_parquet(file)


def _adult() -> tuple[pd.DataFrame, Spec]:
    labels = {"income": {">50K": "earning over $50,000", "<=50K": "earning $50,000 or less"}}
    spec = Spec("income", ">50K", ["sex", "race"], ignore=["fnlwgt", "education-num"], value_labels=labels)
    return _shipped("adult"), spec


def _german() -> tuple[pd.DataFrame, Spec]:
    labels = {"credit": {"good": "rated a good risk", "bad": "rated a bad risk"}}
    return _shipped("german"), Spec("credit", "good", ["age"], bins={"age": [25]}, value_labels=labels)


_MAKERS: dict[str, Callable[..., tuple[pd.DataFrame, Spec]]] = {
    "adult": _adult,
    "german": _german,
    "loans": make_loans,
    "payroll": make_payroll,
}


def example_options(name: str) -> dict[str, Any]:
    """The options that an example takes, with their defaults."""
    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. Choose from {listing(EXAMPLES)}.")
    return {option: found.default for option, found in inspect.signature(_MAKERS[name]).parameters.items()}


def load_example(name: str, **options: Any) -> tuple[pd.DataFrame, Spec]:
    """One of the tables that come with fairlab, and the roles of its columns.

    Parameters
    ----------
    name : {"adult", "german", "loans", "payroll"}
        The first two are real. The others are synthetic, with a bias that is planted and so known.
    **options
        "loans" and "payroll" take `bias`, `rows` and `seed`; "loans" also takes `redlining`.

    Returns
    -------
    table : pandas.DataFrame
        A fresh copy.
    spec : Spec

    Examples
    --------
    >>> from fairlab import load_example
    >>> table, spec = load_example("payroll", rows=500, bias=0.1)
    >>> len(table), spec.outcome, spec.amount
    (500, 'salary', True)
    """
    known = example_options(name)
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"The example {name!r} has no option {listing(unknown)}. It takes {listing(known) or 'none'}.")
    return _MAKERS[name](**options)
