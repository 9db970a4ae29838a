"""The project's own source, as syntax."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def files(place):
    return sorted((ROOT / place).rglob("*.py")) or [ROOT / f"{place}.py"]


@cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_bytes())))


def called(node):
    return getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""


def imports(place):
    """Pairs of a file and a full dotted name, for every import in it, lazy ones too."""
    for path in files(place):
        file = path.relative_to(ROOT)
        for node in nodes(path):
            if isinstance(node, ast.Import):
                yield from ((str(file), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = [*file.parts[: -node.level], *filter(None, [node.module])]
                yield from ((str(file), ".".join([*package, alias.name])) for alias in node.names)
            elif called(node) == "__import__" and isinstance(node.args[0], ast.Constant):
                yield str(file), node.args[0].value
