"""Check that library code whose effect is known without reading it is still the library's own."""

from __future__ import annotations

import os
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType

from ..frames import stacks
from ..hooks import patching
from ..wire.liveness import NotUnderstood
from . import heap
from .values import has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Iterable

_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
_HEAP_TYPE = 1 << 9


class Libraries:
    """The standard library, and the packages of an event loop."""

    def __init__(self, packages: Iterable[ModuleType] = ()) -> None:
        self._folders = tuple(os.path.dirname(vars(one)["__file__"]) + os.sep for one in packages)
        self._checked: set[int] = set()

    def have(self, code: CodeType) -> bool:
        path = code.co_filename
        is_standard = path.startswith((_STANDARD_FOLDER, "<frozen ")) and "-packages" + os.sep not in path
        return is_standard or path.startswith(self._folders) or stacks.is_ours(code)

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
        self._checked.add(id(root))
        for member in [root] if has_type(root, FunctionType) else list(vars(root).values()):
            self._require_own(member)
            if has_type(member, FunctionType) and not stacks.is_ours(member.__code__):
                self._require_globals(member.__code__.co_names, member.__globals__)

    def _require_globals(self, names: tuple[str, ...], space: dict[str, Any]) -> None:
        for value in map(space.get, names):
            for one in map(vars(value).get, names) if has_type(value, ModuleType) else [value]:
                self._require_own(one)

    def _require_own(self, value: Any) -> None:
        if has_type(value, FunctionType):
            is_own = self.have(value.__code__) or value.__code__.co_filename.startswith("<attrs generated")
        elif has_type(value, BuiltinFunctionType):
            is_own = value.__self__ is None or issubclass(type(value.__self__), (ModuleType, type))
        elif has_type(value, MethodType):
            is_own = False
        else:  # a mock or a `partial` can be called, and is no class
            is_native = not type(value).__flags__ & _HEAP_TYPE and type(value).__module__ != "functools"
            is_own = not callable(value) or is_native or issubclass(type(value), (type, patching.BuiltinWrapper))
            is_own = is_own or type(value).__module__ in ("typing", "builtins") or "cython" in type(value).__name__
        if not is_own:
            raise NotUnderstood(f"a library calls a {type(value).__name__} that is not its own")
