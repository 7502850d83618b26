"""The Audit screen: who fared worse, where, and what accounts for it?"""

from typing import Any

from fairlab.analysis.findings import Findings
from fairlab.report.html import cautions_html, folded_html, headline_html, list_html
from fairlab.ui.screen import Screen
from fairlab.ui.screens.audit.cases import CasesView
from fairlab.ui.screens.audit.comparable import ComparableView
from fairlab.ui.screens.audit.rates import RatesView
from fairlab.ui.screens.audit.subgroups import SubgroupsView
from fairlab.ui.widgets import Text, column


class AuditScreen(Screen):
    """The evidence behind the findings, down to single cases. It takes the arguments of `Workbench`.

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import AuditScreen
    >>> AuditScreen(*fairlab.load_example("german")).rates["rows"].tolist()
    [190, 810]
    """

    _title = "Audit"

    def _build(self) -> Any:
        state, jobs = self._state, self._state.jobs
        self._lead, self._more = Text(kind="lead"), Text()
        return column(
            self._follow(jobs["first_findings"], lambda _: self._draw(), self._lead, self._more),
            self._follow(jobs["findings"], lambda _: self._draw(), status=False),
            self._tabs(ComparableView(state), RatesView(state), SubgroupsView(state), CasesView(state)),
        )

    def _draw(self) -> None:
        jobs = self._state.jobs
        found: Findings | None = jobs["findings" if jobs["findings"].status == "ready" else "first_findings"].value
        if found is None:
            return
        first, *rest = [found.statement(one).raw for one in found.leading + found.further]
        self._lead.say(headline_html(first))
        # Those that can hide or fake a gap stay in sight.
        serious = [caution for caution in found.cautions if getattr(caution, "spoils", False)][:2]
        others = [caution for caution in found.cautions if caution not in serious]
        counts = {"findings": len(rest), "cautions": len(others)}
        title = "More " + " and ".join(f"{what} ({count})" for what, count in counts.items() if count)
        more = folded_html(title, list_html("", rest), cautions_html(others)) if rest or others else ""
        self._more.say(cautions_html(serious) + more)
