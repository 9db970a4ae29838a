"""Prove that nothing in a process tree can ever run again.

Every thread must sleep in a wait that only the tree could end, and none may have run between two samples. All other
facts are read between the two, so they held while the whole tree slept. Any doubt is an obstacle, never a proof.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ..agent.protocol import ALARM, SNAPSHOT_SIGNAL
from ..evidence import Obstacle
from . import alarms, calls, gil, procfs, unawaited
from .descriptors import Descriptors
from .file_settings import Question
from .journal import Journal
from .memory import Memory

_RECHECK_SECONDS = 0.5  # before the costly rules are tried again on a tree that has not moved


@dataclass(frozen=True)
class Scope:
    """The tree to prove."""

    roots: Callable[[], list[int]]
    inherited: Collection[int] = ()  # inodes of the pipes and sockets that it shares with the outside
    outside: Collection[int] = ()  # processes below the roots that do not belong to it
    background: Collection[str] = ()  # patterns of thread names; the user vouches that they wake nobody
    ignored: Collection[int] = ()  # ids of threads that the harness itself knows to wake nobody
    lifeline: int = 0  # the inode of a pipe that raises a signal only if the prover itself dies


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
    questions: list[Question] = field(default_factory=list)  # those that only the process itself can answer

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
        self._timed_sockets: set[int] = set()  # by inode. Asking again would start their timeouts again, for ever.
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
        if self.scope.background:
            self._journal.catch_up()
        # A thread may have been an obstacle only because its name was not known yet.
        if last is not None and not self._background_name(last) and last.tid not in self.scope.ignored:
            task = procfs.read_task(last.pid, last.tid)
            may_be_gil = gil.may_be_awaited_by(task) and _futex_key(task) not in self._not_the_gil
            if task.state != "Z" and not may_be_gil and (reason := calls.why_not_asleep(task)):
                self._awake = task
                raise _Refused(task, reason)

    def _background_name(self, task: procfs.Task) -> str:
        """Empty unless the user vouches for this thread."""
        name = self._journal.of(task.pid).threads.get(task.tid, (0, ""))[1] if self.scope.background else ""
        return name if any(name == word or fnmatchcase(name, word) for word in self.scope.background) else ""

    def _require_sleep(self, attempt: _Attempt) -> None:
        if self.scope.background:
            self._journal.catch_up()
        for task in attempt.sample.tasks():
            if task.pid not in attempt.gils and gil.may_be_awaited_by(task):
                self._find_gil(task, attempt)
            name = self._background_name(task)
            if attempt.awaits_gil(task):
                continue
            if name or task.tid in self.scope.ignored:
                attempt.vouched[task.tid] = name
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
            files = [one for one in descriptors.files[pid].values() if one.link != f"pipe:[{self.scope.lifeline}]"]
            if reason := unawaited.waker(tasks[0], memories[pid], files):
                raise _Refused(tasks[0], reason)
        for task in attempt.sleepers(first):
            if reason := calls.why_wakeable(task, memories[task.pid], descriptors):
                raise _Refused(task, reason)
        self._require_plain_files(attempt, descriptors)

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
        assumptions = self._require_no_alarm(attempt, descriptors, require_unchanged)
        names = sorted(set(filter(None, attempt.vouched.values())))
        return Proof(first, (*(f"Thread {name} wakes no other thread (--background)." for name in names), *assumptions))

    def _require_plain_files(self, attempt: _Attempt, descriptors: Descriptors) -> None:
        sample = attempt.sample
        questions = [
            Question(file, sample.processes[file.pid][0], about_timeout=False)
            for file in unawaited.signalling_files(sample, descriptors)
        ]
        for task in attempt.sleepers(sample):
            if task.call and task.call.name in (*calls.READS, *calls.WRITES):
                file = descriptors.files[task.pid].get(calls.as_int(task.call.args[0]))
                questions += [Question(file, task, about_timeout=True)] if file and file.kind == "socket" else []
        for question in questions:
            answer = question.answer_from_a_copy()
            if answer or (answer is None and question.about_timeout and question.file.inode in self._timed_sockets):
                raise _Refused(question.task, question.if_so)
            attempt.questions += [question] if answer is None else []

    def _require_no_alarm(
        self, attempt: _Attempt, descriptors: Descriptors, require_unchanged: Callable[[set[int]], None]
    ) -> list[str]:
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
        unasked: list[procfs.Task] = []  # nothing at all is known of their alarms
        try:
            for task in sorted(chosen, key=alarms.disturbance):
                if alarms.disturbance(task) >= alarms.NOTICED:  # an alarm may have fired just before it was asked for
                    require_unchanged({probe.task.tid for probe in probes})
                questions = [question for question in attempt.questions if question.task.pid == task.pid]
                try:
                    probes.append(alarms.Probe(task))
                except alarms.Denied as denial:
                    if questions:
                        reason = f"{questions[0].if_unknown}, and cannot be asked: {denial}, and so is pidfd_getfd"
                        raise _Refused(questions[0].task, reason) from None
                    unasked += [] if self._agent_knows_the_alarms(task, str(denial)) else [task]
                    assumptions.add(f"Native code set no alarm: {denial}, so only Python's own calls were checked.")
                    continue
                self._ask(probes[-1], questions)
            if unasked:
                _require_unheeded(unasked, attempt, descriptors)
            require_unchanged({probe.task.tid for probe in probes})
            hung = True
        finally:
            for probe in probes:
                probe.release(hung=hung)
        return sorted(assumptions)

    def _ask(self, probe: alarms.Probe, questions: list[Question]) -> None:
        probe.stop()
        timed = [one for one in questions if one.about_timeout and one.put_to(probe, one.file.number)]
        self._timed_sockets.update(one.file.inode for one in timed)
        for question in questions:
            if question in timed or (not question.about_timeout and question.put_to(probe, question.file.number)):
                raise _Refused(question.task, question.if_so)
        if probe.has_alarm():
            raise _Refused(probe.task, "has an alarm pending")

    def _agent_knows_the_alarms(self, task: procfs.Task, denial: str) -> bool:
        if task.catches(signal.SIGALRM) or self._journal.gap(ALARM):  # a handler suggests one that no agent saw
            raise _Refused(task, f"may have an alarm pending, and cannot be asked: {denial}")
        if self._journal.of(task.pid).alarm_until + 0.05 > time.monotonic():
            raise procfs.Changing
        return self._journal.of(task.pid).has_agent and task.catches(SNAPSHOT_SIGNAL)


def _require_unheeded(unasked: list[procfs.Task], attempt: _Attempt, descriptors: Descriptors) -> None:
    """With no handler, an alarm could only end these processes. That is harmless if the others would sleep on."""
    mortal, sample = {task.pid for task in unasked}, attempt.sample
    is_the_target = next(iter(sample.processes)) in mortal
    if is_the_target or unawaited.would_notice_the_end(mortal, attempt.sleepers(sample), attempt.memories, descriptors):
        raise _Refused(
            unasked[0], "may have an alarm pending, and cannot be asked without ptrace; see `harness doctor`"
        )


def _futex_key(task: procfs.Task) -> tuple[int, int]:
    return task.pid, task.call.args[0] if task.call else 0
