"""asyncio's own loop, and the tasks and futures that uvloop shares with it."""

from __future__ import annotations

import gc

from ..cpython import frame_memory
from ..wire.liveness import NotUnderstood
from .adapter import MOST_TIMERS, Adapter, frames_of, loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

_CALLERS = 4  # the frames, from the innermost, among which one has the main task


class AsyncioLoop(Adapter):
    SLEEP = "asyncio.tasks"

    @staticmethod
    def suits(loop: object) -> bool:
        return loop is not None and type(loop) is loaded("asyncio.unix_events", "_UnixSelectorEventLoop")

    def tasks_with_timers(self, frames: Sequence[FrameType], *, is_main: bool) -> list[list[FrameType]]:
        tasks = [_sleeping_task(*timer) for timer in self.timers(frames, is_main=is_main)]
        awaited = {id(value) for frame in frames[:_CALLERS] for value in frame_memory.variables(frame).values()}
        if is_main and any(id(task) in awaited or id(task._coro) in awaited for task in tasks):
            raise NotUnderstood("the main task runs, as that of a service does")
        return [frames_of(task._coro) for task in tasks]

    def timers(self, frames: Sequence[FrameType], *, is_main: bool) -> list[tuple[Any, Any, Any]]:
        """The callback, arguments and context of each that can fire, if the loop can run nothing else."""
        loop, kind = self.loop, type(self.loop)
        expected = [type(loop._selector).select, kind._run_once, kind.run_forever]
        if is_main:
            expected.append(kind.run_until_complete)
        if [frame.f_code for frame in frames[: len(expected)]] != [getattr(one, "__code__", 0) for one in expected]:
            raise NotUnderstood("the loop is at work, or runs for ever")
        if loop._ready or loop._stopping or loop._debug or loop._signal_handlers:
            raise NotUnderstood("the loop has work, is in debug mode or handles signals")
        if list(loop._selector._fd_to_key) != [loop._ssock.fileno()]:
            raise NotUnderstood("the loop watches descriptors")
        return self._live_timers()

    def _live_timers(self) -> list[tuple[Any, Any, Any]]:
        loop, timer_class = self.loop, loaded("asyncio.events", "TimerHandle")
        if len(loop._scheduled) > MOST_TIMERS or any(type(timer) is not timer_class for timer in loop._scheduled):
            raise NotUnderstood("too many timers, or one of another class")
        if any(timer._cancelled and len(timer._context) for timer in loop._scheduled):
            raise NotUnderstood("a cancelled timer will let go of its context")
        live = [timer for timer in loop._scheduled if not timer._cancelled and timer._when != float("inf")]
        return [(timer._callback, timer._args, timer._context) for timer in live]

    def machinery(self) -> list[Any]:
        handles = [loaded("asyncio.events", name) for name in ("Handle", "TimerHandle")]
        return [self.loop, self.loop._selector, *handles, *self.sleep_functions(), _end_of_sleep()]


def _end_of_sleep() -> Any:
    return loaded("asyncio.futures", "_set_result_unless_cancelled")


def _sleeping_task(callback: object, arguments: Any, context: Any) -> Any:
    """The task that this timer wakes, if it does nothing else."""
    if callback is not _end_of_sleep() or len(arguments) != 2 or arguments[1] is not None:
        raise NotUnderstood("a timer that is no sleep")
    future = arguments[0]
    callbacks: Any = (future._callbacks or ()) if type(future) is loaded("_asyncio", "Future") else ()
    wake = callbacks[0][0] if len(callbacks) == 1 else None  # a native object, which refers to the task
    is_native = type(wake).__name__ in ("builtin_function_or_method", "TaskWakeupMethWrapper")
    task: Any = next(iter(gc.get_referents(wake)), None) if is_native else None
    if type(task) is not loaded("_asyncio", "Task") or task._fut_waiter is not future or task._must_cancel:
        raise NotUnderstood("a sleep that does not only wake its task")
    if any(callbacks[0][1].get(variable) is not value for variable, value in context.items()):
        raise NotUnderstood("a timer whose context may hold the last reference to an object")
    return task
