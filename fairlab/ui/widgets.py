"""The components that every screen is made of, and their look. In them, users' text stays text."""

import io
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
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
from fairlab.report.html import COLOURS, STYLE, cell_text, explained

# Plots are drawn once, for a white page. The dark theme flips their lightness and keeps their hues, so a change of
# theme needs no redrawing and no plot needs a second palette.
_DARK = "--fl-scheme: dark; --fl-flip: invert(0.93) hue-rotate(180deg) saturate(1.25);"
NOTEBOOK_CSS = f'body[data-jp-theme-light="false"], body.vscode-dark {{ {_DARK} }}'
PAGE_CSS = f"""
@media (prefers-color-scheme: dark) {{ :root {{ {_DARK} }} }}
{COLOURS}
body {{ background: var(--fl-paper); --fl-page-height: calc(100vh - 32px); }}
"""
PLOT_STYLES = {"filter": "var(--fl-flip, none)"}


def _css(name: str) -> str:
    return files("fairlab.ui").joinpath("css", f"{name}.css").read_text(encoding="utf-8")


ROOT_CSS = COLOURS + _css("root")
_SHEETS = {
    pn.widgets.Widget: _css("widget"),
    pn.Tabs: _css("tabs"),
    pn.widgets.MultiChoice: _css("picker"),
    pn.widgets.FileDropper: _css("dropper"),
    pn.widgets.Tabulator: _css("grid"),
    pn.indicators.Progress: _css("progress"),
    **dict.fromkeys((pn.widgets.FloatSlider, pn.widgets.IntSlider, pn.widgets.RangeSlider), _css("slider")),
    **dict.fromkeys(
        (pn.widgets.Button, pn.widgets.Toggle, pn.widgets.FileDownload, pn.widgets.RadioButtonGroup), _css("button")
    ),
}


class _Look(Design):
    # Panel's themes would send their own colours along with every component.
    _themes = {"default": Theme, "dark": Theme}  # noqa: RUF012
    modifiers = {kind: {"stylesheets": [Inherit, css]} for kind, css in _SHEETS.items()}  # noqa: RUF012


@contextmanager
def themed() -> Iterator[None]:
    """Components that are made inside get fairlab's look. The user's own, in the same notebook, keep theirs."""
    before, pn.config.design = pn.config.design, _Look
    try:
        yield
    finally:
        pn.config.design = before


class Text(pn.pane.HTML):
    """A sentence (escaped, with terms explained on hover) or `Markup`. It takes no room while empty.

    `kind` is "lead", "heading", "note", "caution", "error", "done", or "" for tables and other markup.
    """

    priority = False  # never chosen by `pn.panel`

    def __init__(self, text: str = "", kind: str = "", **params: Any) -> None:
        params = {"sizing_mode": "stretch_width", "margin": (4, 10), **params}
        super().__init__(disable_math=True, stylesheets=[STYLE], **params)
        self._kind = kind
        self.say(text)

    def say(self, text: str, kind: str | None = None) -> None:
        self.param.update(object=f'<div class="{kind or self._kind}">{explained(text)}</div>', visible=bool(text))


def column(*items: Any, **params: Any) -> pn.Column:
    """A column that fills the width it is given, or has the `width` passed."""
    return pn.Column(*items, **{"sizing_mode": None if "width" in params else "stretch_width", **params})


def row(*items: Any, **params: Any) -> pn.Row:
    """Parts that share the width."""
    return pn.Row(*items, **{"sizing_mode": "stretch_width", **params})


def beside(*parts: tuple[int, list[Any]]) -> pn.Row:
    """Columns, each given as (least width, items), that share any further room and wrap in a narrow notebook cell."""
    columns = [column(*items, styles={"flex": f"{width} 1 {width}px", "min-width": "0"}) for width, items in parts]
    # In a FlexBox, plots lose their size for good once something outside it is unfolded.
    return row(*columns, min_width=0, styles={"flex-wrap": "wrap"})


def controls(*items: Any) -> pn.FlexBox:
    """Controls of fixed widths, wrapping in a narrow notebook cell."""
    return pn.FlexBox(*items, align_items="flex-end", sizing_mode="stretch_width")


def with_actions(content: Any, *buttons: Any) -> pn.FlexBox:
    """A finding or a caution with buttons at its right, or beneath it in a narrow window."""
    text = column(content, styles={"flex": "1 1 340px", "min-width": "0"})
    return pn.FlexBox(text, *buttons, align_items="center", sizing_mode="stretch_width")


def card(*items: Any, **params: Any) -> pn.Column:
    """A bordered box."""
    styles = {"border": "1px solid var(--fl-line)", "border-radius": "6px", "padding": "6px 2px"}
    return column(*items, **{"styles": styles, "margin": (4, 10), **params})


