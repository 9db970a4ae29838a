"""Which objects a thread's code can get at. This ties a thread that is gone to a wait that it would have ended.

Attributes and globals are followed only by names that the code mentions. Following every reference would tie each
thread to everything.
"""

from __future__ import annotations

import gc
import os
import sys
from collections import deque
from time import monotonic
from types import CodeType, FunctionType, ModuleType

from . import naming, stacks, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping

_SECONDS = 0.1
_WIDEST = 200
_HEAP_TYPE = 1 << 9
_PRIMITIVES = ("Event", "Condition", "Semaphore", "BoundedSemaphore", "Barrier")
_PLAIN = (str, bytes, int, float, bool, type(None))
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def is_queue(value: object) -> bool:
    return any(kind.__module__ in ("queue", "_queue") and "Queue" in kind.__name__ for kind in type(value).__mro__)


class Reach:
    def __init__(self, record: threads.Record) -> None:
        self.names: set[str] = set()
        self.objects: dict[int, Any] = {}
        self._unmentioned: dict[str, list[Any]] = {}  # by the name that would lead to them
        self._spaces: set[int] = set()
        self._work: deque[Any] = deque(reference() for reference in record.objects)
        for code, module in record.codes:
            if module != "threading" and not stacks.is_ours(code):
                self._add_code(code, getattr(sys.modules.get(module), "__dict__", {}))
        deadline = monotonic() + _SECONDS
        while self._work and monotonic() < deadline:
            value = self._work.popleft()
            if type(value) not in _PLAIN and id(value) not in self.objects:
                self.objects[id(value)] = value
                self._visit(value)

    def has_queued_work(self) -> bool:
        takes = bool(self.names & {"get", "get_nowait"})
        return takes and any(is_queue(value) and naming.items(value) for value in self.objects.values())

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            if value.__module__ not in ("threading", "queue") and not stacks.is_ours(value.__code__):
                self._add_code(value.__code__, value.__globals__)
                self._work.extend([*(value.__closure__ or ()), *(value.__defaults__ or ())])
        elif kind is ModuleType:
            path = vars(value).get("__file__") or _STANDARD_LIBRARY
            if not path.startswith(_STANDARD_LIBRARY) or "-packages" in path:
                self._add_space(vars(value), value)
        elif issubclass(kind, type):
            for base in value.__mro__[:-1]:
                self._add_space(vars(base), base)
        elif kind is CodeType:
            self._add_code(value, {})
        elif kind.__module__ == "threading" and kind.__name__ in _PRIMITIVES:
            pass
        elif is_queue(value):
            self._work.extend([kind, *naming.items(value)[:_WIDEST]])
        elif kind.__name__ in ("builtin_function_or_method", "method"):
            self._mention([value.__name__] if kind.__name__ != "method" else [])
            self._work.extend([value.__self__, getattr(value, "__func__", None)])
            if type(getattr(value, "__func__", None)) is FunctionType:
                self._mention([value.__func__.__name__])
        elif kind.__flags__ & _HEAP_TYPE and naming.attributes(value) and not issubclass(kind, (list, dict, set)):
            self._add_space(naming.attributes(value), value)
            self._work.append(kind)
        else:  # containers, cells, partials, coroutines; a coroutine's frame also refers to all its globals
            parts = gc.get_referents(value)[:_WIDEST]
            self._work.extend(part for part in parts if not (type(part) is dict and "__name__" in part))

    def _add_code(self, code: CodeType, scope: Mapping[str, Any]) -> None:
        self._work.extend(scope[name] for name in code.co_names if name in scope)
        self._mention(code.co_names)
        for constant in code.co_consts:
            if type(constant) is CodeType:
                self._add_code(constant, scope)

    def _add_space(self, space: Mapping[str, Any], owner: object) -> None:
        if id(owner) not in self._spaces:
            self._spaces.add(id(owner))
            for name, value in list(space.items()):
                if name in self.names or name == "__call__":
                    self._work.append(value)
                else:
                    self._unmentioned.setdefault(name, []).append(value)

    def _mention(self, names: Any) -> None:
        for name in names:
            self.names.add(name)
            self._work.extend(self._unmentioned.pop(name, ()))
