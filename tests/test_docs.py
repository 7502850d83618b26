import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = {page: re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S) for page in PAGES}


@pytest.mark.filterwarnings("ignore::fairlab.FairlabWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if CODE[page]], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in CODE[page]:
        exec(compile(block, page.name, "exec"), names)
    assert any("fairlab" in block for block in CODE[page])


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    targets = {
        page: [
            (page.parent / link).resolve() for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
        ]
        for page in PAGES
    }
    assert [target for found in targets.values() for target in found if not target.exists()] == []
    assert set(PAGES[1:]) <= set(targets[PAGES[0]])
