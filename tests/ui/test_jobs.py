import asyncio
import threading

import param
import pytest

from fairlab import InputError
from fairlab._utils import progress
from fairlab.ui.jobs import Job
from fairlab.ui.view import Status


class Inputs(param.Parameterized):
    x = param.Integer(1)
    dataset = param.Parameter()


def in_a_loop(scenario):
    async def bounded():
        await asyncio.wait_for(scenario(), 30)

    asyncio.run(bounded())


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
    inputs, calls = Inputs(), []
    double = Job("", lambda x, _: calls.append(x) or 2 * x, inputs.param.x, inputs.param.dataset)
    more = Job("", lambda doubled: doubled + 1, double)
    assert (more.result(), double.result(), calls) == (3, 2, [1])
    inputs.x = 5
    assert (more.status, more.value) == ("outdated", 3)
    assert more.result() == 11
    inputs.dataset = object()
    assert more.value is None


def test_the_newest_request_wins_and_the_older_one_stops():
    inputs, stopped = Inputs(), threading.Event()
    job = Job("", endless_at_1(stopped), inputs.param.x)

    async def scenario():
        job.request()
        await until(job, "running")
        inputs.x = 2
        job.request()
        await until(job, "ready")

    in_a_loop(scenario)
    assert job.value == 20
    assert stopped.wait(10)


def test_progress_shows_from_the_start_only_while_there_is_no_result():
    inputs = Inputs()
    job = Job("Doubling", lambda x: 2 * x, inputs.param.x)
    line, shown = Status(job), []

    async def scenario():
        for inputs.x in (1, 2):
            job.request()
            line.update()
            shown.append("Doubling…" in line._text.object)
            await until(job, "ready")

    in_a_loop(scenario)
    assert shown == [True, False]


def test_cancelling_stops_the_work_waited_for_and_no_one_elses():
    stopped, other_stopped = threading.Event(), threading.Event()
    first, other = (Job("", endless_at_1(event), Inputs().param.x) for event in (stopped, other_stopped))
    second = Job("", lambda value: value, first)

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

    job = Job("", fail, Inputs().param.x)
    with pytest.raises(type(error)):
        job.result()
    assert job.status == "failed"
    assert (error.args[0] in job.error) == shown


class Panic(BaseException):
    pass


@pytest.mark.parametrize("error", [Panic(), SystemExit(), StopIteration(), asyncio.CancelledError(), MemoryError()])
def test_whatever_is_raised_the_job_and_those_that_wait_for_it_end_with_a_message(error):
    def fail(_):
        raise error

    first = Job("", fail, Inputs().param.x)
    second = Job("", lambda value: value, first)

    async def scenario():
        second.request()
        await until(first, "failed")
        await until(second, "failed")

    in_a_loop(scenario)
    assert "Your work is intact" in second.error


def test_a_common_result_is_computed_once_and_only_while_it_applies():
    calls = []

    def job(inputs, common=None):
        return Job("", lambda x: calls.append(x) or [x], inputs.param.x, common=common)

    common, mine = job(Inputs()), Inputs()
    first, second = job(mine, common), job(Inputs(), common)
    assert first.result() is second.result()
    mine.x = 2
    assert (first.result(), second.result(), calls) == ([2], [1], [1, 2])


def test_common_work_stops_when_the_last_who_waits_for_it_cancels():
    stopped = threading.Event()
    common = Job("", endless_at_1(stopped), Inputs().param.x)
    first, second = (Job("", None, Inputs().param.x, common=common) for _ in range(2))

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
