"""Make locks and SimpleQueue wait in the scheduler. Everything else in `threading` and `queue` is built on them.

They stay the real objects, in their real state: a thread takes one only when that needs no waiting. So the scheduler
can let go at any moment, and the program goes on as if it had come there by itself.
"""

from __future__ import annotations

import _queue
import _thread
import threading
from _thread import get_ident
from _weakref import ref
from sys import _getframe
from types import MethodType

from ...frames import stacks
from ...hooks import locks, patching, threads
from ...hooks.locks import Lock, RLock
from ..core.clock import clock
from ..core.operations import STOPS_WAITING, WHOLE
from ..core.rules import rules
from ..core.scheduler import ScheduledThread, controlled
from . import joins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

__tracebackhide__ = True

_THREADING = vars(threading)  # its own calls to a lock are private steps of a larger operation
_actor_of = controlled.get
_note_takers = False


def _note_taker(lock: Any, scoped: bool) -> None:
    frame = _getframe(1)
    while stacks.is_ours(frame.f_code) and frame.f_back:
        frame = frame.f_back
    forgetful = ref(lock, MethodType(locks.takers.pop, id(lock)))
    locks.takers[id(lock)] = (forgetful, threads.current(), frame.f_code, frame.f_lasti, scoped)


def _need_room() -> None:
    """Near the recursion limit, a `with` block must fail to begin if it could not end. Cold code needs more room."""
    (lambda: None)()


def _note_unforeseen(me: ScheduledThread, lock: object) -> None:
    """`threading` takes and releases locks in the middle of a step."""
    if me.other_touches is not None and (id(lock), WHOLE, True) not in me.touches:
        me.other_touches.append((id(lock), WHOLE, True))


def _wait_for(
    me: ScheduledThread, subject: Any, attempt: Callable[[], Any], seconds: float | None
) -> tuple[Any, float | None]:
    """Return what `attempt` gave last and, if the scheduler has let go, the time that is left."""
    scheduler, sleeps = me.scheduler, me.thread is not None and isinstance(me.thread(), threading.Timer)
    until = clock.now + round((seconds or 0) * 1e6)
    while True:
        in_time = scheduler.block(me, id(subject), None if seconds is None else (until - clock.now) / 1e6, sleeps)
        result = attempt()
        if result or scheduler.control.has_let_go or not in_time:
            return result, seconds and max(until - clock.now, 0) / 1e6


def _contend(me: ScheduledThread, lock: Any, take: Any, timeout: float) -> bool:
    """Wait for a lock that is taken. `take` is its real `acquire`."""
    _note_unforeseen(me, lock)
    me.wanted = lock if timeout == -1 else None
    taken, left = _wait_for(me, lock, lambda: take(lock, False), None if timeout == -1 else timeout)
    if not taken and me.scheduler.control.has_let_go:
        kwargs = {"timeout": -1 if left is None else left}  # A snapshot reads this variable.
        return take(lock, **kwargs)  # type: ignore[no-any-return]
    return taken  # type: ignore[no-any-return]


def _stop_before_acquiring(me: ScheduledThread, lock: Any, caller: FrameType, blocking: Any, timeout: float) -> None:
    if me.may_be_away or caller.f_globals is not _THREADING:
        me.wanted = lock if blocking and timeout == -1 else None
        me.scheduler.sync(me, "acquires", id(lock))
    elif not blocking and caller.f_code.co_name == "wait" and rules.has_anchors:
        me.scheduler.sync(me, STOPS_WAITING, id(lock))  # Even `Condition.wait(0)` has let go of its lock by now.
    _note_unforeseen(me, lock)


def _acquire_method(take: Any, is_owned: Any) -> Callable[..., Any]:
    def acquire(self: Any, *args: Any, **kwargs: Any) -> Any:
        if is_owned is not None and is_owned(self):
            return take(self, *args, **kwargs)
        me = _actor_of(get_ident())
        blocking, timeout = _arguments(args, kwargs)
        if me is None or me.busy or timeout is None:
            taken = take(self, *args, **kwargs)
        elif joins.is_the_end_of_another(self, me):
            return joins.join_by_lock(me, self, blocking, timeout)
        else:
            _stop_before_acquiring(me, self, _getframe(1), blocking, timeout)
            taken = take(self, False)
            if not taken and blocking and timeout != 0:
                taken = _contend(me, self, take, timeout)
            me.wanted = None
        if _note_takers and taken:
            _note_taker(self, False)
        return taken

    return acquire


def _enter_method(take: Any, is_owned: Any) -> Callable[..., Any]:
    def __enter__(self: Any) -> Any:
        _need_room()
        me = _actor_of(get_ident())
        if is_owned is not None and is_owned(self):
            return take(self)
        if me is None or me.busy:
            take(self)
        else:
            if me.may_be_away or _getframe(1).f_globals is not _THREADING:
                me.wanted = self
                me.scheduler.sync(me, "acquires", id(self))
            if not take(self, False):
                _contend(me, self, take, -1)
            me.wanted = None
        if _note_takers:
            try:
                _note_taker(self, True)
            except RecursionError:  # Nobody would release the lock.
                pass
        return True

    return __enter__


