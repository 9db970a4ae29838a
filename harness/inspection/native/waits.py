"""Tell from its native stack what a thread at a futex waits for, and who holds that."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile

from ...model.evidence import Frame, Primitive
from ...model.libraries import is_c_library, is_folded, is_interpreter, is_runtime, only_relays, telling_frames
from ..linux import procfs
from ..linux.memory import Memory
from . import machine_code, symbols
from .address_space import AddressSpace
from .stacks import NativeStacks
from .unwinding import Call

_RUST = r"(std|parking_lot\w*)::.*::"
_OPENMP_LOCK = r"g?omp_set_(nest_)?lock\w*|GOMP_(critical|critical_name|atomic)_start"
# The functions that wait: those of the C library, then those of C++ and of Rust that use a futex directly.
_FUNCTIONS = {
    Primitive.MUTEX: rf"_*(pthread_mutex|mtx)_(timed|clock)?lock|{_RUST}(Raw)?Mutex::lock\w*|{_OPENMP_LOCK}",
    Primitive.READ_LOCK: rf"_*pthread_rwlock_\w*rdlock|{_RUST}(Raw)?R[wW]Lock::(read|lock_shared)\w*",
    Primitive.WRITE_LOCK: rf"_*pthread_rwlock_\w*wrlock|{_RUST}(Raw)?R[wW]Lock::(write|lock_exclusive)\w*",
    Primitive.CONDITION: rf"_*(pthread_cond|cnd)_\w*wait|{_RUST}Condvar::wait\w*",
    Primitive.SEMAPHORE: r"sem_\w*wait|std::(counting_semaphore|__atomic_semaphore)::\w*acquire\w*",
    Primitive.BARRIER: rf"pthread_barrier_wait|std::(latch|barrier)::\w*wait|{_RUST}Barrier::wait",
    Primitive.FUTURE: r"std::(__atomic_futex_unsigned\w*|__future_base::\w+|__assoc_sub_state)::\w*(wait|join)\w*",
    Primitive.CHANNEL: r"(std::sync::mp[sm]c|crossbeam_channel)::.*::(recv|send)\w*(::\{closure\})?",
    Primitive.JOIN: r"_*(pthread_\w*join(_np)?|thrd_join)|std::thread::scoped::scope",
    Primitive.ONCE: rf"_*pthread_once|call_once|std::__call_once|{_RUST}Once::(call|call_inner|call_once_slow)",
    Primitive.STATIC_GUARD: r"__cxa_guard_acquire",
}
_PATTERNS = {primitive: re.compile(pattern) for primitive, pattern in _FUNCTIONS.items()}
_BUILT_ON_OTHERS = (Primitive.FUTURE, Primitive.CHANNEL, Primitive.BARRIER, Primitive.STATIC_GUARD)
_FORK = re.compile(r"(__libc_|__)?fork")
_MUTEX_LOCK = re.compile(r"pthread_mutex_\w*lock")
_CONDITION_WAIT = re.compile(r"pthread_cond_\w*wait|std::condition_variable::wait")
_GUARD = "guard variable for "
_FUTEX_WAIT, _FUTEX_PRIVATE = 0, 0x80
_RWLOCK_FUTEXES, _RWLOCK_WRITER = 8, 24  # offsets in glibc's pthread_rwlock_t
_LARGEST_ONCE_FRAME = 512
# How far into its object a futex can lie. In the others it comes first.
_LAST_FUTEX: dict[Primitive | None, int] = {
    Primitive.CONDITION: 44,
    Primitive.READ_LOCK: 12,
    Primitive.WRITE_LOCK: 12,
    Primitive.BARRIER: 4,
}


@dataclass(frozen=True)
class NativeWait:
    primitive: Primitive | None = None
    name: str = ""  # the symbol of a static object
    holder: int = 0  # a thread id, unchecked
    joined: int = 0  # a thread id, unchecked
    fork_handler: Frame | None = None


def recognise(stacks: NativeStacks, thread: procfs.ThreadState, others: Collection[int]) -> NativeWait:
    """`others` are the threads that may hold the object: those of its process, and those that a fork has lost."""
    calls, futex = stacks.calls(thread.tid), thread.call
    if not calls or futex is None:
        return NativeWait()
    space = stacks.spaces[thread.pid]
    primitive, address = _primitive(list(_waiting_functions(space, calls))), futex.args[0]
    if _is_at_a_pthread_mutex(stacks, thread):
        primitive = Primitive.MUTEX
    name = "" if _is_pythons(space, calls) else _name(space, address, primitive)
    holder = _holder(stacks, thread, primitive, others)
    # The kernel clears a thread's id at its end, and glibc waits for that on a futex that is not private.
    is_join = primitive in (Primitive.JOIN, Primitive.FUTURE, None) and not futex.args[1] & _FUTEX_PRIVATE
    joined = futex.args[2] & 0xFFFFFFFF if is_join else 0
    return NativeWait(primitive, name, holder, joined, _fork_handler(space, calls))


def has_owner_ended(stacks: NativeStacks, thread: procfs.ThreadState, owner: int) -> bool:
    """Whether a pthread mutex's owner has ended without releasing it. Do not ask in a child of a fork."""
    futex = thread.call
    if futex is None or not futex.args[1] & _FUTEX_PRIVATE or not _is_at_a_pthread_mutex(stacks, thread):
        return False
    try:  # in this order, since the owner may have released it just before its end
        return not os.path.exists(f"/proc/{thread.pid}/task/{owner}") and Memory(thread).mutex_owner(futex) == owner
    except OSError:
        return False


