"""The controls that show the roles of the columns and change them: the outcome's sides, the groups and the grounds."""

import re
from functools import partial
from typing import Any

import pandas as pd

from fairlab._utils.frames import as_category, kind_of
from fairlab._utils.text import counted, label, listing
from fairlab.data.binning import FEW_VALUES, MISSING
from fairlab.data.dataset import Dataset
from fairlab.data.guesses import suggest_favourable
from fairlab.data.rows import AMOUNT, levels_meant
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, MEDIAN, UNFAVOURABLE
from fairlab.errors import InputError
from fairlab.ui.edits import with_outcome, with_spec
from fairlab.ui.parts import Part, Parts, beside, controls, note
from fairlab.ui.state import State
from fairlab.ui.view import cached
from fairlab.ui.widgets import FIELD, entry, picker, select

# In a wide card these stand side by side, and in the sidebar one beneath another.
_CELL: dict[str, Any] = FIELD | {"styles": {"flex": "0 1 235px"}}
# Thirty ignored columns scroll, rather than push the other controls out of sight.
_SHORT = FIELD | {"stylesheets": [".choices__inner { max-height: 80px; overflow-y: auto; }"]}
_LINE_CSS = """
.bk-input-group { flex-direction: row-reverse; align-items: center; gap: 6px; white-space: normal; }
.bk-input-group > label { flex: 1; min-width: 0; overflow-wrap: anywhere; font-size: 13px; color: var(--fl-ink); }
.bk-input-group select.bk-input { flex: 0 0 116px; width: 116px; min-height: 26px; padding: 0 18px 0 6px; }
"""
# By label: whether the outcome is an amount, and the favourable side.
_SCALES = {
    "one of these values": None,
    "at or above a cut-off": (False, "above"),
    "at or below a cut-off": (False, "below"),
    "a higher amount": (True, "above"),
    "a lower amount": (True, "below"),
}
_ROW_ROLES = {
    "truth": "What really happened",
    "count": "People in each row (count)",
    "weight": "Sampling weight",
    "cluster": "Same person or decider (cluster)",
    "pool": "Who competed with whom (pool)",
}
_IN_USE = "in use"
_MOST_LINES, _MOST_VALUES, _MOST_OFFERED = 10, 50, 500


def columns_with(dataset: Dataset, *roles: str) -> list[str]:
    """The columns that have one of these roles, or none but that of a feature or an ignored column."""
    return [name for name in dataset.frame if dataset.spec.role(name) in (*roles, "feature", "ignored")]


def or_none(names: Parts) -> dict[str, Any]:
    """Options for a `select` that may also be left empty. A column may itself be called "(none)"."""
    return {"(none)": None} | {f"{name} " if name == "(none)" else name: name for name in names}


def read_cutoff(text: str) -> float | str | None:
    """A typed cut-off. A comma is a decimal mark, unless it could as well mark thousands."""
    typed = re.sub(r"\s", "", text).replace("−", "-").lower()
    if typed in ("", MEDIAN):
        return typed or None
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+", typed):
        raise InputError(f"Is {text!r} meant with decimals or with thousands? Write it as in 4.5 or 4500.")
    try:
        return float(typed.replace(",", "."))
    except ValueError:
        raise InputError(f"The cut-off {text!r} is no number. Write it as in 4.5, or write median.") from None


def set_role(state: State, name: str, role: str) -> None:
    """Give a column another role. The favourable value of a new truth is then asked for."""
    spec, values = state.dataset.spec, state.dataset.frame[name]
    if role == "truth" and not spec.amount and kind_of(values) != "category" and values.nunique() > FEW_VALUES:
        raise InputError(f"What really happened must be a column of answers, such as yes and no. {name!r} is a score.")
    state.edit(with_spec, spec.with_role(name, role))


def outcome(state: State) -> Part:
    spec = state.dataset.spec
    names = [name for name in columns_with(state.dataset, "outcome", "protected") if name != spec.cluster]
    return select(
        "Outcome", names, spec.outcome, partial(state.edit, with_outcome), styles={"max-width": "400px"}, **FIELD
    )


