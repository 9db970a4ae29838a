"""What /proc does not say about an open file: a socket's timeouts, and whether the kernel sends signals for it.

A copy of the descriptor tells, and disturbs nothing. Docker's default profile and kernels before 5.6 give no copy. The
process is then made to ask for itself, while it is stopped to be asked for its alarm.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from . import procfs, syscalls
from .descriptors import File

_libc = ctypes.CDLL(None, use_errno=True)
_TIMEVAL_BYTES, _TCP_USER_TIMEOUT = 16, 18


class Caller(Protocol):
    """A process that can make system calls. It has 64 bytes to spare at the address `scratch`."""

    @property
    def scratch(self) -> int: ...
    def call(self, name: str, *args: int) -> int: ...
    def store(self, address: int, word: int) -> None: ...
    def load(self, address: int, size: int) -> bytes: ...


class _Ourselves:
    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(64)
        self.scratch = ctypes.addressof(self._buffer)

    def call(self, name: str, *args: int) -> int:
        result: int = _libc.syscall(*map(ctypes.c_long, (syscalls.NUMBERS[name], *args)))
        if result == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result

    def store(self, address: int, word: int) -> None:
        ctypes.c_long.from_address(address).value = word

    def load(self, address: int, size: int) -> bytes:
        return ctypes.string_at(address, size)


@dataclass(frozen=True)
class Question:
    """Whether a file has a setting that can wake its process."""

    file: File
    thread: procfs.ThreadState  # the thread to name in the obstacle
    about_timeout: bool  # otherwise, about an owner for its signals

    @property
    def if_so(self) -> str:
        if self.about_timeout:
            return "waits on a socket that has a timeout"
        return f"gets a signal when something happens to {self.file.describe()}"

    @property
    def if_unknown(self) -> str:
        if self.about_timeout:
            return "waits on a socket that may have a timeout"
        return f"may get a signal when something happens to {self.file.describe()}"

    def put_to(self, caller: Caller, number: int) -> bool:
        if not self.about_timeout:
            return caller.call("fcntl", number, fcntl.F_GETOWN) != 0
        value, size = caller.scratch, caller.scratch + _TIMEVAL_BYTES
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            caller.store(size, _TIMEVAL_BYTES)
            caller.call("getsockopt", number, socket.SOL_SOCKET, option, value, size)
            if any(caller.load(value, _TIMEVAL_BYTES)):
                return True
        return False

    def answer_from_a_copy(self) -> bool | None:
        return _from_a_copy(self.file.pid, self.file.number, self.put_to)


def gives_up(file: File) -> bool | None:
    """Whether a TCP socket has TCP_USER_TIMEOUT, which ends a connection whose data stays unsent."""
    return _is_above(0, file.pid, file.number, socket.IPPROTO_TCP, _TCP_USER_TIMEOUT)


def reads_in_parts(pid: int, number: int) -> bool | None:
    """Whether it is a socket with SO_RCVLOWAT, whose read a signal would cut short."""
    return _is_above(1, pid, number, socket.SOL_SOCKET, socket.SO_RCVLOWAT)


def _is_above(usual: int, pid: int, number: int, level: int, option: int) -> bool | None:
    def ask(caller: Caller, copy: int) -> bool:
        value, size = caller.scratch, caller.scratch + _TIMEVAL_BYTES
        caller.store(size, 4)
        caller.call("getsockopt", copy, level, option, value, size)
        return int.from_bytes(caller.load(value, 4), "little") > usual

    return _from_a_copy(pid, number, ask)


def _from_a_copy(pid: int, number: int, ask: Callable[[Caller, int], bool]) -> bool | None:
    """None if no copy is to be had. Many builds of CPython have no `os.pidfd_open`, whatever the kernel."""
    ourselves, opened = _Ourselves(), []
    try:
        opened.append(ourselves.call("pidfd_open", pid, 0))
        opened.append(ourselves.call("pidfd_getfd", opened[0], number, 0))
        return ask(ourselves, opened[1])
    except OSError:
        return None
    finally:
        for descriptor in opened:
            os.close(descriptor)
