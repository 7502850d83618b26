"""The analyst's work, carried over to another reading of the same file."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category
from fairlab._utils.text import counted, label, listing, name_some
from fairlab.analysis.settings import Choices, Source, read_file
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.guesses import FAVOURABLE, OUTCOME, PROTECTED, Guessed, guess_roles
from fairlab.data.rows import row_ids
from fairlab.data.spec import BY_COLUMN, SIDES, SINGLE_ROLES, Spec
from fairlab.errors import InputError
from fairlab.io.options import EVERY_COLUMN, codes_by_column
from fairlab.metrics.pairs import Pairs

# The settings that are kept or lost together with a role.
_WITH_ROLE = {"outcome": SIDES, "truth": ("truth_favourable",)}
_IN_WORDS = {
    "types": "the type",
    "bins": "the bins",
    "reference": "the reference group",
    "missing": "the handling of missing values",
    "unknown": "the values that mean unknown",
    "only": "the choice of values",
    "labels": "the label",
    "value_labels": "the labels of the values",
    "protected": "as protected",
    "ignore": "as ignored",
    "as_is": "as it stands",
}


class Work(NamedTuple):
    source: Source
    dataset: Dataset
    guessed: Guessed
    choices: Choices


def typed_codes(options: dict[str, Any], column: str) -> str:
    """What also means missing in a column, or in EVERY_COLUMN, as the analyst types it."""
    return "; ".join(map(label, codes_by_column(options.get("missing_values")).get(column, [])))


def with_codes(options: dict[str, Any], column: str, typed: str) -> dict[str, Any]:
    """The options with these codes for the column, in the shortest form that holds them."""
    if typed == typed_codes(options, column):
        return options
    codes = codes_by_column(options.get("missing_values"))
    codes = codes_by_column(codes | {column: [code.strip() for code in typed.split(";") if code.strip()]})
    return _with(options, "missing_values", codes[EVERY_COLUMN] if list(codes) == [EVERY_COLUMN] else codes)


def _with(options: dict[str, Any], name: str, value: Any) -> dict[str, Any]:
    return {key: kept for key, kept in options.items() if key != name} | ({name: value} if value else {})


def read_again(upload: tuple[str, bytes], options: dict[str, Any], old: Work) -> dict[str, Any]:
    """The changes to the state that another reading of the file brings."""
    return _changes(carry_over(old, *read_file(*upload, options)), upload)


def retyped(upload: tuple[str, bytes], old: Work, name: str, spec: Spec, as_written: bool) -> dict[str, Any]:
    """The changes for a `spec` with another type for a column. Only the file knows that its 1.1 was written 1.10."""
    types = {other: kind for other, kind in old.source.options.get("types", {}).items() if other != name}
    options = _with(old.source.options, "types", types | ({name: "category"} if as_written else {}))
    table, source = read_file(*upload, options)
    if as_written and as_category(table[name]).astype("str").equals(as_category(old.dataset.table[name]).astype("str")):
        return {"dataset": prepare(old.dataset.table, spec, ask=False)}  # which keeps 2 before 10
    return _changes(carry_over(old, table, source, spec), upload)


def _changes(new: Work, upload: tuple[str, bytes]) -> dict[str, Any]:
    return {"source": new.source, "dataset": new.dataset, "guessed": new.guessed, "upload": upload, **vars(new.choices)}


def carry_over(old: Work, table: pd.DataFrame, source: Source, wanted: Spec | None = None) -> Work:
    """What the analyst chose stays where it fits `table`, and is named where it does not. Guesses are made anew."""
    spec, guessed, lost = _roles(old, wanted or old.dataset.spec, table)
    dataset, choices = prepare(table, spec, ask=False), old.choices
    pairs = _pairs(old, dataset) if source.options.get("sheet") == old.source.options.get("sheet") else Pairs()
    if len(pairs) < len(choices.pairs):
        lost.append(f"{counted(len(choices.pairs) - len(pairs), 'pair')} whose people cannot be found again")
    metric, audit = choices.metric_settings, choices.audit_settings
    if metric != (plain := metric.sibling(metric.name)) and dataset.features != old.dataset.features:
        metric = plain  # its options may name columns
        lost.append("the metric's options")
    if not set(several(audit.within)) <= set(table):
        lost.append(f"the rates within {listing(several(audit.within))}")
        audit = replace(audit, within=None)
    notice = {("lost", ""): f"Not kept in reading the file again: {name_some(lost, 20)}."} if lost else {}
    choices = replace(choices, pairs=pairs, metric_settings=metric, audit_settings=audit)
    return Work(source, dataset, notice | guessed, choices)


def _roles(old: Work, was: Spec, table: pd.DataFrame) -> tuple[Spec, Guessed, list[str]]:
    """A fresh guess overlaid with each choice that the table accepts, what is still guessed, and what was lost."""
    guess, guessed = guess_roles(table)
    spec, lost = replace(guess, protected=(), id=None, seed=was.seed), []
    for what, changes in _choices(was, old.guessed):
        if fitting := _fitting(table, spec, changes):
            spec = fitting
            settled = (OUTCOME, FAVOURABLE) if "outcome" in changes else ()
            guessed = {key: text for key, text in guessed.items() if key not in settled or key in old.guessed}
        else:
            lost.append(what)
    # The analyst has set, or let stand, the role of every column that was there.
    new = [name for name in table if name not in old.dataset.table]
    if spec.id is None and guess.id in new:
        spec = _fitting(table, spec, {"id": guess.id}) or spec
    open_to_guess = table.columns if PROTECTED in old.guessed else new
    added = [name for name in guess.protected if name in open_to_guess and spec.role(name) == "feature"]
    spec = replace(spec, protected=[*spec.protected, *added])
    if not added and PROTECTED not in old.guessed:
        guessed.pop(PROTECTED, None)
    if was.features is not None:
        kept = [name for name in was.features if name in table and spec.role(name) in ("feature", "cluster", "pool")]
        spec = replace(spec, features=kept)
    return spec, guessed, lost


def _choices(spec: Spec, guessed: Guessed) -> Iterator[tuple[str, dict[str, Any]]]:
    """What the analyst chose, in words and as changes, in pieces that can each be kept or lost."""

    def by_column(setting: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, value in getattr(spec, setting).items():
            yield f"{_IN_WORDS[setting]} of {name!r}", {setting: {name: value}}

    yield from by_column("types")  # first, since a role may fit only a column of that type
    for role in SINGLE_ROLES:
        if (name := getattr(spec, role)) is not None and (role, "") not in guessed:
            settings = (role, *_WITH_ROLE.get(role, ()))
            yield f"the {role} {name!r}", {setting: getattr(spec, setting) for setting in settings}
    yield from chain.from_iterable(by_column(setting) for setting in BY_COLUMN if setting != "types")
    for setting in ("ignore", "as_is") if PROTECTED in guessed else ("protected", "ignore", "as_is"):
        yield from ((f"{name!r} {_IN_WORDS[setting]}", {setting: [name]}) for name in getattr(spec, setting))


def _fitting(table: pd.DataFrame, spec: Spec, changes: dict[str, Any]) -> Spec | None:
    """`spec` with the changes, in which lists and dictionaries add to its own; None if the table refuses that."""
    added: dict[str, Any] = {key: [*getattr(spec, key), *new] for key, new in changes.items() if isinstance(new, list)}
    added |= {key: {**getattr(spec, key), **new} for key, new in changes.items() if isinstance(new, dict)}
    try:
        spec = replace(spec, **changes | added)
        tried = replace(spec, ignore=changes.get("ignore", ()))  # the others have passed, and may be many
        prepare(table[[name for name in table if name in tried.columns]], tried, ask=False)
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
