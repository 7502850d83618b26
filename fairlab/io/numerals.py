"""Numbers as people write them: 1,234.5, 1.234,5, € 1 234, (12), 12.5%."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|kr\.?|zł|Kč|Rs\.?"
)
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?) ?(?P<before>(?:{_CURRENCY}|%)?) ?(?P<inner>[(-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][+-]?\d+)?)"
    rf"(?P<shut>\)?) ?(?P<after>(?:{_CURRENCY}|%)?)(?P<last>[)-]?)$"
)
_TOP_BAND = r"(?i)(?:>=?|≥|over) ?[0-9]+|[0-9]+ ?(?:\+|(?:or|and) (?:more|over|older|above))"
_BOTTOM_BAND = r"(?i)(?:<=?|≤|under) ?[0-9]+|[0-9]+ (?:or|and) (?:less|under|younger|below)"
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_LOOKALIKES = {"[\xa0\u2009\u202f]": " ", "[−–]": "-", "’": "'"}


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


def parse_numbers(texts: pd.Series) -> Numbers:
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


def with_open_bands(numbers: Numbers, texts: pd.Series, fewest: int) -> Numbers:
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
