"""The audit of the picked model: the answers that flip, its worst cases, and the findings on its answers."""

from typing import Any

import pandas as pd
import panel as pn

from fairlab.analysis.model_audit import ModelAudit, search_lines
from fairlab.audit.findings import Findings
from fairlab.plots.models import drivers_plot
from fairlab.plots.style import plot_height
from fairlab.report.html import cautions_html, headline_html, table_html, tiles_html
from fairlab.ui.screens.models.choice import Choice
from fairlab.ui.screens.models.compare import AUDIT_TITLE, figure_tile
from fairlab.ui.screens.overview import FindingsView
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, column, controls, plot_pane

_MOST_DRIVERS, _MOST_CASES = 6, 6


def _findings(found: ModelAudit | Findings) -> Findings:
    return found.findings if isinstance(found, ModelAudit) else found


class ModelAuditView(View):
    _title = AUDIT_TITLE

    def __init__(self, state: State, choice: Choice) -> None:
        super().__init__(state)
        self._choice = choice

    def _build(self) -> Any:
        choice, state = self._choice, self._state
        self._model = pn.widgets.Select(label="Model", width=280)
        metrics = {"Logistic subspace, changing only proxies": False, "The metric of the Metric screen": True}
        self._metric = pn.widgets.Select(label="Twins are alike under", options=metrics, width=290)
        self._on_change(lambda: choice.choose(wanted=self._model.value), self._model)
        self._on_change(lambda: choice.choose(chosen_metric=self._metric.value), self._metric)
        self._lead, self._tiles, self._cautions, self._cases = Text(kind="lead"), Text(), Text(), Text()
        self._plot = column()
        note = "A score runs from 0 to 1, and a higher one is more favourable."
        self._worst = beside(
            (560, [Text("Worst cases", "heading"), self._cases, Text(note, "note")]),
            (360, [Text("Columns that drive them", "heading"), self._plot]),
        )
        findings = FindingsView(state, state.job("Auditing the model", _findings, choice.audit))
        self._answers = Text(kind="heading")
        self._open_children.append(findings)
        content = self._lead, self._tiles, self._cautions, self._worst, self._answers, findings._layout
        selects = self._follow(choice.picked, self._show_choices, controls(self._model, self._metric), status=False)
        return column(selects, self._follow(choice.audit, self._draw, *content))

    def _show_choices(self, picked: Any) -> None:
        names = list(self._choice.standings.result().table["model"][::-1])
        self._model.param.update(options=names, value=picked.name)
        self._metric.value = self._choice.chosen_metric

    def _draw(self, found: ModelAudit | Findings) -> None:
        self._answers.say(f"Findings on its answers for {_findings(found).dataset.people:,} held-out people")
        self._worst.visible = isinstance(found, ModelAudit) and not found.worst_cases.empty
        if not isinstance(found, ModelAudit):
            self._lead.say("A column cannot be asked about twins, so only its answers are audited.")
            self._tiles.say("")
            self._cautions.say("")
            return
        self._lead.say(headline_html(*search_lines(found)))
        swaps = found.flips[["attribute", "share", "low", "high"]].itertuples(index=False)
        self._tiles.say(tiles_html([figure_tile(f"Answers that flip with {name}", ends, "%") for name, *ends in swaps]))
        own = [caution for caution in found.cautions if caution not in found.findings.cautions]
        self._cautions.say(cautions_html(own) if own else "")
        if self._worst.visible:
            self._cases.say(table_html(self._cases_table(found.worst_cases.head(_MOST_CASES))))
            pane = plot_pane(plot_height(min(len(found.drivers), _MOST_DRIVERS)))
            pane.object = drivers_plot(found.drivers, _MOST_DRIVERS)
            self._plot.objects = [pane]

    def _cases_table(self, cases: pd.DataFrame) -> pd.DataFrame:
        labels = self._state.source.row_labels(self._state.dataset, pd.Index(cases["id"]))
        scores = [f"{own:.2f} → {twin:.2f}" for own, twin in zip(cases["score"], cases["twin_score"], strict=True)]
        columns = [list(map(str, labels)), cases["changes"], scores, cases["flips"].map({True: "flips", False: "same"})]
        return pd.DataFrame(zip(*columns, strict=True), columns=[labels.name, "Their twin", "Score", "Answer"])
