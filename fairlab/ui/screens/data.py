"""The Data screen: whether the file was read right, what to beware of, and corrections to it."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from textwrap import shorten
from typing import Any

import pandas as pd
import panel as pn
import param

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
from fairlab.report.html import Tile, cautions_html, headline_html, list_html, table_html, tiles_html
from fairlab.ui.reread import read_again, retyped, typed_codes, with_codes
from fairlab.ui.roles import with_role
from fairlab.ui.sidebar import WithSidebar
from fairlab.ui.upload import options_in_force
from fairlab.ui.view import Screen, View
from fairlab.ui.widgets import Grid, NamePicker, Text, Tick, beside, button, card, column, controls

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


_MOST_LABELLED, _MOST_OFFERED = 12, 200
_CONTESTED = {
    "decides": "For many people the outcome follows from it, so gaps are given with and without it.",
    "proxy": "It is a strong proxy for a protected attribute, so gaps are given with and without it.",
}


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
        self._unknown = NamePicker("Groups that mean unknown", width=230)
        self._only = NamePicker("Analyse only these values", width=230)
        self._as_is = Tick(label="Take it as it stands", align="end", margin=(10, 10))
        self._label = pn.widgets.TextInput(label="Called in sentences", placeholder="such as debt to income", width=220)
        self._unit = pn.widgets.TextInput(label="Unit", placeholder="such as $", width=110)
        self._value_labels: dict[str, pn.widgets.TextInput] = {}
        self._words = controls()
        self._on_change(self._set_role, self._role)
        self._on_change(self._set_type, self._type)
        self._on_change(lambda: self._set("missing", self._missing.value), self._missing)
        self._on_change(self._set_codes, self._codes)
        self._on_change(self._set_bins, self._bins)
        self._on_change(lambda: self._set("reference", self._reference.value), self._reference)
        self._on_change(lambda: self._set("unknown", self._unknown.value), self._unknown)
        self._on_change(lambda: self._set("only", self._only.value), self._only)
        self._on_change(lambda: self._set("labels", self._label.value), self._label)
        self._on_change(lambda: state.change_spec(unit=self._unit.value), self._unit)
        self._on_change(self._set_as_is, self._as_is)
        self._watch(self._show, state.param.dataset, self._column.param.value)
        self._watch(lambda: self._show() if state.loading.status == "failed" else None, state.loading.param.status)

        grid = Grid(fill=460, on_tap=lambda name: setattr(self._column, "value", name))
        self._watch(grid.clear_search, state.param.source)
        fields = (self._role, self._type, self._missing, self._codes, self._bins, self._reference, self._unknown)
        return column(
            card(controls(self._column, *fields, self._only, self._as_is), self._words, self._meaning),
            self._follow(state.job("Describing the columns", describe_columns, state.param.dataset), grid.show, grid),
        )

    def _show(self) -> None:
        state, dataset = self._state, self._state.dataset
        names, spec = list(dataset.frame.columns), dataset.spec
        name = self._column.value if self._column.value in names else names[0]
        self._column.param.update(options=names, value=name)
        role, kind = spec.role(name), kind_of(dataset.frame[name])
        self._role.param.update(options=[role] if role == "outcome" else list(_ROLES)[1:], value=role)
        meaning = _ROLES[role]
        if name in dataset.left_out:
            meaning = f"{left_out_text({name: dataset.left_out[name]}, spec)} Take it as it stands to keep it in."
        elif name in dataset.contested:
            meaning += f" {_CONTESTED[dataset.contested[name].kind]}"
        self._meaning.say(f"{meaning} Tap a line below to correct another column.")
        self._as_is.param.update(value=name in spec.as_is, visible=role in ("feature", "protected", "outcome"))
        in_force = AS_WRITTEN if self._is_as_written(name) else kind
        kinds = [*KINDS, *[AS_WRITTEN] * (state.upload is not None), in_force]
        self._type.param.update(options=list(dict.fromkeys(kinds)), value=in_force, disabled=kind == "vector")
        self._codes.param.update(value=typed_codes(state.source.options, name), visible=state.upload is not None)
        self._missing.param.update(value=spec.missing.get(name, "keep"), visible=role != "outcome")
        binned = kind in ("number", "date") and role in ("feature", "protected")
        self._bins.param.update(value="; ".join(map(str, (binned and dataset.edges(name)) or [])), visible=binned)
        self._reference.visible = self._unknown.visible = role == "protected"
        if role == "protected":
            groups = list(dataset.groups(name).cat.categories)
            self._reference.param.update(options=groups, value=dataset.reference(name))
            # Of a number in ranges, single values are named.
            values = self._levels(name) if binned else [group for group in groups if group != MISSING]
            self._unknown.offer(values, levels_meant(values, spec.unknown.get(name, ())))
        values = self._levels(name) if kind != "vector" and role != "outcome" else []
        self._only.offer(values, levels_meant(values, spec.only.get(name, ())))
        self._only.visible = bool(values) and (kind == "category" or len(values) <= _MOST_LABELLED)
        self._show_words(name)

    def _levels(self, name: str) -> list[str]:
        """A column's values in the whole table, in use or not. None if they are too many to offer."""
        dataset = self._state.dataset
        if dataset.frame[name].iloc[: 100 * _MOST_OFFERED].nunique() > _MOST_OFFERED:
            return []
        return list(as_category(named_frame(dataset.table)[name]).cat.categories[:_MOST_OFFERED])

    def _show_words(self, name: str) -> None:
        """The labels of a column and its values. A field is reused, so that it keeps the keyboard's focus."""
        dataset, spec = self._state.dataset, self._state.dataset.spec
        self._label.value = spec.labels.get(name, "")
        self._unit.param.update(value=spec.unit or "", visible=name == spec.outcome and spec.amount)
        values: list[str] = []
        if name in spec.protected and dataset.edges(name) is not None:
            values = list(dataset.groups(name).cat.categories)
        elif kind_of(dataset.frame[name]) != "vector":
            values = self._levels(name)
        values = values if len(values) <= _MOST_LABELLED * (4 if name in spec.protected else 1) else []
        self._value_labels = {value: self._value_labels.get(value) or self._value_field(value) for value in values}
        for value, field in self._value_labels.items():
            field.value = spec.value_label(name, value) or ""
        if (fields := [self._label, self._unit, *self._value_labels.values()]) != self._words.objects:
            self._words.objects = fields

    def _value_field(self, value: str) -> pn.widgets.TextInput:
        field = pn.widgets.TextInput(label=f"“{shorten(value, 24, placeholder='…')}” is called", width=170)
        self._on_change(self._set_value_labels, field)
        return field

    def _set_value_labels(self) -> None:
        self._set("value_labels", {value: field.value for value, field in self._value_labels.items()})

    def _set_as_is(self) -> None:
        others = [name for name in self._state.dataset.spec.as_is if name != self._column.value]
        self._state.change_spec(as_is=[*others, self._column.value] if self._as_is.value else others)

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
        try:
            self._state.change_spec(**with_role(self._state.dataset, self._column.value, self._role.value))
        except InputError:
            with self._quietly():
                self._show()
            raise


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


