"""Values, names and counts as text. It needs no pandas, so the distances load without that."""

import datetime
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np


def label(value: Any) -> str:
    """A value as text. 1 and 1.0 read alike, because one missing value turns whole numbers into floats."""
    if isinstance(value, float | np.floating) and abs(number := float(value)) < 1e16:
        if number.is_integer():
            return str(int(number))
        if len(repr(number)) > 15 and float(np.float32(number)) == number:  # 3.200000047683716 was 3.2 in float32
            return str(np.float32(number))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def shown(value: Any) -> str:
    """A cell as a reader should see it. Unlike `label` it rounds, so never use it to tell values apart.

    Seven digits hide the noise of a number that was once a float32, and a large amount still keeps its cents.

    >>> shown(0.26600000381469724), shown(1234567.891), shown(np.zeros(768))
    ('0.266', '1234567.89', '768 numbers')
    """
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "f":
        return counted(len(value), "number")
    if isinstance(value, float | np.floating):
        return label(round(float(label(value)), 2) if abs(float(value)) >= 1e5 else float(f"{value:.7g}"))
    return label(value)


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
