"""What the cells of a column mean: numbers, dates, categories and missing values, with nothing guessed in silence."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairlab._utils import progress
from fairlab._utils.frames import EXACT_FLOATS, as_category, clean_column, kind_of
from fairlab._utils.text import counted, label, listing
from fairlab.errors import InputError
from fairlab.io.formats import PADDING, STORED
from fairlab.io.options import Log, Options

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Missing among numbers, dates and true/false. Among words they are values: None is a religion and NA a region.
MISSING_WORDS = SPREADSHEET_ERRORS | {
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "missing", "unknown"),
    *("?", ".", "..", "-", "--", "–", "—"),
}
_SAMPLE_ROWS = 5_000


def matches(texts: pd.Series | pd.Index, pattern: str) -> np.ndarray:
    """Which texts match as a whole. This is Arrow's engine; pandas would take most patterns to Python's slower one."""
    progress.checkpoint()
    return np.array(pc.match_substring_regex(pa.array(texts), f"(?s)^(?:{pattern})$"), dtype=bool)


def _replaced(texts: pd.Series, pattern: str, replacement: str) -> pd.Series:
    progress.checkpoint()
    return pd.Series(pc.replace_substring_regex(pa.array(texts), pattern, replacement), texts.index, "str")


# Numbers: 1,234.5, 1.234,5, € 1 234, (12), 12.5%

_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|kr\.?|zł|Kč|Rs\.?"
)
_INFINITY = "[iI]nf(?:inity)?|INF"
_MAY_BE_A_NUMBER = rf".*(?:[\d０-９∞–-]|{_INFINITY}).*"
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?) ?(?P<before>(?:{_CURRENCY}|%)?) ?(?P<inner>[(-]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][+-]?\d+)?|{_INFINITY})"
    rf"(?P<shut>\)?) ?(?P<after>(?:{_CURRENCY}|%)?)(?P<last>[)-]?)$"
)
_ACCOUNTING_ZERO = rf"^(?:(?:{_CURRENCY}) *[-–]|[-–] *(?:{_CURRENCY}))$"
_REWRITTEN = {_ACCOUNTING_ZERO: "0", "[ \xa0\u2009\u202f]+": " ", "[−–]": "-", "’": "'", "∞": "inf"}
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
# By the direction in which a band is open.
_BANDS = {
    1: r"(?i)(?:>=?|≥|over) ?[0-9]+|[0-9]+ ?(?:\+|(?:or|and) (?:more|over|older|above))",
    -1: r"(?i)(?:<=?|≤|under) ?[0-9]+|[0-9]+ (?:or|and) (?:less|under|younger|below)",
}


def _parse_numbers(texts: pd.Series) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """Trimmed texts under each decimal mark, with NaN for what is no number; and each one's currency, % or ""."""
    units = np.full(len(texts), "", dtype=object)
    if matches(texts, r"|0|-?[1-9]\d{0,14}").all():  # the commonest column, by a shorter way
        return dict.fromkeys(".,", _floats(texts.mask(texts == ""))), units
    if (dressed := ~matches(texts, r"|-?\d[\d.,]*") & matches(texts, _MAY_BE_A_NUMBER)).any():
        texts = texts.copy()
        texts[dressed], units[dressed] = _without_units(texts[dressed])
    return {".": _read_digits(texts, ".", ","), ",": _read_digits(texts, ",", ".")}, units


