"""Progress and cancellation for long work, without an argument on every function.

Work announces itself with `task`. By default a bar appears after a second, in a terminal or a notebook.
Inside `listen`, the reports go to the listener, which stops the work by raising `Cancelled`.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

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


@contextmanager
def _bar(label: str, total: float | None) -> Iterator[Callable[..., None]]:
    watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    if not watched or os.environ.get("TQDM_DISABLE"):
        yield lambda amount=1: None
        return
    from tqdm.auto import tqdm

    # Inner tasks keep the outer bar's clock running instead of drawing bars of their own.
    with (
        tqdm(desc=label, total=total, delay=1, leave=False, miniters=0, disable=False) as bar,
        listen(lambda *_: bar.update(0)),
    ):
        yield lambda amount=1: bar.update(amount)
