"""What `fairlab report` does: from its options to a table, its roles and the choices, and from those to the files."""

import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import clean_column, named_frame, require_column
from fairlab._utils.resources import resolve_device
from fairlab._utils.text import label, listing
from fairlab.analysis.pipeline import Pipeline
from fairlab.analysis.saved import Saved, read_saved
from fairlab.analysis.settings import READ_OPTIONS, Choices, Source, read_file
from fairlab.audit.findings import Findings
from fairlab.audit.measures import AuditSettings
from fairlab.cli.options import LIMIT_BROKEN, as_flag, given
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.examples import load_example
from fairlab.data.guesses import (
    FAVOURABLE,
    OUTCOME,
    PROTECTED,
    Guessed,
    doubts,
    guessed_in,
    side_doubt,
    still_guessed,
    suggest_favourable,
    suggest_spec,
    unconfirmed,
)
from fairlab.data.spec import BY_COLUMN, SIDES, SINGLE_ROLES, Spec
from fairlab.errors import InputError, Question
from fairlab.io.writing import require_folder, write_atomically
from fairlab.metrics.registry import MetricSettings, require_known

_ROLES, _AUDIT = (tuple(setting.name for setting in fields(kind)) for kind in (Spec, AuditSettings))
_FLAGS = {"types": "--type", "labels": "--label", "value_labels": "--value-label"}


def write_report(arguments: Namespace) -> int:
    """The findings go to standard output as soon as they are known, and all else to standard error.

    Returns the exit status.
    """
    outputs = [path for path in (arguments.output, arguments.json) if path is not None]
    paths = [
        os.path.realpath(path) for path in (*outputs, arguments.file, arguments.analysis, arguments.settings) if path
    ]
    if len(set(paths)) < len(paths):
        raise InputError("One file is named twice, so it would be overwritten. Give each output a name of its own.")
    for path in outputs:
        require_folder(path)
    least = arguments.least_impact_ratio
    if least is not None and not 0 < least <= 1:
        raise InputError(f"--least-impact-ratio must be above 0 and at most 1, not {least}.")
    resolve_device(arguments.device)

    source, dataset, choices, guessed = inputs(arguments)
    _tell(dataset.account_text)
    if unused := [name for name in dataset.frame.columns if dataset.spec.role(name) in ("id", "ignored")]:
        _tell(f"Columns that you left out: {listing(unused, 20)}.")
    if dataset.left_out:
        _tell(dataset.left_out_text)
    steps = Pipeline(source, dataset, choices, arguments.device, lambda step: _tell(f"{step}…"), guessed=guessed)
    early = {"findings": lambda found: _show(found, unconfirmed(guessed, dataset.spec))}
    if arguments.appendix or arguments.sensitivity:
        results, appendix = steps.together("with_appendix", **early)
    else:
        results, appendix = steps.together("results", **early), None
    page = results.report(appendix, include_rows=arguments.include_rows, note=arguments.note)
    write_atomically(arguments.output, page)
    if arguments.json is not None:
        write_atomically(arguments.json, json.dumps(results.figures(appendix), indent=2, ensure_ascii=False) + "\n")
    _tell(f"Wrote {' and '.join(map(str, outputs))}.", *(appendix.omitted if appendix else []))
    if least is not None and (broken := results.findings.under_limit(least)):
        _tell(broken)
        return LIMIT_BROKEN
    return 0


def _show(found: Findings, guesses: Iterable[str]) -> None:
    _tell(*(f"Unconfirmed guess: {text}" for text in guesses), *(f"Caution: {text}" for text in found.cautions))
    print(f"{found.summary}\n", end="", flush=True)


def _tell(*lines: str) -> None:
    for line in lines:
        print(f"{line}\n", end="", file=sys.stderr, flush=True)  # in one piece, as steps speak from their threads


class Inputs(NamedTuple):
    source: Source
    dataset: Dataset
    choices: Choices
    guessed: Guessed


