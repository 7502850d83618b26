"""Any table, reduced to a DataFrame with text names and four kinds of column: number, date, category and vector."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types as dtypes

from fairlab._utils import progress, resources
from fairlab._utils.text import column_name, counted, distinct_names, fold, label, listing
from fairlab.errors import InputError, warn_all

KINDS = ("number", "category", "date")  # those that a column can be set to; a "vector" is known by its cells
EXACT_FLOATS = 2**53  # from here on, a float cannot tell neighbouring whole numbers apart
_FIRST_ROWS = 20_000
_TRUTH_DIGITS = {"true": "1", "false": "0"}
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DATES = {"datetime", "datetime64", "date"}
_DECIMAL = r"-?(?:0|[1-9][0-9]{0,14})\.[0-9]+"
_MIDNIGHT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})t?00:00(?::00(?:\.0+)?)?$"
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?"


def require_column(frame: pd.DataFrame, name: Any) -> str:
    """The column's name as text, or a refusal that offers the closest one."""
    text = column_name(name)
    if text in frame.columns:
        return text
    names = {fold(column_name(column)): column_name(column) for column in frame.columns}
    closest = difflib.get_close_matches(fold(text), names, n=1)
    hint = f"Did you mean {names[closest[0]]!r}?" if closest else f"Its columns are {listing(frame.columns, 12)}."
    raise InputError(f"The table has no column {text!r}. {hint}")


def in_pandas(values: Any) -> Any:
    """An Arrow or Polars table or column as a DataFrame or a Series. Anything else is returned as it is.

    Every public function passes what it is given through here first, most of them by way of `named_frame`.
    """
    if not hasattr(type(values), "to_pandas"):
        return values
    arrow = values.to_arrow() if hasattr(values, "to_arrow") else values
    if not hasattr(values, "columns"):
        return in_pandas(pa.table({"values": arrow}))["values"].rename(getattr(values, "name", None))
    table = pa.table(arrow)
    frame = table.to_pandas(date_as_object=False)
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns = (column for name, column in zip(table.column_names, table.columns, strict=True) if name not in indexes)
    for place, column in enumerate(columns):
        # A missing value makes pandas turn whole numbers into floats. Those too long for a float stay whole.
        if column.null_count and pa.types.is_integer(column.type) and _are_long(frame.iloc[:, place].dropna()):
            frame.isetitem(place, pd.array(column.to_pylist(), "UInt64" if column.type == pa.uint64() else "Int64"))
    return frame


def named_frame(X: Any) -> pd.DataFrame:
    """`X` with distinct text names and its values untouched. The columns of an array are "0", "1", …"""
    X = in_pandas(X)
    if isinstance(X, list | tuple) and X and all(isinstance(row, list | tuple | dict) for row in X):
        if len(widths := sorted({len(row) for row in X})) > 1 and not isinstance(X[0], dict):
            raise InputError(f"The rows have from {widths[0]} to {widths[-1]} values. Give each one value a column.")
        X = pd.DataFrame(list(X))  # NumPy would turn the numbers of mixed rows into text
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
    suspects = {name: values for name, values in frame.items() if values.dtype.kind == "f" or values.dtype == object}
    if infinite := [name for name, values in suspects.items() if values.isin([np.inf, -np.inf]).any()]:
        warn_all([f"Infinite values in {listing(infinite)} are treated as missing."])
    return infinite


