"""The served page: a workbench of its own for each visitor."""

import ctypes
import gc
import ipaddress
import platform
import secrets
import sys
import threading
from argparse import Namespace

import panel as pn
import pyarrow
from markupsafe import Markup

from fairlab.report.command import given
from fairlab.report.source import READ_OPTIONS
from fairlab.ui.notebook import EXTENSIONS
from fairlab.ui.state import Changes, State, from_example, from_file
from fairlab.ui.widgets import Text, column
from fairlab.ui.workbench import Workbench

_BANNER = Markup("<b>fairlab</b> &nbsp; Who is alike, were they treated alike, and which rules discriminate?")


def page(start: Changes | None = None) -> pn.Column:
    """One visitor's page, on Adult unless `start` holds other data."""
    pn.extension(*EXTENSIONS, disconnect_notification="The connection to fairlab was lost. Reload the page.")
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


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def serve(arguments: Namespace) -> None:
    """What `fairlab serve` does, until interrupted."""
    file, address, port = arguments.file, arguments.address, arguments.port
    if file is None:
        start = from_example("adult")
    else:
        start = from_file(file.name, file.read_bytes(), **given(arguments, READ_OPTIONS))
    login = {}
    if arguments.basic_auth:
        login = {"basic_auth": arguments.basic_auth, "cookie_secret": secrets.token_hex()}
    elif not _is_loopback(address):
        seen = "" if file is None else f" and see {file.name}"
        warning = f"Anyone who can reach {address}:{port} can use this page{seen}. Set a password with --basic-auth."
        print(f"Warning: {warning}", file=sys.stderr, flush=True)
    origins = [f"{host}:{port}" for host in ("localhost", "127.0.0.1", address)]
    pn.serve(
        {"/": lambda: page(start)},
        address=address,
        port=port,
        websocket_origin=origins + arguments.allow_websocket_origin,
        show=not arguments.no_browser,
        title="fairlab",
        num_procs=arguments.num_procs,
        unused_session_lifetime_milliseconds=5_000,
        check_unused_sessions_milliseconds=2_000,
        **login,
    )
