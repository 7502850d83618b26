"""How the file was read, where each of its rows went, and the options with which to read it again."""

from typing import Any

import panel as pn
import param

from fairlab.io.missing_codes import EVERY_COLUMN
from fairlab.io.options import CHOICES, CONTROLS
from fairlab.report.html import list_html, table_html
from fairlab.ui.reread import typed_codes, with_codes
from fairlab.ui.upload import options_in_force
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, beside, button, card, column, controls


def _choice(option: str, default: str = "automatic") -> param.Selector:
    words = {word: value for value, word in CHOICES[option].items()}
    return param.Selector(objects={default: "", **words}, label=CONTROLS[option])


class _Form(param.Parameterized):
    """The options that concern the whole file. An empty one is left to the reader."""

    encoding = param.String(label=CONTROLS["encoding"])
    delimiter = _choice("delimiter")
    decimal = _choice("decimal")
    day_first = _choice("day_first")
    ragged_rows = _choice("ragged_rows", "refuse")
    totals = _choice("totals")
    dash = _choice("dash")
    header_row = param.Integer(None, bounds=(0, None), label=CONTROLS["header_row"])
    missing_values = param.String(label=CONTROLS["missing_values"])


class ReadingView(View):
    _title = "Reading"

    def _build(self) -> Any:
        state, form = self._state, _Form()
        self._notes, self._account, self._file, self._form = Text(), Text(), Text(kind="heading"), form
        text, select = pn.widgets.TextInput.from_param, pn.widgets.Select.from_param
        fields = controls(
            text(form.param.encoding, placeholder="such as cp1250", width=150),
            *(select(form.param[option], width=150) for option in CHOICES),
            pn.widgets.IntInput.from_param(form.param.header_row, placeholder="0 for none", width=150),
            text(form.param.missing_values, placeholder="such as -99; n/k", width=150),
            button("Read again", self._guarded(self._read_again), primary=True),
        )
        self._options = card(self._file, fields)
        self._watch(self._show, state.param.dataset, state.param.source)
        self._watch(self._fill, state.param.source, state.param.upload, state.param.unread)
        account = [Text("Every row accounted for", "heading"), self._account]
        return column(self._options, beside((420, [self._notes]), (300, account)))

    def _show(self) -> None:
        source, dataset = self._state.source, self._state.dataset
        notes = source.notes or ["It was given as a ready table, so nothing was guessed in reading it."]
        types = [f"{name!r} is used as a {kind}; see Columns." for name, kind in dataset.spec.types.items()]
        self._notes.say(list_html(f"How {source.name} was read", [*notes, *types]))
        unit = "People" if dataset.spec.count else "Rows"
        self._account.say(table_html(dataset.account.set_axis(["", unit], axis="columns")))

    def _fill(self) -> None:
        file, form, options = self._state.unread or self._state.upload, self._form, options_in_force(self._state)
        self._options.visible = file is not None
        self._file.say(f"Read {file[0]} another way" if file else "")
        if (delimiter := options.get("delimiter", "")) not in form.param.delimiter.objects:
            form.param.delimiter.objects = {**form.param.delimiter.names, delimiter: delimiter}
        values = {name: options.get(name, _Form.param[name].default) for name in CONTROLS if name in form.param}
        form.param.update(values | {"missing_values": typed_codes(options, EVERY_COLUMN)})

    def _read_again(self) -> None:
        chosen = {name: getattr(self._form, name) for name in CONTROLS if name in self._form.param}
        codes = chosen.pop("missing_values")
        options = options_in_force(self._state) | chosen
        options = {name: value for name, value in options.items() if value not in (None, "")}
        self._state.read_again(with_codes(options, EVERY_COLUMN, codes))
