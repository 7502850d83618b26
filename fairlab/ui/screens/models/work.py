"""What the views of the Models screen share: the choices, the jobs that fit each model, and the one that is picked."""

from functools import partial
from typing import Any

import param

from fairlab._utils.devices import Device
from fairlab.analysis.findings import Findings
from fairlab.analysis.model_audit import ModelAudit, findings_on
from fairlab.analysis.model_comparison import ModelComparison, attempt_all, audit_candidate, card_candidate
from fairlab.errors import InputError
from fairlab.metrics.metric import Metric
from fairlab.models import candidates
from fairlab.models.candidates import AWARE, BLIND, OWN, RULES, TREES, ScoreColumn
from fairlab.models.evaluation import Fitted, Split
from fairlab.models.tradeoff import CONSTANT, SCORECARD
from fairlab.ui.state import State

OWN_MODELS = "Your models"


def _own(split: Split, models: dict[str, Any], scores: ScoreColumn | None) -> tuple[dict[str, Any], dict[str, str]]:
    named = models | ({} if scores is None else {f"Column {scores.column}": scores})
    return attempt_all({name: partial(candidates.own_model, split, name, model) for name, model in named.items()})


def _audit(
    picked: Fitted[Any] | None, chosen: bool, device: Device, metric: Metric | Exception
) -> ModelAudit | Findings:
    """Of a column of scores there are only the findings."""
    if picked is None:
        raise InputError("No model is ready to be audited.")
    if chosen and isinstance(metric, Exception):
        raise metric
    alike = metric if chosen and isinstance(metric, Metric) else None
    return findings_on(picked.final, alike, device) if picked.model is None else audit_candidate(picked, alike, device)


class Work(param.Parameterized):
    """Each model has a job of its own, so that one that fails or is cancelled takes no other with it."""

    attribute = param.String()
    constraint = param.String("demographic_parity")
    max_gap = param.Number(0.02)
    scores = param.Parameter(doc="The column of one's own scores, if one is chosen.")
    wanted = param.Parameter(doc="The name of the model that the analyst picked, if any.")
    chosen_metric = param.Boolean(doc="Whether twins are alike under the metric of the Metric screen.")
    compared = param.Parameter()
    picked = param.Parameter(doc="The model that is shown: the wanted one, or else a default.")

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, jobs, own = state, state.jobs, self.param
        self._follow_table()
        state.param.watch(self._follow_table, ["dataset", "view_state"])
        split, repair = jobs["split"], (jobs["split"], own.attribute, own.constraint, own.max_gap)
        self._parts = {
            CONSTANT: state.job("Counting", candidates.constant_answer, split),
            TREES: state.job("Growing trees", candidates.boosted_trees, split),
            BLIND: state.job("Repairing the trees", partial(candidates.repaired_trees, blind=True), *repair),
            AWARE: state.job("Repairing the trees", partial(candidates.repaired_trees, blind=False), *repair),
            SCORECARD: state.job("Fitting the scorecard", card_candidate, jobs["scorecard"]),
            RULES: state.job("Tracing the trade-off", lambda *both: both, jobs["study"], jobs["curve"]),
            OWN_MODELS: state.job("Asking your models", _own, split, state.param.own_models, own.scores),
        }
        self.all = state.job("Fitting the models", lambda *_: True, split, *self._parts.values(), optional=7)
        inputs = own.picked, own.chosen_metric, state.param.device, jobs["metric"]
        self.audit = state.job("Auditing the model", _audit, *inputs, optional=1)
        self._assembled: list[Any] = []
        for job in (split, *self._parts.values()):
            job.param.watch(self._assemble, "status")
        self.param.watch(lambda _: self.param.update(picked=self._pick(self.compared)), "wanted")

    def _follow_table(self, *_: Any) -> None:
        """The choices live in the state, so that they outlast a reload and every Models screen shares them."""
        dataset, kept = self._state.dataset, self._state.view_state
        attribute, scores = kept.get("models_attribute"), kept.get("models_scores")
        usable = scores and scores[0] in dataset.frame and scores[0] not in dataset.features
        self.param.update(
            attribute=attribute if attribute in dataset.spec.protected else next(iter(dataset.spec.protected), ""),
            scores=ScoreColumn(*scores) if usable else None,
            **{
                name: kept.get(f"models_{name}", self.param[name].default)
                for name in ("constraint", "max_gap", "wanted", "chosen_metric")
            },
        )

    def choose(self, **choices: Any) -> None:
        self._state.remember(**{f"models_{name}": value for name, value in choices.items()})

    def result(self) -> ModelComparison:
        """The whole comparison, waiting for it if need be."""
        self.all.result()
        self._state.jobs["split"].result()
        attempt_all({name: job.result for name, job in self._parts.items()})
        if self.compared is None:
            raise InputError("Models are compared by a gap between groups, and no attribute is protected. Choose one.")
        return self.compared

    def _assemble(self, *_: Any) -> None:
        split = self._state.jobs["split"]
        ready = {name: job.value for name, job in self._parts.items() if job.status == split.status == "ready"}
        failures = {name: job.error for name, job in self._parts.items() if job.status == "failed"}
        if self._waiting:
            # A drawing takes as long as some fits, so the models come in two batches: the trees, then the rest.
            ready = {name: part for name, part in ready.items() if name in (CONSTANT, TREES)} if TREES in ready else {}
            failures = {}
        if (
            now := [self.attribute, self.constraint, self._waiting, *ready.values(), *failures.values()]
        ) == self._assembled:
            return
        self._assembled, compared = now, None
        rules, (own, own_failures) = ready.pop(RULES, None), ready.pop(OWN_MODELS, ({}, {}))
        # The jobs hear of a new table one by one, and until then the split may lack the attribute.
        if CONSTANT in ready and self.attribute in split.value.final.groups:
            gap, models = (self.attribute, self.constraint), [*ready.values(), *own.values()]
            compared = ModelComparison(split.value, *gap, models, rules, failures | own_failures)
        self.param.update(compared=compared, picked=self._pick(compared))

    @property
    def _waiting(self) -> bool:
        return any(job.status in ("outdated", "started", "running") for job in self._parts.values())

    def _pick(self, compared: ModelComparison | None) -> Fitted[Any] | None:
        if compared is None:
            return None
        table = compared.table
        names, own = set(table["model"]), table.loc[table["kind"] == OWN, "model"]
        # Meanwhile no other model stands in, or it would be audited for nothing.
        fallback = [] if self._waiting else [*own, BLIND, TREES, SCORECARD, CONSTANT]
        name = next((name for name in [self.wanted, *fallback] if name in names), None)
        return None if name is None else compared._candidate(name)
