"""What the rules mean for groups and for single people, and which columns stand in for a group."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from fairlab.data.proxies import proxy_ranking
from fairlab.io.export import to_csv
from fairlab.models.evaluation import groups_table
from fairlab.models.study import RuleResult
from fairlab.plots.rules import proxies_plot
from fairlab.report.html import people_html, table_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.grid import Grid
from fairlab.ui.screens.rules.overview import BADGES, rule_lines
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, Tick, beside, column, download, plot_pane, row

_NONE_PROTECTED = "No attribute is protected, so there are no groups to compare."
_MOST_PROXIES = 12


class GroupsView(View):
    _title = "Groups"

    def _build(self) -> Any:
        job, attribute = self._state.jobs["rules"], self._attribute_select("Groups of")
        table, note = Text(), Text(kind="note", align="center")

        def draw() -> None:
            if job.value is None:
                return
            rates = pd.concat([job.value.final.by_group(), job.value.study.unfiltered.by_group()])
            found = groups_table(rates, attribute.value)
            table.say("" if found.empty else table_html(found))
            note.say(
                _NONE_PROTECTED
                if found.empty
                else "Held-out rows, with 95% intervals. Wrongly denied is a share of those whose real outcome was "
                "favourable, and wrongly granted a share of the others."
            )

        self._watch(draw, job.param.value, attribute.param.value)
        return column(row(attribute, note), table)


class ProxiesView(View):
    _title = "Stand-ins"

    def _build(self) -> Any:
        state, attribute = self._state, self._attribute_select("Stand-ins for")
        job = state.job("Ranking stand-ins", proxy_ranking, state.param.dataset)
        note, plot, table = Text(kind="note", align="center"), plot_pane(330), Text()
        figure = beside((280, [plot]), (620, [table]))

        def draw(_: Any = None) -> None:
            if job.value is None:
                return
            ranked = job.value[job.value["attribute"] == attribute.value]
            figure.visible = not ranked.empty
            if ranked.empty:
                note.say(f"There is {NOT_ENOUGH} in the groups." if state.dataset.spec.protected else _NONE_PROTECTED)
                return
            top = ranked.head(_MOST_PROXIES)
            note.say(
                f"The strongest stand-in for {attribute.value} is {top['column'].iloc[0]}. Strength runs from 0 "
                f"(unrelated) to 1 (gives it away), on all {len(state.dataset):,} rows. Columns that are weak alone "
                "can still be strong together."
            )
            plot.object = proxies_plot(top, 330)
            table.say(table_html(_proxy_lines(ranked)))

        self._watch(draw, attribute.param.value)
        return self._follow(job, draw, row(attribute, note), figure)


def _proxy_lines(ranked: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Column": ranked["column"],
            "Strength": ranked["strength"].map("{:.2f}".format),
            "Most telling value": ranked["value"],
            "Group": ranked["group"],
            "Has it": ranked["rate"].map("{:.0%}".format),
            "Others": ranked["others_rate"].map("{:.0%}".format),
        }
    )


class PeopleView(View):
    _title = "People"

    def _build(self) -> Any:
        job = self._state.jobs["rules"]
        self._only_changed = Tick(label="Only those whose answer changed", value=True, align="center")
        self._count, self._why, self._values = Text(kind="note", align="center"), Text(), Text(sizing_mode=None)
        self._people = Grid(index="Row", page_size=5, on_tap=self._guarded(self._choose))
        self._votes = Grid(page_size=10, search=False, badges=BADGES)
        self._detail = row(self._values, self._votes)
        self._chosen: tuple[Any, Hashable] | None = None
        save = download("Save the list as CSV", "people.csv", lambda: to_csv(self._lines(job.value), index=True))
        self._watch(self._draw, job.param.value, self._only_changed.param.value)
        return column(row(self._count, self._only_changed, save), self._people, self._why, self._detail)

    def _lines(self, result: RuleResult) -> pd.DataFrame:
        people, rows = result.people(), result.final.rows.dataset
        names = {"unfiltered": "Unfiltered rules say", "filtered": "Kept rules say", "actual": "Real outcome"}
        parts = [people[list(names)].rename(columns=names), rows.frame[list(rows.spec.protected)]]
        lines = pd.concat(parts, axis="columns").rename_axis("row")
        return lines[people["changed"]] if self._only_changed.value else lines

    def _draw(self) -> None:
        result = self._state.jobs["rules"].value
        if result is None:
            return
        now, before = result.final.granted, result.baseline.granted
        self._count.say(
            f"The filter changes the answer for {(now != before).sum():,} of {len(now):,} held-out people: "
            f"{(now & ~before).sum():,} gain the favourable one and {(before & ~now).sum():,} lose it."
        )
        self._people.show(self._lines(result))
        self._explain(result)

    def _choose(self, row_id: Hashable) -> None:
        result = self._state.jobs["rules"].value
        self._chosen = result.final.rows.dataset, row_id
        self._explain(result)

    def _explain(self, result: RuleResult) -> None:
        rows = result.final.rows.dataset
        self._detail.visible = self._chosen is not None and self._chosen[0] is rows
        if self._chosen is None or not self._detail.visible:
            self._why.say("Tap a person to see which rules voted.", "note")
            return
        person = rows.frame.loc[[self._chosen[1]], rows.features]
        why = result.model.explain(person)
        self._why.say(f"Row {self._chosen[1]}. {why.summary}", "heading")
        self._values.say(people_html(person))
        voters = rule_lines(why.rules.sort_values("kept", ascending=False, kind="stable"))
        self._votes.show(voters[["Filter", "Then", "If"]])
