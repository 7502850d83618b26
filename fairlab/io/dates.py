"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 9:05 PM, 31 Jan 2024. pandas does the parsing."""

import numpy as np
import pandas as pd

_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    r"|\d\d?(?:st|nd|rd|th)?[-/. ]*[a-z]{3,9}[-/., ]*(?:\d{4}|\d\d)|[a-z]{3,9}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/, ]+\d{4}"
)
# The day and the time. A weekday and a time zone are left unread: the time stays as it is written.
SHAPE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DAY})"
    r"(?:[t, ]+(\d\d?:[\d:.]+(?: ?[ap]m)?) ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
)
_CLEAR = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d %B %y"]
_BY_ORDER = {True: ["%d %m %Y", "%d %m %y"], False: ["%m %d %Y", "%m %d %y"]}
_TIMES = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p"]


def parse_dates(texts: pd.Series) -> dict[bool, np.ndarray]:
    """Trimmed lower-case texts read with the day first (True) and the month first (False); NaT for what is no date."""
    texts = texts.where(texts.str.match(SHAPE), "")
    codes, written = pd.factorize(texts.str.replace(SHAPE, r"\1", regex=True))
    days = written.str.replace(r"(\d)(?:st|nd|rd|th)|(sep)t\b", r"\1\2", regex=True).str.findall(r"\d+|[a-z]+")
    time_codes, times = pd.factorize(texts.str.replace(SHAPE, r"\2", regex=True).str.replace(" ", ""))
    time = (_first_fit(times.where(times != "", "0:00"), _TIMES) - np.datetime64("1900-01-01"))[time_codes]
    readings = {first: _first_fit(days.map(" ".join), _CLEAR + formats) for first, formats in _BY_ORDER.items()}
    dotted = written.str.contains(".", regex=False)  # nobody writes the month first with dots
    readings[False][dotted] = _first_fit(days[dotted].map(" ".join), _CLEAR)
    return {first: dates[codes] + time for first, dates in readings.items()}


def written_as_dates(texts: pd.Series) -> pd.Series:
    """Texts with 20240131 and a spreadsheet's serial number 45322 as 2024-01-31. A year alone is neither."""
    serial = texts.str.fullmatch(r"(?:[3-9][0-9]{3}|[1-9][0-9]{4})(?:[.,][0-9]+)?")
    seconds = (texts[serial].str.replace(",", ".").astype(float) * 86_400).round()
    days = pd.to_datetime(seconds.astype("int64"), unit="s", origin="1899-12-30").astype("str")
    return texts.mask(serial, days).str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)


def _first_fit(texts: pd.Index, formats: list[str]) -> np.ndarray:
    dates = np.full(len(texts), "NaT", dtype="datetime64[us]")
    for form in formats:
        unread = np.isnat(dates)
        dates[unread] = pd.to_datetime(texts[unread], format=form, errors="coerce").to_numpy("datetime64[us]")
    return dates
