"""Progress and cancellation for long work, without an argument on every function.

Work announces itself with `task`. By default a bar appears after a second, in a terminal or a notebook.
Inside `listen`, the reports go to the listener, which stops the work by raising `Cancelled`.
"""

import builtins
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Listener = Callable[[str, float | None], None]

_DELAY_SECONDS = 1
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Cancelled(Exception):
    """The analyst stopped the work, or asked for something newer."""


@contextmanager
def listen(listener: Listener) -> Iterator[None]:
    """Send this thread's reports to `listener(label, share done or None)`. An empty label brings no news."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def checkpoint() -> None:
    """A place at which work can be cancelled, for an inner loop that has no progress of its own to report."""
    if (listener := _listener.get()) is not None:
        listener("", None)


@contextmanager
def task(label: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1)`. Call it several times a second: it is also where the work can be cancelled."""
    listener = _listener.get()
    if listener is None:
        with _bar(label, total) as advance_bar:
            yield advance_bar
        return
    done = 0.0

    def advance(amount: float = 1) -> None:
        nonlocal done
        done += amount
        listener(label, min(done / total, 1.0) if total else None)

    advance(0)
    # A task that knows its length speaks for the tasks inside it, which would keep restarting the bar.
    with listen((lambda *_: advance(0)) if total else listener):
        yield advance


class _CellLine(io.StringIO):
    """One line of a notebook cell's output, which each write replaces.

    A bar that is a widget would be saved with the notebook, and show as an error or stand still when that is reopened.
    """

    _display: Any = None
    encoding = "utf-8"

    def write(self, text: str) -> int:
        from IPython.display import display

        shown = {"text/plain": text.strip()} if text.strip() else {"text/html": ""}
        if self._display is not None:
            self._display.update(shown, raw=True)
        elif text.strip():
            self._display = display(shown, raw=True, display_id=True)
        return len(text)


@contextmanager
def _bar(label: str, total: float | None) -> Iterator[Callable[..., None]]:
    in_notebook = hasattr(getattr(builtins, "get_ipython", lambda: None)(), "kernel")
    if not (in_notebook or sys.stderr.isatty()) or os.environ.get("TQDM_DISABLE"):
        yield lambda amount=1: None
        return
    from tqdm import tqdm

    line = _CellLine() if in_notebook else None
    # Inner tasks keep the outer bar's clock running instead of drawing bars of their own.
    with (
        tqdm(desc=label, total=total, delay=_DELAY_SECONDS, leave=False, miniters=0, disable=False, file=line) as bar,
        listen(lambda *_: bar.update(0)),
    ):
        yield lambda amount=1: bar.update(amount)
