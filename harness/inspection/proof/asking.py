"""Put a question to the agent of a process that may be healthy, in a way that the program cannot notice."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ...agent import wire
from ...agent.wire.liveness import Liveness, Question
from ...model.libraries import retries_interrupted_calls
from ..journal import Journal, ProcessLog
from ..linux import calls, file_settings, gil, procfs, ptrace
from ..linux.memory import Memory

_INTERRUPTIBLE = (*calls.POLLS, *calls.SLEEPS, *calls.ACCEPTS, "recvfrom", "wait4", "waitid")
_MSG_WAITALL = 0x100
_TO_ANSWER_SECONDS = 0.5
_STACK_BYTES = 100_000  # that the agent's handler may need


def ask(
    journal: Journal, threads: tuple[procfs.ThreadState, ...], question: Question
) -> tuple[Liveness, procfs.ThreadState] | None:
    """The answer, and the thread that was woken to give it. None if there is no harmless way to get one."""
    log = journal.of(question.pid)
    if not log.has_agent or not (way := _way_in(journal, threads)):
        return None
    path = os.path.join(journal.folder, wire.REQUEST)
    with open(f"{path}.new", "wb") as file:
        file.write(wire.encode(question))
    os.replace(file.name, path)
    _signal(*way)
    while time.monotonic() < question.until + _TO_ANSWER_SECONDS:
        time.sleep(0.002)
        journal.catch_up()
        if log.liveness and log.liveness.until == question.until:
            return log.liveness, way[0]
        if procfs.read_thread(question.pid, way[0].tid, forgiving=True).state == "Z":
            break
    return None


def signal_harmlessly(journal: Journal, threads: tuple[procfs.ThreadState, ...]) -> bool:
    """Have the agent read its request, if there is a way that the program cannot notice."""
    if not threads:
        return False
    for _ in range(5):  # a thread that polls may have moved on
        with suppress(OSError, ptrace.Denied):
            threads = tuple(procfs.read_thread(one.pid, one.tid) for one in threads)
            if not (way := _way_in(journal, threads)):
                break
            _signal(*way)
            return True
    return False


def _way_in(journal: Journal, threads: tuple[procfs.ThreadState, ...]) -> tuple[procfs.ThreadState, int] | None:
    """A Python handler on the main thread is safe at any moment, if its call may fail with EINTR.

    Otherwise a C handler runs on top of a futex wait, which the kernel then restarts.
    """
    main, memory, log = threads[0], Memory(threads[0]), journal.of(threads[0].pid)
    if log.taken_signals:
        return None
    if main.tid == main.pid and main.handles(wire.SNAPSHOT_SIGNAL) and _may_be_interrupted(main, memory, log):
        return main, wire.SNAPSHOT_SIGNAL
    for sleeper in reversed(_without_the_gil(threads, memory)):
        is_known = sleeper.tid in log.threads and sleeper.handles(wire.SLEEPER_SNAPSHOT_SIGNAL)
        if is_known and _has_room_on_its_stack(sleeper, memory):
            return sleeper, wire.SLEEPER_SNAPSHOT_SIGNAL
    return None


def _without_the_gil(threads: tuple[procfs.ThreadState, ...], memory: Memory) -> list[procfs.ThreadState]:
    """Those in a futex wait that neither hold the GIL nor wait for it."""
    sleepers = [one for one in threads if calls.is_futex_wait(one.call) and not gil.may_be_awaited_by(one)]
    if any(gil.find(one, memory) for one in threads):  # one in native code may be the GIL's holder
        return [one for one in sleepers if one.call and calls.is_lock_wait(one.call)]
    return sleepers


def _may_be_interrupted(main: procfs.ThreadState, memory: Memory, log: ProcessLog) -> bool:
    call = main.call
    if call and call.name.startswith("epoll") and main.tid in log.loops:  # a loop ignores unknown signals
        return True
    if main.state not in "RS" or log.has_wakeup_descriptor:
        return False
    if call is None:
        return True
    # With a timeout, Python's locks may use the same futex operation as any condition variable.
    is_a_timed_wait = calls.is_futex_wait(call) and calls.is_timed(call) and not gil.find(main, memory)
    is_repeated = calls.is_lock_wait(call) or is_a_timed_wait or _is_repeated(main, call)
    return is_repeated and retries_interrupted_calls(memory.libraries_on_stack(call))


def _has_room_on_its_stack(thread: procfs.ThreadState, memory: Memory) -> bool:
    """The main thread's stack grows as it needs to."""
    pointer = thread.call.stack_pointer if thread.call else 0
    stack = memory.mapping_at(pointer)
    return thread.tid == thread.pid or (stack is not None and pointer - stack.start > _STACK_BYTES)


def _is_repeated(thread: procfs.ThreadState, call: procfs.Call) -> bool:
    """Whether Python makes the call again after a signal, to the same effect. `os.eventfd_read` does not."""
    if call.name in ("read", "recvfrom") and file_settings.reads_in_parts(thread.pid, calls.as_int(call.args[0])):
        return False
    if call.name == "read":
        return "eventfd" not in os.readlink(f"{thread.folder}/fd/{calls.as_int(call.args[0])}")
    return call.name in _INTERRUPTIBLE and not (call.name == "recvfrom" and call.args[3] & _MSG_WAITALL)


def _signal(thread: procfs.ThreadState, number: int) -> None:
    """It is stopped in its wait: the C handler must not interrupt other code, and an exit removes the handlers."""
    if thread.call and not calls.is_timed(thread.call):
        try:
            return _signal_while_stopped(thread, number)
        except ptrace.Denied:
            if number != wire.SNAPSHOT_SIGNAL:
                raise
    now = procfs.read_thread(thread.pid, thread.tid)
    if now.call != thread.call or not now.handles(number):
        raise procfs.Changing
    return ptrace.signal_thread(thread, number)


def _signal_while_stopped(thread: procfs.ThreadState, number: int) -> None:
    probe = ptrace.Probe(thread)
    try:
        probe.stop()
        ptrace.signal_thread(thread, number)
    finally:
        probe.release(hung=False)
