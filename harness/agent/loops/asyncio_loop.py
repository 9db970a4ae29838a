"""asyncio's own loop. The diagnosis reads every other loop that runs asyncio's tasks in the same way."""

from __future__ import annotations

import gc
from types import FunctionType

from ..cpython import frame_memory
from ..frames import naming
from ..wire.liveness import NotUnderstood
from . import asyncio_tasks
from .adapter import MOST_TIMERS, Adapter, frames_of, loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

    from ..frames.census import Census

_CALLERS = 4  # the frames, from the innermost, among which one has the main task


class AsyncioLoop(Adapter):
    EXACT_CLASS = ("asyncio.unix_events", "_UnixSelectorEventLoop")
    BASE_CLASS = ("asyncio.events", "AbstractEventLoop")
    MODULES: Sequence[str] = ("asyncio.", "_asyncio")
    POLLING_MODULES = ("selectors", "asyncio.base_events")
    SLEEP = "asyncio.tasks"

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

    @staticmethod
    def behind_finalizer(finalizer: Any) -> Any:
        return getattr(finalizer, "__self__", None)

    @staticmethod
    def is_run_by(frame: FrameType) -> bool:
        """A compiled loop leaves no frame of its own, and so begins at the frame that calls it."""
        code = frame.f_code
        return code.co_name == "run_forever" or not {"run_forever", "run_until_complete"}.isdisjoint(code.co_names)

    def is_running(self) -> bool:
        return bool(self.loop.is_running())

    def now(self) -> float:
        return float(self.loop.time())

    def tasks(self) -> list[tuple[Any, Any, str]]:
        return [(task, task._coro, asyncio_tasks.name_of(task)) for task in loaded("asyncio", "all_tasks")(self.loop)]

    def is_main(self, task: Any) -> bool:
        callbacks = asyncio_tasks.done_callbacks(task)
        functions = [one for one in callbacks if type(one).__name__ in ("function", "cython_function_or_method")]
        return any("run_until_complete" in function.__qualname__ for function in functions)

    def awaited_future(self, task: Any) -> Any:
        return getattr(task, "_fut_waiter", None)

    def is_ready(self, task: Any) -> bool:
        return self.awaited_future(task) is None

    def is_woken_by_timer(self, sleeps: Sequence[FrameType]) -> bool:
        return not any(frame.f_locals.get("delay") == float("inf") for frame in sleeps)

    def timeout_of(self, frame: FrameType) -> float:
        takes_one = frame.f_code.co_name in ("wait_for", "_wait") and frame.f_globals.get("__name__") == "asyncio.tasks"
        seconds = frame.f_locals.get("timeout") if takes_one else None
        return seconds if isinstance(seconds, (int, float)) else float("inf")

    def pending_callbacks(self, census: Census) -> list[Any]:
        """Its handles are looked for among all objects, since a compiled loop does not show its lists of them."""
        kinds = [kind for kind in census.kinds if kind.__name__.endswith("Handle")]
        handles = census.of([kind for kind in kinds if str(kind.__module__).startswith(tuple(self.MODULES))])
        parts = gc.get_referents(*filter(self._will_call, handles))
        return [part for part in parts if type(part).__name__ != "Context"]

    def _will_call(self, handle: Any) -> bool:
        is_its_own = any(part is self.loop for part in gc.get_referents(handle))
        return is_its_own and naming.attribute(handle, "_when") != float("inf")

    def will_complete(self, future: Any) -> bool:
        """The closures of `run_coroutine_threadsafe` tie the Future to the loop."""
        ready = [handle._callback for handle in list(getattr(self.loop, "_ready", ()))]
        for callback in [*ready, *future._done_callbacks]:
            if type(callback) is FunctionType and callback.__module__ in ("asyncio.tasks", "asyncio.futures"):
                captured = set(map(id, gc.get_referents(*(callback.__closure__ or ()))))
                if id(self.loop) in captured and (id(future) in captured or callback in future._done_callbacks):
                    return True
        return False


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
