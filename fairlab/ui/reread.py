"""The analyst's work, carried over to another reading of the same file."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from fairlab.analysis.choices import Choices
from fairlab.analysis.source import Source
from fairlab.data.dataset import Dataset, prepare, row_ids
from fairlab.data.guesses import is_crowded, suggest_spec
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.io.convert import convert
from fairlab.io.frames import clean_column, counted, name_some
from fairlab.metrics.pairs.collection import Pairs
from fairlab.metrics.registry import MetricSettings
from fairlab.ui.guessed import FAVOURABLE, OUTCOME, PROTECTED, Guessed, guessed_in

# The roles that one column has, each with the settings that go with it.
_SINGLE = [("outcome", "favourable", "cutoff", "favourable_side"), ("truth", "truth_favourable"), ("id",)]
_BY_COLUMN = {"bins": "the bins", "reference": "the reference group", "missing": "the handling of missing values"}


class Work(NamedTuple):
    source: Source
    dataset: Dataset
    guessed: Guessed
    choices: Choices


def carry_over(old: Work, table: pd.DataFrame, source: Source) -> Work:
    """What the analyst chose stays where it fits `table`, and is named where it does not. Guesses are made anew."""
    spec, guessed, lost = _roles(old, table)
    dataset, choices = prepare(table, spec), old.choices
    pairs = _pairs(old, dataset) if source.options.get("sheet") == old.source.options.get("sheet") else Pairs()
    if len(pairs) < len(choices.pairs):
        lost.append(f"{counted(len(choices.pairs) - len(pairs), 'pair')} whose people cannot be found again")
    metric, audit = choices.metric_settings, choices.audit_settings
    if {"stand_ins", "matrix"} & metric.options.keys() and dataset.features != old.dataset.features:
        metric = MetricSettings(metric.name)
        lost.append("the metric's options")
    if audit.within is not None and audit.within not in table:
        lost.append(f"the rates within {audit.within!r}")
        audit = replace(audit, within=None)
    notice = {("lost", ""): f"Not kept in reading the file again: {name_some(lost, 20)}."} if lost else {}
    choices = replace(choices, pairs=pairs, metric_settings=metric, audit_settings=audit)
    return Work(source, dataset, notice | guessed, choices)


def _roles(old: Work, table: pd.DataFrame) -> tuple[Spec, Guessed, list[str]]:
    """A fresh guess overlaid with each choice that the table accepts, what is still guessed, and what was lost."""
    was, guess = old.dataset.spec, suggest_spec(table)
    spec, guessed, lost = replace(guess, protected=(), ignore=(), id=None, seed=was.seed), guessed_in(table, guess), []
    for what, changes in _choices(was, old.guessed):
        if fitting := _fitting(table, spec, changes):
            spec = fitting
            settled = [OUTCOME, FAVOURABLE] * ("outcome" in changes) + [("type", n) for n in changes.get("types", ())]
            guessed = {key: text for key, text in guessed.items() if key not in settled or key in old.guessed}
        else:
            lost.append(what)
    # The analyst has set, or let stand, the role of every column that was there and drew no guess.
    undecided = [name for name in table if name not in old.dataset.frame or ("role", name) in old.guessed]
    if spec.id is None and guess.id in undecided:
        spec = _fitting(table, spec, {"id": guess.id}) or spec
    free = [name for name in table if name not in (spec.outcome, spec.truth, spec.id, *spec.ignore)]
    # A column that has lost its role as the id or the truth is still no feature.
    unused = {*(name for name in (*guess.ignore, guess.id) if name in undecided), was.id, was.truth}
    ignore = [name for name in free if name in unused or is_crowded(_typed(table, spec, name))]
    added = [name for name in guess.protected if name in undecided or PROTECTED in old.guessed]
    protected = [name for name in dict.fromkeys([*spec.protected, *added]) if name in free and name not in ignore]
    lost += [f"{name!r} as protected" for name in spec.protected if name not in protected]
    still = {key: text for key, text in guessed.items() if key[0] != "role" and (key != PROTECTED or added)}
    left_out = {("role", name): "" for name in (spec.id, *ignore) if name in (*undecided, *ignore)}
    return replace(spec, protected=protected, ignore=[*spec.ignore, *ignore]), still | left_out, lost


def _typed(table: pd.DataFrame, spec: Spec, name: str) -> pd.Series:
    return convert(table[name], spec.types[name]) if name in spec.types else clean_column(table[name])


def _choices(spec: Spec, guessed: Guessed) -> Iterator[tuple[str, dict[str, Any]]]:
    """What the analyst chose, in words and as changes, in pieces that can each be kept or lost."""
    for name, kind in spec.types.items():
        if ("type", name) not in guessed:
            yield f"the type of {name!r}", {"types": {name: kind}}
    for role, *more in _SINGLE:
        if (name := getattr(spec, role)) is not None and not {(role, ""), ("role", name)} & guessed.keys():
            yield f"the {role} {name!r}", {setting: getattr(spec, setting) for setting in (role, *more)}
    for setting, what in _BY_COLUMN.items():
        yield from ((f"{what} of {name!r}", {setting: {name: value}}) for name, value in getattr(spec, setting).items())
    if PROTECTED not in guessed:
        yield from ((f"{name!r} as protected", {"protected": [name]}) for name in spec.protected)
    yield from ((f"{name!r} as ignored", {"ignore": [name]}) for name in spec.ignore if ("role", name) not in guessed)


def _fitting(table: pd.DataFrame, spec: Spec, changes: dict[str, Any]) -> Spec | None:
    """`spec` with the changes, in which lists and dictionaries add to its own; None if the table refuses that."""
    added = {name: [*getattr(spec, name), *value] for name, value in changes.items() if isinstance(value, list)}
    added |= {name: {**getattr(spec, name), **value} for name, value in changes.items() if isinstance(value, dict)}
    try:
        spec = replace(spec, **changes | added)
        named = [*spec.protected, *spec.ignore, *spec.types, *spec.bins, *spec.reference, *spec.missing]
        roles = {getattr(spec, role) for role, *_ in _SINGLE}
        part = table[[name for name in table if name in roles or name in named]]
        prepare(part, replace(spec, protected=(), ignore=[name for name in named if name not in roles]))
    except InputError:
        return None
    return spec


def _pairs(old: Work, dataset: Dataset) -> Pairs:
    """The pairs whose people are certain: by their id column, or by position if no row has come or gone."""
    before, after = (row_ids(side.table, side.spec.id) for side in (old.dataset, dataset))
    if len(before) == len(after):
        now = dict(zip(map(str, before), after, strict=True))
    elif dataset.spec.id is not None and dataset.spec.id == old.dataset.spec.id:
        now = {str(row_id): row_id for row_id in after}
    else:
        return Pairs()
    return Pairs(
        replace(pair, a=now[str(pair.a)], b=now[str(pair.b)])
        for pair in old.choices.pairs
        if str(pair.a) in now and str(pair.b) in now and all(name in dataset.frame for name in pair.swapped)
    )
