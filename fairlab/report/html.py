"""Fragments of HTML that the report and the workbench share. Whatever is not `Markup` is escaped."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from fairlab._utils.text import counted, shown
from fairlab.data.labels import capital

COLOURS, STYLE = (files("fairlab.report").joinpath(name).read_text("utf-8") for name in ("colours.css", "style.css"))

GLOSSARY = {
    "DCI": "Discrimination correlation indicator: how differently a rule's outcome falls on the protected group that "
    "it names and on everyone else, from 0 to 1. It is 0 for a rule that names no protected attribute.",
    "DS": "Discrimination score: how differently the model's answers fall on a group and on everyone else. "
    "0 is no difference; with two groups and two answers it is the gap in favourable rates.",
    "IncS": "Inclusion score: 1 when every group has its share of every answer, and lower when one is left out.",
    "worst gap": "The highest group's share of favourable answers less the lowest group's. With two groups it is DS.",
    "support": "The share of training rows that match a rule and have its outcome.",
    "confidence": "Among the training rows that match a rule, the share that have its outcome.",
    "weighted confidence": "Confidence as it would be if both outcomes were equally common. The confidence threshold "
    "applies to it.",
    "monotone": "A larger number moves the total one way only, whatever else is true of the person.",
    "proxy": "A column or rule that goes with a protected group without naming it.",
    "proxy score": "How unevenly a rule fires across protected groups: 0 is evenly, 1 is for one group only.",
    "balanced accuracy": "The mean of the accuracies within each outcome, so that a constant answer scores 0.5.",
    "held-out": "Rows that were set aside and played no part in fitting.",
    "fallback": "The most frequent training outcome, given when no rule matches or the vote is tied.",
    "AUC": "How well a score tells two kinds apart: 0.5 is guessing, 1 is perfect.",
    "impact ratio": "A group's rate of favourable outcomes divided by that of the group with the highest rate.",
    "four-fifths": "A rule of thumb from US employment guidelines: an impact ratio under 0.8 calls for a closer look. "
    "It is no verdict either way.",
    "shortfall": "How many more of a group would have had the favourable outcome at "
    "its and the reference group's common rate.",
    "calibration": "Whether people with the same score turn out well equally often, whatever their group.",
    "twin": "A copy of a real person with a few values changed, whom the metric still calls alike.",
    "p-value": "How often a gap at least this large would appear by chance if there were none.",
    "Wasserstein distance": "How far people of one group must move, at least, to take the places of another's.",
    "sensitive subspace": "The directions of difference between people that the metric is told to disregard.",
}
_MOST_LEVELS = 1_000
_MEANINGS = {term.lower(): meaning for term, meaning in GLOSSARY.items()}
_TERMS = re.compile(r"(?<![\w-])(" + "|".join(sorted(GLOSSARY, key=len, reverse=True)) + r")(?![\w-])", re.IGNORECASE)
_taken: ContextVar[frozenset[str]] = ContextVar("taken", default=frozenset())


class Tile(NamedTuple):
    """A labelled figure. `note` is its interval, row count or change, and `tone` is "", "good" or "bad"."""

    label: str
    value: str
    note: str = ""
    tone: str = ""


def terms_in(table: pd.DataFrame) -> frozenset[str]:
    """The terms of the glossary that occur in the table's column names or categories."""
    levels = (table[name].cat.categories[:_MOST_LEVELS] for name in table.select_dtypes("category"))
    words = "\n".join(str(word) for names in (table.columns, *levels) for word in names)
    return frozenset(term.lower() for term in _TERMS.findall(words))


@contextmanager
def unexplained(terms: frozenset[str]) -> Iterator[None]:
    """Inside, these terms are the user's own words, which the glossary leaves alone."""
    token = _taken.set(terms)
    try:
        yield
    finally:
        _taken.reset(token)


def explained(text: str) -> Markup:
    """Escaped text in which each term of the glossary explains itself on hover. `Markup` passes as it is."""
    return text if isinstance(text, Markup) else _MACROS.explained(_TERMS.split(text), _MEANINGS, _taken.get())


def cell_text(value: object) -> str:
    """A cell as a reader expects it: years and ids without separators, and nothing where it is missing."""
    return "" if pd.isna(value) is True else shown(value)


def table_html(table: pd.DataFrame, marked: Iterable[bool] | None = None, faint: np.ndarray | None = None) -> Markup:
    """A small table, without its index. Round figures first. Masks pick the `marked` rows and the `faint` cells."""
    kinds = ["number" if pd.api.types.is_numeric_dtype(dtype) else "" for dtype in table.dtypes]
    return _MACROS.table(table.columns, kinds, table.itertuples(False), marked is not None and list(marked), faint)


def people_html(people: pd.DataFrame) -> Markup:
    """People (rows, by id) side by side, a line a column, with the columns in which they differ highlighted."""
    lines = [[cell_text(value) for value in people[name]] for name in people.columns]
    table = pd.DataFrame(lines, columns=[f"{people.index.name or 'Row'} {row_id}" for row_id in people.index])
    table.insert(0, "Column", people.columns)
    return table_html(table, [len(set(line)) > 1 for line in lines])


def part_html(part: str | pd.DataFrame) -> Markup:
    """A DataFrame as a table, and a plain string as a paragraph."""
    if isinstance(part, pd.DataFrame):
        return table_html(part)
    return part if isinstance(part, Markup) else Markup("<p>{}</p>").format(explained(part))


def terms_html(page: str) -> Markup:
    """The terms of the glossary that a page explains on hover, as a list, since paper has no hover."""
    used = [escape(f"{capital(term)}. {text}") for term, text in GLOSSARY.items() if f'title="{escape(text)}"' in page]
    return Markup('<h3>Terms</h3><div class="note">{}</div>').format(list_html("", used)) if used else Markup()


TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("fairlab.report", "."), autoescape=True)
TEMPLATES.filters.update(explained=explained, cell_text=cell_text, counted=counted)
_MACROS: Any = TEMPLATES.get_template("fragments.html").module

# These fragments are the macros themselves. fragments.html says what each takes.
headline_html: Callable[..., Markup] = _MACROS.headline
statement_html: Callable[..., Markup] = _MACROS.statement
note_html: Callable[[str], Markup] = _MACROS.note
list_html: Callable[[str, Iterable[str]], Markup] = _MACROS.items
cautions_html: Callable[..., Markup] = _MACROS.cautions
folded_html: Callable[..., Markup] = _MACROS.folded
tiles_html: Callable[[Iterable[Tile]], Markup] = _MACROS.tiles
legend_html: Callable[[dict[str, str]], Markup] = _MACROS.legend