def _release_method(give: Any, is_owned: Any) -> Callable[..., Any]:
    def release(self: Any, *of_a_with: object) -> None:
        me = _actor_of(get_ident())
        try:
            if me is not None and not me.busy and (me.may_be_away or _getframe(1).f_globals is not _THREADING):
                me.scheduler.sync(me, "releases", id(self))
        finally:  # The real method releases whatever a signal handler raises, and however deep the stack is.
            try:
                give(self)
            except RuntimeError as error:
                stacks.leave_traceback(error)
                raise
            if is_owned is None or not is_owned(self):
                if me is not None and not of_a_with:
                    _note_unforeseen(me, self)
                released(me, self)

    return release


def _hook_lock(kind: Any) -> None:
    take, give = patching.original(kind, "acquire"), kind.release
    is_owned = RLock._is_owned if kind is RLock else None
    acquire, enter = _acquire_method(take, is_owned), _enter_method(take, is_owned)
    release = _release_method(give, is_owned)
    for name, method in (("acquire", acquire), ("__enter__", enter), ("__exit__", release), ("release", release)):
        patching.replace(kind, name, method)
        if f"{name}_lock" in vars(kind):
            patching.replace(kind, f"{name}_lock", method)
    if kind is RLock:
        _hook_waiting_rlock(take, give)


def _arguments(args: Any, kwargs: Any) -> tuple[Any, float | None]:
    """The timeout is None if the real method should judge these arguments."""
    if not args and not kwargs:
        return True, -1
    try:
        blocking, timeout = (lambda blocking=True, timeout=-1: (blocking, timeout))(*args, **kwargs)
    except TypeError:
        return True, None
    usable = timeout == -1 or (blocking and isinstance(timeout, (int, float)) and 0 <= timeout <= _thread.TIMEOUT_MAX)
    return blocking, timeout if usable else None


def released(me: ScheduledThread | None, subject: object) -> None:
    if me is not None:
        if me.may_be_away or id(subject) in me.scheduler.roster.blocked:
            me.scheduler.released(me, id(subject))
    else:
        for actor in list(controlled.values())[:1]:
            actor.scheduler.released(None, id(subject))


def _hook_waiting_rlock(take: Any, give: Any) -> None:
    """The two methods by which a Condition leaves its RLock, and comes back."""
    save, restore = RLock._release_save, patching.original(RLock, "_acquire_restore")

    def _release_save(self: Any) -> Any:
        state = save(self)
        me = _actor_of(get_ident())
        if me is not None:
            _note_unforeseen(me, self)
        released(me, self)
        return state

    def _acquire_restore(self: Any, state: Any) -> None:
        me = _actor_of(get_ident())
        if me is not None and not me.busy:
            _note_unforeseen(me, self)
            if not take(self, False):
                _contend(me, self, take, -1)
            me.wanted = None
            give(self)
        restore(self, state)
        if _note_takers:
            _note_taker(self, False)

    patching.replace(RLock, "_release_save", _release_save)
    patching.replace(RLock, "_acquire_restore", _acquire_restore)


def _hook_conditions() -> None:
    """Going through these, `with condition:` counts as a step of the program's, and not as one of threading's own."""

    def __enter__(self: Any) -> Any:
        return self._lock.__enter__()

    def __exit__(self: Any, *args: Any) -> Any:
        return self._lock.__exit__(*args)

    patching.replace(threading.Condition, "__enter__", __enter__)
    patching.replace(threading.Condition, "__exit__", __exit__)


def _hook_simple_queue() -> None:
    kind: Any = _queue.SimpleQueue
    real_get, real_put, size = kind.get, kind.put, kind.qsize

    def get(self: Any, block: Any = True, timeout: Any = None) -> Any:
        me = _actor_of(get_ident())
        if me is not None and not me.busy and (timeout is None or (isinstance(timeout, (int, float)) and timeout >= 0)):
            me.scheduler.sync(me, "gets", id(self))
            if block and timeout != 0 and not size(self):
                _, timeout = _wait_for(me, self, lambda: size(self), timeout)
                block = me.scheduler.control.has_let_go
        try:
            return real_get(self, block, timeout)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise

    def put(self: Any, item: Any, block: Any = True, timeout: Any = None) -> None:
        me = _actor_of(get_ident())
        if me is not None and not me.busy:
            me.scheduler.sync(me, "puts", id(self))
        real_put(self, item)
        released(me, self)

    patching.replace(kind, "get", get)
    patching.replace(kind, "put", put)
    patching.replace(kind, "put_nowait", lambda self, item: put(self, item))


def install(*, note_takers: bool) -> None:
    """`note_takers` keeps the agent's record of who holds each lock, which only a diagnosis needs."""
    global _note_takers
    _note_takers = locks.notes_every_taker = note_takers
    _hook_lock(Lock)
    _hook_lock(RLock)
    _hook_conditions()
    _hook_simple_queue()
