"""The Data screen: whether the file was read right, what to beware of, and corrections to it."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from textwrap import shorten
from typing import Any

import pandas as pd
import panel as pn

from fairlab._utils.frames import KINDS, as_category, kind_of, named_frame
from fairlab._utils.text import counted, shown
from fairlab.data.binning import MISSING
from fairlab.data.columns import means_unknown
from fairlab.data.dataset import Dataset
from fairlab.data.examples import EXAMPLES
from fairlab.data.grounds import as_cautions, left_out_text
from fairlab.data.rows import levels_meant, people_among
from fairlab.errors import InputError
from fairlab.io.options import AS_WRITTEN, CHOICES, CONTROLS, EVERY_COLUMN
from fairlab.report.html import Tile, cautions_html, list_html, tiles_html
from fairlab.results import Caution
from fairlab.ui.edits import read_again, retyped, typed_codes, with_codes
from fairlab.ui.parts import Parts, beside, card, controls, heading, lead, note
from fairlab.ui.roles import set_role
from fairlab.ui.state import State
from fairlab.ui.upload import options_in_force
from fairlab.ui.view import cached, result, tabs
from fairlab.ui.widgets import Grid, button, control, entry, picker, select, tick

_ROLES = {
    "outcome": "The decision or the amount under audit. Choose another in the sidebar.",
    "feature": "People are compared on it, and rules may read it.",
    "protected": "Its groups are compared with each other.",
    "ignored": "No comparison, metric or rule reads it.",
    "id": "It names each person.",
    "truth": "What really happened, such as a loan being repaid.",
    "count": "How many people each row stands for.",
    "weight": "A survey's sampling weight.",
    "cluster": "Rows that share its value are not independent, such as one person's or one firm's.",
    "pool": "Who competed with whom, such as the vacancy. People are compared within their pool.",
}
_CONTESTED = {
    "decides": "For many people the outcome follows from it, so gaps are given with and without it.",
    "proxy": "It is a strong proxy for a protected attribute, so gaps are given with and without it.",
}
_MOST_LABELLED, _MOST_OFFERED, _MOST_LEVELS_READ, _MOST_DOUBTS = 12, 200, 1_000, 3


def screen(state: State) -> Parts:
    views = {"Rows": cached(_rows), "Columns": _columns, "Cautions": _cautions, "Reading": _reading}
    return cached(_lead), tabs(state, ("Data",), views, first=0 if state.unread is None else len(views) - 1)


def _lead(state: State) -> str:
    dataset, (rows, columns) = state.dataset, state.dataset.table.shape
    if dataset.has_favourable:
        favoured = people_among(dataset.favourable, dataset.design.counts)
        whole = f"{dataset.people:,} people" if dataset.spec.count else counted(len(dataset), "row")
        share = f"{favoured / dataset.people:.1%}{' unweighted' if dataset.spec.weight else ''}"
        outcome = f"{favoured:,} of {whole} ({share}) have the favourable outcome: {dataset.words.outcome()}."
    else:
        outcome = f"The outcome is an amount, {dataset.outcome_text}."
    protected = ", ".join(dataset.spec.protected)
    groups = f"Protected: {protected}." if protected else "Choose the protected attributes in the sidebar."
    return lead(f"{state.source.name}: {counted(rows, 'row')} and {counted(columns, 'column')}.", f"{outcome} {groups}")


# Rows and cautions


def _rows(state: State) -> Parts:
    dataset, source = state.dataset, state.source
    frame, left_out = dataset.frame, len(dataset.table) - len(dataset)
    kinds, missing = [kind_of(values) for _, values in frame.items()], len(frame) - frame.count()
    notes = [f"most in {missing.idxmax()}"] if missing.any() else []
    if unknown := _written_as_unknown(frame):
        notes.append(f"{unknown.total():,} filled cells say unknown, such as {unknown.most_common(1)[0][0]!r}")
    tiles = [
        Tile("Rows analysed", f"{len(dataset):,}", f"{left_out:,} left out" if left_out else "none left out"),
        *(Tile(f"{kind.capitalize()} columns", f"{kinds.count(kind):,}") for kind in ("number", "category", "date")),
        Tile("Missing cells", f"{missing.sum():,}", "; ".join(notes)),
    ]
    yield tiles_html(tiles), result(state.job("Checking the columns", _cautions_of, dataset), _doubts)
    yield Grid(frame, source.row_labels(dataset, frame.index), search="find_rows", subtitles=kinds, fill=400)
    yield note(dataset.account_text + (f" {EXAMPLES[source.name]}." if source.kind == "example" else ""))


def _written_as_unknown(frame: pd.DataFrame) -> Counter[str]:
    """The cells by each level that says that nothing was recorded. They stay levels, so they are not missing."""
    cells = Counter[str]()
    for _, values in frame.select_dtypes("category").items():
        common = values.value_counts().head(_MOST_LEVELS_READ)
        cells += Counter({level: rows for level, rows in common.items() if means_unknown(level)})
    return cells


def _cautions_of(dataset: Dataset) -> list[Caution]:
    return dataset.cautions


def _doubts(state: State, cautions: list[Caution]) -> Parts:
    if doubts := [*state.source.cautions, *(caution for caution in cautions if caution.kind == "spelling")]:
        yield cautions_html(doubts, most=_MOST_DOUBTS)
    elif state.source.kind == "file" and not state.dataset.questions:
        yield "Reading the file raised no doubt. Whatever was tidied is listed under Reading."


def _cautions(state: State) -> Any:
    return result(state.job("Checking the columns", _cautions_of, state.dataset), _caution_list)


def _caution_list(state: State, found: list[Caution]) -> Parts:
    dataset, cautions = state.dataset, [*found, *state.source.cautions]
    yield cautions_html(cautions) if cautions else "The checks of the columns found nothing to beware of."
    if handled := list(as_cautions(dataset.left_out, dataset.contested, dataset.spec)):
        yield list_html("What fairlab has done about the columns", handled)


# Columns


def _columns(state: State) -> Parts:
    yield card(cached(_corrections, state.view_state.get("column")))
    yield result(state.job("Describing the columns", describe_columns, state.dataset), _column_list)


def describe_columns(dataset: Dataset) -> pd.DataFrame:
    """A row for each column, under its name: its role, label and type, and what it holds in the rows in use."""
    spec, rows = dataset.spec, {}
    for name, values in dataset.frame.items():
        known, kind = values.dropna(), kind_of(values)
        role = "left out" if name in dataset.left_out else spec.role(name)
        distinct = len(known) if kind == "vector" else known.nunique()
        example = shown(known.iloc[0]) if len(known) else ""
        rows[name] = (name, role, spec.labels.get(name, ""), kind, distinct, len(values) - len(known), example)
    headings = ["Column", "Role", "Label", "Type", "Distinct", "Missing", "Example"]
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=headings)


def _column_list(state: State, described: pd.DataFrame) -> Grid:
    return Grid(described, search="find_columns", on_tap=state.choice("column")[1], fill=460)


def _corrections(state: State, wanted: str | None) -> Parts:
    """The controls for one column."""
    dataset, spec = state.dataset, state.dataset.spec
    chosen = select("Column", dataset.frame.columns, wanted, state.choice("column")[1], width=170)
    name, role = chosen.value, spec.role(chosen.value)
    levels = [] if kind_of(dataset.frame[name]) == "vector" else _levels(dataset, name)
    yield controls(chosen, _uses(state, name, levels)), controls(_labels(state, name, levels))
    meaning = _ROLES[role]
    if name in dataset.left_out:
        meaning = f"{left_out_text({name: dataset.left_out[name]}, spec)} Take it as it stands to keep it in."
    elif name in dataset.contested:
        meaning += f" {_CONTESTED[dataset.contested[name].kind]}"
    yield note(f"{meaning} Tap a line below to correct another column.")


def _levels(dataset: Dataset, name: str) -> list[str]:
    """A column's values in the whole table, in use or not. None if they are too many to offer."""
    if dataset.frame[name].iloc[: 100 * _MOST_OFFERED].nunique() > _MOST_OFFERED:
        return []
    return list(as_category(named_frame(dataset.table)[name]).cat.categories[:_MOST_OFFERED])