def folded(title: str, *items: Any, opened: bool = False) -> pn.Column:
    """A title, and a body that a click on it shows or hides. The result's items are those two."""
    body = column(*items, visible=opened)
    toggle = button(title, lambda: setattr(body, "visible", not body.visible), margin=(2, 10))

    def turn(*_: Any) -> None:
        toggle.css_classes = ["quiet", "fold", *["opened"] * body.visible]

    turn()
    body.param.watch(turn, "visible")
    return column(toggle, body)


def growing(height: int, most: float = 2) -> dict[str, Any]:
    """Parameters for a `plot_pane` of this height, which a tall window makes up to `most` times as high."""
    # What a window has beyond a laptop's 768 pixels goes mostly to the plot.
    tallest = f"clamp({height}px, {height}px + 80vh - 614px, {most * height:.0f}px)"
    return {"height": height, "styles": PLOT_STYLES | {"height": tallest, "flex": "0 0 auto"}}


def plot_pane(height: int = 300, *, grow: bool = False) -> pn.pane.HoloViews:
    """A pane for a plot made with `plots.style.frame`; set its `object`. With `grow`, a tall window makes it taller."""
    size = growing(height) if grow else {"height": height, "styles": PLOT_STYLES}
    # Without a design, which Panel would try to set on the Bokeh figure when the pane is resized or hidden.
    return pn.pane.HoloViews(None, linked_axes=False, design=None, sizing_mode="stretch_width", margin=(4, 10), **size)


def button(
    label: str, action: Callable[[], None], *, primary: bool = False, quiet: bool = False, **params: Any
) -> pn.widgets.Button:
    """A button; a `quiet` one looks like a link. Wrap an action that can fail in `View._guarded`."""
    params = {"color": "primary" if primary else "default", "css_classes": ["quiet"] * quiet, **params}
    return pn.widgets.Button(label=label, on_click=lambda _: action(), **params)


def download(label: str, filename: str, content: Callable[[], str], **params: Any) -> pn.widgets.FileDownload:
    """A button that saves `content()`. CSV files get a BOM, without which Excel misreads UTF-8."""
    encoding = "utf-8-sig" if filename.endswith(".csv") else "utf-8"
    params |= {"label": label, "filename": filename}
    return pn.widgets.FileDownload(callback=lambda: io.BytesIO(content().encode(encoding)), **params)


class Tick(ReactiveHTML):
    """A check box whose label can be clicked and read aloud, which Bokeh's cannot. The label is HTML."""

    label = param.String()
    value = param.Boolean()
    margin = param.Parameter((5, 10))

    _template = (
        '<label style="cursor: pointer; white-space: nowrap"><input id="box" type="checkbox" checked="${value}" '
        'style="vertical-align: middle; margin: 0 5px 1px 0; accent-color: var(--fl-accent)">'
        "</input>{{ label }}</label>"
    )
    _dom_events = {"box": ["change"]}  # noqa: RUF012


class NamePicker(pn.widgets.MultiChoice):
    """Several of the user's names (columns, values). `MultiChoice` alone would read them as HTML."""

    def __init__(self, label: str, names: Iterable[Any] = (), chosen: Iterable[Any] = (), **params: Any) -> None:
        super().__init__(label=label, **params)
        self.offer(names, chosen)

    def offer(self, names: Iterable[Any], chosen: Iterable[Any] = ()) -> None:
        """Replace the choices; `value` is the list of chosen names."""
        options = {str(escape(name)): name for name in names}
        self.param.update(options=options, value=[name for name in chosen if name in options.values()])


_CSS = """
.tabulator-col, .tabulator-cell, .tabulator-page { font-size: 12.5px; }
.tabulator .tabulator-footer .tabulator-page.active { color: var(--fl-accent) !important; font-weight: 600; }
abbr { text-decoration: underline dotted; }
.tabulator-col small { display: block; font-weight: normal; color: var(--fl-soft); }
"""
# A text node, so that users' text stays text. Tabulator's own "plaintext" would show a missing value as NaN.
_CELL = JSCode("""(cell) => {
    const value = cell.getValue() ?? NaN, number = typeof value === "number", whole = Number.isInteger(value)
    const shown = number && !whole ? +value.toPrecision(Math.abs(value) < 1e5 ? 7 : 15) : value
    return document.createTextNode(Number.isNaN(value) ? "" : shown)
}""")


def _for_the_page(values: pd.Series) -> pd.Series:
    """Dates would reach the page as milliseconds, and long ids rounded. As ordered text they still sort as before."""
    if values.dtype.kind == "M" or (values.dtype.kind in "iu" and (values.abs() >= EXACT_FLOATS).any()):
        return values.astype("category").map(cell_text, na_action="ignore")
    return values


def _is_a_column(labels: pd.Index, rows: pd.DataFrame) -> bool:
    """As the id column is. The user's own column named "Line" is not, and so does not hide the file's lines."""
    first = labels[:10].astype(str).tolist()
    return any(name == labels.name and values.head(10).astype(str).tolist() == first for name, values in rows.items())


