"""The look of the workbench, in a light and a dark theme."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

import panel as pn
from panel.theme import Design, Inherit, Theme

from fairlab.report.html import COLOURS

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
