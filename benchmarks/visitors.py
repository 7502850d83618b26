"""Ten visitors at once on loopback, each with a synthetic table of their own, round after round."""

import re
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, expect, sync_playwright

import fairlab
from tests.browser.driving import CHROMIUM, Bench
from tests.serving import running

VISITORS = 10
ROUNDS = 6
PATIENCE_MS = 120_000
# What each screen's first sentence matches once it speaks of the visitor's table.
LEADS = {"Overview": "mark|age|raw rates", "Rules": " rules", "Distances": "differ", "Audit": "mark|age|raw rates"}


def table_for(visitor: int, folder: Path) -> Path:
    """Its name, its outcome's name and its groups all carry the visitor's mark."""
    mark = f"mark{visitor}x"
    table, _ = fairlab.load_example("loans", rows=5_000 + visitor, seed=visitor)
    table = table.drop(columns=["unbiased_decision", "would_repay", "ethnicity"]).assign(
        sex=mark + table["sex"].astype(str)
    )
    table.rename(columns={"decision": f"decision {mark}"}).to_csv(folder / f"{mark}.csv", index=False)
    return folder / f"{mark}.csv"


def marks_sent_to(page: Page) -> set[str]:
    """A set that collects every visitor's mark in what the server sends to this page."""
    marks: set[str] = set()

    def note(frame: str | bytes) -> None:
        marks.update(re.findall(r"mark\d+x", str(frame)))

    page.on("websocket", lambda socket: socket.on("framereceived", note))
    return marks


def one_round(browser: Browser, address: str, tables: list[Path]) -> None:
    benches, heard, errors = [], [], []
    for _ in tables:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE_MS)
        heard.append(marks_sent_to(page))
        page.on("pageerror", lambda error: errors.append(error))
        benches.append(Bench(page).open(address))
    # Everyone starts each step before anyone's result is awaited, so that their work overlaps.
    for bench, table in zip(benches, tables, strict=True):
        bench.send(table)
    for screen, words in LEADS.items():
        for bench in benches:
            bench.tab(screen)
        for bench, table in zip(benches, tables, strict=True):
            expect(bench.page.locator(".source")).to_have_text(table.name, timeout=PATIENCE_MS)
            expect(bench.lead).to_contain_text(re.compile(words), timeout=PATIENCE_MS)
            expect(bench.page.locator(".error")).to_have_count(0)
    assert heard == [{table.stem} for table in tables], "a visitor was sent another's data"
    assert errors == []
    for bench in benches:
        bench.page.close()


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running("fairlab", "serve", "--no-browser") as server,
        sync_playwright() as playwright,
    ):
        browser, process = playwright.chromium.launch(executable_path=CHROMIUM), psutil.Process(server.pid)
        print(f"Before any visitor: {process.memory_info().rss / 1e6:,.0f} MB", flush=True)
        for turn in range(ROUNDS):
            start = time.perf_counter()
            one_round(browser, server.address, [table_for(turn * VISITORS + i, Path(folder)) for i in range(VISITORS)])
            seconds = time.perf_counter() - start
            time.sleep(25)  # the server waits a little before it drops a closed page
            print(
                f"Round {turn + 1}: {VISITORS} visitors in {seconds:.0f} s, none failed or saw another's data; "
                f"{process.memory_info().rss / 1e6:,.0f} MB after they left, with their work kept",
                flush=True,
            )


if __name__ == "__main__":
    main()
