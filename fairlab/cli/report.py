"""What `fairlab report` does: from its options to a table, its roles and the choices, and from those to the files."""

import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from fairlab._utils.arguments import given, several
from fairlab._utils.frames import clean_column, named_frame, require_column
from fairlab._utils.resources import check_device
from fairlab._utils.text import label, listing
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.saved import Saved, read_saved
from fairlab.analysis.settings import READ_OPTIONS, Choices, Source, read_file
from fairlab.audit.findings import Findings
from fairlab.audit.measures import AuditSettings
from fairlab.data import guesses
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.examples import load_example
from fairlab.data.spec import SIDES, Spec
from fairlab.errors import InputError, Question
from fairlab.io.writing import require_folder, write_atomically
from fairlab.metrics.registry import MetricSettings, require_known

_ROLES, _AUDIT = (tuple(setting.name for setting in fields(kind)) for kind in (Spec, AuditSettings))
_FLAGS = {"types": "type", "labels": "label", "value_labels": "value-label"}

Inputs = tuple[Source, Dataset, Choices, guesses.Guessed]


def write_report(arguments: Namespace) -> bool:
    """Returns whether the limit holds, if one is given. Standard output gets the findings alone, as soon as known."""
    outputs = [path for path in (arguments.output, arguments.json) if path is not None]
    paths = [path for path in (*outputs, arguments.file, arguments.analysis, arguments.settings) if path]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError("One file is named twice, so it would be overwritten. Give each output a name of its own.")
    for path in outputs:
        require_folder(path)
    least = arguments.least_impact_ratio
    if least is not None and not 0 < least <= 1:
        raise InputError(f"--least-impact-ratio must be above 0 and at most 1, not {least}.")
    check_device(arguments.device)

    source, dataset, choices, guessed = inputs(arguments)
    _tell(dataset.account_text)
    if unused := [name for name in dataset.frame.columns if dataset.spec.role(name) in ("id", "ignored")]:
        _tell(f"Columns that you left out: {listing(unused, 20)}.")
    if dataset.left_out:
        _tell(dataset.left_out_text)

    def show(found: Findings) -> None:
        _tell(*(f"Unconfirmed guess: {text}" for text in guesses.unconfirmed(guessed, dataset.spec)))
        _tell(*(f"Caution: {text}" for text in found.cautions))
        print(f"{found.summary}\n", end="", flush=True)

    steps = Pipeline(source, dataset, choices, arguments.device, lambda step: _tell(f"{step}…"), guessed=guessed)
    if arguments.appendix or arguments.sensitivity:
        results, appendix = steps.together("with_appendix", findings=show)
    else:
        results, appendix = steps.together("results", findings=show), None
    page = results.report(appendix, include_rows=arguments.include_rows, note=arguments.note)
    write_atomically(arguments.output, page)
    if arguments.json is not None:
        write_atomically(arguments.json, json.dumps(results.figures(appendix), indent=2, ensure_ascii=False) + "\n")
    _tell(f"Wrote {' and '.join(map(str, outputs))}.", *(appendix.omitted if appendix else []))
    if least is not None and (broken := results.findings.under_limit(least)):
        _tell(broken)
        return False
    return True


def _tell(*lines: str) -> None:
    for line in lines:
        print(f"{line}\n", end="", file=sys.stderr, flush=True)  # in one piece, as steps speak from their threads


def inputs(arguments: Namespace) -> Inputs:
    """A question about the table becomes an error that gives the flags for each answer."""
    try:
        return _inputs(arguments)
    except Question as asked:
        answers = [f"  {as_flags(changes)}  # {answer}" for answer, changes in asked.choices.items()]
        how = "Run it again with one of these:" if answers else f"Answer with {as_flag(asked.setting, None)}."
        if arguments.analysis and asked.setting in _ROLES:
            how = f"Give --settings in place of --analysis. {how}"
        raise InputError("\n".join([f"{asked.question} {how}", *answers])) from None


def _inputs(arguments: Namespace) -> Inputs:
    roles, path = given(arguments, _ROLES), arguments.analysis or arguments.settings
    if arguments.analysis and (roles or arguments.metric or arguments.scaling):
        raise InputError("The saved analysis holds the roles and the metric. Give either --analysis or those options.")
    saved = read_saved(path) if path else None
    choices = _choices(arguments, saved.choices if saved else Choices())
    table, source, spec = _table(arguments, saved)
    guessed: guesses.Guessed = {}
    if saved and arguments.analysis:
        source, dataset = saved.reopened(table, source)
        if dataset.questions:
            raise dataset.questions[0]
        return source, dataset, choices, saved.guessed
    if saved:
        spec, choices = _overlaid(saved.spec, roles), replace(saved, choices=choices).without_pairs()
        guessed = guesses.still_guessed(saved.guessed, saved.spec, spec)
    elif spec is not None:
        spec = _overlaid(spec, roles)
    elif arguments.guess:
        spec, guessed = _guess(table, roles)
    elif {"outcome", "protected"} <= roles.keys():
        spec = Spec(**roles)
    else:
        raise InputError("Give --outcome, --favourable and --protected; or --analysis, --settings or --guess.")
    return source, prepare(table, spec), choices, guessed


