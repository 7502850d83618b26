"""A drop zone that hands over a file's name and bytes, or says why it cannot, and the upload of a table."""

import os
from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

import panel as pn

from fairlab._utils.resources import LARGE_MESSAGES, enforce, limit
from fairlab._utils.text import fold
from fairlab.analysis.saved import is_saved
from fairlab.errors import InputError
from fairlab.io.formats import sheets_in
from fairlab.io.options import CONTROLS
from fairlab.ui.notebook import in_notebook
from fairlab.ui.parts import Action, Part, Parts, caution, note
from fairlab.ui.state import State, from_file
from fairlab.ui.view import link
from fairlab.ui.widgets import FIELD, button, select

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
    """Calls `receive(name, content)` for each file dropped. `guard` wraps the taking of a chunk, which may fail."""
    most = PLAIN_JUPYTER_MB if _cramped() else limit("upload_mb")
    params |= {"max_file_size": f"{most}MB", "chunk_size": 2_000_000, "previews": [], "stylesheets": [_CSS]}
    return _Dropper(receive, guard, **params)


def dropper(receive: Action, **params: Any) -> Part:
    """A `drop_zone` as a part of a view."""
    return Part(_guarded_zone, params or FIELD, {"on_chunk": call, "on_file": receive})


def _guarded_zone(on_chunk: Action, on_file: Action, **params: Any) -> pn.widgets.FileDropper:
    return drop_zone(on_file, lambda take: partial(on_chunk, take), **params)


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


def table_upload(state: State) -> Parts:
    """The drop zone for a table, the choice of a workbook's sheet, and the ways back."""
    yield dropper(lambda name, content: (state.reopen if is_saved(content) else state.open_file)(name, content))
    yield note(f"CSV, Excel, Parquet, Stata or a saved analysis. {size_note()}")
    job = state.job("Listing the sheets", _sheets, state.unread, state.upload)
    job.follow()
    sheets = job.value if job.status == "ready" else []
    chosen = next((name for name in sheets if fold(name) == fold(str(options_in_force(state).get("sheet")))), "")
    waiting = state.unread is not None and not state.loading.busy
    if waiting:
        need = "Choose a sheet of {}." if len(sheets) > 1 and not chosen else "{} has not been read."
        yield caution(need.format(state.unread[0]))
    if len(sheets) > 1:
        options = ({} if chosen else {"(choose)": ""}) | {name: name for name in sheets}
        # The other options name lines and columns, which belong to one sheet.
        yield select(CONTROLS["sheet"], options, chosen, lambda sheet: state.read_again({"sheet": sheet}), **FIELD)
    if waiting:
        yield link(state, "Reading options", "Data", "Reading")
        yield button("Discard this file", lambda: state.load(partial(dict, unread=None)), quiet=True)
    elif state.previous is not None:
        yield button("Back to the previous table", lambda: state.load(partial(dict, state.previous)), quiet=True)
