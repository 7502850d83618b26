"""The one runner of steps that depend on one another: in the caller's thread, two at a time, or in the background.

A `Run` is one computation, as a future of `concurrent.futures` that waits for others. A `Graph` makes a run for each
named step. Python, the command and the workbench differ only in the executor that they give it.
"""

import os
import threading
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from fairlab._utils import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_SECONDS = 0.3
# Each piece of work has memory of its own, so more of them at once would raise the peak further.
_LANES = 2
_lanes: ContextVar[int] = ContextVar("lanes", default=1)


class Background(Executor):
    """A thread for each piece of work, so that none queues behind another. Python waits for them before it ends."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        threading.Thread(target=work, args=arguments, kwargs=keywords, daemon=False).start()


class Run:
    """`compute(*needs, *wants)`, once those of them that are runs have ended.

    It fails with any run that it needs. For one that it only wants, `compute` is handed the error instead.
    Without an `executor` it computes here and now, and reports its progress to whoever listens to the caller.
    """

    def __init__(
        self,
        label: str,
        compute: Callable[..., Any],
        needs: Iterable[Any] = (),
        wants: Iterable[Any] = (),
        executor: Executor | None = None,
    ) -> None:
        self.future: Future[Any] = Future()
        self._report: tuple[str, float | None] = (label, None)
        self._awaited: Run | None = None
        self._context = copy_context()
        self._proceed(compute, list(needs), list(wants), executor)

    @property
    def report(self) -> tuple[str, float | None]:
        """What it, or the run that it waits for, is doing, and the share of that which is done."""
        awaited = self._awaited
        return self._report if awaited is None else awaited.report

    @property
    def error(self) -> BaseException | None:
        """Why it will give no result, if that is known by now."""
        return self.future.exception() if self.future.done() else None

    def cancel(self) -> None:
        """End it at once. Its thread stops at the work's next report of progress."""
        self._end(self.future.set_exception, progress.Cancelled())

    def _end(self, settle: Callable[[Any], None], outcome: Any) -> None:
        self._awaited = None
        with suppress(InvalidStateError):  # the first end counts
            settle(outcome)

    def _proceed(
        self, compute: Callable[..., Any], needs: list[Any], wants: list[Any], executor: Executor | None
    ) -> None:
        if self._stopped:
            return self.cancel()
        for place, earlier in enumerate([*needs, *wants]):
            if not isinstance(earlier, Run):
                continue
            if not earlier.future.done():
                self._awaited = earlier
                # A future keeps its callbacks for good, so this one lets go of the arguments once it is called.
                step = [partial(self._proceed, compute, needs, wants, executor)]
                return earlier.future.add_done_callback(lambda _, step=step: step.pop()())  # type: ignore[misc]
            if earlier.error and (place < len(needs) or isinstance(earlier.error, progress.Cancelled)):
                return self._end(self.future.set_exception, earlier.error)
        self._awaited = None
        values = [(one.error or one.future.result()) if isinstance(one, Run) else one for one in [*needs, *wants]]
        if executor is None:
            return self._compute(compute, values, Exception)
        executor.submit(self._context.run, self._compute_apart, compute, values)
        return None

    def _compute(self, compute: Callable[..., Any], values: list[Any], caught: type[BaseException]) -> None:
        try:
            self._end(self.future.set_result, compute(*values))
        except caught as error:
            self._end(self.future.set_exception, _ordinary(error))

    def _compute_apart(self, compute: Callable[..., Any], values: list[Any]) -> None:
        if self._stopped:
            return self.cancel()
        with progress.listen(self._listen):
            return self._compute(compute, values, BaseException)  # a panic in a Rust library is no Exception

    @property
    def _stopped(self) -> bool:
        """Whether it was cancelled, or Python is ending."""
        return self.future.done() or not threading.main_thread().is_alive()

    def _listen(self, label: str, share: float | None) -> None:
        if self._stopped:
            raise progress.Cancelled
        if label:
            self._report = (label, share)


