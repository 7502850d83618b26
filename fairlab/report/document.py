"""The report: one HTML file that needs no network and runs no script. Its first page prints on one sheet."""

import datetime
import math
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from typing import NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from fairlab._utils.frames import name_some
from fairlab.audit import facts, tables
from fairlab.audit.disparities import within_of
from fairlab.audit.facts import Finding
from fairlab.audit.findings import Findings
from fairlab.data.dataset import Dataset
from fairlab.data.groups import of_group
from fairlab.data.labels import capital, joined
from fairlab.errors import InputError
from fairlab.io.writing import write_atomically
from fairlab.metrics.registry import METRICS, MetricSettings
from fairlab.report import charts, html, notes

_LIBRARIES = ("fairlab", "pandas", "numpy", "scikit-learn", "torch")
_TEMPLATES = html.TEMPLATES.overlay(undefined=jinja2.StrictUndefined)
# Page one, in lines of its small type: those that fit on a Letter sheet, and the characters in one.
_LINES, _WIDTH = 54, 108
_MOST_PICTURED = 2
_LONGEST_JUDGEMENT = 420


class Section(NamedTuple):
    """A heading and what stands under it. A plain string is a paragraph, and a DataFrame a table."""

    heading: str
    parts: Sequence[str | Markup | pd.DataFrame]


class PageOne(NamedTuple):
    """What fits on the first sheet. The rest of the `findings`, the `cautions` and the `note` follows overleaf."""

    findings: list[Finding]
    pictured: list[Finding]
    cautions: int
    note: int


def judgements(found: Findings, metric: MetricSettings | None = None) -> dict[str, str]:
    """What was compared and what left out, and what another analyst could have chosen otherwise, by heading."""
    if (dataset := found.dataset) is None:
        return {}
    spec, words = dataset.spec, dataset.words
    unused = [name for name in dataset.frame.columns if spec.role(name) == "ignored"]
    against = (
        f"by {words.column(name)}, against {words.group(name, dataset.reference(name))}" for name in spec.protected
    )
    within, grounds = within_of(dataset, found.settings), [*dataset.grounds, *dataset.vectors]
    kind = METRICS[(metric or MetricSettings()).name]
    lines = {
        "Outcome": _outcome(dataset),
        "Truth": spec.truth and f"A favourable decision was the right one for this true outcome: {words.truth()}.",
        "Groups": f"{capital('; '.join(against))}.",
        "People": dataset.account_text,
        "Compared within": within and f"The same {words.columns(within)}.",
        "Taken as fair grounds": f"{capital(words.columns(grounds, 16)) or 'No column'}.",
        "Who is alike": metric is not None
        and metric.name != MetricSettings().name
        and f"{kind.title}. {kind.description}",
        "Left out by the analyst": unused and f"{capital(words.columns(unused, 10))}.",
        "Left out by fairlab": dataset.left_out_text,
    }
    return {heading: text for heading, text in lines.items() if isinstance(text, str) and text}


def _outcome(dataset: Dataset) -> str:
    spec, words = dataset.spec, dataset.words
    name = capital(words.column(spec.outcome))
    if spec.amount:
        return f"{name}, of which {'more' if dataset.sign > 0 else 'less'} is better."
    if spec.cutoff is not None:
        return f"Favourable: {words.outcome()}."
    sides = []
    for side, lines in dataset.outcomes.groupby("side", sort=False):
        # A value that few people hold may be a remark about one of them.
        rare = (lines["rows"] < 5) & (side == "unfavourable") & (len(lines) > 1)
        values = [f"{words.value(spec.outcome, line.value)} ({line.rows:,})" for line in lines[~rare].itertuples()]
        if rare.any():
            values.append(f"rare values ({lines['rows'][rare].sum():,})")
        sides.append(f"{capital(str(side))}: {name_some(values, 4)}.")
    return " ".join([f"{name}.", *sorted(sides, key=lambda text: "FUL".find(text[0]))])


def _lines(*texts: str, width: float = _WIDTH) -> int:
    return sum(math.ceil(len(text) / width) for text in texts)


def page_one(found: Findings, fixed: Iterable[str], basis: Iterable[str], note: str) -> PageOne:
    """Fill the sheet in order of need: the first finding and its basis, the note, the cautions, the other findings."""
    if not found.leading:
        return PageOne([], [], len(found.cautions), len(note))
    first, *others = found.leading
    answer, *detail = found.statement(first).lines
    room: float = _LINES - 14 - _lines(*fixed) - _lines(*basis, width=0.75 * _WIDTH)
    room -= 1.5 * _lines(answer, width=0.6 * _WIDTH) + 1.15 * _lines(*detail, width=0.85 * _WIDTH)
    kept = len(note)
    while kept and _lines(*(line or " " for line in note[:kept].splitlines())) > max(room - 8, 3):
        kept = max(note.rfind(" ", 0, kept - 1), note.rfind("\n", 0, kept - 1), kept - _WIDTH, 0)
    room -= _lines(*(line or " " for line in note[:kept].splitlines())) + (2 if note else 0)

    cautions = 0
    for caution in found.cautions:
        # Those that can hide or fake a gap come first, and only they may take the other findings' room.
        if (need := _lines(caution) + 0.8) > room - (0 if caution.spoils else min(4 * len(others), 8)):
            break
        room, cautions = room - need, cautions + 1
    shown, attributes = [first], [one.attribute for one in found.leading]
    # Every attribute has its say before any has a second.
    for one in sorted(others, key=lambda one: attributes.index(one.attribute) < found.leading.index(one)):
        answer, *detail = found.statement(one).lines
        if (need := _lines(answer, width=0.9 * _WIDTH) + _lines(*detail[:1]) + 0.6) > room:
            break
        room -= need
        shown.append(one)
    pictured = [one for one in shown if one.kind != facts.SUBGROUP]
    return PageOne(shown, pictured[: _MOST_PICTURED if room >= 5 else 1], cautions, kept)


