"""What an analysis starts from: where its table came from, and every choice beyond the roles of the columns."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import IO, Any, Self, get_type_hints

import numpy as np
import pandas as pd

from fairlab._utils.text import label, listing
from fairlab.audit.measures import AuditSettings
from fairlab.data.dataset import Dataset
from fairlab.errors import InputError
from fairlab.io.columns import MISSING_WORDS
from fairlab.io.options import Options, Wording, as_control
from fairlab.io.reading import read
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import MetricSettings, require_known
from fairlab.results import Caution
from fairlab.rules.settings import MiningSettings, ModelSettings, ScorecardSettings, ScoreColumn, Thresholds

READ_OPTIONS = tuple(option.name for option in fields(Options))
_QUOTED = re.compile(r"""(?<!\w)(['"])((?:\\.|(?!\1).)*)\1(?!\w)""")


@dataclass(frozen=True)
class Source:
    """An "example", a "file" or a "frame", the options with which it was loaded, and what the reader had to say."""

    kind: str = "frame"
    name: str = "your table"
    options: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    cautions: tuple[Caution, ...] = ()
    places: pd.Index | None = field(default=None, compare=False, repr=False)

    def row_labels(self, dataset: Dataset, row_ids: Iterable[Hashable]) -> pd.Index:
        """What the analyst can look these rows up by, under its heading: their id, else their place in the file."""
        ids = row_ids if isinstance(row_ids, pd.Index) else pd.Index(list(row_ids))
        if dataset.spec.id is not None or self.places is None:
            return ids.rename(dataset.spec.id or "Row")
        return self.places[ids.to_numpy(dtype=int)]

    def name_row(self, dataset: Dataset, row_id: Hashable) -> str:
        """One person in a sentence: "applicant A-17", or "line 777"."""
        labels = self.row_labels(dataset, [row_id])
        return f"{dataset.spec.id or str(labels.name).lower()} {label(labels[0])}"

    def name_case(self, dataset: Dataset, row_ids: pd.Series) -> tuple[pd.Index, str]:
        """The labels of a person and their counterparts, and the person's name."""
        return self.row_labels(dataset, row_ids), self.name_row(dataset, row_ids.iloc[0])

    def find_row(self, dataset: Dataset, typed: str) -> Hashable:
        """The id of the row that `name_row` calls `typed`, with or without its first word."""
        labels, typed = self.row_labels(dataset, dataset.frame.index), typed.strip()
        word = dataset.spec.id or str(labels.name).lower()
        bare = typed[len(word) :].strip() if typed.lower().startswith(f"{word.lower()} ") else typed
        for text in (typed, bare):
            numeric = pd.api.types.is_any_real_numeric_dtype(labels)
            found = labels == pd.to_numeric(text, errors="coerce") if numeric else labels.map(label) == text
            if found.any():
                return dataset.frame.index[found].tolist()[0]
        example = self.name_row(dataset, dataset.frame.index[0])
        raise InputError(f"Nobody in the analysis has {word} {bare!r}. The first person is {example}.")


def without_cells(text: str, columns: Collection[str]) -> str:
    """A sentence of the reader's for others to see. What it quotes stays only if that is a column or means missing."""

    def shared(quoted: re.Match[str]) -> str:
        harmless = quoted[2] in columns or quoted[2].lower() in MISSING_WORDS or not re.search(r"\w", quoted[2])
        return quoted[0] if harmless else "a value"

    return re.sub(r"a value(, a value)+", "some values", _QUOTED.sub(shared, text))


def read_file(
    name: str, content: bytes | IO[bytes], options: dict[str, Any], wording: Wording = as_control
) -> tuple[pd.DataFrame, Source]:
    """The table and its source. Messages name options as the workbench's controls, unless `wording` is another."""
    reading = read(content, Options(**options), name, wording)
    return reading.table, Source("file", name, options, tuple(reading.notes), tuple(reading.cautions), reading.places)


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
        aims, own_scores = _split("models", models, ModelSettings, ScoreColumn)
        return cls(metric_settings, pairs, mining, thresholds, scorecard, audit_settings, aims, own_scores, note)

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
