import ast
import re
from graphlib import TopologicalSorter

from tests.conftest import ROOT


def test_imports_run_down_the_table_of_layers():
    rows = re.findall(r"^\| \w+ \| (`.*`) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    depth = {name: i for i, row in enumerate(rows) for name in re.findall(r"`(\w+)/?`", row)}
    imports = {}
    for path in (ROOT / "fastpsr").rglob("*.py"):
        part = path.relative_to(ROOT / "fastpsr").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())) if part[0] != "_" else ():
            imports.setdefault(part, set())
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fastpsr"):
                names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                imports[part] |= {name for name in names if name[0] != "_" and name != part}
    assert set(imports) == set(depth)
    assert [(a, b) for a in imports for b in imports[a] if depth[b] < depth[a]] == []
    TopologicalSorter(imports).prepare()  # and none runs in a circle
