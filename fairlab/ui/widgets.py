"""The parts of which every screen is described, and their look. In them, users' text stays text.

A screen is a function of the state that yields parts; `view.Page` keeps Panel's components in step with them. A part
is a sentence, `Markup`, a DataFrame for a small table, a `Part`, a sequence of parts, or another such function.
"""

import io
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
import param
from markupsafe import Markup, escape
from panel.io import JSCode
from panel.reactive import ReactiveHTML
from panel.theme import Design, Inherit, Theme

from fairlab._utils.frames import EXACT_FLOATS
from fairlab.report.html import COLOURS, STYLE, cell_text, explained, headline_html, table_html
from fairlab.ui.state import State

Parts = Iterable[Any]
Action = Callable[..., Any]
# The look of a control in the sidebar.
FIELD: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": (3, 10)}

# Plots are drawn once, for a white page. The dark theme flips their lightness and keeps their hues, so a change of
# theme needs no redrawing and no plot needs a second palette.
_DARK = "--fl-scheme: dark; --fl-flip: invert(0.93) hue-rotate(180deg) saturate(1.25);"
NOTEBOOK_CSS = f'body[data-jp-theme-light="false"], body.vscode-dark {{ {_DARK} }}'
PAGE_CSS = f"""
@media (prefers-color-scheme: dark) {{ :root {{ {_DARK} }} }}
{COLOURS}
body {{ background: var(--fl-paper); --fl-page-height: calc(100vh - 32px); }}
"""


@cache
def css(name: str) -> str:
    return files("fairlab.ui").joinpath("css", f"{name}.css").read_text(encoding="utf-8")


_SHEETS = {
    pn.widgets.Widget: css("widget"),
    pn.Tabs: css("tabs"),
    pn.widgets.MultiChoice: css("picker"),
    pn.widgets.FileDropper: css("dropper"),
    pn.widgets.Tabulator: css("grid"),
    pn.indicators.Progress: css("progress"),
    **dict.fromkeys((pn.widgets.FloatSlider, pn.widgets.IntSlider), css("slider")),
    **dict.fromkeys((pn.widgets.Button, pn.widgets.FileDownload), css("button")),
}


class _Look(Design):
    # Panel's themes would send their own colours along with every component.
    _themes = {"default": Theme, "dark": Theme}  # noqa: RUF012
    modifiers = {kind: {"stylesheets": [Inherit, sheet]} for kind, sheet in _SHEETS.items()}  # noqa: RUF012


@contextmanager
def themed() -> Iterator[None]:
    """Components that are made inside get fairlab's look. The user's own, in the same notebook, keep theirs."""
    before, pn.config.design = pn.config.design, _Look
    try:
        yield
    finally:
        pn.config.design = before


@dataclass(frozen=True, eq=False)
class Part:
    """A component that `make(*children, **params)` would give. It is cheap, and the component is made only once.

    `actions` are called with the new value when the analyst changes the parameter of that name. Those whose names
    begin with "on_" are handed to `make` instead. An action may return `Markup`, to show at the top of the page.
    `key` tells a part from others of its kind in the same layout. A part with a new key gets a new component.
    `value` is what a control stands at.
    """

    make: Callable[..., Any]
    params: dict[str, Any]
    actions: dict[str, Action] = field(default_factory=dict)
    key: Hashable = None
    children: Sequence[Any] = ()
    value: Any = None


def flat(part: Any) -> list[Any]:
    """Nested parts in one list, without the empty ones, and with sentences and tables as `Markup`."""
    if isinstance(part, str):
        return [explained(part)] if part else []
    if isinstance(part, pd.DataFrame):
        return [table_html(part)]
    if isinstance(part, Part) or callable(part):
        return [part]
    return [] if part is None else [one for inner in part for one in flat(inner)]


# Text


def _styled(kind: str, text: str) -> Markup:
    return Markup('<div class="{}">{}</div>').format(kind, explained(text)) if text else Markup()


heading, note, caution, error, done = (partial(_styled, k) for k in ("heading", "note", "caution", "error", "done"))


def lead(answer: str, detail: str = "") -> Markup:
    """The sentence with which a screen begins, and what qualifies it."""
    return _styled("lead", headline_html(answer, detail))


