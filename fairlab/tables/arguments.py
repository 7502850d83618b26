"""Checks on the arguments that a Spec and the reader share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fairlab.errors import InputError
from fairlab.tables.frames import column_name, label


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
