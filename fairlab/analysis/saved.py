"""An analysis written down: as the JSON file of docs/saved-format.md, and as the Python that repeats it."""

import json
import os
from collections.abc import Set
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fairlab
from fairlab._utils.arguments import several, whole_number
from fairlab._utils.resources import enforce, limit
from fairlab.analysis.settings import READ_OPTIONS, Choices, Source
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.examples import example_options
from fairlab.data.guesses import Guessed
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.writing import fingerprint
from fairlab.metrics.pairs import Pairs, starter_pairs
from fairlab.metrics.registry import METRICS
from fairlab.results import Caution

FORMAT = "fairlab analysis"
VERSION = 3
_READ_OTHERWISE = Caution(
    "The table differs from the one that this analysis was saved on. Either fairlab now reads the file more exactly, "
    "or the file has changed. If its rows have changed places, the saved pairs name other people.",
    "reading",
)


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
    version: int = VERSION

    def without_pairs(self) -> Choices:
        """The choices for another table, in which the pairs would name other people."""
        kind = METRICS[self.choices.metric_settings.name]
        if kind.needs_pairs or (kind.learns and self.choices.pairs):
            raise InputError(
                f"The saved metric, {kind.title}, learns from pairs, which name people of the old table. Choose "
                "another metric for the new one."
            )
        return replace(self.choices, pairs=Pairs())

    def reopened(self, table: pd.DataFrame, source: Source | None = None) -> tuple[Source, Dataset]:
        """`table` with the saved roles, if it is the table that was analysed. It may hold open questions.

        An earlier version misread some files, such as those with two-digit years. Where the reader has had to interpret
        the file of the saved name, the saved hash cannot tell, and the analysis opens with a caution.
        """
        source = source or self.source
        if fingerprint(table) != self.sha256:
            older = self.version < VERSION and self.source.kind == "file"
            same_people = len(table) == self.rows or not self.choices.pairs
            interpreted = source.notes[2:]  # The first two give the file's size and its format.
            if not (older and source.name == self.source.name and interpreted and same_people):
                misread = " If it is the same file, the fairlab that saved it misread some cells." if older else ""
                raise InputError(
                    f"This analysis was saved on other data: {self.source.name}, with {self.rows:,} rows. The table at "
                    f"hand has {len(table):,} rows and differs in its values, names or order. Load that data first, "
                    f"or apply only its settings to this table.{misread}"
                )
            source = replace(source, cautions=(_READ_OTHERWISE, *source.cautions))
        dataset = prepare(table, self.spec, ask=False)
        # An older metric may rest on columns that are now left out unless they are named.
        options = self.choices.metric_settings.options
        named = [*(options.get("weights") or ()), *several(options.get("stand_ins"))]
        needed = [name for name in dataset.left_out if name in named or options.get("matrix") is not None]
        if needed and self.version < 3:
            dataset = prepare(table, self.spec.updated(as_is=needed), ask=False)
        if self.choices.pairs and _ids_hash(dataset) != self.row_ids_sha256:
            raise InputError(
                "The table has the saved values but another index, so the saved pairs would name other people. "
                "Give it the index that it had when the analysis was saved."
            )
        return source, dataset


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


def _require_small(size: int, name: str) -> None:
    enforce("saved_mb", size / 1e6, f"{name} is too large for a saved analysis", "Check that it is the right file")


def read_saved(path: str | os.PathLike[str]) -> Saved:
    """The analysis in a file, of which no more is read than the limit allows."""
    path = Path(path).expanduser()
    with path.open("rb") as file:
        _require_small(os.fstat(file.fileno()).st_size, path.name)
        return from_json(file.read(limit("saved_mb") * 10**6 + 1), path.name)  # a pipe has no size


