"""Each column's type, role, bins and missing values, and the means to correct them."""

import re
from typing import Any

import pandas as pd
import panel as pn

from fairlab.data.dataset import Dataset
from fairlab.data.favourable import suggest_favourable
from fairlab.data.profile import describe_columns, open_type
from fairlab.errors import InputError
from fairlab.io.frames import KINDS, as_category, kind_of, matching_levels
from fairlab.ui.grid import Grid
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, column, controls

_ROLES = ["feature", "protected", "ignored", "id", "truth"]


def _role(dataset: Dataset, name: str) -> str:
    spec = dataset.spec
    roles = dict.fromkeys(spec.ignore, "ignored") | dict.fromkeys(spec.protected, "protected")
    single = {spec.id: "id", spec.truth: "truth", spec.outcome: "outcome"}
    return single.get(name) or roles.get(name, "feature")


def _overview(dataset: Dataset) -> pd.DataFrame:
    table = describe_columns(dataset.table, dataset.spec)
    table.insert(1, "role", [_role(dataset, name) for name in table["column"]])
    return table.set_axis(table["column"].to_numpy())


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
        self._type = select(label="Type", width=110)
        self._missing = select(label="Missing values", options={"keep": "keep", "leave rows out": "drop"}, width=130)
        self._bins = pn.widgets.TextInput(label="Bin edges, as in 25; 60", width=180)
        self._reference = select(label="Reference group", width=160)
        self._truth = select(label="Truly favourable value", width=160)
        self._on_change(self._set_role, self._role)
        self._on_change(self._set_type, self._type)
        self._on_change(lambda: self._set("missing", self._missing.value), self._missing)
        self._on_change(self._set_bins, self._bins)
        self._on_change(lambda: self._set("reference", self._reference.value), self._reference)
        self._on_change(lambda: state.change_spec(truth_favourable=self._truth.value), self._truth)
        self._watch(self._show, state.param.dataset, self._column.param.value)
        self._watch(lambda: self._show() if state.loading.status == "failed" else None, state.loading.param.status)

        grid = Grid(search=False, on_tap=lambda name: setattr(self._column, "value", name))
        hint = "Tap a column to correct it. The role “truth” is for what really happened, such as a loan being repaid."
        return column(
            controls(self._column, self._role, self._type, self._missing, self._bins, self._reference, self._truth),
            Text(hint, "note"),
            self._follow(state.job("Describing the columns", _overview, state.param.dataset), grid.show, grid),
        )

    def _show(self) -> None:
        dataset = self._state.dataset
        names, spec = list(dataset.frame.columns), dataset.spec
        name = self._column.value if self._column.value in names else names[0]
        self._column.param.update(options=names, value=name)
        role, kind = _role(dataset, name), kind_of(dataset.frame[name])
        self._role.param.update(options=[role] if role == "outcome" else _ROLES, value=role)
        # Choosing "category" must be a change too, since it ends the warning.
        shown = "(not set)" if open_type(dataset, name) else kind
        self._type.param.update(options=list(dict.fromkeys([*KINDS, shown])), value=shown)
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
            found = matching_levels(levels, asked[0] if isinstance(asked, tuple) else asked)
            self._truth.param.update(options=levels, value=found[0])

    def _without(self, setting: str) -> dict[str, Any]:
        entries = getattr(self._state.dataset.spec, setting)
        return {name: value for name, value in entries.items() if name != self._column.value}

    def _set(self, setting: str, value: Any, **more: Any) -> None:
        self._state.change_spec(**{setting: self._without(setting) | {self._column.value: value}}, **more)

    def _set_type(self) -> None:
        self._set("types", self._type.value, bins=self._without("bins"), reference=self._without("reference"))

    def _set_bins(self) -> None:
        if edges := _edges(self._bins.value):
            self._set("bins", edges, reference=self._without("reference"))
        else:
            self._state.change_spec(bins=self._without("bins"), reference=self._without("reference"))

    def _set_role(self) -> None:
        dataset, name, role = self._state.dataset, self._column.value, self._role.value
        spec = dataset.spec
        changes: dict[str, Any] = {
            "protected": [other for other in spec.protected if other != name] + [name] * (role == "protected"),
            "ignore": [other for other in spec.ignore if other != name] + [name] * (role == "ignored"),
        }
        for single in ("id", "truth"):
            holder = getattr(spec, single)
            changes[single] = name if role == single else None if holder == name else holder
            if role == single and holder is not None:
                changes["ignore"].append(holder)
        if role == "truth":
            changes["truth_favourable"] = suggest_favourable(dataset.frame[name]).get("favourable")
            if changes["truth_favourable"] is None:
                with self._quietly():
                    self._show()
                raise InputError(f"{name!r} is a score. The truth must be a column of answers, such as yes and no.")
        self._state.change_spec(**changes)
