"""The agent's few calls into the C library and the interpreter. On one that is not known, it makes none."""

from __future__ import annotations

import os
import sys

from . import versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

ctypes: Any = None
try:
    if versions.IS_KNOWN:
        ctypes = __import__("ctypes")
        _libc = ctypes.PyDLL(None)
except ImportError:  # an interpreter built without libffi
    pass
IS_AVAILABLE = ctypes is not None

_PR_SET_PTRACER, _PR_SET_CHILD_SUBREAPER = 0x59616D61, 36
_READ_WRITE, _SHARED, _RUSAGE_THREAD = 3, 1, 1
_READ_RUN, _PRIVATE_ANONYMOUS = 5, 0x22
_HERE, _BIRTH_TIME = -100, 0x800  # AT_FDCWD and STATX_BTIME
_THREAD_CLOCK = 6  # the low bits of the id of a thread's clock


def write(address: int, data: bytes) -> None:
    _libc.memcpy(ctypes.c_void_p(address), data, ctypes.c_size_t(len(data)))


def read(address: int, size: int) -> bytes:
    return bytes(ctypes.string_at(address, size))


def map_shared(descriptor: int, size: int) -> int:
    """The address, or 0. The `mmap` module would keep a descriptor, and close whatever has that number in the end."""
    if not ctypes:
        return 0
    _libc.mmap.restype = ctypes.c_ssize_t
    address: int = _libc.mmap(None, ctypes.c_size_t(size), _READ_WRITE, _SHARED, descriptor, ctypes.c_long(0))
    return address if address != -1 else 0


def map_code(code: bytes, size: int) -> int:
    """The address of private memory whose first page can be run, and has the code. It is 0 if that is forbidden."""
    _libc.mmap.restype = ctypes.c_ssize_t
    address: int = _libc.mmap(None, ctypes.c_size_t(size), _READ_WRITE, _PRIVATE_ANONYMOUS, -1, ctypes.c_long(0))
    if address == -1:
        return 0
    write(address, code)
    return 0 if _libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(len(code)), _READ_RUN) else address


def _rearm_recursion_limit() -> None:
    limit = sys.getrecursionlimit()
    ctypes.pythonapi.Py_SetRecursionLimit(limit + 200)
    ctypes.pythonapi.Py_SetRecursionLimit(limit)


# For whoever swallows a RecursionError. Where there is nothing to do, it must not need a frame.
after_overflow: Callable[[], object] = (
    _rearm_recursion_limit if ctypes and versions.RAISES_RECURSION_ERROR_ONCE else bool
)


def times_asleep() -> int:
    """How often this thread has given its processor up, as it does to wait for the GIL."""
    usage = (ctypes.c_long * 18)()
    _libc.getrusage(_RUSAGE_THREAD, usage)
    return int(usage[16])


def processor_time(tid: int) -> int:
    """In nanoseconds, of a thread of this process. Unlike a read of /proc, this keeps the GIL."""
    seconds_and_nanoseconds = (ctypes.c_long * 2)()
    if _libc.clock_gettime(~tid << 3 | _THREAD_CLOCK, seconds_and_nanoseconds):
        return -1
    return int(seconds_and_nanoseconds[0] * 1_000_000_000 + seconds_and_nanoseconds[1])


def hash_by_method(kind: type) -> None:
    """Make a built-in class use the `__hash__` in its dictionary, as a class that is written in Python does."""
    model, pointer = type("Model", (), {"__hash__": hash}), ctypes.sizeof(ctypes.c_void_p)
    slot = object.__basicsize__ + 13 * pointer  # of tp_hash
    if read(id(object) + slot, pointer) == read(id(model) + slot, pointer):  # only the model overrides that slot
        raise RuntimeError("the slot for hashing is not where it was expected")
    ctypes.memmove(id(kind) + slot, id(model) + slot, pointer)


def subscript_by_methods(kind: type) -> None:
    """The same for its `__getitem__` and `__setitem__`."""
    model, pointer = type("Model", (), {"__getitem__": id, "__setitem__": id}), ctypes.sizeof(ctypes.c_void_p)
    slot = object.__basicsize__ + 12 * pointer  # of tp_as_mapping, whose functions are the length and those two
    own, models = (int.from_bytes(read(id(one) + slot, pointer), sys.byteorder) for one in (kind, model))
    if not own or not id(model) < models < id(model) + type.__basicsize__:
        raise RuntimeError("the slots for subscripts are not where they were expected")
    ctypes.memmove(own + pointer, models + pointer, 2 * pointer)


def birth_time(path: bytes) -> int:
    """In nanoseconds, or 0 if the system does not keep it."""
    facts = (ctypes.c_int64 * 32)() if ctypes and hasattr(_libc, "statx") else None
    if facts is None or _libc.statx(_HERE, path, 0, _BIRTH_TIME, facts) or not facts[0] & _BIRTH_TIME:
        return 0
    return int(facts[10] * 10**9 + facts[11] % 2**32)


def let_descendants_trace(pid: int) -> None:
    """Under Yama only ancestors may look, and py-spy is the supervisor's child. A fork forgets this setting."""
    if ctypes and sys.platform == "linux":
        _libc.prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def adopt_orphans() -> None:
    if ctypes and sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)


def bare_fork() -> int:
    """For a process with one Python thread. No Python at-fork handler runs, so the program cannot tell."""
    pid: int = _libc.fork() if ctypes else os.fork()
    if pid < 0:
        raise OSError("fork failed")
    if not pid and ctypes and versions.SIGNALS_CHECK_THE_PID:
        ctypes.pythonapi._PySignal_AfterFork()
    return pid


def sanitizer_variable() -> str:
    """The variable that holds the options of the sanitizer in this process, if there is one."""
    for name in ("tsan", "asan", "msan"):
        if ctypes and hasattr(_libc, f"__{name}_init"):
            return f"{name.upper()}_OPTIONS"
    return ""


def set_sanitizer_log(path: str) -> None:
    _libc["__sanitizer_set_report_path"](os.fsencode(path))


def signal_action(number: int) -> Any:
    action = ctypes.create_string_buffer(256)  # larger than any `struct sigaction`
    _libc.sigaction(number, None, action)
    return action


def restore_signal_action(number: int, action: Any) -> None:
    _libc.sigaction(number, action, None)


def handle_at_once(number: int, handler: Callable[[int], None]) -> None:
    """Run `handler` inside the C signal handler, on whichever thread gets the signal. Its wait is then restarted.

    ThreadSanitizer would report each allocation in such a handler, so a process that has it gets none.
    """
    if ctypes and number and sanitizer_variable() != "TSAN_OPTIONS":
        callback = ctypes.CFUNCTYPE(None, ctypes.c_int)(handler)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))  # the kernel holds it until the very end
        _libc.signal(number, callback)
