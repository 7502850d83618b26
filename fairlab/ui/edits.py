"""Edits of the table on screen: other roles, another outcome, or another reading of its file.

Each takes the `old` state's snapshot, runs in a thread, and gives the changes to the state.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace as Snapshot
from typing import Any

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category
from fairlab._utils.text import counted, label, name_some
from fairlab.analysis.saved import from_json
from fairlab.analysis.settings import Source, read_file
from fairlab.data import guesses
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.examples import load_example
from fairlab.data.guesses import FAVOURABLE, OUTCOME, PROTECTED, Guessed
from fairlab.data.rows import row_ids
from fairlab.data.spec import BY_COLUMN, SIDES, SINGLE_ROLES, Spec
from fairlab.errors import InputError
from fairlab.io.options import EVERY_COLUMN, codes_by_column
from fairlab.metrics.pairs import Pairs

Changes = dict[str, Any]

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
    "metric_settings": "some of the metric's options",
    "audit_settings": "a column that the rates were taken within",
}


def prepared(table: pd.DataFrame, spec: Spec) -> Dataset:
    """A dataset whose questions wait for the analyst. They are worked out here, away from the page's own thread."""
    dataset = prepare(table, spec, ask=False)
    _ = dataset.questions
    return dataset


def renamed(pairs: Pairs, before: Iterable[Any], after: Iterable[Any]) -> Pairs:
    """The pairs among the people whose ids were `before`, under the ids that they have `after`."""
    now = dict(zip(map(str, before), after, strict=True))
    known = (pair for pair in pairs if str(pair.a) in now and str(pair.b) in now)
    return Pairs(replace(pair, a=now[str(pair.a)], b=now[str(pair.b)]) for pair in known)


def with_spec(old: Snapshot, spec: Spec) -> Changes:
    dataset, was = prepared(old.dataset.table, spec), old.dataset.spec
    changes = {"dataset": dataset, "guessed": guesses.still_guessed(old.guessed, was, spec), **_fitted(old, dataset)}
    if spec.id != was.id:
        changes["pairs"] = renamed(old.pairs, old.dataset.frame.index, dataset.frame.index)
        if len(changes["pairs"]) < len(old.pairs):
            raise InputError("Some pairs name rows that are left out. Remove them before you change the id column.")
    return changes


def _fitted(old: Snapshot, dataset: Dataset) -> Changes:
    """The settings that name columns, less the columns that the dataset lacks or its roles rule out."""
    changes: Changes = {}
    strata = several(old.audit_settings.within)
    free = tuple(name for name in strata if name in dataset.frame and dataset.spec.role(name) in ("feature", "ignored"))
    if len(free) < len(strata):
        changes["audit_settings"] = replace(old.audit_settings, within=free)
    options = dict(old.metric_settings.options)
    grounds = {*dataset.grounds, *dataset.vectors}
    if "stand_ins" in options:
        options["stand_ins"] = [name for name in several(options["stand_ins"]) if name in grounds]
    if options.get("weights"):
        options["weights"] = {name: w for name, w in options["weights"].items() if name in grounds}
    if dataset.features != old.dataset.features:
        options = {name: value for name, value in options.items() if name not in ("matrix", "matrix_units")}
    if options != old.metric_settings.options:
        changes["metric_settings"] = replace(old.metric_settings, options=options)
    return changes


def with_outcome(old: Snapshot, name: str) -> Changes:
    """The former outcome is a column like any other again. Its sides are kept in `visited`, for a return to it."""
    spec, outcome = old.dataset.spec, old.dataset.as_read[name]
    if name in old.visited:
        sides, guessed = old.visited[name]
    else:
        sides = guesses.suggest_favourable(outcome)
        guessed = {FAVOURABLE: guesses.side_doubt(outcome, Spec(name, **sides))}
    changes = with_spec(old, replace(spec.with_role(name, "outcome"), **sides))
    doubt = {key: text for key, text in old.guessed.items() if key == FAVOURABLE}
    visited = old.visited | {spec.outcome: ({key: getattr(spec, key) for key in SIDES}, doubt)}
    return changes | {"guessed": changes["guessed"] | guessed, "visited": visited}


def with_example_options(old: Snapshot, options: dict[str, Any]) -> Changes:
    """The example's people are the same, so all the work stays."""
    source = replace(old.source, options=old.source.options | options)
    return {"source": source, "dataset": prepared(load_example(source.name, **source.options)[0], old.dataset.spec)}


def with_saved_settings(old: Snapshot, name: str, content: bytes) -> Changes:
    """The roles and settings of a saved analysis, without its pairs."""
    saved = from_json(content, name)
    choices = {name: value for name, value in vars(saved.without_pairs()).items() if name != "pairs"}
    return {"dataset": prepared(old.dataset.table, saved.spec), "guessed": saved.guessed, **choices}


# Reading the file again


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


def _read(old: Snapshot, options: dict[str, Any]) -> tuple[pd.DataFrame, Source]:
    name, content = old.upload
    return read_file(name, content, options)


def read_again(old: Snapshot, options: dict[str, Any]) -> Changes:
    return _carried_over(old, *_read(old, options), old.dataset.spec)


def retyped(old: Snapshot, name: str, spec: Spec, as_written: bool) -> Changes:
    """For a `spec` with another type for a column. Only the file knows that its 1.1 was written 1.10."""
    types = {other: kind for other, kind in old.source.options.get("types", {}).items() if other != name}
    options = _with(old.source.options, "types", types | ({name: "category"} if as_written else {}))
    table, source = _read(old, options)
    if as_written and as_category(table[name]).astype("str").equals(as_category(old.dataset.table[name]).astype("str")):
        return with_spec(old, spec)  # which keeps 2 before 10
    return _carried_over(old, table, source, spec)


def _carried_over(old: Snapshot, table: pd.DataFrame, source: Source, wanted: Spec) -> Changes:
    """What the analyst chose stays where it fits `table`, and is named where it does not. Guesses are made anew."""
    spec, guessed, lost = _roles(old, wanted, table)
    dataset, same_sheet = prepared(table, spec), source.options.get("sheet") == old.source.options.get("sheet")
    pairs, settings = _pairs(old, dataset) if same_sheet else Pairs(), _fitted(old, dataset)
    if gone := len(old.pairs) - len(pairs):
        lost.append(f"{counted(gone, 'pair')} whose people cannot be found again")
    lost += [_IN_WORDS[setting] for setting in settings]
    notice = {("lost", ""): f"Not kept in reading the file again: {name_some(lost, 20)}."} if lost else {}
    changes = {"source": source, "dataset": dataset, "guessed": notice | guessed, "pairs": pairs, **settings}
    # With an upload among the changes it counts as another table, from which the analyst can go back.
    return changes | {"visited": {}} | ({"upload": old.upload} if gone or not same_sheet else {})


def _roles(old: Snapshot, was: Spec, table: pd.DataFrame) -> tuple[Spec, Guessed, list[str]]:
    """A fresh guess overlaid with each choice that the table accepts, what is still guessed, and what was lost."""
    guess, guessed = guesses.guess_roles(table)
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


def _pairs(old: Snapshot, dataset: Dataset) -> Pairs:
    """The pairs whose people are certain: by their id column, or by position if no row has come or gone."""
    before, after = (row_ids(side.table, side.spec.id) for side in (old.dataset, dataset))
    if len(before) != len(after):
        by_id = dataset.spec.id is not None and dataset.spec.id == old.dataset.spec.id
        before = after = after if by_id else after[:0]
    return renamed(Pairs(pair for pair in old.pairs if set(pair.swapped) <= set(dataset.frame)), before, after)