def clean_column(values: pd.Series) -> pd.Series:
    """int64 or float64 without infinities, dates without a time zone, vectors, or a category with text levels."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return as_category(values)
    if (vectors := _vectors(values)) is not None:
        return vectors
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
    if values.dtype.kind == "M":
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


def clean_lightly(values: pd.Series) -> pd.Series:
    """As `clean_column`, but names and ids stay text: sorting millions of them into levels would serve no result."""
    first = values.iloc[:_FIRST_ROWS]
    many = values.dtype == "str" and first.nunique() > resources.limit("levels")
    return values if many and kind_of(clean_column(first)) == "category" else clean_column(values)


def _first_filled(values: pd.Series) -> Any:
    return next((cell for cell in values if pd.isna(cell) is not True), None)


def _vectors(values: pd.Series) -> pd.Series | None:
    """The column with an array of floats in each cell, if its cells are lists of numbers that have one length.

    A cell that is empty, or has a missing or infinite number, is missing. Arrays of floats are not copied.
    """
    if values.dtype.kind != "O" or not isinstance(_first_filled(values), np.ndarray | list | tuple):
        return None
    cells, lengths = np.full(len(values), None), set()
    for row, cell in enumerate(values):
        if isinstance(cell, list | tuple):
            try:
                cell = np.array([np.nan if number is None else number for number in cell] if None in cell else cell)
            except ValueError:  # lists within lists
                return None
        elif pd.isna(cell) is True:
            continue
        if not isinstance(cell, np.ndarray) or cell.ndim != 1 or cell.dtype.kind not in "fiu":
            return None
        if len(cell):
            lengths.add(len(cell))
            cells[row] = (cell if cell.dtype.kind == "f" else cell.astype(float)) if np.isfinite(cell).all() else None
    return pd.Series(cells, values.index, object, values.name) if len(lengths) == 1 and lengths != {1} else None


def as_vectors(values: pd.Series) -> np.ndarray:
    """A cleaned column of vectors as a matrix with a row for each, in their own precision. A missing one is all NaN."""
    first = _first_filled(values)
    gap = np.full_like(first, np.nan) if first is not None else np.empty(0)
    return np.array([cell if isinstance(cell, np.ndarray) else gap for cell in values]).reshape(len(values), len(gap))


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
    progress.checkpoint()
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
    """What a cleaned column is: one of KINDS, or "vector"."""
    dtype = values.dtype
    if dtype.kind in "iufM":
        return "date" if dtype.kind == "M" else "number"
    first = _first_filled(values) if isinstance(dtype, np.dtypes.ObjectDType) else None
    return "vector" if isinstance(first, np.ndarray) and first.ndim == 1 and first.dtype.kind == "f" else "category"


def as_floats(values: pd.Series) -> np.ndarray:
    """A cleaned number or date column on one scale: dates in days since 1970, missing values as NaN."""
    if kind_of(values) == "date":
        values = (values - np.datetime64(0, "us")) / pd.Timedelta(days=1)
    return values.to_numpy(dtype="float64", na_value=np.nan)


def _level_key(text: str) -> str:
    """What is left of a value once its type is set aside: 1, 1.0, "1.00" and True are one, as are a day's spellings."""
    key = fold(text).replace("≤", "<=")
    if re.fullmatch(_DECIMAL, key):
        return label(float(key))
    return _TRUTH_DIGITS.get(key, re.sub(_MIDNIGHT, r"\1", key))


def matching_levels(levels: Sequence[str], value: Any) -> list[str]:
    """The levels that a typed value means: "yes" finds "Yes", "1.0" and True find "1", and "<= 25" finds "≤ 25"."""
    found = [level for level in levels if _level_key(level) == _level_key(label(value))]
    if len(found) > 1 and re.fullmatch(_DECIMAL, label(value)) and label(value) in found:  # tariffs 1.1 and 1.10
        return [label(value)]
    number = pd.to_numeric(label(value), errors="coerce")
    return found or [level for level in levels if pd.notna(number) and _level_key(level) == label(number)]


def level_places(levels: Sequence[str], found: Iterable[str]) -> np.ndarray:
    """Where each found value stands among `levels`, or -1. Failing the same text, "yes" is "Yes" and "1" is "True"."""
    exact = {level: place for place, level in enumerate(levels)}
    alike = {_level_key(level): place for level, place in exact.items()}
    # pandas reads the postcode "01067" as 1067. That is the same value unless it could be several levels.
    bare = Counter(level.lstrip("0") for level in exact if level.isdecimal())
    alike |= {str(int(level)): exact[level] for level in exact if level.isdecimal() and bare[level.lstrip("0")] == 1}
    return np.array([exact[text] if text in exact else alike.get(_level_key(text), -1) for text in found], dtype=int)


def aligned_labels(X: Any, y: Any) -> pd.Series:
    """`y` with its own values and X's index. Labels go by position, so a Series in another order is refused."""
    by_position = hasattr(type(y), "to_pandas") or hasattr(type(X), "to_pandas")
    X, y = in_pandas(X), in_pandas(y)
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
