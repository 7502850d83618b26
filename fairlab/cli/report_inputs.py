"""From the options of `fairlab report` to a table, its roles and the choices."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any, NamedTuple

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.saved import Saved, read_saved
from fairlab.analysis.source import READ_OPTIONS, Source, read_file
from fairlab.audit.settings import AuditSettings
from fairlab.cli.options import as_flag, given
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.examples import load_example
from fairlab.data.guessed import Guessed, guessed_in, still_guessed
from fairlab.data.guesses import suggest_spec
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.metrics.registry import MetricSettings, require_known

_ROLES, _AUDIT = (tuple(setting.name for setting in fields(kind)) for kind in (Spec, AuditSettings))
_BY_COLUMN = ("reference", "bins", "types", "missing")


class Inputs(NamedTuple):
    source: Source
    dataset: Dataset
    choices: Choices
    guessed: Guessed


def inputs(arguments: Namespace) -> Inputs:
    roles = {name: dict(value) if name in _BY_COLUMN else value for name, value in given(arguments, _ROLES).items()}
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
        spec, guessed, choices = saved.spec, saved.guessed, replace(saved, choices=choices).without_pairs()
    elif arguments.guess:
        spec = suggest_spec(table)
        guessed = guessed_in(table, spec)
    elif spec is None and not {"outcome", "protected"} <= roles.keys():
        raise InputError(
            "Give the FILE's --outcome, --favourable and --protected; or --analysis, --settings or --guess."
        )
    chosen = Spec.from_dict(roles if spec is None else _merged(spec, roles))
    return Inputs(source, prepare(table, chosen), choices, still_guessed(guessed, spec, chosen) if spec else {})


def _repeated(arguments: Namespace, saved: Saved) -> Inputs:
    if arguments.file is not None:
        table, source, _ = _table(arguments, {}, saved)
    elif saved.source.kind == "example":
        table, source = load_example(saved.source.name, **saved.source.options)[0], saved.source
    else:
        raise InputError(f"Name the FILE that the analysis was saved on: {saved.source.name}.")
    return Inputs(source, saved.dataset(table), _choices(arguments, saved.choices), saved.guessed)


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
        about = ("favourable", "cutoff", "favourable_side", "amount", "leave_out", "blank", "truth", "truth_favourable")
        own |= {name: fresh[name] for name in about}
        own["ignore"] += filter(None, [spec.outcome, spec.truth])
    own |= {"favourable": None} if "cutoff" in roles or "amount" in roles else {}
    own |= {"cutoff": None, "amount": False} if "favourable" in roles else {}
    taken = [outcome, *(name for role in ("protected", "ignore", "features") for name in roles.get(role, []))]
    taken += [roles.get(role) for role in ("truth", "count", "weight", "cluster")]
    for role in ("protected", "ignore", "features"):
        own[role] = own[role] and [name for name in own[role] if name not in taken]
    return own | roles | {name: own[name] | roles.get(name, {}) for name in _BY_COLUMN}
