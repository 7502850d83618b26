"""Measuring how much memory a piece of work takes."""

import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

import psutil

T = TypeVar("T")


def extra_memory(work: Callable[[], T]) -> tuple[float, T]:
    """The most megabytes by which `work` grew this process, sampled every 2 ms, and its result."""
    process, finished = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
    finally:
        finished.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 1e6, result


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    """Call a module-level function where no earlier work has left memory to reuse."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
