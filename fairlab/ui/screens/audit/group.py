"""The group on which the views of the Audit screen are looking."""

from typing import Any

import pandas as pd
import panel as pn

from fairlab.audit.comparison import Comparison
from fairlab.audit.wording import leading, named
from fairlab.data.groups import of_group
from fairlab.ui.view import View

Group = tuple[str, str]


def chosen_group(gaps: pd.DataFrame, wanted: Any) -> Group | None:
    """The group that the analyst chose if it was compared, and else the one to speak of first."""
    if wanted and len(of_group(gaps, *wanted)):
        return wanted[0], wanted[1]
    return None if gaps.empty else tuple(leading(gaps)[["attribute", "group"]])


class GroupView(View):
    """A view of one compared group. The choice is the state's, so that every such view shares it."""

    def _group(self) -> Group | None:
        comparison: Comparison | None = self._state.jobs["comparison"].value
        return None if comparison is None else chosen_group(comparison.gaps, self._state.view_state.get("audit_group"))

    def _group_select(self) -> pn.widgets.Select:
        state, job = self._state, self._state.jobs["comparison"]
        select = pn.widgets.Select(label="Group", width=280)

        def offer() -> None:
            lines = [] if job.value is None else job.value.gaps.query("rows > 0").itertuples()
            options = {named(line.attribute, line.group): (line.attribute, line.group) for line in lines}
            select.param.update(options=options, value=self._group())

        self._watch(offer, job.param.value, state.param.view_state)
        self._on_change(lambda: state.remember(audit_group=select.value), select)
        return select

    def _on_group(self, job: Any, show: Any) -> None:
        """Call `show(result, group)` for a new result or another group."""

        def draw() -> None:
            if job.value is not None and (group := self._group()):
                show(job.value, group)

        self._watch(draw, job.param.value, self._state.jobs["comparison"].param.value, self._state.param.view_state)
