"""What the cells of a column mean: numbers, dates, categories and missing values, with nothing guessed in silence."""

import copy
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairlab._utils import progress
from fairlab._utils.frames import EXACT_FLOATS, as_category, clean_column, kind_of, require_column
from fairlab._utils.text import counted, label, listing
from fairlab.errors import InputError
from fairlab.io.formats import trimmed
from fairlab.io.options import EVERY_COLUMN, Log, Options

# Numbers: 1,234.5, 1.234,5, € 1 234, (12), 12.5%

_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|kr\.?|zł|Kč|Rs\.?"
)
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?) ?(?P<before>(?:{_CURRENCY}|%)?) ?(?P<inner>[(-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][+-]?\d+)?)"
    rf"(?P<shut>\)?) ?(?P<after>(?:{_CURRENCY}|%)?)(?P<last>[)-]?)$"
)
_ACCOUNTING_ZERO = rf"(?:{_CURRENCY}) *[-–]|[-–] *(?:{_CURRENCY})"
_TOP_BAND = r"(?i)(?:>=?|≥|over) ?[0-9]+|[0-9]+ ?(?:\+|(?:or|and) (?:more|over|older|above))"
_BOTTOM_BAND = r"(?i)(?:<=?|≤|under) ?[0-9]+|[0-9]+ (?:or|and) (?:less|under|younger|below)"
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_LOOKALIKES = {"[ \xa0\u2009\u202f]+": " ", "[−–]": "-", "’": "'"}


