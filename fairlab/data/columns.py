"""What one column's name and cells say about it: its words, whether it is an id, its type and its extreme values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairlab._utils import progress, resources
from fairlab._utils.frames import as_floats, kind_of
from fairlab._utils.text import label
from fairlab.io.columns import MISSING_WORDS, Cells, convert, matches
from fairlab.stats.estimates import MIN_ROWS, Floats

_UNKNOWN = re.compile(
    r"\bnot? (?:available|applicable|provided|stated|reported|specified|recorded|disclosed|given|known|answer|response)"
    r"|\bun(?:known|specified|disclosed|recorded|reported|available|stated)\b|\bmissing\b|^(?:9{2,}|8{3,}|-9+)$"
)
# A refusal, or a negation before a verb of telling: "Rather not say", "Did not self-identify".
_WITHHELD = re.compile(
    r"\b(?:declined?|refused?|withheld|prefer(?:s|red)? not)\b"
    r"|(?:\bnot|n.t)\b.*\b(?:know|wish|say|answer|disclos|declar|identify|respond|specify)"
)
_GOOD = (
    r"(?:approv|grant|accept|admit|hire|select|promot|success|eligib|qualif|offer|award|shortlist|favou?rab|suitab"
    r"|releas|satisf|genehmig|bewillig|angenommen|accord|aprobad|aceptad|goedgekeurd)\w*|good|pass(?:ed)?|(?:re)?paid"
)
_ADVERSE = (
    r"(?:reject|refus|declin|fail|default|recid|reoffen|fraud|dismiss|terminat|revok|arrest|convict|delinquen"
    r"|abgelehnt|rejet|rechaz|deneg|afgewezen)\w*|den(?:y|ie[ds]|ial)|bad|poor|fired|adverse|risky?"
    rf"|(?:un|in|dis|non)(?:{_GOOD})"
)
_NEGATIONS = {"not", "no", "non", "never", "nicht"}
_YES, _NO = {"yes", "y", "true", "1", "ja", "oui", "sí", "si"}, {"no", "n", "false", "0", "nein", "nee", "non"}
_PROTECTED = {
    "sex": {"sex", "gender", "male", "female"},
    "race": {"race"},
    "ethnicity": {"ethnicity", "ethnic"},
    "disability": {"disability", "disabled"},
    "pregnancy": {"pregnant", "pregnancy"},
    **{word: {word} for word in ("age", "religion", "nationality", "orientation", "caste")},
}


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def attributes_in(name: str) -> set[str]:
    """The commonly protected attributes that a column's name mentions."""
    words = words_of(name)
    return {attribute for attribute, names in _PROTECTED.items() if words & names}


def is_age(name: str) -> bool:
    return bool(words_of(name) & {"age", "years", "birth", "born"})


def means_unknown(level: str) -> bool:
    """Whether a value says that nothing was recorded. "None" does not: it is a religion too."""
    text = level.lower().replace("_", " ").strip()
    return text in MISSING_WORDS - {"none"} or not text or bool(_UNKNOWN.search(text))


def is_unknown_group(level: str) -> bool:
    """The same, or that people would not say, or `is_joint`. Among outcomes, "declined" means something else."""
    return means_unknown(level) or bool(_WITHHELD.search(level.lower())) or is_joint(level)


def is_joint(level: str) -> bool:
    """Whether a value says that the row is about people from different groups, as a couple's application is."""
    return level.strip().lower() == "joint"


def answer(level: str) -> int:
    """1 for a way to write yes, -1 for no or a negation, and otherwise 0."""
    word = level.strip().lower()
    return (word in _YES) - (word in _NO or bool(words_of(level) & _NEGATIONS))


def names_harm(text: str) -> bool:
    return any(re.fullmatch(_ADVERSE, word) for word in words_of(text))


