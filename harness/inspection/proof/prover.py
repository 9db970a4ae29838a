"""Prove that nothing in a process tree can ever run again, heartbeats aside.

Every thread must sleep in a wait that only the tree could end, and none may have run between two samples. All other
facts are read between the two, so they held while the whole tree slept. Any doubt is an obstacle, never a proof.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...model.evidence import Obstacle
from ..journal import Journal
from ..linux import calls, gil, procfs
from ..linux.descriptors import Descriptors
from . import unawaited, waits
from .attempt import Attempt, Refused
from .attempt import Tree as Tree
from .beside import Beside
from .probing import Probing
from .wakers import may_run

SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_PAUSE_PER_COST = 50  # so that watching takes a fiftieth of a core, however large the tree
_RECHECK_SECONDS = 0.5  # before the costly rules are tried again on a tree that has not moved


@dataclass(frozen=True)
class Proof:
    sample: procfs.Sample
    assumptions: tuple[str, ...]
    running: Collection[int] = ()  # the ids of the threads that run on beside the stuck ones


class Prover:
    def __init__(self, tree: Tree, journal: Journal, *, may_ask: Callable[[], bool] = bool) -> None:
        """Only while it `may_ask` the agents is there a proof beside threads that run on."""
        self.tree = tree
        self.beside, self._may_ask = Beside(journal), may_ask
        self._journal = journal
        self._awake: procfs.ThreadState | None = None
        self._not_the_gil: set[tuple[int, int]] = set()
        self._probing = Probing(journal, self.beside)
        self._refused: tuple[procfs.Sample, Obstacle, float] | None = None

    def paced_attempt(self) -> tuple[Proof | Obstacle, float]:
        """The attempt's result, and how long to wait before the next."""
        before = time.thread_time()
        verdict = self.attempt()
        pause = min(max((time.thread_time() - before) * _PAUSE_PER_COST, SHORTEST_PAUSE), _LONGEST_PAUSE)
        with suppress(Refused, OSError):  # the first obstacle stands
            while isinstance(verdict, Obstacle) and self._may_ask() and self.beside.is_due(self.tree.roots):
                verdict = self._prove_beside() or verdict
        return verdict, pause

    def _prove_beside(self) -> Proof | None:
        """The ordinary proof, without the threads that their agents show to be heartbeats."""
        self._journal.catch_up()
        attempt = Attempt(self.tree)
        for thread in attempt.sample.threads():
            if (name := self._background_name(thread)) or thread.tid in self.tree.ignored:
                attempt.vouched[thread.tid] = name
        running = [thread for thread in attempt.sleepers() if waits.why_not_asleep(thread)]
        if not running or not all(map(self.beside.may_be_heartbeat, running)):
            return None
        attempt.running, attempt.asked = {one.tid for one in running}, {one.pid for one in running}
        self._probing.require_plain_files(
            attempt, self._require_no_waker(attempt)
        )  # to ask would start a timeout again
        if any(question.thread.pid in attempt.asked for question in attempt.questions):
            return None
        if (woken := self.beside.ask(attempt.sample, running)) is None:
            return None
        # A loop may have set a timer of the kernel's just before it answered.
        attempt.woken = woken
        attempt.open_memories()
        attempt.questions.clear()
        return self._conclude(attempt)

    def attempt(self) -> Proof | Obstacle:
        try:
            return self._prove()
        except Refused as refusal:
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
        attempt = Attempt(self.tree)
        first = attempt.sample
        self._require_sleep(attempt)
        if self._refused and self._refused[0] == first and time.monotonic() < self._refused[2]:
            return self._refused[1]
        try:
            attempt.note_the_gils()
            return self._conclude(attempt)
        except Refused as refusal:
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
                raise Refused(thread, reason)

    def _background_name(self, thread: procfs.ThreadState) -> str:
        """Empty unless the user vouches for this thread."""
        name = self._journal.of(thread.pid).threads.get(thread.tid, (0, ""))[1] if self.tree.background else ""
        return name if any(name == word or fnmatchcase(name, word) for word in self.tree.background) else ""

    def _require_sleep(self, attempt: Attempt) -> None:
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
                raise Refused(thread, reason)
        self._require_that_no_exempt_thread_holds_a_gil(attempt)
        if not attempt.sleepers() and not attempt.gils:
            raise Refused(attempt.sample.threads()[0], "is a background thread, and no other thread is left")

    def _require_that_no_exempt_thread_holds_a_gil(self, attempt: Attempt) -> None:
        """Where threads wait for the GIL, a background thread must be asleep like any other."""
        for thread in attempt.sample.threads():
            if thread.tid in attempt.vouched and thread.pid in attempt.gils:
                waits_without_gil = thread.tid in self.tree.ignored and thread.call is not None
                if waits.why_not_asleep(thread) and not waits_without_gil:
                    raise procfs.Changing
                if attempt.vouched[thread.tid]:
                    del attempt.vouched[thread.tid]

    def _find_gil(self, thread: procfs.ThreadState, attempt: Attempt) -> None:
        if _futex_key(thread) not in self._not_the_gil:
            if found := gil.find(thread, attempt.memories[thread.pid]):
                attempt.gils[thread.pid] = found
            else:
                self._not_the_gil = {*list(self._not_the_gil)[:1000], _futex_key(thread)}

    def _require_no_waker(self, attempt: Attempt) -> Descriptors:
        first, memories = attempt.sample, attempt.memories
        descriptors = Descriptors(first, self.tree.inherited)
        for pid, threads in first.processes.items():
            files = [one for one in descriptors.files[pid].values() if one.link != f"pipe:[{self.tree.lifeline}]"]
            if reason := unawaited.waker(threads[0], memories[pid], files):
                raise Refused(threads[0], reason)
        attempt.wakers = {one: waits.of_thread(one, memories, descriptors) for one in attempt.sleepers()}
        for loop in (one for one in first.threads() if one.tid in attempt.running and self.beside.is_loop(one)):
            assert loop.call
            epoll = descriptors.files[loop.pid].get(calls.as_int(loop.call.args[0]))
            if reason := waits.of_file(epoll, descriptors).outside:
                raise Refused(loop, reason)
        if awake := may_run(attempt.wakers):
            raise Refused(awake[0], attempt.wakers[awake[0]].outside)
        return descriptors

    def _conclude(self, attempt: Attempt) -> Proof:
        descriptors = self._require_no_waker(attempt)
        self._journal.catch_up()
        for pid, threads in attempt.sample.processes.items():
            if self._journal.of(pid).is_in_the_handler:  # the agent's own hang must never pass for the program's
                raise Refused(threads[0], "has not come back from the harness's last look at it")
        self._probing.require_plain_files(attempt, descriptors)
        attempt.require_unchanged()
        self._probing.require_no_alarm(attempt)
        assumptions = sorted({sentence for one in attempt.wakers.values() for sentence in one.assumptions})
        names = sorted(set(filter(None, attempt.vouched.values())))
        promises = [f"Thread {name} wakes no other thread (--background)." for name in names]
        background = {tid for tid, name in attempt.vouched.items() if name}
        return Proof(attempt.sample, (*promises, *assumptions), attempt.running | background)


def _futex_key(thread: procfs.ThreadState) -> tuple[int, int]:
    return thread.pid, thread.call.args[0] if thread.call else 0
