"""The package is the stack of folders that docs/reference/architecture.md draws."""

import ast
import re
from graphlib import TopologicalSorter

import fastpsr
from tests.conftest import ROOT

PACKAGE = ROOT / "fastpsr"
PAGE = (ROOT / "docs/reference/architecture.md").read_text()
FOLDERS = re.findall(r"^\| `(\w+)/` \|", PAGE, re.MULTILINE)
STACK = ["estimator", *FOLDERS, "errors"]


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): path for path in PACKAGE.rglob("*.py")}


def imported_by(module, for_types=True):
    """The package's modules that it imports anywhere, inside a function too."""
    found, tree = set(), ast.parse(MODULES[module].read_text())
    if not for_types:
        tree.body = [n for n in tree.body if not ast.unparse(n).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                found.add(inner if inner in MODULES else node.module)
    return found & set(MODULES)


def depth(module):
    """The package itself offers every public name, so it stands just under the command line."""
    if module == "fastpsr":
        return STACK.index("cli") + 0.5
    part = module.split(".")[1]
    if part == "__main__":
        return -1
    return len(STACK) if part.startswith("_") else STACK.index(part)


def test_few_modules_lie_loose():
    assert len(list(PACKAGE.glob("[a-z]*.py"))) <= 4


def test_the_page_lists_every_folder():
    assert sorted(FOLDERS) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def test_imports_run_down_the_stack():
    pairs = [(module, other) for module in MODULES for other in imported_by(module)]
    assert len(pairs) > len(MODULES)
    assert [(module, other) for module, other in pairs if depth(other) < depth(module)] == []


def test_no_import_runs_in_a_circle():
    """The module that prints a result may name that result's type."""
    TopologicalSorter({name: imported_by(name, for_types=False) for name in MODULES}).prepare()


def test_each_folder_says_what_it_holds_and_hides_no_public_name():
    for path in PACKAGE.rglob("__init__.py"):
        assert ast.get_docstring(ast.parse(path.read_text())), path
        assert path.parent.name not in fastpsr.__all__


def test_every_file_that_the_page_names_exists():
    names = re.findall(r"`(\w+/[\w/]+\.py)`", PAGE)
    assert len(names) > 15
    assert [
        name for name in names if not ((PACKAGE / name).exists() or (ROOT / name).exists())
    ] == []
