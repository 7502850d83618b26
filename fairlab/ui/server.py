"""The served page: a workbench of its own for each visitor, who may reach it, and what it may reach."""

import asyncio
import ctypes
import gc
import platform
import re
import secrets
import threading
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

import panel as pn
import pyarrow
from bokeh.server.util import check_allowlist
from panel.auth import AUTH_PROVIDERS, BasicAuthProvider, BasicLoginHandler
from panel.io.resources import LOCAL_DIST, patch_stylesheet
from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.routing import Matcher, Rule
from tornado.web import HTTPError, OutputTransform, RedirectHandler, RequestHandler

from fairlab._utils.resources import limit
from fairlab.errors import InputError
from fairlab.ui.keeping import Keeper, Visitor, banner
from fairlab.ui.notebook import EXTENSIONS, rewrite_stylesheets
from fairlab.ui.parts import PAGE_CSS
from fairlab.ui.shelf import Shelf
from fairlab.ui.state import Changes, State
from fairlab.ui.view import Page, live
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
        top = Page(keeper.state, live(banner, keeper, visitor))
        return pn.Column(top, Workbench(keeper.state), sizing_mode="stretch_width")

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


# Bokeh and Panel build scripts and styles in the page, so those are allowed. No other host is.
_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'self'"
)
_WRONG_PASSWORD_SECONDS = 1


def as_origin(text: str) -> str:
    """A host or an address as people write it, in the form in which Bokeh compares it with a browser's origin.

    >>> as_origin("https://Teacher.example.org:443/fairlab")
    'teacher.example.org:80'
    """
    if text == "*":
        return text
    try:
        any_port = text.endswith(":*")
        parts = urlsplit(("" if "//" in text else "//") + text.strip().removesuffix(":*"))
        name, port = (parts.hostname or "").encode("idna").decode(), "*" if any_port else parts.port
    except ValueError:
        name = ""
    if not name:
        raise InputError(f"{text!r} is no address. Write one as visitors type it, such as teacher.example.org:5006.")
    name = f"[{name}]" if ":" in name else name
    if port not in (None, 80, 443):
        return f"{name}:{port}"
    # A browser leaves out a default port. Bokeh then adds 80, unless the host is an IPv6 address.
    return name if name.startswith("[") else f"{name}:80"


def safe_settings() -> dict[str, Any]:
    """The arguments that every server of the page is made with."""
    return {
        "sign_sessions": True,
        "secret_key": secrets.token_bytes(),
        # Bokeh writes a request's headers into the page, where a proxy's credentials would otherwise show.
        "include_headers": ["Host"],
        "transforms": [_Headers],
        "use_index": False,
    }


class _Headers(OutputTransform):
    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers["Content-Security-Policy"] = _POLICY
        headers["X-Content-Type-Options"] = "nosniff"
        headers["Referrer-Policy"] = "same-origin"
        return status_code, headers, chunk


def guard(application: Any, any_host: bool, full: Callable[[], bool]) -> None:
    """Refuse requests that choose their session, embed the page or, unless `any_host`, use an unknown name.

    While the server is `full()`, refuse new pages too.
    """
    # Without its last slash, the address of a prefix would lead to a login page outside it.
    slash = (re.escape(application.prefix), RedirectHandler, {"url": f"{application.prefix}/", "permanent": False})
    application.add_handlers(".*", [Rule(_Unwanted(application, any_host, full), _Refusal), slash])


class _Unwanted(Matcher):
    def __init__(self, application: Any, any_host: bool, full: Callable[[], bool]) -> None:
        self._origins = ["*"] if any_host else application.websocket_origins
        self._page, self._full = f"{application.prefix}/", full

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        status = 403
        # Signing the ids is not enough, since a visitor could pass on a link with their own.
        if "Bokeh-Session-Id" in request.headers or any(name.startswith("bokeh-") for name in request.arguments):
            reason = "fairlab gives each visitor a page of their own. Open the address without the part from the '?'."
        elif request.path.endswith(("/autoload.js", "/metadata")):
            reason = "fairlab cannot be embedded in another page."
        elif not check_allowlist(request.host.lower(), self._origins):
            reason = f"fairlab does not answer to this name. Start it with --allow-websocket-origin {request.host}"
        elif request.path == self._page and self._full():
            status, reason = 503, "This fairlab has as many visitors as it can take. Try again in a few minutes."
        else:
            return None
        return {"target_kwargs": {"status": status, "reason": reason}}


