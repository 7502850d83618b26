"""The views of the Audit screen that show one group at a time."""

from typing import Any

import pandas as pd
import panel as pn

from fairlab.audit.balance import UNEVEN
from fairlab.audit.cases import Comparison
from fairlab.audit.tables import case_people, review_table, sensitivity_table
from fairlab.audit.wording import case_reason, leading, sensitivity_summary
from fairlab.data.groups import of_group
from fairlab.io.export import to_csv
from fairlab.plots.audit import balance_plot, sensitivity_plot
from fairlab.plots.lines import plot_height
from fairlab.report.html import cautions_html, people_html, table_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.grid import Grid
from fairlab.ui.jobs import Job
from fairlab.ui.screens.audit.overview import AuditView
from fairlab.ui.state import State
from fairlab.ui.widgets import Text, beside, column, controls, download, plot_pane

_RANKINGS = {"Per-person gap": "gap", "Counterparts' rate": "reference_rate"}


class GroupChoice(pn.widgets.Select):
    """One of the compared groups, as (attribute, group); (None, None) while there is none."""

    def __init__(self) -> None:
        super().__init__(label="Group", options={"": (None, None)}, width=280)

    def offer(self, gaps: pd.DataFrame) -> None:
        """Keep the analyst's choice while the groups stay the same; otherwise take the one in the finding."""
        options = {f"{a}: {g}": (a, g) for a, g in zip(gaps["attribute"], gaps["group"], strict=True)}
        if not options:
            self.param.update(options={"": (None, None)}, value=(None, None))
        elif options != self.options:
            self.param.update(options=options, value=tuple(leading(gaps)[["attribute", "group"]]))


class _GroupView(AuditView):
    def __init__(self, state: State, job: Job, group: GroupChoice) -> None:
        super().__init__(state, job)
        self._group = group

    def _show(self, found: Any) -> None:
        raise NotImplementedError

    def _follow_group(self, *content: Any, **options: Any) -> pn.Column:
        def redraw() -> None:
            if self._job.value is not None:
                self._show(self._job.value)

        self._watch(redraw, self._group.param.value, self._job.param.value)
        return column(self._group, self._follow(self._job, lambda _: None, *content, **options))


class BalanceView(_GroupView):
    _title = "Balance"

    def _build(self) -> Any:
        self._note, self._plot = Text(kind="note"), plot_pane()
        return self._follow_group(self._note, self._plot, status=False)

    def _show(self, found: Comparison) -> None:
        rows = of_group(found.balance, *self._group.value)
        self._plot.visible = len(rows) > 0
        if rows.empty:
            self._note.say(f"There is {NOT_ENOUGH} to match this group.")
            return
        self._note.say(
            f"Matching should bring each column near 0. Past the dashed line ({UNEVEN}), the matched people are still "
            "unlike in it. A category counts as its most uneven level."
        )
        self._plot.param.update(object=balance_plot(rows, *self._group.value), height=plot_height(len(rows)))


class SensitivityView(_GroupView):
    _title = "Other metrics and k"

    def _build(self) -> Any:
        self._summary, self._plot, self._table, self._cautions = Text(kind="heading"), plot_pane(), Text(), Text()
        note = Text(
            "Each metric is a view of which differences are legitimate. Protected Euclidean and Mahalanobis accept "
            "every unprotected column. The logistic and mean-difference metrics discount what goes with a protected "
            "attribute, even where that is a legitimate difference.",
            "note",
        )
        export = download("Export all groups", "sensitivity.csv", lambda: to_csv(self._job.value))
        return self._follow_group(self._summary, self._plot, self._table, note, self._cautions, export)

    def _show(self, found: pd.DataFrame) -> None:
        rows = of_group(found, *self._group.value)
        self._cautions.say(cautions_html(found.attrs["cautions"]))
        self._plot.visible = len(rows) > 0
        self._summary.say(sensitivity_summary(rows, *self._group.value) if len(rows) else "")
        self._table.say(table_html(sensitivity_table(rows).drop(columns=["Attribute", "Group"])) if len(rows) else "")
        if len(rows):
            height = plot_height(3 * rows["metric"].nunique() // 2)
            self._plot.param.update(object=sensitivity_plot(rows, *self._group.value), height=height)


class ReviewView(_GroupView):
    _title = "Case review"

    def _build(self) -> Any:
        sides = {"Unfavourable": False, "Favourable": True}
        side = pn.widgets.Select(label="People whose outcome was", options=sides, width=170)
        by = pn.widgets.Select(label="Ranked by", options=_RANKINGS, width=190)
        count = pn.widgets.Select(label="How many", options=[50, 500, 5_000], width=90)
        inputs = (self._job, self._group.param.value, side.param.value, by.param.value, count.param.value)
        self._review = self._state.job("Finding counterparts", _review, *inputs)
        self._list = Grid(index="Case", search=False, on_tap=self._guarded(self._show_case))
        self._note, self._heading, self._people = Text(kind="note"), Text(kind="heading"), Text()
        self._reason = Text(kind="note")
        export = download("Export cases", "cases.csv", lambda: to_csv(self._review.value))
        self._cases = beside((340, [self._list, export]), (560, [self._heading, self._reason, self._people]))
        return column(
            controls(self._group, side, by, count), self._follow(self._review, self._show, self._note, self._cases)
        )

    def _show(self, found: pd.DataFrame) -> None:
        self._cases.visible = len(found) > 0
        if found.empty:
            self._note.say("No closely matched person in this group stands out in this way.")
            return
        self._note.say("The ranking picks files to read, and proves nothing about any one. Click a case to open it.")
        self._list.show(review_table(found))
        self._show_case(1)

    def _show_case(self, case: Any) -> None:
        rows = self._review.value[self._review.value["case"] == case]
        self._heading.say(f"Case {case}: row {rows['id'].iloc[0]}")
        self._reason.say(case_reason(rows))
        self._people.say(people_html(case_people(rows)))


def _review(
    found: Comparison, group: tuple[str | None, str | None], favourable: bool, by: str, people: int
) -> pd.DataFrame:
    gaps = found.gaps
    # The choice of group catches up with a new result a moment after this starts.
    attribute, name = group if len(of_group(gaps, *group)) else (None, None)
    return found.review(attribute, name, people=people, favourable=favourable, by=by)
