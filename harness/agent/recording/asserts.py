"""Compile a scenario file so that a failed `assert` shows the values that it computed."""

from __future__ import annotations

import ast
import builtins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType
    from typing import Any

_VALUES, _EXPLAINER = "@values", "@explained"  # not identifiers, so no scenario can use them
_SHOWN = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.BinOp)
_OWN_SCOPE = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.JoinedStr)


class _Explained:
    """Around one assert: it keeps the values, and lets go of them at once, since scenarios test for leaks."""

    def __enter__(self) -> _Explained:
        self._values: dict[str, object] = {}
        return self

    def __call__(self, label: str, value: object) -> object:
        self._values[label] = value
        return value

    def __exit__(self, kind: object, error: Any, traceback: TracebackType | None) -> None:
        values, self._values = self._values, {}
        if kind is AssertionError and traceback is not None and traceback.tb_next is None:
            from .values import show

            shown = {label: show(value) for label, value in values.items() if not callable(value)}
            lines = [f"  {label} = {text}" for label, text in shown.items() if " object at 0x" not in text]
            error.args = ("\n".join([str(error), *lines]),)
            error.harness_explained = True


def _label(node: Any) -> str:
    if hasattr(ast, "unparse"):
        return ast.unparse(node)
    if isinstance(node, ast.Attribute):
        return f"{_label(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return f"{_label(node.func)}(…)"
    return f"{_label(node.value)}[…]" if isinstance(node, ast.Subscript) else getattr(node, "id", "(…)")


class _KeepValues(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        if isinstance(node, _OWN_SCOPE) or isinstance(getattr(node, "ctx", None), ast.Store):
            return node
        label = _label(node) if isinstance(node, _SHOWN) else ""
        if isinstance(node, ast.Call):  # the function itself is of no interest
            node.args = [self.visit(argument) for argument in node.args]
        elif not isinstance(node, ast.Attribute):
            self.generic_visit(node)
        if not label:
            return node
        return ast.copy_location(ast.Call(ast.Name(_VALUES, ast.Load()), [ast.Constant(label), node], []), node)


class _ExplainAsserts(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = _KeepValues().visit(node.test)
        item = ast.withitem(ast.Call(ast.Name(_EXPLAINER, ast.Load()), [], []), ast.Name(_VALUES, ast.Store()))
        return ast.copy_location(ast.With(items=[item], body=[node]), node)


def compile_file(path: str) -> CodeType:
    setattr(builtins, _EXPLAINER, _Explained)
    with open(path, "rb") as file:
        tree = _ExplainAsserts().visit(ast.parse(file.read(), path))
    return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True, optimize=0)
