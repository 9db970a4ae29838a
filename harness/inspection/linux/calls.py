"""Read the arguments of the system call that a thread sleeps in."""

from __future__ import annotations

import os
import select
import struct
from functools import cache

from ...agent.wire.calls import READS as READS
from ...agent.wire.calls import TIMEOUT_MILLISECONDS, TIMEOUT_POINTERS
from ...agent.wire.calls import WRITES as WRITES
from . import procfs
from .memory import Memory

POLLS = ("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2")
ACCEPTS = ("accept", "accept4")
SLEEPS = ("nanosleep", "clock_nanosleep")
_FUTEX_WAITS = (0, 9)
_FUTEX_WAIT, _FUTEX_PRIVATE = 0, 0x80
_GLIBC_SEM_WAIT = 0x109  # FUTEX_WAIT_BITSET with FUTEX_CLOCK_REALTIME
# musl has one operation for all its waits, so the value tells a semaphore: the first in old releases, then the second.
_MUSL_SEMAPHORE_WITH_WAITERS = (0xFFFFFFFF, 0x80000000)
_FCNTL_LOCK_WAITS = (7, 38)  # F_SETLKW, F_OFD_SETLKW


def as_int(argument: int) -> int:
    return (argument & 0x7FFFFFFF) - (argument & 0x80000000)


def is_timed(call: procfs.Call) -> bool:
    if call.name in TIMEOUT_POINTERS:
        return call.args[TIMEOUT_POINTERS[call.name]] != 0
    if call.name in TIMEOUT_MILLISECONDS:
        return as_int(call.args[TIMEOUT_MILLISECONDS[call.name]]) >= 0
    return call.name in (*SLEEPS, "restart_syscall")


def is_futex_wait(call: procfs.Call | None) -> bool:
    return call is not None and call.name == "futex" and call.args[1] & 127 in _FUTEX_WAITS


def is_lock_wait(call: procfs.Call) -> bool:
    """The futex operation of Python's own locks, which never hold the GIL while they wait."""
    if call.name != "futex":
        return False
    operation, expected = call.args[1] & ~_FUTEX_PRIVATE, call.args[2] & 0xFFFFFFFF
    if _has_glibc():
        return operation == _GLIBC_SEM_WAIT
    return operation == _FUTEX_WAIT and expected in _MUSL_SEMAPHORE_WITH_WAITERS


@cache
def _has_glibc() -> bool:
    """The harness's own C library is taken for that of the machine."""
    try:
        return bool(os.confstr("CS_GNU_LIBC_VERSION"))
    except (OSError, ValueError):
        return False


def is_file_lock(call: procfs.Call) -> bool:
    return call.name == "flock" or (call.name == "fcntl" and as_int(call.args[1]) in _FCNTL_LOCK_WAITS)


def awaited_child(call: procfs.Call) -> int:
    """Of a wait4 or a waitid. It is 0 or less if several children will do."""
    if call.name == "wait4":
        return as_int(call.args[0])
    return as_int(call.args[1]) if call.args[0] == os.P_PID else 0


def polls_only_to_write(call: procfs.Call, memory: Memory) -> bool:
    """Of a poll or a select."""
    if call.name in ("poll", "ppoll"):
        entries = struct.iter_unpack("ihh", memory.read(call.args[0], 8 * as_int(call.args[1])))
        return all(events & (select.POLLIN | select.POLLOUT) == select.POLLOUT for _, events, _ in entries)
    size = (as_int(call.args[0]) + 7) // 8
    return "select" in call.name and not (call.args[1] and any(memory.read(call.args[1], size)))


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
