"""A drop zone that hands over a file's name and bytes, or says why it cannot, and the upload of a table."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn

from fairlab._utils.resources import LARGE_MESSAGES, enforce, limit
from fairlab._utils.text import fold
from fairlab.analysis.saved import is_saved
from fairlab.errors import InputError
from fairlab.io.formats import sheets_in
from fairlab.io.options import CONTROLS
from fairlab.ui.notebook import in_notebook
from fairlab.ui.state import State, from_file
from fairlab.ui.view import View
from fairlab.ui.widgets import Text, button, column

# Jupyter drops the whole connection at a message over 10 MiB, unless it was started by `fairlab lab`.
PLAIN_JUPYTER_MB = 7

# Once a file has arrived the zone looks empty again. It would go on showing it, with an undo that it cannot keep.
_CSS = """
.filepond--root { font-size: 13px; margin-bottom: 0; }
.filepond--root .filepond--drop-label { min-height: 3.4em; }
.filepond--credits { display: none; }
.filepond--root:has([data-filepond-item-state="processing-complete"]) {
    height: 3.4em !important;
    .filepond--list-scroller, .filepond--panel-root { visibility: hidden !important; }
    .filepond--drop-label {
        visibility: visible !important; opacity: 1 !important;
        transform: none !important; pointer-events: auto !important;
    }
}
"""


def _cramped() -> bool:
    return in_notebook() and LARGE_MESSAGES not in os.environ and limit("upload_mb") > PLAIN_JUPYTER_MB


def size_note() -> str:
    """The limit on uploads here, and the way round it."""
    if _cramped():
        return (
            f"Up to {PLAIN_JUPYTER_MB} MB in this Jupyter. For more, start it with `fairlab lab`, "
            "or pass fairlab.read_table(path) to the workbench."
        )
    return f"Up to {limit('upload_mb'):,} MB."


class _Dropper(pn.widgets.FileDropper):
    """Measures a file as its chunks arrive. Panel gathers them without bound, and has its limit in the browser only."""

    def __init__(self, receive: Callable[[str, bytes], None], guard: Callable[..., Any], **params: Any) -> None:
        super().__init__(**params)
        self._receive, self._guard, self._size = receive, guard, 0
        self._file_buffer: dict[str, list[bytes]] = {}

    def _process_event(self, event: Any) -> None:
        if event.event_name == "upload_event":
            self._guard(self._take)(event.data)

    def _take(self, chunk: dict[str, Any]) -> None:
        name = chunk["name"]
        if chunk["chunk"] == 1:
            self._file_buffer, self._size = {name: []}, 0
        parts = self._file_buffer.pop(name, None)
        self._size += len(chunk["data"])
        enforce("upload_mb", self._size / 1e6, f"{name} is too large", "Compress it or save it as Parquet")
        if parts is None:  # a newer file has taken its place
            return
        parts.append(chunk["data"])
        if chunk["chunk"] == chunk["total_chunks"]:
            self._receive(name, b"".join(parts))
        else:
            self._file_buffer[name] = parts


def drop_zone(
    receive: Callable[[str, bytes], None], guard: Callable[..., Any], **params: Any
) -> pn.widgets.FileDropper:
    """Calls `receive(name, content)` for each file dropped. `guard` is the view's `_guarded`."""
    most = PLAIN_JUPYTER_MB if _cramped() else limit("upload_mb")
    params |= {"max_file_size": f"{most}MB", "chunk_size": 2_000_000, "previews": [], "stylesheets": [_CSS]}
    return _Dropper(receive, guard, **params)


def options_in_force(state: State) -> dict[str, Any]:
    """Those of the file on screen or, while one waits to be read, those with which it was last tried."""
    if state.unread is None:
        return state.source.options if state.upload is not None else {}
    tried = state.change
    return tried.keywords if isinstance(tried, partial) and tried.func is from_file else {}


def _sheets(unread: tuple[str, bytes] | None, upload: tuple[str, bytes] | None) -> list[str]:
    try:
        return sheets_in(file[1]) if (file := unread or upload) else []
    except InputError:  # reading the table says why
        return []


class TableUpload(View):
    """The drop zone for a table, the choice of a workbook's sheet, and the ways back."""

    def _build(self) -> Any:
        state, field = self._state, {"sizing_mode": "stretch_width", "margin": (3, 10)}
        self._sheet = pn.widgets.Select(label=CONTROLS["sheet"], visible=False, **field)
        self._waiting = Text(kind="caution")
        self._discard = button("Discard this file", lambda: state.load(partial(dict, unread=None)), quiet=True)
        self._unread = column(self._link("Reading options", "Data", "Reading"), self._discard)
        self._back = button("Back to the previous table", self._go_back, quiet=True)
        self._sheets = state.job("Listing the sheets", _sheets, state.param.unread, state.param.upload)
        self._on_change(self._read_sheet, self._sheet)
        self._watch(self._sheets.request, state.param.unread, state.param.upload)
        changing = (state.param.source, state.param.unread, state.loading.param.status, self._sheets.param.status)
        self._watch(self._show, *changing)
        return column(
            drop_zone(self._open, self._guarded, **field),
            Text(f"CSV, Excel, Parquet, Stata or a saved analysis. {size_note()}", "note"),
            self._waiting,
            self._sheet,
            self._unread,
            self._back,
        )

    def _open(self, name: str, content: bytes) -> None:
        (self._state.reopen if is_saved(content) else self._state.open_file)(name, content)

    def _show(self) -> None:
        state = self._state
        sheets = self._sheets.value if self._sheets.status == "ready" else []
        chosen = next((name for name in sheets if fold(name) == fold(str(options_in_force(state).get("sheet")))), "")
        options = ({} if chosen else {"(choose)": ""}) | {name: name for name in sheets}
        self._sheet.param.update(options=options, value=chosen, visible=len(sheets) > 1)
        waiting = state.unread is not None and state.loading.status not in ("started", "running")
        need = "Choose a sheet of {}." if len(sheets) > 1 and not chosen else "{} has not been read."
        self._waiting.say(need.format(state.unread[0]) if waiting else "")
        self._unread.visible, self._back.visible = waiting, state.previous is not None and not waiting

    def _read_sheet(self) -> None:
        # The other options name lines and columns, which belong to one sheet.
        if self._sheet.value:
            self._state.read_again({"sheet": self._sheet.value})

    def _go_back(self) -> None:
        self._state.load(partial(dict, self._state.previous))
