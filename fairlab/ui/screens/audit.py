"""The Audit screen: who fared worse, where, and what accounts for it?"""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import panel as pn
import param
from markupsafe import Markup

from fairlab._utils.arguments import several
from fairlab._utils.frames import kind_of
from fairlab.audit import facts, tables, wording
from fairlab.audit.comparison import Comparison, Sensitivity
from fairlab.audit.facts import Finding
from fairlab.audit.findings import Findings
from fairlab.audit.measures import PERIODS, RATE
from fairlab.audit.subgroups import Subgroups
from fairlab.data.groups import of_group
from fairlab.data.labels import Words, capital
from fairlab.io.writing import to_csv
from fairlab.metrics.registry import metric_title
from fairlab.plots.models import calibration_plot
from fairlab.report import charts, document
from fairlab.report.charts import balance_chart, case_html, sensitivity_chart
from fairlab.report.html import (
    Tile,
    cautions_html,
    folded_html,
    list_html,
    note_html,
    statement_html,
    table_html,
    tiles_html,
)
from fairlab.ui.jobs import Job
from fairlab.ui.sidebar import behind_questions
from fairlab.ui.state import State
from fairlab.ui.view import Screen, View
from fairlab.ui.widgets import Grid, NamePicker, Text, Tick, beside, button, column, controls, download, plot_pane

Group = tuple[str, str]

_KS = [1, 4, 8, 16, 32, 64]
_MOST_BUTTONS, _MOST_LINES, _MOST_GROUPS = 4, 200, 12
_SIDES = {"Worse than counterparts": False, "Better than counterparts": True}
_RANKINGS = {"Per-person gap": "gap", "How counterparts fared": "reference_rate"}
_HEADING = Markup('<div class="heading">{}</div>')
_SKIPPED = "The saved analysis that is open leaves out the search for subgroups."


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
        state = self._state
        self._within = NamePicker("Within each level of", width=300)
        periods = {"Four ranges": "", **{name.capitalize(): name for name in PERIODS}}
        self._period = pn.widgets.Select(label="Dates by", options=periods, width=130)
        self._crossed = Tick(label="Cross the protected attributes", margin=(12, 10))
        self._watch(self._show_settings, state.param.dataset, state.param.audit_settings)
        self._on_change(self._apply, self._within, self._period, self._crossed)
        content = column(
            controls(self._within, self._period, self._crossed),
            self._tabs(ComparableView(state), RatesView(state), SubgroupsView(state), CasesView(state)),
        )
        return content if state.has_workbench else behind_questions(self, content)

    def _show_settings(self) -> None:
        dataset, settings = self._state.dataset, self._state.audit_settings
        within = several(settings.within)
        self._within.offer(
            [name for name in dataset.frame if dataset.spec.role(name) in ("feature", "ignored")], within
        )
        dated = any(kind_of(dataset.frame[name]) == "date" for name in within)
        self._period.param.update(value=settings.period or "", visible=dated)
        self._crossed.param.update(value=settings.crossed, visible=len(dataset.spec.protected) > 1)

    def _apply(self) -> None:
        chosen = {"within": tuple(self._within.value), "period": self._period.value or None}
        self._state.audit_settings = replace(self._state.audit_settings, **chosen, crossed=self._crossed.value)


def chosen_group(comparison: Comparison, wanted: Any) -> Group | None:
    """The group that the analyst chose if it was compared, and else the one to speak of first."""
    if wanted and tuple(wanted) in comparison.found:
        return wanted[0], wanted[1]
    return comparison.key() if comparison.found else None


class GroupView(View):
    """A view of one compared group. The choice is the state's, so that every such view shares it."""

    def _group(self) -> Group | None:
        comparison: Comparison | None = self._state.jobs["comparison"].value
        return None if comparison is None else chosen_group(comparison, self._state.view_state.get("audit_group"))

    def _group_select(self) -> pn.widgets.Select:
        state, job = self._state, self._state.jobs["comparison"]
        select = pn.widgets.Select(label="Group", width=280)

        def offer() -> None:
            lines = [] if job.value is None else list(job.value.gaps.query("rows > 0").itertuples())
            words = state.dataset.words
            names = (f"{words.column(line.attribute)}: {words.value(line.attribute, line.group)}" for line in lines)
            options = {capital(name): (line.attribute, line.group) for name, line in zip(names, lines, strict=True)}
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