_MOST_DOUBTS = 3
_MOST_LEVELS_READ = 1_000
_NO_DOUBT = "Reading the file raised no doubt. Whatever was tidied is listed under Reading."


class DataScreen(Screen, WithSidebar):
    """Load a table, see how it was read, and give its columns their roles.

    Parameters
    ----------
    table : pandas.DataFrame or screen, optional
        By default Adult. Another screen or a workbench shares its data, settings and results.
    spec : Spec, optional
        By default the roles are guessed.
    pairs : Pairs, optional

    Examples
    --------
    >>> import fairlab
    >>> from fairlab.ui import DataScreen
    >>> DataScreen(*fairlab.load_example("german")).spec.outcome
    'credit'
    """

    _shows_results = False

    def _main(self) -> Any:
        view = DataView(self._state)
        self._open_children.append(view)
        return view._layout


class DataView(View):
    _title = "Data"

    def _build(self) -> Any:
        state, lead = self._state, Text(kind="lead")
        views = [_Rows(state), ColumnsView(state), _Cautions(state), ReadingView(state)]
        tabs = self._tabs(*views)

        def introduce() -> None:
            rows, columns = state.dataset.table.shape
            size = f"{state.source.name}: {counted(rows, 'row')} and {counted(columns, 'column')}."
            lead.say(headline_html(size, _summary(state.dataset)))

        def follow_the_file() -> None:
            if state.unread is not None and state.loading.status == "failed":
                tabs.active = len(views) - 1

        self._watch(introduce, state.param.dataset, state.param.source)
        self._watch(follow_the_file, state.loading.param.status)
        return column(lead, tabs)


