"""Ask a sleeping process what /proc does not show, above all whether it has an alarm pending.

One of its threads is stopped and made to call getitimer. It is then put back so that the kernel restarts its wait.
"""

from __future__ import annotations

import ctypes
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from . import calls, procfs, syscalls
from .memory import Memory

_POKEDATA = 5
_CONT, _GETREGS, _SETREGS, _DETACH, _SYSCALL, _SEIZE, _INTERRUPT = 7, 12, 13, 17, 24, 0x4206, 0x4207
_GETREGSET, _GENERAL_REGISTERS = 0x4204, 1
_TRACESYSGOOD, _WALL = 1, 0x40000000
_EVENT_STOP, _SYSCALL_STOP = signal.SIGTRAP | 128 << 8, signal.SIGTRAP | 0x80
_RAX, _RDX, _RSI, _RDI, _ORIG_RAX, _RIP, _RSP = 10, 12, 13, 14, 15, 16, 19  # in x86-64's user_regs_struct
_ARGUMENTS = (_RDI, _RSI, _RDX, 7, 9)  # the last are r10 and r8
# Where the kernel puts the instruction pointer, and then each register in the order of DWARF's numbers.
_LAYOUTS = {
    "x86_64": (_RIP, _RAX, _RDX, 11, 5, _RSI, _RDI, 4, _RSP, 9, 8, 7, 6, 3, 2, 1, 0),
    "aarch64": (32, *range(32)),
}
_EINTR, _ERESTARTSYS, _ERESTARTNOINTR, _ERESTARTNOHAND, _ERESTART_RESTARTBLOCK = -4, -512, -513, -514, -516
_INTERRUPTED = (_EINTR, _ERESTARTSYS, _ERESTARTNOINTR, _ERESTARTNOHAND, _ERESTART_RESTARTBLOCK)
_RESTARTED = (*calls.POLLS, *calls.READS, *calls.WRITES)
_EXIT_GROUP = 231
NOTICED = 2  # from this disturbance on, a program that goes on can tell
_Registers = ctypes.c_long * 27

_libc = ctypes.CDLL(None, use_errno=True)


class Denied(Exception):
    """ptrace is not to be had."""


class Registers(NamedTuple):
    instruction: int
    values: Mapping[int, int]  # by DWARF's numbers


def _ptrace(request: int, tid: int, data: int | ctypes.Array[ctypes.c_long] = 0, address: int = 0) -> None:
    argument = ctypes.c_long(data) if isinstance(data, int) else data
    if _libc.ptrace(ctypes.c_long(request), ctypes.c_long(tid), ctypes.c_long(address), argument) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def signal_thread(thread: procfs.ThreadState, number: int) -> None:
    _libc.syscall(syscalls.NUMBERS["tgkill"], thread.pid, thread.tid, number)


@contextmanager
def stopped(tid: int) -> Iterator[Registers]:
    """Hold a thread still. Raises OSError if that cannot be done."""
    _ptrace(_SEIZE, tid)
    pending = 0
    try:
        _ptrace(_INTERRUPT, tid)
        status = os.waitpid(tid, _WALL)[1]
        if os.WIFSTOPPED(status) and status >> 16 == 0:  # a real signal: it must still get it
            pending = os.WSTOPSIG(status)
        words = (ctypes.c_ulong * 34)()
        _ptrace(_GETREGSET, tid, (ctypes.c_long * 2)(ctypes.addressof(words), ctypes.sizeof(words)), _GENERAL_REGISTERS)
        instruction, *values = (words[index] for index in _LAYOUTS[syscalls.MACHINE])
        yield Registers(instruction, dict(enumerate(values)))
    finally:
        _detach(tid, pending)


def _detach(tid: int, pending_signal: int) -> None:
    try:
        _ptrace(_DETACH, tid, pending_signal)
    except ProcessLookupError:  # killed meanwhile; its parent hears of that only after its tracer
        with suppress(ChildProcessError):
            os.waitpid(tid, _WALL | os.WNOHANG)


def disturbance(thread: procfs.ThreadState) -> int:
    """For choosing the thread to stop. Most waits restart unseen, but a write that has begun returns early."""
    assert thread.call is not None
    partial = thread.call.name in calls.WRITES or thread.call.name.startswith("recv")
    return 3 if calls.is_timed(thread.call) else NOTICED if partial else int(thread.call.name in calls.POLLS)


