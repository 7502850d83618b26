import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import fairlab

PACKAGE = Path(fairlab.__file__).parent
LAYERS = [
    {"errors"},
    {"_utils", "moved"},
    {"results"},
    {"io", "stats"},
    {"data", "distances"},
    {"metrics", "mining"},
    {"audit", "rules"},
    {"models"},
    {"report"},
    {"analysis"},
    {"plots"},
    {"ui"},
    {"cli"},
    {"__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def test_imports_go_one_way():
    wrong, seen = [], 0
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for part in (name.split(".")[1] for name in names if name.startswith("fairlab.")):
                seen += 1
                if part != home and LEVEL[part] >= LEVEL[home]:
                    wrong.append(f"{path.relative_to(PACKAGE)} imports {part}")
    assert seen > 100
    assert wrong == []


def loaded_by(code):
    script = f"import sys\ntry:\n {code}\nexcept SystemExit: pass\nprint('', *sys.modules)"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()


def test_the_core_loads_no_user_interface():
    modules = loaded_by("from fairlab import *")
    assert "torch" in modules
    assert {"panel", "bokeh", "holoviews"}.isdisjoint(modules)


def test_help_needs_no_torch():
    modules = loaded_by("from fairlab.cli import main; main(['--help'])")
    assert "usage:" in modules
    assert {"torch", "pandas"}.isdisjoint(modules)


@pytest.mark.parametrize("module", ["fairlab", "fairlab.distances", "fairlab.ui"])
def test_every_public_name_is_in_the_reference(module):
    reference = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    package = pytest.importorskip(module)
    for name in package.__all__:
        assert getattr(package, name).__doc__
        assert f"`{name}" in reference or f"`fairlab.{name}`" in reference


@pytest.mark.parametrize("module", ["fairlab", "fairlab.distances", "fairlab.ui"])
def test_every_public_name_has_an_example_and_each_function_its_parameters(module):
    package, lacking = pytest.importorskip(module), []
    for name in set(package.__all__) - {"distances"}:
        thing = getattr(package, name)
        sections = ["Examples", *["Parameters", "Returns"] * inspect.isfunction(thing)]
        lacking += [(name, section) for section in sections if f"{section}\n" not in thing.__doc__]
    assert lacking == []
