"""Visitors' work, held in the server's memory for a limited time and within a budget."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

Parts = dict[str, bytes]

# An open page reports this often. Work that has been heard of lately is never pushed out by another's.
HEARTBEAT_SECONDS = 60
_IN_USE_SECONDS = 3 * HEARTBEAT_SECONDS
_MOST_PAGES = 20


@dataclass
class _Page:
    seen: float
    title: str = ""
    parts: Parts = field(default_factory=dict)


class Shelf:
    """The work of each page, under its owner's secret and the page's name. It takes both to read it.

    Every method takes and gives plain values, so that worker processes can share one shelf through a proxy.
    """

    def __init__(self, seconds: float, budget: int, clock: Callable[[], float] = time.time) -> None:
        self._seconds, self._budget, self._clock = seconds, budget, clock
        self._pages: dict[tuple[str, str], _Page] = {}  # the least recently seen comes first
        self._forgotten: dict[str, float] = {}
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None

    def put(self, owner: str, name: str, parts: Parts, title: str = "", whole: bool = False) -> bool:
        """Add `parts` to a page's work, and say whether all of that work is now kept.

        Unless they are the `whole` of it, the rest must still be here. `title` marks work worth going back to.
        """
        with self._lock:
            self._sweep()
            old = self._pages.pop((owner, name), None)
            if owner in self._forgotten or (old is None and not whole):
                return False
            self._pages[owner, name] = _Page(self._clock(), title, (old.parts if old and not whole else {}) | parts)
            for key in [key for key in self._pages if key[0] == owner][:-_MOST_PAGES]:
                del self._pages[key]
            return self._make_room((owner, name))

    def copy(self, owner: str, name: str, to: str) -> Parts | None:
        """A page's work, if it is here, which the page `to` then has as well."""
        with self._lock:
            self._sweep()
            page = self._pages.get((owner, name))
            if page is None:
                return None
            self.put(owner, to, page.parts, page.title, whole=True)
            return page.parts

    def latest(self, owner: str) -> tuple[str, str] | None:
        """The name and title of the owner's last page that is worth going back to."""
        with self._lock:
            self._sweep()
            pages = reversed(self._pages.items())
            return next(((name, page.title) for (who, name), page in pages if who == owner and page.title), None)

    def forget(self, owner: str) -> None:
        """Drop all of the owner's work, and refuse what their other pages still send."""
        with self._lock:
            self._pages = {key: page for key, page in self._pages.items() if key[0] != owner}
            self._forgotten[owner] = self._clock()

    def _make_room(self, new: tuple[str, str]) -> bool:
        """Drop the oldest idle pages until `new` fits. If it never would, drop `new` alone."""
        kept = dict(self._pages)
        idle = [key for key, page in kept.items() if self._clock() - page.seen > _IN_USE_SECONDS]
        while _size(kept) > self._budget:
            if not idle:
                del self._pages[new]
                return False
            del kept[idle.pop(0)]
        self._pages = kept
        return True

    def _sweep(self) -> None:
        with self._lock:
            oldest = self._clock() - self._seconds
            self._pages = {key: page for key, page in self._pages.items() if page.seen > oldest}
            self._forgotten = {owner: when for owner, when in self._forgotten.items() if when > oldest}
            if self._timer is None:
                # Work must also expire when nobody visits.
                self._timer = threading.Timer(HEARTBEAT_SECONDS, self._sweep_again)
                self._timer.daemon = True
                self._timer.start()

    def _sweep_again(self) -> None:
        self._timer = None
        self._sweep()


def _size(pages: dict[tuple[str, str], _Page]) -> int:
    """Copies of a page share their bytes, which count once."""
    return sum({id(part): len(part) for page in pages.values() for part in page.parts.values()}.values())
