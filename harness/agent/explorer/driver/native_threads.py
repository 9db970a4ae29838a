"""Notice the threads that native code starts in a schedule, even those that have ended before anybody looks."""

from __future__ import annotations

from _thread import get_ident
from time import process_time_ns, thread_time_ns

from ..core.clock import real, real_sleep
from . import outside

_FOR_AN_EXIT = 5_000_000  # nanoseconds that a Python thread may use after its last step
_PATIENCE = 0.05  # seconds


class NativeThreads:
    """One that is alive is listed in /proc. One that has ended has left processor time which no other thread used."""

    def __init__(self, process: outside.Process) -> None:
        self._process = process
        self._seen: set[int] = set()
        self._has_one_ended = False
        self._begin(leaving=process.threads_of_last_schedule)

    def _begin(self, leaving: int) -> None:
        own = thread_time_ns()
        self._explained = process_time_ns() - own + _FOR_AN_EXIT * leaving  # no less than other threads have used

    def on_end(self, *, looks: bool) -> None:
        """On a Python thread, after its last step."""
        self._explained += thread_time_ns() + _FOR_AN_EXIT
        if looks:
            self._seen |= self._process.native_threads()

    def on_going_on_alone(self) -> None:
        """Once the kernel is done with the other Python threads, the sum is exact again."""
        self.count()
        scheduler = self._process.scheduler
        ended, deadline = {actor.tid for actor in scheduler.actors if actor.ended}, real() + _PATIENCE
        while ended & outside.thread_ids() and real() < deadline:
            real_sleep(0.0001)
        if scheduler.roster.live == [scheduler.main] and len(outside.thread_ids()) == 1:
            self._begin(leaving=0)

    def count(self) -> int:
        """Of those that have ended unseen, it can only tell that there was one."""
        scheduler = self._process.scheduler
        self._seen |= self._process.native_threads()
        if scheduler.roster.live == [scheduler.main] and scheduler.main.ident == get_ident():
            self._has_one_ended |= process_time_ns() - thread_time_ns() > self._explained
        return max(len(self._seen), self._has_one_ended)
