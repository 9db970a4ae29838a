"""What `harness.kit` asks of the explorer."""

from __future__ import annotations

import sys
from _thread import get_ident

from ...hooks import threads
from ..core.clock import clock, real, real_sleep
from ..core.rules import rules
from ..core.scheduler import controlled
from ..points.tracer import Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

_MOST_TICKS = 300
_PATIENCE = 1.0  # real seconds, for a thread that is in native code

_tracer = Tracer()


def install(tracer: Tracer) -> None:
    """The kit may not import the agent, whose name it knows."""
    global _tracer
    _tracer = tracer
    sys.modules["_harness_explorer"] = sys.modules[__name__]


def in_one_piece(function: Callable[[], Any], reads: object = None) -> Any:
    """Call it without switch points, even if it starts threads."""
    me = controlled.get(get_ident())
    if me is None:
        return function()
    if reads is not None and me.other_touches is not None:
        me.scheduler.host.inspector.on_reading(me, reads)
    me.quiet, me.keeps_turn, before = me.quiet + 1, True, me.keeps_turn
    try:
        return function()
    finally:
        me.quiet, me.keeps_turn = max(me.quiet - 1, 0), before


def chooses_who_starts() -> bool:
    return rules.knows_the_kit and get_ident() in controlled


def orders_processes() -> bool:
    me = controlled.get(get_ident())
    return me is not None and me.scheduler.outside.company is not None


def on_a_childs_failure(error: BaseException) -> None:
    """Its parent raises it again, but the story should end here."""
    if orders_processes():
        threads.record_exception(error, in_worker=True)


def has_preempted() -> bool:
    me = controlled.get(get_ident())
    return me is not None and me.scheduler.handover.has_preempted


def unexplored(function: Callable[[], Any]) -> Any:
    """Call it, and run the threads that it starts, in the plain order. No schedule counts or records any of that."""
    me = controlled.get(get_ident())
    if me is None or me.scheduler.control.is_unexplored:
        return function()
    scheduler, ticks = me.scheduler, me.scheduler.chooser.idle_ticks
    scheduler.leave_unexplored(me)
    try:
        return in_one_piece(function)
    finally:
        scheduler.control.is_unexplored = me.timed_out = False
        scheduler.chooser.idle_ticks = ticks
        if not scheduler.control.is_alone:
            _tracer.start()


def gets(lock: Any) -> bool:
    """Take the lock, unless nothing is left that could release it."""
    me, until = controlled.get(get_ident()), real() + _PATIENCE
    if me is None:
        return bool(lock.acquire(True, _PATIENCE))
    scheduler, seconds, ticks = me.scheduler, 0.0, 0
    timers, control = scheduler.timers, scheduler.control
    while not lock.acquire(True, seconds + 1e-5):
        seconds = max(timers.earliest().wait.deadline - clock.now, 0) / 1e6 if timers.waiting else 0.0
        if scheduler.has_others_ready() and not control.has_let_go and real() < until:
            seconds = 0.0
        elif timers.waiting and ticks < _MOST_TICKS:
            ticks += 1
        elif (scheduler.roster.away or control.has_let_go or scheduler.outside.expects_news()) and real() < until:
            seconds = 0.001
            real_sleep(seconds)
        else:
            return False
    return True
