"""Read from a task's frames what it awaits. Primitives are known by their shape, so that every library's will do."""

from __future__ import annotations

import re
import sys
from functools import lru_cache

from ...frames import naming
from ..waits import BlockingCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .suspended import Task

# By the method that waits: the kind of wait, and what the class must have besides.
_ACQUIRING = (("semaphore", "release total_tokens"), ("semaphore", "release value"), ("lock", "release locked"))
_SHAPES = {
    "acquire": _ACQUIRING,
    "acquire_on_behalf_of": _ACQUIRING,
    "wait": (("condition", "notify"), ("event", "set is_set"), ("barrier", "parties"), ("process", "returncode kill")),
    "get": (("queue_get", "get_nowait"),),
    "receive": (("queue_get", "receive_nowait"),),
    "put": (("queue_put", "put_nowait"),),
    "send": (("queue_put", "send_nowait"),),
    "join": (("queue_join", "task_done"),),
}
_READS = re.compile(r"(?<![a-z])(read|recv|receive)|wait_for_data")
_WRITES = re.compile(r"(?<![a-z])(drain|send|writ)")
_NEAREST = 4
_LONG_SECONDS = 30.0  # a timeout that is further off guards against a hang, and is no way of waiting


@lru_cache(maxsize=None)
def _kind(owner: type, function: str) -> str:
    names = {name for kind in owner.__mro__ for name in vars(kind)}
    return next((kind for kind, needed in _SHAPES.get(function, ()) if names.issuperset(needed.split())), "")


def read(task: Task) -> None:
    """Set the task's `wait` and `parts`."""
    found = []
    for index, frame in enumerate(task.inner):
        owner = frame.f_locals.get("self") if frame.f_code.co_name in _SHAPES else None
        kind = _kind(type(owner), frame.f_code.co_name)  # type: ignore[arg-type]
        if kind:
            found.append(
                ("semaphore" if kind == "lock" and "_value" in naming.attributes(owner) else kind, owner, index)
            )
    # The outermost is what the program asked for, unless that is held up by its own lock.
    found = [one for one in found if one[0] == "lock"] if found and found[0][0] == "lock" else found
    kind, subject, index = found[-1] if found else ("future", task.future, -1)
    task.parts = [owner for _, owner, _ in found]
    timed = _times_out(task)
    sleeps = [frame for frame in task.inner if frame.f_code.co_name in ("sleep", "sleep_until", "sleep_forever")]
    if sleeps or (not found and task.future is None and hasattr(task.task, "_fut_waiter")):  # or it is ready to run
        forever = any(frame.f_locals.get("delay") == float("inf") for frame in sleeps)
        kind, subject, timed = "sleep", None, timed or (hasattr(task.task, "_fut_waiter") and not forever)
    elif kind not in ("lock", "semaphore", "process"):
        kind, subject = _transfer(task, index + 1) or (kind, subject)
    task.wait = BlockingCall(kind, subject, timed, task.frames[index + 1 :])


def _times_out(task: Task) -> bool:
    """Only a timeout right around the wait counts: one in a library's frame, or in the frame that calls them."""
    near = task.frames[: len(task.inner) + 1]
    for frame in task.inner:
        if frame.f_code.co_name in ("wait_for", "_wait") and frame.f_globals.get("__name__") == "asyncio.tasks":
            seconds = frame.f_locals.get("timeout")
            if isinstance(seconds, (int, float)) and seconds < _LONG_SECONDS:
                return True
    sleeping = any(frame.f_code.co_name == "sleep_until" for frame in task.inner)
    for manager, _, frame in task.entered:
        if frame in near or sleeping:
            stored = naming.attributes(manager)
            generator = getattr(stored.get("gen"), "gi_frame", None)  # `fail_after` is a generator around its scope
            for one in [stored, *map(naming.attributes, generator.f_locals.values() if generator else ())]:
                when = one.get("_deadline", one.get("_when"))
                if type(when) is float and when < (float("inf") if sleeping else task.loop.now() + _LONG_SECONDS):
                    return True
    return False


def _transfer(task: Task, start: int) -> tuple[str, int] | None:
    """A wait to read or write, with its descriptor."""
    for frame in task.inner[start : start + _NEAREST]:
        name = frame.f_code.co_name
        kind = "write" if _WRITES.search(name) else "read" if _READS.search(name) else ""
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