def _without_units(texts: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each text's digits after a plain minus sign, or "" where the rest makes no sense; and its unit."""
    if (wide := matches(texts, ".*[０-９].*")).any():  # as East Asian keyboards type them
        texts = texts.mask(wide, texts[wide].str.normalize("NFKC"))
    for pattern, plain in _REWRITTEN.items():
        texts = _replaced(texts, pattern, plain)
    found = pc.extract_regex(pa.array(texts), _PARTS)
    parts = {name: pd.Series(pc.struct_field(found, name).fill_null(""), dtype="str") for name in found.type.names}
    signs = (parts["open"] + parts["sign"] + parts["inner"] + parts["shut"] + parts["last"]).map(_SIGNS).astype("str")
    return (signs + parts["digits"]).fillna("").to_numpy(), (parts["before"] + parts["after"]).to_numpy()


def _read_digits(texts: pd.Series, mark: str, group: str) -> np.ndarray:
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group == "," else ""
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:[{group}]\d{{3}})+|(?: \d{{3}})+|(?:'\d{{3}})+){lakhs}"
    exponent = rf"\d*[{mark}]\d+[eE][+-]?\d+|\d+[eE][+-]\d+"  # it needs a point or a sign, since 2E5 may be a code
    number = rf"-?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+|{exponent}|{_INFINITY})"
    return _floats(_replaced(texts.where(matches(texts, number)), f"[{group} ']", "").str.replace(mark, "."))


def _floats(texts: pd.Series) -> np.ndarray:
    return pc.cast(pa.array(texts), pa.float64()).to_numpy(zero_copy_only=False)


def _plain_numbers(texts: pd.Series) -> np.ndarray:
    """NaN for a text that is no number, could be two (1.000), or is a label with a leading zero (099)."""
    point, comma = _parse_numbers(texts)[0].values()
    values = np.where(np.isnan(point), comma, np.where(np.isnan(comma) | (comma == point), point, np.nan))
    return np.where(matches(texts, r"0\d+"), np.nan, values)


# Dates: 2024-01-31, 31/01/2024, 1/31/24 9:05 PM, 31 Jan 2024. pandas does the parsing.

# It would also make a date of "1-5", "1.2.3" and "May", so it gets only three parts, with a year at one end.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[a-z]{{0,2}}[-/. ]*{_MONTH}[-/., ]*(?:\d{{4}}|\d\d)|{_MONTH}[-/. ]+\d\d?[a-z]{{0,2}}[-/, ]+\d{{4}}"
)
# The day and the time. A weekday and a time zone are left unread: the time stays as it is written.
_DATE = rf"^(?:[a-z]{{3,9}},? )??({_DAY})(?:[t, ]+(\d\d?:[\d:.]+(?: ?[ap]m)?) ?(?:z|utc|gmt|[+-][\d:]+)?)?$"


def _parse_dates(texts: pd.Series) -> dict[bool, np.ndarray]:
    """Trimmed lower-case texts read with the day first (True) and the month first (False); NaT for what is no date."""
    texts = texts.where(matches(texts, _DATE), "")
    codes, days = pd.factorize(_replaced(texts, _DATE, r"\1"))
    days = _with_centuries(days)
    time_codes, times = pd.factorize(_replaced(texts, _DATE, r"1970-01-01 \2"))
    time = (_moments(times).to_numpy() - np.datetime64("1970-01-01"))[time_codes]
    # pandas tries the other order where the given one fails, so each reading is checked against the first number.
    first = pd.to_numeric(days.str.extract(r"^(\d\d?)[-/.]\d", expand=False))
    as_month, as_day = _moments(days), _moments(days.where(first.notna(), ""), day_first=True)
    readings = {
        True: as_month.where(first.isna(), as_day.where(as_day.day == first)),
        False: as_month.where(first.isna() | ((as_month.month == first) & ~days.str.contains(".", regex=False))),
    }  # nobody writes the month first with dots
    return {order: dates.to_numpy()[codes] + time for order, dates in readings.items()}


def _moments(texts: pd.Index, day_first: bool = False) -> pd.DatetimeIndex:
    return pd.to_datetime(texts, format="mixed", dayfirst=day_first, errors="coerce").as_unit("us")