def inputs(arguments: Namespace) -> Inputs:
    """A question about the table becomes an error that gives the flags for each answer."""
    try:
        found = _inputs(arguments)
        if found.dataset.questions:
            raise found.dataset.questions[0]
    except Question as asked:
        answers = [f"  {as_flags(changes)}  # {answer}" for answer, changes in asked.choices.items()]
        how = "Run it again with one of these:" if answers else f"Answer with {as_flag(asked.setting, None)}."
        if arguments.analysis and asked.setting in _ROLES:
            how = f"Give --settings in place of --analysis. {how}"
        raise InputError("\n".join([f"{asked.question} {how}", *answers])) from None
    return found


def as_flags(settings: Mapping[str, Any]) -> str:
    """Settings of a Spec, or options of the reader, as they are typed in a shell."""
    typed = []
    for name, value in settings.items():
        flag = _FLAGS.get(name, as_flag(name, None))
        if name == "value_labels":
            typed += [shlex.join([flag, column, *pair]) for column in value for pair in value[column].items()]
        elif isinstance(value, bool):
            typed.append(as_flag(name, value))
        else:
            texts = [label(one) for one in several(value)]
            if isinstance(value, Mapping):
                texts = [f"{column}={label(one)}" for column in value for one in several(value[column])]
            # After a space, -99 could be taken for a flag.
            typed += [f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}" for text in texts]
    return " ".join(typed)


def _roles(arguments: Namespace) -> dict[str, Any]:
    """The settings of a Spec that the user gave."""
    roles = given(arguments, _ROLES)
    for setting in roles.keys() & set(BY_COLUMN):
        gathered: dict[str, Any] = {}
        for column, *value in roles[setting]:
            if setting == "value_labels":
                gathered.setdefault(column, {})[value[0]] = value[1]
            elif setting in ("unknown", "only"):
                gathered.setdefault(column, []).append(value[0])
            else:
                gathered[column] = value[0]
        roles[setting] = gathered
    return roles


def _guess(table: pd.DataFrame, roles: dict[str, Any]) -> tuple[Spec, Guessed]:
    """The roles given and a guess at the rest. Unless that is sure, it is offered as flags in an error."""
    guess = suggest_spec(table)
    spec, guessed = Spec.from_dict(_merged(guess, roles)), guessed_in(table, guess)
    if "outcome" in roles:
        del guessed[OUTCOME]
    if roles.keys() & {"favourable", "cutoff", "amount"}:
        del guessed[FAVOURABLE]
    elif spec.outcome != guess.outcome:
        frame = named_frame(table)
        outcome = clean_column(frame[require_column(frame, spec.outcome)])
        spec = replace(spec, **suggest_favourable(outcome) | {name: roles[name] for name in SIDES if name in roles})
        guessed[FAVOURABLE] = side_doubt(outcome, spec)
    if "protected" in roles:
        del guessed[PROTECTED]
    if reasons := doubts(guessed):
        plain = Spec(spec.outcome).to_dict() | {"outcome": None, "protected": None}
        main = {name: value for name, value in spec.to_dict().items() if name in ("outcome", *SIDES, "protected")}
        proposal = {name: value for name, value in main.items() if value != plain[name]}
        flags = as_flags(proposal | {"protected": spec.protected or "COLUMN"})
        raise InputError(f"{' '.join(reasons)} Correct this proposal, and give it in place of --guess:\n  {flags}")
    return spec, guessed


