"""Every result that a report holds."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairlab.audit.findings import Audit, run_audit, vary
from fairlab.audit.metrics import fit_on
from fairlab.devices import Device
from fairlab.errors import InputError
from fairlab.report.choices import Choices
from fairlab.report.source import Source
from fairlab.rules.study import RuleResult, ScorecardResult, mine_study
from fairlab.tables.dataset import Dataset
from fairlab.tables.export import fingerprint


@dataclass(frozen=True, eq=False)
class Results:
    """A table that can be audited may be too small for rules; `omitted` then says why they are None."""

    source: Source
    dataset: Dataset
    choices: Choices
    audit: Audit
    sensitivity: pd.DataFrame
    rules: RuleResult | None
    scorecard: ScorecardResult | None
    omitted: str

    def figures(self) -> dict[str, Any]:
        comparison = self.audit.comparison
        return {
            "finding": self.audit.summary,
            "cautions": self.audit.cautions,
            "sha256": fingerprint(self.dataset.table),
            "account": _records(self.dataset.account),
            "rates": _records(self.audit.rates),
            "gaps": _records(comparison.gaps),
            "balance": _records(comparison.balance),
            "sensitivity": _records(self.sensitivity),
            "rules": self.rules and _records(self.rules.figures),
            "scorecard": self.scorecard and _records(self.scorecard.figures),
            "omitted": self.omitted or None,
        }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.replace([math.inf, -math.inf], math.nan).to_json(orient="records", double_precision=10))


def compute(
    source: Source, dataset: Dataset, choices: Choices, device: Device, announce: Callable[[str], None] = lambda _: None
) -> Results:
    announce("[1/3] Comparing groups and cases")
    metric = fit_on(dataset, choices.metric_settings, choices.pairs, device)
    audit = run_audit(dataset, metric, choices.audit_settings, device)
    announce("[2/3] Repeating the comparison under each metric")
    varied = vary(audit, choices.pairs)
    announce("[3/3] Mining rules and fitting the scorecard")
    return with_rules(source, dataset, choices, device, audit, varied)


def with_rules(
    source: Source, dataset: Dataset, choices: Choices, device: Device, audit: Audit, varied: pd.DataFrame
) -> Results:
    """Complete the results of an audit that has been run."""
    rules, scorecard, omitted = None, None, ""
    try:
        study = mine_study(dataset, choices.mining, device)
        rules = study.at(choices.thresholds)
        scorecard = study.scorecard(choices.scorecard_settings)
    except InputError as error:
        omitted = str(error)
    return Results(source, dataset, choices, audit, varied, rules, scorecard, omitted)
