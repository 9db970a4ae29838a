"""What an asyncio loop's tasks are suspended on, and which Futures of other threads depend on the loop."""

from __future__ import annotations

import gc
import sys
from types import FunctionType, MethodType

from ..frames import naming, stacks
from ..wire.snapshot import TaskFacts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_MOST_TASKS = 50


class _Suspended:
    def __init__(self, task: Any) -> None:
        self.task = task
        self.name = task.get_name() if hasattr(task, "get_name") else "Task"
        self.frames: list[FrameType] = []  # innermost first
        self.holds: list[Any] = []
        for awaited in stacks.awaited(task._coro):
            frame = getattr(awaited, "cr_frame", None) or getattr(awaited, "gi_frame", None)
            if frame is not None:
                self.frames.insert(0, frame)
                self.holds += _to_be_exited(awaited if sys.version_info >= (3, 11) else frame)
        inside = [f for f in self.frames[:2] if f.f_globals.get("__name__") in ("asyncio.locks", "asyncio.queues")]
        self.subject = inside[0].f_locals.get("self") if inside else None
        # `async with` sets its way out aside before it has the lock.
        if inside and inside[-1].f_code.co_name == "__aenter__" and self.subject in self.holds:
            self.holds.remove(self.subject)


def _to_be_exited(suspended: object) -> list[Any]:
    """An asyncio lock has no owner. But inside `async with`, its `__aexit__` lies on the coroutine's value stack."""
    parts, found = gc.get_referents(suspended), []
    for index, part in enumerate(parts):
        if type(part) is MethodType and part.__name__ == "__aexit__":
            found.append(part.__self__)
        elif type(part) is FunctionType and part.__name__ == "__aexit__":  # since 3.14, unbound
            found += parts[index + 1 : index + 2]
    return [value for value in found if type(value) is sys.modules["asyncio"].Lock]


def pending_tasks(loop: Any) -> list[TaskFacts]:
    tasks = [_Suspended(task) for task in list(sys.modules["asyncio"].all_tasks(loop))[:_MOST_TASKS]]
    tasks.sort(key=lambda task: (len(task.name), task.name))
    return [_facts(task, tasks) for task in tasks]


def _facts(task: _Suspended, tasks: list[_Suspended]) -> TaskFacts:
    awaits, needs = "", [index for index, other in enumerate(tasks) if other.task is task.task._fut_waiter]
    if needs:
        awaits = tasks[needs[0]].name
    elif task.subject is not None:
        users = [frame for frame in task.frames if not str(frame.f_globals.get("__name__")).startswith("asyncio.")]
        name = naming.name_of(task.subject, users)
        awaits = f"asyncio.{type(task.subject).__name__}" + (f" `{name}`" if name else "")
        needs = [index for index, other in enumerate(tasks) if any(lock is task.subject for lock in other.holds)]
    needed = needs[0] if len(needs) == 1 else None
    return TaskFacts(name=task.name, stack=stacks.sites(task.frames), awaits=awaits, needs=needed)


def completes(loop: Any, future: Any) -> bool:
    """Whether `run_coroutine_threadsafe` made this Future for this loop: its closures tie the two together."""
    for callback in [*(handle._callback for handle in list(loop._ready)), *future._done_callbacks]:
        if type(callback) is FunctionType and callback.__module__ in ("asyncio.tasks", "asyncio.futures"):
            captured = {id(value) for value in gc.get_referents(*(callback.__closure__ or ()))}
            if {id(loop), id(future)} <= captured or (id(loop) in captured and callback in future._done_callbacks):
                return True
    return False