def _summary(dataset: Dataset) -> str:
    if dataset.has_favourable:
        favoured = people_among(dataset.favourable, dataset.design.counts)
        whole = f"{dataset.people:,} people" if dataset.spec.count else counted(len(dataset), "row")
        share = f"{favoured / dataset.people:.1%}{' unweighted' if dataset.spec.weight else ''}"
        outcome = f"{favoured:,} of {whole} ({share}) have the favourable outcome: {dataset.words.outcome()}."
    else:
        outcome = f"The outcome is an amount, {dataset.outcome_text}."
    protected = ", ".join(dataset.spec.protected)
    return f"{outcome} {f'Protected: {protected}.' if protected else 'Choose the protected attributes in the sidebar.'}"


def _tiles(dataset: Dataset) -> list[Tile]:
    frame, left_out = dataset.frame, len(dataset.table) - len(dataset)
    kinds, missing = Counter(kind_of(values) for _, values in frame.items()), len(frame) - frame.count()
    notes = [f"most in {missing.idxmax()}"] if missing.any() else []
    if unknown := _written_as_unknown(frame):
        notes.append(f"{unknown.total():,} filled cells say unknown, such as {unknown.most_common(1)[0][0]!r}")
    return [
        Tile("Rows analysed", f"{len(dataset):,}", f"{left_out:,} left out" if left_out else "none left out"),
        Tile("Number columns", f"{kinds['number']:,}"),
        Tile("Category columns", f"{kinds['category']:,}"),
        Tile("Date columns", f"{kinds['date']:,}"),
        Tile("Missing cells", f"{missing.sum():,}", "; ".join(notes)),
    ]


def _written_as_unknown(frame: pd.DataFrame) -> Counter[str]:
    """The cells by each level that says that nothing was recorded. They stay levels, so they are not missing."""
    cells = Counter[str]()
    for _, values in frame.select_dtypes("category").items():
        common = values.value_counts().head(_MOST_LEVELS_READ)
        cells += Counter({level: rows for level, rows in common.items() if means_unknown(level)})
    return cells


def _doubts(dataset: Dataset) -> list[str]:
    return [caution for caution in dataset.cautions if caution.kind == "spelling"]


class _Rows(View):
    _title = "Rows"

    def _build(self) -> Any:
        state = self._state
        tiles, doubts, account = Text(), Text(), Text(kind="note")
        grid = Grid(fill=400)

        def show() -> None:
            dataset, source = state.dataset, state.source
            tiles.say(tiles_html(_tiles(dataset)))
            kinds = [kind_of(values) for _, values in dataset.frame.items()]
            grid.show(dataset.frame, source.row_labels(dataset, dataset.frame.index), subtitles=kinds)
            account.say(dataset.account_text + (f" {EXAMPLES[source.name]}." if source.kind == "example" else ""))

        def warn(found: list[str]) -> None:
            found = [*state.source.cautions, *found]
            sure = state.source.kind == "file" and not state.dataset.questions
            doubts.say(cautions_html(found, most=_MOST_DOUBTS) if found else _NO_DOUBT if sure else "")

        self._watch(grid.clear_search, state.param.source)
        self._watch(show, state.param.dataset, state.param.source)
        checking = state.job("Checking the columns", _doubts, state.param.dataset)
        return column(tiles, self._follow(checking, warn, doubts), grid, account)


class _Cautions(View):
    _title = "Cautions"

    def _build(self) -> Any:
        state, text, left_out = self._state, Text(), Text()

        def show(found: list[str]) -> None:
            dataset = state.dataset
            handled = list(as_cautions(dataset.left_out, dataset.contested, dataset.spec))
            left_out.say(list_html("What fairlab has done about the columns", handled) if handled else "")
            cautions = [*found, *state.source.cautions]
            text.say(cautions_html(cautions) if cautions else "The checks of the columns found nothing to beware of.")

        checking = state.job("Checking the columns", lambda dataset: dataset.cautions, state.param.dataset)
        return self._follow(checking, show, text, left_out)
