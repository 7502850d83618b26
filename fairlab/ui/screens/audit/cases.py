"""Files to read: people whose outcome stands out, beside their counterparts."""

from typing import Any

import pandas as pd
import panel as pn

from fairlab.audit.comparison import Comparison
from fairlab.audit.wording import figure
from fairlab.io.export import to_csv
from fairlab.report import notes
from fairlab.report.cases import case_html
from fairlab.ui.grid import Grid
from fairlab.ui.jobs import Job
from fairlab.ui.screens.audit.group import Group, GroupView, chosen_group
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column, controls, download

_SIDES = {"Worse than counterparts": False, "Better than counterparts": True}
_RANKINGS = {"Per-person gap": "gap", "How counterparts fared": "reference_rate"}


class CaseList(View):
    """The review that a job gives, with one case open."""

    def __init__(self, state: State, review: Job) -> None:
        super().__init__(state)
        self._review = review

    def _build(self) -> Any:
        self._list = Grid(index="Case", search=False, on_tap=self._guarded(self._open))
        self._note, self._case = Text(kind="note"), Text()
        export = download("Export cases", "cases.csv", lambda: to_csv(self._review.value))
        self._cases = beside((300, [self._list, export]), (560, [self._case]))
        return self._follow(self._review, self._show, self._note, self._cases)

    def _show(self, found: pd.DataFrame) -> None:
        self._cases.visible = len(found) > 0
        if found.empty:
            self._note.say("No closely matched person stands out in this way.")
            return
        self._note.say(f"{notes.CASES} Click a case to open it.")
        state, people = self._state, found[found["role"] == "person"]
        names, amount = state.source.row_labels(state.dataset, people["id"]), state.dataset.spec.amount
        gaps = [figure(gap, amount) for gap in people["gap"]]
        self._list.show(pd.DataFrame({names.name: names, "Gap" if amount else "Gap in points": gaps}, people["case"]))
        self._open(1)

    def _open(self, case: Any) -> None:
        found = self._review.value
        people = found[found["case"] == case]
        self._case.say(case_html(people, *self._state.source.name_case(self._state.dataset, people["id"])))


class CasesView(GroupView):
    _title = "Cases"

    def _build(self) -> Any:
        state, group = self._state, self._group_select()
        side = pn.widgets.Select(label="People who fared", options=_SIDES, width=210)
        by = pn.widgets.Select(label="Ranked by", options=_RANKINGS, width=200)
        count = pn.widgets.Select(label="How many", options=[50, 500, 5_000], width=90)
        self._watch(lambda: setattr(by, "visible", not state.dataset.spec.amount), state.param.dataset)
        chosen = (widget.param.value for widget in (group, side, by, count))
        cases = CaseList(state, state.job("Finding counterparts", _review, state.jobs["comparison"], *chosen))
        self._open_children.append(cases)
        return column(controls(group, side, by, count), cases._layout)


def _review(comparison: Comparison, wanted: Group | None, favourable: bool, by: str, people: int) -> pd.DataFrame:
    group = chosen_group(comparison.gaps, wanted) or (None, None)
    by = "gap" if comparison.dataset.spec.amount else by
    return comparison.review(*group, people=people, favourable=favourable, by=by)