def sides(state: State) -> Any:
    """A line for each value with its count and its side; for a score or an amount, the good direction."""
    return cached(_sides, state.view_state.get("more_values", ()))


def _is_scale(dataset: Dataset) -> bool:
    return dataset.spec.amount or dataset.spec.cutoff is not None


def _sides(state: State, asked_for: tuple[str, ...]) -> Parts:
    dataset, spec, fields = state.dataset, state.dataset.spec, []
    scale = (spec.amount, spec.favourable_side) if _is_scale(dataset) else None
    if kind_of(dataset.frame[spec.outcome]) == "number":
        fields.append(select("Favourable when the outcome is", _SCALES, scale, partial(_set_scale, state), **_CELL))
    if scale:
        title = "Cut-off, for rules and models" if spec.amount else "Cut-off"
        cutoff, change = "" if spec.cutoff is None else label(spec.cutoff), partial(_set_scale, state, scale)
        fields.append(entry(title, cutoff, change, placeholder="a number, or median", **_CELL))
        values, rest = _stray_values(dataset), []
    else:
        values = dataset.outcomes.set_index("value")
        values = values.assign(urgent=(values["side"] != UNFAVOURABLE) | values.index.isin(asked_for))
        values = values.sort_values(["urgent", "rows"], ascending=False, kind="stable")
        most = max(_MOST_LINES, values["urgent"].sum())
        values, rest = values[:most], sorted(values.index[most:][:_MOST_OFFERED])
    for line in values.head(_MOST_VALUES).sort_index().itertuples():
        fields.append(_side(state, line.Index, line.rows, line.side))
    if rest:
        longer = {"": asked_for} | {value: (*asked_for, value) for value in rest}
        fields.append(select("Another value", longer, *state.choice("more_values"), **_CELL))
    yield controls(fields, key="sides")
    if dataset.has_favourable and (scale or rest):
        totals = dataset.outcomes.groupby("side")["rows"].sum()
        yield note(f"{totals.get(FAVOURABLE, 0):,} {FAVOURABLE}, {totals.get(UNFAVOURABLE, 0):,} {UNFAVOURABLE}.")


def _stray_values(dataset: Dataset) -> pd.DataFrame:
    """The `rows` and `side` of each value of a scale that may not belong on it."""
    values, name = dataset.outcomes.set_index("value"), dataset.spec.outcome
    values = values[(values["side"] == LEFT_OUT) | (values.index == MISSING)].copy()
    extremes, people = dataset.extremes(name), dataset.design.people(len(dataset))
    for value in (*extremes.codes, *extremes.outliers)[:_MOST_LINES]:
        values.loc[label(value)] = [int(people[dataset.frame[name].to_numpy() == value].sum()), _IN_USE]
    return values.sort_values("rows", ascending=False, kind="stable")


def _side(state: State, value: str, rows: int, side: str) -> Part:
    spec, options = state.dataset.spec, [FAVOURABLE, UNFAVOURABLE, LEFT_OUT]
    if _is_scale(state.dataset) and value != MISSING:
        options = [_IN_USE, LEFT_OUT]
    elif spec.amount:
        options = [LEFT_OUT]
    count = (f"{rows:,} people" if spec.count else counted(rows, "row")).replace(" ", "\N{NO-BREAK SPACE}")
    title, change = f"{'blank' if value == MISSING else value} ({count})", partial(_set_side, state, value)
    look = _CELL | {"margin": (2, 10), "stylesheets": [_LINE_CSS]}
    return select(title, options, _IN_USE if side == AMOUNT else side, change, key=value, **look)


