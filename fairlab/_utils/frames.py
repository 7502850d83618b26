"""Any DataFrame, reduced to text names and three kinds of column: number, date and category."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from fairlab.errors import InputError, warn_all

KINDS = ("number", "category", "date")
EXACT_FLOATS = 2**53  # from here on, a float cannot tell neighbouring whole numbers apart
_TRUTH_DIGITS = {"true": "1", "false": "0"}
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DATES = {"datetime", "datetime64", "date"}
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?"


def label(value: Any) -> str:
    """A value as text. 1 and 1.0 read alike, because one missing value turns whole numbers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 1e16:
        return str(int(value))
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def fold(text: str) -> str:
    """What is left of a spelling once case and spaces are set aside."""
    return "".join(unicodedata.normalize("NFKC", text).split()).casefold()


def name_some(things: Iterable[object], most: int = 8) -> str:
    """The first few things, and how many more there are."""
    names = [str(thing) for thing in things]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def listing(values: Iterable[Any], most: int = 6) -> str:
    """A few quoted values for a message."""
    return name_some((repr(text if len(text) <= 60 else text[:59] + "…") for text in map(label, values)), most)


def counted(number: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def column_name(name: Any) -> str:
    """The text by which a column is known; the levels of a MultiIndex are joined by spaces."""
    return " ".join(filter(None, map(label, name))) if isinstance(name, tuple) else label(name)


def distinct_names(names: Iterable[Any]) -> list[str]:
    """Names as text, with repeats numbered: "score", "score (2)"."""
    texts = [column_name(name) for name in names]
    taken = set(texts)
    result: dict[str, None] = {}
    for text in texts:
        name, copy = text, 1
        while name in result or (copy > 1 and name in taken):
            copy += 1
            name = f"{text} ({copy})"
        result[name] = None
    return list(result)


def require_column(frame: pd.DataFrame, name: Any) -> str:
    """The column's name as text, or a refusal that offers the closest one."""
    text = column_name(name)
    if text in frame.columns:
        return text
    names = {fold(column_name(column)): column_name(column) for column in frame.columns}
    closest = difflib.get_close_matches(fold(text), names, n=1)
    hint = f"Did you mean {names[closest[0]]!r}?" if closest else f"Its columns are {listing(frame.columns, 12)}."
    raise InputError(f"The table has no column {text!r}. {hint}")


def _in_pandas(values: Any) -> Any:
    """A Polars or Arrow table or column by its own conversion, which keeps each column's type."""
    return values.to_pandas() if hasattr(type(values), "to_pandas") else values


def named_frame(X: Any) -> pd.DataFrame:
    """`X` with distinct text names and its values untouched. The columns of an array are "0", "1", …"""
    X = _in_pandas(X)
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise InputError(
                f"Expected a table with rows and columns, not a {type(X).__name__} of {np.ndim(X)} dimensions. "
                "Pass a DataFrame; fairlab.read_table makes one from a file."
            )
        X = pd.DataFrame(X, columns=getattr(X, "columns", None))
    return X.set_axis(distinct_names(X.columns), axis="columns")


def clean_frame(X: Any) -> pd.DataFrame:
    """A new frame with the same index, distinct text names and cleaned columns. Infinities become missing."""
    frame = named_frame(X)
    warn_of_infinities(frame)
    return pd.DataFrame({name: clean_column(values).array for name, values in frame.items()}, index=frame.index)


def warn_of_infinities(frame: pd.DataFrame) -> list[str]:
    """The uncleaned columns that hold an infinity, with a warning if there are any."""
    infinite = [
        name
        for name, values in frame.items()
        if (dtypes.is_float_dtype(values) or values.dtype == object) and values.isin([np.inf, -np.inf]).any()
    ]
    if infinite:
        warn_all([f"Infinite values in {listing(infinite)} are treated as missing."])
    return infinite


def clean_column(values: pd.Series) -> pd.Series:
    """int64 or float64 without infinities, dates without a time zone, or a category with text levels."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return as_category(values)
    values = _widened(values)
    if values.dtype == object or isinstance(values.dtype, pd.ArrowDtype):
        held = dtypes.infer_dtype(values, skipna=True)
        if held in _NUMBERS:
            numbers = pd.to_numeric(values.astype(object))
            if held in ("integer", "decimal") and numbers.dtype.kind != "i" and _are_long(numbers):
                return as_category(values.astype(object))
            values = numbers
        elif held in _DATES:
            moments = values.astype(object).map(lambda moment: pd.Timestamp(moment).tz_localize(None), "ignore")
            values = moments.astype("datetime64[us]")
    values = _iso_dates(values)
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if dtypes.is_datetime64_any_dtype(values):
        try:
            return values.dt.tz_localize(None).astype("datetime64[us]")
        except pd.errors.OutOfBoundsDatetime:
            raise InputError(f"{values.name!r} has a date beyond the year 290,000. Check its unit.") from None
    if dtypes.is_timedelta64_dtype(values):
        return values / pd.Timedelta(days=1)
    if dtypes.is_integer_dtype(values) and not values.hasnans and not (values > np.iinfo(np.int64).max).any():
        return values.astype("int64")
    if dtypes.is_any_real_numeric_dtype(values) and not (dtypes.is_integer_dtype(values) and _are_long(values)):
        numbers = values.to_numpy(dtype="float64", na_value=np.nan)
        return pd.Series(np.where(np.isinf(numbers), np.nan, numbers), index=values.index, name=values.name)
    return as_category(values)


def _are_long(numbers: pd.Series) -> bool:
    """Whether exact numbers would merge as floats. They are then ids, and are kept as text."""
    return bool(((numbers >= EXACT_FLOATS) | (numbers <= -EXACT_FLOATS)).any())


def _widened(values: pd.Series) -> pd.Series:
    """Short floats as the decimals that they show. Cast plainly, 0.7 in float32 would fall below a cut-off of 0.7."""
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
    if dtype not in (np.float16, np.float32):
        return values
    distinct, places = np.unique(values.to_numpy(dtype=dtype, na_value=np.nan), return_inverse=True)
    return pd.Series(distinct.astype(str).astype(float)[places], index=values.index, name=values.name)


def _iso_dates(values: pd.Series) -> pd.Series:
    """Text that is all year-month-day dates, as pandas.read_csv leaves them, becomes dates."""
    first = next((cell for cell in values if isinstance(cell, str)), "") if values.dtype.kind == "O" else ""
    if not re.fullmatch(_ISO_DATE, first) or not values.dropna().astype("str").str.fullmatch(_ISO_DATE).all():
        return values
    dates = pd.to_datetime(values, format="ISO8601", errors="coerce")
    return dates if dates.count() == values.count() else values


def as_category(values: pd.Series) -> pd.Series:
    """The levels that occur, as text: sorted, or in the order of a categorical column's own categories."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype == "str" and not dtype.ordered:
        unused = np.ones(len(dtype.categories) + 1, dtype=bool)  # the last place is for missing values
        unused[values.array.codes.astype(np.intp)] = False
        if not unused[:-1].any():
            return values
    try:
        codes, levels = pd.factorize(values, sort=True)
    except (TypeError, NotImplementedError):  # lists, dictionaries and other cells that cannot be compared
        codes, levels = pd.factorize(values.astype(object).map(label, na_action="ignore"), sort=True)
    if not isinstance(levels.dtype, pd.StringDtype):
        merged, levels = pd.factorize(pd.Index([label(level) for level in levels], dtype="str"))
        codes = np.append(merged, -1)[codes]
    category = pd.Categorical.from_codes(codes, levels.astype("str"), validate=False)
    return pd.Series(category, index=values.index, name=values.name)


def kind_of(values: pd.Series) -> str:
    """Which of KINDS a cleaned column is."""
    if dtypes.is_datetime64_any_dtype(values):
        return "date"
    return "number" if dtypes.is_any_real_numeric_dtype(values) else "category"


def as_floats(values: pd.Series) -> np.ndarray:
    """A cleaned number or date column on one scale: dates in days since 1970, missing values as NaN."""
    if kind_of(values) == "date":
        values = (values - np.datetime64(0, "us")) / pd.Timedelta(days=1)
    return values.to_numpy(dtype="float64", na_value=np.nan)


def _level_key(text: str) -> str:
    key = fold(text).replace("≤", "<=")
    return _TRUTH_DIGITS.get(key, key)


def matching_levels(levels: Sequence[str], value: Any) -> list[str]:
    """The levels that a typed value means: "yes" finds "Yes", "1.0" and True find "1", and "<= 25" finds "≤ 25"."""
    found = [level for level in levels if _level_key(level) == _level_key(label(value))]
    number = pd.to_numeric(label(value), errors="coerce")
    return found or [level for level in levels if pd.notna(number) and _level_key(level) == label(number)]


def level_places(levels: Sequence[str], found: Iterable[str]) -> np.ndarray:
    """Where each found value stands among `levels`, or -1. Failing the same text, "yes" is "Yes" and "1" is "True"."""
    exact = {level: place for place, level in enumerate(levels)}
    alike = {_level_key(level): place for level, place in exact.items()}
    return np.array([exact[text] if text in exact else alike.get(_level_key(text), -1) for text in found], dtype=int)


def aligned_labels(X: Any, y: Any) -> pd.Series:
    """`y` with its own values and X's index. Labels go by position, so a Series in another order is refused."""
    by_position = hasattr(type(y), "to_pandas")
    y = _in_pandas(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if np.ndim(y) != 1:
        raise InputError("The labels must be a single column with one value for each row of the table.")
    if len(y) != len(X):
        raise InputError(f"The table has {counted(len(X), 'row')} but there are {counted(len(y), 'label')}.")
    if not isinstance(X, pd.DataFrame | pd.Series):
        return pd.Series(y).reset_index(drop=True)
    if isinstance(y, pd.Series) and not by_position and not y.index.equals(X.index):
        raise InputError(
            "The labels' index differs from the table's, so labels could go to the wrong rows. "
            "Pass y.loc[X.index] to match them by index, or y.to_numpy() to match them by position."
        )
    return pd.Series(y).set_axis(X.index)
