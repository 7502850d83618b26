"""What the views of the Models screen share: the model that is picked, its audit, and the controls of the limit."""

from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn
import param

from fairlab._utils.devices import Device
from fairlab.analysis.model_audit import ModelAudit, findings_on
from fairlab.analysis.model_comparison import audit_fitted
from fairlab.audit.findings import Findings
from fairlab.metrics.metric import Metric
from fairlab.models.candidates import OWN, RATES, TREES
from fairlab.models.evaluation import Fitted
from fairlab.models.standings import Standings
from fairlab.rules.parity import OBJECTIVES, points
from fairlab.ui.state import State
from fairlab.ui.view import View

_LIMITS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2)


def _pick(standings: Standings, wanted: str | None) -> Fitted[Any]:
    """The wanted model, else the recommended one, else one that is worth a look."""
    table = standings.table
    useful = table[table["useful"]]
    nearest = useful.nsmallest(1, "gap")["model"]
    names = [wanted, standings.recommended, *table.loc[table["kind"] == OWN, "model"], *nearest, TREES, *table["model"]]
    return standings.fitted(next(name for name in names if name in table["model"].tolist()))


def _audit(picked: Fitted[Any], chosen: bool, device: Device, metric: Metric | Exception) -> ModelAudit | Findings:
    """Of a column of scores there are only the findings."""
    if chosen and isinstance(metric, Exception):
        raise metric
    alike = metric if chosen and isinstance(metric, Metric) else None
    return findings_on(picked.final, alike, device) if picked.model is None else audit_fitted(picked, alike, device)


class Choice(param.Parameterized):
    """It lives in the state's `view_state`, so that it outlasts a reload and every Models screen shares it."""

    wanted = param.Parameter(doc="The name of the model that the analyst picked, if any.")
    chosen_metric = param.Boolean(doc="Whether twins are alike under the metric of the Metric screen.")

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self.standings = state, state.jobs["models"]
        self._follow()
        state.param.watch(self._follow, "view_state")
        self.picked = state.job("Comparing the models", _pick, self.standings, self.param.wanted)
        inputs = self.picked, self.param.chosen_metric, state.param.device, state.jobs["metric"]
        self.audit = state.job("Auditing the model", _audit, *inputs, optional=1)

    def _follow(self, *_: Any) -> None:
        kept = self._state.view_state
        self.param.update(wanted=kept.get("models_wanted"), chosen_metric=kept.get("models_chosen_metric", False))

    def choose(self, **choices: Any) -> None:
        self._state.remember(**{f"models_{name}": value for name, value in choices.items()})


def limit_controls(view: View) -> list[pn.widgets.Select]:
    """The state's `model_settings`, as controls of a view."""
    state, select = view._state, pn.widgets.Select
    widgets = {
        "attribute": select(label="Gap by", width=130),
        "constraint": select(
            label="Gap in", options={text.capitalize(): name for name, text in RATES.items()}, width=200
        ),
        "max_gap": select(label="Limit", width=100),
        "objective": select(
            label="Aim for", options={text.capitalize(): name for name, text in OBJECTIVES.items()}, width=155
        ),
    }

    def store(name: str) -> None:
        state.model_settings = replace(state.model_settings, **{name: widgets[name].value})

    def show() -> None:
        settings, protected = state.model_settings, list(state.dataset.spec.protected)
        attribute = settings.attribute if settings.attribute in protected else next(iter(protected), None)
        widgets["attribute"].param.update(
            options={state.dataset.words.column(name): name for name in protected}, value=attribute
        )
        limits = {points(limit): limit for limit in sorted({*_LIMITS, settings.max_gap})}
        widgets["max_gap"].param.update(options=limits, value=settings.max_gap)
        widgets["constraint"].value, widgets["objective"].value = settings.constraint, settings.objective

    for name, widget in widgets.items():
        view._on_change(partial(store, name), widget)
    view._watch(show, state.param.dataset, state.param.model_settings)
    return list(widgets.values())
