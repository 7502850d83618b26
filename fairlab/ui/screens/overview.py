"""The Overview screen: who fared worse, and can that be trusted?"""

from typing import Any

from markupsafe import Markup

from fairlab._utils.text import counted
from fairlab.audit.facts import COMPARABLE, IMPACT, SUBGROUP, Finding
from fairlab.audit.findings import Findings
from fairlab.audit.tables import rankings_table
from fairlab.report import charts
from fairlab.report.document import judgements
from fairlab.report.html import cautions_html, folded_html, list_html, statement_html
from fairlab.results import Caution
from fairlab.ui.edits import with_spec
from fairlab.ui.parts import Part, Parts, beside, caution, column, heading, note
from fairlab.ui.state import State
from fairlab.ui.view import link, result, status
from fairlab.ui.widgets import button

_MOST_CAUTIONS, _MOST_GROUPS = 4, 12


def screen(state: State) -> Any:
    """The quick findings stand in until all are there."""
    complete = state.jobs["findings"]
    return result(state.jobs["first_findings"], _overview, complete.value if complete.status == "ready" else None)


def _overview(state: State, first: Findings, complete: Findings | None) -> Parts:
    yield findings_parts(state, first if complete is None else complete, with_steps=True)
    lines = (f"{title}: {text}" for title, text in judgements(first, state.metric_settings).items())
    yield folded_html("The judgements on which this rests", list_html("", lines))


def findings_parts(state: State, found: Findings, with_steps: bool = False) -> Parts:
    """The leading findings, their pictures and the cautions. `with_steps`, each has a button for the next step."""

    def finding(one: Finding, size: str = "") -> Part:
        said = statement_html(found.statement(one).lines if size else found.in_brief(one, 3), size)
        key = one.kind, one.attribute, one.group, one.reference, one.measure, one.where
        return column(said, _next_step(state, found, one) if with_steps and one.group else None, key=key)

    first, *others = found.leading
    yield finding(first, "lead")
    if with_steps:
        yield column(lambda _: status(state.jobs["findings"]))
    left, right = _pictures(found)
    for one in found.cautions[:_MOST_CAUTIONS]:
        left.append(column(caution(one), _remedy(state, one) if with_steps else None, key=one))
    if more := found.cautions[_MOST_CAUTIONS:]:
        left.append(folded_html(counted(len(more), "more caution"), cautions_html(more)))
    if others:
        left += [note("Also found"), *map(finding, others)]
    if further := [found.statement(one).raw for one in found.further]:
        left.append(folded_html(counted(len(further), "further finding"), list_html("", further)))
    if found.rankings is not None:
        shares = found.rankings[found.rankings["attribute"].isin(found.words.spec.protected)]
        right += [heading("Each group's share, against chance"), rankings_table(shares, found.words)]
    yield beside((480, [left, note(found.left_out)]), (440 if found.rankings is None else 760, right))


def _pictures(found: Findings) -> tuple[list[Any], list[Any]]:
    """The gap, and beside it what that hangs on: a missing column, or the levels of a known one."""

    def titled(pictures: dict[str, Markup]) -> list[Any]:
        large = Markup('<div class="large">{}</div>')
        return [heading(title) + large.format(chart) for title, chart in pictures.items() if chart]

    words, groups, strata, first = found.words, found.groups, found.strata, found.leading[0]
    pictures = {"If a column is missing": charts.robustness_chart(first, words)}
    if strata is not None and groups is not None:
        title = f"Inside each level of {words.column(strata['column'].iloc[0])}"
        pictures[title] = charts.strata_chart(strata, groups, words)
    if groups is not None and found.rankings is None:  # Raw figures would go by the sizes of the pools.
        pictures["How each group fared"] = charts.groups_chart(groups, words, _MOST_GROUPS)
    left, right = titled({"The gap": charts.gaps_chart([first], words)}), titled(pictures)
    if len(found.leading) == 1 and len(right) > 1:  # No other finding fills that side.
        left.append(right.pop())
    return left, right


def _next_step(state: State, found: Findings, one: Finding) -> Part | None:
    if one.kind == SUBGROUP:
        return link(state, "See the people there", "Audit", "Subgroups", subgroup=(one.attribute, one.group, one.where))
    dataset = state.dataset
    reference = dataset.reference(one.attribute) if one.attribute in dataset.spec.protected else None
    if one.kind != COMPARABLE and (one.kind != IMPACT or reference not in (one.group, one.reference)):
        return link(state, "See the figures", "Audit", "Rates and errors")
    group = one.reference if one.group == reference else one.group
    if (compared := found.compared_as(one)) is not None:
        group = compared.group
    return link(state, "See what accounts for it", "Audit", "Comparable people", group=(one.attribute, group))


def _remedy(state: State, one: Caution) -> Part | None:
    if not one.columns:
        return None
    if not one.of_features:
        return link(state, "Check the columns", "Data", "Columns", column=one.columns[0])
    label = f"Leave {one.columns[0]} out" if len(one.columns) == 1 else f"Leave these {len(one.columns)} columns out"
    return button(label, lambda: state.edit(with_spec, state.dataset.spec.without(one.columns)), quiet=True)
