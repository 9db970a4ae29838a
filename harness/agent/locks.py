"""Who took each lock, and where.

Locks stay the interpreter's own objects: the methods that acquire are wrapped on their types, so locks made anywhere,
at any time, are covered. Releases are not watched. A lock that is held belongs to whoever took it last.
"""

from __future__ import annotations

import _thread
import gc
import marshal
import sys
import threading
from _weakref import ref
from sys import _getframe

from . import native, threads
from .stacks import leave_traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Callable

__tracebackhide__ = True

Lock: Any = _thread.LockType
RLock: Any = _thread.RLock
# By id: a weak reference to the lock, its taker, the code and instruction, and whether `with` took it.
takers: dict[int, tuple[Any, threads.Record, CodeType, int, bool]] = {}
IN_A_QUEUE = -1  # in place of the instruction: the holder's own stack shows which method it is in
originals: dict[tuple[type, str], Any] = {}
_replaced: list[object] = []
# A multiprocessing lock uses 32 bytes of a shared page. Its taker is noted further on in that page, where every
# process can read it, even after the taker was killed.
_NOTE_OFFSET, _NOTE_SIZE, _PAGE = 256, 3072, 4096


def set_method(kind: type, name: str, method: object) -> None:
    """Set a method on a built-in type. Whatever it replaces is kept: specialised bytecode may still point to it."""
    namespace = gc.get_referents(vars(kind))[0]
    originals.setdefault((kind, name), namespace[name])
    _replaced.append(namespace[name])
    if hasattr(method, "__code__"):
        method.__name__, method.__qualname__ = name, f"{kind.__name__}.{name}"  # type: ignore[attr-defined]
        method.__doc__ = originals[kind, name].__doc__
    namespace[name] = method
    if hasattr(sys, "_clear_internal_caches"):
        sys._clear_internal_caches()
    else:
        sys._clear_type_cache()


def _caller() -> FrameType:
    frame = _getframe(1)
    return frame.f_back or frame  # a thread's target can be `lock.acquire` itself


def _watched_acquire(original: Callable[..., Any], is_owned: Callable[[Any], bool] | None) -> Callable[..., Any]:
    def acquire(self: Any, *args: Any, **kwargs: Any) -> Any:
        again = is_owned is not None and is_owned(self)
        try:
            taken = original(self, *args, **kwargs)
        except BaseException as error:
            leave_traceback(error)
            raise
        if taken is not False and not again:
            frame = _caller()
            takers[id(self)] = (ref(self), threads.current(), frame.f_code, frame.f_lasti, False)
        return taken

    return acquire


def _watched_enter(original: Callable[..., Any], is_owned: Callable[[Any], bool] | None) -> Callable[..., Any]:
    local, table, weak, identify = threads.local, takers, ref, id  # these outlive the module's teardown

    def enter(self: Any, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs or (is_owned is not None and is_owned(self)):
            return original(self, *args, **kwargs)
        try:
            frame, record = _getframe(1), local.record
        except (AttributeError, ValueError):
            frame, record = _caller(), threads.current()
        key, entry = identify(self), (weak(self), record, frame.f_code, frame.f_lasti, True)
        # `with lock:` must not lose the lock to a KeyboardInterrupt. Signal handlers run after a call returns, but
        # not after unpacking, so nothing from here on is a call.
        try:
            (taken,) = map(original, (self,))
        except BaseException as error:
            leave_traceback(error)
            raise
        table[key] = entry
        return taken

    return enter


def _watch_conditions() -> None:
    """Queues live on Condition. Its hot methods get short cuts to the lock, which pay for the record."""
    condition: Any = threading.Condition
    enter, release, locked = originals[Lock, "__enter__"], Lock.release, Lock.locked
    is_owned, notify_waiters = condition._is_owned, condition.notify
    owned, enter_again = RLock._is_owned, originals[RLock, "__enter__"]
    local, table = threads.local, takers

    def __enter__(self: Any) -> Any:
        lock = self._lock
        if type(lock) is Lock:
            taken = enter(lock)
            try:
                # A thread that uses a Queue again needs no new record, if the record names no line.
                last = table[id(lock)]
                if last[3] == IN_A_QUEUE and last[1] is local.record and last[0]() is lock:
                    return taken
            except (KeyError, AttributeError):
                pass
        elif type(lock) is not RLock:
            return lock.__enter__()
        elif owned(lock):
            return enter_again(lock)
        else:
            taken = enter_again(lock)
        try:
            frame, record = _getframe(1), local.record
        except (AttributeError, ValueError):
            frame, record = _caller(), threads.current()
        instruction = IN_A_QUEUE if frame.f_globals.get("__name__") == "queue" else frame.f_lasti
        table[id(lock)] = (ref(lock), record, frame.f_code, instruction, True)
        return taken

    def _is_owned(self: Any) -> Any:
        lock = self._lock
        return locked(lock) if type(lock) is Lock else is_owned(self)

    def __exit__(self: Any, kind: Any = None, error: Any = None, traceback: Any = None) -> Any:
        lock = self._lock
        return release(lock) if type(lock) is Lock else lock.__exit__(kind, error, traceback)

    def notify(self: Any, n: int = 1) -> None:
        lock = self._lock
        if self._waiters or type(lock) is not Lock or not locked(lock):
            try:
                notify_waiters(self, n)
            except BaseException as error:
                leave_traceback(error)
                raise

    methods: list[Any] = [__enter__, __exit__, _is_owned, notify]
    for method in methods:
        set_method(condition, method.__name__, method)


def _note_address(semaphore: Any) -> int:
    usable = sys.platform == "linux" and native.ctypes and semaphore.maxvalue == 1 and semaphore.handle % _PAGE == 0
    return int(semaphore.handle) + _NOTE_OFFSET if usable else 0


def _watched_shared_acquire(original: Callable[..., Any]) -> Callable[..., Any]:
    def acquire_shared(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            taken = original(self, *args, **kwargs)
        except BaseException as error:
            leave_traceback(error)
            raise
        address = taken and self._count() <= 1 and _note_address(self)
        if address:
            frame, record = _caller(), threads.current()
            if frame.f_code.co_name == "__enter__" and frame.f_back:  # multiprocessing's own Lock class
                frame = frame.f_back
            site = (frame.f_code.co_filename[-512:], frame.f_lineno, frame.f_code.co_name[:64])
            note = marshal.dumps((record.pid, record.tid, record.name[:64], site), 2)
            native.write(address, note)
        return taken

    return acquire_shared


def shared_taker(semaphore: Any) -> tuple[int, int, str, Any] | None:
    """The process, thread id, thread name and site of whoever took a multiprocessing lock last."""
    address = _note_address(semaphore)
    try:
        return marshal.loads(native.ctypes.string_at(address, _NOTE_SIZE)) if address else None
    except (ValueError, EOFError, TypeError):  # nobody with an agent has taken it
        return None


def install() -> None:
    for kind, is_owned in ((Lock, None), (RLock, RLock._is_owned)):
        for name in ("acquire", "acquire_lock", "_acquire_restore"):
            if name in vars(kind):
                set_method(kind, name, _watched_acquire(vars(kind)[name], is_owned))
        set_method(kind, "__enter__", _watched_enter(vars(kind)["__enter__"], is_owned))
    _watch_conditions()
    try:
        from _multiprocessing import SemLock  # type: ignore[import-not-found,unused-ignore]
    except ImportError:  # a platform without sem_open
        return
    for name in ("acquire", "__enter__"):
        set_method(SemLock, name, _watched_shared_acquire(vars(SemLock)[name]))