class Grid(pn.viewable.Viewer):
    """Shows a frame whose index holds row ids. Only the page on display is sent to the browser.

    `index` is the heading under which the ids are shown, or None to hide them. With `selectable`, rows get
    check boxes and `selected` lists their ids. `on_tap` is called with the id of a row that is clicked.
    `badges` gives, for columns that hold only fairlab's own words, the markup to show for each word. With `fill`, the
    table is as high as the window less that many pixels, whatever the `page_size`.
    """

    selected = param.List()

    def __init__(
        self,
        *,
        index: str | None = None,
        page_size: int = 10,
        fill: int | None = None,
        search: bool = True,
        selectable: bool = False,
        on_tap: Callable[[Hashable], None] | None = None,
        badges: dict[str, dict[str, str]] | None = None,
    ) -> None:
        super().__init__()
        self._badges = badges or {}
        self._index, self._selectable, self._on_tap = index, selectable, on_tap
        self._size: dict[str, Any] = {"page_size": page_size, "stylesheets": [_CSS]}
        if fill is not None:  # a page is longer than a tall window, and scrolls
            tall = f":host {{ height: max(380px, 100vh - {fill}px) !important; flex: 0 0 auto !important; }}"
            self._size = {"page_size": 50, "configuration": {"height": "100%"}, "stylesheets": [_CSS, tall]}
        self._ids: pd.Index = pd.Index([])
        self._rows = pd.DataFrame()
        self._table = self._new_table({})
        self._holder = column()
        self._search = pn.widgets.TextInput(placeholder="Search, then Enter", width=220, visible=search)
        self._count = Text(kind="note", sizing_mode=None, align="center")
        self._search.param.watch(lambda _: self._filter(), "value")
        self._layout = column(*([controls(self._search, self._count)] if search else []), self._holder)

    def show(self, rows: pd.DataFrame, labels: pd.Index | None = None, subtitles: Sequence[str] = ()) -> None:
        """Replace the rows. Round figures first.

        `labels`, as `Source.row_labels` gives them, stand in the first column in place of the ids. `subtitles` has
        a word to show under each column's name.
        """
        self._ids = rows.index
        headings = [explained(str(name)) for name in rows.columns]
        for place, word in enumerate(subtitles):
            headings[place] += Markup("<small>{}</small>").format(word)
        # Internal field names, because Tabulator reads dots and markup in a name.
        fields = {f"c{place}": values for place, (_, values) in enumerate(rows.reset_index(drop=True).items())}
        if labels is None and self._index is not None:
            labels = rows.index.rename(self._index)
        if labels is not None and not _is_a_column(labels, rows):
            fields, headings = {"id": pd.Series(labels), **fields}, [escape(labels.name), *headings]
        self._rows = pd.DataFrame({field: _for_the_page(values) for field, values in fields.items()}, copy=False)
        titles = dict(zip(fields, map(str, headings), strict=True))
        if titles != self._table.titles:
            # Tabulator fails if its columns change while it is being drawn, so other columns get a new table.
            self.clear_selection()
            self._table = self._new_table(titles)
        self._filter()
        if self._holder.objects != [self._table]:
            self._holder.objects = [self._table]

    def _new_table(self, titles: dict[str, str]) -> pn.widgets.Tabulator:
        table = pn.widgets.Tabulator(
            self._rows.head(0),
            titles=titles,
            formatters={
                field: {"type": "lookup", **self._badges[title]} if title in self._badges else _CELL
                for field, title in titles.items()
            },
            pagination="remote",
            **self._size,
            show_index=False,
            disabled=True,
            selectable="checkbox-single" if self._selectable else False,
            layout="fit_data_stretch",
            theme="simple",
            sizing_mode="stretch_width",
        )
        table.param.watch(lambda event: setattr(self, "selected", self._ids_at(event.new)), "selection")
        if (on_tap := self._on_tap) is not None:
            table.on_click(lambda event: on_tap(self._ids_at([event.row])[0]))
        return table

    @property
    def query(self) -> str:
        """What is being searched for. A new search clears the selection."""
        return self._search.value

    @property
    def matching(self) -> pd.Index:
        """The ids of the rows that the search lets through, on all pages."""
        return self._ids[self._table.value.index]

    def clear_search(self) -> None:
        self._search.value = ""

    def clear_selection(self) -> None:
        self._table.selection = []

    def _filter(self) -> None:
        rows = self._rows
        for word in self._search.value.casefold().split():
            found = np.zeros(len(rows), dtype=bool)
            for field in rows.columns:
                codes, values = pd.factorize(rows[field])
                found |= np.array([*(word in cell_text(value).casefold() for value in values), False])[codes]
            rows = rows[found]
        self.clear_selection()
        self._table.param.update(value=rows, page=1)
        self._count.say(f"{len(rows):,} of {len(self._rows):,} rows match" if self._search.value else "")

    def _ids_at(self, positions: list[int]) -> list[Hashable]:
        return self._ids[self._table.value.index[positions]].tolist()

    def __panel__(self) -> pn.Column:
        return self._layout
