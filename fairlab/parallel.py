"""Independent pieces of work, two at a time, for a program that has the processor to itself.

An audit is many small array operations, which gain little from threads inside NumPy and torch. Whole steps do.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from graphlib import TopologicalSorter
from threading import Event
from typing import TypeVar

from fairlab import progress

Key = TypeVar("Key")
Result = TypeVar("Result")

# Each piece of work has memory of its own, so more of them at once would raise the peak further.
_LANES = 2
_lanes: ContextVar[int] = ContextVar("lanes", default=1)


@contextmanager
def side_by_side() -> Iterator[None]:
    """Let `run` use threads. Enter this before NumPy and torch are imported, so that they share out the cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    os.environ.setdefault("OMP_NUM_THREADS", str(max(cores // _LANES, 1)))
    token = _lanes.set(min(cores, _LANES))
    try:
        yield
    finally:
        _lanes.reset(token)


def run(label: str, work: Callable[[Key], Result], needs: Mapping[Key, Iterable[Key]]) -> dict[Key, Result]:
    """`work(key)` for each key, after the keys that it `needs`. An error or an interrupt stops all of it."""
    order, results, stopped = TopologicalSorter(needs), {}, Event()
    with progress.task(label, len(needs)) as advance:

        def look(*_: object) -> None:
            if stopped.is_set():
                raise progress.Cancelled
            advance(0)

        def watched(key: Key) -> None:
            with progress.listen(look):
                look()
                results[key] = work(key)

        if _lanes.get() == 1:
            for key in order.static_order():
                watched(key)
                advance()
            return results
        order.prepare()
        running: dict[Future[None], Key] = {}
        with ThreadPoolExecutor(_lanes.get()) as pool:
            try:
                while order.is_active():
                    running |= {pool.submit(copy_context().run, watched, key): key for key in order.get_ready()}
                    for finished in wait(running, return_when=FIRST_COMPLETED).done:
                        finished.result()
                        order.done(running.pop(finished))
                        advance()
            finally:
                stopped.set()
    return results
