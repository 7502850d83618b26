"""The workbench and the lessons in JupyterLab, offline."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.conftest import new_context, watching
from tests.browser.driving import CUTTABLE, Bench
from tests.serving import running

LESSONS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
SETUP = "import fairlab, ipywidgets\nbench = fairlab.ui.Workbench(*fairlab.load_example('german'))"
OPTIONS = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--IdentityProvider.token=test", "--log-level=ERROR"]
PRIVATE = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
# An error in a cell, one in a callback of Panel's, or anything that the kernel logs. "No such comm" is its answer
# when a page asks a new kernel for widgets, and a lesson may show a warning on purpose.
KERNEL_FAULT = re.compile(rb'"msg_type": "[Ee]rror"|"name": "stderr", "text": "(?!.*(No such comm|FairlabWarning))')


class Lab:
    """A JupyterLab in a folder of its own. `faults` gathers what goes wrong in its kernels."""

    def __init__(self, folder, address):
        self.folder, self.address, self.faults = folder, address, []

    def run(self, page, name, cells):
        """Run these cells as a new notebook, and wait for the last."""
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        cells = [nbformat.v4.new_code_cell(cell) for cell in [*cells, "print('all', 'run')"]]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / f"{name}.ipynb")
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("websocket", lambda socket: socket.on("framereceived", self._hear))
        page.goto(f"{self.address}/lab/workspaces/{name}/tree/{name}.ipynb?token=test")
        expect(page.get_by_text("| Idle")).to_be_visible()
        menu(page, "Run", "Run All Cells")
        expect(page.get_by_text(re.compile("all run|Traceback")).first).to_be_attached(timeout=300_000)
        assert not self.faults, "\n".join(self.faults)
        return Bench(page)

    def _hear(self, frame):
        if isinstance(frame, bytes) and (fault := KERNEL_FAULT.search(frame)):
            self.faults.append(frame[fault.start() :][-1500:].decode(errors="replace"))


@contextmanager
def started(folder, *command):
    env = {name: str(folder / f".{name}") for name in PRIVATE}
    env |= {"TQDM_DISABLE": "", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}  # or a restarted kernel's debugger logs a note
    # Every cell is drawn, wherever it is on the page.
    settings = Path(env["JUPYTER_CONFIG_DIR"], "lab/user-settings/@jupyterlab/notebook-extension")
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text(json.dumps({"windowingMode": "none"}))
    with (folder / "log").open("w") as log, running(*command, *OPTIONS, cwd=folder, env=env, log=log) as server:
        yield Lab(folder, server.address)


@pytest.fixture(scope="module")
def fairlab_lab(browser, tmp_path_factory):
    with started(tmp_path_factory.mktemp("lab"), "fairlab", "lab") as lab:
        yield lab


@pytest.fixture(scope="module")
def returning_visitor(browser):
    """One browser for all of these tests, which keeps JupyterLab's scripts in its cache."""
    with new_context(browser) as context:
        yield context


@pytest.fixture
def context(returning_visitor):
    with watching(returning_visitor) as context:
        yield context


@pytest.fixture
def lab(fairlab_lab, context):
    """Fails its test on any fault in a kernel or in the log, and then ends the kernels."""
    log = fairlab_lab.folder / "log"
    fairlab_lab.faults, before = [], len(log.read_text())
    yield fairlab_lab
    logged, api = log.read_text()[before:], f"{fairlab_lab.address}/api/sessions"
    for page in context.pages:
        page.close()
    for session in context.request.get(f"{api}?token=test").json():
        context.request.delete(f"{api}/{session['id']}?token=test")
    assert not fairlab_lab.faults, "\n".join(fairlab_lab.faults)
    assert "Traceback" not in logged


