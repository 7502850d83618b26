"""The analyst's work, carried over to another reading of the same file."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from fairlab._utils.arguments import several
from fairlab._utils.frames import as_category, counted, label, listing, name_some
from fairlab.analysis.choices import Choices
from fairlab.analysis.source import Source, read_file
from fairlab.data.dataset import Dataset, prepare
from fairlab.data.guessed import FAVOURABLE, OUTCOME, PROTECTED, Guessed, guessed_in
from fairlab.data.guesses import suggest_spec
from fairlab.data.rows import row_ids
from fairlab.data.spec import SIDES, SINGLE_ROLES, Spec
from fairlab.errors import InputError
from fairlab.io.columns import EVERY_COLUMN, codes_by_column
from fairlab.metrics.pairs.collection import Pairs

# The settings that are kept or lost together with a role.
_WITH_ROLE = {"outcome": SIDES, "truth": ("truth_favourable",)}
_BY_COLUMN = {"bins": "the bins", "reference": "the reference group", "missing": "the handling of missing values"}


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
    guessed = {key: text for key, text in old.guessed.items() if key != ("type", name)}
    if as_written and as_category(table[name]).astype("str").equals(as_category(old.dataset.table[name]).astype("str")):
        return {"dataset": prepare(old.dataset.table, spec, ask=False), "guessed": guessed}  # which keeps 2 before 10
    return _changes(carry_over(old._replace(guessed=guessed), table, source, spec), upload)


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
    guess = suggest_spec(table)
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
    # A column that has lost its role, say as the id or the truth, is still no feature.
    unused = {name for name in (*guess.ignore, guess.id) if name in undecided}
    unused |= {getattr(was, role) for role in SINGLE_ROLES[1:]}
    ignore = [name for name in table if name in unused and spec.role(name) == "feature"]
    spec = spec.without(ignore)
    guessed_protected = [name for name in guess.protected if name in undecided or PROTECTED in old.guessed]
    added = [name for name in guessed_protected if spec.role(name) == "feature"]
    spec = replace(spec, protected=[*spec.protected, *added])
    if was.features is not None:
        spec = replace(spec, features=[name for name in was.features if name in table and spec.role(name) == "feature"])
    still = {key: text for key, text in guessed.items() if key[0] != "role"}
    if not added and PROTECTED not in old.guessed:
        still.pop(PROTECTED, None)
    left_out = {("role", name): "" for name in (*undecided, *ignore) if name in (spec.id, *ignore)}
    return spec, still | left_out, lost


def _choices(spec: Spec, guessed: Guessed) -> Iterator[tuple[str, dict[str, Any]]]:
    """What the analyst chose, in words and as changes, in pieces that can each be kept or lost."""
    for name, kind in spec.types.items():
        if ("type", name) not in guessed:
            yield f"the type of {name!r}", {"types": {name: kind}}
    for role in SINGLE_ROLES:
        if (name := getattr(spec, role)) is not None and not {(role, ""), ("role", name)} & guessed.keys():
            settings = (role, *_WITH_ROLE.get(role, ()))
            yield f"the {role} {name!r}", {setting: getattr(spec, setting) for setting in settings}
    for setting, what in _BY_COLUMN.items():
        yield from ((f"{what} of {name!r}", {setting: {name: value}}) for name, value in getattr(spec, setting).items())
    if PROTECTED not in guessed:
        yield from ((f"{name!r} as protected", {"protected": [name]}) for name in spec.protected)
    yield from ((f"{name!r} as ignored", {"ignore": [name]}) for name in spec.ignore if ("role", name) not in guessed)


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
