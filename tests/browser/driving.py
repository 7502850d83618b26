"""Driving the workbench in a page, for the browser tests and the benchmarks."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SCREENS = ["Overview", "Data", "Pairs", "Metric", "Distances", "Rules", "Audit", "Models", "Report"]

expect.set_options(timeout=90_000)


# Closing a socket from inside the page looks, to both ends, like a connection that broke.
CUTTABLE = """
window.sockets = [];
window.WebSocket = class extends WebSocket { constructor(...given) { super(...given); sockets.push(this); } };
window.cut = () => sockets.splice(0).forEach((socket) => socket.close(4000));
"""


class Bench:
    """The workbench in a page, driven as an analyst would."""

    def __init__(self, page: Page) -> None:
        self.page = page

    def open(self, address: str) -> "Bench":
        self.page.goto(address)
        expect(self.lead).to_be_visible()
        return self

    def tab(self, title: str) -> None:
        """Open a screen, or a view inside the open screen."""
        tab = self.page.locator(".bk-tab").get_by_text(title, exact=True).first
        # Sent to the tab itself, since a result that arrives may move it from under the pointer.
        tab.dispatch_event("click")
        expect(tab).to_contain_class("bk-active")

    def example(self, name: str) -> None:
        self.page.get_by_label("Example", exact=True).select_option(name)
        expect(self.page.locator(".source")).to_contain_text(name)

    def send(self, path: Path) -> None:
        self.page.locator("input.filepond--browser").first.set_input_files(path)

    def upload(self, path: Path) -> None:
        self.send(path)
        expect(self.page.locator(".source")).to_contain_text(path.name)

    def pick(self, label: str, name: str) -> None:
        """Add a name to a picker, such as the protected attributes."""
        self.settle()  # a list closes when a new table's columns arrive
        picker = self.page.locator(".bk-input-group", has=self.page.get_by_text(label, exact=True))
        picker.locator("input.choices__input").click()
        picker.locator(".choices__list--dropdown").get_by_text(name, exact=True).click()
        self.page.keyboard.press("Escape")

    def slide(self, label: str, key: str, times: int = 1) -> None:
        """Press "ArrowLeft", "ArrowRight", "Home" or "End" on a slider."""
        slider = self.page.locator(".bk-input-group", has=self.page.locator(".bk-slider-title", has_text=label))
        for _ in range(times):
            slider.locator(".noUi-handle").press(key)

    def move(self, label: str, key: str) -> str:
        """Press a key on one of the Rules screen's sliders, and return the headline that this brings."""
        expect(self.lead).to_contain_text(" rules")
        self.settle()
        before = self.lead.inner_text()
        self.slide(label, key)
        expect(self.lead).not_to_have_text(before)
        return self.lead.inner_text()

    def settle(self) -> None:
        """Give a job the time to show its progress, and wait until none does."""
        self.page.wait_for_timeout(600)
        expect(self.page.get_by_role("button", name="Cancel")).to_have_count(0)

    def until(self, gesture: Callable[[], None], answer: Locator) -> None:
        """Repeat a gesture on a plot until its answer shows. A canvas gives no sign of when it has found its size."""
        for _ in range(20):
            self.settle()
            gesture()
            with suppress(AssertionError):
                expect(answer).to_be_visible(timeout=2_000)
                return
        expect(answer).to_be_visible(timeout=1)

    def download(self, label: str) -> Path:
        """Press a download button and return the path of the file."""
        with self.page.expect_download() as saved:
            self.page.get_by_role("button", name=label).click()
        return saved.value.path()

    @property
    def lead(self) -> Locator:
        """The sentence with which the open screen begins."""
        return self.page.locator(".lead").first
