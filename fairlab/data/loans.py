"""Synthetic loan decisions in which the bias is planted, and so known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from fairlab.data.spec import Spec
from fairlab.data.synthetic import checked_random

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
    random = checked_random(rows, seed, "approvals turned into refusals", bias=bias, redlining=redlining)
    table = _applicants(random, rows)
    merit = (
        1.0
        + (table["credit_score"] - 660) / 45
        - 1.3 * np.log(table["amount"] / table["income"] / 0.3)
        + 0.06 * (table["years_employed"].clip(upper=10) - 5)
        - 0.5 * table["missed_payments"]
        - 0.6 * table["employment"].eq("temporary")
    )
    deserved = random.random(rows) < expit(merit)
    turned = table["ethnicity"].eq("minority") & (random.random(rows) < bias)
    turned |= table["postcode"].isin(_REDLINED) & (random.random(rows) < redlining)
    table["decision"] = np.where(deserved & ~turned, "approved", "refused")
    table["unbiased_decision"] = np.where(deserved, "approved", "refused")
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
    )


def _applicants(random: np.random.Generator, rows: int) -> pd.DataFrame:
    minority = random.random(rows) < 0.3
    means = random.normal(size=rows) - 0.45 * minority
    age = np.minimum(20 + random.gamma(3.2, 6.5, rows), 75).astype(int)
    income = 36_000 * np.exp(0.3 * means + 0.25 * random.normal(size=rows) + 0.006 * (age - 40))
    score = 670 + 38 * means + 45 * random.normal(size=rows)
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
            "missed_payments": random.poisson(0.4 * np.exp(-0.5 * means)),
            "purpose": random.choice(["car", "home", "debts", "education"], rows, p=[0.35, 0.3, 0.25, 0.1]),
            "amount": (10_500 * np.exp(0.15 * means + 0.5 * random.normal(size=rows))).round(-2).astype(int),
        }
    )
