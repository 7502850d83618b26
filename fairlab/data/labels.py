"""What columns, values, groups and outcomes are called in English, with the user's labels or without."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import kind_of
from fairlab._utils.text import label
from fairlab.data.binning import MISSING
from fairlab.data.spec import FAVOURABLE, MEDIAN, UNFAVOURABLE, Spec

CROSS = " × "
OTHERS = "everyone else"
_EDGE = r"-?\d[\d,.e+-]*"
_RANGE = re.compile(rf"≤ (?P<most>{_EDGE})|> (?P<over>{_EDGE})(?: to (?P<to>{_EDGE}))?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ANSWERS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_SEXES = dict.fromkeys(["female", "woman", "women"], "women") | dict.fromkeys(["male", "man", "men"], "men")
_INITIALS = {"f": "women", "m": "men"}
_LOGARITHM = re.compile(r"(?<![a-z])(?:log(?:arithm)?|ln|(?:log|ln?)(?:wage|pay|sal|inc|earn|price)\w*)(?![a-z])", re.I)
_CURRENCY = re.compile(r"[A-Z]{0,2}[$£€¥₹₩₪₦₱]")


class _Name(NamedTuple):
    """A group as a `noun` that can stand alone ("women"), if it has one, and as a phrase that follows a noun."""

    noun: str
    qualifier: str


@dataclass(frozen=True, eq=False)
class Words:
    """The names of things under one Spec. `dataset.words` also knows the columns' kinds and the outcome's values.

    Examples
    --------
    >>> from fairlab import Spec
    >>> words = Words.of(Spec("pay", amount=True, unit="$", labels={"yrs": "years of service"}))
    >>> words.condition("yrs", "≤ 5"), words.group("sex", "Female"), words.amount(5_782, -3_724, 15_289)
    ('years of service 5 or under', 'women', '$5,800')
    """

    spec: Spec
    frame: pd.DataFrame | None = None
    outcomes: pd.DataFrame | None = None

    @classmethod
    def of(cls, spec: Spec | None = None) -> Self:
        """The words of a Spec alone. Without one, nothing has a label."""
        return cls(spec or Spec("outcome"))

    def column(self, name: str) -> str:
        """A column's label, or its name with spaces for underscores. A crossing is "race and sex"."""
        return " and ".join(self.spec.labels.get(part) or part.replace("_", " ").strip() for part in name.split(CROSS))

    def columns(self, names: Iterable[str], most: int = 3) -> str:
        """Several columns: "debt, income and age"."""
        return joined([self.column(name) for name in names], most)

    def value(self, column: str, value: Any) -> str:
        """A level by itself, for an axis or a cell: its label, a range such as "38 to 48", or its own text."""
        if len(parts := _crossed(column, label(value))) > 1:
            return ", ".join(self.value(*part) for part in parts)
        text = label(value)
        return self.spec.value_label(column, text) or self._range(column, text) or _plain(text)

    def condition(self, column: str, value: Any, negated: bool = False) -> str:
        """A level with its column: "age 38 to 48", "education “Masters”", "no income recorded"."""
        if len(parts := _crossed(column, label(value))) > 1:
            return " and ".join(self.condition(*part) for part in parts)
        name, text = self.column(column), label(value)
        if text == MISSING and not self.spec.value_label(column, text):
            return f"{name} recorded" if negated else f"no {name} recorded"
        return f"{name} {'other than ' if negated else ''}{self._quoted(column, text)}"

    def clause(self, column: str, value: Any, negated: bool = False) -> str:
        """A `condition` that can follow "if": "age is 38 to 48", "no income is recorded"."""
        name, text = self.column(column), label(value)
        given = self.spec.value_label(column, text)
        if text == MISSING and not given:
            return f"{name} is recorded" if negated else f"no {name} is recorded"
        return f"{name} is {'not ' if negated else ''}{f'“{given}”' if given else self._quoted(column, text)}"

    def group(self, attribute: str, group: Any, people: str = "people") -> str:
        """The people of a group or a crossing: "Black applicants", "women aged 25 or under", "the Asian group"."""
        if group == OTHERS:
            return OTHERS
        names = [self._name(*part) for part in _crossed(attribute, label(group))]
        # "The Asian group" takes no qualifier well, so in a crossing it becomes one.
        head = next((name for name in names if name.noun and (len(names) == 1 or name.noun[:4] != "the ")), None)
        return " ".join([head.noun if head else people, *(name.qualifier for name in names if name is not head)])

    def people(self, attribute: str, *groups: str) -> str:
        """What these groups' labels all call their members, such as "applicants", or else "people"."""
        names = [(self.spec.value_label(attribute, group) or "").split() for group in groups]
        last = {name[-1] if len(name) > 1 else "" for name in names}
        return noun if len(last) == 1 and (noun := last.pop()).endswith("s") else "people"

    def outcome(self, favourable: bool = True) -> str:
        """One side of the outcome, to head a sentence or an axis: "denied", "not released", "income “>50K”"."""
        spec, name = self.spec, self.column(self.spec.outcome)
        if spec.cutoff is not None:
            return f"{name} {self._side_of_cutoff(favourable)}"
        if spec.amount:
            return name
        wanted, others = self._sides if favourable else self._sides[::-1]
        return self._side(spec.outcome, wanted, others)

    def truth(self, favourable: bool = True) -> str:
        """One side of the truth column, likewise."""
        spec = self.spec
        wanted = list(map(label, several(spec.favourable if spec.truth_favourable is None else spec.truth_favourable)))
        return self._side(spec.truth or "truth", *((wanted, []) if favourable else ([], wanted)))

    def amount(self, value: float, low: float = math.nan, high: float = math.nan) -> str:
        """An amount with its unit, to the digits that the interval supports, or without one to three digits."""
        reach = (high - low) / 20
        if not (math.isfinite(reach) and reach > 0):
            reach = min(abs(value) / 100, 1)
        text, unit = number(abs(value), places_for(reach)), self.spec.unit or ""
        sign = "−" if value < 0 and text.strip("0.") else ""
        return f"{sign}{unit}{text}" if _CURRENCY.fullmatch(unit) else f"{sign}{text} {unit}".strip()

    @property
    def outcome_is_logarithm(self) -> bool:
        """Whether the outcome is named as a logarithm, of whose mean a per cent would mislead."""
        return bool(_LOGARITHM.search(f"{self.spec.outcome} {self.column(self.spec.outcome)}"))

    def _quoted(self, column: str, text: str) -> str:
        shown = self.value(column, text)
        return shown if shown != text or re.fullmatch(_EDGE, text) else f"“{text}”"

    def _range(self, column: str, text: str) -> str:
        if not (found := _RANGE.fullmatch(text)):
            return ""
        most, over, to = found.groups()
        if _DATE.fullmatch(most or over):
            return f"up to {most}" if most else f"after {over}" + (f", up to {to}" if to else "")
        most, over, to = (edge and _without_noise(edge) for edge in (most, over, to))
        if most or not to:
            return f"{most} or under" if most else f"over {over}"
        if not self._is_whole(column):
            return f"over {over}, up to {to}"
        first, last = (math.floor(float(edge.replace(",", ""))) for edge in (over, to))
        ends = dict.fromkeys(f"{end:,}" if abs(end) >= 10_000 else str(end) for end in (first + 1, last))
        return " to ".join(ends)

    def _is_whole(self, column: str) -> bool:
        if column not in self._whole:
            numbers = self.frame is not None and column in self.frame and kind_of(self.frame[column]) == "number"
            self._whole[column] = numbers and not np.nan_to_num(self.frame[column].to_numpy() % 1).any()  # type: ignore[index]
        return self._whole[column]

    @cached_property
    def _whole(self) -> dict[str, bool]:
        return {}

    def _name(self, column: str, text: str) -> _Name:
        name, word = self.column(column), text.strip().lower()
        if given := self.spec.value_label(column, text):
            # "Black applicants" names people, and "Black" only describes them.
            return _Name(given, f"among {given}") if is_plural(given) else _in_group(_SEXES.get(given.lower(), given))
        if text == MISSING:
            return _Name("", f"with no {name} recorded")
        if shown := self._range(column, text):
            return _Name("", f"aged {shown}" if name.lower() == "age" else f"with {name} {shown}")
        if name.lower() == "age" and word.isdecimal():
            return _Name("", f"aged {text}")
        if word in _SEXES or (word in _INITIALS and re.search("sex|gender", column, re.IGNORECASE)):
            return _in_group((_SEXES | _INITIALS)[word])
        if (answer := _answer(name, word)) is not None:
            return _Name("", f"{'' if answer else 'not '}marked “{name}”")
        if len(word) > 2 and word[0].isalpha() and word != "other" and not self._is_shared(column, text):
            return _in_group(text)
        return _Name("", f"with {name} {self._coded(column, [text])}")

    def _is_shared(self, column: str, text: str) -> bool:
        """Whether another protected attribute has a group of this name, which then needs its column."""
        others = [name for name in self.spec.protected if name != column]
        frame = pd.DataFrame() if self.frame is None else self.frame
        return any(text in getattr(frame[name].dtype, "categories", ()) for name in others if name in frame)

    @cached_property
    def _sides(self) -> tuple[list[str], list[str]]:
        """The outcome's favourable values and its unfavourable ones."""
        if self.outcomes is None:
            return [label(value) for value in several(self.spec.favourable)], []
        values = self.outcomes.groupby("side")["value"].agg(list)
        return values.get(FAVOURABLE, list(map(label, several(self.spec.favourable)))), values.get(UNFAVOURABLE, [])

    def _side(self, column: str, wanted: list[str], others: list[str]) -> str:
        """The `wanted` values of a column, by their own name where they have one and else as not the `others`."""
        if verb := self._verb(column, wanted):
            return verb
        if verb := self._verb(column, others):
            return verb.removeprefix("not ") if verb.startswith("not ") else f"not {verb}"
        if wanted == [MISSING]:
            return self.condition(column, MISSING)
        listed, negated = (others, "other than ") if len(others) == 1 < len(wanted) or not wanted else (wanted, "")
        return f"{self.column(column)} {self._coded(column, listed, negated)}"

    def _coded(self, column: str, values: list[str], negated: str = "") -> str:
        """Values after their column's name. A bare number is called a code: "sex coded 1"."""
        shown = [self._quoted(column, text) for text in values]
        return f"{'coded ' if all(map(str.isdecimal, shown)) else ''}{negated}{joined(shown, 3, 'or')}"

    def _verb(self, column: str, values: list[str]) -> str:
        """A side that can be told without its column: labelled values, a yes or a no, or a word such as "rejected"."""
        labels = [self.spec.value_label(column, text) for text in values]
        if labels and all(labels):
            return joined(list(dict.fromkeys(map(str, labels))), 3, "or")
        if len(values) != 1:
            return ""
        word, name = values[0].strip().lower(), self.column(column)
        if (answer := _answer(name, word)) is not None and not self.spec.value_labels.get(column):
            name = name.lower() if name.istitle() else name
            name = name if _is_participle(name) or column in self.spec.labels else f"marked “{name}”"
            return name if answer else f"not {name}"
        return word if _is_participle(word) else ""

    def _side_of_cutoff(self, favourable: bool) -> str:
        cutoff, above = self.spec.cutoff, (self.spec.favourable_side == "above") == favourable
        if cutoff == MEDIAN:
            return f"{'' if favourable else 'at or '}{'above' if above else 'below'} the median"
        side = "over" if above else "under"
        return f"{label(cutoff)} or {side}" if favourable else f"{side} {label(cutoff)}"


