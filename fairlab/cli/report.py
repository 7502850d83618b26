"""What `fairlab report` does."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.saved import from_json
from fairlab.analysis.source import READ_OPTIONS, Source, read_file
from fairlab.cli.options import given
from fairlab.data.dataset import FEW_VALUES, Dataset, prepare
from fairlab.data.examples import load_example
from fairlab.data.looks import mistyped
from fairlab.data.profile import column_warnings
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.frames import clean_column, listing
from fairlab.io.writing import require_folder, write_atomically
from fairlab.metrics.registry import MetricSettings
from fairlab.report.document import render

_ROLES = (
    "outcome",
    "favourable",
    "protected",
    "ignore",
    "id",
    "cutoff",
    "favourable_side",
    "truth",
    "truth_favourable",
)


def write_report(arguments: Namespace) -> None:
    outputs = [path for path in (arguments.output, arguments.json) if path is not None]
    named = [path.resolve() for path in (*outputs, arguments.file, arguments.analysis) if path is not None]
    if len(set(named)) < len(named):
        raise InputError("One file is named twice, so it would be overwritten. Give each output a name of its own.")
    for path in outputs:
        require_folder(path)

    source, dataset, choices = _inputs(arguments)
    for line in (*source.cautions, dataset.account_text, *_left_out(dataset.spec), *column_warnings(dataset)):
        _tell(line)
    results = Pipeline(source, dataset, choices, arguments.device, _tell)["results"]
    write_atomically(arguments.output, render(results, arguments.include_rows))
    if arguments.json is not None:
        write_atomically(arguments.json, json.dumps(results.figures(), indent=2, ensure_ascii=False) + "\n")
    _tell(f"Wrote {' and '.join(map(str, outputs))}.")
    print(results.comparison.summary)


def _left_out(spec: Spec) -> list[str]:
    names = [*dict.fromkeys(name for name in (spec.id, *spec.ignore) if name is not None)]
    return [f"Columns left out of the comparison: {listing(names, len(names))}."] if names else []


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _read(path: Path, options: dict[str, Any]) -> tuple[pd.DataFrame, Source]:
    with path.open("rb") as file:
        return read_file(path.name, file, options)


def _inputs(arguments: Namespace) -> tuple[Source, Dataset, Choices]:
    roles, reading = given(arguments, _ROLES), given(arguments, READ_OPTIONS)
    if arguments.analysis is not None:
        if roles or arguments.metric:
            raise InputError(
                "The saved analysis holds the roles and the metric. Give either --analysis or those options."
            )
        saved = from_json(arguments.analysis.read_bytes(), arguments.analysis.name)
        if arguments.file is not None:
            table, source = _read(
                arguments.file, (saved.source.options if saved.source.kind == "file" else {}) | reading
            )
        elif saved.source.kind == "example":
            table, source = load_example(saved.source.name, **saved.source.options)[0], saved.source
        else:
            raise InputError(f"Name the FILE that the analysis was saved on: {saved.source.name}.")
        return source, saved.dataset(table), saved.choices

    if arguments.example is not None:
        table, spec = load_example(arguments.example)
        source, roles = Source("example", arguments.example), _example_roles(spec, roles)
    elif arguments.file is not None and {"outcome", "protected"} <= roles.keys():
        table, source = _read(arguments.file, reading)
    else:
        raise InputError("Give a FILE with --outcome, --favourable and --protected, or with --analysis.")
    metric = MetricSettings(arguments.metric) if arguments.metric else MetricSettings()
    spec = Spec.from_dict(roles)
    _refuse_stray_texts(table, spec)
    return source, prepare(table, spec), Choices(metric)


def _example_roles(spec: Spec, roles: dict[str, Any]) -> dict[str, Any]:
    """The example's own roles, wherever those given do not contradict them."""
    own, outcome = spec.to_dict(), roles.get("outcome", spec.outcome)
    if outcome != spec.outcome or "cutoff" in roles:
        own |= {"favourable": None, "truth": None, "truth_favourable": None}
        own["ignore"] += filter(None, [spec.outcome, spec.truth])
    taken = [outcome, *roles.get("protected", []), *roles.get("ignore", [])]
    return own | {role: [name for name in own[role] if name not in taken] for role in ("protected", "ignore")} | roles


def _refuse_stray_texts(table: pd.DataFrame, spec: Spec) -> None:
    """As hundreds of categories, a column of amounts would tell no one alike, and the finding would be false."""
    for name in table.columns.difference([*spec.ignore, *filter(None, [spec.id])], sort=False):
        found = mistyped(clean_column(table[name])) if table[name].nunique() > FEW_VALUES else None
        if found and found.strays:
            other = "" if name in (spec.outcome, *spec.protected) else ", or leave the column out with --ignore"
            raise InputError(
                f"{name!r} holds mostly {found.kind}s, but also {listing(found.strays)}, so people cannot be compared "
                f"on it. Correct the file, or give --missing-values for each text that means missing{other}."
            )
