"""A result that is computed in a thread from a snapshot of its inputs, and knows when it is outdated."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

import param

from fairlab._utils import progress
from fairlab.errors import describe

_POLL_SECONDS = 0.3


def _ordinary(error: BaseException) -> Exception:
    """An error that a future can carry and a caller expects."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    wrapped = RuntimeError(f"{type(error).__name__}: {error}")
    wrapped.__cause__ = error
    return wrapped


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and (a == b) is True)


class _Run:
    """One computation in its own thread, so that no visitor queues behind another."""

    def __init__(self, label: str, compute: Callable[..., Any], arguments: list[Any], optional: int) -> None:
        self._needed = len(arguments) - optional
        self.future: Future[Any] = Future()
        self.stop = threading.Event()
        self._leader: _Run | None = None
        self._followers = 0
        self.report: tuple[str, float | None] = (label, None)
        threading.Thread(target=self._work, args=(label, compute, arguments), daemon=True).start()

    @classmethod
    def following(cls, leader: "_Run", label: str, arguments: list[Any], optional: int) -> "_Run":
        """A run that takes its result from `leader`, which is computing it for others too."""
        run = cls(label, lambda result, *_: result, [leader, *arguments], optional)
        run._leader = leader
        leader._followers += 1
        return run

    @property
    def spoilt(self) -> bool:
        """Whether it will never give a result."""
        return self.future.exception() is not None if self.future.done() else self.stop.is_set()

    def cancel(self) -> None:
        """Stop, and stop the leader if nobody else waits for it."""
        self.stop.set()
        leader, self._leader = self._leader, None
        if leader is not None:
            leader._followers -= 1
            if not leader._followers:
                leader.cancel()

    def _listen(self, label: str, share: float | None) -> None:
        if self.stop.is_set():
            raise progress.Cancelled
        if label:
            self.report = (label, share)

    def _value(self, argument: Any, needed: bool) -> Any:
        if not isinstance(argument, _Run):
            return argument
        error = argument.future.exception()
        if error is None or needed or isinstance(error, progress.Cancelled):
            return argument.future.result()
        return error

    def _work(self, label: str, compute: Callable[..., Any], arguments: list[Any]) -> None:
        try:
            for upstream in (argument for argument in arguments if isinstance(argument, _Run)):
                while not wait([upstream.future], _POLL_SECONDS).done:
                    self._listen(*upstream.report)
            values = [self._value(argument, place < self._needed) for place, argument in enumerate(arguments)]
            self._listen(label, None)
            with progress.listen(self._listen):
                self.future.set_result(compute(*values))
        except BaseException as error:  # a panic in a Rust library is no Exception
            self.future.set_exception(_ordinary(error))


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
        self._run: _Run | None = None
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
            while not wait([run.future], _POLL_SECONDS).done:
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

    def _ensure_run(self) -> _Run:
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
        if leader is None:
            run = _Run(self._label, self._compute, arguments, self._optional)
        else:
            run = _Run.following(leader, self._label, arguments, self._optional)
        self._run = run
        self.param.update(status="started", report=(self._label, None))
        param.parameterized.async_executor(partial(self._await, run))
        return run

    def _arguments(self, run_of: Callable[["Job"], _Run]) -> list[Any]:
        return [run_of(i) if isinstance(i, Job) else getattr(i.owner, i.name) for i in self._inputs]

    def _lead(self) -> _Run:
        if self._run is None or self._run.spoilt:
            self._run = _Run(self._label, self._compute, self._arguments(Job._lead), self._optional)
        return self._run

    async def _await(self, run: _Run) -> None:
        finished = asyncio.wrap_future(run.future)
        while not (await asyncio.wait([finished], timeout=_POLL_SECONDS))[0]:
            if run is self._run and not run.future.done():
                self.param.update(status="running", report=run.report)
        finished.exception()  # marks it as seen, or asyncio would log it
        self._publish(run)

    def _publish(self, run: _Run) -> None:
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
