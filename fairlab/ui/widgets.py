"""The parts that the analyst works: fields, buttons, and tables of any length. In them, users' text stays text."""

import io
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
import param
from markupsafe import Markup, escape
from panel.io import JSCode
from panel.reactive import ReactiveHTML

from fairlab._utils.frames import EXACT_FLOATS
from fairlab.report.html import cell_text, explained
from fairlab.ui.parts import Action, Part, Parts, controls, inline, note
from fairlab.ui.state import State

# The look of a control in the sidebar.
FIELD: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (3, 10)}


def control(
    make: Callable[..., Any], label: str, value: Any, change: Action, key: Hashable = None, **params: Any
) -> Part:
    """A widget that shows `value`, and calls `change` with another. If that is refused, it shows `value` again."""
    if "width" in params:  # Panel would make a line of such controls as wide as all of them, and it could not wrap.
        params |= {"styles": {"width": f"{params['width']}px", "min-width": "0"}, "width": None}
    return Part(make, {"label": label, "value": value, **params}, {"value": change}, key or label, value=value)


def select(label: str, options: Mapping[str, Any] | Iterable[Any], value: Any, change: Action, **params: Any) -> Part:
    """One of the options, or of a dictionary's values. In place of a value that is not on offer it shows the first."""
    if not isinstance(options, Mapping):
        options = {one if isinstance(one, str) else f"{one:,}": one for one in options}
    options = options or {"": None}
    # The widget holds only the labels, since it cannot tell None from no choice, or 1 from "1".
    shown = next((name for name, one in options.items() if one == value), next(iter(options)))
    part = control(pn.widgets.Select, label, shown, lambda name: change(options[name]), options=list(options), **params)
    return replace(part, value=options[shown])


def picker(label: str, names: Iterable[Any], chosen: Iterable[Any], change: Action, **params: Any) -> Part:
    """Several of the user's names for columns or values, which the widget would read as HTML."""
    options = {str(escape(name)): name for name in names}
    value = [name for name in chosen if name in options.values()]
    return control(pn.widgets.MultiChoice, label, value, change, options=options, **params)


def slider(label: str, scale: tuple[float, float, float], value: float, change: Action, **params: Any) -> Part:
    """`scale` is the start, end and step. It stretches to hold a value from a saved analysis."""
    start, end, step = scale
    params |= {"start": min(start, value), "end": max(end, value), "step": step}
    if isinstance(step, int):
        return control(pn.widgets.IntSlider, label, value, change, **params)
    make, digits = params.pop("make", pn.widgets.FloatSlider), len(f"{step:f}".rstrip("0")) - 2
    # A slider reports 0.30000000000000004, which would be saved and printed.
    return control(make, label, value, lambda new: change(round(new, 6)), format=f"0.{'0' * digits}", **params)


class Tick(ReactiveHTML):
    """A check box whose label can be clicked and read aloud, which Bokeh's cannot. The label is HTML."""

    label = param.String()
    value = param.Boolean()
    margin = param.Parameter((10, 10))

    _template = (
        '<label style="cursor: pointer"><input id="box" type="checkbox" checked="${value}" '
        'style="vertical-align: middle; margin: 0 5px 1px 0; accent-color: var(--fl-accent)">'
        "</input>{{ label }}</label>"
    )
    _dom_events = {"box": ["change"]}  # noqa: RUF012


tick, entry = partial(control, Tick), partial(control, pn.widgets.TextInput)


def button(
    label: str, action: Action, *, primary: bool = False, quiet: bool = False, key: Hashable = None, **params: Any
) -> Part:
    """A button that calls `action()`. A `quiet` one looks like a link."""
    look = {"color": "primary" if primary else "default", "css_classes": ["quiet"] if quiet else []}
    return Part(pn.widgets.Button, {"label": label, **look, **params}, {"clicks": lambda _: action()}, key or label)


def download(label: str, filename: str, content: Callable[[], str], **params: Any) -> Part:
    """A button that saves `content()`. CSV files get a BOM, without which Excel misreads UTF-8."""
    encoding = "utf-8-sig" if filename.endswith(".csv") else "utf-8"
    params |= {"label": label, "filename": filename, "callback": lambda: io.BytesIO(content().encode(encoding))}
    return Part(pn.widgets.FileDownload, params, key=label)


# Tables of any length

_FILLING = ":host {{ height: max(380px, 100vh - {}px) !important; flex: 0 0 auto !important; }}"
# A text node, so that users' text stays text. Tabulator's own "plaintext" would show a missing value as NaN.
_CELL = JSCode("""(cell) => {
    const value = cell.getValue() ?? NaN, number = typeof value === "number", whole = Number.isInteger(value)
    const shown = number && !whole ? +value.toPrecision(Math.abs(value) < 1e5 ? 7 : 15) : value
    return document.createTextNode(Number.isNaN(value) ? "" : shown)
}""")


