"""The Audit screen: who fared worse, where, and what accounts for it?"""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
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
from fairlab.data.labels import capital
from fairlab.io.writing import to_csv
from fairlab.metrics.registry import metric_title
from fairlab.plots.models import calibration_plot
from fairlab.report import charts, document
from fairlab.report.html import Tile, cautions_html, folded_html, list_html, statement_html, table_html, tiles_html
from fairlab.ui.edits import with_spec
from fairlab.ui.parts import Part, Parts, beside, column, controls, done, heading, lead, note, plot
from fairlab.ui.roles import columns_with
from fairlab.ui.state import State
from fairlab.ui.view import cached, fold, live, result, tabs
from fairlab.ui.widgets import Grid, button, download, picker, select, tick

Group = tuple[str, str]

_MOST_BUTTONS, _MOST_LINES, _MOST_GROUPS = 4, 200, 12
_SIDES = {"Worse than counterparts": False, "Better than counterparts": True}
_RANKINGS = {"Per-person gap": "gap", "How counterparts fared": "reference_rate"}


def screen(state: State) -> Parts:
    dataset, setting = state.dataset, partial(state.setting, "audit_settings")
    within, change = several(state.audit_settings.within), setting("within")[1]
    fields = [picker("Within each level of", columns_with(dataset), within, lambda new: change(tuple(new)), width=300)]
    if any(kind_of(dataset.frame[name]) == "date" for name in within):
        periods = {"Four ranges": None} | {name.capitalize(): name for name in PERIODS}
        fields.append(select("Dates by", periods, *setting("period"), width=130))
    if len(dataset.spec.protected) > 1:
        fields.append(tick("Cross the protected attributes", *setting("crossed")))
    views = {"Comparable people": _comparable, "Rates and errors": _rates, "Subgroups": _subgroups, "Cases": _cases}
    return controls(fields), tabs(state, ("Audit",), views)


def _export(label: str, name: str, table: pd.DataFrame) -> Part:
    return download(label, f"{name}.csv", partial(to_csv, table))


def _first_lines(table: pd.DataFrame) -> Markup:
    rest = f"The first {_MOST_LINES} of {len(table):,} lines. The export holds them all."
    return table_html(table.head(_MOST_LINES)) + note(rest if len(table) > _MOST_LINES else "")


def _tile(label: str, gap: Finding, said: wording.Phrases) -> Tile:
    if pd.isna(gap.estimate):
        return Tile(label, "no figure", gap.reason)
    figure = said.signed(gap.estimate) + ("" if gap.amount else " points")
    ends = "" if pd.isna(gap.low) else f"{said.signed(gap.low)} to {said.signed(gap.high)}"
    if gap.kind == facts.COMPARABLE and gap.verdict == facts.INCONCLUSIVE:
        # In large type, an estimate that shows nothing would be read as the finding.
        return Tile(label, "unclear", f"{figure} ({ends})")
    return Tile(label, figure, ends)


def _group_select(state: State) -> Part:
    """The choice of a compared group, which is at first the one to speak of first. Its value is None without any."""
    comparison, words, (wanted, choose) = state.jobs["comparison"].value, state.dataset.words, state.choice("group")
    compared = [] if comparison is None else [group for group, found in comparison.found.items() if found.rows]
    options = {capital(f"{words.column(group[0])}: {words.value(*group)}"): group for group in compared}
    if compared and wanted not in compared:
        wanted = comparison.key()
    return select("Group", options, wanted, choose, width=280)


# Comparable people


def _comparable(state: State) -> Parts:
    job, choice = state.jobs["comparison"], _group_select(state)
    yield controls(choice), result(job, _gap, choice.value)
    yield fold("Every group's gap", result(job, _every_gap, with_status=False))
    balance = state.job("Weighing the groups", _balance_of, job)
    yield fold("How alike the two groups are", result(balance, _balance, choice.value))
    # A saved analysis may have left this step out of its report. Here it is asked for.
    own = state.job("Trying other metrics", Comparison.varied, job, state.pairs)
    varied = state.jobs["sensitivity"] if state.audit_settings.sensitivity else own
    yield fold("The gap under other metrics", result(varied, _sensitivity, choice.value))
    yield folded_html("What an audit cannot show", list_html("", document.LIMITS))


