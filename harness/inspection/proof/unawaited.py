"""What can wake a process although none of its threads waits on it."""

from __future__ import annotations

import os
import re
import signal
import stat
from collections.abc import Collection

from ..linux import procfs, syscalls
from ..linux.descriptors import Descriptors, File, is_message_queue
from ..linux.memory import Mapping, Memory
from .wakers import Wakers, any_of, in_processes

_RING = "[io_uring]"
_RING_COUNTS = re.compile(r"^(?:SqHead|SqTail|CqTail):\s*(\d+)", re.MULTILINE)
_REQUESTS_OFFSET, _REQUEST_BYTES = 0x10000000, 64
_AT_ONCE = {0, 29}  # an unused place, and epoll_ctl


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
    if any(mapping.path.startswith("/[aio]") for mapping in memory.mappings) or not _rings_are_idle(memory, files):
        return "has asynchronous I/O that the kernel may still complete"
    return ""


def _rings_are_idle(memory: Memory, files: Collection[File]) -> bool:
    """Event loops use an io_uring just to batch their calls of epoll_ctl. All of those must have been completed."""
    rings = [file for file in files if _RING in file.link]
    mapped = [mapping for mapping in memory.mappings if _RING in mapping.path]
    requests = [mapping for mapping in mapped if mapping.offset == _REQUESTS_OFFSET]
    if not {one.inode for one in rings} == {one.inode for one in mapped} == {one.inode for one in requests}:
        return False
    counts = [_RING_COUNTS.findall(ring.info) for ring in rings]
    return all(map(_are_completed, counts)) and all(_has_only_quick_requests(memory, one) for one in requests)


def _are_completed(counts: list[str]) -> bool:
    """As many requests have been made, taken and answered."""
    return len(counts) == 3 and len(set(counts)) == 1


def _has_only_quick_requests(memory: Memory, requests: Mapping) -> bool:
    return set(memory.read(requests.start, requests.end - requests.start)[::_REQUEST_BYTES]) <= _AT_ONCE


def signalling_files(sample: procfs.Sample, descriptors: Descriptors) -> list[File]:
    """Those that need no O_ASYNC to signal their owner: a directory under F_NOTIFY, and a socket with urgent data."""
    heeds_urgent = any(thread.catches(signal.SIGURG) for thread in sample.threads())
    return [
        file
        for file in descriptors.all()
        if not file.flags & os.O_PATH and (stat.S_ISDIR(file.mode) or (heeds_urgent and file.kind == "socket"))
    ]


def with_signals(thread: procfs.ThreadState, wakers: Wakers, sample: procfs.Sample) -> Wakers:
    """Adds those whose end raises a signal: the children, and by PR_SET_PDEATHSIG the parent."""
    children = sample.children_of(thread.pid) if thread.catches(signal.SIGCHLD) else []
    return any_of([wakers, in_processes([thread.parent, *children])])
