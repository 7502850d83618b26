"""Every result that a report holds."""

import json
import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.source import Source
from fairlab.audit.cases import Comparison
from fairlab.data.dataset import Dataset
from fairlab.io.export import fingerprint
from fairlab.models.study import RuleResult, ScorecardResult


@dataclass(frozen=True, eq=False)
class Results:
    """A table that can be audited may be too small for rules; `omitted` then says why they are None."""

    source: Source
    dataset: Dataset
    choices: Choices
    rates: pd.DataFrame
    comparison: Comparison
    sensitivity: pd.DataFrame
    _rules: RuleResult | Exception
    _scorecard: ScorecardResult | Exception

    @property
    def rules(self) -> RuleResult | None:
        return None if isinstance(self._rules, Exception) else self._rules

    @property
    def scorecard(self) -> ScorecardResult | None:
        return None if isinstance(self._scorecard, Exception) else self._scorecard

    @property
    def omitted(self) -> str:
        return next((str(part) for part in (self._rules, self._scorecard) if isinstance(part, Exception)), "")

    def figures(self) -> dict[str, Any]:
        comparison = self.comparison
        return {
            "finding": comparison.summary,
            "cautions": comparison.cautions,
            "sha256": fingerprint(self.dataset.table),
            "account": _records(self.dataset.account),
            "rates": _records(self.rates),
            "gaps": _records(comparison.gaps),
            "balance": _records(comparison.balance),
            "sensitivity": _records(self.sensitivity),
            "rules": self.rules and _records(self.rules.figures),
            "scorecard": self.scorecard and _records(self.scorecard.figures),
            "omitted": self.omitted or None,
        }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.replace([math.inf, -math.inf], math.nan).to_json(orient="records", double_precision=10))