def _digits(point: str, group: str) -> str:
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group == "," else ""
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?: \d{{3}})+|(?:'\d{{3}})+){lakhs}"
    # An exponent needs a point or a sign, since 2E5 may be a code.
    return rf"(?:{whole})(?:{point}\d*)?|{point}\d+|\d*{point}\d+[eE][+-]?\d+|\d+[eE][+-]\d+"


# pandas would take \d to Python's slower engine, where it also matches the digits of other scripts.
_DIGITS = {mark: _digits(f"[{mark}]", group).replace(r"\d", "[0-9]") for mark, group in ((".", ","), (",", "[.]"))}


@dataclass(frozen=True)
class Numbers:
    """Texts read both ways. `readings` has the values under each decimal mark, NaN where a text is no number."""

    readings: dict[str, np.ndarray]
    units: np.ndarray  # each text's currency or per cent sign, or ""
    is_code: bool  # whole numbers that would lose a leading zero or their last digits
    bands: tuple[str, ...] = ()  # the texts, such as 85+, that were read as their edge

    @property
    def units_used(self) -> set[str]:
        """The units of the numbers other than zero, which needs none."""
        return set(self.units[np.any([np.abs(values) > 0 for values in self.readings.values()], axis=0)])

    @property
    def mixes_units(self) -> bool:
        # An amount may leave out its currency, but 0.5 beside 50% is on another scale.
        units = self.units_used
        return len(units) > 1 and ("%" in units or len(units - {""}) > 1)


def _parse_numbers(texts: pd.Series) -> Numbers:
    """Read trimmed texts as numbers."""
    units = np.full(len(texts), "", dtype=object)
    if texts.str.fullmatch("(?:0|-?[1-9][0-9]{0,14})?").all():  # the commonest column, by a shorter way
        values = _floats(texts.mask(texts == ""))
        return Numbers({".": values, ",": values}, units, is_code=False)
    if (wide := texts.str.contains("[０-９]")).any():  # as East Asian keyboards type them
        texts = texts.mask(wide, texts[wide].str.normalize("NFKC"))
    digits, signs = texts.copy(), np.ones(len(texts))
    plain = texts.str.fullmatch(r"-?[0-9][0-9.,]*").to_numpy()
    signs[plain & texts.str.startswith("-")] = -1
    digits[plain] = texts[plain].str.removeprefix("-")
    dressed = ~plain & texts.str.contains("[0-9]").to_numpy()
    if dressed.any():
        digits[dressed], signs[dressed], units[dressed] = _undress(texts[dressed])
    if (zero := ~plain & ~dressed & texts.str.fullmatch(_ACCOUNTING_ZERO).to_numpy()).any():
        digits[zero] = "0"
    whole = digits.str.fullmatch("[0-9]+").to_numpy()
    readings = {}
    for mark, group in (".,", ",."):
        values = np.full(len(texts), np.nan)
        fits = digits.str.fullmatch(f"(?:{_DIGITS[mark]})").to_numpy()
        bare = digits[fits]
        if not whole[fits].all():
            bare = bare.str.replace(f"[{group} ']", "", regex=True).str.replace(mark, ".")
        values[fits] = _floats(bare)
        readings[mark] = values * signs
    infinite = texts.str.fullmatch(r"[+-]?(?:[iI]nf(?:inity)?|INF|∞)").to_numpy()
    for values in readings.values():
        values[infinite] = np.where(texts[infinite].str.startswith("-"), -np.inf, np.inf)
    only_whole = (whole | np.isnan(readings["."]) & np.isnan(readings[","])).all()
    return Numbers(readings, units, bool(only_whole and texts.str.fullmatch("0[0-9]+|[0-9]{16,}").any()))


def _with_open_bands(numbers: Numbers, texts: pd.Series, fewest: int) -> Numbers:
    """With an open band, such as 85+ or <18, read as its edge, if `fewest` or more numbers all lie within it."""
    known = numbers.readings["."][~np.isnan(numbers.readings["."])]
    if not fewest <= len(known) < len(texts) or numbers.is_code:
        return numbers
    for pattern, sign in ((_TOP_BAND, 1), (_BOTTOM_BAND, -1)):
        band = texts.str.fullmatch(pattern).to_numpy()
        if band.sum() == 1:
            text = texts[band].item()
            edge = float("".join(filter(str.isdecimal, text)))
            if sign * edge >= (sign * known).max():
                readings = {mark: np.where(band, edge, values) for mark, values in numbers.readings.items()}
                numbers = replace(numbers, readings=readings, bands=(*numbers.bands, text))
    return numbers


def _floats(texts: pd.Series) -> np.ndarray:
    return pc.cast(pa.array(texts), pa.float64()).to_numpy(zero_copy_only=False)


def _undress(texts: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The digits, signs and units of texts; the digits are "" where the rest makes no sense."""
    for lookalike, plain in _LOOKALIKES.items():
        texts = texts.str.replace(lookalike, plain, regex=True)
    found = pc.extract_regex(pa.array(texts), _PARTS)
    parts = {name: pd.Series(pc.struct_field(found, name).fill_null(""), dtype="str") for name in found.type.names}
    signs = (parts["open"] + parts["sign"] + parts["inner"] + parts["shut"] + parts["last"]).map(_SIGNS)
    return (
        parts["digits"].where(signs.notna(), "").to_numpy(),
        signs.to_numpy(),
        (parts["before"] + parts["after"]).to_numpy(),
    )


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
    texts = texts.where(texts.str.match(_DATE), "")
    codes, days = pd.factorize(texts.str.replace(_DATE, r"\1", regex=True))
    days = _with_centuries(days)
    time_codes, times = pd.factorize(texts.str.replace(_DATE, r"1970-01-01 \2", regex=True))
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
    short = (days != "") & ~days.str.contains(r"\d{4}")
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
    serial = texts.str.fullmatch(r"(?:[3-9][0-9]{3}|[1-9][0-9]{4})(?:[.,][0-9]+)?")
    seconds = (texts[serial].str.replace(",", ".").astype(float) * 86_400).round()
    days = pd.to_datetime(seconds.astype("int64"), unit="s", origin="1899-12-30").astype("str")
    return texts.mask(serial, days).str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)


# The codes that the analyst says mean missing


class MissingCodes:
    """A code matches its text in any letter case and, if it is a number, that number however it is written."""

    def __init__(self, codes: Iterable[Any] = ()) -> None:
        self.given = {label(code).strip().lower(): code for code in codes}
        self.matched = {""}  # the keys of `given` that some cell has held so far
        texts = pd.Series(list(self.given), dtype="str")
        self._numbers = pd.Series(_plain_numbers(texts) if len(texts) else [], index=texts, dtype=float).dropna()

    def in_texts(self, texts: pd.Series) -> np.ndarray:
        """Which trimmed texts are codes, whatever the decimal mark."""
        lower = texts.str.lower()
        found = lower.isin(list(self.given)).to_numpy()
        self.matched.update(lower[found])
        return found | self.in_numbers(_plain_numbers(texts)) if len(self._numbers) else found

    def in_numbers(self, values: np.ndarray) -> np.ndarray:
        found = np.isin(values, self._numbers)
        self.matched.update(self._numbers.index[self._numbers.isin(values[found])])
        return found


def _plain_numbers(texts: pd.Series) -> np.ndarray:
    """NaN for a text that is no number, could be two (1.000), or is a label with a leading zero (099)."""
    point, comma = _parse_numbers(texts).readings.values()
    values = np.where(np.isnan(point), comma, np.where(np.isnan(comma) | (comma == point), point, np.nan))
    return np.where(texts.str.fullmatch("0[0-9]+"), np.nan, values)


# A column of text, and the evidence on what it holds. Work is done once for each distinct text.

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Missing among numbers, dates and true/false. Among words they are values: None is a religion and NA a region.
MISSING_WORDS = SPREADSHEET_ERRORS | {
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "missing", "unknown"),
    *("?", ".", "..", "-", "--", "–", "—"),
}
_SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class Evidence:
    """A column's texts under two conventions: the decimal marks "." and ",", or day first True and False."""

    readings: dict[Any, np.ndarray]
    counts: np.ndarray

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
    def matters(self) -> bool:
        """Whether the convention changes anything."""
        one, other = self.readings.values()
        return not np.array_equal(one, other, equal_nan=True)

    @property
    def shown(self) -> Any:
        """The convention that reads more rows, or None if neither does."""
        rows = {convention: self.counts[pd.notna(values)].sum() for convention, values in self.readings.items()}
        return max(rows, key=rows.__getitem__) if len(set(rows.values())) > 1 else None


class Cells:
    """`texts` are the distinct trimmed cells, `counts` their rows, and `codes` each row's place among them.

    `stored` marks the rows that a workbook holds as true numbers. They have a decimal point under either convention,
    and so are kept apart from typed text that looks the same. `padded_dash` is whether a dash had spaces after it.
    """

    fewest_for_bands = 9  # 0, 1, 2, 3+ are better kept as the groups that they are

    def __init__(self, values: pd.Series, stored: np.ndarray | None = None, padded_dash: bool = False) -> None:
        codes, written = _distinct(values)
        written = pd.Index(written.astype("str"))
        texts = pd.Index(trimmed(pa.array(written).fill_null("")), dtype="str")
        if not texts.equals(written):
            merged, texts = pd.factorize(texts)
            codes = merged[codes]
        self.stored = np.zeros(len(texts), dtype=bool)
        if stored is not None and stored.any():
            codes, distinct = pd.factorize(2 * codes + stored)
            texts, self.stored = texts[distinct // 2], distinct % 2 == 1
        self.codes, self.counts = codes.astype(np.min_scalar_type(-len(texts))), np.bincount(codes)
        self.texts = pd.Series(texts, dtype="str")
        self.lower = self.texts.str.lower()
        self.padded_dash = padded_dash
        self.blank = (self.texts == "").to_numpy()
        self.absent = self.blank | self.lower.isin(MISSING_WORDS).to_numpy()

    def rewritten(self, texts: pd.Series, blank: np.ndarray | bool = False) -> Self:
        """The same rows with other texts, or more of them taken as blank. Nothing has been worked out about these."""
        cells = copy.copy(self)
        for known in ("numbers", "_dates", "likely_kind"):
            vars(cells).pop(known, None)
        cells.texts, cells.lower, cells.blank = texts, texts.str.lower(), self.blank | blank
        cells.absent = cells.blank | cells.lower.isin(MISSING_WORDS).to_numpy()
        return cells

    def meant_as(self, kind: str | None) -> Self:
        """With the texts rewritten that are dates or numbers only because the analyst says so: 45322, TRUE, 3+."""
        if kind not in ("date", "number"):
            return self
        if kind == "date":
            return self.rewritten(_written_as_dates(self.texts))
        cells = self.rewritten(self.texts.mask(self.lower == "true", "1").mask(self.lower == "false", "0"))
        cells.fewest_for_bands = 1
        return cells

    @cached_property
    def numbers(self) -> Numbers:
        texts = self.texts.where(~self.absent, "")
        numbers = _parse_numbers(texts)
        point, comma = numbers.readings.values()
        numbers = replace(numbers, readings={".": point, ",": np.where(self.stored, point, comma)})
        return _with_open_bands(numbers, texts, self.fewest_for_bands)

    @cached_property
    def _dates(self) -> dict[bool, np.ndarray]:
        return _parse_dates(self.lower.where(~self.absent, ""))

    def evidence(self, kind: str) -> Evidence:
        """How the texts read as a "number" or as a "date"."""
        return Evidence(self.numbers.readings if kind == "number" else self._dates, self.counts)

    @cached_property
    def likely_kind(self) -> str:
        """The kind that at least half of the filled rows have: "date", "number", or else "category"."""
        if len(self.texts) > 4 * _SAMPLE_ROWS:  # spares a long column of names or ids from being parsed
            filled = self.codes[~self.absent[self.codes]]
            sample = self.texts.iloc[filled[:: len(filled) // _SAMPLE_ROWS + 1]]
            if Cells(sample).likely_kind == "category":
                return "category"
        half = max(self.counts[~self.absent].sum() / 2, 1)
        if self.counts[self.texts.str.contains("[0-9０-９–-]") | (self.lower == "inf")].sum() < half:
            return "category"
        if self.counts[self.lower.str.match(_DATE)].sum() >= half:
            return "date" if self.counts[self.evidence("date").readable].sum() >= half else "category"
        return "number" if self.counts[self.evidence("number").readable].sum() >= half else "category"

    def first_row(self, which: np.ndarray) -> int:
        """The position of the first row whose text is among `which`."""
        return int(np.argmax(which[self.codes]))


def _distinct(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes and texts. Millions of ids are not searched for repeats: one that stands twice is only read twice."""
    if len(values) > 200 * _SAMPLE_ROWS and values.iloc[:: len(values) // (20 * _SAMPLE_ROWS)].is_unique:
        return np.arange(len(values)), pd.Index(values)
    return pd.factorize(values, use_na_sentinel=False)


def are_values(texts: list[str]) -> np.ndarray:
    """Which of these texts are numbers or dates."""
    cells = Cells(pd.Series(texts, dtype="str"))
    return (cells.evidence("number").readable | cells.lower.str.match(_DATE).to_numpy())[cells.codes]


# From cells to values

_CONVENTIONS = {
    ".": "Read with a decimal point",
    ",": "Read with a decimal comma",
    True: "Read as dates with the day first",
    False: "Read as dates with the month first",
}
_SETTINGS = {"number": "decimal", "date": "day_first"}
# Texts that are nearly all different are ids or free text, in which case can matter.
_MOST_SPELLINGS = 50
# What a number does not keep, but a code does: the last zero of the tariff 1.10, and the minus of the grade 2-.
_LOST_IN_A_NUMBER = r"^([0-9]+[.,][0-9]*[1-9])0+$|^([0-9])-$"


class Inference:
    """Types the columns of one file. A column that leaves its convention open follows the others."""

    def __init__(
        self, names: Iterable[str], options: Options, log: Log, place: Callable[[int], str] | None = None
    ) -> None:
        self.log, self.options, known = log, options, pd.DataFrame(columns=list(names))
        self.place = place or (lambda position: f"row {position + 1}")  # where the analyst finds a row
        for name in sorted({*options.kinds, *options.codes} - {EVERY_COLUMN}):
            require_column(known, name)
        self.types, everywhere = options.kinds, options.codes.get(EVERY_COLUMN, [])
        self.missing = {name: MissingCodes([*everywhere, *options.codes.get(name, [])]) for name in known}
        # By column that stray texts kept from being numbers or dates, the options under which `convert` can finish.
        self.unfinished: dict[str, dict[str, Any]] = {}

    def without_codes(self, name: str, cells: Cells) -> Cells:
        """With the analyst's codes for missing taken as blank."""
        missing = self.missing[name]
        return cells.rewritten(cells.texts, missing.in_texts(cells.texts)) if missing.given else cells

    def run(
        self, columns: Mapping[str, Cells], compact: Collection[str] = (), comma_separated: bool = False
    ) -> dict[str, pd.Series]:
        """Each column's values. Those named in `compact` come as categories if they stay text."""
        self.comma_separated = comma_separated
        columns = {name: self.without_codes(name, columns[name]).meant_as(self.types.get(name)) for name in columns}
        shown: dict[str, set[Any]] = {"number": set(), "date": set()}
        typed = {}
        with progress.task("Recognising the columns", 2 * len(columns)) as advance:
            for name, cells in columns.items():
                if (kind := self.types.get(name) or cells.likely_kind) != "category":
                    evidence = cells.evidence(kind)
                    if name in self.types or (evidence.readable | cells.absent).all():
                        shown[kind] |= {evidence.shown} - {None}
                advance()
            for name, cells in columns.items():
                values = self._column(name, cells, shown)
                if name in compact and values.dtype == "str":
                    values = values.astype("category")
                typed[name] = pd.Series(values.array.take(cells.codes), copy=False)
                advance()
        for name, codes in self.options.codes.items():
            sought, where = (self.missing, "") if name == EVERY_COLUMN else ([name], f" of {name!r}")
            matched = set().union(*(self.missing[column].matched for column in sought))
            if idle := [code for key, code in MissingCodes(codes).given.items() if key not in matched]:
                given = self.log.option("missing_values")
                self.log.caution(f"No cell{where} holds {listing(idle)}, given in {given}. Check its spelling.")
        return typed

    def _column(self, name: str, cells: Cells, shown: dict[str, set[Any]]) -> pd.Series:
        """A value for each of the column's distinct texts."""
        kind = self.types.get(name) or cells.likely_kind
        if kind == "number":
            cells = self._with_dashes_settled(name, cells)
        if name not in self.types:
            if cells.blank.all():
                return pd.Series(np.nan, index=cells.texts.index)
            if _holds_truths(cells):
                if cells.lower.isin(["0", "1"]).any():
                    self.log.note("1 and 0 were read as the TRUE and FALSE beside them", name)
                truths = cells.lower.isin(["true", "1"])
                return self._blank_out(name, cells, truths.astype("boolean") if cells.absent.any() else truths)
            if kind == "number" and cells.numbers.is_code:
                self.log.note("Kept as text, so that codes keep their leading zeros and all their digits", name)
                return self._blank_out(name, cells, cells.texts)
        values = None if kind == "category" else self._values(name, cells, kind, shown[kind])
        return self._categories(name, cells) if values is None else values

    def _with_dashes_settled(self, name: str, cells: Cells) -> Cells:
        """A dash among numbers is missing, unless it is how an accounting format writes 0. That pads it with spaces."""
        dashes, amounts = cells.texts.isin(["-", "–", "—"]).to_numpy() & ~cells.blank, cells.texts[~cells.absent]
        if cells.texts.str.fullmatch(_ACCOUNTING_ZERO).any():
            self.log.note("A dash with a currency sign was read as 0, as accounting formats write it, in", name)
        meaning = self.options.dash
        if not dashes.any() or (meaning is None and (cells.numbers.readings["."] == 0).any()):
            return cells
        currency = bool(cells.numbers.units_used - {"", "%"})
        cents, thousands = amounts.str.contains(r"[.,]\d\d\D*$").all(), amounts.str.contains(r"\d[., ]\d{3}\b").any()
        if meaning is None and cells.padded_dash and (currency or cents or thousands):
            meaning = "zero"
        elif meaning is None and (cells.padded_dash or currency or (cents and thousands)):
            raise InputError(
                f"'-' in {name!r} ({self.place(cells.first_row(dashes))}) can mean 0, as in an accounting format, or "
                f"that the amount is unknown. Set {self.log.option('dash', 'zero')}, "
                f"or {self.log.option('dash', 'missing')}."
            )
        if meaning != "zero":
            return cells
        report, other = self.log.note if self.options.dash else self.log.caution, self.log.option("dash", "missing")
        report(f"A dash was read as 0, as accounting formats write it; set {other} if it means unknown in", name)
        return cells.rewritten(cells.texts.mask(dashes, "0"))

    def _values(self, name: str, cells: Cells, kind: str, shown: set[Any]) -> pd.Series | None:
        evidence = cells.evidence(kind)
        if not self._accepts(name, cells, kind, ~evidence.readable):
            given = getattr(self.options, _SETTINGS[kind])
            if evidence.disputed.any() and (given is not None or (len(shown) == 1 and evidence.shown is None)):
                self.unfinished[name] = {_SETTINGS[kind]: next(iter(shown)) if given is None else given}
            return None
        convention = self._convention(name, cells, kind, evidence, shown)
        values = evidence.readings[convention]
        if not self._accepts(name, cells, kind, pd.isna(values)):
            return None
        if kind == "number" and not self._accepts_units(name, cells):
            return None
        if (unread := pd.isna(values) & ~cells.absent).any():
            rows = counted(cells.counts[unread].sum(), "row")
            self.log.caution(f"In {name!r}, {listing(cells.texts[unread], 3)} is no {kind}, so is missing in {rows}.")
        if kind == "date" or convention == "," or cells.texts.str.contains(",").any():
            self.log.note(_CONVENTIONS[convention] if evidence.matters else f"Read as {kind}s", name)
        if kind == "date" and not cells.texts[pd.notna(values)].str.contains("^[^:]*[0-9]{4}").all():
            years = pd.DatetimeIndex(values).dropna().year
            self.log.caution(f"Two-digit years in {name!r} were taken to come last: {years.min()} to {years.max()}.")
        if kind == "number":
            self._point_out_losses(name, cells)
        if (
            kind == "number" and (coded := self.missing[name].in_numbers(values)).any()
        ):  # -999.000, now that it is settled
            self._note_missing(name, cells, coded)
            values = np.where(coded, np.nan, values)
        if kind == "number" and (np.abs(values) < EXACT_FLOATS).all() and (values == np.round(values)).all():
            values = values.astype(np.int64)
        return self._blank_out(name, cells, pd.Series(values))

    def _point_out_losses(self, name: str, cells: Cells) -> None:
        for band in cells.numbers.bands:
            rows = (cells.texts == band).to_numpy()
            edge, count = label(cells.numbers.readings["."][rows][0]), counted(cells.counts[rows].sum(), "row")
            self.log.caution(f"In {name!r}, {band!r} was read as {edge} ({count}), though the true values may differ.")
        texts = cells.texts[~cells.absent & ~cells.stored]
        longer = texts[texts.str.match(_LOST_IN_A_NUMBER)]
        shorter = longer.str.replace(_LOST_IN_A_NUMBER, r"\1\2", regex=True)
        if name not in self.types and (both := shorter.isin(texts)).any():
            self.log.caution(
                f"{name!r} has both {shorter[both].iloc[0]!r} and {longer[both].iloc[0]!r}, and was read as numbers. "
                f"If these are codes, set {self.log.option('types', {name: 'category'})}."
            )

    def _accepts(self, name: str, cells: Cells, kind: str, unread: np.ndarray) -> bool:
        """False, with a warning, if stray texts keep the column from being of this kind."""
        strays = unread & ~cells.absent
        if name in self.types or not strays.any():
            return True
        if cells.stored.any() and (disputed := cells.evidence(kind).disputed).any():
            # Once the column is text, its true numbers would vouch for a decimal point in these.
            self.log.caution(
                f"{name!r} has {listing(cells.texts[disputed], 3)} as text among true numbers, which can be read in "
                f"two ways. List {listing(cells.texts[strays], 3)} in {self.log.option('missing_values')} "
                f"and set {self.log.option('decimal')}."
            )
        self.log.untyped.append(
            f"{name!r} holds mostly {kind}s but was kept as text, because of {listing(cells.texts[strays], 3)} "
            f"(first on {self.place(cells.first_row(strays))}). Correct the file, list these in missing_values, "
            f"or settle it with types={{{name!r}: {kind!r}}} or types={{{name!r}: 'category'}}."
        )
        return False

    def _convention(self, name: str, cells: Cells, kind: str, evidence: Evidence, shown: set[Any]) -> Any:
        setting = _SETTINGS[kind]
        option = self.log.option(setting)
        if (given := getattr(self.options, setting)) is not None:
            return given
        if evidence.shown is not None:
            if len(shown) > 1:
                self.log.caution(f"The columns disagree on {option}; check those. {_CONVENTIONS[evidence.shown]}", name)
            return evidence.shown
        if not evidence.disputed.any():
            return next(iter(evidence.readings))
        if len(shown) == 1:
            report = self.log.caution if cells.stored.any() else self.log.note
            report(f"Ambiguous alone, so read as the other columns are; set {option} to change that", name)
            return next(iter(shown))
        row = cells.first_row(evidence.disputed)
        where = f"{cells.texts[cells.codes[row]]!r} in {name!r} ({self.place(row)})"
        meanings = {
            convention: label(pd.Series(values).iloc[cells.codes[row]])
            for convention, values in evidence.readings.items()
        }
        if kind == "number" and self.comma_separated and not shown:
            self.log.caution(
                f"{where} was read as {meanings['.']}, as is usual in a comma-separated file. "
                f"Set {self.log.option(setting, ',')} if it means {meanings[',']}, "
                f"or {self.log.option(setting, '.')} to confirm."
            )
            return "."
        choices = ", or ".join(f"{self.log.option(setting, way)} for {meaning}" for way, meaning in meanings.items())
        raise InputError(f"{where} can be read in two ways, and nothing in the file settles it. Set {choices}.")

    def _accepts_units(self, name: str, cells: Cells) -> bool:
        units, mixed = cells.numbers.units_used, cells.numbers.mixes_units
        if mixed:
            self.log.caution(
                f"{name!r} mixes units ({listing(sorted(unit or 'none' for unit in units))}), "
                + ("which were dropped." if name in self.types else "so it was kept as text. Give it one unit.")
            )
        elif "%" in units:
            self.log.note("Per cent signs were dropped, so that 12% is 12", name)
        elif units - {""}:
            self.log.note("Currency signs were dropped", name)
        return not mixed or name in self.types

    def _blank_out(self, name: str, cells: Cells, values: pd.Series) -> pd.Series:
        if not cells.absent.any():
            return values
        if "none" in set(cells.lower[cells.absent & ~cells.blank]) and values.dtype.kind == "f":
            self.log.caution("'None' among numbers was read as missing; correct the file if it means 0", name)
        self._note_missing(name, cells, cells.absent)
        return values.mask(cells.absent)

    def _note_missing(self, name: str, cells: Cells, missing: np.ndarray) -> None:
        if (words := missing & (cells.texts != "").to_numpy()).any():
            self.log.note(f"{listing(cells.texts[words], 4)} was read as missing in", name)

    def _categories(self, name: str, cells: Cells) -> pd.Series:
        missing = cells.blank | cells.lower.isin(SPREADSHEET_ERRORS).to_numpy()
        if name in self.types and cells.likely_kind != "category":  # NA among codes that look like numbers
            missing = cells.absent
        self._note_missing(name, cells, missing)
        texts = cells.texts.mask(missing) if missing.any() else cells.texts
        if not cells.texts.str.isascii().all():  # macOS stores an accent apart from its letter
            texts = texts.str.normalize("NFC").str.replace("\xa0", " ")
        if name in self.types or len(texts) > max(_MOST_SPELLINGS, len(cells.codes) / 2):
            return texts
        commonest_first = texts[np.argsort(-cells.counts, kind="stable")].dropna()
        spelling = commonest_first.groupby(commonest_first.map(_without_case), sort=False).transform("first")
        if (changed := spelling != commonest_first).any():
            rows = counted(cells.counts[spelling.index[changed]].sum(), "row")
            # A word means the same in any case. A code of a few letters may not.
            report = self.log.caution if (spelling[changed].str.len() <= 3).any() else self.log.note
            report(
                f"In {name!r}, {listing(commonest_first[changed], 4)} became {listing(spelling[changed].unique(), 4)}, "
                f"differing only in case or spacing ({rows}). "
                f"Set {self.log.option('types', {name: 'category'})} to keep them apart."
            )
        return spelling.reindex(texts.index)


def _holds_truths(cells: Cells) -> bool:
    """Whether the cells are all TRUE or FALSE, or 1 and 0 among those, as where two sheets were pasted together."""
    filled = cells.lower[~cells.absent] if len(cells.texts) <= _MOST_SPELLINGS else cells.lower[:0]
    return bool(filled.isin(["true", "false", "1", "0"]).all() and filled.isin(["true", "false"]).any())


def _without_case(text: str) -> str:
    """Nobody types mA or pH by accident, so a capital after a small first letter is kept."""
    words = " ".join(unicodedata.normalize("NFKC", text).split())
    return words if words[:1].islower() and words[1:2].isupper() and len(words) <= 3 else words.casefold()


_CONVENTION = {"number": "the decimal mark", "date": "the order of day and month"}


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
    try:
        inference = Inference([name], Options(types={name: kind}, dash="missing", **settled), Log())
        read = inference.run({name: Cells(as_category(values))})[name]
    except InputError:
        raise InputError(
            f"Some texts in {name!r} can be read as two different {kind}s. Read the file again with "
            f"{_CONVENTION[kind]} set, and then set the type. Or convert the column yourself."
        ) from None
    return clean_column(read.set_axis(values.index).rename(values.name))
