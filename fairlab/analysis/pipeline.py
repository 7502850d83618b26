"""The one list of steps from a dataset and its choices to every result.

`Pipeline` runs them for Python and the commands. The workbench makes a background job of each.
"""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pkgutil import resolve_name
from typing import Any

from fairlab._utils.resources import Device
from fairlab._utils.runner import Graph, Step
from fairlab.analysis.results import Appendix, Results
from fairlab.analysis.settings import Choices, Source
from fairlab.audit.comparison import Comparison, Sensitivity, compare
from fairlab.audit.findings import Findings, completed, first_findings
from fairlab.audit.measures import AuditSettings
from fairlab.audit.rates import rates_of
from fairlab.audit.subgroups import Subgroups, subgroups_of
from fairlab.data.dataset import Dataset
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import MetricSettings
from fairlab.rules.settings import score_columns


def _first_findings(source: Source, dataset: Dataset, settings: AuditSettings) -> Findings:
    return first_findings(dataset, settings, source.cautions)


def _subgroups(dataset: Dataset, settings: AuditSettings, comparison: Comparison | BaseException) -> Subgroups | None:
    return subgroups_of(dataset, settings, comparison) if settings.subgroups else None


def _sensitivity(comparison: Comparison, pairs: Pairs, settings: AuditSettings) -> Sensitivity | None:
    return comparison.varied(pairs) if settings.sensitivity else None


def _call(name: str, *inputs: Any) -> Any:
    return resolve_name(name)(*inputs)


def _on_torch(label: str, name: str, needs: tuple[str, ...], wants: tuple[str, ...] = ()) -> Step:
    """A step whose function, "module:name", is imported when it is first needed, since that loads torch."""
    module = f"fairlab.{name.partition(':')[0]}"
    return Step(label, partial(_call, f"fairlab.{name}"), needs, wants, loads=("torch", module))


STEPS = {
    "choices": Step("Noting the choices", Choices, tuple(choice.name for choice in fields(Choices))),
    "metric": _on_torch(
        "Fitting the metric", "metrics.metric:fit_on", ("dataset", "metric_settings", "teaching", "device")
    ),
    "alike": Step("Choosing who is alike", lambda metric: metric, ("metric",)),
    "rates": Step("Counting", rates_of, ("dataset", "audit_settings")),
    "comparison": Step("Comparing alike people", compare, ("dataset", "alike", "audit_settings", "device")),
    "subgroups": Step("Searching subgroups", _subgroups, ("dataset", "audit_settings"), ("comparison",)),
    "first_findings": Step("Comparing groups", _first_findings, ("source", "dataset", "audit_settings")),
    "findings": Step("Ranking the findings", completed, ("first_findings",), ("comparison", "subgroups")),
    "sensitivity": Step(
        "Trying other metrics",
        _sensitivity,
        ("comparison", "pairs", "audit_settings"),
        loads=("torch", "fairlab.metrics.metric"),
    ),
    "split": _on_torch("Setting rows aside", "models.evaluation:split_rows", ("dataset", "scored")),
    "rule_split": _on_torch("Setting rows aside", "models.study:split_for_rules", ("dataset", "scored"), ("split",)),
    "study": _on_torch("Mining rules", "models.study:RuleStudy", ("rule_split", "mining", "device")),
    "rules": _on_torch("Filtering rules", "models.study:RuleStudy.at", ("study", "thresholds")),
    "scorecard": _on_torch(
        "Fitting the scorecard",
        "models.candidates:fit_scorecard",
        ("split", "scorecard_settings", "model_settings", "device"),
    ),
    "trees": _on_torch("Growing and repairing trees", "models.candidates:fit_trees", ("split", "model_settings")),
    "own": _on_torch("Asking your models", "models.candidates:ask_own", ("split", "own_models", "own_scores")),
    "models": _on_torch(
        "Comparing the models",
        "analysis.model_comparison:ModelComparison",
        ("split", "model_settings", "trees", "own"),
        ("scorecard", "study"),
    ),
    "results": Step("Preparing the report", Results, ("source", "dataset", "guessed", "choices", "rates", "findings")),
    "appendix": Step("Preparing the appendix", Appendix, (), ("sensitivity", "rules", "scorecard")),
    "with_appendix": Step("Preparing the report", lambda *parts: parts, ("results", "appendix")),
}


class Pipeline(Graph):
    """`pipeline[name]` is that step's result, computed once. `known` gives further inputs, or results at hand."""

    def __init__(
        self,
        source: Source,
        dataset: Dataset,
        choices: Choices,
        device: Device = None,
        announce: Callable[[str], None] = lambda _: None,
        **known: Any,
    ) -> None:
        inputs = {"source": source, "dataset": dataset, "device": device, "choices": choices, "guessed": {}}
        inputs |= {"own_models": {}, "scored": score_columns(known.get("own_models", {}), choices.own_scores)}
        if choices.metric_settings == MetricSettings() and "metric" not in known:
            inputs["alike"] = None  # The default metric accepts every ground, so the gaps need not wait for its fit.
        if not choices.audit_settings.sensitivity:
            inputs["sensitivity"] = None
        super().__init__(STEPS, {**inputs, **vars(choices), "teaching": choices.pairs, **known}, announce)
