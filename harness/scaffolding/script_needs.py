"""Tell from a script's syntax which of its parts can move into a function, and what it needs around it."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable
from itertools import takewhile

# They see the scope, the module or the file that they are in.
_INTROSPECTION = {"__name__", "__file__", "__spec__", "__package__", "__loader__", "__builtins__", "__annotations__"}
_INTROSPECTION |= {"dir", "eval", "exec", "globals", "locals", "vars"}
# They look for the main module, or name one of its globals in a string.
_LOOKS_FOR_MAIN = {"__main__", "unittest.main", "doctest", "pytest", "cProfile", "profile", "pdb", "timeit", "sys.argv"}
# They send the main module's functions by value, but another module's by name, which a worker would not find.
_PICKLERS = {"cloudpickle", "dill", "joblib", "loky", "dask", "distributed", "ray", "pathos", "pyspark", "sklearn"}
_NEW_INTERPRETER = {"spawn", "forkserver"}
_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


def _leading(tree: ast.Module, belongs: Callable[[ast.stmt], bool]) -> list[ast.stmt]:
    start = int(ast.get_docstring(tree) is not None)
    return [*tree.body[:start], *takewhile(belongs, tree.body[start:])]


def preamble(tree: ast.Module) -> list[ast.stmt]:
    """What Python accepts only at the start of a file."""
    return _leading(tree, lambda node: isinstance(node, ast.ImportFrom) and node.module == "__future__")


def imports(tree: ast.Module) -> list[ast.stmt]:
    return _leading(tree, lambda node: isinstance(node, ast.Import | ast.ImportFrom))


def main_guard(tree: ast.Module) -> ast.If | None:
    """The closing `if __name__ == "__main__":`, if nothing above it holds state that one call would leave the next."""
    *above, last = tree.body
    if not isinstance(last, ast.If) or ast.unparse(last.test) not in _GUARDS or last.orelse:
        return None
    changed = _changed_names(tree, last)
    return last if all(_is_stateless(node, changed) for node in above) else None


def _changed_names(tree: ast.Module, guard: ast.If) -> set[str]:
    changed = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    changed |= {node.id for node in ast.walk(guard) if isinstance(node, ast.Name) and _is_written(node)}
    return changed | {ast.unparse(n.value) for n in ast.walk(tree) if isinstance(n, ast.Attribute) and _is_written(n)}


def _is_written(node: ast.Name | ast.Attribute) -> bool:
    return not isinstance(node.ctx, ast.Load)


def _is_stateless(node: ast.stmt, changed: set[str]) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        return not (node.decorator_list or node.name in changed) and all(isinstance(d, ast.Constant) for d in defaults)
    if isinstance(node, ast.Assign):
        unchanged = all(isinstance(target, ast.Name) and target.id not in changed for target in node.targets)
        return unchanged and isinstance(node.value, ast.Constant)
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Import | ast.ImportFrom)


def _modules(tree: ast.Module) -> set[str]:
    """All that it imports, with the packages above them."""
    found = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            found.update(f"{node.module}.{alias.name}" for alias in node.names)
    return found | {name.partition(".")[0] for name in found}


def names(tree: ast.Module) -> set[str]:
    """Every name that it binds, reads or imports, in any scope."""
    fields = (getattr(node, field, None) for node in ast.walk(tree) for field in ("id", "name", "asname"))
    return {name for name in fields if isinstance(name, str)} | _modules(tree)


def must_be_main(tree: ast.Module, guard: ast.If | None) -> bool:
    """Whether it could tell that its code runs in a function of another module."""
    ignored = set(ast.walk(guard.test)) if guard else set()
    nodes = [node for node in ast.walk(tree) if node not in ignored]
    if _inspects_its_module(tree, nodes):
        return True
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return any("__main__" in string for string in strings) or bool(strings & _NEW_INTERPRETER and not guard)


def _inspects_its_module(tree: ast.Module, nodes: list[ast.AST]) -> bool:
    words = _modules(tree) | {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    return bool(
        any(isinstance(node, ast.Name) and node.id in _INTROSPECTION for node in nodes)
        or words & (_LOOKS_FOR_MAIN | _PICKLERS)
        or "*" in names(tree)  # it may rebind any name
    )


def neighbours(tree: ast.Module, folder: str) -> list[str]:
    """The modules that it imports from its own folder."""
    places = {name: os.path.join(folder, name) for name in sorted(_modules(tree)) if "." not in name}
    return [
        name
        for name, place in places.items()
        if os.path.isfile(f"{place}.py") or os.path.isfile(os.path.join(place, "__init__.py"))
    ]
