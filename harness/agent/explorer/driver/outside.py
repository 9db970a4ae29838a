"""What goes on beyond the scheduler's control: system calls, other processes, other threads and alarms."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
from _thread import get_ident
from collections.abc import Container

from ...originals import Real
from ...wire.calls import READS, TIMEOUT_MILLISECONDS, TIMEOUT_POINTERS, WRITES
from ..core.actors import MAIN, RUNNING, NativeCall, ThreadActor
from ..core.clock import real, real_sleep
from ..core.interfaces import Outside
from ..core.scheduler import Scheduler
from . import descriptors
from .nudging import Nudger

FOR_EVER = 1 << 62  # microseconds
_HELPER_PATIENCE = 0.25  # seconds
_BLIND_PATIENCE = 0.02  # without /proc, silence is all there is to go by
_BUSY_PATIENCE, _THINNED_PATIENCE, _IMPORT_PATIENCE = 0.2, 1.0, 5.0
_SETTLE_SECONDS = 0.05
_IDLE_TICKS_IN_A_HURRY = 2000
_PRIVATE_FUTEX = 128
_UNTIMED = (*READS, *WRITES, "accept", "accept4")

call_names: dict[int, str] = {}  # by number, on this processor


def _read(path: str) -> bytes:
    try:
        descriptor = Real.open(path, os.O_RDONLY)
        try:
            return Real.read(descriptor, 1 << 16)
        finally:
            Real.close(descriptor)
    except OSError:
        return b""


def _tasks(pid: object) -> list[str]:
    try:
        return [f"/proc/{pid}/task/{tid}" for tid in Real.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def _call_of(tid: int) -> NativeCall:
    """From the kernel's line on the system call that a thread sleeps in."""
    line = _read(f"/proc/self/task/{tid}/syscall")
    words = line.split()
    if len(words) < 7:
        return NativeCall(line)
    name, arguments = call_names.get(int(words[0]), ""), [int(word, 16) for word in words[1:7]]
    untimed = not arguments[TIMEOUT_POINTERS[name]] if name in TIMEOUT_POINTERS else name in _UNTIMED
    untimed |= name in TIMEOUT_MILLISECONDS and bool(arguments[TIMEOUT_MILLISECONDS[name]] & 1 << 31)
    return NativeCall(line, untimed, name == "futex" and untimed and bool(arguments[1] & _PRIVATE_FUTEX))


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


def has_had_children() -> bool:
    """Even one that native code has started and waited for leaves its page faults in this process's accounts."""
    return _read("/proc/self/stat").rpartition(b") ")[2].split()[8:9] not in ([], [b"0"])


def _status(path: str) -> list[bytes]:
    """The state and the parent."""
    return _read(f"{path}/stat").rpartition(b") ")[2].split()[:2] or [b"X", b"0"]


def _is_at_work(task: str) -> bool:
    return _status(task)[0] in (b"R", b"D")


def is_at_work(pid: int) -> bool:
    return any(map(_is_at_work, _tasks(pid)))


def has_ended(pid: int) -> bool:
    return _status(f"/proc/{pid}")[0] in (b"Z", b"X") and len(_tasks(pid)) <= 1


def ancestors() -> list[int]:
    found = [os.getppid()]
    while found[-1] > 1:
        found.append(int(_status(f"/proc/{found[-1]}")[1]))
    return found


def descendants(pid: object, but: Container[int] = ()) -> list[int]:
    return [one for child in children(pid) if child not in but for one in (child, *descendants(child, but))]


def tree_is_at_work(pid: int) -> bool:
    return is_at_work(pid) or any(map(is_at_work, descendants(pid)))


def _helper_is_at_work(scheduler: Scheduler) -> bool:
    """A thread that is on its way to its end or to its gate, or a child process, may be about to end the wait."""
    me = get_ident()
    known = {actor.tid for actor in scheduler.actors if actor.ident != me and actor not in scheduler.roster.away}
    if any(int(task.rpartition("/")[2]) in known and _is_at_work(task) for task in _tasks("self")):
        return True
    company = scheduler.outside.company
    return has_children() and any(map(is_at_work, descendants("self", company.pids() if company else ())))


def _seconds_to_alarm() -> float:
    return _signal.getitimer(_signal.ITIMER_REAL)[0] or float("inf")


def has_an_alarm() -> bool:
    return _seconds_to_alarm() < float("inf")


def thread_ids() -> set[int]:
    return {int(task.rpartition("/")[2]) for task in _tasks("self")}


