"""A served workbench, and a Chromium that fails its test on any outside request or script error."""

import os
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driving import CHROMIUM, Bench, running


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="package")
def served(browser):
    with running("fairlab", "serve", "--no-browser") as server:
        yield server.address


@pytest.fixture
def context(browser):
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(90_000)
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


@pytest.fixture
def visit(served, context):
    """Opens the served page as a new visitor."""
    return lambda: Bench(context.new_page()).open(served)


@pytest.fixture
def bench(visit):
    return visit()


@pytest.fixture
def german(bench):
    bench.example("german")
    return bench


@pytest.fixture(scope="package")
def large_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("upload") / "large.csv"
    lines = [f"{i % 50},{'fm'[i % 2]},{'long text ' * 9}{i % 7},{'yes' if i % 3 else 'no'}\n" for i in range(300_000)]
    path.write_text("years,sex,remark,approved\n" + "".join(lines))
    assert path.stat().st_size > 30e6
    return path