def _uses(state: State, name: str, levels: list[str]) -> Parts:
    dataset, spec, change = state.dataset, state.dataset.spec, partial(_set, state, name)
    role, kind, from_file = spec.role(name), kind_of(dataset.frame[name]), state.upload is not None
    roles = [role] if role == "outcome" else list(_ROLES)[1:]
    yield select("Role", roles, role, partial(set_role, state, name), width=110)
    in_force = AS_WRITTEN if _is_as_written(state, name) else kind
    kinds = dict.fromkeys([*KINDS, AS_WRITTEN if from_file else in_force, in_force])
    yield select("Type", list(kinds), in_force, partial(_set_type, state, name), disabled=kind == "vector", width=130)
    if role != "outcome":
        ways = {"keep": "keep", "leave rows out": "drop"}
        yield select("Missing values", ways, spec.missing.get(name), partial(change, "missing"), width=130)
    if from_file:
        codes, set_codes = typed_codes(state.source.options, name), partial(_set_codes, state, name)
        yield entry(CONTROLS["missing_values"], codes, set_codes, placeholder="such as 9999; n/k", width=150)
    if binned := kind in ("number", "date") and role in ("feature", "protected"):
        edges = "; ".join(map(str, dataset.edges(name) or []))
        yield entry("Bin edges", edges, partial(_set_bins, state, name), placeholder="such as 25; 60", width=150)
    if role == "protected":
        groups = list(dataset.groups(name).cat.categories)
        yield select("Reference group", groups, dataset.reference(name), partial(change, "reference"), width=160)
        # Of a number in ranges, single values are named.
        values = levels if binned else [group for group in groups if group != MISSING]
        unknown = levels_meant(values, spec.unknown.get(name, ()))
        yield picker("Groups that mean unknown", values, unknown, partial(change, "unknown"), width=230)
    if role != "outcome" and levels and (kind == "category" or len(levels) <= _MOST_LABELLED):
        only = levels_meant(levels, spec.only.get(name, ()))
        yield picker("Analyse only these values", levels, only, partial(change, "only"), width=230)
    if role in ("feature", "protected", "outcome"):
        flipped = [other for other in spec.as_is if other != name] if name in spec.as_is else [*spec.as_is, name]
        yield tick("Take it as it stands", name in spec.as_is, lambda _: state.change_spec(as_is=flipped))


