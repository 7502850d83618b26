"""Each column's type, role, bins and missing values, and the means to correct them."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import panel as pn

from fairlab._utils.arguments import several
from fairlab._utils.frames import KINDS, as_category, kind_of, matching_levels
from fairlab.data.dataset import Dataset
from fairlab.data.favourable import suggest_favourable
from fairlab.data.profile import describe_columns, open_type
from fairlab.errors import InputError
from fairlab.io.options import AS_WRITTEN, CONTROLS
from fairlab.ui.grid import Grid
from fairlab.ui.reread import read_again, retyped, typed_codes, with_codes
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, card, column, controls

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


def _overview(dataset: Dataset) -> pd.DataFrame:
    table = describe_columns(dataset.table, dataset.spec)
    table.insert(1, "role", [dataset.spec.role(name) for name in table["column"]])
    return table.set_axis(table["column"].to_numpy()).rename(columns=str.capitalize)


def _edges(text: str) -> list[str]:
    if ";" in text:  # only then is "100 200" one number
        text = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", text)
    edges = [edge.strip() for edge in re.split(r";|,\s", text) if edge.strip()]
    if unclear := [edge for edge in edges if re.search(r"[,\s]", edge)]:
        raise InputError(
            f"{unclear[0]!r} could be one bin edge or several. "
            "Put semicolons between the edges and write each plainly, as in 2.5; 30000."
        )
    return edges


class ColumnsView(View):
    _title = "Columns"

    def _build(self) -> Any:
        state = self._state
        select = pn.widgets.Select
        self._column = select(label="Column", width=170)
        self._role = select(label="Role", width=110)
        self._type = select(label="Type", width=130)
        self._missing = select(label="Missing values", options={"keep": "keep", "leave rows out": "drop"}, width=130)
        self._codes = pn.widgets.TextInput(label=CONTROLS["missing_values"], placeholder="such as 9999; n/k", width=150)
        self._bins = pn.widgets.TextInput(label="Bin edges", placeholder="such as 25; 60", width=150)
        self._meaning = Text(kind="note")
        self._reference = select(label="Reference group", width=160)
        self._truth = select(label="Truly favourable value", width=160)
        self._on_change(self._set_role, self._role)
        self._on_change(self._set_type, self._type)
        self._on_change(lambda: self._set("missing", self._missing.value), self._missing)
        self._on_change(self._set_codes, self._codes)
        self._on_change(self._set_bins, self._bins)
        self._on_change(lambda: self._set("reference", self._reference.value), self._reference)
        self._on_change(lambda: state.change_spec(truth_favourable=self._truth.value), self._truth)
        self._watch(self._show, state.param.dataset, self._column.param.value)
        self._watch(lambda: self._show() if state.loading.status == "failed" else None, state.loading.param.status)

        grid = Grid(page_size=12, on_tap=lambda name: setattr(self._column, "value", name))
        fields = (self._role, self._type, self._missing, self._codes, self._bins, self._reference, self._truth)
        return column(
            card(controls(self._column, *fields), self._meaning),
            self._follow(state.job("Describing the columns", _overview, state.param.dataset), grid.show, grid),
        )

    def _show(self) -> None:
        state, dataset = self._state, self._state.dataset
        names, spec = list(dataset.frame.columns), dataset.spec
        name = self._column.value if self._column.value in names else names[0]
        self._column.param.update(options=names, value=name)
        role, kind = spec.role(name), kind_of(dataset.frame[name])
        self._role.param.update(options=[role] if role == "outcome" else list(_ROLES)[1:], value=role)
        self._meaning.say(f"{_ROLES[role]} Tap a line below to correct another column.")
        # Choosing "category" must be a change too, since it ends the warning.
        shown = AS_WRITTEN if self._is_as_written(name) else "(not set)" if open_type(dataset, name) else kind
        kinds = [*KINDS, *[AS_WRITTEN] * (state.upload is not None), shown]
        self._type.param.update(options=list(dict.fromkeys(kinds)), value=shown)
        self._codes.param.update(value=typed_codes(state.source.options, name), visible=state.upload is not None)
        self._missing.param.update(value=spec.missing.get(name, "keep"), visible=role != "outcome")
        binned = kind != "category" and role in ("feature", "protected")
        self._bins.param.update(value="; ".join(map(str, (binned and dataset.edges(name)) or [])), visible=binned)
        self._reference.visible, self._truth.visible = role == "protected", role == "truth"
        if role == "protected":
            groups = list(dataset.groups(name).cat.categories)
            self._reference.param.update(options=groups, value=dataset.reference(name))
        if role == "truth":
            levels = list(as_category(dataset.frame[name]).cat.categories)
            asked = spec.favourable if spec.truth_favourable is None else spec.truth_favourable
            found = [level for value in several(asked) for level in matching_levels(levels, value)]
            self._truth.param.update(options=list(dict.fromkeys([*levels, *found])), value=(found or levels)[0])

    def _is_as_written(self, name: str) -> bool:
        return self._state.upload is not None and self._state.source.options.get("types", {}).get(name) == "category"

    def _without(self, setting: str) -> dict[str, Any]:
        entries = getattr(self._state.dataset.spec, setting)
        return {name: value for name, value in entries.items() if name != self._column.value}

    def _set(self, setting: str, value: Any, **more: Any) -> None:
        self._state.change_spec(**{setting: self._without(setting) | {self._column.value: value}}, **more)

    def _set_type(self) -> None:
        state, name, choice = self._state, self._column.value, self._type.value
        types = self._without("types") | {name: "category" if choice == AS_WRITTEN else choice}
        changes = {"types": types, "bins": self._without("bins"), "reference": self._without("reference")}
        was_converted = state.upload is not None and kind_of(state.dataset.table[name]) != "category"
        as_written = choice == AS_WRITTEN or (choice == "category" and was_converted)
        if as_written or self._is_as_written(name):
            spec = replace(state.dataset.spec, **changes)
            state.load(partial(retyped, state.upload, state.work, name, spec, as_written))
        else:
            state.change_spec(**changes)

    def _set_codes(self) -> None:
        options = with_codes(self._state.source.options, self._column.value, self._codes.value)
        self._state.load(partial(read_again, self._state.upload, options, self._state.work))

    def _set_bins(self) -> None:
        if edges := _edges(self._bins.value):
            self._set("bins", edges, reference=self._without("reference"))
        else:
            self._state.change_spec(bins=self._without("bins"), reference=self._without("reference"))

    def _set_role(self) -> None:
        dataset, name, role = self._state.dataset, self._column.value, self._role.value
        changes = dataset.spec.with_role(name, role).to_dict()
        if role == "truth":
            changes["truth_favourable"] = suggest_favourable(dataset.frame[name]).get("favourable")
            if changes["truth_favourable"] is None:
                with self._quietly():
                    self._show()
                raise InputError(f"{name!r} is a score. The truth must be a column of answers, such as yes and no.")
        self._state.change_spec(**changes)
