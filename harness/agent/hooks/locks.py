"""Note who calls `acquire` on a lock, and where. Who is inside `with lock:` is read from the stacks when it matters.

Locks stay the interpreter's own objects: the methods that acquire are wrapped on their types, so locks made anywhere,
at any time, are covered. Releases are not watched.
"""

from __future__ import annotations

import _thread
import marshal
import sys
import threading
from _weakref import ref
from itertools import starmap
from sys import _getframe
from types import MethodType

from .. import wire
from ..cpython import frame_memory, native
from ..frames import stacks
from ..frames.stacks import leave_traceback
from ..originals import Real
from ..recording import containment
from ..recording.containment import contained, local
from . import patching, threads

try:
    from _functools import partial  # type: ignore[import-not-found,unused-ignore]
except ImportError:  # PyPy
    from functools import partial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable, Optional, Tuple

    # A weak reference to the lock, its taker, the code and instruction, and whether `with` took it.
    Taker = Optional[Tuple[Any, threads.Record, CodeType, int, bool]]

__tracebackhide__ = True

Lock: Any = _thread.LockType
RLock: Any = _thread.RLock
takers: dict[int, Taker] = {}  # the last of each lock that is alive, by its id
audit_hooks: list[object] = []  # the program's, which the interpreter does not list
notes_every_taker = not frame_memory.READABLE  # if frames cannot be read, `with` is noted as `acquire` is
# A multiprocessing lock uses 32 bytes of a shared page. Its taker is noted further on in that page, where every
# process can read it, even after the taker was killed.
_NOTE_OFFSET, _NOTE_SIZE, _PAGE = 256, 3072, 4096


def describe_taker(lock: Any, scoped: bool) -> tuple[int, Taker]:
    """The key and the entry for `takers`, made before the lock is taken, so that nothing can fail while it is held.

    This is `contained` written out, because it runs for every `acquire`.
    """
    if local.busy:  # an audit hook that is older than the agent, a finalizer or a signal handler
        return 0, None
    key, local.busy = 0, True
    try:
        key = id(lock)
        try:
            frame = _getframe(2)
            while scoped and frame.f_code.co_name == "__enter__" and frame.f_back:  # such as a Condition's
                frame = frame.f_back
        except ValueError:  # a thread's target can be `lock.acquire` itself
            frame = _getframe(1)
        reference = ref(lock, MethodType(takers.pop, key))  # the entry goes when the lock does
        return key, (reference, local.record or threads.current(), frame.f_code, frame.f_lasti, scoped)
    except Exception as error:
        if not containment.excuse(error, wire.DETAIL, "who took a lock"):
            raise
        return key, None
    finally:
        local.busy = False


