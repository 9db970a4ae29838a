"""Bring new threads and forks under the scheduler."""

from __future__ import annotations

import _thread
import os
import threading
from _thread import allocate_lock, get_ident
from _weakref import ref

from ...cpython import versions
from ...hooks import patching, threads
from ..core.actors import acquire, release
from ..core.operations import BEGINS_A_START, COMPLETES_A_START, ENDS
from ..core.rules import rules
from ..core.scheduler import ScheduledThread, controlled
from ..points.tracer import Tracer
from . import importlib_bootstrap, joins, set_order, targets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


__tracebackhide__ = True

started_unseen = False  # a thread was started while no scheduler was there


class Start:
    """The start of one thread. The new thread parks on its arrival, and its parent then admits it to the schedule."""

    def __init__(self, parent: ScheduledThread, function: Any, tracer: Tracer, *, is_divided: bool) -> None:
        self._parent, self._scheduler, self._tracer = parent, parent.scheduler, tracer
        self._function, self._is_divided = [function], is_divided  # in a list, so that `run` can give it up
        self._arrived = allocate_lock()
        acquire(self._arrived)
        self.actor = actor = parent.scheduler.new_thread(f"{parent.name}.{parent.started + 1}")
        actor.busy = actor.daemon = True
        actor.quiet = parent.scheduler.control.is_unexplored  # for good
        if getattr(function, "__name__", "") == "_bootstrap":
            thread = function.__self__
            actor.thread, actor.daemon = ref(thread), thread.daemon
            # `Thread.start` waits for this event, so its two ends are where each thread meets the scheduler.
            thread._started.set, thread._started.wait = self.arrive, self.admit

    def arrive(self) -> None:
        actor = self.actor
        if actor.thread is not None:
            joins.register(actor, actor.thread())
        release(self._arrived)
        self._scheduler.handover.park(actor)
        actor.busy = False

    def admit(self) -> bool:
        me, actor, scheduler = self._parent, self.actor, self._scheduler
        me.busy = True
        acquire(self._arrived)
        if actor.thread is not None:
            self._mark_as_started(actor.thread()._started)
        me.started += 1
        scheduler.admit(actor)
        if not scheduler.control.is_unexplored:
            if not (me.keeps_turn or actor.is_native):  # An import that starts a thread may well race with it.
                me.quiet, me.coasts = 0, False
            if not (me.quiet and actor.is_native):
                self._tracer.start()
            scheduler.host.inspector.on_start(actor, me)
        me.busy = False
        scheduler.sync(me, "has started a thread")
        return True

    def _mark_as_started(self, started: Any) -> None:
        me = self._parent
        del started.set, started.wait
        if self._is_divided and me.interruption is None:
            me.busy = False
            self._scheduler.sync(me, COMPLETES_A_START)
            me.busy = True
        started._flag = True

    def begin(self) -> None:
        """On the new thread."""
        actor = self.actor
        actor.ident, actor.tid = get_ident(), threads.native_id()
        if not self._scheduler.control.has_let_go:
            controlled[actor.ident] = actor
        if actor.thread is None:
            self.arrive()
        if not actor.quiet:
            self._tracer.begin()

    def run(self, *args: Any, **kwargs: Any) -> None:
        try:
            self.begin()
            self._function.pop()(*args, **kwargs)
        finally:
            end(controlled.get(self.actor.ident, self.actor), self._tracer)  # A fork gives the thread another actor.


def end(me: ScheduledThread, tracer: Tracer) -> None:
    tracer.suspend()
    if rules.has_anchors:  # Others may see the thread's last step while it is still alive.
        me.scheduler.sync(me, ENDS)
    me.scheduler.finish(me)


def _hook_start(real_start: Callable[..., Any], tracer: Tracer, *, is_divided: bool) -> Callable[..., Any]:
    def start_new_thread(function: Any, *args: Any, **kwargs: Any) -> Any:
        me = controlled.get(get_ident())
        if me is None or me.busy or not callable(function):
            global started_unseen
            started_unseen = True
            return real_start(function, *args, **kwargs)
        if me.may_be_away:
            me.scheduler.sync(me, "starts a thread")
        if is_divided:
            me.scheduler.sync(me, BEGINS_A_START)
        start = Start(me, function, tracer, is_divided=is_divided)
        result = real_start(start.run, *args, **kwargs)
        if start.actor.thread is None:
            start.admit()
        return result

    return start_new_thread


def _hook_forks(tracer: Tracer) -> None:
    def before() -> None:
        me = controlled.get(get_ident())
        if me is not None and not me.busy:
            me.scheduler.sync(me, "forks")
            me.forks += 1
            me.quiet += 1
            me.scheduler.host.on_fork(me)

    def in_parent() -> None:
        me = controlled.get(get_ident())
        if me is not None and not me.busy:
            me.quiet -= 1

    def in_child() -> None:
        me = controlled.get(get_ident())
        joins.ends.clear()
        if me is not None and not me.busy:
            me.scheduler.restart_in_child(me).tid = threads.native_id()
            tracer.stop()
            me.scheduler.host.in_child()
            if me.scheduler.outside.company is not None:
                me.scheduler.outside.company.in_child()
        else:
            controlled.clear()

    # Registered before the program's own, so `before` runs last: nothing comes between it and the fork.
    os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def install(tracer: Tracer, *, divides_starts: bool) -> None:
    """With `divides_starts`, others may meet a thread that is listed or has its ident, and is not yet started."""
    module: Any = threading
    name = "_start_joinable_thread" if versions.THREADS_HAVE_HANDLES else "_start_new_thread"
    patching.replace(module, name, _hook_start(getattr(module, name), tracer, is_divided=divides_starts))
    patching.replace(_thread, "start_new_thread", _hook_start(_thread.start_new_thread, tracer, is_divided=False))
    patching.replace(_thread, "start_new", _thread.start_new_thread)
    set_order.of_threads(module)
    importlib_bootstrap.when_imported("concurrent.futures._base", set_order.of_futures)
    joins.install()
    targets.install()
    _hook_forks(tracer)
