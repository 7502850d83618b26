"""The Data screen: what was read, what to beware of, and corrections to it."""

from functools import partial
from typing import Any

import panel as pn

from fairlab.data.dataset import Dataset
from fairlab.data.examples import EXAMPLES
from fairlab.data.profile import column_warnings
from fairlab.io.arguments import several
from fairlab.io.frames import counted, label
from fairlab.report.html import cautions_html, list_html, table_html
from fairlab.ui.grid import Grid
from fairlab.ui.screen import Screen
from fairlab.ui.screens.data.columns import ColumnsView
from fairlab.ui.sidebar import WithSidebar
from fairlab.ui.state import from_file
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, column, controls

_MOST_CAUTIONS = 3


class DataScreen(Screen, WithSidebar):
    """Load a table, see how it was read, and give its columns their roles."""

    def _main(self) -> Any:
        view = DataView(self._state)
        self._open_children.append(view)
        return view._layout


class DataView(View):
    _title = "Data"

    def _build(self) -> Any:
        state = self._state
        lead, cautions = Text(kind="lead"), Text()
        self._watch(lambda: lead.say(_summary(state.dataset)), state.param.dataset)

        def warn(found: list[str]) -> None:
            cautions.say(cautions_html([*state.source.cautions, *found], most=_MOST_CAUTIONS))

        warnings = state.job("Checking the columns", column_warnings, state.param.dataset)
        tabs = self._tabs(_Rows(state), ColumnsView(state), _Reading(state))

        def offer_reading_options(event: Any) -> None:
            if event.new == "failed" and getattr(state.change, "func", None) is from_file:
                tabs.active = 2

        state.loading.param.watch(offer_reading_options, "status")
        return column(lead, self._follow(warnings, warn, cautions), tabs)


def _summary(dataset: Dataset) -> str:
    favourable, protected = dataset.favourable, dataset.spec.protected
    return (
        f"{favourable.sum():,} of {counted(len(dataset), 'row')} ({favourable.mean():.1%}) have the favourable "
        f"outcome, {dataset.outcome_text}. "
        + (f"Protected: {', '.join(protected)}." if protected else "Choose the protected attributes in the sidebar.")
    )


class _Rows(View):
    _title = "Rows"

    def _build(self) -> Any:
        state = self._state
        grid, account = Grid(index="Row", page_size=12), Text(kind="note")

        def show() -> None:
            grid.show(state.dataset.frame)
            credit = f" {EXAMPLES[state.source.name]}." if state.source.kind == "example" else ""
            account.say(state.dataset.account_text + credit)

        self._watch(show, state.param.dataset)
        return column(grid, account)


class _Reading(View):
    _title = "Reading"

    def _build(self) -> Any:
        state = self._state
        self._notes, self._account, self._file = Text(), Text(), Text(kind="heading")

        def choice(name: str, options: dict[str, Any]) -> pn.widgets.Select:
            return pn.widgets.Select(label=name, options={"automatic": "", **options}, width=160)

        def typed(name: str, example: str) -> pn.widgets.TextInput:
            return pn.widgets.TextInput(label=name, placeholder=example, width=160)

        self._options = {
            "sheet": typed("sheet", "its name"),
            "encoding": typed("encoding", "such as cp1252"),
            "delimiter": choice("delimiter", {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}),
            "decimal": choice("decimal", {"point: 1,234.5": ".", "comma: 1.234,5": ","}),
            "day_first": choice("day_first", {"True: 31/01/2024": True, "False: 01/31/2024": False}),
            "ragged_rows": choice("ragged_rows", {"skip": "skip", "pad": "pad"}),
            "header_row": pn.widgets.IntInput(label="header_row (0 for none)", value=None, start=0, width=160),
        }
        self._missing = typed("missing_values", "such as -99; n/k")
        again = button("Read again", self._guarded(self._read_again), primary=True)
        self._discard = button("Discard this file", lambda: state.load(partial(dict, unread=None)))
        self._form = column(self._file, controls(*self._options.values(), self._missing, again, self._discard))
        self._watch(self._show, state.param.dataset)
        self._watch(self._fill, state.param.source, state.param.upload, state.param.unread)
        return column(self._form, self._notes, Text("Every row accounted for", "heading"), self._account)

    def _show(self) -> None:
        state = self._state
        notes = state.source.notes or ["It was given as a ready table, so nothing was guessed in reading it."]
        self._notes.say(list_html(f"How {state.source.name} was read", notes))
        self._account.say(table_html(state.dataset.account.set_axis(["", "Rows"], axis="columns")))

    def _in_force(self) -> dict[str, Any]:
        state = self._state
        return state.source.options if state.upload is not None and state.unread is None else {}

    def _missing_in_force(self) -> str:
        return "; ".join(map(label, several(self._in_force().get("missing_values"))))

    def _fill(self) -> None:
        file = self._state.unread or self._state.upload
        self._form.visible, self._discard.visible = file is not None, self._state.unread is not None
        self._file.say(f"Read {file[0]} another way" if file else "")
        for name, widget in self._options.items():
            value = self._in_force().get(name, None if name == "header_row" else "")
            if isinstance(widget, pn.widgets.Select) and value not in widget.values:
                widget.options = {**widget.options, str(value): value}
            widget.value = value
        self._missing.value = self._missing_in_force()

    def _read_again(self) -> None:
        options = {name: widget.value for name, widget in self._options.items() if widget.value not in (None, "")}
        if typed := [value.strip() for value in self._missing.value.split(";") if value.strip()]:
            untouched = self._missing.value == self._missing_in_force()
            options["missing_values"] = self._in_force()["missing_values"] if untouched else typed
        self._state.read_again(options)
