"""The served page: a workbench of its own for each visitor."""

import ctypes
import gc
import platform
import threading

import panel as pn
import pyarrow
from markupsafe import Markup

from fairlab.ui.notebook import EXTENSIONS
from fairlab.ui.state import Changes, State, from_example
from fairlab.ui.theme import PAGE_CSS
from fairlab.ui.widgets import Text, column
from fairlab.ui.workbench import Workbench

_BANNER = Markup("<b>fairlab</b> &nbsp; Who is alike, were they treated alike, and which rules discriminate?")


def page(start: Changes | None = None) -> pn.Column:
    """One visitor's page, on Adult unless `start` holds other data."""
    pn.extension(
        *EXTENSIONS,
        global_css=[PAGE_CSS],
        disconnect_notification="The connection to fairlab was lost. Reload the page.",
    )
    state = State(**(start or from_example("adult")))
    pn.state.on_session_destroyed(lambda _: _leave(state))
    banner = Text(_BANNER, margin=0, styles={"background": "#1f2933", "color": "white", "padding": "7px 10px"})
    return column(banner, Workbench(state).__panel__())


def _leave(state: State) -> None:
    state.close()
    # A moment later, when the jobs have stopped and the server has let go of the page.
    timer = threading.Timer(3, _return_memory)
    timer.daemon = True
    timer.start()


def _return_memory() -> None:
    gc.collect()
    # The allocators keep what threads have freed, so the server would grow with every class.
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