def text(markup: Markup, key: Hashable = None, sheet: str = "", **params: Any) -> Part:
    """Markup in a pane of its own, with a further style `sheet`."""
    look = {"sizing_mode": "stretch_width", "margin": (4, 10), "stylesheets": [STYLE + sheet]}
    return Part(pn.pane.HTML, {"object": str(markup), "disable_math": True, **look, **params}, key=key)


def inline(markup: Markup) -> Part | None:
    """Text that is only as wide as it needs, for a line of `controls`."""
    return text(markup, sizing_mode=None) if markup else None


# Layouts


def column(*parts: Any, key: Hashable = None, **params: Any) -> Part:
    """A column that fills the width it is given, or has the `width` passed."""
    params = {"sizing_mode": None if "width" in params else "stretch_width", **params}
    return Part(pn.Column, params, key=key, children=flat(parts))


def row(*parts: Any, key: Hashable = None, **params: Any) -> Part:
    return Part(pn.Row, {"sizing_mode": "stretch_width", **params}, key=key, children=flat(parts))


def controls(*parts: Any, align: str = "flex-end", **params: Any) -> Part:
    """Parts in a line that wraps in a narrow window."""
    # Not a FlexBox, in which plots lose their size for good once something outside it is unfolded.
    sheet = f":host {{ flex-wrap: wrap; }} :host > * {{ align-self: {align} !important; }}"
    return row(*parts, min_width=0, stylesheets=[sheet], **params)


def share(width: int, *parts: Any) -> Part:
    """A column, for `controls` or `beside`, that needs this width and takes its share of any further room."""
    return column(*parts, styles={"flex": f"{width} 1 {width}px", "min-width": "0"})


def beside(*columns: tuple[int, Any]) -> Part:
    """Columns side by side, each given as (least width, parts)."""
    return controls(*(share(width, parts) for width, parts in columns), align="flex-start", key="beside")


def with_actions(content: Any, *buttons: Any, **params: Any) -> Part:
    """A finding or a caution with buttons at its right, or beneath it in a narrow window."""
    return controls(share(340, content), *buttons, align="center", **params)


def card(*parts: Any, key: Hashable = None) -> Part:
    styles = {"border": "1px solid var(--fl-line)", "border-radius": "6px", "padding": "6px 2px"}
    return column(*parts, key=key, styles=styles, margin=(4, 10))


def plot(figure: Any, height: int, *, tall: str | None = None) -> Part:
    """A plot made with `plots.style.frame`. `tall` is a CSS length that takes the place of the height."""
    styles = {"filter": "var(--fl-flip, none)"} | ({"height": tall, "flex": "0 0 auto"} if tall else {})
    look = {"height": height, "styles": styles, "sizing_mode": "stretch_width", "margin": (4, 10)}
    # Without a design, which Panel would try to set on the Bokeh figure when the pane is resized or hidden.
    return Part(pn.pane.HoloViews, {"object": figure, "linked_axes": False, "design": None, **look})


def growing_plot(figure: Any, height: int) -> Part:
    """What a window has beyond a laptop's 768 pixels goes mostly to this plot, up to twice its height."""
    return plot(figure, height, tall=f"clamp({height}px, {height}px + 80vh - 614px, {2 * height}px)")


# Controls


def control(
    make: Callable[..., Any], label: str, value: Any, change: Action, key: Hashable = None, **params: Any
) -> Part:
    """A widget that shows `value`, and calls `change` with another. If that is refused, it shows `value` again."""
    return Part(make, {"label": label, "value": value, **params}, {"value": change}, key or label, value=value)


def select(label: str, options: Mapping[str, Any] | Iterable[Any], value: Any, change: Action, **params: Any) -> Part:
    """One of the options, or of a dictionary's values. In place of a value that is not on offer it shows the first."""
    if not isinstance(options, Mapping):
        options = {one if isinstance(one, str) else f"{one:,}": one for one in options}
    # The widget holds only the labels, since it cannot tell None from no choice, or 1 from "1".
    shown = next((name for name, one in options.items() if one == value), next(iter(options), ""))
    part = control(pn.widgets.Select, label, shown, lambda name: change(options[name]), options=list(options), **params)
    return replace(part, value=options.get(shown))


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