def _labels(state: State, name: str, levels: list[str]) -> Parts:
    dataset, spec = state.dataset, state.dataset.spec
    change = partial(_set, state, name, "labels")
    yield entry(
        "Called in sentences", spec.labels.get(name, ""), change, placeholder="such as debt to income", width=220
    )
    if name == spec.outcome and spec.amount:
        yield entry(
            "Unit", spec.unit or "", lambda unit: state.change_spec(unit=unit), placeholder="such as $", width=110
        )
    if name in spec.protected and dataset.edges(name) is not None:
        levels = list(dataset.groups(name).cat.categories)
    if len(levels) > _MOST_LABELLED * (4 if name in spec.protected else 1):
        return
    called = {value: spec.value_label(name, value) or "" for value in levels}

    def rename(value: str, typed: str) -> None:
        _set(state, name, "value_labels", called | {value: typed})

    for value in levels:
        title = f"“{shorten(value, 24, placeholder='…')}” is called"
        yield entry(title, called[value], partial(rename, value), key=value, width=170)


def _without(state: State, name: str, *settings: str) -> dict[str, Any]:
    """These settings of the Spec without their entry for a column."""
    entries = {setting: getattr(state.dataset.spec, setting) for setting in settings}
    return {setting: {key: kept for key, kept in old.items() if key != name} for setting, old in entries.items()}


