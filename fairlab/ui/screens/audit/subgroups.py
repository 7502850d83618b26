"""Where a group fares worse than it does overall, with the rates and the cases there."""

from typing import Any

import pandas as pd
import param

from fairlab.audit.comparison import Comparison
from fairlab.audit.facts import subgroup_finding
from fairlab.audit.subgroups import Subgroups
from fairlab.audit.tables import subgroups_table
from fairlab.audit.wording import figure, level, statement, with_unit
from fairlab.data.groups import of_group
from fairlab.errors import InputError
from fairlab.io.export import to_csv
from fairlab.report import notes
from fairlab.report.html import Tile, tiles_html
from fairlab.ui.grid import Grid
from fairlab.ui.screens.audit.cases import CaseList
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, column, download


class SubgroupsView(View):
    _title = "Subgroups"

    _chosen = param.Integer(0)

    def _build(self) -> Any:
        state, job = self._state, self._state.jobs["subgroups"]
        self._list = Grid(search=False, on_tap=self._guarded(self._open))
        self._summary, self._tiles = Text(kind="heading"), Text()
        self._cases = CaseList(
            state, state.job("Finding counterparts", _review, state.jobs["comparison"], job, self.param._chosen)
        )
        export = download("Export subgroups", "subgroups.csv", lambda: to_csv(job.value.table))
        self._found = column(self._list, Text(f"{notes.SUBGROUPS} Click one to open it.", "note"), export)
        self._opened = column(self._tiles, self._cases._layout)
        self._open_children.append(self._cases)
        skipped = Text(kind="note")
        self._watch(lambda: skipped.say("" if state.audit_settings.subgroups else _SKIPPED), state.param.audit_settings)
        return column(skipped, self._follow(job, self._show, self._found, self._summary, self._opened))

    def _show(self, found: Subgroups) -> None:
        self._found.visible = self._opened.visible = len(found.table) > 0
        self._summary.say(found.summary, "lead")
        if len(found.table):
            self._list.show(subgroups_table(found.table, found.dataset.words))
            self._open(0)

    def _open(self, place: Any) -> None:
        line, amount = self._state.jobs["subgroups"].value.table.iloc[place], self._state.dataset.spec.amount
        self._chosen = int(place)
        self._summary.say(statement(subgroup_finding(line), self._state.dataset.words).raw, "heading")
        ends = " to ".join(figure(line[end], amount) for end in ("low", "high"))
        tiles = [
            Tile(line["group"], level(line["value"], amount), f"{line['measure']}, {line['rows']:,} people"),
            Tile(line["reference"], level(line["reference_value"], amount), f"{line['reference_rows']:,} people"),
            Tile("Among comparable people", with_unit(line["gap"], amount), ends),
            Tile("The group's usual gap", with_unit(line["usual_gap"], amount), "for people with these prospects"),
        ]
        self._tiles.say(tiles_html(tiles))


_SKIPPED = "The saved analysis that is open leaves out the search for subgroups."


def _review(comparison: Comparison, found: Subgroups | None, place: int) -> pd.DataFrame:
    if found is None or place >= len(found.table):
        return pd.DataFrame()
    attribute, group = found.table.loc[place, ["attribute", "group"]]
    if of_group(comparison.gaps, attribute, group).empty:
        raise InputError(f"{group} is the reference group, so it has no cases. Make another group the reference.")
    return comparison.review(attribute, group, people=50, among=found.members(place))
