"""The Rules screen: which rules discriminate, and what dropping them means for groups and for single people."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from fairlab._utils.text import shown
from fairlab.data.labels import Words, capital
from fairlab.io.writing import to_csv
from fairlab.models.evaluation import Evaluation, estimate_text, groups_table
from fairlab.models.study import RuleResult
from fairlab.report.html import cautions_html, headline_html, table_html
from fairlab.stats.estimates import MIN_ROWS
from fairlab.ui.screens.thresholds import NONE_PROTECTED, Dials, ThresholdsView
from fairlab.ui.view import Screen, View
from fairlab.ui.widgets import Grid, Text, Tick, beside, column, controls, download, folded

_VERDICTS = {"✔ kept": "--fl-accent", "✕ dropped": "--fl-bad"}
BADGES = {"Filter": {verdict: f'<b style="color: var({tone})">{verdict}</b>' for verdict, tone in _VERDICTS.items()}}


# The columns of `RuleResult.rules` on screen. The file has them under their own names, with all their digits.
_MEASURES = {
    "dci": "DCI",
    "proxy": "Proxy score",
    "rows": "Rows",
    "confidence": "Confidence",
    "weighted_confidence": "Weighted confidence",
}
_RATES = (
    "Wrongly denied is a share of those whose real outcome was favourable, and wrongly granted a share of the others."
)
_MINING = (
    "These rules are a model that fairlab fits to the outcome, and not the way in which it was decided. A rule is "
    "mined if it has this much support and confidence, with both outcomes weighted equally; its length counts the "
    "outcome. The published method weighs nothing, and drops rules by DCI alone."
)


def _rule_lines(rules: pd.DataFrame) -> pd.DataFrame:
    measures = {heading: rules[name].round(3) for name, heading in _MEASURES.items() if name in rules}
    verdicts = np.where(rules["kept"], *_VERDICTS)
    return pd.DataFrame({"Filter": verdicts, **measures, "Then": rules["label"], "If": rules["rule"]}, rules.index)


class TableView(View):
    _title = "All rules"

    def _build(self) -> Any:
        job, cautions = self._state.jobs["rules"], Text()
        grid = Grid(page_size=8, badges=BADGES, on_tap=self._guarded(self._choose))
        self._chosen: tuple[Any, int] | None = None
        self._why, self._dci, self._proxy = Text(), Text(), Text()

        def show(result: RuleResult) -> None:
            cautions.say(cautions_html(result.cautions, most=1))
            grid.show(_rule_lines(result.rules))
            self._explain(result)

        save = download("Save the rules as CSV", "rules.csv", lambda: to_csv(job.value.rules.loc[grid.matching]))
        self._watch(grid.clear_search, self._state.param.source)
        rates = beside((420, [self._dci]), (420, [self._proxy]))
        return self._follow(job, show, cautions, grid, self._why, rates, save, status=False)

    def _choose(self, number: Any) -> None:
        result = self._state.jobs["rules"].value
        self._chosen = result.study, number
        self._explain(result)

    def _explain(self, result: RuleResult) -> None:
        if self._chosen is None or self._chosen[0] is not result.study:
            self._chosen = None
            self._why.say("Tap a rule to see why it was kept or dropped.", "note")
            self._dci.say("")
            self._proxy.say("")
            return
        number = self._chosen[1]
        why, rule, words = result.explain_rule(number), result.rules.loc[number], result.split.train.words
        self._why.say(why.summary, "done" if rule["kept"] else "caution")
        self._dci.say(_rates_html(map(capital, why.dci_rates["group"]), why.dci_rates, "Share with this outcome"))
        groups = [capital(words.group(line.attribute, line.group)) for line in why.proxy_rates.itertuples()]
        self._proxy.say(_rates_html(groups, why.proxy_rates, "The rule fires for"))


def _rates_html(groups: Iterable[str], rates: pd.DataFrame, heading: str) -> Markup:
    estimates = rates[["rate", "low", "high"]].where(rates["rows"] >= MIN_ROWS).to_numpy(dtype=float)
    texts = [estimate_text(*estimate, percent=True) for estimate in estimates]
    lines = {"Group": list(groups), "Training rows": rates["rows"].map("{:,}".format), heading: texts}
    return table_html(pd.DataFrame(lines)) if texts else Markup()


def groups_html(*models: Evaluation) -> Markup:
    """For each attribute, a table of these models' rates in its groups."""
    rates, heading = pd.concat([model.by_group() for model in models]), Markup('<div class="heading">By {}</div>')
    unneeded, words = [] if len(models) > 1 else ["Model"], models[0].rows.dataset.words
    rates["group"] = [words.value(line.attribute, line.group) for line in rates.itertuples()]
    tables = [
        heading.format(words.column(name)) + table_html(groups_table(rates, name).drop(columns=unneeded))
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
            note.say(result.split.note)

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
        self._watch(self._people.clear_search, self._state.param.source)
        parts = self._cautions, self._count, controls(self._only_changed, save), self._people, self._why, self._detail
        return self._follow(job, self._show, *parts, status=False)

    def _lines(self, result: RuleResult) -> tuple[pd.DataFrame, pd.Index]:
        """People by their position among the final rows, since a row with a count is several; and their labels."""
        rows, now, before = result.final.rows.dataset, result.final.granted, result.baseline.granted
        sides = {"Unfiltered rules say": before, "Kept rules say": now, "Real outcome": result.final.rows.truth}
        answers = np.array([rows.words.outcome(False), rows.words.outcome(True)], dtype=object)
        parts = [pd.Series(answers[granted.astype(int)], name=heading) for heading, granted in sides.items()]
        parts += [_labelled(rows.frame[name].reset_index(drop=True), rows.words) for name in rows.spec.protected]
        lines = pd.concat(parts, axis="columns")
        lines = lines[now != before] if self._only_changed.value else lines
        return lines, self._state.source.row_labels(rows, rows.frame.index[lines.index])

    def _csv(self, result: RuleResult) -> str:
        lines, labels = self._lines(result)
        return to_csv(lines.set_axis(labels)[lines.index.isin(self._people.matching)], index=True)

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
        why, name = result.explain(person), self._state.source.name_row(rows, person.index[0])
        self._why.say(f"For {name}: {why.summary}", "heading")
        cells = [_labelled(person[column], rows.words).dropna() for column in person]
        values = [(cell.name, shown(cell.iloc[0]) if len(cell) else "") for cell in cells]
        self._values.say(table_html(pd.DataFrame(values, columns=["Column", "Value"])))
        voters = _rule_lines(why.rules.sort_values("kept", ascending=False, kind="stable"))
        self._votes.show(voters[["Filter", "Then", "If"]])


def _labelled(values: pd.Series, words: Words) -> pd.Series:
    """A column under its label, with its values under theirs."""
    name = str(values.name)
    if name in words.spec.value_labels:
        names = {value: words.value(name, value) for value in values.dropna().unique()}
        values = values.astype(object).map(names)
    return values.rename(words.column(name))


class RulesScreen(Screen):
    """Rules mined from a table, and which of them the DCI and proxy thresholds drop.

    Parameters
    ----------
    table : DataFrame, Workbench or screen, optional
        The table to show, or another screen whose data and settings to share. By default, Adult.
    spec : Spec, optional
        The roles of the table's columns. By default they are guessed.
    pairs : Pairs, optional

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import RulesScreen
    >>> RulesScreen(*fairlab.load_example("loans", rows=500)).model.max_dci
    0.1
    """

    _title = "Rules"

    def _build(self) -> Any:
        state, job = self._state, self._state.jobs["rules"]
        # The sentence keeps its height, so that a slider stays under the pointer.
        lead, mining = Text(kind="lead", min_height=50), Dials(self, "mining")

        def show(result: RuleResult) -> None:
            lead.say(headline_html(result.headline, result.detail))

        tabs = self._tabs(*(view(state) for view in (ThresholdsView, TableView, GroupsView, PeopleView)))
        sliders = [mining.slider(field, width=150) for field in ("min_support", "min_confidence", "max_length")]
        settings = folded(
            "How the rules are mined", controls(*sliders, mining.tick("published")), Text(_MINING, "note")
        )
        return column(self._follow(job, show, lead, tabs), settings)
