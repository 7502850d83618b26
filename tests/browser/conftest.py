"""A served workbench, and a Chromium that fails its test on any outside request or script error."""

import os
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driving import CHROMIUM, Bench
from tests.serving import running


@pytest.fixture(scope="session")
def chromium():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    return CHROMIUM


@pytest.fixture(scope="package")
def browser(chromium):
    with sync_playwright() as playwright:
        # No other host can be reached. Refusing requests one by one would switch the browser's cache off.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE ::1"
        yield playwright.chromium.launch(executable_path=chromium, args=[offline, "--no-proxy-server"])


@pytest.fixture(scope="session")
def served(chromium):
    """One server for a worker's whole run, since each audits Adult when it starts."""
    with running("fairlab", "serve", "--no-browser") as server:
        yield server.address


def is_fault(message):
    """Whether a line in the console reports an error, other than a connection or a login that a test has refused."""
    return message.type == "error" and not re.search("Failed to load resource|WebSocket connection to", message.text)


def is_outside(url):
    return urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname not in ("127.0.0.1", "::1")


def new_context(browser):
    """A browser of its own, with no cookies."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(90_000)
    return context


@contextmanager
def watching(context):
    """Closes the pages that were opened, and fails if one asked another host or met an error."""
    faults = []
    listeners = {
        "request": lambda request: is_outside(request.url) and faults.append(request.url),
        "weberror": lambda event: faults.append(event.error.stack or event.error.message),
        # A request that the content policy stops shows here alone.
        "console": lambda message: is_fault(message) and faults.append(message.text),
    }
    for event, listener in listeners.items():
        context.on(event, listener)
    try:
        yield context
    finally:
        for page in context.pages:
            page.close()
        for event, listener in listeners.items():
            context.remove_listener(event, listener)
    assert faults == []


@contextmanager
def watched(browser):
    with new_context(browser) as context, watching(context):
        yield context


@pytest.fixture
def context(browser):
    with watched(browser) as context:
        yield context


@pytest.fixture
def other_context(browser):
    with watched(browser) as context:
        yield context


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


@pytest.fixture
def hiring(tmp_path):
    """A synthetic table in which `region` sways the outcome. Nothing in its name suggests protecting it."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "region": random.choice(["north", "south"], 600),
            "degree": random.choice(["none", "first", "higher"], 600),
            "years": random.integers(0, 30, 600),
        }
    )
    probability = 0.1 + 0.4 * (table["region"] == "north") + 0.4 * (table["years"] > 12)
    table["hired"] = np.where(random.random(600) < probability, "yes", "no")
    table.to_csv(tmp_path / "hiring.csv", index=False)
    return tmp_path / "hiring.csv"


@pytest.fixture(scope="session")
def large_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("upload") / "large.csv"
    lines = [f"{i % 50},{'fm'[i % 2]},{'long text ' * 9}{i % 7},{'yes' if i % 3 else 'no'}\n" for i in range(300_000)]
    path.write_text("years,sex,remark,approved\n" + "".join(lines))
    assert path.stat().st_size > 30e6
    return path