@dataclass(eq=False)
class Grid:
    """A part that shows `rows`, whose index holds their ids. Only the page on display is sent to the browser.

    Parameters
    ----------
    rows : DataFrame
        Round figures first.
    labels : Index, optional
        What to call each row in a first column, as `Source.row_labels` gives it.
    search : str, optional
        With it the table has a search field, whose text is kept in `view_state` under this key.
    ticks : str, optional
        With it the rows have check boxes, and the ticked ids are kept under this key. They outlast a search.
    on_tap : callable, optional
        Called with the id of a row that is clicked.
    subtitles : list of str
        A word to show under each column's name.
    badges : dict
        By heading, for columns that hold only fairlab's own words, the markup to show for each word.
    page_size, fill : int
        The rows on a page. With `fill`, the table is instead as high as the window less that many pixels.
    """

    rows: pd.DataFrame
    labels: pd.Index | None = None
    search: str = ""
    ticks: str = ""
    on_tap: Action | None = None
    subtitles: Sequence[str] = ()
    badges: dict[str, dict[str, str]] = field(default_factory=dict)
    page_size: int = 10
    fill: int = 0

    def __post_init__(self) -> None:
        headings = [explained(str(name)) for name in self.rows.columns]
        for place, word in enumerate(self.subtitles):
            headings[place] += Markup("<small>{}</small>").format(word)
        # Internal field names, because Tabulator reads dots and markup in a name.
        fields = {f"c{place}": values for place, (_, values) in enumerate(self.rows.reset_index(drop=True).items())}
        if self.labels is not None and not _is_a_column(self.labels, self.rows):
            fields, headings = {"id": pd.Series(self.labels), **fields}, [escape(self.labels.name), *headings]
        self._titles = dict(zip(fields, map(str, headings), strict=True))
        self._all = pd.DataFrame({name: _for_the_page(values) for name, values in fields.items()}, copy=False)
        self._query, self._found = "", self._all

    def matching(self, state: State) -> pd.Index:
        """The ids of the rows that the search lets through, on all pages."""
        if (query := state.view_state.get(self.search, "")) != self._query:
            self._query, self._found = query, _searched(self._all, query)
        return self.rows.index[self._found.index]

    def __call__(self, state: State) -> Parts:
        ids, (ticked, keep) = self.matching(state), state.choice(self.ticks, [])
        if self.search:
            count = note(f"{len(ids):,} of {len(self.rows):,} rows match" if self._query else "")
            words = entry("", *state.choice(self.search, ""), placeholder="Search, then Enter", width=220)
            yield controls(words, inline(count), align="center", key=self.search)

        def tick_rows(places: list[int]) -> None:
            now = ids[places].tolist()
            keep(list(dict.fromkeys([one for one in ticked if one in now or one not in ids] + now)))

        formats = {name: self.badges.get(title) for name, title in self._titles.items()}
        params = {
            "value": self._found,
            "titles": self._titles,
            "formatters": {name: {"type": "lookup", **badge} if badge else _CELL for name, badge in formats.items()},
            "page_size": 50 if self.fill else self.page_size,  # longer than a tall window, so that it scrolls
            "selectable": "checkbox-single" if self.ticks else False,
            "selection": np.flatnonzero(ids.isin(ticked)).tolist() if ticked else [],
            "stylesheets": [_FILLING.format(self.fill)] if self.fill else [],
        }
        actions = {"on_tap": lambda place: self.on_tap and self.on_tap(ids[[place]].tolist()[0])}
        # Tabulator fails if its columns change while it is being drawn, so other columns get a new table.
        yield Part(_table, params, actions | ({"selection": tick_rows} if self.ticks else {}), str(self._titles))


def _table(on_tap: Action, **params: Any) -> pn.widgets.Tabulator:
    look = {"layout": "fit_data_stretch", "theme": "simple", "sizing_mode": "stretch_width", "show_index": False}
    height = {"height": "100%"} if params["stylesheets"] else {}
    table = pn.widgets.Tabulator(pagination="remote", disabled=True, configuration=height, **look, **params)
    table.on_click(lambda event: on_tap(event.row))
    table.param.watch(lambda _: setattr(table, "page", 1), "value")
    return table


def _searched(rows: pd.DataFrame, query: str) -> pd.DataFrame:
    """The rows that hold each word of the query in some cell."""
    for word in query.casefold().split():
        found = np.zeros(len(rows), dtype=bool)
        for _, cells in rows.items():
            codes, values = pd.factorize(cells)
            found |= np.array([*(word in cell_text(value).casefold() for value in values), False])[codes]
        rows = rows[found]
    return rows


def _for_the_page(values: pd.Series) -> pd.Series:
    """Dates would reach the page as milliseconds, and long ids rounded. As ordered text they still sort as before."""
    if values.dtype.kind == "M" or (values.dtype.kind in "iu" and (values.abs() >= EXACT_FLOATS).any()):
        return values.astype("category").map(cell_text, na_action="ignore")
    return values


def _is_a_column(labels: pd.Index, rows: pd.DataFrame) -> bool:
    """As the id column is. The user's own column named "Line" is not, and so does not hide the file's lines."""
    first = labels[:10].astype(str).tolist()
    return any(name == labels.name and values.head(10).astype(str).tolist() == first for name, values in rows.items())
