"""Find out whether the threads that run on beside a stuck main thread are mere heartbeats, which wake nobody.

The agent of each of their processes says so, for the state that the program is in as it answers. That is the state in
which the other threads were seen asleep, because the agent also checks that no running thread has run in between.
"""

from __future__ import annotations

import resource
import time
from collections.abc import Callable, Collection

from ...agent.wire.liveness import Question
from ..journal import Journal
from ..linux import calls, procfs, ptrace
from . import asking, waits

_LOOK_SECONDS, _STILL_SECONDS = 0.05, 0.2
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.35, 2.0
_QUICK_TRIES = 12  # in a row, for a moment at which no heartbeat beats
_TO_BEGIN_SECONDS = 1.0


class Beside:
    """Asking holds the program up for a moment, so this also decides when it is worth it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._main: procfs.ThreadState | None = None
        self._still_since = self._next_look = 0.0
        self._pause, self._quick_tries = _SHORTEST_PAUSE, 0
        self._is_trying_again = False

    def is_due(self, roots: Callable[[], list[int]]) -> bool:
        now = time.monotonic()
        if self._is_trying_again:
            self._is_trying_again = False
            return True
        if now < self._next_look:
            return False
        self._next_look = now + _LOOK_SECONDS
        for pid in roots()[:1]:
            main, last = procfs.read_thread(pid, pid), self._main
            self._main = main
            if not (_polls(last) if self.is_loop(main) else main == last and not waits.why_not_asleep(main)):
                self._still_since = now
        if now - self._still_since < _STILL_SECONDS:
            return False
        self._next_look, self._quick_tries = now + self._pause, 0
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE)
        return True

    def restart(self) -> None:
        """For a process that has gone on to another piece of work."""
        self._pause, self._next_look = _SHORTEST_PAUSE, 0.0

    def is_loop(self, thread: procfs.ThreadState) -> bool:
        return _polls(thread) and thread.tid in self._journal.of(thread.pid).loops

    def may_be_heartbeat(self, thread: procfs.ThreadState) -> bool:
        log = self._journal.of(thread.pid)
        is_known = log.has_agent and (thread.tid in log.threads or thread.tid == thread.pid)
        is_in_timed_wait = thread.call is not None and calls.is_timed(thread.call) and not thread.traced
        must_be_a_loop = thread.tid == thread.pid or thread.tid in log.loops
        return is_known and is_in_timed_wait and (self.is_loop(thread) or not must_be_a_loop) and _is_unlimited(thread)

    def ask(self, sample: procfs.Sample, running: Collection[procfs.ThreadState]) -> set[int] | None:
        """If they are all heartbeats, the ids of the sleeping threads that were woken to say so."""
        processes = {thread.pid for thread in running}
        if len(processes) > 1 and processes.intersection(thread.tid for thread in running):
            return None  # a loop that answers for itself could meanwhile wake a thread that answers for another
        spent = {thread.tid: procfs.processor_time(thread) for thread in running}
        if any(procfs.read_thread(thread.pid, thread.tid).state != "S" for thread in running):
            self._try_again()
            return None
        woken = set()
        for pid in processes:
            ours = {thread.tid: spent[thread.tid] for thread in running if thread.pid == pid}
            able = tuple(thread for thread in sample.processes[pid] if thread.tid not in ours.keys() - {pid})
            if not (asked := self.ask_process(able, ours)):
                return None
            woken.add(asked)
        return woken

    def ask_process(self, able: tuple[procfs.ThreadState, ...], running: dict[int, int]) -> int:
        """The id of the thread among `able` that said that there is no alarm, and that only heartbeats run. Or 0."""
        if not able:
            return 0
        try:
            reply = asking.ask(
                self._journal, able, Question(able[0].pid, time.monotonic() + _TO_BEGIN_SECONDS, running)
            )
        except ptrace.Denied:
            return 0
        if reply is None or not _sleeps_again(reply[1]):
            return 0
        answer, asked = reply
        if answer.is_passing:
            self._try_again()
        return 0 if answer.doubt else asked.tid

    def _try_again(self) -> None:
        self._quick_tries += 1
        self._is_trying_again = self._quick_tries < _QUICK_TRIES


def _is_unlimited(thread: procfs.ThreadState) -> bool:
    """A heartbeat uses a little time with each beat, and may use a little memory."""
    limits = (resource.RLIMIT_CPU, resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return all(resource.prlimit(thread.pid, limit)[0] == resource.RLIM_INFINITY for limit in limits)


def _polls(thread: procfs.ThreadState | None) -> bool:
    return bool(thread and thread.call and thread.call.name.startswith("epoll"))


def _sleeps_again(before: procfs.ThreadState) -> bool:
    """Whether the thread that has answered is back in the same wait. A loop's timeout is another each time."""
    for _ in range(100):
        now = procfs.read_thread(before.pid, before.tid)
        if now.call == before.call or (_polls(now) and _polls(before)):
            return True
        time.sleep(0.002)
    return False
