"""A served workbench and a Chromium page that fails its test on any outside request or script error."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@contextmanager
def running(*arguments, cwd=None, env=None):
    """Run `python -m ARGUMENTS --port N` and yield its address once it listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments, "--port", str(port)]
    process = subprocess.Popen(command, cwd=cwd, env=os.environ | (env or {}))
    try:
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, "the server stopped"
            assert time.monotonic() < deadline, "the server never listened"
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait(30)


@pytest.fixture(scope="session")
def run_server():
    return running


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def served(browser):
    with running("fairlab", "serve", "--no-browser") as address:
        yield address


@pytest.fixture
def context(browser):
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(60_000)
    outside, errors = [], []

    def is_outside(url):
        return urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname != "127.0.0.1"

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    context.route(is_outside, refuse)
    context.on("weberror", lambda event: errors.append(event.error.stack or event.error.message))
    yield context
    context.close()
    assert outside == []
    assert errors == []


class Bench:
    """The workbench in a page, driven as an analyst would."""

    def __init__(self, page):
        self.page = page

    def tab(self, title):
        """Open a screen, or a view inside the open screen."""
        self.page.locator(".bk-tab").get_by_text(title, exact=True).first.click()

    def example(self, name):
        self.page.get_by_label("Example", exact=True).select_option(name)
        expect(self.page.locator(".source")).to_contain_text(name)

    def send(self, path):
        self.page.locator("input.filepond--browser").first.set_input_files(path)

    def upload(self, path):
        self.send(path)
        expect(self.page.locator(".source")).to_contain_text(path.name)

    def slide(self, label, key, times=1):
        """Press "ArrowLeft", "ArrowRight", "Home" or "End" on a slider."""
        slider = self.page.locator(".bk-input-group", has=self.page.locator(".bk-slider-title", has_text=label))
        for _ in range(times):
            slider.locator(".noUi-handle").press(key)

    def download(self, label):
        """Press a download button and return the path of the file."""
        with self.page.expect_download() as saved:
            self.page.get_by_role("button", name=label).click()
        return saved.value.path()

    @property
    def lead(self):
        """The sentence with which the open screen begins."""
        return self.page.locator(".lead").first


@pytest.fixture
def visit(served, context):
    """Opens the served page as a new visitor."""

    def open_page(address=served):
        bench = Bench(context.new_page())
        bench.page.goto(address)
        expect(bench.lead).to_be_visible()
        return bench

    return open_page


@pytest.fixture
def bench(visit):
    return visit()


@pytest.fixture
def drive():
    """Wraps a page that shows a workbench somewhere else, such as in JupyterLab."""
    return Bench
