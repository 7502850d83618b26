"""What columns, values, groups and outcomes are called in English, with the user's labels or without.

A name or a value whose meaning fairlab cannot know is quoted, beside a word that says what it is: the column “chist”,
people whose ethnicity is “afam”, code 3 in “action taken”.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import kind_of
from fairlab._utils.text import label
from fairlab.data.binning import MISSING
from fairlab.data.spec import FAVOURABLE, MEDIAN, UNFAVOURABLE, Spec

CROSS = " × "
_EDGE = r"-?\d[\d,.e+-]*"
_RANGE = re.compile(rf"≤ (?P<most>{_EDGE})|> (?P<over>{_EDGE})(?: to (?P<to>{_EDGE}))?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ANSWERS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_SEXES = dict.fromkeys(["female", "woman", "women"], "women") | dict.fromkeys(["male", "man", "men"], "men")
_INITIALS = {"f": "women", "m": "men"}
# A value with one of these words can stand before a noun, as in "Black women".
_ORIGIN = re.compile(r"\b(?:white|black|asian|hispanic|latin[oax]|african|caucasian|indian|native|islander)\b", re.I)
_LOGARITHM = re.compile(r"(?<![a-z])(?:log(?:arithm)?|ln|(?:log|ln?)(?:wage|pay|sal|inc|earn|price)\w*)(?![a-z])", re.I)
_CURRENCY = re.compile(r"[A-Z]{0,2}[$£€¥₹₩₪₦₱]")


class _Name(NamedTuple):
    """A group as one of three: a `noun` ("women"), an `adjective` ("Black"), or a `qualifier` that follows a noun."""

    noun: str = ""
    adjective: str = ""
    qualifier: str = ""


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
    _whole_numbers: dict[str, bool] = field(default_factory=dict, init=False)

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

    def quoted(self, names: Iterable[str]) -> str:
        """Several columns, with quotation marks round each that has no label."""
        return joined([self.spec.labels.get(name) or f"“{self.column(name)}”" for name in names])

    def cited(self, names: Iterable[str]) -> str:
        """The same for a sentence. Where none has a label, it says what they are: the columns “debt” and “age”."""
        names = list(names)
        if not names or any(name in self.spec.labels for name in names):
            return self.quoted(names)
        return f"the column{'s' if names[1:] else ''} {self.quoted(names)}"

    def value(self, column: str, value: Any) -> str:
        """A level by itself, for an axis or a cell: its label, a range such as "38 to 48", or its own text."""
        if len(parts := _crossed(column, label(value))) > 1:
            return ", ".join(self.value(*part) for part in parts)
        text = label(value)
        plain = "not recorded" if text == MISSING else text
        return self.spec.value_label(column, text) or self._range(column, text) or plain

    def condition(self, column: str, value: Any, negated: bool = False) -> str:
        """A level with its column: "age 38 to 48", "education “Masters”", "no income recorded"."""
        if len(parts := _crossed(column, label(value))) > 1:
            return " and ".join(self.condition(*part) for part in parts)
        name, text = self.column(column), label(value)
        if text == MISSING and not self.spec.value_label(column, text):
            return f"{name} recorded" if negated else f"no {name} recorded"
        return f"{name} {'other than ' if negated else ''}{self._shown(column, text)}"

    def clause(self, column: str, value: Any, negated: bool = False) -> str:
        """A `condition` that can follow "if": "age is 38 to 48", "no income is recorded"."""
        name, text = self.column(column), label(value)
        given = self.spec.value_label(column, text)
        if text == MISSING and not given:
            return f"{name} is recorded" if negated else f"no {name} is recorded"
        return f"{name} is {'not ' if negated else ''}{f'“{given}”' if given else self._shown(column, text)}"

    def group(self, attribute: str, group: Any, people: str = "people") -> str:
        """The people of a group or a crossing: "Black applicants", "women aged 25 or under"."""
        names = [self._name(*part) for part in _crossed(attribute, label(group))]
        nouns, adjectives, qualifiers = (list(filter(None, part)) for part in zip(*names, strict=True))
        among = [f"among {noun}" for noun in nouns[1:]]
        return " ".join([*adjectives, nouns[0] if nouns else people, *among, *qualifiers])

    def people(self, attribute: str, *groups: str) -> str:
        """What these groups' labels all call their members, such as "applicants", or else "people"."""
        nouns = {_head(self.spec.value_label(attribute, group) or "").rpartition(" ")[2] for group in groups}
        return noun if len(nouns) == 1 and (noun := nouns.pop()).endswith("s") else "people"

    def outcome(self, favourable: bool = True) -> str:
        """One side of the outcome, for a rule or an axis: "denied", "not released", "income “>50K”"."""
        spec, name = self.spec, self.column(self.spec.outcome)
        if spec.cutoff is not None:
            return f"{name} {self._side_of_cutoff(favourable)}"
        return name if spec.amount else self._side(spec.outcome, *self._sides(favourable))

    def outcome_verb(self, favourable: bool) -> str:
        """That side if its words say what happened, as "denied" does, and otherwise nothing."""
        return "" if self.spec.cutoff is not None else self._side_verb(self.spec.outcome, *self._sides(favourable))

    def truth(self, favourable: bool = True) -> str:
        """One side of the truth column, as for `outcome`."""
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

    def _shown(self, column: str, text: str) -> str:
        shown = self.value(column, text)
        return shown if shown != text or re.fullmatch(_EDGE, text) else f"“{text}”"

    def _range(self, column: str, text: str) -> str:
        if not (found := _RANGE.fullmatch(text)):
            return ""
        most, over, to = found.groups()
        if _DATE.fullmatch(most or over):
            return f"up to {most}" if most else f"after {over}" + (f", up to {to}" if to else "")
        most, over, to = (edge and _without_noise(edge) for edge in (most, over, to))
        if most == "0" and self._is_whole(column) and self.frame is not None and self.frame[column].min() == 0:
            return most
        if most or not to:
            under, beyond = ("earlier", "after") if self.column(column).lower() == "year" else ("under", "over")
            return f"{most} or {under}" if most else f"{beyond} {over}"
        if not self._is_whole(column):
            return f"over {over}, up to {to}"
        first, last = (math.floor(float(edge.replace(",", ""))) for edge in (over, to))
        ends = dict.fromkeys(f"{end:,}" if abs(end) >= 10_000 else str(end) for end in (first + 1, last))
        return " to ".join(ends)

    def _is_whole(self, column: str) -> bool:
        if column not in self._whole_numbers and self.frame is not None and column in self.frame:
            values = self.frame[column]
            self._whole_numbers[column] = kind_of(values) == "number" and not (values % 1).any()
        return self._whole_numbers.get(column, False)

    def _name(self, column: str, text: str) -> _Name:
        name, given = self.column(column), self.spec.value_label(column, text)
        shown, word = given or text, (given or text).strip().lower()
        if word in _SEXES or (word in _INITIALS and re.search("sex|gender", column, re.IGNORECASE)):
            return _Name((_SEXES | _INITIALS)[word])
        if (given and is_plural(given)) or word.endswith((" women", " men")):
            return _Name(shown)
        if _ORIGIN.search(word):
            return _Name(adjective=shown)
        return _Name(qualifier=f"in the {given} group" if given else self._qualifier(column, name, text))

    def _qualifier(self, column: str, name: str, text: str) -> str:
        """What follows "people" to name those with a value that has no label."""
        if text == MISSING:
            return f"with no {name} recorded"
        if name.lower() == "age" and (self._range(column, text) or text.isdecimal()):
            return f"aged {self.value(column, text)}"
        if (answer := _answer(name, text)) is None:
            value = f"coded {text}" if text.isdecimal() else self._shown(column, text)
            return f"in group “{text}”" if name.lower() == "group" else f"whose {name} is {value}"
        if _describes(name):
            return f"{'recorded' if answer else 'not recorded'} as “{name}”"
        return f"{'with' if answer else 'without'} “{name}”"

    def _sides(self, favourable: bool) -> tuple[list[str], list[str]]:
        """The outcome's values on one side, and those on the other."""
        values = {} if self.outcomes is None else self.outcomes.groupby("side")["value"].agg(list)
        good, bad = values.get(FAVOURABLE, [*map(label, several(self.spec.favourable))]), values.get(UNFAVOURABLE, [])
        return (good, bad) if favourable else (bad, good)

    def _side(self, column: str, wanted: list[str], others: list[str]) -> str:
        """The `wanted` values of a column, by their own name where they have one and else as not the `others`."""
        if verb := self._side_verb(column, wanted, others):
            return verb
        name, negated = self.column(column), len(others) == 1 < len(wanted) or not wanted
        values = others if negated else wanted
        if values == [MISSING]:
            return self.condition(column, MISSING, negated)
        if len(values) == 1 and (answer := _answer(name, values[0])) is not None:
            return f"“{name}”" if answer != negated else f"no “{name}”"
        shown = joined([self._shown(column, text) for text in values], 3, "or")
        if all(map(str.isdecimal, values)):
            return f"{'a code other than' if negated else 'code'} {shown} in “{name}”"
        return f"{name} {'other than ' if negated else ''}{shown}"

    def _side_verb(self, column: str, wanted: list[str], others: list[str]) -> str:
        if (verb := self._verb(column, wanted)) or not (opposite := self._verb(column, others)):
            return verb
        return opposite.partition(" ")[2] if opposite.startswith(("not ", "no ")) else f"not {opposite}"

    def _verb(self, column: str, values: list[str]) -> str:
        """Values that can be told without their column: labelled ones, "rejected", or a yes or a no to "hired"."""
        labels = [self.spec.value_label(column, text) for text in values]
        if labels and all(labels):
            return joined(list(dict.fromkeys(map(str, labels))), 3, "or")
        if len(values) != 1:
            return ""
        name, answer = self.column(column), _answer(self.column(column), values[0])
        named = _is_participle(name) or column in self.spec.labels
        if answer is not None and named and not self.spec.value_labels.get(column):
            return f"{'' if answer else 'not '}{name.lower() if name.istitle() else name}"
        return values[0].strip().lower() if _is_participle(values[0].strip()) else ""

    def _side_of_cutoff(self, favourable: bool) -> str:
        cutoff, above = self.spec.cutoff, (self.spec.favourable_side == "above") == favourable
        if cutoff == MEDIAN:
            return f"{'' if favourable else 'at or '}{'above' if above else 'below'} the median"
        if favourable and self.spec.pool and cutoff == 1 and not above:  # No rank is under 1.
            return "1"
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


def _answer(name: str, value: str) -> bool | None:
    """Whether a value means yes or no. A 1 does under a name such as "hired" or "male", and not under "action"."""
    answers = _ANSWERS | {"1": True, "0": False} if _describes(name) else _ANSWERS
    return answers.get(value.strip().lower())


def _describes(name: str) -> bool:
    return _is_participle(name) or name.lower() in _SEXES


def _is_participle(text: str) -> bool:
    return bool(re.fullmatch(r"(?:not )?(?:[a-z]{3,}ed|(?:re)?paid)", text.lower()))


def _head(name: str) -> str:
    """A label without what qualifies it: "women" of "women over 50"."""
    return re.split(r" (?:of|in|on|at|to|with|without|over|under|aged|since|from|who) |[,(“]", name)[0].strip()


def is_plural(name: str) -> bool:
    """Whether a label seems to name several people or things: "Black applicants", "women over 50", but not "status"."""
    head = _head(name).lower()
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
