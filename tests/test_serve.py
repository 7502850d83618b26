import socket
import subprocess
import sys
from unittest import mock

import pytest

from fairlab.cli import main


@pytest.fixture
def serve(tmp_path, monkeypatch, capsys):
    """Runs the command up to where it would listen, and gives its status, Panel's settings and its complaints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRLAB_PASSWORD", raising=False)
    (tmp_path / "t.csv").write_text("sex,years,hired\n" + "f,1,yes\nm,2,no\nm,3,yes\n" * 5)

    def run(*options):
        with mock.patch("panel.serve") as listen:
            status = main(["serve", "t.csv", *options])
        return status, listen.call_args and listen.call_args.kwargs, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("options", "warned"),
    [([], False), (["--address", "0.0.0.0"], True), (["--address", "0.0.0.0", "--basic-auth", "x"], False)],
)
def test_serving_beyond_loopback_without_a_password_warns(serve, options, warned):
    status, settings, complaint = serve(*options)
    assert (status, settings["address"]) == (0, "0.0.0.0" if options else "127.0.0.1")
    assert ("--basic-auth" in complaint) == warned


@pytest.mark.parametrize("given", ["passwords.json", "USERS.TXT", "etc/passwords", ".", ""])
def test_a_missing_password_file_or_an_empty_password_is_refused(serve, given):
    status, settings, complaint = serve("--basic-auth", given)
    assert (status, settings) == (2, None)
    assert "FAIRLAB_PASSWORD" in complaint


@pytest.mark.parametrize("content", ["", "secret", '"secret"', "{}", '{"ada": ""}', '{"ada": 1234}'])
def test_a_password_file_must_hold_users_and_passwords(serve, tmp_path, content):
    (tmp_path / "users").write_text(content)
    status, settings, complaint = serve("--basic-auth", "users")
    assert (status, settings) == (2, None)
    assert '{"user": "password"}' in complaint


def test_passwords_come_from_a_file_the_flag_or_the_environment(serve, tmp_path, monkeypatch):
    (tmp_path / "users.json").write_text('{"ada": "one"}')
    monkeypatch.setenv("FAIRLAB_PASSWORD", "three/3.json")
    asked = (["--basic-auth", "users.json"], ["--basic-auth", "two.2"], [])
    assert [serve(*options)[1]["basic_auth"] for options in asked] == [{"ada": "one"}, "two.2", "three/3.json"]


def test_a_busy_port_is_named(serve, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "t.csv", "--no-browser", "--port", str(port)]) == 2
    assert f"Port {port} is in use" in capsys.readouterr().err


def test_cuda_is_left_alone_until_the_workers_have_forked():
    script = (
        "import sys, torch, panel; from fairlab.cli import main\n"
        "torch.cuda.is_available = lambda: sys.exit('probed'); panel.serve = lambda *a, **k: sys.exit('forking')\n"
        "main(['serve', '--num-procs', '2'])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.endswith("forking\n")
