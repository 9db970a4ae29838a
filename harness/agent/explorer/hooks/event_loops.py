"""Make asyncio's own event loop wait in the scheduler, and count the exceptions that a loop would only log."""

from __future__ import annotations

import gc
import sys
from _thread import get_ident
from itertools import islice

from ...frames import stacks
from ...hooks import loops, patching, threads
from ..core.clock import clock
from ..core.rules import rules
from ..core.scheduler import ScheduledThread, controlled
from . import callbacks, importlib_bootstrap, set_order
from .loop_timing import Timing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True

started = {True: False, False: False}  # whether a loop has run in this schedule, by whether it can be steered
_timings: dict[ScheduledThread, Timing] = {}
_steered: set[Any] = set()  # the methods that stand in for the selectors' `select`


def begin_schedule() -> None:
    started[True] = started[False] = False
    _timings.clear()


def _can_be_steered(loop: Any) -> bool:
    is_standard = issubclass(
        type(loop), getattr(sys.modules.get("asyncio.selector_events"), "BaseSelectorEventLoop", ())
    )
    return is_standard and type(loop._selector).select in _steered and "select" not in vars(loop._selector)


def _on_start(loop: Any) -> None:
    started[_can_be_steered(loop)] = True
    me = controlled.get(get_ident())
    if me in _timings:
        _timings[me].readings = clock.readings


def _hook_selector(kind: Any, running_loop: Any) -> None:
    real_select = kind.select

    def select(self: Any, timeout: Any = None) -> Any:
        me, loop = controlled.get(get_ident()), running_loop()
        if me is None or me.busy or loop is None or not _can_be_steered(loop) or loop._selector is not self:
            return real_select(self, timeout)
        started[True] = True
        if me not in _timings:
            _timings[me] = Timing(me)
        return _timings[me].turn(loop, real_select, timeout)

    _steered.add(select)
    patching.replace(kind, "select", select)


def _hook_handler(kind: Any) -> None:
    original = kind.call_exception_handler

    def call_exception_handler(self: Any, context: Any) -> Any:
        """A future that is no task may well be dropped with its exception. What a library reports, it has handled."""
        error = context.get("exception") if type(context) is dict else None
        if isinstance(error, Exception) and type(error).__name__ != "CancelledError":
            task = context.get("future", context.get("task"))
            callers = (frame for frame in stacks.walk(sys._getframe(), 8) if not stacks.is_ours(frame.f_code))
            is_asyncios = any(str(one.f_globals.get("__name__")).startswith("asyncio.") for one in islice(callers, 1))
            if callbacks.is_task(task):
                threads.record_exception(error, task=callbacks.name_of_task(task))
            elif task is None and is_asyncios and self._exception_handler is None:
                threads.record_exception(error, task="a callback of the event loop")
        return original(self, context)

    patching.replace(kind, "call_exception_handler", call_exception_handler)


def report_lost_exceptions() -> None:
    """At the program's end, for the tasks that the garbage collector has not come to."""
    if rules.steers_loops and any(started.values()) and "asyncio" in sys.modules:
        kind = sys.modules["asyncio"].Task
        for task in [one for one in gc.get_objects() if issubclass(type(one), kind) and one._log_traceback]:
            threads.record_exception(task.exception(), task=callbacks.name_of_task(task))


def _hook_asyncio(asyncio: Any) -> None:
    selectors = sys.modules["selectors"]
    for name in ("SelectSelector", "PollSelector", "EpollSelector", "KqueueSelector"):
        if getattr(getattr(selectors, name, None), "__module__", "") == "selectors":
            _hook_selector(getattr(selectors, name), asyncio._get_running_loop)
    _hook_handler(asyncio.BaseEventLoop)
    set_order.of_tasks(asyncio)


def install() -> None:
    loops.on_start.append(_on_start)
    if rules.steers_loops:
        importlib_bootstrap.when_imported("asyncio", _hook_asyncio)
