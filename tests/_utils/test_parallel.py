import os
import threading
import time

import pandas as pd
import pytest

import fairlab
from fairlab._utils import parallel, progress

NEEDS = {"first": [], "left": ["first"], "right": ["first"], "last": ["left", "right"]}


@pytest.fixture
def two_lanes(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with parallel.side_by_side():
        yield


def test_work_stays_in_the_callers_thread_by_default():
    assert set(parallel.run("", lambda _: threading.get_ident(), NEEDS).values()) == {threading.get_ident()}


def test_independent_work_meets_and_the_rest_waits(two_lanes):
    meeting, finished = threading.Barrier(2, timeout=30), []

    def work(key):
        if key in ("left", "right"):
            meeting.wait()
        finished.append(key)
        return key.upper()

    assert parallel.run("", work, NEEDS) == {key: key.upper() for key in NEEDS}
    assert (finished[0], finished[-1]) == ("first", "last")


def test_a_free_lane_takes_the_earliest_work_that_is_ready(two_lanes):
    begun, over = [], threading.Event()

    def work(key):
        begun.append(key)
        if key == "long":
            over.wait(30)
        elif key == "spare":
            over.set()

    parallel.run("", work, {"long": [], "short": [], "urgent": ["short"], "spare": []})
    assert begun[2:] == ["urgent", "spare"]


def test_an_error_stops_the_work_beside_it(two_lanes):
    begun, ends = threading.Event(), []

    def work(key):
        if key == "fails":
            begun.wait(30)
            raise fairlab.InputError("no")
        begun.set()
        for _ in range(3000):
            progress.checkpoint()
            time.sleep(0.01)
        ends.append(key)

    with pytest.raises(fairlab.InputError, match="no"):
        parallel.run("", work, {"long": [], "fails": [], "waiting": []})
    assert ends == []


def test_the_sensitivity_is_the_same_in_two_lanes(request):
    found = fairlab.compare_cases(*fairlab.load_example("loans", rows=1_000))
    alone = found.sensitivity()
    request.getfixturevalue("two_lanes")
    pd.testing.assert_frame_equal(found.sensitivity(), alone)
