"""Which objects a thread's code can get at. This ties a thread that is gone to a wait that it would have ended.

Attributes and globals are followed only by names that the code mentions. Following every reference would tie each
thread to everything.
"""

from __future__ import annotations

import dis
import gc
import os
import sys
from collections import deque
from types import CodeType, FunctionType, ModuleType

from ..frames import naming, stacks
from ..hooks import threads
from ..originals import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterable, Mapping

_SECONDS = 0.1
_WIDEST = 200
_HEAP_TYPE = 1 << 9
_PRIMITIVES = ("Event", "Condition", "Semaphore", "BoundedSemaphore", "Barrier")
_LOOPS = ("asyncio.", "_asyncio", "uvloop", "trio._core")
_PLAIN = (str, bytes, int, float, bool, type(None))
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def is_queue(value: object) -> bool:
    return any(kind.__module__ in ("queue", "_queue") and "Queue" in kind.__name__ for kind in type(value).__mro__)


class Reach:
    def __init__(self, job: threads.Job, frames: Iterable[FrameType] = ()) -> None:
        self.names: set[str] = set()
        self.objects: dict[int, Any] = {}
        self._unmentioned: dict[str, list[Any]] = {}  # by the name that would lead to them
        self._spaces: set[int] = set()
        self._variables = job.variables
        self._codes: dict[CodeType, Mapping[str, Any]] = {}  # with their globals
        self._attributes: dict[str, list[Any]] = {}  # by name, whoever has them
        self._methods: set[tuple[str, int]] = set()  # bound ones: the name, and the id of the object
        self._work: deque[Any] = deque(reference() for reference in job.objects)
        self.complete = False
        # A loop, and so each of its objects, leads to every task. That counts only if its thread is gone.
        self._stops_at_loops = not (isinstance(job, threads.Record) and job.loop and (job.lost_in or job.ended_at))
        self._work.extend(naming.attributes(job.keep).get(name) for name in ("_args", "_kwargs"))
        for frame in frames:
            self._add_code(frame.f_code, frame.f_globals)
            self._work.extend(frame.f_locals.values())
        for code, module in job.codes:
            if module != "threading" and not stacks.is_ours(code):
                self._add_code(code, getattr(sys.modules.get(module), "__dict__", {}))
        self._explore()

    def _explore(self) -> None:
        deadline = Real.monotonic() + _SECONDS
        while self._work and Real.monotonic() < deadline:
            value = self._work.popleft()
            if type(value) not in _PLAIN and id(value) not in self.objects:
                self.objects[id(value)] = value
                self._visit(value)
        self.complete = not self._work

    def calls(self, methods: tuple[str, ...], subject: object) -> bool:
        """Whether its code may call one of these methods on the subject, and not just on some other object."""
        if id(subject) not in self.objects:
            return False
        if any((method, id(subject)) in self._methods for method in methods):
            return True
        for code in [code for code in self._codes if set(methods) & set(code.co_names)]:
            steps = list(dis.get_instructions(code))
            for before, step in zip(steps, steps[1:]):
                if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in methods:
                    receivers = [] if step.is_jump_target else self._loaded_by(before, code)
                    if not receivers or any(value is subject or type(value) is property for value in receivers):
                        return True
        return False

    def _loaded_by(self, step: dis.Instruction, code: CodeType) -> list[Any]:
        """What this instruction may load; nothing if that is not known."""
        name = step.argval[-1] if type(step.argval) is tuple and step.argval else step.argval
        if step.opname == "LOAD_ATTR":
            return self._attributes.get(name, [])
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in self._codes[code]:
            return [self._codes[code][name]]
        if step.opname.startswith(("LOAD_FAST", "LOAD_DEREF")) and (code, name) in self._variables:
            return [self._variables[code, name]()]
        return []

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
        elif self._stops_at_loops and str(kind.__module__).startswith(_LOOPS):
            self._work.extend(list(naming.attributes(value).get("_queue") or ())[:_WIDEST])
        elif is_queue(value):
            self._work.extend([kind, *naming.items(value)[:_WIDEST]])
        elif kind.__name__ in ("builtin_function_or_method", "method"):
            function = getattr(value, "__func__", value)
            self._work.extend([value.__self__, function])
            if function is value or type(function) is FunctionType:
                self._mention([function.__name__])
                self._methods.add((function.__name__, id(value.__self__)))
        elif kind.__flags__ & _HEAP_TYPE and naming.attributes(value) and not issubclass(kind, (list, dict, set)):
            self._add_space(naming.attributes(value), value)
            self._work.append(kind)
        else:  # containers, cells, partials, coroutines; a coroutine's frame also refers to all its globals
            parts = gc.get_referents(value)[:_WIDEST]
            self._work.extend(part for part in parts if not (type(part) is dict and "__name__" in part))

    def _add_code(self, code: CodeType, scope: Mapping[str, Any]) -> None:
        self._codes[code] = self._codes.get(code) or scope
        self._work.extend(scope[name] for name in code.co_names if name in scope)
        self._mention(code.co_names)
        for constant in code.co_consts:
            if type(constant) is CodeType:
                self._add_code(constant, scope)

    def _add_space(self, space: Mapping[str, Any], owner: object) -> None:
        if id(owner) not in self._spaces:
            self._spaces.add(id(owner))
            for name, value in list(space.items()):
                self._attributes.setdefault(name, []).append(value)
                if name in self.names or name == "__call__":
                    self._work.append(value)
                else:
                    self._unmentioned.setdefault(name, []).append(value)

    def _mention(self, names: Any) -> None:
        for name in names:
            self.names.add(name)
            self._work.extend(self._unmentioned.pop(name, ()))