class ComparableView(GroupView):
    _title = "Comparable people"

    def _build(self) -> Any:
        state, job = self._state, self._state.jobs["comparison"]
        self._answer, self._said, self._tiles, self._chart, self._buttons = Text(), Text(), Text(), Text(), controls()
        self._changed = Text(kind="done")
        self._back = button("Put back", self._guarded(self._put_back), quiet=True)
        self._on_group(job, self._show)
        words = [self._tiles, self._said, self._changed, self._back, self._buttons]
        return column(
            controls(self._group_select()),
            self._follow(job, self._show_nobody, self._answer, beside((480, [self._chart]), (420, words))),
            *map(self._folded, (_GapsView(state), _BalanceView(state), _SensitivityView(state))),
            Text(folded_html("What an audit cannot show", list_html("", document.LIMITS))),
        )

    def _show_nobody(self, comparison: Comparison) -> None:
        if comparison.gaps.empty:
            self._answer.say(comparison.summary)
            for pane in (self._said, self._tiles, self._chart):
                pane.say("")
            self._buttons.objects = []

    def _show(self, comparison: Comparison, group: Group) -> None:
        line, words, one = (
            of_group(comparison.gaps, *group).iloc[0],
            comparison.dataset.words,
            comparison.finding(*group),
        )
        raw = replace(one.raw, adjusted=one) if one.raw else one
        assert raw.adjusted is not None
        said, (answer, *lines) = wording.Phrases(raw, words), wording.statement(one, words).lines
        self._answer.say(statement_html([answer], "lead"))
        serious = [caution for caution in comparison.cautions if getattr(caution, "spoils", False)]
        self._said.say(Markup().join(Markup("<p>{}</p>").format(text) for text in lines[:2]) + cautions_html(serious))
        metric = metric_title(comparison.grounds.metric.name) if comparison.grounds.metric else "every ground"
        alike = Tile("With someone alike", f"{line['matched']:,}", f"of {line['rows']:,}, by {metric}")
        self._tiles.say(
            tiles_html([_tile("Raw gap", raw, said), _tile("Among alike people", raw.adjusted, said), alike])
        )
        parts = of_group(comparison.explained, *group)
        chart = charts.waterfall_chart(raw, words)
        self._chart.say(
            chart
            and _HEADING.format(capital(f"{said.who} against {said.second}")) + chart + note_html(document.WATERFALL)
        )

        gap = "no figure" if pd.isna(line["gap"]) else wording.Phrases(raw.facing(group[1]), words).against(line["gap"])
        # Where the groups do not overlap there are no parts, and the columns to try without are those that divide them.
        names = dict.fromkeys([*line["apart_by"], *parts["column"]])
        self._buttons.objects = [
            button(f"Leave {words.column(name)} out", self._guarded(partial(self._leave_out, name, group, gap)))
            for name in [name for name in names if name in comparison.grounds.columns][:_MOST_BUTTONS]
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
        change = f": the gap among alike people went from {before} to {gap}" if asked == group else ""
        self._changed.say(f"Left out {comparison.dataset.words.columns(gone)}{change}." if gone else "")
        self._back.visible = bool(gone)

    def _put_back(self) -> None:
        state, spec = self._state, self._state.dataset.spec
        for name in state.view_state["left_out"][0]:
            spec = spec.with_role(name, "feature") if spec.role(name) == "ignored" else spec
        state.remember(left_out=None)
        state.change_spec(ignore=spec.ignore, features=spec.features)


def _tile(label: str, gap: Finding, said: wording.Phrases) -> Tile:
    if pd.isna(gap.estimate):
        return Tile(label, "no figure", gap.reason)
    figure, _, ends = said.signed(gap.estimate, gap.low, gap.high).partition(" (")
    figure, ends = figure if gap.amount else f"{figure} points", ends.removesuffix(")")
    if gap.kind == facts.COMPARABLE and gap.verdict == facts.INCONCLUSIVE:
        # In large type, an estimate that shows nothing would be read as the finding.
        return Tile(label, "unclear", f"{figure} ({ends})")
    return Tile(label, figure, ends)


def _first_lines(table: pd.DataFrame) -> Markup:
    rest = f"The first {_MOST_LINES} of {len(table):,} lines. The export holds them all."
    return table_html(table.head(_MOST_LINES)) + (note_html(rest) if len(table) > _MOST_LINES else "")


class _GapsView(View):
    _title = "Every group's gap"

    def _build(self) -> Any:
        job, chart, table = self._state.jobs["comparison"], Text(), Text()

        def show(comparison: Comparison) -> None:
            gaps, words = comparison.gaps, comparison.dataset.words
            largest = gaps.nlargest(_MOST_GROUPS, "rows").sort_index()
            found = (comparison.found[key] for key in zip(largest["attribute"], largest["group"], strict=True))
            chart.say(charts.gaps_chart(found, words))
            table.say(_first_lines(tables.gaps_table(gaps, words)))

        exports = controls(
            download("Export gaps", "gaps.csv", lambda: to_csv(job.value.gaps)),
            download("Export each column's part", "explained.csv", lambda: to_csv(job.value.explained)),
        )
        return self._follow(job, show, chart, table, Text(document.GAPS, "note"), exports, status=False)


class _BalanceView(GroupView):
    _title = "How alike the two groups are"

    def _build(self) -> Any:
        chart = Text()
        job = self._state.job("Weighing the groups", _with_balance, self._state.jobs["comparison"])

        def show(comparison: Comparison, group: Group) -> None:
            drawn = balance_chart(of_group(comparison.balance, *group), comparison.dataset.words)
            note = f"{document.BALANCE} Other protected attributes are not adjusted for."
            chart.say(drawn + note_html(note if drawn else "This group has no figure among alike people."))

        self._on_group(job, show)
        return self._follow(job, lambda _: None, chart)


def _with_balance(comparison: Comparison) -> Comparison:
    """The balance is worked out when first read, which should be in the background."""
    _ = comparison.balance
    return comparison


class _SensitivityView(GroupView):
    _title = "The gap under other metrics"

    def _build(self) -> Any:
        state = self._state
        # A saved analysis may have left this step out of its report. Here it is asked for.
        own = state.job("Trying other metrics", Comparison.varied, state.jobs["comparison"], state.param.pairs)
        job = state.jobs["sensitivity"] if state.audit_settings.sensitivity else own
        summary, chart = Text(kind="heading"), Text()

        def show(found: Sensitivity, group: Group) -> None:
            rows, words = of_group(found.table, *group), state.dataset.words
            summary.say(wording.sensitivity_summary(rows, *group, words) if len(rows) else "")
            chart.say(sensitivity_chart(rows, words) + note_html(document.SENSITIVITY) + cautions_html(found.cautions))

        self._on_group(job, show)
        export = download("Export all groups", "sensitivity.csv", lambda: to_csv(job.value.table))
        return self._follow(job, lambda _: None, summary, chart, export)


class RatesView(View):
    _title = "Rates and errors"

    def _build(self) -> Any:
        first, rates = self._state.jobs["first_findings"], self._state.jobs["rates"]
        self._impact, self._rates, self._errors, self._curves = Text(), Text(), Text(), column()
        self._exports = {
            "impact": download("Export impact ratios", "impact.csv", lambda: to_csv(first.value.impact)),
            "errors": download("Export errors", "errors.csv", lambda: to_csv(first.value.errors)),
        }
        return column(
            self._follow(first, self._show, self._impact, self._errors, self._curves, status=False),
            self._follow(rates, self._show_rates, self._rates),
            controls(download("Export rates", "rates.csv", lambda: to_csv(rates.value)), *self._exports.values()),
        )

    def _show(self, found: Findings) -> None:
        assert found.dataset is not None
        assert found.groups is not None
        for name, export in self._exports.items():
            export.visible = getattr(found, name) is not None
        words, truth = found.words, found.dataset.truth_text or ""
        self._impact.say("" if found.impact is None else _impact(found.impact, words))
        heading = _HEADING.format("Errors") + note_html(document.ERRORS.format(truth=truth))
        self._errors.say(
            "" if found.errors is None else heading + _first_lines(tables.errors_table(found.errors, words))
        )
        panes = []
        for attribute in [] if found.calibration is None else found.calibration["attribute"].unique():
            panes += [Text(f"Calibration by {words.column(attribute)}", "heading"), plot_pane()]
            panes[-1].object = calibration_plot(found.calibration, found.groups, attribute, words)
        self._curves.objects = panes

    def _show_rates(self, rates: pd.DataFrame) -> None:
        words = self._state.dataset.words
        table = _first_lines(tables.rates_table(rates, words)) + note_html(document.RATES)
        if "mean" in rates:
            quarters = _first_lines(tables.quartiles_table(rates, words))
            self._rates.say(table + _HEADING.format("Each group's share of each quarter") + quarters)
        else:
            self._rates.say(folded_html("Rates against the reference group", table))


def _impact(impact: pd.DataFrame, words: Words) -> Markup:
    single = impact["attribute"].isin(words.spec.protected)
    own, crossings = (_first_lines(tables.impact_table(impact[rows], words)) for rows in (single, ~single))
    return own + note_html(document.IMPACT) + ("" if single.all() else folded_html("Crossings", crossings))


class SubgroupsView(View):
    _title = "Subgroups"

    _chosen = param.Integer(0)

    def _build(self) -> Any:
        state, job = self._state, self._state.jobs["subgroups"]
        self._list = Grid(search=False, on_tap=self._guarded(self._choose))
        self._summary, self._tiles = Text(), Text()
        review = state.job("Finding counterparts", _review_there, state.jobs["comparison"], job, self.param._chosen)
        self._cases = CaseList(state, review)
        export = download("Export subgroups", "subgroups.csv", lambda: to_csv(job.value.table))
        self._found = column(self._list, Text(f"{document.SUBGROUPS} Click one to open it.", "note"), export)
        self._opened = column(self._tiles, self._cases._layout)
        self._open_children.append(self._cases)
        skipped = Text(kind="note")
        self._watch(lambda: skipped.say("" if state.audit_settings.subgroups else _SKIPPED), state.param.audit_settings)
        self._watch(self._open, job.param.value, state.param.view_state)
        return column(skipped, self._follow(job, self._show, self._found, self._summary, self._opened))

    def _show(self, found: Subgroups) -> None:
        self._found.visible = self._opened.visible = len(found.table) > 0
        if len(found.table):
            self._list.show(tables.subgroups_table(found.table, found.dataset.words))
        else:
            self._summary.say(found.summary, "lead")

    def _choose(self, place: Any) -> None:
        line = self._state.jobs["subgroups"].value.table.iloc[place]
        self._state.remember(subgroup=tuple(line[["attribute", "group", "subgroup"]]))

    def _open(self) -> None:
        """The subgroup that was asked for, here or on the Overview, and else the best."""
        found: Subgroups | None = self._state.jobs["subgroups"].value
        if found is None or found.table.empty:
            return
        names = list(found.table[["attribute", "group", "subgroup"]].itertuples(index=False, name=None))
        wanted = tuple(self._state.view_state.get("subgroup") or ())
        self._chosen = names.index(wanted) if wanted in names else 0
        one, words = found.found[self._chosen], found.dataset.words
        said = wording.Phrases(one, words)
        self._summary.say(wording.statement(one, words).raw, "heading")
        own, theirs, measure = one.value, one.reference_value, one.measure
        if measure == RATE and not wording.tells_favourable(one):  # as the sentence above them does
            own, theirs, measure = 1 - own, 1 - theirs, words.outcome(False)
        tiles = [
            Tile(capital(said.who), said.level(own), f"{measure}, of {one.rows:,} people"),
            Tile(capital(said.whom), said.level(theirs), f"{measure}, of {one.reference_rows:,} people"),
            _tile("Among alike people", one, said),
            Tile(
                "Their usual gap", said.signed(one.usual) + ("" if one.amount else " points"), "as in the whole table"
            ),
        ]
        self._tiles.say(tiles_html(tiles))


def _review_there(comparison: Comparison, found: Subgroups | None, place: int) -> pd.DataFrame:
    """The reference group has no cases of its own. Its people are the counterparts of the others who fared better."""
    if found is None or place >= len(found.table):
        return pd.DataFrame()
    attribute, group, other = found.table.loc[place, ["attribute", "group", "reference"]]
    turned = of_group(comparison.gaps, attribute, group).empty
    return comparison.review(
        attribute, other if turned else group, people=50, favourable=turned, among=found.members(place)
    )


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
            self._note.say("Nobody with counterparts stands out in this way.")
            return
        self._note.say(f"{document.CASES} Click a case to open it.")
        state, people = self._state, found[found["role"] == "person"]
        names, amount = state.source.row_labels(state.dataset, people["id"]), state.dataset.spec.amount
        gaps = [wording.figure(gap, amount) for gap in people["gap"]]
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
        k = pn.widgets.Select(label="Neighbours", width=90)

        def show_k() -> None:
            k.param.update(options=sorted({*_KS, state.audit_settings.k}), value=state.audit_settings.k)

        self._watch(show_k, state.param.audit_settings)
        self._on_change(lambda: setattr(state, "audit_settings", replace(state.audit_settings, k=k.value)), k)
        self._watch(lambda: setattr(by, "visible", not state.dataset.spec.amount), state.param.dataset)
        chosen = (widget.param.value for widget in (group, side, by, count))
        cases = CaseList(state, state.job("Finding counterparts", _review, state.jobs["comparison"], *chosen))
        self._open_children.append(cases)
        return column(controls(group, side, by, count, k), cases._layout)


def _review(comparison: Comparison, wanted: Group | None, favourable: bool, by: str, people: int) -> pd.DataFrame:
    group = chosen_group(comparison, wanted) or (None, None)
    by = "gap" if comparison.dataset.spec.amount else by
    return comparison.review(*group, people=people, favourable=favourable, by=by)
