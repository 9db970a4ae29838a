"""Which tasks of an event loop may run again. A loop is not marked through, since it refers to all of its tasks."""

from __future__ import annotations

import gc
import sys
from collections import deque

from ..frames import naming, stacks, with_blocks
from ..originals import Real
from . import bytecode
from .dangers import STANDARD, origin_of_file, origin_of_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator

    from .marking import Marker

_NEVER = 50 * 365 * 24 * 3600  # seconds; uvloop cuts an infinite sleep to a hundred years


def _is(value: object, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and any(base is kind for base in type(value).__mro__)


def is_loop(value: object) -> bool:
    return _is(value, "asyncio.events", "AbstractEventLoop") or _is(value, "trio._core._run", "Runner")


class Loop:
    """One that is asleep. It is `known` if it is of a kind whose insides can be read."""

    def __init__(self, loop: Any, frames: list[FrameType]) -> None:
        self._loop, self._stored = loop, naming.attributes(loop)
        self._is_trio = "runq" in self._stored
        self._is_native = _is(loop, "uvloop.loop", "Loop")
        names = [frame.f_code.co_name for frame in frames if not stacks.is_ours(frame.f_code)][:2]
        if self._is_trio:
            self.known = names == ["get_events", "run"]
            self.main = self._stored.get("main_task")
        else:
            is_idle = self._is_native and sys.modules["asyncio"].current_task(loop) is None
            self.known = is_idle or (names == ["select", "_run_once"] and "_scheduled" in self._stored)
            self.main = next(filter(self._stops_it, self._futures(frames)), None) if self.known else None

    def _futures(self, frames: list[FrameType]) -> Iterator[Any]:
        for frame in frames[:7]:
            yield from (one for one in with_blocks.variables(frame).values() if _is(one, "asyncio", "Future"))
        yield from sys.modules["asyncio"].all_tasks(self._loop)

    def _stops_it(self, future: Any) -> bool:
        names = (getattr(callback, "__qualname__", "") for callback, _ in future._callbacks or ())
        return future._loop is self._loop and any("run_until_complete" in name for name in names)

    def due(self) -> list[Any]:
        """What will run whatever anybody does."""
        stored = self._stored
        if self._is_trio:
            scopes = [scope for when, _, scope in stored["deadlines"]._heap if when == scope._registered_deadline]
            entries, idle = stored["entry_queue"], list(stored["waiting_for_idle"].values())
            watchers = stored["instruments"] if any(stored["instruments"].values()) else None
            return [stored["runq"], scopes, entries.queue, entries.idempotent_queue, idle, watchers]
        groups = self._containers() if self._is_native else [stored["_ready"], stored["_scheduled"]]
        handles = [one for group in groups for one in group if type(one).__name__.endswith("Handle")]
        soon = Real.monotonic() + _NEVER
        live = [one for one in handles if not one.cancelled() and not (hasattr(one, "when") and one.when() > soon)]
        return [*map(gc.get_referents, live), stored.get("_exception_handler"), stored.get("_task_factory")]

    def everything(self) -> list[Any]:
        """For one that is at work, or about to cancel its tasks."""
        if self._is_trio:
            return [self.due(), self._stored["tasks"]]
        tasks = sys.modules["asyncio"].all_tasks(self._loop)
        if "_selector" in self._stored:
            return [tasks, self.due(), *map(self.when_ready, self._stored["_selector"].get_map())]
        return [tasks, *gc.get_referents(self._loop), self._stored]

    def _containers(self) -> list[Any]:
        return [part for part in gc.get_referents(self._loop) if type(part) in (set, deque)]

    def when_ready(self, descriptor: int) -> list[Any]:
        if self._is_trio:
            return gc.get_referents(self._stored["io_manager"]._registered.get(descriptor))
        if self._is_native:  # it does not say what it would call for which descriptor
            parts = gc.get_referents(self._loop)
            weak = [list(part.values()) for part in parts if _is(part, "weakref", "WeakValueDictionary")]
            return [*weak, *(part for part in parts if type(part) in (set, dict, deque))]
        key = self._stored["_selector"].get_map().get(descriptor)
        return [gc.get_referents(handle) for handle in key.data if handle] if key else []


class Tasks:
    """Marks what is special about loops: whoever can get at a task can cancel it, so it may run."""

    def __init__(self) -> None:
        self.endless: list[Any] = []  # what would follow the end of tasks that cannot return

    def visit(self, value: Any, marker: Marker) -> bool:
        kind = type(value)
        if not any(base.__name__ in _SPECIAL for base in kind.__mro__):
            return False
        if is_loop(value):
            parts = [*gc.get_referents(value), *naming.attributes(value).values()]
            marker.add_all(part for part in parts if _is(part, "concurrent.futures._base", "Executor"))
            marker.mention("submit")
            marker.add_space({"_locals": naming.attributes(value).get("_locals")})  # trio's thread limiter is there
        elif _is(value, "asyncio.tasks", "Task") or _is(value, "asyncio.tasks", "_PyTask"):
            self._may_run(value._coro, [callback for callback, _ in value._callbacks or ()], marker)
            marker.add_all([value._fut_waiter, value._exception, value._result, naming.attributes(value)])
        elif _is(value, "trio._core._run", "Task"):
            self._may_run(value.coro, getattr(value._parent_nursery, "cancel_scope", None), marker)
            marker.add(value._next_send)
        elif kind.__name__ == "CancelScope" and origin_of_module(kind.__module__) == STANDARD:
            stored = naming.attributes(value)
            if "_tasks" not in stored and "_cancel_status" not in stored:  # anyio's wrapper around trio's
                marker.add(stored)
            scopes = [naming.attributes(stored.get("_cancel_status", value))]
            for scope in scopes:
                marker.add_all(scope.get("_tasks", ()))
                scopes += map(naming.attributes, scope.get("_children", scope.get("_child_scopes", ())))
        else:
            return False
        return True

    def _may_run(self, coroutine: Any, sequel: object, marker: Marker) -> None:
        marker.add(coroutine)
        codes = (getattr(one, "cr_code", None) for one in stacks.awaited(coroutine))
        own = next((code for code in codes if code and origin_of_file(code.co_filename) != STANDARD), None)
        if own is None or bytecode.mentions(own).returns:
            marker.add(sequel)
        elif sequel:
            self.endless.append(sequel)


_SPECIAL = {"AbstractEventLoop", "Runner", "Task", "CancelScope"}
