"""The Audit screen: were comparable people treated alike, by the table's decisions or by a model?"""

from dataclasses import replace
from typing import Any

import panel as pn

from fairlab.analysis.pipeline import STEPS
from fairlab.audit.cases import Comparison, compare
from fairlab.data.dataset import prepare
from fairlab.metrics.registry import METRICS
from fairlab.ui.jobs import Job
from fairlab.ui.screen import Screen
from fairlab.ui.screens.audit.groups import BalanceView, GroupChoice, ReviewView, SensitivityView
from fairlab.ui.screens.audit.overview import GapsView, RatesView
from fairlab.ui.state import State
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, Tick, column, controls

_KS = [1, 4, 8, 16, 32, 64]
_MODEL_NOTE = (
    "These are the answers of the {} on its {:,} held-out rows. A model that reads no protected column gives "
    "identical people one answer, so look also at the raw gaps, the error rates and the other metrics."
)


class AuditScreen(Screen):
    """Group rates, the gap among comparable people, and the cases behind it."""

    _title = "Audit"

    def _build(self) -> Any:
        state = self._state
        subjects = {"Decisions in the table": 0, "DAAR model": 1, "Scorecard": 2}
        subject = pn.widgets.RadioButtonGroup(options=subjects, value=0)
        self._k = pn.widgets.Select(label="Neighbours (k)", width=110)
        self._crossed = Tick(label="Cross the protected attributes", margin=(12, 10))
        self._watch(self._show_settings, state.param.audit_settings, state.param.dataset)
        self._on_change(self._apply, self._k, self._crossed)

        choices = controls(subject, self._k, self._crossed)
        pages = self._tabs(
            _Findings(state, choices, state.param.dataset, state.jobs["comparison"], state.jobs["sensitivity"]),
            _Findings(state, choices, *_model_jobs(state, state.jobs["rules"]), model="DAAR model"),
            _Findings(state, choices, *_model_jobs(state, state.jobs["scorecard"]), model="scorecard"),
        )
        # The buttons under the finding stand in for this row of tabs.
        pages.param.update(stylesheets=[".bk-header { display: none; }"], margin=0)
        subject.link(pages, value="active")
        return pages

    def _show_settings(self) -> None:
        settings = self._state.audit_settings
        self._k.param.update(options=sorted({*_KS, settings.k}), value=settings.k)
        self._crossed.param.update(value=settings.crossed, visible=len(self.spec.protected) > 1)

    def _apply(self) -> None:
        self._state.audit_settings = replace(self._state.audit_settings, k=self._k.value, crossed=self._crossed.value)


def _model_jobs(state: State, model: Job) -> tuple[Job, Job, Job]:
    """A model's held-out answers as a dataset, their audit, and its sensitivity."""
    p = state.param
    decided = state.job("Collecting the model's answers", lambda result: prepare(*result.decisions()), model)
    audit = state.job("Comparing cases", compare, decided, state.jobs["metric"], p.audit_settings, p.device)
    return decided, audit, state.job("Trying other metrics", Comparison._varied, audit, p.pairs, p.dataset)


class _Findings(View):
    """One set of decisions: the finding, then the evidence."""

    def __init__(
        self, state: State, choices: Any, dataset: Any, audit: Job, other_metrics: Job, model: str = ""
    ) -> None:
        super().__init__(state)
        self._choices, self._audit, self._other_metrics, self._model = choices, audit, other_metrics, model
        # A job of their own, so that the rates show at once, and even where nobody can be matched.
        self._rates = state.job("Counting", STEPS["rates"].compute, dataset, state.param.audit_settings)

    def _build(self) -> Any:
        state, audit = self._state, self._audit
        self._lead, self._basis, self._group = Text(kind="lead"), Text(kind="note"), GroupChoice()
        return column(
            self._follow(audit, self._show, self._lead, self._basis),
            self._choices,
            self._tabs(
                GapsView(state, audit),
                RatesView(state, self._rates),
                BalanceView(state, audit, self._group),
                ReviewView(state, audit, self._group),
                SensitivityView(state, self._other_metrics, self._group),
            ),
        )

    def _show(self, comparison: Comparison) -> None:
        title = METRICS[comparison._metric.name].title
        basis = f"Comparable means near under the {title} metric, which is set on the Metric screen."
        model = _MODEL_NOTE.format(self._model, len(comparison._dataset)) if self._model else ""
        self._lead.say(comparison.summary)
        self._basis.say(f"{basis} {model}")
        self._group.offer(comparison.gaps)