def _choices(arguments: Namespace, base: Choices) -> Choices:
    metric = MetricSettings(arguments.metric) if arguments.metric else base.metric_settings
    metric = replace(metric, options=metric.options | given(arguments, ("scaling",)))
    require_known(metric)
    audit = given(arguments, _AUDIT)
    if arguments.sample == 0:
        audit["sample"] = None
    return replace(base, metric_settings=metric, audit_settings=replace(base.audit_settings, **audit))


def _table(arguments: Namespace, saved: Saved | None) -> tuple[pd.DataFrame, Source, Spec | None]:
    """The table, where it came from, and an example's own roles."""
    if arguments.file is None:
        source = saved.source if saved and arguments.analysis else Source("example", arguments.example)
        if source.kind != "example":
            raise InputError(f"Name the FILE that the analysis was saved on: {source.name}.")
        if source.name is None:
            raise InputError("Give a FILE with --outcome, --favourable and --protected, or an --example.")
        table, spec = load_example(source.name, **source.options)
        return table, source, spec
    options = dict(saved.source.options) if saved and saved.source.kind == "file" else {}
    options |= given(arguments, tuple(name for name in READ_OPTIONS if name != "types"))
    # A category keeps its text only if the reader knows of it: 1.1 and 1.10 are one number.
    if as_written := {name: kind for name, kind in (arguments.types or {}).items() if kind == "category"}:
        options["types"] = options.get("types", {}) | as_written
    with arguments.file.open("rb") as file:
        return *read_file(arguments.file.name, file, options, wording=as_flag), None


def _overlaid(spec: Spec, roles: dict[str, Any]) -> Spec:
    """The roles given, and those of `spec` that they neither replace nor contradict."""
    emptied: dict[str, Any] = dict.fromkeys(roles.keys() & {"ignore", "leave_out"}, ())
    return replace(spec, **emptied).updated(**roles)


def _guess(table: pd.DataFrame, roles: dict[str, Any]) -> tuple[Spec, guesses.Guessed]:
    """The roles given and a guess at the rest. Unless that is sure, it is offered as flags in an error."""
    guess, guessed = guesses.guess_roles(table)
    spec = guess.updated(**roles)
    guessed = {key: doubt for key, doubt in guessed.items() if key[0] not in roles}
    if roles.keys() & {"favourable", "cutoff", "amount"}:
        guessed.pop(guesses.FAVOURABLE, None)
    elif spec.outcome != guess.outcome:
        frame = named_frame(table)
        outcome = clean_column(frame[require_column(frame, spec.outcome)])
        spec = guess.updated(**guesses.suggest_favourable(outcome) | roles)
        guessed[guesses.FAVOURABLE] = guesses.side_doubt(outcome, spec)
    if reasons := guesses.doubts(guessed):
        plain = Spec(spec.outcome)
        sides = {name: getattr(spec, name) for name in SIDES if getattr(spec, name) != getattr(plain, name)}
        flags = as_flags({"outcome": spec.outcome, **sides, "protected": spec.protected or "COLUMN"})
        raise InputError(f"{' '.join(reasons)} Correct this proposal, and give it in place of --guess:\n  {flags}")
    return spec, guessed


def as_flag(setting: str, value: Any) -> str:
    """A setting of the Spec or the reader as it is typed in a shell. Without a value, the flag alone."""
    name = _FLAGS.get(setting, setting.replace("_", "-"))
    if value is None or isinstance(value, bool):
        return f"--no-{name}" if value is False else f"--{name}"
    if setting == "value_labels":
        return " ".join(shlex.join([f"--{name}", column, *pair]) for column in value for pair in value[column].items())
    if setting == "decimal":  # quoted, as it stands in a sentence
        return f"--{name} {value!r}"
    texts = [label(one) for one in several(value)]
    if isinstance(value, Mapping):
        texts = [f"{column}={label(one)}" for column in value for one in several(value[column])]
    # After a space, -99 could be taken for a flag.
    return " ".join(f"--{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}" for text in texts)


def as_flags(settings: Mapping[str, Any]) -> str:
    return " ".join(as_flag(setting, value) for setting, value in settings.items())
