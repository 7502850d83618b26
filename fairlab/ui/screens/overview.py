"""The Overview screen: who fared worse, and can that be trusted?"""

from functools import partial
from typing import Any

from markupsafe import Markup

from fairlab._utils.text import counted
from fairlab.audit.facts import COMPARABLE, IMPACT, SUBGROUP, Finding
from fairlab.audit.findings import Findings
from fairlab.audit.tables import rankings_table
from fairlab.report import charts
from fairlab.report.document import judgements
from fairlab.report.html import cautions_html, folded_html, list_html, note_html, statement_html, table_html
from fairlab.results import Caution
from fairlab.ui.jobs import Job
from fairlab.ui.sidebar import behind_questions
from fairlab.ui.state import State
from fairlab.ui.view import Screen, View
from fairlab.ui.widgets import Text, beside, button, column

_MOST_CAUTIONS, _MOST_GROUPS = 4, 12
_PICTURE = Markup('<div class="heading">{}</div><div class="large">{}</div>')


class OverviewScreen(Screen):
    """The leading findings with their pictures, and the cautions. It takes the arguments of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import OverviewScreen
    >>> OverviewScreen(*fairlab.load_example("german")).findings.table.loc[0, "group"]
    '≤ 25'
    """

    _title = "Overview"

    def _build(self) -> Any:
        state, basis = self._state, Text()
        findings = FindingsView(state, state.jobs["findings"], state.jobs["first_findings"])
        self._open_children.append(findings)

        def show_basis(found: Findings) -> None:
            lines = (f"{heading}: {text}" for heading, text in judgements(found, state.metric_settings).items())
            basis.say(folded_html("The judgements on which this rests", list_html("", lines)))

        answer = column(findings._layout, self._follow(state.jobs["first_findings"], show_basis, basis, status=False))
        return answer if state.has_workbench else behind_questions(self, answer)


class FindingsView(View):
    """The `Findings` of a job. With `first`, those of that quicker job stand in meanwhile, and offer next steps."""

    def __init__(self, state: State, job: Job, first: Job | None = None) -> None:
        super().__init__(state)
        self._job, self._first = job, first
        self._made_for: object = None
        # Reused when the slower findings arrive, since a click on a button that has just been replaced is lost.
        self._made: dict[object, Any] = {}

    def _build(self) -> Any:
        self._lead, self._others, self._cautions = column(), column(), column()
        self._gap, self._beside = Text(), Text()
        rest = [] if self._first is None else [self._follow(self._job, lambda _: self._draw())]
        content = self._lead, *rest, beside((480, [self._gap, self._cautions, self._others]), (440, [self._beside]))
        return self._follow(self._first or self._job, lambda _: self._draw(), *content)

    def _draw(self) -> None:
        found = self._job.value if self._first is None or self._job.status == "ready" else self._first.value
        if found is None:
            return
        if found.groups is not self._made_for:
            self._made_for, self._made = found.groups, {}
        lead, *others = found.leading
        self._lead.objects = [self._finding(found, lead, "lead")]
        further = list_html("", (found.statement(one).raw for one in found.further))
        self._others.objects = [
            Text("Also found" if others else "", "note", margin=(14, 10, 0, 10)),
            *(self._finding(found, one, "") for one in others),
            Text(folded_html(counted(len(found.further), "further finding"), further) if found.further else ""),
            Text(note_html(found.left_out) if found.left_out else ""),
        ]
        shown, more = found.cautions[:_MOST_CAUTIONS], found.cautions[_MOST_CAUTIONS:]
        self._cautions.objects = [
            *(self._caution(caution) for caution in shown),
            Text(folded_html(counted(len(more), "more caution"), cautions_html(more)) if more else ""),
        ]
        self._picture(found, lead)

    def _picture(self, found: Findings, lead: Finding) -> None:
        """The gap, and beside it what that hangs on: a missing column, or the levels of a known one."""
        words, groups, strata = found.words, found.groups, found.strata
        pictures = {"If a column is missing": charts.robustness_chart(lead, words)}
        if strata is not None and groups is not None:
            heading = f"Inside each level of {words.column(strata['column'].iloc[0])}"
            pictures[heading] = charts.strata_chart(strata, groups, words)
        if found.rankings is not None:  # Raw figures would go by the sizes of the pools.
            pictures["Each group's share, against chance"] = table_html(rankings_table(found.rankings, words))
        elif groups is not None:
            pictures["How each group fared"] = charts.groups_chart(groups, words, _MOST_GROUPS)
        left = {"The gap": charts.gaps_chart([lead], words)}
        if len(found.leading) == 1 and sum(map(bool, pictures.values())) > 1:  # No other finding fills that side.
            left.update([pictures.popitem()])
        for pane, shown in [(self._gap, left), (self._beside, pictures)]:
            pane.say(Markup().join(_PICTURE.format(*picture) for picture in shown.items() if picture[1]))

    def _finding(self, found: Findings, one: Finding, size: str) -> Any:
        key = (one.kind, one.attribute, one.group, one.reference, one.measure, one.where, size)
        if key not in self._made:
            steps = [] if self._first is None or not one.group else [self._next_step(found, one)]
            self._made[key] = column(Text(margin=(4, 10, 0, 10)), *steps, margin=(0, 0, 6, 0))
        self._made[key][0].say(statement_html(found.statement(one).lines[: None if size else 3], size))
        return self._made[key]

    def _next_step(self, found: Findings, one: Finding) -> Any:
        if one.kind == SUBGROUP:
            before = partial(self._state.remember, subgroup=(one.attribute, one.group, one.where))
            return self._link("See the people there", "Audit", "Subgroups", before=before, quiet=True)
        assert found.dataset is not None
        protected = one.attribute in found.dataset.spec.protected
        reference = found.dataset.reference(one.attribute) if protected else None
        if one.kind != COMPARABLE and (one.kind != IMPACT or reference not in (one.group, one.reference)):
            return self._link("See the figures", "Audit", "Rates and errors", quiet=True)
        compared = found.compared_as(one)
        group = compared.group if compared else one.reference if one.group == reference else one.group
        before = partial(self._state.remember, audit_group=(one.attribute, group))
        return self._link("See what accounts for it", "Audit", "Comparable people", before=before, quiet=True)

    def _caution(self, caution: Caution) -> Any:
        if caution not in self._made:
            self._made[caution] = column(Text(caution, "caution", margin=(3, 10, 0, 10)), *self._remedy(caution))
        return self._made[caution]

    def _remedy(self, caution: Caution) -> list[Any]:
        if self._first is None or not caution.columns:
            return []
        if not caution.of_features:
            return [self._link("Check the columns", "Data", "Columns", quiet=True)]
        names = caution.columns
        label = f"Leave {names[0]} out" if len(names) == 1 else f"Leave these {len(names)} columns out"
        return [button(label, self._guarded(partial(self._state.leave_out, names)), quiet=True)]
