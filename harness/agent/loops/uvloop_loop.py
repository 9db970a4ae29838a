"""uvloop. It is compiled and has no attributes to read, so its parts are told apart by their types."""

from __future__ import annotations

import gc
from collections import deque

from ..originals import Real
from ..wire.liveness import NotUnderstood
from .adapter import MOST_TIMERS, loaded
from .asyncio_loop import AsyncioLoop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

_NEVER = 50 * 365 * 24 * 3600  # seconds. It cuts an infinite sleep to a hundred years.


class UvloopLoop(AsyncioLoop):
    EXACT_CLASS = BASE_CLASS = ("uvloop", "Loop")
    PACKAGES = ("uvloop",)
    MODULES = ("uvloop", *AsyncioLoop.MODULES)

    def timers(self, frames: Sequence[FrameType], *, is_main: bool) -> list[tuple[Any, Any, Any]]:
        # It has no frames of its own, so only under a known caller is it sure that no callback is running.
        if frames[0].f_globals.get("__name__") != "asyncio.runners" or self.loop.get_debug():
            raise NotUnderstood("the loop is at work, or in debug mode")
        return [_call_of(timer) for timer in self._only_timers() if timer.when() < Real.monotonic() + _NEVER]

    def _only_timers(self) -> list[Any]:
        """Its timers, if all of its other containers are empty."""
        parts = gc.get_referents(self.loop)
        timers: list[Any] = []
        own_sockets = {part.fileno() for part in parts if type(part) is loaded("socket", "socket")}
        for part in parts:
            if type(part) is set and len(part) <= MOST_TIMERS and all(map(_is_timer, part)):
                timers += part
            elif type(part) is dict and part.keys() <= own_sockets:
                pass
            elif type(part) in (set, dict, deque, loaded("weakref", "WeakValueDictionary")) and len(part):
                raise NotUnderstood("the loop has work, descriptors, processes or handlers for signals")
        return timers

    def machinery(self) -> list[Any]:
        return [self.loop, *self.sleep_functions()]


def _is_timer(value: object) -> bool:
    return type(value) is loaded("uvloop.loop", "TimerHandle")


def _call_of(timer: Any) -> tuple[Any, Any, Any]:
    callback, arguments, *others = (part for part in gc.get_referents(timer) if part is not type(timer))
    context: Any = next((part for part in others if type(part) is loaded("_contextvars", "Context")), {})
    return callback, arguments if type(arguments) is tuple else (), context
