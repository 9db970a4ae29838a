"""Decide whether one thread's system call can end without help from another thread of the tree."""

from __future__ import annotations

import os
import stat
import struct

from . import procfs
from .descriptors import Descriptors, File
from .memory import Memory

READS = ("read", "readv", "recvfrom", "recvmsg")
WRITES = ("write", "writev", "sendto", "sendmsg")
POLLS = ("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2")
SLEEPS = ("nanosleep", "clock_nanosleep")
_FUTEX_WAITS, _FUTEX_PRIVATE = (0, 9), 128
_FCNTL_LOCK_WAITS = (7, 38)  # F_SETLKW, F_OFD_SETLKW
_TIMEOUT_POINTERS = {"futex": 3, "ppoll": 2, "select": 4, "pselect6": 4, "epoll_pwait2": 3}
_TIMEOUT_MILLISECONDS = {"poll": 2, "epoll_wait": 3, "epoll_pwait": 3}
# Where the kernel must be asleep. Otherwise the call began on another file, whose number has been reused since.
_CHANNELS = {"pipe": (b"pipe_",), "socket": (b"unix_", b"skb_wait_for_more_packets", b"sock_alloc_send")}


def as_int(argument: int) -> int:
    return (argument & 0x7FFFFFFF) - (argument & 0x80000000)


def is_timed(call: procfs.Call) -> bool:
    if call.name in _TIMEOUT_POINTERS:
        return call.args[_TIMEOUT_POINTERS[call.name]] != 0
    if call.name in _TIMEOUT_MILLISECONDS:
        return as_int(call.args[_TIMEOUT_MILLISECONDS[call.name]]) >= 0
    return call.name in (*SLEEPS, "restart_syscall")


def is_futex_wait(call: procfs.Call | None) -> bool:
    return call is not None and call.name == "futex" and call.args[1] & 127 in _FUTEX_WAITS


def is_file_lock(call: procfs.Call) -> bool:
    return call.name == "flock" or (call.name == "fcntl" and as_int(call.args[1]) in _FCNTL_LOCK_WAITS)


def awaited_child(call: procfs.Call) -> int:
    """Of a wait4 or a waitid. It is 0 or less if several children will do."""
    return as_int(call.args[call.name == "waitid"]) if call.name == "wait4" or call.args[0] == os.P_PID else 0


def why_not_asleep(thread: procfs.ThreadState) -> str:
    """The cheap half of the rules, which needs only the thread's state and call."""
    call = thread.call
    if thread.traced:
        return "is under a debugger"
    if thread.state != "S" or call is None:
        return {"D": "is waiting for the kernel or a disk", "T": "is stopped"}.get(thread.state, "is running")
    if is_timed(call):
        return "is sleeping for a set time" if call.name in SLEEPS else "is in a wait with a timeout"
    if is_futex_wait(call) or is_file_lock(call) or call.name in (*READS, *WRITES, *POLLS, "wait4", "waitid"):
        return ""
    return f"is in {call.name}, which something outside the tree can end"


def polled_numbers(call: procfs.Call, memory: Memory) -> list[int]:
    if call.name.startswith("epoll"):
        return [as_int(call.args[0])]
    if "poll" in call.name:
        entries = memory.read(call.args[0], 8 * as_int(call.args[1])) if as_int(call.args[1]) else b""
        return [number for number, _, _ in struct.iter_unpack("ihh", entries) if number >= 0]
    count, bits = as_int(call.args[0]), 0
    for address in filter(None, call.args[1:4]):
        bits |= int.from_bytes(memory.read(address, (count + 7) // 8), "little")
    return [number for number in range(count) if bits >> number & 1]


def why_wakeable(thread: procfs.ThreadState, memory: Memory, descriptors: Descriptors) -> str:
    """The costly half: what the call waits on."""
    call = thread.call
    assert call is not None
    files = descriptors.files[thread.pid]
    if call.name == "futex":
        name = "" if call.args[1] & _FUTEX_PRIVATE else memory.outside_name(call.args[0])
        return name and f"waits on {name}, which any process can open by name"
    if call.name in POLLS:
        numbers = polled_numbers(call, memory)
        waker = next(filter(None, (descriptors.outside_waker(files.get(number)) for number in numbers)), "")
        return f"waits on {waker}" if waker else "" if numbers else "waits only for a signal"
    if call.name in ("wait4", "waitid"):  # children are in the tree
        return ""
    if call.is_inferred:  # it may be on any of them
        unable = os.O_WRONLY if call.name in READS else os.O_RDONLY
        pipes = [file for file in files.values() if stat.S_ISFIFO(file.mode) and file.flags & os.O_ACCMODE != unable]
        waker = next(filter(None, map(descriptors.outside_waker, pipes)), "" if pipes else "a closed descriptor")
        return waker and f"may wait on {waker}"
    file = files.get(as_int(call.args[0]))
    if is_file_lock(call):
        return "" if file and descriptors.is_locked_only_within(file) else "waits for a file lock held outside the tree"
    return _why_transfer_can_end(thread, file, descriptors)


def _why_transfer_can_end(thread: procfs.ThreadState, file: File | None, descriptors: Descriptors) -> str:
    if waker := descriptors.outside_waker(file):
        return f"waits on {waker}"
    assert file is not None
    channel = procfs.read(f"{thread.folder}/wchan")
    if not any(part in channel for part in _CHANNELS.get(file.kind, ())):
        return f"waits on descriptor {file.number}, which may have been replaced since"
    return ""