def tone(text: str) -> int:
    """1 for good news ("Approved", "No default"), -1 for bad ("Ineligible", "Not hired"), and otherwise 0."""
    words = words_of(text)
    if adverse := [word for word in words if re.fullmatch(_ADVERSE, word)]:
        # Only a negation directly in front counts: "Rejected, no income" is still bad news.
        negated = rf"(?<![^\W_])(?:{'|'.join(_NEGATIONS)}|low)[ _-]?"
        return 1 if all(re.search(negated + word, text.lower()) for word in adverse) else -1
    if any(re.fullmatch(_GOOD, word) for word in words):
        return -1 if words & _NEGATIONS else 1
    return 0


_ID_WORDS = {"id", "uuid", "guid", "identifier"}
# What R, pandas and our reader call the row numbers of an exported table. The second kind could name a measure too.
_ROW_NUMBERS = re.compile(r"(?i)row[ _.]?(?:names?|numbers?|num|no)|unnamed: 0(?:\.\d)?|\.\.\.1")
_MAYBE_ROW_NUMBERS = {"X", "index", "row", "column 1"}
_NAME_WORDS = {"name", "surname", "forename", "firstname", "lastname", "fullname"}
_WHOSE_NAME = {"first", "middle", "last", "full", "given", "family", "applicant", "candidate", "employee", "customer"}
_WEIGHT = re.compile(r"wgt$|^perwt$|^pweight$|(?:sampl|survey|instance)[a-z]*[ _.-]?weight")
_FIRST_ROWS = 2_000
_MOST_BANDS = 50


def is_crowded(values: pd.Series) -> bool:
    """Whether a cleaned column has too many categories to be a feature."""
    if kind_of(values) != "category":
        return kind_of(values) == "vector"
    return values.dtype != "category" or len(values.cat.categories) > resources.limit("levels")


class Mistyped(NamedTuple):
    kind: str  # what most rows hold: "number" or "date"
    strays: list[str]  # the texts that are not of that kind
    lossy: bool  # whether converting it would mix units or blank bands


def mistyped(values: pd.Series) -> Mistyped | None:
    """What a category really holds, if most of its rows are dates, or numbers that are neither codes nor bands."""
    if kind_of(values) != "category":
        return None
    if values.dtype == "category" and not matches(values.cat.categories, ".*[0-9０-９].*").any():
        return None
    step = len(values) // _FIRST_ROWS
    if step > 1 and (some := values.iloc[::step].dropna()).size and Cells.of(some).likely_kind == "category":
        return None
    cells = Cells.of(values)
    if (kind := cells.likely_kind) == "category" or (parsed := cells.parsed(kind)).is_code:
        return None
    read = parsed.readable if parsed.convention is None else pd.notna(parsed.readings[parsed.convention])
    stray = ~read & ~cells.blank
    # "25-34" and ">60%" say something about a person, where "pending" does not.
    bands = stray & matches(cells.texts, ".*[0-9].*")
    banded = bool(bands.sum() > 1 or cells.counts[bands].sum() > 0.02 * len(values))
    if kind == "number" and banded and len(cells.texts) <= _MOST_BANDS:
        return None
    return Mistyped(kind, list(cells.texts[stray]), banded or parsed.mixes_units)


def named_as_id(name: str) -> bool:
    return bool(words_of(name) & _ID_WORDS or _ROW_NUMBERS.fullmatch(name))


def names_people(name: str) -> bool:
    """Whether a column is called as people's own names are: "name" and "applicant surname", but not "job name"."""
    words = words_of(name)
    return bool(words & _NAME_WORDS) and words <= _NAME_WORDS | _WHOSE_NAME


def names_weight(name: str) -> bool:
    """Whether a column is called as sampling weights are. A bare "weight" may be a person's."""
    return bool(_WEIGHT.search(name.lower()))


