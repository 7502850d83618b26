import asyncio
import threading

import param
import pytest

from fairlab import InputError, progress
from fairlab.ui.jobs import Job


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
