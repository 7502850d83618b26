"""How long an analyst waits on Adult, in Chromium: for the Overview and for a threshold slider."""

import statistics
import time

from playwright.sync_api import Browser, ViewportSize, expect, sync_playwright

from tests.browser.driving import CHROMIUM, Bench
from tests.serving import running

# The DCI threshold acts on rules that the proxy threshold lets through, so it is moved with that one open.
MOVES = {"Proxy threshold": ["Home", "End"], "DCI threshold": ["End", "Home"]}
WINDOW: ViewportSize = {"width": 1366, "height": 768}

# When the tabs, the first finding and the last of the findings have been drawn, on the page's own clock.
_TIME_TO_FILL = """
window.shown = {};
const roots = [], attach = Element.prototype.attachShadow;
Element.prototype.attachShadow = function (options) { return roots[roots.push(attach.call(this, options)) - 1]; };
const has = (selector, words) => roots.some(root => [...root.querySelectorAll(selector)].some(
    element => element.textContent.includes(words) && element.checkVisibility({visibilityProperty: true})));
const look = () => {
    if (has(".bk-tab", "Overview")) shown.page ??= performance.now();
    if (has(".lead", "%")) shown.first ??= performance.now();
    if (has(".chart", "Among alike people")) shown.all ??= performance.now();
    else setTimeout(look, 25);
};
look();
"""
# From the key press to the frame that follows the changed list of rules, which is the last part to be drawn.
_TIME_TO_SHOW = """rules => {
    const before = rules.textContent, root = rules.getRootNode();
    window.moved = new Promise(done => window.addEventListener("keydown", () => {
        const start = performance.now();
        const look = () => {
            const now = root.querySelector(".rules")?.textContent;
            if (now && now !== before) requestAnimationFrame(() => done(performance.now() - start));
            else requestAnimationFrame(look);
        };
        look();
    }, {once: true, capture: true}));
}"""


def report(what: str, seconds: float, target: float) -> None:
    print(f"{what}: {seconds:.3g} s (target {target:g} s, {'met' if seconds <= target else 'MISSED'})", flush=True)


def new_visitor(browser: Browser, address: str) -> dict[str, float]:
    """Seconds from asking for the page, with an empty browser cache."""
    page = browser.new_page(viewport=WINDOW)
    page.add_init_script(_TIME_TO_FILL)
    page.goto(address, wait_until="commit")
    page.wait_for_function("shown.all", polling=200, timeout=120_000)
    shown = page.evaluate("shown")
    page.close()
    return {what: milliseconds / 1000 for what, milliseconds in shown.items()}


def report_visits(who: str, visits: list[dict[str, float]]) -> None:
    page, first, everything = (statistics.median(visit[what] for visit in visits) for what in ("page", "first", "all"))
    print(f"{who}: the page shows {page:.2f} s after it is asked for")
    report("  the first finding, after the page", first - page, 2)
    report("  all of the Overview, after the page", everything - page, 8)


def slider(bench: Bench, label: str) -> float:
    seconds = []
    for key in MOVES[label] * 5:
        bench.page.locator(".rules").evaluate(_TIME_TO_SHOW)
        bench.slide(label, key)
        seconds.append(bench.page.evaluate("window.moved") / 1000)
        bench.page.wait_for_timeout(1_000)
    return statistics.median(seconds)


def main() -> None:
    with sync_playwright() as playwright:
        browser, start = playwright.chromium.launch(executable_path=CHROMIUM), time.perf_counter()
        with running("fairlab", "serve", "--no-browser") as server:
            print(f"The server listens after {time.perf_counter() - start:.1f} s")
            report_visits("The first visitor, at once", [new_visitor(browser, server.address)])
            report_visits("Later visitors, median of 5", [new_visitor(browser, server.address) for _ in range(5)])
            bench = Bench(browser.new_page(viewport=WINDOW)).open(server.address)
            bench.tab("Rules")
            expect(bench.lead).to_contain_text(" rules")
            bench.page.wait_for_timeout(3_000)
            for label in MOVES:
                report(f"{label}, median of 10 moves", slider(bench, label), 0.15)


if __name__ == "__main__":
    main()
