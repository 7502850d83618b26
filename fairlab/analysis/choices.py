"""Every choice behind an analysis, beyond the roles of the columns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self, get_type_hints

import numpy as np

from fairlab._utils.frames import listing
from fairlab.audit.settings import AuditSettings
from fairlab.errors import InputError
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import MetricSettings, require_known
from fairlab.rules.settings import MiningSettings, ModelSettings, ScorecardSettings, ScoreColumn, Thresholds


@dataclass(frozen=True)
class Choices:
    """The workbench's state has a parameter of the same name for each field."""

    metric_settings: MetricSettings = field(default_factory=MetricSettings)
    pairs: Pairs = field(default_factory=Pairs)
    mining: MiningSettings = field(default_factory=MiningSettings)
    thresholds: Thresholds = field(default_factory=Thresholds)
    scorecard_settings: ScorecardSettings = field(default_factory=ScorecardSettings)
    audit_settings: AuditSettings = field(default_factory=AuditSettings)
    model_settings: ModelSettings = field(default_factory=ModelSettings)
    own_scores: ScoreColumn = field(default_factory=ScoreColumn)
    note: str = ""

    @classmethod
    def from_keywords(
        cls, pairs: Pairs, metric: Any, metric_options: Any, rules: Any, audit: Any, models: Any, note: Any = ""
    ) -> Self:
        """From the plain values that `Analysis` takes and the saved file holds."""
        if not all(isinstance(part, Mapping) for part in (metric_options, rules, audit, models)):
            raise InputError("metric_options, rules, audit and models must each be a dictionary of settings.")
        if not isinstance(metric, str):
            raise InputError("An analysis fits its own metric. Give the metric's name, and its metric_options.")
        if not isinstance(note, str):
            raise InputError(f"The note must be a text, not {note!r}.")
        if rules.get("max_proxy", 1) is None:  # as DAAR spells "no threshold"
            rules = {**rules, "max_proxy": 1.0}
        metric_settings = MetricSettings(metric, dict(metric_options))
        require_known(metric_settings)
        if "max_ds" in rules:  # the scorecard's name for the one limit
            models, rules = {"max_gap": rules["max_ds"], **models}, {k: v for k, v in rules.items() if k != "max_ds"}
        mining, thresholds, scorecard = _split("rules", rules, MiningSettings, Thresholds, ScorecardSettings)
        (audit_settings,) = _split("audit", audit, AuditSettings)
        aims = _split("models", models, ModelSettings, ScoreColumn)
        return cls(metric_settings, pairs, mining, thresholds, scorecard, audit_settings, *aims, note)

    def keywords(self) -> dict[str, Any]:
        """The inverse of `from_keywords`, less the pairs. Defaults are written out, as they may change."""
        models = asdict(self.model_settings) | asdict(self.own_scores)
        limit = {"max_ds": models.pop("max_gap")}
        return {
            "metric": self.metric_settings.name,
            "metric_options": self.metric_settings.options,
            "rules": asdict(self.mining) | asdict(self.thresholds) | asdict(self.scorecard_settings) | limit,
            "audit": asdict(self.audit_settings),
            "models": models,
            "note": self.note,
        }


def _split(part: str, values: Mapping[str, Any], *kinds: Any) -> list[Any]:
    types = {name: hint for kind in kinds for name, hint in get_type_hints(kind).items()}
    values = {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
    for name, value in values.items():
        if name not in types:
            raise InputError(f"{part} has no setting {name!r}. Choose from {listing(types, len(types))}.")
        if not (isinstance(value, types[name]) or (type(value) is int and isinstance(0.0, types[name]))):
            raise InputError(f"The setting {name} of {part} cannot be {value!r}.")
    return [kind(**{f.name: values[f.name] for f in fields(kind) if f.name in values}) for kind in kinds]
