"""The imports keep to the table in docs/architecture.md."""

import ast
import re
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "hastcw").rglob("*.py")
}


def imported(node):
    """The modules that are imported when the code runs, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in MODULES else node.module for name in names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def imports():
    trees = {name: ast.parse(path.read_bytes()) for name, path in MODULES.items()}
    return nx.DiGraph((name, other) for name, tree in trees.items() for other in imported(tree) if other in MODULES)


def test_a_folder_imports_only_from_those_above_it_in_the_docs():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").partition("## Layout")[2]
    order = [name for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE) for name in re.findall(r"\w+", cell)]
    assert set(order) == {name.split(".")[1] for name in MODULES if "." in name} - {"__main__"}

    def level(module):
        """The package itself is the public API, which only the commands may use."""
        folder = [*module.split("."), "cli"][1]
        return order.index("cli" if folder == "__main__" else folder)

    assert [(name, other) for name, other in imports().edges if level(other) > level(name)] == []


def test_there_is_no_circle_of_imports():
    assert list(nx.simple_cycles(imports())) == []
