"""A result that is computed in a thread from a snapshot of its inputs, and knows when it is outdated."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import Context
from functools import partial
from typing import Any

import param

from fairlab._utils import progress
from fairlab._utils.runner import POLL_SECONDS, Background, Run
from fairlab.errors import describe

_BACKGROUND = Background()


def _has_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and (a == b) is True)


class Job(param.Parameterized):
    """`compute(*inputs)`, where each input is a parameter (`widget.param.value`) or another job.

    `compute` runs in a thread, so it must use its arguments alone. The newest request wins. If one of the
    last `optional` inputs fails, `compute` is handed its error.

    `common` is the same job in a state that never changes. While both have the same inputs, that one does the work,
    once for all the jobs that name it.
    """

    value = param.Parameter(doc="The last result, kept while outdated; None once the data has changed.")
    status = param.Selector(objects=["outdated", "started", "running", "ready", "stopped", "failed"])
    report = param.Parameter(("", None), doc="What is being done, and the share of it that is done, if known.")
    error = param.String()

    def __init__(
        self, label: str, compute: Callable[..., Any], *inputs: Any, optional: int = 0, common: "Job | None" = None
    ) -> None:
        super().__init__()
        self._common = common
        self._label, self._compute, self._inputs, self._optional = label, compute, inputs, optional
        self._run: Run | None = None
        self._followers: set[Future[Any]] = set()
        self._leaves: list[Any] = [leaf for i in inputs for leaf in (i._leaves if isinstance(i, Job) else [i])]
        self._seen = self._snapshot()
        for leaf in self._leaves:
            leaf.owner.param.watch(self._input_changed, leaf.name)

    def request(self) -> None:
        """Start the work unless it is done or under way, and return at once."""
        self._ensure_run()

    def result(self) -> Any:
        """The current result, waiting for it if need be."""
        run = self._ensure_run()
        with progress.task(self._label) as advance:
            while not wait([run.future], POLL_SECONDS).done:
                advance(0)
        self._publish(run)
        return run.future.result()

    def cancel(self) -> None:
        """Stop this work and any that it waits for."""
        if self._run is not None and self.status in ("started", "running"):
            self._run.cancel()
            self._run, self.status = None, "stopped"
            for upstream in self._inputs:
                if isinstance(upstream, Job):
                    upstream.cancel()

    def _snapshot(self) -> list[Any]:
        return [getattr(leaf.owner, leaf.name) for leaf in self._leaves]

    def _input_changed(self, *_: Any) -> None:
        now = self._snapshot()
        changed = [leaf.name for leaf, a, b in zip(self._leaves, self._seen, now, strict=True) if not _same(a, b)]
        if not changed:
            return
        if self._run is not None:
            self._run.cancel()
        self._seen, self._run = now, None
        # Row ids and column names in the old result mean nothing in other data.
        self.param.update(status="outdated", **({"value": None} if "dataset" in changed else {}))

    def _ensure_run(self) -> Run:
        # A job further down may hear of a change before this one does.
        self._input_changed()
        if self._run is not None and self.status != "failed":
            return self._run
        arguments = self._arguments(Job._ensure_run)
        if self._run is not None and self.status != "failed":  # a watcher of those jobs has asked for this one
            return self._run
        common = self._common
        leader = common._lead() if common is not None and all(map(_same, self._seen, common._seen)) else None
        if leader is not None and leader.future.done():
            # Published at once, so that a new page arrives with the result in it.
            self._run, self.status = leader, "started"
            self._publish(leader)
            return leader
        if common is None or leader is None:
            run = self._start(self._compute, arguments)
        else:
            run = self._start(lambda result, *_: result, [leader, *arguments])
            common._count_in(run)
        self._run = run
        self.param.update(status="started", report=(self._label, None))
        if _has_loop():
            param.parameterized.async_executor(partial(self._await, run))
        else:  # in a script, where Panel would make an event loop for each job and never close it
            with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
                runner.run(self._await(run))
        return run

    def _arguments(self, run_of: Callable[["Job"], Run]) -> list[Any]:
        return [run_of(i) if isinstance(i, Job) else getattr(i.owner, i.name) for i in self._inputs]

    def _lead(self) -> Run:
        if self._run is None or self._run.error:
            self._run, self._followers = self._start(self._compute, self._arguments(Job._lead)), set()
        return self._run

    def _count_in(self, follower: Run) -> None:
        """The common work stops when the last run that waits for it is cancelled."""
        leader, followers = self._lead(), self._followers

        def leave(future: Future[Any]) -> None:
            followers.discard(future)
            if not followers and isinstance(future.exception(), progress.Cancelled):
                leader.cancel()

        followers.add(follower.future)
        follower.future.add_done_callback(leave)

    def _start(self, compute: Callable[..., Any], arguments: list[Any]) -> Run:
        needed = len(arguments) - self._optional
        # An empty context, since Panel keeps the current page in it, which a shared result must not hold on to.
        return Context().run(Run, self._label, compute, arguments[:needed], arguments[needed:], _BACKGROUND)

    async def _await(self, run: Run) -> None:
        finished = asyncio.wrap_future(run.future)
        while not (await asyncio.wait([finished], timeout=POLL_SECONDS))[0]:
            if run is self._run and not run.future.done():
                self.param.update(status="running", report=run.report)
        finished.exception()  # marks it as seen, or asyncio would log it
        self._publish(run)

    def _publish(self, run: Run) -> None:
        if run is not self._run or self.status not in ("started", "running"):
            return
        error = run.future.exception()
        if error is None:
            try:
                self.param.update(value=run.future.result(), status="ready")
            except Exception as failure:  # in whatever watches the result
                self.param.update(error=describe(failure), status="failed")
        elif isinstance(error, progress.Cancelled):
            self._run, self.status = None, "stopped"
        else:
            self.param.update(value=None, error=describe(error), status="failed")