def _gap(state: State, comparison: Comparison, group: Group | None) -> Parts:
    if group is None:
        return comparison.summary
    one, words = comparison.finding(*group), comparison.dataset.words
    raw = replace(one.raw, adjusted=one) if one.raw else one
    said, (answer, *lines) = wording.Phrases(raw, words), wording.statement(one, words).lines
    picture = []
    if chart := charts.waterfall_chart(raw, words):
        picture = [heading(capital(f"{said.who} against {said.second}")), chart, note(document.WATERFALL)]
    line = of_group(comparison.gaps, *group).iloc[0]
    metric = metric_title(comparison.grounds.metric.name) if comparison.grounds.metric else "every ground"
    alike = Tile("With someone alike", f"{line['matched']:,}", f"of {line['rows']:,}, by {metric}")
    tiles = tiles_html([_tile("Raw gap", raw, said), _tile("Among alike people", raw.alike, said), alike])
    serious = cautions_html(caution for caution in comparison.cautions if caution.spoils)
    # Where the groups do not overlap there are no parts, and the columns to try without are those that divide them.
    names = dict.fromkeys([*line["apart_by"], *of_group(comparison.explained, *group)["column"]])
    offered = [name for name in names if name in comparison.grounds.columns][:_MOST_BUTTONS]
    gap = "no figure" if pd.isna(line["gap"]) else wording.Phrases(raw.facing(group[1]), words).against(line["gap"])
    figures = tiles, lines[:2], serious, live(_leaving_out, offered, group, gap)
    return statement_html([answer], "lead"), beside((480, picture), (420, figures))


def _leaving_out(state: State, offered: list[str], group: Group, gap: str) -> Parts:
    """A button for each column on offer, and what leaving out the earlier ones did to the group's gap."""
    names, asked, before = state.view_state.get("left_out", ([], group, gap))
    gone, words = [name for name in names if name not in state.dataset.features], state.dataset.words
    if gone:
        change = f": the gap among alike people went from {before} to {gap}" if asked == group else ""
        yield done(f"Left out {words.columns(gone)}{change}.")
        yield button("Put back", partial(_put_back, state, gone), quiet=True)

    def leave_out(name: str) -> None:
        state.remember(group=group, left_out=([*gone, name], asked, before) if gone else ([name], group, gap))
        state.edit(with_spec, state.dataset.spec.without([name]))

    yield controls(button(f"Leave {words.column(name)} out", partial(leave_out, name)) for name in offered)


def _put_back(state: State, names: list[str]) -> None:
    spec = state.dataset.spec
    for name in names:
        spec = spec.with_role(name, "feature") if spec.role(name) == "ignored" else spec
    state.edit(with_spec, spec)


def _every_gap(_: State, comparison: Comparison) -> Parts:
    gaps, parts, words = comparison.gaps, comparison.explained, comparison.dataset.words
    largest = gaps.nlargest(_MOST_GROUPS, "rows").sort_index().itertuples()
    yield charts.gaps_chart((comparison.found[line.attribute, line.group] for line in largest), words)
    yield _first_lines(tables.gaps_table(gaps, words)), note(document.GAPS)
    yield controls(_export("Export gaps", "gaps", gaps), _export("Export each column's part", "explained", parts))


def _balance_of(comparison: Comparison) -> pd.DataFrame:
    return comparison.balance


def _balance(state: State, balance: pd.DataFrame, group: Group | None) -> Parts:
    if group and (chart := charts.balance_chart(of_group(balance, *group), state.dataset.words)):
        return chart, note(f"{document.BALANCE} Other protected attributes are not adjusted for.")
    return note("This group has no figure among alike people.")


def _sensitivity(state: State, found: Sensitivity, group: Group | None) -> Parts:
    if group and len(rows := of_group(found.table, *group)):
        yield heading(wording.sensitivity_summary(rows, *group, state.dataset.words))
        yield charts.sensitivity_chart(rows, state.dataset.words), note(document.SENSITIVITY)
    yield cautions_html(found.cautions), _export("Export all groups", "sensitivity", found.table)


# Rates and errors


def _rates(state: State) -> Parts:
    yield result(state.jobs["first_findings"], _impact_and_errors, with_status=False)
    yield result(state.jobs["rates"], _group_rates)


def _impact_and_errors(state: State, found: Findings) -> Parts:
    words = found.words
    if found.rankings is not None:
        yield heading("Each group's share, against chance"), _first_lines(tables.rankings_table(found.rankings, words))
        yield note(document.RANKINGS), _export("Export shares", "rankings", found.rankings)
    elif found.groups is not None:
        yield heading("How each group fared")
        yield column(charts.groups_chart(found.groups, words, _MOST_GROUPS), max_width=900)
    if found.impact is not None:
        single = found.impact["attribute"].isin(words.spec.protected)
        own, crossings = (_first_lines(tables.impact_table(found.impact[rows], words)) for rows in (single, ~single))
        yield heading("Favourable outcomes and impact ratios"), own, note(document.IMPACT)
        yield None if single.all() else folded_html("Crossings", crossings)
        yield _export("Export impact ratios", "impact", found.impact)
    if found.errors is not None:
        yield heading("Errors"), note(document.ERRORS.format(truth=state.dataset.truth_text))
        yield _first_lines(tables.errors_table(found.errors, words)), _export("Export errors", "errors", found.errors)
    if found.calibration is not None and found.groups is not None:
        for attribute in found.calibration["attribute"].unique():
            yield heading(f"Calibration by {words.column(attribute)}")
            yield plot(calibration_plot(found.calibration, found.groups, attribute, words), 300)


