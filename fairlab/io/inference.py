"""Columns of text turned into numbers, dates and categories, with nothing guessed in silence."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairlab._utils import progress
from fairlab._utils.frames import EXACT_FLOATS, counted, label, listing
from fairlab.errors import InputError
from fairlab.io.cells import SPREADSHEET_ERRORS, Cells, Evidence
from fairlab.io.log import Log
from fairlab.io.options import Options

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


@dataclass
class Inference:
    """Types the columns of one file. A column that leaves its convention open follows the others."""

    log: Log
    options: Options
    types: Mapping[str, str]
    place: Callable[[int], str] = lambda position: f"row {position + 1}"  # where the analyst finds a row
    comma_separated: bool = False

    def run(self, columns: Mapping[str, Cells], compact: Collection[str] = ()) -> dict[str, pd.Series]:
        """Each column's values. Those named in `compact` come as categories if they stay text."""
        columns = {name: cells.meant_as(self.types.get(name)) for name, cells in columns.items()}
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
        return typed

    def _column(self, name: str, cells: Cells, shown: dict[str, set[Any]]) -> pd.Series:
        """A value for each of the column's distinct texts."""
        kind = self.types.get(name) or cells.likely_kind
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

    def _values(self, name: str, cells: Cells, kind: str, shown: set[Any]) -> pd.Series | None:
        evidence = cells.evidence(kind)
        if not self._accepts(name, cells, kind, ~evidence.readable):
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
            self.log.caution("Two-digit years were taken to come last and to mean 1969 to 2068; check them in", name)
        if kind == "number":
            self._point_out_losses(name, cells)
        if kind == "number" and (coded := cells.missing.in_numbers(values)).any():  # -999.000, now that it is settled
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
