"""Prove that nothing in a process tree can ever run again.

Every thread must sleep in a wait that only the tree could end, and none may have run between two samples. All other
facts are read between the two, so they held while the whole tree slept. Any doubt is an obstacle, never a proof.
"""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ..agent.protocol import SNAPSHOT_SIGNAL
from ..evidence import Obstacle
from . import alarms, calls, gil, procfs, syscalls
from .descriptors import Descriptors
from .journal import Journal
from .memory import Memory

_RECHECK_SECONDS = 0.5  # before the costly rules are tried again on a tree that has not moved
_ALARM_BIT = 1 << (signal.SIGALRM - 1)


@dataclass(frozen=True)
class Scope:
    """The tree to prove."""

    roots: Callable[[], list[int]]
    inherited: Collection[int] = ()  # inodes of the pipes and sockets that it shares with the outside
    outside: Collection[int] = ()  # processes below the roots that do not belong to it
    background: Collection[str] = ()  # patterns of thread names; the user vouches that they wake nobody
    ignored: Collection[int] = ()  # ids of threads that the harness itself knows to wake nobody


@dataclass(frozen=True)
class Proof:
    sample: procfs.Sample
    assumptions: tuple[str, ...]


class _Refused(Exception):
    def __init__(self, task: procfs.Task, reason: str) -> None:
        self.obstacle = Obstacle(reason, task.pid, task.tid)


@dataclass
class _Attempt:
    sample: procfs.Sample
    memories: dict[int, Memory]
    gils: dict[int, gil.Gil] = field(default_factory=dict)
    vouched: dict[int, str] = field(default_factory=dict)  # background threads' names, by id

    def awaits_gil(self, task: procfs.Task) -> bool:
        return task.pid in self.gils and self.gils[task.pid].is_awaited_by(task)

    def sleepers(self, sample: procfs.Sample) -> list[procfs.Task]:
        return [task for task in sample.tasks() if task.tid not in self.vouched and not self.awaits_gil(task)]


