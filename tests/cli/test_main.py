import subprocess
import sys
from unittest import mock

import pytest

from fairlab.cli import main


@pytest.mark.parametrize("error", [KeyError("x"), MemoryError(), GeneratorExit()])
def test_no_failure_ends_in_a_traceback_unless_that_is_asked_for(error, capsys, monkeypatch):
    monkeypatch.delenv("FAIRLAB_DEBUG", raising=False)
    with mock.patch("fairlab.cli._run", side_effect=error):
        assert main(["report"]) == 1
        assert len(capsys.readouterr().err.splitlines()) == 1
        monkeypatch.setenv("FAIRLAB_DEBUG", "1")
        with pytest.raises(type(error)):
            main(["report"])


@pytest.mark.parametrize("arguments", [["report", "--outcom", "x"], ["serve", "--help"]])
def test_help_and_a_mistyped_flag_load_no_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fairlab", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert "usage:" in ended.stdout + ended.stderr
    assert "numpy" not in ended.stderr
