"""What the filter means for groups and for single people."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from fairlab.io.writing import to_csv
from fairlab.models.evaluation import Evaluation, groups_table
from fairlab.models.study import RuleResult
from fairlab.report.html import cautions_html, cell_text, table_html
from fairlab.ui.screens.rules.table import BADGES, rule_lines
from fairlab.ui.view import View
from fairlab.ui.widgets import Grid, Text, Tick, beside, controls, download

NONE_PROTECTED = "No attribute is protected, so there are no groups to compare."
_RATES = (
    "Wrongly denied is a share of those whose real outcome was favourable, and wrongly granted a share of the others."
)


def groups_html(*models: Evaluation) -> Markup:
    """For each attribute, a table of these models' rates in its groups."""
    rates, heading = pd.concat([model.by_group() for model in models]), Markup('<div class="heading">By {}</div>')
    unneeded = [] if len(models) > 1 else ["Model"]
    tables = [
        heading.format(name) + table_html(groups_table(rates, name).drop(columns=unneeded))
        for name in models[0].rows.groups
    ]
    return Markup().join([*tables, Markup('<div class="note">{}</div>').format(_RATES if tables else NONE_PROTECTED)])


class GroupsView(View):
    _title = "Groups"

    def _build(self) -> Any:
        cautions, groups, figures, note = Text(), Text(), Text(), Text(kind="note")

        def show(result: RuleResult) -> None:
            cautions.say(cautions_html(result.cautions, most=1))
            groups.say(groups_html(result.final, result.baseline))
            figures.say(table_html(result.table))
            note.say(result.note)

        overall = Text("Everyone", "heading")
        return self._follow(self._state.jobs["rules"], show, cautions, groups, overall, figures, note, status=False)


class PeopleView(View):
    _title = "People"

    def _build(self) -> Any:
        job = self._state.jobs["rules"]
        self._only_changed = Tick(label="Only those whose answer changed", value=True, align="center")
        self._cautions, self._count, self._why, self._values = Text(), Text(), Text(), Text()
        self._people = Grid(page_size=5, on_tap=self._guarded(self._choose))
        self._votes = Grid(page_size=10, search=False, badges=BADGES)
        self._detail = beside((280, [self._values]), (620, [self._votes]))
        self._chosen: tuple[Any, int] | None = None
        save = download("Save the list as CSV", "people.csv", lambda: self._csv(job.value))
        self._on_change(lambda: self._show(job.value), self._only_changed)
        parts = self._cautions, self._count, controls(self._only_changed, save), self._people, self._why, self._detail
        return self._follow(job, self._show, *parts, status=False)

    def _lines(self, result: RuleResult) -> tuple[pd.DataFrame, pd.Index]:
        """People by their position among the final rows, since a row with a count is several; and their labels."""
        people, rows = result.people(), result.final.rows.dataset
        names = {"unfiltered": "Unfiltered rules say", "filtered": "Kept rules say", "actual": "Real outcome"}
        parts = [people[list(names)].rename(columns=names), rows.frame[list(rows.spec.protected)]]
        lines = pd.concat([part.reset_index(drop=True) for part in parts], axis="columns")
        lines = lines[people["changed"].to_numpy()] if self._only_changed.value else lines
        return lines, self._state.source.row_labels(rows, people.index[lines.index])

    def _csv(self, result: RuleResult) -> str:
        lines, labels = self._lines(result)
        return to_csv(lines.set_axis(labels), index=True)

    def _show(self, result: RuleResult) -> None:
        now, before = result.final.granted, result.baseline.granted
        self._cautions.say(cautions_html(result.cautions, most=1))
        self._count.say(
            f"The filter changes the answer for {(now != before).sum():,} of {len(now):,} held-out people: "
            f"{(now & ~before).sum():,} gain the favourable one and {(before & ~now).sum():,} lose it."
        )
        self._people.show(*self._lines(result))
        self._explain(result)

    def _choose(self, position: Any) -> None:
        result = self._state.jobs["rules"].value
        self._chosen = result.split, position
        self._explain(result)

    def _explain(self, result: RuleResult) -> None:
        rows = result.final.rows.dataset
        self._detail.visible = self._chosen is not None and self._chosen[0] is result.split
        if self._chosen is None or not self._detail.visible:
            self._why.say("Tap a person to see which rules voted.", "note")
            return
        person = rows.frame.iloc[[self._chosen[1]]][rows.features]
        why, name = result.model.explain(person), self._state.source.name_row(rows, person.index[0])
        self._why.say(f"For {name}: {why.summary}", "heading")
        self._values.say(table_html(pd.DataFrame({"Column": rows.features, "Value": map(cell_text, person.iloc[0])})))
        voters = rule_lines(why.rules.sort_values("kept", ascending=False, kind="stable"), weighted=False)
        self._votes.show(voters[["Filter", "Then", "If"]])
