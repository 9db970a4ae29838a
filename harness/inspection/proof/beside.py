"""Prove that the target's main thread is stuck for good, although other threads or tasks run on.

The kernel knows through which handles a wait can be ended. Each process in which something runs says which handles and
locks its running code can get at. The answers are fed back until they settle.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from ...agent.wire.liveness import ANYTHING, ITS_END, Liveness, Question, Sleep
from ..journal import Journal
from ..linux import calls, procfs, ptrace
from ..linux.descriptors import Descriptors
from ..linux.memory import Memory
from . import asking, unawaited, waits
from .wakers import Wakers, any_of

_LOOK_SECONDS, _STILL_SECONDS, _SHORTEST_PAUSE = 0.05, 0.2, 0.35
_PAUSE_PER_COST = 25
_SHORTEST_HOLD, _LONGEST_HOLD = 0.03, 3.0  # of a process's other threads, while it works out its answer
_HOLD_PER_SECOND = 0.6  # for which the answer has been wanted
_TO_BEGIN_SECONDS = 1.0

_BESIDE = (
    "What runs on ends no wait unseen: not by a finalizer or a hook that the interpreter calls, nor by releasing a "
    "lock that another thread holds in a `with` block, nor by a library's native code or reflection ending or "
    "signalling a process."
)
_ENDLESS = "A task in an endless loop, whose code has no visible way to fail, does not fail."


@dataclass(frozen=True)
class Stuck:
    running: set[int]  # the ids of the threads that may run, or that ran to answer
    asked: set[int]  # processes, which have said that they have no alarm
    assumptions: set[str]


class Beside:
    """Asking holds the program up for a moment, so this decides when it is worth it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._main: procfs.ThreadState | None = None
        self._still_since = self._next_look = self._wanted_since = 0.0
        self._harmless: dict[int, Liveness] = {}  # the answers of other processes that were taken to run and end
        self._found = self._confirms = False  # the last round found it stuck; this round is the next

    def is_due(self, roots: Callable[[], list[int]]) -> bool:
        now = time.monotonic()
        if now < self._next_look:
            return False
        self._next_look = now + _LOOK_SECONDS
        for pid in roots()[:1]:
            main, last = procfs.read_thread(pid, pid), self._main
            self._main, is_loop = main, _polls(main) and pid in self._journal.of(pid).loops
            if not (_polls(last) if is_loop else main == last and not waits.why_not_asleep(main)):
                self._still_since = now
        self._confirms, self._found = self._found, False
        if is_due := self._confirms or now - self._still_since >= _STILL_SECONDS:
            self._next_look = now + _SHORTEST_PAUSE
        return is_due

    def settle(
        self, wakers: Mapping[procfs.ThreadState, Wakers], descriptors: Descriptors, ignored: Collection[int]
    ) -> Stuck | None:
        """None unless this round and the one just before it agree: a wake-up may have been on its way during one."""
        began, spent = time.monotonic(), time.thread_time()
        hold = min(max((began - (self._wanted_since or began)) * _HOLD_PER_SECOND, _SHORTEST_HOLD), _LONGEST_HOLD)
        round_ = _Round(self._journal, wakers, descriptors, ignored, hold, self._harmless)
        stuck = None
        try:
            stuck = round_.run()
        except ptrace.Denied:
            pass
        finally:
            cost = time.thread_time() - spent + round_.held
            pause = cost if round_.needs_time else max(cost * _PAUSE_PER_COST, _SHORTEST_PAUSE)
            self._wanted_since = (self._wanted_since or began - _STILL_SECONDS) if stuck or round_.needs_time else 0.0
            self._harmless = self._harmless if self._wanted_since else {}
            self._next_look = time.monotonic() + (0.0 if stuck else pause)
        self._found = bool(stuck) and not self._confirms
        return stuck if self._confirms else None


def _polls(thread: procfs.ThreadState | None) -> bool:
    return bool(thread and thread.call and thread.call.name.startswith("epoll"))