def _set(state: State, name: str, setting: str, value: Any) -> None:
    state.change_spec(**{setting: {**getattr(state.dataset.spec, setting), name: value}})


def _is_as_written(state: State, name: str) -> bool:
    return state.upload is not None and state.source.options.get("types", {}).get(name) == "category"


def _set_type(state: State, name: str, kind: str) -> None:
    changes = _without(state, name, "types", "bins", "reference")
    changes["types"][name] = "category" if kind == AS_WRITTEN else kind
    was_converted = state.upload is not None and kind_of(state.dataset.table[name]) != "category"
    as_written = kind == AS_WRITTEN or (kind == "category" and was_converted)
    if as_written or _is_as_written(state, name):
        state.edit(retyped, name, replace(state.dataset.spec, **changes), as_written)
    else:
        state.change_spec(**changes)


def _set_codes(state: State, name: str, typed: str) -> None:
    state.edit(read_again, with_codes(state.source.options, name, typed))


def _set_bins(state: State, name: str, typed: str) -> None:
    if ";" in typed:  # only then is "100 200" one number
        typed = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", typed)
    edges = [edge.strip() for edge in re.split(r";|,\s", typed) if edge.strip()]
    if unclear := [edge for edge in edges if re.search(r"[,\s]", edge)]:
        raise InputError(
            f"{unclear[0]!r} could be one bin edge or several. "
            "Put semicolons between the edges and write each plainly, as in 2.5; 30000."
        )
    changes = _without(state, name, "bins", "reference")
    if edges:
        changes["bins"][name] = edges
    state.change_spec(**changes)


# Reading


def _reading(state: State) -> Parts:
    if file := state.unread or state.upload:
        again = button("Read again", partial(_read_again, state), primary=True)
        yield card(heading(f"Read {file[0]} another way"), controls(_options(state), again))
    yield cached(_account)


def _form(state: State) -> dict[str, Any]:
    """The options in force, with the analyst's edits. An empty one is left to the reader."""
    options = options_in_force(state)
    return options | {"missing_values": typed_codes(options, EVERY_COLUMN)} | state.view_state.get("reading", {})


def _options(state: State) -> Parts:
    form = _form(state)

    def bound(option: str, empty: Any = "") -> tuple[Any, Any]:
        edits = state.view_state.get("reading", {})
        return form.get(option, empty), lambda value: state.remember(reading=edits | {option: value})

    yield entry(CONTROLS["encoding"], *bound("encoding"), placeholder="such as cp1250", width=150)
    for option, words in CHOICES.items():
        names = {"": "refuse" if option == "ragged_rows" else "automatic", **words}
        names.setdefault(value := form.get(option, ""), value)  # an unusual delimiter
        yield select(CONTROLS[option], {name: value for value, name in names.items()}, *bound(option), width=150)
    look: dict[str, Any] = {"start": 0, "placeholder": "0 for none", "width": 150}
    yield control(pn.widgets.IntInput, CONTROLS["header_row"], *bound("header_row", None), **look)
    yield entry(CONTROLS["missing_values"], *bound("missing_values"), placeholder="such as -99; n/k", width=150)


def _read_again(state: State) -> None:
    form = _form(state)
    options = form | {"missing_values": options_in_force(state).get("missing_values")}
    options = {name: value for name, value in options.items() if value not in (None, "")}
    state.read_again(with_codes(options, EVERY_COLUMN, form["missing_values"]))


def _account(state: State) -> Any:
    source, dataset = state.source, state.dataset
    notes = source.notes or ["It was given as a ready table, so nothing was guessed in reading it."]
    types = [f"{name!r} is used as a {kind}; see Columns." for name, kind in dataset.spec.types.items()]
    account = dataset.account.set_axis(["", "People" if dataset.spec.count else "Rows"], axis="columns")
    read = list_html(f"How {source.name} was read", [*notes, *types])
    return beside((420, read), (300, [heading("Every row accounted for"), account]))
