"""A result that is computed in a thread from a snapshot of its inputs, and knows when it is outdated."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import Context
from typing import Any

from fairlab._utils import progress
from fairlab._utils.runner import POLL_SECONDS, Background, Run
from fairlab.errors import describe

_BACKGROUND = Background()
# An event loop holds its tasks only weakly.
_WAITING: set[asyncio.Task[None]] = set()


def same(a: Any, b: Any) -> bool:
    """Whether two values are equal. Tables and arrays, and what holds them, are equal only to themselves."""
    if a is not b and type(a) is type(b) and not hasattr(type(a), "shape"):
        with suppress(ValueError, RuntimeError):  # the truth value of an array, and of a tensor
            return bool(a == b)
    return a is b


class Job:
    """`compute(*inputs)`, where each input is a value or another job. The newest inputs win.

    `compute` runs in a thread, so it must use its arguments alone. If one of the last `optional` inputs fails, it is
    handed the error. `notify()` is called, in the page's thread, when the job has progressed or ended.

    `common` is the same job in a state that never changes. While both have the same inputs, that one does the work,
    once for all the jobs that name it.

    Attributes
    ----------
    status : str
        "outdated", "started", "running" (after a moment), "ready", "stopped" or "failed".
    value, earlier
        The last result, which is kept while it is outdated, and the one before it.
    report : (str, float or None)
        What is being done, and the share of it that is done.
    error : str
        Why it failed, in words for the analyst.
    """

    def __init__(
        self,
        label: str,
        compute: Callable[..., Any],
        notify: Callable[[], None],
        optional: int = 0,
        common: "Job | None" = None,
    ) -> None:
        self._label, self._compute, self._notify = label, compute, notify
        self._optional, self._common = optional, common
        self.inputs: tuple[Any, ...] = ()
        self._values: list[Any] = []
        self._run: Run | None = None
        self._followers: set[Future[Any]] = set()
        self.status, self.error = "outdated", ""
        self.value: Any = None
        self.earlier: Any = None
        self.report: tuple[str, float | None] = (label, None)

    @property
    def busy(self) -> bool:
        return self.status in ("started", "running")

    def give(self, *inputs: Any) -> None:
        """Set the inputs. If they or those of an input job have changed, the result is outdated and the work stops."""
        self.inputs = inputs
        values = [value for one in inputs for value in (one._values if isinstance(one, Job) else [one])]
        if len(values) != len(self._values) or not all(map(same, values, self._values)):
            if self._run is not None:
                self._run.cancel()
            self._values, self._run, self.status = values, None, "outdated"

    def follow(self) -> None:
        """Start the work if it is outdated, but not if it has failed or been cancelled."""
        if self.status == "outdated":
            self._ensure_run()

    def request(self) -> None:
        """Start the work unless it is done or under way. Under an event loop this returns at once."""
        self._ensure_run()

    def result(self) -> Any:
        """The current result, waiting for it if need be."""
        run = self._ensure_run()
        self._wait(run)
        return run.future.result()

    def cancel(self) -> None:
        """Stop this work and any that it waits for."""
        if self._run is not None and self.busy:
            self._run.cancel()
            self._run, self.status = None, "stopped"
            for upstream in self.inputs:
                if isinstance(upstream, Job):
                    upstream.cancel()

    def _ensure_run(self) -> Run:
        if self._run is not None and self.status != "failed":
            return self._run
        arguments = self._arguments(Job._ensure_run)
        if self._run is not None and self.status != "failed":  # on news of those jobs, a page has asked for this one
            return self._run
        common = self._common
        if common is not None and all(map(same, self._values, common._values)):
            run = common._share(arguments)
        else:
            run = self._start(self._compute, arguments)
        self._run, self.status, self.report = run, "started", (self._label, None)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # a script
            self._wait(run)
            return run
        if run.future.done():  # so that a new page arrives with the common results in it
            self._publish(run)
        else:
            _WAITING.add(task := loop.create_task(self._await(run)))
            task.add_done_callback(_WAITING.discard)
        return run

    def _arguments(self, run_of: Callable[["Job"], Run]) -> list[Any]:
        return [run_of(one) if isinstance(one, Job) else one for one in self.inputs]

    def _start(self, compute: Callable[..., Any], arguments: list[Any]) -> Run:
        needed = len(arguments) - self._optional
        # An empty context, since Panel keeps the current page in it, which a shared result must not hold on to.
        return Context().run(Run, self._label, compute, arguments[:needed], arguments[needed:], _BACKGROUND)

    def _common_run(self) -> Run:
        if self._run is None or self._run.error:
            self._run, self._followers = self._start(self._compute, self._arguments(Job._common_run)), set()
        return self._run

    def _share(self, arguments: list[Any]) -> Run:
        """A run that gives the common result. The common work stops when the last such run is cancelled."""
        leader = self._common_run()
        if leader.future.done():
            return leader
        follower, followers = self._start(lambda result, *_: result, [leader, *arguments]), self._followers

        def leave(future: Future[Any]) -> None:
            followers.discard(future)
            if not followers and isinstance(future.exception(), progress.Cancelled):
                leader.cancel()

        followers.add(follower.future)
        follower.future.add_done_callback(leave)
        return follower

    def _wait(self, run: Run) -> None:
        with progress.task(self._label) as advance:
            while not wait([run.future], POLL_SECONDS).done:
                advance(0)
        self._publish(run)

    async def _await(self, run: Run) -> None:
        finished = asyncio.wrap_future(run.future)
        while not (await asyncio.wait([finished], timeout=POLL_SECONDS))[0]:
            if run is self._run and not run.future.done():
                self.status, self.report = "running", run.report
                self._notify()
        finished.exception()  # marks it as seen, or asyncio would log it
        self._publish(run)

    def _publish(self, run: Run) -> None:
        if run is not self._run or not self.busy:
            return
        if run.error is None:
            self.earlier, self.value, self.status = self.value, run.future.result(), "ready"
        elif isinstance(run.error, progress.Cancelled):
            self._run, self.status = None, "stopped"
        else:
            self.value, self.error, self.status = None, describe(run.error), "failed"
        self._notify()
