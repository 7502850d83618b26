import sys
import time
from unittest import mock

import pytest

from fairlab._utils import progress


def test_the_outer_task_speaks_for_those_inside():
    heard = []
    with progress.listen(lambda *report: heard.append(report)), progress.task("outer", 4) as advance:
        advance()
        with progress.task("inner", 10) as inner:
            inner(10)
    assert set(heard) == {("outer", 0), ("outer", 0.25)}


def test_a_listener_cancels_the_work():
    steps = []

    def stop_half_way(_, share):
        if share >= 0.5:
            raise progress.Cancelled

    def work():
        with progress.listen(stop_half_way), progress.task("work", 10) as advance:
            for step in range(10):
                steps.append(step)
                advance()

    with pytest.raises(progress.Cancelled):
        work()
    assert len(steps) == 5


def test_a_terminal_gets_a_bar_for_slow_work(capsys, monkeypatch):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0.1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.task("Slow work", 2) as advance:
        time.sleep(0.2)
        advance()
    assert "Slow work:  50%" in capsys.readouterr().err


def test_a_notebook_gets_a_line_of_text_that_is_empty_at_the_end(monkeypatch):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0.1)
    monkeypatch.setattr("builtins.get_ipython", mock.Mock(), raising=False)
    with mock.patch("IPython.display.display") as display, progress.task("Slow work", 2) as advance:
        time.sleep(0.2)
        advance()
    assert "Slow work:  50%" in display.call_args.args[0]["text/plain"]
    assert display.return_value.update.call_args.args[0] == {"text/html": ""}
