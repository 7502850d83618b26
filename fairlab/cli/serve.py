"""What `fairlab serve` does."""

import errno
import ipaddress
import os
import socket
import sys
import webbrowser
from argparse import Namespace
from typing import Any

import panel as pn
from tornado.process import task_id

from fairlab.analysis.source import READ_OPTIONS
from fairlab.cli.login import login_settings
from fairlab.cli.options import given
from fairlab.cli.workers import prepare_workers
from fairlab.errors import InputError
from fairlab.ui.keeping import new_shelf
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
