"""What `fairlab serve` does."""

import ipaddress
import secrets
import sys
from argparse import Namespace

import panel as pn

from fairlab.analysis.source import READ_OPTIONS
from fairlab.cli.options import given
from fairlab.ui.server import page
from fairlab.ui.state import from_example, from_file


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
