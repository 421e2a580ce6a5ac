"""The modules of _storage import each other in one direction."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import fasttfr


def siblings_imported_by(node):
    """Within functions too, but not for annotations alone."""
    if isinstance(node, ast.ImportFrom) and node.level == 1:
        yield from [node.module] if node.module else [each.name for each in node.names]
    if getattr(getattr(node, "test", None), "id", "") != "TYPE_CHECKING":
        for child in ast.iter_child_nodes(node):
            yield from siblings_imported_by(child)


def test_there_is_no_circle():
    files = (Path(fasttfr.__file__).parent / "_storage").glob("*.py")
    graph = {f.stem: set(siblings_imported_by(ast.parse(f.read_text("utf-8")))) for f in files}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("local") < order.index("location")
