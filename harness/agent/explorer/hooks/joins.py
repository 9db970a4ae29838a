"""Make `join`, `is_alive` and the interpreter's exit wait in the scheduler."""

from __future__ import annotations

import _thread
import threading
from _thread import get_ident
from sys import _getframe

from ...cpython import versions
from ...hooks import patching
from ..core.actors import ThreadActor, acquire
from ..core.clock import clock
from ..core.operations import WHOLE
from ..core.roster import THREAD_ENDS
from ..core.scheduler import ScheduledThread, controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True

# What `threading` waits on to join a thread: a lock or a handle. By its id: the actor, and the object.
ends: dict[int, tuple[ThreadActor, object]] = {}


def register(actor: ThreadActor, thread: Any) -> None:
    state = vars(thread)
    end = state.get("_tstate_lock") or state.get("_os_thread_handle") or state["_handle"]
    ends[id(end)] = actor, end


def is_the_end_of_another(lock: object, me: ScheduledThread) -> bool:
    """After a fork, a thread takes its own again."""
    return id(lock) in ends and ends[id(lock)][0] is not me


def _block(me: ScheduledThread, other: ThreadActor, until: int | None) -> None:
    is_in_time = True
    while is_in_time and not other.ended and not me.scheduler.control.has_let_go:
        is_in_time = me.scheduler.block(me, id(other), None if until is None else (until - clock.now) / 1e6)


def _wait(me: ScheduledThread, other: ThreadActor, seconds: float | None) -> float | None:
    """Return the real time to wait on top. A thread that has ended here is really gone a moment later."""
    scheduler, until = me.scheduler, clock.now + round((seconds or 0) * 1e6)
    if seconds == 0 or me.may_be_away:
        scheduler.sync(me, "checks on a thread", id(other))
    elif me.other_touches is not None and seconds is not None:
        me.other_touches.append((id(other), WHOLE, True))
    if seconds != 0:
        _block(me, other, None if seconds is None else until)
    if other.ended and me.other_touches is not None:
        me.joined.append(other)
    if other.ended or seconds is None:
        return None
    return max(until - clock.now, 0) / 1e6 if scheduler.control.has_let_go else 0


def _wait_for_all(me: ScheduledThread) -> None:
    """At the exit. The interpreter's own order depends on addresses."""
    scheduler = me.scheduler
    while not scheduler.control.has_let_go and any(
        actor is not me and not actor.daemon for actor in scheduler.roster.live
    ):
        scheduler.block(me, THREAD_ENDS)
    me.joined += [actor for actor in scheduler.actors if not actor.daemon and me.other_touches is not None]


def join_by_lock(me: ScheduledThread, lock: Any, blocking: Any, timeout: float) -> Any:
    if _getframe(2).f_code.co_name == "_shutdown":
        _wait_for_all(me)
    left = _wait(me, ends[id(lock)][0], 0 if not blocking else None if timeout == -1 else timeout)
    kwargs = {"timeout": -1 if left is None else left}  # a snapshot reads this variable
    return acquire(lock, **kwargs)


def install() -> None:
    if not versions.THREADS_HAVE_HANDLES:
        return
    module: Any = threading
    handle = vars(_thread)["_ThreadHandle"]
    real_join, real_is_done, real_shutdown = handle.join, handle.is_done, module._thread_shutdown

    def join(self: Any, timeout: Any = None) -> None:
        me = controlled.get(get_ident())
        if me is not None and not me.busy and id(self) in ends:
            timeout = _wait(me, ends[id(self)][0], timeout)
        real_join(self, timeout)

    def is_done(self: Any) -> Any:
        if id(self) in ends and ends[id(self)][0].ident != get_ident():
            join(self, 0)
        return real_is_done(self)

    def shutdown() -> None:
        me = controlled.get(get_ident())
        if me is not None:
            _wait_for_all(me)
        real_shutdown()

    patching.replace(handle, "join", join)
    patching.replace(handle, "is_done", is_done)
    patching.replace(module, "_thread_shutdown", shutdown)
