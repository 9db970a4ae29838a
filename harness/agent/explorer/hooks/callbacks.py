"""Read asyncio's callbacks and timers, without running any of the program's code."""

from __future__ import annotations

import sys
from _weakref import ref
from heapq import heappop, heappush
from types import BuiltinMethodType, CoroutineType, FunctionType, MethodType

from ...cpython import versions
from ...frames import coroutines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator

_STEPPERS = ("TaskStepMethWrapper", "TaskWakeupMethWrapper")
_namesakes: dict[str, int] = {}
_numbers: dict[tuple[int, str], tuple[ref[Any], str]] = {}  # by the id and the name of a task


def is_future(value: object) -> bool:
    module: Any = sys.modules["asyncio.futures"]
    return issubclass(type(value), (module.Future, module._PyFuture))


def is_task(value: object) -> bool:
    return is_future(value) and hasattr(type(value), "get_stack")


def task_of(callback: Any) -> Any:
    """The task that this callback lets run, if any."""
    kind = type(callback)
    if kind.__name__ in _STEPPERS or (kind in (MethodType, BuiltinMethodType) and "wakeup" in name_of(callback)):
        owner = getattr(callback, "__self__", None)
        return owner if is_task(owner) else None
    return None


def sleeper_of(timer: Any) -> Any:
    """The task whose `asyncio.sleep` this timer ends, if any."""
    if name_of(timer._callback) != "_set_result_unless_cancelled":
        return None
    return next(filter(None, (task_of(callback) for callback, _ in timer._args[0]._callbacks or ())), None)


def name_of(callback: Any) -> str:
    function = callback.__func__ if type(callback) is MethodType else callback
    return str((function if type(function) in (FunctionType, BuiltinMethodType) else type(function)).__name__)


def name_of_task(task: Any) -> str:
    """No two tasks get the same: the second `worker (run)` is `worker #2 (run)`."""
    coroutine = task._coro
    name = str(task.get_name()) if versions.TASKS_HAVE_NAMES else "Task"
    function = f" ({coroutine.__name__})" if type(coroutine) is CoroutineType else ""
    known, numbered = _numbers.get((id(task), name), (None, ""))
    if known is None or known() is not task:  # an ended task's address may be used again
        count = _namesakes[name + function] = _namesakes.get(name + function, 0) + 1
        numbered = name if count == 1 else f"{name} #{count}"
        _numbers[id(task), name] = ref(task), numbered
    return numbered + function


def frames_of(task: Any) -> list[FrameType]:
    """Innermost first."""
    return [frame for _, frame in coroutines.chain(task._coro)][::-1]


def place_of(handle: Any) -> object:
    """Equal for two callbacks that go on with the same code, in any process."""
    task = task_of(handle._callback) or sleeper_of(handle)
    if task is None:
        return name_of(handle._callback)
    return tuple([(frame.f_code.co_firstlineno, frame.f_lasti) for frame in frames_of(task)])


def timers_of(loop: Any) -> Iterator[Any]:
    """In order, at no cost for those that are not asked for."""
    heap = loop._scheduled
    front = [(heap[0]._when, 0)] if heap else []
    while front:
        at = heappop(front)[1]
        if not heap[at]._cancelled:
            yield heap[at]
        for child in range(2 * at + 1, min(2 * at + 3, len(heap))):
            heappush(front, (heap[child]._when, child))
