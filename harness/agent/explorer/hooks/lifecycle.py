"""Bring new threads and forks under the scheduler."""

from __future__ import annotations

import _thread
import os
import threading
from _thread import allocate_lock, get_ident
from _weakref import ref
from types import FunctionType, MethodType

from ...frames import stacks
from ...hooks import patching, threads
from ..core.actors import acquire, release
from ..core.operations import ENDS
from ..core.rules import rules
from ..core.scheduler import ScheduledThread, controlled
from ..points.tracer import Tracer
from . import importlib_bootstrap, joins, set_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


__tracebackhide__ = True

started_unseen = False  # a thread was started while no scheduler was there


def _end(me: ScheduledThread) -> None:
    """Others may see the thread's last step while it is still alive."""
    if rules.has_anchors:
        me.scheduler.sync(me, ENDS)
    me.scheduler.finish(me)


def _stop_after_the_target(thread: Any) -> None:
    """A target such as `event.set` has no site at its return, after which the thread lets go of its arguments."""
    target = vars(thread).get("_target")
    function = target.__func__ if type(target) is MethodType else target
    if type(function) is FunctionType:
        if function.__module__ not in ("threading", "queue") and not stacks.is_ours(function.__code__):
            return
    elif function is None:
        return

    def call(*args: Any, **kwargs: Any) -> None:
        target(*args, **kwargs)
        me = controlled.get(get_ident())
        if me is not None:
            me.scheduler.sync(me, ENDS)

    vars(thread)["_target"] = call


def _hook_start(real_start: Callable[..., Any], tracer: Tracer) -> Callable[..., Any]:
    def start_new_thread(function: Any, *args: Any, **kwargs: Any) -> Any:
        me = controlled.get(get_ident())
        if me is None or me.busy or not callable(function):
            global started_unseen
            started_unseen = True
            return real_start(function, *args, **kwargs)
        scheduler = me.scheduler
        if me.suspect:
            scheduler.sync(me, "starts a thread")
        thread = function.__self__ if getattr(function, "__name__", "") == "_bootstrap" else None
        actor, arrived = scheduler.new_thread(f"{me.name}.{me.started + 1}"), allocate_lock()
        acquire(arrived)
        actor.busy, actor.daemon = True, thread is None or thread.daemon
        actor.quiet = scheduler.unexplored  # for good
        job = [function]

        def arrive() -> None:
            if actor.thread is not None:
                joins.register(actor, actor.thread())
            release(arrived)
            scheduler.park(actor)
            actor.busy = False

        def admit() -> bool:
            me.busy = True
            acquire(arrived)
            if actor.thread is not None:
                started = actor.thread()._started
                del started.set, started.wait
                started._flag = True
            me.started += 1
            scheduler.admit(actor)
            if not scheduler.unexplored:
                if not me.keeps_turn:  # an import that starts a thread may well race with it
                    me.quiet = 0
                tracer.start()
                scheduler.host.on_start(actor)
                if actor.thread is not None and rules.has_anchors:
                    _stop_after_the_target(actor.thread())
            me.busy = False
            scheduler.sync(me, "has started a thread")
            return True

        def run(*args: Any, **kwargs: Any) -> None:
            actor.ident, actor.tid = get_ident(), threads.native_id()
            if not scheduler.free:
                controlled[actor.ident] = actor
            try:
                if actor.thread is None:
                    arrive()
                if not actor.quiet:
                    tracer.begin()
                job.pop()(*args, **kwargs)
            finally:
                tracer.suspend()
                _end(controlled.get(actor.ident, actor))  # a fork gives the thread another actor

        if thread is not None:
            # `Thread.start` waits for this event, so its two ends are where each thread meets the scheduler.
            actor.thread, thread._started.set, thread._started.wait = ref(thread), arrive, admit
        result = real_start(run, *args, **kwargs)
        if thread is None:
            admit()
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
        else:
            controlled.clear()

    # Registered before the program's own, so `before` runs last: nothing comes between it and the fork.
    os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def install(tracer: Tracer) -> None:
    module: Any = threading
    name = "_start_joinable_thread" if hasattr(module, "_start_joinable_thread") else "_start_new_thread"
    patching.replace(module, name, _hook_start(getattr(module, name), tracer))
    patching.replace(_thread, "start_new_thread", _hook_start(_thread.start_new_thread, tracer))
    patching.replace(_thread, "start_new", _thread.start_new_thread)
    set_order.of_threads(module)
    importlib_bootstrap.when_imported("concurrent.futures._base", set_order.of_futures)
    joins.install()
    _hook_forks(tracer)
