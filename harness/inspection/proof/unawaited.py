"""What can wake a process although none of its threads waits on it."""

from __future__ import annotations

import os
import signal
import stat
from collections.abc import Collection, Mapping

from ..linux import calls, procfs, syscalls
from ..linux.descriptors import Descriptors, File, is_message_queue
from ..linux.memory import Memory


def waker(thread: procfs.ThreadState, memory: Memory, files: Collection[File]) -> str:
    with open(f"{thread.folder}/exe", "rb") as program:
        header = program.read(20)
    if header[4:5] != b"\x02" or int.from_bytes(header[18:], "little") != syscalls.ELF_MACHINES[syscalls.MACHINE]:
        return "is a program for another processor, whose system calls are not known"
    if procfs.read(f"/proc/{thread.pid}/timers"):
        return "has a POSIX timer"
    if any(file.flags & os.O_ASYNC for file in files):  # a lease sets the flag too
        return "has a descriptor that raises SIGIO"
    if any(is_message_queue(thread, file) for file in files):
        return "has a message queue, which can raise a signal"
    names = [file.link for file in files] + [mapping.path for mapping in memory.mappings]
    if any("[io_uring]" in name or name.startswith("/[aio]") for name in names):
        return "has asynchronous I/O that the kernel may still complete"
    return ""


def signalling_files(sample: procfs.Sample, descriptors: Descriptors) -> list[File]:
    """Those that need no O_ASYNC to signal their owner: a directory under F_NOTIFY, and a socket with urgent data."""
    heeds_urgent = any(thread.catches(signal.SIGURG) for thread in sample.threads())
    return [
        file
        for file in descriptors.all()
        if not file.flags & os.O_PATH and (stat.S_ISDIR(file.mode) or (heeds_urgent and file.kind == "socket"))
    ]


def would_notice_the_end(
    mortal: Collection[int],
    sleepers: list[procfs.ThreadState],
    memories: Mapping[int, Memory],
    descriptors: Descriptors,
) -> bool:
    """Whether a thread of another process could wake if the processes in `mortal` ended."""
    without = descriptors.without(mortal)
    parents = {thread.pid: thread.parent for thread in sleepers if thread.pid in mortal}
    shared = {one.inode for pid in mortal for one in memories[pid].mappings if one.shared}

    def would_wake(thread: procfs.ThreadState, call: procfs.Call) -> bool:
        children = [pid for pid, parent in parents.items() if parent == thread.pid]
        if thread.parent in mortal or (children and thread.catches(signal.SIGCHLD)):  # the first, by PR_SET_PDEATHSIG
            return True
        if call.name in ("wait4", "waitid"):
            return any(calls.awaited_child(call) <= 0 or calls.awaited_child(call) == pid for pid in children)
        if calls.is_futex_wait(call) and (at := memories[thread.pid].mapping_at(call.args[0])) and at.shared:
            return at.inode in shared  # it may be a robust mutex
        return bool(calls.why_wakeable(thread, memories[thread.pid], without))

    return any(would_wake(thread, thread.call) for thread in sleepers if thread.call and thread.pid not in mortal)