def _inputs(arguments: Namespace) -> Inputs:
    roles = _roles(arguments)
    if arguments.analysis and (roles or arguments.metric or arguments.scaling):
        raise InputError("The saved analysis holds the roles and the metric. Give either --analysis or those options.")
    path = arguments.analysis or arguments.settings
    saved = read_saved(path) if path else None
    if saved and arguments.analysis:
        return _repeated(arguments, saved)
    choices = _choices(arguments, saved.choices if saved else Choices())
    table, source, spec = _table(arguments, roles, saved)
    guessed: Guessed = {}
    if saved:
        spec, choices = Spec.from_dict(_merged(saved.spec, roles)), replace(saved, choices=choices).without_pairs()
        guessed = still_guessed(saved.guessed, saved.spec, spec)
    elif spec is not None:
        spec = Spec.from_dict(_merged(spec, roles))
    elif arguments.guess:
        spec, guessed = _guess(table, roles)
    elif {"outcome", "protected"} <= roles.keys():
        spec = Spec.from_dict(roles)
    else:
        raise InputError(
            "Give the FILE's --outcome, --favourable and --protected; or --analysis, --settings or --guess."
        )
    return Inputs(source, prepare(table, spec), choices, guessed)


def _repeated(arguments: Namespace, saved: Saved) -> Inputs:
    if arguments.file is not None:
        table, source, _ = _table(arguments, {}, saved)
    elif saved.source.kind == "example":
        table, source = load_example(saved.source.name, **saved.source.options)[0], saved.source
    else:
        raise InputError(f"Name the FILE that the analysis was saved on: {saved.source.name}.")
    return Inputs(*saved.reopened(table, source), _choices(arguments, saved.choices), saved.guessed)


def _table(
    arguments: Namespace, roles: dict[str, Any], saved: Saved | None
) -> tuple[pd.DataFrame, Source, Spec | None]:
    """The table, where it came from, and an example's own roles."""
    if arguments.file is None:
        if arguments.example is None:
            raise InputError("Give a FILE with --outcome, --favourable and --protected, or an --example.")
        table, spec = load_example(arguments.example)
        return table, Source("example", arguments.example), spec
    options = dict(saved.source.options) if saved and saved.source.kind == "file" else {}
    options |= given(arguments, tuple(name for name in READ_OPTIONS if name != "types"))
    # A category keeps its text only if the reader knows of it: 1.1 and 1.10 are one number.
    if as_written := {name: kind for name, kind in roles.get("types", {}).items() if kind == "category"}:
        options["types"] = options.get("types", {}) | as_written
    with arguments.file.open("rb") as file:
        return *read_file(arguments.file.name, file, options, wording=as_flag), None


def _choices(arguments: Namespace, base: Choices) -> Choices:
    metric = MetricSettings(arguments.metric) if arguments.metric else base.metric_settings
    metric = replace(metric, options=metric.options | given(arguments, ("scaling",)))
    require_known(metric)
    audit = given(arguments, _AUDIT)
    if arguments.sample == 0:
        audit["sample"] = None
    return replace(base, metric_settings=metric, audit_settings=replace(base.audit_settings, **audit))


def _merged(spec: Spec, roles: dict[str, Any]) -> dict[str, Any]:
    """The roles given, and those of `spec` wherever they do not contradict them."""
    own, outcome = spec.to_dict(), roles.get("outcome", spec.outcome)
    if outcome != spec.outcome:
        fresh = Spec(outcome).to_dict()
        own |= {name: fresh[name] for name in SIDES}
    own |= {"favourable": None} if "cutoff" in roles or "amount" in roles else {}
    own |= {"cutoff": None, "amount": False} if "favourable" in roles else {}
    taken = [outcome, *(name for role in ("protected", "ignore", "features") for name in roles.get(role, []))]
    taken += [roles.get(role) for role in SINGLE_ROLES]
    own |= {role: None for role in SINGLE_ROLES[1:] if own[role] in taken and own[role] not in roles.get("ignore", ())}
    if roles.get("truth", own["truth"]) != spec.truth:
        own["truth_favourable"] = None
    for role in ("protected", "ignore", "features"):
        own[role] = own[role] and [name for name in own[role] if name not in taken]
    added = {name: own[name] | roles.get(name, {}) for name in BY_COLUMN}
    return own | roles | added | {"as_is": [*own["as_is"], *roles.get("as_is", ())]}
