"""Loads the browser side of the widgets from the installed packages, never from the network."""

import builtins
from typing import Any

import holoviews as hv
import panel as pn
from bokeh.models import ImportedStyleSheet
from panel.io.notebook import load_notebook, replace_inline_css
from panel.reactive import Reactive

from fairlab.ui.theme import NOTEBOOK_CSS

EXTENSIONS = ("tabulator", "filedropper")


def in_notebook() -> bool:
    return hasattr(builtins, "__IPYTHON__")


def load_extension() -> None:
    """In a notebook this writes the scripts into the output of the current cell."""
    if in_notebook():
        _inline_stylesheets()
        _write_scripts()
    else:
        pn.extension(*EXTENSIONS)
    hv.Store.set_current_backend("bokeh")


def _write_scripts() -> None:
    from IPython import get_ipython

    shell: Any = get_ipython()
    home = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")

    # Running the cell again clears its output but repeats no import, and a reloaded page would then stay blank.
    def write_again(cell: Any) -> None:
        if home is not None and cell.cell_id == home:
            load_notebook(inline=True)

    pn.extension(*EXTENSIONS, inline=True, global_css=[NOTEBOOK_CSS])
    shell.events.register("pre_run_cell", write_again)


def _inline_stylesheets() -> None:
    # Panel inlines stylesheets when a cell is first drawn, but links to its CDN in later updates and inside
    # ipywidgets. It has no public switch for that, so this wraps a private method; a browser test guards it.
    original = Reactive._get_properties

    def inlined(self: Reactive, doc: Any) -> dict[str, Any]:
        properties = original(self, doc)
        if "stylesheets" in properties:
            properties["stylesheets"] = [
                replace_inline_css(sheet) if isinstance(sheet, ImportedStyleSheet) else sheet
                for sheet in properties["stylesheets"]
            ]
        return properties

    Reactive._get_properties = inlined
