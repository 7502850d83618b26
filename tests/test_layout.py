import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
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


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def imported(node, for_types):
    """The package's modules that are imported anywhere under a node, inside functions too."""
    if isinstance(node, ast.ImportFrom):
        assert node.level == 0, "Imports are absolute."
        names = {f"{node.module}.{alias.name}" for alias in node.names}
        return {name if name in MODULES else node.module for name in names} & MODULES.keys()
    if isinstance(node, ast.Import):
        return {alias.name for alias in node.names} & MODULES.keys()
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING" and not for_types:
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in imported(child, for_types)}


def test_imports_go_down_between_packages():
    edges = [(home, name) for home, tree in MODULES.items() for name in imported(tree, for_types=True)]
    parts = [
        (home, *(each.split(".")[1] for each in (home, name))) for home, name in edges if "fairlab" not in (home, name)
    ]
    assert len(parts) > 100
    assert [(home, other) for home, own, other in parts if own != other and LEVEL[other] >= LEVEL[own]] == []


def test_no_imports_go_in_a_circle():
    graph = {home: imported(tree, for_types=False) - {home} for home, tree in MODULES.items()}
    # A circle raises an error that lists it.
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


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
