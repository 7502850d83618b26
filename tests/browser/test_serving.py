"""The server's options, as a visitor meets them."""

import socket
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.conftest import watched
from tests.browser.driving import Bench
from tests.serving import running


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_two_workers_behind_a_password_share_the_work_and_end_with_their_parent(context, hiring):
    host = "::1" if has_ipv6() else "127.0.0.1"
    options = [str(hiring), "--no-browser", "--num-procs", "2", "--address", host]
    with running("fairlab", "serve", *options, env={"FAIRLAB_PASSWORD": "open sesame"}, host=host) as server:
        page = context.new_page()
        page.goto(server.address)
        for password in ("wrong", "open sesame"):
            expect(page.get_by_role("alert")).to_have_count(0 if password == "wrong" else 1)
            page.get_by_label("Your name").fill("ada")
            page.get_by_label("Password").fill(password)
            page.get_by_role("button", name="Log in").click()
        Bench(page).example("german")
        children = psutil.Process(server.pid).children()
        workers = [child for child in children if any(c.status == "LISTEN" for c in child.net_connections())]
        assert len(workers) == 2
        # A worker that is held still accepts nobody, so the other one has to find the work. The browser is new each
        # time, or it would use the connections that it has.
        link, cookies = page.url, context.cookies()
        page.close()
        for worker in workers:
            worker.suspend()
            try:
                with watched(context.browser) as again:
                    again.add_cookies(cookies)
                    expect(Bench(again.new_page()).open(link).page.locator(".source")).to_have_text("german")
            finally:
                worker.resume()
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.fixture(scope="module")
def impatient(browser):
    """`panel serve`, dropping a session whose page has not connected within half a second."""
    app = Path(__file__).parents[2] / "apps" / "dashboard.py"
    options = ["--address", "127.0.0.1", "--unused-session-lifetime", "500", "--check-unused-sessions", "200"]
    with running("panel", "serve", str(app), *options, env={"BOKEH_ALLOW_WS_ORIGIN": "127.0.0.1:*"}) as server:
        yield f"{server.address}/dashboard"


def test_a_page_that_loads_more_slowly_than_its_session_lasts_asks_no_other_host(impatient, context):
    page = context.new_page()
    page.route("**/panel.min.js*", lambda route: (page.wait_for_timeout(3_000), route.continue_()), times=1)
    bench = Bench(page).open(impatient)
    bench.example("german")
    bench.tab("Data")
    expect(page.locator(".tabulator-row").first).to_be_visible()
    page.reload()
    expect(page.locator(".source")).to_have_text("german")
