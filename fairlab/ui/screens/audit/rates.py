"""How each group fared before any matching: impact ratios or amounts, and errors."""

from dataclasses import replace
from typing import Any

import pandas as pd
import panel as pn
from markupsafe import Markup

from fairlab._utils.arguments import several
from fairlab._utils.frames import kind_of
from fairlab.analysis.findings import Findings
from fairlab.audit import tables
from fairlab.audit.strata import PERIODS
from fairlab.io.export import to_csv
from fairlab.plots.groups import calibration_plot
from fairlab.report import notes
from fairlab.report.html import folded_html, table_html
from fairlab.ui.view import View
from fairlab.ui.widgets import NamePicker, Text, column, controls, download, plot_pane

_MOST_LINES = 200
_REST = Markup('<p class="note">The first {} of {:,} lines. The export holds them all.</p>')
_NOTE = Markup('<p class="note">{}</p>')


class RatesView(View):
    _title = "Rates and errors"

    def _build(self) -> Any:
        state, first, rates = self._state, self._state.jobs["first_findings"], self._state.jobs["rates"]
        self._within = NamePicker("Within each level of", width=300)
        periods = {"Four ranges": "", **{name.capitalize(): name for name in PERIODS}}
        self._period = pn.widgets.Select(label="Dates by", options=periods, width=130)
        self._watch(self._show_settings, state.param.dataset, state.param.audit_settings)
        self._on_change(self._apply, self._within, self._period)
        self._impact, self._rates, self._errors, self._curves = Text(), Text(), Text(), column()
        self._exports = {
            "impact": download("Export impact ratios", "impact.csv", lambda: to_csv(first.value.impact)),
            "errors": download("Export errors", "errors.csv", lambda: to_csv(first.value.errors)),
        }
        return column(
            controls(self._within, self._period),
            self._follow(first, self._show, self._impact, self._errors, self._curves, status=False),
            self._follow(rates, self._show_rates, self._rates),
            controls(download("Export rates", "rates.csv", lambda: to_csv(rates.value)), *self._exports.values()),
        )

    def _show_settings(self) -> None:
        dataset, settings = self._state.dataset, self._state.audit_settings
        within = several(settings.within)
        self._within.offer(
            [name for name in dataset.frame if dataset.spec.role(name) in ("feature", "ignored")], within
        )
        dated = any(kind_of(dataset.frame[name]) == "date" for name in within)
        self._period.param.update(value=settings.period or "", visible=dated)

    def _apply(self) -> None:
        chosen = {"within": tuple(self._within.value), "period": self._period.value or None}
        self._state.audit_settings = replace(self._state.audit_settings, **chosen)

    def _show(self, found: Findings) -> None:
        for name, export in self._exports.items():
            export.visible = getattr(found, name) is not None
        self._impact.say("" if found.impact is None else _impact(found.impact, found.dataset.spec.protected))
        truth = found.dataset.truth_text or ""
        heading = Markup('<div class="heading">Errors</div>') + _NOTE.format(notes.ERRORS.format(truth=truth))
        self._errors.say("" if found.errors is None else heading + first_lines(tables.errors_table(found.errors)))
        panes = []
        for attribute in [] if found.calibration is None else found.calibration["attribute"].unique():
            panes += [Text(f"Calibration by {attribute}", "heading"), plot_pane()]
            panes[-1].object = calibration_plot(found.calibration, found.groups, attribute, truth)
        self._curves.objects = panes

    def _show_rates(self, rates: pd.DataFrame) -> None:
        table = first_lines(tables.rates_table(rates)) + _NOTE.format(notes.RATES)
        if "mean" in rates:
            quarters = Markup('<div class="heading">Each group\'s share of each quarter</div>')
            self._rates.say(table + quarters + first_lines(tables.quartiles_table(rates)))
        else:
            self._rates.say(folded_html("Rates against the reference group", table))


def _impact(impact: pd.DataFrame, protected: Any) -> Markup:
    single = impact["attribute"].isin(protected)
    crossings = "" if single.all() else folded_html("Crossings", first_lines(tables.impact_table(impact[~single])))
    return first_lines(tables.impact_table(impact[single])) + _NOTE.format(notes.IMPACT) + crossings


def first_lines(table: pd.DataFrame) -> Markup:
    return table_html(table.head(_MOST_LINES)) + (
        _REST.format(_MOST_LINES, len(table)) if len(table) > _MOST_LINES else ""
    )
