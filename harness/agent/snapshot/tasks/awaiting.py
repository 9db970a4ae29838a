"""Read from a task's frames what it awaits."""

from __future__ import annotations

import re
import sys
from functools import lru_cache

from ...cpython import origins
from ...frames import naming
from ...wire import wait_kinds
from ..waits import BlockingCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .suspended import Task

_READS = re.compile(r"(?<![a-z])(read|recv|receive)|wait_for_data")
_WRITES = re.compile(r"(?<![a-z])(drain|send|writ)")
_NEAREST = 4
_LONG_SECONDS = 30.0  # a timeout that is further off guards against a hang, and is no way of waiting


@lru_cache(maxsize=None)
def _kind(owner: type, method: str) -> str:
    return wait_kinds.of_awaited_method(method, {name for kind in owner.__mro__ for name in vars(kind)})


def read(task: Task) -> None:
    """Set the task's `wait` and `parts`."""
    adapter, found = task.loop.adapter, _primitives(task)
    kind, subject, index = found[-1] if found else ("future", task.future, -1)
    task.parts = [owner for _, owner, _ in found]
    timed = _times_out(task)
    sleeps = [frame for frame in task.inner if frame.f_code.co_name in ("sleep", "sleep_until", "sleep_forever")]
    if sleeps or (not found and adapter.is_ready(task.task)):
        kind, subject, timed = "sleep", None, timed or adapter.is_woken_by_timer(sleeps)
    elif kind not in ("lock", "semaphore", "process"):
        kind, subject = _transfer(task, index + 1) or (kind, subject)
    task.wait = BlockingCall(kind, subject, timed, task.frames[index + 1 :])


def _primitives(task: Task) -> list[tuple[str, Any, int]]:
    """Each primitive that the task is in, innermost first, with its kind and the index of its frame.

    The outermost is what the program asked for. If that is held up by its own lock, only the locks are given.
    """
    found = []
    for index, frame in enumerate(task.inner):
        owner: Any = frame.f_locals.get("self") if frame.f_code.co_name in wait_kinds.AWAITED_METHODS else None
        kind = _kind(type(owner), frame.f_code.co_name)  # type: ignore[arg-type]
        if kind == "lock" and "_value" in naming.attributes(owner):
            kind = "semaphore"
        if kind:
            found.append((kind, owner, index))
    return [one for one in found if one[0] == "lock"] if found and found[0][0] == "lock" else found


def _times_out(task: Task) -> bool:
    """Only a timeout right around the wait counts: one in a library's frame, or in the frame that calls them."""
    adapter, near = task.loop.adapter, task.frames[: len(task.inner) + 1]
    if any(adapter.timeout_of(frame) < _LONG_SECONDS for frame in task.inner):
        return True
    if any(frame.f_code.co_name == "sleep_until" for frame in task.inner):  # its deadline is how it wakes
        return any(_deadlines(manager) for manager, _, _ in task.entered)
    deadlines = [when for manager, _, frame in task.entered if frame in near for when in _deadlines(manager)]
    return any(when < adapter.now() + _LONG_SECONDS for when in deadlines)


def has_a_deadline(task: Task) -> bool:
    """Whether a timeout is around more than the pause that it is in."""
    return any(_deadlines(manager) for manager, _, frame in task.entered if frame not in task.frames[: _pausing(task)])


def _pausing(task: Task) -> int:
    """How many of its innermost frames are those of the event loop's own library."""
    packages = [origins.installed_module(frame).partition(".")[0] for frame in task.frames]
    return next((count for count, name in enumerate(packages) if name not in ("asyncio", "trio", "anyio")), 0)


def _deadlines(manager: object) -> list[float]:
    """Those of a timeout or a cancel scope of any library. `fail_after` is a generator around its scope."""
    stored = naming.attributes(manager)
    generator = getattr(stored.get("gen"), "gi_frame", None)
    scopes = [stored, *map(naming.attributes, generator.f_locals.values() if generator else ())]
    times = [scope.get("_deadline", scope.get("_when")) for scope in scopes]
    return [when for when in times if type(when) is float and when < float("inf")]


def _transfer(task: Task, start: int) -> tuple[str, int] | None:
    """A wait to read or write, with its descriptor."""
    for frame in task.inner[start : start + _NEAREST]:
        name = frame.f_code.co_name
        kind = "pipe_write" if _WRITES.search(name) else "pipe_read" if _READS.search(name) else ""
        variables = frame.f_locals if kind else {}
        found = _descriptor([variables.get(name) for name in ("fd", "sock")], [variables.get("self")]) if kind else None
        if found is not None:
            return kind, found
    return None


def _descriptor(given: list[Any], level: list[Any]) -> int | None:
    socket = getattr(sys.modules.get("_socket"), "socket", ())
    for value in given:
        if type(value) is int:
            return value
        if issubclass(type(value), socket):
            return int(socket.fileno(value))  # type: ignore[union-attr]
    for _ in range(3):
        level = [one for owner in level[:32] for name, one in naming.attributes(owner).items() if "loop" not in name]
        for value in level:
            if str(type(value).__module__).startswith(("asyncio.", "uvloop.")) and "Transport" in type(value).__name__:
                end = _end_of(value)
                if end is not None:
                    return end
    return None


def _end_of(transport: Any) -> int | None:
    try:
        return int((transport.get_extra_info("socket") or transport.get_extra_info("pipe")).fileno())
    except (AttributeError, ValueError, OSError):  # it is closed, or has no descriptor of its own
        return None
