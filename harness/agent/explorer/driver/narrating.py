"""Write down what an event loop does during a replay, for the story: its delays, its timers, and its tasks' steps."""

from __future__ import annotations

import sys
from _thread import get_ident
from itertools import islice
from types import FunctionType, MethodType

from ...cpython import origins
from ...frames import stacks
from ...hooks import patching, tasks
from ...originals import Real
from ..core.clock import TICK
from ..core.scheduler import ScheduledThread, controlled
from ..hooks import callbacks, clocks, importlib_bootstrap
from . import log
from .log import Delay, Note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

_AT_FIRST, _AFTER_A_DELAY = 400, 40  # callbacks that are told
_MOST_TOGETHER = 3


def _awaiting(task: Any) -> list[stacks.Site]:
    return stacks.sites(callbacks.frames_of(task))


class Narrator:
    def __init__(self, has_delays_left: Callable[[], bool]) -> None:
        self._has_delays_left, self._left = has_delays_left, _AT_FIRST
        self._set_at: dict[int, list[stacks.Site]] = {}  # by the id of a timer
        self._running: dict[int, tuple[str, list[stacks.Site]]] = {}  # by thread: whose callback it is, and its timer
        tasks.on_cancel.append(self._on_cancel)
        importlib_bootstrap.when_imported("asyncio", self._hook)

    def _teller(self) -> ScheduledThread | None:
        return controlled.get(get_ident()) if self._left > 0 or self._has_delays_left() else None

    def _hook(self, asyncio: Any) -> None:
        real_run, real_call_at = asyncio.Handle._run, asyncio.BaseEventLoop.call_at

        def run(handle: Any) -> Any:
            me = self._teller()
            if me is None:
                return real_run(handle)
            self._left -= 1
            task = callbacks.task_of(handle._callback)
            self._before(me, handle, task)
            try:
                return real_run(handle)
            finally:
                self._running.pop(me.ident, None)
                if task is not None and me is controlled.get(get_ident()):
                    self._after(me, task)

        def call_at(loop: Any, *args: Any, **kwargs: Any) -> Any:
            timer = real_call_at(loop, *args, **kwargs)
            self._set_at[id(timer)] = stacks.sites(stacks.walk(sys._getframe(), 12)) if self._teller() else []
            return timer

        patching.replace(asyncio.Handle, "_run", run)
        patching.replace(asyncio.BaseEventLoop, "call_at", call_at)

    def _write(self, me: ScheduledThread, name: str, action: str, stack: list[stacks.Site]) -> None:
        log.write(Note(me.name, Real.getpid(), name, action, stack))

    def _before(self, me: ScheduledThread, handle: Any, task: Any) -> None:
        set_at = self._set_at.pop(id(handle), []) if hasattr(handle, "_when") else None
        self._running[me.ident] = log.LOOP if task is None else callbacks.name_of_task(task), set_at or []
        function = handle._callback.__func__ if type(handle._callback) is MethodType else handle._callback
        if task is not None:
            waiter = task._fut_waiter
            if task._must_cancel or (callbacks.is_future(waiter) and waiter.cancelled()):
                self._write(me, callbacks.name_of_task(task), "gets CancelledError", _awaiting(task))
        elif set_at is not None:
            sleeper = callbacks.sleeper_of(handle)
            if sleeper is None:
                self._write(me, log.LOOP, f"fires {_kind_of(handle)} set at", set_at)
            else:
                self._write(me, callbacks.name_of_task(sleeper), "has slept", _awaiting(sleeper))
        elif type(function) is FunctionType and not origins.is_installed(function.__code__.co_filename):
            code = function.__code__
            self._write(
                me, log.LOOP, f"calls `{code.co_name}`", [(code.co_filename, code.co_firstlineno, code.co_name)]
            )

    def _after(self, me: ScheduledThread, task: Any) -> None:
        name, code = callbacks.name_of_task(task), getattr(task._coro, "cr_code", None)
        if not task.done():
            self._write(me, name, "awaits", _awaiting(task))
        elif task._exception is not None:
            error = task._exception
            self._write(me, name, f"raises {type(error).__name__}", stacks.of_traceback(error.__traceback__))
        elif code is not None and not origins.is_standard(code.co_filename):
            self._write(me, name, "ends, cancelled" if task.cancelled() else "ends", [])

    def _on_cancel(self, task: Any) -> None:
        me = self._teller()
        if me is not None and me.ident in self._running and not task.done():
            name, set_at = self._running[me.ident]
            frames = stacks.walk(sys._getframe())
            depth = next(at for at, frame in enumerate(frames) if frame.f_code.co_filename == __file__ and at)
            self._write(me, name, f"cancels {callbacks.name_of_task(task)}", stacks.sites(frames[:depth]) + set_at)

    def on_timing(self, me: ScheduledThread, loop: Any, departure: str, microseconds: int = 0) -> None:
        self._left, now = max(self._left, _AFTER_A_DELAY), clocks.peek()
        coming = [
            (_kind_of(timer), self._set_at.get(id(timer), []), max(timer._when - now - TICK / 1e6, 0.0))
            for timer in islice(callbacks.timers_of(loop), _MOST_TOGETHER)
        ]
        ready = filter(None, (callbacks.task_of(handle._callback) for handle in loop._ready))
        steps = [(f"the next step of {callbacks.name_of_task(task)}", _awaiting(task), 0.0) for task in ready]
        log.write(Delay(me.name, Real.getpid(), departure, microseconds, steps[-_MOST_TOGETHER:], coming))


def _kind_of(timer: Any) -> str:
    sleeper, name = callbacks.sleeper_of(timer), callbacks.name_of(timer._callback)
    if sleeper is not None:
        return f"the wake-up of {callbacks.name_of_task(sleeper)}"
    return "the timeout" if "timeout" in name.lower() or name == "_release_waiter" else "the timer"
