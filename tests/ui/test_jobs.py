import asyncio
import threading

import pytest

from fairlab import InputError
from fairlab._utils import progress
from fairlab.ui.jobs import Job


def job(compute, *inputs, common=None):
    made = Job("", compute, lambda: None, common=common)
    made.give(*inputs)
    return made


def in_a_loop(scenario):
    asyncio.run(asyncio.wait_for(scenario(), 30))


async def until(job, status):
    while job.status != status:
        await asyncio.sleep(0.01)


def endless_at_1(stopped):
    def compute(x):
        try:
            with progress.task("Working") as advance:
                while x == 1 and not stopped.wait(0.01):
                    advance()
        except progress.Cancelled:
            stopped.set()
            raise
        return 10 * x

    return compute


def test_a_result_is_kept_until_an_input_really_changes():
    calls = []
    double = job(lambda numbers: calls.append(numbers) or 2 * numbers[0], [1])
    more = job(lambda doubled: doubled + 1, double)
    for numbers, status, value in [([1], "outdated", None), ([1], "ready", 3), ([5], "outdated", 3)]:
        double.give(numbers)
        more.give(double)
        assert (more.status, more.value, more.result()) == (status, value, 2 * numbers[0] + 1)
    assert calls == [[1], [5]]


def test_the_newest_request_wins_and_the_older_one_stops():
    stopped = threading.Event()
    work = job(endless_at_1(stopped), 1)

    async def scenario():
        work.request()
        await until(work, "running")
        work.give(2)
        work.request()
        await until(work, "ready")

    in_a_loop(scenario)
    assert work.value == 20
    assert stopped.wait(10)


def test_cancelling_stops_the_work_waited_for_and_no_one_elses():
    stopped, other_stopped = threading.Event(), threading.Event()
    first, other = (job(endless_at_1(event), 1) for event in (stopped, other_stopped))
    second = job(lambda value: value, first)

    async def scenario():
        second.request()
        other.request()
        await until(second, "running")
        while second.report[0] != "Working":  # the report of the job that it waits for
            await asyncio.sleep(0.01)
        second.cancel()
        assert await asyncio.to_thread(stopped.wait, 10)
        assert not other_stopped.is_set()
        other_stopped.set()
        await until(other, "ready")

    in_a_loop(scenario)
    assert (first.status, second.status, other.value) == ("stopped", "stopped", 10)


@pytest.mark.parametrize(("error", "shown"), [(InputError("Pick a column."), True), (KeyError("/secret/path"), False)])
def test_only_messages_meant_for_the_analyst_are_shown(error, shown):
    def fail(_):
        raise error

    work = job(fail, 1)
    with pytest.raises(type(error)):
        work.result()
    assert work.status == "failed"
    assert (error.args[0] in work.error) == shown


class Panic(BaseException):
    pass


@pytest.mark.parametrize("error", [Panic(), SystemExit(), StopIteration(), asyncio.CancelledError(), MemoryError()])
def test_whatever_is_raised_the_job_and_those_that_wait_for_it_end_with_a_message(error):
    def fail(_):
        raise error

    first = job(fail, 1)
    second = job(lambda value: value, first)

    async def scenario():
        second.request()
        await until(first, "failed")
        await until(second, "failed")

    in_a_loop(scenario)
    assert "Your work is intact" in second.error


def test_a_common_result_is_computed_once_and_only_while_it_applies():
    calls = []
    common = job(lambda x: calls.append(x) or [x], 1)
    first, second = (job(common._compute, 1, common=common) for _ in range(2))
    assert first.result() is second.result()
    first.give(2)
    assert (first.result(), second.result(), calls) == ([2], [1], [1, 2])


def test_common_work_stops_when_the_last_who_waits_for_it_cancels():
    stopped = threading.Event()
    common = job(endless_at_1(stopped), 1)
    first, second = (job(None, 1, common=common) for _ in range(2))

    async def scenario():
        first.request()
        second.request()
        await until(first, "running")
        first.cancel()
        assert not await asyncio.to_thread(stopped.wait, 0.2)
        second.cancel()
        assert await asyncio.to_thread(stopped.wait, 10)
        first.request()
        await until(first, "ready")

    in_a_loop(scenario)
    assert first.value == 10