class _Refusal(RequestHandler):
    def initialize(self, status: int, reason: str) -> None:
        self.set_status(status)
        self._why = reason

    def prepare(self) -> None:
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self._why)


class _Door(RequestHandler):
    """What every way of logging in shares: only some users pass, and only until their browser quits."""

    def set_secure_cookie(self, name: str, value: str | bytes, **options: Any) -> None:  # type: ignore[override]
        if name == "user" and not self.application.auth_provider.admits(str(value)):  # type: ignore[attr-defined]
            raise HTTPError(403, reason="This account is not among the users of this fairlab")
        # fairlab asks the provider for nothing later, so it keeps none of the provider's tokens.
        if not name.endswith("_token"):
            self.set_signed_cookie(name, value, **options | {"expires_days": None})

    def write_error(self, status_code: int, **details: Any) -> None:
        RequestHandler.write_error(self, status_code)  # Panel's own page loads from a CDN


class _PasswordLogin(BasicLoginHandler):
    _turns: ClassVar[WeakValueDictionary[str, asyncio.Lock]] = WeakValueDictionary()

    def _validate(self, username: str, password: str) -> bool:
        # Panel's own check would read a file that happens to have the password's name.
        passwords = self.application.auth_provider.passwords
        right = passwords if isinstance(passwords, str) else passwords.get(username)
        return bool(username and right) and secrets.compare_digest(password.encode(), right.encode())

    async def post(self) -> None:
        """One address tries one password at a time, and waits after a wrong one."""
        async with self._turns.setdefault(self.request.remote_ip, asyncio.Lock()):
            name = self.get_argument("username", "")
            if self._validate(name, self.get_argument("password", "", strip=False)):
                self.set_current_user(name)
                self.redirect("./")
            else:
                await asyncio.sleep(_WRONG_PASSWORD_SECONDS)
                self.redirect("./login?error=1")


class Login(BasicAuthProvider):
    """A login by `passwords` (one for all, or one a user), or at one of Panel's OAuth providers.

    A provider lets in anyone who has an account there, so `users` narrows that, with patterns such as "*@example.org".
    """

    def __init__(
        self, passwords: str | dict[str, str] = "", provider: str | None = None, users: Iterable[str] = ("*",)
    ) -> None:
        if provider is not None and provider not in AUTH_PROVIDERS:
            raise InputError(f"There is no OAuth provider {provider!r}. Choose from {', '.join(AUTH_PROVIDERS)}.")
        self.passwords, self._provider, self._users = passwords, provider, list(users)
        page = str(Path(__file__).with_name("login.html"))
        super().__init__(login_template=page, logout_template=page)

    def admits(self, user: str) -> bool:
        return any(fnmatchcase(user.casefold(), pattern.casefold()) for pattern in self._users)

    @property
    def get_user(self) -> Any:
        def signed_in(handler: RequestHandler) -> str | None:
            user = handler.get_signed_cookie("user", max_age_days=pn.config.oauth_expiry)
            return user.decode() if user and self.admits(user.decode()) else None

        return signed_in

    @cached_property
    def login_handler(self) -> type[RequestHandler]:
        way = _PasswordLogin if self._provider is None else AUTH_PROVIDERS[self._provider]
        return type(way.__name__, (_Door, way), {"_login_template": self._login_template})

    def _remove_user(self, session_context: Any) -> None:
        """Panel counts a user's pages to know when to drop their tokens, which are not kept here."""