@dataclass
class _Round:
    journal: Journal
    wakers: Mapping[procfs.ThreadState, Wakers]
    descriptors: Descriptors
    ignored: Collection[int]
    hold: float
    harmless: dict[int, Liveness]
    held: float = 0.0
    needs_time: bool = False
    _answers: dict[int, tuple[list[Sleep], Liveness]] = field(default_factory=dict)
    _ending: set[int] = field(default_factory=set)
    _woken: set[int] = field(default_factory=set)  # to answer
    _assumptions: set[str] = field(default_factory=lambda: {_BESIDE})

    def run(self) -> Stuck | None:
        processes = self.descriptors.sample.processes
        target = next(iter(processes))
        while True:
            sleeps = {
                pid: [self._sleep(one) for one in group if one in self.wakers] for pid, group in processes.items()
            }
            awake = [pid for pid in processes if any(one.handles is None for one in sleeps[pid])]
            ending = {pid for pid in awake if Sleep(pid, None) in sleeps[pid]}
            if target in self._ending | ending:
                return None
            if not ending <= self._ending:
                self._ending |= ending
            elif pid := next((pid for pid in awake if self._answers.get(pid, [None])[0] != sleeps[pid]), 0):
                if not self._ask(pid, sleeps[pid], is_target=pid == target):
                    return None
            else:
                break
        running = {tid for _, answer in self._answers.values() for tid in answer.running}
        running |= {one.tid for pid in self._ending for one in processes[pid]}
        return Stuck(running | self._woken, set(self._answers), self._assumptions)

    def _ask(self, pid: int, sleeps: list[Sleep], *, is_target: bool) -> bool:
        sample = self.descriptors.sample
        if pid in self.harmless and pid in self._ending:
            self._take(pid, sleeps, self.harmless[pid])
            return True
        # Some have run since the sample, if only to give an earlier answer.
        threads = tuple(procfs.read_thread(pid, one.tid) for one in sample.processes[pid])
        until = time.monotonic() + _TO_BEGIN_SECONDS
        hold = _LONGEST_HOLD if self._answers and not is_target else self.hold  # the target has said that it is stuck
        question = Question(pid, is_target, until, hold, sleeps, list(self.ignored))
        if not (reply := asking.ask(self.journal, threads, question)):
            self.held += max(time.monotonic() - until, 0.0) and _TO_BEGIN_SECONDS / 4
            return False
        answer, tid = reply
        self.held, self.needs_time = self.held + answer.seconds, answer.needs_time
        self._take(pid, sleeps, answer)
        self._woken.add(tid)
        if all(one.handles is None for one in sleeps) and answer.finishes and not (answer.doubt or is_target):
            self.harmless[pid] = answer
        asked = next(one for one in sample.processes[pid] if one.tid == tid)
        return not answer.doubt and (_sleeps_again(asked) or (tid in answer.running and not (is_target and tid == pid)))

    def _take(self, pid: int, sleeps: list[Sleep], answer: Liveness) -> None:
        self._answers[pid] = sleeps, answer
        self._ending.update([pid] * answer.finishes)
        family = [pid] * answer.kills
        for parent in family:
            family += self.descriptors.sample.children_of(parent)
        self._ending.update(family[1:])
        self._assumptions.update([_ENDLESS] * answer.spared_tasks)

    def _sleep(self, thread: procfs.ThreadState) -> Sleep:
        call, files = thread.call, self.descriptors.files[thread.pid]
        signalled = unawaited.with_signals(thread, Wakers(), self.descriptors.sample)
        if call is None or self._handles(thread.pid, signalled) is None:
            return Sleep(thread.tid, None)
        sleep = Sleep(thread.tid, self._handles(thread.pid, self.wakers[thread]))
        if calls.is_futex_wait(call) and sleep.handles == [ANYTHING]:
            memory = Memory(thread)
            parked_on = memory.unpack("Q", call.args[0] - 8)[0] if memory.mapping_at(call.args[0] - 8) else 0
            return sleep._replace(futex=call.args[0], parked_on=parked_on, mutex_owner=memory.mutex_owner(call))
        epoll = files.get(calls.as_int(call.args[0]))
        if _polls(thread) and epoll and thread.tid in self.journal.of(thread.pid).loops:
            watched = self.descriptors.watched_by(epoll)
            own = [file for file in watched if file and files.get(file.number) == file]
            found = {file.number: waits.of_file(file, self.descriptors) for file in own}
            self._assumptions |= any_of(one for one in found.values() if not one.outside).assumptions
            polled = {number: self._handles(thread.pid, one) for number, one in found.items()}
            return sleep._replace(polled=polled if len(own) == len(watched) else None)
        return sleep

    def _handles(self, pid: int, wakers: Wakers) -> list[int] | None:
        """Those of this process that end the wait, or None if the outside or another process may end it."""
        for other, handle in wakers.handles:
            answer = self._answers[other][1] if other in self._answers else None
            reached = (*answer.handles, ANYTHING * (handle == ANYTHING)) if answer and handle != ITS_END else ()
            if other != pid and (other in self._ending or handle in reached or ANYTHING in reached):
                return None
        return None if wakers.outside else sorted(handle for other, handle in wakers.handles if other == pid)


def _sleeps_again(before: procfs.ThreadState) -> bool:
    """Whether the thread that has answered is back in the same wait. A loop's timeout is another each time."""
    for _ in range(100):
        now = procfs.read_thread(before.pid, before.tid)
        if now.call == before.call or (_polls(now) and _polls(before)):
            return True
        if before.call is None or (calls.is_timed(before.call) and not _polls(before)):
            break
        time.sleep(0.002)
    return False
