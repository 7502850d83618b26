"""The data source and the main roles of the columns, beside whichever screens are shown."""

from functools import partial
from typing import Any

import panel as pn
from markupsafe import Markup

from fairlab._utils.frames import counted
from fairlab.data.examples import EXAMPLES, example_options
from fairlab.ui.grounds import Grounds, Protected, RowRoles
from fairlab.ui.notice import GuessNotice
from fairlab.ui.sides import OutcomeColumn, Sides
from fairlab.ui.spec_view import FIELD
from fairlab.ui.state import from_example
from fairlab.ui.upload import TableUpload
from fairlab.ui.view import Status, View
from fairlab.ui.widgets import Text, button, column, row

_WIDTH = 240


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
            styles={
                "background": "var(--fl-panel)",
                "align-self": "stretch",
                "padding-bottom": "8px",
                "height": "auto",
                "min-height": "var(--fl-page-height, 0)",
            },
        )

        def fold() -> None:
            side.visible = not side.visible
            toggle.label = "«" if side.visible else "»"

        toggle = button("«", fold, quiet=True, width=16, margin=(6, 0, 0, 4), description="Hide or show the sidebar")
        main = column(status.layout, guesses._layout, self._main(), styles={"min-width": "0"})
        return row(side, toggle, main)


class _Source(View):
    def _build(self) -> Any:
        state = self._state
        self._name, self._rows = Text(kind="source", margin=(10, 10, 0, 10)), Text(kind="note")
        self._example = pn.widgets.Select(
            label="Example", options={"(none)": "", **{name: name for name in EXAMPLES}}, **FIELD
        )
        self._bias = pn.widgets.FloatSlider(label="Planted bias", start=0, end=0.5, step=0.01, **FIELD)
        self._open_children.append(upload := TableUpload(state))
        device = pn.widgets.Select.from_param(state.param.device, visible=len(state.param.device.objects) > 1, **FIELD)
        self._on_change(self._load_example, self._example)
        self._on_change(self._plant_bias, self._bias, name="value_throttled")
        self._watch(self._show, state.param.source, state.param.dataset)
        return column(self._name, self._rows, self._example, self._bias, upload._layout, device)

    def _show(self) -> None:
        source, dataset = self._state.source, self._state.dataset
        self._name.say(Markup("{}").format(source.name))
        people = f", for {dataset.people:,} people" if dataset.spec.count else ""
        self._rows.say(f"{len(dataset):,} of {counted(len(dataset.table), 'row')} in use{people}")
        self._example.value = source.name if source.kind == "example" else ""
        options = example_options(source.name) | source.options if source.kind == "example" else {}
        self._bias.param.update(visible="bias" in options, value=options.get("bias", 0))

    def _load_example(self) -> None:
        if self._example.value:
            self._state.load(partial(from_example, self._example.value))

    def _plant_bias(self) -> None:
        self._state.change_example(bias=round(self._bias.value, 2))


class _Roles(View):
    def _build(self) -> Any:
        state = self._state
        self.outcome, self.sides, self.protected = OutcomeColumn(state), Sides(state), Protected(state)
        self.grounds, self.rows = Grounds(state), RowRoles(state)
        self._open_children += [self.outcome, self.sides, self.protected, self.grounds]
        parts, fold = [view._layout for view in self._open_children], self._folded(self.rows)

        def reveal() -> None:
            spec = state.dataset.spec
            fold[1].visible |= any((spec.count, spec.weight, spec.cluster, spec.pool))

        self._watch(reveal, state.param.dataset)
        return column(*parts, fold, styles={"border-top": "1px solid var(--fl-line)"}, margin=(6, 0))