def count_distinct(values: pd.Series) -> int:
    """As `nunique`, without a table of millions of texts if they count upward as ids do: "A9", "A10"."""
    progress.checkpoint()
    if values.dtype == "str" and len(values) > _FIRST_ROWS and not values.hasnans:
        growth = np.diff(values.str.len())
        if ((growth > 0) | ((growth == 0) & (values.array[1:] > values.array[:-1]))).all():
            return len(values)
    return values.nunique()


def _mostly_distinct(values: pd.Series, share: float) -> bool:
    # The first rows settle it for most columns, without a pass over millions.
    first = values.iloc[:_FIRST_ROWS]
    return first.nunique() >= share * first.count() and count_distinct(values) >= share * values.count()


def is_free_text(values: pd.Series) -> bool:
    if kind_of(values) != "category":
        return False
    texts = pd.Series(values.iloc[: 10 * _FIRST_ROWS].dropna().unique()).astype("str")
    wordy = len(texts) >= MIN_ROWS and texts.str.count(" ").mean() >= 2
    return bool(wordy and _mostly_distinct(values, 0.5) and mistyped(values) is None)


def is_constant(values: pd.Series) -> bool:
    """Whether every row holds one value, or none."""
    return values.iloc[:_FIRST_ROWS].nunique(dropna=False) == 1 and values.nunique(dropna=False) == 1


def is_id(name: str, values: pd.Series) -> bool:
    rows, kind = values.count(), kind_of(values)
    if kind == "date" or rows < (2 if named_as_id(name) else MIN_ROWS):
        return False
    if named_as_id(name):
        return _mostly_distinct(values, 0.9)
    if kind == "category":
        return _mostly_distinct(values, 0.9) and mistyped(values) is None
    if name in _MAYBE_ROW_NUMBERS and not (values % 1).any() and (values.diff().iloc[1:] > 0).all():
        return True
    # Amounts are all different too, but they do not fill their range as a counter does.
    span = float(values.max()) - float(values.min())
    counter = 0.9 * rows - 1 <= span < 1.1 * rows and not (values % 1).any()
    return bool(counter and _mostly_distinct(values, 0.9) and span < 1.1 * values.nunique())


@dataclass(frozen=True, eq=False)
class Tally:
    """Rising distinct `values`, and the `people` at each."""

    values: Floats
    people: Floats

    @classmethod
    def of(cls, numbers: Floats, counts: Floats | None = None) -> Self:
        """Missing numbers are passed over. `counts` are the people in each row, by default one."""
        progress.checkpoint()
        values, people = np.unique(numbers, return_counts=True)
        if counts is not None:
            people = np.bincount(np.searchsorted(values, numbers), counts, len(values))
        return cls(values, people.astype(float)).where(~np.isnan(values))

    @cached_property
    def running(self) -> Floats:
        """The people before each value, and then all of them."""
        return np.r_[0, self.people.cumsum()]

    @property
    def total(self) -> float:
        return float(self.running[-1])

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(self.values[chosen], self.people[chosen])

    def up_to(self, value: float) -> float:
        """The people at or below a value."""
        return float(self.running[np.searchsorted(self.values, value, side="right")])

    def quantiles(self, shares: ArrayLike) -> Floats:
        """The lowest values that have these shares of the people at or below them."""
        return self.values[np.searchsorted(self.running[1:], self.total * np.asarray(shares))]

    def ranks(self) -> Floats:
        """For each value, the share of people below it plus half of those at it."""
        return (self.running[1:] - self.people / 2) / self.total

    def mean_and_spread(self) -> tuple[float, float]:
        """The mean and the standard deviation, however large or small the unit."""
        size = np.abs(self.values).max() or 1.0
        mean = np.average(self.values / size, weights=self.people)
        variance = np.average((self.values / size - mean) ** 2, weights=self.people)
        return float(size * mean), float(size * np.sqrt(variance))


# A value stands apart beyond a gap this many times as wide as the range of the rest. A long tail has no such gap.
_GAP = 3
_MOST_SLIPS = 0.02  # as a share of the people; more than that are a population, not slips
_OUTERMOST = 6
_CODE = re.compile(r"9+[6-8]?|77+|88+|1111+")


