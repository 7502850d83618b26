"""A long table that can be paged, sorted and searched, and that reports rows by id."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd
import panel as pn
import param
from markupsafe import Markup, escape
from panel.io import JSCode

from fairlab._utils.frames import EXACT_FLOATS
from fairlab.report.html import cell_text, explained
from fairlab.ui.widgets import Text, column, controls

_CSS = """
.tabulator-col, .tabulator-cell, .tabulator-page { font-size: 12.5px; }
.tabulator .tabulator-footer .tabulator-page.active { color: var(--fl-accent) !important; font-weight: 600; }
abbr { text-decoration: underline dotted; }
.tabulator-col small { display: block; font-weight: normal; color: var(--fl-soft); }
"""
# A text node, so that users' text stays text. Tabulator's own "plaintext" would show a missing value as NaN.
_CELL = JSCode("""(cell) => {
    const value = cell.getValue() ?? NaN, number = typeof value === "number", whole = Number.isInteger(value)
    return document.createTextNode(Number.isNaN(value) ? "" : number && !whole ? +value.toPrecision(12) : value)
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
    `badges` gives, for columns that hold only fairlab's own words, the markup to show for each word.
    """

    selected = param.List()

    def __init__(
        self,
        *,
        index: str | None = None,
        page_size: int = 10,
        search: bool = True,
        selectable: bool = False,
        on_tap: Callable[[Hashable], None] | None = None,
        badges: dict[str, dict[str, str]] | None = None,
    ) -> None:
        super().__init__()
        self._badges = badges or {}
        self._index, self._page_size, self._selectable, self._on_tap = index, page_size, selectable, on_tap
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
            page_size=self._page_size,
            show_index=False,
            disabled=True,
            selectable="checkbox-single" if self._selectable else False,
            layout="fit_data_stretch",
            theme="simple",
            sizing_mode="stretch_width",
            stylesheets=[_CSS],
        )
        table.param.watch(lambda event: setattr(self, "selected", self._ids_at(event.new)), "selection")
        if (on_tap := self._on_tap) is not None:
            table.on_click(lambda event: on_tap(self._ids_at([event.row])[0]))
        return table

    @property
    def query(self) -> str:
        """What is being searched for. A new search clears the selection."""
        return self._search.value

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
