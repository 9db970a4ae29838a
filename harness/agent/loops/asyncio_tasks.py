"""The insides of asyncio's tasks and futures, which every loop that runs them shares."""

from __future__ import annotations

import gc
from functools import partial
from types import FunctionType, MethodType

from ..cpython.origins import is_installed
from ..frames import naming
from .adapter import loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..frames.census import Census

_FUTURE_MODULES = ("_asyncio", "asyncio.futures", "concurrent.futures._base")


def name_of(task: Any) -> str:
    return str(task.get_name()) if hasattr(task, "get_name") else "Task"


def coroutine_of(task: Any) -> Any:
    """None for a future that is no task."""
    return getattr(task, "_coro", None)


def done_tasks(census: Census) -> list[Any]:
    """Those that something still refers to, the oldest first."""
    return [task for task in census.instances(loaded("asyncio", "Task") or ()) if task.done()]


def error_of(task: Any) -> BaseException | None:
    """Calling `exception()` would mark it as seen. A cancelled task keeps its CancelledError until it is awaited."""
    errors = [one for one in gc.get_referents(task) if issubclass(type(one), BaseException)]
    return task._exception or (errors[0] if errors and task.cancelled() else None)


def queued_items(census: Census) -> list[Any]:
    """What waits in all of asyncio's queues."""
    queues = census.instances(loaded("asyncio", "Queue") or ())
    return [item for queue in queues for item in naming.attribute(queue, "_queue") or ()]


def is_future(value: object) -> bool:
    return any(kind.__name__ == "Future" and kind.__module__ in _FUTURE_MODULES for kind in type(value).__mro__)


def gathered(future: Any) -> list[Any]:
    """The futures that were given to `gather`, if that has made this one."""
    return list(future._children) if type(future).__name__ == "_GatheringFuture" else []


def done_callbacks(future: Any) -> list[Any]:
    return [callback for callback, _ in getattr(future, "_callbacks", None) or ()]


def told_of_end(future: Any) -> list[Any]:
    """The objects to which its callbacks can pass its end on, such as other futures and queues."""
    return [one for callback in done_callbacks(future) for one in _captured(callback)]


def _captured(callback: object) -> list[Any]:
    if type(callback) is partial:
        return list(callback.args)
    if type(callback) is MethodType and type(callback.__self__).__module__ == "asyncio.tasks":  # as_completed
        return list(naming.attributes(callback.__self__).values())
    if type(callback) is FunctionType and is_installed(callback.__code__.co_filename):
        return [*gc.get_referents(*(callback.__closure__ or ())), *(callback.__defaults__ or ())]
    return []
