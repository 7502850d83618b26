"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 9:05 PM, 31 Jan 2024."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    r"|\d\d?(?:st|nd|rd|th)?[-/. ]*[a-z]{3,9}[-/., ]*(?:\d{4}|\d\d)|[a-z]{3,9}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/, ]+\d{4}"
)
# A time zone is matched and left unread: the time stays as it is written.
_PARTS = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>{_DAY})"
    r"(?:[t, ]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
)
_CLEAR = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d %B %y"]
_BY_ORDER = {True: ["%d %m %Y", "%d %m %y"], False: ["%m %d %Y", "%m %d %y"]}


def looks_like_date(texts: pd.Series) -> np.ndarray:
    """Which texts have the shape of a date, whether or not the calendar has such a day."""
    if not texts.str.contains("[0-9][^0-9]+[0-9]").any():  # far quicker than compiling the full pattern
        return np.zeros(len(texts), dtype=bool)
    return pc.match_substring_regex(pa.array(texts), _PARTS, ignore_case=True).to_numpy(zero_copy_only=False)


def has_short_year(texts: pd.Series) -> bool:
    """Whether any of these dates leaves out its century."""
    return bool((~texts.str.contains("^[^:]*[0-9]{4}")).any())


def parse_dates(texts: pd.Series) -> dict[bool, np.ndarray]:
    """Trimmed texts read with the day first (True) and with the month first (False); NaT where one is no date."""
    found = pc.extract_regex(pc.utf8_lower(pa.array(texts)), _PARTS)
    parts = {name: pd.Series(pc.struct_field(found, name).fill_null(""), dtype="str") for name in found.type.names}
    hour, minute, second = (("0" + parts[name]).astype(float) for name in ("hour", "minute", "second"))
    hour = hour.where(parts["half"] == "", hour % 12 + 12 * (parts["half"] == "pm"))
    time = ((hour * 3600 + minute * 60 + second) * 1e6).round().to_numpy().astype("timedelta64[us]")

    codes, written = pd.factorize(parts["day"])
    days = written.str.replace(r"(\d)(?:st|nd|rd|th)", r"\1", regex=True).str.replace(r"sept\b", "sep", regex=True)
    days = days.str.findall(r"\d+|[a-z]+").str.join(" ")
    clear = _first_fit(days, _CLEAR)
    readings = {}
    for day_first, formats in _BY_ORDER.items():
        ordered = _first_fit(days, formats)
        if not day_first:  # nobody writes the month first with dots
            ordered = np.where(written.str.contains(".", regex=False), np.datetime64("NaT", "us"), ordered)
        readings[day_first] = np.where(np.isnat(clear), ordered, clear)[codes] + time
    return readings


def _first_fit(days: pd.Index, formats: list[str]) -> np.ndarray:
    dates = np.full(len(days), "NaT", dtype="datetime64[us]")
    for form in formats:
        unread = np.isnat(dates)
        dates[unread] = pd.to_datetime(days[unread], format=form, errors="coerce").to_numpy("datetime64[us]")
    return dates