def render(
    found: Findings,
    title: str,
    *,
    note: str = "",
    basis: Mapping[str, str] | None = None,
    guesses: Sequence[str] = (),
    picture: Markup | None = None,
    sections: Sequence[Section] = (),
    methods: Sequence[Section] = (),
    appendix: Sequence[Section] = (),
    limits: Sequence[str] = notes.LIMITS,
) -> str:
    """The report on any audit's findings.

    `basis` is by default the `judgements`, and `picture` the gaps from raw to adjusted. `guesses` are roles that nobody
    confirmed. `sections` join the evidence, and `methods` the account of how it was made.
    """
    if not isinstance(note, str):
        raise InputError(f"The note must be a text, not {note!r}.")
    note, words = note.strip(), found.words
    basis = judgements(found) if basis is None else basis
    short = {heading: _cut(text) for heading, text in basis.items()}
    page = page_one(found, [title, title, " ".join(guesses)], short.values(), note)
    terms = frozenset[str]() if found.dataset is None else html.terms_in(found.dataset.frame)
    with html.unexplained(terms):
        text = _TEMPLATES.get_template("report.html").render(
            found=found,
            title=title,
            note=note,
            page=page,
            basis=short,
            whole_basis={heading: text for heading, text in basis.items() if text != short[heading]},
            guesses=guesses,
            picture=charts.gaps_chart(page.pictured, words) if picture is None else picture,
            evidence=[*_counted(found), *_compared(found), *sections],
            methods=[*_methods(found), *methods],
            appendix=appendix,
            limits=limits,
            versions=joined(
                [*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"], 9
            ),
            today=datetime.date.today().isoformat(),
            css=Markup(html.CSS),
            html=html,
        )
    return text.replace("<!-- terms -->", html.terms_html(text))


def write(path: str | PathLike[str], found: Findings, title: str = "Audit", **parts: object) -> None:
    """Write what `render` gives."""
    write_atomically(path, render(found, title, **parts))  # type: ignore[arg-type]


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_JUDGEMENT else f"{text[:_LONGEST_JUDGEMENT]}… (in full under Methods)"


def _counted(found: Findings) -> Iterable[Section]:
    """The evidence that takes no more than counting."""
    words = found.words
    if found.groups is not None:
        yield Section("How each group fared", [charts.groups_chart(found.groups, words)])
    if found.impact is not None:
        table = tables.impact_table(found.impact, words)
        yield Section("Impact", [html.note_html(f"Selected means {words.outcome()}. {notes.IMPACT}"), table])
    if found.rankings is not None:
        yield Section("Rankings", [html.note_html(notes.RANKINGS), tables.rankings_table(found.rankings, words)])
    if found.errors is not None:
        note = html.note_html(notes.ERRORS.format(truth=words.truth()))
        yield Section("Errors", [note, tables.errors_table(found.errors, words)])
    if found.calibration is not None:
        yield Section("Calibration", [tables.calibration_table(found.calibration, words)])


def _compared(found: Findings) -> Iterable[Section]:
    comparison, words = found.comparison, found.words
    if comparison is not None and len(comparison.gaps):
        yield Section("Among alike people", [html.note_html(notes.GAPS), tables.gaps_table(comparison.gaps, words)])
        for line in found.compared:
            raw = facts.raw_finding(line, comparison.explained, within=comparison.adjuster.within)
            explained = of_group(comparison.explained, raw.attribute, raw.group)
            if raw.behind != raw.group:
                raw, explained = raw.facing(raw.behind), explained.assign(gap=-explained["gap"])
            pair = f"{words.group(raw.attribute, raw.group)} against {words.group(raw.attribute, raw.reference)}"
            first = line is found.compared[0]
            if chart := charts.waterfall_chart(raw, explained, words):
                yield Section(
                    f"From raw to adjusted: {pair}", [chart, html.note_html(notes.WATERFALL if first else "")]
                )
            if first and found.strata is not None and found.groups is not None:
                heading = f"Inside each level of {words.column(found.strata['column'].iloc[0])}"
                yield Section(heading, [charts.strata_chart(found.strata, found.groups, words)])
            if chart := charts.robustness_chart(found, raw):
                yield Section(
                    f"If a column is missing: {pair}", [chart, html.note_html(notes.ROBUSTNESS if first else "")]
                )
    if (subgroups := found.subgroups) is not None:
        table = tables.subgroups_table(subgroups.table, words)
        yield Section(
            "Subgroups", [subgroups.summary, *([html.note_html(notes.SUBGROUPS), table] if len(table) else [])]
        )


def _methods(found: Findings) -> Iterable[Section]:
    if (dataset := found.dataset) is not None:
        yield Section("How the figures were made", notes.methods(found))
        yield Section("Where every row went", [dataset.account.set_axis(["Rows", "Number"], axis="columns")])
