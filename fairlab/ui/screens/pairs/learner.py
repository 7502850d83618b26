"""The metric that the Pairs screen teaches. It is behind no other result until the analyst adopts it."""

from dataclasses import asdict
from typing import Any

import param

from fairlab.metrics.likeness import pairs_to_label
from fairlab.metrics.metric import Metric, MetricSettings
from fairlab.metrics.registry import METRICS, fit_on
from fairlab.ui.screens.metric.choice import settings_for
from fairlab.ui.state import State

LEARNERS = ["weighted", *(name for name, kind in METRICS.items() if kind.learns and name != "weighted")]


class Learner(param.Parameterized):
    """`fit` is the job that fits it and `suggestions` the one that chooses pairs. `earlier` is the fit before."""

    settings = param.Parameter(MetricSettings())
    skipped = param.Parameter((), doc="The ids of the pairs that the analyst has passed over.")
    lesson = param.Parameter(doc="The pairs that the jobs work from.")
    passed = param.Parameter((), doc="The skipped pairs that the jobs work from.")

    def __init__(self, state: State) -> None:
        super().__init__(lesson=state.pairs)
        self._state = state
        self.earlier: Metric | None = None
        self._follow()
        p, own = state.param, self.param
        self.fit = state.job("Learning from the pairs", fit_on, p.dataset, own.settings, own.lesson, p.device)
        inputs = p.dataset, own.lesson, own.passed, p.device, self.fit
        self.suggestions = state.job("Choosing pairs", pairs_to_label, *inputs, optional=1)
        self.fit.param.watch(lambda event: setattr(self, "earlier", event.old), "value")
        for job in (self.fit, self.suggestions):
            job.param.watch(self._catch_up, "status")
        self.param.watch(self._catch_up, "skipped")
        state.param.watch(self._catch_up, "pairs")
        state.param.watch(self._chosen, "metric_settings")
        state.param.watch(self._follow, "view_state")

    def choose(self, settings: MetricSettings) -> None:
        self._state.remember(taught=asdict(settings))

    def adopt(self) -> None:
        self._state.metric_settings = self.settings

    def _chosen(self, *_: Any) -> None:
        if METRICS[self._state.metric_settings.name].learns:
            self._state.remember(taught=None)
        self._follow()

    def _follow(self, *_: Any) -> None:
        state = self._state
        if taught := state.view_state.get("taught"):
            settings = MetricSettings(**taught)
        elif METRICS[state.metric_settings.name].learns:
            settings = state.metric_settings
        else:
            settings = settings_for(state, LEARNERS[0], state.metric_settings)
        if settings != self.settings:
            self.settings = settings

    def _catch_up(self, *_: Any) -> None:
        # Were each label to restart the work, a quick labeller would never see it end.
        if not any(job.status in ("started", "running") for job in (self.fit, self.suggestions)):
            self.param.update(lesson=self._state.pairs, passed=self.skipped)
