import os
import subprocess
import sys
import threading
import time

import pytest

from fairlab._utils import progress
from fairlab._utils.runner import Background, Graph, Run, Step, each, side_by_side
from fairlab.errors import InputError


@pytest.fixture
def two_lanes(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with side_by_side():
        yield


@pytest.fixture(params=[1, 2])
def lanes(request):
    if request.param == 2:
        request.getfixturevalue("two_lanes")


def refuse(*_):
    raise InputError("no")


def test_work_stays_in_the_callers_thread_by_default():
    assert each("", lambda _: threading.get_ident(), "ab") == [threading.get_ident()] * 2


def test_independent_steps_meet_and_the_rest_waits(two_lanes):
    meeting, early = threading.Barrier(2, timeout=30), []
    side = Step("", lambda x: meeting.wait() * 0 + x, ("first",))
    steps = {"first": Step("", abs, ("x",)), "left": side, "right": side, "last": Step("", pow, ("left", "right"))}
    assert Graph(steps, {"x": -3}).together("last", first=early.append) == 27
    assert early == [3]


def test_a_step_fails_with_what_it_needs_and_is_handed_the_error_of_what_it_wants(lanes):
    labels = []
    steps = {
        "bad": Step("bad", refuse, ()),
        "needs": Step("needs", str, ("bad",)),
        "wants": Step("wants", type, (), ("bad",)),
    }
    graph = Graph(steps, {}, labels.append)
    assert graph.together("wants") is InputError
    with pytest.raises(InputError):
        graph.together("needs")
    assert labels == ["bad", "wants"]


def test_a_cancelled_step_is_tried_again():
    answers = [progress.Cancelled(), 7]

    def compute():
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    graph = Graph({"first": Step("", compute, ()), "last": Step("", str, (), ("first",))}, {})
    with pytest.raises(progress.Cancelled):
        graph["last"]
    assert graph["last"] == "7"


def test_an_error_stops_the_work_beside_it(two_lanes):
    begun, ends = threading.Event(), []

    def work(key):
        if key == "fails":
            begun.wait(30)
            refuse()
        begun.set()
        for _ in range(3000):
            progress.checkpoint()
            time.sleep(0.01)
        ends.append(key)

    with pytest.raises(InputError, match="no"):
        each("", work, ["long", "fails", "waiting"])
    assert ends == []


def test_libraries_are_loaded_before_any_thread_starts(two_lanes, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    steps = {"a": Step("", lambda: "colorsys" in sys.modules, ()), "b": Step("", bool, ("a",), loads=("colorsys",))}
    assert Graph(steps, {}).together("b")


def test_a_cancel_is_answered_though_the_work_reports_nothing():
    release = threading.Event()
    silent = Run("", release.wait, [30], executor=Background())
    after = Run("", str, [silent], executor=Background())
    silent.cancel()
    assert isinstance(after.error, progress.Cancelled)
    release.set()


def test_python_ends_in_order_while_work_runs():
    script = """
import threading, time
from fairlab._utils import progress, runner
begun = threading.Event()
def endless():
    try:
        while True:
            begun.set(), progress.checkpoint(), time.sleep(0.01)
    finally:
        print("stopped")
runner.Run("", print, [runner.Run("", endless, executor=runner.Background())], executor=runner.Background())
begun.wait()
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "stopped\n", "")