class Probe:
    """A traced thread. `stop` it before asking, and call `release` whatever happens."""

    def __init__(self, thread: procfs.ThreadState) -> None:
        self.thread = thread
        self._saved: ctypes.Array[ctypes.c_long] | None = None
        self._signal = 0
        if syscalls.MACHINE != "x86_64":
            raise Denied(f"asking for alarms is not implemented on {syscalls.MACHINE}")
        try:
            _ptrace(_SEIZE, thread.tid, _TRACESYSGOOD)
        except ProcessLookupError:
            raise
        except OSError as error:
            raise Denied(f"ptrace is denied ({error.strerror})") from error

    def _expect(self, stop: int) -> None:
        status = os.waitpid(self.thread.tid, _WALL)[1]
        if os.WIFSTOPPED(status) and status >> 8 == stop:
            return
        if os.WIFSTOPPED(status) and status >> 16 == 0:  # a real signal: it must still get it
            self._signal = os.WSTOPSIG(status)
        raise procfs.Changing

    def stop(self) -> None:
        """Raises `Changing` if the thread has run since it was sampled."""
        thread, call, tid = self.thread, self.thread.call, self.thread.tid
        assert call is not None
        _ptrace(_INTERRUPT, tid)
        self._expect(_EVENT_STOP)
        saved = _Registers()
        _ptrace(_GETREGS, tid, saved)
        if saved[_ORIG_RAX] != call.number or saved[_RIP] != call.instruction:
            raise procfs.Changing
        self._saved = saved
        if not calls.is_timed(call):
            # epoll and a socket with a timeout would fail with EINTR, and poll come back as restart_syscall. Have
            # them simply start over.
            if saved[_RAX] in (_EINTR, _ERESTART_RESTARTBLOCK) and call.name in _RESTARTED:
                saved[_RAX] = _ERESTARTNOHAND
            cut_short = saved[_RAX] in _INTERRUPTED or (call.name in calls.WRITES and saved[_RAX] > 0)
            if not cut_short or procfs.read_thread(thread.pid, tid).sleeps != thread.sleeps + 1:
                raise procfs.Changing

    def has_alarm(self) -> bool:
        self.call("getitimer", signal.ITIMER_REAL, self.scratch)
        return any(self.load(self.scratch, 32))

    @property
    def scratch(self) -> int:
        assert self._saved is not None
        return int(self._saved[_RSP] - 512) & ~15  # below the red zone

    def store(self, address: int, word: int) -> None:
        _ptrace(_POKEDATA, self.thread.tid, word, address)

    def load(self, address: int, size: int) -> bytes:
        return Memory(self.thread).read(address, size)

    def call(self, name: str, *args: int) -> int:
        assert self._saved is not None
        tid, registers = self.thread.tid, _Registers(*self._saved)
        registers[_RAX], registers[_ORIG_RAX] = syscalls.NUMBERS[name], -1
        for register, value in zip(_ARGUMENTS, args, strict=False):
            registers[register] = value
        registers[_RIP] -= 2  # back onto its own `syscall` instruction
        _ptrace(_SETREGS, tid, registers)
        for _ in ("entry", "exit"):
            _ptrace(_SYSCALL, tid)
            self._expect(_SYSCALL_STOP)
        _ptrace(_GETREGS, tid, registers)
        # Stop once more on the way out, where the kernel chooses between restarting a wait and handling a signal.
        _ptrace(_INTERRUPT, tid)
        _ptrace(_CONT, tid)
        self._expect(_EVENT_STOP)
        if registers[_RAX] < 0:
            raise procfs.Changing
        return int(registers[_RAX])

    def exit(self, status: int) -> None:
        """Make the thread end its process, in place of `release`. Raises `Changing` if it has left its call."""
        tid, call, registers = self.thread.tid, self.thread.call, _Registers()
        assert call is not None
        try:
            _ptrace(_INTERRUPT, tid)
            self._expect(_EVENT_STOP)
            _ptrace(_GETREGS, tid, registers)
            if registers[_ORIG_RAX] != call.number or registers[_RIP] != call.instruction:
                raise procfs.Changing
            registers[_RAX], registers[_ORIG_RAX], registers[_RDI] = _EXIT_GROUP, -1, status
            registers[_RIP] -= 2
            _ptrace(_SETREGS, tid, registers)
        finally:
            self.release(hung=False)

    def release(self, *, hung: bool) -> None:
        saved = self._saved
        if hung and saved and self.thread.call and self.thread.call.name in ("write", "sendto") and saved[_RAX] > 0:
            # Keep it stuck for the evidence: send it back with the rest of its data.
            saved[_RSI], saved[_RDX], saved[_RAX] = saved[_RSI] + saved[_RAX], saved[_RDX] - saved[_RAX], _ERESTARTSYS
        if saved:
            with suppress(ProcessLookupError):
                _ptrace(_SETREGS, self.thread.tid, saved)
        _detach(self.thread.tid, self._signal)
