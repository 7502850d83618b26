"""The workbench in JupyterLab, offline."""

from contextlib import contextmanager

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.driving import CUTTABLE, Bench
from tests.serving import running

SETUP = (
    "import fairlab, ipywidgets\nfrom fairlab.ui import Workbench\nbench = Workbench(*fairlab.load_example('german'))"
)
OPTIONS = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--IdentityProvider.token=test", "--log-level=ERROR"]
PRIVATE = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")


@contextmanager
def lab(folder, *command):
    # ipywidgets raises a script error if a progress bar closes while it is being drawn.
    env = {name: str(folder / f".{name}") for name in PRIVATE} | {"TQDM_DISABLE": "1"}
    with running(*command, *OPTIONS, cwd=folder, env=env) as server:

        def run_all(page, name, *cells):
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
            notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
            nbformat.write(notebook, folder / f"{name}.ipynb")
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(f"{server.address}/lab/workspaces/{name}/tree/{name}.ipynb?token=test")
            expect(page.get_by_text("| Idle")).to_be_visible()
            menu(page, "Run", "Run All Cells")
            expect(page.locator(".source")).to_have_text("your table")
            return Bench(page)

        yield run_all


def menu(page, title, item):
    page.locator(".lm-MenuBar-itemLabel").get_by_text(title, exact=True).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def fairlab_lab(browser, folder):
    with lab(folder, "fairlab", "lab") as run_all:
        yield run_all


def save_and_reload(page):
    with page.expect_response(lambda response: response.request.method == "PUT" and "/contents/" in response.url):
        menu(page, "File", "Save Notebook")
    page.reload()


def test_the_workbench_outlasts_a_cut_and_a_reload_without_running_a_cell(fairlab_lab, context, folder, large_file):
    context.add_init_script(CUTTABLE)
    page = context.new_page()
    # The last cell keeps the kernel busy while the workbench's first results arrive.
    bench = fairlab_lab(page, "cell", SETUP, "bench", "len(bench.rates), len(bench.comparison.gaps)")
    expect(page.get_by_text("Among comparable people").first).to_be_visible()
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
    assert "housing" not in (folder / "cell.ipynb").read_text(encoding="utf-8")
    bench.tab("Data")
    bench.upload(large_file)

    menu(page, "Kernel", "Shut Down Kernel")
    save_and_reload(page)
    expect(page.get_by_text("run the cells down to this one")).to_be_visible()
    expect(page.locator(".bk-tab")).to_have_count(0)
    expect(page.get_by_text("Traceback")).to_have_count(0)


def test_the_workbench_works_inside_an_ipywidgets_layout_and_follows_the_theme(fairlab_lab, context):
    page = context.new_page()
    bench = fairlab_lab(page, "inside", SETUP, "ipywidgets.VBox([ipywidgets.Label('Mine'), bench.to_ipywidget()])")
    bench.tab("Rules")
    bench.move("DCI threshold", "End")
    expect(bench.lead).to_have_css("color", "rgb(31, 41, 51)")
    page.evaluate("document.body.dataset.jpThemeLight = 'false'")
    expect(bench.lead).to_have_css("color", "rgb(228, 232, 236)")


def test_a_plain_jupyter_explains_a_30_mb_upload_and_takes_one_at_its_limit(browser, context, tmp_path, large_file):
    # These keep Jupyter itself from asking outside servers, and leave its message size at the default.
    offline = ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with lab(tmp_path, "jupyterlab", *offline, "--LabApp.extension_manager=readonly") as run_all:
        bench = run_all(context.new_page(), "plain", f"{SETUP}\nbench")
        bench.tab("Data")
        bench.send(large_file)
        expect(bench.page.get_by_text("File is too large", exact=True)).to_be_attached()
        expect(bench.page.get_by_text("start it with `fairlab lab`")).to_be_visible()
        (tmp_path / "smaller.csv").write_text(large_file.read_text()[:6_990_000].rpartition("\n")[0])
        bench.upload(tmp_path / "smaller.csv")
        bench.page.close()