def _is_at_a_pthread_mutex(stacks: NativeStacks, thread: procfs.ThreadState) -> bool:
    """A condition's wait takes its mutex back at the end, and has no frame to show for that."""
    calls, futex = stacks.calls(thread.tid), thread.call
    if not calls or futex is None:
        return False
    names = " ".join(_waiting_functions(stacks.space_of(thread.tid), calls))
    if _CONDITION_WAIT.search(names) and futex.args[1] & ~_FUTEX_PRIVATE == _FUTEX_WAIT:
        with suppress(OSError):
            return bool(Memory(thread).mutex_owner(futex))
    return bool(_MUTEX_LOCK.search(names))


def _callee(space: AddressSpace, call: Call) -> str:
    return space.symbol_at(machine_code.callee(space, call.address + 1))


def _waiting_functions(space: AddressSpace, calls: Sequence[Call]) -> Iterator[str]:
    """Those below the program's own code, innermost first. Python's own locks are for others to explain."""
    if _is_pythons(space, calls):
        return
    running = [call for call, _ in _running_once(space, calls)]
    for call in takewhile(lambda call: call not in running, calls):
        frames = space.frames_at(call.address)
        if call is not calls[0]:
            yield _callee(space, call)
        yield from (frame.function for frame in takewhile(is_folded, frames))
        if telling_frames(frames) or is_interpreter(_library(space, call)):
            return


def _is_pythons(space: AddressSpace, calls: Sequence[Call]) -> bool:
    names = (_library(space, call) for call in calls)
    return is_interpreter(next((name for name in names if not only_relays(name)), ""))


def _library(space: AddressSpace, call: Call) -> str:
    library = space.library_at(call.address)
    return os.path.basename(library.path) if library else ""


def _primitive(functions: Sequence[str]) -> Primitive | None:
    """The innermost counts, since an outer one may merely have called back. But a future may wait on a condition."""
    found = [primitive for name in functions for primitive, pattern in _PATTERNS.items() if pattern.fullmatch(name)]
    if found and found[0] in (Primitive.CONDITION, Primitive.JOIN):
        return next((primitive for primitive in found if primitive in _BUILT_ON_OTHERS), found[0])
    return found[0] if found else None


def _name(space: AddressSpace, futex: int, primitive: Primitive | None) -> str:
    """A futex lies somewhere inside its object. In a larger variable, the offset tells one lock from another."""
    library, symbol = space.library_at(futex), space.symbol_at(futex)
    if library is None or is_runtime(os.path.basename(library.path)) or symbol.startswith("std::"):
        return ""
    name, _, offset = symbol.removeprefix(_GUARD).partition("+0x")
    return name if int(offset or "0", 16) <= _LAST_FUTEX.get(primitive, 0) else symbol


