"""The tables that come with fairlab."""

import inspect
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import pandas as pd

from fairlab._utils.frames import listing
from fairlab.data.loans import make_loans
from fairlab.data.payroll import make_payroll
from fairlab.data.spec import Spec
from fairlab.errors import InputError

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
    return _shipped("adult"), Spec("income", ">50K", ["sex", "race"], ignore=["fnlwgt", "education-num"])


def _german() -> tuple[pd.DataFrame, Spec]:
    return _shipped("german"), Spec("credit", "good", ["age"], bins={"age": [25]})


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
