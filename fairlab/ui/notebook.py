"""The widgets in a notebook: their scripts, from the installed packages, and their link to the kernel."""

import builtins
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import holoviews as hv
import panel as pn
import param
from bokeh.core.serialization import UnknownReferenceError
from bokeh.models import ImportedStyleSheet
from panel.io.notebook import load_notebook, replace_inline_css
from panel.io.resources import CDN_DIST, patch_stylesheet
from panel.reactive import Reactive, ReactiveHTML, Syncable

from fairlab.ui.parts import NOTEBOOK_CSS

EXTENSIONS = ("tabulator", "filedropper")


def in_notebook() -> bool:
    return hasattr(builtins, "__IPYTHON__")


class Greeting(ReactiveHTML):
    """Calls the kernel when a browser draws it and after each gesture, and says so while no answer comes."""

    call = param.String(doc="A name for this drawing, a space, and the number of the call.")
    answer = param.String(doc="The last call that the kernel has heard.")

    _template = (
        '<div id="line" role="status" style="padding: 8px 0; font-size: 13px; color: var(--jp-warn-color0, #b84a00)">'
        "</div>"
    )
    _scripts = {  # noqa: RUF012
        "render": """
            const drawing = (model.drawing ??= Math.random().toString(36)), root = view.root.model.id
            // Panel would send each of the kernel's updates back to it, where a late one undoes a newer change.
            for (const link of model.document.roots().filter((part) => part.type.endsWith("CommManager"))) {
                const links = Object.getPrototypeOf(link), send = (links._send_any ??= links._document_changed)
                links._document_changed = function (event) { if (event.sync) send.call(this, event) }
            }
            const drawn = () => data.answer.startsWith(drawing + " ")
            const call = () => (data.call = drawing + " " + (model.calls = (model.calls ?? 0) + 1))
            state.show = (silent = false) => {
                // JupyterLab's extension forgets an output when its kernel ends.
                state.linked ||= window.PyViz?.kernels?.[root] !== undefined
                const ended = state.linked && window.PyViz.kernels[root] === undefined
                const rerun = "run the cells down to this one."
                line.textContent = !drawn()
                    ? "fairlab appears here when the kernel answers. If it has been restarted, " + rerun
                    : ended ? "The kernel has ended, so this view is no longer live. To go on, " + rerun
                    : "The kernel is not answering, so this view may be out of date. If it has been restarted, " + rerun
                line.hidden = drawn() && !ended && !silent
                const body = view.parent.child_views[1].el
                body.style.opacity = line.hidden ? "" : "0.45"
                body.inert = ended
                return ended
            }
            const greet = (attempt) => {
                if (drawn() || attempt > 5) return
                call()
                setTimeout(greet, 500 * 2 ** attempt, attempt + 1)
            }
            const ask = () => {
                if (state.asked) return
                state.asked = Date.now()
                call()
            }
            for (const gesture of ["click", "keyup"]) view.parent.el.addEventListener(gesture, ask)
            clearInterval(state.timer)
            state.timer = setInterval(() => {
                if (state.show(state.asked && Date.now() - state.asked > 5000)) clearInterval(state.timer)
            }, 500)
            state.show()
            greet(0)
        """,
        "answer": "state.asked = null; state.show()",
        "remove": "clearInterval(state.timer)",
    }


# Plain HTML, since without the extension no component is drawn. Only the extension sets `widget_manager`.
_WITHOUT_EXTENSION = """
<p id="fairlab-{ref}" hidden>fairlab's widgets need the JupyterLab extension <code>pyviz_comms</code>, which this
JupyterLab lacks. Run <code>pip install pyviz_comms</code> in the environment that runs JupyterLab itself, not the
kernel's, and restart JupyterLab. Or start it with <code>fairlab lab</code>.</p>
<script>setTimeout(() => {{
  const lacking = document.getElementById("jupyter-config-data") && !window.PyViz?.widget_manager
  if (lacking) document.getElementById("fairlab-{ref}").hidden = false
}}, 500)</script>
"""


class _Output(pn.Column):
    """The outermost layout of a cell's output."""

    def _render_mimebundle(self, model: Any, *arguments: Any) -> Any:
        bundle, metadata = super()._render_mimebundle(model, *arguments)
        bundle["text/html"] += _WITHOUT_EXTENSION.format(ref=model.id)
        return bundle, metadata

    def _on_msg(self, ref: str, manager: Any, message: dict[str, Any]) -> None:
        # A browser sends what happens while the kernel is busy as one patch, and Bokeh drops a whole patch for one
        # event from a plot that has since been replaced. Taken singly, a click does not go down with it.
        for event in message["content"]["events"]:
            super()._on_msg(ref, manager, message | {"content": {"events": [event]}})


def when_connected(layout: pn.Column) -> pn.Column:
    """`layout`, sent afresh whenever a browser draws the cell's output and reaches the kernel.

    A notebook stores an output as it was first drawn, and loses the updates that are sent before the browser has
    drawn it. So the output itself holds one line, and none of the analyst's rows.
    """
    greeting, body = Greeting(sizing_mode="stretch_width", margin=0), pn.Column(sizing_mode="stretch_width")

    def send(event: param.parameterized.Event) -> None:
        if event.new.partition(" ")[0] != greeting.answer.partition(" ")[0]:
            body.objects = []
            body.objects = [layout]
        greeting.answer = event.new

    greeting.param.watch(send, "call")
    return _Output(greeting, body, sizing_mode="stretch_width")


def as_ipywidget(layout: pn.Column) -> Any:
    """`layout`, to place among ipywidgets."""
    widget = pn.ipywidget(layout)
    widget.layout.width = "100%"

    def hear(*message: Any) -> None:
        with suppress(UnknownReferenceError):  # an event from a plot that has since been replaced
            widget._sync_model(*message)

    widget.on_msg(widget._sync_model, remove=True)
    widget.on_msg(hear)
    return widget


def load_extension() -> None:
    """In a notebook this writes the scripts into the output of the current cell."""
    if in_notebook():
        rewrite_stylesheets(_inlined)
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


def _inlined(sheet: Any) -> Any:
    patch_stylesheet(sheet, CDN_DIST)  # Panel inlines a link in this form alone
    return replace_inline_css(sheet)


@cache
def rewrite_stylesheets(rewrite: Callable[[Any], Any]) -> None:
    """Pass every stylesheet that a component links to through `rewrite`, so that none comes from Panel's CDN."""

    # Panel corrects the links when a page is first drawn, but not in every later update, nor inside ipywidgets.
    # It has no public switch for that, so this wraps the two private methods that add links; browser tests guard it.
    def rewritten(original: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
        def method(*arguments: Any, **keywords: Any) -> dict[str, Any]:
            properties = original(*arguments, **keywords)
            if "stylesheets" in properties:
                sheets = properties["stylesheets"]
                properties["stylesheets"] = [rewrite(s) if isinstance(s, ImportedStyleSheet) else s for s in sheets]
            return properties

        return method

    Syncable._process_param_change = rewritten(Syncable._process_param_change)
    Reactive._get_properties = rewritten(Reactive._get_properties)
