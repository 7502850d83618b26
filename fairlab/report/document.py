"""The report as one HTML file, with the notes on how to read each piece of evidence, which the screens share."""

import datetime
import math
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from fairlab._utils.arguments import several
from fairlab._utils.text import counted, name_some
from fairlab.audit import facts, tables
from fairlab.audit.facts import Finding
from fairlab.audit.findings import Findings
from fairlab.data.dataset import Dataset
from fairlab.data.labels import Words, capital, joined
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, UNFAVOURABLE
from fairlab.errors import InputError
from fairlab.io.writing import write_atomically
from fairlab.metrics.registry import METRICS, MetricSettings
from fairlab.report import charts, html

LIMITS = [
    "A gap is not proof of discrimination. Something that the deciders saw and the table lacks may explain it.",
    "No gap is not proof of equal treatment. The interval shows how large a gap could have gone unseen, and a mean "
    "can hide harm to some members of a group.",
    "The analyst decides which columns count as fair grounds. If one that is accepted stands in for a protected "
    "attribute, or records earlier discrimination, bias that works through that column does not show.",
    "Only people in the table are compared. Those who never applied, or were turned away earlier, are not.",
    "Intervals and p-values treat people as independent unless a cluster column is named. They are corrected for the "
    "groups in one audit, but not for other settings that were tried.",
]

IMPACT = (
    "The impact ratio is a group's rate over the highest, leaving unknown and tiny groups aside. Four-fifths is a rule "
    "of thumb, not a verdict. The shortfall is how many more would have been selected at the two groups' common rate. "
    "Brackets hold 95% intervals; they and the p-values are not corrected for the number of groups."
)
RANKINGS = (
    "By chance, everyone in a pool would fare alike. Exposure is 1 / log₂(1 + rank). Brackets hold 95% intervals; they "
    "and the p-values are not corrected for the number of groups."
)
RATES = "A positive gap is a disadvantage against the reference group. Brackets hold 95% intervals."
ERRORS = (
    "Errors are measured against the true outcome ({truth}). A positive gap is a disadvantage: more wrongly "
    "denied, fewer wrongly granted, or a higher bar. Where the groups' true rates differ, no decision can even out all "
    "of these at once."
)
GAPS = (
    "A positive gap is a disadvantage against the reference group. Among alike people, the 95% interval and the "
    "p-value are corrected for the number of groups tested."
)
WATERFALL = (
    "Each bar is the part of the raw gap that goes with a column. That excuses nothing unless the column is a fair "
    "ground and was known before the decision."
)
ROBUSTNESS = (
    "A column that the deciders saw and the table lacks could account for part of the gap. Its strength is how much it "
    "tells, beyond the other columns, about both the outcome and the group. The figures assume the worst: that all of "
    "it works to shrink the gap."
)
BALANCE = (
    "Weighting people by their overlap should bring each column near 0. Past 0.25, the two groups are still "
    "unlike in it. A category counts as its most uneven level."
)
SENSITIVITY = (
    "Each metric is a view of which differences are legitimate. Protected Euclidean and Mahalanobis accept every "
    "unprotected column. The others discount what goes with a protected attribute, even where that is legitimate."
)
SUBGROUPS = (
    "A subgroup is listed only if the gap there stands out both from none and from the group's usual gap, after "
    "correcting for the whole search. Its gap and interval allow for having been picked as the worst."
)
FITTED = (
    "What follows is not about the decisions that were audited, or about any model of yours. fairlab fitted its own "
    "rules to the same table, to show what a more even way of deciding could look like and what it would cost. Nothing "
    "here repairs the findings above."
)
CASES = "The ranking picks files to read, and proves nothing about any one decision."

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