def _set_side(state: State, changed: str, new: str) -> None:
    dataset = state.dataset
    side_of = dict(zip(dataset.outcomes["value"], dataset.outcomes["side"], strict=True)) | {changed: new}
    others = [value for value, side in side_of.items() if side != LEFT_OUT and value != changed]
    if not _is_scale(dataset) and len(others) == 1 and side_of[others[0]] == new:
        # Of two values, each is the opposite of the other.
        side_of[others[0]] = FAVOURABLE if new == UNFAVOURABLE else UNFAVOURABLE
    blank = side_of.pop(MISSING, None)
    changes = {"blank": blank, "leave_out": [value for value, side in side_of.items() if side == LEFT_OUT]}
    if not _is_scale(dataset):
        changes["favourable"] = [value for value, side in side_of.items() if side == FAVOURABLE]
        if not changes["favourable"] and blank != FAVOURABLE:
            raise InputError("One value must be favourable. Make another favourable first.")
    state.change_spec(**changes)


def _set_scale(state: State, scale: tuple[bool, str] | None, typed: str | None = None) -> None:
    spec, values = state.dataset.spec, state.dataset.frame[state.dataset.spec.outcome]
    if scale is None:
        guess = {"blank": spec.blank} | suggest_favourable(as_category(values))
        return state.change_spec(cutoff=None, amount=False, favourable_side="above", **guess)
    amount, side = scale
    cutoff = spec.cutoff if typed is None else read_cutoff(typed)
    if amount and not spec.amount:
        cutoff = None
    elif cutoff is None and not amount:
        cutoff = float(f"{values.median():.10g}")
    blank = None if amount else spec.blank
    return state.change_spec(favourable=None, cutoff=cutoff, amount=amount, favourable_side=side, blank=blank)


def _set_columns(state: State, setting: str, names: list[str]) -> None:
    """Name the protected attributes or the features, which are then no longer ignored."""
    ignore = [name for name in state.dataset.spec.ignore if name not in names]
    state.change_spec(**{"ignore": ignore, setting: names})


def protected(state: State) -> Part:
    names, change = columns_with(state.dataset, "protected"), partial(_set_columns, state, "protected")
    return picker("Protected attributes", names, state.dataset.spec.protected, change, **FIELD)


def grounds(state: State) -> Parts:
    """The features: every column but some, or only some. Either way starts from the grounds in force."""
    dataset, listed = state.dataset, state.dataset.spec.features is not None
    in_force = [*dataset.grounds, *dataset.vectors]

    def switch(to_list: bool) -> None:
        state.change_spec(features=in_force if to_list else None)

    ways = {"all but the ignored columns": False, "only the columns listed": True}
    title, setting = ("Legitimate grounds", "features") if listed else ("Ignored columns", "ignore")
    chosen, change = getattr(dataset.spec, setting), partial(_set_columns, state, setting)
    yield beside(
        (200, select("Compare people on", ways, listed, switch, **FIELD)),
        (400, picker(title, columns_with(dataset), chosen, change, **_SHORT)),
    )
    if not in_force:
        yield note("People are compared on no column, so gaps are not adjusted.")
    elif dataset.left_out:
        yield note(f"Also left out: {listing(dataset.left_out, 3)}. See Data.")


def row_roles(state: State) -> Parts:
    dataset, spec = state.dataset, state.dataset.spec
    for role, title in _ROW_ROLES.items():
        names, held = columns_with(dataset, role), getattr(spec, role)
        if role in ("count", "weight"):
            names = [name for name in names if kind_of(dataset.frame[name]) == "number"]
        options = or_none(names if held is None else [held, *names])
        yield select(title, options, held, partial(_set_row_role, state, role), **FIELD)
        if role == "truth" and held is None:
            yield note("Name what really happened, such as a loan being repaid, to compare error rates.")
        elif role == "truth":
            levels = list(as_category(dataset.frame[held]).cat.categories)
            asked = spec.favourable if spec.truth_favourable is None else spec.truth_favourable
            chosen = [] if dataset.truth is None else levels_meant(levels, asked)
            offered = [*levels[:_MOST_VALUES], *chosen]
            yield picker(
                "Its favourable value", offered, chosen, lambda new: state.change_spec(truth_favourable=new), **_SHORT
            )


def _set_row_role(state: State, role: str, name: str | None) -> None:
    if name is not None:
        set_role(state, name, role)
    elif role == "truth":
        state.change_spec(truth=None, truth_favourable=None)
    else:
        state.change_spec(**{role: None})
