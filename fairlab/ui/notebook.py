"""The widgets in a notebook: their scripts, from the installed packages, and their link to the kernel."""

import builtins
from collections.abc import Callable
from functools import cache
from typing import Any

import holoviews as hv
import panel as pn
import param
from bokeh.models import ImportedStyleSheet
from panel.io.notebook import load_notebook, replace_inline_css
from panel.reactive import ReactiveHTML, Syncable

from fairlab.ui.widgets import NOTEBOOK_CSS

EXTENSIONS = ("tabulator", "filedropper")


def in_notebook() -> bool:
    return hasattr(builtins, "__IPYTHON__")


class Greeting(ReactiveHTML):
    """Calls the kernel each time that a browser draws it, and says what to do until the kernel answers."""

    call = param.String(doc="A name for this drawing, a space, and the number of the attempt.")
    answer = param.String(doc="The name that the kernel has heard.")

    _template = (
        '<div id="line" style="padding: 8px 0; font-size: 13px; color: var(--jp-ui-font-color2, gray)">'
        "fairlab appears here when the kernel answers. If it has been restarted, run the cells down to this one.</div>"
    )
    _scripts = {  # noqa: RUF012
        "render": """
            model.drawing ??= Math.random().toString(36)
            const call = (attempt) => {
                line.hidden = data.answer == model.drawing
                if (line.hidden || attempt > 5) return
                data.call = model.drawing + " " + attempt
                setTimeout(call, 500 * 2 ** attempt, attempt + 1)
            }
            call(0)
        """,
        "answer": "line.hidden = data.answer == model.drawing",
    }


def when_connected(layout: pn.Column) -> pn.Column:
    """`layout`, sent afresh whenever a browser draws the cell's output and reaches the kernel.

    A notebook stores an output as it was first drawn, and loses the updates that are sent before the browser has
    drawn it. So the output itself holds one line, and none of the analyst's rows.
    """
    greeting, body = Greeting(sizing_mode="stretch_width", margin=0), pn.Column(sizing_mode="stretch_width")

    def send(event: param.parameterized.Event) -> None:
        drawing = event.new.partition(" ")[0]
        if drawing != greeting.answer:
            body.objects = []
            body.objects = [layout]
            greeting.answer = drawing

    greeting.param.watch(send, "call")
    return pn.Column(greeting, body, sizing_mode="stretch_width")


def load_extension() -> None:
    """In a notebook this writes the scripts into the output of the current cell."""
    if in_notebook():
        rewrite_stylesheets(replace_inline_css)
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


@cache
def rewrite_stylesheets(rewrite: Callable[[Any], Any]) -> None:
    """Pass every stylesheet that a component links to through `rewrite`, so that none comes from Panel's CDN."""
    # Panel corrects the links when a page is first drawn, but not in every later update, nor inside ipywidgets.
    # It has no public switch for that, so this wraps a private method; the browser tests guard it.
    original = Syncable._process_param_change

    def rewritten(self: Syncable, params: dict[str, Any]) -> dict[str, Any]:
        properties = original(self, params)
        if "stylesheets" in properties:
            sheets = properties["stylesheets"]
            properties["stylesheets"] = [rewrite(s) if isinstance(s, ImportedStyleSheet) else s for s in sheets]
        return properties

    Syncable._process_param_change = rewritten