def _holder(
    stacks: NativeStacks, thread: procfs.ThreadState, primitive: Primitive | None, others: Collection[int]
) -> int:
    """It is 0 unless that is certain. The owner of a pthread mutex is known without a stack, and is not read here."""
    assert thread.call is not None
    space, calls, address = stacks.spaces[thread.pid], stacks.calls(thread.tid), thread.call.args[0]
    if primitive is None or not primitive.is_lock:
        return 0
    seen = {tid: (stacks.space_of(tid), stacks.calls(tid)) for tid in others if stacks.calls(tid)}
    if primitive is Primitive.STATIC_GUARD:
        return _only([tid for tid, stack in seen.items() if _initialises(*stack, address)])
    if primitive is Primitive.ONCE:
        # Some thread runs the flag's function. If every stack is known, one that runs any such function will do.
        running = [tid for tid, stack in seen.items() if any(_running_once(*stack))]
        are_all_known = all(stacks.is_whole(tid) and stacks.space_of(tid) is space for tid in others)
        return _only([tid for tid in running if _runs_once(*seen[tid], address)] or (running if are_all_known else []))
    if not thread.call.args[1] & _FUTEX_PRIVATE:  # Its holder may be in another process.
        return 0
    return _writer(space, calls, address) or (thread.tid if _never_had_another_thread(space, calls[0]) else 0)


def _writer(space: AddressSpace, calls: Sequence[Call], futex: int) -> int:
    """glibc's read-write lock keeps its writer, but none of its readers."""
    is_glibc = _library(space, calls[0]).startswith(("libc.so.6", "libc-", "libpthread"))
    if is_glibc and any("pthread_rwlock" in name for name in _waiting_functions(space, calls)):
        return space.number((futex & ~7) - _RWLOCK_FUTEXES + _RWLOCK_WRITER, 4)
    return 0


def _only(tids: Sequence[int]) -> int:
    return tids[0] if len(tids) == 1 else 0


def _never_had_another_thread(space: AddressSpace, in_libc: Call) -> bool:
    """glibc keeps a flag for that, which a forked child inherits."""
    library = space.library_at(in_libc.address)
    if library is None or not is_c_library(os.path.basename(library.path)):
        return False
    flag = symbols.offset_of(library.path, "__libc_single_threaded")
    return bool(flag) and space.number(library.bias + flag, 1) == 1


def _initialises(space: AddressSpace, calls: Sequence[Call], guard: int) -> bool:
    """Whether the thread is in the initialiser of the static local with that guard."""
    own = (call for call in calls[1:] if not is_runtime(_library(space, call)))
    return any(guard in machine_code.guards_held(space, call.address + 1) for call in own)


def _runs_once(space: AddressSpace, calls: Sequence[Call], flag: int) -> bool:
    """The frame of a `call_once` that runs its function keeps the flag's address, to reset it after an exception."""
    for call, outer in _running_once(space, calls):
        size = min(outer.stack_pointer - call.stack_pointer, _LARGEST_ONCE_FRAME)
        if any(space.number(call.stack_pointer + offset) == flag for offset in range(0, size, 8)):
            return True
    return False


def _running_once(space: AddressSpace, calls: Sequence[Call]) -> Iterator[tuple[Call, Call]]:
    """Each frame of a `call_once` that has called back into the program, with its caller."""
    has_called_back = False
    for call, outer in pairwise(calls):
        names = [_callee(space, outer), *(frame.function for frame in space.frames_at(call.address)[-1:])]
        is_once = any(map(_PATTERNS[Primitive.ONCE].fullmatch, names))
        if is_once and has_called_back:
            yield call, outer
        has_called_back = has_called_back or not (is_once or only_relays(_library(space, call)))


def _fork_handler(space: AddressSpace, calls: Sequence[Call]) -> Frame | None:
    """The outermost of the program's own frames that `fork` has called."""
    frames = [frame for call in calls for frame in space.frames_at(call.address)]
    below = list(takewhile(lambda frame: not (is_folded(frame) and _FORK.fullmatch(frame.function)), frames))
    own = [frame for frame in below if not is_folded(frame)]
    return own[-1] if own and len(below) < len(frames) else None
