"""Sample every thread of a process tree from /proc. Any read may raise OSError, which spoils the sample."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from . import syscalls
from .support import unavailable as unavailable

_STATUS = re.compile(
    rb"^(State|PPid|TracerPid|Threads|SigPnd|ShdPnd|SigBlk|SigCgt|voluntary_ctxt_switches|nonvoluntary_ctxt_switches)"
    rb":\s+(\w+)",
    re.MULTILINE,
)

# Kernel functions in which only these calls sleep, and never with a timeout.
_SLEEPS_IN = {
    b"do_wait": "wait4",
    **dict.fromkeys([b"pipe_read", b"anon_pipe_read"], "read"),
    **dict.fromkeys([b"pipe_write", b"anon_pipe_write"], "write"),
}


class Changing(OSError):
    """The tree changed while it was being read."""


@dataclass(frozen=True, slots=True)
class Call:
    number: int
    args: tuple[int, ...]
    stack_pointer: int
    instruction: int
    resumes: str = ""  # the call behind restart_syscall, where that is known

    @property
    def is_inferred(self) -> bool:
        """Only its name is known. Its first argument is -1, for any descriptor or any child."""
        return not self.instruction

    @property
    def name(self) -> str:
        return self.resumes or syscalls.NAMES.get(self.number, f"system call {self.number}")


@dataclass(frozen=True, slots=True)
class ThreadState:
    """One thread at one moment. Two equal readings of a sleeping thread mean that it did not run in between."""

    pid: int
    tid: int
    parent: int
    state: str
    sleeps: int
    preemptions: int
    thread_count: int
    traced: bool
    pending: int  # signal masks
    blocked: int
    caught: int
    call: Call | None

    @property
    def folder(self) -> str:
        """Read a process through one of its live threads: a zombie leader has no descriptors and no memory."""
        return f"/proc/{self.pid}/task/{self.tid}"

    def catches(self, signal: int) -> bool:
        return bool(signal and self.caught >> (signal - 1) & 1)

    def handles(self, signal: int) -> bool:
        return bool(signal and (self.caught & ~self.blocked) >> (signal - 1) & 1)


@dataclass(frozen=True, slots=True)
class Sample:
    processes: dict[int, tuple[ThreadState, ...]]  # the live threads of each live process, parents first
    zombies: tuple[int, ...] = ()

    def threads(self) -> list[ThreadState]:
        return [thread for threads in self.processes.values() for thread in threads]

    def children_of(self, parent: int) -> list[int]:
        return [pid for pid, threads in self.processes.items() if threads[0].parent == parent]


def read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = b""
        while part := os.read(descriptor, 65536):
            data += part
        return data
    finally:
        os.close(descriptor)


def parse_call(line: bytes) -> Call | None:
    words = line.split()
    if len(words) != 9 or words[0].startswith(b"-"):  # "running", or blocked outside any call
        return None
    *args, stack_pointer, instruction = (int(word, 16) for word in words[1:])
    return Call(int(words[0]), tuple(args), stack_pointer, instruction)


def _inferred_call(folder: str) -> Call | None:
    """Yama shows a process's call only to its ancestors, but the place where it sleeps to all of its user."""
    name = _SLEEPS_IN.get(read(f"{folder}/wchan").partition(b".")[0], "")
    return Call(syscalls.NUMBERS[name], (-1, 0, 0, 0, 0, 0), 0, 0) if name in syscalls.NUMBERS else None


def read_thread(pid: int, tid: int, *, forgiving: bool = False) -> ThreadState:
    folder = f"/proc/{pid}/task/{tid}"
    status = dict(_STATUS.findall(read(f"{folder}/status")))
    try:
        call = parse_call(read(f"{folder}/syscall")) if status.get(b"State") == b"S" else None
        # Any stop, or a signal that is then ignored, leaves a poll in restart_syscall for good, with the same
        # arguments. Of the calls that restart this way, no other sleeps in a kernel function with such a name.
        if call and call.name == "restart_syscall" and b"poll" in read(f"{folder}/wchan"):
            call = replace(call, resumes="poll")
    except PermissionError:
        call = _inferred_call(folder) if status.get(b"Threads") == b"1" else None
        if call is None and not forgiving:
            raise
    try:
        return ThreadState(
            pid,
            tid,
            int(status[b"PPid"]),
            status[b"State"].decode(),
            int(status[b"voluntary_ctxt_switches"]),
            int(status[b"nonvoluntary_ctxt_switches"]),
            int(status[b"Threads"]),
            status[b"TracerPid"] != b"0",
            int(status[b"SigPnd"], 16) | int(status[b"ShdPnd"], 16),
            int(status[b"SigBlk"], 16),
            int(status[b"SigCgt"], 16),
            call,
        )
    except KeyError:
        raise Changing from None


def children(pid: int, tid: int) -> list[int]:
    return [int(word) for word in read(f"/proc/{pid}/task/{tid}/children").split()]


def sample(roots: Iterable[int], outside: Collection[int] = (), *, forgiving: bool = False) -> Sample:
    """Read `roots` and all below them. A `forgiving` sample leaves out what it cannot read, and proves nothing."""
    processes: dict[int, tuple[ThreadState, ...]] = {}
    zombies = []
    queue = list(roots)
    for pid in queue:
        if pid in outside or pid in processes:
            continue
        threads, below = _read_process(pid, forgiving=forgiving)
        queue += below
        if live := tuple(thread for thread in threads if thread.state != "Z"):
            processes[pid] = live
        elif threads:
            zombies.append(pid)
    return Sample(processes, tuple(zombies))


def _read_process(pid: int, *, forgiving: bool) -> tuple[list[ThreadState], list[int]]:
    """Its threads, the main one first, and its children."""
    forgiven = (OSError,) if forgiving else ()
    threads, below = [], []
    with suppress(*forgiven):
        for tid in sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda tid: (tid != pid, tid)):
            with suppress(*forgiven):
                threads.append(read_thread(pid, tid, forgiving=forgiving))
                below += children(pid, tid)
    # The listing can silently leave out live threads.
    if not forgiving and (not threads or any(thread.thread_count != len(threads) for thread in threads)):
        raise Changing
    return threads, below


def text(thread: ThreadState, name: str) -> str:
    """One of its files as words, or nothing if that cannot be read."""
    try:
        return os.fsdecode(read(f"{thread.folder}/{name}")).replace("\0", " ").strip()
    except OSError:
        return ""


def processor_time(thread: ThreadState) -> int:
    """In nanoseconds; 0 where the kernel does not say."""
    return int(text(thread, "schedstat").partition(" ")[0] or 0)


def command(thread: ThreadState) -> str:
    return os.fsdecode(read(f"{thread.folder}/cmdline")).replace("\0", " ").strip()


def wait_status(zombie: int) -> int:
    return int(read(f"/proc/{zombie}/stat").split()[-1])