def _group_rates(state: State, rates: pd.DataFrame) -> Parts:
    words = state.dataset.words
    table = _first_lines(tables.rates_table(rates, words)) + note(document.RATES)
    if "mean" in rates:
        yield table, heading("Each group's share of each quarter"), _first_lines(tables.quartiles_table(rates, words))
    else:
        yield folded_html("Rates against the reference group", table)
    yield _export("Export rates", "rates", rates)


# Subgroups and cases


def _subgroups(state: State) -> Any:
    if not state.audit_settings.subgroups:
        return note("The saved analysis that is open leaves out the search for subgroups.")
    return result(state.jobs["subgroups"], _subgroup_list)


def _subgroup_list(state: State, found: Subgroups) -> Parts:
    if found.table.empty:
        return lead("", found.summary)
    names = list(found.table[["attribute", "group", "subgroup"]].itertuples(index=False, name=None))

    def opened(_: State) -> Any:
        """The subgroup that was asked for, here or on the Overview, and else the best."""
        wanted = state.view_state.get("subgroup")
        return cached(_subgroup, found, names.index(wanted) if wanted in names else 0)

    table = tables.subgroups_table(found.table, found.dataset.words)
    grid = Grid(table, on_tap=lambda place: state.remember(subgroup=names[place]))
    hint = note(f"{document.SUBGROUPS} Click one to open it.")
    return grid, hint, _export("Export subgroups", "subgroups", found.table), opened


def _subgroup(state: State, found: Subgroups, place: int) -> Parts:
    one, words = found.found[place], found.dataset.words
    said = wording.Phrases(one, words)
    measure = words.outcome(False) if one.measure == RATE and not wording.tells_favourable(one) else one.measure
    own, theirs = map(said.level, said.figures())
    tiles = [
        Tile(capital(said.who), own, f"{measure}, of {one.rows:,} people"),
        Tile(capital(said.whom), theirs, f"{measure}, of {one.reference_rows:,} people"),
        _tile("Among alike people", one, said),
        Tile("Their usual gap", said.signed(one.usual) + ("" if one.amount else " points"), "as in the whole table"),
    ]
    review = state.job("Finding counterparts", _review_there, state.jobs["comparison"], found, place)
    return heading(wording.statement(one, words).raw), tiles_html(tiles), result(review, _case_list)


def _review_there(comparison: Comparison, found: Subgroups, place: int) -> pd.DataFrame:
    """The reference group has no cases of its own. Its people are the counterparts of the others who fared better."""
    attribute, group, other = found.table.loc[place, ["attribute", "group", "reference"]]
    turned = of_group(comparison.gaps, attribute, group).empty
    among = found.members(place)
    return comparison.review(attribute, other if turned else group, people=50, favourable=turned, among=among)


def _cases(state: State) -> Parts:
    group, amount = _group_select(state), state.dataset.spec.amount
    side = select("People who fared", _SIDES, *state.choice("cases_side"), width=210)
    by = select("Ranked by", _RANKINGS, *state.choice("cases_order"), width=200)
    count = select("How many", [50, 500, 5_000], *state.choice("cases"), width=90)
    sizes = sorted({1, 4, 8, 16, 32, 64, state.audit_settings.k})
    neighbours = select("Neighbours", sizes, *state.setting("audit_settings", "k"), width=90)
    yield controls(group, side, None if amount else by, count, neighbours)
    chosen = group.value, side.value, "gap" if amount else by.value, count.value
    yield result(state.job("Finding counterparts", _review, state.jobs["comparison"], *chosen), _case_list)


def _review(comparison: Comparison, group: Group | None, favourable: bool, by: str, people: int) -> pd.DataFrame:
    return comparison.review(*(group or (None, None)), people=people, favourable=favourable, by=by)


def _case_list(state: State, review: pd.DataFrame) -> Parts:
    if review.empty:
        return note("Nobody with counterparts stands out in this way.")
    people, amount = review[review["role"] == "person"], state.dataset.spec.amount
    names, cases = state.source.row_labels(state.dataset, people["id"]), pd.Index(people["case"], name="Case")
    gaps = [wording.figure(gap, amount) for gap in people["gap"]]
    lines = pd.DataFrame({names.name: names, "Gap" if amount else "Gap in points": gaps}, cases)
    case_of = dict(zip(people["id"], cases, strict=True))

    def opened(_: State) -> Any:
        return cached(_case, review, case_of.get(state.view_state.get("case_of"), 1))

    grid = Grid(lines, cases, on_tap=lambda case: state.remember(case_of=people["id"].iloc[cases.get_loc(case)]))
    listed = grid, _export("Export cases", "cases", review)
    return note(f"{document.CASES} Click a case to open it."), beside((300, listed), (560, opened))


def _case(state: State, review: pd.DataFrame, case: int) -> Markup:
    people = review[review["case"] == case]
    return charts.case_html(people, *state.source.name_case(state.dataset, people["id"]))
