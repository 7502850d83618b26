"""What accounts for a group's gap, and what remains of it among comparable people."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import panel as pn

from fairlab._utils.frames import name_some
from fairlab.audit import tables, wording
from fairlab.audit.comparison import Comparison
from fairlab.data.groups import of_group
from fairlab.io.export import to_csv
from fairlab.metrics.registry import metric_title
from fairlab.plots.audit import balance_plot, gaps_plot, sensitivity_plot, waterfall_plot, waterfall_steps
from fairlab.plots.lines import plot_height
from fairlab.report import notes
from fairlab.report.html import Tile, cautions_html, folded_html, list_html, table_html, tiles_html
from fairlab.stats.estimates import NOT_ENOUGH
from fairlab.ui.screens.audit.group import Group, GroupView
from fairlab.ui.screens.audit.rates import first_lines
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, Tick, beside, button, column, controls, download, growing, plot_pane

_KS = [1, 4, 8, 16, 32, 64]
_MOST_BUTTONS = 4


class ComparableView(GroupView):
    _title = "Comparable people"

    def _build(self) -> Any:
        state, job = self._state, self._state.jobs["comparison"]
        self._k = pn.widgets.Select(label="Neighbours", width=90)
        self._crossed = Tick(label="Cross the protected attributes", margin=(12, 10))
        self._watch(self._show_settings, state.param.audit_settings, state.param.dataset)
        self._on_change(self._apply, self._k, self._crossed)
        self._said, self._tiles, self._plot, self._buttons = Text(), Text(), plot_pane(), controls()
        self._changed, self._note = Text(kind="done"), Text(notes.WATERFALL, "note")
        self._back = button("Put back", self._guarded(self._put_back), quiet=True)
        self._on_group(job, self._show)
        words = [self._tiles, self._said, self._changed, self._back, self._buttons]
        return column(
            controls(self._group_select(), self._k, self._crossed),
            self._follow(job, lambda _: None, beside((450, words), (450, [self._plot, self._note]))),
            *map(self._folded, (_GapsView(state), _BalanceView(state), _SensitivityView(state))),
            Text(folded_html("What an audit cannot show", list_html("", wording.LIMITS))),
        )

    def _show_settings(self) -> None:
        settings = self._state.audit_settings
        self._k.param.update(options=sorted({*_KS, settings.k}), value=settings.k)
        self._crossed.param.update(value=settings.crossed, visible=len(self._state.dataset.spec.protected) > 1)

    def _apply(self) -> None:
        self._state.audit_settings = replace(self._state.audit_settings, k=self._k.value, crossed=self._crossed.value)

    def _show(self, comparison: Comparison, group: Group) -> None:
        line, amount = of_group(comparison.gaps, *group).iloc[0], comparison.dataset.spec.amount
        said, parts = comparison.statement(*group), of_group(comparison.explained, *group)
        self._said.say(f"{said.comparable} {said.explained}")
        matched = f"of {line['matched'] + line['unmatched']:,}, by {metric_title(comparison.metric.name)}"
        tiles = [
            _tile("Raw gap", line, "raw_gap", "raw_", amount),
            _tile("Among comparable people", line, "gap", "", amount),
        ]
        gap = "unknown" if pd.isna(line["gap"]) else wording.with_unit(line["gap"], amount)
        self._tiles.say(tiles_html([*tiles, Tile("With a close match", f"{line['matched']:,}", matched)]))
        self._plot.visible = self._note.visible = len(parts) > 0
        if len(parts):
            steps = waterfall_steps(comparison.gaps, comparison.explained, *group)
            self._plot.param.update(object=waterfall_plot(steps, amount), **growing(plot_height(len(steps)), 1.5))
        largest = parts.loc[parts["gap"].abs().nlargest(len(parts)).index, "column"]
        names = [name for name in largest if name not in comparison.dataset.spec.protected][:_MOST_BUTTONS]
        self._buttons.objects = [
            button(f"Leave {name} out", self._guarded(partial(self._leave_out, name, group, gap))) for name in names
        ]
        self._show_change(comparison, group, gap)

    def _leave_out(self, name: str, group: Group, gap: str) -> None:
        state, spec = self._state, self._state.dataset.spec
        names, first_group, before = state.view_state.get("left_out") or ((), group, gap)
        names = tuple(earlier for earlier in names if spec.role(earlier) == "ignored")
        state.remember(
            audit_group=group, left_out=((*names, name), *((first_group, before) if names else (group, gap)))
        )
        state.leave_out([name])

    def _show_change(self, comparison: Comparison, group: Group, gap: str) -> None:
        names, asked, before = self._state.view_state.get("left_out") or ((), None, "")
        gone = [name for name in names if name not in comparison.dataset.features]
        change = f": the gap among comparable people went from {before} to {gap}" if asked == group else ""
        self._changed.say(f"Left out {name_some(gone)}{change}." if gone else "")
        self._back.visible = bool(gone)

    def _put_back(self) -> None:
        state, spec = self._state, self._state.dataset.spec
        for name in state.view_state["left_out"][0]:
            spec = spec.with_role(name, "feature") if spec.role(name) == "ignored" else spec
        state.remember(left_out=None)
        state.change_spec(ignore=spec.ignore, features=spec.features)


def _tile(label: str, line: pd.Series, value: str, prefix: str, amount: bool) -> Tile:
    if pd.isna(line[value]):
        return Tile(label, "unknown", NOT_ENOUGH)
    ends = " to ".join(wording.figure(line[f"{prefix}{end}"], amount) for end in ("low", "high"))
    estimate = wording.with_unit(line[value], amount)
    if not prefix and line["verdict"] == "inconclusive":
        # In large type, an estimate that shows nothing would be read as the finding.
        return Tile(label, "unclear", f"{estimate} ({ends})")
    return Tile(label, estimate, ends)


class _GapsView(View):
    _title = "Every group's gap"

    def _build(self) -> Any:
        job, plot, table = self._state.jobs["comparison"], plot_pane(), Text()

        def show(comparison: Comparison) -> None:
            gaps = comparison.gaps
            plot.param.update(object=gaps_plot(gaps), height=plot_height(len(gaps)), visible=len(gaps) > 0)
            table.say(first_lines(tables.gaps_table(gaps)))

        exports = controls(
            download("Export gaps", "gaps.csv", lambda: to_csv(job.value.gaps)),
            download("Export each column's part", "explained.csv", lambda: to_csv(job.value.explained)),
        )
        return self._follow(job, show, plot, table, Text(notes.GAPS, "note"), exports, status=False)


class _BalanceView(GroupView):
    _title = "How alike the matches are"

    def _build(self) -> Any:
        note, plot = Text(kind="note"), plot_pane()

        def show(comparison: Comparison, group: Group) -> None:
            rows = of_group(comparison.balance, *group)
            plot.visible = len(rows) > 0
            note.say(notes.BALANCE if len(rows) else f"There is {NOT_ENOUGH} to match this group.")
            if len(rows):
                plot.param.update(object=balance_plot(rows, *group), height=plot_height(len(rows)))

        self._on_group(self._state.jobs["comparison"], show)
        return column(note, plot)


class _SensitivityView(GroupView):
    _title = "The gap under other metrics"

    def _build(self) -> Any:
        state = self._state
        # A saved analysis may have left this step out of its report. Here it is asked for.
        own = state.job("Trying other metrics", Comparison.varied, state.jobs["comparison"], state.param.pairs)
        job = state.jobs["sensitivity"] if state.audit_settings.sensitivity else own
        summary, plot, table, cautions = Text(kind="heading"), plot_pane(), Text(), Text()

        def show(found: pd.DataFrame, group: Group) -> None:
            rows = of_group(found, *group)
            cautions.say(cautions_html(found.attrs["cautions"]))
            if len(rows):
                summary.say(wording.sensitivity_summary(rows, *group))
                table.say(table_html(tables.sensitivity_table(rows).drop(columns=["Attribute", "Group"])))
                plot.param.update(
                    object=sensitivity_plot(rows, *group), height=plot_height(3 * rows["metric"].nunique() // 2)
                )

        self._on_group(job, show)
        export = download("Export all groups", "sensitivity.csv", lambda: to_csv(job.value))
        return self._follow(
            job, lambda _: None, summary, plot, table, Text(notes.SENSITIVITY, "note"), cautions, export
        )
