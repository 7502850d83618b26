"""The saved analysis: one JSON file, described in docs/saved-format.md."""

import json
from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import fairlab
from fairlab.analysis.choices import Choices
from fairlab.analysis.source import READ_OPTIONS, Source
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.guessed import Guessed
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.writing import fingerprint
from fairlab.metrics.pairs import Pairs
from fairlab.metrics.registry import METRICS

FORMAT = "fairlab analysis"
VERSION = 2


@dataclass(frozen=True)
class Saved:
    """What a saved file holds. The table itself is not in it."""

    source: Source
    spec: Spec
    choices: Choices
    rows: int
    sha256: str
    row_ids_sha256: str
    guessed: Guessed

    def without_pairs(self) -> Choices:
        """The choices for another table, in which the pairs would name other people."""
        kind = METRICS[self.choices.metric_settings.name]
        if kind.needs_pairs or (kind.learns and self.choices.pairs):
            raise InputError(
                f"The saved metric, {kind.title}, learns from pairs, which name people of the old table. Choose "
                "another metric for the new one."
            )
        return replace(self.choices, pairs=Pairs())

    def dataset(self, table: pd.DataFrame) -> Dataset:
        """`table` with the saved roles, if it is the table that was analysed."""
        if fingerprint(table) != self.sha256:
            raise InputError(
                f"This analysis was saved on other data: {self.source.name}, with {self.rows:,} rows. The table at "
                f"hand has {len(table):,} rows and differs in its values, names or order. Load that data first, "
                "or apply only its settings to this table."
            )
        dataset = prepare(table, self.spec)
        if self.choices.pairs and _ids_hash(dataset) != self.row_ids_sha256:
            raise InputError(
                "The table has the saved values but another index, so the saved pairs would name other people. "
                "Give it the index that it had when the analysis was saved."
            )
        return dataset


def _ids_hash(dataset: Dataset) -> str:
    return fingerprint(pd.DataFrame({"id": dataset.frame.index.astype(str)}))


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        raise InputError("A DataFrame cannot be saved as a metric option. Give the matrix as nested lists.")
    return sorted(value, key=str) if isinstance(value, Set) else np.asarray(value).tolist()


def to_json(source: Source, dataset: Dataset, choices: Choices, guessed: Guessed) -> str:
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"fairlab {fairlab.__version__}",
        "data": {
            "kind": source.kind,
            "name": source.name,
            "options": source.options,
            "rows": len(dataset.table),
            "sha256": fingerprint(dataset.table),
            "row_ids_sha256": _ids_hash(dataset),
        },
        "spec": dataset.spec.to_dict(),
        **choices.keywords(),
        "unconfirmed": [[*key, text] for key, text in guessed.items()],
        "pairs": choices.pairs.to_records(),
    }
    return json.dumps(content, indent=2, ensure_ascii=False, default=_plain) + "\n"


def is_saved(content: bytes) -> bool:
    """Whether a file is a saved analysis of any version, whole or not."""
    return content.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{" and f'"{FORMAT}"'.encode() in content


def from_json(content: bytes, name: str) -> Saved:
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged or is not a saved analysis: it is not complete JSON ({error}).") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"{name} is not a saved fairlab analysis.")
    try:
        version = saved["version"]
        if version <= VERSION:
            return _read(saved)
    except KeyError as error:
        raise InputError(f"{name} is damaged: it lacks {error}.") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{name} is damaged: {error}") from error
    raise InputError(
        f"{name} is in format version {version}, and this fairlab reads up to version {VERSION}. Upgrade fairlab."
    )


def _read(saved: dict[str, Any]) -> Saved:
    """Version 2 only adds keys, and where one is absent its default is what version 1 did."""
    data = saved["data"]
    source = Source(str(data["kind"]), str(data["name"]), dict(data["options"]))
    if source.kind == "file" and (unknown := set(source.options) - set(READ_OPTIONS)):
        raise InputError(f"there is no reading option {min(unknown)!r}.")
    settings = (saved[part] for part in ("metric", "metric_options", "rules", "audit"))
    choices = Choices.from_keywords(Pairs.from_records(saved["pairs"]), *settings)
    spec = Spec.from_dict(saved["spec"])
    guessed = {(str(kind), str(name)): str(text) for kind, name, text in saved.get("unconfirmed", [])}
    return Saved(source, spec, choices, int(data["rows"]), data["sha256"], data["row_ids_sha256"], guessed)
