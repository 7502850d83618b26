"""What `fairlab serve` does."""

import asyncio
import errno
import getpass
import ipaddress
import json
import multiprocessing
import os
import secrets
import signal
import socket
import ssl
import sys
import threading
import webbrowser
from argparse import Namespace
from multiprocessing.managers import BaseManager
from pathlib import Path
from typing import Any

import panel as pn
from tornado.ioloop import PeriodicCallback
from tornado.process import task_id
from tornado.websocket import WebSocketClosedError

from fairlab._utils.arguments import given
from fairlab._utils.resources import PASSWORD
from fairlab.analysis.settings import READ_OPTIONS
from fairlab.errors import InputError
from fairlab.ui.keeping import new_shelf
from fairlab.ui.server import Login, Site, as_origin, guard, safe_settings
from fairlab.ui.shelf import HEARTBEAT_SECONDS, Shelf
from fairlab.ui.state import from_example, from_file

_EVERYWHERE = ("0.0.0.0", "::", "")
_ONE_PASSWORD = f"set one password with --ask-password or in the environment variable {PASSWORD}"


def serve(arguments: Namespace) -> None:
    """Serve the workbench until interrupted."""
    file, address = arguments.file, arguments.address.strip("[]")
    login, tls = _login(arguments), _tls(arguments.ssl_certfile, arguments.ssl_keyfile)
    if not _is_loopback(address):
        if login is None and not arguments.no_login:
            raise InputError(
                f"Anyone who can reach this machine could use the page{f' and read {file.name}' if file else ''}. "
                f"To keep them out, {_ONE_PASSWORD}, or name a file of users with --basic-auth. For an open class, "
                "or behind a proxy that logs people in, add --no-login."
            )
        if not tls and not arguments.use_xheaders:
            print("Passwords and tables travel unencrypted. --ssl-certfile adds TLS.", file=sys.stderr, flush=True)
    if file is None:
        start = from_example("adult")
    else:
        start = from_file(file.name, file.read_bytes(), **given(arguments, READ_OPTIONS))
    site = Site(start, new_shelf() if arguments.num_procs == 1 else _prepare_workers())
    root = f"/{arguments.prefix.strip('/')}/".replace("//", "/")
    settings = {"prefix": root, "root_path": root, "cookie_path": root, "use_xheaders": arguments.use_xheaders, **tls}
    if login is not None:
        settings |= {"auth_provider": login, "cookie_secret": secrets.token_hex()}
    origins = arguments.allow_websocket_origin
    server = _listen(site, address, arguments.port, origins, num_procs=arguments.num_procs, **settings)
    # From here on, this runs in each worker.
    if not task_id():
        host = _host("localhost" if address in _EVERYWHERE else address, server.port)
        url = f"{'https' if tls else 'http'}://{host}{root.removesuffix('/')}"
        print(f"fairlab is at {url}", flush=True)
        if not arguments.no_browser:
            server.io_loop.add_callback(webbrowser.open, url)
    server.io_loop.add_callback(site.warm_up)
    server.io_loop.add_callback(PeriodicCallback(site.heartbeat, 1_000 * HEARTBEAT_SECONDS).start)
    server.io_loop.asyncio_loop.set_exception_handler(_log_unless_left)
    server.start()
    server.io_loop.start()
    if task_id() is not None:
        os._exit(0)  # the exit handlers are the parent's


def _log_unless_left(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A visitor who closes the page while it is being written to is no fault."""
    if not isinstance(context.get("exception"), WebSocketClosedError):
        loop.default_exception_handler(context)


def _listen(site: Site, address: str, port: int, origins: list[str], **settings: Any) -> Any:
    if not 0 <= port < 2**16:
        raise InputError(f"There is no port {port}. Choose one from 1 to 65535.")
    # Bokeh would take this variable in place of every other origin.
    origins = [*origins, *filter(None, os.environ.pop("BOKEH_ALLOW_WS_ORIGIN", "").split(","))]
    allowed = [as_origin(origin) for origin in origins]
    try:
        server: Any = pn.serve(
            {"/": lambda: site.page()},
            address=address,
            port=port,
            title="fairlab",
            location=False,
            start=False,
            show=False,
            verbose=False,
            unused_session_lifetime_milliseconds=15_000,
            check_unused_sessions_milliseconds=2_000,
            **safe_settings(),
            **settings,
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use, perhaps by another fairlab. Choose one with --port.") from error
        if error.errno == errno.EADDRNOTAVAIL or isinstance(error, socket.gaierror):
            raise InputError(f"{address} is not an address of this machine. Check --address.") from error
        raise InputError(f"Cannot listen on {_host(address, port)}: {error.strerror}.") from error
    own = ["localhost", "127.0.0.1", "::1", socket.gethostname() if address in _EVERYWHERE else address]
    server._tornado.websocket_origins.update(allowed, (as_origin(_host(name, server.port)) for name in own))
    # A proxy may pass a request on under any name.
    guard(server._tornado, any_host=settings.get("use_xheaders", False), full=lambda: site.full)
    return server


def _host(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _tls(certificate: Path | None, key: Path | None) -> dict[str, str | None]:
    """Bokeh's arguments for TLS, once the files are known to work."""
    if certificate is None:
        if key is not None:
            raise InputError("--ssl-keyfile goes with --ssl-certfile.")
        return {}
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(
            f"{certificate} and its key cannot be used: {error.strerror}. Give both as PEM, with --ssl-certfile and "
            "--ssl-keyfile."
        ) from error
    return {"ssl_certfile": str(certificate), "ssl_keyfile": str(key) if key else None}


def _login(arguments: Namespace) -> Login | None:
    """The login that a flag, or else the environment, asks for."""
    if arguments.allow_user and not arguments.oauth_provider:
        raise InputError("--allow-user goes with --oauth-provider.")
    if arguments.no_login:
        return None
    if arguments.oauth_provider:
        return _oauth(arguments.oauth_provider, arguments.allow_user or [])
    if arguments.basic_auth is not None:
        return Login(_users(arguments.basic_auth))
    password = getpass.getpass("Password for visitors: ") if arguments.ask_password else os.environ.get(PASSWORD)
    if password == "":
        raise InputError(f"The password is empty. To have a login, {_ONE_PASSWORD}.")
    return None if password is None else Login(password)


def _users(name: str) -> dict[str, str]:
    if not os.path.isfile(name):  # and it is not repeated, in case it is a password
        raise InputError(f"--basic-auth names a file of users, and there is no such file. Or {_ONE_PASSWORD}.")
    wanted = f'{name} must be JSON of the form {{"user": "password"}}, with no name or password empty.'
    try:
        users = json.loads(Path(name).read_bytes())
    except ValueError as error:
        raise InputError(wanted) from error
    if not (isinstance(users, dict) and users and all(isinstance(t, str) and t for t in (*users, *users.values()))):
        raise InputError(wanted)
    return users


def _oauth(provider: str, users: list[str]) -> Login:
    login = Login(provider=provider, users=users)
    if not users:
        raise InputError(
            f"Anyone with an account at {provider} could log in. Name your users with --allow-user, "
            "as in '*@example.org', or give '*' for all of them."
        )
    if provider != "pam" and not pn.config.oauth_key:
        raise InputError("Put the provider's client id in PANEL_OAUTH_KEY, and its secret in PANEL_OAUTH_SECRET.")
    return login


class _ShelfServer(BaseManager):
    pass


_ShelfServer.register("Shelf", Shelf)


def _prepare_workers() -> Shelf:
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
