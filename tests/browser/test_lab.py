import re
from contextlib import contextmanager

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.driving import Bench, running

SETUP = (
    "import fairlab, ipywidgets\nfrom fairlab.ui import Workbench\nbench = Workbench(*fairlab.load_example('german'))\n"
)
OPTIONS = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--IdentityProvider.token=test", "--log-level=ERROR"]


@contextmanager
def lab(folder, *command):
    private = {name: str(folder / f".{name}") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")}
    with running(*command, *OPTIONS, cwd=folder, env=private) as server:

        def run(page, name, code):
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SETUP + code)], metadata=kernel)
            nbformat.write(notebook, folder / f"{name}.ipynb")
            page.goto(f"{server.address}/lab/workspaces/{name}/tree/{name}.ipynb?token=test")
            return run_cell(page)

        yield run


def run_cell(page):
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.locator(".jp-Cell .cm-content").first.press("Control+Enter")
    bench = Bench(page)
    expect(bench.lead).to_contain_text("700 of 1,000 rows")
    return bench


@pytest.fixture(scope="module")
def fairlab_lab(browser, tmp_path_factory):
    with lab(tmp_path_factory.mktemp("lab"), "fairlab", "lab") as run:
        yield run


def move_the_slider(bench):
    bench.tab("Rules")
    expect(bench.lead).to_contain_text(" rules ")
    mined = re.match(r"[\d,]+ of ([\d,]+) rules", bench.lead.inner_text())[1]
    assert not bench.lead.inner_text().startswith(f"{mined} of")
    bench.slide("DCI threshold", "End")
    expect(bench.lead).to_contain_text(f"{mined} of {mined} rules")


def test_the_slider_works_offline_and_30_mb_load_even_after_the_page_is_reloaded(fairlab_lab, context, large_file):
    page = context.new_page()
    bench = fairlab_lab(page, "cell", "bench")
    move_the_slider(bench)
    bench.tab("Trade-off")
    expect(page.get_by_text("Click a blue point")).to_be_visible()
    bench.settle()
    page.wait_for_timeout(1_500)
    expect(page.get_by_text("Traceback")).to_have_count(0, timeout=1)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    bench = run_cell(page)
    bench.upload(large_file)
    expect(bench.lead).to_contain_text("of 300,000 rows")


def test_the_workbench_works_inside_an_ipywidgets_layout(fairlab_lab, context):
    layout = "ipywidgets.VBox([ipywidgets.Label('Mine'), bench.to_ipywidget()])"
    move_the_slider(fairlab_lab(context.new_page(), "inside", layout))


def test_a_plain_jupyter_explains_a_30_mb_upload_and_takes_one_at_its_limit(browser, context, tmp_path, large_file):
    # These keep Jupyter itself from asking outside servers, and leave its message size at the default.
    offline = ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with lab(tmp_path, "jupyterlab", *offline, "--LabApp.extension_manager=readonly") as run:
        bench = run(context.new_page(), "plain", "bench")
        bench.send(large_file)
        expect(bench.page.get_by_text("File is too large", exact=True)).to_be_attached()
        expect(bench.page.get_by_text("start it with `fairlab lab`")).to_be_visible()
        (tmp_path / "smaller.csv").write_text(large_file.read_text()[:6_990_000].rpartition("\n")[0])
        bench.upload(tmp_path / "smaller.csv")
        bench.page.close()
