"""What brings a served page's work back after a reload or a lost connection."""

import io
import pickle
import re
import secrets
from functools import partial
from typing import Any

import panel as pn
import param
import pyarrow
from markupsafe import Markup
from panel.reactive import ReactiveHTML

from fairlab._utils.resources import limit
from fairlab._utils.text import counted
from fairlab.data.dataset import Dataset, prepare
from fairlab.ui.parts import Part, Parts, caution, done, inline, note, with_actions
from fairlab.ui.shelf import Shelf
from fairlab.ui.state import State
from fairlab.ui.widgets import button

_SECRET = re.compile(r"[\w-]{43}")
# Where one is on the page is kept too, but is no reason to offer going back to it.
_ONLY_LOOKING = {"tabs", "view_state"}


def new_shelf(make: Any = Shelf) -> Shelf:
    return make(3_600 * limit("kept_hours"), 10**6 * limit("kept_mb"))


class _Packer(pickle.Pickler):
    """These bytes never leave the server, and none that a visitor sends are unpickled.

    What all visitors share, such as the starting table, is stored as its place in `shared`.
    """

    def __init__(self, buffer: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self._places = {id(value): place for place, value in enumerate(shared)}

    def persistent_id(self, value: Any) -> int | None:
        return self._places.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        # A dataset also holds what jobs have cached in it, and they may be adding to that now.
        return (prepare, (value.table, value.spec, False)) if isinstance(value, Dataset) else NotImplemented


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, shared: list[Any]) -> None:
        super().__init__(pyarrow.CompressedInputStream(pyarrow.BufferReader(packed), "zstd"))
        self._shared = shared

    def persistent_load(self, place: int) -> Any:
        return self._shared[place]


def _packed(value: Any, shared: list[Any]) -> bytes:
    _Packer(buffer := io.BytesIO(), shared).dump(value)
    return pyarrow.compress(buffer.getbuffer(), "zstd", asbytes=True)


class Keeper(param.Parameterized):
    """One page's `state`, which begins as the work of the page `resume` or else as `start`, and is kept on the shelf.

    Each page has a name of its own, also when it resumes another, so that two tabs never overwrite each other.
    """

    kept = param.Boolean(True, doc="Whether a reload would bring back all the work.")
    untouched = param.Boolean(True, doc="Whether the visitor has yet to change or open anything.")

    def __init__(self, shelf: Shelf, owner: str, resume: str, start: State) -> None:
        super().__init__()
        self._shelf, self._owner, self.page = shelf, owner, secrets.token_urlsafe(6)
        parts = shelf.copy(owner, resume, self.page)
        self.missing = bool(resume) and parts is None
        self.earlier = None if parts is not None else shelf.latest(owner)
        self._shared = [start.dataset, start.dataset.table, start.pairs, start.source, *(start.upload or ())]
        resumed = {name: _Unpacker(part, self._shared).load() for name, part in (parts or {}).items()}
        self.state = State(start, **start.snapshot | resumed)
        self._changed = set(parts or ())
        self._on_shelf = parts is not None
        self.forgotten = False
        self.state.param.watch(self._save, list(start.snapshot))
        self.param.watch(lambda _: self.state.notify(), ["kept", "untouched"])

    def touch(self) -> None:
        """Tell the shelf that the page is still open."""
        if self._on_shelf:
            self._update(set())

    def forget(self) -> None:
        self._shelf.forget(self._owner)
        self.forgotten = True

    def _save(self, *events: param.parameterized.Event) -> None:
        names = {event.name for event in events if event.new is not event.old}
        self._changed |= names
        self.untouched &= names <= {"view_state"}
        # A table that did not fit is not packed again at every click.
        if self.kept or "dataset" in names:
            self._update(names)

    def _update(self, names: set[str]) -> None:
        """Send what has changed, or everything if the shelf lacks the rest."""
        self.kept = self._on_shelf = (self._on_shelf and self._put(names)) or self._put(self._changed, whole=True)

    def _put(self, names: set[str], whole: bool = False) -> bool:
        parts = {name: _packed(getattr(self.state, name), self._shared) for name in names}
        title = self.state.source.name if self._changed - _ONLY_LOOKING else ""
        return self._shelf.put(self._owner, self.page, parts, title, whole)


