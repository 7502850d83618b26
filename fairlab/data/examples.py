"""The tables that come with fairlab."""

import inspect
from importlib.resources import files
from typing import Any

import pandas as pd

from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.frames import listing

EXAMPLES = {
    "adult": "Adult: incomes of 48,842 people in the 1994 US census (Becker and Kohavi 1996, UCI, CC BY 4.0)",
    "german": "German credit: 1,000 applicants rated good or bad risks (Hofmann 1994, UCI, CC BY 4.0)",
    "loans": "Loans: synthetic applications with a postcode proxy and adjustable planted bias",
}


def _shipped(name: str) -> pd.DataFrame:
    with (files("fairlab.data") / "files" / f"{name}.parquet").open("rb") as file:
        return pd.read_parquet(file)


def _adult() -> tuple[pd.DataFrame, Spec]:
    return _shipped("adult"), Spec("income", ">50K", ["sex", "race"], ignore=["fnlwgt", "education-num"])


def _german() -> tuple[pd.DataFrame, Spec]:
    return _shipped("german"), Spec("credit", "good", ["age"], bins={"age": [25]})


def load_example(name: str, **options: Any) -> tuple[pd.DataFrame, Spec]:
    """A fresh copy of "adult", "german" or "loans", with its Spec. "loans" takes `bias`, `rows` and `seed`."""
    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. Choose from {listing(EXAMPLES)}.")
    make: Any = {"adult": _adult, "german": _german}.get(name)
    if make is None:
        from fairlab.data.loans import make_loans as make
    known = inspect.signature(make).parameters
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"The example {name!r} has no option {listing(unknown)}. It takes {listing(known) or 'none'}.")
    return make(**options)
