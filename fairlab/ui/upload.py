"""A drop zone that hands over a file's name and bytes, or says why it cannot."""

import os
from collections.abc import Callable
from typing import Any

import panel as pn

from fairlab.limits import LARGE_MESSAGES, enforce, limit
from fairlab.ui.notebook import in_notebook

# Jupyter drops the whole connection at a message over 10 MiB, unless it was started by `fairlab lab`.
PLAIN_JUPYTER_MB = 7

_CSS = """
.filepond--root { font-size: 13px; margin-bottom: 0; }
.filepond--root .filepond--drop-label { min-height: 3.4em; }
.filepond--credits { display: none; }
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
    return f"Up to {limit('upload_mb'):,} MB (FAIRLAB_MAX_UPLOAD_MB)."


def drop_zone(
    receive: Callable[[str, bytes], None], guard: Callable[..., Any], **params: Any
) -> pn.widgets.FileDropper:
    """Calls `receive(name, content)` for each file dropped. `guard` is the view's `_guarded`."""
    most = PLAIN_JUPYTER_MB if _cramped() else limit("upload_mb")
    dropper = pn.widgets.FileDropper(
        max_file_size=f"{most}MB", chunk_size=2_000_000, previews=[], stylesheets=[_CSS], **params
    )

    def arrived(name: str, content: str | bytes) -> None:
        content = content.encode() if isinstance(content, str) else content
        # The widget's own limit holds in the browser only.
        megabytes = len(content) / 1e6
        enforce("upload_mb", megabytes, f"{name} is {megabytes:,.0f} MB", "Compress it or save it as Parquet")
        receive(name, content)

    def changed(_: Any) -> None:
        while dropper.value:
            guard(arrived)(*dropper.value.popitem())

    dropper.param.watch(changed, "value")
    return dropper
