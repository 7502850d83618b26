"""Panel components in which users' text stays text. Screens show data through these alone."""

import io
from collections.abc import Callable, Iterable
from typing import Any

import panel as pn
import param
from markupsafe import escape
from panel.reactive import ReactiveHTML

from fairlab.report.html import STYLE, explained
from fairlab.ui.theme import PLOT_STYLES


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


def beside(*parts: tuple[int, list[Any]]) -> pn.FlexBox:
    """Columns, each given as (least width, items), that share any further room and wrap in a narrow notebook cell."""
    columns = [column(*items, styles={"flex": f"{width} 1 {width}px", "min-width": "0"}) for width, items in parts]
    return pn.FlexBox(*columns, sizing_mode="stretch_width")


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
