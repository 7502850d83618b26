"""The controls for the other columns: which are protected, which people are compared on, and what a row stands for."""

from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn

from fairlab._utils.frames import as_category, kind_of
from fairlab.data.dataset import Dataset
from fairlab.data.favourable import suggest_favourable
from fairlab.data.outcomes import levels_meant
from fairlab.data.spec import Spec
from fairlab.errors import InputError
from fairlab.ui.spec_view import FIELD, SpecView
from fairlab.ui.widgets import NamePicker, Text, beside, column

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
        self._on_change(self._switch, self._how)
        self._on_change(self._set, self._names)
        self._follow_spec()
        return beside((200, [self._how]), (400, [self._names]))

    def _show(self, dataset: Dataset) -> None:
        spec = dataset.spec
        self._how.value = _ALL if spec.features is None else _LISTED
        self._offer(dataset, spec.ignore if spec.features is None else spec.features)

    def _offer(self, dataset: Dataset, chosen: Any) -> None:
        self._names.label = "Ignored columns" if self._how.value == _ALL else "Legitimate grounds"
        self._names.offer(_with(dataset, "feature", "ignored"), chosen)

    def _switch(self) -> None:
        dataset = self._state.dataset
        if self._how.value == _ALL and dataset.spec.features is not None:
            self._state.change_spec(features=None)
            return
        # Nothing changes until the first ground is listed.
        with self._quietly():
            self._offer(dataset, dataset.spec.ignore if self._how.value == _ALL else ())

    def _set(self) -> None:
        chosen, ignore = self._names.value, self._state.dataset.spec.ignore
        if self._how.value == _ALL:
            self._state.change_spec(ignore=chosen)
        else:
            self._state.change_spec(features=chosen, ignore=[name for name in ignore if name not in chosen])


class RowRoles(SpecView):
    _title = "Truth, counts and weights"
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
            chosen = levels_meant(levels, spec.favourable if spec.truth_favourable is None else spec.truth_favourable)
            self._truly.offer(dict.fromkeys([*levels[:_MOST_VALUES], *chosen]), chosen)

    def _set(self, role: str) -> None:
        dataset, name = self._state.dataset, self._selects[role].value
        if name == ():
            # As a feature, a former truth or weight would spoil the comparison.
            former = getattr(dataset.spec, role)
            kept = dataset.spec.role(former)
            self._apply(dataset.spec.with_role(former, "ignored" if kept == role else kept))
            return
        spec = dataset.spec.with_role(name, role)
        if role == "truth":
            if (favourable := suggest_favourable(dataset.frame[name]).get("favourable")) is None:
                self._redraw()
                raise InputError(
                    f"What really happened must be a column of answers, such as yes and no. {name!r} is not."
                )
            spec = replace(spec, truth_favourable=favourable)
        self._apply(spec)

    def _apply(self, spec: Spec) -> None:
        self._state.change_spec(**spec.to_dict())

    def _set_truly(self) -> None:
        if self._truly.value:
            self._state.change_spec(truth_favourable=self._truly.value)
        else:
            self._notice.say(f"Until you choose, {self._state.dataset.truth_text} is favourable.", "caution")
