"""The one list of steps from a dataset and its choices to every result.

`Pipeline` runs them in turn, for Python and the commands. The workbench makes a background job of each.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.results import Results
from fairlab.analysis.source import Source
from fairlab.audit.cases import Comparison, compare
from fairlab.audit.rates import rates_of
from fairlab.audit.settings import AuditSettings
from fairlab.data.dataset import Dataset
from fairlab.devices import Device
from fairlab.errors import InputError
from fairlab.metrics.registry import fit_on
from fairlab.models.study import RuleStudy, mine_study


class Step(NamedTuple):
    """`compute` takes the `needs` and then the `wants`. Each names an earlier step, a choice or another input.

    A step fails with any that it needs. For one that it only wants, it is handed the error instead.
    """

    label: str
    compute: Callable[..., Any]
    needs: tuple[str, ...]
    wants: tuple[str, ...] = ()


def _rates(dataset: Dataset, settings: AuditSettings) -> pd.DataFrame:
    return rates_of(dataset, crossed=settings.crossed, within=settings.within)


STEPS = {
    "choices": Step("Noting the choices", Choices, tuple(choice.name for choice in fields(Choices))),
    "metric": Step("Fitting the metric", fit_on, ("dataset", "metric_settings", "teaching", "device")),
    "rates": Step("Counting", _rates, ("dataset", "audit_settings")),
    "comparison": Step("Comparing cases", compare, ("dataset", "metric", "audit_settings", "device")),
    "sensitivity": Step("Trying other metrics", Comparison._varied, ("comparison", "pairs")),
    "study": Step("Mining rules", mine_study, ("dataset", "mining", "device")),
    "rules": Step("Filtering rules", RuleStudy.at, ("study", "thresholds")),
    "curve": Step("Tracing the trade-off", RuleStudy.curve, ("study",)),
    "scorecard": Step("Fitting the scorecard", RuleStudy.scorecard, ("study", "scorecard_settings")),
    "results": Step(
        "Preparing the report",
        Results,
        ("source", "dataset", "choices", "rates", "comparison", "sensitivity"),
        ("rules", "scorecard"),
    ),
}


class Pipeline:
    """`pipeline[name]` is that step's result, computed once. `announce` hears the label of each step that starts."""

    def __init__(
        self,
        source: Source,
        dataset: Dataset,
        choices: Choices,
        device: Device = None,
        announce: Callable[[str], None] = lambda _: None,
    ) -> None:
        inputs = {"source": source, "dataset": dataset, "device": device, "choices": choices}
        self._known: dict[str, Any] = {**inputs, **vars(choices), "teaching": choices.pairs}
        self._announce = announce

    def __getitem__(self, name: str) -> Any:
        result = self._attempt(name)
        if isinstance(result, InputError):
            raise result
        return result

    def _attempt(self, name: str) -> Any:
        if name not in self._known:
            step = STEPS[name]
            try:
                arguments = [*(self[need] for need in step.needs), *map(self._attempt, step.wants)]
                self._announce(step.label)
                self._known[name] = step.compute(*arguments)
            except InputError as error:
                self._known[name] = error
        return self._known[name]
