"""What several worker processes need: one shelf between them, and an end when their parent ends."""

import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.managers import BaseManager
from typing import Any

from fairlab.errors import InputError
from fairlab.ui.keeping import new_shelf
from fairlab.ui.shelf import Shelf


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
