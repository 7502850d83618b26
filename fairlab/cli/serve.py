"""What `fairlab serve` does."""

import errno
import ipaddress
import json
import multiprocessing
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from argparse import Namespace
from multiprocessing.managers import BaseManager
from pathlib import Path
from typing import Any

import panel as pn
from tornado.process import task_id

from fairlab.analysis.source import READ_OPTIONS
from fairlab.cli.options import PASSWORD, given
from fairlab.errors import InputError
from fairlab.ui.keeping import Shelf, new_shelf
from fairlab.ui.server import Site
from fairlab.ui.state import from_example, from_file


def serve(arguments: Namespace) -> None:
    """What `fairlab serve` does, until interrupted."""
    file, address, port = arguments.file, arguments.address.strip("[]"), arguments.port
    login = login_settings(arguments.basic_auth)
    if file is None:
        start = from_example("adult")
    else:
        start = from_file(file.name, file.read_bytes(), **given(arguments, READ_OPTIONS))
    if not login and not _is_loopback(address):
        seen = "" if file is None else f" and see {file.name}"
        warning = f"Anyone who can reach {_host(address, port)} can use this page{seen}."
        print(f"Warning: {warning} Set a password with --basic-auth.", file=sys.stderr, flush=True)
    site = Site(start, new_shelf() if arguments.num_procs == 1 else prepare_workers())
    server = _listen(site, address, port, arguments.allow_websocket_origin, num_procs=arguments.num_procs, **login)
    # From here on, this runs in each worker.
    if not task_id():
        url = "http://" + _host("localhost" if address in ("0.0.0.0", "::", "") else address, server.port)
        print(f"fairlab is at {url}", flush=True)
        if not arguments.no_browser:
            server.io_loop.add_callback(webbrowser.open, url)
    server.io_loop.add_callback(site.warm_up)
    server.start()
    server.io_loop.start()
    if task_id() is not None:
        os._exit(0)  # the exit handlers are the parent's


def _listen(site: Site, address: str, port: int, origins: list[str], **settings: Any) -> Any:
    if not 0 <= port < 2**16:
        raise InputError(f"There is no port {port}. Choose one from 1 to 65535.")
    # Bokeh cannot parse an IPv6 origin, but it honours one that is in its list.
    ipv6 = [origin for origin in origins if origin.startswith("[")]
    try:
        server: Any = pn.serve(
            {"/": lambda: site.page()},
            address=address,
            port=port,
            websocket_origin=[origin for origin in origins if origin not in ipv6],
            title="fairlab",
            location=False,
            start=False,
            show=False,
            verbose=False,
            unused_session_lifetime_milliseconds=15_000,
            check_unused_sessions_milliseconds=2_000,
            **settings,
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use, perhaps by another fairlab. Choose one with --port.") from error
        if error.errno == errno.EADDRNOTAVAIL or isinstance(error, socket.gaierror):
            raise InputError(f"{address} is not an address of this machine. Check --address.") from error
        raise InputError(f"Cannot listen on {_host(address, port)}: {error.strerror}.") from error
    own = (_host(name, server.port) for name in ("localhost", "127.0.0.1", "::1", address))
    server._tornado.websocket_origins.update(own, ipv6)
    return server


def _host(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


_FILE_ENDINGS = {".json", ".txt", ".csv", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env"}


def login_settings(basic_auth: str | None) -> dict[str, Any]:
    """Panel's arguments for the login that the flag, or else the environment, asks for; none if neither does."""
    accepted = os.environ.get(PASSWORD) if basic_auth is None else _accepted(basic_auth)
    if accepted is None:
        return {}
    if not accepted:
        raise InputError(f"The password is empty. Give one with --basic-auth or {PASSWORD}, or leave both out.")
    # Panel's own pages fetch their pictures from a CDN.
    page = str(Path(__file__).with_name("login.html"))
    pages = {"login_template": page, "logout_template": page}
    return {"basic_auth": accepted, "cookie_secret": secrets.token_hex(), **pages}


def _accepted(given: str) -> str | dict[str, str]:
    """A file is read here and once. Panel would take the name of a missing file as the password."""
    if os.path.isfile(given):
        return _users(Path(given))
    if Path(given).suffix.lower() in _FILE_ENDINGS or "/" in given or os.sep in given or os.path.isdir(given):
        raise InputError(
            f"--basic-auth names a file that is not there: {given}. If that is the password itself, put it in "
            f"the environment variable {PASSWORD}."
        )
    return given


def _users(path: Path) -> dict[str, str]:
    wanted = f'{path} must be JSON of the form {{"user": "password"}}, with no name or password empty.'
    try:
        users = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(wanted) from error
    if not (isinstance(users, dict) and users and all(isinstance(t, str) and t for t in (*users, *users.values()))):
        raise InputError(wanted)
    return users


class _ShelfServer(BaseManager):
    pass


_ShelfServer.register("Shelf", Shelf)


def prepare_workers() -> Shelf:
    """Call before the fork. Gives a shelf that every worker reaches, since a reload may land on any of them."""
    if not hasattr(os, "fork"):
        raise InputError("--num-procs needs a system that can fork, which Windows cannot. Leave it out.")
    _end_children_with_parent()
    manager: Any = _ShelfServer(ctx=multiprocessing.get_context("fork"))
    manager.start()
    return new_shelf(manager.Shelf)


def _end_children_with_parent() -> None:
    """Only the parent holds a pipe open, so its children see it close however the parent ends."""
    reading, writing = (os.fdopen(end, mode) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))

    def wait() -> None:
        os.read(reading.fileno(), 1)
        os._exit(0)

    def in_child() -> None:
        writing.close()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=wait, daemon=True).start()

    os.register_at_fork(after_in_child=in_child)
    # An orderly exit, which removes the shelf's socket.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
