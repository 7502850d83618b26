"""Fragments of HTML that the report and the workbench share. Whatever is not `Markup` is escaped."""

import re
from collections.abc import Iterable
from importlib.resources import files

import pandas as pd
from markupsafe import Markup, escape

CSS = files("fairlab.report").joinpath("style.css").read_text(encoding="utf-8")

GLOSSARY = {
    "DCI": "Discrimination correlation indicator: how differently a rule's outcome falls on the protected group that "
    "it names and on everyone else, from 0 to 1. It is 0 for a rule that names no protected attribute.",
    "DS": "Discrimination score: how differently the model's answers fall on a group and on everyone else. "
    "0 is no difference; with two groups and two answers it is the gap in favourable rates.",
    "IncS": "Inclusion score: 1 when every group has its share of every answer, and lower when one is left out.",
    "support": "The share of training rows that match a rule and have its outcome.",
    "confidence": "Among the training rows that match a rule, the share that have its outcome.",
    "proxy score": "How unevenly a rule fires across protected groups: 0 is evenly, 1 is for one group only.",
    "balanced accuracy": "The mean of the accuracies within each outcome, so that a constant answer scores 0.5.",
    "held-out": "Rows that were set aside and played no part in fitting.",
    "fallback": "The most frequent training outcome, given when no rule matches or the vote is tied.",
    "AUC": "How well a score tells two kinds apart: 0.5 is guessing, 1 is perfect.",
    "p-value": "How often a gap at least this large would appear by chance if there were none.",
    "Wasserstein distance": "How far people of one group must move, at least, to take the places of another's.",
    "sensitive subspace": "The directions of difference between people that the metric is told to disregard.",
}
_MEANINGS = {term.lower(): meaning for term, meaning in GLOSSARY.items()}
_TERMS = re.compile(r"(?<![\w-])(" + "|".join(GLOSSARY) + r")(?![\w-])", re.IGNORECASE)


def explained(text: str) -> Markup:
    """Escaped text in which each term of the glossary explains itself on hover. `Markup` passes as it is."""
    if isinstance(text, Markup):
        return text
    parts = _TERMS.split(text)
    abbr = Markup('<abbr title="{}">{}</abbr>')
    return Markup().join(abbr.format(_MEANINGS[p.lower()], p) if i % 2 else p for i, p in enumerate(parts))


def cell_text(value: object) -> str:
    """A cell as a reader expects it: years and ids without separators, and nothing rounded away."""
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def table_html(table: pd.DataFrame, marked: Iterable[bool] | None = None) -> Markup:
    """A small table, without its index. Round figures first. Rows that `marked` picks are highlighted."""
    kinds = ["number" if pd.api.types.is_numeric_dtype(dtype) else "" for dtype in table.dtypes]
    head = Markup().join(
        Markup('<th class="{}">{}</th>').format(kind, explained(str(name)))
        for kind, name in zip(kinds, table.columns, strict=True)
    )
    rows = []
    for mark, row in zip([False] * len(table) if marked is None else marked, table.itertuples(False), strict=True):
        cells = "".join(f'<td class="{k}">{escape(cell_text(v))}</td>' for k, v in zip(kinds, row, strict=True))
        rows.append(f'<tr class="{"marked" if mark else ""}">{cells}</tr>')
    return Markup(
        f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table></div>'
    )


def people_html(people: pd.DataFrame) -> Markup:
    """People (rows, by id) side by side, a line a column, with the columns in which they differ highlighted."""
    lines = [[cell_text(value) for value in people[name]] for name in people.columns]
    table = pd.DataFrame(lines, columns=[f"Row {row_id}" for row_id in people.index])
    table.insert(0, "Column", people.columns)
    return table_html(table, [len(set(line)) > 1 for line in lines])


def legend_html(colours: dict[str, str]) -> Markup:
    """A swatch before each name."""
    swatch = Markup('<span class="key"><i style="background: {}"></i>{}</span> ')
    return Markup().join(swatch.format(colour, name) for name, colour in colours.items())


def cautions_html(cautions: Iterable[str], most: int | None = None) -> Markup:
    """Each sentence in a box of its own. Those beyond `most` are folded away."""
    boxes = [Markup('<div class="caution">{}</div>').format(explained(text)) for text in cautions]
    if most is not None and len(boxes) > most + 1:
        folded = Markup("<details><summary>{} more</summary>{}</details>")
        boxes[most:] = [folded.format(len(boxes) - most, Markup().join(boxes[most:]))]
    return Markup().join(boxes)


def list_html(heading: str, items: Iterable[str]) -> Markup:
    """Sentences under a heading."""
    lines = Markup().join(Markup("<li>{}</li>").format(explained(item)) for item in items)
    return Markup('<div class="heading">{}</div><ul>{}</ul>').format(heading, lines)
