"""Timing two ways of doing the same work, and printing the comparison."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def timed(work: Callable[[], T], repeats: int = 5) -> tuple[float, T]:
    """The median seconds of `work`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def raced(ours: Callable[[], T], theirs: Callable[[], U], repeats: int, calls: int = 1) -> tuple[float, T, float, U]:
    """`timed` for two ways of working, in turns of so many `calls`, so that a busy spell on the machine slows both."""
    our_seconds, their_seconds = [], []
    for _ in range(repeats):
        seconds, our_result = timed(ours, calls)
        our_seconds.append(seconds)
        seconds, their_result = timed(theirs, calls)
        their_seconds.append(seconds)
    return statistics.median(our_seconds), our_result, statistics.median(their_seconds), their_result


def print_ratio(work: str, ours: float, peer: str, theirs: float, target: float) -> None:
    """One line: both times, and how many times faster fairlab is."""
    ratio = theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{work}: fairlab {ours:.3g} s, {peer} {theirs:.3g} s, {ratio:.3g}× (target {target:g}×, {verdict})", flush=True
    )
