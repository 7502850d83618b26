"""Findings at a glance: the leading ones, each group's rate, the cautions, and the next step for each."""

import re
from functools import partial
from typing import Any

from markupsafe import Markup

from fairlab._utils.frames import counted
from fairlab.analysis.findings import Findings
from fairlab.analysis.ranking import ERRORS, IMPACT, SUBGROUP
from fairlab.plots.groups import groups_plot
from fairlab.report.html import cautions_html, folded_html, headline_html, list_html
from fairlab.results import Caution
from fairlab.ui.jobs import Job
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, button, column, growing, plot_pane

_MOST_GROUPS, _MOST_CAUTIONS = 12, 4
_FINDING = Markup('<div class="lead"><b>{}</b></div>{}')


class FindingsView(View):
    """The `Findings` of a job. With `first`, those of that quicker job stand in meanwhile, and offer next steps."""

    def __init__(self, state: State, job: Job, first: Job | None = None) -> None:
        super().__init__(state)
        self._job, self._first = job, first
        self._charted: object = None
        # Reused when the slower findings arrive, since a click on a button that has just been replaced is lost.
        self._made: dict[object, Any] = {}

    def _build(self) -> Any:
        self._findings, self._plot = column(), plot_pane()
        self._under_findings, self._under_chart = column(), column()
        rest = [] if self._first is None else [self._follow(self._job, lambda _: self._draw())]
        left, right = [self._findings, *rest, self._under_findings], [self._plot, self._under_chart]
        content = beside((460, left), (420, right))
        return self._follow(self._first or self._job, lambda _: self._draw(), content)

    def _draw(self) -> None:
        found = self._job.value if self._first is None or self._job.status == "ready" else self._first.value
        if found is None:
            return
        if found._groups is not self._charted:
            self._chart(found)
        table = found.table
        rest = table[~table["leads"]]
        self._findings.objects = [
            *(self._finding(found, line) for line in table[table["leads"]].itertuples()),
            *(
                Text(sentence if len(table) else verdict_html(sentence), "" if len(table) else "lead", margin=(8, 10))
                for sentence in found._others
            ),
            *[Text(folded_html(counted(len(rest), "further finding"), list_html("", rest["text"])))] * bool(len(rest)),
        ]
        shown = found.cautions[:_MOST_CAUTIONS]
        more = found.cautions[len(shown) :]
        self._cautions.objects = [
            *(self._caution(caution) for caution in shown),
            *[Text(folded_html(counted(len(more), "more caution"), cautions_html(more)))] * bool(more),
        ]

    def _chart(self, found: Findings) -> None:
        self._charted, self._made = found._groups, {}
        # The cautions go on the shorter side, and stay there when the slower findings arrive.
        self._under_findings.objects, self._under_chart.objects = [], []
        self._cautions = self._under_chart if found.table["leads"].sum() > 1 else self._under_findings
        present = found._groups[found._groups["rows"] > 0]
        lines = min(len(present), _MOST_GROUPS) + present["attribute"].nunique()
        plot = groups_plot(found._groups, found._dataset.spec.amount, _MOST_GROUPS, headed=True)
        self._plot.param.update(object=plot, **growing(min(130 + 30 * lines, 480), 1.5))

    def _finding(self, found: Findings, line: Any) -> Any:
        key = (line.kind, line.attribute, line.group, line.measure, line.text)
        if key not in self._made:
            steps = [] if self._first is None else [self._next_step(found, line)]
            self._made[key] = column(Text(margin=(4, 10, 0, 10)), *steps, margin=(0, 0, 6, 0))
        self._made[key][0].say(_FINDING.format(line.text, list_html("", line.detail.splitlines())))
        return self._made[key]

    def _next_step(self, found: Findings, line: Any) -> Any:
        if line.kind == SUBGROUP:
            return self._link("See the people there", "Audit", "Subgroups", quiet=True)
        references = found._groups.loc[found._groups["attribute"] == line.attribute, "reference"].tolist()
        if line.kind == ERRORS or (line.kind == IMPACT and not {line.group, line.reference} & set(references)):
            return self._link("See the figures", "Audit", "Rates and errors", quiet=True)
        group = line.attribute, line.reference if line.group in references else line.group
        before = partial(self._state.remember, audit_group=group)
        return self._link("See what accounts for it", "Audit", "Comparable people", before=before, quiet=True)

    def _caution(self, caution: str) -> Any:
        if caution not in self._made:
            self._made[caution] = column(Text(caution, "caution", margin=(3, 10, 0, 10)), *self._remedy(caution))
        return self._made[caution]

    def _remedy(self, caution: str) -> list[Any]:
        if self._first is None or not isinstance(caution, Caution) or not caution.columns:
            return []
        if not caution.of_features:
            return [self._link("Check the columns", "Data", quiet=True)]
        names = caution.columns
        label = f"Leave {names[0]} out" if len(names) == 1 else f"Leave these {len(names)} columns out"
        return [button(label, self._guarded(partial(self._state.leave_out, names)), quiet=True)]


def verdict_html(sentence: str) -> Markup:
    """What is said where no gap was found, in bold up to the end of its verdict."""
    end = re.search(r"no conclusion is possible.*?[.:] |: ", sentence, re.IGNORECASE)
    cut = end.end() if end else len(sentence)
    return headline_html(sentence[:cut].strip(), sentence[cut:])
