"""Independent pieces of work, two at a time, for a program that has the processor to itself.

An audit is many small array operations, which gain little from threads inside NumPy and torch. Whole steps do.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Event
from typing import TypeVar

from fairlab._utils import progress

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
    """`work(key)` for each key, after the earlier keys that it `needs`. An error or an interrupt stops all of it.

    A lane that falls free takes the earliest key that is ready.
    """
    results, stopped = dict[Key, Result](), Event()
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
            for key in needs:
                watched(key)
                advance()
            return results
        waiting, running = list(needs), set[Future[None]]()
        with ThreadPoolExecutor(_lanes.get()) as pool:
            try:
                while waiting or running:
                    ready = [key for key in waiting if all(need in results for need in needs[key])]
                    for key in ready[: _lanes.get() - len(running)]:
                        waiting.remove(key)
                        running.add(pool.submit(copy_context().run, watched, key))
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for finished in done:
                        finished.result()
                        advance()
            finally:
                stopped.set()
    return results
