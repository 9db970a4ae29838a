"""Prove that nothing in a process tree can ever run again, heartbeats aside.

Every thread must sleep in a wait that only the tree could end, and none may have run between two samples. All other
facts are read between the two, so they held while the whole tree slept. Any doubt is an obstacle, never a proof.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ...model.evidence import Obstacle
from ..journal import Journal
from ..linux import alarms, calls, gil, procfs, ptrace
from ..linux.descriptors import Descriptors
from ..linux.file_settings import Question
from ..linux.memory import Memory
from . import unawaited, waits
from .beside import Beside
from .wakers import Wakers, may_run

SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_PAUSE_PER_COST = 50  # so that watching takes a fiftieth of a core, however large the tree
_RECHECK_SECONDS = 0.5  # before the costly rules are tried again on a tree that has not moved


@dataclass(frozen=True)
class Tree:
    """The tree to prove."""

    roots: Callable[[], list[int]]
    inherited: Collection[int] = ()  # inodes of the pipes and sockets that it shares with the outside
    outside: Collection[int] = ()  # processes below the roots that do not belong to it
    background: Collection[str] = ()  # patterns of thread names; the user vouches that they wake nobody
    ignored: Collection[int] = ()  # ids of threads that the harness itself knows to wake nobody
    lifeline: int = 0  # the inode of a pipe that raises a signal only if the prover itself dies
    foreign: bool = False  # the harness did not start it, and must leave it exactly as it is


@dataclass(frozen=True)
class Proof:
    sample: procfs.Sample
    assumptions: tuple[str, ...]
    running: Collection[int] = ()  # the ids of the threads that run on beside the stuck ones


class _Refused(Exception):
    def __init__(self, thread: procfs.ThreadState, reason: str) -> None:
        self.obstacle = Obstacle(reason, thread.pid, thread.tid)


@dataclass
class _Attempt:
    sample: procfs.Sample
    memories: dict[int, Memory]
    gils: dict[int, gil.Gil] = field(default_factory=dict)
    vouched: dict[int, str] = field(default_factory=dict)  # background threads' names, by id
    questions: list[Question] = field(default_factory=list)  # those that only the process itself can answer
    wakers: dict[procfs.ThreadState, Wakers] = field(default_factory=dict)
    running: set[int] = field(default_factory=set)  # heartbeats
    woken: set[int] = field(default_factory=set)  # sleepers that the agent's answer has woken for a moment
    asked: set[int] = field(default_factory=set)  # processes that have said that they have no alarm

    def awaits_gil(self, thread: procfs.ThreadState) -> bool:
        return thread.pid in self.gils and self.gils[thread.pid].is_awaited_by(thread)

    def sleepers(self, sample: procfs.Sample) -> list[procfs.ThreadState]:
        exempt = self.running | self.vouched.keys()
        return [thread for thread in sample.threads() if thread.tid not in exempt and not self.awaits_gil(thread)]


class Prover:
    def __init__(self, tree: Tree, journal: Journal, *, may_ask: Callable[[], bool] = bool) -> None:
        """Only while it `may_ask` the agents is there a proof beside threads that run on."""
        self.tree = tree
        self.beside, self._may_ask = Beside(journal), may_ask
        self._journal = journal
        self._awake: procfs.ThreadState | None = None
        self._not_the_gil: set[tuple[int, int]] = set()
        self._timed_sockets: set[int] = set()  # by inode. Asking again would start their timeouts again, for ever.
        self._refused: tuple[procfs.Sample, Obstacle, float] | None = None

    def paced_attempt(self) -> tuple[Proof | Obstacle, float]:
        """The attempt's result, and how long to wait before the next."""
        before = time.thread_time()
        verdict = self.attempt()
        pause = min(max((time.thread_time() - before) * _PAUSE_PER_COST, SHORTEST_PAUSE), _LONGEST_PAUSE)
        with suppress(_Refused, OSError):  # the first obstacle stands
            while isinstance(verdict, Obstacle) and self._may_ask() and self.beside.is_due(self.tree.roots):
                verdict = self._prove_beside() or verdict
        return verdict, pause

    def _prove_beside(self) -> Proof | None:
        """The ordinary proof, without the threads that their agents show to be heartbeats."""
        self._journal.catch_up()
        attempt = self._begin()
        for thread in attempt.sample.threads():
            if (name := self._background_name(thread)) or thread.tid in self.tree.ignored:
                attempt.vouched[thread.tid] = name
        running = [thread for thread in attempt.sleepers(attempt.sample) if waits.why_not_asleep(thread)]
        if not running or not all(map(self.beside.may_be_heartbeat, running)):
            return None
        attempt.running, attempt.asked = {one.tid for one in running}, {one.pid for one in running}
        self._require_plain_files(attempt, self._require_no_waker(attempt))  # to ask would start a timeout again
        if any(question.thread.pid in attempt.asked for question in attempt.questions):
            return None
        if (woken := self.beside.ask(attempt.sample, running)) is None:
            return None
        # A loop may have set a timer of the kernel's just before it answered.
        attempt.woken, attempt.memories = woken, _memories(attempt.sample)
        attempt.questions.clear()
        return self._conclude(attempt, self._require_no_waker(attempt), {})

    def _begin(self) -> _Attempt:
        first = procfs.sample(self.tree.roots(), self.tree.outside)
        if not first.processes:
            raise procfs.Changing
        return _Attempt(first, _memories(first))

    def attempt(self) -> Proof | Obstacle:
        try:
            return self._prove()
        except _Refused as refusal:
            return refusal.obstacle
        except PermissionError as error:
            where = f" ({error.filename})" if error.filename else ""
            return Obstacle(f"a process does not let the harness look at it{where}; see `harness doctor`")
        except (procfs.Changing, FileNotFoundError, ProcessLookupError):
            return Obstacle("threads or processes kept starting, ending or waking", passing=True)
        except OSError as error:
            return Obstacle(f"the tree could not be read: {error}")

    def _prove(self) -> Proof | Obstacle:
        self._look_at_the_last_obstacle()
        attempt = self._begin()
        first = attempt.sample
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
        if self.tree.background:
            self._journal.catch_up()
        # A thread may have been an obstacle only because its name was not known yet.
        if last is not None and not self._background_name(last) and last.tid not in self.tree.ignored:
            thread = procfs.read_thread(last.pid, last.tid)
            may_be_gil = gil.may_be_awaited_by(thread) and _futex_key(thread) not in self._not_the_gil
            if thread.state != "Z" and not may_be_gil and (reason := waits.why_not_asleep(thread)):
                self._awake = thread
                raise _Refused(thread, reason)

    def _background_name(self, thread: procfs.ThreadState) -> str:
        """Empty unless the user vouches for this thread."""
        name = self._journal.of(thread.pid).threads.get(thread.tid, (0, ""))[1] if self.tree.background else ""
        return name if any(name == word or fnmatchcase(name, word) for word in self.tree.background) else ""

    def _require_sleep(self, attempt: _Attempt) -> None:
        if self.tree.background:
            self._journal.catch_up()
        for thread in attempt.sample.threads():
            if thread.pid not in attempt.gils and gil.may_be_awaited_by(thread):
                self._find_gil(thread, attempt)
            name = self._background_name(thread)
            if attempt.awaits_gil(thread):
                continue
            if name or thread.tid in self.tree.ignored:
                attempt.vouched[thread.tid] = name
            elif reason := waits.why_not_asleep(thread):
                self._awake = thread
                raise _Refused(thread, reason)
        for thread in attempt.sample.threads():
            # It could be the GIL's holder, so it must be asleep like any other thread.
            if thread.tid in attempt.vouched and thread.pid in attempt.gils:
                waits_without_gil = thread.tid in self.tree.ignored and thread.call is not None
                if waits.why_not_asleep(thread) and not waits_without_gil:
                    raise procfs.Changing
                if attempt.vouched[thread.tid]:
                    del attempt.vouched[thread.tid]
        if not attempt.sleepers(attempt.sample) and not attempt.gils:
            raise _Refused(attempt.sample.threads()[0], "is a background thread, and no other thread is left")

    def _find_gil(self, thread: procfs.ThreadState, attempt: _Attempt) -> None:
        if _futex_key(thread) not in self._not_the_gil:
            if found := gil.find(thread, attempt.memories[thread.pid]):
                attempt.gils[thread.pid] = found
            else:
                self._not_the_gil = {*list(self._not_the_gil)[:1000], _futex_key(thread)}

    def _prove_closed(self, attempt: _Attempt) -> Proof:
        gils_before = {pid: found.state(attempt.memories[pid]) for pid, found in attempt.gils.items()}
        return self._conclude(attempt, self._require_no_waker(attempt), gils_before)

    def _require_no_waker(self, attempt: _Attempt) -> Descriptors:
        first, memories = attempt.sample, attempt.memories
        descriptors = Descriptors(first, self.tree.inherited)
        for pid, threads in first.processes.items():
            files = [one for one in descriptors.files[pid].values() if one.link != f"pipe:[{self.tree.lifeline}]"]
            if reason := unawaited.waker(threads[0], memories[pid], files):
                raise _Refused(threads[0], reason)
        attempt.wakers = {one: waits.of_thread(one, memories, descriptors) for one in attempt.sleepers(first)}
        for loop in (one for one in first.threads() if one.tid in attempt.running and self.beside.is_loop(one)):
            assert loop.call
            epoll = descriptors.files[loop.pid].get(calls.as_int(loop.call.args[0]))
            if reason := waits.of_file(epoll, descriptors).outside:
                raise _Refused(loop, reason)
        if awake := may_run(attempt.wakers):
            raise _Refused(awake[0], attempt.wakers[awake[0]].outside)
        return descriptors

    def _conclude(self, attempt: _Attempt, descriptors: Descriptors, gils_before: dict[int, gil.State]) -> Proof:
        first, memories = attempt.sample, attempt.memories
        self._journal.catch_up()
        for pid, threads in first.processes.items():
            if self._journal.of(pid).is_in_the_handler:  # the agent's own hang must never pass for the program's
                raise _Refused(threads[0], "has not come back from the harness's last look at it")
        self._require_plain_files(attempt, descriptors)

        def require_unchanged(stopped: Collection[int] = ()) -> None:
            second = procfs.sample(self.tree.roots(), self.tree.outside)
            moved = attempt.woken.union(stopped)
            before, after = ([t for t in attempt.sleepers(one) if t.tid not in moved] for one in (first, second))
            same_threads = [thread.tid for thread in first.threads()] == [thread.tid for thread in second.threads()]
            if not same_threads or before != after or first.zombies != second.zombies:
                raise procfs.Changing
            if any(thread.pending & ~thread.blocked for thread in second.threads()):
                raise procfs.Changing
            for pid, state in gils_before.items():
                if not state.locked or attempt.gils[pid].state(memories[pid]) != state:
                    raise procfs.Changing

        require_unchanged()
        self._require_no_alarm(attempt, require_unchanged)
        assumptions = sorted({sentence for one in attempt.wakers.values() for sentence in one.assumptions})
        names = sorted(set(filter(None, attempt.vouched.values())))
        promises = [f"Thread {name} wakes no other thread (--background)." for name in names]
        return Proof(first, (*promises, *assumptions), attempt.running)

    def _require_plain_files(self, attempt: _Attempt, descriptors: Descriptors) -> None:
        sample = attempt.sample
        questions = [
            Question(file, sample.processes[file.pid][0], about_timeout=False)
            for file in unawaited.signalling_files(sample, descriptors)
        ]
        for thread in attempt.sleepers(sample):
            if thread.call and thread.call.name in (*calls.READS, *calls.WRITES):
                file = descriptors.files[thread.pid].get(calls.as_int(thread.call.args[0]))
                questions += [Question(file, thread, about_timeout=True)] if file and file.kind == "socket" else []
        for question in questions:
            answer = question.answer_from_a_copy()
            if answer or (answer is None and question.about_timeout and question.file.inode in self._timed_sockets):
                raise _Refused(question.thread, question.if_so)
            attempt.questions += [question] if answer is None else []

    def _require_no_alarm(self, attempt: _Attempt, require_unchanged: Callable[[set[int]], None]) -> None:
        """The last step, because it is the only one that touches the tree."""
        self._journal.catch_up()
        if self.tree.foreign and not attempt.questions and alarms.none_on_this_machine():
            require_unchanged(set())
            return
        probes: list[ptrace.Probe] = []
        untraced, hung = [], False
        try:
            for thread in sorted(self._threads_to_stop(attempt), key=ptrace.disturbance):
                if ptrace.disturbance(thread) >= ptrace.NOTICED:  # an alarm may have fired just before it was asked for
                    require_unchanged({probe.thread.tid for probe in probes})
                questions = [question for question in attempt.questions if question.thread.pid == thread.pid]
                try:
                    probes.append(ptrace.Probe(thread))
                except ptrace.Denied as denial:
                    self._require_that_only_an_end_is_unknown(thread, questions, str(denial))
                    untraced.append(thread)
                    continue
                self._ask(probes[-1], questions)
            if unasked := [thread for thread in untraced if not self._agent_denies_an_alarm(thread.pid, attempt)]:
                _require_unheeded(unasked, attempt)
            require_unchanged({probe.thread.tid for probe in probes})
            hung = True
        finally:
            for probe in probes:
                probe.release(hung=hung)

    def _threads_to_stop(self, attempt: _Attempt) -> Iterator[procfs.ThreadState]:
        """In each process that has not answered yet, the one that a stop disturbs least."""
        for pid, threads in attempt.sample.processes.items():
            if self._journal.of(pid).alarm_until > time.monotonic():
                raise _Refused(threads[0], "has an alarm pending")
            if pid in attempt.asked:
                continue
            asleep = [thread for thread in threads if thread.call is not None]
            if not asleep:
                raise procfs.Changing
            chosen = min(asleep, key=lambda thread: (thread.tid in attempt.vouched, ptrace.disturbance(thread)))
            if self.tree.foreign and ptrace.disturbance(chosen) >= ptrace.NOTICED:
                raise _Refused(chosen, "may have an alarm pending, and asking would cut its call short")
            yield chosen

    def _ask(self, probe: ptrace.Probe, questions: list[Question]) -> None:
        probe.stop()
        timed = [one for one in questions if one.about_timeout and one.put_to(probe, one.file.number)]
        self._timed_sockets.update(one.file.inode for one in timed)
        for question in questions:
            if question in timed or (not question.about_timeout and question.put_to(probe, question.file.number)):
                raise _Refused(question.thread, question.if_so)
        if probe.has_alarm():
            raise _Refused(probe.thread, "has an alarm pending")

    def _require_that_only_an_end_is_unknown(
        self, thread: procfs.ThreadState, questions: list[Question], denial: str
    ) -> None:
        """For a process that cannot be traced. An alarm that has no handler can do nothing but end it."""
        if questions:
            reason = f"{questions[0].if_unknown}, and cannot be asked: {denial}, and so is pidfd_getfd"
            raise _Refused(questions[0].thread, reason) from None
        if thread.catches(signal.SIGALRM):
            raise _Refused(thread, f"may have an alarm pending, and cannot be asked: {denial}") from None

    def _agent_denies_an_alarm(self, pid: int, attempt: _Attempt) -> bool:
        woken = self.beside.ask_process(attempt.sample.processes[pid][:1], {})
        if woken:
            attempt.woken.add(woken)
        return bool(woken)


def _require_unheeded(unasked: list[procfs.ThreadState], attempt: _Attempt) -> None:
    """With no handler, an alarm could only end these processes. That is harmless if the others would sleep on."""
    mortal, sample = {thread.pid for thread in unasked}, attempt.sample
    is_the_target = next(iter(sample.processes)) in mortal
    others = {t: unawaited.with_signals(t, one, sample) for t, one in attempt.wakers.items() if t.pid not in mortal}
    if is_the_target or may_run(others, ending=mortal):
        raise _Refused(
            unasked[0], "may have an alarm pending, and cannot be asked without ptrace; see `harness doctor`"
        )


def _memories(sample: procfs.Sample) -> dict[int, Memory]:
    return {pid: Memory(threads[0]) for pid, threads in sample.processes.items()}


def _futex_key(thread: procfs.ThreadState) -> tuple[int, int]:
    return thread.pid, thread.call.args[0] if thread.call else 0
