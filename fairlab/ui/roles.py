"""The controls that show the roles of the columns and change them: the outcome's sides, the groups and the grounds."""

import re
from functools import partial
from typing import Any

import pandas as pd
import panel as pn

from fairlab._utils.frames import as_category, kind_of
from fairlab._utils.text import counted, label, listing
from fairlab.data.binning import FEW_VALUES, MISSING
from fairlab.data.dataset import Dataset
from fairlab.data.guesses import suggest_favourable
from fairlab.data.rows import AMOUNT, levels_meant
from fairlab.data.spec import FAVOURABLE, LEFT_OUT, MEDIAN, UNFAVOURABLE
from fairlab.errors import InputError
from fairlab.ui.view import View
from fairlab.ui.widgets import NamePicker, Text, beside, column

FIELD: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (3, 10)}


class SpecView(View):
    """Subclasses write `_show`, and call `_follow_spec` in `_build`."""

    def _show(self, dataset: Dataset) -> None:
        raise NotImplementedError

    def _redraw(self) -> None:
        with self._quietly():
            self._show(self._state.dataset)

    def _follow_spec(self) -> None:
        """Show each new Spec, and the one in force again after a change is refused."""
        loading = self._state.loading
        self._watch(self._redraw, self._state.param.dataset)
        self._watch(lambda: self._redraw() if loading.status == "failed" else None, loading.param.status)


_VALUES = "one of these values"
# By label: whether the outcome is an amount, and the favourable side.
_SCALES = {
    "at or above a cut-off": (False, "above"),
    "at or below a cut-off": (False, "below"),
    "a higher amount": (True, "above"),
    "a lower amount": (True, "below"),
}
_IN_USE = "in use"
_MOST_LINES, _MOST_OFFERED = 10, 500
_LINE_CSS = """
.bk-input-group { flex-direction: row-reverse; align-items: center; gap: 6px; white-space: normal; }
.bk-input-group > label { flex: 1; min-width: 0; overflow-wrap: anywhere; font-size: 13px; color: var(--fl-ink); }
.bk-input-group select.bk-input { flex: 0 0 116px; width: 116px; min-height: 26px; padding: 0 18px 0 6px; }
"""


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


def _is_scale(dataset: Dataset) -> bool:
    return dataset.spec.amount or dataset.spec.cutoff is not None


class OutcomeColumn(SpecView):
    def _build(self) -> Any:
        self._outcome = pn.widgets.Select(label="Outcome", styles={"max-width": "400px"}, **FIELD)
        self._on_change(lambda: self._state.change_outcome(self._outcome.value), self._outcome)
        self._follow_spec()
        return self._outcome

    def _show(self, dataset: Dataset) -> None:
        usable = ("outcome", "protected", "feature", "ignored")
        names = [name for name in dataset.frame if dataset.spec.role(name) in usable and name != dataset.spec.cluster]
        self._outcome.param.update(options=names, value=dataset.spec.outcome)


