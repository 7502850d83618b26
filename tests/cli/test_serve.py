"""`fairlab serve`: what it refuses to start, and whom a running one lets in."""

import gc
import json
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import requests
from bokeh.util.token import get_session_id, get_token_payload

from fairlab.cli import main
from tests.serving import Visitor, running

TABLE = "sex,years,hired\n" + "f,1,yes\nm,2,no\nm,3,yes\n" * 5


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "start.csv"
    path.write_text(TABLE)
    return str(path)


@pytest.fixture
def serve(table, tmp_path, monkeypatch, capsys):
    """Runs the command up to where it would listen, and gives its status, its login and its complaints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FAIRLAB_PASSWORD", raising=False)

    def run(*options):
        with mock.patch("fairlab.cli.serve._listen") as listen, mock.patch("fairlab.cli.serve.Site"):
            status = main(["serve", table, *options])
        assert listen.called == (status == 0)
        return status, listen.called and listen.call_args.kwargs.get("auth_provider"), capsys.readouterr().err

    return run


def test_an_open_address_needs_a_login_or_the_flag(serve, monkeypatch):
    assert serve() == (0, None, "")
    status, _, complaint = serve("--address", "0.0.0.0")
    assert status == 2
    assert all(way in complaint for way in ("FAIRLAB_PASSWORD", "--basic-auth", "--no-login"))
    assert serve("--address", "0.0.0.0", "--no-login")[:2] == (0, None)
    monkeypatch.setenv("FAIRLAB_PASSWORD", "x")
    assert serve("--address", "0.0.0.0")[1].passwords == "x"


@pytest.mark.parametrize("given", ["passwords.json", "hunter2", ".", ""])
def test_a_files_name_is_never_a_password(serve, given):
    status, _, complaint = serve("--basic-auth", given)
    assert (status, "FAIRLAB_PASSWORD" in complaint, "hunter2" in complaint) == (2, True, False)


@pytest.mark.parametrize("content", ["", "secret", '"secret"', "{}", '{"ada": ""}', '{"ada": 1234}'])
def test_a_password_file_must_hold_users_and_passwords(serve, tmp_path, content):
    (tmp_path / "users").write_text(content)
    status, _, complaint = serve("--basic-auth", "users")
    assert status == 2
    assert '{"user": "password"}' in complaint


def test_passwords_come_from_a_file_a_prompt_or_the_environment(serve, tmp_path, monkeypatch):
    (tmp_path / "users.json").write_text('{"ada": "one"}')
    monkeypatch.setattr("getpass.getpass", lambda _: "two")
    monkeypatch.setenv("FAIRLAB_PASSWORD", "three")
    asked = (["--basic-auth", "users.json"], ["--ask-password"], [])
    assert [serve(*options)[1].passwords for options in asked] == [{"ada": "one"}, "two", "three"]
    monkeypatch.setenv("FAIRLAB_PASSWORD", "")
    assert serve()[0] == 2


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (["--oauth-provider", "github"], "--allow-user"),
        (["--oauth-provider", "github", "--allow-user", "ada"], "PANEL_OAUTH_KEY"),
        (["--oauth-provider", "nobody"], "github"),
        (["--allow-user", "ada"], "--oauth-provider"),
        (["--ssl-certfile", "missing.pem"], "PEM"),
        (["--ssl-keyfile", "key.pem"], "--ssl-certfile"),
    ],
)
def test_half_a_setting_is_refused_with_the_other_half(serve, options, fix):
    status, _, complaint = serve(*options)
    assert (status, fix in complaint) == (2, True)


# Tornado leaves the socket that it could not bind to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")
def test_a_busy_port_is_named(table, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, mock.patch("fairlab.cli.serve.Site"):
        port = taken.getsockname()[1]
        assert main(["serve", table, "--no-browser", "--port", str(port)]) == 2
    gc.collect()
    assert f"Port {port} is in use" in capsys.readouterr().err


def test_cuda_is_left_alone_until_the_workers_have_forked(table):
    script = (
        "import sys, torch, panel; from fairlab.cli import main\n"
        "torch.cuda.is_available = lambda: sys.exit('probed'); panel.serve = lambda *a, **k: sys.exit('forking')\n"
        f"main(['serve', {table!r}, '--num-procs', '2'])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.endswith("forking\n")


def test_the_dashboard_refuses_panels_server():
    from panel.io.application import build_single_handler_application

    page = build_single_handler_application(Path(__file__).parents[2] / "apps" / "dashboard.py").create_document()
    assert ["fairlab serve" in root.text for root in page.roots] == [True]


@pytest.fixture(scope="module")
def deployed(table, tmp_path_factory):
    """apps/dashboard.py with TLS, a prefix and a password that is also the name of a file. Gives a way to log in."""
    if shutil.which("openssl") is None:
        pytest.skip("openssl is not on PATH")
    pem = str(tmp_path_factory.mktemp("tls") / "own.pem")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", f"{pem}.key", "-out", pem], check=True, capture_output=True)
    options = ["--ssl-certfile", pem, "--ssl-keyfile", f"{pem}.key", "--prefix", "class/fair"]
    options += ["--allow-websocket-origin", "https://Teacher.example.org"]
    env = {"FAIRLAB_PASSWORD": table, "FAIRLAB_MAX_PAGES": "6"}
    with running("apps.dashboard", table, "--no-browser", *options, env=env, cwd=Path(__file__).parents[2]) as server:
        address = server.address.replace("http:", "https:") + "/class/fair"

        def log_in(password=table):
            session = requests.Session()
            session.trust_env, session.verify = False, pem
            session.post(f"{address}/login", {"username": "ada", "password": password}, allow_redirects=False)
            return address, session

        yield log_in


def test_a_login_lasts_until_the_browser_quits_or_logs_out(deployed):
    address, stranger = deployed("wrong")
    assert stranger.get(address).url.startswith(f"{address}/login")
    address, session = deployed()
    assert [(c.name, c.expires, c.secure, c.path) for c in session.cookies] == [("user", None, True, "/class/fair/")]
    Visitor(address, session).leave()
    session.get(f"{address}/logout")
    assert session.get(address).url.startswith(f"{address}/login")


def test_the_server_alone_chooses_sessions(deployed):
    address, session = deployed()
    session.headers["X-Proxy-Credential"] = "for the server"
    first = Visitor(address, session)
    assert list(get_token_payload(first.token)["headers"]) == ["Host"]
    own = get_session_id(first.token)
    for path, headers in [
        ("/?bokeh-session-id=class1", {}),
        (f"/?bokeh-session-id={own}", {}),
        (f"/?bokeh-token={first.token}", {}),
        ("/", {"Bokeh-Session-Id": own}),
        ("/autoload.js", {}),
    ]:
        assert session.get(address + path, headers=headers).status_code == 403
    first.leave()


def test_it_answers_to_its_own_names_and_lets_no_page_ask_another_host(deployed):
    address, session = deployed()
    unknown, known = (
        session.get(f"{address}/login", headers={"Host": name}) for name in ("other.example", "teacher.example.org")
    )
    assert (unknown.status_code, known.status_code) == (403, 200)
    assert "--allow-websocket-origin other.example" in unknown.text
    assert known.headers["Content-Security-Policy"].startswith("default-src 'self'")


def test_each_visitor_hears_of_their_own_table_alone_until_the_server_is_full(deployed):
    visitors = {mark: Visitor(*deployed()) for mark in ("markA", "markB")}
    for mark, visitor in visitors.items():
        visitor.upload(f"{mark}.csv", TABLE.replace("years", mark).encode())
    for mark, visitor in visitors.items():
        visitor.wait_for(f"{mark}.csv")
        visitor.leave()
        assert [other for other in visitors if other in visitor.heard] == [mark]
    address, session = deployed()
    assert 503 in (session.get(f"{address}/").status_code for _ in range(10))


class Provider(BaseHTTPRequestHandler):
    """A stand-in for an OAuth provider, at which whoever `account` names is logged in."""

    account = ""

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        if "redirect_uri" not in query:
            return self.answer({"email": self.account})
        self.send_response(302)
        self.send_header("Location", f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
        return self.end_headers()

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({"access_token": "token"})

    def answer(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


def test_oauth_lets_in_the_named_users_alone(table):
    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{provider.server_port}/"
        env = {f"PANEL_OAUTH_{name}": url for name in ("KEY", "SECRET", "AUTHORIZE_URL", "TOKEN_URL", "USER_URL")}
        options = ["--oauth-provider", "generic", "--allow-user", "*@example.org", "--prefix", "/fair/"]
        with running("fairlab", "serve", table, "--no-browser", *options, env=env) as server:
            session = requests.Session()
            Provider.account = "bo@example.org.example"
            assert session.get(f"{server.address}/fair/").status_code == 403
            Provider.account = "Ada@example.org"
            (visitor := Visitor(f"{server.address}/fair", session)).leave()
            assert "start.csv" in visitor.heard
            assert [cookie.name for cookie in session.cookies] == ["user"]
        provider.shutdown()