def _crossed(attribute: str, group: str) -> list[tuple[str, str]]:
    attributes, groups = attribute.split(CROSS), group.split(CROSS)
    return list(zip(attributes, groups, strict=True)) if len(attributes) == len(groups) else [(attribute, group)]


def _without_noise(edge: str) -> str:
    """An edge just above a value that was once a float32, such as 3.20000005, as that value reads: 3.2."""
    if not re.fullmatch(r"-?\d+\.\d{6,}", edge):
        return edge
    short = f"{float(edge):.5g}"
    return short if 0 < abs(float(short) / float(edge) - 1) < 1e-7 and "." in short else edge


def _plain(text: str) -> str:
    return "not recorded" if text == MISSING else text


def _in_group(name: str) -> _Name:
    if name in _SEXES.values():
        return _Name(name, f"among {name}")
    return _Name(f"the {name} group", f"in the {name} group")


def _answer(name: str, word: str) -> bool | None:
    """Whether a value means yes or no. A 1 does under a name such as "hired" or "male", and not under "action"."""
    return (_ANSWERS | {"1": True, "0": False} if _is_participle(name) or name.lower() in _SEXES else _ANSWERS).get(
        word
    )


def _is_participle(text: str) -> bool:
    return bool(re.fullmatch(r"(?:not )?(?:[a-z]{3,}ed|(?:re)?paid)", text.lower()))


def is_plural(name: str) -> bool:
    """Whether a label seems to name several people or things: "Black applicants", "women over 50", but not "status"."""
    head = re.split(r" (?:of|in|on|at|with|without|over|under|aged|since|from|who) |[,(]", name.lower())[0].strip()
    return head.endswith(("s", "men", "people", "staff", "children")) and not head.endswith(("ss", "us", "is"))


def joined(names: list[str], most: int = 3, last: str = "and") -> str:
    """ "a, b and c", or past `most` names "a, b, c and 4 more"."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def places_for(reach: float) -> int:
    """The decimal place of the first digit of `reach`. It is negative for tens and above."""
    return min(-math.floor(math.log10(reach)), 8) if math.isfinite(reach) and reach > 0 else 0


def number(value: float, places: int) -> str:
    """Rounded to `places`, with separators and a true minus sign."""
    return f"{round(value, places) + 0:,.{max(places, 0)}f}".replace("-", "−")


def capital(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]
