"""The parts of which every screen is described, and their look. In them, users' text stays text.

A screen is a function of the state that yields parts; `view.Page` keeps Panel's components in step with them. A part
is a sentence, `Markup`, a DataFrame for a small table, a `Part`, a sequence of parts, or another such function.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.resources import files
from typing import Any

import pandas as pd
import panel as pn
from markupsafe import Markup
from panel.theme import Design, Inherit, Theme

from fairlab.report.html import COLOURS, STYLE, explained, headline_html, table_html

Parts = Iterable[Any]
Action = Callable[..., Any]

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
    return row(*parts, stylesheets=[sheet], **params)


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