def _methods(found: Findings) -> list[str]:
    """Paragraphs from which, with the settings, another analyst could make the same figures."""
    spec, words, comparison = found.words.spec, found.words, found.comparison
    if spec.amount:
        counting = ["Raw gaps are differences of means, with t intervals, or of medians, with Woodruff's."]
    else:
        counting = ["Raw gaps are differences of rates, with Wilson's intervals combined by Newcombe's method."]
    exact = not (spec.amount or spec.weight or spec.cluster or spec.pool)
    counting.append("They are tested by Fisher's exact test." if exact else "Their tests follow those intervals.")
    if spec.weight:
        counting.append(f"Figures are weighted by {words.column(spec.weight)}, and their errors are sandwich errors.")
    if cluster := spec.cluster or spec.pool:
        counting.append(f"Errors allow for clusters by {words.column(cluster)}.")
    if found.settings.within or spec.pool:
        counting.append("Gaps within levels are pooled with Mantel and Haenszel's weights.")
    paragraphs = [
        f"{' '.join(counting)} A gap is a finding if it stands at the 5% level after a Bonferroni correction for every "
        "pair of groups that could have been named."
    ]
    if comparison is not None:
        grounds = comparison.grounds
        models = (
            "a penalised regression on curves and levels of the columns, and boosted trees on what that leaves"
            if grounds.discounted is None
            else "a linear regression on the directions that the metric does not discount"
        )
        paragraphs.append(
            "The gap among alike people is double machine learning for the partially linear model (Chernozhukov and "
            "others 2018). With g for membership of the group, p for its probability and h for the outcome that the "
            "reference group gets, both given the accepted columns, the gap is −Σ (g − p)(y − h) / Σ (g − p) g, with a "
            "sandwich variance. People count as far as the other group has people like them. Each row's p and h come "
            f"from models fitted to other rows: {models}. The folds follow the seed {spec.seed}. Intervals and "
            "p-values are Bonferroni-corrected for the groups compared. The parts of the raw gap are Gelbach's "
            "decomposition, and the strength of a missing column follows Cinelli and Hazlett (2020). The accepted "
            f"columns are: {', '.join(map(spec.label, grounds.columns)) or 'none'}."
        )
    if found.subgroups is not None and found.subgroups.tested:
        paragraphs.append(
            f"The same residuals were summed in {found.subgroups.tested:,} subgroups of up to three conditions, with a "
            "weighted Bonferroni correction for all that could have been tested."
        )
    return paragraphs


def judgements(found: Findings, metric: MetricSettings | None = None) -> dict[str, str]:
    """What was compared and what left out, and what another analyst could have chosen otherwise, by heading."""
    if (dataset := found.dataset) is None:
        return {}
    spec, words = dataset.spec, dataset.words
    unused = [spec.label(name) for name in dataset.frame if spec.role(name) == "ignored"]
    references = {words.column(name): words.group(name, dataset.reference(name)) for name in spec.protected}
    within = words.columns(dict.fromkeys([*several(spec.pool), *several(found.settings.within)]))
    kind = METRICS[metric.name] if metric is not None and metric.name != MetricSettings.name else None
    lines = {
        "Outcome": _outcome(dataset),
        "Truth": f"A favourable decision was right for this true outcome: {words.truth()}" if spec.truth else "",
        "Groups": capital("; ".join(f"by {name}, against {group}" for name, group in references.items())),
        "People": dataset.account_text,
        "Compared within": f"The same {within}" if within else "",
        "Taken as fair grounds": joined([*map(spec.label, [*dataset.grounds, *dataset.vectors])], 16) or "No column",
        "Who is alike": f"{kind.title}. {kind.description}" if kind else "",
        "Left out by the analyst": joined(unused, 10),
        "Left out by fairlab": dataset.left_out_text,
    }
    return {heading: f"{text.removesuffix('.')}." for heading, text in lines.items() if text}


def _outcome(dataset: Dataset) -> str:
    spec, words = dataset.spec, dataset.words
    name = capital(words.cited([spec.outcome]))
    if spec.amount:
        return f"{name}, of which {'more' if dataset.sign > 0 else 'less'} is better."
    if spec.cutoff is not None:
        return f"Favourable: {words.outcome()}."
    sides = [f"{name}."]
    for side in (FAVOURABLE, UNFAVOURABLE, LEFT_OUT):
        lines = dataset.outcomes[dataset.outcomes["side"] == side]
        # A value that few people hold may be a remark about one of them.
        rare = (lines["rows"] < charts.LEAST_SHOWN) & (side == UNFAVOURABLE) & (len(lines) > 1)
        named = ((words.value(spec.outcome, line.value), line.rows) for line in lines[~rare].itertuples())
        values = [f"“{value}” ({people:,} people)" for value, people in named]
        if rare.any():
            values.append(f"rare values ({lines['rows'][rare].sum():,} in all)")
        if values:
            sides.append(f"{capital(side)}: {name_some(values, 4)}.")
    return " ".join(sides)


def _lines(*texts: str, width: float = _WIDTH) -> int:
    """How many lines of print these take, at so many characters a line."""
    return sum(math.ceil(max(len(line), 1) / width) for text in texts for line in text.splitlines())


