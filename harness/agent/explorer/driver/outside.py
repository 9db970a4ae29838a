"""What goes on beyond the scheduler's control: system calls, other processes, other threads and alarms."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
from _thread import get_ident

from ..core.actors import ThreadActor
from ..core.clock import real, real_sleep

_HELPER_PATIENCE = 0.25  # seconds
_BLIND_PATIENCE = 0.02  # without /proc, silence is all there is to go by
_BUSY_PATIENCE, _IMPORT_PATIENCE = 0.2, 5.0
_PRIVATE_FUTEX = 128
_NO_LIMIT = 0xFFFFFFFF
# By system call: which argument is its time limit, and the value that means none.
_LIMITS = {
    "futex": (3, 0),
    "poll": (2, _NO_LIMIT),
    "ppoll": (2, 0),
    "select": (4, 0),
    "pselect6": (4, 0),
    "epoll_wait": (3, _NO_LIMIT),
    "epoll_pwait": (3, _NO_LIMIT),
}
_UNTIMED = ("read", "readv", "recvfrom", "recvmsg", "write", "writev", "sendto", "sendmsg", "accept", "accept4")
RUNNING = b"running\n"

call_names: dict[int, str] = {}  # by number, on this processor


def _read(path: str) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 1 << 16)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _tasks(pid: object) -> list[str]:
    try:
        return [f"/proc/{pid}/task/{tid}" for tid in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def call_of(actor: ThreadActor) -> bytes:
    """The kernel's line on the system call that a thread sleeps in."""
    return _read(f"/proc/self/task/{actor.tid}/syscall")


def _parse(call: bytes) -> tuple[str, list[int]]:
    words = call.split()
    if len(words) < 7:
        return "", []
    return call_names.get(int(words[0]), ""), [int(word, 16) & _NO_LIMIT for word in words[1:7]]


def is_untimed(call: bytes) -> bool:
    name, arguments = _parse(call)
    return arguments[_LIMITS[name][0]] == _LIMITS[name][1] if name in _LIMITS else name in _UNTIMED


def is_native_lock(call: bytes) -> bool:
    """One that only a thread of this process can release."""
    name, arguments = _parse(call)
    return name == "futex" and bool(arguments[1] & _PRIVATE_FUTEX) and not arguments[3]


def children(pid: object = "self") -> list[int]:
    return [int(child) for task in _tasks(pid) for child in _read(f"{task}/children").split()]


def is_resource_tracker(pid: int) -> bool:
    return b"_tracker import main" in _read(f"/proc/{pid}/cmdline")


def has_children() -> bool:
    if not hasattr(os, "waitid"):
        return True
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _is_at_work(task: str) -> bool:
    return _read(f"{task}/stat").rpartition(b") ")[2][:1] in (b"R", b"D")


def _descendant_is_at_work(pid: object = "self") -> bool:
    return any(any(map(_is_at_work, _tasks(child))) or _descendant_is_at_work(child) for child in children(pid))


def _helper_is_at_work(runner: ThreadActor) -> bool:
    """A thread that is on its way to its end or to its gate, or a child process, may be about to end the wait."""
    scheduler, me = runner.scheduler, get_ident()
    known = {actor.tid for actor in scheduler.actors if actor.ident != me and actor not in scheduler.away}
    if any(int(task.rpartition("/")[2]) in known and _is_at_work(task) for task in _tasks("self")):
        return True
    return has_children() and _descendant_is_at_work()


def seconds_to_alarm() -> float:
    return _signal.getitimer(_signal.ITIMER_REAL)[0] or float("inf")


def other_threads(known: set[int]) -> int:
    return sum(int(task.rpartition("/")[2]) not in known for task in _tasks("self"))


class Watchdog:
    """Tells when the running thread has stopped coming back to the scheduler. A parked thread asks it now and then."""

    def __init__(self) -> None:
        self._progress: object = None
        self._since = 0.0
        self.looks = 0  # since the last progress

    def silence(self) -> float:
        return real() - self._since

    def stalled_in(self, runner: ThreadActor, progress: object) -> bytes | None:
        """The call that it is blocked in, `RUNNING` if it is busy with code that has no switch points, or None."""
        if progress != self._progress:
            self._progress, self._since, self.looks = progress, real(), 0
        self.looks += 1
        call = call_of(runner)
        if not call:
            return RUNNING if self.silence() > _BLIND_PATIENCE else None
        if call == RUNNING or call.startswith(b"-1"):
            return RUNNING if self.silence() > (_IMPORT_PATIENCE if runner.quiet else _BUSY_PATIENCE) else None
        if self.silence() < _HELPER_PATIENCE and _helper_is_at_work(runner):
            return None
        if not is_untimed(call):
            real_sleep(0.0002)  # it may only wait for the GIL
        return call if call_of(runner) == call else None
