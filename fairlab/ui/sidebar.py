"""The data source and the main roles of the columns, beside whichever screens are shown."""

from functools import partial
from inspect import signature
from typing import Any

import panel as pn
from markupsafe import Markup

from fairlab.data.examples import EXAMPLES
from fairlab.data.loans import make_loans
from fairlab.io.frames import as_category, counted, kind_of, matching_levels
from fairlab.ui.notice import GuessNotice
from fairlab.ui.state import from_example
from fairlab.ui.upload import drop_zone, size_note
from fairlab.ui.view import Status, View
from fairlab.ui.widgets import NamePicker, Text, button, column, row

_WIDTH = 240
_MOST_VALUES = 50
_FIELD: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (3, 10)}


class WithSidebar(View):
    """Subclasses write `_main`. Progress and errors of loading show above it, where there is room to read them."""

    def _main(self) -> Any:
        raise NotImplementedError

    def _build(self) -> Any:
        loading = self._state.loading
        status = Status(loading)

        def report() -> None:
            status.update()
            status.layout.visible = loading.status in ("running", "failed")

        self._watch(report, loading.param.status, loading.param.report)
        parts = [_Source(self._state), _Roles(self._state)]
        guesses = GuessNotice(self._state)
        self._open_children += [*parts, guesses]
        side = column(
            *(part._layout for part in parts),
            width=_WIDTH,
            styles={"background": "#f4f6f8", "align-self": "stretch", "padding-bottom": "8px"},
        )

        def fold() -> None:
            side.visible = not side.visible
            toggle.label = "«" if side.visible else "»"

        toggle = button("«", fold, width=34, margin=(3, 3, 0, 3), description="Hide or show the sidebar")
        main = column(status.layout, guesses._layout, self._main(), styles={"min-width": "0"})
        return row(side, toggle, main, styles={"background": "white", "color": "#1f2933"})


class _Source(View):
    def _build(self) -> Any:
        state = self._state
        self._name, self._rows = Text(kind="source", margin=(10, 10, 0, 10)), Text(kind="note")
        self._example = pn.widgets.Select(
            label="Example", options={"(none)": "", **{name: name for name in EXAMPLES}}, **_FIELD
        )
        self._bias = pn.widgets.FloatSlider(label="Planted bias", start=0, end=0.5, step=0.05, **_FIELD)
        self._back = button("Back to the previous table", self._go_back, **_FIELD)
        device = pn.widgets.Select.from_param(state.param.device, visible=len(state.param.device.objects) > 1, **_FIELD)
        self._on_change(self._load_example, self._example)
        self._on_change(self._plant_bias, self._bias, name="value_throttled")
        self._watch(self._show, state.param.source, state.param.dataset)
        return column(
            self._name,
            self._rows,
            self._example,
            self._bias,
            drop_zone(state.open_file, self._guarded, **_FIELD),
            Text(f"CSV, Excel or Parquet. {size_note()}", "note"),
            self._back,
            device,
        )

    def _show(self) -> None:
        source, dataset = self._state.source, self._state.dataset
        self._name.say(Markup("{}").format(source.name))
        self._rows.say(f"{len(dataset):,} of {counted(len(dataset.table), 'row')} in use")
        self._example.value = source.name if source.kind == "example" else ""
        self._bias.visible = self._example.value == "loans"
        self._bias.value = source.options.get("bias", signature(make_loans).parameters["bias"].default)
        self._back.visible = self._state.previous is not None

    def _load_example(self) -> None:
        if self._example.value:
            self._state.load(partial(from_example, self._example.value))

    def _plant_bias(self) -> None:
        self._state.change_example(bias=round(self._bias.value, 2))

    def _go_back(self) -> None:
        self._state.load(partial(dict, self._state.previous))


class _Roles(View):
    def _build(self) -> Any:
        state = self._state
        self._outcome = pn.widgets.Select(label="Outcome", **_FIELD)
        self._side = pn.widgets.Select(
            label="Favourable when the outcome is",
            options={"one of these values": None, "at or above a cut-off": "above", "at or below a cut-off": "below"},
            **_FIELD,
        )
        self._favourable = NamePicker("Favourable value", **_FIELD)
        self._cutoff = pn.widgets.FloatInput(label="Cut-off", **_FIELD)
        self._protected = NamePicker("Protected attributes", **_FIELD)
        self._ignore = NamePicker("Ignored columns", **_FIELD)
        self._on_change(lambda: state.change_outcome(self._outcome.value), self._outcome)
        self._on_change(self._set_favourable, self._side, self._favourable, self._cutoff)
        self._on_change(self._set_roles, self._protected, self._ignore)
        self._watch(self._show, state.param.dataset)
        self._watch(lambda: self._show() if state.loading.status == "failed" else None, state.loading.param.status)
        return column(self._outcome, self._side, self._favourable, self._cutoff, self._protected, self._ignore)

    def _show(self) -> None:
        dataset = self._state.dataset
        spec, values = dataset.spec, dataset.frame[dataset.spec.outcome]
        names = [name for name in dataset.frame.columns if name not in (spec.id, spec.truth)]
        self._outcome.param.update(options=names, value=spec.outcome)
        scored, numeric = spec.cutoff is not None, kind_of(values) == "number"
        self._side.param.update(value=spec.favourable_side if scored else None, visible=numeric)
        self._cutoff.param.update(value=spec.cutoff if scored else values.median() if numeric else 0, visible=scored)
        levels = list(as_category(values).cat.categories)
        asked = [] if scored else spec.favourable if isinstance(spec.favourable, tuple) else [spec.favourable]
        chosen = [level for value in asked for level in matching_levels(levels, value)]
        self._favourable.offer(dict.fromkeys([*levels[:_MOST_VALUES], *chosen]), chosen)
        self._favourable.visible = not scored
        names = [name for name in names if name != spec.outcome]
        self._protected.offer(names, spec.protected)
        self._ignore.offer([name for name in names if name not in spec.protected], spec.ignore)

    def _set_favourable(self) -> None:
        side, values = self._side.value, self._favourable.value
        self._favourable.visible, self._cutoff.visible = side is None, side is not None
        if side is not None and self._cutoff.value is not None:
            self._state.change_spec(favourable=None, cutoff=self._cutoff.value, favourable_side=side)
        elif side is None and values:
            self._state.change_spec(favourable=values, cutoff=None)
        else:
            self._notice.say(f"Until you choose, {self._state.dataset.outcome_text} is favourable.", "caution")

    def _set_roles(self) -> None:
        protected = self._protected.value
        self._state.change_spec(protected=protected, ignore=[n for n in self._ignore.value if n not in protected])
