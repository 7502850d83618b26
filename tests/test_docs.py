import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = {page: re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S) for page in PAGES}


# The pages on repairs and on rules show these two on purpose.
@pytest.mark.filterwarnings("ignore:.*(works through proxies|nearly constant):fairlab.FairlabWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if CODE[page]], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in CODE[page]:
        exec(compile(block, page.name, "exec"), names)
    assert any("fairlab" in block for block in CODE[page])


def links(page):
    """The file and the heading of each link that stays in the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / name).resolve() if name else page, heading) for name, heading in found]


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    every = [link for page in PAGES for link in links(page)]
    assert [target for target, _ in every if not target.exists()] == []
    assert [(target.name, heading) for target, heading in every if heading and heading not in headings(target)] == []
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}