class Process(Outside):
    """Answers the scheduler's questions from the state of this process."""

    def __init__(self, *, is_patient: bool) -> None:
        """If it `is_patient`, time is real wherever something outside could act."""
        self.is_patient = is_patient
        if not is_patient:
            self.most_idle_ticks = _IDLE_TICKS_IN_A_HURRY
        self._tids_of_last_schedule: frozenset[int] = frozenset()  # The kernel may not be done with them yet.
        self._actors: list[ThreadActor] = []
        self.nudger: Nudger | None = None

    def begin_schedule(self, scheduler: Scheduler) -> None:
        self._tids_of_last_schedule = frozenset(actor.tid for actor in self._actors)
        self.scheduler, self._actors = scheduler, scheduler.actors

    @property
    def threads_of_last_schedule(self) -> int:
        return len(self._tids_of_last_schedule)

    def native_threads(self) -> set[int]:
        return thread_ids() - self._tids_of_last_schedule - {actor.tid for actor in self.scheduler.actors}

    def _may_get_input(self) -> bool:
        """Whether something that the scheduler does not know may wake an event loop."""
        polling = self.scheduler.roster.polling
        numbers = [number for actor in polling if actor.wait.inputs for number in actor.wait.inputs.descriptors()]
        company = self.company.pids() if self.company and numbers else None
        if any(descriptors.may_get_ready(one, company) for one in numbers):
            return True
        return bool(polling) and not all(_call_of(tid).is_untimed for tid in self.native_threads())

    def expects_news(self, microseconds: int = 0) -> bool:
        scheduler = self.scheduler
        if (
            scheduler.foreign_threads
            or self._has_strangers()
            or microseconds > _seconds_to_alarm() * 1e6
            or self._may_get_input()
        ):
            return True
        if self.is_patient:
            return self._has_a_free_parent() or not all(actor.call.is_lock for actor in scheduler.roster.away)
        return not all(actor.call.is_untimed for actor in scheduler.roster.away)

    def _has_strangers(self) -> bool:
        return has_children() if self.company is None else self.company.may_hear_a_stranger()

    def _has_a_free_parent(self) -> bool:
        return self.scheduler.main.name != MAIN and self.company is None

    def is_deadlocked(self) -> bool:
        """By the looks of it. Only the hang proof can be sure."""
        scheduler = self.scheduler
        if scheduler.timers.waiting or scheduler.foreign_threads or self._has_strangers() or has_an_alarm():
            return False
        return all(actor.call.is_lock for actor in scheduler.roster.away) and not self._may_get_input()

    def keeps_listening(self) -> bool:
        return self.is_patient or not self.is_deadlocked()

    def listener(self) -> ThreadActor | None:
        """A word of memory needs no real wait for a thread that is away, which comes back to the scheduler anyway."""
        if not self.keeps_listening():
            return None
        polling = self.scheduler.roster.polling
        loop = next((actor for actor in polling if not actor.is_in_a_library), None)
        is_reachable = loop is None and (self._may_get_input() or self._has_strangers() or has_an_alarm())
        return polling[0] if is_reachable or (loop is None and self._has_a_free_parent()) else loop

    def _patience_with(self, runner: ThreadActor) -> float:
        """How long it may compute without a step."""
        if runner.quiet:
            return _IMPORT_PATIENCE
        return _THINNED_PATIENCE if self.scheduler.has_thinned else _BUSY_PATIENCE

    def stalled_in(self, runner: ThreadActor, silence: float) -> NativeCall | None:
        call = _call_of(runner.tid)
        if not call.identity:
            return RUNNING if silence > _BLIND_PATIENCE else None
        if self.nudger is not None and self.nudger.keeps_the_turn(runner, call, silence):
            return None
        if call == RUNNING or call.identity.startswith(b"-1"):
            return RUNNING if silence > self._patience_with(runner) else None
        if silence < _HELPER_PATIENCE and _helper_is_at_work(self.scheduler):
            return None
        if not call.is_untimed:
            real_sleep(0.0002)  # it may only wait for the GIL
        return call if _call_of(runner.tid) == call else None

    def settle(self, actor: ThreadActor, returned: Container[object]) -> None:
        began = real()
        while actor.call != RUNNING and not actor.busy and _call_of(actor.tid) != actor.call:
            real_sleep(0.00005)
            call = None if actor.busy else self.stalled_in(actor, real() - began)
            if call or real() > began + _SETTLE_SECONDS:
                actor.call = call or RUNNING
        while actor.busy and actor not in returned and real() < began + _SETTLE_SECONDS:
            real_sleep(0.00005)
