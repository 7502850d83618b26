"""The served page: a workbench of its own for each visitor."""

import ctypes
import gc
import platform
import threading
from functools import cached_property
from typing import Any

import panel as pn
import pyarrow
from panel.io.resources import LOCAL_DIST, patch_stylesheet

from fairlab._utils.limits import limit
from fairlab.ui.keeping import Keeper, KeptView, Shelf, Visitor
from fairlab.ui.notebook import EXTENSIONS, rewrite_stylesheets
from fairlab.ui.state import Changes, State
from fairlab.ui.widgets import PAGE_CSS, column
from fairlab.ui.workbench import Workbench


class Site:
    """What all visitors share: the table on which they start, its results, and the shelf for their own work."""

    def __init__(self, start: Changes, shelf: Shelf) -> None:
        self._changes, self._shelf = start, shelf
        self._open: dict[str, Keeper] = {}
        self._tidying: threading.Timer | None = None
        rewrite_stylesheets(_from_this_server)

    @cached_property
    def _start(self) -> State:
        # Made on first use, because it asks CUDA for its devices, which must not happen before a fork.
        return State(**self._changes)

    @property
    def full(self) -> bool:
        return len(self._open) >= limit("pages")

    def warm_up(self) -> None:
        """Open the first screen for nobody, so that its code is loaded and its results are ready for visitors."""
        Workbench(State(self._start, **self._start.snapshot)).__panel__()

    def page(self) -> pn.Column:
        """One visitor's page."""
        pn.extension(*EXTENSIONS, global_css=[PAGE_CSS])
        _serve_styles_locally()
        visitor = Visitor()
        keeper = Keeper(self._shelf, visitor.owner, visitor.resumes, self._start)
        self._open[name := keeper.page] = keeper
        pn.state.on_session_destroyed(lambda _: self._leave(name))
        return column(KeptView(keeper, visitor).__panel__(), Workbench(keeper.state).__panel__())

    def heartbeat(self) -> None:
        """Tell the shelf which pages are open. A timer of a page's own would hold on to it after it has closed."""
        for keeper in self._open.values():
            keeper.touch()

    def _leave(self, name: str) -> None:
        self._open.pop(name).state.close()
        # Once for all who leave together, when their jobs have stopped and the server has let go of their pages.
        if self._tidying is not None:
            self._tidying.cancel()
        self._tidying = threading.Timer(3, _return_memory)
        self._tidying.daemon = True
        self._tidying.start()


def _from_this_server(sheet: Any) -> Any:
    patch_stylesheet(sheet, LOCAL_DIST)
    return sheet


def _serve_styles_locally() -> None:
    # Panel learns where its styles are served only while it writes the HTML. A session that the socket makes anew,
    # after a slow load or in another worker, would take them from a CDN. A browser test guards this private name.
    pn.state.curdoc._template_variables["dist_url"] = LOCAL_DIST


def _return_memory() -> None:
    gc.collect()
    # The allocators keep what threads have freed, so the server would grow with every class.
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
