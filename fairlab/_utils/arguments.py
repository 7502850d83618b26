"""Checks on the arguments of public functions. Each gives the value in its plain form, or raises an InputError."""

import datetime
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from fairlab._utils.text import column_name, label
from fairlab.errors import InputError


def several(values: Any) -> list[Any]:
    """None, one value or many, as a list."""
    if isinstance(values, set | frozenset):
        return sorted(values, key=label)
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]


def by_column(setting: str, values: Any) -> list[tuple[str, Any]]:
    """The items of a dictionary whose keys are columns."""
    if not isinstance(values, Mapping | None):
        raise InputError(f"{setting} must be a dictionary by column name, not {values!r}.")
    return [(column_name(name), value) for name, value in (values or {}).items()]


def choice(what: str, value: Any, choices: Sequence[Any]) -> Any:
    """`value`, if it is one of `choices`."""
    if value not in choices:
        raise InputError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return choices[choices.index(value)]


def plain_value(value: Any) -> Any:
    """A value in a type that JSON can hold."""
    value = value.astype("datetime64[us]") if isinstance(value, np.datetime64) else value
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else label(value)


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """`value` as an int, unless it is no whole number or is below `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def finite_number(what: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number, not {value!r}.")
    return int(number) if number.is_integer() and abs(number) < 1e16 else number


def checked_edges(name: str, edges: Any) -> tuple[Any, ...]:
    """The bin edges of a column, sorted: finite numbers, or dates as text."""
    if isinstance(edges, int | float | str) or not (plain := list(map(plain_value, several(edges)))):
        raise InputError(f"The bins of {name!r} must be a list of inner edges, such as [25, 60], not {edges!r}.")
    if all(isinstance(edge, str) and edge.count("-") == 2 for edge in plain):
        try:
            return tuple(sorted({datetime.datetime.fromisoformat(edge).date().isoformat() for edge in plain}))
        except ValueError:
            raise InputError(f"Write the date edges of {name!r} as year-month-day, such as '2024-01-31'.") from None
    return tuple(sorted({finite_number(f"A bin edge of {name!r}", edge) for edge in plain}))


def given(options: object, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named attributes that are set, as of the command's options."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}