class Sides(SpecView):
    """A line for each value with its count and its side; for a score or an amount, the good direction."""

    def _build(self) -> Any:
        # In a wide card the controls stand side by side, and in the sidebar one beneath another.
        self._cell = {**FIELD, "styles": {"flex": "0 1 235px"}}
        self._kind = pn.widgets.Select(
            label="Favourable when the outcome is", options=[_VALUES, *_SCALES], **self._cell
        )
        self._cutoff = pn.widgets.TextInput(label="Cut-off", placeholder="a number, or median", **self._cell)
        self._another = pn.widgets.Select(label="Another value", **self._cell)
        self._summary = Text(kind="note")
        self._lines: dict[str, pn.widgets.Select] = {}
        self._asked_for: list[str] = []
        self._box = pn.FlexBox(align_items="flex-end", sizing_mode="stretch_width")
        self._on_change(self._set_scale, self._kind, self._cutoff)
        self._on_change(self._add_line, self._another)
        self._follow_spec()
        return column(self._box, self._summary)

    def _show(self, dataset: Dataset) -> None:
        spec, scale = dataset.spec, _is_scale(dataset)
        kind = next(name for name, meant in _SCALES.items() if meant == (spec.amount, spec.favourable_side))
        numeric = kind_of(dataset.frame[spec.outcome]) == "number"
        self._kind.param.update(value=kind if scale else _VALUES, visible=numeric)
        cutoff = "" if spec.cutoff is None else label(spec.cutoff)
        title = "Cut-off, for rules and models" if spec.amount else "Cut-off"
        self._cutoff.param.update(value=cutoff, label=title, visible=scale)

        values = self._values(dataset)
        shown = values.sort_values(["urgent", "rows"], ascending=False, kind="stable").index
        most = values["urgent"].sum() if scale else max(_MOST_LINES, values["urgent"].sum())
        rest = [] if scale else sorted(shown[most:][:_MOST_OFFERED])
        self._another.param.update(options=["", *rest], value="", visible=bool(rest))
        chosen = values.loc[shown[: min(most, 5 * _MOST_LINES)]].sort_index()
        self._lines = {
            line.Index: self._line(line.Index, line.rows, line.side, dataset) for line in chosen.itertuples()
        }
        parts = [self._kind, self._cutoff, *self._lines.values(), self._another]
        if parts != self._box.objects:
            self._box.objects = parts

        totals = dataset.outcomes.groupby("side")["rows"].sum()
        told = ", ".join(f"{totals.get(side, 0):,} {side}" for side in (FAVOURABLE, UNFAVOURABLE))
        self._summary.say(f"{told}." if dataset.has_favourable and (scale or rest) else "")

    def _values(self, dataset: Dataset) -> pd.DataFrame:
        """By value: its `rows`, its `side`, and whether it is `urgent` and so always has a line."""
        values = dataset.outcomes.set_index("value")
        if not _is_scale(dataset):
            return values.assign(urgent=(values["side"] != UNFAVOURABLE) | values.index.isin(self._asked_for))
        # Of a scale, only the values that may not belong on it.
        extremes, outcome = dataset.extremes(dataset.spec.outcome), dataset.frame[dataset.spec.outcome].to_numpy()
        values = values[(values["side"] == LEFT_OUT) | (values.index == MISSING)].copy()
        for value in (*extremes.codes, *extremes.outliers)[:_MOST_LINES]:
            values.loc[label(value)] = [int(dataset.design.people(len(dataset))[outcome == value].sum()), _IN_USE]
        return values.assign(urgent=True)

    def _line(self, value: str, rows: int, side: str, dataset: Dataset) -> pn.widgets.Select:
        """The control for one value. It is reused, so that it keeps the keyboard's focus."""
        if (line := self._lines.get(value)) is None:
            line = pn.widgets.Select(stylesheets=[_LINE_CSS], **self._cell | {"margin": (2, 10)})
            self._on_change(lambda: self._set_side(value), line)
        sides = [FAVOURABLE, UNFAVOURABLE, LEFT_OUT]
        if _is_scale(dataset) and value != MISSING:
            sides = [_IN_USE, LEFT_OUT]
        elif dataset.spec.amount:
            sides = [LEFT_OUT]
        name = "blank" if value == MISSING else value
        count = (f"{rows:,} people" if dataset.spec.count else counted(rows, "row")).replace(" ", "\N{NO-BREAK SPACE}")
        line.param.update(label=f"{name} ({count})", options=sides, value=_IN_USE if side == AMOUNT else side)
        return line

    def _add_line(self) -> None:
        self._asked_for.append(self._another.value)
        self._redraw()

    def _set_side(self, changed: str) -> None:
        dataset = self._state.dataset
        sides = dict(zip(dataset.outcomes["value"], dataset.outcomes["side"], strict=True))
        sides |= {value: line.value for value, line in self._lines.items()}
        decided = [value for value, side in sides.items() if side != LEFT_OUT]
        if not _is_scale(dataset) and len(decided) == 2 and changed in decided and len({*map(sides.get, decided)}) == 1:
            # Of two values, each is the opposite of the other.
            other = decided[1 - decided.index(changed)]
            sides[other] = FAVOURABLE if sides[changed] == UNFAVOURABLE else UNFAVOURABLE
        blank = sides.pop(MISSING, None)
        changes = {"blank": blank, "leave_out": [value for value, side in sides.items() if side == LEFT_OUT]}
        if not _is_scale(dataset):
            changes["favourable"] = [value for value, side in sides.items() if side == FAVOURABLE]
            if not changes["favourable"] and blank != FAVOURABLE:
                self._redraw()
                raise InputError("One value must be favourable. Make another favourable first.")
        self._state.change_spec(**changes)

    def _set_scale(self) -> None:
        dataset = self._state.dataset
        spec, values = dataset.spec, dataset.frame[dataset.spec.outcome]
        if self._kind.value == _VALUES:
            guess = {"blank": spec.blank} | suggest_favourable(as_category(values))
            self._state.change_spec(cutoff=None, amount=False, favourable_side="above", **guess)
            return
        amount, side = _SCALES[self._kind.value]
        cutoff = None if amount and not spec.amount else read_cutoff(self._cutoff.value)
        if cutoff is None and not amount:
            cutoff = float(f"{values.median():.10g}")
        blank = None if amount else spec.blank
        self._state.change_spec(favourable=None, cutoff=cutoff, amount=amount, favourable_side=side, blank=blank)


_ALL, _LISTED = "all but the ignored columns", "only the columns listed"
_NONE = "(none)"
_MOST_VALUES = 50
# Thirty ignored columns scroll, rather than push the other controls out of sight.
_SHORT_CSS = ".choices__inner { max-height: 80px; overflow-y: auto; }"


def _picker(label: str) -> NamePicker:
    return NamePicker(label, stylesheets=[_SHORT_CSS], **FIELD)


def _with(dataset: Dataset, *roles: str) -> list[str]:
    return [name for name in dataset.frame if dataset.spec.role(name) in roles]