def _with_centuries(days: pd.Index) -> pd.Index:
    """Dates with their two-digit years written out, so that a column's years lie close together and up to today.

    The years still to come are cut at their widest gap, and those after it belong to the last century. Thus births in
    58, 85 and 01 lie in 1958 to 2001, and contracts that end in 98, 24 and 31 lie in 1998 to 2031.
    """
    short = (days != "") & ~matches(days, r".*\d{4}.*")
    if not short.any():
        return days
    years, now = 2000 + days[short].str[-2:].astype(int).to_numpy(), pd.Timestamp.now().year
    past, ahead = years[years <= now], np.unique(years[years > now])
    if len(past):
        steps = np.array([past.max(), *ahead, past.min() + 100])
        latest = steps[np.argmax(np.diff(steps))]
    else:
        latest = ahead[-1] if ahead[0] <= now + 5 and ahead[-1] <= now + 50 else now
    written = days.to_numpy(copy=True)
    written[short] = days[short].str[:-2] + np.where(years > latest, years - 100, years).astype(str)
    return pd.Index(written, dtype="str")


def _written_as_dates(texts: pd.Series) -> pd.Series:
    """Texts with 20240131 and a spreadsheet's serial number 45322 as 2024-01-31. A year alone is neither."""
    serial = matches(texts, r"(?:[3-9]\d{3}|[1-9]\d{4})(?:[.,]\d+)?")
    seconds = (texts[serial].str.replace(",", ".").astype(float) * 86_400).round()
    days = pd.to_datetime(seconds.astype("int64"), unit="s", origin="1899-12-30").astype("str")
    return _replaced(texts.mask(serial, days), r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")


# A column of text, and what it could hold. Work is done once for each distinct text.


@dataclass(frozen=True)
class Parsed:
    """A column's texts under two conventions: the decimal marks "." and ",", or day first True and False."""

    readings: dict[Any, np.ndarray]
    counts: np.ndarray  # the rows that hold each text
    units: Collection[str] = ()  # of the numbers other than zero: currencies, "%" or ""
    bands: Collection[str] = ()  # the texts, such as 85+, that were read as their edge
    is_code: bool = False  # whether they are whole numbers that would lose a leading zero or their last digits

    @property
    def readable(self) -> np.ndarray:
        """Which texts have a value under either convention."""
        return np.any([pd.notna(values) for values in self.readings.values()], axis=0)

    @property
    def disputed(self) -> np.ndarray:
        """Which texts have two different values, as 1.234 and 01/02/2024 do."""
        one, other = self.readings.values()
        return pd.notna(one) & pd.notna(other) & (one != other)

    @property
    def convention(self) -> Any:
        """The one that reads more rows, or None if neither does."""
        rows = {convention: self.counts[pd.notna(values)].sum() for convention, values in self.readings.items()}
        return max(rows, key=rows.__getitem__) if len(set(rows.values())) > 1 else None

    @property
    def mixes_units(self) -> bool:
        """An amount may leave out its currency, but 0.5 beside 50% is on another scale."""
        return len(self.units) > 1 and ("%" in self.units or len(set(self.units) - {""}) > 1)


@dataclass(frozen=True, eq=False)
class Cells:
    """`texts` are a column's distinct trimmed cells, and `codes` each row's place among them.

    The other arrays have an entry for each text. `stored` marks a workbook's true numbers, which have a decimal point
    under either convention, and so are kept apart from typed text that looks the same.
    """

    texts: pd.Series
    codes: np.ndarray
    counts: np.ndarray
    blank: np.ndarray
    stored: np.ndarray
    padded_dash: bool  # whether a dash had spaces after it, as in an accounting format
    fewest_for_bands: int = 9  # 0, 1, 2, 3+ are better kept as the groups that they are

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        progress.checkpoint()
        if len(values) > 200 * _SAMPLE_ROWS and values.iloc[:: len(values) // (20 * _SAMPLE_ROWS)].is_unique:
            codes, distinct = np.arange(len(values)), values.array  # an id that stands twice is only read twice
        else:
            codes, distinct = pd.factorize(values.array, use_na_sentinel=False)
        written = pd.Series(distinct.astype("str"))
        texts = written.fillna("").str.strip(PADDING)
        padded_dash = bool(written[texts == "-"].str.endswith(" ").any())
        progress.checkpoint()
        if not texts.equals(written):
            merged, distinct = pd.factorize(texts.array)
            codes, texts = merged[codes], pd.Series(distinct)
        if (stored := texts.str.endswith(STORED).to_numpy()).any():
            texts = texts.str.removesuffix(STORED)
        small = codes.astype(np.min_scalar_type(-len(texts)))
        return cls(texts, small, np.bincount(codes), (texts == "").to_numpy(), stored, padded_dash)

    @cached_property
    def lower(self) -> pd.Series:
        return self.texts.str.lower()

    @cached_property
    def absent(self) -> np.ndarray:
        """Which texts are blank, or mean missing among numbers and dates."""
        return self.blank | self.lower.isin(MISSING_WORDS).to_numpy()

    @cached_property
    def numbers(self) -> Parsed:
        texts = self.texts.mask(self.absent, "")
        readings, units = _parse_numbers(texts)
        point, comma = readings["."], np.where(self.stored, readings["."], readings[","])
        known, bands = point[~np.isnan(point)], []
        unread = np.isnan(point) & np.isnan(comma)
        is_code = matches(texts, r"0\d+|\d{16,}").any() and (unread | matches(texts, "[^.,]*")).all()
        # One open band, such as 85+ or <18, is read as its edge if all the numbers lie within it.
        for sign, pattern in _BANDS.items():
            if len(known) >= self.fewest_for_bands and not is_code and (band := matches(texts, pattern)).sum() == 1:
                edge = float("".join(filter(str.isdecimal, texts[band].item())))
                if sign * edge >= (sign * known).max():
                    point, comma = np.where(band, edge, point), np.where(band, edge, comma)
                    bands.append(texts[band].item())
        used = set(units[(np.abs(point) > 0) | (np.abs(comma) > 0)])
        return Parsed({".": point, ",": comma}, self.counts, used, bands, bool(is_code))

    @cached_property
    def dates(self) -> Parsed:
        return Parsed(_parse_dates(self.lower.mask(self.absent, "")), self.counts)

    def parsed(self, kind: str) -> Parsed:
        return self.numbers if kind == "number" else self.dates

    @cached_property
    def likely_kind(self) -> str:
        """The kind that at least half of the filled rows have: "date", "number", or else "category"."""
        if len(self.texts) > 4 * _SAMPLE_ROWS:  # spares a long column of names or ids from being parsed
            filled = self.codes[~self.absent[self.codes]]
            if Cells.of(self.texts.iloc[filled[:: len(filled) // _SAMPLE_ROWS + 1]]).likely_kind == "category":
                return "category"
        half = max(self.counts[~self.absent].sum() / 2, 1)
        if self.counts[matches(self.texts, _MAY_BE_A_NUMBER)].sum() < half:
            return "category"
        kind = "date" if self.counts[matches(self.lower, _DATE)].sum() >= half else "number"
        return kind if self.counts[self.parsed(kind).readable].sum() >= half else "category"

    def rows(self, which: Any) -> str:
        """How many rows hold some of the texts: "3 rows"."""
        return counted(self.counts[which].sum(), "row")


def are_values(texts: list[str]) -> np.ndarray:
    """Which of these texts are numbers or dates."""
    cells = Cells.of(pd.Series(texts, dtype="str"))
    return (cells.numbers.readable | matches(cells.lower, _DATE))[cells.codes]


# From cells to values

_SETTINGS = {"number": "decimal", "date": "day_first"}
_CONVENTIONS = {
    ".": "Read with a decimal point",
    ",": "Read with a decimal comma",
    True: "Read as dates with the day first",
    False: "Read as dates with the month first",
}
# Texts that are nearly all different are ids or free text, in which case can matter.
_MOST_SPELLINGS = 50
# What a number does not keep, but a code does: the last zero of the tariff 1.10, and the minus of the grade 2-.
_LOST_IN_A_NUMBER = r"^([0-9]+[.,][0-9]*[1-9])0+$|^([0-9])-$"


def without_codes(name: str, cells: Cells, options: Options, log: Log, numbers: np.ndarray | None = None) -> Cells:
    """With the analyst's codes for missing taken as blank: each in any letter case, and a number however it is written.

    `numbers` are the texts' values. Without them, only a text that has one reading counts as a number.
    """
    if not (codes := options.codes_for(name)):
        return cells
    blank, coded_numbers = cells.blank, _plain_numbers(pd.Series(codes, dtype="str"))
    if numbers is None:
        numbers = np.array(np.nan) if np.isnan(coded_numbers).all() else _plain_numbers(cells.texts)
    for code, number in zip(codes, coded_numbers, strict=True):
        if (found := (cells.lower == code).to_numpy() | (numbers == number)).any():
            log.codes_found.add((name, code))
            blank = blank | found
    return cells if np.array_equal(blank, cells.blank) else replace(cells, blank=blank)


def type_columns(
    columns: Mapping[str, Cells],
    options: Options,
    log: Log,
    place: Callable[[int], str] = lambda position: f"row {position + 1}",
    comma_separated: bool = False,
    compact: Collection[str] = (),
) -> dict[str, pd.Series]:
    """The values of one file's columns. A column that leaves its convention open follows the others.

    `place` says where the analyst finds a row. The columns named in `compact` come as categories if they stay text.
    """
    found, typed = [], {}
    conventions: dict[str, set[Any]] = {"number": set(), "date": set(), "category": set()}
    with progress.task("Recognising the columns", 2 * len(columns)) as advance:
        for name, cells in columns.items():
            found.append(column := _Column(name, cells, options, log, place))
            if column.kind != "category" and (column.is_set or (column.parsed.readable | column.cells.absent).all()):
                conventions[column.kind] |= {column.parsed.convention} - {None}
            advance()
        for column in found:
            values = column.values(conventions[column.kind], comma_separated)
            if column.name in compact and values.dtype == "str":
                values = values.astype("category")
            typed[column.name] = pd.Series(values.array.take(column.cells.codes), copy=False)
            advance()
    return typed


class _Column:
    """Decides what one column's texts mean, and logs each choice. `is_set` is whether the analyst set its `kind`."""

    def __init__(self, name: str, cells: Cells, options: Options, log: Log, place: Callable[[int], str]) -> None:
        self.name, self.options, self.log, self.place = name, options, log, place
        cells, kind = without_codes(name, cells, options, log), options.kinds.get(name)
        # Some texts are dates or numbers only because the analyst says so: 45322, TRUE, 3+.
        if kind == "date":
            cells = replace(cells, texts=_written_as_dates(cells.texts))
        elif kind == "number":
            texts = cells.texts.mask(cells.lower == "true", "1").mask(cells.lower == "false", "0")
            cells = replace(cells, texts=texts, fewest_for_bands=1)
        self.cells, self.kind, self.is_set = cells, kind or cells.likely_kind, kind is not None
        self._as_written = log.option("types", {name: "category"})

    @property
    def parsed(self) -> Parsed:
        return self.cells.parsed(self.kind)

    def values(self, conventions: set[Any], comma_separated: bool) -> pd.Series:
        """A value for each distinct text. `conventions` are those that the file's columns of this kind show."""
        if self.kind == "number":
            self._settle_dashes()
        cells = self.cells
        if not self.is_set:
            if cells.blank.all():
                return pd.Series(np.nan, index=cells.texts.index)
            if _holds_truths(cells):
                if cells.lower.isin(["0", "1"]).any():
                    self.log.note("1 and 0 were read as the TRUE and FALSE beside them", self.name)
                truths = cells.lower.isin(["true", "1"])
                return self._masked(truths.astype("boolean") if cells.absent.any() else truths, cells.absent)
            if self.kind == "number" and cells.numbers.is_code:
                self.log.note("Kept as text, so that codes keep their leading zeros and all their digits", self.name)
                return self._masked(cells.texts, cells.absent)
        if self.kind == "category":
            return self._categories()
        if self._has_strays(~self.parsed.readable):
            self._leave_unfinished(conventions)
            return self._categories()
        convention = self._convention(conventions, comma_separated)
        values = self.parsed.readings[convention]
        if self._has_strays(pd.isna(values)) or self._mixes_units():
            return self._categories()
        if (unread := pd.isna(values) & ~cells.absent).any():
            said = f"In {self.name!r}, {listing(cells.texts[unread], 3)} is no {self.kind}"
            self.log.caution(f"{said}, so is missing in {cells.rows(unread)}.")
        if self.kind == "date" or convention == "," or cells.texts.str.contains(",").any():
            same = all(np.array_equal(values, other, equal_nan=True) for other in self.parsed.readings.values())
            self.log.note(f"Read as {self.kind}s" if same else _CONVENTIONS[convention], self.name)
        return self._numbers(values) if self.kind == "number" else self._dates(values)

    def _first(self, which: np.ndarray) -> str:
        """Where the analyst finds the first row whose text is among `which`."""
        return self.place(int(np.argmax(which[self.cells.codes])))

    def _masked(self, values: pd.Series, missing: np.ndarray) -> pd.Series:
        if (words := missing & (self.cells.texts != "").to_numpy()).any():
            self.log.note(f"{listing(self.cells.texts[words], 4)} was read as missing in", self.name)
        return values.mask(missing) if missing.any() else values

    def _settle_dashes(self) -> None:
        """A dash among numbers is missing, unless it is how an accounting format writes 0. That pads it with spaces."""
        cells, log, name, meaning = self.cells, self.log, self.name, self.options.dash
        if matches(cells.texts, _ACCOUNTING_ZERO).any():
            log.note("A dash with a currency sign was read as 0, as accounting formats write it, in", name)
        dashes = cells.texts.isin(["-", "–", "—"]).to_numpy() & ~cells.blank
        if dashes.any() and meaning is None and not (cells.numbers.readings["."] == 0).any():
            amounts, currency = cells.texts[~cells.absent], bool(set(cells.numbers.units) - {"", "%"})
            cents, thousands = matches(amounts, r".*[.,]\d\d\D*").all(), matches(amounts, r".*\d[., ]\d{3}\b.*").any()
            if cells.padded_dash and (currency or cents or thousands):
                meaning = "zero"
            elif cells.padded_dash or currency or (cents and thousands):
                raise InputError(
                    f"'-' in {name!r} ({self._first(dashes)}) can mean 0, as in an accounting format, or that the "
                    f"amount is unknown. Set {log.option('dash', 'zero')}, or {log.option('dash', 'missing')}."
                )
        if dashes.any() and meaning == "zero":
            report, other = log.note if self.options.dash else log.caution, log.option("dash", "missing")
            report(f"A dash was read as 0, as accounting formats write it; set {other} if it means unknown in", name)
            self.cells = replace(cells, texts=cells.texts.mask(dashes, "0"))

    def _has_strays(self, unread: np.ndarray) -> bool:
        """Whether stray texts keep the column from being of its kind. If so, that is logged."""
        cells, log, name, strays = self.cells, self.log, self.name, unread & ~self.cells.absent
        if self.is_set or not strays.any():
            return False
        if cells.stored.any() and self.parsed.disputed.any():
            # Once the column is text, its true numbers would vouch for a decimal point in these.
            log.caution(
                f"{name!r} has {listing(cells.texts[self.parsed.disputed], 3)} as text among true numbers, which can "
                f"be read in two ways. List {listing(cells.texts[strays], 3)} in {log.option('missing_values')} "
                f"and set {log.option('decimal')}."
            )
        log.untyped.append(
            f"{name!r} holds mostly {self.kind}s but was kept as text, because of {listing(cells.texts[strays], 3)} "
            f"(first on {self._first(strays)}). Correct the file, list these in missing_values, "
            f"or settle it with types={{{name!r}: {self.kind!r}}} or types={{{name!r}: 'category'}}."
        )
        return True

    def _leave_unfinished(self, conventions: set[Any]) -> None:
        """Keep for `convert` the convention that the options or the other columns give, where it needs one."""
        given = getattr(self.options, _SETTINGS[self.kind])
        if given is None and len(conventions) == 1 and self.parsed.convention is None:
            (given,) = conventions
        if given is not None and self.parsed.disputed.any():
            self.log.unfinished[self.name] = {_SETTINGS[self.kind]: given}

    def _convention(self, conventions: set[Any], comma_separated: bool) -> Any:
        """The one that is given; else the one that this column shows; else the one that the other columns show."""
        cells, parsed, log, setting = self.cells, self.parsed, self.log, _SETTINGS[self.kind]
        if (given := getattr(self.options, setting)) is not None:
            return given
        option, own = log.option(setting), parsed.convention
        if own is not None:
            if len(conventions) > 1:
                log.caution(f"The columns disagree on {option}; check those. {_CONVENTIONS[own]}", self.name)
            return own
        if not parsed.disputed.any():
            return next(iter(parsed.readings))
        if len(conventions) == 1:
            report = log.caution if cells.stored.any() else log.note
            report(f"Ambiguous alone, so read as the other columns are; set {option} to change that", self.name)
            return next(iter(conventions))
        first = cells.codes[np.argmax(parsed.disputed[cells.codes])]
        where = f"{cells.texts[first]!r} in {self.name!r} ({self._first(parsed.disputed)})"
        meanings = {way: label(pd.Series(values)[first]) for way, values in parsed.readings.items()}
        if self.kind == "number" and comma_separated and not conventions:
            log.caution(
                f"{where} was read as {meanings['.']}, as is usual in a comma-separated file. Set "
                f"{log.option(setting, ',')} if it means {meanings[',']}, or {log.option(setting, '.')} to confirm."
            )
            return "."
        choices = ", or ".join(f"{log.option(setting, way)} for {meaning}" for way, meaning in meanings.items())
        raise InputError(f"{where} can be read in two ways, and nothing in the file settles it. Set {choices}.")

    def _mixes_units(self) -> bool:
        """Whether mixed units keep the column from being numbers. Those that are dropped are logged."""
        units, mixed = self.parsed.units, self.parsed.mixes_units
        if mixed:
            result = "which were dropped" if self.is_set else "so it was kept as text. Give it one unit"
            self.log.caution(f"{self.name!r} mixes units ({listing(sorted(u or 'none' for u in units))}), {result}.")
        elif "%" in units:
            self.log.note("Per cent signs were dropped, so that 12% is 12", self.name)
        elif any(units):
            self.log.note("Currency signs were dropped", self.name)
        return mixed and not self.is_set

    def _dates(self, values: np.ndarray) -> pd.Series:
        if not matches(self.cells.texts[pd.notna(values)], r"[^:]*\d{4}.*").all():
            years = pd.DatetimeIndex(values).dropna().year
            span = f"{years.min()} to {years.max()}"
            self.log.caution(f"Two-digit years in {self.name!r} were taken to come last: {span}.")
        return self._masked(pd.Series(values), self.cells.absent)

    def _numbers(self, values: np.ndarray) -> pd.Series:
        cells, log, name = self.cells, self.log, self.name
        for band in cells.numbers.bands:
            found = (cells.texts == band).to_numpy()
            said = f"In {name!r}, {band!r} was read as {label(values[found][0])} ({cells.rows(found)})"
            log.caution(f"{said}, though the true values may differ.")
        typed = cells.texts[~cells.absent & ~cells.stored]
        longer = typed[matches(typed, _LOST_IN_A_NUMBER)]
        shorter = _replaced(longer, _LOST_IN_A_NUMBER, r"\1\2")
        if not self.is_set and len(both := typed[typed.isin(shorter)]):
            log.caution(
                f"{name!r} has both {both.iloc[0]!r} and {longer[shorter == both.iloc[0]].iloc[0]!r}, and was read as "
                f"numbers. If these are codes, set {self._as_written}."
            )
        if (~cells.blank & (cells.lower == "none")).any():
            log.caution("'None' among numbers was read as missing; correct the file if it means 0", name)
        if (np.abs(values) < EXACT_FLOATS).all() and (values == np.round(values)).all():
            values = values.astype(np.int64)
        # Now that the decimal mark is settled, -999.000 may prove to be a code.
        return self._masked(pd.Series(values), without_codes(name, cells, self.options, log, values).absent)

    def _categories(self) -> pd.Series:
        """The texts, in the commonest spelling of each, unless the analyst wants them as they are written."""
        cells = self.cells
        missing = cells.blank | cells.lower.isin(SPREADSHEET_ERRORS).to_numpy()
        if self.is_set and cells.likely_kind != "category":  # NA among codes that look like numbers
            missing = cells.absent
        texts = self._masked(cells.texts, missing)
        if not cells.texts.str.isascii().all():  # macOS stores an accent apart from its letter
            texts = texts.str.normalize("NFC").str.replace("\xa0", " ")
        if self.is_set or len(texts) > max(_MOST_SPELLINGS, len(cells.codes) / 2):
            return texts
        commonest_first = texts[np.argsort(-cells.counts, kind="stable")].dropna()
        spelling = commonest_first.groupby(commonest_first.map(_without_case), sort=False).transform("first")
        if (changed := spelling != commonest_first).any():
            # A word means the same in any case. A code of a few letters may not.
            report = self.log.caution if (spelling[changed].str.len() <= 3).any() else self.log.note
            report(
                f"In {self.name!r}, {listing(commonest_first[changed], 4)} became "
                f"{listing(spelling[changed].unique(), 4)}, differing only in case or spacing "
                f"({cells.rows(spelling.index[changed])}). Set {self._as_written} to keep them apart."
            )
        return spelling.reindex(texts.index)


def _holds_truths(cells: Cells) -> bool:
    """Whether the cells are all TRUE or FALSE, or 1 and 0 among those, as where two sheets were pasted together."""
    filled = set(cells.lower[~cells.absent]) if len(cells.texts) <= _MOST_SPELLINGS else set()
    return filled <= {"true", "false", "1", "0"} and bool(filled & {"true", "false"})


def _without_case(text: str) -> str:
    """Nobody types mA or pH by accident, so a capital after a small first letter is kept."""
    words = " ".join(unicodedata.normalize("NFKC", text).split())
    return words if words[:1].islower() and words[1:2].isupper() and len(words) <= 3 else words.casefold()


def convert(values: pd.Series, kind: str) -> pd.Series:
    """The cleaned column as a "number", "category" or "date". A cell that is not one becomes missing.

    A column from `read_table` is read under the decimal mark, or the order of day and month, that its file had.
    """
    name, settled = str(values.name), values.attrs.get("unfinished", {}).get(values.name, {})
    values = clean_column(values)
    if kind_of(values) == kind:
        return values
    if kind == "category":
        return as_category(values)
    options = Options(types={name: kind}, dash="missing", **settled)
    try:
        read = type_columns({name: Cells.of(as_category(values))}, options, Log())[name]
    except InputError:
        setting = "the decimal mark" if kind == "number" else "the order of day and month"
        raise InputError(
            f"Some texts in {name!r} can be read as two different {kind}s. Read the file again with {setting} set, and "
            "then set the type. Or convert the column yourself."
        ) from None
    return clean_column(read.set_axis(values.index).rename(values.name))