def _page_one(found: Findings, fixed: Iterable[str], basis: Iterable[str], note: str) -> PageOne:
    """Fill the sheet in order of need: the first finding and its basis, the note, the cautions, the other findings."""
    if not found.leading:
        return PageOne([], [], len(found.cautions), len(note))
    first, *others = found.leading
    answer, *detail = found.statement(first).lines
    room: float = _LINES - 14 - _lines(*fixed) - _lines(*basis, width=0.75 * _WIDTH)
    room -= 1.5 * _lines(answer, width=0.6 * _WIDTH) + 1.15 * _lines(*detail, width=0.85 * _WIDTH)
    kept = len(note)
    while kept and _lines(note[:kept]) > max(room - 8, 3):
        kept = max(note.rfind(" ", 0, kept - 1), note.rfind("\n", 0, kept - 1), kept - _WIDTH, 0)
    room -= _lines(note[:kept]) + (2 if note else 0)

    cautions = 0
    for caution in found.cautions:
        # Those that can hide or fake a gap come first, and only they may take the other findings' room.
        if (need := _lines(caution) + 0.8) > room - (0 if caution.spoils else min(4 * len(others), 8)):
            break
        room, cautions = room - need, cautions + 1
    shown, attributes = [first], [one.attribute for one in found.leading]
    # Every attribute has its say before any has a second.
    for one in sorted(others, key=lambda one: attributes.index(one.attribute) < found.leading.index(one)):
        answer, *detail = found.in_brief(one, 2)
        if (need := _lines(answer, width=0.9 * _WIDTH) + _lines(*detail) + 0.6) > room:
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
    limits: Sequence[str] = LIMITS,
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
    page = _page_one(found, [title, title, " ".join(guesses)], short.values(), note)
    libraries = [*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"]
    if found.dataset is not None:
        account = Section("Where every row went", [found.dataset.account.set_axis(["Rows", "Number"], axis="columns")])
        methods = [Section("How the figures were made", _methods(found)), account, *methods]
    with html.unexplained(frozenset() if found.dataset is None else html.terms_in(found.dataset.frame)):
        text = _TEMPLATES.get_template("report.html").render(
            found=found,
            title=title,
            note=note,
            page=page,
            basis=short,
            whole_basis={heading: text for heading, text in basis.items() if text != short[heading]},
            guesses=guesses,
            picture=charts.gaps_chart(page.pictured, words) if picture is None else picture,
            evidence=[*_evidence(found), *sections],
            methods=methods,
            appendix=appendix,
            limits=limits,
            versions=joined(libraries, len(libraries)),
            today=datetime.date.today().isoformat(),
            html=html,
        )
    return text.replace("<!-- terms -->", html.terms_html(text))


def write(path: str | PathLike[str], found: Findings, title: str = "Audit", **parts: Any) -> None:
    """Write what `render` gives."""
    write_atomically(path, render(found, title, **parts))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_JUDGEMENT else f"{text[:_LONGEST_JUDGEMENT]}… (in full under Methods)"


def table_section(
    heading: str, note: str, make: Callable[[pd.DataFrame, Words], pd.DataFrame], table: pd.DataFrame, words: Words
) -> Section:
    """A table of groups under a note. A report is handed on, so no line in it is about one person or a few."""
    few = table["rows"] < charts.LEAST_SHOWN
    if hidden := int((few & (table["rows"] > 0)).sum()):
        note += f" Not shown: {counted(hidden, 'line')} on fewer than {charts.LEAST_SHOWN} people, to identify nobody."
    return Section(heading, [html.note_html(note), make(table[~few], words)])


def _evidence(found: Findings) -> Iterator[Section]:
    words = found.words
    if found.groups is not None:
        yield Section("How each group fared", [charts.groups_chart(found.groups, words)])
    for heading, note, make, table in [
        ("Impact", f"Selected means the favourable outcome. {IMPACT}", tables.impact_table, found.impact),
        ("Rankings", RANKINGS, tables.rankings_table, found.rankings),
        ("Errors", ERRORS.format(truth=words.truth()), tables.errors_table, found.errors),
        ("Calibration", "", tables.calibration_table, found.calibration),
        ("Among alike people", GAPS, tables.gaps_table, found.comparison.gaps if found.comparison else None),
    ]:
        if table is not None and len(table):
            yield table_section(heading, note, make, table, words)
    for place, raw in enumerate(one.facing(one.behind) for one in found.compared):
        pair = f"{words.group(raw.attribute, raw.group)} against {words.group(raw.attribute, raw.reference)}"
        if chart := charts.waterfall_chart(raw, words):
            yield Section(f"From raw to adjusted: {pair}", [chart, html.note_html("" if place else WATERFALL)])
        if not place and found.strata is not None and found.groups is not None:
            heading = f"Inside each level of {words.column(found.strata['column'].iloc[0])}"
            yield Section(heading, [charts.strata_chart(found.strata, found.groups, words)])
        if chart := charts.robustness_chart(raw, words):
            yield Section(f"If a column is missing: {pair}", [chart, html.note_html("" if place else ROBUSTNESS)])
    if (subgroups := found.subgroups) is not None:
        table = tables.subgroups_table(subgroups.table, words)
        yield Section("Subgroups", [subgroups.summary, *([html.note_html(SUBGROUPS), table] if len(table) else [])])