class Prover:
    def __init__(self, scope: Scope, journal: Journal) -> None:
        self.scope = scope
        self._journal = journal
        self._awake: procfs.Task | None = None
        self._not_the_gil: set[tuple[int, int]] = set()
        self._refused: tuple[procfs.Sample, Obstacle, float] | None = None

    def attempt(self) -> Proof | Obstacle:
        try:
            return self._prove()
        except _Refused as refusal:
            return refusal.obstacle
        except PermissionError as error:
            where = f" ({error.filename})" if error.filename else ""
            return Obstacle(f"a process does not let the harness look at it{where}; see `harness doctor`")
        except (procfs.Changing, FileNotFoundError, ProcessLookupError):
            return Obstacle("threads or processes kept starting, ending or waking")
        except OSError as error:
            return Obstacle(f"the tree could not be read: {error}")

    def _prove(self) -> Proof | Obstacle:
        self._look_at_the_last_obstacle()
        first = procfs.sample(self.scope.roots(), self.scope.outside)
        if not first.processes:
            raise procfs.Changing
        attempt = _Attempt(first, {pid: Memory(tasks[0]) for pid, tasks in first.processes.items()})
        self._require_sleep(attempt)
        if self._refused and self._refused[0] == first and time.monotonic() < self._refused[2]:
            return self._refused[1]
        try:
            return self._prove_closed(attempt)
        except _Refused as refusal:
            self._refused = first, refusal.obstacle, time.monotonic() + _RECHECK_SECONDS
            raise

    def _look_at_the_last_obstacle(self) -> None:
        """Most attempts end here, after one thread: this is what keeps the watcher cheap."""
        last, self._awake = self._awake, None
        if last is not None:
            task = procfs.read_task(last.pid, last.tid)
            may_be_gil = gil.may_be_awaited_by(task) and _futex_key(task) not in self._not_the_gil
            if task.state != "Z" and not may_be_gil and (reason := calls.why_not_asleep(task)):
                self._awake = task
                raise _Refused(task, reason)

    def _require_sleep(self, attempt: _Attempt) -> None:
        if self.scope.background:
            self._journal.catch_up()
        for task in attempt.sample.tasks():
            if task.pid not in attempt.gils and gil.may_be_awaited_by(task):
                self._find_gil(task, attempt)
            name = self._journal.of(task.pid).threads.get(task.tid, (0, ""))[1] if self.scope.background else ""
            vouched = name and any(name == word or fnmatchcase(name, word) for word in self.scope.background)
            if attempt.awaits_gil(task):
                continue
            if vouched or task.tid in self.scope.ignored:
                attempt.vouched[task.tid] = name if vouched else ""
            elif reason := calls.why_not_asleep(task):
                self._awake = task
                raise _Refused(task, reason)
        for task in attempt.sample.tasks():
            # It could be the GIL's holder, so it must be asleep like any other thread.
            if task.tid in attempt.vouched and task.pid in attempt.gils:
                waits_without_gil = task.tid in self.scope.ignored and task.call is not None
                if calls.why_not_asleep(task) and not waits_without_gil:
                    raise procfs.Changing
                if attempt.vouched[task.tid]:
                    del attempt.vouched[task.tid]
        if not attempt.sleepers(attempt.sample) and not attempt.gils:
            raise _Refused(attempt.sample.tasks()[0], "is a background thread, and no other thread is left")

    def _find_gil(self, task: procfs.Task, attempt: _Attempt) -> None:
        if _futex_key(task) not in self._not_the_gil:
            if found := gil.find(task, attempt.memories[task.pid]):
                attempt.gils[task.pid] = found
            else:
                self._not_the_gil = {*list(self._not_the_gil)[:1000], _futex_key(task)}

    def _prove_closed(self, attempt: _Attempt) -> Proof:
        first, memories = attempt.sample, attempt.memories
        gils_before = {pid: found.state(memories[pid]) for pid, found in attempt.gils.items()}
        descriptors = Descriptors(first, self.scope.inherited)
        for pid, tasks in first.processes.items():
            if reason := _unwatched_waker(tasks[0], memories[pid], descriptors):
                raise _Refused(tasks[0], reason)
        for task in attempt.sleepers(first):
            if reason := calls.why_wakeable(task, memories[task.pid], descriptors):
                raise _Refused(task, reason)

        def require_unchanged(stopped: Collection[int] = ()) -> None:
            second = procfs.sample(self.scope.roots(), self.scope.outside)
            before, after = ([t for t in attempt.sleepers(one) if t.tid not in stopped] for one in (first, second))
            same_threads = [task.tid for task in first.tasks()] == [task.tid for task in second.tasks()]
            if not same_threads or before != after or first.zombies != second.zombies:
                raise procfs.Changing
            if any(task.pending & ~task.blocked for task in second.tasks()):
                raise procfs.Changing
            for pid, state in gils_before.items():
                if not state.locked or attempt.gils[pid].state(memories[pid]) != state:
                    raise procfs.Changing

        require_unchanged()
        assumptions = self._require_no_alarm(attempt, require_unchanged)
        names = sorted(set(filter(None, attempt.vouched.values())))
        return Proof(first, (*(f"Thread {name} wakes no other thread (--background)." for name in names), *assumptions))

    def _require_no_alarm(self, attempt: _Attempt, require_unchanged: Callable[[set[int]], None]) -> list[str]:
        """The last step, because it is the only one that touches the tree."""
        self._journal.catch_up()
        chosen = []
        for pid, tasks in attempt.sample.processes.items():
            if self._journal.of(pid).alarm_until > time.monotonic():
                raise _Refused(tasks[0], "has an alarm pending")
            asleep = [task for task in tasks if task.call is not None]
            if not asleep:
                raise procfs.Changing
            chosen.append(min(asleep, key=lambda task: (task.tid in attempt.vouched, alarms.disturbance(task))))
        probes: list[alarms.Probe] = []
        assumptions, hung = set(), False
        try:
            for task in sorted(chosen, key=alarms.disturbance):
                if alarms.disturbance(task) >= alarms.NOTICED:  # an alarm may have fired just before it was asked for
                    require_unchanged({probe.task.tid for probe in probes})
                try:
                    probes.append(alarms.Probe(task))
                except alarms.Denied as denial:
                    self._trust_the_agent(task, str(denial))
                    assumptions.add(f"Native code set no alarm: {denial}, so only Python's own calls were checked.")
                    continue
                if probes[-1].has_alarm():
                    raise _Refused(task, "has an alarm pending")
            require_unchanged({probe.task.tid for probe in probes})
            hung = True
        finally:
            for probe in probes:
                probe.release(hung=hung)
        return sorted(assumptions)

    def _trust_the_agent(self, task: procfs.Task, denial: str) -> None:
        # A handler suggests an alarm that the agent did not see, and without an agent nothing was seen.
        watched = self._journal.of(task.pid).has_agent and replace(task, blocked=0).handles(SNAPSHOT_SIGNAL)
        if task.caught & _ALARM_BIT or not watched:
            raise _Refused(task, f"may have an alarm pending, and cannot be asked: {denial}")
        if self._journal.of(task.pid).alarm_until + 0.05 > time.monotonic():
            raise procfs.Changing


def _futex_key(task: procfs.Task) -> tuple[int, int]:
    return task.pid, task.call.args[0] if task.call else 0


def _unwatched_waker(task: procfs.Task, memory: Memory, descriptors: Descriptors) -> str:
    """What can wake a process although none of its threads waits on it."""
    with open(f"{task.folder}/exe", "rb") as program:
        header = program.read(20)
    if header[4:5] != b"\x02" or int.from_bytes(header[18:], "little") != syscalls.ELF_MACHINES[syscalls.MACHINE]:
        return "is a program for another processor, whose system calls are not known"
    if procfs.read(f"/proc/{task.pid}/timers"):
        return "has a POSIX timer"
    files = descriptors.files[task.pid].values()
    if any(file.flags & os.O_ASYNC for file in files):
        return "has a descriptor that raises SIGIO"
    names = [file.link for file in files] + [mapping.path for mapping in memory.mappings]
    if any("[io_uring]" in name or name.startswith("/[aio]") for name in names):
        return "has asynchronous I/O that the kernel may still complete"
    return ""
