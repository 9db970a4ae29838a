"""The rules for waits: who could end each system call, and who could make each kind of file ready."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping

from ..linux import calls, procfs
from ..linux.descriptors import Descriptors, File, watched_process
from ..linux.memory import Memory
from .wakers import ITS_END, Wakers, any_of, in_processes, through

_FUTEX_PRIVATE = 128
_ON_FILES = (*calls.READS, *calls.WRITES, *calls.POLLS)
# Where the kernel must be asleep. Otherwise the call began on another file, whose number has been reused since.
_CHANNELS = {"pipe": (b"pipe_",), "socket": (b"unix_", b"skb_wait_for_more_packets", b"sock_alloc_send")}


def why_not_asleep(thread: procfs.ThreadState) -> str:
    """The cheap half of the rules, which needs only the thread's state and call."""
    call = thread.call
    if thread.traced:
        return "is under a debugger"
    if thread.state != "S" or call is None:
        return {"D": "is waiting for the kernel or a disk", "T": "is stopped"}.get(thread.state, "is running")
    if calls.is_timed(call):
        return "is sleeping for a set time" if call.name in calls.SLEEPS else "is in a wait with a timeout"
    if calls.is_futex_wait(call) or calls.is_file_lock(call) or call.name in (*_ON_FILES, "wait4", "waitid"):
        return ""
    return f"is in {call.name}, which something outside the tree can end"


def of_thread(thread: procfs.ThreadState, memories: Mapping[int, Memory], descriptors: Descriptors) -> Wakers:
    """The costly half: what the call waits on."""
    call, memory, files = thread.call, memories[thread.pid], descriptors.files[thread.pid]
    if reason := why_not_asleep(thread):
        return Wakers(outside=reason)
    assert call is not None
    if call.name == "futex":
        shared = None if call.args[1] & _FUTEX_PRIVATE else memory.shared_at(call.args[0])
        if shared is None:
            return in_processes([thread.pid])
        if name := memory.outside_name(shared):
            return Wakers(outside=f"waits on {name}, which any process can open by name")
        return Wakers(frozenset((pid, start) for pid, other in memories.items() for start in other.starts_of(shared)))
    if call.name in calls.POLLS:
        polled = [of_file(files.get(number), descriptors) for number in calls.polled_numbers(call, memory)]
        return any_of(polled) if polled else Wakers(outside="waits only for a signal")
    if call.name in ("wait4", "waitid"):
        wanted = calls.awaited_child(call)
        return in_processes([wanted] if wanted > 0 else descriptors.sample.children_of(thread.pid), ITS_END)
    if call.is_inferred:  # it may be on any of them
        unable = os.O_WRONLY if call.name in calls.READS else os.O_RDONLY
        pipes = [file for file in files.values() if stat.S_ISFIFO(file.mode) and file.flags & os.O_ACCMODE != unable]
        return any_of(of_file(pipe, descriptors) for pipe in pipes) if pipes else of_file(None, descriptors)
    file = files.get(calls.as_int(call.args[0]))
    if calls.is_file_lock(call):
        if file and descriptors.is_locked_only_within(file):
            return in_processes(holder.pid for holder in descriptors.lock_holders(file))
        return Wakers(outside="waits for a file lock held outside the tree")
    wakers = of_file(file, descriptors)
    if file and not wakers.outside:
        channel = procfs.read(f"{thread.folder}/wchan")
        if not any(part in channel for part in _CHANNELS.get(file.kind, ())):
            return Wakers(outside=f"waits on descriptor {file.number}, which may have been replaced since")
    return wakers


def of_file(file: File | None, descriptors: Descriptors, depth: int = 0) -> Wakers:
    if file is None:
        return Wakers(outside="waits on a descriptor that has been closed")
    if file.is_epoll and depth < 8:
        inner = [of_file(one, descriptors, depth + 1) for one in descriptors.watched_by(file)]
        return any_of([through([file]), *inner])
    if file.is_pidfd:
        if (pid := watched_process(file)) in descriptors.sample.processes:
            return in_processes([pid], ITS_END)
        return Wakers(outside="waits on a process outside the tree")
    if file.kind == "other":
        return Wakers(outside=f"waits on {file.describe()}")
    ends = descriptors.other_ends(file)
    if file.inode in descriptors.inherited or not ends:
        return Wakers(outside=f"waits on {file.describe()} that leads outside the tree")
    # Whoever shares this end can shut a socket down, or take data out of a pipe.
    return through([*ends, *descriptors.copies(file)])
