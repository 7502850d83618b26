"""Every result that a report holds."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.findings import Findings
from fairlab.analysis.source import Source
from fairlab.data.dataset import Dataset
from fairlab.data.guessed import Guessed, unconfirmed
from fairlab.errors import describe
from fairlab.io.export import fingerprint
from fairlab.models.candidates import ScorecardResult
from fairlab.models.study import RuleResult


@dataclass(frozen=True, eq=False)
class Results:
    """A part that could not be computed is None, and `omitted` says why."""

    source: Source
    dataset: Dataset
    guessed: Guessed
    choices: Choices
    rates: pd.DataFrame
    findings: Findings
    _sensitivity: pd.DataFrame | BaseException | None
    _rules: RuleResult | BaseException
    _scorecard: ScorecardResult | BaseException

    @property
    def sensitivity(self) -> pd.DataFrame | None:
        return None if isinstance(self._sensitivity, BaseException) else self._sensitivity

    @property
    def rules(self) -> RuleResult | None:
        return None if isinstance(self._rules, BaseException) else self._rules

    @property
    def scorecard(self) -> ScorecardResult | None:
        return None if isinstance(self._scorecard, BaseException) else self._scorecard

    @property
    def unconfirmed(self) -> list[str]:
        return unconfirmed(self.guessed, self.dataset.spec)

    @cached_property
    def sha256(self) -> str:
        return fingerprint(self.dataset.table)

    @cached_property
    def omitted(self) -> list[str]:
        """A sentence for each cause, with the parts that it cost."""
        parts = {"the rules": self._rules, "the scorecard": self._scorecard}
        parts |= {"the check under other metrics": self._sensitivity} if self.findings.comparison else {}  # type: ignore[dict-item]
        lost: dict[str, list[str]] = {}
        for name, part in parts.items():
            if isinstance(part, BaseException):
                lost.setdefault(describe(part), []).append(name)
        return [f"Left out: {' and '.join(names)}. {why}" for why, names in lost.items()]

    def figures(self) -> dict[str, Any]:
        found, comparison, varied = self.findings, self.findings.comparison, self.sensitivity
        return {
            "finding": found.summary,
            "cautions": list(map(str, found.cautions)),
            "unconfirmed": self.unconfirmed,
            "findings": _records(found.table),
            "sha256": self.sha256,
            "account": _records(self.dataset.account),
            "outcome": self.dataset.outcome_text,
            "truth": self.dataset.truth_text,
            "rates": _records(self.rates),
            "impact": _records(found.impact),
            "errors": _records(found.errors),
            "calibration": _records(found.calibration),
            **{part: _records(comparison and getattr(comparison, part)) for part in ("gaps", "explained", "balance")},
            "subgroups": _records(found.subgroups and found.subgroups.table),
            "subgroups_summary": found.subgroups and found.subgroups.summary,
            "sensitivity": _records(varied),
            "sensitivity_cautions": [] if varied is None else list(map(str, varied.attrs["cautions"])),
            "rules": self.rules and _records(self.rules.figures),
            "rules_cautions": list(map(str, self.rules.cautions)) if self.rules else [],
            "scorecard": self.scorecard
            and _records(self.scorecard.figures) + _records(self.rules and self.rules.baseline.figures),
            "scorecard_cautions": list(map(str, self.scorecard.cautions)) if self.scorecard else [],
            "omitted": " ".join(self.omitted) or None,
        }


def _records(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    if table is None:
        return []
    return json.loads(table.replace([math.inf, -math.inf], math.nan).to_json(orient="records", double_precision=15))
