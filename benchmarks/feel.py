"""How long an analyst waits on Adult: for a slider, for the page, for the report and for --help."""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle

import panel as pn
from playwright.sync_api import Browser, expect, sync_playwright

from benchmarks.timing import timed
from fairlab.ui import RulesScreen
from tests.browser.driving import CHROMIUM, Bench, running

# The DCI threshold acts on rules that the proxy threshold lets through, so it is moved with that one open.
MOVES = {"Proxy threshold": ["Home", "End"], "DCI threshold": ["End", "Home"]}

# From the key press to the frame that follows the changed sentence, on the page's own clock.
_TIME_TO_SHOW = """lead => {
    const before = lead.textContent, root = lead.getRootNode();
    window.shown = new Promise(done => window.addEventListener("keydown", () => {
        const start = performance.now();
        const look = () => {
            const now = root.querySelector(".lead")?.textContent;
            if (now && now !== before) requestAnimationFrame(() => done(performance.now() - start));
            else requestAnimationFrame(look);
        };
        look();
    }, {once: true, capture: true}));
}"""


def report(what: str, seconds: float, target: float) -> None:
    print(f"{what}: {seconds:.3g} s (target {target:g} s, {'met' if seconds <= target else 'MISSED'})", flush=True)


def slider_in_python(label: str) -> float:
    screen = RulesScreen()
    page = screen.__panel__()
    page.get_root()
    sliders = {slider.label: slider for slider in page.select(pn.widgets.FloatSlider)}
    values, kept = cycle([0.05, 0.6]), set()

    def move() -> None:
        sliders[label].value = next(values)
        kept.add(int(screen.model.rules_["kept"].sum()))

    seconds, _ = timed(move, 20)
    assert len(kept) == 2, "the slider filtered nothing"
    return seconds


def slider_in_browser(bench: Bench, label: str) -> float:
    seconds = []
    for key in MOVES[label] * 5:
        bench.lead.evaluate(_TIME_TO_SHOW)
        bench.slide(label, key)
        seconds.append(bench.page.evaluate("window.shown") / 1000)
        bench.page.wait_for_timeout(700)
    return statistics.median(seconds)


def new_visitor(browser: Browser, address: str) -> float:
    """With an empty browser cache, until the sentence and the table's rows show."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    start = time.perf_counter()
    page.goto(address, wait_until="commit")
    page.wait_for_function("row => window.Bokeh?.documents[0]?.is_idle")
    page.locator(".tabulator-row").first.wait_for()
    Bench(page).lead.wait_for()
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "fairlab", *arguments], check=True, capture_output=True)


def main() -> None:
    for label in MOVES:
        report(f"{label}, Python for a move", slider_in_python(label), 0.1)
    with running("fairlab", "serve", "--no-browser") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        report("A new visitor sees Adult", statistics.median(new_visitor(browser, server.address) for _ in range(5)), 3)
        bench = Bench(browser.new_page(viewport={"width": 1366, "height": 768})).open(server.address)
        bench.tab("Rules")
        expect(bench.lead).to_contain_text(" rules ")
        bench.page.wait_for_timeout(2000)
        for label in MOVES:
            report(f"{label}, shown in Chromium", slider_in_browser(bench, label), 0.6)
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = timed(lambda: command("report", "--example", "adult", "-o", f"{folder}/report.html"), 1)
    report("fairlab report on Adult", seconds, 60)
    print(f"fairlab --help: {timed(lambda: command('--help'))[0]:.2g} s")


if __name__ == "__main__":
    main()