def _ordinary(error: BaseException) -> Exception:
    """An error that a future can carry and a caller expects."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    wrapped = RuntimeError(f"{type(error).__name__}: {error}")
    wrapped.__cause__ = error
    return wrapped


class Step(NamedTuple):
    """`compute` takes the `needs` and then the `wants`, as for a `Run`. Each names an earlier step or an input.

    `loads` names the libraries that `compute` imports on first use. They are imported before any thread starts:
    SciPy and scikit-learn look for torch and Polars among the loaded modules, and fail on one that is half loaded.
    """

    label: str
    compute: Callable[..., Any]
    needs: tuple[str, ...]
    wants: tuple[str, ...] = ()
    loads: tuple[str, ...] = ()


def load_libraries(steps: Iterable[Step]) -> None:
    for step in steps:
        for library in step.loads:
            import_module(library)


class Graph:
    """`graph[name]` is that step's result, computed once. `known` gives the inputs, and any results at hand.

    `announce` is called with each step's label as it starts.
    """

    def __init__(
        self, steps: Mapping[str, Step], known: Mapping[str, Any], announce: Callable[[str], None] = lambda _: None
    ) -> None:
        self._steps, self._known, self._announce = steps, dict(known), announce
        self._runs: dict[str, Run] = {}

    def __getitem__(self, name: str) -> Any:
        return self._known[name] if name in self._known else self._start(name, None).future.result()

    def together(self, name: str, **early: Callable[[Any], None]) -> Any:
        """`graph[name]`, with the steps that do not wait for each other two at a time inside `side_by_side`.

        `early` names steps on the way, each with what to do as soon as its result is known.
        """
        missing, vital = self._missing(name), self._missing(name, vital=True)
        with (
            progress.task(self._steps[name].label, len(missing)) as advance,
            closing(self._as_they_end(missing, advance)) as ended,
        ):
            for step in ended:
                if step in early:
                    early[step](self[step])
                if (error := self._runs[step].error) and (step in vital or isinstance(error, progress.Cancelled)):
                    raise error
                advance()
        return self[name]

    def _as_they_end(self, names: Collection[str], advance: Callable[[int], None]) -> Generator[str, None, None]:
        """Run these steps, and yield each as it ends. Closing this stops the rest."""
        if _lanes.get() == 1:
            for name in names:
                self._start(name, None)
                yield name
            return
        load_libraries(self._steps[name] for name in names)
        waiting: dict[Future[Any], str] = {}
        with ThreadPoolExecutor(_lanes.get()) as pool:
            try:
                for name in names:
                    waiting[self._start(name, pool).future] = name
                while waiting:
                    advance(0)
                    done = wait(waiting, POLL_SECONDS, FIRST_COMPLETED).done
                    yield from [waiting.pop(future) for future in list(waiting) if future in done]
            finally:
                for name in reversed(waiting.values()):
                    self._runs[name].cancel()

    def _missing(self, name: str, vital: bool = False) -> dict[str, None]:
        """This step, after all that it uses and that are not known; if `vital`, only those that it would fail with."""
        if name in self._known:
            return {}
        step = self._steps[name]
        earlier = step.needs if vital else step.needs + step.wants
        return {one: None for other in earlier for one in self._missing(other, vital)} | {name: None}

    def _start(self, name: str, executor: Executor | None) -> Run:
        if name in self._runs and not isinstance(self._runs[name].error, progress.Cancelled):
            return self._runs[name]
        step, inputs = self._steps[name], []
        for other in step.needs + step.wants:
            inputs.append(given := self._known[other] if other in self._known else self._start(other, executor))
            error = given.error if isinstance(given, Run) else None
            if error and (other in step.needs or isinstance(error, progress.Cancelled)):
                break  # this step fails with it, so the rest would be computed for nothing

        def compute(*values: Any) -> Any:
            self._announce(step.label)
            return step.compute(*values)

        needed = len(step.needs)
        self._runs[name] = Run(step.label, compute, inputs[:needed], inputs[needed:], executor)
        return self._runs[name]


@contextmanager
def side_by_side() -> Iterator[None]:
    """Let `Graph.together` and `each` use threads, in a program that has the processor to itself.

    An audit is many small array operations, which gain little from threads inside NumPy and torch. Whole steps do.
    Enter this before those libraries are imported, so that they share out the cores.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    os.environ.setdefault("OMP_NUM_THREADS", str(max(cores // _LANES, 1)))
    token = _lanes.set(min(cores, _LANES))
    try:
        yield
    finally:
        _lanes.reset(token)


def each(label: str, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work(item)` for each item, two at a time inside `side_by_side`. An error or an interrupt stops all of it."""
    steps = {str(place): Step(label, partial(work, item), ()) for place, item in enumerate(items)}
    return Graph(steps | {"all": Step(label, lambda *results: list(results), tuple(steps))}, {}).together("all")
