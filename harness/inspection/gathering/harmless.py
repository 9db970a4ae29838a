"""Tell whether a signal to a sleeping thread would go unnoticed by a program that is to run on."""

from __future__ import annotations

from ...model.libraries import is_interpreter
from ..linux import calls, procfs
from ..linux.memory import Memory

# The interpreter repeats these after EINTR. A write may return early instead, and `pause` would end.
_REPEATED = (*calls.SLEEPS, *calls.POLLS, *calls.READS, "futex", "wait4", "waitid", "accept4", "restart_syscall")
_OWN_MODULES = ("select.", "_socket.", "_queue.", "_multiprocessing.")
_CALLER_BYTES = 256  # the C library's own frames are smaller, so its caller's address lies within


def is_in_the_interpreters_own_wait(thread: procfs.ThreadState) -> bool:
    """Other native code might take EINTR for a failure, or for the end of its sleep."""
    if thread.call is None or thread.call.name not in _REPEATED:
        return False
    try:
        callers = Memory(thread).libraries_on_stack(thread.call, _CALLER_BYTES)
    except OSError:
        return False
    return bool(callers) and all(is_interpreter(name) or name.startswith(_OWN_MODULES) for name in callers)


def can_take_a_signal(thread: procfs.ThreadState, *, at_once: bool) -> bool:
    """A handler that runs `at_once` must also find its thread still asleep, so no clock may end the wait."""
    try:
        now = procfs.read_thread(thread.pid, thread.tid)
    except OSError:
        return False
    if at_once:  # the kernel restarts this wait by itself
        return now == thread and now.call is not None and calls.is_futex_wait(now.call) and not calls.is_timed(now.call)
    return is_in_the_interpreters_own_wait(now)
