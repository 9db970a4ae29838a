"""Check that library code whose effect is known without reading it is still the library's own."""

from __future__ import annotations

import gc
import os
import sys
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType

from ..cpython import lazy_imports, origins, thread_hooks
from ..frames import stacks
from ..hooks import patching
from ..wire.liveness import NotUnderstood
from . import heap
from .values import has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Iterable

# The objects of these modules stand in for others, and do whatever they were given to do.
_STAND_INS = ("unittest.mock", "functools", "types", "operator")


class Libraries:
    """The standard library, and the packages of an event loop."""

    def __init__(self, packages: Iterable[ModuleType] = ()) -> None:
        self._folders = tuple(os.path.dirname(vars(one)["__file__"]) + os.sep for one in packages)
        self._checked: set[int] = set()

    def have(self, code: CodeType) -> bool:
        return self._have_file(code.co_filename) or stacks.is_ours(code)

    def _have_file(self, path: str) -> bool:
        return origins.is_standard(path) or path.startswith((*self._folders, "<attrs generated"))

    def _have_class(self, kind: type) -> bool:
        name = vars(type)["__module__"].__get__(kind)
        module = sys.modules.get(name)
        if module is None or name == "__main__":
            return False
        return self._have_file(vars(module).get("__file__") or "<frozen >")

    def require_object(self, value: object) -> None:
        """Its class is unpatched, and it overrides none of its methods."""
        for kind in type(value).__mro__:
            self.require(kind)
            for name in heap.own_dictionary(value).keys() & vars(kind).keys():
                method = heap.own_dictionary(value)[name]
                if callable(vars(kind)[name]) and not self._is_method_of_a_part(method, value):
                    raise NotUnderstood(f"the method {name} has been replaced")

    def _is_method_of_a_part(self, method: Any, value: object) -> bool:
        """A Condition takes methods over from its lock."""
        lock = heap.own_dictionary(value).get("_lock")
        return has_type(method, BuiltinFunctionType, MethodType) and lock is not None and method.__self__ is lock

    def require(self, root: Any) -> None:
        """A function, or the methods of a class, and the globals that they name."""
        if id(root) in self._checked:
            return
        for member in list(vars(root).values()) if issubclass(type(root), type) else [root]:
            for function in self._require_own(member):
                self._require_globals(function.__code__.co_names, function.__globals__)
        self._checked.add(id(root))

    def _require_globals(self, names: tuple[str, ...], space: dict[str, Any]) -> None:
        for value in map(space.get, names):
            for one in map(vars(value).get, names) if has_type(value, ModuleType) else [value]:
                self._require_own(one)

    def _require_own(self, value: Any) -> list[FunctionType]:
        """Returns the library's functions that it consists of."""
        if has_type(value, property, classmethod, staticmethod):
            parts = [part for part in gc.get_referents(value) if callable(part)]
            return [function for part in parts for function in self._require_own(part)]
        if not self._is_own(value):
            raise NotUnderstood(f"a library uses a {type(value).__name__} that is not its own")
        return [value] if has_type(value, FunctionType) and not stacks.is_ours(value.__code__) else []

    def _is_own(self, value: Any) -> bool:
        if has_type(value, FunctionType):
            return self.have(value.__code__) and not thread_hooks.is_monitored(value.__code__)
        if has_type(value, BuiltinFunctionType):
            return value.__self__ is None or issubclass(type(value.__self__), (ModuleType, type))
        if issubclass(type(value), type):
            return self._have_class(value)
        if has_type(value, patching.BuiltinWrapper) or type(value).__name__ == "cython_function_or_method":
            return True
        is_stand_in = has_type(value, MethodType) or type(value).__module__ in _STAND_INS
        is_stand_in = is_stand_in or lazy_imports.is_pending(value)
        return self._have_class(type(value)) and not is_stand_in
