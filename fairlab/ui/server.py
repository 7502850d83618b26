"""The served page: a workbench of its own for each visitor."""

import ctypes
import gc
import platform
import threading
from functools import cache, cached_property

import panel as pn
import pyarrow
from panel.io.resources import LOCAL_DIST

from fairlab.ui.keeping import HEARTBEAT_SECONDS, Keeper, KeptView, Shelf, Visitor, new_shelf
from fairlab.ui.notebook import EXTENSIONS
from fairlab.ui.state import Changes, State, from_example
from fairlab.ui.widgets import PAGE_CSS, column
from fairlab.ui.workbench import Workbench


class Site:
    """What all visitors share: the table on which they start, its results, and the shelf for their own work."""

    def __init__(self, start: Changes, shelf: Shelf) -> None:
        self._changes, self._shelf = start, shelf

    @cached_property
    def _start(self) -> State:
        # Made on first use, because it asks CUDA for its devices, which must not happen before a fork.
        return State(**self._changes)

    def warm_up(self) -> None:
        """Open the first screen for nobody, so that its code is loaded and its results are ready for visitors."""
        Workbench(State(self._start, **self._start.snapshot)).__panel__()

    def page(self) -> pn.Column:
        """One visitor's page."""
        pn.extension(*EXTENSIONS, global_css=[PAGE_CSS])
        _serve_styles_locally()
        visitor = Visitor()
        keeper = Keeper(self._shelf, visitor.owner, visitor.resumes, self._start)
        pn.state.add_periodic_callback(keeper.touch, 1_000 * HEARTBEAT_SECONDS)
        pn.state.on_session_destroyed(lambda _: _leave(keeper.state))
        return column(KeptView(keeper, visitor).__panel__(), Workbench(keeper.state).__panel__())


@cache
def _adult() -> Site:
    return Site(from_example("adult"), new_shelf())


def page() -> pn.Column:
    """One visitor's page, on Adult."""
    return _adult().page()


def _serve_styles_locally() -> None:
    # Panel learns where its styles are served only while it writes the HTML. A session that the socket makes anew,
    # after a slow load or in another worker, would take them from a CDN. A browser test guards this private name.
    prefix = f"{pn.state.rel_path}/" if pn.state.rel_path else ""
    pn.state.curdoc._template_variables["dist_url"] = prefix + LOCAL_DIST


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