def _watched_acquire(original: Callable[..., Any], is_owned: Callable[[Any], bool] | None) -> Callable[..., Any]:
    table, describe, finalizing = takers, describe_taker, sys.is_finalizing  # these outlive the module's teardown

    def acquire(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            key, entry = (
                (0, None) if finalizing() or (is_owned is not None and is_owned(self)) else describe(self, False)
            )
        except RecursionError:
            key, entry = 0, None
            native.after_overflow()
        try:
            taken = original(self, *args, **kwargs)
        except BaseException as error:
            leave_traceback(error)
            raise
        if taken is not False:
            table[key] = entry
        return taken

    return acquire


def _watched_enter(original: Callable[..., Any], is_owned: Callable[[Any], bool] | None) -> Callable[..., Any]:
    """Only where frames cannot be read."""
    table, describe, finalizing = takers, describe_taker, sys.is_finalizing

    def enter(self: Any, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs or finalizing() or (is_owned is not None and is_owned(self)):
            return original(self, *args, **kwargs)
        try:
            key, entry = describe(self, True)
        except RecursionError:
            key, entry = 0, None
            native.after_overflow()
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


def _keep_conditions_from_acquiring() -> None:
    """Before 3.14 a Condition asks whether its Lock is held by trying to acquire it, at every `notify`."""
    is_owned, locked = threading.Condition._is_owned, Lock.locked  # type: ignore[attr-defined]

    def _is_owned(self: Any, kind: type = Lock) -> Any:
        lock = self._lock
        return locked(lock) if type(lock) is kind else is_owned(self)

    patching.replace(threading.Condition, "_is_owned", _is_owned)


def _note_address(semaphore: Any) -> int:
    usable = (
        sys.platform == "linux" and native.IS_AVAILABLE and semaphore.maxvalue == 1 and semaphore.handle % _PAGE == 0
    )
    return int(semaphore.handle) + _NOTE_OFFSET if usable else 0


@contained("who took a multiprocessing lock")
def _note_shared_taker(semaphore: Any) -> None:
    address = semaphore._count() <= 1 and _note_address(semaphore)
    if address:
        record, frames = threads.current(), stacks.walk(_getframe(1), 9)  # A search's hooks lie between.
        callers = [frame for frame in frames if not stacks.is_ours(frame.f_code)] or frames
        frame = next((frame for frame in callers if frame.f_code.co_name != "__enter__"), callers[0])
        site = (frame.f_code.co_filename[-512:], frame.f_lineno, frame.f_code.co_name[:64])
        native.write(address, Real.dumps((record.pid, record.tid, record.name[:64], site), 2))


def _watched_shared_acquire(original: Callable[..., Any]) -> Callable[..., Any]:
    note, finalizing = _note_shared_taker, sys.is_finalizing

    def acquire_shared(self: Any, *args: Any, **kwargs: Any) -> Any:
        taken = False
        try:
            (taken,) = starmap(partial(original, **kwargs), [(self, *args)])  # as in `_watched_enter`
            if taken and not finalizing():
                note(self)
        except RecursionError:
            if not taken:
                raise
            native.after_overflow()
        except BaseException as error:
            if taken:  # a signal's handler has raised, and the caller will never know that it had the lock
                self.release()
            leave_traceback(error)
            raise
        return taken

    return acquire_shared


def shared_taker(semaphore: Any) -> tuple[int, int, str, Any] | None:
    """The process, thread id, thread name and site of whoever took a multiprocessing lock last."""
    address = _note_address(semaphore)
    try:
        return marshal.loads(native.read(address, _NOTE_SIZE)) if address else None
    except (ValueError, EOFError, TypeError):  # nobody with an agent has taken it
        return None


def _hide_from_audit_hooks(hook: Callable[[str, Any], object]) -> Callable[[str, Any], None]:
    """Looking at a frame is an audited event. The program's hook could refuse it, or wait for the lock in question."""

    def audit(event: str, arguments: Any) -> None:
        if not state.busy:
            hook(event, arguments)

    audit_hooks.append(hook)
    state = local  # a hook outlives the teardown of modules
    audit.__cantrace__ = getattr(hook, "__cantrace__", False)  # type: ignore[attr-defined]
    return audit


def install() -> None:
    add = getattr(sys, "addaudithook", None)
    if add is not None:
        patching.replace_builtin(sys, "addaudithook", lambda hook: add(_hide_from_audit_hooks(hook)))
    for kind, is_owned in ((Lock, None), (RLock, RLock._is_owned)):
        for name in ("acquire", "acquire_lock", "_acquire_restore"):
            if name in vars(kind):
                patching.replace(kind, name, _watched_acquire(vars(kind)[name], is_owned))
        if notes_every_taker:
            patching.replace(kind, "__enter__", _watched_enter(vars(kind)["__enter__"], is_owned))
    _keep_conditions_from_acquiring()
    try:
        from _multiprocessing import SemLock  # type: ignore[import-not-found,unused-ignore]
    except ImportError:  # a platform without sem_open
        return
    for name in ("acquire", "__enter__"):
        patching.replace(SemLock, name, _watched_shared_acquire(vars(SemLock)[name]))