class Protected(SpecView):
    def _build(self) -> Any:
        self._protected = NamePicker("Protected attributes", **FIELD)
        self._on_change(self._set, self._protected)
        self._follow_spec()
        return self._protected

    def _show(self, dataset: Dataset) -> None:
        self._protected.offer(_with(dataset, "protected", "feature", "ignored"), dataset.spec.protected)

    def _set(self) -> None:
        chosen = self._protected.value
        ignore = [name for name in self._state.dataset.spec.ignore if name not in chosen]
        self._state.change_spec(protected=chosen, ignore=ignore)


class Grounds(SpecView):
    """The features: every column but some, or only some."""

    def _build(self) -> Any:
        self._how = pn.widgets.Select(label="Compare people on", options=[_ALL, _LISTED], **FIELD)
        self._names = _picker("Ignored columns")
        self._left_out = Text(kind="note")
        self._on_change(self._switch, self._how)
        self._on_change(self._set, self._names)
        self._follow_spec()
        return column(beside((200, [self._how]), (400, [self._names])), self._left_out)

    def _show(self, dataset: Dataset) -> None:
        spec = dataset.spec
        listed = spec.features is not None
        self._how.value = _LISTED if listed else _ALL
        self._names.label = "Legitimate grounds" if listed else "Ignored columns"
        self._names.offer(_with(dataset, "feature", "ignored"), spec.ignore if spec.features is None else spec.features)
        if not dataset.grounds and not dataset.vectors:
            self._left_out.say("People are compared on no column, so gaps are not adjusted.")
        else:
            self._left_out.say(f"Also left out: {listing(dataset.left_out, 3)}. See Data." if dataset.left_out else "")

    def _switch(self) -> None:
        """Either way of saying it starts from the grounds in force."""
        dataset = self._state.dataset
        self._state.change_spec(features=None if self._how.value == _ALL else [*dataset.grounds, *dataset.vectors])

    def _set(self) -> None:
        chosen, ignore = self._names.value, self._state.dataset.spec.ignore
        if self._how.value == _ALL:
            self._state.change_spec(ignore=chosen)
        else:
            self._state.change_spec(features=chosen, ignore=[name for name in ignore if name not in chosen])


class RowRoles(SpecView):
    _title = "Truth, counts, weights and pools"
    _LABELS = (
        ("truth", "What really happened"),
        ("count", "People in each row (count)"),
        ("weight", "Sampling weight"),
        ("cluster", "Same person or decider (cluster)"),
        ("pool", "Who competed with whom (pool)"),
    )

    def _build(self) -> Any:
        self._selects = {role: pn.widgets.Select(label=label, **FIELD) for role, label in self._LABELS}
        for role, select in self._selects.items():
            self._on_change(partial(self._set, role), select)
        self._truly = _picker("Its favourable value")
        self._on_change(self._set_truly, self._truly)
        self._follow_spec()
        truth, *others = self._selects.values()
        note = Text("Name what really happened, such as a loan being repaid, to compare error rates.", "note")
        return column(truth, self._truly, note, *others)

    def _show(self, dataset: Dataset) -> None:
        spec = dataset.spec
        for role, select in self._selects.items():
            names, held = _with(dataset, "feature", "ignored"), getattr(spec, role)
            if role in ("count", "weight"):
                names = [name for name in names if kind_of(dataset.frame[name]) == "number"]
            # A column may itself be called "(none)", so the empty choice is told apart by its value.
            options = {_NONE: ()} | {name + " " * (name == _NONE): name for name in filter(None, [held, *names])}
            select.param.update(options=options, value=() if held is None else held)
        self._truly.visible = spec.truth is not None
        if spec.truth is not None:
            levels = list(as_category(dataset.frame[spec.truth]).cat.categories)
            asked = spec.favourable if spec.truth_favourable is None else spec.truth_favourable
            chosen = [] if dataset.truth is None else levels_meant(levels, asked)
            self._truly.offer(dict.fromkeys([*levels[:_MOST_VALUES], *chosen]), chosen)

    def _set(self, role: str) -> None:
        dataset, name = self._state.dataset, self._selects[role].value
        if name == ():
            self._state.change_spec(**{role: None}, **({"truth_favourable": None} if role == "truth" else {}))
            return
        try:
            self._state.change_spec(**with_role(dataset, name, role))
        except InputError:
            self._redraw()
            raise

    def _set_truly(self) -> None:
        self._state.change_spec(truth_favourable=self._truly.value)


def with_role(dataset: Dataset, name: str, role: str) -> dict[str, Any]:
    """The settings with another role for a column. The favourable value of a new truth is then asked for."""
    values = dataset.frame[name]
    if role == "truth" and not dataset.spec.amount and kind_of(values) != "category" and values.nunique() > FEW_VALUES:
        raise InputError(f"What really happened must be a column of answers, such as yes and no. {name!r} is a score.")
    return dataset.spec.with_role(name, role).to_dict()