class Visitor:
    """Who asks for the page. Their secret is in a cookie, which a copied link does not carry."""

    def __init__(self) -> None:
        # Cookies ignore the port, and two servers on one machine must not share a secret.
        host = pn.state.headers.get("Host", "")
        self.cookie = "fairlab" + "".join(re.findall(r":(\d+)$", host))
        given = pn.state.cookies.get(self.cookie, "")
        self.secret = given if _SECRET.fullmatch(given) else secrets.token_urlsafe(32)
        self.owner, self.logged_in = f"{self.secret} {pn.state.user}", pn.state.user is not None
        self.resumes = pn.state.session_args.get("work", [b""])[0].decode(errors="replace")


class BrowserSide(ReactiveHTML):
    """Stores the secret, names the page in its address, and reloads after a lost connection."""

    cookie = param.String()
    secret = param.String()
    page = param.String()
    warn = param.Boolean(doc="Whether the browser asks before the page is left.")
    logged_in = param.Boolean()
    forgotten = param.Boolean()

    _template = (
        '<dialog id="lost" style="padding: 18px 24px; border: 1px solid var(--fl-edge); border-radius: 8px; '
        'font-size: 15px; outline: none">The connection to fairlab was lost. Reconnecting…</dialog>'
    )
    _scripts = {  # noqa: RUF012
        "render": """
            const secure = location.protocol == "https:" ? "; Secure" : ""
            document.cookie = data.cookie + "=" + data.secret + "; SameSite=Lax" + secure
            state.leave = () => {
                state.leaving = true
                document.cookie = data.cookie + "=; max-age=0"
                location.replace(data.logged_in ? "logout" : location.pathname)
            }
            // When one tab forgets the work, the browser's other tabs stop showing it.
            state.tabs = new BroadcastChannel(location.pathname)
            state.tabs.onmessage = state.leave
            const address = new URL(location)
            address.searchParams.set("work", data.page)
            history.replaceState(null, "", address)
            addEventListener("beforeunload", (event) => data.warn && !state.leaving && event.preventDefault())
            const retry = async () => {
                const small = "static/extensions/panel/css/loading.css"
                const answer = await fetch(small, {cache: "no-store"}).catch(() => null)
                // A proxy answers 502 for a server that is away.
                if (answer?.status < 500) location.reload()
                else setTimeout(retry, 2000)
            }
            model.document.on_event("connection_lost", () => {
                if (state.leaving) return
                state.leaving = true
                lost.showModal()
                setTimeout(retry, 500)
            })
        """,
        "forgotten": "state.tabs.postMessage(null); state.leave()",
    }


def banner(state: State, keeper: Keeper, visitor: Visitor) -> Parts:
    """The top of a served page: what is kept and for how long, and the way to have it forgotten."""
    hours, labels = counted(limit("kept_hours"), "hour"), state.unsaved_labels
    asked, ask = state.choice("forgetting", False)
    yield with_actions(
        Markup('<b style="font-size: 15px">fairlab</b>'),
        inline(note(f"Your work is kept in the server's memory for {hours}." if keeper.kept else "")),
        button("Forget my data", partial(ask, True), quiet=True, margin=(0, 10)),
        styles={"background": "var(--fl-panel)", "border-bottom": "1px solid var(--fl-line)"},
    )
    if asked:
        unsaved = f" You have not saved {counted(labels, 'labelled pair')}." if labels else ""
        logout = ", and logs you out" if visitor.logged_in else ""
        question = caution(f"This removes your tables, pairs and settings from the server{logout}.{unsaved}")
        yield with_actions(
            question, button("Forget it all", keeper.forget, primary=True), button("Keep it", partial(ask, False))
        )
    if not keeper.kept and not keeper.forgotten:
        yield caution("The server is not keeping this work, so a reload would lose it. Save it under Report.")
    if keeper.missing and keeper.untouched:
        yield done(
            f"The work at this link is not here. It opens only in the browser that made it, for {hours}, and until "
            "the server stops."
        )
    if keeper.earlier is not None and keeper.untouched:
        yield done(Markup('<a href="?work={}">Continue your work on {}</a>').format(*keeper.earlier))
    names = {"cookie": visitor.cookie, "secret": visitor.secret, "page": keeper.page, "logged_in": visitor.logged_in}
    flags = {"warn": not keeper.kept or labels > 0, "forgotten": keeper.forgotten}
    yield Part(BrowserSide, {**names, **flags, "height": 0, "margin": 0})