def menu(page, title, item):
    page.locator(".lm-MenuBar-itemLabel").get_by_text(title, exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def save_and_reload(page):
    with page.expect_response(lambda response: response.request.method == "PUT" and "/contents/" in response.url):
        menu(page, "File", "Save Notebook")
    page.reload()


def expect_no_error(page):
    expect(page.locator(".error")).to_have_count(0, timeout=1)
    expect(page.get_by_text(re.compile(r"model not found|Error displaying widget|\d%\|"))).to_have_count(0)


def sittings():
    """Each lesson's code. A lesson with no controls shares a kernel with the next, since each takes long to start."""
    names, cells = [], []
    for lesson in LESSONS:
        names.append(lesson.stem)
        cells += [cell.source for cell in nbformat.read(lesson, 4).cells if cell.cell_type == "code"]
        if lesson == LESSONS[-1] or re.search(r"ipywidgets|fairlab\.ui", "".join(cells)):
            yield pytest.param(names[-1], cells, id="+".join(names))
            names, cells = [], []


@pytest.mark.parametrize(("name", "cells"), list(sittings()))
def test_a_lessons_controls_answer_and_it_reopens_with_results_only(lab, context, name, cells):
    page = context.new_page()
    bench = lab.run(page, name, cells)
    expect(page.get_by_text("fairlab appears here")).to_have_count(0)
    assert page.locator(".widget-interact").count() == sum(cell.count("@ipywidgets.interact") for cell in cells)
    for control in page.locator(".widget-interact").all():
        result, handle = control.locator(".widget-output"), control.locator(".noUi-handle").first
        expect(result).to_contain_text(re.compile(r"\S"))
        if handle.count():
            before, at_end = result.inner_text(), handle.evaluate("h => h.ariaValueNow == h.ariaValueMax")
            handle.press("Home" if at_end else "End")
            expect(result).not_to_have_text(re.compile(rf"^\s*({re.escape(before.strip())})?\s*$"), use_inner_text=True)
    for handle in page.locator(".widget-slider .noUi-handle").all():
        handle.press("ArrowLeft")
    for choice in page.locator(".widget-dropdown select").all():
        choice.select_option(index=0)
    for output in page.locator(".jp-OutputArea-output", has=page.locator(".lead")).all():
        for title in ["", *output.locator(".bk-tab").all_inner_texts()]:
            if title and (tab := output.locator(".bk-tab").get_by_text(title, exact=True)).count():
                tab.first.dispatch_event("click")
            bench.settle()
            if (handle := output.locator(".noUi-handle:visible").first).count():
                handle.press("ArrowRight")
                bench.settle()
            expect_no_error(page)
    expect(page.get_by_text("| Idle")).to_be_visible()
    save_and_reload(page)
    expect(page.get_by_text("all run")).to_be_attached()
    expect(page.get_by_text("Loading widget")).to_have_count(0)
    expect_no_error(page)


def test_the_workbench_outlasts_a_cut_and_a_reload_without_running_a_cell(lab, context, large_file):
    page = context.new_page()
    page.add_init_script(CUTTABLE)
    # The last cell keeps the kernel busy while the workbench's first results arrive.
    bench = lab.run(page, "cell", [SETUP, "bench", "len(bench.rates), len(bench.comparison.gaps)"])
    expect(bench.lead).to_be_visible()
    bench.settle()
    bench.pick("Protected attributes", "housing")
    bench.tab("Rules")
    bench.move("DCI threshold", "End")
    bench.settle()
    page.evaluate("cut()")
    page.wait_for_function("sockets.some((socket) => socket.url.includes('/channels') && socket.readyState == 1)")
    headline = bench.move("DCI threshold", "Home")

    save_and_reload(page)
    expect(bench.lead).to_have_text(headline)
    expect(page.locator(".choices__list--multiple .choices__item", has_text="housing")).to_be_visible()
    bench.move("DCI threshold", "End")
    assert "housing" not in (lab.folder / "cell.ipynb").read_text(encoding="utf-8")
    bench.tab("Data")
    bench.upload(large_file)

    menu(page, "Kernel", "Restart Kernel…")
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(page.get_by_text("this view is no longer live")).to_be_visible()
    save_and_reload(page)
    expect(page.get_by_text("run the cells down to this one")).to_be_visible()
    expect(page.locator(".bk-tab")).to_have_count(0)
    expect(page.get_by_text("Traceback")).to_have_count(0)


def test_inside_ipywidgets_in_a_plain_jupyter_it_follows_the_theme_and_limits_uploads(context, tmp_path, large_file):
    # These keep Jupyter itself from asking outside servers, and leave its message size at the default.
    offline = ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with started(tmp_path, "jupyterlab", *offline, "--LabApp.extension_manager=readonly") as lab:
        page = context.new_page()
        bench = lab.run(page, "inside", [SETUP, "ipywidgets.VBox([ipywidgets.Label('Mine'), bench.to_ipywidget()])"])
        bench.tab("Rules")
        bench.move("DCI threshold", "End")
        expect(bench.lead).to_have_css("color", "rgb(31, 41, 51)")
        page.evaluate("document.body.dataset.jpThemeLight = 'false'")
        expect(bench.lead).to_have_css("color", "rgb(228, 232, 236)")

        bench.tab("Data")
        bench.send(large_file)
        expect(page.get_by_text("File is too large", exact=True)).to_be_attached()
        expect(page.get_by_text("start it with `fairlab lab`")).to_be_visible()
        (tmp_path / "smaller.csv").write_text(large_file.read_text()[:6_990_000].rpartition("\n")[0])
        bench.upload(tmp_path / "smaller.csv")
        page.close()
        assert not lab.faults, "\n".join(lab.faults)


def test_a_jupyterlab_without_the_extension_says_what_to_install(browser, tmp_path):
    with started(tmp_path, "fairlab", "lab", f"--LabApp.labextensions_path={tmp_path}") as lab:
        # Not a watched page: without their extension, Panel's scripts do fail.
        page = browser.new_page()
        lab.run(page, "lacking", [SETUP, "fairlab.ui.ReportScreen(bench)"])
        expect(page.get_by_text("pip install pyviz_comms")).to_be_visible()
        page.close()
