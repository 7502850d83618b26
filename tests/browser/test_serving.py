"""The server's options, as a visitor meets them."""

import socket

import psutil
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
        Bench(page).tab("Pairs")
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
        page, other = (Bench(context.new_page()).open(link).page for _ in range(2))
        page.get_by_role("button", name="Forget my data").click()
        page.get_by_role("button", name="Forget it all").click()
        for tab in (page, other):
            expect(tab.get_by_text("You have logged out")).to_be_visible()
        page.get_by_role("button", name="Log in again").click()
        expect(page.get_by_label("Password")).to_be_visible()
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
