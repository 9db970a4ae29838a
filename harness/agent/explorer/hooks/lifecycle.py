"""Bring new threads and forks under the scheduler, and keep imports in one piece."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from _thread import allocate_lock, get_ident
from _weakref import ref

from ...frames import stacks
from ...hooks import patching, threads
from ..core.actors import acquire, release
from ..core.scheduler import controlled
from ..points.tracer import Tracer
from . import joins, set_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


__tracebackhide__ = True

_after_import: dict[str, list[Callable[[Any], None]]] = {}
started_unseen = False  # a thread was started while no scheduler was there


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
                me.quiet *= me.keeps_turn  # an import that starts a thread may well race with it
                tracer.start()
                scheduler.host.on_start(actor)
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
                scheduler.finish(controlled.get(actor.ident, actor))  # a fork gives the thread another actor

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


def _hook_imports(tracer: Tracer) -> None:
    """Module bodies are long, and run once: switching inside them would cost much and find little."""
    machinery: Any = sys.modules["_frozen_importlib"]
    real_load = machinery._find_and_load

    def _find_and_load(name: str, importer: object) -> Any:
        me = controlled.get(get_ident())
        if me is not None:
            me.quiet += 1
            tracer.suspend()
        try:
            return real_load(name, importer)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise
        finally:
            for hook in _after_import.pop(name, ()) if name in sys.modules else ():
                hook(sys.modules[name])
            if me is not None:
                if me.quiet <= 1 and not (me.scheduler.alone or me.scheduler.unexplored):
                    tracer.start()
                me.quiet = max(me.quiet - 1, 0)

    patching.replace(machinery, "_find_and_load", _find_and_load)


def when_imported(name: str, hook: Callable[[Any], None]) -> None:
    if name in sys.modules:
        hook(sys.modules[name])
    else:
        _after_import.setdefault(name, []).append(hook)


def install(tracer: Tracer) -> None:
    module: Any = threading
    name = "_start_joinable_thread" if hasattr(module, "_start_joinable_thread") else "_start_new_thread"
    patching.replace(module, name, _hook_start(getattr(module, name), tracer))
    patching.replace(_thread, "start_new_thread", _hook_start(_thread.start_new_thread, tracer))
    patching.replace(_thread, "start_new", _thread.start_new_thread)
    set_order.of_threads(module)
    when_imported("concurrent.futures._base", set_order.of_futures)
    joins.install()
    _hook_forks(tracer)
    _hook_imports(tracer)