@dataclass(frozen=True)
class Extremes:
    """The ordinary values run from `low` to `high`. Outside lie `codes` for unknown and other `outliers`."""

    low: float = -np.inf
    high: float = np.inf
    codes: tuple[float, ...] = ()
    outliers: tuple[float, ...] = ()
    people: int = 0

    def __bool__(self) -> bool:
        return bool(self.people)


def extremes_in(values: pd.Series, counts: Floats | None, unknown: Sequence[Any] = (), as_is: bool = False) -> Extremes:
    """Of a cleaned column. The values named as `unknown` are codes, and in a column taken `as_is` no others are."""
    if kind_of(values) not in ("number", "date"):
        return Extremes()
    tally = Tally.of(as_floats(values), counts)
    given = as_floats(convert(pd.Series(map(label, unknown)), kind_of(values))) if unknown else np.empty(0)
    named = np.isin(tally.values, given)
    found = Extremes() if as_is else find_extremes(tally.where(~named))
    codes = tuple(sorted([*found.codes, *tally.values[named].tolist()]))
    return replace(found, codes=codes, people=found.people + int(tally.people[named].sum()))


def find_extremes(tally: Tally) -> Extremes:
    """What stands apart in a column, if it has enough other values to tell."""
    if len(tally.values) < 3 or tally.total < MIN_ROWS:
        return Extremes()
    suspect = _may_be_codes(tally)
    rest = tally.where(~suspect)
    if len(rest.values) < 2:
        return Extremes()
    mirrored = Tally(-rest.values[::-1], rest.people[::-1])
    low, high = -_highest_ordinary(mirrored), _highest_ordinary(rest)
    values, reach = tally.values, _GAP * (high - low)
    # Among counts and amounts, a negative code needs no gap. But -1 may be a step of a scale that has a 0.
    coded = suspect & ((values > high + reach) | (values < low - reach) | ((values < 0) & (low >= (values == -1))))
    outlying = ~suspect & ((values < low) | (values > high))
    ordinary = values[~coded & ~outlying]
    codes, outliers = tuple(values[coded].tolist()), tuple(values[outlying].tolist())
    return Extremes(float(ordinary[0]), float(ordinary[-1]), codes, outliers, int(tally.people[coded | outlying].sum()))


def _may_be_codes(tally: Tally) -> np.ndarray:
    """Which values are written as codes are (-9, 998, 8888, 999.9), or lie at an end and are too common for slips."""
    values = tally.values
    suspect = np.zeros(len(values), dtype=bool)
    for place in {*range(len(values))[:_OUTERMOST], *range(len(values))[-_OUTERMOST:]}:
        value = values[place]
        digits = label(abs(value)).replace(".", "")
        common = tally.people[place] > max(_MOST_SLIPS * tally.total, 2) and len(values) > MIN_ROWS
        at_an_end = place in (0, len(values) - 1) and value != 0
        suspect[place] = value == -1 or bool(_CODE.fullmatch(digits)) or (common and at_an_end)
    return suspect


def _highest_ordinary(tally: Tally) -> float:
    """The last value before the first wide gap that only a few people lie beyond."""
    few = max(_MOST_SLIPS * tally.total, 2)
    # Slips at the other end must not widen the range.
    floor = tally.values.take(np.searchsorted(tally.running[1:], few, side="right"), mode="clip")
    first = int(np.searchsorted(tally.running[1:], tally.total - few))
    values, beyond = tally.values[first:], tally.total - tally.running[first + 1 : -1]
    # Where nearly all share one value, such as 0, the others are all that shows the range, and they have to be many.
    varied = tally.total - beyond - tally.people.max()
    span = values[:-1] - floor
    wide = (span > 0) & (np.diff(values) > _GAP * span) & (varied >= 10 * beyond)
    return float(values[np.argmax(wide)] if wide.any() else values[-1])
