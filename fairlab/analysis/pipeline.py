"""The one list of steps from a dataset and its choices to every result.

`Pipeline` runs them for Python and the commands. The workbench makes a background job of each.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.devices import Device, resolve_device
from fairlab._utils.runner import Graph, Step
from fairlab.analysis.choices import Choices
from fairlab.analysis.findings import Findings, completed, first_findings
from fairlab.analysis.results import Results
from fairlab.analysis.source import Source
from fairlab.audit.comparable.cases import compare
from fairlab.audit.comparable.comparison import Comparison
from fairlab.audit.rates import rates_of
from fairlab.audit.settings import AuditSettings
from fairlab.audit.strata import Within
from fairlab.audit.subgroups.result import Subgroups, subgroups_of
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.spec import Spec
from fairlab.errors import warn_all
from fairlab.metrics.metric import Metric, as_metric, fit_on
from fairlab.metrics.pairs import Pairs
from fairlab.models.candidates import fit_scorecard
from fairlab.models.evaluation import split_rows
from fairlab.models.study import RuleStudy


def _rates(dataset: Dataset, settings: AuditSettings) -> pd.DataFrame:
    return rates_of(dataset, crossed=settings.crossed, within=settings.within, period=settings.period)


def _subgroups(dataset: Dataset, settings: AuditSettings) -> Subgroups | None:
    return subgroups_of(dataset) if settings.subgroups else None


def _sensitivity(comparison: Comparison, pairs: Pairs, settings: AuditSettings) -> pd.DataFrame | None:
    return comparison.varied(pairs) if settings.sensitivity else None


STEPS = {
    "choices": Step("Noting the choices", Choices, tuple(choice.name for choice in fields(Choices))),
    "metric": Step("Fitting the metric", fit_on, ("dataset", "metric_settings", "teaching", "device")),
    "rates": Step("Counting", _rates, ("dataset", "audit_settings")),
    "comparison": Step("Comparing cases", compare, ("dataset", "metric", "audit_settings", "device")),
    "subgroups": Step("Searching subgroups", _subgroups, ("dataset", "audit_settings")),
    "first_findings": Step("Comparing groups", first_findings, ("source", "dataset", "audit_settings")),
    "findings": Step("Ranking the findings", completed, ("first_findings",), ("comparison", "subgroups")),
    "sensitivity": Step("Trying other metrics", _sensitivity, ("comparison", "pairs", "audit_settings")),
    "split": Step("Setting rows aside", split_rows, ("dataset",)),
    "study": Step("Mining rules", RuleStudy, ("split", "mining", "device")),
    "rules": Step("Filtering rules", RuleStudy.at, ("study", "thresholds")),
    "curve": Step("Tracing the trade-off", RuleStudy.curve, ("study",)),
    "scorecard": Step("Fitting the scorecard", fit_scorecard, ("split", "scorecard_settings", "device")),
    "results": Step(
        "Preparing the report",
        Results,
        ("source", "dataset", "guessed", "choices", "rates", "findings"),
        ("sensitivity", "rules", "scorecard"),
    ),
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
        super().__init__(STEPS, {**inputs, **vars(choices), "teaching": choices.pairs, **known}, announce)


def findings(
    table: pd.DataFrame,
    spec: Spec,
    metric: Metric | str | None = None,
    *,
    crossed: bool = False,
    within: Within = None,
    period: str | None = None,
    device: Device = None,
) -> Findings:
    """Rank what matters across impact, error rates, comparable cases and subgroups.

    A finding is a gap that stands out from chance. They are ranked by size, people affected and certainty.

    Parameters
    ----------
    table : DataFrame
        The decisions.
    spec : Spec
        The roles of its columns.
    metric : Metric or str, optional
        Who is comparable, as for `compare_cases`.
    crossed : bool
        Also match people, and compare errors, in the crossings of the protected attributes. The rates of crossings
        are compared in any case.
    within, period
        As for `impact_ratios`.
    device : str, optional
        "cpu" or "cuda".

    Returns
    -------
    Findings

    Examples
    --------
    >>> import fairlab
    >>> print(fairlab.findings(*fairlab.load_example("german")).table.loc[0, "text"])
    age ≤ 25: 57.9% have credit = good, against 72.8% for age > 25.
    """
    dataset = prepare(table, spec)
    settings = AuditSettings(crossed=crossed, within=tuple(several(within)), period=period)
    found = findings_of(dataset, settings, device, None if metric is None else as_metric(dataset, metric, device))
    warn_all(caution for caution in found.cautions if getattr(caution, "spoils", False))
    return found


def findings_of(
    dataset: Dataset, settings: AuditSettings | None = None, device: Device = None, metric: Metric | None = None
) -> Findings:
    """`findings` of a prepared dataset."""
    choices = Choices(audit_settings=settings or AuditSettings())
    known: dict[str, Any] = {"metric": metric} if metric else {}
    resolve_device(device)
    return Pipeline(Source(), dataset, choices, device, **known)["findings"]