def from_json(content: bytes, name: str) -> Saved:
    """The analysis in a file of any version up to this one."""
    _require_small(len(content), name)
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged or is not a saved analysis: it is not complete JSON ({error}).") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"{name} is not a saved fairlab analysis.")
    try:
        version = whole_number(saved["version"], "its version")
        if version <= VERSION:
            for migrate in _MIGRATIONS[version - 1 :]:
                saved = migrate(saved)
            return _read(saved, version)
    except KeyError as error:
        raise InputError(f"{name} is damaged: it lacks {error}.") from error
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is damaged: {error}") from error
    raise InputError(
        f"{name} is in format version {version}, and this fairlab reads up to version {VERSION}. Upgrade fairlab."
    )


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 2 added settings. They are given the values that version 1 worked by, whatever the defaults are now."""
    rules = {"monotone": False, "worst_group": False} | saved["rules"]
    audit = {"period": None, "sensitivity": True, "subgroups": True} | saved["audit"]
    return saved | {"rules": rules, "audit": audit, "unconfirmed": []}


def _from_version_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 3 added the models' settings, the note and labels, and no longer lets a guess quote a cell.

    `Spec.from_dict` writes out the truth's favourable value, which used to follow the outcome's. A metric's given
    matrix was always in standard units.
    """
    spec = Spec.from_dict(saved["spec"])
    guesses = [
        [kind, name, f"{name!r} is taken to hold {spec.types.get(name, 'number')}s." if kind == "type" else text]
        for kind, name, text in saved["unconfirmed"]
    ]
    if saved["metric_options"].get("matrix") is not None:
        saved["metric_options"]["matrix_units"] = "standard"
    return saved | {"spec": spec.to_dict(), "unconfirmed": guesses, "models": {}, "note": ""}


_MIGRATIONS = [_from_version_1, _from_version_2]


def _read(saved: dict[str, Any], version: int) -> Saved:
    data = saved["data"]
    source = Source(str(data["kind"]), str(data["name"]), dict(data["options"]))
    known = (
        example_options(source.name) if source.kind == "example" else {"file": READ_OPTIONS, "frame": ()}[source.kind]
    )
    if unknown := set(source.options) - set(known):
        raise InputError(f"its table has no option {min(unknown)!r}.")
    settings = (saved[part] for part in ("metric", "metric_options", "rules", "audit", "models", "note"))
    choices = Choices.from_keywords(Pairs.from_records(saved["pairs"]), *settings)
    spec = Spec.from_dict(saved["spec"])
    guessed = {(str(kind), str(name)): str(text) for kind, name, text in saved["unconfirmed"]}
    return Saved(source, spec, choices, int(data["rows"]), data["sha256"], data["row_ids_sha256"], guessed, version)


def _call(function: str, *arguments: Any, **keywords: Any) -> str:
    return f"{function}({', '.join([*map(repr, arguments), *(f'{k}={v!r}' for k, v in keywords.items())])})"


def opening_lines(source: Source, dataset: Dataset) -> list[str]:
    """The Python that leaves `table` and `spec`. Users' text enters it through `repr` alone."""
    loading = {
        "example": f"table, _ = {_call('fairlab.load_example', source.name, **source.options)}",
        "file": f"table = {_call('fairlab.read_table', source.name, **source.options)}",
        "frame": "# `table` is the DataFrame that you gave to the workbench.",
    }
    return ["import fairlab", "", loading[source.kind], f"spec = fairlab.{dataset.spec!r}"]


def python_for(source: Source, dataset: Dataset, choices: Choices) -> str:
    """A script that leaves the report's figures in `figures`."""
    lines = [
        *opening_lines(source, dataset),
        *_pairs(dataset, choices.pairs),
        "analysis = fairlab.Analysis(",
        "    table,",
        "    spec,",
        "    pairs=pairs,",
        *(f"    {name}={value!r}," for name, value in choices.keywords().items() if value),
        ")",
        "figures = analysis.figures(appendix=False)",
        'analysis.report("report.html")',
    ]
    return "\n".join(lines)


def _pairs(dataset: Dataset, pairs: Pairs) -> list[str]:
    """The lines that leave `pairs`. Starter pairs are drawn again, and only the others are listed."""
    starter = list(starter_pairs(dataset)) if pairs else []
    drawn = len(starter) if list(pairs)[: len(starter)] == starter else 0
    listed = [f"    {astuple(pair)!r}," for pair in list(pairs)[drawn:]]
    start = "pairs = fairlab.Pairs.starter(table, spec)" if drawn else "pairs = fairlab.Pairs()"
    return [start, "pairs += fairlab.Pairs([", *listed, "])"] if listed else [start]
