"""The Overview screen: who fared worse, and can that be trusted?"""

from typing import Any

from fairlab.analysis.judgements import judgements
from fairlab.report.html import folded_html, list_html
from fairlab.ui.screen import Screen
from fairlab.ui.screens.overview.findings import FindingsView
from fairlab.ui.setup import Setup
from fairlab.ui.widgets import Text, column


class OverviewScreen(Screen):
    """The leading findings, each group's rate and the cautions. It takes the arguments of `Workbench`.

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
        views = Setup(state), FindingsView(state, state.jobs["findings"], state.jobs["first_findings"])
        self._open_children += views

        def show_basis() -> None:
            lines = (f"{heading}: {text}" for heading, text in judgements(state.dataset, state.choices).items())
            basis.say(folded_html("The judgements on which this rests", list_html("", lines)))

        self._watch(show_basis, state.param.dataset, state.param.metric_settings)
        return column(*(view._layout for view in views), basis)
